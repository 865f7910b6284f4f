/* Seeded random changes to a packing, for a local search to keep or undo. */
#ifndef GP_SOLVER_FLEET_PACKING_RUIN_RECREATE_H
#define GP_SOLVER_FLEET_PACKING_RUIN_RECREATE_H

#include "solver/fleet/packing/packing.h"

typedef struct gp_ruin_recreate gp_ruin_recreate;
gp_ruin_recreate *gp_ruin_recreate_new(gp_ctx *ctx, gp_packing *packing, unsigned seed);
/* From 0 up to `count`. */
int gp_ruin_recreate_below(gp_ruin_recreate *search, int count);

/* Ruin and recreate: takes a few cards apart, and serves their jobs again. */
void gp_ruin_and_recreate(gp_ruin_recreate *search);

#endif
