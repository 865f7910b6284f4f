#include "solver/fleet/coupled/state.h"

#include "solver/fleet/search/cards.h"

/* Prices overstate the worth of more cards of a type than the master chose, so those that it chose
 * count for this much more. */
#define SOLVED_NODE_BONUS 0.25
/* Up to so many types, the node master takes next to no time. */
#define FEW_TYPES 4

double gp_closing_bound(const gp_coupled_search *self)
{
    if (isinf(self->reached))
        return self->reached;
    double grain = self->objective == GP_COST ? gp_cost_grain(self->inventory->model) : 0;
    return self->reached +
           fmax(0.98 * self->options->gap * fabs(self->reached), grain * (1 - 1e-4));
}

/* The least score that the bound would prove. */
static double closing_score(const gp_coupled_search *self)
{
    double gap = 0.98 * self->options->gap;
    return self->bound / (self->bound < 0 ? 1 - fmin(gap, 0.5) : 1 + gap);
}

bool gp_coupled_is_finished(const gp_coupled_search *self)
{
    return self->bound <= gp_closing_bound(self) || gp_search_must_end(self->options);
}

bool gp_choose_nodes(gp_ctx *ctx, const gp_coupled_search *self, const gp_price_proof *proof,
                     double most_cost, gp_node_proposal *proposal)
{
    const gp_inventory *inventory = self->inventory;
    const gp_workload *workload = inventory->model->workload;
    gp_stock *stocks = GP_NEW(ctx, gp_stock, workload->type_count);
    double *costs = GP_NEW(ctx, double, workload->type_count);
    uint64_t *job_types = GP_NEW(ctx, uint64_t, workload->job_count);
    double *needs = GP_NEW(ctx, double, workload->job_count);
    double *worth = GP_NEW(ctx, double, workload->type_count);
    int *solved = GP_NEW(ctx, int, workload->type_count);
    if (!solved || !stocks || !costs || !job_types || !needs || !worth)
        return false;
    for (int job = 0; job < workload->job_count; job++)
        needs[job] = -proof->payments[job];
    for (int type = 0; type < workload->type_count; type++) {
        const gp_gpu_type *gpus = &workload->types[type];
        stocks[type] = (gp_stock){.count = inventory->pools[type].count,
                                  .nodes = gpus->count / gp_cards_per_node(gpus)};
        costs[type] = gpus->cost;
        solved[type] =
            most_cost ? (int)ceil(self->solution.cards[type] / gp_cards_per_node(gpus) - 0.01) : 0;
        worth[type] = gp_proven_worth(workload, proof, type);
        for (int job = 0; job < workload->job_count && inventory->pools[type].family >= 0; job++)
            job_types[job] |= gp_table_on(inventory, type, job)->count ? gp_type_bit(type) : 0;
    }
    gp_node_problem problem = {workload,
                               stocks,
                               costs,
                               job_types,
                               inventory->tenants,
                               inventory->tenant_count,
                               gp_has_nodes(workload),
                               true};
    gp_node_master *master = gp_node_master_new(ctx, &problem);
    if (!master || !gp_node_master_add_cut(master, needs, worth))
        return false;
    if (most_cost)
        gp_node_master_spend(master, most_cost, solved, SOLVED_NODE_BONUS);
    return gp_node_master_solve(master, proposal);
}

bool gp_bound_by_proof(const gp_coupled_search *self, gp_objective objective,
                       const gp_price_proof *proof, int cards, double *bound)
{
    GP_SCRATCH(scratch, self->ctx->error);
    *bound = gp_lagrangian_bound(self->inventory, proof);
    if (objective == GP_COST && self->inventory->model->workload->type_count > FEW_TYPES)
        return gp_farley_bound(&scratch, self->inventory, proof, bound);
    if (objective == GP_COST) {
        gp_node_proposal proposal;
        if (!gp_choose_nodes(&scratch, self, proof, 0, &proposal))
            return false;
        *bound = fmin(*bound, -proposal.bound);
    }
    if (!cards)
        return true;
    double *bounds = GP_NEW(&scratch, double, cards + 1);
    if (!bounds)
        return false;
    bounds[cards] = INFINITY;
    if (!gp_bound_by_card_count(&scratch, self->inventory, proof, cards, bounds))
        return false;
    *bound = bounds[cards];
    return true;
}

bool gp_apply_proof(gp_coupled_search *self, const gp_price_proof *proof)
{
    GP_SCRATCH(scratch, self->ctx->error);
    gp_node_proposal proposal = {.bound = -INFINITY};
    double bound = -INFINITY;
    if (self->objective == GP_COST && !gp_choose_nodes(&scratch, self, proof, 0, &proposal))
        return false;
    if (self->objective != GP_ENERGY ? !gp_bound_by_proof(self, self->objective, proof, 0, &bound)
                                     : !gp_bound_by_card_count(self->ctx, self->inventory, proof,
                                                               self->stock, self->bounds_by_count))
        return false;
    for (int cards = 1; self->objective == GP_ENERGY && cards <= self->stock; cards++)
        bound = fmax(bound, self->bounds_by_count[cards]);
    self->bound = fmin(self->bound, fmin(bound, -proposal.bound));
    return true;
}

bool gp_solve_pooled_master(gp_coupled_search *self, gp_fleet_goal goal, double enough)
{
    return gp_pooled_master_solve(self->master, goal, enough, &self->solution,
                                  &self->pooled_bound) &&
           (!goal.objective || !self->solution.prices.payments ||
            gp_apply_proof(self, &self->solution.prices));
}

bool gp_anneal_next(gp_coupled_search *self, gp_assignment *assignment, gp_annealing request,
                    double *reached)
{
    request.seed = self->seed++;
    return gp_anneal(assignment, request, self->options, reached);
}

bool gp_fit_jobs(gp_coupled_search *self, gp_assignment *assignment, double work, bool *holds)
{
    double reached;
    if (!gp_anneal_next(self, assignment, (gp_annealing){.work = work}, &reached))
        return false;
    *holds = isfinite(reached);
    return true;
}

bool gp_optimise_assignment(gp_coupled_search *self, gp_assignment *assignment, double work,
                            bool is_near)
{
    gp_annealing request = {
        {self->objective}, .enough = closing_score(self), .work = work, .is_near = is_near};
    if (self->objective == GP_FAIRNESS) {
        request.goal.objective = GP_OBJECTIVE_UNSET;
        request.raises_level = true;
    }
    double reached;
    /* Only closing cards lowers the cost. */
    if (self->objective == GP_COST ? !gp_assignment_cost(assignment, false, &reached)
                                   : !gp_anneal_next(self, assignment, request, &reached))
        return false;
    reached *= self->objective == GP_COST ? -1 : 1;
    if (reached <= self->reached_by_best)
        return true;
    self->reached_by_best = reached;
    self->reached = fmax(self->reached, reached);
    return gp_assignment_copy(&self->best, assignment);
}
