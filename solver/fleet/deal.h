/* For a fleet of a few jobs: the one-card planner takes every set of them on every type of card,
 * and a dynamic programme deals the sets out. Where no job has a rate, that covers every plan. */
#ifndef GP_FLEET_DEAL_H
#define GP_FLEET_DEAL_H

#include "solver/fleet/piece.h"
#include "solver/options.h"

/* `plan` is evaluated, or has no GPUs. It is replaced if a deal is better for the goal, and its
 * bound is tightened where the goal is the workload's own. Services are dealt in the pieces that it
 * gives them. A fleet that is too large is left as it is, and one that is proven too small for its
 * jobs is GP_INFEASIBLE. */
bool gp_deal_jobs(gp_ctx *ctx, const gp_card_goal *goal, const gp_solve_options *options,
                  gp_plan *plan);

#endif
