/* A linear relaxation of a fleet in which each family's cards pool their SMs, memory, power and
 * clocks, and no job slows another. Column generation over the jobs' settings solves it. It gives a
 * first bound, first prices and a solution to round. */
#ifndef GP_FLEET_POOLED_MASTER_H
#define GP_FLEET_POOLED_MASTER_H

#include "solver/fleet/master/fractional_solution.h"
#include "solver/fleet/model/goal.h"
#include "solver/options.h"

/* Each solve starts from the last one's prices. */
typedef struct gp_pooled_master gp_pooled_master;

gp_pooled_master *gp_pooled_master_new(gp_ctx *ctx, const gp_inventory *inventory,
                                       const gp_solve_options *options);

/* The solution lasts as long as the master's context. No plan scores more than `bound`. With no
 * objective, that is about the fraction of the cards that can be spared, and one that is negative
 * proves that there is no plan. A bound as low as `enough` ends the work. */
bool gp_pooled_master_solve(gp_pooled_master *master, gp_fleet_goal goal, double enough,
                            gp_fractional_solution *solution, double *bound);

#endif
