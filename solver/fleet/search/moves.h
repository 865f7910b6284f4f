/* The neighbourhood of an assignment: random changes to one card or two. */
#ifndef GP_FLEET_MOVES_H
#define GP_FLEET_MOVES_H

#include "solver/fleet/search/placement.h"

#include <gsl/gsl_rng.h>

typedef struct {
    gp_evaluator *evaluator;
    gsl_rng *random;
    gp_placement *placement;
    gp_card_change change; /* the result, which is evaluated */
} gp_neighbour;

bool gp_neighbour_make(gp_ctx *ctx, gp_evaluator *evaluator, gp_placement *placement, int seed,
                       gp_neighbour *neighbour);

/* Another card, which is empty or has this one's tenant if a few draws find such a one. */
int gp_draw_partner(gp_neighbour *neighbour, const gp_assignment *assignment, int index);

gp_fragment gp_remove_fragment(gp_configuration *card, int position);

/* Up to three fragments go from `a` to `b`, and about as many units come back. False if some
 * cannot. Both cards need room for the evaluator's most fragments. */
bool gp_exchange_fragments(gp_neighbour *self, gp_configuration *a, gp_configuration *b);
/* Sizes and evaluates a card whose fragments have changed. */
void gp_size_changed_card(gp_neighbour *self, gp_configuration *card);
/* Makes a change that sizing does not make by itself, and then sizes and evaluates the card. */
bool gp_change_one_card(gp_neighbour *self, gp_configuration *card);

/* Draws a change that involves this card. False if the one that it drew cannot be made. */
bool gp_draw_neighbour(gp_neighbour *neighbour, const gp_assignment *assignment, int index);

#endif
