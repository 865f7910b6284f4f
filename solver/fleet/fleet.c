#include "solver/fleet/fleet.h"

#include "models/predict/evaluate.h"
#include "solver/fleet/deal.h"
#include "solver/fleet/recut.h"
#include "solver/fleet/search.h"
#include "solver/fleet/settle.h"
#include "solver/fleet/shortage.h"

/* The most settings that a second, thorough search simulates, and roughly the time of each. */
#define MOST_THOROUGH 6000
#define SECONDS_EACH 0.002

typedef struct {
    const gp_solve_options *options;
    bool cards_lost;
    bool thorough;
    double bound;
    long sampled;
} fresh_start;

/* The menu's own bound covers the workload only if the menu has all its clocks and cards. */
static bool bound_workload(gp_ctx *ctx, const gp_fleet_menu *menu, fresh_start *start)
{
    if (menu->complete && !start->cards_lost)
        return true;
    GP_SCRATCH(scratch, ctx->error);
    const gp_solve_options unhurried = {0};
    const gp_fleet_menu *whole = gp_plain_menu(&scratch, menu->model, !menu->complete, &unhurried);
    return whole && gp_bound_objective(&scratch, whole, start->options, &start->bound);
}

static bool pack_afresh(gp_ctx *ctx, const gp_fleet_menu *menu, int round, void *state,
                        gp_packing **packing)
{
    fresh_start *start = state;
    gp_optimum optimum;
    gp_solve_options options = *start->options;
    /* Rearranging, and perhaps further rounds, are still to come. */
    if (options.deadline && gp_jobs_contend(menu->model))
        options.deadline = (3 * gp_now() + options.deadline) / 4;
    if (!gp_optimise(ctx, menu, &options, &optimum))
        return false;
    *packing = optimum.found.packing;
    if (round > 0)
        return true;
    start->bound = optimum.bound;
    start->sampled = menu->sampled;
    if (!bound_workload(ctx, menu, start))
        return false;
    bool refuted = isnan(menu->complete ? optimum.bound : start->bound);
    return !refuted || gp_explain_shortage(ctx, menu, start->options);
}

/* Leaves the plan with no GPUs if it finds none. */
static bool search_afresh(gp_ctx *ctx, const gp_model *model, gp_idset lost, fresh_start *start,
                          gp_plan *plan)
{
    gp_settling settling = {.model = model,
                            .options = start->options,
                            .request.thorough = start->thorough,
                            .lost = lost,
                            .reserved = lost,
                            .pack = pack_afresh,
                            .state = start};
    *plan = (gp_plan){.objective = model->workload->objective};
    if (!gp_settle_plan(ctx, &settling, plan))
        return false;
    plan->bound = start->bound;
    return true;
}

static bool can_be_thorough(const fresh_start *start)
{
    const gp_solve_options *options = start->options;
    return start->sampled > 0 && start->sampled <= MOST_THOROUGH &&
           options->solver != GP_SOLVER_HEURISTIC && !gp_search_must_end(options) &&
           (!options->deadline ||
            gp_now() + (double)start->sampled * SECONDS_EACH < options->deadline);
}

/* A sample of settings can miss a tighter packing, and its bound is loose. */
static bool search_thoroughly(gp_ctx *ctx, const gp_model *model, gp_idset lost, fresh_start start,
                              gp_plan *plan)
{
    if (plan->gpus && !gp_evaluate_plan(ctx, model, plan))
        return false;
    if (plan->gpus && gp_plan_proven_gap(plan) <= start.options->gap)
        return true;
    gp_plan second;
    start.thorough = true;
    if (!search_afresh(ctx, model, lost, &start, &second)) {
        if (ctx->error->status != GP_OUT_OF_TIME)
            return false;
        gp_clear_error(ctx);
        return true;
    }
    if (second.gpus && !gp_evaluate_plan(ctx, model, &second))
        return false;
    bool minimises = gp_objective_minimises(plan->objective);
    double bound = minimises ? fmax(plan->bound, second.bound) : fmin(plan->bound, second.bound);
    if (second.gpus &&
        (!plan->gpus || (minimises ? second.value < plan->value : second.value > plan->value)))
        *plan = second;
    plan->bound = bound;
    return true;
}

static bool search_menus(gp_ctx *ctx, const gp_model *model, gp_idset lost,
                         const gp_solve_options *options, gp_plan *plan)
{
    fresh_start start = {.options = options, .cards_lost = lost.count > 0, .bound = NAN};
    return search_afresh(ctx, model, lost, &start, plan) &&
           (!can_be_thorough(&start) || search_thoroughly(ctx, model, lost, start, plan));
}

static bool has_plan(gp_ctx *ctx, const gp_solve_options *options, const gp_plan *plan)
{
    return plan->gpus ||
           gp_fail(ctx, GP_OUT_OF_TIME, "%s",
                   gp_search_must_end(options)
                       ? "out of time before any plan was found"
                       : "the search ended with no plan, and with no proof that there is none; add "
                         "a GPU, or try --solver ilp");
}

bool gp_fleet_solve_without(gp_ctx *ctx, const gp_model *model, gp_idset lost,
                            const gp_solve_options *options, gp_plan *plan)
{
    return search_menus(ctx, model, lost, options, plan) && has_plan(ctx, options, plan);
}

/* Whether a card's jobs affect each other's speed in ways that a menu cannot see. */
static bool is_coupled(const gp_model *model)
{
    bool coupled = gp_jobs_contend(model);
    for (int type = 0; type < model->workload->type_count; type++)
        coupled |= gp_sms_differ(model, type);
    return coupled;
}

static bool plan_card_by_card(gp_ctx *ctx, const gp_model *model, const gp_solve_options *options,
                              gp_plan *plan)
{
    gp_card_goal goal = {model, plan->objective};
    bool may_deal = options->solver != GP_SOLVER_HEURISTIC;
    if (plan->gpus &&
        !(gp_evaluate_plan(ctx, model, plan) && gp_recut_cards(ctx, &goal, options, plan)))
        return false;
    if ((!plan->gpus || (may_deal && gp_plan_proven_gap(plan) > options->gap)) &&
        !gp_deal_jobs(ctx, &goal, options, plan))
        return false;
    if (!plan->gpus || plan->objective != GP_FAIRNESS || !is_coupled(model))
        return true;
    /* What the fleet's level leaves to spare goes to throughput. */
    goal = (gp_card_goal){model, GP_THROUGHPUT, plan->value};
    return gp_recut_cards(ctx, &goal, options, plan) &&
           (!may_deal || gp_deal_jobs(ctx, &goal, options, plan));
}

bool gp_fleet_solve(gp_ctx *ctx, const gp_model *model, const gp_solve_options *options,
                    gp_plan *plan)
{
    return search_menus(ctx, model, (gp_idset){0}, options, plan) &&
           (model->rules->placed || plan_card_by_card(ctx, model, options, plan)) &&
           has_plan(ctx, options, plan);
}
