/* The least change to a deployed plan, for fleets that are coupled: the search that plans them,
 * with a penalty on each replica that starts or stops. */
#ifndef GP_FLEET_COUPLED_REVISION_H
#define GP_FLEET_COUPLED_REVISION_H

#include "models/evaluate/model.h"
#include "solver/fleet/replan/steps.h"
#include "solver/options.h"

typedef struct {
    const gp_deployed_plan *deployed;
    gp_idset lost;
    const gp_plan *best;  /* evaluated; jobs that are new start with their sizes in it */
    double allowed_value; /* the worst that is acceptable */
} gp_revision_request;

/* Fills in the plan's cards, or leaves none. */
bool gp_revise_coupled(gp_ctx *ctx, const gp_model *model, gp_revision_request request,
                       const gp_solve_options *options, gp_plan *plan);

#endif
