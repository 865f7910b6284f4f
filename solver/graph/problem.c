/* Builds the graph in the form that the schedulers use, and copies, mirrors and left-shifts their
 * schedules. */
#include "solver/graph/problem.h"

#include <string.h>

bool gp_dag_make(gp_ctx *ctx, const gp_graph *graph, double seconds_per_byte, gp_dag *dag)
{
    double *work = GP_NEW(ctx, double, graph->task_count);
    int *reverse_order = GP_NEW(ctx, int, graph->task_count);
    gp_dag_arc *inputs = GP_NEW(ctx, gp_dag_arc, graph->edge_count);
    gp_dag_arc *outputs = GP_NEW(ctx, gp_dag_arc, graph->edge_count);
    if (!work || !reverse_order || !inputs || !outputs)
        return false;
    *dag = (gp_dag){.tasks = graph->task_count,
                    .work = work,
                    .inputs = {graph->first_input, inputs},
                    .outputs = {graph->first_output, outputs},
                    .order = graph->order,
                    .reverse_order = reverse_order};
    for (int t = 0; t < dag->tasks; t++) {
        work[t] = graph->tasks[t].seconds;
        reverse_order[t] = graph->order[dag->tasks - 1 - t];
    }
    for (int e = 0; e < graph->edge_count; e++) {
        const gp_edge *out = &graph->edges[e], *in = &graph->edges[graph->inputs[e]];
        outputs[e] = (gp_dag_arc){out->to, out->bytes * seconds_per_byte};
        inputs[e] = (gp_dag_arc){in->from, in->bytes * seconds_per_byte};
        dag->has_delays |= outputs[e].delay > 0;
    }
    return true;
}

gp_dag gp_dag_reversed(const gp_dag *dag)
{
    gp_dag reversed = *dag;
    reversed.inputs = dag->outputs;
    reversed.outputs = dag->inputs;
    reversed.order = dag->reverse_order;
    reversed.reverse_order = dag->order;
    return reversed;
}

double gp_dag_size(const gp_dag *dag)
{
    return dag->tasks + dag->inputs.first[dag->tasks];
}

/* Sorting is a large part of every scheduling pass, so this merge sort spares qsort's call and
 * branch for each comparison. */
void gp_sort_keyed(gp_keyed *items, gp_keyed *spare, int count)
{
    gp_keyed *from = items, *to = spare;
    for (int width = 1; width < count; width *= 2) {
        for (int low = 0; low < count; low += 2 * width) {
            int middle = gp_min(low + width, count), high = gp_min(middle + width, count);
            int left = low, right = middle, out = low;
            while (left < middle && right < high) {
                bool take_right = from[right].key < from[left].key;
                to[out++] = from[take_right ? right : left];
                right += take_right;
                left += !take_right;
            }
            for (int rest = left < middle ? left : right; out < high;)
                to[out++] = from[rest++];
        }
        gp_keyed *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
}

bool gp_timing_make(gp_ctx *ctx, const gp_dag *dag, gp_timing *timing)
{
    *timing = (gp_timing){GP_NEW(ctx, int, dag->tasks), GP_NEW(ctx, double, dag->tasks),
                          GP_NEW(ctx, double, dag->tasks), INFINITY};
    return timing->sm && timing->start && timing->end;
}

void gp_timing_copy(const gp_dag *dag, const gp_timing *from, gp_timing *to)
{
    memcpy(to->sm, from->sm, dag->tasks * sizeof *to->sm);
    memcpy(to->start, from->start, dag->tasks * sizeof *to->start);
    memcpy(to->end, from->end, dag->tasks * sizeof *to->end);
    to->makespan = from->makespan;
}

void gp_timing_mirror(const gp_dag *dag, gp_timing *timing)
{
    for (int t = 0; t < dag->tasks; t++) {
        double start = timing->makespan - timing->end[t];
        timing->end[t] = timing->makespan - timing->start[t];
        timing->start[t] = start;
    }
}

int *gp_timing_sequence(gp_ctx *ctx, const gp_dag *dag, const gp_timing *timing)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_keyed *keyed = GP_NEW(&scratch, gp_keyed, 2 * dag->tasks);
    int *sequence = GP_NEW(ctx, int, dag->tasks);
    if (!keyed || !sequence)
        return NULL;
    /* Midpoints put a task of no length before the one that starts with it. */
    for (int i = 0; i < dag->tasks; i++)
        keyed[i] = (gp_keyed){timing->start[dag->order[i]] + timing->end[dag->order[i]], i};
    gp_sort_keyed(keyed, keyed + dag->tasks, dag->tasks);
    for (int i = 0; i < dag->tasks; i++)
        sequence[i] = dag->order[keyed[i].item];
    return sequence;
}

bool gp_timing_tighten(gp_ctx *ctx, const gp_dag *dag, gp_timing *timing)
{
    GP_SCRATCH(scratch, ctx->error);
    const int *sequence = gp_timing_sequence(&scratch, dag, timing);
    double *free_at = GP_NEW(&scratch, double, dag->sms);
    if (!sequence || !free_at)
        return false;
    timing->makespan = 0;
    for (int i = 0; i < dag->tasks; i++) {
        int task = sequence[i], sm = timing->sm[task];
        double ready = gp_inputs_arrive(dag->inputs, timing->sm, timing->end, task, sm);
        timing->start[task] = gp_later(ready, free_at[sm]);
        timing->end[task] = free_at[sm] = timing->start[task] + dag->work[task] / dag->speed[sm];
        timing->makespan = gp_later(timing->makespan, timing->end[task]);
    }
    return true;
}
