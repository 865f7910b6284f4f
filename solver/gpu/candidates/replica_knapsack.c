#include "solver/gpu/candidates/replica_knapsack.h"

/* As GP_KNOT_ALLOWANCE, where only speed counts. */
#define SPEED_KNOT_ALLOWANCE 5e-5
/* Under p99-ms, with more batches than this, a replica also stands for the larger batches that gain
 * less than LIKE_BATCH_GAIN on it. Their queues would cost most of the search to tell apart. Both
 * are heuristic, and docs/planner.md states what the bound then assumes. */
#define MANY_BATCHES 32
#define LIKE_BATCH_GAIN 1.01

/* A replica's own pressure is at most that of the job's whole rate, and the rest is on it. */
static void slow_replica(const gp_replica_knapsack *knapsack, gp_corunner *corunner)
{
    const gp_problem *problem = knapsack->subproblem->problem;
    const gp_prediction *alone = &corunner->outcome.alone;
    corunner->demand =
        gp_demand_of(problem->device, alone, corunner->setting.size.sms,
                     gp_pressing_time(problem->model, knapsack->rate, alone->throughput));
    gp_pressure others =
        gp_pressure_minus(knapsack->pressure_bound.total, corunner->demand.pressure);
    for (int r = 0; r < GP_RESOURCE_COUNT; r++)
        others.on[r] = fmax(others.on[r], knapsack->pressure_bound.others.on[r]);
    corunner->slowdown = gp_slowdown(problem->device, &corunner->demand, others);
    gp_outcome_slow(problem->model, knapsack->job, GP_ONLY_TYPE, corunner->slowdown,
                    &corunner->outcome);
}

static double replica_capacity(const gp_replica_knapsack *knapsack, const gp_replica_option *item,
                               int k, const gp_outcome *outcome)
{
    double sustained = outcome->within_limits ? outcome->throughput * (1 - outcome->margin) : 0;
    if (!item->simulated || !sustained)
        return sustained;
    double full_ms = gp_batch_reciprocal(item->setting->batch, item->setting->procs, sustained);
    double limit_ms = knapsack->subproblem->problem->jobs[knapsack->job].p99_ms;
    return sustained * gp_queue_most_load(&item->p99_bounds[k], limit_ms / full_ms);
}

static void estimate_point(const gp_replica_knapsack *knapsack, gp_replica_option *item, int k)
{
    const gp_problem *problem = knapsack->subproblem->problem;
    gp_replica_point *point = &item->points[k];
    gp_corunner corunner = {knapsack->job, *item->setting, point->mhz, .slowdown = 1};
    *point = (gp_replica_point){point->mhz, .slowdown = 1};
    if (!gp_model_outcome(problem->model, knapsack->job, GP_ONLY_TYPE, corunner.setting, point->mhz,
                          1, &corunner.outcome))
        return;
    if (problem->contended)
        slow_replica(knapsack, &corunner);
    double power =
        gp_corunner_power(&corunner) * gp_least_power_mix(knapsack->subproblem, point->mhz);
    point->slowdown = corunner.slowdown;
    point->capacity = item->credit * replica_capacity(knapsack, item, k, &corunner.outcome);
    point->totals[GP_CLOCK_SUM] = corunner.setting.size.sms * point->mhz;
    point->totals[GP_MEMORY_SUM] = corunner.outcome.memory_mib;
    point->totals[GP_PEAK_SUM] = power;
    point->totals[GP_MEAN_SUM] =
        power * point->capacity / (item->credit * corunner.outcome.throughput);
    point->totals[GP_REPLICA_COUNT] = 1;
    point->totals[GP_CLIENT_SUM] = gp_setting_clients(corunner.setting);
    double busy = gp_pressing_time(problem->model, point->capacity,
                                   item->credit * corunner.outcome.alone.throughput);
    for (int r = 0; r < GP_RESOURCE_COUNT && point->capacity > 0; r++)
        point->totals[GP_PRESSURE_SUM + r] = corunner.demand.use.on[r] * busy;
}

/* Where capacity may jump or turn between two knots, the lower is credited with the higher's. */
static void allow_between_knots(const gp_replica_knapsack *knapsack, gp_replica_option *item)
{
    const gp_problem *problem = knapsack->subproblem->problem;
    for (int k = 0; k + 1 < item->point_count; k++) {
        gp_replica_point *point = &item->points[k];
        if ((point->capacity > 0 && !problem->jobs[knapsack->job].p99_ms && point->slowdown == 1) ||
            point[1].capacity <= point->capacity)
            continue;
        point->totals[GP_MEAN_SUM] = point[1].totals[GP_MEAN_SUM] * point->totals[GP_PEAK_SUM] /
                                     fmax(point[1].totals[GP_PEAK_SUM], 1e-300);
        point->totals[GP_REPLICA_COUNT] = 1;
        point->capacity = point[1].capacity;
    }
    for (int k = 0; k + 1 < item->point_count; k++)
        item->points[k].capacity *=
            1 + (problem->counts_power || problem->contended ? GP_KNOT_ALLOWANCE
                                                             : SPEED_KNOT_ALLOWANCE);
}

static void estimate_replica(gp_replica_knapsack *knapsack, gp_replica_option *item)
{
    for (int k = 0; k < item->point_count; k++)
        estimate_point(knapsack, item, k);
    allow_between_knots(knapsack, item);
    knapsack->search->work += item->point_count * GP_WORK_SAMPLE;
}

/* A bundle has at least two replicas, so each leaves room for the smallest. */
void gp_replicas_limit_size(gp_replica_knapsack *knapsack, int largest)
{
    gp_replica_option *first = knapsack->replicas, *end = first + knapsack->replica_count;
    while (end > first && end[-1].setting->size.units + first->setting->size.units > largest)
        end--;
    knapsack->largest = largest;
    knapsack->end = end;
}

void gp_replicas_estimate(gp_replica_knapsack *knapsack, const gp_pressure_bound *pressure_bound,
                          int largest)
{
    knapsack->pressure_bound = *pressure_bound;
    gp_replicas_limit_size(knapsack, largest);
    for (gp_replica_option *item = knapsack->replicas; item < knapsack->end; item++)
        estimate_replica(knapsack, item);
}

/* Whether a replica that is sent nothing adds nothing to the quantity. */
static bool follows_traffic(const gp_replica_knapsack *knapsack, gp_summed_figure counted)
{
    return counted == GP_MEAN_SUM || (counted >= GP_PRESSURE_SUM && counted < GP_QUANTITIES &&
                                      !knapsack->subproblem->problem->model->limits_tails);
}

static void price_replicas(gp_replica_knapsack *knapsack, gp_summed_figure counted, double price)
{
    for (int units = 0; units <= knapsack->largest; units++)
        knapsack->one[units] = (gp_bundle_packing){.profit = -INFINITY};
    bool may_idle = follows_traffic(knapsack, counted);
    for (const gp_replica_option *item = knapsack->replicas; item < knapsack->end; item++) {
        gp_bundle_packing *best = &knapsack->one[item->setting->size.units];
        for (const gp_replica_point *point = item->points; point < item->points + item->point_count;
             point++) {
            double profit = counted == GP_QUANTITIES
                                ? point->capacity
                                : price * point->capacity - point->totals[counted];
            if (may_idle && profit < 0)
                profit = 0;
            if (point->capacity > 0 && profit > best->profit)
                *best = (gp_bundle_packing){profit, point->capacity, item};
        }
    }
}

void gp_replicas_solve(gp_replica_knapsack *knapsack, gp_summed_figure counted, double price)
{
    price_replicas(knapsack, counted, price);
    int useful = 0;
    for (int units = 1; units <= knapsack->largest; units++) {
        gp_bundle_packing best = {.profit = -INFINITY};
        for (int i = useful - 1; i >= 0; i--) {
            const gp_bundle_packing *last = &knapsack->one[knapsack->useful_units[i]];
            const gp_bundle_packing *rest = &knapsack->any[units - knapsack->useful_units[i]];
            double profit = last->profit + rest->profit;
            if (profit - 1e-12 * fabs(profit) > best.profit)
                best = (gp_bundle_packing){profit, last->capacity + rest->capacity, last->last};
        }
        knapsack->several[units] = knapsack->any[units] = best;
        if (knapsack->one[units].last &&
            knapsack->one[units].profit >= best.profit - 1e-12 * fabs(best.profit)) {
            knapsack->any[units] = knapsack->one[units];
            knapsack->useful_units[useful++] = units;
        }
    }
    knapsack->search->work +=
        (double)knapsack->largest * useful + 5.0 * (double)(knapsack->end - knapsack->replicas);
}

bool gp_replicas_suffice(const gp_replica_knapsack *knapsack, int units)
{
    return knapsack->several[units].last &&
           gp_at_most(knapsack->rate, knapsack->several[units].capacity);
}

int gp_replicas_least_size(const gp_replica_knapsack *knapsack)
{
    int units = 1;
    while (units <= knapsack->largest && !gp_replicas_suffice(knapsack, units))
        units++;
    return units;
}

int gp_replicas_parts(const gp_replica_knapsack *knapsack, int units, gp_part parts[GP_MOST_PARTS])
{
    const gp_replica_option *sources[GP_MOST_PARTS];
    int count = 0;
    for (const gp_bundle_packing *at = &knapsack->several[units]; units > 0;
         at = &knapsack->any[units]) {
        int p = 0;
        while (p < count && sources[p] != at->last)
            p++;
        if (p == GP_MOST_PARTS)
            return 0;
        if (p == count) {
            sources[count] = at->last;
            parts[count++] = (gp_part){*at->last->setting, 0};
        }
        parts[p].replicas++;
        units -= at->last->setting->size.units;
    }
    return count;
}

static bool tighten_p99_bounds(gp_replica_knapsack *knapsack, gp_replica_option *item)
{
    const gp_model *model = knapsack->subproblem->problem->model;
    double simulations = 0;
    for (int k = 0; k < item->point_count; k++) {
        gp_replica_queue queue;
        if (gp_queue_make(model, knapsack->job, GP_ONLY_TYPE, *item->setting, item->points[k].mhz,
                          item->points[k].slowdown, &queue))
            simulations += gp_queue_tighten(&queue, model->workload->jobs[knapsack->job].p99_ms,
                                            &item->p99_bounds[k]);
    }
    gp_search_count_simulations(knapsack->search, simulations);

    item->simulated = true;
    estimate_replica(knapsack, item);
    return simulations > 0;
}

bool gp_replicas_simulate(gp_replica_knapsack *knapsack, int units)
{
    bool tightened = false;
    const gp_replica_option *previous = NULL;
    for (const gp_bundle_packing *at = &knapsack->several[units]; units > 0 && at->last;
         at = &knapsack->any[units]) {
        if (at->last != previous)
            tightened |=
                tighten_p99_bounds(knapsack, &knapsack->replicas[at->last - knapsack->replicas]);
        previous = at->last;
        units -= at->last->setting->size.units;
    }
    return tightened;
}

double gp_replicas_lowest_price(const gp_replica_knapsack *knapsack, gp_summed_figure counted)
{
    double lowest = INFINITY;
    for (const gp_replica_option *item = knapsack->replicas; item < knapsack->end; item++)
        for (int k = 0; k < item->point_count; k++) {
            const gp_replica_point *point = &item->points[k];
            if (point->capacity > 0 && point->totals[counted] > 0)
                lowest = fmin(lowest, point->totals[counted] / point->capacity);
        }
    return lowest;
}

static void list_points(const gp_replica_knapsack *knapsack, gp_replica_option *item)
{
    const gp_job_candidates *list = &knapsack->subproblem->lists[knapsack->job];
    gp_gpu_candidate range = {.units = item->setting->size.units};
    gp_set_clock_range(knapsack->subproblem, &range);
    if (range.low_mhz < range.high_mhz)
        item->points[item->point_count++].mhz = range.low_mhz;
    for (int k = 0; k < list->knot_count; k++)
        if (list->knots[k] > range.low_mhz && list->knots[k] < range.high_mhz)
            item->points[item->point_count++].mhz = list->knots[k];
    item->points[item->point_count++].mhz = range.high_mhz;
}

/* The throughput of the larger batch over the smaller's; INFINITY if it saves anything else. */
static double batch_gain(const gp_replica_knapsack *knapsack, gp_setting smaller, gp_setting larger,
                         double mhz)
{
    const gp_model *model = knapsack->subproblem->problem->model;
    gp_outcome small, large;
    if (!gp_model_outcome(model, knapsack->job, GP_ONLY_TYPE, smaller, mhz, 1, &small) ||
        !gp_model_outcome(model, knapsack->job, GP_ONLY_TYPE, larger, mhz, 1, &large))
        return INFINITY;
    bool saves = large.latency_ms < small.latency_ms || large.memory_mib < small.memory_mib ||
                 large.alone.power_w < small.alone.power_w ||
                 large.alone.dram_pct < small.alone.dram_pct ||
                 large.alone.l2_pct < small.alone.l2_pct;
    return saves ? INFINITY
                 : large.throughput * (1 - large.margin) / (small.throughput * (1 - small.margin));
}

/* True if the last listed replica of the same size and processes can stand for this one. */
static bool merge_with_smaller_batch(gp_replica_knapsack *knapsack, const gp_gpu_candidate *single)
{
    gp_setting setting = single->parts->setting;
    for (int i = knapsack->replica_count - 1;
         i >= 0 && knapsack->replicas[i].setting->size.units == single->units; i--) {
        gp_replica_option *item = &knapsack->replicas[i];
        if (item->setting->procs != setting.procs)
            continue;
        double gain = fmax(batch_gain(knapsack, *item->setting, setting, single->low_mhz),
                           batch_gain(knapsack, *item->setting, setting, single->high_mhz));
        if (gain > LIKE_BATCH_GAIN)
            return false;
        item->credit = fmax(item->credit, gain);
        return true;
    }
    return false;
}

static bool has_many_batches(const gp_replica_knapsack *knapsack)
{
    int count, batches = 1;
    const gp_variant *variants = gp_curve_variants(
        gp_model_curve(knapsack->subproblem->problem->model, knapsack->job, GP_ONLY_TYPE), &count);
    for (int i = 1; i < count; i++)
        batches += variants[i].batch != variants[i - 1].batch;
    return batches > MANY_BATCHES;
}

bool gp_replicas_prepare(gp_replica_knapsack *knapsack, gp_ctx *ctx)
{
    const gp_job_candidates *list = &knapsack->subproblem->lists[knapsack->job];
    int sizes = knapsack->largest + 1, count = 0;
    size_t knots = knapsack->subproblem->one_clock ? 1 : list->knot_count + 2;
    while (count < list->single_count && list->singles[count].units < knapsack->largest)
        count++;
    bool queues = knapsack->subproblem->problem->jobs[knapsack->job].p99_ms > 0;
    gp_replica_point *points = GP_NEW(ctx, gp_replica_point, count * knots);
    /* One block, since the pages of those that are never simulated then cost nothing. */
    gp_p99_bounds *p99_bounds = GP_NEW(ctx, gp_p99_bounds, queues ? count * knots : 0);
    if (!points || !p99_bounds || !(knapsack->one = GP_NEW(ctx, gp_bundle_packing, sizes)) ||
        !(knapsack->any = GP_NEW(ctx, gp_bundle_packing, sizes)) ||
        !(knapsack->several = GP_NEW(ctx, gp_bundle_packing, sizes)) ||
        !(knapsack->useful_units = GP_NEW(ctx, int, sizes)) ||
        !(knapsack->enough = GP_NEW(ctx, bool, sizes)) ||
        !(knapsack->replicas = GP_NEW(ctx, gp_replica_option, count)))
        return false;
    for (int q = 0; q < GP_PRESSURE_SUM; q++)
        if (!(knapsack->least[q] = GP_NEW(ctx, double, sizes)))
            return false;
    bool merges = queues && has_many_batches(knapsack);
    for (const gp_gpu_candidate *single = list->singles; single < list->singles + count; single++) {
        if (merges && merge_with_smaller_batch(knapsack, single))
            continue;
        int i = knapsack->replica_count++;
        knapsack->replicas[i] =
            (gp_replica_option){&single->parts->setting, points + i * knots, .credit = 1,
                                .p99_bounds = queues ? p99_bounds + i * knots : NULL};
        list_points(knapsack, &knapsack->replicas[i]);
    }
    gp_replicas_estimate(knapsack, &(gp_pressure_bound){0}, knapsack->largest);
    return true;
}
