/* Solves a subproblem with GLPK, as a mixed-integer programme over the same candidates and
 * estimates as branch and bound, and exports that programme. */
#ifndef GP_SOLVER_GPU_MILP_ILP_H
#define GP_SOLVER_GPU_MILP_ILP_H

#include "solver/gpu/lagrangian/relaxation.h"
#include "solver/lp/milp.h"

/* Like gp_tree_search. Contention and tuned clocks are not linear, and for those it solves a
 * relaxation. */
bool gp_ilp_search(gp_subproblem *subproblem, gp_search *search, gp_candidate_kind kind,
                   double *bound);

/* Whether the programme's answers are plans as they stand. */
bool gp_ilp_is_exact(const gp_subproblem *subproblem, gp_candidate_kind kind);

typedef struct {
    /* Set by the caller. */
    gp_milp *milp;
    gp_relaxation *relaxation;
    bool counts_replicas; /* a rate job has a whole number of each setting, in place of bundles */
    double objective;     /* what multiplies the score in the objective */
    bool fairness;        /* the objective is the least share / weight instead */
    int selector;         /* a binary column that switches all of this on, or -1 */
    /* If not 0, a candidate with no more sets of SMs than this has them listed. The relaxation must
     * have its marginals, and plans that score under the cutoff are left out. */
    int most_patterns;
    double cutoff;

    /* The columns. */
    int *picked;   /* by open candidate: a binary, followed by a weight for each of its clocks */
    int *replicas; /* by job: a count and a rate for each single, in turn; or -1 */
    int *held;     /* by job: how many SMs it has of each clock, fastest first */

    int units_row, score_row, use_rows[GP_USES], first_clock_row, level;
} gp_ilp;

/* Adds the open candidates to the programme. */
bool gp_ilp_build(gp_ctx *ctx, gp_ilp *ilp);

#endif
