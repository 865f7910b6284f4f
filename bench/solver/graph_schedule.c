/* The scheduler against HEFT, and its time on 100,000 tasks. Usage: graph_schedule [MOST_TASKS] */
#include "bench/support/harness.h"
#include "kernels/tasks/program.h"
#include "solver/graph/schedule.h"
#include "src/format/graph/graph_file.h"
#include "src/format/xml/documents.h"
#include "tests/graph/shapes.h"

#include <stdlib.h>

typedef struct {
    const char *name;
    int cases, open, no_worse; /* open cases are those where HEFT is above the bound */
    double closed, closed_of_plain, heft_gap, own_gap;
} tally;

enum { SAMPLES, WORKLOADS, GENERATED, TRANSFERS, ALL, GROUPS };
static tally tallies[GROUPS] = {{.name = "sample files"},
                                {.name = "built-in workloads"},
                                {.name = "generated"},
                                {.name = "generated, with transfers"},
                                {.name = "all"}};

/* The critical path on the fastest SM, or the work spread over all of them. */
static double plain_bound(gp_ctx *ctx, const gp_graph *graph, const gp_device *die)
{
    const double *paths = gp_graph_paths_to_end(ctx, graph);
    double work = 0, path = 0, fastest = 0;
    bench_require(paths);
    for (int t = 0; t < graph->task_count; t++) {
        work += graph->tasks[t].seconds;
        path = fmax(path, paths[t]);
    }
    for (int sm = 0; sm < die->sm_count; sm++)
        fastest = fmax(fastest, die->sms[sm].fmax_mhz);
    return fmax(work / die->sm_count, path * gp_device_mean_mhz(die) / fastest);
}

static void compare(int group, const gp_graph *graph, int sms, double sigma, double bandwidth_gbs)
{
    GP_SCRATCH(ctx, bench_ctx->error);
    const gp_device *die = make_die(&ctx, sms, sigma, tallies[ALL].cases);
    gp_schedule_options options = {
        .solve.gap = GP_DEFAULT_GAP, .bandwidth_gbs = bandwidth_gbs, .effort = 1};
    const gp_schedule *own = graph && die ? gp_schedule_graph(&ctx, graph, die, &options) : NULL;
    bench_require(own && check_schedule(&ctx, graph, die, own));
    double heft = reference_heft(&ctx, graph, die, bandwidth_gbs), gain = heft - own->makespan;
    for (tally *t = &tallies[group]; t; t = t == &tallies[ALL] ? NULL : &tallies[ALL]) {
        t->cases++;
        t->no_worse += gp_at_most(own->makespan, heft);
        if (gp_at_most(heft, own->lower_bound))
            continue;
        t->open++;
        t->closed += gain / (heft - own->lower_bound);
        t->closed_of_plain += gain / (heft - plain_bound(&ctx, graph, die));
        t->heft_gap += heft / own->lower_bound - 1;
        t->own_gap += own->makespan / own->lower_bound - 1;
    }
}

static void compare_on_dies(int group, const gp_graph *graph)
{
    static const int sizes[] = {2, 4, 8, 16, 32, 132};
    for (int i = 0; i < 2 * GP_LENGTH(sizes); i++)
        compare(group, graph, sizes[i / 2], i % 2 * 0.05, 0);
}

static void compare_generated(int most_tasks)
{
    static const struct {
        int tasks, sms;
    } sizes[] = {{50, 4}, {200, 8}, {1000, 16}, {1000, 58}, {5000, 132}};
    for (int i = 0; i < GP_LENGTH(sizes) && sizes[i].tasks <= most_tasks; i++) {
        for (int variant = 0; variant < SHAPE_COUNT * 6; variant++) {
            GP_SCRATCH(ctx, bench_ctx->error);
            int width = sizes[i].sms * (2 + variant / SHAPE_COUNT % 3) / 2;
            const gp_graph *graph =
                make_graph(&ctx, (graph_recipe){variant % SHAPE_COUNT, sizes[i].tasks, width,
                                                100 + variant, 1, 5e8});
            double sigma = variant < SHAPE_COUNT * 3 ? 0 : 0.05;
            compare(GENERATED, graph, sizes[i].sms, sigma, 0);
            if (variant % 3 == 0)
                compare(TRANSFERS, graph, sizes[i].sms, sigma, 1);
        }
    }
}

static void print_ids(FILE *stream, const gp_graph *graph, const int *first, const int *inputs)
{
    for (int i = first[0]; i < first[1]; i++)
        fprintf(stream, "%s\"t%d\"", i > first[0] ? ", " : "",
                inputs ? graph->edges[inputs[i]].from : graph->edges[i].to);
}

static bool print_workflow(gp_ctx *ctx, FILE *stream, const void *subject)
{
    (void)ctx;
    const gp_graph *graph = subject;
    fputs("{\"schemaVersion\": \"1.5\", \"workflow\": {\"specification\": {\"tasks\": [", stream);
    for (int t = 0; t < graph->task_count; t++) {
        fprintf(stream, "%s\n{\"name\": \"t%d\", \"id\": \"t%d\", \"parents\": [", t ? "," : "", t,
                t);
        print_ids(stream, graph, graph->first_input + t, graph->inputs);
        fputs("], \"children\": [", stream);
        print_ids(stream, graph, graph->first_output + t, NULL);
        fputs("]}", stream);
    }
    fputs("]}, \"execution\": {\"tasks\": [", stream);
    for (int t = 0; t < graph->task_count; t++)
        fprintf(stream, "%s\n{\"id\": \"t%d\", \"runtimeInSeconds\": %.6f}", t ? "," : "", t,
                graph->tasks[t].seconds);
    fputs("]}}}\n", stream);
    return true;
}

/* The whole command: reading WfCommons JSON, scheduling, and printing every task. */
static void time_large_graphs(void)
{
    const char *path = bench_temporary("large.json"), *die = bench_temporary("die.xml");
    bench_require(
        gp_xml_write(bench_ctx, die, &gp_device_element, make_die(bench_ctx, 132, 0.05, 1)));
    double slowest = 0;
    for (graph_shape shape = 0; shape < SHAPE_COUNT; shape++) {
        GP_SCRATCH(ctx, bench_ctx->error);
        const gp_graph *graph = make_graph(&ctx, (graph_recipe){shape, 100000, 200, 7, 1, 0});
        bench_require(graph && gp_file_print(&ctx, path, print_workflow, graph));
        bench_run run = bench_process(
            (const char *[]){bench_gpuplan(), "graph", path, "--device", die, "--json", NULL},
            bench_temporary("schedule.json"), 3);
        printf("%-10s 100000 tasks, %6d edges: %.2f s, %.2f s of CPU, %.0f MiB\n",
               shape_names[shape], graph->edge_count, run.seconds, run.cpu_seconds, run.peak_mib);
        slowest = fmax(slowest, run.status == 0 ? run.seconds : INFINITY);
    }
    bench_at_most("seconds for 100,000 tasks on 132 SMs, at worst", slowest, 1);
}

int main(int argc, char **argv)
{
    static const char *const samples[] = {"bacass-dirt02-001.json",
                                          "blast-chameleon-small-001.json", "simgrid-dag.dot",
                                          "simgrid-simple.dot"};
    static const char *const workloads[] = {"cholesky:640", "cholesky:1536", "smith-waterman:4096",
                                            "factorisation:50000"};
    int most_tasks = argc > 1 ? (int)strtol(argv[1], NULL, 10) : GP_MAX_TASKS;
    for (int i = 0; i < GP_LENGTH(samples) && getenv("GPUPLAN_TEST_DATA"); i++) {
        const char *path = bench_data(gp_format(bench_ctx, "samples/task-graphs/%s", samples[i]));
        compare_on_dies(SAMPLES, gp_graph_load(bench_ctx, path, GP_DEFAULT_GFLOPS));
    }
    for (int i = 0; i < GP_LENGTH(workloads); i++) {
        const gp_task_program *program = gp_builtin_graph(bench_ctx, workloads[i]);
        bench_require(program);
        if (program->graph->task_count <= most_tasks)
            compare_on_dies(WORKLOADS, program->graph);
    }
    compare_generated(most_tasks);

    puts(
        "Predicted makespans. Means are over the open cases, where HEFT is above gpuplan's bound.\n"
        "graphs                     cases  open  HEFT's gap  own gap  closed  closed, to plain "
        "bound");
    for (const tally *t = tallies; t < tallies + GROUPS; t++)
        if (t->open)
            printf("%-26s %5d %5d %10.2f%% %7.2f%% %6.0f%% %6.0f%%\n", t->name, t->cases, t->open,
                   100 * t->heft_gap / t->open, 100 * t->own_gap / t->open,
                   100 * t->closed / t->open, 100 * t->closed_of_plain / t->open);
    const tally *all = &tallies[ALL];
    bench_at_most("schedules worse than HEFT's", all->cases - all->no_worse, 0);
    bench_at_least("mean part of HEFT's gap closed", all->closed / all->open, 0.5);
    if (most_tasks >= 100000)
        time_large_graphs();
    return bench_finish();
}
