#include "solver/gpu/candidates/replica_knapsack.h"

/* Where only speed counts. */
#define NARROW_COVER 5e-5
/* Under p99-ms, with more batches than this, a replica also stands for the larger batches that gain
 * less than LIKE_BATCH_GAIN on it. Their queues would cost most of the search to tell apart. */
#define MANY_BATCHES 32
#define LIKE_BATCH_GAIN 1.01

/* A replica's own pressure is at most that of the job's whole rate, and the rest is on it. */
static void slow_replica(const gp_packer *split, gp_tenant *tenant)
{
    const gp_problem *problem = split->space->problem;
    const gp_prediction *alone = &tenant->outcome.alone;
    tenant->demand = gp_demand_of(problem->device, alone, tenant->setting.size.sms,
                                  gp_pressing_time(problem->model, split->rate, alone->throughput));
    gp_pressure others = gp_pressure_minus(split->crowd.total, tenant->demand.pressure);
    for (int r = 0; r < GP_RESOURCE_COUNT; r++)
        others.on[r] = fmax(others.on[r], split->crowd.others.on[r]);
    tenant->slowdown = gp_slowdown(problem->device, &tenant->demand, others);
    gp_outcome_slow(problem->model, split->job, GP_ONLY_TYPE, tenant->slowdown, &tenant->outcome);
}

static double replica_capacity(const gp_packer *split, const gp_replica_option *item, int k,
                               const gp_outcome *outcome)
{
    double sustained = outcome->within_limits ? outcome->throughput * (1 - outcome->margin) : 0;
    if (!item->simulated || !sustained)
        return sustained;
    double full_ms = gp_batch_reciprocal(item->setting->batch, item->setting->procs, sustained);
    double limit_ms = split->space->problem->jobs[split->job].p99_ms;
    return sustained * gp_queue_most_load(&item->p99_bounds[k], limit_ms / full_ms);
}

static void rate_point(const gp_packer *split, gp_replica_option *item, int k)
{
    const gp_problem *problem = split->space->problem;
    gp_replica_point *point = &item->points[k];
    gp_tenant tenant = {split->job, *item->setting, point->mhz, .slowdown = 1};
    *point = (gp_replica_point){point->mhz, .slowdown = 1};
    if (!gp_model_outcome(problem->model, split->job, GP_ONLY_TYPE, tenant.setting, point->mhz, 1,
                          &tenant.outcome))
        return;
    if (problem->contended)
        slow_replica(split, &tenant);
    double power = gp_tenant_power(&tenant) * gp_space_least_mix(split->space, point->mhz);
    point->slowdown = tenant.slowdown;
    point->capacity = item->credit * replica_capacity(split, item, k, &tenant.outcome);
    point->totals[GP_CLOCK_SUM] = tenant.setting.size.sms * point->mhz;
    point->totals[GP_MEMORY_SUM] = tenant.outcome.memory_mib;
    point->totals[GP_PEAK_SUM] = power;
    point->totals[GP_MEAN_SUM] =
        power * point->capacity / (item->credit * tenant.outcome.throughput);
    point->totals[GP_REPLICA_COUNT] = 1;
    point->totals[GP_CLIENT_SUM] = gp_setting_clients(tenant.setting);
    double busy = gp_pressing_time(problem->model, point->capacity,
                                   item->credit * tenant.outcome.alone.throughput);
    for (int r = 0; r < GP_RESOURCE_COUNT && point->capacity > 0; r++)
        point->totals[GP_PRESSURE_SUM + r] = tenant.demand.use.on[r] * busy;
}

/* Where capacity may jump or turn between two knots, the lower is credited with the higher's. */
static void cover_between_knots(const gp_packer *split, gp_replica_option *item)
{
    const gp_problem *problem = split->space->problem;
    for (int k = 0; k + 1 < item->point_count; k++) {
        gp_replica_point *point = &item->points[k];
        if ((point->capacity > 0 && !problem->jobs[split->job].p99_ms && point->slowdown == 1) ||
            point[1].capacity <= point->capacity)
            continue;
        point->totals[GP_MEAN_SUM] = point[1].totals[GP_MEAN_SUM] * point->totals[GP_PEAK_SUM] /
                                     fmax(point[1].totals[GP_PEAK_SUM], 1e-300);
        point->totals[GP_REPLICA_COUNT] = 1;
        point->capacity = point[1].capacity;
    }
    for (int k = 0; k + 1 < item->point_count; k++)
        item->points[k].capacity *=
            1 + (problem->counts_power || problem->contended ? GP_WIDE_COVER : NARROW_COVER);
}

static void rate_replica(gp_packer *split, gp_replica_option *item)
{
    for (int k = 0; k < item->point_count; k++)
        rate_point(split, item, k);
    cover_between_knots(split, item);
    split->search->work += item->point_count * GP_WORK_READING;
}

/* A bundle has at least two replicas, so each leaves room for the smallest. */
void gp_packer_narrow(gp_packer *split, int largest)
{
    gp_replica_option *first = split->replicas, *end = first + split->replica_count;
    while (end > first && end[-1].setting->size.units + first->setting->size.units > largest)
        end--;
    split->largest = largest;
    split->end = end;
}

void gp_packer_rate(gp_packer *split, const gp_crowd *crowd, int largest)
{
    split->crowd = *crowd;
    gp_packer_narrow(split, largest);
    for (gp_replica_option *item = split->replicas; item < split->end; item++)
        rate_replica(split, item);
}

/* Whether a replica that is sent nothing adds nothing to the quantity. */
static bool follows_traffic(const gp_packer *split, gp_summed_figure counted)
{
    return counted == GP_MEAN_SUM || (counted >= GP_PRESSURE_SUM && counted < GP_QUANTITIES &&
                                      !split->space->problem->model->limits_tails);
}

static void price_replicas(gp_packer *split, gp_summed_figure counted, double price)
{
    for (int units = 0; units <= split->largest; units++)
        split->one[units] = (gp_bundle_packing){.profit = -INFINITY};
    bool may_idle = follows_traffic(split, counted);
    for (const gp_replica_option *item = split->replicas; item < split->end; item++) {
        gp_bundle_packing *best = &split->one[item->setting->size.units];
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

void gp_pack(gp_packer *split, gp_summed_figure counted, double price)
{
    price_replicas(split, counted, price);
    int useful = 0;
    for (int units = 1; units <= split->largest; units++) {
        gp_bundle_packing best = {.profit = -INFINITY};
        for (int i = useful - 1; i >= 0; i--) {
            const gp_bundle_packing *last = &split->one[split->useful_units[i]];
            const gp_bundle_packing *rest = &split->any[units - split->useful_units[i]];
            double profit = last->profit + rest->profit;
            if (profit - 1e-12 * fabs(profit) > best.profit)
                best = (gp_bundle_packing){profit, last->capacity + rest->capacity, last->last};
        }
        split->several[units] = split->any[units] = best;
        if (split->one[units].last &&
            split->one[units].profit >= best.profit - 1e-12 * fabs(best.profit)) {
            split->any[units] = split->one[units];
            split->useful_units[useful++] = units;
        }
    }
    split->search->work +=
        (double)split->largest * useful + 5.0 * (double)(split->end - split->replicas);
}

bool gp_pack_suffices(const gp_packer *split, int units)
{
    return split->several[units].last && gp_at_most(split->rate, split->several[units].capacity);
}

int gp_pack_smallest(const gp_packer *split)
{
    int units = 1;
    while (units <= split->largest && !gp_pack_suffices(split, units))
        units++;
    return units;
}

int gp_pack_parts(const gp_packer *split, int units, gp_part parts[GP_MOST_PARTS])
{
    const gp_replica_option *sources[GP_MOST_PARTS];
    int count = 0;
    for (const gp_bundle_packing *at = &split->several[units]; units > 0; at = &split->any[units]) {
        int p = 0;
        while (p < count && sources[p] != at->last)
            p++;
        if (p == GP_MOST_PARTS)
            return 0;
        if (p == count)
            parts[count++] = (gp_part){*(sources[p] = at->last)->setting, 0};
        parts[p].replicas++;
        units -= at->last->setting->size.units;
    }
    return count;
}

static bool learn_replica(gp_packer *split, gp_replica_option *item)
{
    const gp_model *model = split->space->problem->model;
    double simulations = 0;
    for (int k = 0; k < item->point_count; k++) {
        gp_replica_queue queue;
        if (gp_queue_make(model, split->job, GP_ONLY_TYPE, *item->setting, item->points[k].mhz,
                          item->points[k].slowdown, &queue))
            simulations += gp_queue_tighten(&queue, model->workload->jobs[split->job].p99_ms,
                                            &item->p99_bounds[k]);
    }
    gp_search_count_simulations(split->search, simulations);

    item->simulated = true;
    rate_replica(split, item);
    return simulations > 0;
}

bool gp_pack_learn(gp_packer *split, int units)
{
    bool learnt = false;
    const gp_replica_option *previous = NULL;
    for (const gp_bundle_packing *at = &split->several[units]; units > 0 && at->last;
         at = &split->any[units]) {
        if (at->last != previous)
            learnt |= learn_replica(split, &split->replicas[at->last - split->replicas]);
        previous = at->last;
        units -= at->last->setting->size.units;
    }
    return learnt;
}

double gp_pack_lowest_price(const gp_packer *split, gp_summed_figure counted)
{
    double lowest = INFINITY;
    for (const gp_replica_option *item = split->replicas; item < split->end; item++)
        for (int k = 0; k < item->point_count; k++) {
            const gp_replica_point *point = &item->points[k];
            if (point->capacity > 0 && point->totals[counted] > 0)
                lowest = fmin(lowest, point->totals[counted] / point->capacity);
        }
    return lowest;
}

static void list_points(const gp_packer *split, gp_replica_option *item)
{
    const gp_menu *menu = &split->space->menus[split->job];
    gp_choice range = {.units = item->setting->size.units};
    gp_choice_set_range(split->space, &range);
    if (range.low_mhz < range.high_mhz)
        item->points[item->point_count++].mhz = range.low_mhz;
    for (int k = 0; k < menu->knot_count; k++)
        if (menu->knots[k] > range.low_mhz && menu->knots[k] < range.high_mhz)
            item->points[item->point_count++].mhz = menu->knots[k];
    item->points[item->point_count++].mhz = range.high_mhz;
}

/* The throughput of the larger batch over the smaller's; INFINITY if it saves anything else. */
static double batch_gain(const gp_packer *split, gp_setting smaller, gp_setting larger, double mhz)
{
    const gp_model *model = split->space->problem->model;
    gp_outcome small, large;
    if (!gp_model_outcome(model, split->job, GP_ONLY_TYPE, smaller, mhz, 1, &small) ||
        !gp_model_outcome(model, split->job, GP_ONLY_TYPE, larger, mhz, 1, &large))
        return INFINITY;
    bool saves = large.latency_ms < small.latency_ms || large.memory_mib < small.memory_mib ||
                 large.alone.power_w < small.alone.power_w ||
                 large.alone.dram_pct < small.alone.dram_pct ||
                 large.alone.l2_pct < small.alone.l2_pct;
    return saves ? INFINITY
                 : large.throughput * (1 - large.margin) / (small.throughput * (1 - small.margin));
}

/* True if the last listed replica of the same size and processes can stand for this one. */
static bool merge_with_smaller_batch(gp_packer *split, const gp_choice *single)
{
    gp_setting setting = single->parts->setting;
    for (int i = split->replica_count - 1;
         i >= 0 && split->replicas[i].setting->size.units == single->units; i--) {
        gp_replica_option *item = &split->replicas[i];
        if (item->setting->procs != setting.procs)
            continue;
        double gain = fmax(batch_gain(split, *item->setting, setting, single->low_mhz),
                           batch_gain(split, *item->setting, setting, single->high_mhz));
        if (gain > LIKE_BATCH_GAIN)
            return false;
        item->credit = fmax(item->credit, gain);
        return true;
    }
    return false;
}

static bool has_many_batches(const gp_packer *split)
{
    int count, batches = 1;
    const gp_variant *variants = gp_curve_variants(
        gp_model_curve(split->space->problem->model, split->job, GP_ONLY_TYPE), &count);
    for (int i = 1; i < count; i++)
        batches += variants[i].batch != variants[i - 1].batch;
    return batches > MANY_BATCHES;
}

bool gp_packer_prepare(gp_packer *split, gp_ctx *ctx)
{
    const gp_menu *menu = &split->space->menus[split->job];
    int sizes = split->largest + 1, count = 0;
    size_t knots = split->space->one_clock ? 1 : menu->knot_count + 2;
    while (count < menu->single_count && menu->singles[count].units < split->largest)
        count++;
    bool queues = split->space->problem->jobs[split->job].p99_ms > 0;
    gp_replica_point *points = GP_NEW(ctx, gp_replica_point, count * knots);
    /* One block, since the pages of those that are never simulated then cost nothing. */
    gp_p99_bounds *p99_bounds = GP_NEW(ctx, gp_p99_bounds, queues ? count * knots : 0);
    if (!points || !p99_bounds || !(split->one = GP_NEW(ctx, gp_bundle_packing, sizes)) ||
        !(split->any = GP_NEW(ctx, gp_bundle_packing, sizes)) ||
        !(split->several = GP_NEW(ctx, gp_bundle_packing, sizes)) ||
        !(split->useful_units = GP_NEW(ctx, int, sizes)) ||
        !(split->enough = GP_NEW(ctx, bool, sizes)) ||
        !(split->replicas = GP_NEW(ctx, gp_replica_option, count)))
        return false;
    for (int q = 0; q < GP_PRESSURE_SUM; q++)
        if (!(split->least[q] = GP_NEW(ctx, double, sizes)))
            return false;
    bool merges = queues && has_many_batches(split);
    for (const gp_choice *single = menu->singles; single < menu->singles + count; single++) {
        if (merges && merge_with_smaller_batch(split, single))
            continue;
        int i = split->replica_count++;
        split->replicas[i] =
            (gp_replica_option){&single->parts->setting, points + i * knots, .credit = 1,
                                .p99_bounds = queues ? p99_bounds + i * knots : NULL};
        list_points(split, &split->replicas[i]);
    }
    gp_packer_rate(split, &(gp_crowd){0}, split->largest);
    return true;
}
