/* From the relaxation's picks to real plans. */
#ifndef GP_SOLVER_GPU_PRIMAL_RECOVERY_H
#define GP_SOLVER_GPU_PRIMAL_RECOVERY_H

#include "solver/gpu/lagrangian/relaxation.h"
#include "solver/gpu/primal/sm_assignment.h"

typedef struct {
    const gp_space *space;
    gp_search *search;
    gp_solution draft; /* the last one tried */
    gp_assigner assigner;
    double persistence; /* the work that a longer search for SMs may take */
    double hope;        /* a bound on the score of the picks */
    double *sums;       /* by tenant or by job */
    int *counts;
    int *group_first, *group_ranks; /* each group's ranks */
} gp_realiser;

bool gp_realiser_make(gp_ctx *ctx, const gp_space *space, gp_search *search, gp_realiser *realiser);

/* Finds SMs and clocks for one pick a job, and offers the result to the search. False if no draft
 * could be made of them. */
bool gp_realise(gp_realiser *realiser, const gp_pick *picks);

/* Sets the groups' steps in the realiser's draft, whose SMs are dealt, for the best score within
 * the picks' least clocks and this much power. */
void gp_tune_clocks(gp_realiser *realiser, const gp_pick *picks, double power_w);

/* Offers every bundle, placement and setting of clocks that the picks stand for. True if that
 * settles them; false if there are too many. */
bool gp_try_everything(gp_realiser *realiser, const gp_pick *picks);

#endif
