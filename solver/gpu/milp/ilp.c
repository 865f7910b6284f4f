#include "solver/gpu/milp/ilp.h"

#include "solver/gpu/branch/node.h"
#include "solver/gpu/partition.h"
#include "solver/gpu/planner.h"

/* Rough costs. One of GLPK's nodes takes about (rows + WORK_PER_LINE) × (rows + columns). */
#define WORK_PER_LINE 100
#define NODES_IN_FIRST_LP 10
#define WORK_PER_PATTERN 4000
/* With more, GLPK would take gigabytes, and never finish. */
#define MOST_CANDIDATES 20000
#define MOST_PATTERNS 60000

static bool counts_replicas(const gp_subproblem *subproblem, gp_candidate_kind kind)
{
    return kind == GP_ENVELOPE && subproblem->one_clock && !subproblem->problem->contended;
}

bool gp_ilp_is_exact(const gp_subproblem *subproblem, gp_candidate_kind kind)
{
    const gp_problem *problem = subproblem->problem;
    return !problem->contended && (subproblem->one_clock || !problem->counts_power) &&
           (kind == GP_SINGLE || counts_replicas(subproblem, kind));
}

static double node_work_of(double rows, double columns)
{
    return (WORK_PER_LINE + rows) * (rows + columns);
}

/* Notes when the work is more than is left. A user who names GLPK wants its answer regardless. */
static bool affords(gp_search *search, double work)
{
    bool fits =
        search->options->solver == GP_SOLVER_ILP || search->work + work <= search->work_limit;
    search->skipped_work |= !fits;
    return fits;
}

/* Each setting of a job with a rate takes a row, two columns and, under p99-ms, simulations. This
 * tells beforehand whether those would be spent on a programme too large to solve. */
static bool affords_counting_replicas(const gp_subproblem *subproblem, gp_search *search)
{
    double settings = 0;
    for (int job = 0; job < subproblem->problem->job_count; job++)
        settings += subproblem->problem->jobs[job].rate ? subproblem->lists[job].single_count : 0;
    return affords(search, NODES_IN_FIRST_LP * node_work_of(settings, 2 * settings));
}

/* Gives the job's open candidate that the solution picked. */
static gp_pick read_pick(const gp_ilp *ilp, const double *columns, int job)
{
    const gp_relaxation *relaxation = ilp->relaxation;
    int i = relaxation->first[job];
    while (i + 1 < relaxation->first[job + 1] && columns[ilp->picked[i]] < 0.5)
        i++;
    gp_gpu_candidate *candidate = relaxation->candidates[i];
    gp_pick pick = {candidate, candidate->least_mhz};
    for (int s = 1; s < candidate->estimate_count; s++)
        pick.mhz +=
            columns[ilp->picked[i] + 1 + s] * (candidate->estimates[s].mhz - candidate->least_mhz);
    return pick;
}

static void submit_replicas(const gp_ilp *ilp, const double *columns, gp_recovery *recovery)
{
    const gp_subproblem *subproblem = recovery->subproblem;
    gp_solution *solution = &recovery->solution;
    solution->count = 0;
    for (int job = 0; job < subproblem->problem->job_count; job++) {
        const gp_job_candidates *list = &subproblem->lists[job];
        if (ilp->replicas[job] < 0)
            gp_solution_add(solution, job, read_pick(ilp, columns, job).candidate->parts->setting,
                            1);
        for (int i = 0; i < list->single_count && ilp->replicas[job] >= 0; i++) {
            const double *count = &columns[ilp->replicas[job] + 2 * i];
            if (count[1] > 1e-9)
                gp_solution_add(solution, job, list->singles[i].parts->setting, (int)count[0]);
        }
    }
    gp_solution_assign_in_order(subproblem->problem, solution);
    gp_search_submit(recovery->search, solution);
}

static void submit_solution(const gp_ilp *ilp, const double *columns, gp_bounder *bounder)
{
    const gp_subproblem *subproblem = ilp->relaxation->subproblem;
    const gp_sms_by_clock *by_clock = &subproblem->by_clock;
    gp_solution *solution = &bounder->recovery.solution;
    int jobs = subproblem->problem->job_count;
    if (ilp->counts_replicas) {
        submit_replicas(ilp, columns, &bounder->recovery);
        return;
    }
    for (int job = 0; job < jobs; job++)
        bounder->best_picks[job] = read_pick(ilp, columns, job);
    gp_recover(&bounder->recovery, bounder->best_picks);
    if (!by_clock->drop_count || gp_tunes_groups(subproblem->problem) || solution->count != jobs)
        return;
    for (int rank = 0; rank < by_clock->count; rank++)
        solution->owners[rank] = GP_IDLE;
    for (int tier = 0; tier <= by_clock->drop_count; tier++)
        for (int job = 0, rank = gp_tier_start(by_clock, tier); job < jobs; job++)
            for (int held = (int)columns[ilp->held[job] + tier]; held > 0; held--)
                solution->owners[rank++] = job;
    gp_search_submit(bounder->search, solution);
}

/* Reduced-cost fixing at the root's prices rules out most candidates, and most sets of SMs, before
 * GLPK sees them. `open` is false if it rules out everything. Sets `skipped_work` if too many
 * queues are left to simulate. */
static bool presolve(gp_ctx *ctx, gp_bounder *bounder, gp_ilp *ilp, bool *open)
{
    gp_relaxation *relaxation = &bounder->relaxation;
    gp_search *search = bounder->search;
    gp_tree_node root = gp_root_node(relaxation);
    if (!(root.prices = GP_NEW(ctx, double, relaxation->price_count)))
        return false;
    *open = gp_node_bound(bounder, &root);
    if (!*open)
        return true;
    double checking = gp_relaxation_checking_work(relaxation);
    if (checking > 0 && !affords(search, checking))
        return true;
    gp_relaxation_check_all(relaxation);
    *open = isfinite(gp_relaxation_evaluate(relaxation, root.prices));
    if (*open && relaxation->subproblem->by_clock.drop_count) {
        gp_knapsack_marginals(&relaxation->knapsack, relaxation->best_with);
        ilp->cutoff = fmax(gp_search_cutoff(search), gp_relaxation_worst_score(relaxation));
        double affordable = (search->work_limit - search->work) / WORK_PER_PATTERN;
        ilp->most_patterns =
            (int)(fmin(fmax(affordable, 0), MOST_PATTERNS) / relaxation->count) + 1;
    }
    return true;
}

static bool solve(gp_ctx *ctx, gp_bounder *bounder, gp_ilp *ilp, double *bound)
{
    gp_search *search = bounder->search;
    double idle = search->goal.aim == GP_AIM_ENERGY ? ilp->relaxation->subproblem->idle_w : 0;
    double cutoff = gp_search_cutoff(search);
    if (!(ilp->milp = gp_milp_new(ctx, GP_MAXIMISE)))
        return false;
    ilp->score_row = search->found ? gp_milp_row(ilp->milp, cutoff + idle, INFINITY) : -1;
    gp_milp_column(ilp->milp, GP_CONTINUOUS, 1, 1, -idle);
    if (!gp_ilp_build(ctx, ilp))
        return false;
    double node_work = node_work_of(gp_milp_row_count(ilp->milp), gp_milp_column_count(ilp->milp));
    if (!affords(search, NODES_IN_FIRST_LP * node_work)) {
        *bound = INFINITY;
        return true;
    }
    gp_milp_search limits = {
        .node_limit = (int)fmin(fmax((search->work_limit - search->work) / node_work, 1), 1e9)};
    gp_solve_options options = *search->options;
    options.gap = ilp->relaxation->subproblem->one_clock && options.solver == GP_SOLVER_ILP
                      ? 0
                      : 0.8 * search->gap;
    gp_milp_result result;
    if (!gp_milp_solve(ilp->milp, &options, &limits, &result))
        return false;
    search->work += node_work * (NODES_IN_FIRST_LP + result.nodes);
    if (result.columns)
        submit_solution(ilp, result.columns, bounder);
    *bound = result.outcome == GP_MILP_INFEASIBLE ? cutoff : fmax(result.bound, cutoff);
    return true;
}

bool gp_ilp_search(gp_subproblem *subproblem, gp_search *search, gp_candidate_kind kind,
                   double *bound)
{
    *bound = INFINITY;
    if (counts_replicas(subproblem, kind) && !affords_counting_replicas(subproblem, search))
        return true;
    GP_SCRATCH(scratch, subproblem->ctx->error);
    gp_bounder *bounder = GP_NEW(&scratch, gp_bounder, 1);
    if (!bounder || !gp_bounder_make(&scratch, subproblem, search, kind, bounder))
        return false;
    gp_ilp ilp = {.relaxation = &bounder->relaxation,
                  .counts_replicas = counts_replicas(subproblem, kind),
                  .objective = 1,
                  .selector = -1};
    bool open = true;
    *bound = -INFINITY;
    if (search->options->solver == GP_SOLVER_ILP)
        gp_relaxation_check_all(&bounder->relaxation);
    else if (!presolve(&scratch, bounder, &ilp, &open))
        return false;
    if (search->interrupted || search->skipped_work ||
        (open && bounder->relaxation.count > MOST_CANDIDATES))
        *bound = INFINITY;
    else if (open && gp_search_cutoff(search) < INFINITY && !solve(&scratch, bounder, &ilp, bound))
        return false;
    *bound = fmax(fmax(*bound, bounder->pruned_bound), search->found ? search->score : -INFINITY);
    return true;
}

/* Each step that the whole card can be set to has its own copy of the model, and a selector. */
static bool export_step(gp_planner *planner, gp_milp *milp, int step, int one_step_row)
{
    GP_SCRATCH(scratch, planner->subproblem_memory.error);
    const gp_workload *workload = planner->problem.model->workload;
    gp_subproblem *subproblem = &planner->subproblem;
    gp_relaxation relaxation;
    if (!gp_planner_use_step(planner, step) ||
        !gp_subproblem_add_splits(subproblem, &planner->search) ||
        !gp_relaxation_make(&scratch, subproblem, &planner->search, GP_ENVELOPE, &relaxation))
        return false;
    gp_relaxation_check_all(&relaxation);
    bool fairness = workload->objective == GP_FAIRNESS;
    gp_ilp ilp = {milp,
                  &relaxation,
                  counts_replicas(subproblem, GP_ENVELOPE),
                  .objective = fairness                           ? 0
                               : workload->objective == GP_ENERGY ? -1
                                                                  : 1,
                  .fairness = fairness,
                  .selector = -1,
                  .score_row = -1};
    double fixed = workload->objective == GP_COST     ? workload->types[GP_ONLY_TYPE].cost
                   : workload->objective == GP_ENERGY ? subproblem->idle_w
                                                      : 0;
    if (one_step_row >= 0) {
        ilp.selector = gp_milp_binary(milp, fixed);
        gp_milp_name_column(milp, ilp.selector, "clock_step%d", step);
        gp_milp_add(milp, one_step_row, ilp.selector, 1);
    }
    return gp_ilp_build(&scratch, &ilp);
}

char *gp_partition_lp_text(gp_ctx *ctx, const gp_model *model)
{
    static const gp_solve_options options = {.solver = GP_SOLVER_ILP, .gap = GP_DEFAULT_GAP};
    GP_SCRATCH(scratch, ctx->error);
    gp_objective objective = model->workload->objective;
    bool minimises = gp_objective_minimises(objective);
    gp_planner *planner = gp_planner_new(&scratch, model, &options);
    gp_milp *milp = planner ? gp_milp_new(&scratch, minimises ? GP_MINIMISE : GP_MAXIMISE) : NULL;
    if (!milp)
        return NULL;
    planner->problem.prices_clients = gp_model_rules(model, GP_ONLY_TYPE)->unit == GP_UNIT_PERCENT;
    gp_planner_set_goal(planner, (gp_goal){gp_aim_of(objective), 0});
    int one_step_row = minimises || planner->step_count > 1 ? gp_milp_row(milp, 1, 1) : -1;
    for (int i = 0; i < planner->step_count; i++)
        if (!export_step(planner, milp, planner->steps[i], one_step_row))
            return NULL;
    const char *text = gp_milp_lp_text(milp);
    return text ? gp_format(ctx, "%s", text) : NULL;
}
