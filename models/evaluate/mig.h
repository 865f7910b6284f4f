/* Placing MIG instances in one GPU's memory slots. The search is complete and has no budget, so a
 * refusal is a proof. */
#ifndef GP_EVALUATE_MIG_H
#define GP_EVALUATE_MIG_H

#include "models/core/device.h"

typedef struct {
    const gp_mig_profile *profile;
    int start; /* its first slot; -1 to have one chosen */
} gp_mig_instance;

/* Gives a start to each instance that has none, and keeps those that have one. If they cannot all
 * be placed, or the fixed ones are not legal, it changes nothing and is false. */
bool gp_mig_fit(gp_mig_instance *instances, int count);

/* The same, but a refusal is GP_INFEASIBLE with the cause: the illegal start, the overlap, or the
 * fewest fixed instances that stand in the way. With every start fixed, it checks a layout. */
bool gp_mig_place(gp_ctx *ctx, gp_mig_instance *instances, int count);

#endif
