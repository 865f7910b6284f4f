#include "src/backend/allocation.h"

#include "src/format/io/field.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool split_list(gp_ctx *ctx, const char *list, gp_texts *entries)
{
    char *rest = gp_format(ctx, "%s", list);
    if (!rest)
        return false;
    for (char *entry; (entry = strtok_r(rest, ", ", &rest));) {
        const char **slot = GP_APPEND(ctx, entries->items, entries->count);
        if (!slot)
            return false;
        *slot = entry;
    }
    return true;
}

int gp_allocation_size(void)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    if (!list)
        return -1;
    int count = 0;
    for (; *(list += strspn(list, ", ")); list += strcspn(list, ", "))
        count++;
    return count;
}

static bool is_listed(gp_texts entries, const char *uuid)
{
    for (int i = 0; i < entries.count; i++)
        if (strcasecmp(entries.items[i], uuid) == 0)
            return true;
    return false;
}

/* Takes the listed instances of the card'th GPU that has any; or, if fewer have, of the last. */
static bool find_listed_instances(gp_ctx *ctx, gp_texts entries, int card,
                                  gp_allocation *allocation)
{
    gp_nvml_device *gpu;
    for (int index = 0, holders = 0; (gpu = gp_nvml_at(index)) && holders <= card; index++) {
        gp_nvml_instance *instances;
        int count, listed = 0;
        if (!gp_nvml_mig_instances(ctx, gpu, &instances, &count))
            return false;
        for (int i = 0; i < count; i++)
            if (is_listed(entries, instances[i].uuid))
                instances[listed++] = instances[i];
        if (listed == 0)
            continue;
        allocation->gpu = gpu;
        allocation->instances = instances;
        allocation->instance_count = listed;
        holders++;
    }
    allocation->ambiguous = entries.count > 1 && allocation->instance_count == 0;
    return true;
}

static bool find_gpu(gp_ctx *ctx, bool keep_entry, gp_allocation *allocation)
{
    char *end;
    long index = strtol(allocation->visible, &end, 10);
    allocation->gpu = *end ? gp_nvml_find(allocation->visible) : gp_nvml_at((int)index);
    /* An MPS daemon renumbers the GPUs, but their UUIDs stay. */
    gp_device identity = {0};
    if (!gp_nvml_identify(ctx, allocation->gpu, &identity))
        return false;
    if (identity.uuid && !keep_entry)
        allocation->visible = identity.uuid;
    return gp_nvml_mig_instances(ctx, allocation->gpu, &allocation->instances,
                                 &allocation->instance_count);
}

bool gp_allocation_find(gp_ctx *ctx, int card, gp_allocation *allocation)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    gp_texts entries = {0};
    if (list && !split_list(ctx, list, &entries))
        return false;
    if (list && entries.count == 0) {
        *allocation = (gp_allocation){.visible = "", .scheduled = true};
        return true;
    }
    bool of_instances = list && strncasecmp(entries.items[0], "MIG-", 4) == 0;
    if (!of_instances && entries.count > 1 && card >= entries.count)
        return gp_fail(
            ctx, GP_BAD_INPUT,
            "GPU %d is wanted, but CUDA_VISIBLE_DEVICES lists only %d; pick one with --gpu", card,
            entries.count);
    *allocation = (gp_allocation){
        .visible = list ? entries.items[entries.count > 1 && !of_instances ? card : 0]
                        : gp_format(ctx, "%d", card),
        .scheduled = list != NULL,
    };
    if (!allocation->visible ||
        !(of_instances ? find_listed_instances(ctx, entries, card, allocation)
                       : find_gpu(ctx, entries.count == 1, allocation)))
        return false;
    if (allocation->instance_count > 0)
        allocation->visible = allocation->instances->uuid;
    return true;
}

static bool has_profile(const char *name, const gp_partition *partition)
{
    return name && strcasecmp(name, partition->mig_profile) == 0;
}

/* How many of the card's instances of the same profile start before this partition's. */
static int twins_before(const gp_plan_gpu *card, const gp_partition *partition)
{
    unsigned starts = 0;
    for (int i = 0; i < card->partition_count; i++) {
        const gp_partition *other = &card->partitions[i];
        if (has_profile(other->mig_profile, partition) && other->mig_start >= 0 &&
            other->mig_start < partition->mig_start)
            starts |= 1u << other->mig_start;
    }
    return __builtin_popcount(starts);
}

/* Tools such as mig-parted choose their own placements, so instances are matched by their order. */
const gp_nvml_instance *gp_allocation_instance(gp_ctx *ctx, const gp_allocation *allocation,
                                               const gp_plan_gpu *card,
                                               const gp_partition *partition)
{
    const gp_nvml_instance *only = NULL;
    int wanted = twins_before(card, partition), found = 0;
    for (int i = 0; i < allocation->instance_count; i++)
        if (has_profile(allocation->instances[i].profile, partition)) {
            only = &allocation->instances[i];
            if (found++ == wanted)
                return only;
        }
    if (found == 1 && allocation->scheduled && allocation->instance_count == 1)
        return only;
    gp_set_error(ctx, GP_SYSTEM_FAILED, "it needs MIG instance %s number %d, but %s has %d%s",
                 partition->mig_profile, wanted + 1,
                 allocation->scheduled ? "the allocation in CUDA_VISIBLE_DEVICES" : "the GPU",
                 found,
                 allocation->scheduled ? "" : "; gpuplan export --to mig-parted gives the layout");
    return NULL;
}
