/* Evaluates a grouping with the model of shared SMs, and writes it as a plan. */
#include "solver/gpu/colocate/grouping.h"

#include "models/core/placement.h"
#include "models/evaluate/evaluate.h"

/* Limits are held this much tighter, so that rounding in the plan's file cannot break them. */
#define SLACK (1 + 1e-6)
/* Of the throughput, in breaking ties: small enough to cost the objective under the default gap. */
#define TIE_WEIGHT 1e-3
/* A smaller difference may be rounding. */
#define LEAST_DIFFERENCE 1e-9

/* For each job. */
typedef struct {
    gp_corunner corunners[GP_MOST_GROUPED_JOBS];
    gp_residence residences[GP_MOST_GROUPED_JOBS];
    int first_sm[GP_MOST_GROUPED_JOBS];
} placement;

static int list_group(const gp_model *model, const gp_grouping *grouping, int group, int *jobs)
{
    int count = 0;
    for (int job = 0; job < model->workload->job_count; job++)
        if (grouping->members[job].group == group)
            jobs[count++] = job;
    return count;
}

int gp_group_size(const gp_model *model, const gp_grouping *grouping, int group)
{
    int jobs[GP_MOST_GROUPED_JOBS];
    return list_group(model, grouping, group, jobs);
}

static bool may_share(const gp_model *model, const int *jobs, int count)
{
    for (int i = 0; i < count; i++)
        if (!gp_can_share(model, jobs[i], 0))
            return false;
    return count <= GP_MOST_SHARERS;
}

void gp_set_fair_blocks(const gp_model *model, gp_grouping *grouping, int group)
{
    int jobs[GP_MOST_GROUPED_JOBS], count = list_group(model, grouping, group, jobs);
    const gp_profile *profiles[GP_MOST_SHARERS] = {0};
    double weights[GP_MOST_SHARERS] = {0};
    int blocks[GP_MOST_SHARERS];
    if (!may_share(model, jobs, count))
        return;
    for (int i = 0; i < count; i++) {
        profiles[i] = model->workload->jobs[jobs[i]].profiles[0];
        weights[i] = model->workload->jobs[jobs[i]].weight;
    }
    gp_fair_blocks(model->workload->types->device, profiles, weights, count, blocks);
    for (int i = 0; i < count; i++)
        grouping->members[jobs[i]].blocks = blocks[i];
}

/* A job that is alone has whole SMs, and needs a count of blocks only to have a quota. */
static bool place_blocks(const gp_model *model, const gp_grouping *grouping, const int *jobs,
                         int count, placement *placed)
{
    const gp_device *device = model->workload->types->device;
    const gp_block_use *kernels[GP_MOST_SHARERS] = {0};
    int blocks[GP_MOST_SHARERS] = {0};
    if (!count || (count == 1 && !grouping->members[jobs[0]].has_quota))
        return true;
    if (!may_share(model, jobs, count))
        return false;
    for (int i = 0; i < count; i++) {
        const gp_group_member *member = &grouping->members[jobs[i]];
        int batch = placed->corunners[jobs[i]].setting.batch;
        kernels[i] = &model->workload->jobs[jobs[i]].profiles[0]->block;
        blocks[i] = count == 1 ? gp_occupancy(device, kernels[i]) : member->blocks;
        placed->residences[jobs[i]] =
            (gp_residence){blocks[i], member->group,
                           .quota = member->has_quota ? gp_goal_quota(model, jobs[i], batch) : 0};
    }
    return gp_blocks_fit(device, kernels, blocks, count);
}

static bool place_group(const gp_model *model, const gp_grouping *grouping, int group, int first_sm,
                        placement *placed)
{
    int jobs[GP_MOST_GROUPED_JOBS], count = list_group(model, grouping, group, jobs);
    int sms = grouping->sms[group];
    double mhz = sms ? gp_mean(model->top_mhz[0] + first_sm, sms) : 0;
    for (int i = 0; i < count; i++) {
        int job = jobs[i], variant_count;
        gp_variant variant = gp_curve_variants(gp_model_curve(model, job, 0),
                                               &variant_count)[grouping->members[job].variant];
        const gp_job *limits = &model->workload->jobs[job];
        if (!sms || (limits->batch && variant.batch != limits->batch) ||
            variant.procs > limits->max_procs)
            return false;
        placed->first_sm[job] = first_sm;
        placed->residences[job] = (gp_residence){0};
        placed->corunners[job] =
            (gp_corunner){.job = job,
                          .setting = {{.units = sms, .sms = sms}, variant.batch, variant.procs},
                          .mhz = mhz,
                          .rate = limits->rate};
    }
    return place_blocks(model, grouping, jobs, count, placed);
}

static bool place_all(const gp_model *model, const gp_grouping *grouping, placement *placed)
{
    for (int group = 0, first_sm = 0; group < model->workload->job_count; group++) {
        if (!place_group(model, grouping, group, first_sm, placed))
            return false;
        first_sm += grouping->sms[group];
    }
    return true;
}

bool gp_is_better_grouping(const gp_grouping *a, const gp_grouping *b)
{
    if (a->violation != b->violation)
        return a->violation < b->violation * (1 - LEAST_DIFFERENCE);
    return a->score > b->score + LEAST_DIFFERENCE;
}

/* The fraction by which `amount` is above `limit`, where 0 is no limit. */
static double excess(double amount, double limit)
{
    return limit ? fmax(0, 1 - limit / (amount * SLACK)) : 0;
}

static double violation_of(const gp_model *model, const gp_corunner *corunner)
{
    const gp_job *job = &model->workload->jobs[corunner->job];
    const gp_outcome *outcome = &corunner->outcome;
    double kept = 1 - outcome->margin;
    double needed = job->rate ? job->rate : job->min_share * model->solo[corunner->job];
    return (needed ? excess(needed, outcome->throughput * kept) : 0) +
           excess(outcome->latency_ms / kept, job->max_service_ms) +
           (job->p99_ms ? excess(gp_corunner_p99(model, 0, corunner), job->p99_ms) : 0);
}

/* Services earn nothing beyond their rates, so what is spare goes to their headroom. */
static void set_score(const gp_model *model, const gp_corunner *corunners, gp_grouping *grouping)
{
    const gp_workload *workload = model->workload;
    double shares[GP_MOST_GROUPED_JOBS], ties = 0;
    for (int job = 0; job < workload->job_count; job++) {
        double rate = workload->jobs[job].rate;
        shares[job] = rate ? rate / model->solo[job] : corunners[job].outcome.share;
        ties += rate ? -rate / corunners[job].outcome.throughput : shares[job];
    }
    grouping->value = gp_shares_value(workload, shares);
    grouping->score = grouping->value + TIE_WEIGHT * ties;
}

void gp_evaluate_grouping(const gp_model *model, gp_grouping *grouping)
{
    placement placed;
    int count = model->workload->job_count;
    grouping->violation = INFINITY;
    grouping->score = 0;
    if (!place_all(model, grouping, &placed) ||
        !gp_shared_outcomes(model, 0, placed.corunners, placed.residences, count))
        return;
    double memory_mib = 0;
    gp_card_power power = gp_card_power_of(model, 0, model->mean_mhz[0], placed.corunners, count);
    grouping->violation = excess(power.peak_w, gp_usable_power_w(model, 0));
    for (int job = 0; job < count; job++) {
        grouping->violation += violation_of(model, &placed.corunners[job]);
        memory_mib += placed.corunners[job].outcome.memory_mib;
    }
    grouping->violation += excess(memory_mib, gp_model_card_memory(model, 0));
    set_score(model, placed.corunners, grouping);
}

bool gp_grouping_to_plan(gp_ctx *ctx, const gp_model *model, const gp_grouping *grouping,
                         gp_plan *plan)
{
    placement placed = {0};
    int count = model->workload->job_count;
    *plan = (gp_plan){.gpus = GP_NEW(ctx, gp_plan_gpu, 1), .gpu_count = 1};
    if (!plan->gpus || !(plan->gpus->partitions = GP_NEW(ctx, gp_partition, count)) ||
        !place_all(model, grouping, &placed))
        return false;
    plan->gpus->partition_count = count;
    for (int job = 0; job < count; job++) {
        gp_partition *partition = &plan->gpus->partitions[job];
        *partition = gp_setting_partition(model, job, placed.corunners[job].setting);
        partition->rate = placed.corunners[job].rate;
        partition->blocks_per_sm = placed.residences[job].blocks;
        partition->quota = placed.residences[job].quota;
        partition->sm_ids = (gp_idset){GP_NEW(ctx, int, partition->sms), partition->sms};
        if (!partition->sm_ids.ids)
            return false;
        for (int i = 0; i < partition->sms; i++)
            partition->sm_ids.ids[i] =
                model->workload->types->device->sms[placed.first_sm[job] + i].id;
    }
    return gp_spread_partitions(ctx, model->workload->types->device, model->top_mhz[0], NULL,
                                plan->gpus);
}
