/* The neighbourhood of an assignment: random changes to one card or two. */
#ifndef GP_FLEET_MOVES_H
#define GP_FLEET_MOVES_H

#include "solver/fleet/search/assignment.h"

#include <gsl/gsl_rng.h>

typedef struct {
    gp_evaluator *evaluator;
    gsl_rng *random;
    /* The result: these cards would become these configurations, which are evaluated. */
    int indices[2];
    gp_configuration cards[2];
    int count;
} gp_neighbour;

bool gp_neighbour_make(gp_ctx *ctx, gp_evaluator *evaluator, int seed, gp_neighbour *neighbour);

/* Draws a change that involves this card. False if the one that it drew cannot be made. */
bool gp_draw_neighbour(gp_neighbour *neighbour, const gp_assignment *assignment, int index);

#endif
