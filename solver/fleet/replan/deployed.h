/* The plan that runs now, in the terms of a changed workload and of its covering. */
#ifndef GP_SOLVER_FLEET_REPLAN_DEPLOYED_H
#define GP_SOLVER_FLEET_REPLAN_DEPLOYED_H

#include "solver/fleet/master/pool_milp.h"
#include "solver/fleet/packing/packing.h"
#include "solver/fleet/replan/steps.h"

/* Puts the running replicas of the workload's jobs into the request. */
bool gp_list_deployed(gp_ctx *ctx, const gp_model *model, const gp_deployed_plan *running,
                      gp_covering_request *request);

/* One for each of running->gpus. */
gp_deployed_card *gp_deployed_cards(gp_ctx *ctx, const gp_covering *covering,
                                    const gp_deployed_plan *running);

/* Ties each bin to the running card that it changes least, marks the replicas that stay, and
 * counts the changes. A bin that would have a card drained goes to an idle card if there is one, so
 * that its replicas can start before the old ones stop. */
bool gp_match_cards(gp_packing *packing, const gp_deployed_card *cards, int count, int *changes);

#endif
