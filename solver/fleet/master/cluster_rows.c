#include "solver/fleet/master/cluster_rows.h"

typedef struct {
    gp_ctx *ctx;
    const gp_pool_milp *problem;
    const gp_covering *covering;
    gp_milp *milp;
    gp_cluster_rows *added;
    int *card_columns; /* for each pool */
    int *first_pools;  /* for each pool, the first of its node */
    int *rows;         /* working space: one for each pool */
} row_builder;

/* One job's picks. */
typedef struct {
    const gp_candidate_pick *begin, *end;
    int job;
} job_picks;

double gp_most_replicas(const gp_covering *covering, int job, const gp_candidate *candidate)
{
    const gp_demand_row *wanted = &covering->jobs[job];
    const gp_job *limits = &covering->model->workload->jobs[job];
    double enough =
        ceil(wanted->demand / (wanted->equal ? wanted->candidates : candidate)->capacity);
    return wanted->limited ? (limits->survive ? 2 : 1) * enough + gp_least_spread(limits) : enough;
}

/* a × first ≤ b × second. */
static void add_at_most(gp_milp *milp, double a, int first, double b, int second)
{
    int row = gp_milp_row(milp, -INFINITY, 0);
    gp_milp_add(milp, row, first, a);
    gp_milp_add(milp, row, second, -b);
}

static int add_node_column(const row_builder *build, const gp_milp_pool *pool, int cost_row)
{
    const gp_covering *covering = build->covering;
    double cost = 0;
    for (int kind = 0; covering->whole_nodes && kind < covering->card_kind_count; kind++)
        if (covering->card_kinds[kind].type == pool->type)
            cost = gp_card_cost(covering, kind) *
                   gp_cards_per_node(&covering->model->workload->types[pool->type]);
    int most = build->problem->by_card ? 1 : covering->stocks[pool->type].nodes;
    int column = gp_milp_column(build->milp, GP_INTEGER, 0, most, cost);
    if (cost)
        gp_milp_add(build->milp, cost_row, column, cost);
    return column;
}

static void add_nodes(const row_builder *build, const gp_master_solution *columns, int cost_row)
{
    const gp_pool_milp *problem = build->problem;
    int *node_columns = build->added->node_columns;
    for (int p = 0; p < problem->pool_count; p++) {
        const gp_milp_pool *pool = &problem->pools[p];
        bool same_type = problem->by_card && p && pool->type == pool[-1].type;
        bool same_node = same_type && pool->node == pool[-1].node;
        build->first_pools[p] = same_node ? build->first_pools[p - 1] : p;
        node_columns[p] = same_node ? node_columns[p - 1] : add_node_column(build, pool, cost_row);
        /* Nodes with all their cards are alike, so they are taken in order. */
        if (same_type && !same_node && !build->covering->lost.count)
            add_at_most(build->milp, 1, node_columns[p], 1, node_columns[p - 1]);
        int size = gp_cards_per_node(&build->covering->model->workload->types[pool->type]);
        build->card_columns[p] = gp_milp_column(build->milp, GP_CONTINUOUS, 0, pool->count, 0);
        add_at_most(build->milp, 1, build->card_columns[p], problem->by_card ? 1 : size,
                    node_columns[p]);
        build->rows[p] = gp_milp_row(build->milp, 0, 0);
        gp_milp_add(build->milp, build->rows[p], build->card_columns[p], -1);
    }
    for (int i = 0; i < columns->layout_count; i++)
        gp_milp_add(build->milp, build->rows[columns->layouts[i].pool], columns->layouts[i].count,
                    1);
}

/* A card belongs to at most one tenant, whose replicas take at most all of it. */
static bool add_tenancy(const row_builder *build, const gp_master_solution *columns)
{
    const gp_covering *covering = build->covering;
    int pools = build->problem->pool_count;
    int *rows = GP_NEW(build->ctx, int, (size_t)pools * covering->tenant_count);
    if (!rows)
        return false;
    for (int p = 0; p < pools; p++) {
        build->rows[p] = gp_milp_row(build->milp, -INFINITY, 0);
        gp_milp_add(build->milp, build->rows[p], build->card_columns[p], -1);
    }
    for (int i = 0; i < columns->pick_count; i++) {
        const gp_candidate_pick *pick = &columns->picks[i];
        const gp_instance_kind *kind = &covering->instance_kinds[pick->candidate->instance];
        if (!gp_has_one_tenant(covering, kind->card_kind))
            continue;
        int cards_in_pool = build->problem->by_card ? 1 : gp_setting_gpus(pick->candidate->setting);
        int *row = &rows[(size_t)pick->candidate->tenant * pools + pick->pool];
        if (!*row) {
            int cards = gp_milp_column(build->milp, GP_INTEGER, 0,
                                       build->problem->pools[pick->pool].count, 0);
            *row = gp_milp_row(build->milp, -INFINITY, 0);
            gp_milp_add(build->milp, *row, cards, -1);
            gp_milp_add(build->milp, build->rows[pick->pool], cards, 1);
        }
        gp_milp_add(build->milp, *row, pick->count,
                    cards_in_pool * kind->footprint * pick->candidate->units / kind->budget);
    }
    return true;
}

static int domain_of(const row_builder *build, gp_failure_domain domain, int pool)
{
    return domain == GP_DOMAIN_NODE ? build->first_pools[pool] : pool;
}

/* A pool counts for no more domains than it uses, nor than it has replicas of the job. */
static void add_spread(const row_builder *build, job_picks picks, gp_failure_domain domain,
                       int least)
{
    int enough = gp_milp_row(build->milp, least, INFINITY);
    for (int p = 0; p < build->problem->pool_count; p++) {
        if (domain_of(build, domain, p) != p)
            continue;
        int held = gp_milp_column(build->milp, GP_CONTINUOUS, 0, least, 0);
        gp_milp_add(build->milp, enough, held, 1);
        add_at_most(
            build->milp, 1, held, 1,
            (domain == GP_DOMAIN_NODE ? build->added->node_columns : build->card_columns)[p]);
        build->rows[p] = gp_milp_row(build->milp, 0, INFINITY);
        gp_milp_add(build->milp, build->rows[p], held, -1);
    }
    for (const gp_candidate_pick *pick = picks.begin; pick < picks.end; pick++)
        gp_milp_add(build->milp, build->rows[domain_of(build, domain, pick->pool)], pick->count, 1);
}

/* Equal replicas are counted, and others weighed by the fraction of the demand that they take. */
static double weight_of(const gp_demand_row *wanted, const gp_candidate *candidate)
{
    return wanted->equal ? 1 : fmin(1, candidate->capacity / wanted->demand);
}

/* A binary column that is 1 if the pick is taken. */
static int add_use(const row_builder *build, const gp_candidate_pick *pick)
{
    int used = gp_milp_binary(build->milp, 0);
    add_at_most(build->milp, 1, pick->count,
                gp_most_replicas(build->covering, pick->job, pick->candidate), used);
    return used;
}

/* A column for the weight that is left after the worst loss of a domain other than `spared`, which
 * may be -1. Where the pools are types, the loss is of the largest replica. */
static int add_weight_left(const row_builder *build, job_picks picks, int spared)
{
    const gp_demand_row *wanted = &build->covering->jobs[picks.job];
    gp_failure_domain domain = build->covering->model->workload->jobs[picks.job].survive;
    bool by_card = domain && build->problem->by_card;
    int left = gp_milp_column(build->milp, GP_CONTINUOUS, 1, INFINITY, 0);
    int lost = gp_milp_column(build->milp, GP_CONTINUOUS, domain && wanted->equal, INFINITY, 0);
    int total = gp_milp_row(build->milp, 0, 0);
    gp_milp_add(build->milp, total, left, -1);
    gp_milp_add(build->milp, total, lost, -1);
    for (int p = 0; by_card && p < build->problem->pool_count; p++) {
        if (domain_of(build, domain, p) != p)
            continue;
        build->rows[p] = gp_milp_row(build->milp, -INFINITY, p == spared ? INFINITY : 0);
        gp_milp_add(build->milp, build->rows[p], lost, -1);
    }
    for (const gp_candidate_pick *pick = picks.begin; pick < picks.end; pick++) {
        double weight = weight_of(wanted, pick->candidate);
        gp_milp_add(build->milp, total, pick->count, weight);
        if (by_card)
            gp_milp_add(build->milp, build->rows[domain_of(build, domain, pick->pool)], pick->count,
                        weight);
        else if (domain && !wanted->equal)
            add_at_most(build->milp, weight, add_use(build, pick), 1, lost);
    }
    return left;
}

/* One setting is chosen, and the replicas that are left must do at the speed of each one in use. A
 * replica never meets the loss of its own domain. */
static bool add_equality(const row_builder *build, job_picks picks)
{
    const gp_demand_row *wanted = &build->covering->jobs[picks.job];
    gp_failure_domain domain = build->covering->model->workload->jobs[picks.job].survive;
    bool by_domain = domain && build->problem->by_card;
    int *settings = GP_NEW(build->ctx, int, picks.end - picks.begin);
    int *left = GP_NEW(build->ctx, int, build->problem->pool_count);
    if (!settings || !left)
        return false;
    int one = gp_milp_row(build->milp, -INFINITY, 1);
    for (const gp_candidate_pick *pick = picks.begin; pick < picks.end; pick++) {
        const gp_candidate_pick *first = picks.begin;
        while (!gp_equal_settings(first->candidate->setting, pick->candidate->setting))
            first++;
        if (first == pick) {
            settings[first - picks.begin] = gp_milp_binary(build->milp, 0);
            gp_milp_add(build->milp, one, settings[first - picks.begin], 1);
        }
        int own = by_domain ? domain_of(build, domain, pick->pool) : 0;
        if (!left[own])
            left[own] = add_weight_left(build, picks, by_domain ? own : -1);
        int used = add_use(build, pick);
        add_at_most(build->milp, 1, used, 1, settings[first - picks.begin]);
        add_at_most(build->milp, ceil(wanted->demand / pick->candidate->capacity), used, 1,
                    left[own]);
    }
    build->added->cuts_off_plans |= gp_lacks_equal_settings(build->covering);
    return true;
}

static bool add_job_limits(const row_builder *build, job_picks picks)
{
    const gp_job *limits = &build->covering->model->workload->jobs[picks.job];
    for (gp_failure_domain domain = GP_DOMAIN_GPU; domain <= GP_DOMAIN_NODE; domain++)
        if (gp_least_domains(limits, domain) > 1)
            add_spread(build, picks, domain, gp_least_domains(limits, domain));
    if (build->covering->jobs[picks.job].equal)
        return add_equality(build, picks);
    if (limits->survive)
        add_weight_left(build, picks, -1);
    return true;
}

bool gp_add_cluster_rows(gp_ctx *ctx, const gp_pool_milp *problem, gp_milp *milp,
                         const gp_master_solution *columns, int cost_row, gp_cluster_rows *added)
{
    int pools = problem->pool_count;
    *added = (gp_cluster_rows){GP_NEW(ctx, int, pools)};
    row_builder build = {ctx,
                         problem,
                         problem->covering,
                         milp,
                         added,
                         GP_NEW(ctx, int, pools),
                         GP_NEW(ctx, int, pools),
                         GP_NEW(ctx, int, pools)};
    if (!added->node_columns || !build.card_columns || !build.first_pools || !build.rows)
        return false;
    add_nodes(&build, columns, cost_row);
    if (build.covering->tenant_count > 1 && !add_tenancy(&build, columns))
        return false;
    for (int first = 0, next = 0; first < columns->pick_count; first = next) {
        int job = columns->picks[first].job;
        while (next < columns->pick_count && columns->picks[next].job == job)
            next++;
        if (!add_job_limits(&build,
                            (job_picks){columns->picks + first, columns->picks + next, job}))
            return false;
    }
    return true;
}
