/* Measures the scaling curve of a whole, unmodified program, under MPS, in MIG instances or on
 * cores. */
#include "models/core/number.h"
#include "models/evaluate/mig.h"
#include "src/profiler/profiler.h"
#include "src/runtime/sampler.h"

/* After which a point is accepted with a loose interval: a few runs of a program of a second. */
#define POINT_SECONDS 3.0
/* A program that prints its throughput is watched this long to learn whether it ends by itself. */
#define FIRST_WATCH_SECONDS 5.0
/* At later points, its first figures are dropped for as long as a GPU's clock takes to settle. */
#define WARM_UP_SECONDS 1.0

typedef struct {
    gp_meter meter;
    gp_host *host;
    const gp_profile_options *options;
    gp_profile *profile;
    gp_point first; /* the first point that ran; its samples are 0 before that */
} command_meter;

/* A profile of one slice must hold on every instance of one slice, so the smallest is measured. */
static const gp_mig_profile *smallest_of(const gp_device *device, int slices)
{
    const gp_mig_profile *smallest = NULL;
    for (const gp_mig_profile *mig = device->mig_profiles;
         mig < device->mig_profiles + device->mig_profile_count; mig++)
        if (mig->slices == slices && (!smallest || mig->sms < smallest->sms ||
                                      (mig->sms == smallest->sms && mig->slots < smallest->slots)))
            smallest = mig;
    return smallest;
}

static const gp_partition *instance_of(const gp_host *host, int slices)
{
    for (int i = 0; i < host->instance_count; i++) {
        const gp_mig_profile *mig =
            gp_device_mig_profile(host->device, host->instances[i].mig_profile);
        if (mig && mig->slices == slices && mig->sms == smallest_of(host->device, slices)->sms)
            return &host->instances[i];
    }
    return NULL;
}

static bool confine(gp_ctx *ctx, const command_meter *self, const gp_point *point,
                    gp_confinement *confinement)
{
    const gp_device *device = self->host->device;
    int slices = point->size[GP_UNIT_SLICES], percent = point->size[GP_UNIT_PERCENT];
    gp_partition partition = slices ? *instance_of(self->host, slices) : gp_blank_partition(NULL);
    partition.job = self->profile->name;
    partition.batch = point->batch;
    partition.procs = point->procs;
    partition.percent = percent;
    if (!slices)
        partition.sms = percent ? gp_device_percent_sms(device, percent) : point->size[GP_UNIT_SMS];
    gp_plan_gpu card = {.partitions = &partition,
                        .partition_count = 1,
                        .mechanism = self->profile->mechanism,
                        .sms = device->sm_count};
    return self->host->confine(ctx, self->host, &card, &partition, confinement) &&
           (!confinement->warning || gp_fail(ctx, GP_BAD_INPUT, "%s", confinement->warning));
}

static bool await_figures(gp_ctx *ctx, gp_commands *commands)
{
    while (!gp_commands_has_figures(commands))
        if (!gp_commands_advance(ctx, commands, INFINITY))
            return false;
    return true;
}

static bool sample(gp_ctx *ctx, const command_meter *self, gp_command_job *job, gp_sampler *sampler)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_commands *commands = gp_commands_open(&scratch, self->host, job, 1, self->options->patience);
    if (!commands || !await_figures(ctx, commands))
        return false;
    double watched = gp_now() + (self->first.samples ? WARM_UP_SECONDS : FIRST_WATCH_SECONDS);
    while (job->program.pattern && !job->program.repeats && gp_now() < watched)
        if (!gp_commands_advance(ctx, commands, watched - gp_now()))
            return false;
    gp_service_progress reading;
    gp_commands_read(commands, &reading);
    for (bool enough = false; !enough;) {
        double began = gp_now();
        if (!await_figures(ctx, commands))
            return false;
        gp_commands_read(commands, &reading);
        enough = gp_sampler_add(sampler, reading.throughput, gp_now() - began, false);
    }
    return true;
}

/* A program that ran once and now fails with more to hold, or less room, is out of memory. */
static bool record_unable_to_run(gp_ctx *ctx, const command_meter *self, gp_point *point)
{
    const gp_point *first = &self->first;
    const gp_patience *patience = &self->options->patience;
    bool tighter = point->batch > first->batch || point->procs > first->procs ||
                   point->size[GP_UNIT_SLICES] < first->size[GP_UNIT_SLICES];
    if (!first->samples || !tighter || ctx->error->status != GP_SYSTEM_FAILED ||
        (patience->interrupt && *patience->interrupt))
        return false;
    gp_prefix_error(ctx, "batch %d with %d processes is recorded as unable to run at size %g",
                    point->batch, point->procs, point->size[self->profile->unit]);
    if (self->options->sweep.remark)
        self->options->sweep.remark(ctx->error->message);
    gp_clear_error(ctx);
    point->throughput = 0;
    return true;
}

static bool measure_point(gp_ctx *ctx, gp_meter *meter, gp_point *point)
{
    command_meter *self = (command_meter *)meter;
    const gp_profile_options *options = self->options;
    GP_SCRATCH(scratch, ctx->error);
    gp_command_job job = {.name = self->profile->name,
                          .program = self->profile->program,
                          .batch = point->batch,
                          .procs = point->procs,
                          .may_repeat = true};
    gp_sampler sampler = {.tolerance = options->tolerance,
                          .seconds = options->seconds > 0 ? options->seconds : POINT_SECONDS};
    if (!confine(&scratch, self, point, &job.confinement))
        return false;
    if (!sample(ctx, self, &job, &sampler))
        return record_unable_to_run(ctx, self, point);
    gp_estimate estimate = gp_sampler_estimate(&sampler);
    self->profile->program.repeats = job.program.repeats;
    point->throughput = estimate.median;
    point->spread = estimate.spread;
    point->samples = estimate.samples;
    if (!job.program.pattern)
        point->latency_ms = gp_batch_reciprocal(point->batch, point->procs, estimate.median);
    if (job.peak_mib > 0)
        point->memory_mib = job.peak_mib;
    if (!self->first.samples)
        self->first = *point;
    return true;
}

static bool has_slices(const gp_profile *profile, int slices)
{
    for (int i = 0; i < profile->point_count; i++)
        if (profile->points[i].size[GP_UNIT_SLICES] == slices)
            return true;
    return false;
}

bool gp_missing_layouts(gp_ctx *ctx, const gp_device *device, const gp_profile *profile,
                        gp_texts *layouts)
{
    bool placed[GP_MAX_MIG_SLOTS + 1] = {0};
    for (*layouts = (gp_texts){0};;) {
        gp_mig_instance layout[GP_MAX_MIG_SLOTS];
        int count = 0;
        const char *text = "";
        for (int slices = GP_MAX_MIG_SLOTS; slices > 0 && text; slices--) {
            layout[count].profile = smallest_of(device, slices);
            if (!layout[count].profile || placed[slices] || has_slices(profile, slices))
                continue;
            for (int i = 0; i <= count; i++)
                layout[i].start = -1;
            if (count > 0 && !gp_mig_fit(layout, count + 1))
                continue;
            placed[slices] = true;
            text = gp_format(ctx, "%s%s%s", text, count ? "," : "", layout[count].profile->name);
            count++;
        }
        if (count == 0)
            return true;
        const char **slot = text ? GP_APPEND(ctx, layouts->items, layouts->count) : NULL;
        if (!slot)
            return false;
        *slot = text;
    }
}

static bool keep_existing_instances(gp_ctx *ctx, const gp_host *host, const gp_profile *profile,
                                    gp_idset *sizes)
{
    int count = 0;
    for (int i = 0; i < sizes->count; i++)
        if (instance_of(host, sizes->ids[i]))
            sizes->ids[count++] = sizes->ids[i];
    sizes->count = count;
    gp_texts layouts;
    if (count > 0 || !gp_missing_layouts(ctx, host->device, profile, &layouts))
        return count > 0;
    const char *list = "";
    for (int i = 0; i < layouts.count && list; i++)
        list = gp_format(ctx, "%s\n  nvidia-smi mig -cgi %s -C", list, layouts.items[i]);
    return list && gp_fail(ctx, GP_SYSTEM_FAILED,
                           "there is no MIG instance to measure; profile once on each of these "
                           "layouts, with the same -o:%s",
                           list);
}

static bool merge(gp_ctx *ctx, gp_profile *profile, const gp_profile *earlier)
{
    int measured = profile->point_count;
    for (int i = 0; earlier && i < earlier->point_count; i++) {
        bool replaced = false;
        for (int k = 0; k < measured; k++)
            replaced |= gp_compare_settings(&profile->points[k], &earlier->points[i]) == 0;
        if (replaced)
            continue;
        gp_point *point = GP_APPEND(ctx, profile->points, profile->point_count);
        if (!point)
            return false;
        *point = earlier->points[i];
    }
    return gp_profile_finish(ctx, profile);
}

static gp_mechanism choose_mechanism(const gp_host *host, const gp_profile_options *options)
{
    return options->mechanism                      ? options->mechanism
           : options->sizes[GP_UNIT_PERCENT].count ? GP_MPS
           : options->sizes[GP_UNIT_SLICES].count  ? GP_MIG
                                                   : host->usual_mechanism;
}

gp_profile *gp_profile_command(gp_ctx *ctx, gp_host *host, const gp_profile_options *options,
                               const char *merge_with)
{
    if (options->sweep.mhz.count || options->power) {
        gp_set_error(ctx, GP_BAD_INPUT, "--mhz and --power apply only to kernels");
        return NULL;
    }
    gp_sweep sweep;
    gp_mechanism mechanism = choose_mechanism(host, options);
    gp_profile *profile = gp_profile_begin(ctx, host->device, mechanism, options, &sweep);
    bool placed = gp_rules(mechanism)->placed;
    if (!profile || (placed && !keep_existing_instances(ctx, host, profile, &sweep.sizes)))
        return NULL;
    profile->provenance = host->provenance;
    profile->provenance.method = options->program.pattern
                                     ? "Run alone; the throughput is what the program printed."
                                     : "Run alone and timed, start-up included; a run is a batch.";
    command_meter self = {{.measure = measure_point}, host, options, profile, gp_blank_point()};
    const gp_profile *earlier;
    bool done = gp_sweep_run(ctx, &sweep, &self.meter, profile) &&
                gp_profile_recall(ctx, placed ? merge_with : NULL, profile, &earlier) &&
                merge(ctx, profile, earlier) && gp_profile_conclude(ctx, host->device, profile);
    return done ? profile : NULL;
}
