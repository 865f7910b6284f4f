/* Tabu search. Each step moves a critical task to another SM, or swaps it with another task. Moves
 * are estimated by the longest path through the tasks that move, which needs no walk over the
 * graph, and which also makes progress where many paths are critical. A large schedule is searched
 * a slice at a time. */
#include "solver/graph/tabu.h"

#include "solver/graph/sequences.h"

#include <stdlib.h>
#include <string.h>

/* Each step tries a few critical tasks, and what it moves is tabu for up to TENURE more steps.
 * After PATIENCE steps with no gain, the search returns to its best. These and the sizes of slices
 * are empirical; bench/solver/graph_schedule measures a change to them. */
enum { TASKS_TRIED = 4, TENURE = 4, PATIENCE = 400 };
enum { SLICE_TASKS_AN_SM = 6, LEAST_SLICE = 48 };
/* In one sweep. Many short sweeps beat a few long ones, as each cuts the slices elsewhere. */
#define MOST_STEPS_A_TASK 0.7

typedef struct {
    gp_sequences sequences;
    const gp_solve_options *options;
    double target;
    long *tabu_until, step;
    int *critical;
    int *best_order, *best_sms; /* the best form of the slice so far */
    int *follower;              /* of each task and marker on its SM, as a sweep found them */
    unsigned short random[3];
} search;

typedef struct {
    int task, other;
    bool swap; /* else the task goes before `other` */
    double length;
} move;

/* Returns the move that undoes it. */
static move apply(gp_sequences *s, move change)
{
    int follower = s->next[change.task];
    gp_sequences_move(s, change.task, change.other);
    if (!change.swap)
        return (move){.task = change.task, .other = follower};
    gp_sequences_move(s, change.other, follower);
    return change;
}

/* The longest path through a task if it stood between two others, or any figure from `limit` up. */
static inline double length_between(const gp_sequences *s, int task, int before, int after,
                                    double limit)
{
    const gp_dag *dag = s->dag;
    int sm = s->now.sm[before];
    double own = dag->work[task] / dag->speed[sm];
    double start = gp_later(s->inputs_end[task], s->now.end[before]);
    double rest = gp_later(s->outputs_rest[task], s->rest[after]);
    if (dag->has_delays && start + own + rest < limit) {
        const int *sms = s->now.sm;
        start = gp_later(start, gp_inputs_arrive(dag->inputs, sms, s->now.end, task, sm));
        rest = gp_later(rest, gp_inputs_arrive(dag->outputs, sms, s->rest, task, sm));
    }
    return start + own + rest;
}

/* Whether nothing that `task` needs comes after `other`, and nothing that needs it before. */
static bool can_replace(const gp_sequences *s, int task, int other)
{
    return s->now.end[other] > s->inputs_end[task] && s->rest[other] > s->outputs_rest[task];
}

static void evaluate_swap_with_next(const gp_sequences *s, int task, move *best)
{
    const gp_dag *dag = s->dag;
    const gp_timing *now = &s->now;
    int other = s->next[task], sm = now->sm[task];
    if (!can_replace(s, task, other))
        return;
    double other_end = gp_later(gp_inputs_arrive(dag->inputs, now->sm, now->end, other, sm),
                                now->end[s->previous[task]]) +
                       (now->end[other] - now->start[other]);
    double task_rest = gp_later(gp_inputs_arrive(dag->outputs, now->sm, s->rest, task, sm),
                                s->rest[s->next[other]]) +
                       (now->end[task] - now->start[task]);
    double other_after = gp_inputs_arrive(dag->outputs, now->sm, s->rest, other, sm);
    double ready = gp_inputs_arrive(dag->inputs, now->sm, now->end, task, sm);
    double length = gp_later(other_end + other_after, gp_later(other_end, ready) + task_rest);
    if (length < best->length)
        *best = (move){task, s->next[other], false, length};
}

static void evaluate_moves(search *state, int task, move *best)
{
    const gp_sequences *s = &state->sequences;
    int tasks = s->dag->tasks, places = s->count + s->dag->sms;
    for (int i = 0, at = (int)(nrand48(state->random) % places); i < places; i++) {
        at = at + 1 == places ? 0 : at + 1;
        int other = s->slice[at], before = s->previous[other];
        if ((other < tasks && s->now.end[other] <= s->inputs_end[task]) ||
            (before < tasks && s->rest[before] <= s->outputs_rest[task]) ||
            s->now.sm[other] == s->now.sm[task])
            continue;
        double length = length_between(s, task, before, other, best->length);
        if (length < best->length)
            *best = (move){task, other, false, length};
        if (other >= tasks || state->tabu_until[other] > state->step ||
            !can_replace(s, task, other) || !can_replace(s, other, task))
            continue;
        length = length_between(s, task, before, s->next[other], best->length);
        if (length < best->length)
            length = gp_later(
                length, length_between(s, other, s->previous[task], s->next[task], best->length));
        if (length < best->length)
            *best = (move){task, other, true, length};
    }
    if (s->next[task] < tasks && state->tabu_until[s->next[task]] <= state->step)
        evaluate_swap_with_next(s, task, best);
}

static void take_step(search *state)
{
    gp_sequences *s = &state->sequences;
    double critical = s->now.makespan * (1 - 1e-12);
    int count = 0;
    state->step++;
    for (int i = 0; i < s->count; i++) {
        int task = s->slice[i];
        bool is_critical = s->now.start[task] + s->rest[task] >= critical;
        /* Without a branch, which would often be mispredicted. */
        state->critical[count] = task;
        count += is_critical & (state->tabu_until[task] <= state->step);
    }
    move best = {.length = INFINITY};
    for (int tried = 0; tried < TASKS_TRIED && count > 0; tried++) {
        int *pick = &state->critical[nrand48(state->random) % count];
        evaluate_moves(state, *pick, &best);
        *pick = state->critical[--count];
    }
    if (best.length == INFINITY)
        return;
    state->tabu_until[best.task] = state->step + 2 + nrand48(state->random) % TENURE;
    if (best.swap)
        state->tabu_until[best.other] = state->tabu_until[best.task];
    move undo = apply(s, best);
    if (!gp_sequences_time(s)) {
        apply(s, undo);
        gp_sequences_time(s);
    }
}

static void restore_best(search *state)
{
    gp_sequences_link(&state->sequences, state->best_order, state->best_sms);
    gp_sequences_time(&state->sequences);
}

static void search_slice(search *state, const int *tasks, int count, long steps)
{
    gp_sequences *s = &state->sequences;
    gp_sequences_select(s, tasks, count);
    memcpy(state->best_order, tasks, count * sizeof *tasks);
    restore_best(state);
    double best = s->now.makespan;
    for (long step = 0, stale = 0; step < steps && best > state->target; step++) {
        if (step % 16 == 0 && gp_search_must_end(state->options))
            break;
        take_step(state);
        stale = s->now.makespan < best ? 0 : stale + 1;
        if (s->now.makespan <= best) {
            best = s->now.makespan;
            for (int i = 0; i < count; i++) {
                int task = s->order[i];
                state->best_order[i] = task;
                state->best_sms[task] = s->now.sm[task];
            }
        }
        if (stale % PATIENCE == PATIENCE - 1)
            restore_best(state);
    }
    restore_best(state);
}

/* Searches slices of the given size from the start of the schedule to its end. */
static bool sweep(gp_ctx *ctx, search *state, int size, double steps_a_task, gp_timing *best)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_sequences *s = &state->sequences;
    const gp_dag *dag = s->dag;
    const int *order = gp_timing_sequence(&scratch, dag, best);
    if (!order)
        return false;
    int *ahead = state->follower + dag->tasks; /* each SM's first task after the slice */
    for (int marker = dag->tasks; marker < dag->tasks + dag->sms; marker++)
        s->now.end[marker] = s->rest[marker] = 0;
    memcpy(state->best_sms, best->sm, dag->tasks * sizeof *best->sm);
    search_slice(state, order, dag->tasks, 0);
    memcpy(state->follower, s->next, (dag->tasks + dag->sms) * sizeof *s->next);

    int count = size < dag->tasks ? 1 + (int)(nrand48(state->random) % size) : dag->tasks;
    for (int first = 0; first < dag->tasks;) {
        for (int i = first; i < first + count; i++)
            ahead[best->sm[order[i]]] = state->follower[order[i]];
        for (int sm = 0; sm < dag->sms; sm++)
            s->rest[dag->tasks + sm] = ahead[sm] < dag->tasks ? s->rest[ahead[sm]] : 0;
        search_slice(state, order + first, count, (long)fmin(steps_a_task * count, 1e18));
        for (int marker = dag->tasks; marker < dag->tasks + dag->sms; marker++)
            s->now.end[marker] = s->now.end[s->previous[marker]];
        first += count;
        count = gp_min(size, dag->tasks - first);
    }
    s->now.makespan = 0;
    for (int t = 0; t < dag->tasks; t++)
        s->now.makespan = gp_later(s->now.makespan, s->now.end[t]);
    if (s->now.makespan <= best->makespan)
        gp_timing_copy(dag, &s->now, best);
    return true;
}

bool gp_tabu_search(gp_ctx *ctx, const gp_dag *dag, const gp_solve_options *options, double visits,
                    double target, gp_timing *best)
{
    GP_SCRATCH(scratch, ctx->error);
    int size = gp_max(LEAST_SLICE, SLICE_TASKS_AN_SM * dag->sms);
    size = 2 * size < dag->tasks ? size : dag->tasks;
    double step_visits = 4 * (gp_dag_size(dag) * size / dag->tasks + dag->sms);
    double steps_a_task = visits / step_visits / dag->tasks;
    /* So few steps would improve nothing. */
    if (steps_a_task < 0.1 || best->makespan <= target)
        return true;
    search state = {.options = options,
                    .target = target,
                    .tabu_until = GP_NEW(&scratch, long, dag->tasks),
                    .critical = GP_NEW(&scratch, int, dag->tasks),
                    .best_order = GP_NEW(&scratch, int, dag->tasks),
                    .best_sms = GP_NEW(&scratch, int, dag->tasks),
                    .follower = GP_NEW(&scratch, int, dag->tasks + dag->sms),
                    .random = {4, 5, 6}};
    if (!state.tabu_until || !state.critical || !state.best_order || !state.best_sms ||
        !state.follower || !gp_sequences_make(&scratch, dag, &state.sequences))
        return false;
    long sweeps = size < dag->tasks ? (long)fmin(ceil(steps_a_task / MOST_STEPS_A_TASK), 1e18) : 1;
    for (long i = 0; i < sweeps && best->makespan > target && !gp_search_must_end(options); i++)
        if (!sweep(ctx, &state, size, steps_a_task / sweeps, best))
            return false;
    return true;
}
