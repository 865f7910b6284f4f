/* Profiles an application's callback in place, on its real data. */
#include "models/core/number.h"
#include "src/backend/cuda/green.h"
#include "src/runtime/partition.h"
#include "src/runtime/sampler.h"

#define FIRST_WARM_UP_SECONDS 0.3 /* the GPU starts from its idle clock */
#define WARM_UP_SECONDS 0.02      /* at later points it is already up */
#define WARM_UP_CALLS 3      /* frameworks tune and allocate in their first calls on a stream */
#define SAMPLE_SECONDS 0.005 /* long beside the host timer's jitter */

typedef struct {
    const gpuplan_rt_profile_spec *spec;
    gp_gpu *gpu;
    gp_profile *profile;
} profiling;

/* Runs batches one at a time, as a service does, and gives their number and the time taken. */
static bool repeat(gp_ctx *ctx, const profiling *run, gp_stream *stream, int batch, int *calls,
                   double *seconds)
{
    int least_calls = *calls;
    double began = gp_now(), until = began + *seconds;
    for (*calls = 0; *calls < least_calls || gp_now() < until; ++*calls) {
        int refusal = run->spec->callback(run->spec->user, stream->handle, batch);
        if (!run->gpu->primary.machine.flush(ctx, stream))
            return false;
        if (refusal)
            return gp_fail(ctx, GP_CHECK_FAILED, "the callback returned %d", refusal);
    }
    *seconds = gp_now() - began;
    return true;
}

static bool measure_point(gp_ctx *ctx, const profiling *run, const gp_green_partition *partition,
                          int batch)
{
    gp_profile *profile = run->profile;
    gp_sampler sampler = {.tolerance = 0.01, .seconds = 0.25, .least = 5};
    int calls = WARM_UP_CALLS;
    double seconds = profile->point_count ? WARM_UP_SECONDS : FIRST_WARM_UP_SECONDS;
    if (!repeat(ctx, run, partition->stream, batch, &calls, &seconds))
        return false;
    do {
        calls = 1;
        seconds = SAMPLE_SECONDS;
        if (!repeat(ctx, run, partition->stream, batch, &calls, &seconds))
            return false;
    } while (!gp_sampler_add(&sampler, 1000 * seconds / calls, seconds,
                             gp_nvml_telemetry(run->gpu->sensors).throttled));

    gp_estimate latency = gp_sampler_estimate(&sampler);
    gp_point *point = &profile->points[profile->point_count++];
    *point = gp_blank_point();
    point->size[GP_UNIT_SMS] = partition->sms.count;
    point->batch = batch;
    point->latency_ms = latency.median;
    point->spread = latency.spread;
    point->samples = latency.samples;
    return true;
}

static bool measure_size(gp_ctx *ctx, const profiling *run, int sms, const int *batches, int count)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_green_partition partition = {.wanted = sms};
    if (!gp_green_open(&scratch, run->gpu, &partition, 1))
        return false;
    for (int i = 0; i < count; i++)
        if (!measure_point(ctx, run, &partition, batches[i]))
            return gp_fail_within(ctx, "batch %d on %d SMs", batches[i], partition.sms.count);
    return true;
}

/* Marks the sizes asked for, each rounded up to one that the driver grants. The whole device is
 * always among them, because shares are reckoned against it. */
static bool choose_sizes(gp_ctx *ctx, const gpuplan_rt_profile_spec *spec, const gp_device *device,
                         bool *chosen)
{
    int step = gp_max(device->green_step_sms, 1);
    for (int i = 0; i < (spec->sms ? spec->sms_count : device->sm_count); i++) {
        int sms = spec->sms ? spec->sms[i] : i + 1;
        if (sms < 1 || sms > device->sm_count)
            return gp_fail(ctx, GP_BAD_INPUT, "%d SMs are asked for, but this GPU has 1 to %d", sms,
                           device->sm_count);
        sms = (gp_max(sms, device->green_min_sms) + step - 1) / step * step;
        chosen[sms <= device->green_sms ? sms : device->sm_count] = true;
    }
    chosen[device->sm_count] = true;
    return true;
}

gp_profile *gp_profile_callback(gp_ctx *ctx, const gpuplan_rt_profile_spec *spec)
{
    const int single = 1,
              *batches = spec->batch_count > 0 && spec->batches ? spec->batches : &single;
    int batch_count = batches == &single ? 1 : spec->batch_count;
    bool chosen[GP_SM_ID_LIMIT + 1] = {0};
    for (int i = 0; i < batch_count; i++)
        if (batches[i] < 1) {
            gp_set_error(ctx, GP_BAD_INPUT, "a batch of %d is asked for; the least is 1",
                         batches[i]);
            return NULL;
        }
    profiling run = {spec, gp_gpu_open(ctx, spec->device), GP_NEW(ctx, gp_profile, 1)};
    if (!run.gpu || !run.profile || !choose_sizes(ctx, spec, &run.gpu->device, chosen))
        return NULL;
    const gp_device *device = &run.gpu->device;
    run.gpu->primary.flush_seconds = 0;
    *run.profile =
        (gp_profile){.name = spec->name,
                     .device = device->name,
                     .provenance = device->provenance,
                     .mechanism = GP_GREEN,
                     .device_sms = device->sm_count,
                     .points = GP_NEW(ctx, gp_point, (size_t)device->sm_count * batch_count)};
    run.profile->provenance.method = "An application's callback, timed a batch at a time.";
    if (!run.profile->points)
        return NULL;
    for (int sms = device->sm_count; sms > 0; sms--)
        if (chosen[sms] && !measure_size(ctx, &run, sms, batches, batch_count))
            return NULL;
    return gp_profile_finish(ctx, run.profile) ? run.profile : NULL;
}
