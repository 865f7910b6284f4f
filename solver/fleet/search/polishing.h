/* Hands each card of a plan to the one-card planner, with the jobs that it was given. That also
 * mixes fast and slow SMs, sets the clocks of groups apart, and sizes exactly under contention. */
#ifndef GP_FLEET_POLISHING_H
#define GP_FLEET_POLISHING_H

#include "solver/fleet/model/card_problem.h"
#include "solver/options.h"

/* The plan is and stays evaluated. It never gets worse, and its bound is left alone. */
bool gp_polish_cards(gp_ctx *ctx, const gp_card_goal *goal, const gp_solve_options *options,
                     gp_plan *plan);

#endif
