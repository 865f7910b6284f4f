/* One job of a pinned session. */
#ifndef GP_BACKEND_PINNED_JOB_H
#define GP_BACKEND_PINNED_JOB_H

#include "src/backend/block_audit.h"
#include "src/backend/buffers.h"

typedef struct {
    gp_launch_spec spec;
    gp_buffers buffers;
    gp_code code;
    gp_persistent_launch launch;
    gp_block_audit audit;

    gp_share share; /* the last that had SMs */
    double *duty;
    bool evicted; /* it has been given none since */

    bool running;
    gp_submission work;
    gp_progress finished;

    bool may_need_refill; /* it may have vacancies that a launch could fill */
    int fewest_vacancies, failed_launches;
    int unfilled_slots; /* the most vacancies that were given up on, since the last start */
    gp_u64 done_before;
    double moved_at;
} gp_pinned_job;

/* `job` holds its spec, and is otherwise zero. */
bool gp_job_open(gp_ctx *ctx, gp_machine *machine, gp_stream *copies, bool shares_sms,
                 gp_pinned_job *job);
bool gp_job_keep_share(gp_ctx *ctx, gp_pinned_job *job, const gp_share *share);
/* A job that is told to finish gets its last SMs back to do so. */
bool gp_job_has_sms(const gp_pinned_job *job);
/* Puts the share into the job's control block, and sends it with these two. */
bool gp_job_send_control(gp_ctx *ctx, gp_pinned_job *job, bool gate_open, bool finish);
bool gp_job_begin(gp_ctx *ctx, gp_pinned_job *job, gp_submission work);

/* These act on what the job's launch last observed. */
double gp_job_items(const gp_pinned_job *job);
/* The session's jobs are from `all` to before `end`. */
bool gp_job_refill(gp_ctx *ctx, gp_pinned_job *job, const gp_pinned_job *all,
                   const gp_pinned_job *end);
/* At least as many of its blocks as fit beside the session's workers, by threads and registers. */
gp_u64 gp_job_free_places(const gp_pinned_job *job, const gp_pinned_job *all,
                          const gp_pinned_job *end);
bool gp_job_check_progress(gp_ctx *ctx, gp_pinned_job *job, double hang_seconds);
/* Books the work of a job whose last round has ended and whose workers have left. */
bool gp_job_conclude(gp_pinned_job *job, double now);

#endif
