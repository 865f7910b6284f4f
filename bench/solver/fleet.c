/* Large fleets of distinct services: gpuplan's whole process against HiGHS on the direct MILP.
 * Usage: fleet [SERVICES [CASES]]. HiGHS is `highs` on PATH, or the program that HIGHS names. */
#include "bench/solver/highs.h"
#include "bench/support/harness.h"
#include "bench/support/serving.h"
#include "models/core/number.h"
#include "src/format/xml/documents.h"

#include <stdlib.h>

enum { MOST_CASES = 32 };

static const char *folder;

/* The scenarios' services, with rates and limits scattered about theirs. */
static serving_service *draw_services(int count, uint64_t seed)
{
    serving_service rows[SERVING_ROWS], *services = GP_NEW(bench_ctx, serving_service, count);
    bench_require(services && serving_read_scenarios(folder, rows));
    for (int i = 0; i < count; i++) {
        services[i] = rows[(int)(serving_random(&seed) * SERVING_ROWS)];
        services[i].rate = round(100 * services[i].rate * (0.5 + serving_random(&seed))) / 100;
        services[i].limit_ms *= 0.8 + 0.5 * serving_random(&seed);
    }
    return services;
}

/* HiGHS gets each service reduced to its best capacity at each size, and cards counted by layout.
 */
static void write_milp(const char *path, const serving_service *services, int count)
{
    static serving_table table;
    FILE *file = fopen(path, "w");
    bench_require(file || gp_fail(bench_ctx, GP_SYSTEM_FAILED, "cannot write %s", path));
    fputs("Minimize\n gpus:", file);
    for (int layout = 0; layout < SERVING_LAYOUTS; layout++)
        fprintf(file, " + y%d", layout);
    fputs("\nSubject To\n", file);
    for (int i = 0; i < count; i++) {
        bench_require(serving_read_table(folder, services[i].model, &table));
        fprintf(file, " rate%d:", i);
        for (int s = 0; s < SERVING_SIZES; s++)
            fprintf(file, " + %.9g n%d_%d",
                    serving_best_capacity(&table, serving_sizes[s],
                                          serving_batch_limit_ms(&services[i])),
                    i, s);
        fprintf(file, " >= %.9g\n", services[i].rate);
    }
    for (int s = 0; s < SERVING_SIZES; s++) {
        fprintf(file, " size%d:", s);
        for (int i = 0; i < count; i++)
            fprintf(file, " + n%d_%d\n", i, s);
        for (int layout = 0; layout < SERVING_LAYOUTS; layout++)
            fprintf(file, " - %d y%d", serving_layouts[layout][s], layout);
        fputs(" <= 0\n", file);
    }
    fputs("General\n", file);
    for (int layout = 0; layout < SERVING_LAYOUTS; layout++)
        fprintf(file, " y%d\n", layout);
    for (int i = 0; i < count * SERVING_SIZES; i++)
        fprintf(file, " n%d_%d\n", i / SERVING_SIZES, i % SERVING_SIZES);
    fputs("End\n", file);
    bench_require(fclose(file) == 0);
}

static bench_run run_highs(const serving_service *services, int count, double *value, double *bound)
{
    const char *milp = bench_temporary("fleet.lp");
    write_milp(milp, services, count);
    return bench_highs(milp, "time_limit = 60\n", value, bound);
}

static bench_run run_gpuplan(const serving_service *services, int count, bool p99,
                             const gp_plan **plan)
{
    const char *workload = bench_temporary("workload.xml"), *output = bench_temporary("plan.xml");
    const char *argv[] = {bench_gpuplan(), "plan", workload, "-o", output, NULL};
    bench_require(serving_write_workload(workload, folder, services, count, p99));
    bench_run run = bench_process(argv, NULL, p99 ? 1 : 3);
    bench_require(run.status == 0 || gp_fail(bench_ctx, GP_SYSTEM_FAILED, "gpuplan made no plan"));
    bench_require((*plan = gp_plan_load(bench_ctx, output)));
    return run;
}

static bench_run report_alone(int count, bool p99)
{
    const gp_plan *plan;
    bench_run run = run_gpuplan(draw_services(count, 0), count, p99, &plan);
    printf("%d services with %s: %.0f GPUs, bound %.0f, %.2f s (%.2f s of CPU), %.0f MiB\n", count,
           p99 ? "p99-ms" : "max-service-ms", plan->value, plan->bound, run.seconds,
           run.cpu_seconds, run.peak_mib);
    return run;
}

int main(int argc, char **argv)
{
    int count = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1000;
    int cases = argc > 2 ? gp_min(MOST_CASES, (int)strtol(argv[2], NULL, 10)) : 3, unproven = 0;
    double least_ratio = INFINITY;
    folder = bench_data("data/a100-inference");
    for (int seed = 1; seed <= cases; seed++) {
        const serving_service *services = draw_services(count, seed);
        const gp_plan *plan;
        double value, bound;
        bench_run ours = run_gpuplan(services, count, false, &plan),
                  theirs = run_highs(services, count, &value, &bound);
        printf("%d services, seed %d: gpuplan %.0f GPUs (bound %.0f) in %.3f s; HiGHS %.0f (bound "
               "%.0f) in "
               "%.2f s; %.0f times faster, %.0f in CPU time\n",
               count, seed, plan->value, plan->bound, ours.seconds, value, bound, theirs.seconds,
               theirs.seconds / ours.seconds, theirs.cpu_seconds / ours.cpu_seconds);
        unproven += plan->value != plan->bound ||
                    !(plan->value <= value + 1e-6 && plan->value >= bound - 1e-6);
        least_ratio = fmin(least_ratio, theirs.seconds / ours.seconds);
    }
    bench_run large = report_alone(10 * count, false);
    report_alone(count, true);
    bench_run queued = report_alone(10 * count, true);
    bench_at_most("cases not at a proven minimum that HiGHS agrees with", unproven, 0);
    bench_at_least("times faster than HiGHS, at the least", least_ratio, 20);
    bench_at_most("seconds for ten times the services", large.seconds, 2);
    bench_at_most("the same with p99-ms", queued.seconds, 2);
    bench_at_most("MiB for ten times the services", large.peak_mib, 256);
    return bench_finish();
}
