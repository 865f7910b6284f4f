#include "solver/fleet/coupled/card_count.h"

#include "solver/fleet/search/cards.h"

#define MOST_WIDENINGS 4
/* While there are more cards to open, a try gets this part of the work. Closing them again is cheap
 * for as long as it succeeds. */
#define HASTY_PART 0.15
/* A try that leaves more cards than this broken is not repeated, hotter and with more work. */
#define MOST_BROKEN_TO_RETRY 40
/* A step costs work in proportion to the fleet, so none is taken for under this part of it. */
#define LEAST_STEP (1.0 / 256)
/* Other sets of nodes are tried by bisection on their cost. Jobs that fit at all usually fit soon.
 */
enum { MOST_MIXED_TYPES = 32, MOST_NODE_SETS = 6 };
#define NODE_SET_PART 0.5

bool gp_open_free_cards(const gp_coupled_search *self, gp_assignment *assignment)
{
    int most = gp_fragment_count(assignment);
    for (int type = 0; !gp_objective_minimises(self->objective) &&
                       type < self->inventory->model->workload->type_count;
         type++)
        if (!gp_open_cards(assignment, type, most))
            return false;
    return true;
}

static bool is_nearly_feasible(const gp_assignment *assignment)
{
    int broken = 0;
    for (int i = 0; i < assignment->card_count; i++)
        broken += !assignment->cards[i].holds;
    return broken <= MOST_BROKEN_TO_RETRY;
}

bool gp_make_feasible(gp_coupled_search *self, gp_assignment *assignment, bool *holds)
{
    if (!gp_open_free_cards(self, assignment))
        return false;
    double work = GP_FITTING_PART * self->work;
    for (int widening = 0, tries = 0; tries <= MOST_WIDENINGS; widening++) {
        bool may_widen = assignment->card_count < self->stock && widening < 2 * MOST_WIDENINGS &&
                         gp_objective_minimises(self->objective);
        gp_annealing request = {.work = may_widen ? HASTY_PART * work : work, .reheats = tries};
        double reached;
        if (!gp_anneal_next(self, assignment, request, &reached))
            return false;
        *holds = isfinite(reached);
        bool may_retry = isinf(self->reached) && is_nearly_feasible(assignment);
        if (*holds || !(may_widen || may_retry) || gp_search_must_end(self->options))
            return true;
        if (may_widen &&
            !gp_open_more_cards(
                assignment, 1 + (assignment->card_count << gp_min(widening, MOST_WIDENINGS)) / 32))
            return false;
        tries += !may_widen;
        work *= may_widen ? 1 : 1.5;
    }
    return true;
}

/* Tenants share no card, so making room among one's cards takes only its part of the work. */
static double part_of_tenant(const gp_assignment *assignment, int tenant)
{
    int own = 0;
    for (int i = 0; i < assignment->card_count; i++)
        own += assignment->cards[i].count &&
               gp_tenant_of(assignment->inventory, &assignment->cards[i]) == tenant;
    return tenant < 0 ? 1 : (double)own / gp_cards_in_use(assignment, -1);
}

/* Among tenants a step is one card, so that a failure shows whose cards are full. */
static bool take_closing_step(gp_assignment *assignment, const bool *is_tight, gp_closure *closure)
{
    int count = 1;
    if (assignment->inventory->tenant_count == 1)
        count += (int)(LEAST_STEP * assignment->card_count);
    *closure = (gp_closure){.is_closed = true};
    for (int i = 0; i < count && closure->is_closed; i++)
        if (!gp_close_card(assignment, is_tight, closure))
            return false;
    return true;
}

/* Closes one card after another, for as long as that could pay and some tenant's jobs still fit. */
static bool close_cards(gp_coupled_search *self, gp_assignment *assignment)
{
    GP_SCRATCH(scratch, self->ctx->error);
    gp_assignment before = gp_no_cards(&scratch, self->inventory);
    bool *is_tight = GP_NEW(&scratch, bool, self->inventory->tenant_count);
    for (int tight = 0;
         is_tight && tight < self->inventory->tenant_count && !gp_coupled_is_finished(self);) {
        bool holds = false;
        double reached = self->reached_by_best;
        gp_closure closure = {.tenant = -1};
        if (assignment->card_count > 1 && !(gp_assignment_copy(&before, assignment) &&
                                            take_closing_step(assignment, is_tight, &closure)))
            return false;
        double part = closure.is_closed ? part_of_tenant(assignment, closure.tenant) : 0;
        if ((closure.is_closed &&
             !gp_fit_jobs(self, assignment, GP_FITTING_PART * part * self->work, &holds)) ||
            (holds && !gp_optimise_assignment(self, assignment, part * self->work / 2, false)))
            return false;
        /* Under `energy` the jobs' own power may rise by more than the card's idling. */
        if (holds && (self->objective == GP_COST || self->reached_by_best > reached))
            continue;
        if (closure.tenant < 0)
            return true;
        is_tight[closure.tenant] = true;
        tight++;
        if (!gp_assignment_copy(assignment, &before))
            return false;
    }
    return is_tight;
}

/* Rounds the master's solution onto the nodes that are worth most within the cost, unless they
 * were tried last. */
static bool try_nodes(gp_coupled_search *self, double most_cost, double *last_cost)
{
    GP_SCRATCH(scratch, self->ctx->error);
    const gp_workload *workload = self->inventory->model->workload;
    gp_assignment assignment = gp_no_cards(&scratch, self->inventory);
    gp_node_proposal proposal;
    bool complete, holds = false;
    if (!gp_choose_nodes(&scratch, self, &self->solution.prices, most_cost, &proposal))
        return false;
    if (!proposal.nodes)
        return true;
    double cost = 0;
    for (int type = 0; type < workload->type_count; type++)
        cost += proposal.nodes[type] * gp_cards_per_node(&workload->types[type]) *
                workload->types[type].cost;
    if (cost == *last_cost)
        return true;
    *last_cost = cost;
    for (int type = 0; type < workload->type_count; type++)
        if (!gp_open_cards(&assignment, type,
                           proposal.nodes[type] * gp_cards_per_node(&workload->types[type])))
            return false;
    if (!gp_assignment_from_shares(&assignment, &self->solution, &complete) ||
        (complete &&
         !gp_fit_jobs(self, &assignment, NODE_SET_PART * GP_FITTING_PART * self->work, &holds)))
        return false;
    return !holds || gp_optimise_assignment(self, &assignment, 0, false);
}

bool gp_reduce_cards(gp_coupled_search *self, gp_assignment *assignment)
{
    int types = self->inventory->model->workload->type_count;
    if (!close_cards(self, assignment))
        return false;
    if (self->objective != GP_COST || types == 1 || types > MOST_MIXED_TYPES ||
        !self->solution.prices.payments)
        return true;
    double failed = -self->bound, last_cost = 0;
    for (int probe = 0; probe < MOST_NODE_SETS && !gp_coupled_is_finished(self); probe++) {
        double cost = -self->reached_by_best, step = (cost - failed) / 2;
        if (step < LEAST_STEP * cost)
            break;
        if (!try_nodes(self, cost - step, &last_cost))
            return false;
        failed = -self->reached_by_best < cost ? failed : cost - step;
    }
    return true;
}
