#include "solver/fleet/shake.h"

#include "solver/fleet/pack.h"

#include <stdlib.h>

enum { EMPTIEST = 16, MOST_BINS = 12, MOST_JOBS = 256 };

struct gp_shaker {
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

gp_shaker *gp_shaker_new(gp_ctx *ctx, gp_packing *packing, unsigned seed)
{
    gp_shaker shaker = {.packing = packing, .seed = {0x330E, seed & 0xFFFF, seed >> 16}};
    return gp_copy(ctx, &shaker, 1, sizeof shaker);
}

static double chance(gp_shaker *shaker)
{
    return erand48(shaker->seed);
}

int gp_shaker_below(gp_shaker *shaker, int count)
{
    return (int)(chance(shaker) * count);
}

static void list_emptiest(gp_shaker *shaker)
{
    gp_packing *packing = shaker->packing;
    shaker->emptiest_count = 0;
    for (gp_bin *bin = packing->bins; bin < packing->bins + packing->bin_count; bin++) {
        int place = shaker->emptiest_count;
        if (!bin->tenants || (place == EMPTIEST && bin->fill >= shaker->emptiest[--place]->fill))
            continue;
        shaker->emptiest_count = gp_max(shaker->emptiest_count, place + 1);
        for (; place > 0 && shaker->emptiest[place - 1]->fill > bin->fill; place--)
            shaker->emptiest[place] = shaker->emptiest[place - 1];
        shaker->emptiest[place] = bin;
    }
}

static gp_bin *draw_bin(gp_shaker *shaker)
{
    if (shaker->emptiest_count && chance(shaker) < 0.5)
        return shaker->emptiest[(int)(chance(shaker) * chance(shaker) * shaker->emptiest_count)];
    return &shaker->packing->bins[gp_shaker_below(shaker, shaker->packing->bin_count)];
}

/* With no space left, the bin takes the place of the fullest. */
static void include_bin(gp_shaker *shaker, gp_bin *bin)
{
    int fullest = 0;
    for (int i = 0; i < shaker->bin_count; i++) {
        if (shaker->bins[i] == bin)
            return;
        fullest = shaker->bins[i]->fill > shaker->bins[fullest]->fill ? i : fullest;
    }
    shaker->bins[shaker->bin_count < MOST_BINS ? shaker->bin_count++ : fullest] = bin;
}

static void evict(gp_shaker *shaker, gp_replica *replica)
{
    if (shaker->job_count == MOST_JOBS)
        return;
    shaker->jobs[shaker->job_count++] = replica->job;
    include_bin(shaker, replica->bin);
    gp_packing_remove(shaker->packing, replica);
}

static void ruin_bin(gp_shaker *shaker, gp_bin *bin)
{
    double fraction = chance(shaker) < 0.4 ? 1 : 0.2 + 0.5 * chance(shaker);
    for (gp_replica *replica = LIST_FIRST(&bin->replicas), *next; replica; replica = next) {
        next = LIST_NEXT(replica, in_bin);
        if (chance(shaker) < fraction)
            evict(shaker, replica);
    }
}

/* A service can only be cut differently once several of its replicas are gone. */
static void ruin_job(gp_shaker *shaker, int job)
{
    gp_replica *replica = LIST_FIRST(&shaker->packing->supplies[job].replicas);
    for (int most = 1 + gp_shaker_below(shaker, 4); replica && most > 0;) {
        gp_replica *next = LIST_NEXT(replica, in_job);
        if (chance(shaker) < 0.7) {
            evict(shaker, replica);
            most--;
        }
        replica = next;
    }
}

static void ruin(gp_shaker *shaker)
{
    gp_packing *packing = shaker->packing;
    shaker->bin_count = shaker->job_count = 0;
    for (int i = gp_min(packing->short_count, 1 + gp_shaker_below(shaker, 2)); i > 0; i--)
        shaker->jobs[shaker->job_count++] =
            packing->short_jobs[gp_shaker_below(shaker, packing->short_count)];
    int urgent = chance(shaker) < 0.7 ? shaker->job_count : 0;
    for (int i = 1 + gp_shaker_below(shaker, 3); i > 0; i--)
        ruin_bin(shaker, draw_bin(shaker));
    for (int i = gp_shaker_below(shaker, 3); i > 0 && shaker->job_count; i--)
        ruin_job(shaker, shaker->jobs[gp_shaker_below(shaker, shaker->job_count)]);
    for (int i = 0; i < 3; i++)
        include_bin(shaker, draw_bin(shaker));
    for (int i = urgent; i < shaker->job_count; i++) {
        int other = i + gp_shaker_below(shaker, shaker->job_count - i), job = shaker->jobs[other];
        shaker->jobs[other] = shaker->jobs[i];
        shaker->jobs[i] = job;
    }
}

typedef struct {
    const gp_offer *offer;
    gp_bin *bin;
    int room;
    double charge;
} placement;

/* Takes the fullest card that has room, or else a new one. */
static void try_offer(gp_shaker *shaker, const gp_offer *offer, double charge, placement *best)
{
    gp_packing *packing = shaker->packing;
    placement found = {offer, NULL, -1, charge};
    for (int i = 0; i < shaker->bin_count; i++) {
        gp_bin *bin = shaker->bins[i];
        if (!bin->tenants || (found.bin && bin->fill <= found.bin->fill))
            continue;
        int room = gp_packing_room(packing, bin, offer, NULL);
        if (room >= 0)
            found = (placement){offer, bin, room, charge};
    }
    if (!found.bin && (found.bin = gp_packing_empty_bin(packing))) {
        found.room = gp_packing_room(packing, found.bin, offer, NULL);
        found.charge += shaker->reluctance *
                        gp_card_cost(packing->menu, gp_offer_card_kind(packing->menu, offer));
    }
    if (found.room >= 0 && found.charge < best->charge)
        *best = found;
}

static double charge_for(const gp_shaker *shaker, const gp_offer *offer, double rate)
{
    return shaker->thrift * gp_packing_rent(shaker->packing, offer) +
           gp_offer_cost(shaker->packing->menu, offer, rate);
}

static void drop_needless(gp_packing *packing, int job)
{
    gp_replica *replica = LIST_FIRST(&packing->supplies[job].replicas);
    for (int i = 0; replica && i < MOST_BINS; i++) {
        gp_replica *next = LIST_NEXT(replica, in_job);
        if (gp_packing_unmet(packing, job) + replica->offer->capacity <= 0)
            gp_packing_remove(packing, replica);
        replica = next;
    }
}

static void serve(gp_shaker *shaker, int job)
{
    gp_packing *packing = shaker->packing;
    const gp_menu_job *wanted = &packing->menu->jobs[job];
    const gp_offer *end = wanted->offers + wanted->count;
    if (gp_packing_unmet(packing, job) <= 0)
        return;
    /* What a further replica would be charged: at least, and for each unit of rate. */
    double least = INFINITY, per_rate = INFINITY;
    for (const gp_offer *offer = wanted->offers; !wanted->single && offer < end; offer++) {
        least = fmin(least, charge_for(shaker, offer, 0));
        per_rate = fmin(per_rate, charge_for(shaker, offer, offer->capacity) / offer->capacity);
    }
    for (int added = 0; gp_packing_unmet(packing, job) > 0 && added < MOST_JOBS; added++) {
        double unmet = gp_packing_unmet(packing, job);
        placement best = {.charge = INFINITY};
        for (const gp_offer *offer = end; offer-- > wanted->offers;) {
            double rest = unmet - offer->capacity;
            double charge = charge_for(shaker, offer, fmin(unmet, offer->capacity)) +
                            (rest > 0 ? fmax(least, rest * per_rate + 0.3 * least) : 0);
            if (charge < best.charge)
                charge += shaker->noise * chance(shaker) * gp_packing_rent(packing, offer);
            if (charge < best.charge)
                try_offer(shaker, offer, charge, &best);
        }
        if (!best.offer || !gp_packing_add(packing, best.bin, best.room, job, best.offer))
            return;
        include_bin(shaker, best.bin);
    }
    if (!wanted->single)
        drop_needless(packing, job);
}

static void recreate(gp_shaker *shaker)
{
    double spread = chance(shaker);
    shaker->thrift = chance(shaker) < 0.9 ? exp(spread * (chance(shaker) - 0.3)) : exp(8 * spread);
    shaker->noise = 0.6 * chance(shaker) * chance(shaker);
    shaker->reluctance = chance(shaker) < 0.2 ? 0 : 2 * chance(shaker) * chance(shaker);
    for (int i = 0; i < shaker->job_count; i++)
        serve(shaker, shaker->jobs[i]);
    for (int i = 0; i < shaker->bin_count; i++)
        gp_grow_bin(shaker->packing, shaker->bins[i]);
}

void gp_shake(gp_shaker *shaker)
{
    if (--shaker->until_relisting < 0) {
        list_emptiest(shaker);
        shaker->until_relisting = gp_max(32, shaker->packing->bin_count / 16);
    }
    ruin(shaker);
    recreate(shaker);
}
