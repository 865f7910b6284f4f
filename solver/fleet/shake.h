/* Seeded random changes to a packing, for a local search to keep or undo. */
#ifndef GP_FLEET_SHAKE_H
#define GP_FLEET_SHAKE_H

#include "solver/fleet/packing.h"

typedef struct gp_shaker gp_shaker;
gp_shaker *gp_shaker_new(gp_ctx *ctx, gp_packing *packing, unsigned seed);
/* From 0 up to `count`. */
int gp_shaker_below(gp_shaker *shaker, int count);

/* Ruin and recreate: takes a few cards apart, and serves their jobs again. */
void gp_shake(gp_shaker *shaker);

#endif
