/* Lower bounds on the makespan. Each task gets a head, the least time before it can start, and by
 * the same steps on the reversed graph a tail. Sets of tasks are then bounded with those alone. */
#include "solver/graph/bound.h"

#include "solver/graph/set_bounds.h"

#include <string.h>

/* A bound on a set sorts its items several times, which costs about this many visits of each. */
#define SET_BOUND_COST 40.0

typedef struct {
    gp_task_set set;
    double *distance; /* by task */
    double *head_tail[2];
    double effort;
} bound_search;

static double shortest(const gp_dag *dag, int task)
{
    return dag->work[task] / dag->speed[0];
}

/* An input either pays its delay or shares the task's SM, where it runs in turn with the others
 * that do. Those that would arrive last are the ones worth sharing with. */
static double head_after_delays(const bound_search *state, const gp_dag *dag, const double *heads,
                                int task)
{
    gp_keyed *arrivals = state->set.keyed;
    int count = 0;
    GP_EACH_ARC (input, dag->inputs, task)
        arrivals[count++] = (gp_keyed){
            -(heads[input->task] + shortest(dag, input->task) + input->delay), input->task};
    gp_sort_keyed(arrivals, arrivals + count, count);
    double best = INFINITY, first_head = INFINITY, length = 0, shared_end = 0;
    for (int i = 0; i < count; i++) {
        int input = arrivals[i].item;
        best = gp_sooner(best, gp_later(shared_end, -arrivals[i].key));
        first_head = gp_sooner(first_head, heads[input]);
        length += shortest(dag, input);
        shared_end = gp_later(shared_end, heads[input] + shortest(dag, input));
        shared_end = gp_later(shared_end, first_head + length);
    }
    return gp_sooner(best, shared_end);
}

static double head_from_inputs(bound_search *state, const gp_dag *dag, const double *heads,
                               int task)
{
    gp_task_set *set = &state->set;
    double head = 0;
    set->count = 0;
    GP_EACH_ARC (input, dag->inputs, task) {
        head = gp_later(head, heads[input->task] + shortest(dag, input->task));
        set->items[set->count++] = (gp_relaxed_task){dag->work[input->task], {heads[input->task]}};
    }
    if (set->count < 2)
        return head;
    if (dag->has_delays)
        head = head_after_delays(state, dag, heads, task);
    if (set->count > dag->sms || dag->speed[set->count - 1] < dag->speed[0])
        head = gp_later(head, gp_packing_bound(set));
    return head;
}

static double head_from_ancestors(bound_search *state, const gp_dag *dag, const double *heads,
                                  int position)
{
    gp_task_set *set = &state->set;
    double *distance = state->distance; /* from an ancestor's end to the task's start */
    for (int i = 0; i < position; i++)
        distance[dag->order[i]] = -1;
    set->count = 0;
    for (int i = position; i >= 0; i--) {
        int task = dag->order[i];
        if (i < position && distance[task] < 0)
            continue;
        double through = i < position ? distance[task] + shortest(dag, task) : 0;
        GP_EACH_ARC (input, dag->inputs, task)
            distance[input->task] = gp_later(distance[input->task], through);
        if (i < position)
            set->items[set->count++] =
                (gp_relaxed_task){dag->work[task], {heads[task], distance[task]}};
    }
    double head = gp_packing_bound(set);
    return set->count > dag->sms ? gp_later(head, gp_energetic_bound(set, dag->sms)) : head;
}

/* The effort allows a walk over all ancestors only for tasks with at least this many inputs. */
static int inputs_worth_a_walk(const bound_search *state, const gp_dag *dag)
{
    double walks = state->effort / (gp_dag_size(dag) + SET_BOUND_COST * dag->tasks);
    for (int least = 2;; least += (least + 1) / 2) {
        int count = 0;
        for (int t = 0; t < dag->tasks; t++)
            count += dag->inputs.first[t + 1] - dag->inputs.first[t] >= least;
        if (count <= walks)
            return least;
    }
}

static void find_heads(bound_search *state, const gp_dag *dag, double *heads)
{
    int least_inputs = inputs_worth_a_walk(state, dag);
    for (int i = 0; i < dag->tasks; i++) {
        int task = dag->order[i];
        heads[task] = head_from_inputs(state, dag, heads, task);
        if (dag->inputs.first[task + 1] - dag->inputs.first[task] >= least_inputs)
            heads[task] = gp_later(heads[task], head_from_ancestors(state, dag, heads, i));
    }
}

static void add_to_set(bound_search *state, const gp_dag *dag, int task)
{
    state->set.items[state->set.count++] =
        (gp_relaxed_task){dag->work[task], {state->head_tail[0][task], state->head_tail[1][task]}};
}

/* Moves the path with the most work left into the set. */
static void take_heaviest_path(bound_search *state, const gp_dag *dag, double *work_left)
{
    double *path = state->distance;
    int task = 0;
    for (int i = 0; i < dag->tasks; i++) {
        int at = dag->order[i];
        double before = 0;
        GP_EACH_ARC (input, dag->inputs, at)
            before = gp_later(before, path[input->task]);
        path[at] = before + work_left[at];
        if (i == 0 || path[at] > path[task])
            task = at;
    }
    while (task >= 0) {
        if (work_left[task] > 0)
            add_to_set(state, dag, task);
        work_left[task] = 0;
        int heaviest = -1;
        GP_EACH_ARC (input, dag->inputs, task)
            if (heaviest < 0 || path[input->task] > path[heaviest])
                heaviest = input->task;
        task = heaviest;
    }
}

/* Of the tasks on k paths at most k run at once, so at best they have the k fastest SMs. */
static double paths_bound(bound_search *state, const gp_dag *dag, double *work_left)
{
    double best = 0, effort = state->effort;
    state->set.count = 0;
    for (int k = 1, next_try = 2; k < dag->sms && effort > 0; k++) {
        int before = state->set.count;
        take_heaviest_path(state, dag, work_left);
        if (state->set.count == before)
            break;
        effort -= gp_dag_size(dag);
        if (k == next_try) {
            best = gp_later(best, gp_energetic_bound(&state->set, k));
            effort -= SET_BOUND_COST * state->set.count;
            next_try += 1 + k / 8;
        }
    }
    return best;
}

bool gp_dag_bound(gp_ctx *ctx, const gp_dag *dag, double effort, double *bound)
{
    GP_SCRATCH(scratch, ctx->error);
    bound_search state = {
        .distance = GP_NEW(&scratch, double, dag->tasks),
        .head_tail = {GP_NEW(&scratch, double, dag->tasks), GP_NEW(&scratch, double, dag->tasks)},
        .effort = effort / 3};
    double *work_left = gp_copy(&scratch, dag->work, dag->tasks, sizeof *work_left);
    if (!state.distance || !state.head_tail[0] || !state.head_tail[1] || !work_left ||
        !gp_task_set_make(&scratch, dag, &state.set))
        return false;
    gp_dag reversed = gp_dag_reversed(dag);
    find_heads(&state, dag, state.head_tail[0]);
    find_heads(&state, &reversed, state.head_tail[1]);

    *bound = 0;
    state.set.count = 0;
    for (int t = 0; t < dag->tasks; t++) {
        *bound = gp_later(*bound, state.head_tail[0][t] + shortest(dag, t) + state.head_tail[1][t]);
        add_to_set(&state, dag, t);
    }
    *bound = gp_later(*bound, gp_energetic_bound(&state.set, dag->sms));
    *bound = gp_later(*bound, gp_packing_bound(&state.set));
    if (dag->speed[dag->sms - 1] < dag->speed[0])
        *bound = gp_later(*bound, paths_bound(&state, dag, work_left));
    return true;
}
