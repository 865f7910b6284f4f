/* Set partitioning for a fleet of a few jobs. The one-card planner prices every subset of them on
 * every type of card, and a dynamic programme chooses the subsets. Where no job has a rate, that
 * covers every plan. */
#ifndef GP_FLEET_ENUMERATION_H
#define GP_FLEET_ENUMERATION_H

#include "solver/fleet/model/card_problem.h"
#include "solver/options.h"

/* `plan` is evaluated, or has no GPUs. It is replaced by any that is better for the goal, and its
 * bound is tightened where the goal is the workload's own. Services keep the parts that it gives
 * them. A fleet that is too large is left as it is, and one that is proven too small is `refuted`.
 */
bool gp_enumerate_subsets(gp_ctx *ctx, const gp_card_goal *goal, const gp_solve_options *options,
                          gp_plan *plan, bool *refuted);

#endif
