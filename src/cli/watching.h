/* What the commands that keep a timeline have in common. */
#ifndef GP_CLI_WATCHING_H
#define GP_CLI_WATCHING_H

#include "src/cli/command.h"
#include "src/control/recorder.h"

/* The options of a command whose `type` has a gp_watch_options named `watch`. */
/* clang-format off */
#define GP_WATCH_OPTIONS(type) \
    GP_FIELD(type, watch.timeline, "timeline", PATH, .help = "Keep each window's SMs, load and QoS, for gpuplan show"), \
    GP_FIELD(type, watch.metrics, "metrics", PATH, .help = "Keep Prometheus text metrics up to date here"), \
    GP_FIELD(type, watch.window, "window", REAL, .help = "The length of the timeline's windows", .min = 0.01, .max = 3600, .absent = GP_DEFAULT_WINDOW_SECONDS, .placeholder = "S")
/* clang-format on */

/* Refuses an output, which may be NULL, that cannot be written or that would replace the plan or
 * anything that its run reads. Inputs in the role `replaceable` may be written over. */
bool gp_check_run_output(gp_ctx *ctx, const char *output, const char *plan_path,
                         const gp_workload *workload, const char *replaceable);
/* The same for the timeline and the metrics. */
bool gp_check_watch_outputs(gp_ctx *ctx, const char *plan_path, const gp_workload *workload,
                            const gp_watch_options *watch);

#endif
