#include "src/executor/kernels.h"

#include "models/core/number.h"
#include "models/core/profile.h"

#define TELEMETRY_SECONDS 0.05
/* Plain launches and task graphs count only whole passes, so their ends must be watched for: this
 * often, unless that would be more than so many times in one step. */
#define PASS_WATCH_SECONDS 100e-6
#define MOST_PASS_WATCHES 1000
#define WARM_UP_STEP_SECONDS 0.002

/* A job's count, and when it was first seen. */
typedef struct {
    double items, at;
} mark;

struct gp_kernel_job {
    int batch;
    bool placed;
    gp_service *service; /* NULL if it always has work */
    gp_batch taken;
    mark opening, latest;
    double warm_up_items;
};

gp_kernels *gp_kernels_open(gp_ctx *ctx, gp_backend *backend, gp_session_spec spec,
                            const gp_tenant *tenants, int count)
{
    gp_kernels *kernels = GP_NEW(ctx, gp_kernels, 1);
    gp_launch_spec *launches = GP_NEW(ctx, gp_launch_spec, count);
    if (!kernels || !launches || !(kernels->jobs = GP_NEW(ctx, struct gp_kernel_job, count)) ||
        !(kernels->progress = GP_NEW(ctx, gp_progress, count)))
        return NULL;
    if (!(kernels->tenants = gp_copy(ctx, tenants, count, sizeof *tenants)))
        return NULL;
    kernels->backend = backend;
    kernels->count = count;
    for (int j = 0; j < count; j++) {
        struct gp_kernel_job *job = &kernels->jobs[j];
        launches[j] = tenants[j].launch;
        launches[j].on_demand = tenants[j].load.count > 0;
        kernels->counts_passes |= spec.sharing != GP_SHARE_PINNED || launches[j].kernel->simulate;
        job->batch = gp_max(launches[j].batch, 1);
        job->placed = tenants[j].share.sms.count > 0 || spec.sharing != GP_SHARE_PINNED;
        if (launches[j].on_demand &&
            (!(job->service = gp_service_new(ctx, tenants[j].load, 1, GP_QUEUE_PER_PROCESS,
                                             tenants[j].seed)) ||
             !(job->taken.items = GP_NEW(ctx, gp_item, job->batch))))
            return NULL;
        if (job->service && tenants[j].late_seconds > 0)
            gp_service_set_deadline(job->service, tenants[j].late_seconds);
        if (job->service)
            gp_service_link(job->service, tenants[j].links);
    }
    spec.jobs = launches;
    spec.job_count = count;
    if (!(kernels->session = backend->open(ctx, backend, &spec)))
        return NULL;
    for (int j = 0; j < count; j++)
        if (!kernels->session->assign(ctx, kernels->session, j, &tenants[j].share))
            return NULL;
    return kernels;
}

/* Reads the counters, and answers the requests of batches that have ended. */
static bool observe(gp_ctx *ctx, gp_kernels *kernels, double *now)
{
    if (!kernels->session->progress(ctx, kernels->session, kernels->progress, now))
        return false;
    kernels->observed = *now;
    for (int j = 0; j < kernels->count; j++) {
        struct gp_kernel_job *job = &kernels->jobs[j];
        const gp_progress *progress = &kernels->progress[j];
        if (progress->items != job->latest.items)
            job->latest = (mark){progress->items, *now};
        if (job->taken.count > 0 && !progress->busy)
            gp_service_finish(job->service, &job->taken, progress->finished_at);
    }
    return true;
}

/* Gives each idle service what waits for it, and brings `wake` forward to the next arrival. */
static bool dispatch(gp_ctx *ctx, gp_kernels *kernels, double now, double *wake)
{
    for (int j = 0; j < kernels->count; j++) {
        struct gp_kernel_job *job = &kernels->jobs[j];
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

bool gp_kernels_advance(gp_ctx *ctx, gp_kernels *kernels, double seconds)
{
    double now;
    if (!observe(ctx, kernels, &now))
        return false;
    double until = now + seconds;
    double watch =
        kernels->counts_passes ? fmax(PASS_WATCH_SECONDS, seconds / MOST_PASS_WATCHES) : INFINITY;
    while (now < until) {
        if (kernels->interrupt && *kernels->interrupt)
            return gp_fail(ctx, GP_SYSTEM_FAILED, "interrupted");
        double next_sample = kernels->sampled + TELEMETRY_SECONDS;
        double wake = fmin(fmin(until, now + watch), next_sample);
        if (!dispatch(ctx, kernels, now, &wake) ||
            !kernels->session->wait(ctx, kernels->session, wake) || !observe(ctx, kernels, &now))
            return false;
        if (now >= next_sample)
            sample_telemetry(kernels, now);
    }
    return true;
}

static bool is_warm(const gp_kernels *kernels)
{
    for (int j = 0; j < kernels->count; j++)
        if (kernels->jobs[j].placed && kernels->progress[j].items < kernels->jobs[j].batch)
            return false;
    return true;
}

bool gp_kernels_start(gp_ctx *ctx, gp_kernels *kernels, double seconds)
{
    gp_session *session = kernels->session;
    if (!session->start(ctx, session))
        return false;
    double began = kernels->sampled = kernels->backend->now(kernels->backend);
    for (int j = 0; j < kernels->count; j++) {
        struct gp_kernel_job *job = &kernels->jobs[j];
        job->latest = (mark){0, began};
        job->taken.count = 0;
        if (job->service && job->placed &&
            !session->submit(ctx, session, j, (gp_submission){.batch = job->batch}))
            return false;
    }
    for (double step = seconds;; step = WARM_UP_STEP_SECONDS) {
        if (!gp_kernels_advance(ctx, kernels, step))
            return false;
        if (is_warm(kernels))
            return gp_kernels_rewind(ctx, kernels);
    }
}

static void open_window(gp_kernels *kernels, double now)
{
    kernels->opened = kernels->sampled = now;
    kernels->joules = 0;
    kernels->throttled = false;
    for (int j = 0; j < kernels->count; j++)
        kernels->jobs[j].opening = kernels->jobs[j].latest;
}

bool gp_kernels_rewind(gp_ctx *ctx, gp_kernels *kernels)
{
    double now;
    kernels->backend->telemetry(kernels->backend);
    if (!observe(ctx, kernels, &now))
        return false;
    for (int j = 0; j < kernels->count; j++) {
        kernels->jobs[j].warm_up_items = kernels->progress[j].items;
        if (kernels->jobs[j].service)
            gp_service_restart(kernels->jobs[j].service, now);
    }
    kernels->rewound = now;
    open_window(kernels, now);
    return true;
}

double gp_kernels_gauge(gp_kernels *kernels, gp_gauge *gauges)
{
    for (int j = 0; j < kernels->count; j++) {
        const struct gp_kernel_job *job = &kernels->jobs[j];
        gauges[j] = job->service ? gp_service_gauge(job->service, kernels->observed)
                                 : (gp_gauge){.done = job->latest.items - job->warm_up_items,
                                              .busy_seconds = job->latest.at - kernels->rewound};
    }
    return kernels->observed;
}

double gp_kernels_next_arrival(const gp_kernels *kernels, int job)
{
    const gp_service *service = kernels->jobs[job].service;
    return service ? gp_service_next(service, 0) : INFINITY;
}

static gp_reading read_steady(const struct gp_kernel_job *job)
{
    double items = job->latest.items - job->opening.items;
    if (items <= 0)
        return (gp_reading){0};
    double throughput = items / (job->latest.at - job->opening.at);
    return (gp_reading){.throughput = throughput,
                        .capacity = throughput,
                        .latency_ms = gp_batch_reciprocal(job->batch, 1, throughput)};
}

bool gp_kernels_read(gp_ctx *ctx, gp_kernels *kernels, gp_reading *readings, gp_window *window)
{
    double now;
    if (!observe(ctx, kernels, &now))
        return false;
    sample_telemetry(kernels, now);
    for (int j = 0; j < kernels->count; j++) {
        struct gp_kernel_job *job = &kernels->jobs[j];
        readings[j] =
            job->service ? gp_service_read(job->service, now, &job->taken) : read_steady(job);
    }
    double seconds = now - kernels->opened;
    if (window)
        *window = (gp_window){seconds, kernels->joules / seconds, kernels->throttled};
    open_window(kernels, now);
    return true;
}

bool gp_kernels_stop(gp_ctx *ctx, gp_kernels *kernels, gp_proof *proofs)
{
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
                        const gp_tenant *tenants, int count, double seconds, gp_reading *readings)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_kernels *kernels =
        gp_kernels_open(&scratch, backend, (gp_session_spec){.sharing = sharing}, tenants, count);
    return kernels && gp_kernels_start(&scratch, kernels, seconds / 4) &&
           gp_kernels_advance(&scratch, kernels, seconds) &&
           gp_kernels_read(&scratch, kernels, readings, NULL) &&
           gp_kernels_stop(&scratch, kernels, NULL) && gp_kernels_check(&scratch, kernels);
}
