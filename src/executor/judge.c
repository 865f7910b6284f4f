#include "src/executor/run.h"

#include "models/core/number.h"
#include "models/evaluate/model.h"
#include "models/queue/observed.h"
#include "src/executor/pipeline.h"

/* The tail of a few thousand requests is noisy, and plans go to the limit itself. */
#define LEAST_P99_TOLERANCE 0.05
/* A service that keeps up can still have this many batches waiting. */
#define USUAL_WAITING_BATCHES 2

static bool append(gp_ctx *ctx, const char **list, const char *item)
{
    *list = item && *list ? gp_format(ctx, "%s, %s", *list, item) : item;
    return *list != NULL;
}

static bool miss(gp_ctx *ctx, gp_run_job *result, const char *limit_name, double measured,
                 double limit)
{
    return append(ctx, &result->missed,
                  gp_format(ctx, "%s %.4g (measured %.4g)", limit_name, limit, measured));
}

static bool judge_progress(gp_ctx *ctx, const gp_run_partition *partition, gp_run_job *result)
{
    return !partition->hung_s ||
           append(ctx, &result->missed,
                  gp_format(ctx, "progress (it hung, and gave no figure in its last %.3g s)",
                            partition->hung_s));
}

/* A service's count of requests is random, so its rate is judged by its speed and its queue. */
static bool keeps_up(const gp_partition *partition, const gp_run_partition *result, bool driven,
                     double tolerance)
{
    const gp_run_figures *figures = &result->figures;
    double needed = driven ? fmin(figures->offered, partition->rate) : partition->rate;
    return figures->capacity >= needed * (1 - tolerance) ||
           (driven &&
            figures->waiting <= USUAL_WAITING_BATCHES * partition->batch * partition->procs);
}

static void add_replica(gp_run_figures *sum, const gp_run_figures *replica)
{
    sum->predicted += replica->predicted;
    sum->measured += replica->measured;
    sum->predicted_capacity += replica->predicted_capacity;
    sum->capacity += replica->capacity;
    sum->offered += replica->offered;
    sum->waiting += replica->waiting;
    sum->latency_ms = fmax(sum->latency_ms, replica->latency_ms);
    sum->predicted_p99_ms = fmax(sum->predicted_p99_ms, replica->predicted_p99_ms);
    sum->p99_ms = fmax(sum->p99_ms, replica->p99_ms);
    sum->linked = replica->linked;
    sum->through_p99_ms = replica->through_p99_ms;
}

static bool is_driven(const gp_job *job, const gp_run_figures *figures)
{
    return job->load || job->traffic || figures->offered > 0;
}

/* A few requests can show that a 99th percentile was missed, but not that it held. */
static bool judge_p99(gp_ctx *ctx, double p99_ms, double seconds, double tolerance,
                      gp_run_job *result)
{
    const gp_run_figures *figures = &result->figures;
    if (figures->p99_ms > p99_ms * (1 + fmax(tolerance, LEAST_P99_TOLERANCE)))
        return miss(ctx, result, "p99-ms", figures->p99_ms, p99_ms);
    if (!result->unjudged && figures->p99_ms == 0)
        result->unjudged = "p99-ms, since no request came";
    else if (!result->unjudged && figures->measured * seconds < GP_LEAST_P99_REQUESTS)
        result->unjudged = GP_TOO_FEW_REQUESTS;
    return true;
}

static bool judge_latencies(gp_ctx *ctx, double max_service_ms, double p99_ms, double seconds,
                            double tolerance, gp_run_job *result)
{
    double latency_ms = result->figures.latency_ms;
    if (max_service_ms > 0 && latency_ms > max_service_ms * (1 + tolerance) &&
        !miss(ctx, result, "max-service-ms", latency_ms, max_service_ms))
        return false;
    if ((p99_ms > 0 && !judge_p99(ctx, p99_ms, seconds, tolerance, result)) ||
        (max_service_ms > 0 && latency_ms == 0 &&
         !append(ctx, &result->unjudged, "max-service-ms, since no batch ended")))
        return false;
    result->qos_met = !result->missed && !result->unjudged;
    return true;
}

static bool judge_job(gp_ctx *ctx, const gp_job *job, double solo, double seconds, double tolerance,
                      gp_run_job *result)
{
    const gp_run_figures *figures = &result->figures;
    result->predicted_share = figures->predicted / solo;
    result->measured_share = figures->measured / solo;
    /* A job that was offered no work has no speed to judge. */
    bool worked = figures->capacity > 0 || figures->waiting > 0 || !is_driven(job, figures);
    double share = figures->capacity / solo;
    if (worked && job->rate == 0 && share < job->min_share * (1 - tolerance) &&
        !miss(ctx, result, "min-share", share, job->min_share))
        return false;
    if (job->p99_ms > 0 && !is_driven(job, figures))
        result->unjudged = "p99-ms, since it makes its own load; see gpuplan check --observed";
    if (!worked && job->rate == 0 && job->min_share > 0 &&
        !append(ctx, &result->unjudged, "min-share, since it was offered no work"))
        return false;
    return judge_latencies(ctx, job->max_service_ms, job->p99_ms, seconds, tolerance, result);
}

/* A slow stage holds back those before it, so its queue may lie anywhere along the chain. */
static bool judge_pipeline(gp_ctx *ctx, const gp_pipeline *pipeline,
                           const gp_planned_pipeline *planned, double seconds, double tolerance,
                           gp_run_job *result)
{
    const gp_run_figures *figures = &result->figures;
    double needed = figures->offered > 0 || pipeline->load ? fmin(figures->offered, pipeline->rate)
                                                           : pipeline->rate;
    int slots = 0;
    for (int i = 0; i < planned->stage_count; i++)
        slots += planned->stages[i].slots;
    bool drained = figures->offered > 0 && figures->waiting <= slots;
    return (drained || figures->capacity >= needed * (1 - tolerance) ||
            miss(ctx, result, "rate", figures->capacity, pipeline->rate)) &&
           judge_latencies(ctx, pipeline->limit_ms[GP_SERVICE_MS], pipeline->limit_ms[GP_P99_MS],
                           seconds, tolerance, result);
}

bool gp_run_judge(gp_ctx *ctx, const gp_plan *plan, const gp_workload *workload, double tolerance,
                  gp_run *run)
{
    const gp_model *model = gp_model_new(ctx, workload);
    if (!model || !(run->jobs = GP_NEW(ctx, gp_run_job, workload->job_count)))
        return false;
    run->job_count = workload->job_count;
    for (int j = 0; j < run->job_count; j++)
        run->jobs[j] = (gp_run_job){.name = workload->jobs[j].name};

    const gp_run_partition *result = run->partitions;
    for (const gp_plan_gpu *gpu = plan->gpus; gpu < plan->gpus + plan->gpu_count; gpu++)
        for (int i = 0; i < gpu->partition_count; i++, result++) {
            const gp_partition *partition = &gpu->partitions[i];
            int j = gp_workload_job_index(workload, partition->job);
            bool driven = is_driven(&workload->jobs[j], &result->figures);
            add_replica(&run->jobs[j].figures, &result->figures);
            if (!judge_progress(ctx, result, &run->jobs[j]))
                return false;
            if (!keeps_up(partition, result, driven, tolerance) &&
                !miss(ctx, &run->jobs[j], "rate", result->figures.capacity, partition->rate))
                return false;
        }
    for (int j = 0; j < run->job_count; j++) {
        if (run->jobs[j].figures.predicted_capacity == 0)
            return gp_fail(ctx, GP_CHECK_FAILED, "the plan gives job \"%s\" no throughput",
                           run->jobs[j].name);
        if (!judge_job(ctx, &workload->jobs[j], model->solo[j], run->seconds, tolerance,
                       &run->jobs[j]))
            return false;
    }
    bool judged = gp_run_sum_pipelines(ctx, plan, workload, run);
    for (int i = 0; judged && i < run->pipeline_count; i++)
        judged = judge_pipeline(ctx, &workload->pipelines[i], &plan->pipelines[i], run->seconds,
                                tolerance, &run->pipelines[i]);
    return judged;
}

bool gp_run_judge_power(gp_ctx *ctx, const gp_plan_gpu *gpu, double cap_w, double power_w,
                        double tolerance, gp_run *run)
{
    /* An SM that idles keeps the voltage of its top clock. */
    if (run->emulated && gpu->clock_count > 0)
        run->unjudged = "power-cap-w, since the planned clocks were only emulated";
    else if (!(power_w > 0))
        run->unjudged = "power-cap-w, since the power could not be read";
    else if (power_w > cap_w * (1 + tolerance) && !run->missed)
        return append(ctx, &run->missed,
                      gp_format(ctx, "power-cap-w %.4g (measured %.4g on GPU %d)", cap_w, power_w,
                                gpu->index));
    return true;
}

const gp_run_job *gp_run_first_miss(const gp_run *run)
{
    for (int j = 0; j < run->job_count; j++)
        if (run->jobs[j].missed)
            return &run->jobs[j];
    for (int i = 0; i < run->pipeline_count; i++)
        if (run->pipelines[i].missed)
            return &run->pipelines[i];
    return NULL;
}
