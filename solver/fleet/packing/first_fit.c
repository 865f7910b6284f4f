#include "solver/fleet/packing/first_fit.h"

#include "solver/fleet/packing/nodes.h"

#include <stdlib.h>

/* How many cards with space are compared for a replica that should be away from its siblings. It is
 * several nodes' worth. */
#define CARDS_COMPARED 64
/* Cards times picks. Filling by norm is quadratic, and this keeps it to about a second. */
#define MOST_PAIRS_BY_NORM 3e7

/* A card that the solution asks for. */
typedef struct {
    int pool, card_kind, layout;
    int node; /* GP_NO_NODE leaves the choice to the packing */
} planned_card;

typedef struct {
    gp_packing *packing;
    planned_card *planned; /* for each of the first bins */
    int planned_count;
} packer;

static int size_class(const gp_candidate_pick *pick)
{
    return (int)(128 * pick->candidate->footprint);
}

/* Where one pick found no place, the next of the same run will not either. */
static int compare_runs(const gp_candidate_pick *a, const gp_candidate_pick *b)
{
    if (a->pool != b->pool)
        return GP_ORDER(a->pool, b->pool);
    if (size_class(a) != size_class(b))
        return GP_ORDER(size_class(b), size_class(a));
    if (a->candidate->instance != b->candidate->instance)
        return GP_ORDER(b->candidate->instance, a->candidate->instance);
    if (a->candidate->units != b->candidate->units)
        return GP_ORDER(b->candidate->units, a->candidate->units);
    return GP_ORDER(a->candidate->tenant, b->candidate->tenant);
}

static int largest_first(const void *a, const void *b)
{
    const gp_candidate_pick *left = a, *right = b;
    int order = compare_runs(left, right);
    if (order || left->job == right->job)
        return order ? order : GP_ORDER(left->candidate, right->candidate);
    return GP_ORDER(left->job, right->job);
}

static int planned_instance(const packer *pack, int bin_index, const gp_candidate_pick *pick)
{
    const gp_covering *covering = pack->packing->covering;
    const planned_card *plan = &pack->planned[bin_index];
    const gp_instance_kind *kind = &covering->instance_kinds[pick->candidate->instance];
    if (plan->pool != pick->pool || plan->card_kind != kind->card_kind)
        return -1;
    const gp_bin *bin = &pack->packing->bins[bin_index];
    const gp_layouts *layouts = covering->card_kinds[kind->card_kind].layouts;
    int instance = gp_packing_find_instance(pack->packing, bin, pick->candidate, NULL);
    bool within_layout = gp_layout_instances(layouts, bin->layout, kind->shape) <
                         gp_layout_instances(layouts, plan->layout, kind->shape);
    return instance >= 0 && (within_layout || bin->instances[instance].replica_count) ? instance
                                                                                      : -1;
}

typedef struct {
    gp_bin *bin;
    int instance, node;
    double crowding; /* the job's own load in the failure domains that matter to it */
} fit;

static int count_bins_to_try(const packer *pack, bool as_planned)
{
    const gp_packing *packing = pack->packing;
    return as_planned ? pack->planned_count : gp_min(packing->bin_count + 1, packing->bin_limit);
}

/* The instance is -1 if the pick does not fit. */
static fit fit_on(const packer *pack, int index, const gp_candidate_pick *pick, bool as_planned)
{
    gp_packing *packing = pack->packing;
    const gp_job *limits = &packing->covering->model->workload->jobs[pick->job];
    gp_bin *bin = &packing->bins[index];
    fit found = {bin,
                 as_planned ? planned_instance(pack, index, pick)
                            : gp_packing_find_instance(packing, bin, pick->candidate, NULL),
                 bin->node};
    if (found.instance < 0)
        return found;
    if (!bin->replica_count)
        found.node = as_planned && pack->planned[index].node != GP_NO_NODE
                         ? pack->planned[index].node
                         : gp_choose_node(packing, pick->candidate, pick->job, false);
    if (packing->supplies[pick->job].missing)
        found.crowding += gp_domain_load(packing, pick->job, limits->spread, bin, found.node);
    if (limits->survive)
        found.crowding += gp_domain_load(packing, pick->job, limits->survive, bin, found.node);
    return found;
}

/* The first bin from `*next` on that has space and none of the job's siblings, or else the one with
 * the fewest. Moves `*next` past those that have no space. */
static fit find_fit(const packer *pack, const gp_candidate_pick *pick, bool as_planned, int *next)
{
    fit best = {.crowding = INFINITY};
    for (int index = *next, compared = 0;
         index < count_bins_to_try(pack, as_planned) && best.crowding && compared < CARDS_COMPARED;
         index++) {
        fit found = fit_on(pack, index, pick, as_planned);
        if (found.instance < 0) {
            *next += !compared;
            continue;
        }
        compared++;
        if (found.crowding < best.crowding)
            best = found;
    }
    return best;
}

/* The square of what the bin would have left of its SMs and its memory, as fractions. */
static double residual(const gp_instance_kind *kind, const gp_bin *bin,
                       const gp_candidate *candidate)
{
    double units = 1 - (double)(bin->instances->units + candidate->units) / kind->budget;
    double memory = 1 - (bin->instances->memory_mib + candidate->memory_mib) / kind->memory_mib;
    return units < 0 ? INFINITY : units * units + memory * memory;
}

/* The norm-based greedy heuristic for vector packing (Panigrahy and others, 2011): a card takes
 * whichever pick leaves it least, until none fits. It keeps SMs and memory in balance. */
static void fill_by_norm(const packer *pack, int index, gp_candidate_pick *picks, int count)
{
    gp_packing *packing = pack->packing;
    const gp_bin *bin = &packing->bins[index];
    while (!packing->failed) {
        gp_candidate_pick *best = NULL;
        fit place = {0};
        double least = INFINITY;
        for (gp_candidate_pick *pick = picks; pick < picks + count; pick++) {
            const gp_instance_kind *kind =
                &packing->covering->instance_kinds[pick->candidate->instance];
            if (!pick->count || kind->card_kind != pack->planned[index].card_kind ||
                residual(kind, bin, pick->candidate) >= least)
                continue;
            fit found = fit_on(pack, index, pick, true);
            if (found.instance < 0 || found.crowding)
                continue;
            best = pick;
            place = found;
            least = residual(kind, bin, pick->candidate);
        }
        if (!best)
            return;
        gp_packing_add_in(packing, place.bin, place.node, place.instance, best->job,
                          best->candidate);
        best->count--;
    }
}

/* First fit, lowering each pick's count by what it places. */
static void first_fit(const packer *pack, gp_candidate_pick *picks, int count, bool as_planned)
{
    const gp_candidate_pick *previous = NULL;
    int next = 0;
    for (gp_candidate_pick *pick = picks; pick < picks + count; pick++) {
        if (!pick->count)
            continue;
        if (!previous || compare_runs(previous, pick))
            next = 0;
        previous = pick;
        for (; pick->count; pick->count--) {
            fit found = find_fit(pack, pick, as_planned, &next);
            if (!found.bin || !gp_packing_add_in(pack->packing, found.bin, found.node,
                                                 found.instance, pick->job, pick->candidate))
                break;
        }
    }
}

/* Twice what the solution takes leaves the search all the freedom that it can use. */
bool gp_count_bins(gp_ctx *ctx, const gp_covering *covering, const gp_master_solution *solution,
                   int *planned, int *limit)
{
    double replicas = 0, cuts = 0, stock = 0;
    for (int i = 0; i < solution->pick_count; i++)
        replicas += solution->picks[i].count;
    for (int i = 0; i < solution->layout_count; i++)
        cuts += fmin(solution->layouts[i].count, replicas);
    for (int type = 0; type < covering->stock_count; type++)
        stock += covering->stocks[type].count;
    if (replicas > GP_MAX_FLEET)
        return gp_fail(ctx, GP_BAD_INPUT, "the jobs need more than the limit of %d replicas",
                       GP_MAX_FLEET);
    *planned = (int)fmin(cuts, GP_MAX_FLEET);
    int widest = 0;
    for (int job = 0; job < covering->job_count; job++)
        widest = gp_max(widest, gp_least_spread(&covering->model->workload->jobs[job]) - 1);
    double apart = fmin(replicas, (covering->tenant_count - 1.0) * (widest + 2) + widest);
    *limit = (int)fmax(*planned + 1, fmin(stock, 2 * cuts + apart + 32));
    return true;
}

gp_packing *gp_pack_solution(gp_ctx *ctx, const gp_covering *covering, const double *prices,
                             const gp_master_solution *solution,
                             const gp_plan_gpu *const *pool_cards)
{
    GP_SCRATCH(scratch, ctx->error);
    int planned = 0, limit = 0;
    if (!gp_count_bins(ctx, covering, solution, &planned, &limit))
        return NULL;
    packer pack = {gp_packing_new(ctx, covering, prices, limit),
                   GP_NEW(&scratch, planned_card, planned), 0};
    gp_candidate_pick *picks =
        gp_copy(&scratch, solution->picks, (size_t)solution->pick_count, sizeof *picks);
    if (!pack.packing || !pack.planned || !picks)
        return NULL;
    for (int i = 0; i < solution->layout_count; i++) {
        const gp_layout_count *cut = &solution->layouts[i];
        const gp_node_pool *nodes = &pack.packing->pools[covering->card_kinds[cut->card_kind].type];
        int node = solution->pool_nodes && nodes->node_count
                       ? nodes->first_node + solution->pool_nodes[cut->pool]
                       : GP_NO_NODE;
        for (int copy = 0; copy < cut->count && pack.planned_count < planned; copy++) {
            pack.packing->bins[pack.planned_count].old = pool_cards ? pool_cards[cut->pool] : NULL;
            pack.planned[pack.planned_count++] =
                (planned_card){cut->pool, cut->card_kind, cut->layout, node};
        }
    }
    gp_limit_nodes(pack.packing, solution->node_limits);
    qsort(picks, (size_t)solution->pick_count, sizeof *picks, largest_first);
    bool by_norm = gp_covers_cluster(covering) && !solution->pool_nodes &&
                   (double)pack.planned_count * solution->pick_count <= MOST_PAIRS_BY_NORM;
    for (int i = 0; by_norm && i < pack.planned_count; i++)
        if (!gp_kind_is_placed(covering, pack.planned[i].card_kind))
            fill_by_norm(&pack, i, picks, solution->pick_count);
    first_fit(&pack, picks, solution->pick_count, true);
    first_fit(&pack, picks, solution->pick_count, false);
    return pack.packing->failed ? NULL : pack.packing;
}

typedef struct {
    gp_replica *replica;
    const gp_candidate *candidate;
    double gain_per_rent;
} upgrade;

static void find_upgrade(const gp_packing *packing, gp_replica *replica, upgrade *best)
{
    const gp_demand_row *job = &packing->covering->jobs[replica->job];
    const gp_candidate *now = replica->candidate;
    double rent = gp_packing_rent(packing, now);
    for (const gp_candidate *candidate = job->candidates; candidate < job->candidates + job->count;
         candidate++) {
        double gain = now->cost - candidate->cost;
        if (gain <= 0)
            continue;
        double extra =
            fmax(gp_packing_rent(packing, candidate) - rent, 1e-9 * packing->footprint_price);
        if (gain > best->gain_per_rent * extra &&
            gp_packing_find_instance(packing, replica->bin, candidate, replica) >= 0)
            *best = (upgrade){replica, candidate, gain / extra};
    }
}

void gp_grow_bin(gp_packing *packing, gp_bin *bin)
{
    while (packing->covering->objective_weight && !packing->failed) {
        upgrade best = {0};
        gp_replica *replica;
        LIST_FOREACH (replica, &bin->replicas, in_bin)
            if (replica->candidate->cost)
                find_upgrade(packing, replica, &best);
        if (!best.replica)
            return;
        gp_packing_replace(packing, best.replica, best.candidate);
    }
}
