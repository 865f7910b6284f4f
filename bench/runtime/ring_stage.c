#include "bench/runtime/ring.h"
#include "bench/support/harness.h"

#include <string.h>

static trial current;

static void check_bytes(const unsigned char *bytes, int sequence)
{
    bench_require(
        (bytes[0] == (unsigned char)sequence && memcmp(bytes, bytes + 1, current.bytes - 1) == 0) ||
        gp_fail(bench_ctx, GP_CHECK_FAILED, "buffer %d arrived damaged", sequence));
}

#ifdef GP_HAVE_CUDA
#include "src/backend/cuda/driver.h"

static CUstream stream;
static CUdeviceptr landing, result;

#define ON_GPU(...) bench_require(GP_CU(bench_ctx, __VA_ARGS__))

static void open_gpu(void)
{
    CUdevice device;
    CUcontext context;
    bench_require(gp_cuda_load(bench_ctx));
    ON_GPU(DeviceGet, &device, 0);
    ON_GPU(DevicePrimaryCtxRetain, &context, device);
    ON_GPU(CtxPushCurrent, context);
    ON_GPU(StreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, 0);
    ON_GPU(MemAlloc, &landing, current.bytes);
    ON_GPU(MemAlloc, &result, current.bytes);
}
#else
static const gpuplan_rt_stream stream;

#define ON_GPU(...)                                                                                \
    bench_require(gp_fail(bench_ctx, GP_SYSTEM_FAILED, "built without the CUDA toolkit"))
#define open_gpu() ON_GPU()
#endif

void stage_open(const trial *chosen)
{
    current = *chosen;
    if (current.on_gpu)
        open_gpu();
}

gpuplan_rt_stream stage_stream(void)
{
    return stream;
}

void stage_produce(void *buffer, int sequence)
{
    if (current.on_gpu)
        ON_GPU(MemsetD8Async, (CUdeviceptr)buffer, (unsigned char)sequence, current.bytes, stream);
    else
        memset(buffer, sequence, current.bytes);
}

void stage_consume(const void *buffer, int sequence)
{
    if (current.on_gpu)
        ON_GPU(MemcpyDtoDAsync, result, (CUdeviceptr)buffer, current.bytes, stream);
    else
        check_bytes(buffer, sequence);
}

void *stage_host_buffer(void)
{
    void *buffer = NULL;
    if (current.on_gpu)
        ON_GPU(MemHostAlloc, &buffer, current.bytes, 0);
    else
        buffer = gp_alloc(bench_ctx, current.bytes, 1);
    if (!buffer)
        bench_fail();
    return memset(buffer, 1, current.bytes);
}

void stage_produce_on_host(void *buffer, int sequence)
{
    if (current.on_gpu) {
        ON_GPU(MemsetD8Async, landing, (unsigned char)sequence, current.bytes, stream);
        ON_GPU(MemcpyDtoHAsync, buffer, landing, current.bytes, stream);
    } else {
        stage_produce(buffer, sequence);
    }
}

void stage_consume_on_host(const void *buffer, int sequence)
{
    if (current.on_gpu) {
        ON_GPU(MemcpyHtoDAsync, landing, buffer, current.bytes, stream);
        ON_GPU(MemcpyDtoDAsync, result, landing, current.bytes, stream);
    } else {
        stage_consume(buffer, sequence);
    }
}

void stage_wait(void)
{
    if (current.on_gpu)
        ON_GPU(StreamSynchronize, stream);
}

void stage_check(int sequence)
{
    if (!current.on_gpu)
        return;
    void *copy = stage_host_buffer();
    ON_GPU(MemcpyDtoHAsync, copy, result, current.bytes, stream);
    stage_wait();
    check_bytes(copy, sequence);
}
