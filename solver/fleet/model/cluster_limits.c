/* A workload's nodes, tenants and limits on replicas, in the covering's terms. */
#include "solver/fleet/model/covering.h"

#include <stdlib.h>
#include <string.h>

/* As many jobs as a MILP over single cards could take. */
#define MOST_JOBS_WITH_ALL_SETTINGS 64
/* A workload's limit. */
#define MOST_TYPES 1024

bool gp_equal_settings(gp_setting a, gp_setting b)
{
    if (a.batch != b.batch || a.procs != b.procs || a.gpus != b.gpus ||
        a.size.percent != b.size.percent)
        return false;
    if (a.size.mig && b.size.mig)
        return a.size.mig == b.size.mig || strcmp(a.size.mig->name, b.size.mig->name) == 0;
    return !a.size.mig && !b.size.mig && (a.size.percent || a.size.sms == b.size.sms);
}

bool gp_lacks_equal_settings(const gp_covering *covering)
{
    return covering->card_kind_count > 1 && covering->job_count > MOST_JOBS_WITH_ALL_SETTINGS;
}

static int by_tenant(const void *a, const void *b, void *jobs)
{
    const char *left = ((const gp_job *)jobs)[*(const int *)a].tenant;
    const char *right = ((const gp_job *)jobs)[*(const int *)b].tenant;
    return strcmp(left ? left : "", right ? right : "");
}

bool gp_describe_cluster(gp_covering *covering, gp_error *error)
{
    const gp_workload *workload = covering->model->workload;
    GP_SCRATCH(scratch, error);
    int *order = GP_NEW(&scratch, int, covering->job_count);
    if (!order)
        return false;
    for (int job = 0; job < covering->job_count; job++)
        order[job] = job;
    qsort_r(order, (size_t)covering->job_count, sizeof *order, by_tenant, workload->jobs);
    for (int i = 0; i < covering->job_count; i++) {
        const gp_job *job = &workload->jobs[order[i]];
        gp_demand_row *row = &covering->jobs[order[i]];
        covering->tenant_count += !i || by_tenant(&order[i - 1], &order[i], workload->jobs) != 0;
        row->tenant = covering->tenant_count - 1;
        row->equal = gp_has_equal_replicas(workload, job);
        row->limited = row->equal || gp_least_domains(job, GP_DOMAIN_GPU) > 1;
        for (int c = 0; c < row->count; c++)
            row->candidates[c].tenant = row->tenant;
    }
    for (int type = 0; type < covering->stock_count; type++)
        covering->stocks[type].nodes =
            covering->stocks[type].count / gp_cards_per_node(&workload->types[type]);
    covering->whole_nodes = workload->objective == GP_COST && gp_has_nodes(workload);
    covering->limited = gp_has_placement_limits(workload);
    return true;
}

void gp_withdraw_cards(gp_covering *covering, gp_idset lost)
{
    const gp_workload *workload = covering->model->workload;
    covering->lost = lost;
    for (int i = 0, node = -1, lost_in_node = 0; i < lost.count; i++) {
        gp_card_location at = gp_locate_card(workload, lost.ids[i]);
        if (at.type < 0)
            continue;
        lost_in_node = at.node == node ? lost_in_node + 1 : 1;
        node = at.node;
        covering->stocks[at.type].count--;
        covering->stocks[at.type].nodes -=
            lost_in_node == gp_cards_per_node(&workload->types[at.type]);
    }
}

int gp_count_domains(const gp_covering *covering, int job, gp_failure_domain domain)
{
    const gp_demand_row *row = &covering->jobs[job];
    bool counted[MOST_TYPES] = {0};
    int count = 0;
    for (int i = 0; i < row->count; i++) {
        int type = gp_candidate_type(covering, &row->candidates[i]);
        const gp_stock *stock = &covering->stocks[type];
        if (!counted[type])
            count += domain == GP_DOMAIN_NODE ? stock->nodes : stock->count;
        counted[type] = true;
    }
    return count;
}
