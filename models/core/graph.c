#include "models/core/graph.h"

#include "models/core/number.h"

#include <string.h>

enum { CYCLE_NAMES_SHOWN = 40 };

bool gp_graph_add_task(gp_ctx *ctx, gp_graph *graph, gp_task task)
{
    if (graph->task_count == GP_MAX_TASKS)
        return gp_fail(ctx, GP_BAD_INPUT, "a graph may have at most %d tasks", GP_MAX_TASKS);
    gp_task *slot = GP_PUSH(ctx, graph->tasks, graph->task_count);
    if (slot)
        *slot = task;
    return slot;
}

bool gp_graph_add_edge(gp_ctx *ctx, gp_graph *graph, gp_edge edge)
{
    if (graph->edge_count == GP_MAX_EDGES)
        return gp_fail(ctx, GP_BAD_INPUT, "a graph may have at most %d edges", GP_MAX_EDGES);
    gp_edge *slot = GP_PUSH(ctx, graph->edges, graph->edge_count);
    if (slot)
        *slot = edge;
    return slot;
}

const char *gp_task_name(gp_ctx *ctx, const gp_graph *graph, int task)
{
    return graph->tasks[task].name ? graph->tasks[task].name : gp_format(ctx, "%d", task);
}

/* Fills `first` with where each task's edges begin once they are grouped by one of their ends, and
 * `positions` with the edges in that order. The sort is stable. */
static void group_edges(const gp_graph *graph, bool by_source, int *first, int *positions)
{
    memset(first, 0, ((size_t)graph->task_count + 1) * sizeof *first);
    for (int e = 0; e < graph->edge_count; e++)
        first[by_source ? graph->edges[e].from : graph->edges[e].to]++;
    for (int t = 0; t < graph->task_count; t++)
        first[t + 1] += first[t];
    for (int e = graph->edge_count - 1; e >= 0; e--)
        positions[--first[by_source ? graph->edges[e].from : graph->edges[e].to]] = e;
}

static bool join_edges(gp_ctx *ctx, gp_graph *graph)
{
    GP_SCRATCH(scratch, ctx->error);
    int *latest_to = GP_NEW(&scratch, int, graph->task_count);
    gp_edge *given = gp_copy(&scratch, graph->edges, graph->edge_count, sizeof *given);
    if (!latest_to || !given)
        return false;
    group_edges(graph, true, graph->first_output, graph->inputs);
    int count = 0;
    for (int e = 0; e < graph->edge_count; e++) {
        gp_edge edge = given[graph->inputs[e]];
        gp_edge *earlier = &graph->edges[latest_to[edge.to]];
        if (count && earlier->from == edge.from && earlier->to == edge.to) {
            earlier->bytes += edge.bytes;
        } else {
            latest_to[edge.to] = count;
            graph->edges[count++] = edge;
        }
    }
    graph->edge_count = count;
    return true;
}

/* Every task that still waits has an input that waits too, so walking back must close a loop. */
static bool refuse_cycle(gp_ctx *ctx, const gp_graph *graph, const int *waiting)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_edge **leaving = (const gp_edge **)GP_NEW(&scratch, void *, graph->task_count);
    if (!leaving)
        return false;
    int task = 0;
    while (!waiting[task])
        task++;
    for (bool closed = false; !closed;) {
        const int *input = &graph->inputs[graph->first_input[task]];
        while (!waiting[graph->edges[*input].from])
            input++;
        task = graph->edges[*input].from;
        closed = leaving[task];
        leaving[task] = &graph->edges[*input];
    }
    const char *names = "";
    int length = 0, line = 0, at = task;
    do {
        const char *name = length++ < CYCLE_NAMES_SHOWN ? gp_task_name(&scratch, graph, at) : NULL;
        if (name && names)
            names = gp_format(&scratch, "%s%.80s -> ", names, name);
        line = gp_max(line, leaving[at]->line);
        at = leaving[at]->to;
    } while (at != task);
    const char *first = gp_task_name(&scratch, graph, task);
    if (!names || !first)
        return false;
    gp_set_error(ctx, GP_BAD_INPUT, "a cycle of %d task%s: %s%s%.80s", length,
                 length == 1 ? "" : "s", names, length > CYCLE_NAMES_SHOWN ? "... -> " : "", first);
    return graph->path && gp_fail_in(ctx, graph->path, line);
}

static bool sort_tasks(gp_ctx *ctx, gp_graph *graph)
{
    GP_SCRATCH(scratch, ctx->error);
    int *waiting = GP_NEW(&scratch, int, graph->task_count);
    if (!waiting)
        return false;
    int count = 0;
    for (int t = 0; t < graph->task_count; t++)
        if (!(waiting[t] = graph->first_input[t + 1] - graph->first_input[t]))
            graph->order[count++] = t;
    for (int i = 0; i < count; i++) {
        int task = graph->order[i];
        for (int e = graph->first_output[task]; e < graph->first_output[task + 1]; e++)
            if (--waiting[graph->edges[e].to] == 0)
                graph->order[count++] = graph->edges[e].to;
    }
    return count == graph->task_count || refuse_cycle(ctx, graph, waiting);
}

bool gp_graph_finish(gp_ctx *ctx, gp_graph *graph)
{
    graph->first_output = GP_NEW(ctx, int, graph->task_count + 1);
    graph->first_input = GP_NEW(ctx, int, graph->task_count + 1);
    graph->inputs = GP_NEW(ctx, int, graph->edge_count);
    graph->order = GP_NEW(ctx, int, graph->task_count);
    if (!graph->first_output || !graph->first_input || !graph->inputs || !graph->order ||
        !join_edges(ctx, graph))
        return false;
    group_edges(graph, true, graph->first_output, graph->inputs);
    group_edges(graph, false, graph->first_input, graph->inputs);
    return sort_tasks(ctx, graph);
}

int *gp_graph_levels(gp_ctx *ctx, const gp_graph *graph, int *level_count)
{
    int *levels = GP_NEW(ctx, int, graph->task_count);
    *level_count = 0;
    for (int i = 0; levels && i < graph->task_count; i++) {
        int task = graph->order[i];
        for (int e = graph->first_output[task]; e < graph->first_output[task + 1]; e++)
            levels[graph->edges[e].to] = gp_max(levels[graph->edges[e].to], levels[task] + 1);
        *level_count = gp_max(*level_count, levels[task] + 1);
    }
    return levels;
}

double *gp_graph_paths_to_end(gp_ctx *ctx, const gp_graph *graph)
{
    double *paths = GP_NEW(ctx, double, graph->task_count);
    for (int i = graph->task_count - 1; paths && i >= 0; i--) {
        int task = graph->order[i];
        for (int e = graph->first_output[task]; e < graph->first_output[task + 1]; e++)
            paths[task] = fmax(paths[task], paths[graph->edges[e].to]);
        paths[task] += graph->tasks[task].seconds;
    }
    return paths;
}
