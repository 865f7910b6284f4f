/* How far history can be trusted: a plan is made from its first half and replayed on the second. */
#ifndef GP_SOLVER_TRAFFIC_HOLDOUT_H
#define GP_SOLVER_TRAFFIC_HOLDOUT_H

#include "models/traffic/replay.h"
#include "solver/options.h"

typedef struct {
    gp_replay replay; /* of the second halves; no windows if the history is too short to split */
    /* For each job, the headroom to offer: what its own second half needed, and no less than what
     * 99% of all the services' windows did. */
    double *headroom;
    double value_with_headroom; /* of a plan for all of the history; 0 if none was found */
    bool is_under_two_days;
} gp_holdout;

/* `plan` is the model's own, for all of the history. */
bool gp_hold_out(gp_ctx *ctx, const gp_model *model, const gp_plan *plan,
                 const gp_solve_options *options, gp_holdout *holdout);

#endif
