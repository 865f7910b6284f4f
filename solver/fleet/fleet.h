/* Planning many cards, of several types, and MIG instances. docs/fleets.md describes the method. */
#ifndef GP_FLEET_FLEET_H
#define GP_FLEET_FLEET_H

#include "models/evaluate/model.h"
#include "solver/options.h"

/* Fills in the plan's decisions and its bound, without the `lost` cards. The bound still covers
 * plans that use them. GP_INFEASIBLE is proven, and names the cure; a search that ends with neither
 * a plan nor a proof is GP_OUT_OF_TIME. */
bool gp_fleet_solve(gp_ctx *ctx, const gp_model *model, gp_idset lost,
                    const gp_solve_options *options, gp_plan *plan);

/* Whether a card's jobs affect each other's speed, which the covering model cannot see. */
bool gp_is_coupled(const gp_model *model);

/* Whether the covering model takes no more than about a second to make. */
bool gp_covering_is_quick(const gp_model *model);

/* A bound alone, for a workload that is known to have a plan. It takes no time limit. */
bool gp_fleet_bound(gp_ctx *ctx, const gp_model *model, double *bound);

#endif
