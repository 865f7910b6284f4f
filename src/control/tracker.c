#include "src/control/tracker.h"

#include "models/core/number.h"
#include "models/evaluate/goal.h"

/* Busy seconds over which the correction forgets. */
#define MEMORY_SECONDS 0.3
/* A service is sized to be busy for at most this part of the time, and for this part of p99-ms. */
#define MOST_BUSY 0.95
#define P99_AIM 0.6
/* A queue that would take this part of its deadline to serve is an emergency. */
#define QUEUE_ALARM 0.6
#define DEADLINE_SECONDS 0.25 /* of a job with no p99-ms */
#define USUAL_WAITING_BATCHES 4
#define HEADROOM 1.03
/* A rate has drifted when it is surely this far from where it settled. */
#define DRIFT 1.1
#define SURE_DEVIATIONS 4
/* Capacity is tabulated at speeds in this ratio, up to so many times the fastest predicted. */
#define SPEED_RATIO 1.2
#define TOP_SPEED 4

static void tabulate_capacity(gp_tracker *self)
{
    gp_replica_queue queue = self->queue;
    for (int i = 0; i < GP_TRACKER_SPEEDS; i++) {
        double speed = self->capacities[i].speed =
            TOP_SPEED * self->fastest * pow(SPEED_RATIO, i + 1 - GP_TRACKER_SPEEDS);
        queue.full_ms = gp_batch_reciprocal(self->planned->batch, self->planned->procs, speed);
        self->capacities[i].rate = gp_queue_capacity(&queue, P99_AIM * self->job->p99_ms);
    }
}

bool gp_tracker_open(gp_ctx *ctx, const gp_model *model, int type, const gp_partition *planned,
                     gp_tracker *tracker)
{
    const gp_device *device = model->workload->types[type].device;
    int job = gp_workload_job_index(model->workload, planned->job);
    const gp_curve *curve = job < 0 ? NULL : gp_model_curve(model, job, type);
    gp_setting setting = {
        {.sms = planned->sms, .percent = planned->percent}, planned->batch, planned->procs};
    if (!curve || !gp_queue_make(model, job, type, setting, planned->mhz, 1, &tracker->queue))
        return gp_fail(ctx, GP_CHECK_FAILED, "job \"%s\" has no profile for its partition",
                       planned->job);
    tracker->job = &model->workload->jobs[job];
    tracker->planned = planned;
    tracker->solo = model->solo[job];
    tracker->goal = gp_goal_throughput(model, job, planned->batch);
    tracker->correction = 1;
    if (!(tracker->alone = GP_NEW(ctx, double, device->sm_count + 1)) ||
        (model->contended[type] &&
         !(tracker->demands = GP_NEW(ctx, gp_demand, device->sm_count + 1))))
        return false;
    for (int sms = 1; sms <= device->sm_count; sms++) {
        gp_prediction alone;
        gp_query query = {GP_UNIT_SMS, sms, planned->batch, planned->procs, planned->mhz, sms};
        if (!gp_curve_at(curve, query, &alone))
            continue;
        tracker->fastest = fmax(tracker->fastest, tracker->alone[sms] = alone.throughput);
        if (tracker->demands)
            tracker->demands[sms] = gp_demand_of(device, &alone, sms, 1);
    }
    if (tracker->job->p99_ms)
        tabulate_capacity(tracker);
    return true;
}

void gp_tracker_learn(gp_tracker *tracker, const gp_gauge *gauge, double speed)
{
    double busy = gauge->busy_seconds - tracker->gauge.busy_seconds;
    double work = gauge->done - tracker->gauge.done,
           batches = gauge->batches - tracker->gauge.batches;
    tracker->gauge = *gauge;
    if (busy <= 0 || speed <= 0)
        return;
    /* A part of a batch is slow because it is small, and says nothing against the model. */
    if (batches > 0)
        work = batches * tracker->planned->batch *
               gp_queue_batch_time(&tracker->queue, work / batches).time;
    double kept = exp(-busy / MEMORY_SECONDS);
    tracker->work_seen = kept * tracker->work_seen + work;
    tracker->work_expected = kept * tracker->work_expected + busy * speed;
    if (tracker->work_seen > 0)
        tracker->correction = tracker->work_seen / tracker->work_expected;
}

bool gp_tracker_load_has_changed(gp_tracker *tracker, double now)
{
    if (!tracker->gauge.has_queue)
        return false;
    bool changed = gp_trend_add(&tracker->arrivals, now, tracker->gauge.arrived);
    double low = gp_trend_rate(&tracker->arrivals, -SURE_DEVIATIONS),
           high = gp_trend_rate(&tracker->arrivals, SURE_DEVIATIONS);
    double settled = tracker->settled_rate;
    changed |= settled && (low > DRIFT * settled || DRIFT * high < settled);
    if (changed)
        tracker->settled_rate = 0;
    else if (!settled && high < 2 * low)
        tracker->settled_rate = (low + high) / 2;
    return changed;
}

/* The speed at which a service keeps up with this rate, and keeps its latency. */
static double speed_for(const gp_tracker *self, double rate)
{
    double speed = rate / MOST_BUSY;
    if (!self->job->p99_ms)
        return speed;
    int i = 1;
    while (i < GP_TRACKER_SPEEDS - 1 && self->capacities[i].rate <= rate)
        i++;
    double rise = self->capacities[i].rate - self->capacities[i - 1].rate;
    double part = rise > 0 ? fmax(0, rate - self->capacities[i - 1].rate) / rise : 1;
    return fmax(speed, self->capacities[i - 1].speed * (1 + part * (SPEED_RATIO - 1)));
}

void gp_tracker_assess(gp_tracker *tracker)
{
    double rate = tracker->planned->rate, floor = tracker->goal;
    tracker->least = floor;
    tracker->wanted = tracker->promised = HEADROOM * floor;
    tracker->useful = tracker->offered = INFINITY;
    if (tracker->gauge.has_queue) {
        double deadline = tracker->job->p99_ms ? tracker->job->p99_ms / 1000 : DEADLINE_SECONDS;
        double waiting = gp_gauge_waiting(&tracker->gauge);
        double queue = tracker->job->p99_ms
                           ? waiting
                           : waiting - USUAL_WAITING_BATCHES * tracker->planned->batch;
        double clears = queue / (QUEUE_ALARM * deadline),
               likely = gp_trend_rate(&tracker->arrivals, 1);
        tracker->offered = gp_trend_rate(&tracker->arrivals, 0);
        tracker->useful = fmax(speed_for(tracker, likely), HEADROOM * HEADROOM * clears);
        if (rate) {
            tracker->least =
                fmax(fmax(floor, clears),
                     speed_for(tracker, gp_trend_rate(&tracker->arrivals, -2)) / HEADROOM);
            tracker->promised = fmax(tracker->promised, speed_for(tracker, fmin(likely, rate)));
            tracker->wanted = fmax(tracker->promised, tracker->useful);
        }
    }
    double reach = tracker->correction * tracker->fastest;
    tracker->least = fmin(tracker->least, reach);
    tracker->promised = fmin(tracker->promised, reach);
    tracker->wanted = fmin(tracker->wanted, reach);
}
