#include "solver/fleet/coupled/coupled.h"

#include "models/evaluate/evaluate.h"
#include "solver/fleet/coupled/card_count.h"
#include "solver/fleet/coupled/column_generation.h"
#include "solver/fleet/coupled/level_bound.h"
#include "solver/fleet/coupled/score_bound.h"
#include "solver/fleet/packing/covering_search.h"
#include "solver/fleet/pricing/job_pricing.h"

/* The search for the fairness level ends once it is bracketed this closely. */
#define LEVEL_PRECISION 5e-4
#define MOST_LEVELS 12
/* See goes_on. The slight work takes 30 ms. */
#define WORK_GROWTH 3
#define MOST_WORK_MULTIPLE 50
#define SLIGHT_WORK 3e7
#define WIDE_GAP 0.03
/* See is_beyond_proofs. */
#define MANY_JOBS 100
#define NARROW_GAP 0.005
/* Of annealing's work: what the first assignment gets where dives follow. Under `energy` it may
 * have the wrong number of cards, which they correct. */
#define FIRST_PART 0.5
#define FIRST_ENERGY_PART 0.15
/* For each number of cards that an error message might advise: about a second. */
#define MOST_WORK_FOR_ADVICE 1e9

static bool begin(gp_ctx *ctx, const gp_inventory *whole, gp_idset lost,
                  const gp_solve_options *options, gp_coupled_search *self)
{
    size_t types = (size_t)whole->model->workload->type_count;
    gp_inventory *inventory = gp_copy(ctx, whole, 1, sizeof *whole);
    if (!inventory || !(inventory->pools = gp_copy(ctx, whole->pools, types, sizeof(gp_pool))))
        return false;
    gp_withdraw_from_pools(inventory, lost);
    *self = (gp_coupled_search){.ctx = ctx,
                                .inventory = inventory,
                                .options = options,
                                .objective = inventory->model->workload->objective,
                                .master = gp_pooled_master_new(ctx, inventory, options),
                                .best = gp_no_cards(ctx, inventory),
                                .work = gp_annealing_work(inventory->model, options),
                                .reached = -INFINITY,
                                .reached_by_best = -INFINITY,
                                .bound = INFINITY};
    for (size_t type = 0; type < types; type++)
        self->stock += inventory->pools[type].family < 0 ? 0 : inventory->pools[type].count;
    int fewest = 1;
    for (int job = 0; job < inventory->model->workload->job_count; job++)
        fewest =
            gp_max(fewest, gp_least_domains(&inventory->model->workload->jobs[job], GP_DOMAIN_GPU));
    int counts = self->objective == GP_ENERGY ? self->stock + 1 : 0;
    self->bounds_by_count = GP_NEW(ctx, double, counts);
    for (int cards = 0; self->bounds_by_count && cards < counts; cards++)
        self->bounds_by_count[cards] = cards < fewest ? -INFINITY : INFINITY;
    return self->master && self->bounds_by_count;
}

static bool covers_every_job(const gp_coupled_search *self)
{
    double covered = 0;
    for (int i = 0; i < self->solution.share_count; i++)
        covered += self->solution.shares[i].fraction;
    return covered > self->inventory->model->workload->job_count - 1e-4;
}

/* Sets the bound to -INFINITY if the master proves that there is no plan. */
static bool try_refuting(gp_coupled_search *self)
{
    if (!gp_solve_pooled_master(self, (gp_fleet_goal){0}, -GP_PRECISION))
        return false;
    if (self->pooled_bound <= -GP_PRECISION)
        self->bound = -INFINITY;
    return true;
}

/* No job's share over its weight is higher on any card. */
static double highest_level(const gp_inventory *inventory)
{
    const gp_model *model = inventory->model;
    double level = INFINITY;
    for (int job = 0; job < model->workload->job_count; job++) {
        double most = model->workload->jobs[job].rate;
        for (int f = 0; f < inventory->family_count && !model->workload->jobs[job].rate; f++) {
            const gp_job_table *table = &inventory->families[f].tables[job];
            const gp_table_entry *end = gp_table_entries(table, inventory->families[f].grid_count);
            for (const gp_table_entry *entry = table->entries; entry < end; entry++)
                most = fmax(most, entry->throughput * (1.000001 + entry->throughput_error));
        }
        level = fmin(level, most / model->solo[job] / model->workload->jobs[job].weight);
    }
    return level;
}

/* Lowers the bound to the least level that the pooled master refutes. The cards that a level needs
 * grow about in proportion to it, which gives the next guess. */
static bool bound_pooled_level(gp_coupled_search *self)
{
    double met = fmax(self->reached, 0), level = met ? (met + self->bound) / 2 : self->bound / 2;
    for (int probe = 0; probe < MOST_LEVELS && self->bound > met * (1 + LEVEL_PRECISION) &&
                        !gp_coupled_is_finished(self);
         probe++) {
        if (!gp_solve_pooled_master(self, (gp_fleet_goal){.level = level}, -INFINITY))
            return false;
        double spare = self->pooled_bound;
        double guess = level / (1 - fmin(spare, 0.9)) * (1 + LEVEL_PRECISION / 2);
        if (spare > -GP_PRECISION)
            met = level;
        else
            self->bound = level;
        bool is_inside = guess > met * (1 + LEVEL_PRECISION / 2) && guess < self->bound;
        level = is_inside ? guess : (met + self->bound) / 2;
    }
    return true;
}

static bool relax(gp_coupled_search *self)
{
    if (self->objective != GP_FAIRNESS)
        return gp_solve_pooled_master(self, (gp_fleet_goal){self->objective},
                                      gp_closing_bound(self)) &&
               (covers_every_job(self) || isfinite(self->reached) || try_refuting(self));
    self->bound = fmin(self->bound, highest_level(self->inventory));
    return (isfinite(self->reached) || try_refuting(self)) && bound_pooled_level(self);
}

/* Without dives, the number of cards rests on the start. */
static bool must_choose_cards(const gp_coupled_search *self)
{
    return self->objective == GP_COST ||
           (self->objective == GP_ENERGY && !gp_dives_apply(self->inventory->model->workload));
}

/* The pooled master sees no contention, on which the cheapest cards and settings depend. So its
 * rounded solution seeds the master over configurations, which gives a better start. */
static bool round_solution(gp_coupled_search *self, gp_assignment *assignment, bool *complete)
{
    if (!gp_assignment_from_shares(assignment, &self->solution, complete))
        return false;
    if (!*complete || !must_choose_cards(self) || !gp_jobs_contend(self->inventory->model))
        return true;
    GP_SCRATCH(scratch, self->ctx->error);
    gp_column_generator generator;
    gp_assignment second = gp_no_cards(&scratch, self->inventory);
    bool has_every_job;
    return gp_start_generator(&scratch, self, (gp_fleet_goal){self->objective}, assignment,
                              &generator) &&
           gp_read_master(self->ctx, &generator.master, &self->solution) &&
           gp_assignment_from_shares(&second, &self->solution, &has_every_job) &&
           (!has_every_job || gp_assignment_copy(assignment, &second));
}

static bool improve(gp_coupled_search *self, gp_assignment *assignment)
{
    double part = self->objective == GP_ENERGY ? FIRST_ENERGY_PART : FIRST_PART;
    if (!gp_dives_apply(self->inventory->model->workload))
        part = 1;
    return gp_optimise_assignment(self, assignment, part * self->work, false) &&
           (!must_choose_cards(self) || gp_reduce_cards(self, assignment));
}

/* With the usual work, proofs for many jobs do not come this near. */
static bool is_beyond_proofs(const gp_coupled_search *self)
{
    return self->inventory->model->workload->job_count > MANY_JOBS && !self->options->deadline &&
           self->options->solver != GP_SOLVER_ILP &&
           self->bound - self->reached < NARROW_GAP * fabs(self->reached);
}

/* Starts from the given cards if there are any, and otherwise from a master's solution. */
static bool search_round(gp_coupled_search *self, const gp_plan *start)
{
    GP_SCRATCH(scratch, self->ctx->error);
    gp_assignment assignment = gp_no_cards(&scratch, self->inventory);
    bool complete, holds = false;
    if (!(start->gpus ? gp_assignment_from_plan(&assignment, start) &&
                            gp_add_missing_jobs(&assignment, start, &complete)
                      : round_solution(self, &assignment, &complete)) ||
        (complete && !gp_make_feasible(self, &assignment, &holds)))
        return false;
    if (complete && !holds && isinf(self->reached) && !gp_search_must_end(self->options)) {
        if (!gp_seek_any_plan(self, &assignment) || !gp_assignment_copy(&assignment, &self->best))
            return false;
        holds = self->best.card_count;
    }
    if (holds && !improve(self, &assignment))
        return false;
    if (!self->best.card_count || gp_coupled_is_finished(self) || is_beyond_proofs(self))
        return true;
    return self->objective == GP_FAIRNESS ? gp_bound_level(self) : gp_bound_score(self);
}

/* Whether to search again, with more work. A time limit asks for that. So does a wide gap on a
 * fleet so small that its usual work takes only milliseconds, unless dives have already done as
 * much. */
static bool goes_on(const gp_coupled_search *self)
{
    const gp_model *model = self->inventory->model;
    if (self->options->solver == GP_SOLVER_HEURISTIC || gp_coupled_is_finished(self))
        return false;
    if (self->options->deadline)
        return self->work < MOST_WORK_MULTIPLE * gp_annealing_work(model, self->options);
    return self->work < SLIGHT_WORK && !gp_dives_apply(model->workload) &&
           isfinite(self->reached) && self->bound - self->reached > WIDE_GAP * fabs(self->reached);
}

static bool write_plan(gp_ctx *ctx, gp_coupled_search *self, gp_fleet_goal goal, gp_plan *plan)
{
    gp_annealing request = {goal, .work = self->work / 20};
    return (goal.objective == GP_ENERGY ||
            gp_use_spare_capacity(&self->best, request, self->options)) &&
           gp_assignment_to_plan(ctx, &self->best, plan) &&
           gp_evaluate_plan(ctx, self->inventory->model, plan);
}

/* In the objective's own terms. */
static double value_bound(const gp_coupled_search *self)
{
    if (self->objective == GP_COST)
        return gp_round_bound(-self->bound, gp_cost_grain(self->inventory->model));
    return gp_objective_minimises(self->objective) ? -self->bound : self->bound;
}

bool gp_bound_coupled(gp_ctx *ctx, const gp_inventory *inventory, const gp_solve_options *options,
                      double *bound)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_coupled_search self;
    if (!begin(&scratch, inventory, (gp_idset){0}, options, &self) || !relax(&self))
        return false;
    *bound = value_bound(&self);
    return true;
}

bool gp_search_coupled(gp_ctx *ctx, const gp_inventory *inventory, gp_idset lost,
                       const gp_solve_options *options, gp_plan *plan, bool *refuted)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_coupled_search self;
    if (!begin(&scratch, inventory, lost, options, &self))
        return false;
    double sign = gp_objective_minimises(self.objective) ? -1 : 1,
           given = plan->gpus ? sign * plan->value : -INFINITY;
    self.reached = given;
    double whole_bound = isnan(plan->bound) ? INFINITY : sign * plan->bound;
    /* The bound with the lost cards comes first, since the search may use up the time. */
    if (lost.count) {
        double bound;
        if (!gp_bound_coupled(ctx, inventory, options, &bound))
            return false;
        whole_bound = fmin(whole_bound, sign * bound);
    }
    self.bound = whole_bound;
    if (!relax(&self) || (!gp_coupled_is_finished(&self) && !search_round(&self, plan)))
        return false;
    while (goes_on(&self)) {
        self.work *= WORK_GROWTH;
        if (!search_round(&self, &(gp_plan){0}))
            return false;
    }
    *refuted = self.bound == -INFINITY;
    if (lost.count && !*refuted)
        self.bound = whole_bound;
    if (isfinite(self.bound))
        plan->bound = value_bound(&self);
    if (self.reached_by_best <= given + GP_PRECISION * fabs(self.reached_by_best) ||
        !self.best.card_count)
        return true;
    gp_fleet_goal goal = {self.objective};
    if (self.objective == GP_FAIRNESS)
        goal = (gp_fleet_goal){GP_THROUGHPUT, self.reached_by_best};
    return write_plan(ctx, &self, goal, plan);
}

bool gp_raise_throughput_at_level(gp_ctx *ctx, const gp_inventory *inventory, gp_idset lost,
                                  const gp_solve_options *options, gp_plan *plan)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_coupled_search self;
    bool complete;
    if (!begin(&scratch, inventory, lost, options, &self) ||
        !gp_assignment_from_plan(&self.best, plan) ||
        !gp_add_missing_jobs(&self.best, plan, &complete))
        return false;
    gp_annealing request = {
        {GP_THROUGHPUT, plan->value}, .enough = INFINITY, .work = self.work / 4};
    double reached = -INFINITY;
    if (complete && !(gp_open_free_cards(&self, &self.best) &&
                      gp_anneal_next(&self, &self.best, request, &reached)))
        return false;
    return reached <= gp_plan_throughput(inventory->model->workload, plan) * (1 + GP_PRECISION) ||
           write_plan(ctx, &self, request.goal, plan);
}

bool gp_count_missing_cards(gp_ctx *ctx, const gp_inventory *inventory, gp_idset lost, int type,
                            const gp_solve_options *options, int *missing)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_coupled_search self;
    *missing = 0;
    if (!begin(&scratch, inventory, lost, options, &self))
        return false;
    gp_pool *pools = self.inventory->pools;
    self.objective = GP_THROUGHPUT;
    double work = fmin(GP_FITTING_PART * self.work, MOST_WORK_FOR_ADVICE);
    int stock = self.stock, there = pools[type].count;
    for (int more = 1, probe = 0; probe < MOST_LEVELS && !gp_search_must_end(options); probe++) {
        gp_assignment assignment = gp_no_cards(&scratch, self.inventory);
        bool holds = false;
        pools[type].count = there + more;
        if (!gp_solve_pooled_master(&self, (gp_fleet_goal){0}, -INFINITY) ||
            (self.pooled_bound > -GP_PRECISION &&
             !gp_assignment_from_shares(&assignment, &self.solution, &holds)) ||
            (holds && !(gp_open_free_cards(&self, &assignment) &&
                        gp_fit_jobs(&self, &assignment, work, &holds))))
            return false;
        if (holds) {
            *missing = more;
            return true;
        }
        double lacking = fmin(-self.pooled_bound, 1) * (stock + more);
        more += (int)fmax(fmax(ceil(lacking - 1e-6), 1), (stock + more) / 50.0);
    }
    return true;
}

bool gp_find_unservable_job(gp_ctx *ctx, const gp_inventory *inventory, int *found)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_pricer pricer;
    if (!gp_pricer_make(&scratch, inventory, &pricer) ||
        !gp_cache_predictions(&scratch, 1, &pricer))
        return false;
    for (*found = 0; *found < inventory->model->workload->job_count; ++*found) {
        bool runs = false;
        for (int family = 0; family < inventory->family_count && !runs; family++) {
            gp_card_class whole = gp_whole_class(inventory, family);
            gp_pricer_set_class(&pricer, &whole);
            gp_pricer_set_prices(&pricer, &(gp_amounts){0});
            runs = gp_price_exactly(&pricer, *found, (gp_table_place){0}).profit > -INFINITY;
        }
        if (!runs)
            return true;
    }
    *found = -1;
    return true;
}
