#include "models/predict/sharing.h"

#include "models/core/number.h"

#include <stdlib.h>

/* Kept in hand against limits for the errors of this model, unless the workload sets a margin. */
#define SHARING_MARGIN 0.03
/* A job that is this fast gains nothing from another block. */
#define FULL_SPEED 0.995

static const gp_profile *profile_of(const gp_model *model, int job, int type)
{
    return model->workload->jobs[job].profiles[type];
}

bool gp_can_share(const gp_model *model, int job, int type)
{
    const gp_device *device = model->workload->types[type].device;
    const gp_profile *profile = profile_of(model, job, type);
    return profile && profile->block.threads && gp_knows_occupancy(device) &&
           gp_occupancy(device, &profile->block) > 0;
}

double gp_resident_speed(const gp_device *device, const gp_profile *profile, int blocks)
{
    gp_residency below = {0}, above = {gp_occupancy(device, &profile->block), 1};
    if (blocks >= above.blocks)
        return 1;
    for (int i = 0; i < profile->residency_count; i++) {
        gp_residency point = profile->residencies[i];
        if (point.blocks <= blocks && point.blocks > below.blocks)
            below = point;
        if (point.blocks > blocks && point.blocks < above.blocks)
            above = point;
    }
    return below.speed +
           (above.speed - below.speed) * (blocks - below.blocks) / (above.blocks - below.blocks);
}

double gp_pipeline_use(const gp_profile *profile, gp_sm_pipeline pipeline)
{
    double percent = pipeline == GP_ISSUE ? profile->block.issue_pct : profile->block.port_pct;
    return percent > 0 ? percent / 100 : 1;
}

static double dominant_part(const gp_device *device, const gp_block_use *block)
{
    gp_footprint footprint = gp_block_footprint(device, block);
    double most = 0;
    for (int part = 0; part < GP_SM_PARTS; part++)
        most = fmax(most, footprint.of[part]);
    return most;
}

bool gp_fair_blocks(const gp_device *device, const gp_profile *const *profiles,
                    const double *weights, int count, int *blocks)
{
    const gp_block_use *kernels[GP_MOST_SHARERS] = {0};
    double cost[GP_MOST_SHARERS]; /* of each block; INFINITY once the job gets no more */
    for (int i = 0; i < count; i++) {
        kernels[i] = &profiles[i]->block;
        cost[i] = dominant_part(device, kernels[i]) / weights[i];
        blocks[i] = 1;
    }
    if (!gp_blocks_fit(device, kernels, blocks, count))
        return false;
    for (int open = count; open > 0;) {
        int poorest = 0;
        for (int i = 1; i < count; i++)
            if (blocks[i] * cost[i] < blocks[poorest] * cost[poorest])
                poorest = i;
        bool content =
            gp_resident_speed(device, profiles[poorest], blocks[poorest]++) >= FULL_SPEED;
        if (content || !gp_blocks_fit(device, kernels, blocks, count)) {
            blocks[poorest]--;
            cost[poorest] = INFINITY;
            open--;
        }
    }
    return true;
}

/* The SMs whose pipelines the tenant can keep busy: it does no more than its curve, its rate or its
 * quota allow, and each item takes as much of a pipeline as it does on the fewest SMs. */
static double busy_sms(const gp_model *model, int type, const gp_tenant *tenant)
{
    gp_setting fewest = tenant->setting;
    gp_outcome lean;
    fewest.size.sms = (int)profile_of(model, tenant->job, type)->points->size[GP_UNIT_SMS];
    double work = fmin(tenant->outcome.throughput, tenant->rate ? tenant->rate : INFINITY);
    return fewest.size.sms &&
                   gp_model_outcome(model, tenant->job, type, fewest, tenant->mhz, 1, &lean)
               ? fewest.size.sms * work / lean.throughput
               : INFINITY;
}

/* The most that one job gets of a pipeline, when those that ask for less have all they ask for. */
static double fair_part(double *asked, int count)
{
    double left = 1;
    qsort(asked, (size_t)count, sizeof *asked, gp_compare_doubles);
    for (int i = 0; i < count; left -= asked[i++])
        if (asked[i] * (count - i) > left)
            return left / (count - i);
    return INFINITY;
}

/* The speed that tenant `self` reaches flat out, while the others keep to their pace. */
static double speed_among(const gp_model *model, int type, const gp_tenant *tenants,
                          const gp_residence *residences, int count, int self)
{
    const gp_device *device = model->workload->types[type].device;
    double asked[GP_PIPELINES][GP_MOST_SHARERS], speed = 0;
    int sharers = 0;
    for (int i = 0; i < count; i++) {
        if (!residences[i].blocks || residences[i].group != residences[self].group)
            continue;
        const gp_profile *profile = profile_of(model, tenants[i].job, type);
        double wanted = gp_resident_speed(device, profile, residences[i].blocks);
        if (i == self)
            speed = wanted;
        else
            wanted = fmin(wanted, residences[i].busy_sms / residences[i].sms);
        for (int p = 0; p < GP_PIPELINES; p++)
            asked[p][sharers] = wanted * gp_pipeline_use(profile, p);
        sharers++;
    }
    const gp_profile *own = profile_of(model, tenants[self].job, type);
    for (int p = 0; p < GP_PIPELINES; p++)
        speed = fmin(speed, fair_part(asked[p], sharers) / gp_pipeline_use(own, p));
    return speed;
}

/* The SMs of its own that are as good, or the next size on which it can run. */
static int worth_in_sms(const gp_model *model, int type, const gp_tenant *tenant,
                        const gp_residence *residence)
{
    gp_setting setting = tenant->setting;
    gp_outcome alone;
    for (setting.size.sms = (int)ceil(residence->sms * residence->speed);
         setting.size.sms < residence->sms; setting.size.sms++)
        if (gp_model_outcome(model, tenant->job, type, setting, tenant->mhz, 1, &alone))
            break;
    return setting.size.sms;
}

/* A slower SM is like a lower clock, and also like fewer SMs where DRAM is the limit. The job does
 * no better than either, and no worse than in proportion. */
static double throughput_at(const gp_residence *residence, const gp_tenant *tenant)
{
    double speed = residence->speed, c = residence->whole.clock_share,
           whole = residence->whole.throughput;
    double on_fewer =
        tenant->outcome.alone.throughput * residence->sms * speed / tenant->setting.size.sms;
    return fmax(whole * speed, fmin(on_fewer, whole / (1 - c + c / speed)));
}

/* With too few blocks to fill an SM, nothing hides a longer trip to memory. */
static double exposed_slowdown(const gp_model *model, int type, const gp_tenant *tenants, int count,
                               int self)
{
    gp_demand demand = tenants[self].demand;
    gp_pressure others = {0};
    for (int i = 0; i < count; i++)
        if (i != self)
            others = gp_pressure_plus(others, tenants[i].demand.pressure);
    demand.clock_share = 0;
    return fmax(tenants[self].slowdown,
                gp_slowdown(model->workload->types[type].device, &demand, others));
}

/* A quota needs no margin of its own: the margin is held against what the job could do without. */
static void settle(const gp_model *model, int type, const gp_residence *residence,
                   gp_tenant *tenant)
{
    gp_outcome *outcome = &tenant->outcome;
    double margin =
        model->workload->margin >= 0 ? outcome->margin : hypot(outcome->margin, SHARING_MARGIN);
    double could = throughput_at(residence, tenant) / tenant->slowdown;
    double does = residence->quota ? fmin(could, residence->quota) : could;
    /* A dip of the curve at that size is no part of its lot. */
    double dip = fmin(outcome->alone.throughput / does, 1);
    outcome->alone.throughput /= dip;
    outcome->alone.latency_ms *= dip;
    tenant->slowdown = fmax(outcome->alone.throughput / does, 1);
    gp_outcome_slow(model, tenant->job, type, tenant->slowdown, outcome);
    outcome->margin = fmax(0, 1 - (1 - margin) * could / does);
}

bool gp_shared_outcomes(const gp_model *model, int type, gp_tenant *tenants,
                        gp_residence *residences, int count)
{
    for (int i = 0; i < count; i++) {
        gp_tenant *tenant = &tenants[i];
        if (!residences[i].blocks)
            continue;
        /* A quota spares the neighbours as a rate does. Only a job with no rate has one. */
        if (residences[i].quota)
            tenant->rate = residences[i].quota;
        if (!gp_model_outcome(model, tenant->job, type, tenant->setting, tenant->mhz, 1,
                              &tenant->outcome))
            return false;
        residences[i].sms = tenant->setting.size.sms;
        residences[i].whole = tenant->outcome.alone;
        residences[i].busy_sms = busy_sms(model, type, tenant);
    }
    for (int i = 0; i < count; i++)
        if (residences[i].blocks) {
            residences[i].speed = speed_among(model, type, tenants, residences, count, i);
            tenants[i].setting.size.sms = worth_in_sms(model, type, &tenants[i], &residences[i]);
        }
    if (!gp_card_outcomes(model, type, tenants, count))
        return false;
    for (int i = 0; i < count; i++) {
        if (!residences[i].blocks)
            continue;
        const gp_profile *profile = profile_of(model, tenants[i].job, type);
        if (model->contended[type] &&
            gp_resident_speed(model->workload->types[type].device, profile, residences[i].blocks) <
                FULL_SPEED) {
            tenants[i].slowdown = exposed_slowdown(model, type, tenants, count, i);
            gp_outcome_slow(model, tenants[i].job, type, tenants[i].slowdown, &tenants[i].outcome);
        }
        settle(model, type, &residences[i], &tenants[i]);
    }
    return true;
}

static const char *objection(const gp_model *model, int type, const gp_partition *partition,
                             int job)
{
    if (!partition->blocks_per_sm)
        return partition->quota ? "a quota needs blocks-per-sm" : NULL;
    if (!model->workload->share_sms || !model->rules->names_sms)
        return "blocks-per-sm needs a workload that sets share-sms, under pin";
    if (partition->quota && model->workload->jobs[job].rate)
        return "its rate paces it, so it takes no quota";
    return gp_can_share(model, job, type)
               ? NULL
               : "it cannot share SMs without its profile's <block> and the device's <limits>";
}

/* Seats partition `last` with the earlier ones that name the same SMs. */
static const char *join_group(const gp_model *model, int type, const gp_plan_gpu *gpu,
                              const gp_tenant *tenants, int last, gp_residence *residence)
{
    const gp_block_use *kernels[GP_MOST_SHARERS] = {0};
    int blocks[GP_MOST_SHARERS] = {0}, count = 0;
    for (int i = last; i >= 0; i--) {
        if (!gp_share_sms(&gpu->partitions[i], &gpu->partitions[last]))
            continue;
        if (count == GP_MOST_SHARERS)
            return "too many jobs share its SMs";
        residence->group = i;
        kernels[count] = &profile_of(model, tenants[i].job, type)->block;
        blocks[count++] = gpu->partitions[i].blocks_per_sm;
    }
    return gp_blocks_fit(model->workload->types[type].device, kernels, blocks, count)
               ? NULL
               : "its blocks do not fit in the threads, registers and shared memory of an SM, "
                 "beside those of the jobs that share it";
}

bool gp_read_residences(gp_ctx *ctx, const gp_model *model, int type, const gp_plan_gpu *gpu,
                        const gp_tenant *tenants, gp_residence *residences)
{
    for (int i = 0; i < gpu->partition_count; i++) {
        const gp_partition *partition = &gpu->partitions[i];
        const char *fault = objection(model, type, partition, tenants[i].job);
        residences[i] =
            (gp_residence){.blocks = partition->blocks_per_sm, .quota = partition->quota};
        if (!fault && partition->blocks_per_sm)
            fault = join_group(model, type, gpu, tenants, i, &residences[i]);
        if (fault) {
            gp_set_error(ctx, GP_CHECK_FAILED, "job \"%s\": %s", partition->job, fault);
            ctx->error->line = partition->line;
            return false;
        }
    }
    return true;
}
