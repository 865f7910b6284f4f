/* The entry to the planner for one card under pin, green or mps. It chooses sizes, batches, SMs and
 * clocks, and bisects on the level for the fairness objective. */
#ifndef GP_SOLVER_GPU_PARTITION_H
#define GP_SOLVER_GPU_PARTITION_H

#include "models/evaluate/model.h"
#include "solver/options.h"

/* Fills in the plan's decisions and its bound. GP_INFEASIBLE is proven, and names the conflict and
 * its cure; GP_OUT_OF_TIME means that the search ended with neither a plan nor a proof. With no
 * deadline the search ends on a count of its work, so the same input gives the same plan. */
bool gp_partition_solve(gp_ctx *ctx, const gp_model *model, const gp_solve_options *options,
                        gp_plan *plan);

/* In steps of work, of about a nanosecond: a few milliseconds for a quick plan, and a second or two
 * for a proof. */
#define GP_QUICK_EFFORT 4e6
#define GP_FULL_EFFORT 1.5e9

typedef struct {
    bool found, refuted; /* neither, if the effort was too little to tell */
    double work;
    double score; /* of the plan: more is better, under any objective */
} gp_attempt;

/* The same search with a set effort, for callers that try many cards. Finding no plan is no
 * failure, and is not explained. */
bool gp_partition_attempt(gp_ctx *ctx, const gp_model *model, const gp_solve_options *options,
                          double effort, gp_plan *plan, gp_attempt *attempt);

/* The model that the `ilp` solver gives to GLPK, in CPLEX LP format; NULL on failure. */
char *gp_partition_lp_text(gp_ctx *ctx, const gp_model *model);

#endif
