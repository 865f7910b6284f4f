#include "src/format/table/latency_log.h"

#include "src/format/io/field.h"
#include "src/format/table/columns.h"
#include "src/format/table/records.h"
#include "src/format/table/status.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum { JOB, TIME, LATENCY, COLUMNS };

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

static bool read_request(gp_ctx *ctx, const gp_table *table, const int *columns,
                         const gp_status_columns *status, int row, const gp_workload *workload,
                         gp_request *request)
{
    const char *name = gp_table_cell(table, row, columns[JOB]);
    if ((request->job = find_job(workload, name)) < 0)
        return refuse_job(ctx, workload, name) || gp_table_blame(ctx, table, row, columns[JOB]);
    request->latency_ms = INFINITY;
    return gp_record_amount(ctx, table, row, columns[TIME], &request->time_s) &&
           (gp_status_of_row(table, status, row) != GP_ROW_SUCCEEDED ||
            gp_record_amount(ctx, table, row, columns[LATENCY], &request->latency_ms));
}

bool gp_latency_log_read(gp_ctx *ctx, const char *path, const gp_workload *workload,
                         gp_texts *notes, gp_latency_log *log)
{
    static const char *const names[] = {"job", "time_s", "latency_ms", NULL};
    GP_SCRATCH(scratch, ctx->error);
    gp_table table;
    int columns[COLUMNS];
    if (!gp_records_load(&scratch, path, names, &table, columns))
        return false;
    gp_status_columns status = gp_find_status_columns(&table);
    gp_set_aside_status(&table, &status);
    table.headings[columns[JOB]].use = GP_COLUMN_SET_ASIDE;
    if (!gp_note_columns(ctx, notes, &table))
        return false;
    *log = (gp_latency_log){GP_NEW(ctx, gp_request, table.row_count), table.row_count};
    for (int row = 0; log->requests && row < table.row_count; row++)
        if (!read_request(ctx, &table, columns, &status, row, workload, &log->requests[row]))
            return false;
    return log->requests;
}
