/* Tabu search on the critical path. */
#ifndef GP_SOLVER_GRAPH_TABU_H
#define GP_SOLVER_GRAPH_TABU_H

#include "solver/graph/problem.h"

/* Improves `best` in about this many visits to tasks and edges, or until its makespan is down to
 * `target`. */
bool gp_tabu_search(gp_ctx *ctx, const gp_dag *dag, const gp_solve_options *options, double visits,
                    double target, gp_timing *best);

#endif
