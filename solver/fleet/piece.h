/* One card's worth of a fleet, as a problem for the one-card planner, which sees what a menu
 * cannot: contention, each SM's clock, and clocks that are set apart. */
#ifndef GP_FLEET_PIECE_H
#define GP_FLEET_PIECE_H

#include "models/predict/model.h"

/* A job with no rate, or the part of a job's rate that one card takes. */
typedef struct {
    int job;
    double rate;
} gp_piece;

/* Appends the card's pieces, one for each of its jobs. */
bool gp_list_pieces(gp_ctx *ctx, const gp_model *fleet, const gp_plan_gpu *gpu, gp_piece **pieces,
                    int *count);

typedef struct {
    const gp_model *fleet;
    gp_objective objective;
    double level; /* of share over weight, which no job may fall below */
} gp_card_goal;

/* Each piece's job must have a profile for the type. Pieces of one job are joined. */
const gp_model *gp_card_problem(gp_ctx *ctx, const gp_card_goal *goal, int type,
                                const gp_piece *pieces, int count);

#endif
