/* A row for each job that has a rate: its limit, and how near to that it runs. */
#include "models/core/number.h"
#include "models/evaluate/headroom.h"
#include "src/format/io/names.h"
#include "src/format/report/report.h"

#include <stdlib.h>

static const char *const domain_words[] = {"", "losing a GPU", "losing a node"};

static bool add_replica(gp_ctx *ctx, gp_names *names, const gp_partition *partition,
                        gp_plan_view *view)
{
    int at = gp_name_number(ctx, names, (gp_span){partition->job, (int)strlen(partition->job)}, 0);
    if (at < 0 || (at == view->service_count && !GP_PUSH(ctx, view->services, view->service_count)))
        return false;
    gp_service_row *row = &view->services[at];
    row->job = partition->job;
    row->replicas++;
    row->rate += partition->rate;
    row->p99_ms = fmax(row->p99_ms, partition->p99_ms);
    row->batch_ms = fmax(row->batch_ms, partition->latency_ms);
    if (partition->throughput)
        row->load = fmax(row->load, partition->rate / partition->throughput);
    row->headroom = NAN;
    return true;
}

/* The least headroom first, so that a list that is cut short shows those that matter. */
static int by_headroom(const void *a, const void *b)
{
    const gp_service_row *left = a, *right = b;
    int order = GP_ORDER(fmin(left->headroom, INFINITY), fmin(right->headroom, INFINITY));
    return order ? order : strcmp(left->job, right->job);
}

bool gp_list_services(gp_ctx *ctx, gp_plan_view *view)
{
    const gp_plan *plan = view->plan;
    gp_names names = {0};
    for (const gp_plan_gpu *gpu = plan->gpus; gpu < plan->gpus + plan->gpu_count; gpu++)
        for (int i = 0; i < gpu->partition_count; i++)
            if (gpu->partitions[i].rate && !gpu->partitions[i].rank &&
                !add_replica(ctx, &names, &gpu->partitions[i], view))
                return false;
    if (!view->services)
        return true;
    const double *headrooms = view->model ? gp_headrooms(ctx, view->model, plan) : NULL;
    if (view->model && !headrooms)
        return false;
    for (int i = 0; headrooms && i < view->service_count; i++) {
        int job = gp_workload_job_index(view->model->workload, view->services[i].job);
        view->services[i].limits = &view->model->workload->jobs[job];
        /* A plan's rates have nine digits, so a replica that is just full may seem over. */
        view->services[i].headroom = fabs(headrooms[job]) < 10 * GP_PRECISION ? 0 : headrooms[job];
    }
    qsort(view->services, (size_t)view->service_count, sizeof *view->services, by_headroom);
    return true;
}

static double known(double figure)
{
    return figure ? figure : NAN;
}

/* Rounded down, so that the traffic that it promises is held. */
static void add_percentage(gp_text_table *table, double fraction, bool is_gain)
{
    if (isnan(fraction))
        gp_text_figure(table, NAN);
    else if (is_gain)
        gp_text_cell(table, "%+.1f%%", floor(1000 * fraction + 1e-6) / 10);
    else
        gp_text_cell(table, "%.0f%%", 100 * fraction);
}

bool gp_report_services(gp_sheet *sheet, const gp_plan_view *view, int most)
{
    static const char *const headings[] = {"service",   ">replicas",    ">rate",     ">p99 limit",
                                           ">p99 ms",   ">batch limit", ">batch ms", ">load",
                                           ">headroom", "after",        NULL};
    if (!view->service_count)
        return true;
    gp_text_table table = gp_text_open(sheet->ctx, headings);
    int shown = gp_min(view->service_count, most);
    for (const gp_service_row *row = view->services; row < view->services + shown; row++) {
        const gp_job *job = row->limits ? row->limits : &(gp_job){0};
        gp_text_cell(&table, "%s", row->job);
        gp_text_cell(&table, "%d", row->replicas);
        gp_text_figure(&table, row->rate);
        gp_text_figure(&table, known(job->p99_ms));
        gp_text_figure(&table, known(row->p99_ms));
        gp_text_figure(&table, known(job->max_service_ms));
        gp_text_figure(&table, job->max_service_ms ? row->batch_ms : NAN);
        add_percentage(&table, known(row->load), false);
        add_percentage(&table, row->headroom, true);
        gp_text_cell(&table, "%s", domain_words[job->survive]);
    }
    gp_sheet_heading(sheet, "Services (predicted, for each one's worst replica)");
    if (!gp_sheet_table(sheet, &table))
        return false;
    if (shown < view->service_count)
        gp_sheet_line(sheet, "and %d more with no less headroom; gpuplan show lists them all.",
                      view->service_count - shown);
    return true;
}

json_t *gp_services_json(const gp_plan_view *view)
{
    json_t *rows = json_array();
    for (int i = 0; rows && i < view->service_count; i++) {
        const gp_service_row *row = &view->services[i];
        json_t *object =
            json_pack("{ss si so so so so so}", "job", row->job, "replicas", row->replicas, "rate",
                      gp_json_number(row->rate), "p99_limit_ms",
                      gp_json_number(row->limits ? known(row->limits->p99_ms) : NAN), "p99_ms",
                      gp_json_number(known(row->p99_ms)), "load", gp_json_number(known(row->load)),
                      "headroom", gp_json_number(row->headroom));
        if (json_array_append_new(rows, object) != 0) {
            json_decref(rows);
            return NULL;
        }
    }
    return rows;
}
