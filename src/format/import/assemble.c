/* One device from several tools' records of it, and from the catalogue for what they lack. */
#include "models/core/number.h"
#include "src/format/catalogue.h"
#include "src/format/import/capture.h"
#include "src/format/io/notes.h"
#include "src/format/xml/documents.h"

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
static void merge_memory(gp_device *all, const gp_device *stated)
{
    if (!stated->memory_mib)
        return;
    double usable_mib = all->memory_mib - all->reserved_mib;
    keep_lower(&usable_mib, stated->memory_mib - stated->reserved_mib);
    if (!all->reserved_mib == !stated->reserved_mib)
        keep_lower(&all->memory_mib, stated->memory_mib);
    else if (stated->reserved_mib)
        all->memory_mib = stated->memory_mib;
    all->reserved_mib = all->memory_mib - usable_mib;
}

static bool merge_mig_profile(gp_ctx *ctx, gp_device *all, const gp_mig_profile *stated,
                              bool *agrees)
{
    gp_mig_profile *known = all->mig_profiles;
    int at = 0;
    while (at < all->mig_profile_count && known[at].id != stated->id)
        at++;
    if (at == all->mig_profile_count && !GP_APPEND(ctx, all->mig_profiles, all->mig_profile_count))
        return false;
    known = &all->mig_profiles[at];
    gp_mig_profile before = *known;
    if (stated->name && before.name)
        *agrees &= strcasecmp(stated->name, before.name) == 0 && stated->sms == before.sms;
    if (!before.name)
        *known = *stated;
    known->starts = stated->slots ? stated->starts : before.starts;
    known->slots = stated->slots ? stated->slots : before.slots;
    keep_lower(&known->memory_mib, stated->memory_mib);
    return true;
}

static bool merge_record(gp_ctx *ctx, gp_device *all, const gp_device_record *record)
{
    const gp_device *stated = &record->facts;
    bool agrees =
        (!all->product || !stated->product || same_product(all->product, stated->product)) &&
        (!all->pci_ids || !stated->pci_ids || strcmp(all->pci_ids, stated->pci_ids) == 0) &&
        (!all->uniform_sms || !stated->uniform_sms || all->uniform_sms == stated->uniform_sms);
    for (int i = 0; i < stated->mig_profile_count; i++)
        if (!merge_mig_profile(ctx, all, &stated->mig_profiles[i], &agrees))
            return false;
    if (!agrees)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "%s:%d: GPU %d (%s) is of another kind than the one before (%s); import one "
                       "machine's files at a time, and pick a GPU with --gpu N",
                       record->path, record->line, record->index,
                       stated->product ? stated->product : "by its MIG profiles",
                       all->product ? all->product : "unnamed");
    all->product = all->product ? all->product : stated->product;
    all->pci_ids = all->pci_ids ? all->pci_ids : stated->pci_ids;
    all->capability = all->capability ? all->capability : stated->capability;
    all->provenance = all->provenance.driver ? all->provenance : stated->provenance;
    if (stated->uniform_sms) {
        all->uniform_sms = stated->uniform_sms;
        all->limits = stated->limits;
    }
    if (!all->step_count) {
        all->steps = stated->steps;
        all->step_count = stated->step_count;
    }
    keep_lower(&all->boost_mhz, stated->boost_mhz);
    merge_memory(all, stated);
    keep_lower(&all->dram_gbs, stated->dram_gbs);
    keep_lower(&all->l2_kib, stated->l2_kib);
    keep_lower(&all->tdp_w, stated->tdp_w);
    return true;
}

/* Whether the merged total may include a reserved part that no file gives. */
static bool lacks_reserve(gp_device_records records, const gp_device *all)
{
    for (int i = 0; all->memory_mib && !all->reserved_mib && i < records.count; i++)
        if (records.items[i].reserve_unknown &&
            records.items[i].facts.memory_mib == all->memory_mib)
            return true;
    return false;
}

static bool merge_records(gp_ctx *ctx, gp_device_records records, int gpu, gp_device *all)
{
    bool found = false;
    for (int i = 0; i < records.count; i++) {
        if (gpu >= 0 && records.items[i].index != gpu)
            continue;
        found = true;
        if (!merge_record(ctx, all, &records.items[i]))
            return false;
    }
    return found || gp_fail(ctx, GP_BAD_INPUT, "%s: --gpu %d is not listed; the last is GPU %d",
                            records.items[0].path, gpu, records.items[records.count - 1].index);
}

static bool by_pci_id(const gp_device *stated, const gp_device *entry)
{
    return stated->pci_ids && entry->pci_ids && strcasestr(entry->pci_ids, stated->pci_ids);
}

static bool by_product(const gp_device *stated, const gp_device *entry)
{
    return stated->product && entry->product && same_product(stated->product, entry->product);
}

static bool by_pci_id_and_product(const gp_device *stated, const gp_device *entry)
{
    return by_pci_id(stated, entry) && by_product(stated, entry);
}

/* Only for a listing that is all there is to go by. Older drivers list fewer profiles. */
static bool by_mig_profiles(const gp_device *stated, const gp_device *entry)
{
    int matched = 0;
    if (entry->provenance.origin == GP_ORIGIN_ESTIMATED)
        return false;
    for (int i = 0; !stated->product && !stated->pci_ids && i < stated->mig_profile_count; i++) {
        const gp_mig_profile *listed = &stated->mig_profiles[i];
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
    bool (*matches)(const gp_device *stated, const gp_device *entry);
    const char *evidence;
} matchers[] = {{by_pci_id_and_product, "PCI id"},
                {by_pci_id, "PCI id"},
                {by_product, "product name"},
                {by_mig_profiles, "MIG profiles"}};

/* Such as two GH200s that differ in their CPU's memory. */
static bool same_figures(const gp_device *a, const gp_device *b)
{
    return a->sm_count == b->sm_count && a->boost_mhz == b->boost_mhz &&
           a->memory_mib == b->memory_mib && a->dram_gbs == b->dram_gbs &&
           (!a->tdp_w || !b->tdp_w || a->tdp_w == b->tdp_w);
}

/* Leaves *base NULL if the catalogue has no such GPU. */
static bool identify(gp_ctx *ctx, const gp_device *stated, const gp_device **base, gp_texts *notes)
{
    gp_texts names;
    const gp_device **entries =
        gp_catalogue_names(ctx, &names) ? GP_NEW(ctx, const gp_device *, names.count) : NULL;
    if (!entries)
        return false;
    for (int i = 0; i < names.count; i++)
        if (!(entries[i] = gp_device_load(ctx, NULL, names.items[i], NULL)))
            return false;
    for (int rule = 0; rule < GP_LENGTH(matchers); rule++) {
        for (int i = 0; i < names.count; i++) {
            if (!matchers[rule].matches(stated, entries[i]) ||
                (stated->uniform_sms && stated->uniform_sms != entries[i]->sm_count))
                continue;
            if (*base && same_figures(*base, entries[i]))
                continue;
            if (*base)
                return gp_fail(ctx, GP_BAD_INPUT,
                               "both %s and %s have the same %s; pick one with --device, or add "
                               "the output of nvidia-smi -q -x",
                               (*base)->name, entries[i]->name, matchers[rule].evidence);
            *base = entries[i];
        }
        if (*base)
            return gp_note(ctx, notes, "by its %s, this GPU is the catalogue's %s",
                           matchers[rule].evidence, (*base)->name);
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

#define TAKE(member) (device->member = stated->member ? stated->member : device->member)

static void take_clocks(gp_device *device, const gp_device *stated)
{
    /* A probed die's own clocks say more than a boost figure does. */
    bool nominal = device->provenance.origin != GP_ORIGIN_MEASURED;
    for (int i = 0; nominal && stated->boost_mhz && i < device->sm_count; i++)
        device->sms[i].fmax_mhz = stated->boost_mhz;
    TAKE(boost_mhz);
    if (!stated->step_count || device->step_count)
        return;
    /* Steps come fastest first. Even ones are said more briefly as a range. */
    const gp_clock_step *steps = stated->steps;
    int last = stated->step_count - 1;
    bool even = last > 0 && steps[0].mhz > steps[1].mhz;
    for (int i = 1; even && i < last; i++)
        even = steps[i].mhz - steps[i + 1].mhz == steps[0].mhz - steps[1].mhz;
    device->min_mhz = even ? steps[last].mhz : 0;
    device->step_mhz = even ? steps[0].mhz - steps[1].mhz : 0;
    device->steps = stated->steps;
    device->step_count = even ? 0 : stated->step_count;
}

/* What the files say replaces what `device` had. */
static void take_facts(gp_device *device, const gp_device *stated)
{
    take_clocks(device, stated);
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
        gp_max(device->limits.shared_bytes_per_block, stated->limits.shared_bytes_per_block);
    TAKE(mig_profiles);
    TAKE(mig_profile_count);
    TAKE(memory_mib);
    device->reserved_mib = stated->memory_mib ? stated->reserved_mib : device->reserved_mib;
    device->uuid = NULL;
}

static bool require_sms(gp_ctx *ctx, const gp_device *stated)
{
    if (stated->uniform_sms && stated->boost_mhz)
        return true;
    if (!stated->product && !stated->pci_ids)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "a MIG listing does not name its GPU, and this one is not in the catalogue; "
                       "add the output of nvidia-smi -q -x or of deviceQuery, or give --device");
    return gp_fail(ctx, GP_BAD_INPUT,
                   "%s (PCI id %s) is not in the catalogue, and nvidia-smi gives no %s; add the "
                   "output of deviceQuery, or give %s--device",
                   stated->product ? stated->product : "this GPU",
                   stated->pci_ids ? stated->pci_ids : "unknown",
                   stated->uniform_sms ? "top clock" : "SM count",
                   stated->boost_mhz ? "--sms N or " : "");
}

/* The facts that decide plans, where they came from the base. */
static const char *borrowed_facts(gp_ctx *ctx, const gp_device *stated, const gp_device *base)
{
    return gp_format(ctx, "%s%s%s%s%sidle power and process overhead",
                     stated->uniform_sms ? "" : "SM count, ", stated->boost_mhz ? "" : "clocks, ",
                     stated->memory_mib ? "" : "memory, ", stated->dram_gbs ? "" : "bandwidth, ",
                     base->mig_profile_count && !stated->mig_profile_count ? "MIG profiles, " : "");
}

static bool describe(gp_ctx *ctx, gp_device *device, const gp_device *stated, const gp_device *base,
                     gp_texts *notes)
{
    device->provenance =
        (gp_provenance){.origin = GP_ORIGIN_IMPORTED, .driver = stated->provenance.driver};
    if (base && base->provenance.origin == GP_ORIGIN_ESTIMATED &&
        !gp_note(ctx, notes,
                 "the figures of %s are estimates; the output of deviceQuery and nvidia-smi mig "
                 "-lgip would replace them",
                 base->name))
        return false;
    if (!base)
        return gp_note(ctx, notes,
                       "this GPU is not in the catalogue, so its process overhead, idle power and "
                       "green-context sizes are unknown; gpuplan probe measures them");
    const char *facts = borrowed_facts(ctx, stated, base);
    device->provenance.method =
        facts ? gp_format(ctx, "The %s are those of %s.", facts, base->name) : NULL;
    return device->provenance.method &&
           gp_note(ctx, notes, "the %s are those of %s", facts, base->name);
}

/* A total within what the base can use is that of an old driver, which leaves the reserve out. */
static bool supply_reserve(gp_ctx *ctx, gp_device *stated, const gp_device *base, gp_texts *notes)
{
    if (!base)
        return gp_fail(
            ctx, GP_BAD_INPUT,
            "the driver keeps a part of memory.total, and the catalogue does not know "
            "this GPU's; add memory.reserved to --query-gpu, or add the output of deviceQuery");
    double usable_mib = base->memory_mib - base->reserved_mib;
    if (!base->reserved_mib || stated->memory_mib <= usable_mib)
        return true;
    stated->reserved_mib = fmin(base->reserved_mib, stated->memory_mib - usable_mib);
    return gp_note(ctx, notes, "the reserved memory is that of %s", base->name);
}

static gp_device *complete(gp_ctx *ctx, gp_device *stated, bool reserve_unknown,
                           const gp_import_options *options, gp_texts *notes)
{
    const gp_device *base =
        options->device ? gp_device_load(ctx, NULL, options->device, NULL) : NULL;
    if (options->device ? !base : !identify(ctx, stated, &base, notes))
        return NULL;
    if (base && stated->uniform_sms && stated->uniform_sms != base->sm_count) {
        gp_set_error(ctx, GP_BAD_INPUT, "this GPU has %d SMs, and --device %s has %d",
                     stated->uniform_sms, options->device, base->sm_count);
        return NULL;
    }
    if ((stated->mig_profile_count && !gp_complete_mig_profiles(ctx, stated, base, notes)) ||
        (!base && !require_sms(ctx, stated)) ||
        (reserve_unknown && !supply_reserve(ctx, stated, base, notes)))
        return NULL;
    gp_device *device = gp_copy(ctx, base ? base : &(gp_device){0}, 1, sizeof *device);
    if (!device)
        return NULL;
    take_facts(device, stated);
    bool is_base =
        base && (!stated->product || by_pci_id(stated, base) || by_product(stated, base));
    if (options->name)
        device->name = options->name;
    else if (!is_base)
        device->name = name_from_product(ctx, stated->product ? stated->product : "gpu");
    return device->name && describe(ctx, device, stated, base, notes) &&
                   gp_device_finish(ctx, device)
               ? device
               : NULL;
}

gp_device *gp_assemble_device(gp_ctx *ctx, gp_device_records records,
                              const gp_import_options *options, gp_texts *notes)
{
    gp_device stated = {0};
    const gp_field *sms = gp_field_find(gp_device_element.fields, "sms");
    if (options->size[GP_UNIT_SMS] &&
        !gp_field_parse(ctx, sms, options->size[GP_UNIT_SMS], &stated)) {
        gp_prefix_error(ctx, "--sms");
        return NULL;
    }
    if (!merge_records(ctx, records, options->gpu, &stated))
        return NULL;
    gp_device *device = complete(ctx, &stated, lacks_reserve(records, &stated), options, notes);
    if (!device)
        gp_locate_error(ctx, records.items[0].path, records.items[0].line);
    return device;
}
