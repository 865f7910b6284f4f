/* Controlling an application that runs on libgpuplan-rt. */
#ifndef GP_CONTROL_FOLLOW_H
#define GP_CONTROL_FOLLOW_H

#include "src/control/recorder.h"

#include <signal.h>

typedef struct {
    const char *channel_name;
    double wait_seconds; /* for the application to appear */
    double seconds;      /* from then; 0 for as long as it runs */
    gp_watch_options watch;
    const volatile sig_atomic_t *interrupt; /* ends it as the time would */
} gp_follow_options;

/* Adds to the timeline. When it returns, the application goes back to the plan's SMs. */
bool gp_follow(gp_ctx *ctx, const gp_workload *workload, const gp_plan_gpu *gpu,
               const gp_follow_options *options, gp_timeline *timeline);

#endif
