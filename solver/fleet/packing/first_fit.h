/* Building and improving packings. */
#ifndef GP_SOLVER_FLEET_PACKING_FIRST_FIT_H
#define GP_SOLVER_FLEET_PACKING_FIRST_FIT_H

#include "solver/fleet/packing/packing.h"

/* Cuts the solution's cards and puts its replicas on them, largest first. Those that find no
 * place go on further cards, or are left out. `pool_cards`, which may be NULL, gives each pool's
 * `old`. */
gp_packing *gp_pack_solution(gp_ctx *ctx, const gp_covering *covering, const double *prices,
                             const gp_master_solution *solution,
                             const gp_plan_gpu *const *pool_cards);

/* Spends the bin's free space on whichever jobs with no rate lower the cost most. */
void gp_grow_bin(gp_packing *packing, gp_bin *bin);

/* Shakes the packing, and keeps each result unless it is worse. It ends once no job is short and
 * the cost is `enough`, or after `patience` tries in a row have gained nothing. */
bool gp_improve(gp_packing *packing, double enough, int patience, unsigned seed,
                const gp_solve_options *options);

/* Serves each job with fewer replicas wherever the same cards allow it. */
bool gp_merge_replicas(gp_packing *packing);

/* Gives the space left on the cards in use to the jobs with the least headroom: by enlarging
 * their replicas, and with `add_replicas` by starting more. */
bool gp_spread_headroom(gp_packing *packing, bool add_replicas);

#endif
