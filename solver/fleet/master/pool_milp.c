#include "solver/fleet/master/pool_milp.h"

#include "solver/fleet/master/cluster_rows.h"
#include "solver/fleet/master/job_cover.h"

/* What a node costs however small the programme is, in columns. */
#define NODE_OVERHEAD 300

typedef struct {
    int first_row; /* the covering's rows follow */
    int intact;    /* the column of a running card that keeps its layout */
    int order_row; /* holds it to no more load than the pool before; -1 if they differ */
} pool_rows;

typedef struct {
    gp_ctx *ctx;
    const gp_pool_milp *programme;
    gp_milp *milp;
    pool_rows *pools;
    int cost_row;
    double cost_weight;
    gp_master_solution choices; /* every pick and cut, with its column in place of its count */
} builder;

/* What a plan must cost beyond the bound if it uses the candidate. */
static double excess(const gp_pool_milp *programme, int job, const gp_candidate *candidate,
                     double unit_cost)
{
    const gp_covering *covering = programme->covering;
    double demand = covering->jobs[job].demand, taken = fmin(demand, candidate->capacity);
    double alone = candidate->price + gp_candidate_cost(covering, candidate, 0);
    /* Where rate has a cost, a replica need not run full. */
    double rest = covering->jobs[job].single ? 0 : (demand - taken) * unit_cost;
    return alone + rest - programme->relaxation->least[job];
}

static bool may_help(const gp_pool_milp *programme, int job, const gp_candidate *candidate,
                     double unit_cost)
{
    double allowed = programme->cost_limit - programme->relaxation->bound;
    return excess(programme, job, candidate, unit_cost) <=
           allowed + 1e-7 * fabs(programme->cost_limit);
}

/* How many pools the candidate takes from this one on; 0 if it cannot start there. The cards of a
 * node are alike, so nothing is lost by giving a replica consecutive ones. */
static int pools_taken(const gp_pool_milp *programme, int first, const gp_candidate *candidate)
{
    int type = gp_candidate_type(programme->covering, candidate);
    int count = programme->by_card ? gp_setting_gpus(candidate->setting) : 1;
    if (first + count > programme->pool_count)
        return 0;
    const gp_milp_pool *from = &programme->pools[first], *to = from + count - 1;
    bool has_nodes = programme->covering->model->workload->types[type].per_node > 0;
    return from->type == type && to->type == type && (!has_nodes || from->node == to->node) ? count
                                                                                            : 0;
}

static double count_columns(const gp_pool_milp *programme)
{
    const gp_covering *covering = programme->covering;
    double columns = 0;
    for (int job = 0; job < covering->job_count && columns <= programme->column_limit; job++) {
        double unit_cost = gp_best_unit_cost(covering, job);
        for (int i = 0; covering->jobs[job].demand && i < covering->jobs[job].count; i++) {
            const gp_candidate *candidate = &covering->jobs[job].candidates[i];
            for (int s = 0;
                 s < programme->pool_count && may_help(programme, job, candidate, unit_cost); s++)
                columns += pools_taken(programme, s, candidate) > 0;
        }
    }
    return columns;
}

static int add_column(builder *build, gp_column_kind kind, double most, double cost, double changes)
{
    double objective = build->cost_weight * cost + (build->programme->fewest_changes ? changes : 0);
    int column = gp_milp_column(build->milp, kind, 0, most, objective);
    if (cost)
        gp_milp_add(build->milp, build->cost_row, column, cost);
    return column;
}

static bool add_cut(builder *build, gp_layout_count cut, int total_row, double changes)
{
    const gp_covering *covering = build->programme->covering;
    gp_layout_count *choice =
        GP_APPEND(build->ctx, build->choices.layouts, build->choices.layout_count);
    if (!choice)
        return false;
    *choice = cut;
    choice->count = add_column(build, GP_INTEGER, cut.count, 0, changes);
    gp_milp_add(build->milp, total_row, choice->count, 1);
    gp_row_term terms[GP_MAX_TERMS];
    for (int i = gp_layout_supplies(covering, cut.card_kind, cut.layout, terms) - 1; i >= 0; i--)
        gp_milp_add(build->milp, build->pools[cut.pool].first_row + terms[i].row, choice->count,
                    -terms[i].amount);
    return true;
}

/* The cost lies on a column that counts the kind's cards, which is the best one to branch on. */
static bool add_card_kind(builder *build, int s, int kind, int stock_row)
{
    const gp_covering *covering = build->programme->covering;
    const gp_milp_pool *pool = &build->programme->pools[s];
    const gp_layouts *layouts = covering->card_kinds[kind].layouts;
    int total_row = gp_milp_row(build->milp, 0, 0);
    double cost = covering->whole_nodes ? 0 : gp_card_cost(covering, kind);
    int total = add_column(build, GP_INTEGER, pool->count, cost, 0);
    gp_milp_add(build->milp, total_row, total, -1);
    gp_milp_add(build->milp, stock_row, total, 1);
    if (pool->running && pool->running->card_kind == kind) {
        build->pools[s].intact = gp_milp_column_count(build->milp);
        if (!add_cut(build, (gp_layout_count){s, kind, pool->running->layout, 1}, total_row,
                     gp_kind_is_placed(covering, kind) ? -GP_DRAIN_CHANGES : 0))
            return false;
        if (!gp_kind_is_placed(covering, kind))
            return true;
    }
    for (int i = 0; i < layouts->full_count; i++)
        if (!add_cut(build, (gp_layout_count){s, kind, layouts->full[i], pool->count}, total_row,
                     0))
            return false;
    return true;
}

static bool add_pool(builder *build, int s)
{
    const gp_covering *covering = build->programme->covering;
    const gp_milp_pool *pool = &build->programme->pools[s];
    bool has_nodes = covering->model->workload->types[pool->type].per_node > 1;
    bool twin = s && pool->type == pool[-1].type && pool->count == pool[-1].count &&
                !pool->running && !pool[-1].running && (!has_nodes || pool->node == pool[-1].node);
    build->pools[s].order_row = twin ? gp_milp_row(build->milp, -INFINITY, 0) : -1;
    build->pools[s].first_row = gp_milp_row_count(build->milp);
    for (int row = 0; row < covering->row_count; row++)
        gp_milp_row(build->milp, -INFINITY, 0);
    const gp_stock *stock = &covering->stocks[pool->type];
    int stock_row =
        gp_milp_row(build->milp, pool->count == stock->count ? stock->least : 0, pool->count);
    for (int kind = 0; kind < covering->card_kind_count; kind++)
        if (covering->card_kinds[kind].type == pool->type &&
            !add_card_kind(build, s, kind, stock_row))
            return false;
    return true;
}

/* A running replica that stays saves both a stop and a start. */
static void add_keeping(builder *build, gp_candidate_pick pick, int column)
{
    const gp_deployed_card *card = build->programme->pools[pick.pool].running;
    int running = 0;
    for (int i = 0; card && i < card->replica_count; i++)
        running += card->replicas[i].candidate == pick.candidate;
    if (!running)
        return;
    int kept = add_column(build, GP_CONTINUOUS, running, 0, -2);
    int chosen = gp_milp_row(build->milp, -INFINITY, 0);
    gp_milp_add(build->milp, chosen, kept, 1);
    gp_milp_add(build->milp, chosen, column, -1);
    int undrained = gp_milp_row(build->milp, -INFINITY, 0);
    gp_milp_add(build->milp, undrained, kept, 1);
    gp_milp_add(build->milp, undrained, build->pools[pick.pool].intact, -running);
}

/* A job's first row holds the fractions of its demand that are served. Its second says that the
 * job pays at least what its cheapest cover does, which lifts the programme to the bound. */
static void add_service(builder *build, gp_candidate_pick pick, int column, int job_row)
{
    const gp_covering *covering = build->programme->covering;
    double demand = covering->jobs[pick.job].demand,
           fraction = fmin(1, pick.candidate->capacity / demand);
    double cost_of_all = covering->objective_weight * pick.candidate->cost_per_rate * demand;
    /* A price that is only rounding error would wreck GLPK's scaling. Raising it is safe. */
    double least = build->programme->relaxation->least[pick.job];
    if (!covering->jobs[pick.job].single && least > 0 && pick.candidate->price > 0)
        gp_milp_add(build->milp, job_row + 1, column, fmax(pick.candidate->price, 1e-4 * least));
    if (!cost_of_all) {
        gp_milp_add(build->milp, job_row, column, fraction);
        return;
    }
    int served = add_column(build, GP_CONTINUOUS, 1, cost_of_all, 0);
    int within = gp_milp_row(build->milp, -INFINITY, 0);
    gp_milp_add(build->milp, within, served, 1);
    gp_milp_add(build->milp, within, column, -fraction);
    gp_milp_add(build->milp, job_row, served, 1);
    gp_milp_add(build->milp, job_row + 1, served, cost_of_all);
}

static void add_use_of_pool(builder *build, int s, const gp_candidate *candidate, int column,
                            double part)
{
    const pool_rows *pool = &build->pools[s];
    gp_row_term terms[GP_MAX_TERMS];
    for (int i = gp_candidate_uses(build->programme->covering, candidate, terms) - 1; i >= 0; i--)
        gp_milp_add(build->milp, pool->first_row + terms[i].row, column, part * terms[i].amount);
    if (pool->order_row >= 0)
        gp_milp_add(build->milp, pool->order_row, column, part * candidate->footprint);
    if (s + 1 < build->programme->pool_count && pool[1].order_row >= 0)
        gp_milp_add(build->milp, pool[1].order_row, column, -part * candidate->footprint);
}

static bool add_pick(builder *build, gp_candidate_pick pick, int job_row)
{
    const gp_covering *covering = build->programme->covering;
    gp_candidate_pick *choice =
        GP_APPEND(build->ctx, build->choices.picks, build->choices.pick_count);
    if (!choice)
        return false;
    double most = gp_most_replicas(covering, pick.job, pick.candidate);
    /* Keeping a replica that is not needed changes less than stopping it. */
    const gp_deployed_card *running = build->programme->pools[pick.pool].running;
    if (running && !covering->jobs[pick.job].single)
        most = fmax(most, running->replica_count);
    int column =
        add_column(build, GP_INTEGER, most, gp_candidate_cost(covering, pick.candidate, 0), 1);
    *choice = pick;
    choice->count = column;

    int pools = pools_taken(build->programme, pick.pool, pick.candidate);
    for (int s = pick.pool; s < pick.pool + pools; s++)
        add_use_of_pool(build, s, pick.candidate, column, 1.0 / pools);
    add_service(build, pick, column, job_row);
    add_keeping(build, pick, column);
    return true;
}

static bool add_job(builder *build, int job)
{
    const gp_pool_milp *programme = build->programme;
    const gp_covering *covering = programme->covering;
    const gp_demand_row *wanted = &covering->jobs[job];
    int job_row = gp_milp_row(build->milp, 1, wanted->single ? 1 : INFINITY);
    gp_milp_row(build->milp,
                wanted->single ? -INFINITY : programme->relaxation->least[job] * (1 - 1e-7),
                INFINITY);
    double unit_cost = gp_best_unit_cost(covering, job);
    for (const gp_candidate *candidate = wanted->candidates;
         candidate < wanted->candidates + wanted->count; candidate++) {
        for (int s = 0; s < programme->pool_count && may_help(programme, job, candidate, unit_cost);
             s++)
            if (pools_taken(programme, s, candidate) &&
                !add_pick(build, (gp_candidate_pick){s, job, 0, candidate}, job_row))
                return false;
    }
    return true;
}

static bool read_solution(gp_ctx *ctx, const gp_master_solution *choices, const double *columns,
                          gp_master_solution *solution)
{
    *solution = *choices;
    solution->picks =
        gp_copy(ctx, choices->picks, (size_t)choices->pick_count, sizeof(gp_candidate_pick));
    solution->layouts =
        gp_copy(ctx, choices->layouts, (size_t)choices->layout_count, sizeof(gp_layout_count));
    if (!solution->picks || !solution->layouts)
        return false;
    for (int i = 0; i < choices->pick_count; i++)
        solution->picks[i].count = (int)fmin(columns[choices->picks[i].count], GP_MAX_FLEET + 1);
    for (int i = 0; i < choices->layout_count; i++)
        solution->layouts[i].count = (int)columns[choices->layouts[i].count];
    return true;
}

/* Where the packing may put the solution's cards. */
static bool read_nodes(gp_ctx *ctx, const gp_pool_milp *programme, const int *node_columns,
                       const double *columns, gp_master_solution *solution)
{
    if (!programme->by_card && !programme->covering->whole_nodes)
        return true;
    int *nodes = GP_NEW(ctx, int, programme->pool_count);
    for (int s = 0; nodes && s < programme->pool_count; s++)
        nodes[s] = programme->by_card ? programme->pools[s].node : (int)columns[node_columns[s]];
    if (programme->by_card)
        solution->pool_nodes = nodes;
    else
        solution->node_limits = nodes;
    return nodes;
}

bool gp_pool_milp_solve(gp_ctx *ctx, const gp_pool_milp *programme, const gp_solve_options *options,
                        gp_pool_milp_result *result)
{
    *result = (gp_pool_milp_result){.outcome = GP_MILP_UNDECIDED, .bound = -INFINITY};
    if (count_columns(programme) > programme->column_limit || gp_search_must_end(options))
        return true;
    GP_SCRATCH(scratch, ctx->error);
    builder build = {.ctx = &scratch,
                     .programme = programme,
                     .milp = gp_milp_new(&scratch, GP_MINIMISE),
                     .pools = GP_NEW(&scratch, pool_rows, programme->pool_count),
                     .cost_weight = 1};
    if (!build.milp || !build.pools)
        return false;
    /* Among plans that change equally little, the cheapest wins. */
    if (programme->fewest_changes)
        build.cost_weight = 0.4 / (fabs(programme->relaxation->bound) + 1e-9);
    build.cost_row = gp_milp_row(build.milp, -INFINITY, programme->cost_limit);
    for (int s = 0; s < programme->pool_count; s++)
        if (!add_pool(&build, s))
            return false;
    for (int job = 0; job < programme->covering->job_count; job++)
        if (programme->covering->jobs[job].demand && !add_job(&build, job))
            return false;
    gp_cluster_rows cluster = {0};
    if (gp_covers_cluster(programme->covering) &&
        !gp_add_cluster_rows(&scratch, programme, build.milp, &build.choices, build.cost_row,
                             &cluster))
        return false;

    double nodes = ceil(programme->work_limit / (NODE_OVERHEAD + gp_milp_column_count(build.milp)));
    gp_milp_result solved;
    if (!gp_milp_solve(build.milp, options, &(gp_milp_search){.node_limit = (int)nodes}, &solved))
        return false;
    result->outcome = solved.outcome;
    if (!cluster.cuts_off_plans)
        result->bound = solved.outcome == GP_MILP_INFEASIBLE ? INFINITY : solved.bound;
    return !solved.columns ||
           (read_solution(ctx, &build.choices, solved.columns, &result->solution) &&
            (!cluster.node_columns ||
             read_nodes(ctx, programme, cluster.node_columns, solved.columns, &result->solution)));
}
