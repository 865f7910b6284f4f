/* The rows are one for each job, one for each type's stock, and for each family those of what its
 * cards supply. */
#include "solver/fleet/master/pooled_master.h"

#include "solver/fleet/pricing/job_pricing.h"
#include "solver/lp/milp.h"

#include <stdlib.h>

/* The bound may stay this far above the programme's value, as a fraction of it. */
#define TOLERANCE 2e-4
/* Below this, a figure of the solution is rounding error. */
#define NEGLIGIBLE 1e-7
/* A family with no cards in use only needs its prices settled, for which a few columns will do. */
#define COLUMNS_FOR_UNUSED_FAMILY 6
#define MOST_PENALTY_RISES 4
#define MOST_ITERATIONS 300

typedef struct {
    gp_priced_job priced;
    gp_amounts use;
    int variable;
} job_column;

typedef struct {
    gp_table_place *places; /* for each job, where pricing starts */
    gp_amounts prices;
    /* Prices, and each job's highest profit at them. They bound what a card can earn, whatever the
     * jobs are paid. */
    gp_amounts proven_prices;
    double *proven_profits;
    bool is_proven;

    /* Its part of the current programme. A row is added once a solution breaks it. */
    int rows[GP_SUPPLIES];
    job_column *columns;
    int column_count;
    double cards;
} pooled_family;

typedef struct {
    gp_amounts supply;
    double charge;
    int variable; /* the number of its cards in use; -1 if none can be */
} pooled_type;

struct gp_pooled_master {
    gp_ctx *ctx;
    const gp_inventory *inventory;
    const gp_solve_options *options;
    int job_count, type_count;
    gp_pricer pricer;
    pooled_family *families;
    pooled_type *types;
    int *pricing_order;
    gp_priced_job *priced; /* for each job, in the family that was priced last */
    double *profits;       /* the same */

    /* Of the current solve. Job j's row is number j, and the types' rows follow. */
    gp_ctx *scratch;
    gp_milp *lp;
    gp_milp_result result;
    double *duals; /* of those rows */
    double uncovered_penalty, card_tolerance;
    int added; /* rows and columns since the last solve */
    gp_fractional_solution *solution;
    double bound;
};

/* A simulation that misses a loose limit is cached, and answers for the tighter ones. */
static int loosest_p99_first(const void *a, const void *b, void *master)
{
    const gp_job *jobs = ((const gp_pooled_master *)master)->inventory->model->workload->jobs;
    int left = *(const int *)a, right = *(const int *)b;
    return jobs[left].p99_ms != jobs[right].p99_ms ? GP_ORDER(jobs[right].p99_ms, jobs[left].p99_ms)
                                                   : GP_ORDER(left, right);
}

gp_pooled_master *gp_pooled_master_new(gp_ctx *ctx, const gp_inventory *inventory,
                                       const gp_solve_options *options)
{
    const gp_workload *workload = inventory->model->workload;
    int jobs = workload->job_count, types = workload->type_count;
    gp_pooled_master *self = GP_NEW(ctx, gp_pooled_master, 1);
    if (!self)
        return NULL;
    *self = (gp_pooled_master){ctx, inventory, options, jobs, types};
    if (!(self->families = GP_NEW(ctx, pooled_family, inventory->family_count)) ||
        !(self->types = GP_NEW(ctx, pooled_type, types)) ||
        !(self->pricing_order = GP_NEW(ctx, int, jobs)) ||
        !(self->priced = GP_NEW(ctx, gp_priced_job, jobs)) ||
        !(self->profits = GP_NEW(ctx, double, jobs)) ||
        !(self->duals = GP_NEW(ctx, double, jobs + types)) ||
        !gp_pricer_make(ctx, inventory, &self->pricer) ||
        !gp_cache_predictions(ctx, 1, &self->pricer))
        return NULL;
    self->pricer.simulates = true;
    for (int f = 0; f < inventory->family_count; f++)
        if (!(self->families[f].places = GP_NEW(ctx, gp_table_place, jobs)) ||
            !(self->families[f].proven_profits = GP_NEW(ctx, double, jobs)))
            return NULL;
    for (int job = 0; job < jobs; job++)
        self->pricing_order[job] = job;
    qsort_r(self->pricing_order, (size_t)jobs, sizeof(int), loosest_p99_first, self);
    return self;
}

static pooled_family *select_family(gp_pooled_master *self, int family)
{
    gp_card_class whole = gp_whole_class(self->inventory, family);
    gp_pricer_set_class(&self->pricer, &whole);
    return &self->families[family];
}

static const pooled_type *member_of(const gp_pooled_master *self, int member)
{
    return &self->types[self->pricer.family->types[member]];
}

static void add_supply_row(gp_pooled_master *self, pooled_family *family, int supply)
{
    int row = family->rows[supply] = gp_milp_row(self->lp, -INFINITY, 0);
    for (int i = 0; i < self->pricer.family->type_count; i++) {
        const pooled_type *member = member_of(self, i);
        if (member->variable >= 0)
            gp_milp_add(self->lp, row, member->variable, -member->supply.of[supply]);
    }
    for (int i = 0; i < family->column_count; i++)
        gp_milp_add(self->lp, row, family->columns[i].variable, family->columns[i].use.of[supply]);
    self->added++;
}

static void enter_family(gp_pooled_master *self, pooled_family *family)
{
    for (int i = 0; i < self->pricer.family->type_count; i++) {
        int type = self->pricer.family->types[i];
        pooled_type *member = &self->types[type];
        if (!gp_class_supply(&self->pricer, i, &member->supply, &member->charge))
            continue;
        member->variable = gp_milp_column(self->lp, GP_CONTINUOUS, 0, INFINITY, -member->charge);
        gp_milp_add(self->lp, self->job_count + type, member->variable, 1);
    }
    family->columns = NULL;
    family->column_count = 0;
    family->is_proven = false;
    for (int supply = 0; supply < GP_SUPPLIES; supply++)
        family->rows[supply] = -1;
    add_supply_row(self, family, GP_UNITS);
}

/* A first guess, which is raised if it is too low to have every job covered. */
static double first_penalty(const gp_workload *workload, gp_objective objective)
{
    double most = objective == GP_ENERGY ? 100 : objective ? 0 : 1;
    for (int type = 0; objective == GP_COST && type < workload->type_count; type++)
        most = fmax(most, workload->types[type].cost);
    for (int job = 0; objective == GP_THROUGHPUT && job < workload->job_count; job++)
        most = fmax(most, workload->jobs[job].weight);
    return 10 * (most ? most : 1);
}

/* Variable j leaves job j uncovered. With no objective, one more stretches the stock of cards, and
 * is minimised. */
static void build(gp_pooled_master *self)
{
    gp_objective objective = self->pricer.goal.objective;
    self->uncovered_penalty = first_penalty(self->inventory->model->workload, objective);
    for (int job = 0; job < self->job_count; job++)
        gp_milp_add(self->lp, gp_milp_row(self->lp, 1, 1),
                    gp_milp_column(self->lp, GP_CONTINUOUS, 0, INFINITY, -self->uncovered_penalty),
                    1);
    int stretch = objective ? -1 : gp_milp_column(self->lp, GP_CONTINUOUS, -1, INFINITY, -1);
    for (int type = 0; type < self->type_count; type++) {
        int count = self->inventory->pools[type].count;
        int row = gp_milp_row(self->lp, -INFINITY, count);
        if (stretch >= 0)
            gp_milp_add(self->lp, row, stretch, -count);
        self->types[type].variable = -1;
    }
    for (int f = 0; f < self->inventory->family_count; f++)
        enter_family(self, select_family(self, f));
}

static void read_solution(gp_pooled_master *self)
{
    double cards = 0;
    for (int row = 0; row < self->job_count + self->type_count; row++)
        self->duals[row] = self->result.duals[row];
    for (int f = 0; f < self->inventory->family_count; f++) {
        pooled_family *family = &self->families[f];
        family->cards = 0;
        for (int supply = 0; supply < GP_SUPPLIES; supply++) {
            int row = family->rows[supply];
            family->prices.of[supply] = row < 0 ? 0 : fmax(self->result.duals[row], 0);
        }
    }
    for (int type = 0; type < self->type_count; type++) {
        int variable = self->types[type].variable;
        if (variable < 0)
            continue;
        double used = self->solution->cards[type] = fmax(self->result.columns[variable], 0);
        self->families[self->inventory->pools[type].family].cards += used;
        cards += used;
    }
    double scale = self->pricer.goal.objective ? fmax(fabs(self->result.value), 1e-9) : 1;
    self->card_tolerance = TOLERANCE * scale / fmax(cards, 1);
}

static bool breaks_supply(const gp_pooled_master *self, const pooled_family *family, int supply)
{
    double excess = 0;
    for (int i = 0; i < family->column_count; i++)
        excess +=
            self->result.columns[family->columns[i].variable] * family->columns[i].use.of[supply];
    for (int i = 0; excess > 0 && i < self->pricer.family->type_count; i++) {
        const pooled_type *member = member_of(self, i);
        if (member->variable >= 0 && isinf(member->supply.of[supply]))
            return false;
        if (member->variable >= 0)
            excess -= self->result.columns[member->variable] * member->supply.of[supply];
    }
    return excess > 100 * NEGLIGIBLE;
}

static void add_broken_rows(gp_pooled_master *self)
{
    for (int f = 0; f < self->inventory->family_count; f++) {
        pooled_family *family = select_family(self, f);
        for (int supply = 0; supply < GP_SUPPLIES && family->cards > NEGLIGIBLE; supply++)
            if (family->rows[supply] < 0 && breaks_supply(self, family, supply))
                add_supply_row(self, family, supply);
    }
}

/* What jobs with these profits would leave one card, once they are paid. */
static double job_surplus(const gp_pooled_master *self, const double *profits)
{
    double surplus = 0;
    for (int job = 0; job < self->job_count; job++)
        surplus += fmax(profits[job] - self->duals[job], 0);
    return surplus;
}

/* The most that a card of the selected family could earn above its price in the programme. */
static double reduced_profit(const gp_pooled_master *self, const gp_amounts *prices,
                             const double *profits)
{
    double most = -INFINITY;
    for (int i = 0; i < self->pricer.family->type_count; i++) {
        const pooled_type *member = member_of(self, i);
        double stock_price = self->duals[self->job_count + self->pricer.family->types[i]];
        if (member->variable >= 0)
            most = fmax(most, gp_price_of(prices, &member->supply) - member->charge - stock_price);
    }
    return most + job_surplus(self, profits);
}

static double proven_profit(const gp_pooled_master *self, const pooled_family *family)
{
    return family->is_proven ? reduced_profit(self, &family->proven_prices, family->proven_profits)
                             : INFINITY;
}

/* Gives the reduced profit, and keeps an exact result if it proves more than the last. */
static double price_family(gp_pooled_master *self, pooled_family *family, bool exactly)
{
    gp_pricer *pricer = &self->pricer;
    gp_pricer_set_prices(pricer, &family->prices);
    for (int turn = 0; turn < self->job_count; turn++) {
        int job = self->pricing_order[turn];
        gp_table_place *place = &family->places[job];
        self->priced[job] =
            exactly ? gp_price_exactly(pricer, job, *place) : gp_price_nearby(pricer, job, *place);
        self->profits[job] = self->priced[job].profit;
        *place = gp_place_of(&self->priced[job]);
    }
    double reduced = reduced_profit(self, &family->prices, self->profits);
    if (exactly && reduced <= proven_profit(self, family)) {
        family->is_proven = true;
        family->proven_prices = family->prices;
        for (int job = 0; job < self->job_count; job++)
            family->proven_profits[job] = self->profits[job];
    }
    return reduced;
}

static bool add_column(gp_pooled_master *self, pooled_family *family, const gp_priced_job *priced)
{
    job_column *column = GP_PUSH(self->scratch, family->columns, family->column_count);
    if (!column)
        return false;
    *column = (job_column){
        *priced, gp_use_of(&self->pricer, &priced->estimate, priced->end),
        gp_milp_column(self->lp, GP_CONTINUOUS, 0, INFINITY, priced->estimate.score[priced->end])};
    gp_milp_add(self->lp, priced->job, column->variable, 1);
    for (int supply = 0; supply < GP_SUPPLIES; supply++)
        if (family->rows[supply] >= 0)
            gp_milp_add(self->lp, family->rows[supply], column->variable, column->use.of[supply]);
    self->added++;
    return true;
}

/* Adds those of the columns just priced that would improve the programme, the best first. */
static bool add_columns(gp_pooled_master *self, pooled_family *family)
{
    int jobs = self->job_count;
    double *gains = self->profits;
    for (int job = 0; job < jobs; job++)
        gains[job] -= self->duals[job];
    bool takes_all = family->cards > NEGLIGIBLE || self->inventory->family_count == 1;
    for (int turn = 0; turn < (takes_all ? jobs : COLUMNS_FOR_UNUSED_FAMILY); turn++) {
        int job = takes_all ? turn : 0;
        for (int other = 0; !takes_all && other < jobs; other++)
            job = gains[other] > gains[job] ? other : job;
        if (gains[job] > self->card_tolerance / 20 && !add_column(self, family, &self->priced[job]))
            return false;
        gains[job] = 0;
    }
    return true;
}

static bool price_families(gp_pooled_master *self, bool exactly)
{
    for (int f = 0; f < self->inventory->family_count; f++) {
        pooled_family *family = select_family(self, f);
        if (proven_profit(self, family) > self->card_tolerance &&
            price_family(self, family, exactly) > self->card_tolerance &&
            !add_columns(self, family))
            return false;
    }
    return true;
}

/* Keeps the duals as the proof if they give a lower bound than the last. */
static bool update_bound(gp_pooled_master *self)
{
    gp_price_proof proof = {self->duals, GP_NEW(self->scratch, double, self->type_count)};
    if (!proof.card_earnings)
        return false;
    for (int type = 0; type < self->type_count; type++)
        proof.card_earnings[type] = -INFINITY;
    for (int f = 0; f < self->inventory->family_count; f++) {
        const pooled_family *family = select_family(self, f);
        if (!family->is_proven)
            return true;
        double surplus = job_surplus(self, family->proven_profits);
        for (int i = 0; i < self->pricer.family->type_count; i++) {
            const pooled_type *member = member_of(self, i);
            if (member->variable >= 0)
                proof.card_earnings[self->pricer.family->types[i]] =
                    surplus + gp_price_of(&family->proven_prices, &member->supply) - member->charge;
        }
    }
    double bound = gp_lagrangian_bound(self->inventory, &proof);
    if (!(bound < self->bound))
        return true;
    self->bound = bound;
    return gp_copy_proof(self->ctx, self->inventory, &proof, &self->solution->prices);
}

static bool raise_penalty(gp_pooled_master *self)
{
    double uncovered = 0;
    for (int job = 0; job < self->job_count; job++)
        uncovered += self->result.columns[job];
    if (uncovered <= NEGLIGIBLE)
        return false;
    self->uncovered_penalty *= 10;
    for (int job = 0; job < self->job_count; job++)
        gp_milp_set_objective(self->lp, job, -self->uncovered_penalty);
    return true;
}

/* Columns that were added after the last solve have no value yet. */
static bool list_shares(gp_pooled_master *self, int solved_variables)
{
    gp_fractional_solution *solution = self->solution;
    for (int f = 0; f < self->inventory->family_count; f++) {
        const pooled_family *family = select_family(self, f);
        gp_pricer_set_prices(&self->pricer, &family->prices);
        for (int i = 0; i < family->column_count; i++) {
            const job_column *column = &family->columns[i];
            if (column->variable >= solved_variables ||
                self->result.columns[column->variable] <= NEGLIGIBLE)
                continue;
            gp_job_share *share = GP_PUSH(self->ctx, solution->shares, solution->share_count);
            if (!share)
                return false;
            *share = gp_share_of(&self->pricer, column->priced.job, &column->priced.estimate,
                                 column->priced.end, self->result.columns[column->variable]);
        }
    }
    return true;
}

bool gp_pooled_master_solve(gp_pooled_master *self, gp_fleet_goal goal, double enough,
                            gp_fractional_solution *solution, double *bound)
{
    GP_SCRATCH(scratch, self->ctx->error);
    *solution = (gp_fractional_solution){.cards = GP_NEW(self->ctx, double, self->type_count)};
    self->solution = solution;
    *bound = self->bound = INFINITY;
    self->scratch = &scratch;
    self->pricer.goal = goal;
    if (!solution->cards || !(self->lp = gp_milp_new(&scratch, GP_MAXIMISE)))
        return false;
    build(self);
    for (int iteration = 1, rises = 0;; iteration++) {
        int variables = gp_milp_column_count(self->lp);
        self->added = 0;
        if (!gp_milp_solve_lp(self->lp, self->options, &self->result))
            return false;
        if (self->result.outcome != GP_MILP_OPTIMAL)
            return true;
        read_solution(self);
        bool is_last = iteration == MOST_ITERATIONS;
        if (!is_last)
            add_broken_rows(self);
        if ((!self->added && !is_last && !price_families(self, false)) ||
            (!self->added && !price_families(self, true)) || !update_bound(self))
            return false;
        *bound = self->bound;
        if (is_last || self->bound <= enough ||
            (!self->added && (rises++ == MOST_PENALTY_RISES || !raise_penalty(self))))
            return list_shares(self, variables);
    }
}
