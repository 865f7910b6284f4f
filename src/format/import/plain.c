/* Tables of measurements, read by their headings. */
#include "models/core/number.h"
#include "src/format/import/dialect.h"
#include "src/format/io/notes.h"
#include "src/format/table/experiments.h"
#include "src/format/table/status.h"
#include "src/format/xml/documents.h"

#include <math.h>

/* How far a latency may be from the time that the batch and throughput give: in most rows, and in
 * any one. In published tables most rows are within 1.5 times, and the worst outlier is 3.6. */
#define USUAL_DISAGREEMENT 3.0
#define WORST_DISAGREEMENT 10.0
/* A throughput this near the offered rate was set by the load generator. */
#define KEPT_UP 0.05

/* A table whose headings say less than its authors do. */
typedef struct {
    const char *title;
    const char *names[6][2]; /* in full, and as written; ended by NULL. */
    int marks;               /* a table of this form has the first so many */
} published_form;

static const published_form published[] = {
    {"ParvaGPU's form: throughput is per process, and latency is in seconds",
     {{"slices", "Mig instance"},
      {"batch", "Batch size"},
      {"procs", "Workload Number"},
      {"throughput per process", "Throughput"},
      {"latency_s", "Latency"}},
     3}};

static void apply_published_form(gp_reading *reading)
{
    gp_table *table = &reading->table;
    for (const published_form *form = published; form < published + GP_LENGTH(published); form++) {
        int count = 0;
        while (count < form->marks && gp_table_column(table, form->names[count][1]) >= 0)
            count++;
        if (count < form->marks)
            continue;
        for (int i = 0; form->names[i][0]; i++) {
            int column = gp_table_column(table, form->names[i][1]);
            if (column < 0)
                continue;
            table->headings[column] = gp_heading_read(form->names[i][0]);
            table->headings[column].rank = 0;
        }
        reading->form = form->title;
    }
}

static bool pick(gp_reading *reading)
{
    apply_published_form(reading);
    return gp_apply_columns(reading) && gp_pick_model(reading) && gp_pick_where(reading) &&
           gp_pick_device(reading);
}

static bool reads(const gp_table *table, gp_quantity quantity)
{
    return gp_table_quantity(table, quantity) >= 0;
}

/* With nothing else to go by, a column such as "time" may be the latency. */
static bool require_figure(gp_ctx *ctx, gp_reading *reading)
{
    gp_table *table = &reading->table;
    if (reads(table, GP_QUANTITY_THROUGHPUT) || reads(table, GP_QUANTITY_LATENCY) ||
        reads(table, GP_QUANTITY_TAIL))
        return true;
    gp_times_as_latencies(table, true);
    return gp_table_choose(ctx, table, GP_QUANTITY_LATENCY, gp_advice_dashes(reading)) &&
           gp_fail(ctx, GP_BAD_INPUT,
                   "%s:%d: the table needs a throughput or a latency_ms column; name one "
                   "with %scolumns=, as in throughput=NAME",
                   table->path, table->header.line, gp_advice_dashes(reading));
}

static int first_column(const gp_table *table, const char *const *names)
{
    int column = -1;
    while (column < 0 && *names)
        column = gp_table_column(table, *names++);
    return column;
}

/* The column that counts a replica's cards, or -1. Tensor parallelism gives the count only where no
 * other kind multiplies it. */
static int reserve_gpus_column(gp_reading *reading)
{
    static const char *const counts[] = {"gpus", "num_gpus", "n_gpus", "gpu_count", NULL};
    static const char *const degrees[] = {"tensor_parallel", "tensor_parallel_size", "tp",
                                          "tp_size", NULL};
    static const char *const others[] = {"pipeline_parallel", "pipeline_parallel_size", "pp",
                                         "pp_size", NULL};
    const gp_table *table = &reading->table;
    int column = first_column(table, counts);
    if (column < 0 && first_column(table, others) < 0)
        column = first_column(table, degrees);
    if (column >= 0)
        table->headings[column].use = GP_COLUMN_SET_ASIDE;
    return column;
}

static bool read_gpus(gp_reading *reading, int row, int column, gp_point *point)
{
    double gpus;
    if (column < 0 || !*gp_table_cell(&reading->table, row, column))
        return true;
    if (gp_table_number(reading->scratch, &reading->table, row, column, &gpus) &&
        gp_field_set_number(reading->scratch, gp_field_find(gp_point_fields, "gpus"), gpus, point))
        return true;
    gp_set_error(reading->scratch, GP_BAD_INPUT,
                 "\"%.40s\" is not a count of GPUs from 1 to %d; if the column is something else, "
                 "say %scolumns=\"ignore=%.80s\"",
                 gp_table_cell(&reading->table, row, column), GP_MAX_REPLICA_GPUS,
                 gp_advice_dashes(reading), reading->table.header.cells[column]);
    return gp_table_blame(reading->scratch, &reading->table, row, column);
}

/* Leaves out the rows that have no figure, so that rows and points stay in step. */
static bool read_points(gp_ctx *ctx, gp_reading *reading, const gp_point_columns *columns,
                        int gpus_column, gp_profile *profile)
{
    gp_table *table = &reading->table;
    if (!(profile->points = GP_NEW(ctx, gp_point, table->row_count)))
        return false;
    gp_status_columns status = gp_find_status_columns(table);
    for (int row = 0; row < table->row_count; row++) {
        gp_point *point = &profile->points[profile->point_count];
        if (!gp_read_point(reading, row, columns, point) ||
            !read_gpus(reading, row, gpus_column, point))
            return false;
        if (isnan(point->throughput) && isnan(point->latency_ms))
            continue;
        /* A run that fails at once can report a fine throughput. */
        if (gp_status_of_row(table, &status, row) == GP_ROW_FAILED) {
            point->throughput = 0;
            gp_set_aside_status(table, &status);
        }
        if (profile->whole_gpu)
            point->size[GP_UNIT_PERCENT] = 100;
        if (!gp_point_finish(ctx, point))
            return gp_fail_in(ctx, table->path, point->line);
        table->rows[profile->point_count++] = table->rows[row];
    }
    table->row_count = profile->point_count;
    return true;
}

/* Beside rows of larger batches, a blank is likelier a merged cell than a batch of 1. */
static bool require_batches(gp_ctx *ctx, const gp_table *table, const gp_point *points)
{
    int column = gp_table_quantity(table, GP_QUANTITY_BATCH), blank = -1, largest = 1;
    for (int row = table->row_count - 1; column >= 0 && row >= 0; row--) {
        largest = gp_max(largest, points[row].batch);
        blank = *gp_table_cell(table, row, column) ? blank : row;
    }
    return blank < 0 || largest == 1 ||
           gp_fail(ctx, GP_BAD_INPUT, "it is blank, while other rows give theirs") ||
           gp_table_blame(ctx, table, blank, column);
}

static const char *heading_of(const gp_table *table, gp_quantity quantity)
{
    int column = gp_table_quantity(table, quantity);
    return column >= 0 ? table->header.cells[column] : NULL;
}

static bool refuse_latency(gp_ctx *ctx, const gp_reading *reading, const gp_point *point,
                           const char *latency)
{
    const gp_table *table = &reading->table;
    const char *batch = heading_of(table, GP_QUANTITY_BATCH);
    return gp_fail(ctx, GP_BAD_INPUT,
                   "%s:%d: \"%.80s\" gives %g ms, but \"%.80s\" (%g a second) at %s%.80s%s%d gives "
                   "%g ms; check their units, or leave one out with %scolumns=\"ignore=NAME\"",
                   table->path, point->line, latency, point->latency_ms,
                   heading_of(table, GP_QUANTITY_THROUGHPUT), point->throughput,
                   batch ? "a \"" : "a batch of ", batch ? batch : "", batch ? "\" of " : "",
                   point->batch, gp_batch_reciprocal(point->batch, point->procs, point->throughput),
                   gp_advice_dashes(reading));
}

/* Little's law ties throughput, batch and latency. A longer latency is no contradiction where more
 * than the batch may be in flight, or where throughput counts something smaller. */
static bool check_littles_law(gp_ctx *ctx, const gp_reading *reading, const gp_point *points)
{
    const gp_table *table = &reading->table;
    int throughput = gp_table_quantity(table, GP_QUANTITY_THROUGHPUT);
    const char *mean = heading_of(table, GP_QUANTITY_LATENCY);
    const char *latency = mean ? mean : heading_of(table, GP_QUANTITY_TAIL);
    if (throughput < 0 || !latency)
        return true;
    bool may_be_longer = !mean || table->headings[throughput].of_subitems ||
                         !(reads(table, GP_QUANTITY_BATCH) || reading->given.batch);
    for (int i = 0; i < table->header.count; i++)
        may_be_longer |= table->headings[i].quantity == GP_QUANTITY_CONCURRENCY;
    const gp_point *worst = NULL;
    double widest = 1;
    int compared = 0, apart = 0;
    for (const gp_point *point = points; point < points + table->row_count; point++) {
        if (!(point->latency_ms > 0))
            continue;
        double ratio =
            point->latency_ms / gp_batch_reciprocal(point->batch, point->procs, point->throughput);
        double factor = may_be_longer ? 1 / ratio : fmax(ratio, 1 / ratio);
        compared++;
        apart += factor > USUAL_DISAGREEMENT;
        if (factor > widest) {
            widest = factor;
            worst = point;
        }
    }
    return !worst || (widest <= WORST_DISAGREEMENT && 2 * apart <= compared) ||
           refuse_latency(ctx, reading, worst, latency);
}

/* A few stalls can lift a mean above the p99, but not by this much. */
static bool check_tails(gp_ctx *ctx, const gp_reading *reading, const gp_point *points)
{
    const gp_table *table = &reading->table;
    const char *latency = heading_of(table, GP_QUANTITY_LATENCY);
    const char *tail = heading_of(table, GP_QUANTITY_TAIL);
    for (const gp_point *point = points; latency && tail && point < points + table->row_count;
         point++)
        if (point->p99_ms > 0 && point->latency_ms > USUAL_DISAGREEMENT * point->p99_ms)
            return gp_fail(ctx, GP_BAD_INPUT,
                           "%s:%d: \"%.80s\" gives %g ms, far below the %g ms of \"%.80s\"; check "
                           "their units, or leave one out with %scolumns=\"ignore=NAME\"",
                           table->path, point->line, tail, point->p99_ms, point->latency_ms,
                           latency, gp_advice_dashes(reading));
    return true;
}

/* A throughput that only follows the offered rate says nothing of the capacity. */
static bool check_saturation(gp_ctx *ctx, const gp_reading *reading, const gp_point *points)
{
    const gp_table *table = &reading->table;
    const char *throughput = heading_of(table, GP_QUANTITY_THROUGHPUT);
    for (int column = 0; throughput && column < table->header.count; column++) {
        const gp_heading *rate = &table->headings[column];
        if (rate->quantity != GP_QUANTITY_RATE || rate->doubtful)
            continue;
        for (int row = 0; row < table->row_count; row++) {
            double scale = rate->use == GP_COLUMN_READ ? 1 : rate->scale;
            double offered = gp_table_figure(table, row, column) * scale;
            if (fabs(points[row].throughput / offered - 1) <= KEPT_UP)
                return gp_fail(ctx, GP_BAD_INPUT,
                               "%s:%d: \"%.80s\" only keeps up with \"%.80s\", so the job never "
                               "saturated, and this is not its capacity; keep the rows of a load "
                               "that it could not keep up with",
                               table->path, points[row].line, throughput,
                               table->header.cells[column]);
        }
    }
    return true;
}

static bool read_plain(gp_ctx *ctx, gp_reading *reading, gp_profile *profile)
{
    static const char *const naming[] = {"model", "model_name", "job", "job_name", "device", NULL};
    const gp_table *table = &reading->table;
    gp_texts *notes = reading->request->notes;
    gp_point_columns columns;
    gp_reserve_columns(reading, naming);
    int gpus_column = reserve_gpus_column(reading);
    if (!gp_choose_point_columns(reading, &columns) || !require_figure(ctx, reading) ||
        (reading->mig_names >= 0 && !gp_keep_smallest_instances(ctx, reading)))
        return false;
    profile->whole_gpu = !gp_point_has_size(&reading->given) && !reads(table, GP_QUANTITY_SMS) &&
                         !reads(table, GP_QUANTITY_PERCENT) && !reads(table, GP_QUANTITY_SLICES);
    if (profile->whole_gpu && gp_table_column(table, "device") < 0 && gpus_column < 0 &&
        !reading->given.gpus)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "%s:%d: the table needs a size column: sms, percent or slices; "
                       "%scolumns=\"sms=NAME\" renames one, and \"percent=100\" says that its rows "
                       "are whole GPUs",
                       table->path, table->header.line, gp_advice_dashes(reading));
    if (!read_points(ctx, reading, &columns, gpus_column, profile) ||
        !require_batches(ctx, table, profile->points) ||
        !check_saturation(ctx, reading, profile->points) ||
        !gp_check_one_experiment(reading->scratch, table, profile->points,
                                 gp_advice_dashes(reading)) ||
        !check_littles_law(ctx, reading, profile->points) ||
        !check_tails(ctx, reading, profile->points))
        return false;
    const char *device =
        table->row_count ? gp_table_cell(table, 0, gp_table_column(table, "device")) : "";
    return (!*device || (profile->device = gp_format(ctx, "%s", device))) &&
           (!reading->form ||
            gp_note(ctx, notes, "%s is read in %s", table->path, reading->form)) &&
           (!profile->whole_gpu ||
            gp_note(ctx, notes,
                    "%s has no sms, percent or slices column, so its rows are whole GPUs",
                    table->path));
}

static const char *const usual_columns[] = {
    "sms", "percent", "slices", "throughput", "latency_ms", "batch", "model", "device", NULL};

const gp_dialect gp_plain_dialect = {.columns = usual_columns, .pick = pick, .read = read_plain};
