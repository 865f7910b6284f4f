#include "models/curve/dips.h"

#include "models/core/number.h"

#include <stdlib.h>

static const double least_depth = 0.03;

double gp_point_along(const gp_point *point, gp_along axis)
{
    const double *size = point->size;
    return axis == GP_ALONG_SIZE ? size[GP_UNIT_SMS] + size[GP_UNIT_PERCENT] + size[GP_UNIT_SLICES]
           : axis == GP_ALONG_BATCH ? point->batch
           : axis == GP_ALONG_PROCS ? point->procs
                                    : point->mhz;
}

static int compare_across(const gp_point *a, const gp_point *b, gp_along axis)
{
    if (a->gpus != b->gpus)
        return GP_ORDER(a->gpus, b->gpus);
    for (gp_along other = 0; other < GP_AXIS_COUNT; other++)
        if (other != axis && gp_point_along(a, other) != gp_point_along(b, other))
            return GP_ORDER(gp_point_along(a, other), gp_point_along(b, other));
    return 0;
}

static int compare_along(const void *first, const void *second, void *axis)
{
    const gp_point *a = *(const gp_point *const *)first, *b = *(const gp_point *const *)second;
    gp_along along = *(gp_along *)axis;
    int order = compare_across(a, b, along);
    return order ? order : GP_ORDER(gp_point_along(a, along), gp_point_along(b, along));
}

static bool add_if_dip(gp_ctx *ctx, gp_dip candidate, gp_dips *dips)
{
    const gp_point *point = candidate.point;
    const gp_point *slower = candidate.before->throughput < candidate.after->throughput
                                 ? candidate.before
                                 : candidate.after;
    candidate.depth = 1 - point->throughput / slower->throughput;
    if (candidate.depth < least_depth ||
        compare_across(candidate.before, candidate.after, candidate.axis))
        return true;
    candidate.within_spread =
        candidate.depth < 2 * hypot(fmax(point->spread, 0), fmax(slower->spread, 0));
    gp_dip *dip = GP_APPEND(ctx, dips->items, dips->count);
    if (dip)
        *dip = candidate;
    return dip;
}

bool gp_find_dips(gp_ctx *ctx, const gp_profile *profile, gp_dips *dips)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_point **points = GP_NEW(&scratch, const gp_point *, profile->point_count);
    if (!points)
        return false;
    *dips = (gp_dips){0};
    int count = 0;
    for (int i = 0; i < profile->point_count; i++)
        if (profile->points[i].throughput > 0)
            points[count++] = &profile->points[i];
    for (gp_along axis = 0; axis < GP_AXIS_COUNT; axis++) {
        qsort_r(points, (size_t)count, sizeof(const gp_point *), compare_along, &axis);
        for (int i = 1; i < count - 1; i++) {
            gp_dip candidate = {points[i - 1], points[i], points[i + 1], .axis = axis};
            if (!add_if_dip(ctx, candidate, dips))
                return false;
        }
    }
    return true;
}

bool gp_dip_affects(const gp_dip *dip, const gp_point *setting)
{
    for (gp_along axis = 0; axis < GP_AXIS_COUNT; axis++) {
        double value = gp_point_along(setting, axis), own = gp_point_along(dip->point, axis);
        bool inside = axis == dip->axis && value > gp_point_along(dip->before, axis) &&
                      value < gp_point_along(dip->after, axis);
        if (value && own && value != own && !inside)
            return false;
    }
    return true;
}

const char *gp_dip_text(gp_ctx *ctx, const gp_profile *profile, const gp_dip *dip)
{
    const char *const names[] = {gp_unit_names[profile->unit], "batch", "procs", "mhz"};
    const char *setting = "";
    for (gp_along axis = 0; setting && axis < GP_AXIS_COUNT; axis++) {
        double value = gp_point_along(dip->point, axis);
        if (axis == GP_ALONG_SIZE || axis == dip->axis || value > 1)
            setting = gp_format(ctx, "%s %s=%s", setting, names[axis], gp_real_digits(value).text);
    }
    const char *verdict = dip->within_spread          ? "the repeats' spread could explain it"
                          : isnan(dip->point->spread) ? "it has no repeats, so measure it again"
                                                      : "the repeats confirm it";
    return setting ? gp_format(ctx, "dip at%s: %.0f%% or more below %s=%s and %s; %s", setting,
                               100 * dip->depth, names[dip->axis],
                               gp_real_digits(gp_point_along(dip->before, dip->axis)).text,
                               gp_real_digits(gp_point_along(dip->after, dip->axis)).text, verdict)
                   : NULL;
}
