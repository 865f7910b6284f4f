/* Schedules a task graph: HEFT, forward-backward improvement, tabu search and, for a small graph, a
 * MILP. It then finds the fewest SMs that do nearly as well. */
#include "solver/graph/schedule.h"

#include "solver/graph/bound.h"
#include "solver/graph/exact.h"
#include "solver/graph/list.h"
#include "solver/graph/tabu.h"

#include <stdlib.h>

/* Effort is counted in visits to tasks and edges, never in time, so that results repeat. Small
 * graphs run out of things to try, so they get effort in proportion to their size squared. The
 * figures are empirical; bench/solver/graph_schedule measures a change to them. */
#define MOST_VISITS 6e7
#define VISITS_A_SQUARED_SIZE 300.0
#define PASSES_PART 0.25 /* of the visits; the rest are the tabu search's */
#define VISITS_TO_PLACE_A_TASK 30.0
/* GLPK's time grows too fast beyond these for it to be used unasked. */
enum { MOST_AUTO_EXACT_TASKS = 12, AUTO_EXACT_NODES = 1500 };
enum { PASSES_A_START = 8, LEAST_PASSES = 3 };

typedef struct {
    gp_dag dag;
    const gp_solve_options *options;
    gp_list_scheduler scheduler;
    gp_timing trial, best;
    int *sm_ids; /* by rank of speed */
    double visits, bound;
} solver;

/* Keeps the SMs that may be used, fastest first. */
static bool rank_sms(gp_ctx *ctx, const gp_device *device, const gp_schedule_options *options,
                     solver *state)
{
    const double *clocks = gp_device_top_clocks(ctx, device);
    gp_keyed *ranked = GP_NEW(ctx, gp_keyed, 2 * device->sm_count);
    double *speed = GP_NEW(ctx, double, device->sm_count);
    state->sm_ids = GP_NEW(ctx, int, device->sm_count);
    if (!clocks || !ranked || !speed || !state->sm_ids)
        return false;
    for (int i = 0; i < options->sm_ids.count; i++)
        if (gp_device_sm_index(device, options->sm_ids.ids[i]) < 0)
            return gp_fail(ctx, GP_BAD_INPUT, "%s has no SM %d", device->name,
                           options->sm_ids.ids[i]);
    int count = 0;
    for (int i = 0; i < device->sm_count; i++)
        if (!options->sm_ids.count || gp_idset_has(options->sm_ids, device->sms[i].id))
            ranked[count++] = (gp_keyed){-clocks[i], device->sms[i].id};
    if (options->sms > count)
        return gp_fail(ctx, GP_BAD_INPUT, "%d SMs were asked for, and there are only %d",
                       options->sms, count);
    gp_sort_keyed(ranked, ranked + count, count);
    double mean_mhz = gp_device_mean_mhz(device);
    for (int i = 0; i < count; i++) {
        speed[i] = -ranked[i].key / mean_mhz;
        state->sm_ids[i] = ranked[i].item;
    }
    state->dag.speed = speed;
    state->dag.sms = options->sms ? options->sms : count;
    return true;
}

bool gp_schedule_sms(gp_ctx *ctx, const gp_device *device, const gp_schedule_options *options,
                     gp_idset *sms)
{
    GP_SCRATCH(scratch, ctx->error);
    solver state = {0};
    return rank_sms(&scratch, device, options, &state) &&
           gp_idset_make(ctx, state.sm_ids, state.dag.sms, sms);
}

static double pass_visits(const gp_dag *dag)
{
    return gp_dag_size(dag) + dag->tasks * (VISITS_TO_PLACE_A_TASK + dag->sms / 8.0);
}

/* Forward-backward improvement: passes alternate in direction, each justifying the one before it,
 * with a fresh start every so often. The first is HEFT's and the second start is HEFT's on the
 * reversed graph. */
static void run_passes(solver *state, const gp_dag *dag, int first, int count, double target,
                       gp_timing *best)
{
    gp_dag reversed = gp_dag_reversed(dag);
    for (int pass = first; pass < first + count && best->makespan > target; pass++) {
        if (pass > 0 && gp_search_must_end(state->options))
            break;
        int start = pass / PASSES_A_START, turn = pass % PASSES_A_START;
        bool backwards = (start + turn) % 2;
        const gp_dag *facing = backwards ? &reversed : dag;
        double noise = start < 2 ? 0 : 0.1 * (1 + start / 2 % 8);
        if (turn == 0)
            gp_list_by_rank(&state->scheduler, facing, noise, &state->trial);
        else
            gp_list_justify(&state->scheduler, facing, noise / 2, &state->trial);
        if (state->trial.makespan < best->makespan) {
            gp_timing_copy(dag, &state->trial, best);
            if (backwards)
                gp_timing_mirror(dag, best);
        }
    }
}

static bool improve(gp_ctx *ctx, solver *state)
{
    const gp_dag *dag = &state->dag;
    const gp_solve_options *options = state->options;
    double proven = state->bound * (1 + GP_PRECISION), near = state->bound * (1 + options->gap / 8);
    if (state->visits > 0) {
        int passes = (int)fmin(state->visits * PASSES_PART / pass_visits(dag), 1e9);
        run_passes(state, dag, 1, LEAST_PASSES, proven, &state->best);
        run_passes(state, dag, 1 + LEAST_PASSES, passes - LEAST_PASSES, near, &state->best);
        if (!gp_tabu_search(ctx, dag, options, state->visits * (1 - PASSES_PART), near,
                            &state->best))
            return false;
    }
    bool automatic = options->solver == GP_SOLVER_AUTO && dag->tasks <= MOST_AUTO_EXACT_TASKS;
    if ((automatic || options->solver == GP_SOLVER_ILP) &&
        state->best.makespan * (1 - options->gap) > state->bound &&
        !gp_dag_solve_exactly(ctx, dag, options, automatic ? AUTO_EXACT_NODES : 0, &state->best,
                              &state->bound))
        return false;
    return gp_timing_tighten(ctx, dag, &state->best);
}

/* Bisects on the number of SMs, from the fewest that could hold the work. The answer errs high, as
 * each number gets only a few passes. */
static bool find_fewest_sms(gp_ctx *ctx, solver *state, double slack, gp_schedule *schedule)
{
    gp_dag fewer = state->dag;
    gp_timing found;
    if (!gp_timing_make(ctx, &fewer, &found))
        return false;
    double allowed = state->best.makespan * (1 + slack) * (1 + GP_PRECISION), work = 0;
    int too_few = 0, enough = 1;
    for (int t = 0; t < fewer.tasks; t++) {
        work += fewer.work[t];
        enough = gp_max(enough, state->best.sm[t] + 1);
    }
    for (; too_few + 1 < enough; too_few++) {
        work -= fewer.speed[too_few] * allowed;
        if (work <= 0)
            break;
    }
    int passes = 1 + (int)fmin(state->visits / 20 / pass_visits(&fewer), 2 * PASSES_A_START);
    double makespan = state->best.makespan;
    while (too_few + 1 < enough && !gp_search_must_end(state->options)) {
        fewer.sms = (too_few + enough) / 2;
        found.makespan = INFINITY;
        run_passes(state, &fewer, 0, passes, allowed, &found);
        if (found.makespan > allowed) {
            too_few = fewer.sms;
            continue;
        }
        enough = fewer.sms;
        makespan = found.makespan;
        if (found.makespan <= state->best.makespan * (1 + 1e-12)) {
            gp_timing_copy(&fewer, &found, &state->best);
            if (!gp_timing_tighten(ctx, &fewer, &state->best))
                return false;
        }
    }
    schedule->fewest_sms = enough;
    schedule->fewest_sms_makespan = makespan;
    return true;
}

static bool record(gp_ctx *ctx, const solver *state, const gp_graph *graph, gp_schedule *schedule)
{
    GP_SCRATCH(scratch, ctx->error);
    bool *used = GP_NEW(&scratch, bool, state->dag.sms);
    schedule->tasks = GP_NEW(ctx, gp_scheduled_task, graph->task_count);
    if (!used || !schedule->tasks)
        return false;
    const gp_timing *best = &state->best;
    for (int t = 0; t < graph->task_count; t++) {
        const char *name = gp_task_name(ctx, graph, t);
        if (!name)
            return false;
        schedule->tasks[t] =
            (gp_scheduled_task){name, state->sm_ids[best->sm[t]], best->start[t], best->end[t], 0};
        schedule->sms_used += !used[best->sm[t]];
        used[best->sm[t]] = true;
    }
    schedule->task_count = graph->task_count;
    schedule->sms = state->dag.sms;
    schedule->makespan = best->makespan;
    /* Sums in another order can leave a bound that is met a rounding error too high. */
    schedule->lower_bound = gp_at_most(state->bound, best->makespan)
                                ? fmin(state->bound, best->makespan)
                                : state->bound;
    bool proven = gp_at_most(best->makespan * (1 - state->options->gap), state->bound);
    schedule->status = proven ? GP_SCHEDULE_OPTIMAL : GP_SCHEDULE_FEASIBLE;
    return true;
}

gp_schedule *gp_schedule_graph(gp_ctx *ctx, const gp_graph *graph, const gp_device *device,
                               const gp_schedule_options *options)
{
    if (options->solve.solver == GP_SOLVER_ILP && graph->task_count > GP_MOST_EXACT_TASKS) {
        gp_set_error(ctx, GP_BAD_INPUT, "the exact solver takes at most %d tasks, and there are %d",
                     GP_MOST_EXACT_TASKS, graph->task_count);
        return NULL;
    }
    GP_SCRATCH(scratch, ctx->error);
    solver state = {.options = &options->solve};
    gp_dag *dag = &state.dag;
    gp_schedule *schedule = GP_NEW(ctx, gp_schedule, 1);
    double seconds_per_byte = options->bandwidth_gbs ? 1e-9 / options->bandwidth_gbs : 0;
    if (!schedule || !gp_dag_make(&scratch, graph, seconds_per_byte, dag) ||
        !rank_sms(&scratch, device, options, &state) ||
        !gp_list_scheduler_make(&scratch, dag, &state.scheduler) ||
        !gp_timing_make(&scratch, dag, &state.trial) || !gp_timing_make(&scratch, dag, &state.best))
        return NULL;
    double size = gp_dag_size(dag);
    state.visits = options->effort * fmin(MOST_VISITS, VISITS_A_SQUARED_SIZE * size * size);
    run_passes(&state, dag, 0, 1, 0, &state.best);
    *schedule = (gp_schedule){.graph = graph->name,
                              .device = device->name,
                              .note = graph->note,
                              .heft_makespan = state.best.makespan,
                              .bandwidth_gbs = options->bandwidth_gbs};
    bool done = gp_dag_bound(&scratch, dag, state.visits / 3, &state.bound) &&
                improve(&scratch, &state) &&
                find_fewest_sms(&scratch, &state, options->slack, schedule) &&
                record(ctx, &state, graph, schedule);
    return done ? schedule : NULL;
}
