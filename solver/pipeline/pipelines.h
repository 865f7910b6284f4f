/* The planner for workloads with pipelines. */
#ifndef GP_SOLVER_PIPELINES_H
#define GP_SOLVER_PIPELINES_H

#include "models/evaluate/model.h"
#include "solver/options.h"

/* As gp_solve, without the GPUs whose indices are in `lost`. */
bool gp_pipelines_solve(gp_ctx *ctx, const gp_model *model, gp_idset lost,
                        const gp_solve_options *options, gp_plan *plan);

#endif
