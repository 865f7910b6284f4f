/* Cuts a run into windows, and judges each job's limits in each. */
#include "src/control/recorder.h"

#include "models/core/number.h"
#include "src/format/timeline/timeline_file.h"

/* Shorter than a usual Prometheus scrape interval. */
#define METRICS_SECONDS 5.0
/* The part of its requests that a limit on p99 lets be late. */
#define MOST_LATE 0.01
/* A service that keeps up can still have this many batches waiting, or this many seconds' work. */
#define USUAL_WAITING_BATCHES 4
#define USUAL_WAITING_SECONDS 0.25

struct gp_recorder {
    const gp_model *model;
    const gp_plan_gpu *gpu;
    const gp_controller *controller;
    const gp_watch_options *options;
    gp_timeline *timeline;
    int first_track, repartitions_before, loans_before;
    double window, opened, noted;
    double metrics_due; /* on gp_now's clock */
    struct opening {
        gp_gauge gauge;
        double sm_seconds; /* since then */
    } * openings;
};

gp_recorder *gp_recorder_open(gp_ctx *ctx, const gp_model *model, const gp_plan_gpu *gpu,
                              const gp_controller *controller, const gp_watch_options *options,
                              gp_timeline *timeline)
{
    gp_recorder self = {model,
                        gpu,
                        controller,
                        options,
                        timeline,
                        .first_track = timeline->track_count,
                        .repartitions_before = timeline->repartitions,
                        .loans_before = timeline->loans,
                        .window = options->window,
                        .openings = GP_NEW(ctx, struct opening, gpu->partition_count)};
    for (const gp_partition *part = gpu->partitions; part < gpu->partitions + gpu->partition_count;
         part++) {
        gp_track *track =
            self.openings ? GP_APPEND(ctx, timeline->tracks, timeline->track_count) : NULL;
        if (!track)
            return NULL;
        *track = (gp_track){part->job, gpu->index, part->replica, part->sms,
                            .windows = GP_NEW(ctx, gp_timeline_window, GP_MOST_WINDOWS)};
        if (!track->windows)
            return NULL;
    }
    return gp_copy(ctx, &self, 1, sizeof self);
}

static bool misses(const gp_recorder *self, const gp_partition *part, const gp_gauge *from,
                   const gp_gauge *to, double seconds)
{
    const gp_workload *workload = self->model->workload;
    int index = gp_workload_job_index(workload, part->job);
    const gp_job *job = &workload->jobs[index];
    double kept = 1 - self->options->tolerance;
    double done = to->done - from->done, busy = to->busy_seconds - from->busy_seconds;
    double batches = to->batches ? to->batches - from->batches : done / part->batch;
    double owed = fmin(to->arrived - from->arrived + gp_gauge_waiting(from), part->rate * seconds);
    double usual =
        fmax(USUAL_WAITING_BATCHES * part->batch, USUAL_WAITING_SECONDS * done / seconds);
    bool misses_p99 = to->late - from->late > MOST_LATE * done;
    bool misses_rate = done < kept * owed && gp_gauge_waiting(to) > usual;
    bool misses_share =
        !job->rate && done < kept * busy * job->min_share * self->model->solo[index];
    bool misses_service_time =
        job->max_service_ms && 1000 * busy * kept > batches * job->max_service_ms;
    return misses_p99 || misses_rate || misses_share || misses_service_time;
}

/* A job that had work and showed no progress may have hung, or be in one long launch. */
static bool hides_a_limit(const gp_recorder *self, const gp_partition *part, const gp_gauge *from,
                          const gp_gauge *to)
{
    const gp_workload *workload = self->model->workload;
    const gp_job *job = &workload->jobs[gp_workload_job_index(workload, part->job)];
    bool silent = to->done == from->done && !from->idle && !to->idle;
    return (job->p99_ms && self->options->lacks_latencies) ||
           (silent && (job->min_share || job->max_service_ms || job->p99_ms));
}

/* A full track makes room by merging its windows in pairs, so none of the run is dropped. */
static void merge_pairs(gp_track *track)
{
    const gp_timeline_window *pair = track->windows;
    track->window_count /= 2;
    for (int i = 0; i < track->window_count; i++, pair += 2) {
        gp_timeline_window merged = pair[1];
        merged.sms = (pair[0].sms + pair[1].sms) / 2;
        merged.offered = (pair[0].offered + pair[1].offered) / 2;
        merged.throughput = (pair[0].throughput + pair[1].throughput) / 2;
        merged.missed |= pair[0].missed;
        merged.unjudged = !merged.missed && (merged.unjudged || pair[0].unjudged);
        track->windows[i] = merged;
    }
}

static void close_window(gp_recorder *self, double now, const gp_gauge *gauges)
{
    gp_track *tracks = &self->timeline->tracks[self->first_track];
    double seconds = now - self->opened;
    bool full = tracks->window_count + 1 == GP_MOST_WINDOWS;
    for (int i = 0; i < self->gpu->partition_count; i++) {
        gp_track *track = &tracks[i];
        const gp_gauge *from = &self->openings[i].gauge, *to = &gauges[i];
        /* The stub at the end of a run is too short to judge. */
        bool counts = seconds >= self->window / 2 || !track->window_count;
        bool missed = counts && misses(self, &self->gpu->partitions[i], from, to, seconds);
        bool unjudged = !missed && hides_a_limit(self, &self->gpu->partitions[i], from, to);
        track->windows[track->window_count++] = (gp_timeline_window){
            .time_s = now,
            .sms = self->openings[i].sm_seconds / seconds,
            .offered = (to->arrived - from->arrived) / seconds,
            .throughput = (to->done - from->done) / seconds,
            .waiting = gp_gauge_waiting(to),
            .correction = self->controller ? self->controller->sizing.trackers[i].correction : 1,
            .missed = missed,
            .unjudged = unjudged};
        track->offered = to->arrived;
        track->done = to->done;
        track->judged += counts && !unjudged;
        track->unjudged += counts && unjudged;
        track->missed += missed;
        self->openings[i] = (struct opening){.gauge = *to};
        if (full)
            merge_pairs(track);
    }
    self->window *= full ? 2 : 1;
    self->timeline->seconds = self->opened = now;
}

static bool write_metrics(gp_ctx *ctx, const char *path, const gp_timeline *timeline)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_file text;
    /* Requests are not served meanwhile, so a wait for the disk would show in their latency. */
    return !path || (gp_print_to_memory(&scratch, gp_print_metrics, timeline, &text) &&
                     gp_file_refresh(ctx, path, text.bytes, text.size));
}

bool gp_recorder_note(gp_ctx *ctx, gp_recorder *recorder, double now, const gp_gauge *gauges,
                      bool last)
{
    gp_recorder *self = recorder;
    const gp_controller *controller = self->controller;
    for (int i = 0; i < self->gpu->partition_count; i++)
        self->openings[i].sm_seconds +=
            (now - self->noted) *
            (controller ? controller->in_use[i] : self->gpu->partitions[i].sms);
    self->noted = now;
    if (controller) {
        self->timeline->repartitions = self->repartitions_before + controller->repartitions;
        self->timeline->loans = self->loans_before + controller->loans;
    }
    /* Windows end on whole multiples, so that lateness does not add up. */
    double end = (round(self->opened / self->window) + 1) * self->window;
    if (last ? now <= self->opened : !gp_at_least(now, end))
        return true;
    close_window(self, now, gauges);
    if (gp_now() < self->metrics_due)
        return true;
    self->metrics_due = gp_now() + METRICS_SECONDS;
    return write_metrics(ctx, self->options->metrics, self->timeline);
}

bool gp_store_timeline(gp_ctx *ctx, const gp_watch_options *options, const gp_timeline *timeline)
{
    return (!options->timeline ||
            gp_xml_write(ctx, options->timeline, &gp_timeline_element, timeline)) &&
           write_metrics(ctx, options->metrics, timeline);
}
