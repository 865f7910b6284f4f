/* Why a workload has no plan, and the smallest change that gives it one. */
#ifndef GP_FLEET_SHORTAGE_H
#define GP_FLEET_SHORTAGE_H

#include "solver/fleet/menu.h"

/* Why the job cannot run on the type, with the best that it could reach there. "" if it can. */
const char *gp_job_obstacle(gp_ctx *ctx, const gp_fleet_menu *menu, int job, int type);

/* For a menu that is proven to have no plan: records GP_INFEASIBLE, and returns false. */
bool gp_explain_shortage(gp_ctx *ctx, const gp_fleet_menu *menu, const gp_solve_options *options);

/* The same failure, where the cure is known to be this many more cards of the type; 0 if none is
 * known. */
bool gp_fail_for_want_of(gp_ctx *ctx, const gp_workload *workload, gp_idset lost, int type,
                         int more);

#endif
