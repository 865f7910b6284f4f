#include "solver/gpu/problem.h"

#include "models/core/number.h"
#include "models/queue/queue.h"

#include <stdlib.h>

typedef struct {
    double mhz;
    int group;
    const gp_sm *sm;
} ranked_sm;

/* Among equal clocks, neighbours in rank share a GPC and a TPC. */
static int by_rank(const void *left, const void *right)
{
    const ranked_sm *a = left, *b = right;
    if (a->mhz != b->mhz)
        return GP_ORDER(b->mhz, a->mhz);
    if (a->sm->gpc != b->sm->gpc)
        return GP_ORDER(a->sm->gpc, b->sm->gpc);
    return a->sm->tpc != b->sm->tpc ? GP_ORDER(a->sm->tpc, b->sm->tpc) : GP_ORDER(a->sm, b->sm);
}

static bool rank_sms(gp_ctx *ctx, gp_problem *problem)
{
    const gp_device *device = problem->device;
    int count = problem->sm_count;
    gp_clocking grouping = problem->names_sms && problem->step_count > 1
                               ? (gp_clocking)gp_min(device->clocking, device->settable)
                               : GP_CLOCK_GLOBAL;
    GP_SCRATCH(scratch, ctx->error);
    ranked_sm *sms = GP_NEW(&scratch, ranked_sm, count);
    int *numbers = GP_NEW(&scratch, int, GP_MAX_SMS); /* of the device's groups, from 1 */
    if (!sms || !numbers || !(problem->sm_ids = GP_NEW(ctx, int, count)) ||
        !(problem->top_mhz = GP_NEW(ctx, double, count)) ||
        !(problem->group = GP_NEW(ctx, int, count)))
        return false;
    for (int i = 0; i < count; i++)
        sms[i] = (ranked_sm){problem->model->top_mhz[GP_ONLY_TYPE][i],
                             gp_device_clock_group(device, grouping, i), &device->sms[i]};
    qsort(sms, count, sizeof *sms, by_rank);
    for (int rank = 0; rank < count; rank++) {
        if (!numbers[sms[rank].group])
            numbers[sms[rank].group] = ++problem->group_count;
        problem->sm_ids[rank] = sms[rank].sm->id;
        problem->top_mhz[rank] = sms[rank].mhz;
        problem->group[rank] = numbers[sms[rank].group] - 1;
    }
    return true;
}

static bool list_steps(gp_ctx *ctx, gp_problem *problem)
{
    if (problem->counts_power &&
        !gp_device_step_clocks(ctx, problem->device, &problem->steps, &problem->step_count))
        return false;
    double fastest = 0;
    for (int i = 0; i < problem->sm_count; i++)
        fastest = fmax(fastest, problem->model->top_mhz[GP_ONLY_TYPE][i]);
    while (problem->step_count > 0 && problem->steps[problem->step_count - 1] >= fastest)
        problem->step_count--;
    double *unset = GP_APPEND(ctx, problem->steps, problem->step_count);
    if (unset)
        *unset = INFINITY;
    return unset;
}

/* Queues that differ only in speed share their cached simulations. With one batch all of a job's
 * do, and a setting's mostly do from one clock step to the next. Both figures are rough, and only
 * enter the count of work. */
static double part_simulated(const gp_problem *problem)
{
    int most_variants = 0, count;
    for (int job = 0; job < problem->job_count; job++) {
        gp_curve_variants(gp_model_curve(problem->model, job, GP_ONLY_TYPE), &count);
        most_variants = gp_max(most_variants, problem->jobs[job].p99_ms ? count : 0);
    }
    return most_variants > 1 ? 1 / sqrt(problem->step_count) : 0.02;
}

bool gp_problem_make(gp_ctx *ctx, const gp_model *model, gp_problem *problem)
{
    const gp_workload *workload = model->workload;
    const gp_gpu_type *type = &workload->types[GP_ONLY_TYPE];
    *problem = (gp_problem){
        .model = model,
        .device = type->device,
        .jobs = workload->jobs,
        .job_count = workload->job_count,
        .budget = model->sizes[GP_ONLY_TYPE].budget,
        .memory_mib = gp_model_card_memory(model, GP_ONLY_TYPE),
        .cap_w = type->power_cap_w ? gp_usable_power_w(model, GP_ONLY_TYPE) : INFINITY,
        .most_clients = gp_mps_clients(type->device, NULL),
        .names_sms = gp_model_rules(model, GP_ONLY_TYPE)->names_sms,
        .contended = model->contended[GP_ONLY_TYPE],
        .sm_count = type->device->sm_count,
    };
    for (int job = 0; job < problem->job_count; job++)
        problem->queues |= problem->jobs[job].p99_ms > 0;
    if (!model->knows_power[GP_ONLY_TYPE] && type->device->idle_power_w <= problem->cap_w)
        problem->cap_w = INFINITY;
    problem->counts_power = workload->objective == GP_ENERGY || isfinite(problem->cap_w);
    if (!list_steps(ctx, problem))
        return false;
    problem->simulated = part_simulated(problem);
    return rank_sms(ctx, problem);
}

double gp_corunner_capacity(const gp_model *model, const gp_corunner *corunner, bool exact)
{
    double limit_ms = model->workload->jobs[corunner->job].p99_ms;
    gp_replica_queue queue;
    if (!corunner->outcome.within_limits)
        return 0;
    if (!limit_ms)
        return corunner->outcome.throughput * (1 - corunner->outcome.margin);
    if (!gp_queue_make(model, corunner->job, GP_ONLY_TYPE, corunner->setting, corunner->mhz,
                       corunner->slowdown, &queue))
        return 0;
    return exact ? gp_queue_capacity(&queue, limit_ms)
                 : gp_queue_capacity_ceiling(&queue, limit_ms);
}

bool gp_corunner_holds(const gp_model *model, const gp_corunner *corunner, bool exact)
{
    if (exact && model->workload->jobs[corunner->job].p99_ms)
        return gp_replica_holds(model, corunner->job, GP_ONLY_TYPE, corunner->setting,
                                corunner->mhz, corunner->slowdown, corunner->rate);
    return corunner->outcome.within_limits &&
           (!corunner->rate ||
            gp_at_most(corunner->rate, gp_corunner_capacity(model, corunner, false)));
}
