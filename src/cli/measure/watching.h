/* What the commands that keep a timeline have in common. */
#ifndef GP_CLI_MEASURE_WATCHING_H
#define GP_CLI_MEASURE_WATCHING_H

#include "src/cli/command.h"
#include "src/control/recorder.h"

/* The options of a command whose `type` has a gp_watch_options named `watch`. */
/* clang-format off */
#define GP_WATCH_OPTIONS(type) \
    GP_FIELD(type, watch.timeline, "timeline", PATH, .help = "Keep each window's SMs, load and QoS, for gpuplan show"), \
    GP_FIELD(type, watch.metrics, "metrics", PATH, .help = "Keep Prometheus text metrics up to date here"), \
    GP_FIELD(type, watch.window, "window", REAL, .help = "The length of the timeline's windows", .min = 0.01, .max = 3600, .absent = GP_DEFAULT_WINDOW_SECONDS, .placeholder = "S")
/* clang-format on */

/* Fails now if the timeline or the metrics could not be written later. */
bool gp_check_watch_outputs(gp_ctx *ctx, const gp_watch_options *watch);

#endif
