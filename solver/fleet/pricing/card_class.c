#include "solver/fleet/pricing/card_class.h"

#include "models/core/number.h"
#include "models/evaluate/family.h"

/* Keeps the rows for clocks near 1, as the others are. */
#define CLOCK_ROW_SCALE 10.0

gp_card_class gp_whole_class(const gp_inventory *inventory, int family)
{
    gp_card_class whole = {family, 0, inventory->families[family].grid_count - 1, 0,
                           inventory->families[family].type_count - 1};
    for (int resource = 0; resource < GP_RESOURCE_COUNT; resource++)
        whole.high.on[resource] = INFINITY;
    return whole;
}

static double slowest_top_mhz(const gp_inventory *inventory, const gp_family *family)
{
    const gp_model *model = inventory->model;
    double slowest = INFINITY;
    for (int i = 0; i < family->type_count; i++) {
        int type = family->types[i], sms = model->workload->types[type].device->sm_count;
        const gp_pool *pool = &inventory->pools[type];
        double mhz =
            pool->sms_differ ? model->top_mhz[type][pool->sms[sms - 1]] : model->mean_mhz[type];
        slowest = fmin(slowest, gp_matching_clock(model, type, mhz, family->representative));
    }
    return slowest;
}

/* Thresholds are grid points, so that the price of a clock is linear between those. Any below the
 * slowest SM would follow from the others. */
static void choose_thresholds(const gp_inventory *inventory, const gp_family *family, double *mhz)
{
    double slowest = slowest_top_mhz(inventory, family);
    int first = 0, last = family->grid_count - 1;
    while (first < last && gp_at_most(family->grid_mhz[first + 1], slowest))
        first++;
    int stride = 1 + (last - first - 1) / GP_THRESHOLD_COUNT;
    for (int i = 0; i < GP_THRESHOLD_COUNT; i++)
        mhz[i] = first + i * stride < last ? family->grid_mhz[first + i * stride] : INFINITY;
}

static double above_threshold(double mhz, double threshold_mhz)
{
    return mhz > threshold_mhz ? CLOCK_ROW_SCALE * (mhz / threshold_mhz - 1) : 0;
}

static void sum_above_thresholds(const gp_inventory *inventory, int type, const double *thresholds,
                                 double *supplies)
{
    const gp_model *model = inventory->model;
    const gp_pool *pool = &inventory->pools[type];
    int representative = inventory->families[pool->family].representative;
    int sms = model->workload->types[type].device->sm_count;
    double scale = gp_matching_clock(model, type, 1, representative);
    for (int i = 0; i < GP_THRESHOLD_COUNT; i++) {
        double sum = 0;
        for (int sm = 0; sm < sms && isfinite(thresholds[i]); sm++) {
            double mhz = pool->sms_differ ? model->top_mhz[type][sm] : model->mean_mhz[type];
            sum += above_threshold(scale * mhz, thresholds[i]);
        }
        supplies[i] = isfinite(thresholds[i]) ? sum / sms + GP_PRECISION : INFINITY;
    }
}

bool gp_pricer_make(gp_ctx *ctx, const gp_inventory *inventory, gp_pricer *pricer)
{
    const gp_model *model = inventory->model;
    *pricer = (gp_pricer){.inventory = inventory};
    if (!(pricer->threshold_mhz =
              gp_alloc(ctx, (size_t)inventory->family_count, sizeof *pricer->threshold_mhz)) ||
        !(pricer->threshold_supplies = gp_alloc(ctx, (size_t)model->workload->type_count,
                                                sizeof *pricer->threshold_supplies)))
        return false;
    int units = 0, points = 0;
    for (int i = 0; i < inventory->family_count; i++) {
        const gp_family *family = &inventory->families[i];
        choose_thresholds(inventory, family, pricer->threshold_mhz[i]);
        for (const int *type = family->types; type < family->types + family->type_count; type++)
            sum_above_thresholds(inventory, *type, pricer->threshold_mhz[i],
                                 pricer->threshold_supplies[*type]);
        units = gp_max(units, model->sizes[family->representative].budget);
        points = gp_max(points, family->grid_count);
    }
    return (pricer->unit_prices = GP_NEW(ctx, double, units + 1)) &&
           (pricer->clock_prices = GP_NEW(ctx, double, points + 1)) &&
           (pricer->power_ratios = GP_NEW(ctx, double, points)) &&
           (pricer->power_errors = GP_NEW(ctx, double, points));
}

void gp_pricer_set_class(gp_pricer *pricer, const gp_card_class *card_class)
{
    const gp_inventory *inventory = pricer->inventory;
    const gp_card_class *before = &pricer->card_class;
    const gp_family *family = &inventory->families[card_class->family];
    bool has_power = pricer->family == family && before->first_member == card_class->first_member &&
                     before->last_member == card_class->last_member &&
                     before->first_point <= card_class->first_point &&
                     before->last_point >= card_class->last_point;
    pricer->card_class = *card_class;
    pricer->family = family;
    pricer->most_clients = inventory->pools[family->representative].most_clients;
    pricer->budget = inventory->model->sizes[family->representative].budget;
    for (int point = card_class->first_point; !has_power && point <= card_class->last_point;
         point++) {
        double ratio = INFINITY, error = 0;
        for (int member = card_class->first_member; member <= card_class->last_member; member++) {
            const gp_pool *pool = &inventory->pools[family->types[member]];
            ratio = fmin(ratio, pool->power_ratios[point]);
            error = fmax(error, pool->power_errors[point]);
        }
        pricer->power_ratios[point] = ratio;
        pricer->power_errors[point] = error;
    }
}

static double count_sign(const gp_count_limit *limit)
{
    return limit->is_least ? -1 : 1;
}

void gp_use_of_size(const gp_pricer *pricer, int units, gp_amounts *use)
{
    const gp_card_class *card_class = &pricer->card_class;
    int budget = pricer->budget;
    use->of[GP_UNITS] = (double)units / budget;
    use->of[GP_OVER_HALF] = 2 * units > budget;
    use->of[GP_OVER_THIRD] = 3 * units > 2 * budget ? 1 : 3 * units > budget ? 0.5 : 0;
    for (int i = 0; i < card_class->count_limit_count; i++) {
        const gp_count_limit *limit = &card_class->count_limits[i];
        use->of[GP_COUNTS + i] = units > limit->above_units ? count_sign(limit) : 0;
    }
}

void gp_use_of_clock(const gp_pricer *pricer, double mhz, gp_amounts *use)
{
    const double *thresholds = pricer->threshold_mhz[pricer->card_class.family];
    for (int i = 0; i < GP_THRESHOLD_COUNT; i++)
        use->of[GP_THRESHOLDS + i] = use->of[GP_UNITS] * above_threshold(mhz, thresholds[i]);
}

void gp_pricer_set_prices(gp_pricer *pricer, const gp_amounts *prices)
{
    const gp_card_class *card_class = &pricer->card_class;
    gp_amounts use;
    pricer->prices = *prices;
    pricer->client_price = prices->of[GP_CLIENTS] / pricer->most_clients;
    for (int units = 1; units <= pricer->budget; units++) {
        double price = 0;
        gp_use_of_size(pricer, units, &use);
        for (int row = 0; row < GP_COUNTS + card_class->count_limit_count; row++)
            price += prices->of[row] * use.of[row];
        pricer->unit_prices[units] = price;
    }
    use.of[GP_UNITS] = 1.0 / pricer->budget;
    for (int point = card_class->first_point; point <= card_class->last_point; point++) {
        double price = 0;
        gp_use_of_clock(pricer, pricer->family->grid_mhz[point], &use);
        for (int row = GP_THRESHOLDS; row < GP_SUPPLIES; row++)
            price += prices->of[row] * use.of[row];
        pricer->clock_prices[point] = price;
    }
}

/* The least among the clocks that a card of the class can have; INFINITY if it can have none. */
static double least_idle_w(const gp_pricer *pricer, int type)
{
    const gp_family *family = pricer->family;
    const gp_pool *pool = &pricer->inventory->pools[type];
    double scale = gp_matching_clock(pricer->inventory->model, type, 1, family->representative);
    double low = family->grid_mhz[pricer->card_class.first_point];
    double high = family->grid_mhz[pricer->card_class.last_point], idle_w = INFINITY;
    for (const gp_card_clock *clock = pool->clocks; clock < pool->clocks + pool->clock_count;
         clock++)
        if (clock->idle_w < idle_w &&
            (!family->one_clock || (gp_at_least(clock->mean_mhz * scale, low) &&
                                    gp_at_most(clock->mean_mhz * scale, high))))
            idle_w = clock->idle_w;
    return idle_w;
}

bool gp_class_supply(const gp_pricer *pricer, int member, gp_amounts *supply, double *charge)
{
    const gp_card_class *card_class = &pricer->card_class;
    int type = pricer->family->types[member];
    const gp_pool *pool = &pricer->inventory->pools[type];
    double idle_w = least_idle_w(pricer, type);
    if (!pool->count || isinf(idle_w) || !gp_at_most(idle_w, pool->cap_w))
        return false;
    *charge = gp_card_charge(pricer->inventory->model, pricer->goal, type, idle_w);
    *supply = (gp_amounts){{[GP_UNITS] = 1, [GP_OVER_HALF] = 1, [GP_OVER_THIRD] = 1}};
    for (int i = 0; i < GP_MOST_COUNT_LIMITS; i++) {
        const gp_count_limit *limit = &card_class->count_limits[i];
        supply->of[GP_COUNTS + i] =
            i < card_class->count_limit_count ? count_sign(limit) * limit->count : INFINITY;
    }
    supply->of[GP_MEMORY] = 1 + GP_PRECISION;
    supply->of[GP_CLIENTS] = 1;
    supply->of[GP_WATTS] = (pool->cap_w * (1 + GP_PRECISION) - idle_w) / GP_WATTS_PER_UNIT;
    for (int resource = 0; resource < GP_RESOURCE_COUNT; resource++)
        supply->of[GP_PRESSURES + resource] = card_class->high.on[resource];
    for (int i = 0; i < GP_THRESHOLD_COUNT; i++)
        supply->of[GP_THRESHOLDS + i] = pricer->threshold_supplies[type][i];
    return true;
}
