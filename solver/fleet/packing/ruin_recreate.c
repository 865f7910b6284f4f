#include "solver/fleet/packing/ruin_recreate.h"

#include "solver/fleet/packing/insertion.h"
#include "solver/fleet/packing/nodes.h"

/* Each tenant has partly filled cards of its own, so a list for several is longer. */
enum { EMPTIEST = 16, EMPTIEST_OF_TENANTS = 64, ANY_TENANT = -1 };
/* Draws for a card of the right tenant. Past so many tenants, each has few cards to combine. */
#define MOST_DRAWS 200

struct gp_ruin_recreate {
    gp_neighbourhood near;
    gp_bin *emptiest[EMPTIEST_OF_TENANTS]; /* in a large fleet, chance would never find them */
    int emptiest_count, until_relisting;
    bool separates_tenants;
    int tenant; /* whose cards this try draws */
};

gp_ruin_recreate *gp_ruin_recreate_new(gp_ctx *ctx, gp_packing *packing, unsigned seed)
{
    gp_ruin_recreate search = {.near = {packing, {0x330E, seed & 0xFFFF, seed >> 16}}};
    for (int kind = 0; kind < packing->covering->card_kind_count; kind++)
        search.separates_tenants |= gp_has_one_tenant(packing->covering, kind);
    return gp_copy(ctx, &search, 1, sizeof search);
}

static double chance(gp_ruin_recreate *search)
{
    return gp_neighbourhood_draw(&search->near);
}

int gp_ruin_recreate_below(gp_ruin_recreate *search, int count)
{
    return (int)(chance(search) * count);
}

static void list_emptiest(gp_ruin_recreate *search)
{
    gp_packing *packing = search->near.packing;
    int most = search->separates_tenants ? EMPTIEST_OF_TENANTS : EMPTIEST;
    search->emptiest_count = 0;
    for (gp_bin *bin = packing->bins; bin < packing->bins + packing->bin_count; bin++) {
        int place = search->emptiest_count;
        if (!bin->replica_count || (place == most && bin->fill >= search->emptiest[--place]->fill))
            continue;
        search->emptiest_count = gp_max(search->emptiest_count, place + 1);
        for (; place > 0 && search->emptiest[place - 1]->fill > bin->fill; place--)
            search->emptiest[place] = search->emptiest[place - 1];
        search->emptiest[place] = bin;
    }
}

static gp_bin *draw_any_bin(gp_ruin_recreate *search)
{
    gp_packing *packing = search->near.packing;
    if (search->emptiest_count && chance(search) < 0.5)
        return search->emptiest[(int)(chance(search) * chance(search) * search->emptiest_count)];
    return &packing->bins[gp_ruin_recreate_below(search, packing->bin_count)];
}

/* Replicas can only be exchanged among the cards of one tenant. Now and then another's is drawn, so
 * that two tenants can exchange whole cards. */
static gp_bin *draw_bin(gp_ruin_recreate *search)
{
    gp_bin *bin = draw_any_bin(search);
    if (!search->separates_tenants || chance(search) < 0.15)
        return bin;
    for (int i = gp_min(MOST_DRAWS, 4 * search->near.packing->covering->tenant_count);
         i > 0 && search->tenant != ANY_TENANT && bin->tenant != search->tenant; i--)
        bin = draw_any_bin(search);
    if (search->tenant == ANY_TENANT && bin->replica_count)
        search->tenant = bin->tenant;
    return bin;
}

/* The next from a random start that differs from its deployed card, or else that start. */
static gp_bin *draw_changed_bin(gp_ruin_recreate *search)
{
    gp_packing *packing = search->near.packing;
    int start = gp_ruin_recreate_below(search, packing->bin_count);
    for (int i = 0; i < packing->bin_count; i++)
        if (packing->bins[(start + i) % packing->bin_count].changes)
            return &packing->bins[(start + i) % packing->bin_count];
    return &packing->bins[start];
}

static void evict(gp_neighbourhood *near, gp_replica *replica)
{
    if (near->job_count == GP_NEIGHBOURHOOD_JOBS)
        return;
    near->jobs[near->job_count++] = replica->job;
    gp_neighbourhood_include(near, replica->bin);
    gp_packing_remove(near->packing, replica);
}

static void ruin_bin(gp_ruin_recreate *search, gp_bin *bin)
{
    double fraction = chance(search) < 0.4 ? 1 : 0.2 + 0.5 * chance(search);
    for (gp_replica *replica = LIST_FIRST(&bin->replicas), *next; replica; replica = next) {
        next = LIST_NEXT(replica, in_bin);
        if (chance(search) < fraction)
            evict(&search->near, replica);
    }
}

/* A service can only be divided differently once several of its replicas are gone, and under
 * placement limits often only once all are. */
static void ruin_job(gp_ruin_recreate *search, int job)
{
    gp_packing *packing = search->near.packing;
    gp_replica *replica = LIST_FIRST(&packing->supplies[job].replicas);
    bool whole = packing->covering->jobs[job].limited && chance(search) < 0.5;
    int most = whole ? GP_NEIGHBOURHOOD_JOBS : 1 + gp_ruin_recreate_below(search, 4);
    while (replica && most > 0) {
        gp_replica *next = LIST_NEXT(replica, in_job);
        if (whole || chance(search) < 0.7) {
            evict(&search->near, replica);
            most--;
        }
        replica = next;
    }
}

static void ruin(gp_ruin_recreate *search)
{
    gp_neighbourhood *near = &search->near;
    gp_packing *packing = near->packing;
    near->bin_count = near->job_count = 0;
    for (int i = gp_min(packing->short_count, 1 + gp_ruin_recreate_below(search, 2)); i > 0; i--)
        near->jobs[near->job_count++] =
            packing->short_jobs[gp_ruin_recreate_below(search, packing->short_count)];
    search->tenant = near->job_count ? packing->covering->jobs[near->jobs[0]].tenant : ANY_TENANT;
    int urgent = chance(search) < 0.7 ? near->job_count : 0;
    bool is_gentle = packing->minimises_changes && chance(search) < 0.7;
    for (int i = !is_gentle + gp_ruin_recreate_below(search, 3); i > 0; i--)
        ruin_bin(search, is_gentle ? draw_changed_bin(search) : draw_bin(search));
    for (int i = gp_ruin_recreate_below(search, 3); i > 0 && near->job_count; i--)
        ruin_job(search, near->jobs[gp_ruin_recreate_below(search, near->job_count)]);
    for (int i = 0; i < 3; i++)
        gp_neighbourhood_include(near, draw_bin(search));
    for (int i = urgent; i < near->job_count; i++) {
        int other = i + gp_ruin_recreate_below(search, near->job_count - i),
            job = near->jobs[other];
        near->jobs[other] = near->jobs[i];
        near->jobs[i] = job;
    }
}

/* Whether the bin has fewer replicas of this one's kind than its deployed card has up to it. */
static bool is_stopped(const gp_bin *bin, int position)
{
    const gp_candidate_pick *deployed = bin->deployed->replicas;
    int surplus = 0;
    for (int i = 0; i <= position; i++)
        surplus -= deployed[i].candidate == deployed[position].candidate;
    const gp_replica *replica;
    LIST_FOREACH (replica, &bin->replicas, in_bin)
        surplus += replica->candidate == deployed[position].candidate;
    return surplus < 0;
}

/* Puts deployed replicas back where they were, before anything else takes their space. */
static void restore_deployed(gp_ruin_recreate *search)
{
    gp_packing *packing = search->near.packing;
    double fraction = 0.5 + chance(search);
    bool only_if_short = chance(search) < 0.7;
    for (gp_bin *bin = packing->bins; bin < packing->bins + packing->bin_count; bin++) {
        for (int i = 0; bin->deployed && bin->changes && i < bin->deployed->replica_count; i++) {
            const gp_candidate_pick *old = &bin->deployed->replicas[i];
            bool is_wanted =
                gp_packing_is_short(packing, old->job) ||
                (!only_if_short && bin->replica_count && !packing->covering->jobs[old->job].single);
            if (!is_wanted || !is_stopped(bin, i) || chance(search) > fraction ||
                !gp_matches_siblings(packing, old->job, old->candidate))
                continue;
            int instance = gp_packing_find_instance(packing, bin, old->candidate, NULL);
            if (instance >= 0)
                gp_packing_add(packing, bin, instance, old->job, old->candidate);
        }
    }
}

void gp_ruin_and_recreate(gp_ruin_recreate *search)
{
    gp_packing *packing = search->near.packing;
    if (--search->until_relisting < 0) {
        list_emptiest(search);
        search->until_relisting = gp_max(32, packing->bin_count / 16);
    }
    ruin(search);
    if (packing->minimises_changes && chance(search) < 0.7)
        restore_deployed(search);
    gp_insert_replicas(&search->near);
}
