#include "src/backend/cuda/machine.h"

#include "models/core/number.h"
#include "src/backend/cuda/code.h"

#include <sched.h>
#include <string.h>

#define FLUSH_SECONDS 20
#define SPIN_SECONDS 200e-6

typedef struct {
    gp_cuda_machine *machine;
    gp_cuda_kind kind;
    void *handle;
} owned;

static void release(void *resource)
{
    const owned *object = resource;
    void *handle = object->handle;
    /* Most of these wait for running kernels. The driver frees it all when the process ends. */
    if (object->machine->machine.hung)
        return;
    if (object->kind == GP_CUDA_CONTEXT) {
        gp_cu.CtxDestroy(handle);
        return;
    }
    if (gp_cu.CtxPushCurrent(object->machine->context) != CUDA_SUCCESS)
        return;
    switch (object->kind) {
    case GP_CUDA_MEMORY:
        gp_cu.MemFree((CUdeviceptr)handle);
        break;
    case GP_CUDA_HOST_MEMORY:
        gp_cu.MemFreeHost(handle);
        break;
    case GP_CUDA_STREAM:
        gp_cu.StreamDestroy(handle);
        break;
    case GP_CUDA_EVENT:
        gp_cu.EventDestroy(handle);
        break;
    case GP_CUDA_MODULE:
        gp_cu.ModuleUnload(handle);
        break;
    case GP_CUDA_GRAPH:
        gp_cu.GraphDestroy(handle);
        break;
    case GP_CUDA_GRAPH_EXEC:
        gp_cu.GraphExecDestroy(handle);
        break;
    default:
        gp_cu.GreenCtxDestroy(handle);
    }
    gp_cuda_leave(CUDA_SUCCESS);
}

bool gp_cuda_own(gp_ctx *ctx, gp_cuda_machine *machine, gp_cuda_kind kind, void *handle)
{
    owned object = {machine, kind, handle}, *kept = gp_copy(ctx, &object, 1, sizeof object);
    if (!kept)
        release(&object);
    return kept && gp_defer(ctx, release, kept);
}

static void *allocate(gp_ctx *ctx, gp_machine *machine, size_t bytes)
{
    gp_cuda_machine *self = (gp_cuda_machine *)machine;
    union {
        CUdeviceptr number;
        void *pointer;
    } address = {0};
    if (!GP_CU_IN(ctx, self->context, MemAlloc, &address.number, bytes)) {
        gp_prefix_error(ctx, "allocating %.1f MiB", bytes / 1048576.0);
        return NULL;
    }
    return gp_cuda_own(ctx, self, GP_CUDA_MEMORY, address.pointer) ? address.pointer : NULL;
}

static void *allocate_host(gp_ctx *ctx, gp_machine *machine, size_t bytes)
{
    gp_cuda_machine *self = (gp_cuda_machine *)machine;
    void *memory = NULL;
    return GP_CU_IN(ctx, self->context, MemHostAlloc, &memory, bytes, 0) && memory &&
                   gp_cuda_own(ctx, self, GP_CUDA_HOST_MEMORY, memory)
               ? memset(memory, 0, bytes)
               : NULL;
}

CUevent gp_cuda_event(gp_ctx *ctx, gp_cuda_machine *machine)
{
    CUevent event = NULL;
    return GP_CU_IN(ctx, machine->context, EventCreate, &event, CU_EVENT_DISABLE_TIMING) &&
                   gp_cuda_own(ctx, machine, GP_CUDA_EVENT, event)
               ? event
               : NULL;
}

gp_stream *gp_cuda_stream(gp_ctx *ctx, gp_cuda_machine *machine, CUstream handle)
{
    gp_stream stream = {machine, handle};
    return gp_cuda_own(ctx, machine, GP_CUDA_STREAM, handle)
               ? gp_copy(ctx, &stream, 1, sizeof stream)
               : NULL;
}

static gp_stream *open_stream(gp_ctx *ctx, gp_machine *machine, bool urgent)
{
    gp_cuda_machine *self = (gp_cuda_machine *)machine;
    CUstream handle = NULL;
    return GP_CU_IN(ctx, self->context, StreamCreateWithPriority, &handle, CU_STREAM_NON_BLOCKING,
                    GP_CUDA_PRIORITY(urgent))
               ? gp_cuda_stream(ctx, self, handle)
               : NULL;
}

/* Copies use the copy engines, so unlike a memset they go ahead while every SM is full. */
static bool upload(gp_ctx *ctx, gp_stream *stream, void *to, const void *from, size_t bytes)
{
    return GP_CU_IN(ctx, stream->owner->context, MemcpyHtoDAsync, (CUdeviceptr)to, from, bytes,
                    stream->handle);
}

static bool download(gp_ctx *ctx, gp_stream *stream, void *to, const void *from, size_t bytes)
{
    return GP_CU_IN(ctx, stream->owner->context, MemcpyDtoHAsync, to, (CUdeviceptr)from, bytes,
                    stream->handle);
}

static bool is_idle(gp_ctx *ctx, gp_stream *stream, bool *idle)
{
    CUresult result = GP_CU_RESULT(stream->owner->context, StreamQuery, stream->handle);
    *idle = result == CUDA_SUCCESS || gp_cuda_is_fatal(result);
    return result == CUDA_ERROR_NOT_READY || gp_cuda_check(ctx, "cuStreamQuery", result);
}

static bool flush(gp_ctx *ctx, gp_stream *stream)
{
    gp_cuda_machine *self = stream->owner;
    if (!self->flush_seconds)
        return GP_CU_IN(ctx, self->context, StreamSynchronize, stream->handle);
    bool idle;
    for (double began = gp_now(); is_idle(ctx, stream, &idle);) {
        double waited = gp_now() - began;
        if (idle)
            return true;
        if (waited > self->flush_seconds) {
            self->machine.hung = true;
            return gp_fail(ctx, GP_SYSTEM_FAILED, "the GPU has not finished a brief task in %g s",
                           self->flush_seconds);
        }
        if (waited > SPIN_SECONDS)
            gp_sleep(waited / 16);
    }
    return false;
}

static void sleep(gp_machine *machine, double seconds, bool watchful)
{
    (void)machine;
    if (watchful)
        sched_yield();
    else
        gp_sleep(seconds);
}

static bool launch(gp_ctx *ctx, gp_stream *stream, const gp_code *code, gp_admission *admission,
                   uint32_t grid, gp_idset sms)
{
    (void)sms;
    return gp_cuda_launch_pinned(ctx, stream, code, admission, grid);
}

static bool load(gp_ctx *ctx, gp_machine *machine, bool shares_sms, gp_code *code)
{
    return gp_cuda_load_code(ctx, (gp_cuda_machine *)machine, true, shares_sms, code);
}

gp_cuda_machine gp_cuda_machine_of(CUcontext context, gp_idset sms)
{
    gp_machine machine = {.sms = sms,
                          .is_gpu = true,
                          .allocate = allocate,
                          .allocate_host = allocate_host,
                          .open_stream = open_stream,
                          .upload = upload,
                          .download = download,
                          .launch = launch,
                          .is_idle = is_idle,
                          .flush = flush,
                          .sleep = sleep,
                          .load = load};
    return (gp_cuda_machine){machine, context, FLUSH_SECONDS};
}
