#include "models/evaluate/pipeline.h"

#include "models/core/number.h"
#include "models/evaluate/evaluate.h"

/* Where a job's partitions are summed up; `stage` is NULL for a job in no pipeline. */
typedef struct {
    gp_planned_stage *stage;
    bool needs_p99;
    int in_hand; /* the most items that all its processes work on at once */
} tally;

static bool begin_pipeline(gp_ctx *ctx, const gp_workload *workload, const gp_pipeline *pipeline,
                           tally *tallies, gp_planned_pipeline *planned)
{
    *planned = (gp_planned_pipeline){.name = pipeline->name,
                                     .rate = pipeline->rate,
                                     .throughput = INFINITY,
                                     .stages = GP_NEW(ctx, gp_planned_stage, pipeline->stage_count),
                                     .stage_count = pipeline->stage_count};
    for (int i = 0; planned->stages && i < pipeline->stage_count; i++) {
        planned->stages[i].job = pipeline->stages[i].job;
        tallies[gp_workload_job_index(workload, pipeline->stages[i].job)] =
            (tally){&planned->stages[i], pipeline->limit_ms[GP_P99_MS] > 0, 0};
    }
    return planned->stages != NULL;
}

static double latency_of(const gp_model *model, int type, const gp_corunner *corunner,
                         gp_latency_kind kind)
{
    return kind == GP_P99_MS ? gp_corunner_p99(model, type, corunner)
                             : corunner->outcome.latency_ms / (1 - corunner->outcome.margin);
}

static bool count_card(gp_ctx *ctx, const gp_model *model, const gp_plan_gpu *gpu, tally *tallies)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_card card;
    if (!gp_card_of(&scratch, model, gpu, &card))
        return false;
    for (const gp_corunner *each = card.corunners; each < card.corunners + gpu->partition_count;
         each++) {
        tally *sum = &tallies[each->job];
        if (!sum->stage)
            continue;
        double *ms = sum->stage->ms;
        sum->stage->throughput += each->outcome.throughput;
        sum->in_hand += each->setting.batch * each->setting.procs;
        for (int kind = 0; kind < GP_LATENCY_KINDS; kind++)
            if (kind != GP_P99_MS || sum->needs_p99)
                ms[kind] = fmax(ms[kind], latency_of(model, card.type, each, kind));
    }
    return true;
}

static void end_pipeline(const gp_workload *workload, const tally *tallies,
                         gp_planned_pipeline *planned)
{
    for (int i = 0, before = 0; i < planned->stage_count; i++) {
        gp_planned_stage *stage = &planned->stages[i];
        int in_hand = tallies[gp_workload_job_index(workload, stage->job)].in_hand;
        planned->throughput = fmin(planned->throughput, stage->throughput);
        for (int kind = 0; kind < GP_LATENCY_KINDS; kind++)
            planned->ms[kind] += stage->ms[kind];
        /* Room for what both neighbours work on, and for the next batch of each. */
        if (i)
            stage[-1].slots = 2 * (before + in_hand);
        before = in_hand;
    }
}

gp_planned_pipeline *gp_pipeline_figures(gp_ctx *ctx, const gp_model *model, const gp_plan *plan)
{
    const gp_workload *workload = model->workload;
    GP_SCRATCH(scratch, ctx->error);
    gp_planned_pipeline *planned = GP_NEW(ctx, gp_planned_pipeline, workload->pipeline_count);
    tally *tallies = GP_NEW(&scratch, tally, workload->job_count);
    if (!planned || !tallies)
        return NULL;
    for (int i = 0; i < workload->pipeline_count; i++)
        if (!begin_pipeline(ctx, workload, &workload->pipelines[i], tallies, &planned[i]))
            return NULL;
    for (int i = 0; i < plan->gpu_count; i++)
        if (!count_card(ctx, model, &plan->gpus[i], tallies))
            return NULL;
    for (int i = 0; i < workload->pipeline_count; i++)
        end_pipeline(workload, tallies, &planned[i]);
    return planned;
}

bool gp_corunners_hold_pipelines(const gp_model *model, int type, const gp_corunner *corunners)
{
    const gp_workload *workload = model->workload;
    for (int p = 0; p < workload->pipeline_count; p++) {
        const gp_pipeline *pipeline = &workload->pipelines[p];
        for (int kind = 0; kind < GP_LATENCY_KINDS; kind++) {
            double ms = 0;
            for (int i = 0; pipeline->limit_ms[kind] && i < pipeline->stage_count; i++) {
                int job = gp_workload_job_index(workload, pipeline->stages[i].job);
                ms += latency_of(model, type, &corunners[job], kind);
            }
            if (!gp_at_most(ms, pipeline->limit_ms[kind]))
                return false;
        }
    }
    return true;
}

static double unhindered_ms(const gp_model *model, int job, int type, gp_setting setting,
                            double mhz, gp_latency_kind kind)
{
    gp_outcome outcome;
    if (!gp_model_outcome(model, job, type, setting, mhz, 1, &outcome))
        return INFINITY;
    /* A queue's batches may be smaller than its setting's, but each is a setting too, unless the
     * job fixes its batch. */
    if (kind == GP_P99_MS)
        return model->workload->jobs[job].batch > 1
                   ? 0
                   : fmax(outcome.latency_ms,
                          gp_batch_reciprocal(setting.batch, setting.procs, outcome.throughput));
    return outcome.latency_ms;
}

bool gp_least_latency(gp_ctx *ctx, const gp_model *model, int job, gp_latency_kind kind, double *ms)
{
    GP_SCRATCH(scratch, ctx->error);
    *ms = INFINITY;
    for (int type = 0; type < model->workload->type_count; type++) {
        gp_setting *settings;
        int count;
        double fastest_mhz = 0;
        for (int sm = 0; sm < model->workload->types[type].device->sm_count; sm++)
            fastest_mhz = fmax(fastest_mhz, model->top_mhz[type][sm]);
        if (!gp_model_settings(&scratch, model, job, type, &settings, &count))
            return false;
        for (int i = 0; i < count; i++)
            *ms = fmin(*ms, unhindered_ms(model, job, type, settings[i], fastest_mhz, kind));
    }
    /* The solvers say why a job has no setting. */
    if (isinf(*ms))
        *ms = 0;
    return true;
}
