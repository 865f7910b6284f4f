#include "solver/fleet/pricing/node_bound.h"

#include <assert.h>
#include <stdlib.h>

static_assert((int)GP_SUPPLIES <= (int)GP_GUB_MOST_ROWS, "each supply may need a row");

/* In cards' scores. A job whose best place loses less than the first enters the relaxation, and a
 * column that loses less than the second is passed on to the node's children. */
#define WORTH_ENTERING 0.01
#define WORTH_PASSING_ON 0.01
#define OVERUSE_PENALTY 1000
/* A node is left open once its relaxation reaches this part of its bound. */
#define NEAR_BOUND 0.3
#define MOST_ENTRANTS 24
#define MOST_SCANS 30
/* Stands for no limit, where other types of the family have one. */
#define AMPLE_SUPPLY 1e4
/* Measured costs, in nanoseconds. */
enum { PLACE_WORK = 7, JOB_WORK = 15, COLUMN_WORK = 50, SCAN_WORK = 1000, MEMBER_WORK = 150 };

struct gp_job_state {
    double best; /* its term of the bound, in the last scan */
    int group;   /* in the relaxation; -1 if it has no column there */
    long node;   /* the last in which it was open; the next two are for that */
    bool is_required;
};

struct gp_member_state {
    bool belongs;
    gp_amounts supply;
    double score; /* less its price and the cutoff */
};

struct gp_entrant {
    double profit;
    gp_node_column column;
};

typedef struct {
    gp_node_bounder *bounder;
    gp_pricing_node *node;
    int supplies[GP_SUPPLIES]; /* of each row */
    int row_count;
    int entrant_count;
    int card_group, idle_group;
} node_solver;

bool gp_node_bounder_make(gp_ctx *ctx, const gp_column_pool *pool, double scale,
                          gp_node_bounder *bounder)
{
    const gp_workload *workload = pool->inventory->model->workload;
    *bounder = (gp_node_bounder){ctx, pool, .scale = scale};
    if (!gp_pricer_make(ctx, pool->inventory, &bounder->pricer))
        return false;
    return (bounder->lp = GP_NEW(ctx, gp_gub_programme, 1)) &&
           (bounder->states = GP_NEW(ctx, struct gp_job_state, workload->job_count)) &&
           (bounder->members = GP_NEW(ctx, struct gp_member_state, workload->type_count)) &&
           (bounder->entrants = GP_NEW(ctx, struct gp_entrant, workload->job_count + 1));
}

void gp_undo_trail(gp_node_bounder *bounder, int count)
{
    while (bounder->trail_count > count) {
        const gp_saved_estimate *saved = &bounder->trail[--bounder->trail_count];
        bounder->estimates[saved->place] = saved->estimate;
    }
}

static const gp_job *limits_of(const node_solver *self, int job)
{
    return &self->bounder->pool->inventory->model->workload->jobs[job];
}

/* A partition whose own pressure is too high cannot be in the class. */
static bool is_within_class(const node_solver *self, int job, const gp_place_estimate *estimate)
{
    if (limits_of(self, job)->rate && !self->bounder->pool->inventory->model->limits_tails)
        return true;
    for (int r = 0; r < GP_RESOURCE_COUNT; r++)
        if (estimate->pressure[r] > self->node->card_class.high.on[r] * estimate->replicas)
            return false;
    return true;
}

/* Estimates a place for this node, unless that is done, and gives its profit after the job's
 * payment. It may be loose if that is no more than `rival`. */
static bool refine(node_solver *self, int job, double rival, struct gp_entrant *entrant)
{
    gp_node_bounder *bounder = self->bounder;
    int place = entrant->column.index, version = self->node->version;
    gp_place_estimate *estimate = &bounder->estimates[place];
    double payment = bounder->pool->duals[job];
    if (estimate->version != version) {
        if (version != GP_ROOT_VERSION) {
            gp_saved_estimate *saved = GP_PUSH(bounder->ctx, bounder->trail, bounder->trail_count);
            if (!saved)
                return false;
            *saved = (gp_saved_estimate){*estimate, place};
        }
        bool is_tight = gp_estimate_contended(&bounder->pricer, job, rival + payment, estimate);
        estimate->version = is_tight ? (uint16_t)version : 0;
    }
    entrant->profit = is_within_class(self, job, estimate)
                          ? gp_profit_of(&bounder->pricer, estimate, &entrant->column.end) - payment
                          : -INFINITY;
    return true;
}

/* Sets the job's term of the bound, and writes its places' profits. Old estimates are optimistic,
 * so only those that beat the best so far need to be made again. */
static bool scan_job(node_solver *self, const gp_open_places *open, float *profits)
{
    gp_node_bounder *bounder = self->bounder;
    double payment = bounder->pool->duals[open->job], highest = -INFINITY;
    double floor = open->is_required ? -INFINITY : 0;
    double worth_entering = floor - WORTH_ENTERING * bounder->scale;
    int top = 0;
    for (int i = 0, end; i < open->count; i++) {
        double profit =
            gp_profit_of(&bounder->pricer, &bounder->estimates[open->places[i]], &end) - payment;
        profits[i] = (float)profit;
        top = profit > highest ? i : top;
        highest = profit > highest ? profit : highest;
    }
    bounder->pricer.work += JOB_WORK + PLACE_WORK * (double)open->count;
    struct gp_entrant best = {worth_entering};
    double rival = worth_entering;
    for (int turn = 0; turn < open->count && highest > rival; turn++) {
        int i = top + turn < open->count ? top + turn : top + turn - open->count;
        struct gp_entrant next = {.column = {open->job, open->places[i]}};
        if (profits[i] <= rival)
            continue;
        if (!refine(self, open->job, rival, &next))
            return false;
        profits[i] = (float)next.profit;
        best = next.profit > best.profit ? next : best;
        rival = fmax(best.profit, floor);
    }
    bounder->states[open->job].best = fmax(best.profit, floor);
    if (best.profit > worth_entering)
        bounder->entrants[self->entrant_count++] = best;
    return true;
}

/* A card can be filled with idle partitions of this size. */
static double idle_count(const gp_pricer *pricer, int units)
{
    return (double)pricer->budget / units;
}

/* A limit of at least so many large partitions can make their price negative, so that idle ones
 * would profit. The smallest that counts as large profits most. */
static double scan_idle_partitions(const node_solver *self)
{
    const gp_pricer *pricer = &self->bounder->pricer;
    const gp_card_class *card_class = &self->node->card_class;
    double best = 0;
    for (int i = 0; i < card_class->count_limit_count && self->bounder->has_services; i++) {
        int units = card_class->count_limits[i].above_units + 1;
        best = fmax(best, -pricer->unit_prices[units] * idle_count(pricer, units));
    }
    return best;
}

static double scan_members(const node_solver *self, int *best_member)
{
    const gp_card_class *card_class = &self->node->card_class;
    double best = -INFINITY;
    for (int i = card_class->first_member; i <= card_class->last_member; i++) {
        const struct gp_member_state *member = &self->bounder->members[i];
        if (!member->belongs)
            continue;
        double profit = member->score + gp_price_of(&self->node->prices, &member->supply);
        *best_member = profit > best ? i : *best_member;
        best = fmax(best, profit);
    }
    return best;
}

/* Reduced-cost fixing: a place that loses the whole bound is closed, and a job whose absence would
 * is required. A service may have just one replica at a place. Its loss is then linear in its load,
 * from the price of its units when idle to its part of the job's loss when full. */
static void close_places(node_solver *self, double bound)
{
    gp_node_bounder *bounder = self->bounder;
    gp_pricing_node *node = self->node;
    const float *profits = bounder->profits;
    int *storage = node->storage, kept_jobs = 0;
    bound += GP_PROFIT_ROUNDING * bounder->scale;
    for (const gp_open_places *open = node->jobs; open < node->jobs + node->job_count; open++) {
        double best = bounder->states[open->job].best;
        bool is_service = limits_of(self, open->job)->rate;
        gp_open_places kept = {open->job, 0, storage, open->is_required};
        for (int i = 0; i < open->count; i++) {
            double loss = best - profits[i] - 1e-6 * fabs(best);
            if (is_service && loss >= bound && isfinite(loss)) {
                const gp_place_estimate *estimate = &bounder->estimates[open->places[i]];
                loss =
                    fmin(loss / estimate->replicas, bounder->pricer.unit_prices[estimate->units]);
            }
            storage[kept.count] = open->places[i];
            kept.count += loss < bound;
        }
        profits += open->count;
        storage += kept.count;
        kept.is_required |= !is_service && best >= bound;
        if (kept.count)
            node->jobs[kept_jobs++] = kept;
    }
    node->job_count = kept_jobs;
}

/* Gives the bound at the node's prices, and lists the columns that would enter there. */
static bool scan(node_solver *self, double *bound)
{
    gp_node_bounder *bounder = self->bounder;
    gp_pricing_node *node = self->node;
    float *profits = bounder->profits;
    int member = 0;
    gp_pricer_set_prices(&bounder->pricer, &node->prices);
    bounder->pricer.work += SCAN_WORK;
    *bound = scan_members(self, &member) + scan_idle_partitions(self);
    bounder->entrants[0] = (struct gp_entrant){INFINITY, {GP_CARD_CHOICE, member}};
    self->entrant_count = 1;
    for (const gp_open_places *open = node->jobs;
         open<node->jobs + node->job_count && * bound> - INFINITY; open++) {
        if (!scan_job(self, open, profits))
            return false;
        *bound += bounder->states[open->job].best;
        profits += open->count;
        if (open->is_required && *bound > -INFINITY)
            bounder->entrants[self->entrant_count - 1].profit = INFINITY;
    }
    return true;
}

static void fill_column(node_solver *self, gp_node_column source, gp_gub_column *column)
{
    gp_node_bounder *bounder = self->bounder;
    gp_amounts use = {0};
    double factor = 1;
    column->score = 0;
    if (source.job == GP_CARD_CHOICE) {
        use = bounder->members[source.index].supply;
        factor = -1;
        column->score = bounder->members[source.index].score;
    } else if (source.job == GP_IDLE_CHOICE && source.index > 0) {
        gp_use_of_size(&bounder->pricer, source.index, &use);
        factor = idle_count(&bounder->pricer, source.index);
    } else if (source.index >= 0 && source.job >= 0) {
        const gp_place_estimate *estimate = &bounder->estimates[source.index];
        use = gp_use_of(&bounder->pricer, estimate, source.end);
        column->score = estimate->score[source.end] - bounder->pool->duals[source.job];
    }
    for (int row = 0; row < self->row_count; row++)
        column->use[row] = factor * use.of[self->supplies[row]];
    bounder->pricer.work += COLUMN_WORK;
}

static void append_column(node_solver *self, gp_node_column source, int group)
{
    self->node->columns[self->node->column_count++] = source;
    fill_column(self, source, gp_gub_add(self->bounder->lp, group));
}

/* False if it is there already, or there is no room. A group that may be left out starts with a
 * column that uses nothing, whose index is -1. */
static bool add_column(node_solver *self, gp_node_column source)
{
    gp_gub_programme *lp = self->bounder->lp;
    gp_pricing_node *node = self->node;
    struct gp_job_state *state = source.job < 0 ? NULL : &self->bounder->states[source.job];
    if (state && state->node != self->bounder->node_count)
        return false;
    int *group = state                          ? &state->group
                 : source.job == GP_CARD_CHOICE ? &self->card_group
                                                : &self->idle_group;
    for (const gp_node_column *at = node->columns;
         *group >= 0 && at < node->columns + node->column_count; at++)
        if (at->index == source.index && at->job == source.job && at->end == source.end)
            return false;
    if (lp->column_count + 2 > GP_GUB_MOST_COLUMNS)
        return false;
    if (*group < 0) {
        *group = lp->group_count;
        if (state ? !state->is_required || lp->has_basis : source.job == GP_IDLE_CHOICE)
            append_column(self, (gp_node_column){source.job, -1}, *group);
    }
    append_column(self, source, *group);
    return true;
}

static int most_profitable_first(const void *a, const void *b)
{
    const struct gp_entrant *left = a, *right = b;
    return left->profit != right->profit ? GP_ORDER(right->profit, left->profit)
                                         : GP_ORDER(left->column.job, right->column.job);
}

/* Gives how many were new. The card's and the required jobs' always enter. */
static int add_entrants(node_solver *self)
{
    struct gp_entrant *entrants = self->bounder->entrants;
    int added = 0;
    if (self->entrant_count > MOST_ENTRANTS)
        qsort(entrants, (size_t)self->entrant_count, sizeof *entrants, most_profitable_first);
    for (int i = 0; i < self->entrant_count && (added < MOST_ENTRANTS || isinf(entrants[i].profit));
         i++)
        added += add_column(self, entrants[i].column);
    return added;
}

static bool add_inherited(node_solver *self, const gp_node_column *inherited, int count)
{
    const gp_card_class *card_class = &self->node->card_class;
    for (const gp_node_column *at = inherited; at < inherited + count; at++) {
        struct gp_entrant entrant = {0, *at};
        if (at->job >= 0 && self->bounder->states[at->job].node != self->bounder->node_count)
            continue;
        if (at->job >= 0 && !refine(self, at->job, -INFINITY, &entrant))
            return false;
        if (at->job == GP_CARD_CHOICE ? self->bounder->members[at->index].belongs
                                      : at->job >= 0 && entrant.profit > -INFINITY)
            add_column(self, *at);
    }
    for (int i = 0; i < card_class->count_limit_count && self->bounder->has_services; i++)
        add_column(self,
                   (gp_node_column){GP_IDLE_CHOICE, card_class->count_limits[i].above_units + 1});
    return true;
}

/* There is a row for each supply that some member limits. */
static void describe_members(node_solver *self)
{
    gp_node_bounder *bounder = self->bounder;
    const gp_card_class *card_class = &self->node->card_class;
    bool has_row[GP_SUPPLIES] = {0};
    for (int i = card_class->first_member; i <= card_class->last_member; i++) {
        struct gp_member_state *member = &bounder->members[i];
        double charge = 0;
        member->belongs = gp_class_supply(&bounder->pricer, i, &member->supply, &charge);
        member->score = -charge - bounder->cutoff -
                        gp_card_price(bounder->pool, bounder->pricer.family->types[i]);
        for (int supply = 0; supply < GP_SUPPLIES && member->belongs; supply++) {
            has_row[supply] |= isfinite(member->supply.of[supply]);
            if (isinf(member->supply.of[supply]))
                member->supply.of[supply] = AMPLE_SUPPLY;
        }
        bounder->pricer.work += MEMBER_WORK;
    }
    for (int supply = 0; supply < GP_SUPPLIES; supply++) {
        if (has_row[supply] && bounder->may_bind[supply])
            self->supplies[self->row_count++] = supply;
        else
            self->node->prices.of[supply] = 0;
    }
}

static void mark_open_jobs(node_solver *self)
{
    const gp_pricing_node *node = self->node;
    for (const gp_open_places *open = node->jobs; open < node->jobs + node->job_count; open++)
        self->bounder->states[open->job] = (struct gp_job_state){
            .node = self->bounder->node_count, .group = -1, .is_required = open->is_required};
}

static void solve_relaxation(node_solver *self)
{
    gp_gub_programme *lp = self->bounder->lp;
    lp->work = 0;
    gp_gub_solve(lp);
    self->bounder->pricer.work += lp->work;
    self->node->value = lp->value;
    for (int row = 0; row < self->row_count; row++)
        self->node->prices.of[self->supplies[row]] = lp->prices[row];
}

static void keep_good_columns(node_solver *self)
{
    const gp_gub_programme *lp = self->bounder->lp;
    gp_pricing_node *node = self->node;
    node->column_count = 0;
    for (int i = 0; i < lp->column_count; i++) {
        gp_node_column column = node->columns[i];
        column.fraction = lp->x[i];
        if (column.index >= 0 && lp->reduced_scores[i] > -WORTH_PASSING_ON * self->bounder->scale)
            node->columns[node->column_count++] = column;
    }
}

bool gp_bound_node(gp_node_bounder *bounder, gp_pricing_node *node)
{
    node_solver self = {bounder, node, .card_group = -1, .idle_group = -1};
    gp_node_column inherited[GP_GUB_MOST_COLUMNS / 4];
    int inherited_count = gp_min(node->column_count, GP_LENGTH(inherited));
    for (int i = 0; i < inherited_count; i++)
        inherited[i] = node->columns[i];
    gp_pricer_set_class(&bounder->pricer, &node->card_class);
    describe_members(&self);
    gp_gub_reset(bounder->lp, self.row_count, OVERUSE_PENALTY * bounder->scale);
    bounder->node_count++;
    node->column_count = 0;
    node->bound = INFINITY;
    for (int scans = 0; scans < MOST_SCANS; scans++) {
        double bound;
        if (!scan(&self, &bound))
            return false;
        node->bound = fmin(node->bound, bound);
        if (bound <= 0)
            return true;
        close_places(&self, bound);
        if (scans == 0)
            mark_open_jobs(&self);
        int added = add_entrants(&self);
        if (scans == 0 && !add_inherited(&self, inherited, inherited_count))
            return false;
        if (!added)
            break;
        solve_relaxation(&self);
        if (node->value >= NEAR_BOUND * node->bound)
            break;
    }
    keep_good_columns(&self);
    gp_pricer_set_prices(&bounder->pricer, &node->prices);
    return true;
}
