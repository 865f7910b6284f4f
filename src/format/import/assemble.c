/* One device from several tools' sightings of it, and from the catalogue for what they lack. */
#include "models/core/number.h"
#include "src/format/catalogue.h"
#include "src/format/documents.h"
#include "src/format/import/capture.h"
#include "src/format/notes.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

/* Newer drivers put the maker before names that older ones print bare. */
static const char *model_of(const char *product)
{
    static const char maker[] = "NVIDIA ";
    return strncasecmp(product, maker, strlen(maker)) == 0 ? product + strlen(maker) : product;
}

static bool same_product(const char *a, const char *b)
{
    return strcasecmp(model_of(a), model_of(b)) == 0;
}

/* Cards of one kind differ a little, with ECC or a power limit; a plan must hold on each. */
static void keep_lower(double *figure, double other)
{
    *figure = *figure && other ? fmin(*figure, other) : fmax(*figure, other);
}

/* deviceQuery and old drivers call what programs can use the total, so theirs gives way to one that
 * comes with its reserved part. */
static void merge_memory(gp_device *all, const gp_device *seen)
{
    if (!seen->memory_mib)
        return;
    double usable_mib = all->memory_mib - all->reserved_mib;
    keep_lower(&usable_mib, seen->memory_mib - seen->reserved_mib);
    if (!all->reserved_mib == !seen->reserved_mib)
        keep_lower(&all->memory_mib, seen->memory_mib);
    else if (seen->reserved_mib)
        all->memory_mib = seen->memory_mib;
    all->reserved_mib = all->memory_mib - usable_mib;
}

static bool merge_mig_profile(gp_ctx *ctx, gp_device *all, const gp_mig_profile *seen, bool *agrees)
{
    gp_mig_profile *known = all->mig_profiles;
    int at = 0;
    while (at < all->mig_profile_count && known[at].id != seen->id)
        at++;
    if (at == all->mig_profile_count && !GP_APPEND(ctx, all->mig_profiles, all->mig_profile_count))
        return false;
    known = &all->mig_profiles[at];
    gp_mig_profile before = *known;
    if (seen->name && before.name)
        *agrees &= strcasecmp(seen->name, before.name) == 0 && seen->sms == before.sms;
    if (!before.name)
        *known = *seen;
    known->starts = seen->slots ? seen->starts : before.starts;
    known->slots = seen->slots ? seen->slots : before.slots;
    keep_lower(&known->memory_mib, seen->memory_mib);
    return true;
}

static bool merge_sighting(gp_ctx *ctx, gp_device *all, const gp_sighting *sighting)
{
    const gp_device *seen = &sighting->facts;
    bool agrees =
        (!all->product || !seen->product || same_product(all->product, seen->product)) &&
        (!all->pci_ids || !seen->pci_ids || strcmp(all->pci_ids, seen->pci_ids) == 0) &&
        (!all->uniform_sms || !seen->uniform_sms || all->uniform_sms == seen->uniform_sms);
    for (int i = 0; i < seen->mig_profile_count; i++)
        if (!merge_mig_profile(ctx, all, &seen->mig_profiles[i], &agrees))
            return false;
    if (!agrees)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "%s:%d: GPU %d (%s) is of another kind than the one before (%s); import one "
                       "machine's files at a time, and pick a GPU with --gpu N",
                       sighting->path, sighting->line, sighting->index,
                       seen->product ? seen->product : "by its MIG profiles",
                       all->product ? all->product : "unnamed");
    all->product = all->product ? all->product : seen->product;
    all->pci_ids = all->pci_ids ? all->pci_ids : seen->pci_ids;
    all->capability = all->capability ? all->capability : seen->capability;
    all->provenance = all->provenance.driver ? all->provenance : seen->provenance;
    if (seen->uniform_sms) {
        all->uniform_sms = seen->uniform_sms;
        all->limits = seen->limits;
    }
    if (!all->step_count) {
        all->steps = seen->steps;
        all->step_count = seen->step_count;
    }
    keep_lower(&all->boost_mhz, seen->boost_mhz);
    merge_memory(all, seen);
    keep_lower(&all->dram_gbs, seen->dram_gbs);
    keep_lower(&all->l2_kib, seen->l2_kib);
    keep_lower(&all->tdp_w, seen->tdp_w);
    return true;
}

static bool merge_sightings(gp_ctx *ctx, gp_sightings sightings, int gpu, gp_device *all)
{
    bool found = false;
    for (int i = 0; i < sightings.count; i++) {
        if (gpu >= 0 && sightings.items[i].index != gpu)
            continue;
        found = true;
        if (!merge_sighting(ctx, all, &sightings.items[i]))
            return false;
    }
    return found ||
           gp_fail(ctx, GP_BAD_INPUT, "%s: --gpu %d is not listed; the last is GPU %d",
                   sightings.items[0].path, gpu, sightings.items[sightings.count - 1].index);
}

static bool by_pci_id(const gp_device *seen, const gp_device *entry)
{
    return seen->pci_ids && entry->pci_ids && strcasestr(entry->pci_ids, seen->pci_ids);
}

static bool by_product(const gp_device *seen, const gp_device *entry)
{
    return seen->product && entry->product && same_product(seen->product, entry->product);
}

/* Only for a listing that is all there is to go by. Older drivers list fewer profiles. */
static bool by_mig_profiles(const gp_device *seen, const gp_device *entry)
{
    int matched = 0;
    for (int i = 0; !seen->product && !seen->pci_ids && i < seen->mig_profile_count; i++) {
        const gp_mig_profile *listed = &seen->mig_profiles[i];
        if (!listed->name || listed->name[gp_mig_plain_length(listed->name)])
            continue;
        const gp_mig_profile *known = gp_device_mig_profile(entry, listed->name);
        if (!known || known->sms != listed->sms)
            return false;
        matched++;
    }
    return matched > 0;
}

static const struct {
    bool (*matches)(const gp_device *seen, const gp_device *entry);
    const char *evidence;
} clues[] = {
    {by_pci_id, "PCI id"}, {by_product, "product name"}, {by_mig_profiles, "MIG profiles"}};

/* Leaves *base NULL if the catalogue has no such GPU. */
static bool identify(gp_ctx *ctx, const gp_device *seen, const gp_device **base, gp_texts *notes)
{
    gp_texts names;
    const gp_device **entries =
        gp_catalogue_names(ctx, &names) ? GP_NEW(ctx, const gp_device *, names.count) : NULL;
    if (!entries)
        return false;
    for (int i = 0; i < names.count; i++)
        if (!(entries[i] = gp_device_load(ctx, NULL, names.items[i], NULL)))
            return false;
    for (int clue = 0; clue < GP_LENGTH(clues); clue++) {
        for (int i = 0; i < names.count; i++) {
            if (!clues[clue].matches(seen, entries[i]) ||
                (seen->uniform_sms && seen->uniform_sms != entries[i]->sm_count))
                continue;
            if (*base)
                return gp_fail(ctx, GP_BAD_INPUT,
                               "both %s and %s have the same %s; pick one with --device, or add "
                               "the output of nvidia-smi -q -x",
                               (*base)->name, entries[i]->name, clues[clue].evidence);
            *base = entries[i];
        }
        if (*base)
            return gp_note(ctx, notes, "by its %s, this GPU is the catalogue's %s",
                           clues[clue].evidence, (*base)->name);
    }
    return true;
}

/* Such as rtx-a6000. */
static const char *name_from_product(gp_ctx *ctx, const char *product)
{
    char *name = gp_format(ctx, "%s", model_of(product));
    for (char *at = name; at && *at; at++)
        *at = *at == ' ' ? '-' : (char)tolower((unsigned char)*at);
    return name;
}

#define TAKE(member) (device->member = seen->member ? seen->member : device->member)

static void take_clocks(gp_device *device, const gp_device *seen)
{
    /* A probed die's own clocks say more than a boost figure does. */
    bool nominal = device->provenance.origin != GP_ORIGIN_MEASURED;
    for (int i = 0; nominal && seen->boost_mhz && i < device->sm_count; i++)
        device->sms[i].fmax_mhz = seen->boost_mhz;
    TAKE(boost_mhz);
    if (!seen->step_count || device->step_count)
        return;
    /* Steps come fastest first. Even ones are said more briefly as a range. */
    const gp_clock_step *steps = seen->steps;
    int last = seen->step_count - 1;
    bool even = last > 0 && steps[0].mhz > steps[1].mhz;
    for (int i = 1; even && i < last; i++)
        even = steps[i].mhz - steps[i + 1].mhz == steps[0].mhz - steps[1].mhz;
    device->min_mhz = even ? steps[last].mhz : 0;
    device->step_mhz = even ? steps[0].mhz - steps[1].mhz : 0;
    device->steps = seen->steps;
    device->step_count = even ? 0 : seen->step_count;
}

/* What the files say replaces what `device` had. */
static void take_facts(gp_device *device, const gp_device *seen)
{
    take_clocks(device, seen);
    TAKE(product);
    TAKE(pci_ids);
    TAKE(capability);
    TAKE(uniform_sms);
    TAKE(dram_gbs);
    TAKE(l2_kib);
    TAKE(tdp_w);
    TAKE(limits.threads_per_sm);
    TAKE(limits.shared_bytes_per_sm);
    TAKE(limits.threads_per_block);
    /* deviceQuery prints the default, and a kernel may opt in to more. */
    device->limits.shared_bytes_per_block =
        gp_max(device->limits.shared_bytes_per_block, seen->limits.shared_bytes_per_block);
    TAKE(mig_profiles);
    TAKE(mig_profile_count);
    TAKE(memory_mib);
    device->reserved_mib = seen->memory_mib ? seen->reserved_mib : device->reserved_mib;
    device->uuid = NULL;
}

static bool require_sms(gp_ctx *ctx, const gp_device *seen)
{
    if (seen->uniform_sms && seen->boost_mhz)
        return true;
    if (!seen->product && !seen->pci_ids)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "a MIG listing does not name its GPU, and this one is not in the catalogue; "
                       "add the output of nvidia-smi -q -x or of deviceQuery, or give --device");
    return gp_fail(
        ctx, GP_BAD_INPUT,
        "%s (PCI id %s) is not in the catalogue, and nvidia-smi gives no %s; add the "
        "output of deviceQuery, or give %s--device",
        seen->product ? seen->product : "this GPU", seen->pci_ids ? seen->pci_ids : "unknown",
        seen->uniform_sms ? "top clock" : "SM count", seen->boost_mhz ? "--sms N or " : "");
}

/* The facts that decide plans, where they came from the base. */
static const char *borrowed_facts(gp_ctx *ctx, const gp_device *seen, const gp_device *base)
{
    return gp_format(ctx, "%s%s%s%s%sidle power and process overhead",
                     seen->uniform_sms ? "" : "SM count, ", seen->boost_mhz ? "" : "clocks, ",
                     seen->memory_mib ? "" : "memory, ", seen->dram_gbs ? "" : "bandwidth, ",
                     base->mig_profile_count && !seen->mig_profile_count ? "MIG profiles, " : "");
}

static bool describe(gp_ctx *ctx, gp_device *device, const gp_device *seen, const gp_device *base,
                     gp_texts *notes)
{
    device->provenance =
        (gp_provenance){.origin = GP_ORIGIN_IMPORTED, .driver = seen->provenance.driver};
    if (!base)
        return gp_note(ctx, notes,
                       "this GPU is not in the catalogue, so its process overhead, idle power and "
                       "green-context sizes are unknown; gpuplan probe measures them");
    const char *facts = borrowed_facts(ctx, seen, base);
    device->provenance.method =
        facts ? gp_format(ctx, "The %s are those of %s.", facts, base->name) : NULL;
    return device->provenance.method &&
           gp_note(ctx, notes, "the %s are those of %s", facts, base->name);
}

static gp_device *complete(gp_ctx *ctx, gp_device *seen, const gp_import_options *options,
                           gp_texts *notes)
{
    const gp_device *base =
        options->device ? gp_device_load(ctx, NULL, options->device, NULL) : NULL;
    if (options->device ? !base : !identify(ctx, seen, &base, notes))
        return NULL;
    if (base && seen->uniform_sms && seen->uniform_sms != base->sm_count) {
        gp_set_error(ctx, GP_BAD_INPUT, "this GPU has %d SMs, and --device %s has %d",
                     seen->uniform_sms, options->device, base->sm_count);
        return NULL;
    }
    if ((seen->mig_profile_count && !gp_complete_mig_profiles(ctx, seen, base, notes)) ||
        (!base && !require_sms(ctx, seen)))
        return NULL;
    gp_device *device = gp_copy(ctx, base ? base : &(gp_device){0}, 1, sizeof *device);
    if (!device)
        return NULL;
    take_facts(device, seen);
    bool is_base = base && (!seen->product || by_pci_id(seen, base) || by_product(seen, base));
    if (options->name)
        device->name = options->name;
    else if (!is_base)
        device->name = name_from_product(ctx, seen->product ? seen->product : "gpu");
    return device->name && describe(ctx, device, seen, base, notes) && gp_device_finish(ctx, device)
               ? device
               : NULL;
}

gp_device *gp_assemble_device(gp_ctx *ctx, gp_sightings sightings, const gp_import_options *options,
                              gp_texts *notes)
{
    gp_device seen = {0};
    const gp_field *sms = gp_field_find(gp_device_element.fields, "sms");
    if (options->size[GP_UNIT_SMS] &&
        !gp_field_parse(ctx, sms, options->size[GP_UNIT_SMS], &seen)) {
        gp_prefix_error(ctx, "--sms");
        return NULL;
    }
    if (!merge_sightings(ctx, sightings, options->gpu, &seen))
        return NULL;
    gp_device *device = complete(ctx, &seen, options, notes);
    if (!device)
        gp_locate_error(ctx, sightings.items[0].path, sightings.items[0].line);
    return device;
}
