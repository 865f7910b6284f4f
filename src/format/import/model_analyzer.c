/* Triton's Model Analyzer. Where models ran side by side, a cell lists a value for each: "a,b", or
 * "421.0, [184.5,236.5]" with their sum or mean first. */
#include "src/format/experiments.h"
#include "src/format/import/triton.h"
#include "src/format/notes.h"
#include "src/format/shared_fields.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#define THROUGHPUT_COLUMN "Throughput (infer/sec)"
#define CONFIG_COLUMN "Model Config Path"
#define MEMORY_COLUMN "GPU Memory Usage (MB)"

static int count_items(const char *cell)
{
    const char *list = strchr(cell, '[');
    int count = 1;
    for (const char *comma = list ? list : cell; (comma = strchr(comma, ',')); comma++)
        count++;
    return count;
}

static const char *item_of(gp_ctx *ctx, const char *cell, int position)
{
    const char *item = strchr(cell, '[') ? strchr(cell, '[') + 1 : cell;
    while (position--)
        item += strcspn(item, ",") + 1;
    item += strspn(item, " ");
    return gp_format(ctx, "%.*s", (int)strcspn(item, ",]"), item);
}

/* Narrows a row that lists the wanted model to that model's values. */
static bool narrow_row(gp_reading *reading, gp_row *row, const char *models)
{
    gp_ctx *ctx = reading->scratch;
    int count = count_items(models);
    int position = 0;
    for (; position < count; position++) {
        const char *name = item_of(ctx, models, position);
        if (!name)
            return false;
        if (strcasecmp(name, reading->request->source->model) == 0)
            break;
    }
    for (int i = 0; position < count && i < row->count; i++)
        if (count_items(row->cells[i]) == count &&
            !(row->cells[i] = item_of(ctx, row->cells[i], position)))
            return false;
    reading->neighbours = position < count ? models : reading->neighbours;
    return true;
}

static bool pick_analyzer_rows(gp_reading *reading)
{
    enum { MOST_MODELS = 64 };
    gp_table *table = &reading->table;
    int column = gp_table_column(table, "Model");
    for (int row = 0; row < table->row_count; row++) {
        const char *models = gp_table_cell(table, row, column);
        int count = count_items(models);
        if (count > 1 && (!reading->request->source->model || count > MOST_MODELS))
            return gp_fail(reading->scratch, GP_BAD_INPUT,
                           "%s:%d: the row is of several models (%.200s); pick one with "
                           "%smodel=\"NAME\"",
                           table->path, table->rows[row].line, models, gp_advice_dashes(reading));
        if (count > 1 && !narrow_row(reading, &table->rows[row], models))
            return false;
    }
    return gp_apply_columns(reading) && gp_pick_model(reading) && gp_pick_where(reading);
}

static bool read_analyzer_row(gp_reading *reading, int row, gp_point *point)
{
    static const char *const latencies[] = {"Avg Latency (ms)", "p90 Latency (ms)",
                                            "p95 Latency (ms)", "p99 Latency (ms)"};
    for (int i = 0; isnan(point->latency_ms) && i < GP_LENGTH(latencies); i++)
        if (!gp_triton_figure(reading, row, latencies[i], &point->latency_ms))
            return false;
    return !isnan(point->throughput) ||
           gp_triton_figure(reading, row, THROUGHPUT_COLUMN, &point->throughput);
}

static const char *const analyzer_columns[] = {THROUGHPUT_COLUMN, CONFIG_COLUMN, MEMORY_COLUMN,
                                               NULL};

/* Triton keeps what it has allocated, so the config's peak is charged at every point. */
static bool add_memory(gp_reading *reading, gp_profile *profile)
{
    const gp_table *table = &reading->table;
    const char *config = gp_table_cell(table, 0, gp_table_column(table, CONFIG_COLUMN));
    gp_reading metrics = {.scratch = reading->scratch};
    int column;
    if (!gp_table_read(metrics.scratch, reading->request->gpu_metrics, analyzer_columns,
                       &metrics.table) ||
        !gp_table_require(metrics.scratch, &metrics.table, CONFIG_COLUMN, &column))
        return false;
    double peak_mb = NAN;
    for (int row = 0; row < metrics.table.row_count; row++) {
        double mb;
        if (!gp_triton_figure(&metrics, row, MEMORY_COLUMN, &mb))
            return false;
        if (strcasecmp(gp_table_cell(&metrics.table, row, column), config) == 0)
            peak_mb = fmax(peak_mb, mb);
    }
    for (int i = 0; i < profile->point_count; i++)
        profile->points[i].memory_mib = peak_mb * 1e6 / GP_BYTES_PER_MIB;
    return !isnan(peak_mb) ||
           gp_fail(metrics.scratch, GP_BAD_INPUT, "%s:%d: no row gives the memory of %s",
                   metrics.table.path, metrics.table.header.line, config);
}

static bool read_model_analyzer(gp_ctx *ctx, gp_reading *reading, gp_profile *profile)
{
    const gp_table *table = &reading->table;
    gp_texts *notes = reading->request->notes;
    const char *model = gp_table_cell(table, 0, gp_table_column(table, "Model"));
    if (!gp_check_one_subject(reading->scratch, table, gp_advice_dashes(reading)) ||
        !gp_require_one_value(reading->scratch, table, CONFIG_COLUMN, gp_advice_dashes(reading)) ||
        !gp_triton_points(ctx, reading, read_analyzer_row, profile) ||
        (*model && !(profile->name = gp_format(ctx, "%s", model))))
        return false;
    profile->provenance.method =
        "Model Analyzer: the throughput at the knee of the load sweep, and "
        "the client's latency there";
    if (reading->neighbours) {
        profile->provenance.origin = GP_ORIGIN_ESTIMATED;
        return gp_note(ctx, notes,
                       "%s ran together, so these figures only estimate one of them alone, and its "
                       "memory is unknown",
                       reading->neighbours);
    }
    return reading->request->gpu_metrics
               ? add_memory(reading, profile)
               : gp_note(ctx, notes, "memory is unknown; add metrics-model-gpu.csv to the files");
}

static const char *const analyzer_marks[] = {THROUGHPUT_COLUMN, NULL};

const gp_dialect gp_model_analyzer_dialect = {.marks = analyzer_marks,
                                              .columns = analyzer_columns,

                                              .pick = pick_analyzer_rows,
                                              .read = read_model_analyzer};
