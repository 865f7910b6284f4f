#include "src/backend/cuda/gpu.h"

#include "kernels/images.h"
#include "src/backend/cuda/code.h"
#include "src/backend/cuda/green.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define CENSUS_SECONDS 50e-6
#define CENSUS_TRIES 10

bool gp_gpu_survey(gp_ctx *ctx, gp_gpu *gpu, gp_stream *stream, int blocks, int cluster,
                   double seconds)
{
    gp_machine *machine = &gpu->primary.machine;
    gp_u64 hold_ns = llround(seconds * 1e9);
    void *parameters[] = {&gpu->samples, &hold_ns};
    CUlaunchAttribute clusters = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                  .value.clusterDim = {cluster, 1, 1}};
    CUlaunchConfig config = {blocks,
                             1,
                             1,
                             GP_SURVEY_THREADS,
                             1,
                             1,
                             .hStream = stream->handle,
                             .attrs = &clusters,
                             .numAttrs = cluster > 1};
    return GP_CU_IN(ctx, gpu->primary.context, LaunchKernelEx, &config, gpu->survey, parameters,
                    NULL) &&
           machine->download(ctx, stream, gpu->samples_on_host, gpu->samples,
                             blocks * sizeof(gp_sm_sample)) &&
           machine->flush(ctx, stream);
}

bool gp_gpu_census(gp_ctx *ctx, gp_gpu *gpu, gp_stream *stream, int expected, gp_idset *sms)
{
    bool seen[GP_SM_ID_LIMIT] = {0};
    int ids[GP_SM_ID_LIMIT], count = 0, blocks = 4 * expected;
    /* Other work may fill an SM for a while, so each try holds on for twice as long. */
    for (int attempt = 0; attempt < CENSUS_TRIES && count < expected; attempt++) {
        if (!gp_gpu_survey(ctx, gpu, stream, blocks, 1, ldexp(CENSUS_SECONDS, attempt)))
            return false;
        for (int block = 0; block < blocks; block++) {
            gp_u64 sm = gpu->samples_on_host[block].sm;
            if (sm >= GP_SM_ID_LIMIT)
                return gp_fail(ctx, GP_SYSTEM_FAILED, "the GPU has an SM %llu, and the limit is %d",
                               sm, GP_SM_ID_LIMIT - 1);
            if (!seen[sm])
                ids[count++] = sm;
            seen[sm] = true;
        }
    }
    if (count < expected)
        return gp_fail(ctx, GP_SYSTEM_FAILED,
                       "blocks reached only %d of %d SMs: other work is holding the rest", count,
                       expected);
    return gp_idset_make(ctx, ids, count, sms);
}

/* "NVIDIA H100 80GB HBM3" gives h100-80gb-hbm3. */
static const char *short_name(gp_ctx *ctx, const char *product)
{
    char *name = gp_format(ctx, "%s", product + (strncmp(product, "NVIDIA ", 7) == 0 ? 7 : 0));
    for (char *c = name; c && *c; c++)
        *c = isalnum((unsigned char)*c) ? *c | 0x20 : '-';
    return name;
}

static bool read_names(gp_ctx *ctx, gp_gpu *gpu)
{
    char product[256], uuid[40], *end = uuid;
    CUuuid bytes;
    if (!GP_CU(ctx, DeviceGetName, product, sizeof product, gpu->handle) ||
        !GP_CU(ctx, DeviceGetUuid, &bytes, gpu->handle))
        return false;
    for (int i = 0; i < GP_LENGTH(bytes.bytes); i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *end++ = '-';
        end += snprintf(end, 3, "%02x", (unsigned char)bytes.bytes[i]);
    }
    gp_device *device = &gpu->device;
    return (device->product = gp_format(ctx, "%s", product)) &&
           (device->name = short_name(ctx, product)) &&
           (device->uuid =
                gp_format(ctx, "%s-%s", strstr(product, " MIG ") ? "MIG" : "GPU", uuid)) &&
           (device->provenance.driver =
                gp_format(ctx, "CUDA %d.%d", gp_cu.version / 1000, gp_cu.version % 1000 / 10));
}

static bool read_attributes(gp_ctx *ctx, gp_gpu *gpu)
{
    gp_device *device = &gpu->device;
    gp_sm_limits *limits = &device->limits;
    int minor, khz, l2_bytes;
    size_t memory_bytes;
    const struct {
        CUdevice_attribute attribute;
        int *value;
    } wanted[] = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &gpu->major},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &device->sm_count},
        {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, &khz},
        {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, &l2_bytes},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, &limits->threads_per_sm},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, &limits->blocks_per_sm},
        {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, &limits->registers_per_sm},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, &limits->shared_bytes_per_sm},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &limits->threads_per_block},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &limits->shared_bytes_per_block},
    };
    for (int i = 0; i < GP_LENGTH(wanted); i++)
        if (!GP_CU(ctx, DeviceGetAttribute, wanted[i].value, wanted[i].attribute, gpu->handle))
            return gp_fail_within(ctx, "attribute %d", wanted[i].attribute);
    if (!GP_CU(ctx, DeviceTotalMem, &memory_bytes, gpu->handle))
        return false;
    device->boost_mhz = khz / 1000.0;
    device->l2_kib = l2_bytes / 1024.0;
    device->memory_mib = floor(memory_bytes / 1048576.0);
    return (device->capability = gp_format(ctx, "%d.%d", gpu->major, minor));
}

static void release_primary(void *resource)
{
    const gp_gpu *gpu = resource;
    if (!gpu->primary.machine.hung)
        gp_cu.DevicePrimaryCtxRelease(gpu->handle);
}

static bool find_device(gp_ctx *ctx, gp_gpu *gpu, int ordinal)
{
    int count;
    if (!gp_cuda_load(ctx) || !GP_CU(ctx, DeviceGetCount, &count))
        return false;
    if (ordinal < 0 || ordinal >= count)
        return gp_fail(ctx, GP_SYSTEM_FAILED, "there is no CUDA device %d: %d can be seen", ordinal,
                       count);
    return GP_CU(ctx, DeviceGet, &gpu->handle, ordinal);
}

static bool retain_primary(gp_ctx *ctx, gp_gpu *gpu)
{
    CUcontext context;
    if (!GP_CU(ctx, DevicePrimaryCtxRetain, &context, gpu->handle))
        return false;
    gpu->primary = gp_cuda_machine_of(context, (gp_idset){0});
    return gp_defer(ctx, release_primary, gpu);
}

/* SM ids may have gaps, so they are seen and not assumed. */
static bool list_sms(gp_ctx *ctx, gp_gpu *gpu)
{
    gp_machine *machine = &gpu->primary.machine;
    gp_device *device = &gpu->device;
    size_t bytes = sizeof(gp_sm_sample) * GP_SURVEY_DEPTH * device->sm_count;
    if (!(gpu->survey =
              gp_cuda_function(ctx, &gpu->primary, gp_device_image("survey"), "gp_survey", 0)) ||
        !(gpu->samples = machine->allocate(ctx, machine, bytes)) ||
        !(gpu->samples_on_host = machine->allocate_host(ctx, machine, bytes)) ||
        !(gpu->stream = machine->open_stream(ctx, machine, false)) ||
        !gp_gpu_census(ctx, gpu, gpu->stream, device->sm_count, &machine->sms) ||
        !(device->sms = GP_NEW(ctx, gp_sm, device->sm_count)))
        return false;
    /* An MPS client can meet more ids than it has SMs at any one time. */
    machine->sms.count = device->sm_count;
    for (int i = 0; i < device->sm_count; i++)
        device->sms[i] = (gp_sm){machine->sms.ids[i], device->boost_mhz, .gpc = -1, .tpc = -1};
    return true;
}

gp_gpu *gp_gpu_identify(gp_ctx *ctx, int ordinal, bool with_context)
{
    gp_gpu *gpu = GP_NEW(ctx, gp_gpu, 1);
    if (!gpu)
        return NULL;
    gpu->device.provenance = (gp_provenance){.origin = GP_ORIGIN_MEASURED, .backend = "cuda"};
    if (!find_device(ctx, gpu, ordinal) || (with_context && !retain_primary(ctx, gpu)) ||
        !read_names(ctx, gpu) || !read_attributes(ctx, gpu))
        return NULL;
    gpu->sensors = gp_nvml_find(gpu->device.uuid);
    return gp_nvml_identify(ctx, gpu->sensors, &gpu->device) ? gpu : NULL;
}

gp_gpu *gp_gpu_open(gp_ctx *ctx, int ordinal)
{
    gp_gpu *gpu = gp_gpu_identify(ctx, ordinal, true);
    if (!gpu || !gp_cuda_read_settings(ctx, &gpu->primary.settings) || !list_sms(ctx, gpu))
        return NULL;
    gp_green_describe(gpu);
    return gp_device_finish(ctx, &gpu->device) ? gpu : NULL;
}
