/* Writes a solution as a plan's partitions, SM ids and clock settings. */
#include "solver/gpu/primal/solution.h"

#include "models/core/placement.h"
#include "models/evaluate/evaluate.h"

/* `positions` gives each co-runner's partition. */
static bool write_sm_ids(gp_ctx *ctx, const gp_problem *problem, const gp_solution *solution,
                         const int *positions, gp_plan_gpu *gpu)
{
    for (int t = 0; t < solution->count; t++) {
        int count = 0;
        for (int rank = 0; rank < problem->sm_count; rank++)
            if (solution->owners[rank] == t)
                solution->work_places[count++] = problem->sm_ids[rank];
        if (!gp_idset_make(ctx, solution->work_places, count,
                           &gpu->partitions[positions[t]].sm_ids))
            return false;
    }
    return gp_spread_partitions(ctx, problem->device, problem->model->top_mhz[GP_ONLY_TYPE], NULL,
                                gpu);
}

/* A group that is set no lower than its fastest SM runs is as good as not set. */
static bool write_clocks(gp_ctx *ctx, const gp_problem *problem, const gp_solution *solution,
                         gp_plan_gpu *gpu)
{
    bool *lowered = GP_NEW(ctx, bool, problem->group_count);
    for (int rank = 0; lowered && rank < problem->sm_count; rank++)
        lowered[problem->group[rank]] |=
            gp_solution_mhz(problem, solution, rank) < problem->top_mhz[rank];
    for (int step = 0; lowered && step < problem->step_count - 1; step++) {
        int count = 0;
        for (int rank = 0; rank < problem->sm_count; rank++)
            if (lowered[problem->group[rank]] && solution->steps[problem->group[rank]] == step)
                solution->work_places[count++] = problem->sm_ids[rank];
        if (!count)
            continue;
        gp_clock_setting *clock = GP_APPEND(ctx, gpu->clocks, gpu->clock_count);
        if (!clock || !gp_idset_make(ctx, solution->work_places, count, &clock->sm_ids))
            return false;
        clock->mhz = problem->steps[step];
    }
    return lowered;
}

bool gp_solution_to_plan(gp_ctx *ctx, const gp_problem *problem, const gp_solution *solution,
                         const gp_workload *workload, gp_plan *plan)
{
    gp_plan_gpu *gpu = plan->gpus = GP_NEW(ctx, gp_plan_gpu, 1);
    int *positions = GP_NEW(ctx, int, solution->count);
    if (!gpu || !positions || !(gpu->partitions = GP_NEW(ctx, gp_partition, solution->count)))
        return false;
    plan->gpu_count = 1;
    for (const gp_job *job = workload->jobs; job < workload->jobs + workload->job_count; job++) {
        for (int t = 0; t < solution->count; t++) {
            const gp_corunner *corunner = &solution->corunners[t];
            if (problem->jobs[corunner->job].name != job->name)
                continue;
            positions[t] = gpu->partition_count++;
            gp_partition *partition = &gpu->partitions[positions[t]];
            *partition = gp_setting_partition(problem->model, corunner->job, corunner->setting);
            partition->rate = corunner->rate;
        }
    }
    return write_clocks(ctx, problem, solution, gpu) &&
           (!problem->names_sms || write_sm_ids(ctx, problem, solution, positions, gpu));
}
