#include "solver/gpu/planner.h"

#include "solver/gpu/branch/tree.h"
#include "solver/gpu/milp/ilp.h"

/* Each round gives every open step and solver GROWTH times the work of the last, so that none can
 * starve the others and little work is repeated. The first takes about 60 ms. All four figures are
 * heuristic. */
#define FIRST_ALLOWANCE 6e7
#define GROWTH 6
/* In jobs × units. Larger problems are allowed more. */
#define USUAL_SIZE 5000
/* With less work than this, about 10 ms, GLPK is started only if there is no plan yet. */
#define LEAST_FOR_GLPK 1e7

static void close_subproblem(void *planner)
{
    gp_ctx_close(&((gp_planner *)planner)->subproblem_memory);
}

static bool order_steps(gp_ctx *ctx, gp_planner *planner)
{
    int top = planner->problem.step_count - 1, stride = 1;
    int count = gp_tunes_groups(&planner->problem) ? 1 : top + 1;
    if (!(planner->steps = GP_NEW(ctx, int, count)) ||
        !(planner->bounds = GP_NEW(ctx, double, count)))
        return false;
    planner->steps[planner->step_count++] = top;
    while (stride < count)
        stride *= 2;
    for (; stride > 1; stride /= 2)
        for (int down = stride / 2; down < count; down += stride)
            planner->steps[planner->step_count++] = top - down;
    return true;
}

gp_planner *gp_planner_new(gp_ctx *ctx, const gp_model *model, const gp_solve_options *options)
{
    gp_planner *planner = GP_NEW(ctx, gp_planner, 1);
    if (!planner || !gp_problem_make(ctx, model, &planner->problem))
        return NULL;
    planner->search =
        (gp_search){.problem = &planner->problem, .options = options, .gap = options->gap};
    planner->subproblem_memory = gp_ctx_open(ctx->error);
    bool made = gp_solution_make(ctx, &planner->problem, &planner->search.best) &&
                order_steps(ctx, planner) && gp_defer(ctx, close_subproblem, planner);
    return made ? planner : NULL;
}

void gp_planner_set_goal(gp_planner *planner, gp_goal goal)
{
    gp_search *search = &planner->search;
    search->goal = goal;
    search->found = search->best.feasible && search->best.fairness >= goal.level;
    search->score = gp_search_score(search, &search->best);
}

bool gp_planner_use_step(gp_planner *planner, int step)
{
    if (planner->subproblem.lists && planner->subproblem.step == step)
        return true;
    gp_ctx_close(&planner->subproblem_memory);
    if (!gp_subproblem_make(&planner->subproblem_memory, &planner->problem, step,
                            &planner->subproblem))
        return false;
    for (int job = 0; job < planner->problem.job_count; job++)
        planner->search.work += 2.0 * GP_WORK_SAMPLE * planner->subproblem.lists[job].single_count;
    return true;
}

typedef struct {
    gp_planner *planner;
    double allowance;
    bool cut_short; /* more work might get further */
} round_of_search;

static void set_work_limit(const round_of_search *round)
{
    gp_search *search = &round->planner->search;
    search->work_limit = search->work + round->allowance;
    search->enumeration_left = round->allowance;
    search->skipped_work = false;
}

static bool run_tree(round_of_search *round, gp_candidate_kind kind, double *bound)
{
    gp_search *search = &round->planner->search;
    double proven;
    set_work_limit(round);
    if (!gp_tree_search(&round->planner->subproblem, search, kind, &proven))
        return false;
    round->cut_short |= search->work > search->work_limit || search->enumeration_left < 0;
    *bound = fmin(*bound, proven);
    return true;
}

static bool run_ilp(round_of_search *round, gp_candidate_kind kind, double *bound)
{
    gp_search *search = &round->planner->search;
    double proven;
    set_work_limit(round);
    if (!gp_ilp_search(&round->planner->subproblem, search, kind, &proven))
        return false;
    round->cut_short |= search->work > search->work_limit || search->skipped_work;
    *bound = fmin(*bound, proven);
    return true;
}

/* Each solver passes what it cannot prove to the other. */
static bool search_kind(round_of_search *round, gp_candidate_kind kind, double *bound)
{
    const gp_search *search = &round->planner->search;
    const gp_subproblem *subproblem = &round->planner->subproblem;
    gp_solver_kind solver = search->options->solver;
    *bound = INFINITY;
    if (solver == GP_SOLVER_ILP && !run_ilp(round, kind, bound))
        return false;
    if (*bound > gp_search_cutoff(search) && !run_tree(round, kind, bound))
        return false;
    if (solver == GP_SOLVER_AUTO && *bound > gp_search_cutoff(search) &&
        gp_ilp_is_exact(subproblem, kind) &&
        (round->allowance >= LEAST_FOR_GLPK || !search->found) &&
        !gp_search_must_end(search->options))
        return run_ilp(round, kind, bound);
    round->cut_short |= round->allowance < LEAST_FOR_GLPK;
    return true;
}

static bool lists_kind(const gp_subproblem *subproblem, gp_candidate_kind kind)
{
    for (const gp_job_candidates *list = subproblem->lists;
         list < subproblem->lists + subproblem->problem->job_count; list++)
        for (int i = 0; i < list->split_count; i++)
            if (list->splits[i].kind == kind)
                return true;
    return false;
}

/* Single partitions go first, so that a job is split only where that gains more than the gap. */
static bool search_step(round_of_search *round, int step, double *bound)
{
    gp_planner *planner = round->planner;
    if (!gp_planner_use_step(planner, step) || !search_kind(round, GP_SINGLE, bound))
        return false;
    for (gp_candidate_kind kind = GP_BUNDLE; kind <= GP_ENVELOPE; kind++) {
        if (gp_search_cutoff(&planner->search) == INFINITY)
            return true;
        if (!gp_subproblem_add_splits(&planner->subproblem, &planner->search) ||
            (lists_kind(&planner->subproblem, kind) && !search_kind(round, kind, bound)))
            return false;
    }
    return true;
}

static bool search_round(round_of_search *round, const int *steps, int count)
{
    gp_planner *planner = round->planner;
    for (int i = 0; i < count; i++) {
        double bound;
        if (planner->bounds[i] <= gp_search_cutoff(&planner->search))
            continue;
        if ((i > 0 || planner->search.best.feasible) && gp_search_must_end(planner->search.options))
            break;
        if (!search_step(round, steps[i], &bound))
            return false;
        planner->bounds[i] = fmin(planner->bounds[i], bound);
    }
    const gp_problem *problem = &planner->problem;
    bool open = false;
    for (int i = 0; i < count; i++)
        open |= planner->bounds[i] > gp_search_cutoff(&planner->search);
    if (!open || !planner->search.found || !problem->names_sms ||
        !(problem->counts_power || problem->contended))
        return true;
    planner->search.work_limit = planner->search.work + round->allowance * count / 2;
    return gp_improve_incumbent(&planner->subproblem_memory, &planner->search);
}

/* Adds the lazy constraint on MPS clients. Without it, candidates with fewer clients were dropped
 * as dominated, so the bounds so far are void. */
static bool price_clients(gp_planner *planner)
{
    planner->problem.prices_clients = true;
    for (int i = 0; i < planner->step_count; i++)
        planner->bounds[i] = INFINITY;
    planner->subproblem.lists = NULL;
    return gp_planner_use_step(planner, planner->subproblem.step);
}

bool gp_planner_solve(gp_planner *planner, int step, double effort, double feasibility_effort,
                      double *bound)
{
    gp_search *search = &planner->search;
    const int *steps = step == GP_EVERY_STEP ? planner->steps : &step;
    int count = step == GP_EVERY_STEP ? planner->step_count : 1;
    double size =
        fmax(1, (double)planner->problem.job_count * planner->problem.budget / USUAL_SIZE);
    double started = search->work, allowance = size * fmin(effort, FIRST_ALLOWANCE) / count;
    effort *= sqrt(size);
    feasibility_effort *= sqrt(size);
    /* Restarting GLPK would lose its tree, and a user who names it wants its answer. */
    if (search->options->solver == GP_SOLVER_ILP)
        allowance = effort / count;
    for (int i = 0; i < count; i++)
        planner->bounds[i] = INFINITY;
    for (;;) {
        round_of_search round = {.planner = planner, .allowance = allowance};
        if (!search_round(&round, steps, count))
            return false;
        if (search->broke_client_limit && !planner->problem.prices_clients) {
            if (!price_clients(planner))
                return false;
            started = search->work;
            continue;
        }
        int open = 0;
        *bound = search->found ? search->score : -INFINITY;
        for (int i = 0; i < count; i++) {
            *bound = fmax(*bound, planner->bounds[i]);
            open += planner->bounds[i] > gp_search_cutoff(search);
        }
        double left = (search->found ? effort : feasibility_effort) - (search->work - started);
        if (!open || !round.cut_short || gp_search_must_end(search->options) ||
            left / open <= allowance)
            return true;
        allowance = fmin(GROWTH * allowance, left / open);
    }
}
