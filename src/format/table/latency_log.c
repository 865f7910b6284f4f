#include "src/format/table/latency_log.h"

#include "src/format/io/field.h"
#include "src/format/table/records.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { JOB, TIME, LATENCY, STATUS, COLUMNS };

static const char *name_at(const gp_workload *workload, int position)
{
    return position < workload->job_count
               ? workload->jobs[position].name
               : workload->pipelines[position - workload->job_count].name;
}

static bool refuse_job(gp_ctx *ctx, const gp_workload *workload, const char *name)
{
    gp_suggestion near = {.typed = name};
    for (int i = 0; i < workload->job_count + workload->pipeline_count; i++)
        gp_suggest(&near, name_at(workload, i));
    if (near.best)
        return gp_fail(ctx, GP_BAD_INPUT, "the plan has no job \"%s\"; did you mean \"%s\"?", name,
                       near.best);
    return gp_fail(ctx, GP_BAD_INPUT, "the plan has no job \"%s\"", name);
}

/* A job or a pipeline, in any letter case unless that could mean two. -1 if there is none. */
static int find_job(const gp_workload *workload, const char *name)
{
    int exact = gp_workload_job_index(workload, name), found = -1, matches = 0;
    for (int i = 0; exact < 0 && i < workload->job_count + workload->pipeline_count; i++) {
        if (strcmp(name_at(workload, i), name) == 0)
            exact = i;
        if (strcasecmp(name_at(workload, i), name) == 0) {
            found = i;
            matches++;
        }
    }
    return exact < 0 && matches == 1 ? found : exact;
}

static int find_status(const gp_table *table)
{
    static const char *const names[] = {"status", "status_code", "http_status", "response_code"};
    int column = -1;
    for (int i = 0; i < GP_LENGTH(names) && column < 0; i++)
        column = gp_table_column(table, names[i]);
    return column;
}

/* HTTP's codes of success, gRPC's, and the usual words. */
static bool succeeded(const gp_table *table, int row, int column)
{
    static const char *const words[] = {"", "ok", "success", "succeeded", "completed", "true"};
    const char *status = gp_table_cell(table, row, column);
    for (int i = 0; i < GP_LENGTH(words); i++)
        if (strcasecmp(status, words[i]) == 0)
            return true;
    long code = strtol(status, NULL, 10);
    return strcmp(status, "0") == 0 || (code >= 200 && code < 400);
}

static bool read_request(gp_ctx *ctx, const gp_table *table, const int *columns, int row,
                         const gp_workload *workload, gp_request *request)
{
    const char *name = gp_table_cell(table, row, columns[JOB]);
    if ((request->job = find_job(workload, name)) < 0)
        return refuse_job(ctx, workload, name) || gp_table_blame(ctx, table, row, columns[JOB]);
    request->latency_ms = INFINITY;
    return gp_record_amount(ctx, table, row, columns[TIME], &request->time_s) &&
           (!succeeded(table, row, columns[STATUS]) ||
            gp_record_amount(ctx, table, row, columns[LATENCY], &request->latency_ms));
}

bool gp_latency_log_read(gp_ctx *ctx, const char *path, const gp_workload *workload,
                         gp_latency_log *log)
{
    static const char *const names[] = {"job", "time_s", "latency_ms", NULL};
    GP_SCRATCH(scratch, ctx->error);
    gp_table table;
    int columns[COLUMNS];
    if (!gp_records_load(&scratch, path, names, &table, columns))
        return false;
    columns[STATUS] = find_status(&table);
    *log = (gp_latency_log){GP_NEW(ctx, gp_request, table.row_count), table.row_count};
    for (int row = 0; log->requests && row < table.row_count; row++)
        if (!read_request(ctx, &table, columns, row, workload, &log->requests[row]))
            return false;
    return log->requests;
}
