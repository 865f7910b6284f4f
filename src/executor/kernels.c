/* Runs kernels on a back end: offers services their requests, and times the others' passes. */
#include "src/executor/kernels.h"

#include "models/core/number.h"
#include "models/core/profile.h"

/* NVML's readings change no faster than this. */
#define TELEMETRY_SECONDS 0.05
/* The counters are read this often as a pass nears its end, which times a 20 ms sample to 0.5%.
 * Longer passes and advances are read to this fraction of their length. */
#define POLL_SECONDS 100e-6
#define POLL_FRACTION 0.001
/* Until then, each wait is this part of the time that the pass should still take. */
#define APPROACH_FRACTION 0.25
/* The step in which a wait for the end of a pass proceeds. */
#define AWAIT_STEP_SECONDS 0.002
/* A job whose pass has taken this many times as long as its last has lost its SMs or its quota. */
#define OVERDUE_RATIO 2

/* A count of finished items, and when it was reached. */
typedef struct {
    double items, at;
} timed_count;

struct gp_kernel_state {
    int batch;
    bool placed;
    gp_service *service; /* NULL if it always has work */
    gp_batch taken;
    timed_count latest;
    double warm_up_items;

    /* Long blocks end in waves, so counts are in step with time only at the ends of passes. */
    double passes;
    timed_count pass_end;
    double pass_seconds; /* that the last took; 0 before the first ends */

    /* As the window opened. */
    timed_count opening_pass_end;
    double opening_items;
};

gp_kernels *gp_kernels_open(gp_ctx *ctx, gp_backend *backend, gp_session_spec spec,
                            const gp_kernel_job *jobs, int count)
{
    gp_kernels *kernels = GP_NEW(ctx, gp_kernels, 1);
    gp_launch_spec *launches = GP_NEW(ctx, gp_launch_spec, count);
    if (!kernels || !launches || !(kernels->states = GP_NEW(ctx, struct gp_kernel_state, count)) ||
        !(kernels->progress = GP_NEW(ctx, gp_progress, count)))
        return NULL;
    if (!(kernels->jobs = gp_copy(ctx, jobs, count, sizeof *jobs)))
        return NULL;
    kernels->backend = backend;
    kernels->count = count;
    kernels->polls_passes = spec.sharing == GP_SHARE_PINNED && !backend->set_clock;
    for (int j = 0; j < count; j++) {
        struct gp_kernel_state *job = &kernels->states[j];
        launches[j] = jobs[j].launch;
        launches[j].on_demand = jobs[j].load.count > 0;
        job->batch = gp_max(launches[j].batch, 1);
        job->placed = jobs[j].share.sms.count > 0 || spec.sharing != GP_SHARE_PINNED;
        if (launches[j].on_demand &&
            (!(job->service =
                   gp_service_new(ctx, jobs[j].load, 1, GP_QUEUE_PER_PROCESS, jobs[j].seed)) ||
             !(job->taken.items = GP_NEW(ctx, gp_item, job->batch))))
            return NULL;
        if (job->service && jobs[j].late_seconds > 0)
            gp_service_set_deadline(job->service, jobs[j].late_seconds);
        if (job->service)
            gp_service_link(job->service, jobs[j].links);
    }
    spec.jobs = launches;
    spec.job_count = count;
    if (!(kernels->session = backend->open(ctx, backend, &spec)))
        return NULL;
    for (int j = 0; j < count; j++)
        if (!kernels->session->assign(ctx, kernels->session, j, &jobs[j].share))
            return NULL;
    return kernels;
}

static void note_pass_end(struct gp_kernel_state *job, const gp_progress *progress, double now)
{
    double passes = floor(progress->items / job->batch);
    if (passes <= job->passes)
        return;
    /* Where the back end did not time the end, the blocks that have ended since make up for part
     * of the delay in seeing it. */
    timed_count end = {progress->items, now};
    if (progress->finished_at > job->pass_end.at)
        end = (timed_count){passes * job->batch, progress->finished_at};
    job->pass_seconds = (end.at - job->pass_end.at) / (passes - job->passes);
    job->passes = passes;
    job->pass_end = end;
}

/* Reads the counters, and answers the requests of batches that have ended. */
static bool observe(gp_ctx *ctx, gp_kernels *kernels, double *now)
{
    if (!kernels->session->progress(ctx, kernels->session, kernels->progress, now))
        return false;
    kernels->observed = *now;
    for (int j = 0; j < kernels->count; j++) {
        struct gp_kernel_state *job = &kernels->states[j];
        const gp_progress *progress = &kernels->progress[j];
        if (progress->items != job->latest.items)
            job->latest = (timed_count){progress->items, *now};
        if (!job->service)
            note_pass_end(job, progress, *now);
        if (job->taken.count > 0 && !progress->busy)
            gp_service_finish(job->service, &job->taken, progress->finished_at);
    }
    return true;
}

/* Gives each idle service what waits for it, and brings `wake` forward to the next arrival. */
static bool dispatch(gp_ctx *ctx, gp_kernels *kernels, double now, double *wake)
{
    for (int j = 0; j < kernels->count; j++) {
        struct gp_kernel_state *job = &kernels->states[j];
        if (!job->service || kernels->progress[j].busy)
            continue;
        if (!gp_service_take(job->service, 0, now, job->batch, &job->taken))
            *wake = fmin(*wake, gp_service_next(job->service, 0));
        else if (!kernels->session->submit(ctx, kernels->session, j,
                                           (gp_submission){.batch = job->taken.count}))
            return false;
    }
    return true;
}

static void sample_telemetry(gp_kernels *kernels, double now)
{
    gp_telemetry telemetry = kernels->backend->telemetry(kernels->backend);
    kernels->joules += telemetry.power_w * (now - kernels->sampled);
    kernels->throttled |= telemetry.throttled;
    kernels->sampled = now;
}

static bool repeats(const struct gp_kernel_state *job)
{
    return job->placed && !job->service;
}

static double expected_pass_end(const struct gp_kernel_state *job)
{
    return job->pass_end.at + job->pass_seconds;
}

/* When to read the counters next, so that the end of a pass is seen soon after it happens. */
static double next_poll(const gp_kernels *kernels, double now, double advance_seconds)
{
    double soonest = INFINITY;
    for (int j = 0; j < kernels->count && kernels->polls_passes; j++) {
        const struct gp_kernel_state *job = &kernels->states[j];
        double finest =
            fmax(POLL_SECONDS, POLL_FRACTION * fmax(advance_seconds, job->pass_seconds));
        double approach = APPROACH_FRACTION * (expected_pass_end(job) - now);
        if (repeats(job))
            soonest = fmin(soonest, now + fmax(finest, approach));
    }
    return soonest;
}

bool gp_kernels_advance(gp_ctx *ctx, gp_kernels *kernels, double seconds)
{
    double now;
    if (!observe(ctx, kernels, &now))
        return false;
    double until = now + seconds;
    while (now < until) {
        if (kernels->interrupt && *kernels->interrupt)
            return gp_fail(ctx, GP_SYSTEM_FAILED, "interrupted");
        double next_sample = kernels->sampled + TELEMETRY_SECONDS;
        double wake = fmin(fmin(until, next_poll(kernels, now, seconds)), next_sample);
        if (!dispatch(ctx, kernels, now, &wake) ||
            !kernels->session->wait(ctx, kernels->session, wake) || !observe(ctx, kernels, &now))
            return false;
        if (now >= next_sample)
            sample_telemetry(kernels, now);
    }
    return true;
}

bool gp_kernels_are_warm(const gp_kernels *kernels)
{
    for (int j = 0; j < kernels->count; j++)
        if (kernels->states[j].placed && kernels->progress[j].items < kernels->states[j].batch)
            return false;
    return true;
}

static void open_window(gp_kernels *kernels, double now)
{
    kernels->opened = kernels->sampled = now;
    kernels->joules = 0;
    kernels->throttled = false;
    for (int j = 0; j < kernels->count; j++) {
        struct gp_kernel_state *job = &kernels->states[j];
        job->opening_pass_end = job->pass_end;
        job->opening_items = job->latest.items;
    }
}

bool gp_kernels_start_cold(gp_ctx *ctx, gp_kernels *kernels)
{
    gp_session *session = kernels->session;
    if (!session->start(ctx, session))
        return false;
    double began = kernels->backend->now(kernels->backend);
    for (int j = 0; j < kernels->count; j++) {
        struct gp_kernel_state *job = &kernels->states[j];
        job->latest = job->pass_end = (timed_count){0, began};
        job->passes = job->pass_seconds = 0;
        job->taken.count = 0;
        if (job->service && job->placed &&
            !session->submit(ctx, session, j, (gp_submission){.batch = job->batch}))
            return false;
    }
    kernels->running = true;
    open_window(kernels, began);
    return true;
}

bool gp_kernels_start(gp_ctx *ctx, gp_kernels *kernels, double seconds)
{
    if (!gp_kernels_start_cold(ctx, kernels) || !gp_kernels_advance(ctx, kernels, seconds))
        return false;
    while (!gp_kernels_are_warm(kernels))
        if (!gp_kernels_advance(ctx, kernels, AWAIT_STEP_SECONDS))
            return false;
    return gp_kernels_rewind(ctx, kernels);
}

bool gp_kernels_rewind(gp_ctx *ctx, gp_kernels *kernels)
{
    double now;
    kernels->backend->telemetry(kernels->backend);
    if (!observe(ctx, kernels, &now))
        return false;
    for (int j = 0; j < kernels->count; j++) {
        kernels->states[j].warm_up_items = kernels->progress[j].items;
        if (kernels->states[j].service)
            gp_service_restart(kernels->states[j].service, now);
    }
    kernels->rewound = now;
    open_window(kernels, now);
    return true;
}

double gp_kernels_gauge(gp_kernels *kernels, gp_gauge *gauges)
{
    for (int j = 0; j < kernels->count; j++) {
        const struct gp_kernel_state *job = &kernels->states[j];
        gauges[j] = job->service ? gp_service_gauge(job->service, kernels->observed)
                                 : (gp_gauge){.done = job->latest.items - job->warm_up_items,
                                              .busy_seconds = job->latest.at - kernels->rewound};
    }
    return kernels->observed;
}

double gp_kernels_next_arrival(const gp_kernels *kernels, int job)
{
    const gp_service *service = kernels->states[job].service;
    return service ? gp_service_next(service, 0) : INFINITY;
}

static bool has_ended_a_pass(const struct gp_kernel_state *job)
{
    return job->pass_end.at > job->opening_pass_end.at;
}

static bool is_overdue(const gp_kernels *kernels, const struct gp_kernel_state *job)
{
    return kernels->running &&
           kernels->observed - job->pass_end.at > OVERDUE_RATIO * job->pass_seconds;
}

/* Runs on until every job that repeats has ended a pass since the window opened. */
static bool await_passes(gp_ctx *ctx, gp_kernels *kernels)
{
    for (int j = 0; j < kernels->count && kernels->running; j++) {
        const struct gp_kernel_state *job = &kernels->states[j];
        while (repeats(job) && !has_ended_a_pass(job) && !is_overdue(kernels, job)) {
            double left = expected_pass_end(job) - kernels->observed;
            if (!gp_kernels_advance(ctx, kernels, fmax(left, AWAIT_STEP_SECONDS)))
                return false;
        }
    }
    return true;
}

/* The passes that ended in the window, over the time that they took. That would hide a stall at the
 * window's end, so a job that is overdue is judged by its blocks. */
static double steady_throughput(const gp_kernels *kernels, const struct gp_kernel_state *job)
{
    if (has_ended_a_pass(job) && !is_overdue(kernels, job))
        return (job->pass_end.items - job->opening_pass_end.items) /
               (job->pass_end.at - job->opening_pass_end.at);
    double items = job->latest.items - job->opening_items;
    return items > 0 ? items / (kernels->observed - kernels->opened) : 0;
}

static gp_service_progress read_steady(const gp_kernels *kernels, const struct gp_kernel_state *job)
{
    double throughput = steady_throughput(kernels, job);
    if (throughput <= 0)
        return (gp_service_progress){0};
    return (gp_service_progress){.throughput = throughput,
                                 .capacity = throughput,
                                 .latency_ms = gp_batch_reciprocal(job->batch, 1, throughput)};
}

bool gp_kernels_read(gp_ctx *ctx, gp_kernels *kernels, gp_service_progress *readings,
                     gp_kernels_window *window)
{
    double now;
    if (!observe(ctx, kernels, &now))
        return false;
    sample_telemetry(kernels, now);
    double seconds = now - kernels->opened;
    if (window)
        *window = (gp_kernels_window){seconds, kernels->joules / seconds, kernels->throttled};
    for (int j = 0; j < kernels->count; j++) {
        struct gp_kernel_state *job = &kernels->states[j];
        if (job->service)
            readings[j] = gp_service_read(job->service, now, &job->taken);
    }
    if (!await_passes(ctx, kernels))
        return false;
    for (int j = 0; j < kernels->count; j++)
        if (!kernels->states[j].service)
            readings[j] = read_steady(kernels, &kernels->states[j]);
    open_window(kernels, kernels->observed);
    return true;
}

bool gp_kernels_stop(gp_ctx *ctx, gp_kernels *kernels, gp_proof *proofs)
{
    kernels->running = false;
    return kernels->session->stop(ctx, kernels->session, proofs);
}

bool gp_kernels_check(gp_ctx *ctx, gp_kernels *kernels)
{
    for (int j = 0; j < kernels->count; j++)
        if (!kernels->session->check(ctx, kernels->session, j))
            return false;
    return true;
}

bool gp_kernels_measure(gp_ctx *ctx, gp_backend *backend, gp_sharing sharing,
                        const gp_kernel_job *jobs, int count, double seconds,
                        gp_service_progress *readings)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_kernels *kernels =
        gp_kernels_open(&scratch, backend, (gp_session_spec){.sharing = sharing}, jobs, count);
    return kernels && gp_kernels_start(&scratch, kernels, seconds / 4) &&
           gp_kernels_advance(&scratch, kernels, seconds) &&
           gp_kernels_read(&scratch, kernels, readings, NULL) &&
           gp_kernels_stop(&scratch, kernels, NULL) && gp_kernels_check(&scratch, kernels);
}
