/* What profiles of kernels and of commands have in common. */
#include "src/profiler/profiler.h"

#include "models/curve/clock_share.h"

/* The usual MPS sizes are multiples of this. A whole program takes too long on less of a GPU, and
 * is seldom given it. */
#define PERCENT_STEP 5

static int size_in(gp_unit unit, gp_size size)
{
    return unit == GP_UNIT_SMS       ? size.sms
           : unit == GP_UNIT_PERCENT ? size.percent
                                     : size.mig->slices;
}

static bool check_asked(gp_ctx *ctx, const gp_device *device, gp_mechanism mechanism,
                        gp_sizes legal, gp_idset asked)
{
    gp_unit unit = gp_rules(mechanism)->unit;
    for (int i = 0; i < asked.count; i++) {
        bool found = false;
        for (int k = 0; k < legal.count && !found; k++)
            found = size_in(unit, legal.sizes[k]) == asked.ids[i];
        if (!found)
            return gp_fail(ctx, GP_BAD_INPUT,
                           "--%s: %s has no partition of size %d under %s; they run from %d to %d",
                           gp_unit_names[unit], device->name, asked.ids[i],
                           gp_mechanism_names[mechanism], size_in(unit, legal.sizes[0]),
                           size_in(unit, legal.sizes[legal.count - 1]));
    }
    return true;
}

static bool usual_sizes(gp_ctx *ctx, gp_unit unit, gp_sizes legal, gp_idset *sizes)
{
    int *ids = GP_NEW(ctx, int, legal.count), count = 0;
    for (int k = 0, last_sms = 0; ids && k < legal.count; k++) {
        gp_size size = legal.sizes[k];
        if (unit == GP_UNIT_PERCENT && (size.percent % PERCENT_STEP || size.sms == last_sms))
            continue;
        last_sms = size.sms;
        bool listed = false;
        for (int i = 0; i < count && unit == GP_UNIT_SLICES; i++)
            listed |= ids[i] == size.mig->slices;
        if (!listed)
            ids[count++] = size_in(unit, size);
    }
    return ids && gp_idset_make(ctx, ids, count, sizes);
}

static bool choose_sizes(gp_ctx *ctx, const gp_device *device, gp_mechanism mechanism,
                         const gp_profile_options *options, gp_idset *sizes)
{
    gp_unit unit = gp_rules(mechanism)->unit;
    for (gp_unit other = 0; other < GP_UNIT_COUNT; other++)
        if (other != unit && options->sizes[other].count)
            return gp_fail(ctx, GP_BAD_INPUT, "under %s, sizes are given with --%s, not --%s",
                           gp_mechanism_names[mechanism], gp_unit_names[unit],
                           gp_unit_names[other]);
    gp_sizes legal;
    if (!gp_legal_sizes(ctx, device, mechanism, &legal))
        return false;
    if (legal.count == 0)
        return gp_fail(ctx, GP_BAD_INPUT, "%s cannot be divided by %s", device->name,
                       gp_mechanism_names[mechanism]);
    *sizes = options->sizes[unit];
    return sizes->count ? check_asked(ctx, device, mechanism, legal, *sizes)
                        : usual_sizes(ctx, unit, legal, sizes);
}

static bool check_positive(gp_ctx *ctx, const char *option, gp_idset values)
{
    return !gp_idset_has(values, 0) || gp_fail(ctx, GP_BAD_INPUT, "--%s: 0 is too small", option);
}

gp_profile *gp_profile_begin(gp_ctx *ctx, const gp_device *device, gp_mechanism mechanism,
                             const gp_profile_options *options, gp_sweep *sweep)
{
    *sweep = options->sweep;
    gp_profile *profile = GP_NEW(ctx, gp_profile, 1);
    if (!profile || !check_positive(ctx, "batch", sweep->batches) ||
        !check_positive(ctx, "procs", sweep->procs) || !check_positive(ctx, "mhz", sweep->mhz) ||
        !choose_sizes(ctx, device, mechanism, options, &sweep->sizes))
        return NULL;
    *profile = (gp_profile){.name = options->name,
                            .device = device->name,
                            .device_sms = gp_rules(mechanism)->placed ? 0 : device->sm_count,
                            .program = options->program,
                            .mechanism = mechanism,
                            .unit = gp_rules(mechanism)->unit};
    return profile;
}

bool gp_profile_conclude(gp_ctx *ctx, const gp_device *device, gp_profile *profile)
{
    gp_provenance *provenance = &profile->provenance;
    if (!device->capability || provenance->origin != GP_ORIGIN_MEASURED)
        return true;
    return gp_estimate_clock_shares(ctx, profile, device) &&
           (provenance->method = gp_format(ctx, "%s " GP_CLOCK_SHARE_METHOD, provenance->method));
}
