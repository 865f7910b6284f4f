/* What nodes, availability and tenancy each cost, found by planning again without them. */
#ifndef GP_ANALYSIS_CLUSTER_COSTS_H
#define GP_ANALYSIS_CLUSTER_COSTS_H

#include "solver/analysis/variant.h"

typedef enum {
    GP_LIMIT_PER_NODE,
    GP_LIMIT_MIN_REPLICAS,
    GP_LIMIT_SPREAD,
    GP_LIMIT_SURVIVE,
    GP_LIMIT_EQUAL_REPLICAS,
    GP_LIMIT_TENANT,
    GP_LIMIT_ISOLATION,
    GP_CLUSTER_LIMITS
} gp_cluster_limit;
/* The attributes' names. */
extern const char *const gp_cluster_limit_names[];

typedef struct {
    gp_cluster_limit limit;
    const char *job; /* NULL if it is lifted from all */
    gp_limit_cost cost;
} gp_cluster_account;

/* Lists the limits that the workload has, or with a job's name, that job's own. Gives how many. */
int gp_list_cluster_limits(const gp_workload *workload, const char *job,
                           gp_cluster_account accounts[GP_CLUSTER_LIMITS]);

bool gp_find_cluster_cost(gp_ctx *ctx, const gp_workload *workload, const gp_plan *best,
                          const gp_solve_options *options, gp_cluster_account *account);

#endif
