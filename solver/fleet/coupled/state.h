/* The state of a coupled fleet's search, and the steps that its parts share: applying
 * a proof, fitting the jobs, and keeping the best assignment. */
#ifndef GP_FLEET_COUPLED_STATE_H
#define GP_FLEET_COUPLED_STATE_H

#include "solver/fleet/master/node_master.h"
#include "solver/fleet/master/pooled_master.h"
#include "solver/fleet/search/annealing.h"

/* Of annealing's work: what each try at fitting the jobs on so many cards gets. */
#define GP_FITTING_PART 0.4

typedef struct {
    gp_ctx *ctx;
    gp_inventory *inventory; /* a copy, whose counts may be changed */
    const gp_solve_options *options;
    gp_objective objective;
    gp_pooled_master *master;
    gp_fractional_solution solution; /* the last of any master */
    double pooled_bound;             /* from the last solve of that master */
    gp_assignment best;              /* holds every limit if it has cards */
    double work;
    int seed;
    /* Scores, or levels under fairness: of the best plan, which may be the caller's, and of `best`.
     */
    double reached, reached_by_best;
    double bound;
    /* Under `energy`: for each number of cards up to the stock, the bound on plans that use so
     * many. */
    double *bounds_by_count;
    int stock;
} gp_coupled_search;

/* The highest bound that would prove the best plan, with a little of the gap to spare. */
double gp_closing_bound(const gp_coupled_search *self);
bool gp_coupled_is_finished(const gp_coupled_search *self);

/* Leaves its result in self->solution. */
bool gp_solve_pooled_master(gp_coupled_search *self, gp_fleet_goal goal, double enough);

/* Under `cost`: of the sets of nodes that are worth the jobs' prices, the one that is worth most
 * within a cost. For 0 it is the cheapest, and proven prices then make its bound hold. */
bool gp_choose_nodes(gp_ctx *ctx, const gp_coupled_search *self, const gp_price_proof *proof,
                     double most_cost, gp_node_proposal *proposal);

/* The bound that a proof gives on an objective's score, for plans with so many cards or, for 0, for
 * all. Costs and idle power come in whole cards, which makes it tighter than the Lagrangian one. */
bool gp_bound_by_proof(const gp_coupled_search *self, gp_objective objective,
                       const gp_price_proof *proof, int cards, double *bound);
/* Lowers the search's bounds by a proof for its own objective. */
bool gp_apply_proof(gp_coupled_search *self, const gp_price_proof *proof);

/* gp_anneal, with the next seed. */
bool gp_anneal_next(gp_coupled_search *self, gp_assignment *assignment, gp_annealing request,
                    double *reached);
/* Anneals until every limit holds. */
bool gp_fit_jobs(gp_coupled_search *self, gp_assignment *assignment, double work, bool *holds);
/* Takes an assignment that holds as far as annealing can, and keeps it if it is the best. */
bool gp_optimise_assignment(gp_coupled_search *self, gp_assignment *assignment, double work,
                            bool is_near);

#endif
