/* Branch and bound over the jobs' candidates and the card's total pressure. */
#ifndef GP_SOLVER_GPU_BRANCH_TREE_H
#define GP_SOLVER_GPU_BRANCH_TREE_H

#include "solver/gpu/candidates/candidates.h"

/* Searches the candidates up to this kind until the gap is closed or the search is spent. No plan
 * made of them scores above `bound`, which is -INFINITY if there is none. */
bool gp_tree_search(gp_subproblem *subproblem, gp_search *search, gp_candidate_kind kind,
                    double *bound);

#endif
