#include "solver/fleet/recut.h"

#include "models/predict/evaluate.h"
#include "solver/fleet/menu.h"
#include "solver/partition/partition.h"

/* Each takes a few milliseconds. */
#define MOST_CARDS 256

static bool recut_card(gp_ctx *ctx, const gp_card_goal *goal, const gp_solve_options *options,
                       int type, gp_plan_gpu *gpu)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_piece *pieces = NULL;
    int count = 0;
    if (!gp_list_pieces(&scratch, goal->fleet, gpu, &pieces, &count))
        return false;
    const gp_model *model = gp_card_problem(&scratch, goal, type, pieces, count);
    gp_plan_gpu alone = *gpu;
    alone.index = 0;
    gp_plan before = {.gpus = &alone, .gpu_count = 1}, after = {0};
    gp_attempt attempt;
    if (!model || !gp_evaluate_plan(&scratch, model, &before) ||
        !gp_partition_attempt(ctx, model, options, GP_QUICK_EFFORT, &after, &attempt) ||
        (attempt.found && !gp_evaluate_plan(&scratch, model, &after)))
        return false;
    double gain = (after.value - before.value) * (gp_objective_minimises(goal->objective) ? -1 : 1);
    if (attempt.found && gain > GP_PRECISION * before.value) {
        after.gpus->index = gpu->index;
        *gpu = *after.gpus;
    }
    return true;
}

static bool worth_recutting(const gp_card_goal *goal, int type, const gp_plan_gpu *gpu)
{
    bool earns = goal->objective == GP_ENERGY;
    for (int i = 0; i < gpu->partition_count; i++)
        earns |= !gpu->partitions[i].rate && goal->objective != GP_COST;
    return earns && gp_sms_differ(goal->fleet, type);
}

bool gp_recut_cards(gp_ctx *ctx, const gp_card_goal *goal, const gp_solve_options *options,
                    gp_plan *plan)
{
    gp_solve_options quick = *options;
    quick.solver = GP_SOLVER_HEURISTIC;
    int tried = 0;
    for (int i = 0; i < plan->gpu_count && tried < MOST_CARDS && !gp_search_must_end(options);
         i++) {
        int type = gp_card_type(goal->fleet->workload, plan->gpus[i].index);
        if (!worth_recutting(goal, type, &plan->gpus[i]))
            continue;
        tried++;
        if (!recut_card(ctx, goal, &quick, type, &plan->gpus[i]))
            return false;
    }
    return !tried || gp_evaluate_plan(ctx, goal->fleet, plan);
}
