#include "solver/fleet/replan/replan.h"

#include "models/check/check.h"
#include "solver/fleet/fleet.h"
#include "solver/fleet/packing/covering_search.h"
#include "solver/fleet/packing/derating.h"
#include "solver/fleet/replan/revision.h"
#include "solver/pipeline/budgets.h"
#include "solver/pipeline/pipelines.h"
#include "solver/solve.h"

#include <stdlib.h>

/* Contention makes a plan worse than its covering says, so a revision may need a tighter limit. */
#define MOST_ATTEMPTS 3

typedef struct {
    const gp_model *model;
    const gp_solve_options *options;
    const gp_replan_request *request;
    const gp_plan *best;
    gp_replanned *result;
    double within;
    double tightening; /* in the objective's unit */
} replanner;

static bool minimises(const replanner *replan)
{
    return gp_objective_minimises(replan->model->workload->objective);
}

/* How far the value is on the wrong side of what is allowed. */
static double excess(const replanner *replan, const gp_plan *plan)
{
    double allowed = replan->result->allowed_value;
    return (minimises(replan) ? 1 : -1) * (plan->value - allowed) - GP_PRECISION * allowed;
}

static double weighted_shares(const gp_workload *workload, const gp_plan *plan)
{
    double sum = 0;
    for (const gp_plan_gpu *gpu = plan->gpus; gpu < plan->gpus + plan->gpu_count; gpu++)
        for (int i = 0; i < gpu->partition_count; i++)
            sum += gpu->partitions[i].share *
                   workload->jobs[gp_workload_job_index(workload, gpu->partitions[i].job)].weight;
    return sum;
}

/* Puts the allowed value into the covering's terms: a floor for fairness, and a limit on the cost.
 */
static double apply_allowance(const replanner *replan, gp_covering *covering)
{
    const gp_workload *workload = replan->model->workload;
    double allowed = replan->result->allowed_value;
    if (minimises(replan))
        return allowed * (1 + GP_PRECISION / 2) - replan->tightening;
    double shares = allowed + replan->tightening;
    if (workload->objective == GP_FAIRNESS) {
        gp_covering_raise_floor(covering, shares * (1 - GP_PRECISION / 2));
        shares = (1 - replan->within) * weighted_shares(workload, replan->best);
    }
    return gp_fixed_value(replan->model) - shares * (1 - GP_PRECISION / 2);
}

static void allow_one_more_gpu(const replanner *replan)
{
    double cheapest = INFINITY;
    for (int i = 0; i < replan->best->gpu_count; i++)
        cheapest = fmin(cheapest, replan->best->gpus[i].cost);
    replan->result->allowed_value =
        fmax(replan->result->allowed_value, replan->best->value + cheapest);
}

static bool pack_revision(gp_ctx *ctx, const gp_covering *whole, int round, void *state,
                          gp_packing **packing)
{
    const replanner *replan = state;
    const gp_deployed_plan *running = &replan->result->running;
    if (!round && replan->request->within < 0 && replan->best->objective == GP_COST) {
        const gp_deployed_card *cards = gp_deployed_cards(ctx, whole, running);
        bool is_short;
        if (!cards || !gp_falls_short(ctx, whole, cards, running->gpu_count, &is_short))
            return false;
        if (is_short)
            allow_one_more_gpu(replan);
    }
    gp_covering *covering = gp_covering_copy(ctx, whole);
    if (!covering)
        return false;
    double cost_limit = apply_allowance(replan, covering);
    const gp_deployed_card *cards = gp_deployed_cards(ctx, covering, running);
    return cards && gp_revise(ctx, covering, cards, running->gpu_count, cost_limit, replan->options,
                              packing);
}

/* Leaves the plan with no cards unless the running one passes its check as it is. */
static bool keep_as_it_is(gp_ctx *ctx, const replanner *replan, gp_plan *plan)
{
    const gp_deployed_plan *running = &replan->result->running;
    GP_SCRATCH(scratch, ctx->error);
    gp_findings findings = {0};
    gp_plan same = {
        .objective = replan->best->objective,
        .bound = replan->best->bound,
        .gpus = gp_copy(ctx, running->gpus, (size_t)running->gpu_count, sizeof(gp_plan_gpu)),
        .gpu_count = running->gpu_count};
    if (!same.gpus || !gp_check_decisions(&scratch, replan->model, &same, &findings))
        return false;
    if (findings.count)
        return true;
    for (gp_plan_gpu *gpu = same.gpus; gpu < same.gpus + same.gpu_count; gpu++)
        if (!(gpu->partitions = gp_copy(ctx, gpu->partitions, (size_t)gpu->partition_count,
                                        sizeof(gp_partition))))
            return false;
    *plan = same;
    return gp_finish_plan(ctx, replan->model, replan->options, plan);
}

static bool reserve_indices(gp_ctx *ctx, const gp_deployed_plan *running, gp_idset lost,
                            gp_idset *reserved)
{
    *reserved = (gp_idset){GP_NEW(ctx, int, running->gpu_count + lost.count), 0};
    if (!reserved->ids)
        return false;
    for (int i = 0; i < lost.count; i++)
        reserved->ids[reserved->count++] = lost.ids[i];
    for (int i = 0; i < running->gpu_count; i++)
        reserved->ids[reserved->count++] = running->gpus[i].index;
    qsort(reserved->ids, (size_t)reserved->count, sizeof(int), gp_compare_ints);
    return true;
}

/* Replaces the result's plan, which starts as the best one, if it finds a gentler. */
static bool revise_plan(gp_ctx *ctx, replanner *replan)
{
    gp_replanned *result = replan->result;
    gp_derating_loop loop = {.model = gp_model_budgeted_as(ctx, replan->model, replan->best),
                             .options = replan->options,
                             .lost = replan->request->lost,
                             .pack = pack_revision,
                             .state = replan};
    gp_plan plan = {0};
    if (!loop.model || !keep_as_it_is(ctx, replan, &plan) ||
        !gp_list_deployed(ctx, loop.model, &result->running, &loop.request) ||
        !reserve_indices(ctx, &result->running, loop.lost, &loop.reserved))
        return false;
    for (int attempt = 0; !plan.gpus || excess(replan, &plan) > 0; attempt++) {
        if (attempt == MOST_ATTEMPTS)
            return true;
        if (attempt)
            replan->tightening += 1.5 * excess(replan, &plan);
        plan = (gp_plan){.objective = replan->best->objective, .bound = replan->best->bound};
        if (!gp_plan_by_derating(ctx, &loop, &plan))
            return ctx->error->status == GP_OUT_OF_TIME && (gp_clear_error(ctx), true);
        if (!plan.gpus)
            return true;
        if (!gp_finish_plan(ctx, replan->model, replan->options, &plan))
            return false;
    }
    result->plan = plan;
    return true;
}

static bool plan_best(gp_ctx *ctx, const gp_model *model, gp_idset lost,
                      const gp_solve_options *options, gp_plan *plan)
{
    for (int i = 0; i < lost.count; i++)
        if (gp_card_type(model->workload, lost.ids[i]) < 0)
            return gp_fail(ctx, GP_BAD_INPUT, "the workload has no GPU with index %d to lose",
                           lost.ids[i]);
    if (!lost.count)
        return gp_solve(ctx, model, options, plan);
    if (model->workload->pipeline_count)
        return gp_pipelines_solve(ctx, model, lost, options, plan);
    return gp_fleet_solve(ctx, model, lost, options, plan) &&
           gp_finish_plan(ctx, model, options, plan);
}

bool gp_replan(gp_ctx *ctx, const gp_model *model, const gp_replan_request *request,
               const gp_solve_options *options, gp_replanned *result)
{
    if (!gp_require_power_figures(ctx, model->workload))
        return false;
    /* The best plan gets half of the time, and the revision the rest. */
    gp_solve_options first_half = *options;
    if (options->deadline && request->from)
        first_half.deadline = (gp_now() + options->deadline) / 2;
    gp_plan best;
    if (!plan_best(ctx, model, request->lost, &first_half, &best))
        return false;
    replanner replan = {.model = model,
                        .options = options,
                        .request = request,
                        .best = &best,
                        .result = result,
                        .within = request->within < 0 ? GP_DEFAULT_WITHIN : request->within};
    *result = (gp_replanned){.plan = best, .best_value = best.value};
    result->allowed_value = best.value * fmax(0, 1 + (minimises(&replan) ? 1 : -1) * replan.within);
    if (request->from && !(gp_deployed_plan_of(ctx, model->workload, request->from, request->lost,
                                               &result->running) &&
                           revise_plan(ctx, &replan)))
        return false;
    return gp_steps_between(ctx, model, &result->running, &result->plan, &result->steps);
}
