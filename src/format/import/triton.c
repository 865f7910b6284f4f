#include "src/format/import/triton.h"

#include "models/core/number.h"
#include "src/format/io/notes.h"
#include "src/format/table/experiments.h"
#include "src/format/table/records.h"

#include <stdlib.h>

/* Past the knee more load adds only queueing, so a row this near the best is preferred to it. */
#define NEAR_BEST 0.98
/* perf_analyzer takes windows that agree within 10% as stable, so less than that may be noise. */
#define KEEPS_UP 0.9
/* A server that computes for less of the time than this is not what limits the throughput. */
#define MOSTLY_BUSY 0.5

bool gp_triton_figure(gp_reading *reading, int row, const char *name, double *value)
{
    const gp_table *table = &reading->table;
    int column = gp_table_column(table, name);
    if (!gp_table_number(reading->scratch, table, row, column, value))
        return false;
    return isnan(*value) || gp_record_amount(reading->scratch, table, row, column, value);
}

static double load_of(const gp_load_level *level)
{
    return level->concurrency + level->rate;
}

static int compare_loads(const gp_load_level *left, const gp_load_level *right)
{
    int order = GP_ORDER(load_of(left), load_of(right));
    order = order ? order : GP_ORDER(left->point.latency_ms, right->point.latency_ms);
    return order ? order : GP_ORDER(right->point.throughput, left->point.throughput);
}

static int by_client_setting(const void *a, const void *b)
{
    const gp_load_level *left = a, *right = b;
    int order = gp_compare_settings(&left->client, &right->client);
    return order ? order : compare_loads(left, right);
}

static int by_server_setting(const void *a, const void *b)
{
    const gp_load_level *left = a, *right = b;
    int order = gp_compare_settings(&left->point, &right->point);
    return order ? order : compare_loads(left, right);
}

/* At a fixed concurrency every throughput was really reached, but the highest may be far short of
 * the server's. The levels are sorted by the client's setting, then load. */
static bool check_concurrency_sweeps(gp_ctx *ctx, const gp_reading *reading,
                                     const gp_load_level *levels, int count)
{
    const gp_load_level *unsaturated = NULL;
    for (const gp_load_level *last = levels; last < levels + count; last++) {
        if (!last->concurrency ||
            (last + 1 < levels + count && !gp_compare_settings(&last->client, &last[1].client)))
            continue;
        bool swept = last > levels && !gp_compare_settings(&last[-1].client, &last->client) &&
                     last[-1].concurrency > 0 && last[-1].concurrency < last->concurrency;
        double gain = swept ? last->point.throughput / last[-1].point.throughput : INFINITY;
        if (swept && last->busy < MOSTLY_BUSY &&
            gain >= KEEPS_UP * last->concurrency / last[-1].concurrency)
            return gp_fail(ctx, GP_BAD_INPUT,
                           "%s:%d: the sweep never saturated the server, which computed for only "
                           "%.0f%% of the time at a concurrency of %g; measure higher ones",
                           reading->table.path, last->point.line, 100 * last->busy,
                           last->concurrency);
        if (gain * KEEPS_UP > 1 && !(last->busy >= KEEPS_UP))
            unsaturated = last;
    }
    return !unsaturated ||
           gp_note(ctx, reading->request->notes,
                   "%s: throughput had not levelled off at a concurrency of %g, so the server may "
                   "do more than the profile says",
                   reading->table.path, unsaturated->concurrency);
}

static bool only_followed_rate(const gp_load_level *level)
{
    return level->rate > 0 &&
           (level->busy < MOSTLY_BUSY ||
            level->point.throughput >= KEEPS_UP * level->rate * level->client.batch);
}

/* The levels are of one setting, by load. Sets *derived if the throughput was not measured. */
static gp_point merge_levels(const gp_load_level *levels, int count, bool *derived)
{
    double best = 0, memory_mib = NAN;
    bool saturated = false;
    for (int i = 0; i < count; i++) {
        best = fmax(best, levels[i].point.throughput);
        memory_mib = fmax(memory_mib, levels[i].point.memory_mib);
        saturated |= !only_followed_rate(&levels[i]);
    }
    const gp_load_level *knee = levels;
    while (knee->point.throughput < NEAR_BEST * best)
        knee++;
    gp_point point = knee->point;
    point.memory_mib = memory_mib;
    if (!knee->batch_unknown) {
        point.latency_ms = levels->point.latency_ms;
        point.p99_ms = levels->point.p99_ms;
    }
    /* Model Analyzer rounds to 0.1 ms, and a latency of 0 would mark a setting that cannot run. */
    if (!point.latency_ms)
        point.latency_ms = NAN;
    /* One batch after another, overheads and all, is the least that the server can do. */
    double back_to_back = gp_batch_reciprocal(point.batch, 1, point.latency_ms);
    if (!saturated && best > 0 && back_to_back > point.throughput) {
        point.throughput = back_to_back;
        /* These were measured on a server that was mostly idle. */
        point.power_w = point.board_power_w = point.dram_gbs = point.dram_pct = point.l2_pct = NAN;
        *derived = true;
    }
    return point;
}

static bool read_load(gp_reading *reading, int row, gp_load_level *level)
{
    if (!gp_triton_figure(reading, row, "Concurrency", &level->concurrency) ||
        !gp_triton_figure(reading, row, "Request Rate", &level->rate))
        return false;
    level->rate = fmax(level->rate, 0);
    level->concurrency = level->rate ? 0 : fmax(level->concurrency, 0);
    return true;
}

static bool read_level(gp_reading *reading, int row, const gp_point_columns *columns,
                       gp_triton_row_reader *read_row, gp_load_level *level)
{
    const gp_table *table = &reading->table;
    gp_ctx *ctx = reading->scratch;
    if (!gp_read_point(reading, row, columns, &level->point) || !read_load(reading, row, level))
        return false;
    level->client = level->point;
    level->busy = NAN;
    if (!read_row(reading, row, level))
        return false;
    if (!(level->point.throughput >= 0) ||
        (level->point.throughput && !(level->point.latency_ms >= 0)))
        return gp_fail(ctx, GP_BAD_INPUT, "%s:%d: the row lacks its throughput or its latency",
                       table->path, level->point.line);
    level->client.throughput = level->point.throughput;
    return gp_point_has_size(&level->point) ||
           gp_fail(ctx, GP_BAD_INPUT,
                   "%s:%d: Triton does not record the size of its partition; give %s", table->path,
                   table->header.line,
                   reading->request->from_options
                       ? "--sms, --percent or --slices (--percent 100 for a whole GPU)"
                       : "it as columns=\"percent=100\", or as sms or slices");
}

bool gp_triton_points(gp_ctx *ctx, gp_reading *reading, const gp_point_columns *columns,
                      gp_triton_row_reader *read_row, gp_profile *profile)
{
    const gp_table *table = &reading->table;
    if (reading->mig_names >= 0 && !gp_keep_smallest_instances(ctx, reading))
        return false;
    int count = table->row_count;
    gp_load_level *levels = GP_NEW(reading->scratch, gp_load_level, count);
    if (!levels || !(profile->points = GP_NEW(ctx, gp_point, count)))
        return false;
    for (int row = 0; row < count; row++) {
        if (!read_level(reading, row, columns, read_row, &levels[row]))
            return false;
        profile->points[row] = levels[row].client;
    }
    qsort(levels, (size_t)count, sizeof *levels, by_client_setting);
    if (!gp_check_one_sweep(reading->scratch, table, profile->points, gp_advice_dashes(reading)) ||
        !check_concurrency_sweeps(ctx, reading, levels, count))
        return false;

    bool derived = false;
    qsort(levels, (size_t)count, sizeof *levels, by_server_setting);
    for (int first = 0, end; first < count; first = end) {
        end = first + 1;
        while (end < count && !gp_compare_settings(&levels[first].point, &levels[end].point))
            end++;
        profile->points[profile->point_count++] =
            merge_levels(&levels[first], end - first, &derived);
    }
    if (derived)
        profile->provenance.origin = GP_ORIGIN_ESTIMATED;
    return !derived || gp_note(ctx, reading->request->notes,
                               "%s: where the request rates never saturated the server, its "
                               "throughput is estimated as one batch in each latency",
                               table->path);
}
