/* Whether plans hold their floors on the simulator when DRAM is the limit, and how near clock
 * shares can be estimated without setting a clock. Usage: floors [MIXES] */
#include "bench/support/harness.h"
#include "bench/support/mixes.h"
#include "models/curve/clock_share.h"
#include "solver/solve.h"
#include "src/backend/sim/sim.h"
#include "src/executor/run.h"
#include "src/format/catalogue.h"
#include "src/profiler/coruns.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_JOBS = 5, HEAVY_COPIES = 3 };
enum { DEFAULT, CALIBRATED, NO_MARGIN, OFF, VARIANTS };
static const char *const variant_names[] = {"default model", "calibrated", "default, no margin",
                                            "contention off"};

typedef struct {
    int plans, held, jobs, covered;
    double error, margin;
} outcomes;

/* Kernels that can half fill DRAM are drawn more often. */
static bench_profiles favour_traffic(const gp_device *device, bench_profiles suite)
{
    bench_profiles pool = {GP_NEW(bench_ctx, const gp_profile *, HEAVY_COPIES *suite.count), 0};
    bench_require(pool.items);
    for (int i = 0; i < suite.count; i++) {
        const gp_profile *profile = suite.items[i];
        bool heavy = profile->points[profile->point_count - 1].dram_gbs > device->dram_gbs / 2;
        for (int copy = 0; copy < (heavy ? HEAVY_COPIES : 1); copy++)
            pool.items[pool.count++] = profile;
    }
    return pool;
}

/* The first job is worth the most and has no floor, so the others are pressed down to theirs. */
static const gp_model *floored_mix(gp_ctx *ctx, const gp_device *device, bench_profiles pool,
                                   int seed, int variant)
{
    gp_workload *workload = gp_copy(
        ctx, bench_mix(ctx, device, pool, MOST_JOBS, 2 * seed)->workload, 1, sizeof *workload);
    bench_require(workload);
    unsigned short random[3] = {seed * 7919u, seed * 613u, seed * 31337u};
    workload->jobs[0].weight = 10;
    for (int job = 1; job < workload->job_count; job++)
        workload->jobs[job].min_share = (0.3 + 0.7 * erand48(random)) / workload->job_count;
    workload->ignore_contention = variant == OFF;
    workload->margin = variant == NO_MARGIN ? 0 : -1;
    const gp_model *model = gp_model_new(ctx, workload);
    bench_require(model);
    return model;
}

static void plan_and_run(gp_ctx *ctx, const gp_model *model, outcomes *sum)
{
    gp_plan plan = {0};
    if (!gp_solve(ctx, model,
                  &(gp_solve_options){.solver = GP_SOLVER_HEURISTIC, .gap = GP_DEFAULT_GAP},
                  &plan)) {
        bench_require(ctx->error->status == GP_INFEASIBLE);
        gp_clear_error(ctx);
        return;
    }
    gp_run_options options = {.backend.kind = GP_BACKEND_SIM, .seconds = 1};
    const gp_run *run = gp_run_plan(ctx, &plan, model->workload, &options);
    bench_require(run);
    sum->plans++;
    sum->held += gp_run_first_miss(run) == NULL;
    for (int i = 0; i < run->partition_count; i++) {
        const gp_partition *planned = &plan.gpus->partitions[i];
        double measured = run->partitions[i].figures.measured;
        sum->jobs++;
        sum->error += fabs(planned->throughput / measured - 1);
        sum->margin += planned->margin;
        sum->covered += measured >= planned->throughput_low && measured <= planned->throughput_high;
    }
}

static const gp_device *calibrated(const gp_device *device)
{
    gp_device *fitted = gp_copy(bench_ctx, device, 1, sizeof *device);
    gp_backend *sim = gp_sim_open(bench_ctx, device);
    gp_corun_options options = {
        .count = GP_DEFAULT_CORUNS, .seconds = GP_DEFAULT_CORUN_SECONDS, .seed = 1};
    gp_coruns coruns;
    gp_fit_report report;
    bench_require(fitted && sim && gp_measure_coruns(bench_ctx, sim, device, &options, &coruns) &&
                  gp_calibrate(bench_ctx, fitted, coruns, &report));
    return fitted;
}

/* Adds the errors of the estimate and of assuming 1, against shares found by lowering the clock. */
static int score_clock_shares(const gp_device *device, bench_profiles suite, double *errors)
{
    int count = 0;
    for (int i = 0; i < suite.count; i++) {
        gp_profile blank = *suite.items[i];
        blank.points =
            gp_copy(bench_ctx, blank.points, (size_t)blank.point_count, sizeof(gp_point));
        bench_require(blank.points);
        for (int p = 0; p < blank.point_count; p++)
            blank.points[p].clock_share = NAN;
        bench_require(gp_estimate_clock_shares(bench_ctx, &blank, device));
        for (int p = 0; p < blank.point_count; p++, count++) {
            double truth = suite.items[i]->points[p].clock_share;
            errors[0] += fabs(blank.points[p].clock_share - truth);
            errors[1] += 1 - truth;
        }
    }
    return count;
}

int main(int argc, char **argv)
{
    static const char *const devices[] = {"h100-sxm", "a100-sxm-80gb", "l4"};
    int mixes = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 100, shares = 0;
    outcomes sums[VARIANTS] = {0};
    double share_errors[2] = {0};
    for (int d = 0; d < GP_LENGTH(devices); d++) {
        const gp_device *device = gp_device_load(bench_ctx, NULL, devices[d], NULL);
        bench_require(device);
        const gp_device *fitted = calibrated(device);
        bench_profiles suite = bench_suite_profiles(device, (gp_idset){0}, 0);
        bench_profiles pool = favour_traffic(device, suite);
        shares += score_clock_shares(device, suite, share_errors);
        for (int i = 0; i < mixes * VARIANTS; i++) {
            GP_SCRATCH(scratch, bench_ctx->error);
            int seed = 1 + d * mixes + i / VARIANTS, variant = i % VARIANTS;
            const gp_device *card = variant == CALIBRATED ? fitted : device;
            plan_and_run(&scratch, floored_mix(&scratch, card, pool, seed, variant),
                         &sums[variant]);
        }
    }
    printf("%d bandwidth-heavy mixes, simulated\n%-20s %6s %16s %11s %12s %12s\n",
           mixes * GP_LENGTH(devices), "", "plans", "every floor held", "mean error", "mean margin",
           "in interval");
    for (int v = 0; v < VARIANTS; v++)
        printf("%-20s %6d %15.1f%% %10.2f%% %11.1f%% %11.1f%%\n", variant_names[v], sums[v].plans,
               100.0 * sums[v].held / sums[v].plans, 100 * sums[v].error / sums[v].jobs,
               100 * sums[v].margin / sums[v].jobs, 100.0 * sums[v].covered / sums[v].jobs);
    printf("Mean error of clock-share at %d points: %.3f estimated, %.3f if taken as 1\n", shares,
           share_errors[0] / shares, share_errors[1] / shares);
    bench_at_least("floors held, default, %", 100.0 * sums[DEFAULT].held / sums[DEFAULT].plans, 99);
    bench_at_least("floors held, calibrated, %",
                   100.0 * sums[CALIBRATED].held / sums[CALIBRATED].plans, 99);
    return bench_finish();
}
