/* What plan and check do with traffic. */
#ifndef GP_CLI_PLAN_TRAFFIC_H
#define GP_CLI_PLAN_TRAFFIC_H

#include "src/cli/command.h"
#include "src/format/traffic/traffic_report.h"

/* Replays each job's traffic, or else the files of `other`, each [JOB=]FILE; and each job's load.
 * `drawn` is whether the view is for pictures. */
bool gp_view_traffic(gp_ctx *ctx, const gp_model *model, const gp_plan *plan, gp_texts other,
                     bool drawn, gp_traffic_view *view);
/* `path` may be NULL. */
bool gp_write_traffic_report(gp_ctx *ctx, const char *path, const gp_traffic_view *view);

/* Plans each period into the folder, and prints the schedule. */
bool gp_plan_schedule(gp_invocation *call, const gp_model *model, gp_periods_request request,
                      const gp_solve_options *options, const char *folder, const char *report);

#endif
