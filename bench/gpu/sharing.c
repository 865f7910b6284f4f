/* Runs seeded mixes of jobs under a plan and in the other ways to share a GPU, and prints a CSV row
 * for each job of each run. scripts/campaign fills FOLDER, and sums up the rows. It stops
 * after a mix that fails, since that may have spoilt its CUDA context.
 *
 * Usage: sharing BACKEND FOLDER pin|green EXPERIMENT FIRST LAST SECONDS WAYS KERNEL...
 * EXPERIMENT is predictions, throughput or service, and WAYS holds any names of `ways`. */
#include "bench/support/card.h"
#include "bench/support/draw.h"
#include "bench/support/harness.h"
#include "kernels/suite/suite.h"
#include "models/core/number.h"
#include "solver/solve.h"
#include "src/executor/kernels.h"
#include "src/executor/run.h"
#include "src/format/catalogue.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A service's window is lengthened to hold this many requests, by at most this factor. */
enum { REQUESTS = 2000, LONGEST_STRETCH = 6 };
#define PLANNING_SECONDS 2

typedef struct {
    const char *name;
    gp_sharing sharing;
    bool first_is_urgent, groups_only, planned;
} way;

/* Under an MPS daemon, which the caller starts, contexts no longer take turns. The plan
 * is last, so that a fault in pinning costs the others nothing. */
static const way ways[] = {{"time-slicing", .sharing = GP_SHARE_TIME_SLICED},
                           {"streams", .sharing = GP_SHARE_STREAMS},
                           {"priorities", .sharing = GP_SHARE_STREAMS, .first_is_urgent = true},
                           {"green-even", .sharing = GP_SHARE_GREEN},
                           {"green-groups", .sharing = GP_SHARE_GREEN, .groups_only = true},
                           {"mps", .sharing = GP_SHARE_TIME_SLICED},
                           {"plan", .planned = true}};
static const char *const experiment_names[] = {"predictions", "throughput", "service"};

typedef struct {
    gp_backend_choice choice;
    gp_backend *backend;
    mix_source source;
    experiment kind;
    double seconds;
    int number; /* of the mix */
} trial;

typedef struct {
    int sms;
    double predicted, measured, p99_ms;
} outcome;

static double window_seconds(const trial *self, const gp_model *model)
{
    double rate = model->workload->jobs->rate;
    return rate > 0 ? fmin(fmax(self->seconds, REQUESTS / rate), LONGEST_STRETCH * self->seconds)
                    : self->seconds;
}

static bool run_plan(gp_ctx *ctx, const trial *self, const gp_model *model, outcome *outcomes)
{
    gp_plan plan = {0};
    gp_run_options options = {
        .backend = self->choice, .seconds = window_seconds(self, model), .seed = self->number};
    const gp_run *run = gp_solve(ctx, model,
                                 &(gp_solve_options){.gap = GP_DEFAULT_GAP,
                                                     .deadline = gp_now() + PLANNING_SECONDS},
                                 &plan)
                            ? gp_run_plan(ctx, &plan, model->workload, &options)
                            : NULL;
    for (int i = 0; run && i < run->job_count; i++) {
        const gp_run_figures *ran = &run->jobs[i].figures;
        outcomes[gp_workload_job_index(model->workload, run->jobs[i].name)] =
            (outcome){0, ran->predicted, ran->measured, ran->p99_ms};
    }
    /* A service may have several replicas. */
    for (int i = 0; run && i < run->partition_count; i++)
        outcomes[gp_workload_job_index(model->workload, run->partitions[i].job)].sms +=
            run->partitions[i].sms;
    return run != NULL;
}

/* As even as the driver's groups allow. The SMs that are in no group may go to the last job. */
static int even_green_sms(const gp_device *device, const way *how, int job, int count)
{
    int step = gp_max(device->green_step_sms, 1);
    int groups = (device->green_sms ? device->green_sms : device->sm_count) / step;
    int sms = step * (groups / count + (job < groups % count));
    return job + 1 < count || how->groups_only ? sms : sms + device->sm_count - groups * step;
}

static bool prepare_job(gp_ctx *ctx, const trial *self, const gp_job *job, gp_kernel_job *prepared)
{
    const gp_kernel *built_in = gp_suite_find(ctx, (*job->profiles)->program.kernel);
    gp_kernel *kernel = built_in ? gp_copy(ctx, built_in, 1, sizeof *kernel) : NULL;
    if (!kernel)
        return false;
    /* It takes longer than the window, and selftest has checked these same plain launches. */
    kernel->check = NULL;
    *prepared = (gp_kernel_job){
        .launch = {.name = job->name, .kernel = kernel, .size = (*job->profiles)->program.size},
        .seed = self->number};
    return job->rate == 0 || gp_load_trace_steady(ctx, job->rate, &prepared->load);
}

static bool run_alternative(gp_ctx *ctx, const trial *self, const gp_model *model, const way *how,
                            outcome *outcomes)
{
    const gp_device *device = self->backend->device;
    int count = model->workload->job_count;
    gp_kernel_job jobs[MOST_JOBS] = {0};
    gp_service_progress readings[MOST_JOBS];
    for (int job = 0; job < count; job++) {
        outcomes[job].sms = how->sharing == GP_SHARE_GREEN ? even_green_sms(device, how, job, count)
                                                           : device->sm_count;
        if (!prepare_job(ctx, self, &model->workload->jobs[job], &jobs[job]) ||
            !gp_sm_range(ctx, device, 0, outcomes[job].sms, &jobs[job].share.sms))
            return false;
    }
    jobs->launch.urgent = how->first_is_urgent;
    if (!gp_kernels_measure(ctx, self->backend, how->sharing, jobs, count,
                            window_seconds(self, model), readings))
        return false;
    for (int job = 0; job < count; job++) {
        outcomes[job].measured = readings[job].throughput;
        outcomes[job].p99_ms = readings[job].p99_ms;
    }
    return true;
}

/* A run that fails has a row too. False unless it ran, or there was no plan to run. */
static bool run_and_print(const trial *self, const way *how)
{
    gp_error error = {0};
    GP_SCRATCH(ctx, &error);
    outcome outcomes[MOST_JOBS] = {0};
    const char *label = gp_format(&ctx, "%s,%s,%d,%s", self->backend->name,
                                  experiment_names[self->kind], self->number, how->name);
    const gp_model *model = label ? draw_mix(&ctx, &self->source, self->kind, self->number) : NULL;
    if (!model || !(how->planned ? run_plan(&ctx, self, model, outcomes)
                                 : run_alternative(&ctx, self, model, how, outcomes))) {
        bool infeasible = error.status == GP_INFEASIBLE;
        printf("%s,%s,,,,,,,,,\n", label ? label : ",,,", infeasible ? "infeasible" : "failed");
        fprintf(stderr, "mix %d, %s: %s\n", self->number, how->name, error.message);
        return infeasible;
    }
    for (int i = 0; i < model->workload->job_count; i++) {
        const gp_job *job = &model->workload->jobs[i];
        printf("%s,ran,%s,%d,%.6g,%.6g,%.6g,%.6g,%.6g,%.6g,1\n", label, job->name, outcomes[i].sms,
               model->solo[i], outcomes[i].predicted, outcomes[i].measured, job->min_share,
               job->p99_ms, outcomes[i].p99_ms);
    }
    return true;
}

/* The card may be another of the same product than the one that was calibrated. */
static const gp_device *load_device(const char *folder)
{
    const char *probed = gp_format(bench_ctx, "%s/device.xml", folder);
    const char *calibrated = gp_format(bench_ctx, "%s/profiles/calibrated.xml", folder);
    gp_device *device = probed && calibrated ? gp_device_load(bench_ctx, NULL, probed, NULL) : NULL;
    bench_require(device);
    if (access(calibrated, F_OK) == 0) {
        const gp_device *fitted = gp_device_load(bench_ctx, NULL, calibrated, NULL);
        bench_require(fitted);
        device->contention = fitted->contention;
    }
    return device;
}

int main(int argc, char **argv)
{
    enum { BACKEND = 1, FOLDER, MECHANISM, KIND, FIRST, LAST, SECONDS, WAYS, KERNELS };
    trial self = {0};
    while (argc > KIND && self.kind < SERVICE &&
           strcmp(argv[KIND], experiment_names[self.kind]) != 0)
        self.kind++;
    if (argc <= KERNELS || strcmp(argv[KIND], experiment_names[self.kind]) != 0 ||
        !gp_parse_real(argv[SECONDS], &self.seconds)) {
        fputs("Usage: sharing BACKEND FOLDER MECHANISM EXPERIMENT FIRST LAST SECONDS WAYS "
              "KERNEL...\n",
              stderr);
        return GP_BAD_INPUT;
    }
    self.choice = bench_choose(argv[BACKEND]);
    self.backend = bench_open(self.choice);
    self.source = (mix_source){load_device(argv[FOLDER]), argv[FOLDER],
                               strcmp(argv[MECHANISM], "green") == 0 ? GP_GREEN : GP_PIN,
                               argv + KERNELS, argc - KERNELS};

    bool all_ran = true;
    puts("backend,experiment,mix,way,result,job,sms,solo,predicted,measured,min_share,"
         "p99_limit_ms,p99_ms,batch");
    int last = (int)strtol(argv[LAST], NULL, 10);
    for (self.number = (int)strtol(argv[FIRST], NULL, 10); self.number <= last && all_ran;
         self.number++)
        for (const way *how = ways; how < ways + GP_LENGTH(ways); how++)
            if (strstr(argv[WAYS], how->name))
                all_ran &= run_and_print(&self, how);
    bench_finish();
    return all_ran ? EXIT_SUCCESS : GP_SYSTEM_FAILED;
}
