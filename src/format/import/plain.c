/* Tables with gpuplan's own column names, and published ones that differ only in names and units.
 */
#include "models/core/number.h"
#include "src/format/documents.h"
#include "src/format/experiments.h"
#include "src/format/import/dialect.h"
#include "src/format/notes.h"
#include "src/format/shared_fields.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

typedef struct {
    const char *title;
    const char *names[5][2]; /* ours and theirs, ended by NULL; a table has all of theirs */
    bool per_process;
} published_form;

static const published_form published[] = {
    {"ParvaGPU's form: throughput is per process, and latency is in seconds",
     {{"slices", "Mig instance"},
      {"batch", "Batch size"},
      {"procs", "Workload Number"},
      {"latency_ms", "Latency"}},
     true},
    {"MISO's form: gpcs are slices, and a step of median_step_s seconds is one batch",
     {{"slices", "gpcs"}, {"latency_ms", "median_step_s"}},
     false}};

static const published_form *form_of(const gp_table *table)
{
    for (const published_form *form = published; form < published + GP_LENGTH(published); form++) {
        int i = 0;
        while (form->names[i][0] && gp_table_column(table, form->names[i][1]) >= 0)
            i++;
        if (!form->names[i][0])
            return form;
    }
    return NULL;
}

/* Follows the user's own renames, which win. */
static bool adopt_names(gp_reading *reading, const published_form *form, int seconds_column)
{
    gp_table *table = &reading->table;
    for (int i = 0; form->names[i][0]; i++)
        if (gp_table_column(table, form->names[i][0]) < 0 &&
            gp_table_column(table, form->names[i][1]) >= 0 &&
            !gp_rename_column(reading, form->names[i][0], form->names[i][1]))
            return false;
    if (seconds_column >= 0 && gp_table_column(table, "latency_ms") == seconds_column)
        reading->latency_scale = 1000;
    reading->per_process = form->per_process;
    return true;
}

static bool is_given(const gp_reading *reading, const char *name)
{
    const gp_field *field = gp_point_fields;
    while (!gp_same_column_name(field->name, name))
        field++;
    return gp_field_number(field, &reading->given) > 0;
}

/* The one column that has this name or fits it as a pattern, or NULL. */
static const char *only_match(const gp_row *header, const char *spelling)
{
    const char *match = NULL;
    for (int i = 0; i < header->count; i++) {
        const char *name = header->cells[i];
        if (!gp_same_column_name(name, spelling) && fnmatch(spelling, name, FNM_CASEFOLD) != 0)
            continue;
        if (match)
            return NULL;
        match = name;
    }
    return match;
}

/* Left unread, these would give wrong figures, or lift a limit, with no sign of it. Follows the
 * picking of rows, which uses the table's own names. */
static bool adopt_spellings(gp_reading *reading)
{
    static const char *const spellings[][5] = {
        {"batch", "batch_size"},
        {"procs", "processes"},
        {"throughput", "throughput*/s[])]", "throughput*/sec[])]", "throughput_per_s"},
        {"latency_ms", "latency_s", "latency_us"},
        {"memory_mib", "memory_mb", "memory_gib", "memory_gb"},
        {"dram_pct", "dram %"},
        {"l2_pct", "l2 %"}};
    const gp_table *table = &reading->table;
    for (int i = 0; i < GP_LENGTH(spellings); i++) {
        const char *ours = spellings[i][0];
        for (const char *const *theirs = &spellings[i][1]; *theirs; theirs++) {
            const char *name = only_match(&table->header, *theirs);
            if (name && gp_table_column(table, ours) < 0 && !is_given(reading, ours) &&
                !gp_rename_column(reading, ours, name))
                return false;
        }
    }
    return true;
}

static bool pick(gp_reading *reading)
{
    const published_form *form = form_of(&reading->table);
    int seconds_column = gp_table_column(&reading->table, "Latency");
    if (!gp_apply_columns(reading) || (form && !adopt_names(reading, form, seconds_column)))
        return false;
    reading->form = form ? form->title : NULL;
    return gp_pick_model(reading) && gp_pick_where(reading) && gp_pick_device(reading) &&
           adopt_spellings(reading);
}

bool gp_point_has_size(const gp_point *point)
{
    return point->size[GP_UNIT_SMS] || point->size[GP_UNIT_PERCENT] || point->size[GP_UNIT_SLICES];
}

int *gp_point_columns(gp_reading *reading)
{
    int *columns = NULL;
    int count = 0;
    for (const gp_field *field = gp_point_fields; field->name; field++) {
        int *column = GP_APPEND(reading->scratch, columns, count);
        if (!column)
            return NULL;
        *column = gp_table_column(&reading->table, field->name);
    }
    return columns;
}

bool gp_read_point(gp_reading *reading, int row, const int *columns, gp_point *point)
{
    const gp_table *table = &reading->table;
    *point = reading->given;
    point->batch = point->batch ? point->batch : 1;
    point->procs = point->procs ? point->procs : 1;
    point->line = table->rows[row].line;
    for (int i = 0; gp_point_fields[i].name; i++) {
        double value;
        /* The setting comes first. One that cannot run has only placeholders after that. */
        if (point->throughput <= 0 || point->latency_ms <= 0)
            break;
        if (!gp_table_number(reading->scratch, table, row, columns[i], &value))
            return false;
        if (!isnan(value) &&
            !gp_field_set_number(reading->scratch, &gp_point_fields[i], value, point))
            return gp_table_blame(reading->scratch, table, row, columns[i]);
    }
    return true;
}

/* A table may hold several latencies, such as prefill_ms and decode_ms. */
static bool require_figure(gp_ctx *ctx, const gp_reading *reading)
{
    const gp_table *table = &reading->table;
    if (gp_table_column(table, "throughput") >= 0 || gp_table_column(table, "latency_ms") >= 0)
        return true;
    const char **advice = GP_NEW(reading->scratch, const char *, table->header.count + 2);
    int count = 0;
    for (int i = 0; advice && i < table->header.count; i++) {
        const char *name = table->header.cells[i];
        if ((strcasestr(name, "_ms") || strcasestr(name, "latency")) &&
            !(advice[count++] = gp_format(reading->scratch, "latency_ms=%.60s", name)))
            return false;
    }
    const char *list = advice ? gp_choices_text(reading->scratch, advice) : NULL;
    return list && gp_fail(ctx, GP_BAD_INPUT,
                           "%s:%d: the table needs a throughput or a latency_ms column; name one "
                           "with %scolumns=, as in %s",
                           table->path, table->header.line, gp_advice_dashes(reading),
                           count ? list : "throughput=NAME");
}

/* Leaves out the rows that have no figure, so that rows and points stay in step. */
static bool read_points(gp_ctx *ctx, gp_reading *reading, gp_profile *profile)
{
    gp_table *table = &reading->table;
    const int *columns = gp_point_columns(reading);
    if (!columns || !(profile->points = GP_NEW(ctx, gp_point, table->row_count)))
        return false;
    for (int row = 0; row < table->row_count; row++) {
        gp_point *point = &profile->points[profile->point_count];
        if (!gp_read_point(reading, row, columns, point))
            return false;
        if (isnan(point->throughput) && isnan(point->latency_ms))
            continue;
        if (profile->whole_gpu)
            point->size[GP_UNIT_PERCENT] = 100;
        if (reading->per_process && point->throughput > 0)
            point->throughput *= point->procs;
        if (point->latency_ms > 0)
            point->latency_ms *= reading->latency_scale;
        point->memory_mib *= reading->memory_scale;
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
    int column = gp_table_column(table, "batch"), blank = -1, largest = 1;
    for (int row = table->row_count - 1; column >= 0 && row >= 0; row--) {
        largest = gp_max(largest, points[row].batch);
        blank = *gp_table_cell(table, row, column) ? blank : row;
    }
    return blank < 0 || largest == 1 ||
           gp_fail(ctx, GP_BAD_INPUT, "it is blank, while other rows give theirs") ||
           gp_table_blame(ctx, table, blank, column);
}

static bool read_plain(gp_ctx *ctx, gp_reading *reading, gp_profile *profile)
{
    const gp_table *table = &reading->table;
    gp_texts *notes = reading->request->notes;
    profile->whole_gpu = !gp_point_has_size(&reading->given);
    for (int unit = 0; unit < GP_UNIT_COUNT; unit++)
        profile->whole_gpu &= gp_table_column(table, gp_unit_names[unit]) < 0;
    if (!require_figure(ctx, reading))
        return false;
    if (profile->whole_gpu && gp_table_column(table, "device") < 0)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "%s:%d: the table needs a size column: sms, percent or slices; "
                       "%scolumns=\"sms=NAME\" renames one, and \"percent=100\" says that its rows "
                       "are whole GPUs",
                       table->path, table->header.line, gp_advice_dashes(reading));
    if (!read_points(ctx, reading, profile) || !require_batches(ctx, table, profile->points) ||
        !gp_check_one_experiment(reading->scratch, table, profile->points,
                                 gp_advice_dashes(reading)))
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
