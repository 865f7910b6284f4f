#include "solver/gpu/partition.h"

#include "models/evaluate/excerpt.h"
#include "solver/gpu/planner.h"

/* A fairness level and its bound that are this close are equal. */
#define LEVEL_PRECISION 1e-9
/* So few SMs are quick to solve exactly, whatever gap is asked for. */
#define FEW_SMS 10

typedef struct {
    double effort, feasibility_effort;
} budget;

static budget budget_of(const gp_solve_options *options)
{
    double feasibility_effort = options->deadline ? INFINITY : 4 * GP_FULL_EFFORT;
    if (options->solver == GP_SOLVER_HEURISTIC)
        return (budget){GP_QUICK_EFFORT, feasibility_effort};
    if (options->deadline)
        return (budget){INFINITY, feasibility_effort};
    return (budget){GP_FULL_EFFORT * (options->solver == GP_SOLVER_ILP ? 20 : 1),
                    feasibility_effort};
}

/* An upper bound that needs no search: a curve stays under its best point, and gains at most in
 * proportion to the clock. */
static double share_ceiling(const gp_problem *problem, int job)
{
    const gp_profile *profile = problem->jobs[job].profiles[GP_ONLY_TYPE];
    double most = problem->jobs[job].rate;
    for (int i = 0; i < profile->point_count && !problem->jobs[job].rate; i++) {
        const gp_point *point = &profile->points[i];
        double mhz = point->mhz     ? point->mhz
                     : profile->mhz ? profile->mhz
                                    : problem->model->mean_mhz[GP_ONLY_TYPE];
        most = fmax(most, point->throughput * fmax(1, problem->top_mhz[0] / mhz));
    }
    return most / problem->model->solo[job];
}

static double value_ceiling(const gp_problem *problem, gp_objective objective)
{
    double value = objective == GP_FAIRNESS ? INFINITY : 0;
    for (int job = 0; job < problem->job_count; job++) {
        double share = share_ceiling(problem, job), weight = problem->jobs[job].weight;
        value = objective == GP_FAIRNESS ? fmin(value, share / weight) : value + weight * share;
    }
    return value;
}

static bool equal_clocks(const gp_problem *problem)
{
    return !problem->names_sms || (!gp_tunes_groups(problem) &&
                                   problem->top_mhz[0] == problem->top_mhz[problem->sm_count - 1]);
}

/* Levels from `undecided_low` to `undecided_high` have been found neither met nor out of reach. */
typedef struct {
    double met, ceiling;
    double undecided_low, undecided_high;
} level_range;

/* The next level to try, or 0 once the bisection is over. `close_above` asks for a level just above
 * the best so far, which ends the bisection if it is infeasible. */
static double next_level(level_range range, double gap, bool close_above)
{
    double goal = range.met * (1 + gap);
    if (range.ceiling <= goal)
        return 0;
    if (range.undecided_high <= range.met || range.undecided_low >= range.ceiling) {
        double middle = (range.met + range.ceiling) / 2;
        return close_above || middle < goal ? goal : middle;
    }
    double below = fmax(range.undecided_low - range.met, 0);
    double above = fmax(range.ceiling - range.undecided_high, 0);
    if (fmax(below, above) <= fmax(gap, GP_DEFAULT_GAP / 10) / 8 * range.met)
        return 0;
    return below > above ? range.met + below / 2 : range.ceiling - above / 2;
}

/* Bisects on the fairness level at one clock step, and lowers `ceiling` to what it proves. */
static bool bisect_level(gp_planner *planner, int step, budget spend, double *ceiling)
{
    gp_search *search = &planner->search;
    bool exact = equal_clocks(&planner->problem) && !planner->problem.contended;
    double gap = fmax(exact ? 0 : search->gap - 2 * GP_PRECISION, LEVEL_PRECISION), bound;
    bool had_plan = search->best.feasible;
    if (!had_plan) {
        gp_planner_set_goal(planner, (gp_goal){GP_AIM_ANY_PLAN, 0});
        if (!gp_planner_solve(planner, step, spend.effort, spend.feasibility_effort, &bound))
            return false;
        if (bound == -INFINITY)
            *ceiling = bound;
    }
    level_range range = {search->best.fairness, *ceiling, INFINITY, 0};
    double effort = fmin(spend.effort, GP_FULL_EFFORT) / (search->options->deadline ? 1 : 16);
    for (int probe = !had_plan; search->best.feasible && !gp_search_must_end(search->options);
         probe++) {
        double level = next_level(range, gap, probe == 0 || (exact && probe % 4 == 0));
        if (!level)
            break;
        gp_planner_set_goal(planner, (gp_goal){GP_AIM_ANY_PLAN, level});
        if (!gp_planner_solve(planner, step, effort, effort, &bound))
            return false;
        if (search->found) {
            range.met = fmax(search->best.fairness, level);
        } else if (bound == -INFINITY) {
            range.ceiling = *ceiling = level;
        } else {
            range.undecided_low = fmin(range.undecided_low, level);
            range.undecided_high = fmax(range.undecided_high, level);
        }
    }
    return true;
}

static bool solve_fairness(gp_planner *planner, budget spend, double *bound)
{
    gp_search *search = &planner->search;
    double trivial_bound = value_ceiling(&planner->problem, GP_FAIRNESS), unused;
    *bound = -INFINITY;
    for (int i = 0; i < planner->step_count; i++) {
        double ceiling = trivial_bound;
        if ((i == 0 || !gp_search_must_end(search->options)) &&
            !bisect_level(planner, planner->steps[i], spend, &ceiling))
            return false;
        *bound = fmax(*bound, ceiling);
    }
    if (!search->best.feasible)
        return true;
    gp_planner_set_goal(planner, (gp_goal){GP_AIM_THROUGHPUT, search->best.fairness * (1 - 1e-12)});
    double effort = fmin(spend.effort, GP_FULL_EFFORT) / 8;
    if (!gp_planner_solve(planner, GP_EVERY_STEP, effort, effort, &unused))
        return false;
    if (*bound <= search->best.fairness * (1 + 2 * LEVEL_PRECISION))
        *bound = search->best.fairness;
    return true;
}

/* `bound` is in the objective's own terms, but -INFINITY if there is no plan. */
static bool solve_objective(gp_planner *planner, budget spend, double *bound)
{
    const gp_workload *workload = planner->problem.model->workload;
    gp_search *search = &planner->search;
    if (workload->objective == GP_FAIRNESS)
        return solve_fairness(planner, spend, bound);
    gp_aim aim = gp_aim_of(workload->objective);
    gp_planner_set_goal(planner, (gp_goal){aim, 0});
    if (!gp_planner_solve(planner, GP_EVERY_STEP, spend.effort, spend.feasibility_effort, bound))
        return false;
    if (!search->found)
        return true;
    if (*bound - search->score <= LEVEL_PRECISION * fabs(search->score))
        *bound = search->score;
    if (aim == GP_AIM_ANY_PLAN)
        *bound = workload->types[GP_ONLY_TYPE].cost;
    else if (aim == GP_AIM_ENERGY)
        *bound = fmax(-*bound, 0);
    else if (isinf(*bound))
        *bound = value_ceiling(&planner->problem, GP_THROUGHPUT);
    return true;
}

static bool search_card(gp_ctx *ctx, const gp_model *model, const gp_solve_options *options,
                        budget spend, gp_plan *plan, gp_attempt *attempt)
{
    const gp_workload *workload = model->workload;
    *attempt = (gp_attempt){.refuted = workload->job_count > gp_most_jobs(model)};
    if (attempt->refuted)
        return true;
    GP_SCRATCH(scratch, ctx->error);
    /* Taking the jobs by name makes the plan the same in whatever order they are listed. */
    gp_excerpt *sorted =
        gp_excerpt_new(&scratch, model, GP_ONLY_TYPE, workload->jobs_by_name, workload->job_count);
    gp_planner *planner = sorted ? gp_planner_new(&scratch, &sorted->model, options) : NULL;
    if (!planner)
        return false;
    const gp_problem *problem = &planner->problem;
    if (problem->sm_count <= FEW_SMS && !problem->counts_power && !problem->contended)
        planner->search.gap = 0;
    double bound;
    if (!solve_objective(planner, spend, &bound))
        return false;
    attempt->work = planner->search.work;
    attempt->found = planner->search.best.feasible;
    attempt->refuted = !attempt->found && bound == -INFINITY;
    if (!attempt->found)
        return true;
    plan->bound = bound;
    attempt->score =
        workload->objective == GP_FAIRNESS ? planner->search.best.fairness : planner->search.score;
    return gp_allocate_spare_capacity(planner) &&
           gp_solution_to_plan(ctx, problem, &planner->search.best, workload, plan);
}

/* GLPK may be stopped before it has a plan or a bound, so the heuristic runs first. */
static bool search_with_fallback(gp_ctx *ctx, const gp_model *model,
                                 const gp_solve_options *options, gp_plan *plan,
                                 gp_attempt *attempt)
{
    gp_solve_options at_once = *options;
    gp_plan fallback = {0};
    gp_attempt quick;
    at_once.solver = GP_SOLVER_HEURISTIC;
    if (!search_card(ctx, model, &at_once, (budget){GP_QUICK_EFFORT, GP_FULL_EFFORT}, &fallback,
                     &quick) ||
        !search_card(ctx, model, options, budget_of(options), plan, attempt))
        return false;
    attempt->refuted |= quick.refuted;
    if (!quick.found)
        return true;
    double bound = fallback.bound;
    if (attempt->found)
        bound = gp_objective_minimises(model->workload->objective) ? fmax(plan->bound, bound)
                                                                   : fmin(plan->bound, bound);
    if (!attempt->found || quick.score > attempt->score + LEVEL_PRECISION * fabs(quick.score)) {
        *plan = fallback;
        *attempt = quick;
    }
    plan->bound = bound;
    return true;
}

bool gp_partition_solve(gp_ctx *ctx, const gp_model *model, const gp_solve_options *options,
                        gp_plan *plan)
{
    gp_attempt attempt;
    bool may_be_cut_short = options->deadline || options->stop;
    bool searched = options->solver == GP_SOLVER_ILP && may_be_cut_short
                        ? search_with_fallback(ctx, model, options, plan, &attempt)
                        : search_card(ctx, model, options, budget_of(options), plan, &attempt);
    if (!searched)
        return false;
    if (attempt.refuted)
        return options->skip_diagnosis ? gp_fail(ctx, GP_INFEASIBLE, "no plan meets the limits")
                                       : gp_explain_conflict(ctx, model, options);
    return attempt.found ||
           gp_fail(ctx, GP_OUT_OF_TIME,
                   "the search ended with no plan, and with no proof that there is none; allow "
                   "more time with --time-limit, or loosen a limit");
}

bool gp_partition_attempt(gp_ctx *ctx, const gp_model *model, const gp_solve_options *options,
                          double effort, gp_plan *plan, gp_attempt *attempt)
{
    return search_card(ctx, model, options, (budget){effort, effort}, plan, attempt);
}
