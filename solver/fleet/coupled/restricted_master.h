/* Runs column generation with heuristic pricing: alternates between the smoothed master and local
 * search. Also reads the master's solution, and dives from it. */
#ifndef GP_FLEET_RESTRICTED_MASTER_H
#define GP_FLEET_RESTRICTED_MASTER_H

#include "solver/fleet/pricing/heuristic_pricing.h"
#include "solver/options.h"

/* The master's temperatures, in cards' scores: for duals that are only guessed, for those that new
 * columns have disturbed, and at the end. The last raises its value by about 0.1%. */
#define GP_HOT 0.02
#define GP_WARM 0.004
#define GP_COLD 0.001

/* It must not be moved once it is made. */
typedef struct {
    const gp_solve_options *options;
    gp_column_pool pool;
    gp_column_search search;
    double scale;        /* the size of a card's score */
    double work;         /* annealing's, of which each round of local search gets a part */
    double solving_work; /* done so far by the master itself */
} gp_restricted_master;

/* For one whose options, scale and work are set: fills the pool with an assignment's cards, which
 * need not hold, and guesses the duals from them. */
bool gp_seed_master(gp_ctx *ctx, gp_restricted_master *master, gp_fleet_goal goal,
                    const gp_assignment *start, int seed);

/* Alternates between the master and local search, cooling to GP_COLD. */
bool gp_converge_duals(gp_restricted_master *master, double first_temperature, int rounds);

static inline double gp_master_work_done(const gp_restricted_master *master)
{
    return master->solving_work + master->search.evaluator.work;
}

/* Replaces a solution's cards and shares by the master's, with one share for each job and family.
 */
bool gp_read_master(gp_ctx *ctx, const gp_restricted_master *master,
                    gp_fractional_solution *solution);

/* A diving heuristic: fixes the columns that the master uses most, settles the rest again, and so
 * on. Starts from no cards, and may leave jobs out. After the first, each `attempt` starts with
 * another column. */
bool gp_dive(gp_restricted_master *master, int attempt, int seed, gp_assignment *assignment);

#endif
