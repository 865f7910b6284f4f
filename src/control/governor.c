/* Sets the quotas of jobs that share SMs: a deficit counter for each job with a goal, and one
 * throttle level for the card, which rises fast and falls slowly. Its constants are heuristics,
 * which no GPU has yet tested. */
#include "src/control/governor.h"

#include "models/core/number.h"

/* Long enough to hold several waves of most kernels' blocks. */
#define EPOCH_SECONDS 0.01
/* Each throttle level takes a twentieth off what a job may do beyond its goal. The first allows
 * more than was predicted, in case the prediction was low, and the highest leaves 2%. */
#define STEP_RATIO 0.95
#define FIRST_STEP 1.25
enum { HIGHEST_THROTTLE_LEVEL = 80, STEPS_WHEN_BEHIND = 3 };
/* Above the goal, but below a planned quota, which would otherwise keep a job behind for ever. */
#define GOAL_HEADROOM 1.003
/* A service is behind when its queue would take this part of its deadline to serve, and is longer
 * than the batch under way and the next. One with no p99-ms has the deadline below. */
#define QUEUE_ALARM 0.5
#define USUAL_WAITING_BATCHES 2
#define DEADLINE_SECONDS 0.25

bool gp_governor_open(gp_ctx *ctx, const gp_model *model, const gp_plan_gpu *gpu,
                      gp_governor *governor)
{
    *governor = (gp_governor){
        .gpu = gpu, .accounts = GP_NEW(ctx, struct gp_quota_account, gpu->partition_count)};
    for (int i = 0; governor->accounts && i < gpu->partition_count; i++) {
        const gp_partition *partition = &gpu->partitions[i];
        int job = gp_workload_job_index(model->workload, partition->job);
        if (job < 0)
            return gp_fail(ctx, GP_CHECK_FAILED, "the workload has no job \"%s\"", partition->job);
        double p99_ms = model->workload->jobs[job].p99_ms;
        governor->accounts[i] = (struct gp_quota_account){
            .goal = GOAL_HEADROOM * gp_goal_throughput(model, job, partition->batch),
            .deadline = p99_ms ? p99_ms / 1000 : DEADLINE_SECONDS};
    }
    return governor->accounts != NULL;
}

/* A job is behind unless its present speed would clear its debt within the carry-over. */
static bool close_epoch(struct gp_quota_account *account, const gp_partition *partition,
                        const gp_gauge *gauge, double seconds)
{
    double done = gauge->done - account->gauge.done;
    double busy = gauge->has_queue ? gauge->busy_seconds - account->gauge.busy_seconds : seconds;
    double carried = account->goal * GP_QUOTA_CARRY_SECONDS,
           owed = gauge->idle && !done ? 0 : account->goal * busy;
    account->gauge = *gauge;
    account->debt = fmin(fmax(account->debt + owed - done, -carried), carried);
    double usual = fmax(USUAL_WAITING_BATCHES * partition->batch,
                        QUEUE_ALARM * account->deadline * partition->rate);
    double projected_debt = account->debt + (owed - done) * GP_QUOTA_CARRY_SECONDS / seconds;
    bool queue_is_long = partition->rate && gp_gauge_waiting(gauge) > usual;
    return (owed > 0 && projected_debt > 0) || queue_is_long;
}

bool gp_governor_step(gp_governor *governor, double now, const gp_gauge *gauges)
{
    double seconds = now - governor->epoch_began;
    if (!gp_at_least(seconds, EPOCH_SECONDS))
        return false;
    bool behind = false;
    for (int i = 0; i < governor->gpu->partition_count; i++)
        behind |=
            close_epoch(&governor->accounts[i], &governor->gpu->partitions[i], &gauges[i], seconds);
    int was = governor->throttle_level;
    governor->throttle_level =
        behind ? gp_min(was + STEPS_WHEN_BEHIND, HIGHEST_THROTTLE_LEVEL) : gp_max(was - 1, 0);
    governor->epoch_began = now;
    return governor->throttle_level || was;
}

double gp_governor_quota(const gp_governor *governor, int position)
{
    const gp_partition *partition = &governor->gpu->partitions[position];
    const struct gp_quota_account *account = &governor->accounts[position];
    if (!governor->throttle_level || partition->rate)
        return partition->quota;
    if (account->debt > 0)
        return partition->quota ? partition->quota + account->debt / GP_QUOTA_CARRY_SECONDS : 0;
    double beyond = fmax(0, FIRST_STEP * partition->throughput - account->goal);
    return partition->quota
               ? partition->quota
               : GOAL_HEADROOM * account->goal + beyond * pow(STEP_RATIO, governor->throttle_level);
}
