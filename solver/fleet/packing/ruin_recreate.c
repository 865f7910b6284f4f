#include "solver/fleet/packing/ruin_recreate.h"

#include "solver/fleet/packing/first_fit.h"

#include <stdlib.h>

enum { EMPTIEST = 16, MOST_BINS = 12, MOST_JOBS = 256 };

struct gp_ruin_recreate {
    gp_packing *packing;
    unsigned short seed[3];
    gp_bin *emptiest[EMPTIEST]; /* in a large fleet, chance alone would never find them */
    int emptiest_count, until_relisting;

    /* One try. */
    gp_bin *bins[MOST_BINS];
    int jobs[MOST_JOBS];
    int bin_count, job_count;
    double thrift;     /* multiplies rents */
    double noise;      /* of each rent, as a fraction */
    double reluctance; /* the part of a new card's cost that is held against opening it */
};

gp_ruin_recreate *gp_ruin_recreate_new(gp_ctx *ctx, gp_packing *packing, unsigned seed)
{
    gp_ruin_recreate search = {.packing = packing, .seed = {0x330E, seed & 0xFFFF, seed >> 16}};
    return gp_copy(ctx, &search, 1, sizeof search);
}

static double chance(gp_ruin_recreate *search)
{
    return erand48(search->seed);
}

int gp_ruin_recreate_below(gp_ruin_recreate *search, int count)
{
    return (int)(chance(search) * count);
}

static void list_emptiest(gp_ruin_recreate *search)
{
    gp_packing *packing = search->packing;
    search->emptiest_count = 0;
    for (gp_bin *bin = packing->bins; bin < packing->bins + packing->bin_count; bin++) {
        int place = search->emptiest_count;
        if (!bin->tenants || (place == EMPTIEST && bin->fill >= search->emptiest[--place]->fill))
            continue;
        search->emptiest_count = gp_max(search->emptiest_count, place + 1);
        for (; place > 0 && search->emptiest[place - 1]->fill > bin->fill; place--)
            search->emptiest[place] = search->emptiest[place - 1];
        search->emptiest[place] = bin;
    }
}

static gp_bin *draw_bin(gp_ruin_recreate *search)
{
    if (search->emptiest_count && chance(search) < 0.5)
        return search->emptiest[(int)(chance(search) * chance(search) * search->emptiest_count)];
    return &search->packing->bins[gp_ruin_recreate_below(search, search->packing->bin_count)];
}

/* With no space left, the bin takes the place of the fullest. */
static void include_bin(gp_ruin_recreate *search, gp_bin *bin)
{
    int fullest = 0;
    for (int i = 0; i < search->bin_count; i++) {
        if (search->bins[i] == bin)
            return;
        fullest = search->bins[i]->fill > search->bins[fullest]->fill ? i : fullest;
    }
    search->bins[search->bin_count < MOST_BINS ? search->bin_count++ : fullest] = bin;
}

static void evict(gp_ruin_recreate *search, gp_replica *replica)
{
    if (search->job_count == MOST_JOBS)
        return;
    search->jobs[search->job_count++] = replica->job;
    include_bin(search, replica->bin);
    gp_packing_remove(search->packing, replica);
}

static void ruin_bin(gp_ruin_recreate *search, gp_bin *bin)
{
    double fraction = chance(search) < 0.4 ? 1 : 0.2 + 0.5 * chance(search);
    for (gp_replica *replica = LIST_FIRST(&bin->replicas), *next; replica; replica = next) {
        next = LIST_NEXT(replica, in_bin);
        if (chance(search) < fraction)
            evict(search, replica);
    }
}

/* A service can only be cut differently once several of its replicas are gone. */
static void ruin_job(gp_ruin_recreate *search, int job)
{
    gp_replica *replica = LIST_FIRST(&search->packing->supplies[job].replicas);
    for (int most = 1 + gp_ruin_recreate_below(search, 4); replica && most > 0;) {
        gp_replica *next = LIST_NEXT(replica, in_job);
        if (chance(search) < 0.7) {
            evict(search, replica);
            most--;
        }
        replica = next;
    }
}

static void ruin(gp_ruin_recreate *search)
{
    gp_packing *packing = search->packing;
    search->bin_count = search->job_count = 0;
    for (int i = gp_min(packing->short_count, 1 + gp_ruin_recreate_below(search, 2)); i > 0; i--)
        search->jobs[search->job_count++] =
            packing->short_jobs[gp_ruin_recreate_below(search, packing->short_count)];
    int urgent = chance(search) < 0.7 ? search->job_count : 0;
    for (int i = 1 + gp_ruin_recreate_below(search, 3); i > 0; i--)
        ruin_bin(search, draw_bin(search));
    for (int i = gp_ruin_recreate_below(search, 3); i > 0 && search->job_count; i--)
        ruin_job(search, search->jobs[gp_ruin_recreate_below(search, search->job_count)]);
    for (int i = 0; i < 3; i++)
        include_bin(search, draw_bin(search));
    for (int i = urgent; i < search->job_count; i++) {
        int other = i + gp_ruin_recreate_below(search, search->job_count - i),
            job = search->jobs[other];
        search->jobs[other] = search->jobs[i];
        search->jobs[i] = job;
    }
}

typedef struct {
    const gp_candidate *candidate;
    gp_bin *bin;
    int room;
    double charge;
} placement;

/* Takes the fullest card that has room, or else a new one. */
static void try_candidate(gp_ruin_recreate *search, const gp_candidate *candidate, double charge,
                          placement *best)
{
    gp_packing *packing = search->packing;
    placement found = {candidate, NULL, -1, charge};
    for (int i = 0; i < search->bin_count; i++) {
        gp_bin *bin = search->bins[i];
        if (!bin->tenants || (found.bin && bin->fill <= found.bin->fill))
            continue;
        int room = gp_packing_room(packing, bin, candidate, NULL);
        if (room >= 0)
            found = (placement){candidate, bin, room, charge};
    }
    if (!found.bin && (found.bin = gp_packing_empty_bin(packing))) {
        found.room = gp_packing_room(packing, found.bin, candidate, NULL);
        found.charge +=
            search->reluctance *
            gp_card_cost(packing->covering, gp_candidate_card_kind(packing->covering, candidate));
    }
    if (found.room >= 0 && found.charge < best->charge)
        *best = found;
}

static double charge_for(const gp_ruin_recreate *search, const gp_candidate *candidate, double rate)
{
    return search->thrift * gp_packing_rent(search->packing, candidate) +
           gp_candidate_cost(search->packing->covering, candidate, rate);
}

static void drop_needless(gp_packing *packing, int job)
{
    gp_replica *replica = LIST_FIRST(&packing->supplies[job].replicas);
    for (int i = 0; replica && i < MOST_BINS; i++) {
        gp_replica *next = LIST_NEXT(replica, in_job);
        if (gp_packing_unmet(packing, job) + replica->candidate->capacity <= 0)
            gp_packing_remove(packing, replica);
        replica = next;
    }
}

static void serve(gp_ruin_recreate *search, int job)
{
    gp_packing *packing = search->packing;
    const gp_demand_row *wanted = &packing->covering->jobs[job];
    const gp_candidate *end = wanted->candidates + wanted->count;
    if (gp_packing_unmet(packing, job) <= 0)
        return;
    /* What a further replica would be charged: at least, and for each unit of rate. */
    double least = INFINITY, per_rate = INFINITY;
    for (const gp_candidate *candidate = wanted->candidates; !wanted->single && candidate < end;
         candidate++) {
        least = fmin(least, charge_for(search, candidate, 0));
        per_rate = fmin(per_rate,
                        charge_for(search, candidate, candidate->capacity) / candidate->capacity);
    }
    for (int added = 0; gp_packing_unmet(packing, job) > 0 && added < MOST_JOBS; added++) {
        double unmet = gp_packing_unmet(packing, job);
        placement best = {.charge = INFINITY};
        for (const gp_candidate *candidate = end; candidate-- > wanted->candidates;) {
            double rest = unmet - candidate->capacity;
            double charge = charge_for(search, candidate, fmin(unmet, candidate->capacity)) +
                            (rest > 0 ? fmax(least, rest * per_rate + 0.3 * least) : 0);
            if (charge < best.charge)
                charge += search->noise * chance(search) * gp_packing_rent(packing, candidate);
            if (charge < best.charge)
                try_candidate(search, candidate, charge, &best);
        }
        if (!best.candidate || !gp_packing_add(packing, best.bin, best.room, job, best.candidate))
            return;
        include_bin(search, best.bin);
    }
    if (!wanted->single)
        drop_needless(packing, job);
}

static void recreate(gp_ruin_recreate *search)
{
    double spread = chance(search);
    search->thrift = chance(search) < 0.9 ? exp(spread * (chance(search) - 0.3)) : exp(8 * spread);
    search->noise = 0.6 * chance(search) * chance(search);
    search->reluctance = chance(search) < 0.2 ? 0 : 2 * chance(search) * chance(search);
    for (int i = 0; i < search->job_count; i++)
        serve(search, search->jobs[i]);
    for (int i = 0; i < search->bin_count; i++)
        gp_grow_bin(search->packing, search->bins[i]);
}

void gp_ruin_and_recreate(gp_ruin_recreate *search)
{
    if (--search->until_relisting < 0) {
        list_emptiest(search);
        search->until_relisting = gp_max(32, search->packing->bin_count / 16);
    }
    ruin(search);
    recreate(search);
}
