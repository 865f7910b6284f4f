/* Kernels that run side by side on one back end, and are measured in shared windows. */
#ifndef GP_EXECUTOR_KERNELS_H
#define GP_EXECUTOR_KERNELS_H

#include "src/backend/backend.h"
#include "src/executor/service.h"

#include <signal.h>

typedef struct {
    gp_launch_spec launch; /* on_demand follows from the load */
    gp_share share;
    gp_load_trace load;  /* with no steps, it always has work */
    unsigned seed;       /* of its arrivals */
    double late_seconds; /* after which its gauge counts a request as late; 0 for never */
    gp_links links;
} gp_kernel_job;

typedef struct {
    gp_backend *backend;
    gp_session *session;                    /* assign through it to move SMs between windows */
    const volatile sig_atomic_t *interrupt; /* may be set, and then fails an advance */
    bool polls_passes; /* the back end does not say when a pass ends, so it is watched for */
    bool running;
    int count;
    const gp_kernel_job *jobs; /* as they were opened */
    struct gp_kernel_state *states;
    gp_progress *progress;
    double rewound, observed; /* when the first window opened, and when `progress` held */
    /* Of the window under way. */
    double opened, sampled, joules;
    bool throttled;
} gp_kernels;

typedef struct {
    double seconds;
    double power_w; /* idle included; NAN if it cannot be read */
    bool throttled;
} gp_kernels_window;

/* Loads the kernels and assigns their shares. Of `spec`, the jobs are left to this call. It all
 * ends when `ctx` closes. */
gp_kernels *gp_kernels_open(gp_ctx *ctx, gp_backend *backend, gp_session_spec spec,
                            const gp_kernel_job *jobs, int count);

/* Starts them all, and runs for at least `seconds` and until each has warmed up with one pass. The
 * first window opens then, and load traces play from that moment. */
bool gp_kernels_start(gp_ctx *ctx, gp_kernels *kernels, double seconds);
/* Starts them with no warm-up, for passes so long that one is worth timing by itself: stop, and
 * then read. */
bool gp_kernels_start_cold(gp_ctx *ctx, gp_kernels *kernels);
/* Whether each had ended a pass, as of the last advance. */
bool gp_kernels_are_warm(const gp_kernels *kernels);
/* Opens a new first window, for a caller whose other jobs took longer to warm up. */
bool gp_kernels_rewind(gp_ctx *ctx, gp_kernels *kernels);
bool gp_kernels_advance(gp_ctx *ctx, gp_kernels *kernels, double seconds);
/* Each job's totals since the first window opened, as of the last advance, whose time it gives. */
double gp_kernels_gauge(gp_kernels *kernels, gp_gauge *gauges);
/* When the job's next request is due; INFINITY if it is not offered any. */
double gp_kernels_next_arrival(const gp_kernels *kernels, int job);
/* Ends the window and opens the next. A job that always has work is timed over the whole passes
 * that ended in the window, and all run on until it has one. There is a reading for each job;
 * `window` may be NULL. */
bool gp_kernels_read(gp_ctx *ctx, gp_kernels *kernels, gp_service_progress *readings,
                     gp_kernels_window *window);
/* Fails unless every block ran once and in its place. `proofs` may be NULL. */
bool gp_kernels_stop(gp_ctx *ctx, gp_kernels *kernels, gp_proof *proofs);
/* Once they have stopped: fails unless every kernel's output is right. */
bool gp_kernels_check(gp_ctx *ctx, gp_kernels *kernels);

/* All of the above, for one window. */
bool gp_kernels_measure(gp_ctx *ctx, gp_backend *backend, gp_sharing sharing,
                        const gp_kernel_job *jobs, int count, double seconds,
                        gp_service_progress *readings);

#endif
