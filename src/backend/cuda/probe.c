/* Measures a GPU's clocks and finds which SMs share a GPC. */
#include "models/core/number.h"
#include "src/backend/cuda/gpu.h"

/* A million ticks of an H100's timer, so clocks are good to 0.002 MHz. */
#define CLOCK_SECONDS 0.03
#define CLOCK_RUNS 12 /* all but the last bring the GPU up from its idle clock */
#define CLUSTER_SECONDS 10e-6
#define CLUSTER_RUNS 8
#define LARGEST_CLUSTER 8   /* that every GPU with clusters must allow */
#define SAME_CLOCK_MHZ 0.02 /* ten times that precision */
#define SMS_PER_TPC 2

static gp_sm *sm_of(gp_device *device, const gp_sm_sample *sample)
{
    int index = gp_device_sm_index(device, sample->sm);
    return index < 0 ? NULL : &device->sms[index];
}

static bool measure_clocks(gp_ctx *ctx, gp_gpu *gpu, gp_device *device)
{
    int blocks = 2 * device->sm_count;
    for (int run = 0; run < CLOCK_RUNS; run++)
        if (!gp_gpu_survey(ctx, gpu, gpu->stream, blocks, 1, CLOCK_SECONDS))
            return false;
    for (int i = 0; i < device->sm_count; i++)
        device->sms[i].fmax_mhz = 0;
    for (int block = 0; block < blocks; block++) {
        const gp_sm_sample *sample = &gpu->samples_on_host[block];
        gp_sm *sm = sm_of(device, sample);
        if (sm)
            sm->fmax_mhz = round(1e6 * sample->cycles / sample->ns) / 1000;
    }
    for (int i = 0; i < device->sm_count; i++)
        if (!device->sms[i].fmax_mhz)
            return gp_fail(ctx, GP_SYSTEM_FAILED, "no block reached SM %d to time its clock",
                           device->sms[i].id);
    return true;
}

static void merge_groups(gp_device *device, int into, int from)
{
    for (int i = 0; into != from && i < device->sm_count; i++)
        if (device->sms[i].gpc == from)
            device->sms[i].gpc = into;
}

/* A cluster's blocks always run in one GPC. */
static bool group_by_clusters(gp_ctx *ctx, gp_gpu *gpu, gp_device *device, int cluster)
{
    int blocks = GP_SURVEY_DEPTH * device->sm_count / cluster * cluster;
    if (!gp_gpu_survey(ctx, gpu, gpu->stream, blocks, cluster, CLUSTER_SECONDS))
        return gp_fail_within(ctx, "finding GPCs with clusters of %d", cluster);
    for (int block = 0; block < blocks; block++) {
        const gp_sm *first = sm_of(device, &gpu->samples_on_host[block - block % cluster]);
        const gp_sm *sm = sm_of(device, &gpu->samples_on_host[block]);
        if (first && sm)
            merge_groups(device, first->gpc, sm->gpc);
    }
    return true;
}

static int group_size(const gp_device *device, int group)
{
    int size = 0;
    for (int i = 0; i < device->sm_count; i++)
        size += device->sms[i].gpc == group;
    return size;
}

/* Some TPCs never join a large cluster. They belong to the one GPC whose clock they share, if there
 * is just one. */
static int gpc_by_clock(const gp_device *device, const int *gpcs, const gp_sm *lone)
{
    int found = -1;
    for (int i = 0; i < device->sm_count; i++) {
        if (gpcs[i] < 0 || fabs(device->sms[i].fmax_mhz - lone->fmax_mhz) > SAME_CLOCK_MHZ)
            continue;
        if (found >= 0 && found != gpcs[i])
            return -1;
        found = gpcs[i];
    }
    return found;
}

static void number_gpcs(gp_device *device)
{
    int gpcs[GP_SM_ID_LIMIT], number_plus_one[GP_SM_ID_LIMIT] = {0}, count = 0;
    for (int i = 0; i < device->sm_count; i++) {
        int group = device->sms[i].gpc;
        if (!number_plus_one[group] && group_size(device, group) > SMS_PER_TPC)
            number_plus_one[group] = ++count;
        gpcs[i] = number_plus_one[group] - 1;
    }
    device->clocking = GP_CLOCK_PER_GPC;
    for (int i = 0; i < device->sm_count; i++) {
        gp_sm *sm = &device->sms[i];
        sm->gpc = gpcs[i] >= 0 ? gpcs[i] : gpc_by_clock(device, gpcs, sm);
        if (sm->gpc < 0)
            device->clocking = GP_CLOCK_GLOBAL;
    }
}

static bool find_topology(gp_ctx *ctx, gp_gpu *gpu, gp_device *device)
{
    int has_clusters;
    if (!GP_CU(ctx, DeviceGetAttribute, &has_clusters, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH,
               gpu->handle))
        return false;
    for (int i = 0; i < device->sm_count; i++) {
        device->sms[i].tpc = device->sms[i].id / SMS_PER_TPC;
        device->sms[i].gpc = device->sms[i].tpc;
    }
    for (int run = 0; has_clusters && run < CLUSTER_RUNS; run++)
        for (int cluster = LARGEST_CLUSTER; cluster > 1; cluster /= 2)
            if (!group_by_clusters(ctx, gpu, device, cluster))
                return false;
    number_gpcs(device);
    return true;
}

gp_device *gp_gpu_probe(gp_ctx *ctx, gp_gpu *gpu)
{
    gp_device *device = gp_copy(ctx, &gpu->device, 1, sizeof *device);
    if (!device || !(device->sms = gp_copy(ctx, device->sms, device->sm_count, sizeof(gp_sm))))
        return NULL;
    device->provenance.method =
        "Clocks are cycles counted against the global timer, under light load. GPCs are found by "
        "which SMs share clusters. SMs 2t and 2t+1 are taken to share a TPC.";
    /* First, while the GPU is still idle. */
    return gp_nvml_describe(ctx, gpu->sensors, device) && measure_clocks(ctx, gpu, device) &&
                   find_topology(ctx, gpu, device) && gp_device_finish(ctx, device)
               ? device
               : NULL;
}
