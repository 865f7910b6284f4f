#include "solver/sharing/grouping.h"

#include "models/core/placement.h"
#include "models/predict/evaluate.h"
#include "models/predict/goal.h"
#include "models/predict/sharing.h"

/* Limits are held this much tighter, so that rounding in the plan's file cannot break them. */
#define SLACK (1 + 1e-6)
/* A quota is this far above its goal. */
#define QUOTA_HEADROOM 1.005
/* Of the throughput, in breaking ties of other objectives. */
#define TIE_WEIGHT 1e-3

typedef struct {
    gp_tenant tenants[GP_MOST_GROUPED_JOBS];
    gp_residence residences[GP_MOST_GROUPED_JOBS];
    int first_sm[GP_MOST_GROUPED_JOBS];
} seating;

int gp_group_size(const gp_model *model, const gp_grouping *grouping, int group)
{
    int size = 0;
    for (int job = 0; job < model->workload->job_count; job++)
        size += grouping->members[job].group == group;
    return size;
}

static bool deal_blocks(const gp_model *model, const gp_grouping *grouping, const int *jobs,
                        int count, seating *seats)
{
    const gp_profile *profiles[GP_MOST_SHARERS];
    double weights[GP_MOST_SHARERS];
    int blocks[GP_MOST_SHARERS];
    if (count > GP_MOST_SHARERS)
        return false;
    for (int i = 0; i < count; i++) {
        const gp_job *job = &model->workload->jobs[jobs[i]];
        if (!gp_can_share(model, jobs[i], 0))
            return false;
        profiles[i] = job->profiles[0];
        weights[i] = ldexp(job->weight, grouping->members[jobs[i]].favour);
    }
    if (!gp_fair_blocks(model->workload->types->device, profiles, weights, count, blocks))
        return false;
    for (int i = 0; i < count; i++) {
        const gp_member *member = &grouping->members[jobs[i]];
        int batch = seats->tenants[jobs[i]].setting.batch;
        seats->residences[jobs[i]] = (gp_residence){
            .blocks = blocks[i],
            .group = member->group,
            .quota =
                member->capped ? QUOTA_HEADROOM * gp_goal_throughput(model, jobs[i], batch) : 0};
    }
    return true;
}

static bool seat_group(const gp_model *model, const gp_grouping *grouping, int group, int first_sm,
                       seating *seats)
{
    int jobs[GP_MOST_GROUPED_JOBS], count = 0, sms = grouping->sms[group];
    double mhz = sms ? gp_mean(model->top_mhz[0] + first_sm, sms) : 0;
    for (int job = 0; job < model->workload->job_count; job++) {
        if (grouping->members[job].group != group)
            continue;
        int variant_count;
        gp_variant variant = gp_curve_variants(gp_model_curve(model, job, 0),
                                               &variant_count)[grouping->members[job].variant];
        const gp_job *limits = &model->workload->jobs[job];
        if (!sms || (limits->batch && variant.batch != limits->batch) ||
            variant.procs > limits->max_procs)
            return false;
        jobs[count++] = job;
        seats->first_sm[job] = first_sm;
        seats->residences[job] = (gp_residence){0};
        seats->tenants[job] =
            (gp_tenant){.job = job,
                        .setting = {{.units = sms, .sms = sms}, variant.batch, variant.procs},
                        .mhz = mhz,
                        .rate = limits->rate};
    }
    return count < 2 || deal_blocks(model, grouping, jobs, count, seats);
}

static bool seat_all(const gp_model *model, const gp_grouping *grouping, seating *seats)
{
    for (int group = 0, first_sm = 0; group < model->workload->job_count;
         first_sm += grouping->sms[group++])
        if (!seat_group(model, grouping, group, first_sm, seats))
            return false;
    return true;
}

/* The fraction by which `amount` is above `limit`, where 0 is no limit. */
static double excess(double amount, double limit)
{
    return limit ? fmax(0, 1 - limit / (amount * SLACK)) : 0;
}

static double shortfall_of(const gp_model *model, const gp_tenant *tenant)
{
    const gp_job *job = &model->workload->jobs[tenant->job];
    const gp_outcome *outcome = &tenant->outcome;
    double kept = 1 - outcome->margin;
    double needed = job->rate ? job->rate : job->min_share * model->solo[tenant->job];
    return (needed ? excess(needed, outcome->throughput * kept) : 0) +
           excess(outcome->latency_ms / kept, job->max_service_ms) +
           (job->p99_ms ? excess(gp_tenant_p99(model, 0, tenant), job->p99_ms) : 0);
}

/* Services earn nothing beyond their rates, so what is spare goes to their headroom. */
static double merit_of(const gp_model *model, const gp_tenant *tenants)
{
    const gp_workload *workload = model->workload;
    double shares[GP_MOST_GROUPED_JOBS], ties = 0;
    for (int job = 0; job < workload->job_count; job++) {
        double rate = workload->jobs[job].rate;
        shares[job] = rate ? rate / model->solo[job] : tenants[job].outcome.share;
        ties += rate ? -rate / tenants[job].outcome.throughput : shares[job];
    }
    return gp_shares_value(workload, shares) + TIE_WEIGHT * ties;
}

void gp_grouping_rate(const gp_model *model, gp_grouping *grouping)
{
    seating seats;
    int count = model->workload->job_count;
    grouping->shortfall = INFINITY;
    grouping->merit = 0;
    if (!seat_all(model, grouping, &seats) ||
        !gp_shared_outcomes(model, 0, seats.tenants, seats.residences, count))
        return;
    double memory_mib = 0;
    gp_card_power power = gp_card_power_of(model, 0, model->mean_mhz[0], seats.tenants, count);
    grouping->shortfall = excess(power.peak_w, gp_usable_power_w(model, 0));
    for (int job = 0; job < count; job++) {
        grouping->shortfall += shortfall_of(model, &seats.tenants[job]);
        memory_mib += seats.tenants[job].outcome.memory_mib;
    }
    grouping->shortfall += excess(memory_mib, gp_model_card_memory(model, 0));
    grouping->merit = merit_of(model, seats.tenants);
}

bool gp_grouping_to_plan(gp_ctx *ctx, const gp_model *model, const gp_grouping *grouping,
                         gp_plan *plan)
{
    seating seats = {0};
    int count = model->workload->job_count;
    *plan = (gp_plan){.gpus = GP_NEW(ctx, gp_plan_gpu, 1), .gpu_count = 1};
    if (!plan->gpus || !(plan->gpus->partitions = GP_NEW(ctx, gp_partition, count)) ||
        !seat_all(model, grouping, &seats))
        return false;
    plan->gpus->partition_count = count;
    for (int job = 0; job < count; job++) {
        gp_partition *partition = &plan->gpus->partitions[job];
        *partition = gp_setting_partition(model, job, seats.tenants[job].setting);
        partition->rate = seats.tenants[job].rate;
        partition->blocks_per_sm = seats.residences[job].blocks;
        partition->quota = seats.residences[job].quota;
        partition->sm_ids = (gp_idset){GP_NEW(ctx, int, partition->sms), partition->sms};
        if (!partition->sm_ids.ids)
            return false;
        for (int i = 0; i < partition->sms; i++)
            partition->sm_ids.ids[i] =
                model->workload->types->device->sms[seats.first_sm[job] + i].id;
    }
    return gp_spread_partitions(ctx, model->workload->types->device, model->top_mhz[0], NULL,
                                plan->gpus);
}
