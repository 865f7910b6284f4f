/* Assigns SMs of unequal clocks to jobs whose sizes are fixed: windows of ranks first, then
 * pairwise swaps. */
#ifndef GP_SOLVER_GPU_PRIMAL_SM_ASSIGNMENT_H
#define GP_SOLVER_GPU_PRIMAL_SM_ASSIGNMENT_H

#include "solver/gpu/candidates/sms_by_clock.h"

#include <stdint.h>

typedef struct {
    int sms;
    gp_utility utility;
    double least_mhz;  /* the mean clock that its limits need */
    double wanted_mhz; /* orders the first assignment */

    /* Results. */
    int *ranks; /* ascending */
    double mhz;

    double penalty; /* for each summed MHz that it is short */
    bool dirty;     /* a swap might now suit it */
} gp_sm_request;

/* In summed MHz, like all transfers between requests. */
static inline double gp_request_surplus(const gp_sm_request *request)
{
    return request->sms * (request->mhz - request->least_mhz);
}

static inline bool gp_request_is_short(const gp_sm_request *request)
{
    return request->mhz < request->least_mhz * (1 - 1e-12);
}

/* `given` and `taken` are places in the two requests' ranks. */
void gp_requests_swap(const double *mhz, gp_sm_request *a, int given, gp_sm_request *b, int taken);

typedef struct {
    const gp_sms_by_clock *by_clock;
    gp_sm_request *requests, **order;
    int count;
    int *ranks, *best_ranks;
    uint64_t random;
} gp_assigner;

bool gp_assigner_make(gp_ctx *ctx, const gp_sms_by_clock *by_clock, int count,
                      gp_assigner *assigner);

/* Whether the least clocks could all be met if SMs could be divided. */
bool gp_assign_is_possible(gp_assigner *assigner);
/* Gives each request a window of ranks, the fastest to those that want the most. */
void gp_assign_windows(gp_assigner *assigner);
/* Swaps SMs between requests to meet the least clocks, and then to raise the total utility. Gives
 * the work that it took, in steps of about a nanosecond. */
double gp_assign_improve(gp_assigner *assigner);
/* Strategic oscillation from there, until the least clocks are met with `enough` utility, or for
 * this much work. Gives the work done. */
double gp_assign_oscillate(gp_assigner *assigner, double enough, double work_limit);

#endif
