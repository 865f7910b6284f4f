/* Lays a task graph out in a kernel's buffers, with each task's successors in order of priority. */
#include "src/runtime/tasks/kernel.h"

#include "models/core/number.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

const char *const gp_task_priority_names[] = {"critical-path", "degree", "data", NULL};

typedef struct {
    gp_kernel kernel;
    const gp_task_program *program;
    gp_task_settings settings;
    gp_successor *successors, *entries;
    int entry_count, sink_count;
} task_kernel;

typedef struct {
    double bytes;
    uint32_t key, task;
} ranked;

static int most_urgent_first(const void *a, const void *b)
{
    const ranked *x = a, *y = b;
    return x->bytes != y->bytes ? GP_ORDER(y->bytes, x->bytes)
           : x->key != y->key   ? GP_ORDER(x->key, y->key)
                                : GP_ORDER(x->task, y->task);
}

static int input_count(const gp_graph *graph, int task)
{
    return graph->first_input[task + 1] - graph->first_input[task];
}

static int output_count(const gp_graph *graph, int task)
{
    return graph->first_output[task + 1] - graph->first_output[task];
}

/* The top byte is from the task's degree, if that counts, and the rest from its path to the end. */
static uint32_t *task_keys(gp_ctx *ctx, const gp_graph *graph, gp_task_priority priority)
{
    const double *paths = gp_graph_paths_to_end(ctx, graph);
    uint32_t *keys = GP_NEW(ctx, uint32_t, graph->task_count);
    if (!paths || !keys)
        return NULL;
    double longest = DBL_MIN;
    for (int t = 0; t < graph->task_count; t++)
        longest = paths[t] > longest ? paths[t] : longest;
    for (int t = 0; t < graph->task_count; t++) {
        uint32_t degree = priority == GP_BY_DEGREE ? gp_min(output_count(graph, t), 0xff) : 0;
        keys[t] = ~(degree << 24 | (uint32_t)(paths[t] / longest * 0xffffff));
    }
    return keys;
}

static bool order_tasks(gp_ctx *ctx, task_kernel *self)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_graph *graph = self->program->graph;
    const uint32_t *keys = task_keys(&scratch, graph, self->settings.priority);
    ranked *sorted = GP_NEW(&scratch, ranked, graph->task_count);
    if (!keys || !sorted)
        return false;
    for (int t = 0; t < graph->task_count; t++) {
        int first = graph->first_output[t], count = output_count(graph, t);
        for (int i = 0; i < count; i++) {
            const gp_edge *edge = &graph->edges[first + i];
            double bytes = self->settings.priority == GP_BY_DATA ? edge->bytes : 0;
            sorted[i] = (ranked){bytes, keys[edge->to], edge->to};
        }
        qsort(sorted, count, sizeof *sorted, most_urgent_first);
        for (int i = 0; i < count; i++)
            self->successors[first + i] =
                (gp_successor){sorted[i].task, input_count(graph, sorted[i].task), sorted[i].key};
        self->sink_count += !count;
    }
    for (int t = 0; t < graph->task_count; t++)
        if (!input_count(graph, t))
            sorted[self->entry_count++] = (ranked){0, keys[t], t};
    qsort(sorted, self->entry_count, sizeof *sorted, most_urgent_first);
    for (int i = 0; i < self->entry_count; i++)
        self->entries[i] = (gp_successor){sorted[i].task, 0, sorted[i].key};
    return true;
}

static void shape_of(const gp_kernel *kernel, int size, gp_shape *shape)
{
    (void)size;
    const task_kernel *self = kernel->data;
    const gp_graph *graph = self->program->graph;
    size_t tasks = graph->task_count, workers = shape->blocks = self->settings.workers;
    const gp_buffer_shape own[GP_TASKS_OWN_BUFFERS] = {
        [GP_TASKS_FIRST_SUCCESSOR] = {(tasks + 1) * sizeof(uint32_t), .common = true},
        [GP_TASKS_SUCCESSORS] = {(graph->edge_count + 1) * sizeof(gp_successor), .common = true},
        [GP_TASKS_ENTRIES] = {self->entry_count * sizeof(gp_successor), .common = true},
        [GP_TASKS_HEADER] = {.bytes = sizeof(gp_task_header)},
        [GP_TASKS_ARRIVED] = {.bytes = tasks * sizeof(uint32_t)},
        [GP_TASKS_SLOTS] = {.bytes = (tasks + workers) * sizeof(uint32_t)},
        [GP_TASKS_OFFERS] = {.bytes = workers * GP_LOCAL_TASKS * sizeof(gp_u64)},
        [GP_TASKS_TRACE] = {.bytes = (self->settings.traced ? tasks : 1) * sizeof(gp_task_record)}};
    memcpy(shape->buffers, own, sizeof own);
    for (int i = 0; i < GPUPLAN_TASK_BUFFERS; i++)
        shape->buffers[GP_TASKS_OWN_BUFFERS + i] =
            (gp_buffer_shape){self->program->buffers[i].size, self->program->buffers[i].read_only};
    shape->values[GP_TASKS_ENTRY_COUNT] = self->entry_count;
    shape->values[GP_TASKS_SINK_COUNT] = self->sink_count;
    shape->values[GP_TASKS_NEWEST_FIRST] = self->settings.priority == GP_BY_DATA;
    shape->values[GP_TASKS_TRACED] = self->settings.traced;
}

static void fill(const gp_kernel *kernel, const gp_shape *shape, void *const *buffers)
{
    const task_kernel *self = kernel->data;
    const void *contents[GP_MAX_BUFFERS] = {[GP_TASKS_FIRST_SUCCESSOR] =
                                                self->program->graph->first_output,
                                            [GP_TASKS_SUCCESSORS] = self->successors,
                                            [GP_TASKS_ENTRIES] = self->entries};
    for (int i = 0; i < GPUPLAN_TASK_BUFFERS; i++)
        contents[GP_TASKS_OWN_BUFFERS + i] = self->program->buffers[i].bytes;
    for (int i = 0; i < GP_MAX_BUFFERS && shape->buffers[i].bytes; i++)
        if (contents[i])
            memcpy(buffers[i], contents[i], shape->buffers[i].bytes);
    ((gp_task_header *)buffers[GP_TASKS_HEADER])->host_body = self->program->body;
}

static bool check(gp_ctx *ctx, const gp_kernel *kernel, const gp_shape *shape, void *const *buffers)
{
    (void)shape;
    const gp_task_program *program = gp_task_kernel_program(kernel);
    return program->check(ctx, program, buffers + GP_TASKS_OWN_BUFFERS);
}

static void serve_on_thread(const gp_work *work)
{
    gp_serve_tasks(work, GP_BUFFER(work, gp_task_header, GP_TASKS_HEADER)->host_body,
                   GP_MOST_TASK_LANES);
}

gp_kernel *gp_task_kernel(gp_ctx *ctx, const gp_task_program *program, gp_task_settings settings)
{
    const gp_graph *graph = program->graph;
    task_kernel *self = GP_NEW(ctx, task_kernel, 1);
    if (!self)
        return NULL;
    *self = (task_kernel){.kernel = {.name = graph->name,
                                     .summary = "runs a task graph",
                                     .threads = program->threads,
                                     .shared_bytes = sizeof(gp_runner),
                                     .gpu_size = 1,
                                     .cpu_size = 1,
                                     .shape = shape_of,
                                     .fill = fill,
                                     .check = program->check ? check : NULL,
                                     .body = program->body ? serve_on_thread : NULL,
                                     .image = program->image,
                                     .most_blocks_per_sm = 1,
                                     .indivisible = true,
                                     .data = self},
                          .program = program,
                          .settings = settings,
                          .successors = GP_NEW(ctx, gp_successor, graph->edge_count + 1),
                          .entries = GP_NEW(ctx, gp_successor, graph->task_count)};
    return self->successors && self->entries && order_tasks(ctx, self) ? &self->kernel : NULL;
}

const gp_task_program *gp_task_kernel_program(const gp_kernel *kernel)
{
    return ((const task_kernel *)kernel->data)->program;
}

bool gp_check_trace(gp_ctx *ctx, const gp_graph *graph, const gp_task_record *trace, int passes)
{
    for (int t = 0; t < graph->task_count; t++)
        if (trace[t].runs != (uint32_t)passes)
            return gp_fail(ctx, GP_CHECK_FAILED, "task %d ran %u times in %d passes", t,
                           trace[t].runs, passes);
    for (int e = 0; e < graph->edge_count; e++)
        if (trace[graph->edges[e].to].start_ns < trace[graph->edges[e].from].end_ns)
            return gp_fail(ctx, GP_CHECK_FAILED, "task %d started before its input, task %d, ended",
                           graph->edges[e].to, graph->edges[e].from);
    return true;
}
