#include "solver/fleet/master/node_master.h"

#include "solver/fleet/master/job_cover.h"
#include "solver/lp/milp.h"

#include <stdint.h>

/* Ample for a few types. With hundreds the search is cut short, and its bound still holds. */
#define NODE_LIMIT 3000
/* Cuts are loosened by this fraction, which is above GLPK's tolerance. */
#define CUT_SLACK 1e-6
#define MASK_BITS 64

/* Each type has two columns: its nodes, and then its cards. */
struct gp_node_master {
    gp_ctx *ctx;
    const gp_covering *covering;
    gp_milp *milp;
    int *nodes;
    double *card_costs, *worth; /* the second is at the prices of the last cut */
    int first_kept; /* the columns that count the deployed nodes that stay; 0 for none */
    bool pays_only_for_cards;
    bool separates_tenants; /* no card of any type holds two */
    bool has_guessed;
};

/* Some job needs so many cards or nodes among these types. */
typedef struct {
    uint64_t types; /* a bit for each type, modulo MASK_BITS */
    gp_failure_domain domain;
    int count;
} requirement;

static int column_of(int type, gp_failure_domain domain)
{
    return 2 * type + (domain != GP_DOMAIN_NODE);
}

static bool require(gp_ctx *ctx, requirement wanted, requirement **list, int *count)
{
    for (int i = 0; i < *count; i++) {
        if ((*list)[i].types == wanted.types && (*list)[i].domain == wanted.domain) {
            (*list)[i].count = gp_max((*list)[i].count, wanted.count);
            return true;
        }
    }
    requirement *added = GP_APPEND(ctx, *list, *count);
    if (added)
        *added = wanted;
    return added;
}

static bool add_spread_rows(gp_node_master *master)
{
    const gp_covering *covering = master->covering;
    GP_SCRATCH(scratch, master->ctx->error);
    requirement *list = NULL;
    int count = 0;
    for (int job = 0; job < covering->job_count; job++) {
        const gp_job *limits = &covering->model->workload->jobs[job];
        const gp_demand_row *wanted = &covering->jobs[job];
        uint64_t types = 0;
        for (int i = 0; i < wanted->count; i++)
            types |= UINT64_C(1) << gp_candidate_type(covering, &wanted->candidates[i]) % MASK_BITS;
        for (gp_failure_domain domain = GP_DOMAIN_GPU; domain <= GP_DOMAIN_NODE; domain++)
            if (!require(&scratch, (requirement){types, domain, gp_least_domains(limits, domain)},
                         &list, &count))
                return false;
    }
    for (int i = 0; i < count; i++) {
        int row = gp_milp_row(master->milp, list[i].count, INFINITY);
        for (int type = 0; type < covering->stock_count; type++)
            if (list[i].types >> type % MASK_BITS & 1)
                gp_milp_add(master->milp, row, column_of(type, list[i].domain), 1);
    }
    return true;
}

static void add_type(gp_node_master *master, int type)
{
    const gp_covering *covering = master->covering;
    int size = gp_cards_per_node(&covering->model->workload->types[type]);
    double cost = 0;
    for (int kind = 0; kind < covering->card_kind_count; kind++) {
        if (covering->card_kinds[kind].type != type)
            continue;
        cost = master->pays_only_for_cards ? gp_card_cost(covering, kind) : 0;
        master->separates_tenants &= gp_has_one_tenant(covering, kind);
    }
    master->card_costs[type] = cost;
    const gp_stock *stock = &covering->stocks[type];
    int nodes = gp_milp_column(master->milp, GP_INTEGER, 0, stock->nodes,
                               covering->whole_nodes ? size * cost : 0);
    int cards = gp_milp_column(master->milp, covering->whole_nodes ? GP_CONTINUOUS : GP_INTEGER, 0,
                               stock->count, covering->whole_nodes ? 0 : cost);
    int row = gp_milp_row(master->milp, 0, INFINITY);
    gp_milp_add(master->milp, row, nodes, size);
    gp_milp_add(master->milp, row, cards, -1);
}

gp_node_master *gp_node_master_new(gp_ctx *ctx, const gp_covering *covering)
{
    gp_node_master master = {.ctx = ctx,
                             .covering = covering,
                             .milp = gp_milp_new(ctx, GP_MINIMISE),
                             .nodes = GP_NEW(ctx, int, covering->stock_count),
                             .card_costs = GP_NEW(ctx, double, covering->stock_count),
                             .worth = GP_NEW(ctx, double, covering->stock_count),
                             .pays_only_for_cards = !covering->objective_weight ||
                                                    covering->model->workload->objective == GP_COST,
                             .separates_tenants = true};
    if (!master.milp || !master.nodes || !master.card_costs || !master.worth)
        return NULL;
    for (int type = 0; type < covering->stock_count; type++)
        add_type(&master, type);
    return add_spread_rows(&master) ? gp_copy(ctx, &master, 1, sizeof master) : NULL;
}

/* What one tenant's jobs need, or all jobs' if tenants may share cards. */
typedef struct {
    double worth, cards;
} need;

static bool sum_needs(gp_ctx *ctx, const gp_node_master *master, const double *prices, need *needs)
{
    gp_covering costless = *master->covering;
    costless.objective_weight = 0;
    gp_coverer *coverer = gp_coverer_new(ctx, &costless);
    for (int job = 0; coverer && job < costless.job_count; job++) {
        need *own = &needs[master->separates_tenants ? costless.jobs[job].tenant : 0];
        gp_covering_price(&costless, job, prices);
        own->worth += gp_cheapest_cover(coverer, &costless, job).least * (1 - CUT_SLACK);
        own->cards =
            fmax(own->cards, gp_least_domains(&costless.model->workload->jobs[job], GP_DOMAIN_GPU));
    }
    return coverer;
}

/* Each tenant takes whole cards, so its need is rounded up. */
bool gp_node_master_add_cut(gp_node_master *master, const double *prices)
{
    const gp_covering *covering = master->covering;
    GP_SCRATCH(scratch, master->ctx->error);
    need *needs = GP_NEW(&scratch, need, covering->tenant_count), total = {0};
    double *worth = master->worth, most = 0, least = INFINITY;
    if (!needs || !sum_needs(&scratch, master, prices, needs))
        return false;
    for (int type = 0; type < covering->stock_count; type++)
        worth[type] = 0;
    for (int kind = 0; kind < covering->card_kind_count; kind++) {
        int type = covering->card_kinds[kind].type;
        worth[type] = fmax(worth[type], gp_card_worth(covering, kind, prices));
    }
    for (int type = 0; type < covering->stock_count; type++) {
        most = fmax(most, worth[type]);
        least = fmin(least, worth[type]);
    }
    for (const need *own = needs; own < needs + covering->tenant_count; own++) {
        double cards = fmax(own->cards, most ? ceil(own->worth / most) : 0);
        total.cards += cards;
        total.worth += fmax(own->worth, cards * least);
    }
    int card_row = gp_milp_row(master->milp, total.cards, INFINITY);
    int worth_row = gp_milp_row(master->milp, most ? total.worth / most : 0, INFINITY);
    for (int type = 0; type < covering->stock_count; type++) {
        int cards = column_of(type, GP_DOMAIN_GPU);
        gp_milp_add(master->milp, card_row, cards, 1);
        if (worth[type])
            gp_milp_add(master->milp, worth_row, cards, fmax(worth[type] / most, CUT_SLACK));
    }
    return true;
}

void gp_node_master_refute(gp_node_master *master, const int *nodes)
{
    int some = gp_milp_row(master->milp, 1, INFINITY);
    for (int type = 0; type < master->covering->stock_count; type++) {
        if (nodes[type] >= master->covering->stocks[type].nodes)
            continue;
        int more = gp_milp_binary(master->milp, 0), row = gp_milp_row(master->milp, 0, INFINITY);
        gp_milp_add(master->milp, some, more, 1);
        gp_milp_add(master->milp, row, column_of(type, GP_DOMAIN_NODE), 1);
        gp_milp_add(master->milp, row, more, -(nodes[type] + 1));
    }
}

void gp_node_master_exclude(gp_node_master *master, const int *nodes)
{
    gp_node_master_refute(master, nodes);
    master->has_guessed = true;
}

static void add_budget(gp_node_master *master, double cost_limit, const int *deployed)
{
    int budget = gp_milp_row(master->milp, -INFINITY, cost_limit);
    master->first_kept = gp_milp_column_count(master->milp);
    for (int type = 0; type < master->covering->stock_count; type++) {
        int size = gp_cards_per_node(&master->covering->model->workload->types[type]);
        int kept = gp_milp_column(master->milp, GP_CONTINUOUS, 0, deployed[type] * size, 0);
        int row = gp_milp_row(master->milp, 0, INFINITY);
        gp_milp_add(master->milp, row, column_of(type, GP_DOMAIN_GPU), 1);
        gp_milp_add(master->milp, row, kept, -1);
        gp_milp_add(master->milp, budget, column_of(type, GP_DOMAIN_NODE),
                    size * master->card_costs[type]);
    }
}

void gp_node_master_spend(gp_node_master *master, double cost_limit, const int *deployed,
                          double bonus)
{
    if (!master->first_kept)
        add_budget(master, cost_limit, deployed);
    master->has_guessed = true;
    for (int type = 0; type < master->covering->stock_count; type++) {
        gp_milp_set_objective(master->milp, column_of(type, GP_DOMAIN_NODE), 0);
        gp_milp_set_objective(master->milp, column_of(type, GP_DOMAIN_GPU), -master->worth[type]);
        gp_milp_set_objective(master->milp, master->first_kept + type,
                              -bonus * master->card_costs[type]);
    }
}

bool gp_node_master_solve(gp_node_master *master, gp_node_proposal *proposal)
{
    const gp_solve_options exactly = {0};
    gp_milp_result solved;
    if (!gp_milp_solve(master->milp, &exactly, &(gp_milp_search){.node_limit = NODE_LIMIT},
                       &solved))
        return false;
    *proposal = (gp_node_proposal){solved.columns ? master->nodes : NULL, solved.value, -INFINITY};
    if (!master->has_guessed && solved.outcome == GP_MILP_INFEASIBLE)
        proposal->bound = INFINITY;
    else if (!master->has_guessed && master->pays_only_for_cards)
        proposal->bound = solved.bound;
    for (int type = 0; solved.columns && type < master->covering->stock_count; type++) {
        bool is_free = !master->card_costs[type];
        master->nodes[type] = is_free ? master->covering->stocks[type].nodes
                                      : (int)solved.columns[column_of(type, GP_DOMAIN_NODE)];
    }
    return true;
}
