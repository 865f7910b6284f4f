#include "src/executor/pipeline.h"

#include "models/core/number.h"

#include <string.h>

static gp_runnable *sole_seat(const gp_runnable_card *card, const char *job)
{
    for (gp_runnable *runnable = card->runnables;
         runnable < card->runnables + card->gpu->partition_count; runnable++)
        if (strcmp(runnable->job->name, job) == 0 && runnable->load.count &&
            gp_at_least(runnable->partition->rate, runnable->job->rate))
            return runnable;
    return NULL;
}

static bool run_together(const gp_runnable *one, const gp_runnable *other)
{
    return one && other && !one->program.command == !other->program.command &&
           (one->program.command || one->partition->mig_start == other->partition->mig_start);
}

static bool link_seats(gp_ctx *ctx, gp_runnable *before, gp_runnable *after, int slots)
{
    gp_link *link = before->links.out = after->links.in = GP_NEW(ctx, gp_link, 1);
    if (!link || !(link->items = GP_NEW(ctx, gp_item, slots)))
        return false;
    link->slots = slots;
    return true;
}

bool gp_card_link_stages(gp_ctx *ctx, const gp_plan *plan, gp_runnable_card *card)
{
    for (int p = 0; p < plan->pipeline_count; p++) {
        const gp_planned_pipeline *pipeline = &plan->pipelines[p];
        for (int i = 1; i < pipeline->stage_count; i++) {
            const gp_planned_stage *stage = &pipeline->stages[i];
            gp_runnable *before = sole_seat(card, stage[-1].job),
                        *after = sole_seat(card, stage->job);
            if (run_together(before, after) &&
                !link_seats(ctx, before, after, gp_max(stage[-1].slots, 1)))
                return false;
        }
    }
    return true;
}

static void sum_stages(const gp_workload *workload, const gp_pipeline *pipeline, const gp_run *run,
                       gp_run_job *result)
{
    gp_run_figures *sum = &result->figures;
    double linked_p99_ms = 0; /* of the linked stages that lead up to this one */
    sum->predicted = sum->measured = sum->predicted_capacity = sum->capacity = INFINITY;
    for (int i = 0; i < pipeline->stage_count; i++) {
        const gp_run_job *job =
            &run->jobs[gp_workload_job_index(workload, pipeline->stages[i].job)];
        const gp_run_figures *stage = &job->figures;
        sum->predicted = fmin(sum->predicted, stage->predicted);
        sum->measured = fmin(sum->measured, stage->measured);
        sum->predicted_capacity = fmin(sum->predicted_capacity, stage->predicted_capacity);
        sum->capacity = fmin(sum->capacity, stage->capacity);
        sum->offered = fmax(sum->offered, stage->offered);
        sum->waiting += stage->waiting;
        sum->latency_ms += stage->latency_ms;
        if (!stage->linked) {
            sum->p99_ms += linked_p99_ms;
            linked_p99_ms = 0;
        }
        linked_p99_ms = fmax(linked_p99_ms, fmax(stage->p99_ms, stage->through_p99_ms));
        if (pipeline->limit_ms[GP_P99_MS] && !pipeline->load && !stage->offered)
            result->unjudged = "p99-ms, since a stage makes its own load";
    }
    sum->p99_ms += linked_p99_ms;
}

bool gp_run_sum_pipelines(gp_ctx *ctx, const gp_plan *plan, const gp_workload *workload,
                          gp_run *run)
{
    if (plan->pipeline_count != workload->pipeline_count)
        return gp_fail(ctx, GP_CHECK_FAILED, "the plan's pipelines are not its workload's");
    run->pipeline_count = workload->pipeline_count;
    run->pipelines = GP_NEW(ctx, gp_run_job, run->pipeline_count);
    for (int i = 0; run->pipelines && i < run->pipeline_count; i++) {
        run->pipelines[i] =
            (gp_run_job){.name = workload->pipelines[i].name,
                         .figures.predicted_p99_ms = plan->pipelines[i].ms[GP_P99_MS]};
        sum_stages(workload, &workload->pipelines[i], run, &run->pipelines[i]);
    }
    return run->pipelines != NULL;
}
