/* Plans a card with shared SMs: the spatial plan, then local search over groupings, then the
 * aggregate relaxation, which gives the bound and further starting points. */
#include "solver/gpu/colocate/sharing.h"

#include "models/evaluate/evaluate.h"
#include "models/evaluate/sharing.h"
#include "solver/gpu/colocate/grouping.h"
#include "solver/gpu/partition.h"

/* A policy: sharing gives up isolation and is harder to predict, so it must gain this much. */
#define LEAST_GAIN 1.02
/* The model's mean error on the simulator is larger, so a closer proof would tell little. */
#define USEFUL_GAP 0.04
/* With what LEAST_GAIN may give up, this keeps a plan within 10% of its bound. */
#define NEEDED_GAP 0.075

typedef struct {
    const gp_model *model;
    const gp_solve_options *options;
    gp_grouping best;
} incumbent;

bool gp_sharing_applies(const gp_model *model)
{
    int able = 0;
    for (int job = 0; model->workload->share_sms && job < model->workload->job_count; job++)
        able += gp_can_share(model, job, 0);
    return able > 1;
}

static bool check_scope(gp_ctx *ctx, const gp_model *model)
{
    const gp_workload *workload = model->workload;
    if (!gp_model_rules(model, 0)->names_sms || workload->type_count > 1 ||
        workload->types->count != 1)
        return gp_fail(ctx, GP_BAD_INPUT, "share-sms needs one GPU and mechanism=\"pin\"");
    if (workload->objective == GP_ENERGY || workload->pipeline_count)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "share-sms does not go with pipelines or the energy objective");
    return workload->job_count <= GP_MOST_GROUPED_JOBS ||
           gp_fail(ctx, GP_BAD_INPUT, "share-sms takes at most %d jobs", GP_MOST_GROUPED_JOBS);
}

/* The context holds the reason why no spatial plan was found. */
static bool fail_to_share(gp_ctx *ctx, bool proven)
{
    if (proven)
        return gp_fail_within(ctx, "no sharing of SMs can meet the limits; with SMs apart");
    ctx->error->status = GP_OUT_OF_TIME;
    return gp_fail_within(ctx, "the search found no plan that shares SMs; with SMs apart");
}

/* Under the cost objective, every plan for one card is as good as any other. */
static double score_of(const incumbent *self)
{
    const gp_workload *workload = self->model->workload;
    if (self->best.violation > 0)
        return -INFINITY;
    return workload->objective == GP_COST ? -workload->types->cost : self->best.value;
}

static bool try_hints(void *caller, const gp_hint *hints, double *score)
{
    incumbent *self = caller;
    gp_grouping found = gp_search_from_hints(self->model, self->options, hints);
    if (gp_is_better_grouping(&found, &self->best))
        self->best = found;
    *score = fmax(*score, score_of(self));
    return true;
}

bool gp_sharing_solve(gp_ctx *ctx, const gp_model *model, const gp_solve_options *options,
                      gp_plan *plan)
{
    if (!check_scope(ctx, model))
        return false;
    /* The spatial plan gets half of the time, and sharing the rest. */
    gp_solve_options first_half = *options;
    if (options->deadline)
        first_half.deadline = (gp_now() + options->deadline) / 2;
    gp_objective objective = model->workload->objective;
    bool spatial = gp_partition_solve(ctx, model, &first_half, plan);
    if (spatial && objective == GP_COST)
        return true;
    if (spatial ? !gp_evaluate_plan(ctx, model, plan)
                : ctx->error->status != GP_INFEASIBLE && ctx->error->status != GP_OUT_OF_TIME)
        return false;

    incumbent shared = {model, options, gp_search_groupings(model, options, spatial ? plan : NULL)};
    gp_aggregate_request request = {fmax(score_of(&shared), spatial ? plan->value : -INFINITY),
                                    USEFUL_GAP,
                                    NEEDED_GAP,
                                    try_hints,
                                    &shared,
                                    options->deadline};
    double bound;
    if (!gp_aggregate_bound(ctx, model, options, request, &bound))
        return false;
    if (!spatial && shared.best.violation > 0)
        return fail_to_share(ctx, bound == -INFINITY);
    gp_clear_error(ctx);
    if ((!spatial || score_of(&shared) > LEAST_GAIN * plan->value) &&
        !gp_grouping_to_plan(ctx, model, &shared.best, plan))
        return false;
    plan->bound = objective == GP_COST ? model->workload->types->cost : bound;
    return true;
}
