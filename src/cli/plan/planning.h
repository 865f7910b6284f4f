/* What the commands that plan have in common. */
#ifndef GP_CLI_PLAN_PLANNING_H
#define GP_CLI_PLAN_PLANNING_H

#include "solver/solve.h"
#include "src/cli/command.h"
#include "src/format/report/changes.h"

/* For options with the members `gp_solve_options solve` and `double time_limit_s`. */
#define GP_SOLVE_OPTIONS(type)                                                                     \
    GP_FIELD(type, solve.solver, "solver", CHOICE, .help = "How to search",                        \
             .choices = gp_solver_names),                                                          \
        GP_FIELD(type, time_limit_s, "time-limit", REAL, .help = "Stop with the best plan so far", \
                 .positive = true, .placeholder = "S"),                                            \
        GP_FIELD(type, solve.gap, "gap", REAL, .help = "Stop once proven this near the best",      \
                 .max = 1, .absent = GP_DEFAULT_GAP, .placeholder = "G")

/* With the deadline, and stopped by an interrupt. */
gp_solve_options gp_timed_search(const gp_invocation *call, gp_solve_options options,
                                 double time_limit_s);

typedef struct {
    const char *from;
    gp_replan_request request;
} gp_replan_choice;

/* For options with a member `gp_replan_choice replan`. */
#define GP_REPLAN_OPTIONS(type)                                                                    \
    GP_FIELD(type, replan.from, "from", PATH,                                                      \
             .help = "Change this running plan as little as possible", .placeholder = "PLAN",      \
             .may_name_file = true),                                                               \
        GP_FIELD(type, replan.request.within, "within", REAL,                                      \
                 .help = "How much worse than the best plan that may be, as a fraction",           \
                 .absent = -1, .placeholder = "F"),                                                \
        GP_FIELD(type, replan.request.lost, "lost", IDS,                                           \
                 .help = "Do without the GPUs with these indices", .placeholder = "LIST")

/* `changes` is NULL unless a running plan was chosen. */
bool gp_plan_as_chosen(gp_ctx *ctx, const gp_model *model, const gp_replan_choice *choice,
                       const gp_solve_options *options, gp_plan *plan, const gp_changes **changes);

/* The path of a plan in a folder, which is made if it is missing. */
const char *gp_plan_path_in(gp_ctx *ctx, const char *folder, const char *stem);

#endif
