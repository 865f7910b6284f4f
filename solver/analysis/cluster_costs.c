#include "solver/analysis/cluster_costs.h"

#include "models/core/cluster.h"

const char *const gp_cluster_limit_names[] = {
    "per-node", "min-replicas", "spread", "survive", "equal-replicas", "tenant", "isolation", NULL};

static bool is_meant(const gp_job *job, const char *name)
{
    return !name || gp_same_text(job->name, name);
}

int gp_list_cluster_limits(const gp_workload *workload, const char *job,
                           gp_cluster_account accounts[GP_CLUSTER_LIMITS])
{
    bool has[GP_CLUSTER_LIMITS] = {
        [GP_LIMIT_PER_NODE] = !job && gp_has_nodes(workload) && gp_is_cluster(workload),
        [GP_LIMIT_TENANT] = !job && gp_has_tenants(workload),
        [GP_LIMIT_ISOLATION] = !job && gp_has_tenants(workload) && workload->isolation};
    for (const gp_job *each = workload->jobs; each < workload->jobs + workload->job_count; each++) {
        if (!is_meant(each, job))
            continue;
        has[GP_LIMIT_MIN_REPLICAS] |= gp_least_spread(each) > 1;
        has[GP_LIMIT_SPREAD] |= gp_least_spread(each) > 1 && each->spread == GP_DOMAIN_NODE;
        has[GP_LIMIT_SURVIVE] |= each->survive != GP_DOMAIN_UNSET;
        has[GP_LIMIT_EQUAL_REPLICAS] |= gp_has_equal_replicas(workload, each);
    }
    int count = 0;
    for (gp_cluster_limit limit = 0; limit < GP_CLUSTER_LIMITS; limit++)
        if (has[limit])
            accounts[count++] = (gp_cluster_account){limit, job, GP_UNKNOWN_COST};
    return count;
}

static void lift_from_job(gp_job *job, gp_cluster_limit limit)
{
    if (limit == GP_LIMIT_MIN_REPLICAS || limit == GP_LIMIT_SPREAD) {
        job->min_replicas = limit == GP_LIMIT_SPREAD ? gp_least_spread(job) : 0;
        job->spread = GP_DOMAIN_UNSET;
    }
    if (limit == GP_LIMIT_SURVIVE)
        job->survive = GP_DOMAIN_UNSET;
    if (limit == GP_LIMIT_EQUAL_REPLICAS)
        job->equal_replicas = false;
    if (limit == GP_LIMIT_TENANT)
        job->tenant = NULL;
}

bool gp_find_cluster_cost(gp_ctx *ctx, const gp_workload *workload, const gp_plan *best,
                          const gp_solve_options *options, gp_cluster_account *account)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_workload *freed = gp_workload_variant(&scratch, workload);
    if (!freed)
        return false;
    freed->equal_replicas = false;
    for (gp_job *job = freed->jobs; job < freed->jobs + freed->job_count; job++) {
        job->equal_replicas |= workload->equal_replicas;
        if (is_meant(job, account->job))
            lift_from_job(job, account->limit);
    }
    if (account->limit == GP_LIMIT_ISOLATION)
        freed->isolation = GP_ISOLATE_INSTANCES;
    for (int type = 0; account->limit == GP_LIMIT_PER_NODE && type < freed->type_count; type++)
        freed->types[type].per_node = 0;
    return gp_compare_with_freed(ctx, workload, best, options, -1, freed, &account->cost);
}
