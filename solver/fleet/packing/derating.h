/* A covering assumes that jobs do not slow each other and that each gets the fastest SMs. This loop
 * packs it, judges the result with the full model, and tries again with more derating until every
 * limit holds. */
#ifndef GP_SOLVER_FLEET_PACKING_DERATING_H
#define GP_SOLVER_FLEET_PACKING_DERATING_H

#include "solver/fleet/packing/packing.h"

typedef struct {
    const gp_model *model;
    const gp_solve_options *options;
    gp_covering_request request; /* the loop supplies the deratings */
    gp_idset lost;               /* cards that the covering's stocks leave out */
    gp_idset reserved;           /* indices that only a bin's running card can give it */
    /* Gives a packing with no job short, or NULL for none. Round 0's covering has no derating. */
    bool (*pack)(gp_ctx *ctx, const gp_covering *covering, int round, void *state,
                 gp_packing **packing);
    void *state;
} gp_derating_loop;

/* Fills in the plan's cards. With no plan, it leaves none and is still true. */
bool gp_plan_by_derating(gp_ctx *ctx, const gp_derating_loop *loop, gp_plan *plan);

/* The covering with no derating and every card. */
gp_covering *gp_nominal_covering(gp_ctx *ctx, const gp_model *model, bool loose,
                                 const gp_solve_options *options);

#endif
