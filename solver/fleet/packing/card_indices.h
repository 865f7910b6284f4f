/* Which of the workload's cards a packing's bins become. */
#ifndef GP_SOLVER_FLEET_PACKING_CARD_INDICES_H
#define GP_SOLVER_FLEET_PACKING_CARD_INDICES_H

#include "solver/fleet/packing/packing.h"

typedef struct {
    int index;
    const gp_bin *bin;
} gp_numbered_card;

/* The cards of the bins that have replicas, by ascending index. A bin that stands for running cards
 * keeps theirs. Others take `reserved` cards only where their node has no other, and never lost
 * ones. */
gp_numbered_card *gp_number_cards(gp_ctx *ctx, const gp_packing *packing, gp_idset reserved,
                                  int *count);

#endif
