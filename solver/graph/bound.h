/* A lower bound on the makespan. */
#ifndef GP_SOLVER_GRAPH_BOUND_H
#define GP_SOLVER_GRAPH_BOUND_H

#include "solver/graph/problem.h"

/* `effort` is roughly how many tasks and edges it may visit beyond its few fixed walks. */
bool gp_dag_bound(gp_ctx *ctx, const gp_dag *dag, double effort, double *bound);

#endif
