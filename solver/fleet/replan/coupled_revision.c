#include "solver/fleet/replan/coupled_revision.h"

#include "solver/fleet/search/annealing.h"
#include "solver/fleet/search/cards.h"

/* A change first costs an average card's whole score. While the value is not allowed it gets this
 * many times cheaper, down to under 0.1% of a card's. */
#define CHEAPENING 3
#define MOST_ROUNDS 8
/* Of the work of planning afresh, for each round. */
#define ROUND_PART 0.15

static bool close_card(gp_assignment *assignment, bool *closed)
{
    gp_closure closure;
    if (!gp_close_card(assignment, NULL, &closure))
        return false;
    *closed = closure.is_closed;
    return true;
}

/* Of the types that the best plan uses, as many as the allowed cost pays for. */
static bool open_allowed_cards(gp_assignment *assignment, gp_revision_request request)
{
    const gp_workload *workload = assignment->inventory->model->workload;
    double cost;
    if (!gp_assignment_cost(assignment, true, &cost))
        return false;
    for (int i = 0; i < request.best->gpu_count; i++) {
        int type = gp_card_type(workload, request.best->gpus[i].index);
        int open = gp_cards_open(assignment, type);
        double price = workload->types[type].cost * gp_cards_per_node(&workload->types[type]);
        if (!gp_at_most(cost + price, request.allowed_value))
            continue;
        if (!gp_open_cards(assignment, type, open + 1))
            return false;
        cost += gp_cards_open(assignment, type) > open ? price : 0;
    }
    return true;
}

/* Under `cost` it has just the cards that are allowed. Leaves `possible` false if some job then has
 * nowhere to run. */
static bool choose_cards(gp_assignment *assignment, gp_revision_request request, bool *possible)
{
    const gp_workload *workload = assignment->inventory->model->workload;
    bool pays = workload->objective == GP_COST;
    if (pays && !open_allowed_cards(assignment, request))
        return false;
    for (int type = 0; type < workload->type_count && !pays; type++)
        if (!gp_open_cards(assignment, type,
                           gp_cards_open(assignment, type) + request.best->gpu_count))
            return false;
    if (!gp_add_missing_jobs(assignment, request.best, possible))
        return false;
    for (double cost; pays && *possible;) {
        if (!gp_assignment_cost(assignment, true, &cost))
            return false;
        if (gp_at_most(cost, request.allowed_value))
            return true;
        if (!close_card(assignment, possible))
            return false;
    }
    return true;
}

bool gp_revise_coupled(gp_ctx *ctx, const gp_model *model, gp_revision_request request,
                       const gp_solve_options *options, gp_plan *plan)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_inventory inventory;
    if (!gp_inventory_make(&scratch, model, &inventory))
        return false;
    if (!inventory.family_count)
        return true;
    gp_withdraw_from_pools(&inventory, request.lost);
    gp_assignment assignment = gp_no_cards(&scratch, &inventory);
    gp_plan deployed = {.gpus = request.deployed->gpus, .gpu_count = request.deployed->gpu_count};
    bool possible;
    if (!gp_assignment_from_plan(&assignment, &deployed) ||
        !choose_cards(&assignment, request, &possible))
        return false;

    gp_objective objective = model->workload->objective;
    double least_score = gp_signed_value(objective, request.allowed_value);
    gp_annealing annealing = {{objective},
                              .enough = INFINITY,
                              .change_penalty = 1,
                              .work = ROUND_PART * gp_annealing_work(model, options)};
    if (objective == GP_FAIRNESS) {
        annealing.goal = (gp_fleet_goal){GP_THROUGHPUT, request.allowed_value};
        least_score = 0;
    }
    for (; possible && annealing.seed < MOST_ROUNDS && !gp_search_must_end(options);
         annealing.seed++) {
        double score;
        if (!gp_anneal(&assignment, annealing, options, &score))
            return false;
        if (isfinite(score) && gp_at_least(score, least_score))
            return gp_assignment_to_plan(ctx, &assignment, plan);
        /* Closing a card takes several changes at once, and saves only with the last. */
        bool closes = objective == GP_ENERGY && isfinite(score) &&
                      gp_cards_in_use(&assignment, -1) > request.best->gpu_count;
        if (closes && !close_card(&assignment, &possible))
            return false;
        annealing.change_penalty /= isfinite(score) && !closes ? CHEAPENING : 1;
    }
    return true;
}
