/* Chooses among the fleet's methods, and orders them. */
#include "solver/fleet/fleet.h"

#include "models/evaluate/evaluate.h"
#include "solver/fleet/coupled/coupled.h"
#include "solver/fleet/coupled/subfleet.h"
#include "solver/fleet/infeasibility.h"
#include "solver/fleet/master/enumeration.h"
#include "solver/fleet/packing/covering_search.h"
#include "solver/fleet/packing/derating.h"
#include "solver/fleet/search/polishing.h"

/* Beyond this, one solve of the pooled master takes over half a minute. */
#define MOST_COUPLED_JOBS 20000
/* Where the full model is still to come, a proof of the linear one pays only for a few jobs. */
#define MOST_JOBS_PROVEN_LINEARLY 16
/* Jobs × types up to which the linear model is a quick second opinion. */
#define MOST_LINEAR_PAIRS 1000
/* With more types than this, the linear model's prices converge too slowly for many jobs. */
#define MOST_LINEAR_TYPES 12
/* The full model seldom improves on an exact linear one that came this near its bound. */
#define NEAR_GAP 0.005
/* How many types are tried as the cure for too few cards. */
#define MOST_CURES 3

typedef struct {
    gp_ctx *ctx;
    const gp_model *model;
    gp_idset lost;
    const gp_solve_options *options;
    gp_plan *plan; /* evaluated, or with no GPUs */
    bool tried_linear;
    bool linear_is_exact; /* it had every clock and setting, and no job affects another */
    gp_inventory inventory;
} fleet_search;

bool gp_is_coupled(const gp_model *model)
{
    bool coupled = gp_jobs_contend(model);
    for (int type = 0; type < model->workload->type_count; type++)
        coupled |= gp_sms_differ(model, type);
    return coupled;
}

static bool is_open(const fleet_search *self)
{
    return !self->plan->gpus || !(gp_plan_proven_gap(self->plan) <= self->options->gap);
}

static void tighten_bound(gp_plan *plan, double bound)
{
    plan->bound = gp_objective_minimises(plan->objective) ? fmax(plan->bound, bound)
                                                          : fmin(plan->bound, bound);
}

/* The covering's own bound covers the workload only if the covering has all its clocks and cards.
 */
static bool bound_workload(gp_ctx *ctx, const fleet_search *self, const gp_covering *covering,
                           double *bound)
{
    if (covering->complete && !self->lost.count)
        return true;
    GP_SCRATCH(scratch, ctx->error);
    const gp_solve_options unhurried = {0};
    const gp_covering *whole =
        gp_nominal_covering(&scratch, covering->model, !covering->complete, &unhurried);
    return whole && gp_bound_objective(&scratch, whole, self->options, bound);
}

static bool pack_afresh(gp_ctx *ctx, const gp_covering *covering, int round, void *state,
                        gp_packing **packing)
{
    fleet_search *self = state;
    const gp_model *model = self->model;
    gp_solve_options options = *self->options;
    bool is_last_word = gp_needs_covering(model) || (covering->complete && !gp_is_coupled(model));
    if (options.deadline && (!is_last_word || gp_jobs_contend(model)))
        options.deadline = (3 * gp_now() + options.deadline) / 4;
    if (!is_last_word && round == 0 && model->workload->job_count > MOST_JOBS_PROVEN_LINEARLY)
        options.solver = GP_SOLVER_HEURISTIC;
    gp_optimum optimum;
    if (!gp_optimise(ctx, covering, &options, &optimum))
        return false;
    *packing = optimum.found.packing;
    if (round > 0)
        return true;
    double bound = optimum.bound;
    if (!bound_workload(ctx, self, covering, &bound))
        return false;
    self->linear_is_exact = is_last_word;
    tighten_bound(self->plan, bound);
    bool refuted = isnan(covering->complete ? optimum.bound : bound);
    return !refuted || gp_explain_shortage(ctx, covering, self->options);
}

/* For a fleet that has no plan yet. */
static bool search_linear(fleet_search *self)
{
    gp_derating_loop loop = {.model = self->model,
                             .options = self->options,
                             .lost = self->lost,
                             .reserved = self->lost,
                             .pack = pack_afresh,
                             .state = self};
    self->tried_linear = true;
    return gp_plan_by_derating(self->ctx, &loop, self->plan) &&
           (!self->plan->gpus || gp_evaluate_plan(self->ctx, self->model, self->plan));
}

bool gp_covering_is_quick(const gp_model *model)
{
    return (double)model->workload->job_count * model->workload->type_count <= MOST_LINEAR_PAIRS;
}

/* Fails with the linear model's causes if some job cannot meet its limits even alone. */
static bool explain_unservable_job(const fleet_search *self)
{
    GP_SCRATCH(scratch, self->ctx->error);
    int job;
    if (!gp_find_unservable_job(&scratch, &self->inventory, &job))
        return false;
    if (job < 0)
        return true;
    gp_workload alone = *self->model->workload;
    alone.jobs += job;
    alone.job_count = 1;
    alone.pipeline_count = 0;
    alone.has_phase_jobs = false;
    gp_plan plan = {.objective = alone.objective, .bound = NAN};
    fleet_search search = {&scratch, NULL, self->lost, self->options, &plan};
    return gp_workload_index_jobs(&scratch, &alone) &&
           (search.model = gp_model_new(&scratch, &alone)) && search_linear(&search);
}

/* The fewest more cards of one type with which a plan was found; `more` is 0 if none was. */
static bool find_cure(const fleet_search *self, gp_cure *cure)
{
    *cure = (gp_cure){0};
    for (int f = 0; f < self->inventory.family_count && f < MOST_CURES; f++) {
        int type = self->inventory.families[f].types[0], missing;
        if (!gp_count_missing_cards(self->ctx, &self->inventory, self->lost, type, self->options,
                                    &missing))
            return false;
        if (missing && (!cure->more || missing < cure->more))
            *cure = (gp_cure){type, missing};
    }
    return true;
}

/* For a fleet that the full model proves too small. The linear model names more causes, if it can
 * prove that too. */
static bool explain_shortage(fleet_search *self)
{
    if (!self->tried_linear &&
        !(gp_covering_is_quick(self->model) ? search_linear(self) : explain_unservable_job(self)))
        return false;
    gp_cure cure;
    return find_cure(self, &cure) &&
           gp_fail_for_want_of(self->ctx, self->model->workload, self->lost, cure);
}

/* For a fleet that is neither planned nor proven too small. */
static bool explain_failed_search(const fleet_search *self)
{
    gp_cure cure;
    if (gp_search_must_end(self->options))
        return gp_fail(self->ctx, GP_OUT_OF_TIME, "out of time before any plan was found");
    return find_cure(self, &cure) && gp_fail_unproven(self->ctx, self->model->workload, cure);
}

static bool search_coupled(gp_ctx *scratch, fleet_search *self)
{
    bool refuted = false;
    if (self->model->workload->job_count > MOST_COUPLED_JOBS)
        return true;
    if (!gp_inventory_make(scratch, self->model, &self->inventory) ||
        (self->inventory.family_count && !gp_search_coupled(self->ctx, &self->inventory, self->lost,
                                                            self->options, self->plan, &refuted)))
        return false;
    return !refuted || explain_shortage(self);
}

/* Derating is cautious, so the full model usually does with fewer of the cards that it can plan. */
static bool improve_subfleet(gp_ctx *scratch, fleet_search *self)
{
    gp_subfleet subfleet;
    gp_plan part, joined, *plan = self->plan;
    if (!plan->gpus || !is_open(self) || !gp_is_coupled(self->model) ||
        self->model->workload->job_count > MOST_COUPLED_JOBS)
        return true;
    if (!gp_subfleet_of(scratch, self->model, plan, self->lost, &subfleet) ||
        !gp_plan_subfleet(self->ctx, &subfleet, self->options, &part) ||
        (part.gpus && !gp_join_subfleet(self->ctx, &subfleet, &part, &joined)))
        return false;
    joined.bound = plan->bound;
    if (part.gpus && gp_signed_value(plan->objective, joined.value - plan->value) > 0)
        *plan = joined;
    return true;
}

static bool plan_card_by_card(fleet_search *self, const gp_card_goal *goal)
{
    const gp_solve_options *options = self->options;
    gp_plan *plan = self->plan;
    if (plan->gpus && (is_open(self) || goal->objective != plan->objective) &&
        !gp_polish_cards(self->ctx, goal, options, plan))
        return false;
    bool wanted = !plan->gpus || (options->solver != GP_SOLVER_HEURISTIC &&
                                  (is_open(self) || goal->objective != plan->objective));
    bool refuted = false;
    if (wanted && !self->lost.count && !gp_is_cluster(self->model->workload) &&
        !gp_enumerate_subsets(self->ctx, goal, options, plan, &refuted))
        return false;
    return !refuted || explain_shortage(self);
}

/* What the fairness level leaves to spare goes to throughput. */
static bool raise_throughput(fleet_search *self)
{
    gp_card_goal goal = {self->model, GP_THROUGHPUT, self->plan->value};
    return (!self->inventory.family_count ||
            gp_raise_throughput_at_level(self->ctx, &self->inventory, self->lost, self->options,
                                         self->plan)) &&
           plan_card_by_card(self, &goal);
}

/* The linear model comes first where it is right about every job's speed, or is the only one. */
static bool starts_linear(const gp_model *model)
{
    return gp_needs_covering(model) ||
           (!gp_is_coupled(model) &&
            (model->workload->type_count <= MOST_LINEAR_TYPES || gp_covering_is_quick(model)));
}

/* The inventory is made in `scratch`. */
static bool search(gp_ctx *scratch, fleet_search *self)
{
    const gp_model *model = self->model;
    gp_plan *plan = self->plan;
    if (starts_linear(model) && !search_linear(self))
        return false;
    if (gp_needs_covering(model))
        return improve_subfleet(scratch, self);
    bool is_near = self->linear_is_exact && plan->gpus && gp_plan_proven_gap(plan) <= NEAR_GAP;
    if (is_open(self) && !is_near && !search_coupled(scratch, self))
        return false;
    if (!plan->gpus && !self->tried_linear &&
        (gp_is_cluster(model->workload) || gp_covering_is_quick(model) ||
         !self->inventory.family_count) &&
        !search_linear(self))
        return false;
    if (!plan_card_by_card(self, &(gp_card_goal){model, plan->objective}))
        return false;
    bool has_spare = plan->gpus && plan->objective == GP_FAIRNESS && !self->linear_is_exact;
    return !has_spare || raise_throughput(self);
}

bool gp_fleet_solve(gp_ctx *ctx, const gp_model *model, gp_idset lost,
                    const gp_solve_options *options, gp_plan *plan)
{
    *plan = (gp_plan){.objective = model->workload->objective, .bound = NAN};
    fleet_search self = {ctx, model, lost, options, plan};
    GP_SCRATCH(scratch, ctx->error);
    return search(&scratch, &self) &&
           ((plan->gpus && !isnan(plan->bound)) || explain_failed_search(&self));
}

bool gp_fleet_bound(gp_ctx *ctx, const gp_model *model, double *bound)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_solve_options unhurried = {0};
    gp_inventory inventory = {0};
    if (!gp_needs_covering(model) && !gp_covering_is_quick(model) &&
        !gp_inventory_make(&scratch, model, &inventory))
        return false;
    if (inventory.family_count)
        return gp_bound_coupled(&scratch, &inventory, &unhurried, bound);
    const gp_covering *whole = gp_nominal_covering(&scratch, model, true, &unhurried);
    return whole && gp_bound_objective(&scratch, whole, &unhurried, bound);
}
