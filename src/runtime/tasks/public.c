/* The public call gpuplan_tasks_run: checks an application's graph, and runs it. */
#include "gpuplan/tasks.h"

#include "src/runtime/status.h"
#include "src/runtime/tasks/run.h"

#include <math.h>

#define DEFAULT_TIME_LIMIT_S 3600

static bool is_amount(double value)
{
    return isfinite(value) && value >= 0;
}

static bool build_graph(gp_ctx *ctx, const gpuplan_task_graph *given, gp_graph *graph)
{
    for (int t = 0; t < given->task_count; t++) {
        double cost = given->costs ? given->costs[t] : 1;
        if (!is_amount(cost))
            return gp_fail(ctx, GP_BAD_INPUT, "task %d has a cost of %g", t, cost);
        if (!gp_graph_add_task(ctx, graph, (gp_task){.seconds = cost}))
            return false;
    }
    for (int e = 0; e < given->edge_count; e++) {
        gpuplan_task_edge edge = given->edges[e];
        if (edge.from < 0 || edge.from >= given->task_count || edge.to < 0 ||
            edge.to >= given->task_count)
            return gp_fail(ctx, GP_BAD_INPUT, "edge %d, from %d to %d, names an unknown task", e,
                           edge.from, edge.to);
        if (!is_amount(edge.bytes))
            return gp_fail(ctx, GP_BAD_INPUT, "edge %d has %g bytes", e, edge.bytes);
        if (!gp_graph_add_edge(ctx, graph, (gp_edge){edge.from, edge.to, edge.bytes, 0}))
            return false;
    }
    return gp_graph_finish(ctx, graph);
}

static bool check_request(gp_ctx *ctx, const gpuplan_task_graph *given)
{
    if (!given || given->task_count < 1 || given->edge_count < 0 ||
        (given->edge_count && !given->edges))
        return gp_fail(ctx, GP_BAD_INPUT, "a graph needs tasks, and as many edges as it counts");
    if (!given->body == !given->image)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "give either a body, for CPU cores, or an image, for a GPU");
    if (given->threads < 1 || given->threads > 1024)
        return gp_fail(ctx, GP_BAD_INPUT, "a task has 1 to 1024 threads, not %d", given->threads);
    if ((unsigned)given->priority > GPUPLAN_BY_DATA || !is_amount(given->time_limit_s))
        return gp_fail(ctx, GP_BAD_INPUT, "the priority or the time limit is out of range");
    if (given->sm_ids && given->sm_count < 1)
        return gp_fail(ctx, GP_BAD_INPUT, "the list of SMs is empty");
    for (int i = 0; i < GPUPLAN_TASK_BUFFERS; i++)
        if (given->buffers[i].size &&
            (!given->buffers[i].bytes || (i && !given->buffers[i - 1].size)))
            return gp_fail(ctx, GP_BAD_INPUT, "buffer %d is NULL, or follows an empty one", i);
    return true;
}

static bool run_graph(gp_ctx *ctx, const gpuplan_task_graph *given, double *seconds)
{
    gp_graph graph = {.name = "tasks"};
    gp_task_program program = {&graph, given->body, given->image, .threads = given->threads};
    gp_task_run run = {.priority = (gp_task_priority)given->priority,
                       .hang_seconds =
                           given->time_limit_s ? given->time_limit_s : DEFAULT_TIME_LIMIT_S};
    for (int i = 0; i < GPUPLAN_TASK_BUFFERS && given->buffers[i].size; i++) {
        gpuplan_task_buffer buffer = given->buffers[i];
        program.buffers[i] = (gp_task_buffer){buffer.bytes, buffer.size, buffer.read_only};
        run.results[i] = buffer.read_only ? NULL : buffer.bytes;
    }
    if (!build_graph(ctx, given, &graph) ||
        (given->sm_ids && !gp_idset_make(ctx, given->sm_ids, given->sm_count, &run.sms)))
        return false;
    gp_backend *backend = given->image ? gp_cuda_open(ctx, given->device) : gp_cpu_open(ctx);
    gp_task_outcome outcome;
    if (!backend || !gp_tasks_run(ctx, backend, &program, &run, &outcome))
        return false;
    if (seconds)
        *seconds = outcome.seconds;
    return true;
}

int gpuplan_tasks_run(const gpuplan_task_graph *graph, double *seconds)
{
    gp_error error = {0};
    GP_SCRATCH(ctx, &error);
    return gp_rt_status(check_request(&ctx, graph) && run_graph(&ctx, graph, seconds), &error);
}
