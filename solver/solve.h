/* From a workload's model to a checked plan, through the solver that fits its shape. */
#ifndef GP_SOLVER_SOLVE_H
#define GP_SOLVER_SOLVE_H

#include "models/evaluate/model.h"
#include "solver/options.h"

/* Whether the workload is one card that is divided by counts, rather than a fleet or slots. */
bool gp_is_one_card(const gp_model *model);

bool gp_solve(gp_ctx *ctx, const gp_model *model, const gp_solve_options *options, gp_plan *plan);

/* Gives a solver's decisions and bound their figures, status and inputs, and checks them. A plan
 * that fails the check is a fault of ours, and is never handed on. */
bool gp_finish_plan(gp_ctx *ctx, const gp_model *model, const gp_solve_options *options,
                    gp_plan *plan);

#endif
