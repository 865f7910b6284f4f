/* Triton's Model Analyzer. Where models ran side by side, a cell lists a value for each: "a,b", or
 * "421.0, [184.5,236.5]" with their sum or mean first. */
#include "models/core/number.h"
#include "src/format/import/triton.h"
#include "src/format/io/notes.h"
#include "src/format/table/experiments.h"
#include "src/format/xml/shared_fields.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define THROUGHPUT_COLUMN "Throughput (infer/sec)"
#define CONFIG_COLUMN "Model Config Path"
#define MEMORY_COLUMN "GPU Memory Usage (MB)"
#define INSTANCES_COLUMN "Instance Group"
#define MAX_BATCH_COLUMN "Max Batch Size"
#define BATCHER_COLUMN "Dynamic Batching"

/* A GPU that is this busy ran the model. */
#define BUSY_PCT 10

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
    static const char *const own[] = {
        "Model",          "Concurrency",           "Request Rate",
        CONFIG_COLUMN,    INSTANCES_COLUMN,        MAX_BATCH_COLUMN,
        BATCHER_COLUMN,   "Preferred Batch Sizes", "Satisfies Constraints",
        "RAM Usage (MB)", "RAM Available (MB)",    NULL};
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
    if (!gp_apply_columns(reading) || !gp_pick_model(reading) || !gp_pick_where(reading))
        return false;
    gp_reserve_columns(reading, own);
    return true;
}

static const char *cell_of(const gp_table *table, int row, const char *name)
{
    return gp_table_cell(table, row, gp_table_column(table, name));
}

/* The GPU instances in "2:GPU", or in an ensemble's "1:CPU,2:GPU" those of its widest step. A step
 * that is split, as in "1:GPU + 1:CPU", owes part of its throughput to the CPU. */
static bool count_instances(gp_reading *reading, int row, double *instances)
{
    const gp_table *table = &reading->table;
    const char *cell = cell_of(table, row, INSTANCES_COLUMN);
    bool on_cpu = strcasestr(cell, "CPU"), on_gpu = strcasestr(cell, "GPU");
    if (on_cpu && (!on_gpu || strchr(cell, '+')))
        return gp_fail(reading->scratch, GP_BAD_INPUT,
                       "the model ran %s a CPU (%.80s), so this is no profile of a GPU",
                       on_gpu ? "partly on" : "on", cell) ||
               gp_table_blame(reading->scratch, table, row,
                              gp_table_column(table, INSTANCES_COLUMN));
    *instances = 1;
    for (; *cell; cell += strspn(cell, ", ")) {
        char *kind;
        double count = (double)strtol(cell, &kind, 10);
        if (*kind && strncasecmp(kind + 1, "CPU", 3) != 0)
            *instances = fmax(*instances, count);
        cell += strcspn(cell, ",");
    }
    return true;
}

/* The most requests that one instance takes at once; NAN if the file does not say. */
static double requests_per_batch(const gp_table *table, int row, int request_batch)
{
    const char *cell = cell_of(table, row, MAX_BATCH_COLUMN);
    if (strcasecmp(cell_of(table, row, BATCHER_COLUMN), "Disabled") == 0)
        return 1;
    /* An ensemble lists its steps', and 0 is a model that takes no batches. */
    double most = *cell ? 1 : NAN;
    for (; *cell; cell += strspn(cell, ", ")) {
        most = fmax(most, floor((double)strtol(cell, NULL, 10) / request_batch));
        cell += strcspn(cell, ",");
    }
    return most;
}

/* "Batch" is that of one request. The dynamic batcher merges as many requests as are in flight, up
 * to what the instances take. */
static bool read_analyzer_row(gp_reading *reading, int row, gp_load_level *level)
{
    gp_point *point = &level->point;
    double instances = 1;
    if (!count_instances(reading, row, &instances))
        return false;
    /* A tail that was rounded to 0.0 is no mark of failure here. */
    if (isnan(point->latency_ms) && gp_table_quantity(&reading->table, GP_QUANTITY_TAIL) >= 0 &&
        gp_table_figure(&reading->table, row,
                        gp_table_quantity(&reading->table, GP_QUANTITY_TAIL)) == 0)
        point->latency_ms = 0;
    double in_flight = level->concurrency
                           ? level->concurrency
                           : floor(point->throughput * point->latency_ms / 1000 / point->batch);
    double merged = requests_per_batch(&reading->table, row, point->batch);
    level->batch_unknown = isnan(merged);
    double at_once = fmax(1, fmin(in_flight, instances * (level->batch_unknown ? 1 : merged)));
    point->batch = (int)fmin(point->batch * floor(at_once), GP_LARGEST_BATCH);
    return true;
}

static const char *const analyzer_columns[] = {THROUGHPUT_COLUMN, CONFIG_COLUMN, MEMORY_COLUMN,
                                               NULL};

/* Model Analyzer runs a model on every GPU that it sees, and reports their throughput together. */
static bool require_one_gpu(gp_reading *metrics, int row, const char **busy_gpu)
{
    const char *uuid = cell_of(&metrics->table, row, "GPU UUID");
    double used_pct;
    if (!gp_triton_figure(metrics, row, "GPU Utilization (%)", &used_pct))
        return false;
    if (!(used_pct >= BUSY_PCT))
        return true;
    if (*busy_gpu && strcmp(*busy_gpu, uuid) != 0)
        return gp_fail(metrics->scratch, GP_BAD_INPUT,
                       "%s:%d: the model ran on several GPUs at once, and a profile is of one; "
                       "measure again with Model Analyzer's --gpus",
                       metrics->table.path, metrics->table.rows[row].line);
    *busy_gpu = uuid;
    return true;
}

/* Triton keeps what it has allocated, so the config's peak is charged at every point. So is its
 * peak power. */
static bool add_gpu_metrics(gp_reading *reading, gp_profile *profile)
{
    const char *config = cell_of(&reading->table, 0, CONFIG_COLUMN), *busy_gpu = NULL;
    gp_reading metrics = {.scratch = reading->scratch};
    int column;
    if (!gp_table_read(metrics.scratch, reading->request->gpu_metrics, analyzer_columns,
                       &metrics.table) ||
        !gp_table_require(metrics.scratch, &metrics.table, CONFIG_COLUMN, &column))
        return false;
    double peak_mb = NAN, peak_w = NAN;
    for (int row = 0; row < metrics.table.row_count; row++) {
        double mb, watts;
        if (strcasecmp(gp_table_cell(&metrics.table, row, column), config) != 0)
            continue;
        if (!gp_triton_figure(&metrics, row, MEMORY_COLUMN, &mb) ||
            !gp_triton_figure(&metrics, row, "GPU Power Usage (W)", &watts) ||
            !require_one_gpu(&metrics, row, &busy_gpu))
            return false;
        peak_mb = fmax(peak_mb, mb);
        peak_w = watts > 0 ? fmax(peak_w, watts) : peak_w;
    }
    /* A server that was never saturated would draw more. */
    bool measured = profile->provenance.origin != GP_ORIGIN_ESTIMATED;
    for (int i = 0; i < profile->point_count; i++) {
        profile->points[i].memory_mib = peak_mb * 1e6 / GP_BYTES_PER_MIB;
        profile->points[i].board_power_w = measured ? peak_w : NAN;
    }
    return !isnan(peak_mb) ||
           gp_fail(metrics.scratch, GP_BAD_INPUT, "%s:%d: no row gives the memory of %s",
                   metrics.table.path, metrics.table.header.line, config);
}

static bool read_model_analyzer(gp_ctx *ctx, gp_reading *reading, gp_profile *profile)
{
    const gp_table *table = &reading->table;
    gp_texts *notes = reading->request->notes;
    const char *model = cell_of(table, 0, "Model"), *dashes = gp_advice_dashes(reading);
    gp_point_columns columns;
    if (!gp_require_one_value(reading->scratch, table, gp_model_column(table), dashes) ||
        !gp_require_one_value(reading->scratch, table, gp_table_column(table, CONFIG_COLUMN),
                              dashes) ||
        !gp_choose_point_columns(reading, &columns) ||
        !gp_triton_points(ctx, reading, &columns, read_analyzer_row, profile) ||
        (*model && !(profile->name = gp_format(ctx, "%s", model))))
        return false;
    profile->provenance.method =
        "Model Analyzer: each batch's throughput at the knee of the load sweep, and "
        "the client's latency at its lightest load";
    if (reading->neighbours) {
        profile->provenance.origin = GP_ORIGIN_ESTIMATED;
        return gp_note(ctx, notes,
                       "%s ran together, so these figures only estimate one of them alone, and its "
                       "memory is unknown",
                       reading->neighbours);
    }
    return reading->request->gpu_metrics
               ? add_gpu_metrics(reading, profile)
               : !isnan(profile->points->memory_mib) ||
                     gp_note(ctx, notes,
                             "%s: memory is unknown; import it together with metrics-model-gpu.csv",
                             table->path);
}

static const char *const analyzer_marks[] = {THROUGHPUT_COLUMN, NULL};
static const char *const analyzer_loads[] = {CONFIG_COLUMN, INSTANCES_COLUMN, "Concurrency",
                                             "Request Rate", NULL};

const gp_dialect gp_model_analyzer_dialect = {.marks = analyzer_marks,
                                              .also = analyzer_loads,
                                              .columns = analyzer_columns,
                                              .pick = pick_analyzer_rows,
                                              .read = read_model_analyzer};
