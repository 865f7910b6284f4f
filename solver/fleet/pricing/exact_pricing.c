#include "solver/fleet/pricing/exact_pricing.h"

#include "solver/fleet/pricing/branching.h"

/* Where a card has one clock, a root has this many points of the grid, which limits its memory. */
#define POINTS_PER_ROOT 4
#define MOST_DEPTH 250
/* As a fraction of the clearance: no dual is raised for less. */
#define SLIGHT_EXCESS 0.2
/* A solution is rounded if its best branch would take less than this part of its profit. */
#define WORTH_ROUNDING 0.5
/* For each such part of its work that a search overruns, its tolerance grows by the second. */
#define OVERTIME_STEP 0.05
#define OVERTIME_RISE 0.1
/* A search that can no longer prove enough still finds columns, for this part of its work. */
#define FUTILE_PART 0.15
/* The cache has so many slots for each place of a root, and at most so many: 50 MB. */
#define SLOTS_PER_PLACE 4
#define MOST_SLOTS 600000
/* Measured costs, in nanoseconds. */
enum { LISTING_WORK = 25, NODE_WORK = 3000 };

typedef struct {
    gp_pricing_node node;
    int room; /* of its storage */
} tree_level;

struct gp_exact_pricer {
    gp_ctx *ctx;
    gp_column_search *search;
    const gp_solve_options *options;
    gp_node_bounder bounder;
    int estimate_room;
    tree_level levels[MOST_DEPTH];
    gp_job_share shares[GP_GUB_MOST_COLUMNS];
    gp_served_part parts[GP_GUB_MOST_COLUMNS];
    double weights[GP_GUB_MOST_COLUMNS]; /* of each part, in raising duals */

    gp_pricing_request request;
    double dual_rise;
    double work_before; /* the search's */
    double overtime;
    bool is_cut_short;
};

gp_exact_pricer *gp_exact_pricer_new(gp_ctx *ctx, gp_column_search *search, double scale,
                                     const gp_solve_options *options)
{
    gp_exact_pricer *self = GP_NEW(ctx, gp_exact_pricer, 1);
    if (!self)
        return NULL;
    self->ctx = ctx;
    self->search = search;
    self->options = options;
    return gp_node_bounder_make(ctx, search->pool, scale, &self->bounder) ? self : NULL;
}

static double work_done(const gp_exact_pricer *self)
{
    return self->bounder.pricer.work + self->search->evaluator.work - self->work_before;
}

static gp_pricing_node *node_with_room(gp_exact_pricer *self, int depth, int places)
{
    tree_level *level = &self->levels[depth];
    gp_pricing_node *node = &level->node;
    int jobs = self->search->pool->inventory->model->workload->job_count;
    if (!node->jobs && !((node->jobs = GP_NEW(self->ctx, gp_open_places, jobs)) &&
                         (node->columns = GP_NEW(self->ctx, gp_node_column, GP_GUB_MOST_COLUMNS))))
        return NULL;
    if (places < level->room)
        return node;
    if (node->storage)
        gp_free_early(self->ctx, node->storage);
    level->room = places + places / 4 + 1;
    return (node->storage = GP_NEW(self->ctx, int, level->room)) ? node : NULL;
}

/* Lists the relaxation's solution as shares and as parts, and gives their number. */
static int read_solution(gp_exact_pricer *self, const gp_pricing_node *node, int *type)
{
    const gp_pricer *pricer = &self->bounder.pricer;
    double largest = -1;
    int count = 0;
    for (const gp_node_column *at = node->columns; at < node->columns + node->column_count; at++) {
        if (at->job == GP_CARD_CHOICE && at->fraction > largest) {
            largest = at->fraction;
            *type = pricer->family->types[at->index];
        }
        if (at->job < 0 || at->fraction <= 0)
            continue;
        self->parts[count] = (gp_served_part){at->job, (float)at->fraction};
        /* Whole and large partitions take most of any rise in the duals. */
        self->weights[count] =
            at->fraction * at->fraction * sqrt(self->bounder.estimates[at->index].units);
        self->shares[count++] = gp_share_of(pricer, at->job, &self->bounder.estimates[at->index],
                                            at->end, at->fraction);
    }
    return largest < 0 ? 0 : count;
}

/* Takes so much from the profit of the solution that was just read. Paying its jobs more costs the
 * bound that once, while a higher cutoff costs it for every card. Either leaves closed nodes
 * closed. */
static void raise_duals(gp_exact_pricer *self, int count, double profit)
{
    double *payments = self->search->pool->duals, sum = 0, squares = 0;
    for (int i = 0; i < count; i++) {
        double weight = self->weights[i];
        sum += weight;
        squares += weight * self->parts[i].part;
    }
    if (!(sum < squares * self->request.cards)) {
        self->bounder.cutoff += profit;
        self->dual_rise += profit * self->request.cards;
        return;
    }
    for (int i = 0; i < count; i++)
        payments[self->parts[i].job] += profit * self->weights[i] / squares;
    self->dual_rise += profit * sum / squares;
}

/* For a node that no branch would lower. */
static bool add_relaxed_column(gp_exact_pricer *self, const gp_pricing_node *node, double optimism,
                               int type, int count)
{
    gp_column_pool *pool = self->search->pool;
    double score = node->value + self->bounder.cutoff + gp_card_price(pool, type);
    for (int i = 0; i < count; i++)
        score += self->parts[i].part * pool->duals[self->parts[i].job];
    return !count || gp_columns_add_relaxed(pool, type, score, optimism, self->parts, count);
}

/* A limit that is barely missed looks slight, and yet can be all that a large profit rests on. */
static bool is_slight(const gp_exact_pricer *self, const gp_pricing_node *node,
                      const gp_branch *branch)
{
    double clearance = self->request.clearance;
    double trust = pow(clearance / (clearance + fmax(node->value, 0)), 3);
    return branch->optimism <= GP_SLIGHT_OPTIMISM * clearance * trust;
}

/* A search that has run out of work raises its cutoff, so that it still ends with a proof. */
static void keep_to_limits(gp_exact_pricer *self)
{
    const gp_pricing_request *request = &self->request;
    self->is_cut_short |= gp_search_must_end(self->options);
    while (work_done(self) > request->work + self->overtime) {
        double rise = OVERTIME_RISE * (request->clearance + self->bounder.cutoff - request->cutoff);
        self->bounder.cutoff += rise;
        self->dual_rise += rise * request->cards;
        self->overtime += OVERTIME_STEP * request->work;
    }
    self->is_cut_short |=
        self->dual_rise > request->most_rise && work_done(self) > FUTILE_PART * request->work;
}

/* Bounds the node until it is closed or has a branch. A solution that is nearly a configuration is
 * rounded, and if that comes too near the cutoff, its jobs' duals are raised. */
static bool bound_and_round(gp_exact_pricer *self, gp_pricing_node *node, bool is_deepest,
                            gp_branch *branch)
{
    gp_node_bounder *bounder = &self->bounder;
    double clearance = self->request.clearance;
    for (;;) {
        keep_to_limits(self);
        if (self->is_cut_short)
            return true;
        bounder->pricer.work += NODE_WORK;
        if (!gp_bound_node(bounder, node))
            return false;
        if (node->bound <= 0)
            return true;
        *branch = gp_choose_branch(bounder, node);
        bool is_leaf = is_deepest || is_slight(self, node, branch);
        if (!is_leaf && branch->optimism > WORTH_ROUNDING * (node->value + clearance))
            return true;
        int type = 0, count = read_solution(self, node, &type);
        double profit = -INFINITY;
        if (count && !gp_offer_shares(self->search, type, self->shares, count, &profit))
            return false;
        double excess = fmin(profit - bounder->cutoff, node->value) + clearance;
        if (excess > SLIGHT_EXCESS * clearance) {
            raise_duals(self, count, excess);
        } else if (is_leaf) {
            if (!add_relaxed_column(self, node, branch->optimism, type, count))
                return false;
            raise_duals(self, node->value > 0 ? count : 0, fmax(node->value, 0) + 0.5 * clearance);
        } else {
            return true;
        }
    }
}

static bool explore(gp_exact_pricer *self, int depth)
{
    gp_node_bounder *bounder = &self->bounder;
    gp_pricing_node *node = &self->levels[depth].node;
    gp_branch branch = {0};
    if (!bound_and_round(self, node, depth + 1 == MOST_DEPTH, &branch))
        return false;
    if (self->is_cut_short || node->bound <= 0)
        return true;
    int places = 0;
    for (int i = 0; i < node->job_count; i++)
        places += node->jobs[i].count;
    double bound = node->bound + bounder->cutoff;
    for (int side = 0; side < 2 && bound > bounder->cutoff; side++) {
        gp_pricing_node *child = node_with_room(self, depth + 1, places);
        int trail_count = bounder->trail_count;
        if (!child ||
            (gp_make_child(bounder, node, branch, side == 0, GP_ROOT_VERSION + depth + 1, child) &&
             !explore(self, depth + 1)))
            return false;
        if (child->version != node->version)
            gp_undo_trail(bounder, trail_count);
    }
    return true;
}

static bool make_room_for_estimates(gp_exact_pricer *self, int count)
{
    gp_node_bounder *bounder = &self->bounder;
    if (count <= self->estimate_room)
        return true;
    if (bounder->estimates) {
        gp_free_early(self->ctx, bounder->estimates);
        gp_free_early(self->ctx, bounder->profits);
        gp_free_early(self->ctx, bounder->pricer.samples);
    }
    self->estimate_room = count;
    return (bounder->estimates = GP_NEW(self->ctx, gp_place_estimate, count)) &&
           (bounder->profits = GP_NEW(self->ctx, float, count)) &&
           gp_cache_predictions(self->ctx, (int)fmin((double)SLOTS_PER_PLACE * count, MOST_SLOTS),
                                &bounder->pricer);
}

static void list_job_places(gp_exact_pricer *self, int job, gp_pricing_node *root, int *listed)
{
    gp_node_bounder *bounder = &self->bounder;
    gp_pricer *pricer = &bounder->pricer;
    gp_open_places open = {job, 0, root->storage + *listed};
    for (int point = root->card_class.first_point; point <= gp_last_place(pricer); point++) {
        for (int setting = 0; setting < pricer->family->tables[job].count; setting++) {
            gp_place_estimate estimate =
                gp_estimate_alone(pricer, job, (gp_table_place){setting, point}, point);
            if (isinf(estimate.score[0]))
                continue;
            double fit = (double)pricer->budget / estimate.units;
            bounder->may_bind[GP_MEMORY] |= fit * estimate.memory > 1;
            bounder->may_bind[GP_CLIENTS] |= fit * estimate.clients > pricer->most_clients;
            bounder->estimates[*listed] = estimate;
            open.places[open.count++] = (*listed)++;
        }
        pricer->work += LISTING_WORK * (double)pricer->family->tables[job].count;
    }
    bounder->has_services |= pricer->inventory->model->workload->jobs[job].rate > 0;
    if (open.count)
        root->jobs[root->job_count++] = open;
}

/* Tenants share no card, so each has roots of its own. */
static bool explore_root(gp_exact_pricer *self, const gp_card_class *card_class, int tenant)
{
    gp_node_bounder *bounder = &self->bounder;
    const gp_inventory *inventory = bounder->pool->inventory;
    int jobs = inventory->model->workload->job_count, places = 0, listed = 0;
    gp_pricer_set_class(&bounder->pricer, card_class);
    int points = gp_last_place(&bounder->pricer) - card_class->first_point + 1;
    for (int job = 0; job < jobs; job++)
        if (inventory->tenants[job] == tenant)
            places += points * bounder->pricer.family->tables[job].count;
    gp_pricing_node *root = node_with_room(self, 0, places);
    if (!root || !make_room_for_estimates(self, places))
        return false;
    root->card_class = *card_class;
    root->version = GP_ROOT_VERSION;
    root->job_count = root->column_count = 0;
    bounder->has_services = false;
    bounder->pricer.work += 2.0 * jobs;
    for (int supply = 0; supply < GP_SUPPLIES; supply++)
        bounder->may_bind[supply] = supply != GP_MEMORY && supply != GP_CLIENTS;
    for (int job = 0; job < jobs; job++)
        if (inventory->tenants[job] == tenant)
            list_job_places(self, job, root, &listed);
    return explore(self, 0);
}

static bool explore_family(gp_exact_pricer *self, int index)
{
    const gp_inventory *inventory = self->bounder.pool->inventory;
    const gp_family *family = &inventory->families[index];
    gp_card_class card_class = gp_whole_class(inventory, index);
    do {
        if (family->one_clock)
            card_class.first_point = gp_max(card_class.last_point - POINTS_PER_ROOT + 1, 0);
        for (int tenant = 0; tenant < inventory->tenant_count && !self->is_cut_short; tenant++)
            if (!explore_root(self, &card_class, tenant))
                return false;
        card_class.last_point = card_class.first_point - !family->continuous;
    } while (card_class.first_point > 0);
    return true;
}

bool gp_price_cards_exactly(gp_ctx *ctx, gp_exact_pricer *self, gp_pricing_request request,
                            gp_pricing_result *result)
{
    gp_node_bounder *bounder = &self->bounder;
    self->request = request;
    self->dual_rise = self->overtime = bounder->pricer.work = 0;
    self->work_before = self->search->evaluator.work;
    /* Comparisons with NAN would close every node. */
    self->is_cut_short = !isfinite(request.cutoff);
    for (int row = 0; row <= gp_count_row(bounder->pool); row++)
        self->is_cut_short |= !isfinite(bounder->pool->duals[row]);
    bounder->pricer.goal = bounder->pool->goal;
    bounder->cutoff = request.cutoff;
    for (int family = 0; family < bounder->pool->inventory->family_count; family++)
        if (!explore_family(self, family))
            return false;
    *result = (gp_pricing_result){.dual_rise = self->dual_rise, .work = work_done(self)};
    return self->is_cut_short ||
           gp_prices_of(ctx, bounder->pool, bounder->cutoff + GP_PROFIT_ROUNDING * bounder->scale,
                        &result->proof);
}
