/* The cuda back end. */
#include "models/core/number.h"
#include "src/backend/cuda/gpu.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* NVML renews its own figures less often than this. */
#define FRESH_SECONDS 0.2

typedef struct {
    gp_backend backend;
    gp_gpu *gpu;
    gp_telemetry latest, next;
    double asked_at;
    pthread_t reader; /* has `next` while it is reading */
    bool reading;
} cuda;

static gp_device *probe(gp_ctx *ctx, gp_backend *backend)
{
    return gp_gpu_probe(ctx, ((cuda *)backend)->gpu);
}

static void *read_sensors(void *backend)
{
    cuda *self = backend;
    self->next = gp_nvml_telemetry(self->gpu->sensors);
    return NULL;
}

static void await_reader(void *backend)
{
    cuda *self = backend;
    if (self->reading)
        pthread_join(self->reader, NULL);
    self->reading = false;
}

/* NVML may have to ask the GPU's firmware, and the caller's jobs would get no launches meanwhile.
 * So a caller that asks often is given the last reading, while a thread takes the next. */
static gp_telemetry telemetry(gp_backend *backend)
{
    cuda *self = (cuda *)backend;
    if (gp_now() > self->asked_at + FRESH_SECONDS) {
        await_reader(self);
        read_sensors(self);
    }
    if (!self->reading || pthread_tryjoin_np(self->reader, NULL) == 0) {
        self->latest = self->next;
        if (!(self->reading = pthread_create(&self->reader, NULL, read_sensors, self) == 0))
            read_sensors(self);
    }
    self->asked_at = gp_now();
    return self->latest;
}

static gp_session *open_session(gp_ctx *ctx, gp_backend *backend, const gp_session_spec *spec)
{
    gp_gpu *gpu = ((cuda *)backend)->gpu;
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    if (gpu->primary.machine.hung)
        gp_set_error(ctx, GP_SYSTEM_FAILED, "a job that hung still holds the GPU");
    else if (blocking && strcmp(blocking, "1") == 0)
        gp_set_error(ctx, GP_BAD_INPUT, "jobs cannot run together under CUDA_LAUNCH_BLOCKING=1");
    else if (spec->sharing == GP_SHARE_PINNED)
        return gp_pinned_open(ctx, &gpu->primary.machine, spec);
    else
        return gp_plain_open(ctx, gpu, spec);
    return NULL;
}

static void *explain_refusal(gp_ctx *ctx)
{
    if (ctx->error->status == GP_BAD_INPUT)
        return NULL;
    gp_set_error(ctx, ctx->error->status,
                 "no usable GPU: %s; --backend cpu and --backend sim need none",
                 ctx->error->message);
    return NULL;
}

const gp_device *gp_cuda_identify(gp_ctx *ctx, bool with_context, bool *absent)
{
    const gp_gpu *gpu = gp_gpu_identify(ctx, 0, with_context);
    *absent = gp_cu.absent;
    return gpu ? &gpu->device : explain_refusal(ctx);
}

gp_backend *gp_cuda_open(gp_ctx *ctx, int ordinal)
{
    cuda *self = GP_NEW(ctx, cuda, 1);
    if (!self)
        return NULL;
    if (!(self->gpu = gp_gpu_open(ctx, ordinal)))
        return explain_refusal(ctx);
    self->backend = (gp_backend){.name = "cuda",
                                 .device = &self->gpu->device,
                                 .now = gp_wall_clock,
                                 .probe = probe,
                                 .telemetry = telemetry,
                                 .open = open_session};
    self->asked_at = -INFINITY;
    return gp_defer(ctx, await_reader, self) ? &self->backend : NULL;
}
