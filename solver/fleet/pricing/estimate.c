#include "solver/fleet/pricing/estimate.h"

#include "models/core/number.h"

/* Tables and estimates hold floats, so each figure is moved this far to the optimistic side. */
#define FLOAT_SLACK 2e-7
/* Measured costs, in nanoseconds. */
enum { PREDICTION_WORK = 280, SLOWDOWN_WORK = 70 };

/* A job alone at one setting and clock: what gp_slowdown and gp_outcome_slow read, in floats. */
typedef struct gp_solo_sample {
    const gp_table_entry *entry; /* the key */
    float throughput;            /* 0 if it cannot run */
    float latency_ms, margin, power_w;
    bool sampled;
    float use[GP_RESOURCE_COUNT];
    float card, dram_capacity, gpcs, gpc_share, memory_share, clock_share, parallel_share,
        shortness;
} solo_sample;

static double lesser(double a, double b)
{
    return a < b ? a : b;
}

static double greater(double a, double b)
{
    return a > b ? a : b;
}

static float rounded_up(double figure)
{
    return (float)(figure + FLOAT_SLACK * fabs(figure));
}

static float rounded_down(double figure)
{
    return (float)(figure - FLOAT_SLACK * fabs(figure));
}

static double between(double from, double to, double along)
{
    return from == to ? from : from + (to - from) * along;
}

bool gp_cache_predictions(gp_ctx *ctx, int count, gp_pricer *pricer)
{
    pricer->sample_count = count;
    return (pricer->samples = GP_NEW(ctx, solo_sample, count));
}

static bool has_span(const gp_pricer *pricer, int point)
{
    return pricer->family->continuous && point < pricer->card_class.last_point;
}

static double power_error_w(const gp_pricer *pricer, const gp_table_entry *entry, int point)
{
    return pricer->power_ratios[point] *
           (entry->power_error_w + entry->power_w * (pricer->power_errors[point] + FLOAT_SLACK));
}

static void set_end(const gp_pricer *pricer, int job, int end, double along, double throughput,
                    double power_w, gp_place_estimate *estimate)
{
    const gp_model *model = pricer->inventory->model;
    double rate = model->workload->jobs[job].rate;
    estimate->score[end] =
        rounded_up(gp_job_score(model, pricer->goal, job, rate, throughput, power_w));
    estimate->power_w[end] = rounded_down(power_w);
    estimate->along[end] = rounded_down(along);
}

static void rule_out(gp_place_estimate *estimate)
{
    estimate->score[0] = estimate->score[1] = -INFINITY;
}

/* A service has the speed of the span's faster end and the use of its slower. `served` is the part
 * of its rate that one replica takes. */
static void set_service(const gp_pricer *pricer, int job, double throughput, double power_w,
                        double served, gp_place_estimate *estimate)
{
    if (!(served > 0)) {
        rule_out(estimate);
        return;
    }
    estimate->replicas =
        (float)greater(1, rounded_down(1 / served)) +
        (float)gp_counts_spare_replica(pricer->inventory->model, pricer->goal, job);
    for (int end = 0; end < 2; end++)
        set_end(pricer, job, end, 0, throughput, power_w, estimate);
}

gp_place_estimate gp_estimate_alone(const gp_pricer *pricer, int job, gp_table_place place,
                                    int last)
{
    const gp_model *model = pricer->inventory->model;
    const gp_job *limits = &model->workload->jobs[job];
    const gp_job_table *table = &pricer->family->tables[job];
    gp_setting setting = table->settings[place.setting];
    double memory_mib = pricer->inventory->pools[pricer->family->representative].memory_mib;
    gp_place_estimate estimate = {.replicas = 1,
                                  .memory =
                                      rounded_down(table->memory_mib[place.setting] / memory_mib),
                                  .setting = place.setting,
                                  .point = (uint16_t)place.point,
                                  .units = (uint16_t)setting.size.units,
                                  .clients = (uint16_t)gp_setting_clients(setting)};
    bool spans = has_span(pricer, last), is_one_span = spans && last == place.point;
    const gp_table_entry *low = &gp_table_entries(table, place.point)[place.setting];
    const gp_table_entry *high = &gp_table_entries(table, last + spans)[place.setting];
    double optimism = 1 + FLOAT_SLACK + (is_one_span ? low->throughput_error : 0);
    double error_w =
        is_one_span ? power_error_w(pricer, low, place.point) : FLOAT_SLACK * low->power_w;
    double low_w = low->power_w * pricer->power_ratios[place.point] - error_w;
    double high_w = is_one_span ? high->power_w * pricer->power_ratios[last + 1] - error_w : low_w;
    double fastest = optimism * greater(low->throughput, high->throughput);
    double headroom = optimism * greater(low->headroom, high->headroom);
    const double *grid_mhz = pricer->family->grid_mhz;
    if (grid_mhz[place.point] > pricer->family->best_mhz[setting.size.sms] ||
        grid_mhz[last + spans] < pricer->family->worst_mhz[setting.size.sms] ||
        (!limits->rate &&
         (headroom < 1 || fastest < pricer->goal.level * limits->weight * model->solo[job]))) {
        rule_out(&estimate);
    } else if (limits->rate) {
        set_service(pricer, job, fastest, lesser(low_w, high_w), headroom, &estimate);
    } else {
        set_end(pricer, job, 0, 0, optimism * low->throughput, low_w, &estimate);
        set_end(pricer, job, 1, is_one_span, optimism * high->throughput, high_w, &estimate);
    }
    return estimate;
}

static solo_sample take_sample(const gp_pricer *pricer, int job, gp_table_place place)
{
    const gp_model *model = pricer->inventory->model;
    int type = pricer->family->representative;
    gp_setting setting = pricer->family->tables[job].settings[place.setting];
    gp_outcome outcome;
    if (!gp_model_outcome(model, job, type, setting, pricer->family->grid_mhz[place.point], 1,
                          &outcome))
        return (solo_sample){0};
    const gp_prediction *alone = &outcome.alone;
    gp_demand demand = model->contended[type] ? gp_demand_of(model->workload->types[type].device,
                                                             alone, setting.size.sms, 1)
                                              : (gp_demand){0};
    solo_sample sample = {.throughput = rounded_up(alone->throughput),
                          .latency_ms = rounded_down(alone->latency_ms),
                          .margin = rounded_down(alone->margin),
                          .power_w = rounded_down(greater(alone->power_w, 0)),
                          .sampled = alone->sampled,
                          .card = (float)demand.card,
                          .dram_capacity = (float)demand.dram_capacity,
                          .gpcs = (float)demand.gpcs,
                          .gpc_share = (float)demand.gpc_share,
                          .memory_share = (float)demand.memory_share,
                          .clock_share = (float)demand.clock_share,
                          .parallel_share = (float)demand.parallel_share,
                          .shortness = (float)demand.shortness};
    for (int r = 0; r < GP_RESOURCE_COUNT; r++)
        sample.use[r] = rounded_down(demand.use.on[r]);
    return sample;
}

static const solo_sample *cached_sample(gp_pricer *pricer, int job, gp_table_place place)
{
    const gp_table_entry *entry =
        &gp_table_entries(&pricer->family->tables[job], place.point)[place.setting];
    uint32_t row =
        (uint32_t)(gp_hash_mix(gp_hash_mix(1, (uint64_t)job << 1), (uint64_t)place.point) >> 33);
    solo_sample *sample =
        &pricer->samples[(row + (uint32_t)place.setting) % (uint32_t)pricer->sample_count];
    if (sample->entry != entry) {
        *sample = take_sample(pricer, job, place);
        sample->entry = entry;
        pricer->work += PREDICTION_WORK;
    }
    return sample;
}

static gp_demand demand_of(const solo_sample *sample, double power_ratio)
{
    gp_demand demand = {.card = sample->card,
                        .dram_capacity = sample->dram_capacity,
                        .gpcs = sample->gpcs,
                        .gpc_share = sample->gpc_share,
                        .memory_share = sample->memory_share,
                        .clock_share = sample->clock_share,
                        .parallel_share = sample->parallel_share,
                        .shortness = sample->shortness};
    for (int r = 0; r < GP_RESOURCE_COUNT; r++)
        demand.use.on[r] = sample->use[r];
    demand.use.on[GP_POWER] *= power_ratio;
    return demand;
}

/* The clocks that a place stands for. Both ends have the lesser of their slowdowns and pressures.
 */
typedef struct {
    const gp_outcome *ends[2];
    int points[2];
    double power_w[2];
    double slowdown;
    gp_pressure pressure; /* while it is busy */
} clock_span;

/* Gives the slowdown at one end, and lowers the span's pressure to that end's. */
static double slow_end(const gp_pricer *pricer, const solo_sample *sample, int point,
                       gp_pressure on_card, clock_span *span)
{
    const gp_model *model = pricer->inventory->model;
    int type = pricer->family->representative;
    gp_demand demand = demand_of(sample, pricer->power_ratios[point]);
    gp_pressure others;
    for (int r = 0; r < GP_RESOURCE_COUNT; r++) {
        span->pressure.on[r] = lesser(span->pressure.on[r], demand.use.on[r]);
        others.on[r] = greater(on_card.on[r] * (1 - 5 * FLOAT_SLACK) - demand.use.on[r], 0);
    }
    return model->contended[type]
               ? gp_slowdown(model->workload->types[type].device, &demand, others)
               : 1;
}

/* False if the job can run at neither end. The outcomes last until the next call. */
static bool read_span(gp_pricer *pricer, int job, gp_table_place place, gp_pressure on_card,
                      clock_span *span)
{
    int count = 0;
    span->slowdown = INFINITY;
    for (int r = 0; r < GP_RESOURCE_COUNT; r++)
        span->pressure.on[r] = INFINITY;
    for (int point = place.point; point <= place.point + has_span(pricer, place.point); point++) {
        const solo_sample *sample =
            cached_sample(pricer, job, (gp_table_place){place.setting, point});
        if (!sample->throughput)
            continue;
        gp_prediction *alone = &pricer->outcomes[count].alone;
        alone->throughput = sample->throughput;
        alone->latency_ms = sample->latency_ms;
        alone->margin = sample->margin;
        alone->sampled = sample->sampled;
        span->slowdown = lesser(span->slowdown, slow_end(pricer, sample, point, on_card, span));
        for (int end = count; end < 2; end++) {
            span->ends[end] = &pricer->outcomes[count];
            span->points[end] = point;
            span->power_w[end] = sample->power_w * pricer->power_ratios[point];
        }
        count++;
    }
    for (int end = 0; end < count; end++)
        gp_outcome_slow(pricer->inventory->model, job, pricer->family->representative,
                        span->slowdown, &pricer->outcomes[end]);
    pricer->work += SLOWDOWN_WORK * count;
    return count;
}

static void set_pressure(const clock_span *span, double busy, gp_place_estimate *estimate)
{
    for (int r = 0; r < GP_RESOURCE_COUNT; r++)
        estimate->pressure[r] = rounded_down(span->pressure.on[r] * busy);
}

/* The ends are those of the part of the span in which the limits hold. */
static void estimate_busy_job(const gp_pricer *pricer, int job, const clock_span *span,
                              gp_place_estimate *estimate)
{
    const gp_model *model = pricer->inventory->model;
    const gp_family *family = pricer->family;
    const gp_job_table *table = &family->tables[job];
    int point = estimate->point;
    double optimism = 1, headroom_optimism = 1, error_w = 0, reach = 0;
    if (span->points[1] > span->points[0]) {
        const gp_table_entry *entry = &gp_table_entries(table, point)[estimate->setting];
        const double *mhz = &family->grid_mhz[point];
        double best_mhz = family->best_mhz[table->settings[estimate->setting].size.sms];
        optimism = 1 + entry->throughput_error + FLOAT_SLACK;
        headroom_optimism = greater(optimism, 1 + entry->headroom_error + FLOAT_SLACK);
        error_w = power_error_w(pricer, entry, point);
        reach = lesser(1, (best_mhz - mhz[0]) / (mhz[1] - mhz[0]));
    }
    double needed = (1 - 2 * FLOAT_SLACK) / headroom_optimism;
    double low = gp_goal_headroom(model, pricer->goal, job, span->ends[0]);
    double high = gp_goal_headroom(model, pricer->goal, job, span->ends[1]);
    double along[2] = {low < needed ? (needed - low) / (high - low) : 0,
                       lesser(reach, high < needed ? (needed - low) / (high - low) : 1)};
    if ((low < needed && high < needed) || along[0] > along[1]) {
        rule_out(estimate);
        return;
    }
    for (int end = 0; end < 2; end++)
        set_end(pricer, job, end, span->points[0] - point + along[end],
                optimism *
                    between(span->ends[0]->throughput, span->ends[1]->throughput, along[end]),
                between(span->power_w[0], span->power_w[1], along[end]) - error_w, estimate);
    set_pressure(span, 1, estimate);
}

static void set_capacity(const gp_pricer *pricer, int job, const clock_span *span, int fast,
                         double capacity, gp_place_estimate *estimate)
{
    const gp_model *model = pricer->inventory->model;
    double rate = model->workload->jobs[job].rate;
    set_service(pricer, job, span->ends[fast]->throughput,
                lesser(span->power_w[0], span->power_w[1]), capacity / rate, estimate);
    double busy = gp_counts_spare_replica(model, pricer->goal, job)
                      ? 0
                      : rate / span->ends[fast]->alone.throughput;
    set_pressure(span, model->limits_tails ? estimate->replicas : busy, estimate);
}

/* The capacity with which the place would only equal the rival's profit; INFINITY if none would. */
static double rival_capacity(const gp_pricer *pricer, int job, const gp_place_estimate *estimate,
                             double rival_profit)
{
    int end;
    double profit = gp_profit_of(pricer, estimate, &end);
    double price = (estimate->score[end] - profit) / estimate->replicas;
    if (profit <= rival_profit)
        return INFINITY;
    if (!isfinite(rival_profit) || price <= 0)
        return 0;
    double replicas = (estimate->score[end] - rival_profit) / price;
    const gp_model *model = pricer->inventory->model;
    return model->workload->jobs[job].rate /
           (replicas - gp_counts_spare_replica(model, pricer->goal, job));
}

/* A ceiling on the rate that one replica takes within p99-ms, which may be loose if it is below
 * `rival`. The table keeps what is learnt of a replica alone, which screens later pricing. */
static double queue_capacity(gp_pricer *pricer, int job, int setting, const clock_span *span,
                             int fast, double rival)
{
    const gp_family *family = pricer->family;
    const gp_outcome *outcome = span->ends[fast];
    double rate = pricer->inventory->model->workload->jobs[job].rate;
    gp_table_entry *entry = &gp_table_entries(&family->tables[job], span->points[fast])[setting];
    /* A queue that is so many times slower takes no more than that fraction of the rate. */
    double capacity = entry->headroom * rate * (1 + FLOAT_SLACK) / span->slowdown;
    if (capacity <= rival)
        return capacity;
    gp_capacity_query query = {.job = job,
                               .type = family->representative,
                               .setting = family->tables[job].settings[setting],
                               .mhz = family->grid_mhz[span->points[fast]],
                               .sustained = outcome->throughput * (1 - outcome->margin),
                               .near = rival ? rival : capacity / 2,
                               .must_exceed = rival > 0,
                               .simulates = pricer->simulates};
    gp_capacity_ceiling ceiling = gp_cached_capacity(pricer->inventory->queues, &query);
    pricer->work += ceiling.work;
    capacity = lesser(capacity, ceiling.capacity);
    if (span->slowdown == 1)
        entry->headroom = (float)(capacity / rate);
    return capacity;
}

static bool estimate_service(gp_pricer *pricer, int job, const clock_span *span,
                             double rival_profit, gp_place_estimate *estimate)
{
    const gp_model *model = pricer->inventory->model;
    const gp_job *limits = &model->workload->jobs[job];
    int fast = span->ends[1]->throughput > span->ends[0]->throughput;
    const gp_outcome *outcome = span->ends[fast];
    if (!outcome->within_limits) {
        rule_out(estimate);
        return true;
    }
    double capacity = outcome->throughput * (1 - outcome->margin) * (1 + GP_PRECISION);
    set_capacity(pricer, job, span, fast, capacity, estimate);
    if (!limits->p99_ms)
        return true;
    double rival = rival_capacity(pricer, job, estimate, rival_profit);
    capacity = lesser(capacity, queue_capacity(pricer, job, estimate->setting, span, fast, rival));
    set_capacity(pricer, job, span, fast, capacity, estimate);
    return capacity > rival;
}

static gp_table_place place_of(const gp_place_estimate *estimate)
{
    return (gp_table_place){estimate->setting, estimate->point};
}

bool gp_estimate_contended(gp_pricer *pricer, int job, double rival_profit,
                           gp_place_estimate *estimate)
{
    clock_span span;
    if (!read_span(pricer, job, place_of(estimate), pricer->card_class.low, &span))
        rule_out(estimate);
    else if (pricer->inventory->model->workload->jobs[job].rate)
        return estimate_service(pricer, job, &span, rival_profit, estimate);
    else
        estimate_busy_job(pricer, job, &span, estimate);
    return true;
}

gp_slowed_job gp_slow_job(gp_pricer *pricer, int job, const gp_place_estimate *estimate, int end,
                          gp_pressure on_card)
{
    const gp_model *model = pricer->inventory->model;
    clock_span span;
    if (!read_span(pricer, job, place_of(estimate), on_card, &span))
        return (gp_slowed_job){0};
    const gp_outcome *low = span.ends[0], *high = span.ends[1];
    double along = estimate->along[end];
    double throughput = between(low->throughput, high->throughput, along);
    return (gp_slowed_job){throughput, throughput * (1 - between(low->margin, high->margin, along)),
                           between(gp_goal_headroom(model, pricer->goal, job, low),
                                   gp_goal_headroom(model, pricer->goal, job, high), along)};
}

double gp_clock_of(const gp_pricer *pricer, const gp_place_estimate *estimate, int end)
{
    const double *mhz = &pricer->family->grid_mhz[estimate->point];
    return estimate->along[end] > 0 ? between(mhz[0], mhz[1], estimate->along[end]) : mhz[0];
}

gp_amounts gp_use_of(const gp_pricer *pricer, const gp_place_estimate *estimate, int end)
{
    gp_amounts use = {0};
    gp_use_of_size(pricer, estimate->units, &use);
    gp_use_of_clock(pricer, gp_clock_of(pricer, estimate, end), &use);
    use.of[GP_MEMORY] = estimate->memory;
    use.of[GP_CLIENTS] = (double)estimate->clients / pricer->most_clients;
    use.of[GP_WATTS] = estimate->power_w[end] / GP_WATTS_PER_UNIT;
    for (int supply = 0; supply < GP_SUPPLIES && estimate->replicas != 1; supply++)
        use.of[supply] *= estimate->replicas;
    for (int resource = 0; resource < GP_RESOURCE_COUNT; resource++)
        use.of[GP_PRESSURES + resource] = estimate->pressure[resource];
    return use;
}

gp_job_share gp_share_of(const gp_pricer *pricer, int job, const gp_place_estimate *estimate,
                         int end, double fraction)
{
    return (gp_job_share){job,
                          pricer->card_class.family,
                          estimate->setting,
                          fraction,
                          estimate->replicas,
                          gp_clock_of(pricer, estimate, end),
                          pricer->prices.of[GP_WATTS] / GP_WATTS_PER_UNIT};
}
