/* Primal recovery: turns the relaxation's picks into feasible solutions, by assigning SMs and
 * clocks and repairing what falls short. */
#ifndef GP_SOLVER_GPU_PRIMAL_RECOVERY_H
#define GP_SOLVER_GPU_PRIMAL_RECOVERY_H

#include "solver/gpu/lagrangian/relaxation.h"
#include "solver/gpu/primal/sm_assignment.h"

typedef struct {
    const gp_subproblem *subproblem;
    gp_search *search;
    gp_solution solution; /* the last one tried */
    gp_assigner assigner;
    double oscillation_work; /* the work that strategic oscillation may take */
    double bound;            /* a bound on the score of the picks */
    double *sums;            /* by co-runner or by job */
    int *counts;
    int *group_first, *group_ranks; /* each group's ranks */
} gp_recovery;

bool gp_recovery_make(gp_ctx *ctx, const gp_subproblem *subproblem, gp_search *search,
                      gp_recovery *recovery);

/* Finds SMs and clocks for one pick a job, and submits the result to the search. False if no
 * solution could be made of them. */
bool gp_recover(gp_recovery *recovery, const gp_pick *picks);

/* Sets the groups' steps in the recovery's solution, whose SMs are assigned, for the best score
 * within the picks' least clocks and this much power. */
void gp_tune_clocks(gp_recovery *recovery, const gp_pick *picks, double power_w);

/* Submits every bundle, placement and setting of clocks that the picks stand for. True if that was
 * exhaustive; false if there are too many. */
bool gp_enumerate_leaf(gp_recovery *recovery, const gp_pick *picks);

#endif
