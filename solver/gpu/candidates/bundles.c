/* Lists the bundles and envelopes of each service: its ways to serve a rate with two or more
 * replicas on the one card.
 *
 * For each total size, an unbounded knapsack finds the bundle with the most capacity. With a
 * Lagrange multiplier (a price) on capacity, it gives a lower bound on any quantity that adds up
 * over replicas, and a bundle that comes near it. */
#include "solver/gpu/candidates/replica_knapsack.h"

/* A heuristic grid of prices, from break-even to PRICE_RANGE times that, and densest at the low
 * end. Any price gives a valid bound. */
#define PRICES 64
#define PRICE_RANGE 40

static bool same_parts(const gp_gpu_candidate *candidate, const gp_part *parts, int count)
{
    bool same = candidate->part_count == count;
    for (int p = 0; same && p < count; p++) {
        gp_setting a = candidate->parts[p].setting, b = parts[p].setting;
        same = candidate->parts[p].replicas == parts[p].replicas && a.size.units == b.size.units &&
               a.batch == b.batch && a.procs == b.procs;
    }
    return same;
}

static bool add_bundle(gp_replica_knapsack *knapsack, int units)
{
    gp_job_candidates *list = &knapsack->subproblem->lists[knapsack->job];
    gp_part parts[GP_MOST_PARTS];
    int count = gp_replicas_parts(knapsack, units, parts);
    if (!count)
        return true;
    for (int i = 0; i < list->split_count; i++)
        if (same_parts(&list->splits[i], parts, count))
            return true;
    gp_gpu_candidate *bundle =
        GP_APPEND(knapsack->subproblem->ctx, list->splits, list->split_count);
    if (!bundle)
        return false;
    *bundle = (gp_gpu_candidate){.kind = GP_BUNDLE, .job = knapsack->job, .part_count = count};
    return (bundle->parts = gp_copy(knapsack->subproblem->ctx, parts, count, sizeof *parts)) &&
           gp_finish_candidate(knapsack->subproblem, bundle);
}

/* Notes which sizes can be enough at all, and lists the bundles with the most capacity. Under
 * p99-ms those are not known until their envelopes are simulated. */
static bool pack_most_capacity(gp_replica_knapsack *knapsack)
{
    gp_replicas_solve(knapsack, GP_QUANTITIES, 0);
    bool queues = knapsack->subproblem->problem->jobs[knapsack->job].p99_ms > 0;
    if (knapsack->subproblem->one_clock && !knapsack->shares_more_than_sms && !queues)
        gp_replicas_limit_size(knapsack,
                               gp_min(knapsack->largest, gp_replicas_least_size(knapsack)));
    for (int units = 1; units <= knapsack->largest; units++) {
        knapsack->enough[units] = gp_replicas_suffice(knapsack, units);
        if (knapsack->enough[units] && !queues && !add_bundle(knapsack, units))
            return false;
    }
    return true;
}

/* Bounds the quantity for each size, and lists the first bundle to suffice as the price rises. */
static bool sweep_prices(gp_replica_knapsack *knapsack, gp_ctx *scratch, gp_summed_figure counted)
{
    double lowest = gp_replicas_lowest_price(knapsack, counted), *least = knapsack->least[counted];
    bool *listed = GP_NEW(scratch, bool, knapsack->largest + 1);
    for (int step = -1; listed && isfinite(lowest) && step < PRICES; step++) {
        double along = (double)step / (PRICES - 1);
        double price = step < 0 ? 0 : lowest * (1 + 1e-9) * pow(PRICE_RANGE, along * along);
        gp_replicas_solve(knapsack, counted, price);
        for (int units = 1; units <= knapsack->largest; units++) {
            if (!knapsack->enough[units])
                continue;
            least[units] = fmax(least[units], price * knapsack->rate * (1 - GP_PRECISION) -
                                                  knapsack->several[units].profit);
            if (listed[units] || !gp_replicas_suffice(knapsack, units))
                continue;
            listed[units] = true;
            if (!add_bundle(knapsack, units))
                return false;
        }
    }
    return listed;
}

static gp_gpu_candidate envelope_of(const gp_replica_knapsack *knapsack, int units)
{
    const gp_problem *problem = knapsack->subproblem->problem;
    gp_gpu_candidate envelope = {
        .kind = GP_ENVELOPE,
        .job = knapsack->job,
        .units = units,
        .units_end =
            knapsack->subproblem->lists[knapsack->job].knapsack ? units + 1 : problem->budget + 1,
        .replicas = problem->budget + 1,
        .p99_checked = !problem->jobs[knapsack->job].p99_ms,
        .closed_form = true,
        .share = {.gain = knapsack->rate / problem->model->solo[knapsack->job], .fixed = 1},
        .mean_w = knapsack->least[GP_MEAN_SUM][units],
        .use = {[GP_USE_MEMORY] = knapsack->least[GP_MEMORY_SUM][units],
                [GP_USE_POWER] = knapsack->least[GP_PEAK_SUM][units],
                [GP_USE_CLIENTS] = fmax(ceil(knapsack->least[GP_CLIENT_SUM][units] - 1e-6), 2)},
    };

    gp_set_clock_range(knapsack->subproblem, &envelope);
    envelope.limit_mhz = fmax(envelope.low_mhz, knapsack->least[GP_CLOCK_SUM][units] / units);
    envelope.limit_mhz = fmin(envelope.limit_mhz, envelope.high_mhz);
    return envelope;
}

static bool improves_on(const gp_gpu_candidate *next, const gp_gpu_candidate *last)
{
    return !last || (last->limit_mhz > last->low_mhz && next->limit_mhz < last->limit_mhz) ||
           next->mean_w < last->mean_w || next->use[GP_USE_MEMORY] < last->use[GP_USE_MEMORY] ||
           next->use[GP_USE_POWER] < last->use[GP_USE_POWER] ||
           next->use[GP_USE_CLIENTS] < last->use[GP_USE_CLIENTS];
}

/* If so, each size has its own envelope, since only the search shows which are enough. */
static bool capacity_depends_on_node(const gp_problem *problem, int job)
{
    return problem->contended || problem->jobs[job].p99_ms;
}

static bool add_envelopes(gp_replica_knapsack *knapsack)
{
    gp_job_candidates *list = &knapsack->subproblem->lists[knapsack->job];
    gp_gpu_candidate *last = NULL;
    for (int units = 1; units <= knapsack->largest; units++) {
        gp_gpu_candidate next = envelope_of(knapsack, units);
        if (!knapsack->enough[units] || (!list->knapsack && !improves_on(&next, last)))
            continue;
        if (list->knapsack &&
            !(next.parts = GP_NEW(knapsack->subproblem->ctx, gp_part, GP_MOST_PARTS)))
            return false;
        if (last)
            last->units_end = units;
        if (!(last = GP_APPEND(knapsack->subproblem->ctx, list->splits, list->split_count)))
            return false;
        *last = next;
    }
    return true;
}

/* Whether anything but SMs can make a larger bundle the better one. */
static bool shares_more_than_sms(const gp_replica_knapsack *knapsack)
{
    const gp_problem *problem = knapsack->subproblem->problem;
    const gp_job_candidates *list = &knapsack->subproblem->lists[knapsack->job];
    bool memory = false;
    for (int i = 0; i < list->single_count && isfinite(problem->memory_mib); i++)
        memory |= list->singles[i].use[GP_USE_MEMORY] > 0 || !list->singles[i].closed_form;
    return memory || problem->counts_power || problem->contended || problem->prices_clients;
}

static int largest_useful_bundle(const gp_replica_knapsack *knapsack)
{
    const gp_problem *problem = knapsack->subproblem->problem;
    const gp_job_candidates *list = &knapsack->subproblem->lists[knapsack->job];
    for (int i = 0; i < list->single_count && !knapsack->shares_more_than_sms; i++) {
        const gp_gpu_candidate *single = &list->singles[i];
        if (single->closed_form && single->p99_checked && single->limit_mhz <= single->low_mhz)
            return single->units - 1;
    }
    return problem->budget - (problem->job_count - 1);
}

static bool split_job(gp_subproblem *subproblem, gp_search *search, int job)
{
    const gp_problem *problem = subproblem->problem;
    GP_SCRATCH(scratch, subproblem->ctx->error);
    gp_ctx *ctx = capacity_depends_on_node(problem, job) ? subproblem->ctx : &scratch;
    gp_replica_knapsack *knapsack = GP_NEW(ctx, gp_replica_knapsack, 1);
    if (!knapsack)
        return false;
    *knapsack = (gp_replica_knapsack){subproblem, search, job, problem->jobs[job].rate};
    knapsack->shares_more_than_sms = shares_more_than_sms(knapsack);
    knapsack->largest = largest_useful_bundle(knapsack);
    if (knapsack->largest < 2)
        return true;
    if (!gp_replicas_prepare(knapsack, ctx) || !pack_most_capacity(knapsack))
        return false;
    if (gp_replicas_least_size(knapsack) > knapsack->largest)
        return true;
    const bool counted[GP_PRESSURE_SUM] = {
        [GP_CLOCK_SUM] = subproblem->by_clock.drop_count > 0,
        [GP_MEMORY_SUM] = isfinite(problem->memory_mib),
        [GP_PEAK_SUM] = isfinite(problem->cap_w),
        [GP_MEAN_SUM] = problem->model->workload->objective == GP_ENERGY,
        [GP_REPLICA_COUNT] = !problem->jobs[job].p99_ms,
        [GP_CLIENT_SUM] = problem->prices_clients,
    };
    for (gp_summed_figure q = 0; q < GP_PRESSURE_SUM; q++)
        if (counted[q] && !sweep_prices(knapsack, &scratch, q))
            return false;
    subproblem->lists[job].knapsack = ctx == subproblem->ctx ? knapsack : NULL;
    return add_envelopes(knapsack);
}

bool gp_subproblem_add_splits(gp_subproblem *subproblem, gp_search *search)
{
    for (int job = 0; job < subproblem->problem->job_count && !subproblem->splits_listed; job++)
        if (subproblem->problem->jobs[job].rate && !split_job(subproblem, search, job))
            return false;
    subproblem->splits_listed = true;
    return true;
}
