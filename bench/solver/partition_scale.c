/* The one-card planner by itself: its proofs and its heuristic over many cases, equal clocks, and
 * how its time grows. Usage: partition_scale [CASES]. */
#include "bench/solver/partition_cases.h"
#include "bench/support/harness.h"
#include "solver/solve.h"

#include <stdio.h>
#include <stdlib.h>

enum { REPEATS = 21, GROWING = 10 };

static double solve(gp_ctx *ctx, const gp_workload *workload, gp_solver_kind solver, gp_plan *plan)
{
    const gp_model *model = gp_model_new(ctx, workload);
    double started = gp_now();
    bench_require(model &&
                  gp_solve(ctx, model, &(gp_solve_options){solver, .gap = GP_DEFAULT_GAP}, plan));
    return gp_now() - started;
}

static void prove_cases(int cases)
{
    double *seconds = GP_NEW(bench_ctx, double, cases), *quick = GP_NEW(bench_ctx, double, cases);
    double losses = 0, worst_loss = 0;
    int unproven = 0;
    bench_require(seconds && quick);
    for (int i = 0; i < cases; i++) {
        GP_SCRATCH(scratch, bench_ctx->error);
        const gp_workload *workload = bench_case_workload(&scratch, bench_case_number(i));
        gp_plan proven, rough;
        seconds[i] = solve(&scratch, workload, GP_SOLVER_AUTO, &proven);
        quick[i] = solve(&scratch, workload, GP_SOLVER_HEURISTIC, &rough);
        if (proven.status != GP_OPTIMAL)
            printf("%s gap %.3f%%\n", bench_case_text(bench_case_number(i)),
                   100 * gp_plan_proven_gap(&proven));
        unproven += proven.status != GP_OPTIMAL;
        losses += 1 - rough.value / proven.bound;
        worst_loss = fmax(worst_loss, 1 - rough.value / proven.bound);
    }
    double median = gp_median(seconds, cases), quick_median = gp_median(quick, cases);
    printf(
        "%d cases, in process: auto takes %.2f ms at the median, %.1f at the 99th percentile and "
        "%.0f at most; heuristic %.2f and %.1f at most\n",
        cases, 1e3 * median, 1e3 * seconds[cases * 99 / 100], 1e3 * seconds[cases - 1],
        1e3 * quick_median, 1e3 * quick[cases - 1]);
    bench_at_most("cases not proven to 0.1%", unproven, 0);
    bench_at_most("heuristic below the proven bound, mean %", 100 * losses / cases, 0.5);
    bench_at_most("heuristic below the proven bound, worst %", 100 * worst_loss, 2);
}

static bench_run plan_in_new_process(const gp_workload *workload, int repeats)
{
    bench_run run =
        bench_process((const char *[]){bench_gpuplan(), "plan", bench_case_write(workload), "-o",
                                       bench_temporary("plan.xml"), NULL},
                      NULL, repeats);
    bench_require(run.status == 0 || gp_fail(bench_ctx, GP_CHECK_FAILED, "gpuplan plan failed"));
    return run;
}

static void time_equal_clocks(void)
{
    double seconds[REPEATS];
    const gp_workload *workload = NULL;
    for (int i = 0; i < REPEATS; i++) {
        gp_plan plan;
        workload = bench_case_workload(bench_ctx, (bench_case){i, 132, 16, 1, .shape = -1});
        seconds[i] = solve(bench_ctx, workload, GP_SOLVER_AUTO, &plan);
    }
    bench_at_most("16 jobs on 132 equal SMs, in process, ms", 1e3 * gp_median(seconds, REPEATS), 1);
    bench_at_most("16 jobs on 132 equal SMs, whole process, ms",
                  1e3 * plan_in_new_process(workload, REPEATS).seconds, 20);
}

static bench_case growing_case(int number)
{
    static const int sizes[GROWING / 2][2] = {
        {132, 16}, {256, 32}, {512, 64}, {1024, 16}, {1024, 128}};
    const int *size = sizes[number / 2];
    return (bench_case){number, size[0], size[1], size[0], 0.05, number % 2, -1};
}

/* The processes go first, since a child's peak memory starts from its parent's. */
static void time_growth(void)
{
    bench_run runs[GROWING];
    for (int i = 0; i < GROWING; i++) {
        GP_SCRATCH(scratch, bench_ctx->error);
        runs[i] = plan_in_new_process(bench_case_workload(&scratch, growing_case(i)), 3);
    }
    printf("%-56s %9s %11s %6s %7s\n", "case", "solve ms", "process ms", "MiB", "gap");
    for (int i = 0; i < GROWING; i++) {
        GP_SCRATCH(scratch, bench_ctx->error);
        gp_plan plan;
        double seconds =
            solve(&scratch, bench_case_workload(&scratch, growing_case(i)), GP_SOLVER_AUTO, &plan);
        printf("%s %9.1f %11.1f %6.1f %6.3f%%\n", bench_case_text(growing_case(i)), 1e3 * seconds,
               1e3 * runs[i].seconds, runs[i].peak_mib, 100 * gp_plan_proven_gap(&plan));
    }
}

int main(int argc, char **argv)
{
    int cases = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 2000;
    time_growth();
    time_equal_clocks();
    if (cases > 0)
        prove_cases(cases);
    return bench_finish();
}
