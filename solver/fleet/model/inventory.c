#include "solver/fleet/model/inventory.h"

#include "models/core/number.h"
#include "models/evaluate/card.h"
#include "models/evaluate/family.h"
#include "solver/fleet/model/tenants.h"

#include <stdlib.h>

/* The most entries in all tables: 100 MB. */
#define MOST_ENTRIES 5e6
/* The step of a continuous grid, as a fraction of the clock. Throughput is smooth, and at this step
 * it is interpolated to 0.01%. Power bends sharply at the voltage's knee, so where it counts, the
 * upper clocks get a finer step and the others a coarser. */
#define GRID_STEP 0.03
#define FINER 2.5
/* Contention leaves a wider gap than this step does, and exact pricing scans every point. */
#define CONTENDED_GRID_STEP 0.07
#define UPPER_CLOCKS 0.62
/* A grid that must be this many times coarser to fit in memory is of no use. */
#define MOST_COARSENING 8
/* Clocks that are this close differ only by rounding. */
#define SAME_CLOCK 1e-12

bool gp_sms_differ(const gp_model *model, int type)
{
    int sms =
        gp_model_rules(model, type)->names_sms ? model->workload->types[type].device->sm_count : 0;
    for (int sm = 1; sm < sms; sm++)
        if (model->top_mhz[type][sm] != model->top_mhz[type][0])
            return true;
    return false;
}

static int fastest_first(const void *a, const void *b, void *clocks)
{
    const double *mhz = clocks;
    int left = *(const int *)a, right = *(const int *)b;
    return mhz[left] != mhz[right] ? GP_ORDER(mhz[right], mhz[left]) : GP_ORDER(left, right);
}

static bool rank_sms(gp_ctx *ctx, const gp_model *model, int type, gp_pool *pool)
{
    int count = model->workload->types[type].device->sm_count;
    double *top_mhz = model->top_mhz[type];
    if (!(pool->sms = GP_NEW(ctx, int, count)) ||
        !(pool->mhz_sums = GP_NEW(ctx, double, count + 1)) ||
        !(pool->scale_sums = GP_NEW(ctx, double, count + 1)))
        return false;
    for (int sm = 0; sm < count; sm++)
        pool->sms[sm] = sm;
    qsort_r(pool->sms, (size_t)count, sizeof *pool->sms, fastest_first, top_mhz);
    for (int rank = 0; rank < count; rank++) {
        double mhz = top_mhz[pool->sms[rank]];
        pool->mhz_sums[rank + 1] = pool->mhz_sums[rank] + mhz;
        pool->scale_sums[rank + 1] =
            pool->scale_sums[rank] + gp_power_scale(&model->power[type], mhz);
    }
    return true;
}

static gp_card_clock card_clock(const gp_model *model, int type, const gp_pool *pool,
                                double ceiling_mhz)
{
    const gp_device *device = model->workload->types[type].device;
    gp_card_clock clock = {.ceiling_mhz = ceiling_mhz};
    for (int sm = 0; sm < device->sm_count; sm++)
        clock.lowered += model->top_mhz[type][sm] > ceiling_mhz;
    double unlowered = pool->mhz_sums[device->sm_count] - pool->mhz_sums[clock.lowered];
    if (clock.lowered == device->sm_count)
        clock.mean_mhz = ceiling_mhz;
    else if (clock.lowered)
        clock.mean_mhz = (unlowered + clock.lowered * ceiling_mhz) / device->sm_count;
    else
        clock.mean_mhz = model->mean_mhz[type];
    clock.idle_w = gp_idle_power(device, clock.mean_mhz);
    double scales = pool->scale_sums[device->sm_count] - pool->scale_sums[clock.lowered];
    clock.ceiling_scale = clock.lowered ? gp_power_scale(&model->power[type], ceiling_mhz) : 0;
    clock.power_scale = (scales + clock.lowered * clock.ceiling_scale) / device->sm_count;
    return clock;
}

static bool list_clocks(gp_ctx *ctx, const gp_model *model, int type, gp_pool *pool)
{
    GP_SCRATCH(scratch, ctx->error);
    double *steps = NULL, fastest = model->top_mhz[type][pool->sms[0]];
    int count = 0;
    if (gp_may_lower_clocks(model, type) && model->knows_power[type] &&
        !gp_device_step_clocks(&scratch, model->workload->types[type].device, &steps, &count))
        return false;
    if (!(pool->clocks = GP_NEW(ctx, gp_card_clock, count + 1)))
        return false;
    for (int step = 0; step < count && steps[step] < fastest; step++)
        pool->clocks[pool->clock_count++] = card_clock(model, type, pool, steps[step]);
    pool->clocks[pool->clock_count++] = card_clock(model, type, pool, INFINITY);
    return true;
}

static bool sets_groups_apart(const gp_device *device, const gp_pool *pool)
{
    return pool->clock_count > 1 && device->clocking != GP_CLOCK_GLOBAL &&
           device->settable != GP_CLOCK_GLOBAL;
}

static bool make_pool(gp_ctx *ctx, const gp_model *model, int type, gp_pool *pool)
{
    const gp_gpu_type *gpus = &model->workload->types[type];
    const gp_device *device = gpus->device;
    *pool = (gp_pool){.count = gpus->count,
                      .family = -1,
                      .cap_w = gpus->power_cap_w ? gp_usable_power_w(model, type) : INFINITY,
                      .memory_mib = gp_model_card_memory(model, type),
                      .most_clients = gp_mps_clients(device, NULL),
                      .sms_differ = gp_sms_differ(model, type)};
    if (!rank_sms(ctx, model, type, pool) || !list_clocks(ctx, model, type, pool))
        return false;
    bool set_apart = sets_groups_apart(device, pool);
    pool->sets_each_sm = gp_model_rules(model, type)->names_sms && set_apart &&
                         device->clocking == GP_CLOCK_PER_SM && device->settable == GP_CLOCK_PER_SM;
    pool->one_clock = !gp_model_rules(model, type)->names_sms || !(pool->sms_differ || set_apart);
    return true;
}

/* Voltage follows the clock as a fraction of the die's highest. */
static int by_top_clock(const void *a, const void *b, void *state)
{
    const gp_model *model = ((const gp_inventory *)state)->model;
    int left = *(const int *)a, right = *(const int *)b;
    double left_mhz = model->power[left].top_mhz / model->relative_clock[left];
    double right_mhz = model->power[right].top_mhz / model->relative_clock[right];
    return left_mhz != right_mhz ? GP_ORDER(left_mhz, right_mhz) : GP_ORDER(left, right);
}

static void order_types(gp_inventory *inventory, gp_family *family)
{
    qsort_r(family->types, (size_t)family->type_count, sizeof(int), by_top_clock, inventory);
    family->representative = family->types[family->type_count / 2];
    family->one_clock = true;
    for (int i = 0; i < family->type_count; i++)
        family->one_clock &= inventory->pools[family->types[i]].one_clock;
}

/* The least ratio of the lower convex hull of the power scale, over these ascending clocks, to the
 * scale itself. From each corner of the hull, the next is at the least slope. */
static double least_hull_ratio(const double *mhz, const double *scales, int count)
{
    double least = 1;
    for (int corner = 0, next; corner + 1 < count; corner = next) {
        double slope = INFINITY;
        next = corner + 1;
        for (int i = corner + 1; i < count; i++) {
            double rise = mhz[i] > mhz[corner]
                              ? (scales[i] - scales[corner]) / (mhz[i] - mhz[corner])
                              : INFINITY;
            next = rise <= slope ? i : next;
            slope = fmin(slope, rise);
        }
        for (int i = corner + 1; i < next && isfinite(slope); i++)
            least = fmin(least, (scales[corner] + slope * (mhz[i] - mhz[corner])) / scales[i]);
    }
    return least;
}

/* A floor on gp_power_mix. It is below 1 only where measured voltages make power concave in the
 * clock, so that SMs at unlike clocks draw less than they would at their mean. */
static bool find_least_mix(gp_ctx *ctx, const gp_model *model, int type, const gp_pool *pool,
                           double *mix)
{
    const gp_device *device = model->workload->types[type].device;
    *mix = 1;
    if (pool->one_clock || !device->step_count)
        return true;
    GP_SCRATCH(scratch, ctx->error);
    double *mhz = GP_NEW(&scratch, double, device->sm_count + device->step_count);
    double *scales = GP_NEW(&scratch, double, device->sm_count + device->step_count);
    if (!mhz || !scales)
        return false;
    const double *top_mhz = model->top_mhz[type];
    double lowest = sets_groups_apart(device, pool) ? 0 : top_mhz[pool->sms[device->sm_count - 1]];
    int count = 0;
    for (int sm = 0; sm < device->sm_count; sm++)
        mhz[count++] = top_mhz[sm];
    for (int step = 0; step < device->step_count; step++)
        if (device->steps[step].mhz > lowest && device->steps[step].mhz < top_mhz[pool->sms[0]])
            mhz[count++] = device->steps[step].mhz;
    qsort(mhz, (size_t)count, sizeof *mhz, gp_compare_doubles);
    for (int i = 0; i < count; i++)
        scales[i] = gp_power_scale(&model->power[type], mhz[i]);
    *mix = least_hull_ratio(mhz, scales, count);
    return true;
}

static bool compare_power(gp_ctx *ctx, const gp_model *model, const gp_family *family, int type,
                          gp_pool *pool)
{
    double mix;
    if (!find_least_mix(ctx, model, type, pool, &mix) ||
        !(pool->power_ratios = GP_NEW(ctx, double, family->grid_count)) ||
        !(pool->power_errors = GP_NEW(ctx, double, family->grid_count)))
        return false;
    gp_least_power_ratios(model, type, family->representative, family->grid_mhz, family->grid_count,
                          pool->power_ratios);
    for (int point = 0; point < family->grid_count; point++)
        pool->power_ratios[point] *= mix;
    const gp_power_model *power = &model->power[type];
    double scale = gp_matching_clock(model, family->representative, 1, type);
    for (int point = 0; point + 1 < family->grid_count && type != family->representative; point++) {
        double low = scale * family->grid_mhz[point], high = scale * family->grid_mhz[point + 1];
        double ends = gp_power_scale(power, low) + gp_power_scale(power, high);
        pool->power_errors[point] = fmax(ends - 2 * gp_power_scale(power, (low + high) / 2), 0) /
                                    gp_power_scale(power, low);
    }
    return true;
}

static bool group_types(gp_ctx *ctx, gp_inventory *inventory)
{
    const gp_model *model = inventory->model;
    for (int type = 0; type < model->workload->type_count; type++) {
        gp_pool *pool = &inventory->pools[type];
        if (!model->sizes[type].count)
            continue;
        if (model->family[type] != type)
            pool->family = inventory->pools[model->family[type]].family;
        else if (GP_APPEND(ctx, inventory->families, inventory->family_count))
            pool->family = inventory->family_count - 1;
        else
            return false;
        gp_family *family = &inventory->families[pool->family];
        if (!GP_APPEND(ctx, family->types, family->type_count))
            return false;
        family->types[family->type_count - 1] = type;
    }
    for (int family = 0; family < inventory->family_count; family++)
        order_types(inventory, &inventory->families[family]);
    return true;
}

static bool find_extreme_clocks(gp_ctx *ctx, const gp_inventory *inventory, gp_family *family)
{
    const gp_model *model = inventory->model;
    int sms = model->workload->types[family->representative].device->sm_count;
    if (!(family->best_mhz = GP_NEW(ctx, double, sms + 1)) ||
        !(family->worst_mhz = GP_NEW(ctx, double, sms + 1)))
        return false;
    for (int i = 0; i < family->type_count; i++) {
        int type = family->types[i];
        const gp_pool *pool = &inventory->pools[type];
        double scale = gp_matching_clock(model, type, 1, family->representative);
        for (int count = 0; count <= sms; count++) {
            double best = model->mean_mhz[type], worst = best;
            if (pool->sms_differ && count) {
                best = pool->mhz_sums[count] / count;
                worst = (pool->mhz_sums[sms] - pool->mhz_sums[sms - count]) / count;
            }
            best *= scale * (1 + SAME_CLOCK);
            worst *= pool->clock_count > 1 ? 0 : scale * (1 - SAME_CLOCK);
            family->best_mhz[count] = fmax(family->best_mhz[count], best);
            family->worst_mhz[count] = i ? fmin(family->worst_mhz[count], worst) : worst;
        }
    }
    return true;
}

static bool add_grid_point(gp_ctx *ctx, gp_family *family, double mhz)
{
    double *point = GP_PUSH(ctx, family->grid_mhz, family->grid_count);
    if (point)
        *point = mhz;
    return point;
}

static void sort_grid(gp_family *family)
{
    double *mhz = family->grid_mhz;
    qsort(mhz, (size_t)family->grid_count, sizeof *mhz, gp_compare_doubles);
    int count = 1;
    for (int i = 1; i < family->grid_count; i++)
        if (mhz[i] > mhz[count - 1] * (1 + SAME_CLOCK))
            mhz[count++] = mhz[i];
    family->grid_count = count;
}

/* Every clock that a whole card can have and, where SMs differ, those of its extreme SMs. */
static bool list_card_clocks(gp_ctx *ctx, const gp_inventory *inventory, gp_family *family)
{
    const gp_model *model = inventory->model;
    for (int i = 0; i < family->type_count; i++) {
        int type = family->types[i], sms = model->workload->types[type].device->sm_count;
        const gp_pool *pool = &inventory->pools[type];
        double scale = gp_matching_clock(model, type, 1, family->representative);
        for (int clock = 0; clock < pool->clock_count; clock++)
            if (!add_grid_point(ctx, family, scale * pool->clocks[clock].mean_mhz))
                return false;
        if (pool->sms_differ &&
            !(add_grid_point(ctx, family, scale * model->top_mhz[type][pool->sms[0]]) &&
              add_grid_point(ctx, family, scale * model->top_mhz[type][pool->sms[sms - 1]])))
            return false;
    }
    sort_grid(family);
    return true;
}

/* A curve bends one way only between its measured clocks, so those join the grid. */
static bool make_continuous_grid(gp_ctx *ctx, const gp_model *model, gp_family *family, double step)
{
    double low = family->grid_mhz[0], high = family->grid_mhz[family->grid_count - 1];
    bool power_counts = gp_may_lower_clocks(model, family->representative);
    family->continuous = true;
    family->grid_count = 0;
    for (double mhz = low; mhz < high;) {
        if (!add_grid_point(ctx, family, mhz))
            return false;
        mhz *= 1 + step * (!power_counts ? 1 : mhz > UPPER_CLOCKS * high ? 1 / FINER : FINER);
    }
    if (!add_grid_point(ctx, family, high))
        return false;
    for (int job = 0; job < model->workload->job_count; job++) {
        const gp_profile *profile = model->workload->jobs[job].profiles[family->representative];
        for (int i = 0; profile && i < profile->point_count; i++) {
            double mhz = profile->points[i].mhz;
            if (mhz > low && mhz < high && !add_grid_point(ctx, family, mhz))
                return false;
        }
        sort_grid(family);
    }
    return true;
}

static double settings_at_most(const gp_model *model, int type)
{
    double settings = 0;
    for (int job = 0; job < model->workload->job_count; job++) {
        int variants = 0;
        if (gp_model_curve(model, job, type))
            gp_curve_variants(gp_model_curve(model, job, type), &variants);
        settings += (double)variants * model->sizes[type].count;
    }
    return settings;
}

/* Leaves `fits` false if even the widest grid has more than `most_points`. */
static bool make_grid(gp_ctx *ctx, const gp_inventory *inventory, double most_points,
                      gp_family *family, bool *fits)
{
    if (!list_card_clocks(ctx, inventory, family))
        return false;
    double points = log(family->grid_mhz[family->grid_count - 1] / family->grid_mhz[0]) / GRID_STEP;
    bool is_exact = family->one_clock && family->grid_count <= most_points &&
                    (family->type_count == 1 || family->grid_count <= points + 2);
    double step = GRID_STEP * fmin(fmax(FINER * points / most_points, 1), MOST_COARSENING);
    if (inventory->model->contended[family->representative])
        step = fmax(step, CONTENDED_GRID_STEP);
    if (!is_exact && !make_continuous_grid(ctx, inventory->model, family, step))
        return false;
    *fits = family->grid_count <= most_points;
    return true;
}

bool gp_inventory_make(gp_ctx *ctx, const gp_model *model, gp_inventory *inventory)
{
    const gp_workload *workload = model->workload;
    *inventory = (gp_inventory){model, GP_NEW(ctx, gp_pool, workload->type_count)};
    if (!inventory->pools ||
        !(inventory->tenants = gp_number_tenants(ctx, workload, &inventory->tenant_count)) ||
        (model->limits_tails && !(inventory->queues = gp_capacity_cache_new(ctx, model))))
        return false;
    for (int type = 0; type < workload->type_count; type++)
        if (!make_pool(ctx, model, type, &inventory->pools[type]))
            return false;
    if (!group_types(ctx, inventory))
        return false;

    gp_family *end = inventory->families + inventory->family_count;
    double settings = 1;
    for (const gp_family *family = inventory->families; family < end; family++)
        settings += settings_at_most(model, family->representative);
    bool fits = true;
    for (gp_family *family = inventory->families; family < end && fits; family++)
        if (!make_grid(ctx, inventory, MOST_ENTRIES / settings, family, &fits))
            return false;
    if (!fits) {
        inventory->family_count = 0;
        return true;
    }
    for (gp_family *family = inventory->families; family < end; family++) {
        if (!find_extreme_clocks(ctx, inventory, family) || !gp_tabulate_family(ctx, model, family))
            return false;
        for (const int *type = family->types; type < family->types + family->type_count; type++)
            if (!compare_power(ctx, model, family, *type, &inventory->pools[*type]))
                return false;
    }
    return true;
}

int gp_nearest_clock(const gp_pool *pool, double mhz)
{
    int clock = 0;
    while (clock < pool->clock_count - 1 && !gp_at_least(pool->clocks[clock].ceiling_mhz, mhz))
        clock++;
    return clock;
}

void gp_withdraw_from_pools(gp_inventory *inventory, gp_idset lost)
{
    inventory->lost = lost;
    for (int i = 0; i < lost.count; i++)
        inventory->pools[gp_card_type(inventory->model->workload, lost.ids[i])].count--;
}
