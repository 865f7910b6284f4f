#include "src/format/table/columns.h"

#include "src/format/io/notes.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <string.h>

enum { MOST_NAMED = 24 };

/* Benchmarks seldom run for less; perf_analyzer's default window is this long. */
#define SHORTEST_RUN_S 5

bool gp_table_read_headings(gp_ctx *ctx, gp_table *table)
{
    if (!(table->headings = GP_NEW(ctx, gp_heading, table->header.count)))
        return false;
    bool has_units = table->row_count > 0 && gp_row_is_units(table->rows);
    for (int i = 0; i < table->header.count; i++) {
        gp_heading *heading = &table->headings[i];
        *heading = gp_heading_read(table->header.cells[i]);
        const char *unit = has_units ? gp_table_cell(table, 0, i) : "";
        if (!*unit || *unit == '-' || !heading->quantity)
            continue;
        double scale = gp_unit_scale(heading->quantity, unit);
        bool is_default = isnan(heading->scale) || heading->quantity == GP_QUANTITY_THROUGHPUT;
        if (isnan(scale) || (!is_default && scale != heading->scale))
            return gp_fail(ctx, GP_BAD_INPUT, "the unit %.80s does not go with this heading",
                           unit) ||
                   gp_table_blame(ctx, table, 0, i);
        heading->scale = scale;
    }
    table->rows += has_units;
    table->row_count -= has_units;
    return true;
}

int gp_table_quantity(const gp_table *table, gp_quantity quantity)
{
    for (int i = 0; i < table->header.count; i++)
        if (table->headings[i].quantity == quantity && table->headings[i].use == GP_COLUMN_READ)
            return i;
    return -1;
}

/* "" if the column is empty, and so says nothing. */
static const char *first_cell(const gp_table *table, int column)
{
    for (int row = 0; row < table->row_count; row++)
        if (*gp_table_cell(table, row, column))
            return gp_table_cell(table, row, column);
    return "";
}

static bool is_candidate(const gp_table *table, int column, gp_quantity quantity)
{
    const gp_heading *heading = &table->headings[column];
    return heading->quantity == quantity && heading->use == GP_COLUMN_UNREAD &&
           (heading->rank == 0 || *first_cell(table, column));
}

static bool require_unit(gp_ctx *ctx, const gp_table *table, int column, const char *dashes)
{
    static const char *const other_unit[GP_QUANTITY_COUNT] = {
        [GP_QUANTITY_CLOCK] = "ghz",         [GP_QUANTITY_LATENCY] = "latency_s",
        [GP_QUANTITY_TAIL] = "p99_s",        [GP_QUANTITY_MEMORY] = "memory_gib",
        [GP_QUANTITY_POWER] = "power_mw",    [GP_QUANTITY_BOARD_POWER] = "board_power_mw",
        [GP_QUANTITY_DRAM_GBS] = "dram_pct", [GP_QUANTITY_TIME] = "time_ms"};
    gp_quantity quantity = table->headings[column].quantity;
    const char *cell = first_cell(table, column), *name = table->header.cells[column];
    if (!isnan(table->headings[column].scale) || !*cell ||
        isalpha((unsigned char)cell[strlen(cell) - 1]))
        return true;
    const char *own = gp_quantity_names[quantity];
    const char *other = other_unit[quantity] ? other_unit[quantity] : own;
    if (!dashes)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "%s:%d: the column \"%.80s\" has no unit; give it in the heading, as in %s "
                       "or %s",
                       table->path, table->header.line, name, own, other);
    return gp_fail(ctx, GP_BAD_INPUT,
                   "%s:%d: the column \"%.80s\" has no unit; give it in the heading, or as in "
                   "%scolumns=\"%s=%.80s\" or \"%s=%.80s\"",
                   table->path, table->header.line, name, dashes, own, name, other, name);
}

static bool refuse_candidates(gp_ctx *ctx, const gp_table *table, gp_quantity quantity,
                              const char *dashes)
{
    const char *own = gp_quantity_names[quantity], *name = "";
    const char *choices[MOST_NAMED + 1] = {0};
    int count = 0;
    for (int i = 0; i < table->header.count && count < MOST_NAMED; i++) {
        if (!is_candidate(table, i, quantity))
            continue;
        name = table->header.cells[i];
        choices[count] =
            dashes ? gp_format(ctx, "%s=%.80s", own, name) : gp_format(ctx, "\"%.80s\"", name);
        if (!choices[count++])
            return false;
    }
    const char *list = gp_choices_text(ctx, choices);
    if (!list)
        return false;
    if (!dashes)
        gp_set_error(ctx, GP_BAD_INPUT, "%s may be the table's %s; rename the column that is", list,
                     own);
    else if (count > 1)
        gp_set_error(ctx, GP_BAD_INPUT,
                     "several columns may be the job's %s; name one with %scolumns=, as in %s, or "
                     "leave each out with ignore=NAME",
                     own, dashes, list);
    else
        gp_set_error(ctx, GP_BAD_INPUT,
                     "the column \"%.80s\" may or may not be the job's %s; read it with "
                     "%scolumns=\"%s\", or leave it out with \"ignore=%.80s\"",
                     name, own, dashes, list, name);
    return gp_fail_in(ctx, table->path, table->header.line);
}

bool gp_table_choose_if_plain(gp_ctx *ctx, gp_table *table, gp_quantity quantity,
                              const char *dashes)
{
    if (gp_table_quantity(table, quantity) >= 0)
        return true;
    int best = -1, count = 0;
    bool tied = false, qualified = false;
    for (int i = 0; i < table->header.count; i++) {
        const gp_heading *heading = &table->headings[i];
        if (!is_candidate(table, i, quantity) || heading->doubtful)
            continue;
        count++;
        qualified |= heading->qualified;
        if (best >= 0 && heading->rank > table->headings[best].rank)
            continue;
        tied = best >= 0 && heading->rank == table->headings[best].rank;
        best = i;
    }
    if (best < 0)
        return true;
    if (tied || (count > 1 && qualified && table->headings[best].rank > 0))
        return refuse_candidates(ctx, table, quantity, dashes);
    table->headings[best].use = GP_COLUMN_READ;
    return require_unit(ctx, table, best, dashes);
}

bool gp_table_choose(gp_ctx *ctx, gp_table *table, gp_quantity quantity, const char *dashes)
{
    if (!gp_table_choose_if_plain(ctx, table, quantity, dashes))
        return false;
    if (gp_table_quantity(table, quantity) >= 0)
        return true;
    for (int i = 0; i < table->header.count; i++)
        if (is_candidate(table, i, quantity))
            return refuse_candidates(ctx, table, quantity, dashes);
    return true;
}

bool gp_table_assign(gp_ctx *ctx, gp_table *table, int column, gp_heading meaning,
                     const char *dashes)
{
    gp_heading *heading = &table->headings[column];
    for (int i = 0; i < table->header.count; i++) {
        gp_heading *other = &table->headings[i];
        if (other->quantity == meaning.quantity &&
            (other->rank == 0 || other->use == GP_COLUMN_READ))
            other->use = GP_COLUMN_SET_ASIDE;
    }
    bool agrees = heading->quantity == meaning.quantity;
    double own_scale =
        agrees ? heading->scale : gp_heading_scale(meaning.quantity, table->header.cells[column]);
    /* A throughput is per second only by default, so that yields. */
    bool by_default = meaning.quantity == GP_QUANTITY_THROUGHPUT && own_scale == 1;
    if (!isnan(own_scale) && !by_default)
        meaning.scale = own_scale;
    meaning.per_process |= agrees && heading->per_process;
    meaning.in_batches |= agrees && heading->in_batches;
    meaning.of_subitems |= agrees && heading->of_subitems;
    meaning.use = GP_COLUMN_READ;
    meaning.rank = 0;
    *heading = meaning;
    return require_unit(ctx, table, column, dashes);
}

void gp_times_as_latencies(gp_table *table, bool all)
{
    for (int column = 0; column < table->header.count; column++) {
        gp_heading *time = &table->headings[column];
        if (time->quantity != GP_QUANTITY_TIME || time->use != GP_COLUMN_UNREAD)
            continue;
        bool in_small_units = time->scale < 1;
        double first = gp_table_figure(table, 0, column);
        bool same_throughout =
            table->row_count > 1 && first == gp_table_figure(table, table->row_count - 1, column);
        if (!all && !in_small_units && (same_throughout || !(first > 0 && first < SHORTEST_RUN_S)))
            continue;
        /* Last in rank, so that a heading with the word "latency" is preferred. */
        *time = (gp_heading){.quantity = GP_QUANTITY_LATENCY,
                             .scale = 1000 * time->scale,
                             .rank = INT_MAX,
                             .doubtful = time->doubtful || !in_small_units};
    }
}

static const char *extend_list(gp_ctx *ctx, const char *list, int *count, const char *name,
                               const char *meaning)
{
    if (!list || ++*count > MOST_NAMED + 1)
        return list;
    if (*count > MOST_NAMED)
        return gp_format(ctx, "%s and more", list);
    return gp_format(ctx, "%s%s\"%.80s\"%s%s", list, *list ? ", " : "", name,
                     *meaning ? " as " : "", meaning);
}

bool gp_note_columns(gp_ctx *ctx, gp_texts *notes, const gp_table *table)
{
    GP_SCRATCH(scratch, ctx->error);
    const char *read = "", *ignored = "";
    int read_count = 0, ignored_count = 0;
    for (int i = 0; notes && i < table->header.count; i++) {
        const gp_heading *heading = &table->headings[i];
        const char *name = table->header.cells[i];
        if (heading->use == GP_COLUMN_UNREAD && *name)
            ignored = extend_list(&scratch, ignored, &ignored_count, name, "");
        else if (heading->use == GP_COLUMN_READ && heading->rank > 0)
            read = extend_list(&scratch, read, &read_count, name,
                               gp_quantity_names[heading->quantity]);
    }
    return read && ignored && (!*read || gp_note(ctx, notes, "%s: read %s", table->path, read)) &&
           (!*ignored || gp_note(ctx, notes, "%s: ignored the column%s %s", table->path,
                                 ignored_count > 1 ? "s" : "", ignored));
}
