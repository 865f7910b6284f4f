/* What a mig-parted config would do to a node, worked out with no GPU. */
#include "models/core/number.h"
#include "models/predict/mig.h"
#include "src/format/import/capture.h"
#include "src/format/import/mig_config.h"
#include "src/format/notes.h"

#include <string.h>

static bool passes_filter(const gp_mig_entry *entry, const gp_device *device)
{
    bool passes = !entry->filter.count;
    for (int i = 0; device->pci_ids && i < entry->filter.count; i++)
        passes |= strlen(entry->filter.items[i]) >= 8 &&
                  strcasestr(device->pci_ids, entry->filter.items[i]);
    return passes;
}

static bool refuse_profile(gp_ctx *ctx, const gp_device *device, const char *name)
{
    const char **names = GP_NEW(ctx, const char *, device->mig_profile_count + 1);
    for (int i = 0; names && i < device->mig_profile_count; i++)
        names[i] = device->mig_profiles[i].name;
    const char *list = names ? gp_choices_text(ctx, names) : NULL;
    return list && gp_fail(ctx, GP_CHECK_FAILED, "it has no %.80s; %s%s", name,
                           *list ? "an instance can be " : "it has no MIG at all", list);
}

/* 1g.10gb+me has the shape of 1g.10gb. */
static const gp_mig_profile *find_profile(const gp_device *device, const char *name)
{
    char plain[32];
    snprintf(plain, sizeof plain, "%.*s", gp_mig_plain_length(name), name);
    const gp_mig_profile *exact = gp_device_mig_profile(device, name);
    return exact ? exact : gp_device_mig_profile(device, plain);
}

static bool place_entry(gp_ctx *ctx, const gp_mig_entry *entry, const gp_device *device,
                        gp_plan_gpu *gpu)
{
    gp_mig_instance instances[GP_MAX_MIG_SLOTS];
    const char *names[GP_MAX_MIG_SLOTS];
    int count = 0;
    int with_media = 0;
    for (int at = 0; at < entry->request_count; at++) {
        const gp_mig_request *request = &entry->requests[at];
        const gp_mig_profile *profile = find_profile(device, request->profile);
        if (!profile)
            return refuse_profile(ctx, device, request->profile);
        if (count + request->count > GP_MAX_MIG_SLOTS)
            return gp_fail(ctx, GP_CHECK_FAILED, "it has only %d slots",
                           gp_device_mig_slots(device));
        with_media += strstr(request->profile, "+me") ? request->count : 0;
        for (int i = 0; i < request->count; i++, count++) {
            instances[count] = (gp_mig_instance){profile, -1};
            names[count] = request->profile;
        }
    }
    if (with_media > 1)
        return gp_fail(ctx, GP_CHECK_FAILED, "only one instance can have the media engines (+me)");
    if (!gp_mig_place(ctx, instances, count)) {
        if (ctx->error->status == GP_INFEASIBLE)
            ctx->error->status = GP_CHECK_FAILED;
        return false;
    }
    *gpu = (gp_plan_gpu){.partitions = GP_NEW(ctx, gp_partition, count),
                         .partition_count = count,
                         .device = device->name,
                         .product = device->product,
                         .pci_ids = device->pci_ids,
                         .mechanism = GP_MIG,
                         .sms = device->sm_count,
                         .memory_mib = device->memory_mib};
    for (int i = 0; gpu->partitions && i < count; i++) {
        gpu->partitions[i] = gp_blank_partition(GP_FREE_INSTANCE);
        gpu->partitions[i].sms = instances[i].profile->sms;
        gpu->partitions[i].mig_profile = names[i];
        gpu->partitions[i].mig_start = instances[i].start;
    }
    return gpu->partitions != NULL;
}

static int named_gpus(const gp_mig_config *config)
{
    int count = 1;
    for (int i = 0; i < config->entry_count; i++)
        for (int j = 0; j < config->entries[i].gpu_count; j++)
            count = gp_max(count, config->entries[i].gpus[j] + 1);
    return count;
}

/* mig-parted applies the entries in turn, so the last for a GPU stands. */
static bool apply_entries(gp_ctx *ctx, const gp_mig_config *config, const gp_device *device,
                          gp_plan *plan)
{
    bool applied = false;
    for (const gp_mig_entry *entry = config->entries; entry < config->entries + config->entry_count;
         entry++) {
        gp_plan_gpu laid_out;
        if (entry->filter.count && !device->pci_ids)
            return gp_fail_at(
                ctx, entry->line,
                "device-filter needs the PCI id of %s; add the output of nvidia-smi -q -x",
                device->name);
        if (!passes_filter(entry, device))
            continue;
        if (!place_entry(ctx, entry, device, &laid_out)) {
            ctx->error->line = entry->line;
            return gp_fail_within(ctx, "config \"%s\" does not fit %s", config->name, device->name);
        }
        applied = true;
        for (int i = 0; entry->all_gpus && i < plan->gpu_count; i++)
            plan->gpus[i] = laid_out;
        for (int i = 0; i < entry->gpu_count; i++)
            if (entry->gpus[i] < plan->gpu_count)
                plan->gpus[entry->gpus[i]] = laid_out;
    }
    return applied ||
           gp_fail(ctx, GP_CHECK_FAILED, "no device-filter of config \"%s\" lists %s (%s)",
                   config->name, device->name, device->pci_ids);
}

gp_plan *gp_lay_out(gp_ctx *ctx, const gp_mig_config *config, const gp_device *device, int gpus,
                    gp_texts *notes)
{
    int node_gpus = gpus ? gpus : named_gpus(config);
    gp_plan *plan = GP_NEW(ctx, gp_plan, 1);
    gp_plan_gpu *cards = GP_NEW(ctx, gp_plan_gpu, node_gpus);
    if (!plan || !cards)
        return NULL;
    *plan = (gp_plan){
        .objective = GP_COST, .gap = GP_DEFAULT_GAP, .gpus = cards, .gpu_count = node_gpus};
    if (!apply_entries(ctx, config, device, plan)) {
        gp_locate_error(ctx, config->path, config->line);
        return NULL;
    }
    int instances = 0;
    plan->gpu_count = 0;
    for (int i = 0; i < node_gpus; i++) {
        cards[i].index = i;
        instances += cards[i].partition_count;
        if (cards[i].partition_count)
            cards[plan->gpu_count++] = cards[i];
    }
    plan->value = plan->gpu_count;
    return gp_note(ctx, notes, "config \"%s\" fits %s: %d instances on %d of %d GPUs%s",
                   config->name, device->name, instances, plan->gpu_count, node_gpus,
                   gpus ? "" : " (--gpus gives the node's count)") &&
                   gp_note(ctx, notes,
                           "mig-parted records no placements, so each mig-start is one that is "
                           "legal, and may not be the card's")
               ? plan
               : NULL;
}
