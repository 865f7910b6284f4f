/* The public face of the planner. */
#include <gpuplan/gpuplan.h>

#include "models/check/check.h"
#include "solver/solve.h"
#include "src/format/io/guard.h"
#include "src/format/load.h"
#include "src/format/xml/documents.h"

typedef struct {
    const gp_plan_gpu *gpu;
    const gp_partition *partition;
} placed_partition;

struct gpuplan_plan {
    gp_ctx memory; /* owns this struct too */
    gp_plan plan;
    placed_partition *partitions;
    int partition_count;
};

static _Thread_local gp_error last_error;

const char *gpuplan_version(void)
{
    return PACKAGE_VERSION;
}

const char *gpuplan_error(void)
{
    return last_error.message;
}

static int status_of(bool succeeded)
{
    return succeeded ? GPUPLAN_OK : (int)last_error.status;
}

static gpuplan_plan *wrap(gp_ctx *ctx, const gp_plan *plan)
{
    gpuplan_plan *handle = GP_NEW(ctx, gpuplan_plan, 1);
    for (int g = 0; handle && g < plan->gpu_count; g++) {
        for (int i = 0; i < plan->gpus[g].partition_count; i++) {
            placed_partition *slot = GP_APPEND(ctx, handle->partitions, handle->partition_count);
            if (!slot)
                return NULL;
            *slot = (placed_partition){&plan->gpus[g], &plan->gpus[g].partitions[i]};
        }
    }
    if (handle) {
        handle->plan = *plan;
        handle->memory = *ctx;
        ctx->blocks = NULL;
    }
    return handle;
}

static bool take_options(gp_ctx *ctx, const gpuplan_options *given, gp_solve_options *options)
{
    static const gp_field solver =
        GP_FIELD(gp_solve_options, solver, "solver", CHOICE, .choices = gp_solver_names);
    gpuplan_options asked = given ? *given : (gpuplan_options){0};
    *options =
        (gp_solve_options){.gap = asked.gap ? asked.gap : GP_DEFAULT_GAP,
                           .stop = asked.stop,
                           .deadline = asked.time_limit_s ? gp_now() + asked.time_limit_s : 0};
    if (!(asked.gap >= 0 && asked.time_limit_s >= 0))
        return gp_fail(ctx, GP_BAD_INPUT, "the gap and the time limit cannot be negative");
    return !asked.solver || gp_field_parse(ctx, &solver, asked.solver, options) ||
           gp_fail_within(ctx, "solver");
}

int gpuplan_solve(const char *workload_path, const gpuplan_options *options, gpuplan_plan **plan)
{
    GP_SCRATCH(ctx, &last_error);
    gp_solve_options solve;
    gp_plan solved;
    const gp_workload *workload =
        take_options(&ctx, options, &solve) ? gp_workload_load(&ctx, workload_path) : NULL;
    const gp_model *model = workload ? gp_model_new(&ctx, workload) : NULL;
    *plan = model && gp_solve(&ctx, model, &solve, &solved) ? wrap(&ctx, &solved) : NULL;
    return status_of(*plan);
}

int gpuplan_read(const char *plan_path, gpuplan_plan **plan)
{
    GP_SCRATCH(ctx, &last_error);
    const gp_plan *loaded = gp_plan_load(&ctx, plan_path);
    *plan = loaded ? wrap(&ctx, loaded) : NULL;
    return status_of(*plan);
}

int gpuplan_write(const gpuplan_plan *plan, const char *plan_path)
{
    GP_SCRATCH(ctx, &last_error);
    return status_of(
        gp_guard_output_among(&ctx, plan_path, plan->plan.inputs, plan->plan.input_count) &&
        gp_plan_write(&ctx, plan_path, &plan->plan));
}

int gpuplan_check(const gpuplan_plan *plan)
{
    GP_SCRATCH(ctx, &last_error);
    gp_findings findings = {0};
    const gp_model *model = gp_plan_model(&ctx, &plan->plan);
    return status_of(
        model && gp_check_plan(&ctx, model, &plan->plan, &findings) &&
        (!findings.count || gp_fail(&ctx, GP_CHECK_FAILED, "%s", findings.items[0].text)));
}

void gpuplan_free(gpuplan_plan *plan)
{
    if (plan) {
        gp_ctx memory = plan->memory;
        gp_ctx_close(&memory);
    }
}

void gpuplan_get_summary(const gpuplan_plan *plan, gpuplan_summary *summary)
{
    *summary = (gpuplan_summary){.objective = gp_objective_names[plan->plan.objective],
                                 .value = plan->plan.value,
                                 .bound = plan->plan.bound,
                                 .optimal = plan->plan.status == GP_OPTIMAL,
                                 .gpu_count = plan->plan.gpu_count,
                                 .partition_count = plan->partition_count};
}

int gpuplan_get_partition(const gpuplan_plan *plan, int position, gpuplan_partition *partition)
{
    GP_SCRATCH(ctx, &last_error);
    if (position < 0 || position >= plan->partition_count)
        return status_of(gp_fail(&ctx, GP_BAD_INPUT, "the plan has no partition %d", position));
    const gp_plan_gpu *gpu = plan->partitions[position].gpu;
    const gp_partition *part = plan->partitions[position].partition;
    *partition = (gpuplan_partition){.job = part->job,
                                     .device = gpu->device,
                                     .mechanism = gp_mechanism_names[gpu->mechanism],
                                     .mig_profile = part->mig_profile,
                                     .gpu = gpu->index,
                                     .replica = part->replica,
                                     .sms = part->sm_ids.count ? part->sm_ids.count : part->sms,
                                     .percent = part->percent,
                                     .mig_start = part->mig_start,
                                     .batch = part->batch,
                                     .procs = part->procs,
                                     .sm_ids = part->sm_ids.ids,
                                     .rate = part->rate,
                                     .mhz = part->mhz,
                                     .throughput = part->throughput,
                                     .share = part->share,
                                     .latency_ms = part->latency_ms,
                                     .p99_ms = part->p99_ms,
                                     .memory_mib = part->memory_mib};
    return GPUPLAN_OK;
}
