/* Deals SMs of unequal clocks to jobs whose counts are settled. */
#ifndef GP_SOLVER_GPU_PRIMAL_SM_ASSIGNMENT_H
#define GP_SOLVER_GPU_PRIMAL_SM_ASSIGNMENT_H

#include "solver/gpu/candidates/sms_by_clock.h"

#include <stdint.h>

typedef struct {
    int sms;
    gp_worth worth;
    double least_mhz;  /* the mean clock that its limits need */
    double wanted_mhz; /* orders the first deal */

    /* Results. */
    int *ranks; /* ascending */
    double mhz;

    double fine;   /* for each summed MHz that it is short */
    bool restless; /* a swap might now suit it */
} gp_claim;

/* In summed MHz, like all transfers between claims. */
static inline double gp_claim_surplus(const gp_claim *claim)
{
    return claim->sms * (claim->mhz - claim->least_mhz);
}

static inline bool gp_claim_is_short(const gp_claim *claim)
{
    return claim->mhz < claim->least_mhz * (1 - 1e-12);
}

/* `given` and `taken` are places in the two claims' ranks. */
void gp_claims_swap(const double *mhz, gp_claim *a, int given, gp_claim *b, int taken);

typedef struct {
    const gp_ladder *ladder;
    gp_claim *claims, **order;
    int count;
    int *ranks, *best_ranks;
    uint64_t random;
} gp_assigner;

bool gp_assigner_make(gp_ctx *ctx, const gp_ladder *ladder, int count, gp_assigner *assigner);

/* Whether the least clocks could all be met if SMs could be divided. */
bool gp_assign_is_possible(gp_assigner *assigner);
/* Gives each claim a window of ranks, the fastest to those that want the most. */
void gp_assign_deal(gp_assigner *assigner);
/* Swaps SMs between claims to meet the least clocks, and then to raise the total worth. Gives the
 * work that it took, in steps of about a nanosecond. */
double gp_assign_improve(gp_assigner *assigner);
/* Searches on from there, until the least clocks are met with `enough` worth, or for this much
 * work. Gives the work done. */
double gp_assign_oscillate(gp_assigner *assigner, double enough, double work_limit);

#endif
