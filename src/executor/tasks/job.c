/* Makes a task graph into a kernel for a plan, and runs a graph for `gpuplan graph`. */
#include "src/executor/tasks/job.h"

#include "models/core/number.h"
#include "src/executor/tasks/simulate.h"
#include "src/format/graph/graph_file.h"

/* A busy machine may be many times slower than the prediction before that counts as a hang. */
#define HANG_FACTOR 20
#define LEAST_HANG_SECONDS 30
/* How much slower than a GPU's SM a core may be at the built-in workloads. */
#define CORE_SLOWDOWN 100

typedef struct {
    gp_task_program program; /* first, so that the kernel leads back here */
    double mean_mhz;
} graph_job;

static bool simulate_pass(gp_ctx *ctx, const gp_kernel *kernel, const double *mhz, int sms,
                          double *seconds)
{
    const graph_job *job = (const graph_job *)gp_task_kernel_program(kernel);
    return gp_tasks_simulate_time(ctx, &job->program, job->mean_mhz, mhz, sms, seconds);
}

static const gp_task_program *load_program(gp_ctx *ctx, const char *reference)
{
    if (gp_is_builtin_graph(reference))
        return gp_builtin_graph(ctx, reference);
    const gp_graph *graph = gp_graph_load(ctx, reference, GP_DEFAULT_GFLOPS);
    return graph ? gp_timed_program(ctx, graph) : NULL;
}

const gp_kernel *gp_graph_job_kernel(gp_ctx *ctx, const char *reference, const gp_device *device)
{
    const gp_task_program *program = load_program(ctx, reference);
    graph_job *job = program ? GP_NEW(ctx, graph_job, 1) : NULL;
    if (!job)
        return NULL;
    *job = (graph_job){*program, gp_device_mean_mhz(device)};
    gp_kernel *kernel =
        gp_task_kernel(ctx, &job->program, (gp_task_settings){.workers = device->sm_count});
    if (kernel)
        kernel->simulate = simulate_pass;
    return kernel;
}

static const gp_task_program *scaled_stand_in(gp_ctx *ctx, const gp_graph *graph, double scale)
{
    gp_graph *scaled = gp_copy(ctx, graph, 1, sizeof *graph);
    gp_task *tasks = gp_copy(ctx, graph->tasks, graph->task_count, sizeof *tasks);
    if (!scaled || !tasks)
        return NULL;
    for (int t = 0; t < graph->task_count; t++)
        tasks[t].seconds *= scale;
    scaled->tasks = tasks;
    return gp_timed_program(ctx, scaled);
}

static bool record_run(gp_ctx *ctx, const gp_task_record *trace, gp_schedule *schedule)
{
    bool *used = GP_NEW(ctx, bool, GP_MAX_ID + 1);
    gp_u64 origin = trace[0].start_ns;
    for (int t = 0; t < schedule->task_count; t++)
        origin = trace[t].start_ns < origin ? trace[t].start_ns : origin;
    for (int t = 0; used && t < schedule->task_count; t++) {
        gp_scheduled_task *task = &schedule->tasks[t];
        task->sm = trace[t].sm;
        task->start = (trace[t].start_ns - origin) / 1e9;
        task->end = (trace[t].end_ns - origin) / 1e9;
        schedule->makespan = fmax(schedule->makespan, task->end);
        schedule->sms_used += !used[task->sm];
        used[task->sm] = true;
    }
    return used;
}

bool gp_graph_execute(gp_ctx *ctx, const gp_graph_run *run, gp_schedule *schedule)
{
    GP_SCRATCH(scratch, ctx->error);
    bool shortened = run->backend && !run->program && schedule->makespan > run->most_seconds;
    double scale = shortened ? run->most_seconds / schedule->makespan : 1;
    double predicted = scale * schedule->makespan;
    const gp_task_program *program =
        run->program ? run->program : scaled_stand_in(&scratch, run->graph, scale);
    gp_task_run settings = {.priority = run->priority,
                            .sms = run->sms,
                            .traced = true,
                            .hang_seconds =
                                LEAST_HANG_SECONDS +
                                HANG_FACTOR * predicted * (run->program ? CORE_SLOWDOWN : 1)};
    gp_task_outcome outcome;
    if (!program ||
        !(run->backend ? gp_tasks_run(&scratch, run->backend, program, &settings, &outcome)
                       : gp_tasks_simulate(&scratch, run->device, program, &settings, &outcome)))
        return false;
    /* A built-in workload's task times are guesses, which predict nothing about real hardware. */
    bool predicts = !run->program || !run->backend;
    *schedule = (gp_schedule){.graph = schedule->graph,
                              .device = schedule->device,
                              .backend = run->backend ? run->backend->name : "sim",
                              .priority = gp_task_priority_names[run->priority],
                              .note = predicts ? schedule->note : NULL,
                              .predicted_makespan = predicts ? predicted : 0,
                              .time_scale = scale,
                              .sms = schedule->sms,
                              .steals = outcome.steals,
                              .result_checked = program->check,
                              .tasks = schedule->tasks,
                              .task_count = schedule->task_count};
    return record_run(&scratch, outcome.trace, schedule);
}
