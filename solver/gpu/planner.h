/* Runs branch and bound and the MILP for one goal at a time, at each of the card's clock steps, in
 * rounds of growing work. */
#ifndef GP_SOLVER_GPU_PLANNER_H
#define GP_SOLVER_GPU_PLANNER_H

#include "solver/gpu/candidates/candidates.h"
#include "solver/gpu/partition.h"

/* Stands for every step that the whole card can be set to. */
#define GP_EVERY_STEP (-1)

typedef struct {
    gp_problem problem;
    gp_search search;
    int *steps; /* of the whole card, in the order to try them: the top, then coarse to fine */
    int step_count;
    double *bounds; /* for each of them */
    gp_ctx subproblem_memory;
    gp_subproblem subproblem; /* the last one used */
} gp_planner;

gp_planner *gp_planner_new(gp_ctx *ctx, const gp_model *model, const gp_solve_options *options);

/* The best solution so far stays, and counts as found if it meets the new goal. */
void gp_planner_set_goal(gp_planner *planner, gp_goal goal);

/* Makes `subproblem` the one for this step. */
bool gp_planner_use_step(gp_planner *planner, int step);

/* Searches until the gap is closed or the effort is spent; with no plan yet, until
 * `feasibility_effort` is. No plan at the step scores above `bound`, which is -INFINITY if there is
 * none. */
bool gp_planner_solve(gp_planner *planner, int step, double effort, double feasibility_effort,
                      double *bound);

/* Local search from the incumbent, whose SMs must be named, until the work runs out. */
bool gp_improve_incumbent(gp_ctx *ctx, gp_search *search);

/* Gives the incumbent's unused clocks and units to the jobs with the least headroom. */
bool gp_allocate_spare_capacity(gp_planner *planner);

/* The most jobs that the model's card could hold, however small they are. */
int gp_most_jobs(const gp_model *model);

/* Fails with GP_INFEASIBLE, saying why a model that has no plan has none. */
bool gp_explain_conflict(gp_ctx *ctx, const gp_model *model, const gp_solve_options *options);

#endif
