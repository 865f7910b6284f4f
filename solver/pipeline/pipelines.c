/* Divides each pipeline's limit on latency among its stages. The aggregate relaxation gives a bound
 * and divisions to try. Monotonic branch and bound then closes what it can of the gap: a node is a
 * box of stage latencies, and the other solvers bound it by planning with its upper corner as caps.
 * If their plan overspends a budget, a point is chosen below it that spends the budget exactly. Any
 * plan that holds is at or below that point in some stage, which gives a child for each stage. */
#include "solver/pipeline/pipelines.h"

#include "models/evaluate/pipeline.h"
#include "solver/aggregate/aggregate.h"
#include "solver/analysis/variant.h"
#include "solver/fleet/fleet.h"
#include "solver/pipeline/budgets.h"
#include "solver/solve.h"

#include <limits.h>

/* Counted in plans, so that the same input gives the same result. A plan for one card takes about
 * 10 ms. CURE_STEPS of bisection bring FARTHEST_CURE within CURE_TOLERANCE. */
enum { MOST_TRIES_TO_IMPROVE = 150, MOST_TRIES = 1000, MOST_CURE_TRIES = 60, CURE_STEPS = 12 };
/* Boxes multiply with the stages. On bench/solver/gaps, 150 plans closed the gap only for up to
 * three. */
enum { FEW_TERMS = 3, TRIES_TO_POLISH = 10 };
/* A plan that stays unproven was slow to make, and leaves a gap that no division can close. */
#define UNPROVEN_TRIES 15
/* The relaxation stops at this gap, which is about what it loses by taking parts of replicas. It
 * holds every setting of every job, so it is left out beyond this many. */
#define USEFUL_GAP 0.01
#define NEEDED_GAP 0.025
#define MOST_RELAXED_JOBS 256
/* A cure is sought up to this many times the limits, and to within this fraction. */
#define FARTHEST_CURE 1e6
#define CURE_TOLERANCE 0.01

typedef struct {
    double *low, *high;
    double bound; /* on the score, which is the value with its sign set so that more is better */
} box;

typedef struct {
    gp_ctx *ctx; /* keeps the best plan */
    const gp_budgets *budgets;
    const double *least; /* of each term */
    gp_idset lost;
    const gp_solve_options *options;
    double stretch; /* of every limit */
    int most_tries, most_tries_to_improve;

    gp_ctx *scratch;
    box *open;
    int open_count, tries;
    double root_bound;
    double closed_bound; /* of the boxes that were left without being proven empty */
    gp_plan best;
    double *best_spent; /* NULL until there is a plan */
} search;

typedef struct {
    double *spent; /* NULL if there is no plan */
    double bound;
    const gp_budget *overspent; /* the worst, or NULL */
} attempt;

static double score(const search *self, double value)
{
    return gp_signed_value(self->budgets->model->workload->objective, value);
}

/* The allowance for rounding is a fraction of the whole limit, which a short stage needs. */
static double limit_of(const search *self, const gp_budget *budget)
{
    return budget->limit_ms * self->stretch * (1 + GP_PRECISION / 2);
}

/* The budget of which the most is spent, and what fraction that is. */
static const gp_budget *tightest(const gp_budgets *budgets, const double *spent, double *fraction)
{
    const gp_budget *worst = NULL;
    *fraction = 0;
    for (int b = 0; b < budgets->count; b++) {
        double used = gp_budget_sum(&budgets->items[b], spent) / budgets->items[b].limit_ms;
        if (used > *fraction) {
            *fraction = used;
            worst = &budgets->items[b];
        }
    }
    return worst;
}

static void close_context(void *ctx)
{
    gp_ctx_close(ctx);
}

/* Takes over the context that holds the plan. */
static bool keep(search *self, gp_ctx *holder, const gp_plan *plan, const double *spent)
{
    gp_ctx *kept = gp_copy(self->ctx, holder, 1, sizeof *holder);
    if (!kept)
        return false;
    *holder = gp_ctx_open(holder->error);
    self->best = *plan;
    return gp_defer(self->ctx, close_context, kept) &&
           (self->best_spent = gp_copy(self->ctx, spent, self->budgets->term_count, sizeof *spent));
}

static bool solve_capped(gp_ctx *ctx, const search *self, const double *caps, gp_plan *plan)
{
    const gp_model *model = gp_budgets_impose(ctx, self->budgets, caps);
    *plan = (gp_plan){0};
    if (!self->lost.count)
        return model && gp_solve(ctx, model, self->options, plan);
    return model && gp_fleet_solve(ctx, model, self->lost, self->options, plan) &&
           gp_finish_plan(ctx, model, self->options, plan);
}

static bool try_caps(search *self, const double *caps, attempt *result)
{
    GP_SCRATCH(trial, self->ctx->error);
    gp_plan plan;
    bool solved = solve_capped(&trial, self, caps, &plan);
    gp_status status = trial.error->status;
    self->tries +=
        (solved ? plan.status == GP_OPTIMAL : status == GP_INFEASIBLE) ? 1 : UNPROVEN_TRIES;
    if (!solved) {
        *result = (attempt){.bound = status == GP_INFEASIBLE ? -INFINITY : INFINITY};
        if (status != GP_INFEASIBLE && status != GP_OUT_OF_TIME)
            return false;
        gp_clear_error(&trial);
        return true;
    }
    *result = (attempt){gp_budgets_spent(self->scratch, self->budgets, &plan),
                        .bound = score(self, plan.bound)};
    if (!result->spent)
        return false;
    double fraction;
    const gp_budget *worst = tightest(self->budgets, result->spent, &fraction);
    if (!gp_at_most(fraction, self->stretch))
        result->overspent = worst;
    else if (!self->best_spent || score(self, plan.value) > score(self, self->best.value))
        return keep(self, &trial, &plan, result->spent);
    return true;
}

static bool is_within(const search *self, double bound, double gap)
{
    return self->best_spent && bound <= score(self, self->best.value) + gap * self->best.value;
}

static bool is_beaten(const search *self, double bound)
{
    return is_within(self, bound, self->options->gap);
}

static double *copy_terms(const search *self, const double *terms)
{
    return gp_copy(self->scratch, terms, self->budgets->term_count, sizeof *terms);
}

/* No stage can take more than the others leave. A box with no room is dropped. */
static bool add_box(search *self, box added)
{
    if (!added.low || !added.high)
        return false;
    for (int b = 0; b < self->budgets->count; b++) {
        const gp_budget *budget = &self->budgets->items[b];
        double least = gp_budget_sum(budget, added.low);
        if (!gp_at_most(least, limit_of(self, budget)))
            return true;
        for (int term = budget->first; term < budget->first + budget->count; term++)
            added.high[term] =
                fmin(added.high[term], added.low[term] + limit_of(self, budget) - least);
    }
    box *place = GP_APPEND(self->scratch, self->open, self->open_count);
    if (place)
        *place = added;
    return place != NULL;
}

/* The point on the way from the box's low corner through `spent` that uses up each budget. */
static double *exact_division(const search *self, const box *within, const double *spent)
{
    double *point = copy_terms(self, spent);
    for (int term = 0; point && term < self->budgets->term_count; term++)
        point[term] = fmax(point[term] - within->low[term], 0);
    for (int b = 0; point && b < self->budgets->count; b++) {
        const gp_budget *budget = &self->budgets->items[b];
        double room = limit_of(self, budget) - gp_budget_sum(budget, within->low);
        double above = gp_budget_sum(budget, point);
        for (int term = budget->first; term < budget->first + budget->count; term++)
            point[term] =
                within->low[term] + room * (above > 0 ? point[term] / above : 1.0 / budget->count);
    }
    return point;
}

static bool branch(search *self, box parent, const attempt *found, const double *point)
{
    const gp_budget *budget = found->overspent;
    for (int term = budget->first; term < budget->first + budget->count; term++) {
        if (found->spent[term] <= parent.low[term])
            continue;
        box child = {copy_terms(self, parent.low), copy_terms(self, parent.high), parent.bound};
        if (child.high)
            child.high[term] = fmin(child.high[term], point[term]);
        if (!add_box(self, child))
            return false;
        parent.low[term] = point[term];
    }
    return true;
}

static bool explore(search *self, box each)
{
    attempt found, guess;
    if (!try_caps(self, each.high, &found))
        return false;
    each.bound = fmin(each.bound, found.bound);
    if (found.overspent && !is_beaten(self, each.bound)) {
        const double *point = exact_division(self, &each, found.spent);
        return point && try_caps(self, point, &guess) && branch(self, each, &found, point);
    }
    self->closed_bound = fmax(self->closed_bound, each.bound);
    return true;
}

/* The oldest among equals, which is the largest. */
static box *most_promising(const search *self)
{
    box *best = NULL;
    for (int i = 0; i < self->open_count; i++)
        if (self->open[i].low && (!best || self->open[i].bound > best->bound))
            best = &self->open[i];
    return best;
}

/* `bound` is -INFINITY if it is proven that there is no plan. */
static bool run_search(search *self, double *bound)
{
    GP_SCRATCH(scratch, self->ctx->error);
    self->scratch = &scratch;
    self->closed_bound = -INFINITY;
    box root = {copy_terms(self, self->least), copy_terms(self, self->least), self->root_bound},
        *next;
    for (int term = 0; root.high && term < self->budgets->term_count; term++)
        root.high[term] = INFINITY;
    bool working = root.bound == -INFINITY || add_box(self, root);
    while ((next = most_promising(self)) && working && !is_beaten(self, next->bound) &&
           self->tries < (self->best_spent ? self->most_tries_to_improve : self->most_tries) &&
           !(self->tries && gp_search_must_end(self->options))) {
        box taken = *next;
        next->low = NULL;
        working = explore(self, taken);
    }
    *bound = fmax(self->closed_bound, next ? next->bound : -INFINITY);
    self->scratch = NULL;
    return working;
}

/* Narrows down how far the limits must stretch. With no plan at any stretch, the jobs conflict by
 * themselves, and the other solvers say how. */
static bool explain_conflict(gp_ctx *ctx, search fresh)
{
    const gp_budgets *budgets = fresh.budgets;
    const gp_budget *worst = NULL;
    const double *spent = NULL;
    double too_little = 1, enough = FARTHEST_CURE, bound;
    for (int step = 0; step < CURE_STEPS && enough > too_little * (1 + CURE_TOLERANCE); step++) {
        search wider = fresh;
        wider.stretch = spent ? sqrt(too_little * enough) : enough;
        wider.most_tries = MOST_CURE_TRIES;
        wider.most_tries_to_improve = 0;
        if (!run_search(&wider, &bound))
            return false;
        if (wider.best_spent)
            worst = tightest(budgets, spent = wider.best_spent, &enough);
        else
            too_little = wider.stretch;
    }
    if (!worst) {
        gp_budgets none = {.model = budgets->model};
        fresh.budgets = &none;
        return solve_capped(ctx, &fresh, NULL, &fresh.best) &&
               gp_fail(ctx, GP_INFEASIBLE,
                       "a pipeline's queue cannot keep up with its rate; lower it, or add a GPU");
    }
    const char *cure = "";
    for (int b = 0; cure && b < budgets->count; b++) {
        const gp_budget *each = &budgets->items[b];
        double needed = gp_budget_sum(each, spent);
        if (!gp_at_most(needed, each->limit_ms))
            cure = gp_format(ctx, "%.2000s%sthe %s of pipeline \"%s\" from %.9g to %.9g", cure,
                             *cure ? ", and " : "", gp_latency_limit_name(each->kind),
                             budgets->model->workload->pipelines[each->pipeline].name,
                             each->limit_ms, needed);
    }
    return cure && gp_fail(ctx, GP_INFEASIBLE,
                           "no plan makes the stages quick enough together; raise %s", cure);
}

static double *least_terms(gp_ctx *ctx, const gp_budgets *budgets)
{
    double *least = GP_NEW(ctx, double, budgets->term_count);
    for (int b = 0; least && b < budgets->count; b++) {
        const gp_budget *budget = &budgets->items[b];
        for (int term = budget->first; term < budget->first + budget->count; term++)
            if (!gp_least_latency(ctx, budgets->model, budgets->jobs[term], budget->kind,
                                  &least[term]))
                return NULL;
    }
    return least;
}

static bool try_hints(void *caller, const gp_hint *hints, double *best_score)
{
    search *self = caller;
    const gp_budgets *budgets = self->budgets;
    double *caps = copy_terms(self, self->least);
    if (!caps)
        return false;
    for (const gp_budget *each = budgets->items; each < budgets->items + budgets->count; each++)
        for (int term = each->first; term < each->first + each->count; term++)
            caps[term] = hints[budgets->jobs[term]].latency_ms[each->kind];
    gp_budgets_fill(budgets, caps);
    /* On one card a quick search comes close to the best plan, and the rest of its time is proof.
     */
    const gp_solve_options *asked = self->options;
    gp_solve_options quick = *asked;
    if (gp_is_one_card(budgets->model))
        quick.solver = GP_SOLVER_HEURISTIC;
    attempt found;
    self->options = &quick;
    bool tried = try_caps(self, caps, &found);
    self->options = asked;
    if (!tried)
        return false;
    if (self->best_spent)
        *best_score = score(self, self->best.value);
    return true;
}

/* Sets the root's bound, and may find a plan. */
static bool bound_by_relaxation(search *self)
{
    const gp_model *model = self->budgets->model;
    const gp_workload *workload = model->workload;
    if (!self->budgets->count || workload->job_count > MOST_RELAXED_JOBS)
        return true;
    GP_SCRATCH(scratch, self->ctx->error);
    self->scratch = &scratch;
    gp_aggregate_request request = {-INFINITY, USEFUL_GAP, NEEDED_GAP, try_hints, self};
    if (self->options->deadline && self->budgets->term_count > FEW_TERMS)
        request.until = (gp_now() + self->options->deadline) / 2;
    bool bounded = gp_aggregate_bound(&scratch, model, self->options, request, &self->root_bound);
    self->scratch = NULL;
    self->tries = 0;
    /* Cards come whole. */
    double cost = workload->types->cost;
    if (workload->objective == GP_COST && workload->type_count == 1 && cost > 0)
        self->root_bound =
            cost * floor(self->root_bound / cost + GP_PRECISION * workload->types->count);
    return bounded;
}

/* On several cards it leaves out contention, and counts parts of cards unless the bound can be
 * rounded. Only the boxes then take those in. */
static bool relaxation_is_close(const gp_model *model)
{
    const gp_workload *workload = model->workload;
    if (workload->job_count > MOST_RELAXED_JOBS || workload->type_count > 1)
        return false;
    bool contended = model->contended[0] && !gp_model_rules(model, 0)->placed;
    return gp_is_one_card(model) || (!contended && workload->objective != GP_ENERGY);
}

bool gp_pipelines_solve(gp_ctx *ctx, const gp_model *model, gp_idset lost,
                        const gp_solve_options *options, gp_plan *plan)
{
    gp_budgets budgets;
    search fresh = {ctx,
                    &budgets,
                    .lost = lost,
                    .options = options,
                    .stretch = 1,
                    .root_bound = INFINITY,
                    .most_tries = MOST_TRIES,
                    .most_tries_to_improve = MOST_TRIES_TO_IMPROVE};
    if (!gp_budgets_of(ctx, model, &budgets) || !(fresh.least = least_terms(ctx, &budgets)))
        return false;
    search whole = fresh;
    double bound;
    if (!bound_by_relaxation(&whole))
        return false;
    if (budgets.term_count > FEW_TERMS &&
        (relaxation_is_close(model) || is_within(&whole, whole.root_bound, NEEDED_GAP)))
        whole.most_tries_to_improve = TRIES_TO_POLISH;
    if (options->deadline && options->solver != GP_SOLVER_HEURISTIC)
        whole.most_tries = whole.most_tries_to_improve = INT_MAX;
    if (!run_search(&whole, &bound))
        return false;
    if (!whole.best_spent)
        return bound == -INFINITY
                   ? explain_conflict(ctx, fresh)
                   : gp_fail(ctx, GP_OUT_OF_TIME,
                             "the search ended with neither a plan that holds the pipelines' "
                             "limits nor a proof that there is none");
    *plan = whole.best;
    plan->bound = score(&whole, fmax(bound, score(&whole, plan->value)));
    return gp_finish_plan(ctx, model, options, plan);
}
