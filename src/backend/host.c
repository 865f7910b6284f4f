#include "src/backend/host.h"

#include "models/core/number.h"

static int core_count(const gp_plan_gpu *card, const gp_partition *partition, int cores)
{
    int whole = partition->sms && card->sms ? partition->sms * cores / card->sms
                                            : partition->percent * cores / 100;
    return gp_min(gp_max(whole, 1), cores);
}

/* A partition that names no SMs gets its fraction of the cores, after those listed before it. */
static bool confine_to_cores(gp_ctx *ctx, gp_host *host, const gp_plan_gpu *card,
                             const gp_partition *partition, gp_confinement *confinement)
{
    const gp_device *device = host->device;
    gp_idset *cores = &confinement->cores;
    *confinement = (gp_confinement){.cores = partition->sm_ids};
    for (int i = 0; i < cores->count; i++)
        if (gp_device_sm_index(device, cores->ids[i]) < 0)
            return gp_fail(ctx, GP_BAD_INPUT, "its core %d is not one that this process may use",
                           cores->ids[i]);
    if (cores->count == 0) {
        int first = 0, count = core_count(card, partition, device->sm_count);
        for (const gp_partition *earlier = card->partitions; earlier < partition; earlier++)
            first += core_count(card, earlier, device->sm_count);
        if (first + count > device->sm_count) {
            confinement->warning = "there are too few cores, so it shares some with another job";
            if (!host->allows_unenforced)
                return gp_fail(ctx, GP_BAD_INPUT, "there are too few cores for it to have its own");
            first = device->sm_count - count;
        }
        if (!gp_sm_range(ctx, device, first, count, cores))
            return false;
    }
    return gp_partition_environment(ctx, partition, &confinement->environment);
}

static gp_host *open_cpu_host(gp_ctx *ctx)
{
    gp_backend *backend = gp_cpu_open(ctx);
    gp_host *host = backend ? GP_NEW(ctx, gp_host, 1) : NULL;
    if (host)
        *host = (gp_host){.device = backend->device,
                          .provenance = gp_backend_provenance(backend, NULL),
                          .usual_mechanism = GP_PIN,
                          .mixes_with_kernels = true,
                          .confine = confine_to_cores};
    return host;
}

gp_host *gp_host_open(gp_ctx *ctx, const gp_backend_choice *choice, int card, bool needs_gpu)
{
    if (choice->kind == GP_BACKEND_CUDA)
        return gp_cuda_host_open(ctx, choice->gpu >= 0 ? choice->gpu : card, needs_gpu);
    if (choice->kind == GP_BACKEND_CPU)
        return open_cpu_host(ctx);
    gp_set_error(ctx, GP_BAD_INPUT, "sim cannot run a command; use --backend cuda or cpu");
    return NULL;
}
