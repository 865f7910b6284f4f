/* The gap between plan and bound with shared SMs and with pipelines, under default options.
 * Usage: gaps [CASES [FIRST_SEED [KIND]]]. With a KIND it prints each case, and leaves the last
 * one in the current folder. The solvers were developed on seeds below 1000. */
#include "bench/support/harness.h"
#include "bench/support/mixes.h"
#include "models/curve/variation.h"
#include "solver/solve.h"
#include "src/format/catalogue.h"
#include "src/format/load.h"
#include "src/format/xml/documents.h"

#include <gsl/gsl_randist.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define TEXT(...) text(gp_format(bench_ctx, __VA_ARGS__))

typedef struct kind kind;
struct kind {
    const char *name;
    const char *(*draw)(const kind *self, gsl_rng *random); /* the workload's elements */
    const char *attributes;
    int least, most; /* jobs, or stages */
    const char *limit, *unit;
    int gpus;
    double target_pct;
};

static bench_profiles kernels;

static const char *text(const char *made)
{
    bench_require(made);
    return made;
}

static void write_text(const char *path, const char *content)
{
    bench_require(gp_file_write(bench_ctx, path, content, strlen(content)));
}

static int between(gsl_rng *random, int least, int most)
{
    return least + (int)gsl_rng_uniform_int(random, most - least + 1);
}

static const gp_profile *any_kernel(gsl_rng *random)
{
    return kernels.items[between(random, 0, kernels.count - 1)];
}

static double solo_throughput(const gp_profile *profile)
{
    return profile->points[profile->point_count - 1].throughput;
}

/* With a `limit`, every second job has one, of up to about an even part of the card. */
static const char *draw_sharers(const kind *self, gsl_rng *random)
{
    const char *jobs = "<gpu device='h100-sxm'/>";
    int count = between(random, self->least, self->most);
    for (int job = 0; job < count; job++) {
        const gp_profile *kernel = any_kernel(random);
        double share = gsl_ran_flat(random, 0.3, 1) / count;
        const char *limit = "";
        if (self->limit && job % 2 == 0)
            limit = TEXT("%s='%.4g'", self->limit,
                         strcmp(self->limit, "rate") ? share : share * solo_throughput(kernel));
        jobs = TEXT("%s\n<job name='j%d' profile='%s.xml' weight='%.2f' %s/>", jobs, job,
                    kernel->name, gsl_ran_flat(random, 1, 2), limit);
    }
    return jobs;
}

static const char *pipeline(const kind *self, int stages, double rate, double limit_ms)
{
    const char *chain = TEXT("\n<pipeline name='p' rate='%.4g' %s='%.4g'>", rate, self->limit,
                             limit_ms * (strcmp(self->limit, "p99-ms") ? 1 : 2));
    for (int stage = 0; stage < stages; stage++)
        chain = TEXT("%s<stage job='s%d'/>", chain, stage);
    return TEXT("%s</pipeline>", chain);
}

/* Built-in kernels, which contend, beside two jobs that take what the stages leave. */
static const char *draw_kernel_chain(const kind *self, gsl_rng *random)
{
    const char *jobs = TEXT("<gpu device='h100-sxm' count='%d'/>", self->gpus);
    int stages = between(random, self->least, self->most);
    double seconds = 0, roots = 0; /* for one item, on the whole card */
    for (int job = 0; job < stages + 2; job++) {
        const gp_profile *kernel = any_kernel(random);
        jobs = TEXT("%s\n<job name='%c%d' profile='%s.xml'/>", jobs, job < stages ? 's' : 'b', job,
                    kernel->name);
        seconds += job < stages ? 1 / solo_throughput(kernel) : 0;
        roots += job < stages ? sqrt(1 / solo_throughput(kernel)) : 0;
    }
    /* If speed were in proportion to size, the whole card would give a latency of roots². */
    double rate = gsl_ran_flat(random, 0.02, 0.15) / seconds;
    double limit_ms = 1000 * roots * roots * gsl_ran_flat(random, 2, 6);
    return TEXT("%s%s", jobs, pipeline(self, stages, rate, limit_ms));
}

/* A batch takes a fixed time, and its work over the part of the card that it can keep busy. */
static double write_served_model(const kind *self, gsl_rng *random, int stage)
{
    static const int slices[] = {1, 2, 3, 4, 7, 0},
                     percents[] = {5, 10, 20, 30, 40, 60, 80, 100, 0};
    bool mig = strcmp(self->unit, "slices") == 0;
    double fixed_ms = gsl_ran_flat(random, 0.5, 3), item_ms = gsl_ran_flat(random, 0.2, 1.5);
    const char *table = TEXT("%s,batch,throughput\n", self->unit);
    for (int batch = 1; batch <= 16; batch *= 2)
        for (const int *size = mig ? slices : percents; *size; size++) {
            double part = *size / (mig ? 7.0 : 100.0);
            double ms = fixed_ms / sqrt(part) + batch * item_ms / part;
            table = TEXT("%s%d,%d,%.6g\n", table, *size, batch, 1000 * batch / ms);
        }
    write_text(TEXT("s%d.csv", stage), table);
    return fixed_ms + item_ms;
}

/* Batched services that do not contend: on many cards, the fewest; on one, beside a batch job. */
static const char *draw_served_chain(const kind *self, gsl_rng *random)
{
    const char *jobs = TEXT("<gpu device='a100-sxm-80gb' count='%d'/>", self->gpus);
    int stages = between(random, self->least, self->most);
    double least_ms = 0;
    for (int stage = 0; stage < stages; stage++) {
        least_ms += write_served_model(self, random, stage);
        jobs = TEXT("%s\n<job name='s%d' profile='s%d.csv'/>", jobs, stage, stage);
    }
    if (self->gpus > 1)
        return TEXT("%s%s", jobs,
                    pipeline(self, stages, gsl_ran_flat(random, 100, 1200),
                             least_ms * gsl_ran_flat(random, 1.5, 5)));
    return TEXT("%s\n<job name='rest' profile='s0.csv'/>%s", jobs,
                pipeline(self, stages, gsl_ran_flat(random, 50, 200) / stages,
                         least_ms * stages * gsl_ran_flat(random, 1, 2.5)));
}

static const kind kinds[] = {
    {"share", draw_sharers, "share-sms='true'", 2, 8, .target_pct = 10},
    {"share-floors", draw_sharers, "share-sms='true'", 2, 8, "min-share", .target_pct = 10},
    {"share-services", draw_sharers, "share-sms='true'", 2, 8, "rate", .target_pct = 10},
    {"share-fair", draw_sharers, "share-sms='true' objective='fairness'", 2, 8, .target_pct = 10},
    {"share-many", draw_sharers, "share-sms='true'", 9, 16, .target_pct = 10},
    {"chain", draw_kernel_chain, "", 2, 6, "max-service-ms", NULL, 1, 3},
    {"chain-p99", draw_kernel_chain, "", 2, 6, "p99-ms", NULL, 1, 3},
    {"chain-batched", draw_served_chain, "", 2, 6, "p99-ms", "percent", 1, 3},
    {"chain-mig", draw_served_chain, "", 2, 8, "p99-ms", "slices", 64, 3},
    {"chain-mps", draw_served_chain, "", 2, 8, "p99-ms", "percent", 64, 3},
    {"chain-fleet", draw_kernel_chain, "", 2, 6, "max-service-ms", NULL, 2, 3},
};

static void measure(const kind *self, int first_seed, int cases, bool verbose)
{
    double total_pct = 0, worst_pct = 0, total_s = 0, longest_s = 0;
    int planned = 0, undecided = 0, within = 0;
    for (int seed = first_seed; seed < first_seed + cases; seed++) {
        gp_error error = {0};
        GP_SCRATCH(scratch, &error);
        gsl_rng *random = gp_random_new(bench_ctx, seed * 100 + (int)(self - kinds));
        bench_require(random);
        write_text("w.xml", TEXT("<workload version='1' %s>%s</workload>\n", self->attributes,
                                 self->draw(self, random)));
        const gp_workload *workload = gp_workload_load(bench_ctx, "w.xml");
        bench_require(workload);
        const gp_model *model = gp_model_new(&scratch, workload);
        gp_plan plan = {0};
        clock_t start = clock();
        bool solved =
            model && gp_solve(&scratch, model, &(gp_solve_options){.gap = GP_DEFAULT_GAP}, &plan);
        double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
        bench_require(solved || error.status == GP_INFEASIBLE || error.status == GP_OUT_OF_TIME ||
                      gp_fail(bench_ctx, error.status, "seed %d: %s", seed, error.message));
        double gap_pct = solved ? 100 * gp_plan_proven_gap(&plan) : 0;
        planned += solved;
        within += solved && gap_pct <= self->target_pct;
        undecided += !solved && error.status == GP_OUT_OF_TIME;
        total_pct += gap_pct;
        worst_pct = fmax(worst_pct, gap_pct);
        total_s += seconds;
        longest_s = fmax(longest_s, seconds);
        if (verbose)
            printf("  seed %d: %d jobs, value %.5g, bound %.5g, gap %.1f%%, %.2f s %.60s\n", seed,
                   workload->job_count, plan.value, plan.bound, gap_pct, seconds,
                   solved ? "" : error.message);
        fflush(stdout);
    }
    printf("%s: %d plans, %d within the target; mean gap %.1f%%; CPU %.2f s on average, %.2f s at "
           "most\n",
           self->name, planned, within, total_pct / fmax(planned, 1), total_s / cases, longest_s);
    bench_at_most("worst gap (%)", worst_pct, self->target_pct);
    bench_at_most("cases with neither a plan nor a proof", undecided, 0);
}

int main(int argc, char **argv)
{
    int cases = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 8;
    int first_seed = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 1001;
    const char *only = argc > 3 ? argv[3] : NULL;
    const gp_device *device = gp_device_load(bench_ctx, NULL, "h100-sxm", NULL);
    bench_require(device && (only || chdir(bench_temporary("")) == 0 ||
                             gp_fail(bench_ctx, GP_SYSTEM_FAILED, "no temporary folder: %m")));
    kernels = bench_suite_profiles(device, (gp_idset){0}, 16);
    for (int i = 0; i < kernels.count; i++)
        bench_require(gp_xml_write(bench_ctx, TEXT("%s.xml", kernels.items[i]->name),
                                   &gp_profile_element, kernels.items[i]));
    for (const kind *each = kinds; each < kinds + GP_LENGTH(kinds); each++)
        if (!only || strcmp(only, each->name) == 0)
            measure(each, first_seed, cases, only != NULL);
    return bench_finish();
}
