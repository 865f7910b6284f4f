/* The fleet solver counts a card's SMs as if all were its fastest. Where they differ, the one-card
 * planner cuts each card again among the jobs that it was given. */
#ifndef GP_FLEET_RECUT_H
#define GP_FLEET_RECUT_H

#include "solver/fleet/piece.h"
#include "solver/options.h"

/* The plan is and stays evaluated. It never gets worse, and its bound is left alone. */
bool gp_recut_cards(gp_ctx *ctx, const gp_card_goal *goal, const gp_solve_options *options,
                    gp_plan *plan);

#endif
