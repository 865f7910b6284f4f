#include "src/cli/plan/traffic.h"

#include "src/cli/plan/planning.h"
#include "src/format/io/notes.h"
#include "src/format/traffic/traffic_file.h"
#include "src/format/xml/documents.h"

#include <string.h>

/* A file for one job wins over a file for all, whatever their order. */
static bool assign_files(gp_ctx *ctx, const gp_workload *workload, gp_texts files,
                         const char **paths)
{
    for (int i = 0; i < files.count; i++) {
        const char *text = files.items[i], *equals = strchr(text, '=');
        const char *name = gp_format(ctx, "%.*s", equals ? (int)(equals - text) : 0, text);
        if (!name)
            return false;
        int only = equals ? gp_workload_job_index(workload, name) : -1;
        if (only >= 0 && !workload->jobs[only].rate)
            return gp_fail(ctx, GP_BAD_INPUT, "--traffic: job \"%s\" has no rate, and so no queue",
                           name);
        if (only >= 0)
            paths[only] = equals + 1;
        for (int job = 0; only < 0 && job < workload->job_count; job++)
            paths[job] = paths[job] ? paths[job] : text;
    }
    return true;
}

/* Only run needs a load, so one that cannot be read yet is no failure here. */
static bool replay_loads(gp_ctx *ctx, const gp_model *model, const gp_plan *plan,
                         gp_replay_detail detail, gp_replay *replay)
{
    const gp_workload *workload = model->workload;
    const char **paths = GP_NEW(ctx, const char *, workload->job_count);
    bool any = false;
    for (int job = 0; paths && job < workload->job_count; job++)
        any |= (paths[job] = workload->jobs[job].load) != NULL;
    if (!any)
        return paths != NULL;
    const gp_workload *offered = gp_workload_offered(ctx, workload, paths, NULL);
    if (offered)
        return gp_replay_plan(ctx, model, plan, offered, detail, replay);
    if (ctx->error->status != GP_BAD_INPUT)
        return false;
    fprintf(stderr, "note: the load was not replayed: %s\n", ctx->error->message);
    gp_clear_error(ctx);
    return true;
}

bool gp_view_traffic(gp_ctx *ctx, const gp_model *model, const gp_plan *plan, gp_texts other,
                     bool drawn, gp_traffic_view *view)
{
    const gp_workload *offered = model->workload;
    gp_replay_detail detail = drawn ? GP_EVERY_P99 : GP_WORST_P99;
    *view = (gp_traffic_view){.plan = plan};
    if (other.count) {
        gp_texts notes = {0};
        const char **paths = GP_NEW(ctx, const char *, offered->job_count);
        if (!paths || !assign_files(ctx, offered, other, paths) ||
            !(offered = gp_workload_offered(ctx, offered, paths, &notes)))
            return false;
        gp_notes_print(notes, stderr);
        if (!gp_has_traffic(offered))
            return gp_fail(ctx, GP_BAD_INPUT, "--traffic: no job has a rate, and so a queue");
    }
    return (!gp_has_traffic(offered) ||
            gp_replay_plan(ctx, model, plan, offered, detail, &view->traffic)) &&
           (other.count || replay_loads(ctx, model, plan, detail, &view->load));
}

bool gp_write_traffic_report(gp_ctx *ctx, const char *path, const gp_traffic_view *view)
{
    if (path && !view->traffic.windows && !view->load.windows)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "--report draws traffic, and no job has any; gpuplan show draws a plan");
    return !path || gp_sheet_write(ctx, path, gp_report_traffic, view);
}

typedef struct {
    gp_ctx *ctx; /* for the paths */
    const char *folder;
} plan_folder;

/* Each plan is made from its predecessor's file, as plan --from would make it. */
static const gp_plan *keep_plan(gp_ctx *ctx, const gp_plan *plan, int number, gp_period *period,
                                void *state)
{
    const plan_folder *into = state;
    const char *stem = gp_format(ctx, "%05d", number);
    gp_file file;
    return stem && (period->plan = gp_plan_path_in(into->ctx, into->folder, stem)) &&
                   gp_xml_bytes(ctx, period->plan, &gp_plan_element, plan, &file) &&
                   gp_file_write(ctx, period->plan, file.bytes, file.size)
               ? gp_plan_read(ctx, &file)
               : NULL;
}

bool gp_plan_schedule(gp_invocation *call, const gp_model *model, gp_periods_request request,
                      const gp_solve_options *options, const char *folder, const char *report)
{
    gp_ctx *ctx = call->ctx;
    gp_period_schedule schedule;
    gp_schedule_view view = {&schedule};
    plan_folder into = {ctx, folder};
    request.keep = keep_plan;
    request.state = &into;
    for (int job = 0; job < model->workload->job_count; job++)
        if (model->workload->jobs[job].traffic)
            view.epoch_s = fmax(view.epoch_s, model->workload->jobs[job].traffic->epoch_s);
    return gp_plan_periods(ctx, model, &request, options, &schedule) &&
           (!report || gp_sheet_write(ctx, report, gp_report_periods, &view)) &&
           (call->json ? gp_json_print(ctx, stdout, gp_periods_json(&view))
                       : gp_sheet_write(ctx, NULL, gp_report_periods, &view));
}
