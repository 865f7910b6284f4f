/* One V100 shared by iGniter's four models, whose table has 32 batches and figures for contention:
 * about 2,500 settings a job. Then two jobs with a made-up table of 20,000 points. */
#include "bench/support/harness.h"
#include "models/core/number.h"
#include "src/format/xml/documents.h"

#include <stdio.h>
#include <string.h>

static const char *const models[] = {"alexnet", "resnet50", "ssd", "vgg19"};

/* A model with NULL for its limits is left out. */
static const struct {
    const char *name, *limits[GP_LENGTH(models)];
    bool infeasible;
} cases[] = {
    {"Four jobs with no limits", {"", "", "", ""}},
    {"Two with a rate, and two without", {"rate='1100'", "rate='190'", "", ""}},
    {"Four with p99-ms",
     {"rate='600' p99-ms='15'", "rate='100' p99-ms='50'", "rate='25' p99-ms='100'",
      "rate='38' p99-ms='55'"}},
    {"Two with p99-ms, and two without",
     {"rate='740' p99-ms='12'", "rate='130' p99-ms='37'", "", ""}},
    {"One with p99-ms, and one without", {NULL, "rate='380' p99-ms='25'", NULL, ""}},
    {"Four with p99-ms that cannot hold",
     {"rate='1490' p99-ms='6.2'", "rate='254' p99-ms='20'", "rate='63' p99-ms='39'",
      "rate='94' p99-ms='23'"},
     true},
};

static void write_workload(const char *path, const char *const *limits)
{
    const char *table = bench_data("data/v100-corun/solo.csv");
    FILE *file = fopen(path, "w");
    bench_require(file || gp_fail(bench_ctx, GP_SYSTEM_FAILED, "%s: %m", path));
    fputs("<workload version='1'><gpu device='v100-sxm2'/>\n", file);
    for (int i = 0; i < GP_LENGTH(models); i++)
        if (limits[i])
            fprintf(file, "<job name='%s' model='%s' profile='%s' %s/>\n", models[i], models[i],
                    table, limits[i]);
    fputs("</workload>\n", file);
    bench_require(fclose(file) == 0);
}

static const struct {
    const char *name, *limits[2];
} large_cases[] = {
    {"20,000 points, one with p99-ms", {"rate='1500' p99-ms='60'", ""}},
    {"20,000 points, both with p99-ms", {"rate='1500' p99-ms='60'", "rate='900' p99-ms='25'"}},
    {"20,000 points, a tight p99-ms", {"rate='1000' p99-ms='12'", ""}},
    {"20,000 points, a loose p99-ms", {"rate='2000' p99-ms='400'", ""}},
};

/* 100 percentages and 200 batches. A batch has a fixed time, and one that follows Amdahl's law. */
static void write_large_workload(const char *path, const char *const *limits)
{
    const char *table = bench_temporary("large.csv");
    FILE *file = fopen(table, "w");
    bench_require(file || gp_fail(bench_ctx, GP_SYSTEM_FAILED, "%s: %m", table));
    fputs("percent,batch,latency_ms\n", file);
    for (int percent = 1; percent <= 100; percent++)
        for (int batch = 1; batch <= 200; batch++)
            fprintf(file, "%d,%d,%.5g\n", percent, batch,
                    2 + 0.2 * batch * (0.05 + 95.0 / percent));
    bench_require(fclose(file) == 0);
    const char *text = gp_format(bench_ctx,
                                 "<workload version='1'><gpu device='a100-sxm-80gb'/>\n"
                                 "<job name='a' profile='%s' %s/>\n"
                                 "<job name='b' profile='%s' %s/>\n</workload>\n",
                                 table, limits[0], table, limits[1]);
    bench_require(text && gp_file_write(bench_ctx, path, text, strlen(text)));
}

/* Gives the CPU time, and counts the case if it ends with no proof. */
static double time_case(const char *name, const char *workload, bool infeasible, int *undecided)
{
    const char *output = bench_temporary("plan.xml");
    const char *argv[] = {bench_gpuplan(), "plan", workload, "-o", output, NULL};
    bench_run run = bench_process(argv, NULL, 1);
    const gp_plan *plan = run.status == 0 ? gp_plan_load(bench_ctx, output) : NULL;
    bool decided = infeasible ? run.status == GP_INFEASIBLE : plan && plan->status == GP_OPTIMAL;
    printf("%-36s %6.0f ms of CPU time, ", name, 1e3 * run.cpu_seconds);
    if (plan && !decided)
        printf("a gap of %.1f%%\n", 100 * gp_plan_proven_gap(plan));
    else
        puts(decided ? "proven" : "not proven");
    bench_require(plan || infeasible ||
                  gp_fail(bench_ctx, GP_SYSTEM_FAILED, "gpuplan made no plan"));
    *undecided += !decided;
    return run.cpu_seconds;
}

int main(void)
{
    const char *workload = bench_temporary("workload.xml");
    double slowest = 0, slowest_large = 0;
    int undecided = 0, open_gaps = 0;
    for (int i = 0; i < GP_LENGTH(cases); i++) {
        write_workload(workload, cases[i].limits);
        double seconds = time_case(cases[i].name, workload, cases[i].infeasible, &undecided);
        slowest = fmax(slowest, cases[i].infeasible ? 0 : seconds);
    }
    for (int i = 0; i < GP_LENGTH(large_cases); i++) {
        write_large_workload(workload, large_cases[i].limits);
        slowest_large =
            fmax(slowest_large, time_case(large_cases[i].name, workload, false, &open_gaps));
    }
    printf("with 20,000 points, %d of %d are not proven\n", open_gaps, GP_LENGTH(large_cases));
    bench_at_most("iGniter's cases not proven optimal or infeasible", undecided, 0);
    bench_at_most("seconds for the slowest plan", slowest, 1);
    bench_at_most("seconds for the slowest with 20,000 points", slowest_large, 2);
    return bench_finish();
}
