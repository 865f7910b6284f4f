/* The task runtime against launching level by level, simulated, and against OpenMP's tasks on this
 * machine's cores. Usage: graph_runtime [TASKS] */
#include "bench/support/harness.h"
#include "solver/graph/schedule.h"
#include "src/backend/sim/sim.h"
#include "src/executor/tasks/simulate.h"
#include "src/format/catalogue.h"
#include "tests/graph/shapes.h"

#include <stdio.h>
#include <stdlib.h>

enum { PASSES = 15 };
/* SMs also idle for want of parallel work, which no runtime mends. Barriers are to blame for half
 * of the time only where the lower bound is under half of it. */
enum { ALL, MOSTLY_IDLE, IDLED_BY_BARRIERS, GROUPS };
static const char *const group_names[] = {"all graphs", "SMs busy under half of the time",
                                          "barriers cost half of the time"};

typedef struct {
    int level;
    double seconds;
} block;

static int by_level_longest_first(const void *a, const void *b)
{
    const block *x = a, *y = b;
    return x->level != y->level ? x->level - y->level : GP_ORDER(y->seconds, x->seconds);
}

/* A launch for each level, whose longest blocks go first, each to the first SM that is free. Tasks
 * are put in the earliest level that they can be, or the latest. */
static double level_by_level(const gp_graph *graph, int sms, bool latest)
{
    GP_SCRATCH(ctx, bench_ctx->error);
    int level_count, *levels = gp_graph_levels(&ctx, graph, &level_count);
    block *blocks = GP_NEW(&ctx, block, graph->task_count);
    double *free_at = GP_NEW(&ctx, double, sms), end = 0, launched = 0;
    bench_require(levels && blocks && free_at);
    for (int i = graph->task_count - 1; i >= 0; i--) {
        int task = graph->order[i], last = level_count - 1;
        for (int e = graph->first_output[task]; e < graph->first_output[task + 1]; e++)
            last = gp_min(last, blocks[graph->edges[e].to].level - 1);
        blocks[task] = (block){latest ? last : levels[task], graph->tasks[task].seconds};
    }
    qsort(blocks, graph->task_count, sizeof *blocks, by_level_longest_first);
    for (int i = 0; i < graph->task_count; i++) {
        if (i == 0 || blocks[i].level != blocks[i - 1].level)
            launched = end + GP_SIM_LAUNCH_SECONDS;
        double *first = free_at;
        for (int sm = 1; sm < sms; sm++)
            first = free_at[sm] < *first ? &free_at[sm] : first;
        *first = fmax(*first, launched) + blocks[i].seconds;
        end = fmax(end, *first);
    }
    return end;
}

typedef struct {
    int count;
    double log_speedup, log_ceiling;
} mean;

static void simulate(const char *name, const gp_graph *graph, const gp_device *device, mean *means)
{
    GP_SCRATCH(ctx, bench_ctx->error);
    const gp_task_program *program = graph ? gp_timed_program(&ctx, graph) : NULL;
    const gp_schedule *best =
        program ? gp_schedule_graph(&ctx, graph, device, &(gp_schedule_options){0}) : NULL;
    bench_require(best);
    int sms = device->sm_count;
    double levels = fmin(level_by_level(graph, sms, false), level_by_level(graph, sms, true)),
           work = 0;
    for (int t = 0; t < graph->task_count; t++)
        work += graph->tasks[t].seconds;
    double busy = work / (sms * levels),
           ceiling = levels / (GP_SIM_LAUNCH_SECONDS + best->lower_bound);
    const bool member[GROUPS] = {true, busy < 0.5, ceiling >= 2};
    printf("%-24s %9.0f %4.0f%% %7.2f", name, 1e6 * levels, 100 * busy, ceiling);
    for (gp_task_priority priority = 0; gp_task_priority_names[priority]; priority++) {
        gp_task_outcome outcome;
        bench_require(gp_tasks_simulate(&ctx, device, program, &(gp_task_run){.priority = priority},
                                        &outcome));
        printf(" %8.2f", levels / outcome.seconds);
        for (int i = 0; priority == GP_BY_CRITICAL_PATH && i < GROUPS; i++) {
            means[i].count += member[i];
            means[i].log_speedup += member[i] * log(levels / outcome.seconds);
            means[i].log_ceiling += member[i] * log(ceiling);
        }
    }
    putchar('\n');
}

static void against_levels(void)
{
    static const char *const workloads[] = {"cholesky:2048", "cholesky:4096", "smith-waterman:8192",
                                            "factorisation:200000"};
    const gp_device *device = gp_device_load(bench_ctx, NULL, "h100-sxm", NULL);
    bench_require(device);
    mean means[GROUPS] = {{0}};
    puts("Simulated on h100-sxm. Speed-ups are over level-by-level launches; the ceiling is that "
         "of\n"
         "the lower bound, which no runtime can pass.\n"
         "graph                    levels us  busy ceiling     path   degree     data");
    for (int i = 0; i < GP_LENGTH(workloads); i++) {
        const gp_task_program *program = gp_builtin_graph(bench_ctx, workloads[i]);
        simulate(workloads[i], program ? program->graph : NULL, device, means);
    }
    for (int variant = 0; variant < 3 * SHAPE_COUNT; variant++) {
        static const int microseconds[] = {2, 10, 50};
        graph_recipe recipe = {
            variant / 3, 20000, 132, variant, 1e-6 * microseconds[variant % 3], 1};
        simulate(gp_format(bench_ctx, "%s, %d us tasks", shape_names[recipe.shape],
                           microseconds[variant % 3]),
                 make_graph(bench_ctx, recipe), device, means);
    }
    for (int i = 0; i < GROUPS; i++)
        printf("%-32s %2d graphs, geometric mean %.2f, ceiling %.2f\n", group_names[i],
               means[i].count, exp(means[i].log_speedup / means[i].count),
               exp(means[i].log_ceiling / means[i].count));
    const mean *idled = &means[IDLED_BY_BARRIERS];
    bench_at_least("simulated speed-up where barriers cost half of the time",
                   exp(idled->log_speedup / idled->count), 2);
}

static void mark(const gpuplan_task *task)
{
    ((int *)task->buffers[0])[task->index]++;
}

/* Tasks are made in order by one thread, as OpenMP requires, with a dependence for each edge. */
static double openmp_pass(const gp_graph *graph, const int *sources, int *marks, int threads)
{
    double began = gp_now();
#pragma omp parallel num_threads(threads)
#pragma omp single
    for (int t = 0; t < graph->task_count; t++) {
        /* clang-format off */
#pragma omp task depend(out : marks[t]) \
    depend(iterator(i = graph->first_input[t] : graph->first_input[t + 1]), in : marks[sources[i]])
        /* clang-format on */
        marks[t]++;
    }
    return gp_now() - began;
}

static double openmp_seconds(const gp_graph *graph, int threads)
{
    GP_SCRATCH(ctx, bench_ctx->error);
    int *sources = GP_NEW(&ctx, int, graph->edge_count),
        *marks = GP_NEW(&ctx, int, graph->task_count);
    bench_require(sources && marks);
    for (int i = 0; i < graph->edge_count; i++)
        sources[i] = graph->edges[graph->inputs[i]].from;
    double best = INFINITY;
    for (int pass = 0; pass < PASSES; pass++)
        best = fmin(best, openmp_pass(graph, sources, marks, threads));
    return best;
}

/* OpenMP finds the dependencies as it runs, so the last column charges gpuplan for its set-up too.
 */
static void against_openmp(int tasks)
{
    gp_backend *cpu = gp_cpu_open(bench_ctx);
    bench_require(cpu);
    int cores = cpu->device->sm_count;
    double worst = 0, log_sum = 0;
    printf("\nMeasured on %d cores of %s, in ns for each empty task, at the best of %d runs.\n"
           "graph       OpenMP  on 1 thread  gpuplan  with all set-up\n",
           cores, cpu->device->product, PASSES);
    for (graph_shape shape = 0; shape < SHAPE_COUNT; shape++) {
        GP_SCRATCH(ctx, bench_ctx->error);
        const gp_graph *graph = make_graph(&ctx, (graph_recipe){shape, tasks, 32, 1, 1, 1});
        gp_task_program program = {graph, mark, .threads = 128,
                                   .buffers = {{.size = tasks * sizeof(int)}}};
        gp_task_outcome outcome;
        double own = INFINITY, whole = INFINITY;
        for (int pass = 0; pass < PASSES; pass++) {
            double began = gp_now();
            bench_require(graph && gp_tasks_run(&ctx, cpu, &program, &(gp_task_run){0}, &outcome));
            whole = fmin(whole, gp_now() - began);
            own = fmin(own, outcome.seconds);
        }
        double all = openmp_seconds(graph, cores), one = openmp_seconds(graph, 1);
        double ns = 1e9 / tasks;
        printf("%-10s %7.0f %12.0f %8.0f %16.0f\n", shape_names[shape], all * ns, one * ns,
               own * ns, whole * ns);
        worst = fmax(worst, own / all);
        log_sum += log(own / all);
    }
    bench_at_most("cost of a task against OpenMP's, geometric mean", exp(log_sum / SHAPE_COUNT),
                  0.5);
    bench_at_most("cost of a task against OpenMP's, at worst", worst, 0.5);
}

int main(int argc, char **argv)
{
    against_levels();
    against_openmp(argc > 1 ? (int)strtol(argv[1], NULL, 10) : 100000);
    return bench_finish();
}
