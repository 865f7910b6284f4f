/* Reads nodes, tenants, spread, survival and equal replicas off a known plan. */
#include "models/check/check.h"
#include "models/evaluate/failover.h"
#include "tests/planted/planted.h"

static bool still_holds(gp_ctx *ctx, const gp_workload *workload, const gp_plan *witness)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_findings findings = {0};
    const gp_model *model = gp_model_new(&scratch, workload);
    return model && gp_check_decisions(&scratch, model, witness, &findings) && !findings.count;
}

static int count_domains(const gp_workload *workload, const gp_plan *witness, const gp_job *job)
{
    int count = 0, last = -1;
    for (const gp_plan_gpu *gpu = witness->gpus; gpu < witness->gpus + witness->gpu_count; gpu++) {
        int domain = gp_domain_of(workload, job->spread, gpu->index);
        for (int i = 0; i < gpu->partition_count && domain != last; i++) {
            if (!gpu->partitions[i].rank && gp_same_text(gpu->partitions[i].job, job->name)) {
                count++;
                last = domain;
            }
        }
    }
    return count;
}

void plant_cluster(gp_ctx *ctx, gsl_rng *random, gp_workload *workload, const gp_plan *witness)
{
    if (workload->share_sms || workload->pipeline_count)
        return;
    for (gp_gpu_type *type = workload->types; type < workload->types + workload->type_count;
         type++) {
        int size = between(random, 1, 3);
        type->per_node = type->count % size ? 0 : size;
        /* A replica on several cards needs them in one node. */
        if (!still_holds(ctx, workload, witness))
            type->per_node = type->count;
    }
    workload->isolation = chance(random, 0.3) ? GP_ISOLATE_GPUS : GP_ISOLATE_INSTANCES;
    for (gp_job *job = workload->jobs; job < workload->jobs + workload->job_count; job++) {
        if (job->rate) {
            job->spread = between(random, GP_DOMAIN_GPU, GP_DOMAIN_NODE);
            job->min_replicas = count_domains(workload, witness, job);
        }
        /* Each of these is kept only if the plan happens to meet it. */
        gp_job before = *job;
        job->tenant = chance(random, 0.5) ? "a" : "b";
        if (!still_holds(ctx, workload, witness))
            *job = before;
        before = *job;
        job->survive = job->rate ? between(random, GP_DOMAIN_GPU, GP_DOMAIN_NODE) : GP_DOMAIN_UNSET;
        if (!still_holds(ctx, workload, witness))
            *job = before;
        job->equal_replicas = chance(random, 0.5);
        job->equal_replicas = job->equal_replicas && still_holds(ctx, workload, witness);
    }
}
