/* Seeded workloads on one die, for the planner's benchmarks. Their curves are synthetic. */
#ifndef GP_BENCH_SOLVER_PARTITION_CASES_H
#define GP_BENCH_SOLVER_PARTITION_CASES_H

#include "models/core/workload.h"

typedef struct {
    int seed, sms, jobs;
    int groups; /* of SMs that share a clock */
    double sigma;
    bool tight; /* floors on every job that all but fill the die, instead of low ones on half */
    int shape;  /* a gp_curve_shape, or -1 for a mix */
} bench_case;

/* The suite has no end: 16 to 148 SMs, 2 to 32 jobs, sigma 1% to 10%, and from 8 clock groups to
 * one for each SM in four even steps of ratio. */
bench_case bench_case_number(int number);
const char *bench_case_text(bench_case chosen);

gp_workload *bench_case_workload(gp_ctx *ctx, bench_case chosen);
/* Writes the workload and its inputs to the temporary folder, and gives its path. */
const char *bench_case_write(const gp_workload *workload);

#endif
