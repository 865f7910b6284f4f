/* Draws seeded mixes of built-in kernels, and measures each one's slowdown beside the others. */
#include "src/profiler/coruns.h"

#include "kernels/suite/suite.h"
#include "models/core/number.h"
#include "src/backend/open.h"
#include "src/executor/kernels.h"
#include "src/profiler/profiler.h"

#include <stdlib.h>

/* Enough to fill DRAM from several sides, while each job still gets a useful part of the card. */
enum { MOST_TOGETHER = 4 };
/* The sizes that are measured alone, and so may be run together, in 32nds of the card. */
static const int parts[] = {1, 2, 4, 6, 8, 12, 16, 20, 24, 28};

typedef struct {
    const gp_kernel *kernel;
    const gp_curve *curve;
} profiled_kernel;

typedef struct {
    gp_backend *backend;
    const gp_corun_options *options;
    profiled_kernel *kernels;
    int kernel_count;
    int sizes[GP_LENGTH(parts)], size_count;
    int usable_sms;
    unsigned short random[3];
} corun_sampler;

static int draw_below(corun_sampler *self, int limit)
{
    return (int)(erand48(self->random) * limit);
}

/* One that leaves room for the jobs after it. The last takes all that it can. */
static int draw_size(corun_sampler *self, int free_sms, int jobs_after)
{
    int fitting = 1;
    while (fitting < self->size_count &&
           self->sizes[fitting] <= free_sms - jobs_after * self->sizes[0])
        fitting++;
    return self->sizes[jobs_after ? draw_below(self, fitting) : fitting - 1];
}

static bool is_green(const corun_sampler *self)
{
    return self->options->mechanism == GP_GREEN;
}

static void choose_sizes(corun_sampler *self, const gp_device *card)
{
    int step = is_green(self) ? gp_max(card->green_step_sms, 1) : 1;
    int least = is_green(self) ? gp_max(card->green_min_sms, 1) : 1;
    self->usable_sms = is_green(self) && card->green_sms ? card->green_sms : card->sm_count;
    for (int i = 0; i < GP_LENGTH(parts); i++) {
        int size = gp_max(self->usable_sms * parts[i] / 32 / step * step, least);
        if (i == 0 || size > self->sizes[self->size_count - 1])
            self->sizes[self->size_count++] = size;
    }
}

static bool choose_kernels(gp_ctx *ctx, corun_sampler *self)
{
    gp_texts names = self->options->kernels;
    for (int i = 0; names.count ? i < names.count : gp_suite[i] != NULL; i++) {
        profiled_kernel *next = GP_APPEND(ctx, self->kernels, self->kernel_count);
        if (!next ||
            !(next->kernel = names.count ? gp_suite_find(ctx, names.items[i]) : gp_suite[i]))
            return false;
    }
    return true;
}

static bool measure_alone(gp_ctx *ctx, corun_sampler *self, const gp_device *device,
                          profiled_kernel *job)
{
    gp_profile_options options = {.name = job->kernel->name,
                                  .program.kernel = job->kernel->name,
                                  .mechanism = self->options->mechanism,
                                  .sizes[GP_UNIT_SMS] = {self->sizes, self->size_count},
                                  .tolerance = GP_DEFAULT_TOLERANCE,
                                  .seconds = self->options->seconds};
    const gp_profile *profile = gp_profile_kernel(ctx, self->backend, &options);
    job->curve = profile ? gp_curve_new(ctx, profile, device) : NULL;
    return job->curve;
}

static double mean_top_mhz(const double *top_mhz, gp_idset sms, const gp_backend *backend)
{
    /* Only sim's profiles say at what clock they were measured. */
    if (!backend->set_clock)
        return 0;
    double mhz[GP_MAX_SMS];
    for (int i = 0; i < sms.count; i++)
        mhz[i] = top_mhz[gp_device_sm_index(backend->device, sms.ids[i])];
    return gp_mean(mhz, sms.count);
}

static bool measure_together(gp_ctx *ctx, corun_sampler *self, gp_corun *corun)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_device *card = self->backend->device;
    const double *top_mhz = gp_device_top_clocks(&scratch, card);
    int count = 2 + draw_below(self, gp_min(self->usable_sms / self->sizes[0], MOST_TOGETHER) - 1);
    if (!top_mhz || !(corun->runners = GP_NEW(ctx, gp_measured_corunner, count)))
        return false;
    corun->count = count;

    gp_kernel_job jobs[MOST_TOGETHER] = {0};
    for (int i = 0, first = 0; i < count; first += corun->runners[i++].sms) {
        int chosen = draw_below(self, self->kernel_count);
        const profiled_kernel *job = &self->kernels[chosen];
        gp_measured_corunner *runner = &corun->runners[i];
        *runner = (gp_measured_corunner){
            .sms = draw_size(self, self->usable_sms - first, count - i - 1), .busy = 1};
        /* The same kernels in any order are one mix. */
        corun->mix += (chosen + 1) * (chosen + 1);
        jobs[i].launch = (gp_launch_spec){.name = job->kernel->name, .kernel = job->kernel};
        if (!gp_sm_range(&scratch, card, first, runner->sms, &jobs[i].share.sms))
            return false;
        gp_query query = {GP_UNIT_SMS, runner->sms, 1, 1,
                          .mhz = mean_top_mhz(top_mhz, jobs[i].share.sms, self->backend)};
        if (!gp_curve_estimate(ctx, job->curve, query, &runner->alone))
            return false;
    }
    gp_service_progress readings[MOST_TOGETHER];
    if (!gp_kernels_measure(&scratch, self->backend,
                            is_green(self) ? GP_SHARE_GREEN : GP_SHARE_PINNED, jobs, count,
                            self->options->seconds, readings))
        return false;
    for (int i = 0; i < count; i++)
        corun->runners[i].slowdown =
            readings[i].throughput > 0 ? corun->runners[i].alone.throughput / readings[i].throughput
                                       : NAN;
    return true;
}

bool gp_measure_coruns(gp_ctx *ctx, gp_backend *backend, const gp_device *device,
                       const gp_corun_options *options, gp_coruns *coruns)
{
    int sms = backend->device->sm_count;
    if (device->sm_count != sms)
        return gp_fail(ctx, GP_BAD_INPUT, "%s has %d SMs, but the %s back end's device has %d",
                       device->name, device->sm_count, backend->name, sms);
    if (sms < 2)
        return gp_fail(ctx, GP_BAD_INPUT, "%s has one SM, so no jobs can run side by side",
                       device->name);
    GP_SCRATCH(scratch, ctx->error);
    corun_sampler self = {
        .backend = backend,
        .options = options,
        .random = {0x330e, (unsigned short)options->seed, (unsigned short)(options->seed >> 16)}};
    *coruns = (gp_coruns){GP_NEW(ctx, gp_corun, options->count), options->count};
    if (!coruns->items || !choose_kernels(&scratch, &self))
        return false;
    choose_sizes(&self, backend->device);
    if (self.usable_sms < 2 * self.sizes[0])
        return gp_fail(ctx, GP_BAD_INPUT, "%s cannot hold two green contexts", device->name);
    int total = self.kernel_count + options->count;
    for (int step = 0; step < total; step++) {
        bool done = step < self.kernel_count
                        ? measure_alone(&scratch, &self, device, &self.kernels[step])
                        : measure_together(ctx, &self, &coruns->items[step - self.kernel_count]);
        if (!done)
            return false;
        if (options->progress)
            options->progress(step + 1, total);
    }
    return true;
}
