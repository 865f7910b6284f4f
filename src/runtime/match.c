/* Compares a plan's card with the device at hand. */
#include "src/runtime/match.h"

#include <string.h>

static bool same_product(const gp_plan_gpu *planned, const gp_device *device)
{
    return !planned->product || strcmp(planned->product, device->product) == 0 ||
           (planned->pci_ids && device->pci_ids && strcasestr(planned->pci_ids, device->pci_ids));
}

bool gp_plan_suits_device(gp_ctx *ctx, const gp_plan_gpu *planned, const gp_device *device)
{
    if (!same_product(planned, device) || (planned->sms && planned->sms != device->sm_count))
        return gp_fail_at(ctx, planned->line,
                          "the plan is for %s with %d SMs, but this is %s with %d; probe this "
                          "device and plan again",
                          planned->product ? planned->product : planned->device, planned->sms,
                          device->product, device->sm_count);
    for (int i = 0; i < planned->partition_count; i++) {
        const gp_partition *partition = &planned->partitions[i];
        for (int j = 0; j < partition->sm_ids.count; j++)
            if (gp_device_sm_index(device, partition->sm_ids.ids[j]) < 0)
                return gp_fail_at(ctx, partition->line,
                                  "job \"%s\" is given SM %d, which this device lacks; probe this "
                                  "device and plan again",
                                  partition->job, partition->sm_ids.ids[j]);
    }
    return true;
}
