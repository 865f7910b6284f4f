#include "solver/fleet/search/configuration.h"

#include "models/core/number.h"
#include "models/core/placement.h"
#include "models/evaluate/evaluate.h"
#include "models/evaluate/family.h"
#include "models/queue/queue.h"

/* The checker allows GP_PRECISION. A part of a rate needs half of that for when it is written. */
#define LEAST_HEADROOM (1 - 0.9 * GP_PRECISION)
#define ROOM_FOR_WRITING (1 - 0.55 * GP_PRECISION)
/* Any violation counts as at least this much, so that a search does not settle for a small one. */
#define LEAST_VIOLATION 1e-3
/* The headroom of a replica whose p99 is over its limit at any rate. */
#define HOPELESS_HEADROOM 0.3
/* Measured costs, in nanoseconds. The last is for the simulations of a setting that is new. */
enum { FRAGMENT_WORK = 190, QUEUE_WORK = 6000, NEW_QUEUE_WORK = 1200000 };
enum { KNOWN_QUEUES = 1 << 16 };

bool gp_evaluator_make(gp_ctx *ctx, const gp_inventory *inventory, int most_fragments,
                       gp_evaluator *evaluator)
{
    *evaluator = (gp_evaluator){.inventory = inventory,
                                .most_fragments = most_fragments,
                                .partitions = GP_NEW(ctx, gp_tenant, most_fragments),
                                .saved_settings = GP_NEW(ctx, int, most_fragments),
                                .sort_keys = GP_NEW(ctx, double, most_fragments)};
    evaluator->known_queues = GP_NEW(ctx, bool, inventory->model->limits_tails ? KNOWN_QUEUES : 1);
    return evaluator->known_queues && evaluator->partitions && evaluator->saved_settings &&
           evaluator->sort_keys;
}

int gp_configuration_units(const gp_inventory *inventory, const gp_configuration *card)
{
    int units = 0;
    for (int i = 0; i < card->count; i++)
        units += gp_fragment_setting(inventory, card->type, &card->fragments[i]).size.units;
    return units;
}

static const gp_card_clock *clock_of(const gp_pool *pool, const gp_configuration *card,
                                     const gp_fragment *fragment)
{
    int clock = card->clock + (pool->sets_each_sm ? fragment->clock_offset : 0);
    return &pool->clocks[gp_min(gp_max(clock, 0), pool->clock_count - 1)];
}

/* Sets the mean clock and power mix of the partition whose SMs start at this rank. */
static void run_on_sms(const gp_inventory *inventory, int type, const gp_card_clock *clock,
                       int first, gp_tenant *partition)
{
    const gp_model *model = inventory->model;
    const gp_pool *pool = &inventory->pools[type];
    int sms = partition->setting.size.sms, end = first + sms;
    int lowered = gp_min(gp_max(clock->lowered - first, 0), sms);
    if (lowered == sms) {
        partition->mhz = clock->ceiling_mhz;
        return;
    }
    const gp_power_model *power = &model->power[type];
    double mhz = pool->mhz_sums[end] - pool->mhz_sums[first + lowered];
    double scales = pool->scale_sums[end] - pool->scale_sums[first + lowered];
    if (lowered) {
        mhz += lowered * clock->ceiling_mhz;
        scales += lowered * gp_power_scale(power, clock->ceiling_mhz);
    }
    partition->mhz = mhz / sms;
    if (isfinite(pool->cap_w) || model->workload->objective == GP_ENERGY)
        partition->power_mix = scales / sms / gp_power_scale(power, partition->mhz);
}

/* Gives the card's idle power. */
static double place_partitions(gp_evaluator *evaluator, const gp_configuration *card)
{
    const gp_inventory *inventory = evaluator->inventory;
    const gp_pool *pool = &inventory->pools[card->type];
    const gp_device *device = inventory->model->workload->types[card->type].device;
    int sm_count = device->sm_count, first = 0;
    double mhz_sum = 0;
    for (int i = 0; i < card->count; i++) {
        const gp_fragment *fragment = &card->fragments[i];
        gp_tenant *partition = &evaluator->partitions[i];
        partition->job = fragment->job;
        partition->setting = gp_fragment_setting(inventory, card->type, fragment);
        partition->rate = fragment->rate;
        partition->mhz = pool->clocks[card->clock].mean_mhz;
        partition->power_mix = 0;
        int sms = partition->setting.size.sms;
        if (pool->sms_differ || pool->sets_each_sm)
            run_on_sms(inventory, card->type, clock_of(pool, card, fragment),
                       gp_min(first, sm_count - sms), partition);
        mhz_sum += sms * partition->mhz;
        first += sms;
    }
    if (!pool->sets_each_sm)
        return pool->clocks[card->clock].idle_w;
    gp_tenant unused = {.setting.size.sms = sm_count - first};
    if (first < sm_count)
        run_on_sms(inventory, card->type, pool->clocks, first, &unused);
    return gp_idle_power(device, (mhz_sum + unused.setting.size.sms * unused.mhz) / sm_count);
}

static double rate_headroom(gp_evaluator *evaluator, int type, const gp_tenant *partition)
{
    const gp_model *model = evaluator->inventory->model;
    const gp_job *job = &model->workload->jobs[partition->job];
    double rate = partition->rate / (partition->rate == job->rate ? 1 : ROOM_FOR_WRITING);
    double headroom = partition->outcome.throughput * (1 - partition->outcome.margin) / rate;
    gp_replica_queue queue;
    if (!job->p99_ms || !gp_queue_make(model, partition->job, type, partition->setting,
                                       partition->mhz, partition->slowdown, &queue))
        return headroom;
    uint64_t shape = 0;
    for (int i = 0; i < queue.knot_count; i++)
        shape = gp_hash_mix(shape, (uint64_t)(1e6 * queue.knots[i].time) + queue.knots[i].batch);
    bool *known = &evaluator->known_queues[shape % KNOWN_QUEUES];
    evaluator->work += *known ? QUEUE_WORK : NEW_QUEUE_WORK;
    *known = true;
    double least = HOPELESS_HEADROOM * fmin(1, job->p99_ms / gp_queue_p99_floor(&queue, 0));
    headroom = fmax(gp_queue_capacity(&queue, job->p99_ms) / rate, fmin(least, headroom));
    /* A simulation's noise can put p99 over its limit below the capacity. */
    if (headroom >= LEAST_HEADROOM && !gp_at_most(gp_queue_p99(&queue, rate), job->p99_ms))
        return 1 - LEAST_VIOLATION;
    return headroom;
}

static int nearest_point(const gp_family *family, double mhz, int from)
{
    const double *grid = family->grid_mhz;
    int point = gp_min(from, family->grid_count - 1);
    while (point + 1 < family->grid_count && grid[point] + grid[point + 1] < 2 * mhz)
        point++;
    while (point > 0 && grid[point - 1] + grid[point] > 2 * mhz)
        point--;
    return point;
}

static void compare_with_table(const gp_inventory *inventory, int type, const gp_tenant *partition,
                               gp_fragment *fragment)
{
    const gp_family *family = &inventory->families[inventory->pools[type].family];
    double mhz = gp_matching_clock(inventory->model, type, partition->mhz, family->representative);
    fragment->grid_point = nearest_point(family, mhz, fragment->grid_point);
    const gp_table_entry *entry =
        &gp_table_entries(&family->tables[fragment->job], fragment->grid_point)[fragment->setting];
    double throughput = entry->throughput ? entry->throughput : partition->outcome.throughput;
    fragment->throughput_factor = partition->outcome.throughput / throughput;
    fragment->headroom_factor = fragment->headroom / throughput;
    fragment->power_factor = entry->power_w ? gp_tenant_power(partition) / entry->power_w : 1;
}

static void note_violation(const gp_evaluator *evaluator, double headroom, gp_configuration *card)
{
    if (headroom >= LEAST_HEADROOM)
        return;
    card->holds = false;
    card->utility -= evaluator->violation_penalty * (1 - headroom + LEAST_VIOLATION);
}

static void judge_fragment(gp_evaluator *evaluator, const gp_tenant *partition,
                           gp_fragment *fragment, gp_configuration *card)
{
    const gp_model *model = evaluator->inventory->model;
    const gp_outcome *outcome = &partition->outcome;
    double headroom = gp_goal_headroom(model, evaluator->goal, fragment->job, outcome);
    if (fragment->rate) {
        headroom = fmin(headroom, rate_headroom(evaluator, card->type, partition));
        card->utility -= evaluator->replica_penalty;
    }
    fragment->headroom = headroom;
    compare_with_table(evaluator->inventory, card->type, partition, fragment);
    card->score += gp_job_score(model, evaluator->goal, fragment->job, fragment->rate,
                                outcome->throughput, gp_tenant_power(partition));
    if (headroom < card->least_headroom)
        card->least_headroom = headroom;
    card->utility -= gp_headroom_penalty(evaluator, headroom);
    if (headroom < LEAST_HEADROOM) {
        card->holds = false;
        card->utility -= evaluator->violation_penalty * LEAST_VIOLATION;
    }
}

void gp_configuration_evaluate(gp_evaluator *evaluator, gp_configuration *card)
{
    const gp_model *model = evaluator->inventory->model;
    const gp_pool *pool = &evaluator->inventory->pools[card->type];
    card->holds = true;
    card->score = card->utility = card->peak_w = 0;
    card->least_headroom = INFINITY;
    if (!card->count)
        return;
    evaluator->work += card->count * (FRAGMENT_WORK + 2.0 * card->count);
    double idle_w = place_partitions(evaluator, card);
    if (!gp_card_outcomes(model, card->type, evaluator->partitions, card->count)) {
        card->holds = false;
        card->utility = -INFINITY;
        return;
    }
    card->peak_w = idle_w;
    card->score = -gp_card_charge(model, evaluator->goal, card->type, card->peak_w);
    double memory_mib = 0, clients = 0, units = 0;
    for (int i = 0; i < card->count; i++) {
        const gp_tenant *partition = &evaluator->partitions[i];
        judge_fragment(evaluator, partition, &card->fragments[i], card);
        card->peak_w += gp_tenant_power(partition);
        memory_mib += partition->outcome.memory_mib;
        clients += gp_setting_clients(partition->setting);
        units += partition->setting.size.units;
    }
    card->utility += card->score;
    note_violation(evaluator, model->sizes[card->type].budget / units, card);
    note_violation(evaluator, memory_mib ? pool->memory_mib / memory_mib : 1, card);
    note_violation(evaluator, clients ? pool->most_clients / clients : 1, card);
    note_violation(evaluator, card->peak_w ? pool->cap_w / card->peak_w : 1, card);
}

static bool name_sms(gp_ctx *ctx, const gp_device *device, const int *positions, int count,
                     gp_idset *ids)
{
    int list[GP_MAX_SMS];
    for (int i = 0; i < count; i++)
        list[i] = device->sms[positions[i]].id;
    return gp_idset_make(ctx, list, count, ids);
}

/* Where each SM's clock can be set, those that no partition has get the lowest. */
static bool set_clocks(gp_ctx *ctx, const gp_inventory *inventory, const gp_configuration *card,
                       gp_plan_gpu *gpu)
{
    const gp_pool *pool = &inventory->pools[card->type];
    const gp_device *device = inventory->model->workload->types[card->type].device;
    const gp_card_clock *clocks[GP_MAX_SMS];
    int rank = 0, positions[GP_MAX_SMS];
    for (int i = 0; pool->sets_each_sm && i < card->count; i++)
        for (int n = gp_fragment_setting(inventory, card->type, &card->fragments[i]).size.sms;
             n > 0; n--)
            clocks[rank++] = clock_of(pool, card, &card->fragments[i]);
    while (rank < device->sm_count)
        clocks[rank++] = &pool->clocks[pool->sets_each_sm ? 0 : card->clock];
    for (const gp_card_clock *clock = pool->clocks; isfinite(clock->ceiling_mhz); clock++) {
        int count = 0;
        for (rank = 0; rank < device->sm_count; rank++)
            if (clocks[rank] == clock && (!pool->sets_each_sm || rank < clock->lowered))
                positions[count++] = pool->sms[rank];
        if (!count)
            continue;
        gp_clock_setting *setting = GP_APPEND(ctx, gpu->clocks, gpu->clock_count);
        if (!setting || !name_sms(ctx, device, positions, count, &setting->sm_ids))
            return false;
        setting->mhz = clock->ceiling_mhz;
    }
    return true;
}

static bool goes_before(const gp_configuration *card, int a, int b)
{
    int left = card->fragments[a].job, right = card->fragments[b].job;
    return left != right ? left < right : a < b;
}

bool gp_configuration_decisions(gp_ctx *ctx, const gp_inventory *inventory,
                                const gp_configuration *card, gp_plan_gpu *gpu)
{
    const gp_model *model = inventory->model;
    const gp_pool *pool = &inventory->pools[card->type];
    const gp_device *device = model->workload->types[card->type].device;
    *gpu = (gp_plan_gpu){.partitions = GP_NEW(ctx, gp_partition, card->count),
                         .partition_count = card->count};
    if (!gpu->partitions)
        return false;
    for (int i = 0, first = 0; i < card->count; i++) {
        const gp_fragment *fragment = &card->fragments[i];
        gp_partition *partition = gpu->partitions;
        for (int other = 0; other < card->count; other++)
            partition += goes_before(card, other, i);
        *partition = gp_setting_partition(model, fragment->job,
                                          gp_fragment_setting(inventory, card->type, fragment));
        partition->rate = gp_as_written(fragment->rate);
        if (gp_model_rules(model, card->type)->names_sms &&
            !name_sms(ctx, device, pool->sms + first, partition->sms, &partition->sm_ids))
            return false;
        first += partition->sms;
    }
    return set_clocks(ctx, inventory, card, gpu) &&
           (!gp_model_rules(model, card->type)->names_sms ||
            gp_spread_partitions(ctx, device, model->top_mhz[card->type], NULL, gpu));
}
