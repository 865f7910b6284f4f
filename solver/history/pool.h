/* A job history on a fixed pool of one device. As under Slurm, a job asks for one type of GPU: the
 * smallest in the pool that holds it. So each type has a queue of its own. */
#ifndef GP_SOLVER_HISTORY_POOL_H
#define GP_SOLVER_HISTORY_POOL_H

#include "models/core/history.h"
#include "models/curve/curve.h"
#include "models/queue/backfill.h"
#include "solver/fleet/model/layouts.h"

/* The search tries every set of types. No card has more than six MIG profiles. */
#define GP_MAX_GPU_TYPES 11

typedef struct {
    const char *job; /* the name of the jobs that it describes */
    const gp_profile *profile;
} gp_named_profile;

typedef struct {
    const gp_device *device;
    int gpus;
    const gp_named_profile *profiles;
    int profile_count;
    double min_share; /* of its speed on a whole GPU, that a job with a profile must keep */
} gp_batch_pool_spec;

typedef unsigned gp_type_set; /* a bit for each type */

typedef struct {
    const gp_past_job *past;
    gp_type_set fits;
    const double *slowdown; /* on each type */
} gp_pool_job;

/* The types are the device's MIG profiles from small to large, and then the whole GPU. A pool is
 * given as `cards`: how many have each of `layouts`, where layout 0 is a whole GPU. */
typedef struct {
    const gp_device *device;
    int gpus;
    gp_sizes sizes;
    gp_layouts layouts;
    int whole; /* the last type */
    gp_pool_job *jobs;
    int job_count;
    int too_large, too_large_line; /* jobs that no layout could run, and where the first one is */
} gp_batch_pool;

bool gp_batch_pool_open(gp_ctx *ctx, const gp_batch_pool_spec *spec, const gp_job_history *history,
                        gp_batch_pool *pool);

/* How many GPUs of a type the cards make, and the types of which they make any. */
int gp_type_count(const gp_batch_pool *pool, const int *cards, int type);
gp_type_set gp_types_present(const gp_batch_pool *pool, const int *cards);

static inline bool gp_asks_for(const gp_pool_job *job, gp_type_set present, int type)
{
    gp_type_set usable = job->fits & (present | 1u << type);
    return (usable & ((2u << type) - 1)) == 1u << type;
}

static inline gp_queued_job gp_queued_on(const gp_pool_job *job, int type)
{
    const gp_past_job *past = job->past;
    return (gp_queued_job){past->submit_s, past->duration_s * job->slowdown[type],
                           past->limit_s * job->slowdown[type], past->gpus};
}

/* The times are of the jobs that ran. */
typedef struct {
    int jobs, cannot_run;
    double mean_wait_s, p95_wait_s, longest_wait_s;
    double mean_added_s; /* run time, from running on less than a whole GPU */
    int type_jobs[GP_MAX_GPU_TYPES];
    double type_wait_s[GP_MAX_GPU_TYPES]; /* the mean */
} gp_pool_outcome;

/* Replays every job, and reports on those from `first_scored` on. */
bool gp_batch_pool_replay(gp_ctx *ctx, const gp_batch_pool *pool, const int *cards,
                          int first_scored, gp_pool_outcome *outcome);

#endif
