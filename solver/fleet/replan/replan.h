/* A new plan for a changed workload or pool that disturbs the running one as little as it can. */
#ifndef GP_SOLVER_FLEET_REPLAN_REPLAN_H
#define GP_SOLVER_FLEET_REPLAN_REPLAN_H

#include "solver/fleet/replan/steps.h"
#include "solver/options.h"

#define GP_DEFAULT_WITHIN 0.1

typedef struct {
    const gp_plan *from; /* NULL if nothing runs */
    gp_idset lost;       /* cards of the workload that may not be used */
    /* How far the value may be from the best plan's, as a fraction of that. Negative for the
     * default, which under `cost` also allows one more GPU when something has to be started,
     * and in a cluster more where that spares a job an interruption. */
    double within;
    bool quickly; /* few changes will do, and no search is made for the fewest */
} gp_replan_request;

typedef struct {
    gp_plan plan; /* evaluated and checked */
    gp_deployed_plan running;
    gp_steps steps;
    double best_value;    /* of a plan made with no regard to what runs */
    double allowed_value; /* the worst that was acceptable */
} gp_replanned;

bool gp_replan(gp_ctx *ctx, const gp_model *model, const gp_replan_request *request,
               const gp_solve_options *options, gp_replanned *result);

#endif
