/* A discrete-event simulation of the task runtime: the worker whose task ends first acts next. */
#include "src/executor/tasks/simulate.h"

#include "src/backend/sim/sim.h"

#include <math.h>
#include <string.h>

/* Past this, nanoseconds overflow a trace. */
#define LONGEST_RUN_SECONDS 1e10

typedef struct {
    const gp_task_program *program;
    const double *mhz;
    double mean_mhz;
    const int *sm_ids;
    bool runs_bodies;

    gp_shape shape;
    gp_arguments arguments;
    gp_task_queues queues;
    gp_runner *runners;
    double *busy_until; /* INFINITY for a worker that waits */
    gp_task_record *trace;
    double makespan;
} simulation;

static bool set_up(gp_ctx *ctx, simulation *sim, gp_task_priority priority, int workers)
{
    gp_task_program program = *sim->program;
    if (!sim->runs_bodies)
        memset(program.buffers, 0, sizeof program.buffers);
    const gp_kernel *kernel =
        gp_task_kernel(ctx, &program, (gp_task_settings){priority, workers, false});
    sim->runners = GP_NEW(ctx, gp_runner, workers);
    sim->busy_until = GP_NEW(ctx, double, workers);
    if (!kernel || !sim->runners || !sim->busy_until)
        return false;
    kernel->shape(kernel, 1, &sim->shape);
    for (int i = 0; i < GP_MAX_BUFFERS && sim->shape.buffers[i].bytes; i++)
        if (!(sim->arguments.buffers[i] = gp_alloc(ctx, sim->shape.buffers[i].bytes, 1)))
            return false;
    kernel->fill(kernel, &sim->shape, (void *const *)sim->arguments.buffers);
    memcpy(sim->arguments.values, sim->shape.values, sizeof sim->shape.values);
    sim->arguments.blocks = workers;
    sim->queues = gp_task_queues_of(&(gp_work){.arguments = &sim->arguments}, program.threads);
    return true;
}

/* The time of `cycles`, and of the worker's trips to memory since the last call. */
static double overhead_seconds(simulation *sim, int worker, double cycles)
{
    cycles += (double)GP_TASK_TRIP_CYCLES * sim->runners[worker].trips;
    sim->runners[worker].trips = 0;
    return cycles / (1e6 * sim->mhz[worker]);
}

static void start_next_task(simulation *sim, int worker, double now)
{
    uint32_t index = gp_seek_task(&sim->queues, &sim->runners[worker]);
    double start = now + overhead_seconds(sim, worker, GP_TASK_SWITCH_CYCLES);
    sim->busy_until[worker] = INFINITY;
    if (index == GP_NO_TASK || index == GP_TASKS_DONE)
        return;
    double length = sim->program->graph->tasks[index].seconds * sim->mean_mhz / sim->mhz[worker];
    double end = sim->busy_until[worker] = start + length;
    sim->makespan = fmax(sim->makespan, end);
    if (sim->trace && end < LONGEST_RUN_SECONDS)
        sim->trace[index] = (gp_task_record){round(1e9 * start), round(1e9 * end),
                                             sim->sm_ids[worker], sim->trace[index].runs + 1};
    if (sim->runs_bodies) {
        gpuplan_task task = gp_task_of(&(gp_work){.arguments = &sim->arguments});
        task.index = index;
        sim->program->body(&task);
    }
}

static void finish_task(simulation *sim, int worker)
{
    const gp_task_queues *queues = &sim->queues;
    gp_runner *runner = &sim->runners[worker];
    uint32_t pushes = queues->control->pushes.value;
    gp_release_successors(queues, runner, queues->first_successor[runner->task],
                          queues->first_successor[runner->task + 1]);
    double now = sim->busy_until[worker] + overhead_seconds(sim, worker, 0);
    for (uint32_t other = 0; pushes != queues->control->pushes.value && other < queues->workers;
         other++)
        if (sim->busy_until[other] == INFINITY && queues->slots[sim->runners[other].slot])
            start_next_task(sim, other, now);
    start_next_task(sim, worker, now);
}

static void run_events(simulation *sim)
{
    int workers = sim->queues.workers;
    for (int worker = 0; worker < workers; worker++) {
        gp_runner_begin(&sim->runners[worker], worker);
        start_next_task(sim, worker, 0);
    }
    for (;;) {
        int next = 0;
        double soonest = INFINITY;
        for (int worker = 0; worker < workers; worker++) {
            if (sim->busy_until[worker] < soonest) {
                soonest = sim->busy_until[worker];
                next = worker;
            }
        }
        if (soonest == INFINITY)
            return;
        finish_task(sim, next);
    }
}

bool gp_tasks_simulate_time(gp_ctx *ctx, const gp_task_program *program, double mean_mhz,
                            const double *mhz, int workers, double *seconds)
{
    GP_SCRATCH(scratch, ctx->error);
    simulation sim = {.program = program, .mhz = mhz, .mean_mhz = mean_mhz};
    if (!set_up(&scratch, &sim, GP_BY_CRITICAL_PATH, workers))
        return false;
    run_events(&sim);
    *seconds = sim.makespan;
    return true;
}

bool gp_tasks_simulate(gp_ctx *ctx, const gp_device *device, const gp_task_program *program,
                       const gp_task_run *run, gp_task_outcome *outcome)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_idset sms;
    double *mhz = gp_device_top_clocks(&scratch, device);
    if (!mhz || !gp_device_choose_sms(&scratch, device, run->sms, &sms))
        return false;
    for (int i = 0; i < sms.count; i++)
        mhz[i] = mhz[gp_device_sm_index(device, sms.ids[i])];
    simulation sim = {.program = program,
                      .mhz = mhz,
                      .mean_mhz = gp_device_mean_mhz(device),
                      .sm_ids = sms.ids,
                      .runs_bodies = !program->only_waits,
                      .trace = GP_NEW(ctx, gp_task_record, program->graph->task_count)};
    if (!sim.trace || !set_up(&scratch, &sim, run->priority, sms.count))
        return false;
    run_events(&sim);
    if (sim.makespan >= LONGEST_RUN_SECONDS)
        return gp_fail(ctx, GP_BAD_INPUT, "a simulated run may last at most %g s",
                       LONGEST_RUN_SECONDS);
    *outcome =
        (gp_task_outcome){.seconds = GP_SIM_LAUNCH_SECONDS + sim.makespan, .trace = sim.trace};
    for (int worker = 0; worker < sms.count; worker++)
        outcome->steals += sim.runners[worker].steals;
    void *const *buffers = (void *const *)sim.arguments.buffers + GP_TASKS_OWN_BUFFERS;
    return gp_check_trace(ctx, program->graph, sim.trace, 1) &&
           (!sim.runs_bodies || !program->check || program->check(&scratch, program, buffers));
}
