/* A row as a point, by the quantities that its table's headings name. */
#include "src/format/import/dialect.h"
#include "src/format/xml/documents.h"

#include <math.h>
#include <string.h>

bool gp_point_has_size(const gp_point *point)
{
    return point->size[GP_UNIT_SMS] || point->size[GP_UNIT_PERCENT] || point->size[GP_UNIT_SLICES];
}

const gp_field *gp_point_field(gp_quantity quantity)
{
    for (const gp_field *field = gp_point_fields; field->name; field++)
        if (gp_same_column_name(field->name, gp_quantity_names[quantity]))
            return field;
    return NULL;
}

static bool is_settled(const gp_reading *reading, gp_quantity quantity)
{
    return gp_table_quantity(&reading->table, quantity) >= 0 ||
           gp_field_number(gp_point_field(quantity), &reading->given) > 0;
}

static bool is_constant(const gp_table *table, int column)
{
    for (int row = 1; row < table->row_count; row++)
        if (strcmp(gp_table_cell(table, row, column), gp_table_cell(table, 0, column)) != 0)
            return false;
    return true;
}

static bool holds_mig_names(const gp_table *table, int column)
{
    for (int row = 0; row < table->row_count; row++)
        if (strchr(gp_table_cell(table, row, column), '.') &&
            gp_mig_name_slices(gp_table_cell(table, row, column)))
            return true;
    return false;
}

/* Other headings than gpuplan's own count only where nothing else gives the size. Of those, one
 * that varies is the size, and the rest describe the card. */
static void choose_size(gp_reading *reading)
{
    static const gp_quantity by_preference[] = {GP_QUANTITY_SLICES, GP_QUANTITY_PERCENT,
                                                GP_QUANTITY_SMS};
    gp_table *table = &reading->table;
    bool settled = gp_point_has_size(&reading->given);
    for (gp_heading *size = table->headings; size < table->headings + table->header.count; size++) {
        bool is_size = size->quantity >= GP_QUANTITY_SMS && size->quantity <= GP_QUANTITY_SLICES;
        if (is_size && size->rank == 0 && size->use != GP_COLUMN_SET_ASIDE)
            size->use = GP_COLUMN_READ;
        settled |= is_size && size->use == GP_COLUMN_READ;
    }
    if (settled)
        return;
    int chosen = -1;
    for (int i = 0; i < GP_LENGTH(by_preference); i++) {
        for (int column = 0; column < table->header.count; column++) {
            gp_heading *heading = &table->headings[column];
            if (i == 0 && !heading->quantity && heading->use == GP_COLUMN_UNREAD &&
                holds_mig_names(table, column))
                *heading = (gp_heading){.quantity = GP_QUANTITY_SLICES, .scale = 1, .rank = 1};
            if (heading->quantity != by_preference[i] || heading->use != GP_COLUMN_UNREAD)
                continue;
            if (!is_constant(table, column)) {
                heading->use = GP_COLUMN_READ;
                return;
            }
            bool of_card =
                heading->quantity == GP_QUANTITY_SMS && gp_table_column(table, "device") >= 0;
            if (chosen < 0 && !of_card && *gp_table_cell(table, 0, column))
                chosen = column;
        }
    }
    if (chosen >= 0)
        table->headings[chosen].use = GP_COLUMN_READ;
}

/* Either quantity will do, so doubtful headings are refused only if there is neither. */
static bool choose_either(gp_reading *reading, gp_quantity first, gp_quantity second)
{
    const gp_quantity both[] = {first, second};
    const char *dashes = gp_advice_dashes(reading);
    for (int i = 0; i < GP_LENGTH(both); i++)
        if (!is_settled(reading, both[i]) &&
            !gp_table_choose_if_plain(reading->scratch, &reading->table, both[i], dashes))
            return false;
    return is_settled(reading, first) || is_settled(reading, second) ||
           (gp_table_choose(reading->scratch, &reading->table, first, dashes) &&
            gp_table_choose(reading->scratch, &reading->table, second, dashes));
}

static bool choose_columns(gp_reading *reading)
{
    static const gp_quantity single[] = {
        GP_QUANTITY_BATCH,       GP_QUANTITY_PROCS,  GP_QUANTITY_CLOCK,
        GP_QUANTITY_THROUGHPUT,  GP_QUANTITY_MEMORY, GP_QUANTITY_L2_PCT,
        GP_QUANTITY_CLOCK_SHARE, GP_QUANTITY_SPREAD, GP_QUANTITY_SAMPLES};
    gp_table *table = &reading->table;
    choose_size(reading);
    for (int i = 0; i < GP_LENGTH(single); i++)
        if (!is_settled(reading, single[i]) &&
            !gp_table_choose(reading->scratch, table, single[i], gp_advice_dashes(reading)))
            return false;
    gp_times_as_latencies(table, false);
    return choose_either(reading, GP_QUANTITY_LATENCY, GP_QUANTITY_TAIL) &&
           choose_either(reading, GP_QUANTITY_POWER, GP_QUANTITY_BOARD_POWER) &&
           choose_either(reading, GP_QUANTITY_DRAM_PCT, GP_QUANTITY_DRAM_GBS);
}

bool gp_choose_point_columns(gp_reading *reading, gp_point_columns *columns)
{
    const gp_table *table = &reading->table;
    if (!choose_columns(reading))
        return false;
    columns->count = 0;
    for (gp_quantity quantity = GP_QUANTITY_SMS; quantity <= GP_QUANTITY_SAMPLES; quantity++) {
        int column = gp_table_quantity(table, quantity);
        if (column < 0)
            continue;
        columns->items[columns->count].field = gp_point_field(quantity);
        columns->items[columns->count++].column = column;
        if (quantity == GP_QUANTITY_SLICES)
            reading->mig_names = column;
    }
    return true;
}

bool gp_read_point(gp_reading *reading, int row, const gp_point_columns *columns, gp_point *point)
{
    const gp_table *table = &reading->table;
    *point = reading->given;
    point->batch = point->batch ? point->batch : 1;
    point->procs = point->procs ? point->procs : 1;
    point->line = table->rows[row].line;
    /* The setting comes first. One that cannot run has only placeholders after that. */
    for (int i = 0; i < columns->count && !(point->throughput <= 0 || point->latency_ms <= 0);
         i++) {
        int column = columns->items[i].column;
        const gp_heading *heading = &table->headings[column];
        double value = column == reading->mig_names
                           ? gp_mig_name_slices(gp_table_cell(table, row, column))
                           : 0;
        if (!value && !gp_table_number(reading->scratch, table, row, column, &value))
            return false;
        if (heading->per_process && value > 0)
            value *= point->procs;
        if (heading->in_batches && value > 0)
            value *= point->batch;
        /* A tail is on the safe side for a latency that the row lacks. */
        if (heading->quantity == GP_QUANTITY_TAIL && isnan(point->latency_ms) &&
            (value > 0 || isnan(point->throughput)))
            point->latency_ms = value;
        if (heading->quantity == GP_QUANTITY_TAIL && value <= 0)
            continue;
        if (!isnan(value) &&
            !gp_field_set_number(reading->scratch, columns->items[i].field, value, point))
            return gp_table_blame(reading->scratch, table, row, column);
    }
    return true;
}
