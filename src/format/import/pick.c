/* columns=, model= and where=: which of a table's cells are meant. */
#include "models/core/number.h"
#include "src/format/catalogue.h"
#include "src/format/documents.h"
#include "src/format/experiments.h"
#include "src/format/import/dialect.h"

#include <string.h>
#include <strings.h>

typedef struct {
    const char *key, *value;
} pair;

typedef struct {
    pair *items;
    int count;
} pairs;

const char *gp_advice_dashes(const gp_reading *reading)
{
    return reading->request->from_options ? "--" : "";
}

static char *trimmed(char *text)
{
    text += strspn(text, " ");
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = '\0';
    return text;
}

static bool parse_pairs(const gp_reading *reading, const char *attribute, const char *text,
                        pairs *list)
{
    gp_ctx *ctx = reading->scratch;
    *list = (pairs){0};
    char *rest = text ? gp_format(ctx, "%s", text) : NULL;
    if (text && !rest)
        return false;
    for (char *value; (value = strsep(&rest, ","));) {
        char *key = strsep(&value, "=");
        if (!value)
            return gp_fail(ctx, GP_BAD_INPUT, "%s%s=\"%s\" must be a list such as a=1,b=2",
                           gp_advice_dashes(reading), attribute, text);
        pair *item = GP_APPEND(ctx, list->items, list->count);
        if (!item)
            return false;
        *item = (pair){trimmed(key), trimmed(value)};
    }
    return true;
}

/* The header is found by the columns that the source renames too. */
static bool read_table(gp_ctx *ctx, gp_reading *reading, const gp_dialect *dialect)
{
    pairs renames;
    int usual = 0;
    while (dialect->columns[usual])
        usual++;
    if (!parse_pairs(reading, "columns", reading->request->source->columns, &renames))
        return false;
    const char **known = GP_NEW(reading->scratch, const char *, usual + renames.count + 1);
    if (!known)
        return false;
    for (int i = 0; i < usual + renames.count; i++)
        known[i] = i < usual ? dialect->columns[i] : renames.items[i - usual].value;
    return (dialect->ragged ? gp_table_read_ragged : gp_table_read)(ctx, reading->request->file,
                                                                    known, &reading->table);
}

const gp_dialect *gp_reading_open(gp_reading *reading)
{
    gp_table_cache *cache = reading->request->cache;
    if (!cache || !cache->table.path) {
        gp_file text;
        if (!gp_file_text(reading->scratch, reading->request->file, &text))
            return NULL;
        const gp_dialect *dialect = gp_dialect_of(&text);
        if (!cache || dialect != &gp_plain_dialect)
            return read_table(reading->scratch, reading, dialect) ? dialect : NULL;
        if (!read_table(cache->ctx, reading, dialect))
            return NULL;
        cache->table = reading->table;
    }
    /* Picking rows and renaming columns change only these two lists. */
    gp_table *table = &reading->table;
    *table = cache->table;
    table->rows =
        gp_copy(reading->scratch, table->rows, (size_t)table->row_count, sizeof *table->rows);
    table->header.cells = gp_copy(reading->scratch, table->header.cells,
                                  (size_t)table->header.count, sizeof *table->header.cells);
    return table->rows && table->header.cells ? &gp_plain_dialect : NULL;
}

typedef struct {
    const char *word;
    double scale;
} unit;

static const unit in_ms[] = {
    {"s", 1000}, {"sec", 1000}, {"seconds", 1000}, {"us", 1e-3}, {"usec", 1e-3}, {"ns", 1e-6}, {0}};
/* People who write MB of a GPU mostly mean MiB, which also errs on the safe side. */
static const unit in_mib[] = {{"gib", 1024}, {"gb", 1024}, {"bytes", 1.0 / (1 << 20)}, {0}};

/* Of the unit that ends a name such as median_step_s or "Time (us)". */
static double scale_of(const char *name, const unit *units)
{
    const char *end = name + strlen(name);
    end -= end > name && strchr(")]", end[-1]);
    const char *word = end;
    while (word > name && !strchr("_- ([", word[-1]))
        word--;
    for (int i = 0; word > name && units[i].word; i++)
        if (strlen(units[i].word) == (size_t)(end - word) &&
            strncasecmp(word, units[i].word, (size_t)(end - word)) == 0)
            return units[i].scale;
    return 1;
}

bool gp_rename_column(gp_reading *reading, const char *name, const char *old_name)
{
    gp_table *table = &reading->table;
    int column;
    int displaced = gp_table_column(table, name);
    if (!gp_table_require(reading->scratch, table, old_name, &column))
        return false;
    if (displaced >= 0)
        table->header.cells[displaced] = "";
    table->header.cells[column] = name;
    if (gp_same_column_name(name, "latency_ms"))
        reading->latency_scale = scale_of(old_name, in_ms);
    if (gp_same_column_name(name, "memory_mib"))
        reading->memory_scale = scale_of(old_name, in_mib);
    return true;
}

/* The list's end if there is none. */
static const gp_field *point_field(const char *name)
{
    const gp_field *field = gp_point_fields;
    while (field->name && !gp_same_column_name(field->name, name))
        field++;
    return field;
}

/* Under a misspelt name the column would be ignored, and its limit with it. */
static bool check_spelling(const gp_reading *reading, pair rename)
{
    gp_suggestion meant = {.typed = rename.key};
    for (const gp_field *field = gp_point_fields; field->name; field++)
        gp_suggest(&meant, field->name);
    return !meant.best || point_field(rename.key)->name || gp_names_repeats(rename.key) ||
           gp_fail(reading->scratch, GP_BAD_INPUT,
                   "%s=%s: a profile has no such figure; did you mean %s?", rename.key,
                   rename.value, meant.best);
}

/* A figure that the table has too must not be overruled in silence. */
static bool give_figure(gp_reading *reading, pair figure)
{
    const gp_table *table = &reading->table;
    const gp_field *field = point_field(figure.key);
    if (!field->name)
        return gp_fail(reading->scratch, GP_BAD_INPUT, "%s=%s: a profile has no such figure",
                       figure.key, figure.value);
    if (gp_table_column(table, figure.key) >= 0)
        return gp_fail(
            reading->scratch, GP_BAD_INPUT,
            "%s:%d: the table has its own %s column; pick from it with %swhere=\"%s=%s\"",
            table->path, table->header.line, figure.key, gp_advice_dashes(reading), figure.key,
            figure.value);
    return gp_field_parse(reading->scratch, field, figure.value, &reading->given) ||
           gp_fail_within(reading->scratch, "%s", figure.key);
}

bool gp_apply_columns(gp_reading *reading)
{
    pairs renames;
    if (!parse_pairs(reading, "columns", reading->request->source->columns, &renames))
        return false;
    for (int i = 0; i < renames.count; i++) {
        pair item = renames.items[i];
        double number;
        bool is_figure =
            gp_parse_real(item.value, &number) && gp_table_column(&reading->table, item.value) < 0;
        if (!(is_figure ? give_figure(reading, item)
                        : check_spelling(reading, item) &&
                              gp_rename_column(reading, item.key, item.value)))
            return false;
    }
    return true;
}

static bool pick_rows(gp_reading *reading, const char *name, const char *wanted)
{
    gp_ctx *ctx = reading->scratch;
    gp_table *table = &reading->table;
    double wanted_number;
    if (!gp_parse_real(wanted, &wanted_number))
        wanted_number = NAN;
    int column;
    int kept = 0;
    if (!gp_table_require(ctx, table, name, &column))
        return false;
    for (int row = 0; row < table->row_count; row++)
        if (strcasecmp(gp_table_cell(table, row, column), wanted) == 0 ||
            (!isnan(wanted_number) && gp_table_figure(table, row, column) == wanted_number))
            table->rows[kept++] = table->rows[row];
    const char *present = kept ? "" : gp_column_values(ctx, table, column);
    table->row_count = kept;
    return kept ||
           (present && gp_fail(ctx, GP_BAD_INPUT, "%s:%d: no row has %s=%s; the rows have %s",
                               table->path, table->header.line, name, wanted, present));
}

/* Where a spreadsheet's cells were merged, only the first row of a group bears its name. */
static bool require_names(gp_reading *reading, int column)
{
    const gp_table *table = &reading->table;
    int throughput = gp_table_column(table, "throughput"),
        latency = gp_table_column(table, "latency_ms");
    for (int row = 0; column >= 0 && row < table->row_count; row++)
        if (!*gp_table_cell(table, row, column) &&
            (*gp_table_cell(table, row, throughput) || *gp_table_cell(table, row, latency)))
            return gp_fail(reading->scratch, GP_BAD_INPUT, "it is blank; fill in every row's") ||
                   gp_table_blame(reading->scratch, table, row, column);
    return true;
}

bool gp_pick_model(gp_reading *reading)
{
    const gp_table *table = &reading->table;
    const char *model = reading->request->source->model;
    bool by_job = gp_table_column(table, "model") < 0 && gp_table_column(table, "job") >= 0;
    const char *name = by_job ? "job" : "model";
    return !model || (require_names(reading, gp_table_column(table, name)) &&
                      pick_rows(reading, name, model));
}

static void pick_device_rows(gp_table *table, int column, const gp_device *device)
{
    bool named_exactly = false;
    for (int row = 0; row < table->row_count; row++)
        named_exactly |= strcasecmp(gp_table_cell(table, row, column), device->name) == 0;
    int kept = 0;
    for (int row = 0; row < table->row_count; row++) {
        const char *cell = gp_table_cell(table, row, column);
        if (named_exactly ? strcasecmp(cell, device->name) == 0
                          : gp_device_answers_to(device, cell))
            table->rows[kept++] = table->rows[row];
    }
    table->row_count = kept;
}

bool gp_pick_where(gp_reading *reading)
{
    pairs where;
    if (!parse_pairs(reading, "where", reading->request->source->where, &where))
        return false;
    for (int i = 0; i < where.count; i++) {
        if (!pick_rows(reading, where.items[i].key, where.items[i].value))
            return false;
        reading->device_picked |= gp_same_column_name(where.items[i].key, "device");
    }
    return true;
}

bool gp_pick_device(gp_reading *reading)
{
    const gp_table_request *request = reading->request;
    int column = gp_table_column(&reading->table, "device");
    bool named = false;
    for (int row = 0; row < reading->table.row_count; row++)
        named |= *gp_table_cell(&reading->table, row, column) != '\0';
    if (!named || reading->device_picked || (!request->device && !request->source->device))
        return true;
    if (!require_names(reading, column))
        return false;
    if (request->device)
        pick_device_rows(&reading->table, column, request->device);
    return request->device || pick_rows(reading, "device", request->source->device);
}
