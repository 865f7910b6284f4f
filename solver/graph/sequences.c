/* Edits the SMs' sequences, and finds heads and tails in the disjunctive graph that they give. */
#include "solver/graph/sequences.h"

bool gp_sequences_make(gp_ctx *ctx, const gp_dag *dag, gp_sequences *s)
{
    gp_dag with_markers = {.tasks = dag->tasks + dag->sms};
    *s = (gp_sequences){.dag = dag};
    int **counts[] = {&s->slice, &s->previous, &s->next, &s->order, &s->inner_inputs, &s->waiting};
    double **times[] = {&s->rest, &s->inputs_end, &s->outputs_rest};
    for (int i = 0; i < GP_LENGTH(counts); i++)
        if (!(*counts[i] = GP_NEW(ctx, int, with_markers.tasks)))
            return false;
    for (int i = 0; i < GP_LENGTH(times); i++)
        if (!(*times[i] = GP_NEW(ctx, double, with_markers.tasks)))
            return false;
    for (int t = 0; t < with_markers.tasks; t++)
        s->inner_inputs[t] = s->waiting[t] = -1;
    return gp_timing_make(ctx, &with_markers, &s->now);
}

void gp_sequences_select(gp_sequences *s, const int *tasks, int count)
{
    for (int i = 0; i < s->count; i++)
        s->inner_inputs[s->slice[i]] = s->waiting[s->slice[i]] = -1;
    s->count = count;
    for (int i = 0; i < count; i++) {
        int inputs = 0;
        GP_EACH_ARC (input, s->dag->inputs, tasks[i])
            inputs += s->inner_inputs[input->task] >= 0;
        s->slice[i] = tasks[i];
        s->inner_inputs[tasks[i]] = inputs;
    }
    for (int sm = 0; sm < s->dag->sms; sm++) {
        int marker = s->dag->tasks + sm;
        s->slice[count + sm] = marker;
        s->now.sm[marker] = sm;
    }
}

static void link_before(gp_sequences *s, int task, int other)
{
    s->previous[task] = s->previous[other];
    s->next[task] = other;
    s->next[s->previous[other]] = task;
    s->previous[other] = task;
    s->now.sm[task] = s->now.sm[other];
}

void gp_sequences_link(gp_sequences *s, const int *tasks, const int *sms)
{
    for (int marker = s->dag->tasks; marker < s->dag->tasks + s->dag->sms; marker++)
        s->previous[marker] = s->next[marker] = marker;
    for (int i = 0; i < s->count; i++)
        link_before(s, tasks[i], s->dag->tasks + sms[tasks[i]]);
}

void gp_sequences_move(gp_sequences *s, int task, int other)
{
    s->next[s->previous[task]] = s->next[task];
    s->previous[s->next[task]] = s->previous[task];
    link_before(s, task, other);
}

/* The greatest of `times` over one side of a task, with delays and, in `plain`, without. */
static inline double gather(gp_adjacency side, const int *sms, const double *times, int task,
                            double *plain)
{
    double delayed = 0, greatest = 0;
    GP_EACH_ARC (arc, side, task) {
        double time = times[arc->task];
        greatest = gp_later(greatest, time);
        delayed = gp_later(delayed, time + arc->delay * (sms[arc->task] != sms[task]));
    }
    *plain = greatest;
    return delayed;
}

/* Without a branch, which would often be mispredicted. A task outside the slice is never ready. */
static inline int count_input(gp_sequences *s, int task, int ready)
{
    s->order[ready] = task;
    s->waiting[task] -= s->waiting[task] > 0;
    return ready + (s->waiting[task] == 0);
}

bool gp_sequences_time(gp_sequences *s)
{
    const gp_dag *dag = s->dag;
    gp_timing *now = &s->now;
    int ready = 0;
    for (int i = 0; i < s->count; i++) {
        int task = s->order[ready] = s->slice[i];
        s->waiting[task] = s->inner_inputs[task] + (s->previous[task] < dag->tasks);
        ready += !s->waiting[task];
    }
    for (int i = 0; i < ready; i++) {
        int task = s->order[i];
        double arrival = gather(dag->inputs, now->sm, now->end, task, &s->inputs_end[task]);
        now->start[task] = gp_later(arrival, now->end[s->previous[task]]);
        now->end[task] = now->start[task] + dag->work[task] / dag->speed[now->sm[task]];
        GP_EACH_ARC (output, dag->outputs, task)
            ready = count_input(s, output->task, ready);
        ready = count_input(s, s->next[task], ready);
    }
    double longest = 0;
    for (int i = ready - 1; i >= 0; i--) {
        int task = s->order[i];
        double after = gather(dag->outputs, now->sm, s->rest, task, &s->outputs_rest[task]);
        after = gp_later(after, s->rest[s->next[task]]);
        s->rest[task] = after + (now->end[task] - now->start[task]);
        longest = gp_later(longest, now->end[task] + after);
    }
    now->makespan = longest;
    return ready == s->count;
}
