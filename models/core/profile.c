#include "models/core/profile.h"

#include "models/core/number.h"

#include <stdlib.h>

/* Throughputs and latencies are divided by. */
#define LEAST_FIGURE 1e-30

/* Turns a median absolute deviation into the standard deviation of normal noise. */
#define DEVIATIONS_PER_MAD 1.4826

gp_point gp_blank_point(void)
{
    return (gp_point){.batch = 1,
                      .procs = 1,
                      .throughput = NAN,
                      .latency_ms = NAN,
                      .p99_ms = NAN,
                      .clock_share = NAN,
                      .memory_mib = NAN,
                      .power_w = NAN,
                      .board_power_w = NAN,
                      .dram_gbs = NAN,
                      .dram_pct = NAN,
                      .l2_pct = NAN,
                      .spread = NAN};
}

int gp_compare_settings(const gp_point *left, const gp_point *right)
{
    if (left->gpus != right->gpus)
        return GP_ORDER(left->gpus, right->gpus);
    if (left->batch != right->batch)
        return GP_ORDER(left->batch, right->batch);
    if (left->procs != right->procs)
        return GP_ORDER(left->procs, right->procs);
    if (left->mhz != right->mhz)
        return GP_ORDER(left->mhz, right->mhz);
    for (int unit = 0; unit < GP_UNIT_COUNT; unit++)
        if (left->size[unit] != right->size[unit])
            return GP_ORDER(left->size[unit], right->size[unit]);
    return 0;
}

static int compare_points(const void *a, const void *b)
{
    const gp_point *left = a, *right = b;
    int order = gp_compare_settings(left, right);
    return order ? order : GP_ORDER(left->line, right->line);
}

static bool find_unit(gp_ctx *ctx, gp_profile *profile)
{
    for (int i = 0; i < profile->point_count; i++) {
        const gp_point *point = &profile->points[i];
        int given = 0;
        gp_unit unit = GP_UNIT_SMS;
        for (gp_unit each = 0; each < GP_UNIT_COUNT; each++) {
            given += point->size[each] > 0;
            unit = point->size[each] ? each : unit;
        }
        if (given != 1)
            return gp_fail_at(ctx, point->line,
                              "a point needs exactly one of sms, percent and slices");
        if (i && unit != profile->unit)
            return gp_fail_at(ctx, point->line, "this point is sized in %s, but earlier ones in %s",
                              gp_unit_names[unit], gp_unit_names[profile->unit]);
        profile->unit = unit;
    }
    return true;
}

bool gp_point_finish(gp_ctx *ctx, gp_point *point)
{
    if (point->gpus == 1)
        point->gpus = 0;
    if (point->gpus && point->size[GP_UNIT_SLICES])
        return gp_fail_at(ctx, point->line,
                          "a replica on %d GPUs takes them whole, so it has no MIG slices",
                          point->gpus);
    if (isnan(point->throughput) && isnan(point->latency_ms))
        return gp_fail_at(ctx, point->line, "a point needs a throughput or a latency");
    if ((point->throughput < 0 && point->throughput != -1) ||
        (point->latency_ms < 0 && point->latency_ms != -1))
        return gp_fail_at(ctx, point->line,
                          "the %s is negative; only 0 and -1 mark a setting that cannot run",
                          point->throughput < 0 ? "throughput" : "latency");
    double least = fmin(point->throughput, point->latency_ms);
    if (least > 0 && least < LEAST_FIGURE)
        return gp_fail_at(ctx, point->line,
                          "the %s is below %g; only 0 and -1 mark a setting that cannot run",
                          least == point->throughput ? "throughput" : "latency", LEAST_FIGURE);
    if (least <= 0) {
        point->throughput = 0;
        point->latency_ms = NAN;
    } else if (isnan(point->throughput)) {
        point->throughput = gp_batch_reciprocal(point->batch, point->procs, point->latency_ms);
    }
    return true;
}

/* Gathers one figure from the repeats that ran and know it. */
static int gather(const gp_point *repeats, int count, size_t figure, double *values)
{
    int known = 0;
    for (int i = 0; i < count; i++) {
        double value = *(const double *)((const char *)&repeats[i] + figure);
        if (repeats[i].throughput > 0 && !isnan(value))
            values[known++] = value;
    }
    return known;
}

static bool only_timed(const gp_point *repeats, int count)
{
    for (const gp_point *point = repeats; point < repeats + count; point++)
        if (point->throughput > 0 &&
            point->throughput != gp_batch_reciprocal(point->batch, point->procs, point->latency_ms))
            return false;
    return true;
}

static gp_point merge_repeats(const gp_point *repeats, int count, double *values)
{
    static const size_t figures[] = {
        offsetof(gp_point, throughput),   offsetof(gp_point, latency_ms),
        offsetof(gp_point, clock_share),  offsetof(gp_point, memory_mib),
        offsetof(gp_point, power_w),      offsetof(gp_point, dram_gbs),
        offsetof(gp_point, dram_pct),     offsetof(gp_point, l2_pct),
        offsetof(gp_point, spread),       offsetof(gp_point, p99_ms),
        offsetof(gp_point, board_power_w)};
    gp_point merged = repeats[0];
    for (int i = 0; i < GP_LENGTH(figures); i++)
        *(double *)((char *)&merged + figures[i]) =
            gp_median(values, gather(repeats, count, figures[i], values));

    int ran = gather(repeats, count, offsetof(gp_point, throughput), values);
    if (2 * ran <= count) {
        merged.throughput = 0;
        merged.latency_ms = NAN;
        return merged;
    }
    /* Of an even count, the median of reciprocals is not the reciprocal of the median. */
    if (only_timed(repeats, count))
        merged.throughput = gp_batch_reciprocal(merged.batch, merged.procs, merged.latency_ms);
    /* Like the median, this spread is not thrown by one stalled repeat. */
    for (int i = 0; i < ran; i++)
        values[i] = fabs(values[i] / merged.throughput - 1);
    merged.spread = fmax(merged.spread, DEVIATIONS_PER_MAD * gp_median(values, ran));
    merged.samples = gp_max(merged.samples, ran);
    return merged;
}

bool gp_profile_finish(gp_ctx *ctx, gp_profile *profile)
{
    static const gp_mechanism implied[GP_UNIT_COUNT] = {GP_PIN, GP_MPS, GP_MIG};
    if (!profile->point_count)
        return gp_fail(ctx, GP_BAD_INPUT, "the profile has no points");
    GP_SCRATCH(scratch, ctx->error);
    double *values = GP_NEW(&scratch, double, profile->point_count);
    if (!values || !find_unit(ctx, profile))
        return false;

    gp_point *points = profile->points;
    for (int i = 0; i < profile->point_count; i++)
        if (!gp_point_finish(ctx, &points[i]))
            return false;
    qsort(points, (size_t)profile->point_count, sizeof *points, compare_points);
    int kept = 0;
    for (int first = 0, end; first < profile->point_count; first = end) {
        end = first + 1;
        while (end < profile->point_count && !gp_compare_settings(&points[first], &points[end]))
            end++;
        points[kept++] =
            end - first == 1 ? points[first] : merge_repeats(&points[first], end - first, values);
    }
    profile->point_count = kept;
    /* Only a program of its own can use several cards. */
    if (!profile->mechanism && !profile->whole_gpu)
        profile->mechanism = gp_profile_spans_cards(profile) ? GP_MPS : implied[profile->unit];
    return true;
}
