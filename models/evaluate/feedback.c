/* From a run's results back to the calibration. */
#include "models/contention/calibration.h"
#include "models/evaluate/evaluate.h"

#include <string.h>

/* NAN if the run has no figure for it. */
static double measured_throughput(const gp_run *run, const gp_partition *partition)
{
    for (const gp_run_partition *each = run->partitions;
         each < run->partitions + run->partition_count; each++)
        if (each->replica == partition->replica && strcmp(each->job, partition->job) == 0)
            return each->figures.capacity > 0 ? each->figures.capacity : NAN;
    return NAN;
}

static bool add_card(gp_ctx *ctx, const gp_model *model, const gp_plan_gpu *gpu, const gp_run *run,
                     int type, gp_coruns *coruns)
{
    gp_corun *corun = GP_APPEND(ctx, coruns->items, coruns->count);
    if (!corun || !(corun->runners = GP_NEW(ctx, gp_measured_corunner, gpu->partition_count)))
        return false;
    for (const gp_partition *each = gpu->partitions; each < gpu->partitions + gpu->partition_count;
         each++) {
        int job = gp_workload_job_index(model->workload, each->job);
        gp_setting setting;
        gp_outcome outcome;
        if (!gp_partition_setting(ctx, model, type, each, &setting))
            return false;
        if (job < 0 || !gp_model_outcome(model, job, type, setting, each->mhz, 1, &outcome))
            return gp_fail(ctx, GP_BAD_INPUT, "job \"%s\" has no prediction to correct", each->job);
        double alone = outcome.alone.throughput;
        corun->runners[corun->count++] =
            (gp_measured_corunner){.alone = outcome.alone,
                                   .sms = setting.size.sms,
                                   .busy = each->rate ? each->rate / alone : 1,
                                   .slowdown = alone / measured_throughput(run, each)};
    }
    return true;
}

bool gp_learn_from_run(gp_ctx *ctx, const gp_model *model, const gp_plan *plan, const gp_run *run,
                       int type, gp_device *device)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_coruns coruns = {0};
    for (int g = 0; g < plan->gpu_count && !gp_model_rules(model, type)->placed; g++)
        if (gp_card_type(model->workload, plan->gpus[g].index) == type &&
            !add_card(&scratch, model, &plan->gpus[g], run, type, &coruns))
            return false;
    return gp_contention_learn(ctx, device, coruns);
}
