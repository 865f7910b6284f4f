#include "src/format/import/triton.h"

#include "models/core/number.h"
#include "src/format/records.h"

#include <stdlib.h>

/* Past the knee more load adds only queueing, so a row this near the best is preferred to it. */
#define NEAR_BEST 0.98

static int by_setting_then_latency(const void *a, const void *b)
{
    const gp_point *left = a;
    const gp_point *right = b;
    int order = gp_compare_settings(left, right);
    order = order ? order : GP_ORDER(left->latency_ms, right->latency_ms);
    return order ? order : GP_ORDER(right->throughput, left->throughput);
}

static void keep_knees(gp_profile *profile)
{
    gp_point *points = profile->points;
    qsort(points, (size_t)profile->point_count, sizeof *points, by_setting_then_latency);
    int kept = 0;
    for (int first = 0, end; first < profile->point_count; first = end) {
        double best = 0;
        for (end = first;
             end < profile->point_count && !gp_compare_settings(&points[first], &points[end]);
             end++)
            best = fmax(best, points[end].throughput);
        while (points[first].throughput < NEAR_BEST * best)
            first++;
        points[kept++] = points[first];
    }
    profile->point_count = kept;
}

bool gp_triton_figure(gp_reading *reading, int row, const char *name, double *value)
{
    const gp_table *table = &reading->table;
    int column = gp_table_column(table, name);
    if (!gp_table_number(reading->scratch, table, row, column, value))
        return false;
    return isnan(*value) || gp_record_amount(reading->scratch, table, row, column, value);
}

bool gp_triton_points(gp_ctx *ctx, gp_reading *reading, gp_triton_row_reader *read_row,
                      gp_profile *profile)
{
    const gp_table *table = &reading->table;
    const int *columns = gp_point_columns(reading);
    if (!columns || !(profile->points = GP_NEW(ctx, gp_point, table->row_count)))
        return false;
    for (int row = 0; row < table->row_count; row++) {
        gp_point *point = &profile->points[profile->point_count++];
        if (!gp_read_point(reading, row, columns, point) || !read_row(reading, row, point))
            return false;
        if (isnan(point->throughput) || isnan(point->latency_ms))
            return gp_fail(ctx, GP_BAD_INPUT, "%s:%d: the row lacks its throughput or its latency",
                           table->path, point->line);
        if (!gp_point_has_size(point))
            return gp_fail(ctx, GP_BAD_INPUT,
                           "%s:%d: Triton does not record the size of its partition; give %s",
                           table->path, table->header.line,
                           reading->request->from_options
                               ? "--sms, --percent or --slices (--percent 100 for a whole GPU)"
                               : "it as columns=\"percent=100\", or as sms or slices");
    }
    keep_knees(profile);
    /* Model Analyzer rounds to 0.1 ms, and a latency of 0 would mark a setting that cannot run. */
    for (int i = 0; i < profile->point_count; i++)
        if (!profile->points[i].latency_ms)
            profile->points[i].latency_ms = NAN;
    return true;
}
