#include "src/format/table/load_trace.h"

#include "models/core/number.h"
#include "src/format/table/records.h"

#include <stdlib.h>

#define LATEST_SECONDS 1e7

static int compare_steps(const void *a, const void *b)
{
    const gp_load_step *left = a, *right = b;
    return left->time_s != right->time_s ? GP_ORDER(left->time_s, right->time_s)
                                         : GP_ORDER(left->line, right->line);
}

bool gp_load_trace_read(gp_ctx *ctx, const char *path, double first_rate, gp_load_trace *trace)
{
    static const char *const names[] = {"time_s", "rate", NULL};
    GP_SCRATCH(scratch, ctx->error);
    gp_table table;
    int columns[2];
    if (!gp_records_load(&scratch, path, names, &table, columns))
        return false;
    gp_load_step *steps = GP_NEW(ctx, gp_load_step, table.row_count + 1);
    if (!steps)
        return false;
    gp_load_step *rows = steps + 1;
    for (int row = 0; row < table.row_count; row++) {
        rows[row].line = table.rows[row].line;
        if (!gp_record_amount(ctx, &table, row, columns[0], &rows[row].time_s) ||
            !gp_record_amount(ctx, &table, row, columns[1], &rows[row].rate))
            return false;
        if (rows[row].time_s > LATEST_SECONDS) {
            gp_set_error(
                ctx, GP_BAD_INPUT,
                "%.0f is past the limit of %.0f; count from the start of the run, not from a date",
                rows[row].time_s, LATEST_SECONDS);
            return gp_table_blame(ctx, &table, row, columns[0]);
        }
    }
    qsort(rows, (size_t)table.row_count, sizeof *rows, compare_steps);
    for (int row = 1; row < table.row_count; row++)
        if (rows[row].time_s == rows[row - 1].time_s && rows[row].rate != rows[row - 1].rate)
            return gp_fail(ctx, GP_BAD_INPUT, "%s:%d: line %d gives another rate for the same time",
                           path, rows[row].line, rows[row - 1].line);
    steps[0].rate = first_rate;
    *trace = rows[0].time_s > 0 ? (gp_load_trace){steps, table.row_count + 1}
                                : (gp_load_trace){rows, table.row_count};
    return true;
}

bool gp_load_trace_steady(gp_ctx *ctx, double rate, gp_load_trace *trace)
{
    gp_load_step step = {.rate = 1};
    return gp_load_trace_scale(ctx, (gp_load_trace){&step, 1}, rate, trace);
}

bool gp_load_trace_scale(gp_ctx *ctx, gp_load_trace trace, double factor, gp_load_trace *scaled)
{
    *scaled =
        (gp_load_trace){gp_copy(ctx, trace.steps, trace.count, sizeof *trace.steps), trace.count};
    for (int i = 0; scaled->steps && i < trace.count; i++)
        scaled->steps[i].rate *= factor;
    return scaled->steps != NULL;
}

/* Seconds of the step that lie between two times. */
static double overlap(gp_load_trace trace, int step, double from, double to)
{
    double end = step + 1 < trace.count ? trace.steps[step + 1].time_s : INFINITY;
    return fmax(0, fmin(end, to) - fmax(trace.steps[step].time_s, from));
}

double gp_load_trace_offered(gp_load_trace trace, double from, double to)
{
    double work = 0;
    for (int i = 0; i < trace.count; i++)
        work += trace.steps[i].rate * overlap(trace, i, from, to);
    return work;
}

double gp_load_trace_served(gp_load_trace trace, double seconds, double capacity)
{
    double waiting = 0;
    for (int i = 0; i < trace.count; i++)
        waiting =
            fmax(0, waiting + (trace.steps[i].rate - capacity) * overlap(trace, i, 0, seconds));
    return gp_load_trace_offered(trace, 0, seconds) - waiting;
}
