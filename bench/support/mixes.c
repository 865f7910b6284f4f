#include "bench/support/mixes.h"

#include "bench/support/harness.h"
#include "kernels/suite/suite.h"
#include "solver/solve.h"
#include "src/backend/sim/sim.h"
#include "src/profiler/profiler.h"

#include <stdlib.h>

bench_profiles bench_suite_profiles(const gp_device *device, gp_idset sms, int most_sizes)
{
    bench_profiles profiles = {0};
    gp_backend *sim = gp_sim_open(bench_ctx, device);
    bench_require(sim);
    for (const gp_kernel *const *kernel = gp_suite; *kernel; kernel++) {
        gp_profile_options options = {.name = (*kernel)->name,
                                      .program.kernel = (*kernel)->name,
                                      .sizes[GP_UNIT_SMS] = sms,
                                      .sweep.most_sizes = most_sizes,
                                      .tolerance = GP_DEFAULT_TOLERANCE};
        const gp_profile **slot = GP_APPEND(bench_ctx, profiles.items, profiles.count);
        bench_require(slot && (*slot = gp_profile_kernel(bench_ctx, sim, &options)));
    }
    return profiles;
}

gp_model *bench_mix(gp_ctx *ctx, const gp_device *device, bench_profiles profiles, int most_jobs,
                    int seed)
{
    unsigned short random[3] = {seed * 40503u, seed * 257u, seed * 26317u};
    int count = 2 + (int)(erand48(random) * (most_jobs - 1));
    gp_workload *workload = GP_NEW(ctx, gp_workload, 1);
    gp_gpu_type *type = GP_NEW(ctx, gp_gpu_type, 1);
    gp_job *jobs = GP_NEW(ctx, gp_job, count);
    bench_require(workload && type && jobs);
    *type = (gp_gpu_type){.reference = device->name, .count = 1, .cost = 1, .device = device};
    for (int j = 0; j < count; j++) {
        const gp_profile **profile = &profiles.items[(int)(erand48(random) * profiles.count)];
        jobs[j] = gp_blank_job(gp_format(ctx, "%s-%d", (*profile)->name, j));
        jobs[j].profiles = profile;
        jobs[j].weight = 1 + erand48(random);
        bench_require(jobs[j].name);
    }
    *workload = (gp_workload){.objective = seed % 2 ? GP_FAIRNESS : GP_THROUGHPUT,
                              .margin = -1,
                              .types = type,
                              .type_count = 1,
                              .jobs = jobs,
                              .job_count = count};
    gp_model *model = gp_workload_finish(ctx, workload) ? gp_model_new(ctx, workload) : NULL;
    bench_require(model);
    return model;
}

gp_plan *bench_plan(gp_ctx *ctx, const gp_model *model)
{
    gp_plan *plan = GP_NEW(ctx, gp_plan, 1);
    bench_require(plan && gp_solve(ctx, model, &(gp_solve_options){.gap = GP_DEFAULT_GAP}, plan));
    return plan;
}
