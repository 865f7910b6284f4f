#include "solver/fleet/search/polishing.h"

#include "models/core/cluster.h"
#include "models/evaluate/evaluate.h"
#include "solver/fleet/model/inventory.h"
#include "solver/gpu/partition.h"

/* For all the cards together: half a second, or 15 ms for each of up to 500 cards. */
#define LEAST_WORK (GP_FULL_EFFORT / 3)
#define WORK_PER_CARD (GP_FULL_EFFORT / 100)
#define MOST_CARDS 500

static bool polish_card(gp_ctx *ctx, const gp_card_goal *goal, const gp_solve_options *options,
                        int type, gp_plan_gpu *gpu, double *work)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_job_part *parts = NULL;
    int count = 0;
    if (!gp_list_job_parts(&scratch, goal->fleet, gpu, &parts, &count))
        return false;
    const gp_model *model = gp_card_problem(&scratch, goal, type, parts, count);
    gp_plan_gpu alone = *gpu;
    alone.index = 0;
    gp_plan before = {.gpus = &alone, .gpu_count = 1}, after = {0};
    gp_attempt attempt;
    if (!model || !gp_evaluate_plan(&scratch, model, &before) ||
        !gp_partition_attempt(ctx, model, options, GP_QUICK_EFFORT, &after, &attempt) ||
        (attempt.found && !gp_evaluate_plan(&scratch, model, &after)))
        return false;
    *work += attempt.work;
    double gain = gp_signed_value(goal->objective, after.value - before.value);
    if (attempt.found && gain > GP_PRECISION * before.value) {
        after.gpus->index = gpu->index;
        *gpu = *after.gpus;
    }
    return true;
}

static bool affects_value(const gp_card_goal *goal, const gp_plan_gpu *gpu)
{
    bool earns = goal->objective == GP_ENERGY;
    for (int i = 0; i < gpu->partition_count; i++)
        earns |= !gpu->partitions[i].rate && goal->objective != GP_COST;
    return earns;
}

/* The one-card planner knows nothing of a job's other replicas. */
static bool has_limited_replica(const gp_workload *workload, const gp_plan_gpu *gpu)
{
    for (int i = 0; i < gpu->partition_count; i++) {
        const gp_job *job =
            &workload->jobs[gp_workload_job_index(workload, gpu->partitions[i].job)];
        if (job->survive || gp_has_equal_replicas(workload, job))
            return true;
    }
    return false;
}

bool gp_polish_cards(gp_ctx *ctx, const gp_card_goal *goal, const gp_solve_options *options,
                     gp_plan *plan)
{
    gp_solve_options quick = *options;
    quick.solver = GP_SOLVER_HEURISTIC;
    int tried = 0;
    double work = 0,
           most_work = fmax(LEAST_WORK, WORK_PER_CARD * gp_min(plan->gpu_count, MOST_CARDS));
    for (int i = 0; i < plan->gpu_count && tried < MOST_CARDS && work < most_work &&
                    !gp_search_must_end(options);
         i++) {
        int type = gp_card_type(goal->fleet->workload, plan->gpus[i].index);
        if (!affects_value(goal, &plan->gpus[i]) ||
            has_limited_replica(goal->fleet->workload, &plan->gpus[i]) ||
            !(goal->fleet->contended[type] || gp_sms_differ(goal->fleet, type) ||
              gp_may_lower_clocks(goal->fleet, type)))
            continue;
        tried++;
        if (!polish_card(ctx, goal, &quick, type, &plan->gpus[i], &work))
            return false;
    }
    return !tried || gp_evaluate_plan(ctx, goal->fleet, plan);
}
