/* What a mig-parted config would do to a node, worked out with no GPU. */
#include "models/core/number.h"
#include "models/evaluate/mig.h"
#include "src/format/import/capture.h"
#include "src/format/import/mig_config.h"
#include "src/format/io/notes.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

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

/* A name such as 1c.3g.20gb or 1g.10gb+me, taken apart. */
typedef struct {
    const gp_mig_profile *profile;
    const char *instance; /* the GPU instance's name, with its suffix */
    int slices;           /* of the compute instance */
    int count;
} mig_device;

static bool resolve_request(gp_ctx *ctx, const gp_device *device, const gp_mig_request *request,
                            mig_device *wanted)
{
    char *end, plain[32];
    long slices = strtol(request->profile, &end, 10);
    bool names_compute = end > request->profile && strncasecmp(end, "c.", 2) == 0;
    const char *name = names_compute ? end + 2 : request->profile;
    const char *suffix = name + gp_mig_plain_length(name);
    snprintf(plain, sizeof plain, "%.*s", gp_mig_plain_length(name), name);
    const gp_mig_profile *exact = gp_device_mig_profile(device, name);
    const gp_mig_profile *profile = exact ? exact : gp_device_mig_profile(device, plain);
    if (!profile)
        return refuse_profile(ctx, device, name);
    if (!exact && !gp_mig_has_suffix(device, profile, suffix))
        return gp_fail(ctx, GP_CHECK_FAILED, "its %s does not come with %.80s", profile->name,
                       suffix);
    if (names_compute && (slices > profile->slices || slices < 1 ||
                          !gp_mig_has_compute_instance(profile, (int)slices)))
        return gp_fail(ctx, GP_CHECK_FAILED, "its %s has no compute instance of %ld slices",
                       profile->name, slices);
    *wanted =
        (mig_device){profile, name, names_compute ? (int)slices : profile->slices, request->count};
    return true;
}

/* One card's GPU instances. */
typedef struct {
    gp_mig_instance instances[GP_MAX_MIG_SLOTS];
    const char *names[GP_MAX_MIG_SLOTS];
    int free_slices[GP_MAX_MIG_SLOTS];
    int count;
} instance_list;

static bool add_compute_instance(gp_ctx *ctx, const gp_device *device, const mig_device *wanted,
                                 instance_list *card)
{
    int at = 0;
    while (at < card->count && (strcasecmp(card->names[at], wanted->instance) != 0 ||
                                card->free_slices[at] < wanted->slices))
        at++;
    if (at == GP_MAX_MIG_SLOTS)
        return gp_fail(ctx, GP_CHECK_FAILED, "it has only %d slots", gp_device_mig_slots(device));
    if (at == card->count) {
        card->instances[at] = (gp_mig_instance){wanted->profile, -1};
        card->names[at] = wanted->instance;
        card->free_slices[card->count++] = wanted->profile->slices;
    }
    card->free_slices[at] -= wanted->slices;
    return true;
}

/* First fit, largest first, which takes the fewest GPU instances at the sizes that cards offer. */
static bool list_instances(gp_ctx *ctx, const gp_mig_entry *entry, const gp_device *device,
                           instance_list *card)
{
    mig_device *wanted = GP_NEW(ctx, mig_device, entry->request_count);
    if (!wanted)
        return false;
    for (int i = 0; i < entry->request_count; i++)
        if (!resolve_request(ctx, device, &entry->requests[i], &wanted[i]))
            return false;
    /* The first pass takes whole instances, in the order of the file. */
    for (int slices = gp_device_mig_slices(device); slices > 0; slices--)
        for (mig_device *each = wanted; each < wanted + entry->request_count; each++)
            for (; each->count && (each->slices == slices || each->slices == each->profile->slices);
                 each->count--)
                if (!add_compute_instance(ctx, device, each, card))
                    return false;
    return true;
}

/* +me takes engines that a card has for one instance only, and +me.all takes every engine. */
static bool check_media_engines(gp_ctx *ctx, const instance_list *card)
{
    int with_extensions = 0, with_engines = 0;
    bool takes_all = false;
    for (int i = 0; i < card->count; i++) {
        with_extensions += strcasestr(card->names[i], "+me") != NULL;
        with_engines += strcasestr(card->names[i], "-me") == NULL;
        takes_all |= strcasestr(card->names[i], "+me.all") != NULL;
    }
    if (with_extensions > 1)
        return gp_fail(ctx, GP_CHECK_FAILED, "only one instance can have the media engines (+me)");
    return !takes_all || with_engines == 1 ||
           gp_fail(ctx, GP_CHECK_FAILED,
                   "+me.all takes every media engine, so the other instances must be -me");
}

static bool place_entry(gp_ctx *ctx, const gp_mig_entry *entry, const gp_device *device,
                        gp_plan_gpu *gpu)
{
    instance_list card = {0};
    if (!list_instances(ctx, entry, device, &card) || !check_media_engines(ctx, &card))
        return false;
    gp_mig_instance *instances = card.instances;
    int count = card.count;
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
        gpu->partitions[i].mig_profile = card.names[i];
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

static bool note_compute_instances(gp_ctx *ctx, const gp_mig_config *config, gp_texts *notes)
{
    for (int i = 0; i < config->entry_count; i++)
        for (int j = 0; j < config->entries[i].request_count; j++)
            if (strcasestr(config->entries[i].requests[j].profile, "c."))
                return gp_note(ctx, notes,
                               "a layout records GPU instances, and not the compute instances "
                               "inside them, such as %.80s",
                               config->entries[i].requests[j].profile);
    return true;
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
                   note_compute_instances(ctx, config, notes) &&
                   gp_note(ctx, notes,
                           "mig-parted records no placements, so each mig-start is one that is "
                           "legal, and may not be the card's")
               ? plan
               : NULL;
}
