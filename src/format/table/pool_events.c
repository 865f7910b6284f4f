#include "src/format/table/pool_events.h"

#include "src/format/table/records.h"

#include <stdlib.h>
#include <strings.h>

enum { TIME, GPU, EVENT, COLUMNS };

static bool read_event(gp_ctx *ctx, const gp_table *table, const int *columns, int row,
                       const gp_workload *workload, gp_pool_event *event)
{
    double index;
    if (!gp_record_amount(ctx, table, row, columns[TIME], &event->time_s) ||
        !gp_record_amount(ctx, table, row, columns[GPU], &index))
        return false;
    int cards = gp_first_card(workload, workload->type_count);
    if (index >= cards || index != floor(index)) {
        gp_set_error(ctx, GP_BAD_INPUT, "the workload's GPUs count from 0 to %d", cards - 1);
        return gp_table_blame(ctx, table, row, columns[GPU]);
    }
    const char *word = gp_table_cell(table, row, columns[EVENT]);
    event->index = (int)index;
    event->leaves = strcasecmp(word, "leave") == 0;
    event->line = table->rows[row].line;
    if (event->leaves || strcasecmp(word, "join") == 0)
        return true;
    gp_set_error(ctx, GP_BAD_INPUT, "\"%s\" is neither leave nor join", word);
    return gp_table_blame(ctx, table, row, columns[EVENT]);
}

static int by_time(const void *a, const void *b)
{
    const gp_pool_event *left = a, *right = b;
    if (left->time_s != right->time_s)
        return GP_ORDER(left->time_s, right->time_s);
    return left->index != right->index ? GP_ORDER(left->index, right->index)
                                       : GP_ORDER(left->line, right->line);
}

bool gp_pool_events_read(gp_ctx *ctx, const char *path, const gp_workload *workload,
                         gp_pool_event **events, int *count)
{
    static const char *const names[] = {"time_s", "gpu", "event", NULL};
    GP_SCRATCH(scratch, ctx->error);
    gp_table table;
    int columns[COLUMNS];
    if (!gp_records_load(&scratch, path, names, &table, columns))
        return false;
    gp_pool_event *list = GP_NEW(ctx, gp_pool_event, table.row_count);
    if (!list)
        return false;
    for (int row = 0; row < table.row_count; row++)
        if (!read_event(ctx, &table, columns, row, workload, &list[row]))
            return false;
    qsort(list, (size_t)table.row_count, sizeof *list, by_time);
    for (const gp_pool_event *event = list + 1; event < list + table.row_count; event++)
        if (event->time_s == event[-1].time_s && event->index == event[-1].index &&
            event->leaves != event[-1].leaves)
            return gp_fail(ctx, GP_BAD_INPUT,
                           "%s:%d: line %d says the opposite of GPU %d at the same time", path,
                           event->line, event[-1].line, event->index);
    *events = list;
    *count = table.row_count;
    return true;
}
