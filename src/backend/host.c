#include "src/backend/host.h"

#include "models/core/number.h"
#include "src/backend/allocation.h"

#include <string.h>

#define VISIBLE "CUDA_VISIBLE_DEVICES"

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

int gp_replica_card_position(const gp_replica_cards *cards, int rank)
{
    const gp_plan_gpu *gpu = cards->gpus[rank];
    if (cards->count > 1 && gp_allocation_size() == cards->count)
        return rank;
    return gpu->per_node ? gpu->index_in_node : gpu->index;
}

static const char *visible_devices(const gp_confinement *confinement)
{
    const char *value = "";
    for (int i = 0; i < confinement->environment.count; i++)
        if (strcmp(confinement->environment.items[i].name, VISIBLE) == 0)
            value = confinement->environment.items[i].value;
    return value;
}

bool gp_confine_to_other_cards(gp_ctx *ctx, const gp_backend_choice *choice, const gp_host *first,
                               const gp_replica_cards *cards, const gp_partition *partition,
                               gp_confinement *confinement)
{
    int gpus = gp_partition_gpus(partition), allocated = gp_allocation_size();
    if (cards->count < gpus)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "its replica takes %d GPUs, but has a partition on only %d", gpus,
                       cards->count);
    if (gpus == 1 || choice->kind != GP_BACKEND_CUDA)
        return true;
    if (allocated >= 0 && allocated < gpus)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "its replica takes %d GPUs, but " VISIBLE " lists only %d", gpus, allocated);
    const char *visible = visible_devices(confinement);
    for (int rank = 1; visible && rank < gpus; rank++) {
        int position =
            choice->gpu >= 0 ? choice->gpu + rank : gp_replica_card_position(cards, rank);
        gp_host *host = gp_cuda_host_open(ctx, position, false);
        gp_confinement own;
        if (!host)
            return false;
        host->allows_unenforced = first->allows_unenforced;
        if (!host->confine(ctx, host, cards->gpus[rank],
                           gp_sibling_on(cards->gpus[rank], partition), &own))
            return gp_fail_within(ctx, "GPU %d", cards->gpus[rank]->index);
        if (!confinement->warning)
            confinement->warning = own.warning;
        visible = gp_format(ctx, "%s,%s", visible, visible_devices(&own));
    }
    return gp_environment_add(ctx, &confinement->environment, VISIBLE, visible);
}
