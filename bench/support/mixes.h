/* Seeded mixes of jobs, for the benchmarks of the profiler and the simulator. */
#ifndef GP_BENCH_SUPPORT_MIXES_H
#define GP_BENCH_SUPPORT_MIXES_H

#include "models/evaluate/model.h"

typedef struct {
    const gp_profile **items;
    int count;
} bench_profiles;

/* Every built-in kernel, simulated on the device. With neither sizes nor a limit on their number,
 * at every SM count. */
bench_profiles bench_suite_profiles(const gp_device *device, gp_idset sms, int most_sizes);

/* Two to `most_jobs` jobs with random weights, on one card. The seed alone decides which positions
 * of `profiles` they take, and whether the objective is throughput or fairness. */
gp_model *bench_mix(gp_ctx *ctx, const gp_device *device, bench_profiles profiles, int most_jobs,
                    int seed);

gp_plan *bench_plan(gp_ctx *ctx, const gp_model *model);

#endif
