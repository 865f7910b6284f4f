/* Runs a task kernel on a back end, times its passes, and reads back its results. */
#include "src/runtime/tasks/run.h"

#include "models/core/number.h"

bool gp_device_choose_sms(gp_ctx *ctx, const gp_device *device, gp_idset wanted, gp_idset *sms)
{
    for (int i = 0; i < wanted.count; i++)
        if (gp_device_sm_index(device, wanted.ids[i]) < 0)
            return gp_fail(ctx, GP_BAD_INPUT, "%s has no SM %d", device->name, wanted.ids[i]);
    *sms = wanted.count ? wanted : (gp_idset){GP_NEW(ctx, int, device->sm_count), device->sm_count};
    for (int i = 0; sms->ids && !wanted.count && i < sms->count; i++)
        sms->ids[i] = device->sms[i].id;
    return sms->ids;
}

static bool time_pass(gp_ctx *ctx, gp_backend *backend, gp_session *session, double *seconds)
{
    double began = backend->now(backend), at;
    gp_progress progress = {.busy = true};
    if (!session->submit(ctx, session, 0, (gp_submission){0}))
        return false;
    while (progress.busy)
        if (!session->wait(ctx, session, backend->now(backend) + 1) ||
            !session->progress(ctx, session, &progress, &at))
            return false;
    *seconds = progress.finished_at - began;
    return true;
}

static bool collect(gp_ctx *ctx, gp_session *session, const gp_task_program *program,
                    const gp_task_run *run, gp_task_outcome *outcome)
{
    gp_task_header header;
    if (!session->read(ctx, session, 0, GP_TASKS_HEADER, &header))
        return false;
    outcome->steals = header.steals;
    if (run->traced) {
        gp_task_record *trace = GP_NEW(ctx, gp_task_record, program->graph->task_count);
        if (!trace || !session->read(ctx, session, 0, GP_TASKS_TRACE, trace) ||
            !gp_check_trace(ctx, program->graph, trace, gp_max(run->passes, 1)))
            return false;
        outcome->trace = trace;
    }
    for (int i = 0; i < GPUPLAN_TASK_BUFFERS; i++)
        if (run->results[i] &&
            !session->read(ctx, session, 0, GP_TASKS_OWN_BUFFERS + i, run->results[i]))
            return false;
    return session->check(ctx, session, 0);
}

bool gp_tasks_run(gp_ctx *ctx, gp_backend *backend, const gp_task_program *program,
                  const gp_task_run *run, gp_task_outcome *outcome)
{
    GP_SCRATCH(scratch, ctx->error);
    int passes = gp_max(run->passes, 1);
    double *seconds = GP_NEW(&scratch, double, passes);
    gp_share share = {0};
    if (!seconds || !gp_device_choose_sms(&scratch, backend->device, run->sms, &share.sms))
        return false;
    gp_task_settings settings = {run->priority, share.sms.count, run->traced};
    gp_launch_spec job = {.name = program->graph->name,
                          .kernel = gp_task_kernel(&scratch, program, settings),
                          .on_demand = true};
    gp_session_spec spec = {.jobs = &job, .job_count = 1, .hang_seconds = run->hang_seconds};
    gp_session *session = job.kernel ? backend->open(&scratch, backend, &spec) : NULL;
    if (!session || !session->assign(&scratch, session, 0, &share) ||
        !session->start(&scratch, session))
        return false;
    for (int pass = 0; pass < passes; pass++)
        if (!time_pass(&scratch, backend, session, &seconds[pass]))
            return false;
    *outcome = (gp_task_outcome){.seconds = gp_median(seconds, passes)};
    return session->stop(&scratch, session, NULL) && collect(ctx, session, program, run, outcome);
}
