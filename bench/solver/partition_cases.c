#include "bench/solver/partition_cases.h"

#include "bench/support/harness.h"
#include "models/curve/variation.h"
#include "src/format/xml/documents.h"

#include <gsl/gsl_randist.h>
#include <math.h>

#define MHZ 1700.0

bench_case bench_case_number(int number)
{
    static const int sms[] = {16, 30, 58, 80, 108, 132, 148}, jobs[] = {2, 4, 8, 16, 32};
    static const double sigmas[] = {0.01, 0.03, 0.05, 0.10};
    GP_SCRATCH(scratch, bench_ctx->error);
    gsl_rng *random = gp_random_new(&scratch, number);
    bench_require(random);
    bench_case chosen = {.seed = number, .sms = sms[number % GP_LENGTH(sms)]};
    chosen.jobs = jobs[number % GP_LENGTH(jobs)];
    while (2 * chosen.jobs > chosen.sms)
        chosen.jobs /= 2;
    chosen.groups = (int)round(8 * pow(chosen.sms / 8.0, gsl_rng_uniform_int(random, 4) / 3.0));
    chosen.sigma = sigmas[gsl_rng_uniform_int(random, GP_LENGTH(sigmas))];
    chosen.tight = gsl_rng_uniform(random) < 0.5;
    chosen.shape = (int)gsl_rng_uniform_int(random, 2UL * GP_CURVE_SHAPES);
    chosen.shape = chosen.shape < GP_CURVE_SHAPES ? chosen.shape : -1;
    return chosen;
}

const char *bench_case_text(bench_case chosen)
{
    const char *text = gp_format(bench_ctx, "%4d %4d SMs %3d jobs %4d clocks %2.0f%% %-5s %-10s",
                                 chosen.seed, chosen.sms, chosen.jobs, chosen.groups,
                                 100 * chosen.sigma, chosen.tight ? "tight" : "loose",
                                 chosen.shape < 0 ? "mixed" : gp_curve_shape_names[chosen.shape]);
    bench_require(text);
    return text;
}

static gp_device *draw_die(gp_ctx *ctx, bench_case chosen)
{
    gp_device plain = {.name = "bench", .uniform_sms = chosen.sms, .boost_mhz = MHZ};
    bench_require(gp_device_finish(ctx, &plain));
    for (int i = 0; i < chosen.sms; i++)
        plain.sms[i].gpc = i * chosen.groups / chosen.sms;
    gp_variation variation = {chosen.sigma, GP_DEFAULT_CORRELATED, GP_DEFAULT_RANGE, chosen.seed,
                              .clocking =
                                  chosen.groups == chosen.sms ? GP_CLOCK_PER_SM : GP_CLOCK_PER_GPC};
    gp_device *die = gp_vary(ctx, &plain, variation);
    bench_require(die);
    return die;
}

/* Floors are set just under what a random division of the die gives, so every case has a plan. */
static void set_floors(gp_ctx *ctx, gsl_rng *random, bench_case chosen, gp_workload *workload)
{
    const double *top = gp_device_top_clocks(ctx, workload->types->device);
    int *owners = GP_NEW(ctx, int, chosen.sms);
    bench_require(top && owners);
    for (int sm = 0; sm < chosen.sms; sm++)
        owners[sm] = sm < chosen.jobs ? sm : (int)gsl_rng_uniform_int(random, chosen.jobs);
    gsl_ran_shuffle(random, owners, chosen.sms, sizeof *owners);
    double mean_mhz = gp_device_mean_mhz(workload->types->device);
    for (int job = 0; job < chosen.jobs; job++) {
        int sms = 0;
        double mhz = 0;
        for (int sm = 0; sm < chosen.sms; sm++) {
            sms += owners[sm] == job;
            mhz += owners[sm] == job ? top[sm] : 0;
        }
        const gp_point *points = workload->jobs[job].profiles[0]->points;
        gp_point part = points[sms - 1], whole = points[chosen.sms - 1];
        double share = part.throughput / (1 + part.clock_share * (MHZ * sms / mhz - 1)) /
                       whole.throughput * (1 + whole.clock_share * (MHZ / mean_mhz - 1));
        workload->jobs[job].min_share = chosen.tight ? share * gsl_ran_flat(random, 0.95, 0.999)
                                        : job % 2    ? 0
                                                     : share * gsl_ran_flat(random, 0.3, 0.7);
    }
}

gp_workload *bench_case_workload(gp_ctx *ctx, bench_case chosen)
{
    gsl_rng *random = gp_random_new(ctx, chosen.seed + (1 << 20));
    gp_workload *workload = GP_NEW(ctx, gp_workload, 1);
    gp_gpu_type *type = GP_NEW(ctx, gp_gpu_type, 1);
    gp_job *jobs = GP_NEW(ctx, gp_job, chosen.jobs);
    const gp_profile **profiles = GP_NEW(ctx, const gp_profile *, chosen.jobs);
    bench_require(random && workload && type && jobs && profiles);
    *type = (gp_gpu_type){"die.xml", .count = 1, .cost = 1, .device = draw_die(ctx, chosen)};
    *workload = (gp_workload){
        .margin = -1, .types = type, .type_count = 1, .jobs = jobs, .job_count = chosen.jobs};
    for (int job = 0; job < chosen.jobs; job++) {
        int shape =
            chosen.shape < 0 ? (int)gsl_rng_uniform_int(random, GP_CURVE_SHAPES) : chosen.shape;
        jobs[job] = gp_blank_job(gp_format(ctx, "job%d", job));
        jobs[job].source.path = bench_temporary(gp_format(ctx, "job%d.xml", job));
        jobs[job].weight = chosen.seed % 2 ? 1 : gsl_ran_flat(random, 0.5, 2);
        jobs[job].profiles = &profiles[job];
        profiles[job] = gp_synthetic_profile(ctx, random, shape, chosen.sms, MHZ);
        bench_require(jobs[job].name && profiles[job]);
    }
    set_floors(ctx, random, chosen, workload);
    bench_require(gp_workload_finish(ctx, workload));
    return workload;
}

const char *bench_case_write(const gp_workload *workload)
{
    const char *path = bench_temporary("workload.xml");
    bench_require(gp_xml_write(bench_ctx, bench_temporary(workload->types->reference),
                               &gp_device_element, workload->types->device));
    for (const gp_job *job = workload->jobs; job < workload->jobs + workload->job_count; job++)
        bench_require(
            gp_xml_write(bench_ctx, job->source.path, &gp_profile_element, job->profiles[0]));
    bench_require(gp_xml_write(bench_ctx, path, &gp_workload_element, workload));
    return path;
}
