/* Where work runs: cuda, cpu or sim. Use a back end and its sessions from one thread at a time. */
#ifndef GP_BACKEND_BACKEND_H
#define GP_BACKEND_BACKEND_H

#include "kernels/kernel.h"
#include "models/core/device.h"

#define GP_DEFAULT_HANG_SECONDS 10

/* How a session's jobs divide the device. The last two are baselines, which ignore shares. */
typedef enum {
    GP_SHARE_PINNED,     /* persistent blocks on named SMs */
    GP_SHARE_GREEN,      /* plain launches on SMs that the back end picks */
    GP_SHARE_STREAMS,    /* plain launches, a stream for each job */
    GP_SHARE_TIME_SLICED /* plain launches, a context for each job */
} gp_sharing;

typedef struct {
    const char *name;
    const gp_kernel *kernel;
    int size;       /* 0 for the kernel's default on this back end */
    int batch;      /* of every pass, or the most that may be submitted; 0 is 1 */
    bool on_demand; /* runs only what is submitted; otherwise it repeats from start to stop */
    bool urgent;    /* takes the highest stream priority */
    bool as_graph;  /* on a GPU, plain passes that repeat are replays of a CUDA graph */
} gp_launch_spec;

typedef struct {
    gp_sharing sharing;
    const gp_launch_spec *jobs;
    int job_count;
    bool shares_sms;     /* some SM will hold blocks of two jobs */
    double hang_seconds; /* a busy job that finishes no block for this long has hung; 0 is the
                            default */
} gp_session_spec;

/* A job's row of the ownership table. */
typedef struct {
    gp_idset sms;       /* under GP_SHARE_GREEN, only the count is used */
    int blocks_per_sm;  /* the most that may be resident; 0 for as many as fit */
    const double *duty; /* for each of `sms`, the part of the time that it works; NULL for all */
    double quota;       /* the most items per second; 0 for no limit */
    double carry_over;  /* seconds of unused quota that it may catch up on */
} gp_share;

typedef struct {
    int batch;
    /* For a kernel of one step, only these blocks of the batch. A count of 0 is all of them. */
    uint32_t first_block, block_count;
} gp_submission;

/* Fixed when the session opens. */
typedef struct {
    gp_shape shape;
    int registers, shared_bytes, blocks_per_sm;
    double memory_mib;
} gp_job_facts;

/* Counted from the last start. */
typedef struct {
    double items; /* finished; a pass under way counts by its blocks where they are seen */
    /* When the last pass was seen to end. A pinned job that repeats may leave it 0 until it stops.
     */
    double finished_at;
    int launches; /* submitted and finished */
    bool busy;    /* a submitted launch is under way */
} gp_progress;

typedef struct {
    gp_u64 blocks;
    bool proven;  /* each block was counted, and ran once, on an SM that the job had been given */
    gp_idset sms; /* where they ran; under GP_SHARE_GREEN, the SMs granted; else may be empty */
    int unfilled_slots; /* the most of its block slots that launches at any time failed to fill */
} gp_proof;

/* NAN where unknown. */
typedef struct {
    double power_w, sm_mhz;
    bool throttled;
} gp_telemetry;

typedef struct gp_backend gp_backend;
typedef struct gp_session gp_session;

/* start and stop may alternate any number of times, with new shares between. A failure names the
 * job, and leaves the session fit only to be closed. */
struct gp_session {
    const gp_job_facts *facts; /* one for each job */

    /* Under GP_SHARE_PINNED this also works in mid-run, where SMs move at block boundaries. A job
     * with no SMs waits. */
    bool (*assign)(gp_ctx *ctx, gp_session *session, int job, const gp_share *share);
    /* Admits every job, then lets them all begin at once. */
    bool (*start)(gp_ctx *ctx, gp_session *session);
    /* Begins one pass of an on-demand job that is not busy. */
    bool (*submit)(gp_ctx *ctx, gp_session *session, int job, gp_submission work);
    /* Keeps the jobs going until `until` on the back end's clock, or until a submitted launch ends.
     * Spend all of a run's time in here. A hung or crashed job is GP_SYSTEM_FAILED. */
    bool (*wait)(gp_ctx *ctx, gp_session *session, double until);
    /* Reads every job's counters, and the time at which they held. */
    bool (*progress)(gp_ctx *ctx, gp_session *session, gp_progress *jobs, double *at);
    /* Lets each pass under way end. A block that was lost, repeated or run on a wrong SM is
     * GP_CHECK_FAILED. `jobs` may be NULL. */
    bool (*stop)(gp_ctx *ctx, gp_session *session, gp_proof *jobs);
    /* While stopped: runs the kernel's check on every item that has been computed. */
    bool (*check)(gp_ctx *ctx, gp_session *session, int job);
    /* While stopped: copies out one of the first item's buffers. */
    bool (*read)(gp_ctx *ctx, gp_session *session, int job, int buffer, void *bytes);
};

struct gp_backend {
    const char *name;
    /* What is known without measuring: its names, SM ids, nominal clocks, limits and green sizes.
     */
    const gp_device *device;

    double (*now)(gp_backend *backend); /* seconds; simulated on sim */
    /* The device with its clocks, topology and MIG profiles measured, and finished. Bandwidth is
     * for the caller to measure, by running gp_stream_probe. */
    gp_device *(*probe)(gp_ctx *ctx, gp_backend *backend);
    gp_telemetry (*telemetry)(gp_backend *backend);
    /* NULL on real hardware. 0 MHz restores the top clock. */
    bool (*set_clock)(gp_ctx *ctx, gp_backend *backend, gp_idset sms, double mhz);
    /* Loads, allocates and fills everything. The session ends, even in mid-run, when `ctx` closes,
     * which must be before the back end's own context does. One session at a time. */
    gp_session *(*open)(gp_ctx *ctx, gp_backend *backend, const gp_session_spec *spec);
};

/* Each lasts until `ctx` closes. With no usable GPU, the error names the other back ends. */
gp_backend *gp_cuda_open(gp_ctx *ctx, int ordinal);
/* The SMs are the cores that this process may use, and their ids the system's. */
gp_backend *gp_cpu_open(gp_ctx *ctx);
/* The first GPU's names and totals. It launches nothing, so it works however busy the GPU is, and
 * without a context however full. On failure, `absent` tells a machine with no CUDA from one whose
 * CUDA is at fault. */
const gp_device *gp_cuda_identify(gp_ctx *ctx, bool with_context, bool *absent);

#endif
