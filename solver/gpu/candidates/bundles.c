/* Ways to serve a rate with two or more replicas on the one card.
 *
 * For each total size, an unbounded knapsack finds the bundle with the most capacity. Run again
 * with a price on capacity, it gives a lower bound on any quantity that adds up over replicas, and
 * a bundle that comes near it. */
#include "solver/gpu/candidates/replica_knapsack.h"

#define PRICES 64
#define PRICE_RANGE 40

static bool same_parts(const gp_choice *choice, const gp_part *parts, int count)
{
    bool same = choice->part_count == count;
    for (int p = 0; same && p < count; p++) {
        gp_setting a = choice->parts[p].setting, b = parts[p].setting;
        same = choice->parts[p].replicas == parts[p].replicas && a.size.units == b.size.units &&
               a.batch == b.batch && a.procs == b.procs;
    }
    return same;
}

static bool add_bundle(gp_packer *split, int units)
{
    gp_menu *menu = &split->space->menus[split->job];
    gp_part parts[GP_MOST_PARTS];
    int count = gp_pack_parts(split, units, parts);
    if (!count)
        return true;
    for (int i = 0; i < menu->split_count; i++)
        if (same_parts(&menu->splits[i], parts, count))
            return true;
    gp_choice *bundle = GP_APPEND(split->space->ctx, menu->splits, menu->split_count);
    if (!bundle)
        return false;
    *bundle = (gp_choice){.kind = GP_BUNDLE, .job = split->job, .part_count = count};
    return (bundle->parts = gp_copy(split->space->ctx, parts, count, sizeof *parts)) &&
           gp_choice_finish(split->space, bundle);
}

/* Notes which sizes can be enough at all, and lists the bundles with the most capacity. Under
 * p99-ms those are not known until their envelopes are examined. */
static bool pack_most_capacity(gp_packer *split)
{
    gp_pack(split, GP_QUANTITIES, 0);
    bool queues = split->space->problem->jobs[split->job].p99_ms > 0;
    if (split->space->one_clock && !split->shares_more_than_sms && !queues)
        gp_packer_narrow(split, gp_min(split->largest, gp_pack_smallest(split)));
    for (int units = 1; units <= split->largest; units++)
        if ((split->enough[units] = gp_pack_suffices(split, units)) && !queues &&
            !add_bundle(split, units))
            return false;
    return true;
}

/* Bounds the quantity for each size, and lists the first bundle to suffice as the price rises. */
static bool sweep_prices(gp_packer *split, gp_ctx *scratch, gp_summed_figure counted)
{
    double lowest = gp_pack_lowest_price(split, counted), *least = split->least[counted];
    bool *listed = GP_NEW(scratch, bool, split->largest + 1);
    for (int step = -1; listed && isfinite(lowest) && step < PRICES; step++) {
        double along = (double)step / (PRICES - 1);
        double price = step < 0 ? 0 : lowest * (1 + 1e-9) * pow(PRICE_RANGE, along * along);
        gp_pack(split, counted, price);
        for (int units = 1; units <= split->largest; units++) {
            if (!split->enough[units])
                continue;
            least[units] = fmax(least[units], price * split->rate * (1 - GP_PRECISION) -
                                                  split->several[units].profit);
            if (!listed[units] && (listed[units] = gp_pack_suffices(split, units)) &&
                !add_bundle(split, units))
                return false;
        }
    }
    return listed;
}

static gp_choice envelope_of(const gp_packer *split, int units)
{
    const gp_problem *problem = split->space->problem;
    gp_choice envelope = {
        .kind = GP_ENVELOPE,
        .job = split->job,
        .units = units,
        .units_end = split->space->menus[split->job].packer ? units + 1 : problem->budget + 1,
        .replicas = problem->budget + 1,
        .examined = !problem->jobs[split->job].p99_ms,
        .closed = true,
        .share = {.gain = split->rate / problem->model->solo[split->job], .fixed = 1},
        .mean_w = split->least[GP_MEAN_SUM][units],
        .use = {[GP_USE_MEMORY] = split->least[GP_MEMORY_SUM][units],
                [GP_USE_POWER] = split->least[GP_PEAK_SUM][units],
                [GP_USE_CLIENTS] = fmax(ceil(split->least[GP_CLIENT_SUM][units] - 1e-6), 2)},
    };

    gp_choice_set_range(split->space, &envelope);
    envelope.limit_mhz = fmax(envelope.low_mhz, split->least[GP_CLOCK_SUM][units] / units);
    envelope.limit_mhz = fmin(envelope.limit_mhz, envelope.high_mhz);
    return envelope;
}

static bool improves_on(const gp_choice *next, const gp_choice *last)
{
    return !last || (last->limit_mhz > last->low_mhz && next->limit_mhz < last->limit_mhz) ||
           next->mean_w < last->mean_w || next->use[GP_USE_MEMORY] < last->use[GP_USE_MEMORY] ||
           next->use[GP_USE_POWER] < last->use[GP_USE_POWER] ||
           next->use[GP_USE_CLIENTS] < last->use[GP_USE_CLIENTS];
}

/* Then which sizes are enough is found out as the search goes, so each has its own envelope. */
static bool capacity_is_unsettled(const gp_problem *problem, int job)
{
    return problem->contended || problem->jobs[job].p99_ms;
}

static bool add_envelopes(gp_packer *split)
{
    gp_menu *menu = &split->space->menus[split->job];
    gp_choice *last = NULL;
    for (int units = 1; units <= split->largest; units++) {
        gp_choice next = envelope_of(split, units);
        if (!split->enough[units] || (!menu->packer && !improves_on(&next, last)))
            continue;
        if (menu->packer && !(next.parts = GP_NEW(split->space->ctx, gp_part, GP_MOST_PARTS)))
            return false;
        if (last)
            last->units_end = units;
        if (!(last = GP_APPEND(split->space->ctx, menu->splits, menu->split_count)))
            return false;
        *last = next;
    }
    return true;
}

/* Whether anything but SMs can make a larger bundle the better one. */
static bool shares_more_than_sms(const gp_packer *split)
{
    const gp_problem *problem = split->space->problem;
    const gp_menu *menu = &split->space->menus[split->job];
    bool memory = false;
    for (int i = 0; i < menu->single_count && isfinite(problem->memory_mib); i++)
        memory |= menu->singles[i].use[GP_USE_MEMORY] > 0 || !menu->singles[i].closed;
    return memory || problem->counts_power || problem->contended || problem->prices_clients;
}

static int largest_worth_splitting(const gp_packer *split)
{
    const gp_problem *problem = split->space->problem;
    const gp_menu *menu = &split->space->menus[split->job];
    for (int i = 0; i < menu->single_count && !split->shares_more_than_sms; i++) {
        const gp_choice *single = &menu->singles[i];
        if (single->closed && single->examined && single->limit_mhz <= single->low_mhz)
            return single->units - 1;
    }
    return problem->budget - (problem->job_count - 1);
}

static bool split_job(gp_space *space, gp_search *search, int job)
{
    const gp_problem *problem = space->problem;
    GP_SCRATCH(scratch, space->ctx->error);
    gp_ctx *ctx = capacity_is_unsettled(problem, job) ? space->ctx : &scratch;
    gp_packer *split = GP_NEW(ctx, gp_packer, 1);
    if (!split)
        return false;
    *split = (gp_packer){space, search, job, problem->jobs[job].rate};
    split->shares_more_than_sms = shares_more_than_sms(split);
    split->largest = largest_worth_splitting(split);
    if (split->largest < 2)
        return true;
    if (!gp_packer_prepare(split, ctx) || !pack_most_capacity(split))
        return false;
    if (gp_pack_smallest(split) > split->largest)
        return true;
    const bool counted[GP_PRESSURE_SUM] = {
        [GP_CLOCK_SUM] = space->ladder.drop_count > 0,
        [GP_MEMORY_SUM] = isfinite(problem->memory_mib),
        [GP_PEAK_SUM] = isfinite(problem->cap_w),
        [GP_MEAN_SUM] = problem->model->workload->objective == GP_ENERGY,
        [GP_REPLICA_COUNT] = !problem->jobs[job].p99_ms,
        [GP_CLIENT_SUM] = problem->prices_clients,
    };
    for (gp_summed_figure q = 0; q < GP_PRESSURE_SUM; q++)
        if (counted[q] && !sweep_prices(split, &scratch, q))
            return false;
    space->menus[job].packer = ctx == space->ctx ? split : NULL;
    return add_envelopes(split);
}

bool gp_space_add_splits(gp_space *space, gp_search *search)
{
    for (int job = 0; job < space->problem->job_count && !space->splits_listed; job++)
        if (space->problem->jobs[job].rate && !split_job(space, search, job))
            return false;
    space->splits_listed = true;
    return true;
}
