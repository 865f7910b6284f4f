/* The planner for a card whose jobs may share SMs. */
#ifndef GP_SOLVER_GPU_COLOCATE_SHARING_H
#define GP_SOLVER_GPU_COLOCATE_SHARING_H

#include "models/evaluate/model.h"
#include "solver/options.h"

/* Whether the workload asks for it, and at least two of its jobs have the figures for it. */
bool gp_sharing_applies(const gp_model *model);

/* As gp_partition_solve, whose plan it keeps unless sharing is predicted to beat it. The bound
 * holds for plans that share too. */
bool gp_sharing_solve(gp_ctx *ctx, const gp_model *model, const gp_solve_options *options,
                      gp_plan *plan);

#endif
