/* Tenancy, spread, equal replicas and survival. */
#include "models/check/checker.h"
#include "models/core/cluster.h"
#include "models/core/number.h"
#include "models/core/replicas.h"
#include "models/evaluate/failover.h"

/* Counts domains that are met in ascending order. */
typedef struct {
    int count, last;
} domain_count;

typedef struct {
    domain_count spread;  /* that hold a replica */
    domain_count serving; /* that take traffic, of the kind that it must survive */
    const gp_partition *first, *unequal;
} job_replicas;

static void meet(domain_count *domains, int domain)
{
    domains->count += !domains->count || domain != domains->last;
    domains->last = domain;
}

static const char *domain_name(gp_failure_domain domain)
{
    return domain == GP_DOMAIN_NODE ? "node" : "GPU";
}

static const gp_job *job_of(const gp_workload *workload, const gp_partition *partition)
{
    return &workload->jobs[gp_workload_job_index(workload, partition->job)];
}

static void check_tenants(gp_checker *checker, const gp_plan_gpu *gpu)
{
    const gp_workload *workload = checker->model->workload;
    for (int i = 1; i < gpu->partition_count; i++) {
        const gp_partition *own = &gpu->partitions[i], *neighbour = gpu->partitions;
        bool by_instance = own->mig_profile && workload->isolation == GP_ISOLATE_INSTANCES;
        while (by_instance && neighbour->mig_start != own->mig_start)
            neighbour++;
        if (gp_same_text(job_of(workload, own)->tenant, job_of(workload, neighbour)->tenant))
            continue;
        gp_find(checker, own->line,
                "jobs \"%s\" and \"%s\" have different tenants, and share %sGPU %d", neighbour->job,
                own->job, by_instance ? "a MIG instance of " : "", gpu->index);
    }
}

static bool are_equal(const gp_partition *a, const gp_partition *b)
{
    bool same_size = gp_same_text(a->mig_profile, b->mig_profile) && a->percent == b->percent &&
                     (a->mig_profile || a->percent || a->sms == b->sms);
    return same_size && gp_partition_gpus(a) == gp_partition_gpus(b) && a->batch == b->batch &&
           a->procs == b->procs && gp_figures_agree(a->rate, b->rate);
}

static void count_replicas(const gp_workload *workload, const gp_plan_gpu *gpu, job_replicas *all)
{
    for (int i = 0; i < gpu->partition_count; i++) {
        const gp_partition *partition = &gpu->partitions[i];
        const gp_job *job = job_of(workload, partition);
        job_replicas *replicas = &all[job - workload->jobs];
        /* A replica is lost with any of its cards, so it counts once. */
        if (partition->rank)
            continue;
        meet(&replicas->spread, gp_domain_of(workload, job->spread, gpu->index));
        if (partition->rate)
            meet(&replicas->serving, gp_domain_of(workload, job->survive, gpu->index));
        if (!replicas->first)
            replicas->first = partition;
        else if (!are_equal(replicas->first, partition))
            replicas->unequal = partition;
    }
}

static void check_replicas(gp_checker *checker, const gp_job *job, const job_replicas *replicas)
{
    int line = replicas->first->line, spread = replicas->spread.count;
    if (spread < gp_least_spread(job))
        gp_find(checker, line,
                "job \"%s\": its replicas are on %d %s%s, below its min-replicas of %d", job->name,
                spread, domain_name(job->spread), spread == 1 ? "" : "s", gp_least_spread(job));
    if (job->survive && replicas->serving.count < 2)
        gp_find(checker, line,
                "job \"%s\" does not survive the loss of the %s with all its traffic", job->name,
                domain_name(job->survive));
    if (replicas->unequal && gp_has_equal_replicas(checker->model->workload, job))
        gp_find(checker, replicas->unequal->line,
                "job \"%s\" has equal-replicas, but its replicas differ in size, batch, processes "
                "or rate",
                job->name);
}

static void check_after_loss(gp_checker *checker, const gp_plan_gpu *gpu)
{
    const gp_workload *workload = checker->model->workload;
    bool has_survivor = false;
    for (int i = 0; i < gpu->partition_count; i++)
        has_survivor |= job_of(workload, &gpu->partitions[i])->survive != GP_DOMAIN_UNSET;
    if (!has_survivor)
        return;
    GP_SCRATCH(scratch, checker->ctx->error);
    gp_card card;
    /* Only the rates differ from a card that had figures. */
    if (!gp_card_of(&scratch, checker->model, gpu, &card)) {
        checker->out_of_memory = true;
        return;
    }
    for (int i = 0; i < gpu->partition_count; i++) {
        const gp_job *job = job_of(workload, &gpu->partitions[i]);
        int found = checker->findings->count;
        if (job->survive)
            gp_check_limits(checker, &gpu->partitions[i], &card, i);
        for (; found < checker->findings->count; found++) {
            gp_finding *finding = &checker->findings->items[found];
            const char *text =
                gp_format(checker->ctx, "%s, so it does not survive the loss of a %s",
                          finding->text, domain_name(job->survive));
            checker->out_of_memory |= !text;
            finding->text = text ? text : finding->text;
        }
    }
}

void gp_check_cluster_limits(gp_checker *checker, const gp_plan *plan)
{
    const gp_workload *workload = checker->model->workload;
    if (!gp_has_placement_limits(workload))
        return;
    GP_SCRATCH(scratch, checker->ctx->error);
    job_replicas *replicas = GP_NEW(&scratch, job_replicas, workload->job_count);
    const gp_plan_gpu *after_loss =
        replicas ? gp_failover_cards(&scratch, workload, plan->gpus, plan->gpu_count) : NULL;
    if (!after_loss) {
        checker->out_of_memory = true;
        return;
    }
    for (int g = 0; g < plan->gpu_count; g++) {
        check_tenants(checker, &plan->gpus[g]);
        count_replicas(workload, &plan->gpus[g], replicas);
        check_after_loss(checker, &after_loss[g]);
    }
    for (int job = 0; job < workload->job_count; job++)
        if (replicas[job].first)
            check_replicas(checker, &workload->jobs[job], &replicas[job]);
}
