/* Turns one card's gauges into tracks of a timeline, and keeps the metrics file up to date. */
#ifndef GP_CONTROL_RECORDER_H
#define GP_CONTROL_RECORDER_H

#include "models/core/timeline.h"
#include "src/control/controller.h"

#define GP_DEFAULT_WINDOW_SECONDS 0.5

typedef struct {
    bool adapt;
    bool lacks_latencies;           /* the gauges count no late requests */
    double window;                  /* seconds */
    double tolerance;               /* the fraction by which a window may miss a limit */
    const char *timeline, *metrics; /* paths; either may be NULL */
} gp_watch_options;

typedef struct gp_recorder gp_recorder;

/* Adds the card's tracks to the timeline, in the memory of `ctx`. The controller is NULL where the
 * plan stays as it is. */
gp_recorder *gp_recorder_open(gp_ctx *ctx, const gp_model *model, const gp_plan_gpu *gpu,
                              const gp_controller *controller, const gp_watch_options *options,
                              gp_timeline *timeline);

/* Call it before each of the controller's steps, and once more with `last`. */
bool gp_recorder_note(gp_ctx *ctx, gp_recorder *recorder, double now, const gp_gauge *gauges,
                      bool last);

/* Writes the files that the options name. */
bool gp_store_timeline(gp_ctx *ctx, const gp_watch_options *options, const gp_timeline *timeline);

#endif
