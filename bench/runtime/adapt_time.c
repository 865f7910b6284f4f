/* The time of one live re-plan for 16 jobs on 132 SMs, with contention, measured on this CPU.
 * Usage: adapt_time [MIXES] */
#include "bench/support/harness.h"
#include "bench/support/mixes.h"
#include "models/core/number.h"
#include "src/control/sizing.h"
#include "src/format/catalogue.h"

#include <stdio.h>
#include <stdlib.h>

enum { JOBS = 16, REPLANS = 101 };

static const gp_model *mix_of(gp_ctx *ctx, const gp_device *device, bench_profiles profiles,
                              int *seed)
{
    for (;; ++*seed) {
        const gp_model *model = bench_mix(ctx, device, profiles, JOBS, *seed);
        if (model->workload->job_count == JOBS)
            return model;
    }
}

/* Each re-plan begins from the last one's sizes, with new loads on half of the jobs. */
static double median_ms(gp_ctx *ctx, const gp_model *model, unsigned short *random)
{
    gp_partition partitions[JOBS];
    int sizes[JOBS];
    double times[REPLANS];
    for (int j = 0; j < JOBS; j++) {
        partitions[j] = gp_blank_partition(model->workload->jobs[j].name);
        partitions[j].sms = sizes[j] = model->workload->types->device->sm_count / JOBS;
        partitions[j].rate = j % 2 ? model->solo[j] / JOBS : 0;
    }
    gp_sizing sizing;
    bench_require(gp_sizing_open(
        ctx, model, &(gp_plan_gpu){.partitions = partitions, .partition_count = JOBS}, &sizing));
    for (int i = 0; i < REPLANS; i++) {
        for (int j = 1; j < JOBS; j += 2) {
            gp_tracker *tracker = &sizing.trackers[j];
            tracker->gauge.has_queue = true;
            tracker->arrivals.first = tracker->arrivals.last = 0;
            gp_trend_add(&tracker->arrivals, 1, 2 * erand48(random) * partitions[j].rate);
        }
        double began = gp_now();
        for (int j = 0; j < JOBS; j++)
            gp_tracker_assess(&sizing.trackers[j]);
        bench_require(isfinite(gp_sizing_replan(&sizing, sizes).shortfall));
        times[i] = 1000 * (gp_now() - began);
    }
    return gp_median(times, REPLANS);
}

int main(int argc, char **argv)
{
    int mixes = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 20;
    const gp_device *device = gp_device_load(bench_ctx, NULL, "h100-sxm", NULL);
    double *times = GP_NEW(bench_ctx, double, mixes);
    bench_require(device && times && mixes > 0);
    bench_profiles profiles = bench_suite_profiles(device, (gp_idset){0}, 0);
    unsigned short random[3] = {1, 2, 3};
    for (int i = 0, seed = 1; i < mixes; i++, seed++) {
        GP_SCRATCH(scratch, bench_ctx->error);
        times[i] = median_ms(&scratch, mix_of(&scratch, device, profiles, &seed), random);
    }
    printf("The median mix takes %.3f ms.\n", gp_median(times, mixes));
    bench_at_most("a re-plan for 16 jobs on 132 SMs, slowest mix (ms)", times[mixes - 1], 1);
    return bench_finish();
}
