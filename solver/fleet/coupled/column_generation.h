/* Column generation over whole configurations, for a coupled fleet. Local search prices them until
 * the master's duals converge. Branch and bound then proves those duals, and dives turn the
 * master's solution into plans. These are the steps that score_bound.c and level_bound.c put in
 * order. */
#ifndef GP_FLEET_COUPLED_COLUMN_GENERATION_H
#define GP_FLEET_COUPLED_COLUMN_GENERATION_H

#include "solver/fleet/coupled/restricted_master.h"
#include "solver/fleet/coupled/state.h"
#include "solver/fleet/pricing/exact_pricing.h"

/* Rounds of local search: from guessed duals, and after a proof or a dive has added columns. */
enum { GP_FIRST_ROUNDS = 12, GP_LATER_ROUNDS = 3 };
/* With the same duals; each starts with another column. */
#define GP_DIVES_IN_A_ROW 4

/* It must not be moved once it is started. */
typedef struct {
    gp_ctx *ctx;
    gp_coupled_search *search;
    gp_restricted_master master;
    gp_exact_pricer *exact;
    gp_assignment start;
    double work, other_work; /* the limit; and what exact pricing and annealing have done */
    double diving_work;
    int dives;
} gp_column_generator;

/* Seeds the master with an assignment's cards, which need not hold, and converges its duals. */
bool gp_start_generator(gp_ctx *ctx, gp_coupled_search *search, gp_fleet_goal goal,
                        const gp_assignment *start, gp_column_generator *self);

double gp_work_left(const gp_column_generator *self);
bool gp_generator_goes_on(const gp_column_generator *self);

/* The master's demand for cards in use; 0 for any number. */
static inline double *gp_cards_demanded(const gp_column_generator *self)
{
    return &self->master.pool.demands[gp_count_row(&self->master.pool)];
}

/* The bound that the duals would give, if no card had more than this profit. */
bool gp_bound_at_cutoff(const gp_column_generator *self, double cutoff, double *bound);
/* Raises the cutoff as far as still gives the bound. */
bool gp_loosen_cutoff(const gp_column_generator *self, double bound, double *cutoff);

bool gp_prove_cutoff(gp_column_generator *self, gp_pricing_request request,
                     gp_pricing_result *result);
/* The tolerance for which the work that is left should do, over that of the last proof. */
double gp_affordable_tolerance(const gp_column_generator *self, const gp_pricing_result *last);

/* A dive would leave parts of services that fill no replica, and knows nothing of nodes. */
bool gp_dives_apply(const gp_workload *workload);
/* Whether they apply, and have used less than this part of their work. */
bool gp_may_dive(const gp_column_generator *self, double part);
/* Keeps the plan if it is the best, and adds its cards to the pool. */
bool gp_dive_for_plan(gp_column_generator *self);

#endif
