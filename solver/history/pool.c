#include "solver/history/pool.h"

#include "models/core/number.h"

#include <stdlib.h>
#include <string.h>

/* Jobs that run alike. */
typedef struct {
    double slowdown[GP_MAX_GPU_TYPES]; /* 0 on a type that they cannot use */
    bool used;
} speed_class;

enum { PART_OF_A_GPU, WHOLE_GPU, FIRST_PROFILE };

/* A history does not say which batch a job ran, so the worst of the profile's is taken. */
static double profile_slowdown(const gp_batch_pool *pool, const gp_profile *profile,
                               const gp_curve *curve, const gp_mig_profile *mig)
{
    const gp_device *device = pool->device;
    bool by_slices = profile->unit == GP_UNIT_SLICES;
    double worst = 0;
    int count;
    const gp_variant *variants = gp_curve_variants(curve, &count);
    for (int i = 0; i < count; i++) {
        gp_query all = {by_slices ? GP_UNIT_SLICES : GP_UNIT_SMS,
                        by_slices ? gp_device_mig_slices(device) : device->sm_count,
                        variants[i].batch, variants[i].procs};
        gp_query part = all;
        part.size = by_slices ? mig->slices : mig->sms;
        part.sms = mig->sms;
        gp_prediction on_all, on_part;
        if (!gp_curve_at(curve, all, &on_all))
            continue;
        if (!gp_curve_at(curve, part, &on_part) ||
            all.procs * (on_part.memory_mib + device->process_mib) > mig->memory_mib)
            return 0;
        worst = fmax(worst, fmax(1, on_all.throughput / on_part.throughput));
    }
    return worst;
}

static speed_class *list_classes(gp_ctx *ctx, const gp_batch_pool_spec *spec,
                                 const gp_batch_pool *pool)
{
    const gp_device *device = pool->device;
    speed_class *classes = GP_NEW(ctx, speed_class, FIRST_PROFILE + spec->profile_count);
    if (!classes)
        return NULL;
    for (int i = 0; i < FIRST_PROFILE + spec->profile_count; i++)
        classes[i].slowdown[pool->whole] = 1;
    for (int type = 0; type < pool->whole; type++) {
        const gp_mig_profile *mig = pool->sizes.sizes[type].mig;
        classes[PART_OF_A_GPU].slowdown[type] = 1;
        /* Even the largest instance may lack some of the card's SMs. */
        if (mig->slices == gp_device_mig_slices(device))
            classes[WHOLE_GPU].slowdown[type] = fmax(1, (double)device->sm_count / mig->sms);
    }
    for (int i = 0; i < spec->profile_count; i++) {
        const gp_profile *profile = spec->profiles[i].profile;
        const gp_curve *curve = gp_curve_new(ctx, profile, device);
        if (!curve)
            return NULL;
        for (int type = 0; type < pool->whole; type++) {
            double slowdown = profile_slowdown(pool, profile, curve, pool->sizes.sizes[type].mig);
            if (gp_at_most(slowdown * spec->min_share, 1))
                classes[FIRST_PROFILE + i].slowdown[type] = slowdown;
        }
    }
    return classes;
}

static int class_of(const gp_batch_pool_spec *spec, const gp_past_job *job)
{
    if (job->share < 1)
        return PART_OF_A_GPU;
    for (int i = 0; i < spec->profile_count; i++)
        if (strcmp(spec->profiles[i].job, job->name) == 0)
            return FIRST_PROFILE + i;
    return WHOLE_GPU;
}

static bool holds(const gp_batch_pool *pool, const gp_mig_profile *mig, const gp_past_job *job)
{
    int slices, gb;
    if (job->gpus > 1 || job->memory_mib > mig->memory_mib || job->mig_slices > mig->slices ||
        (job->mig_gb && gp_mig_name_size(mig->name, &slices, &gb) && job->mig_gb > gb))
        return false;
    /* For a job that had a whole GPU, its class decides. */
    return job->share == 1 ||
           (gp_at_least(mig->slices, job->share * gp_device_mig_slices(pool->device)) &&
            gp_at_least(mig->slots, job->share * pool->sizes.budget));
}

static bool add_jobs(gp_ctx *ctx, const gp_batch_pool_spec *spec, const gp_job_history *history,
                     gp_batch_pool *pool)
{
    speed_class *classes = list_classes(ctx, spec, pool);
    if (!classes || !(pool->jobs = GP_NEW(ctx, gp_pool_job, history->count)))
        return false;
    double memory_mib = pool->device->memory_mib;
    for (const gp_past_job *past = history->jobs; past < history->jobs + history->count; past++) {
        speed_class *speeds = &classes[class_of(spec, past)];
        speeds->used = true;
        if (past->gpus > pool->gpus || (memory_mib && past->memory_mib > memory_mib)) {
            if (!pool->too_large++)
                pool->too_large_line = past->line;
            continue;
        }
        gp_pool_job job = {past, 1u << pool->whole, speeds->slowdown};
        for (int type = 0; type < pool->whole; type++)
            if (job.slowdown[type] && holds(pool, pool->sizes.sizes[type].mig, past))
                job.fits |= 1u << type;
        pool->jobs[pool->job_count++] = job;
    }
    for (int i = 0; i < spec->profile_count; i++)
        if (!classes[FIRST_PROFILE + i].used)
            return gp_fail(ctx, GP_BAD_INPUT,
                           "the profile for \"%.80s\" describes nothing: no job of that name had "
                           "a whole GPU, or it has two profiles",
                           spec->profiles[i].job);
    return pool->job_count ||
           gp_fail(ctx, GP_INFEASIBLE, "every job needs more GPUs or memory than the pool has");
}

bool gp_batch_pool_open(gp_ctx *ctx, const gp_batch_pool_spec *spec, const gp_job_history *history,
                        gp_batch_pool *pool)
{
    const gp_device *device = spec->device;
    *pool = (gp_batch_pool){.device = device, .gpus = spec->gpus};
    if (!device->mig_profile_count)
        return gp_fail(ctx, GP_BAD_INPUT, "%s has no MIG, and so no layouts", device->name);
    if (device->mig_profile_count >= GP_MAX_GPU_TYPES)
        return gp_fail(ctx, GP_BAD_INPUT, "%s has more MIG profiles than the limit of %d",
                       device->name, GP_MAX_GPU_TYPES - 1);
    if (!gp_legal_sizes(ctx, device, GP_MIG, &pool->sizes) ||
        !gp_layouts_list(ctx, &pool->sizes, true, &pool->layouts))
        return false;
    pool->whole = pool->sizes.count;
    return add_jobs(ctx, spec, history, pool);
}

int gp_type_count(const gp_batch_pool *pool, const int *cards, int type)
{
    if (type == pool->whole)
        return cards[0];
    int count = 0;
    for (int layout = 1; layout < pool->layouts.count; layout++)
        count += cards[layout] * gp_layout_instances(&pool->layouts, layout, type);
    return count;
}

gp_type_set gp_types_present(const gp_batch_pool *pool, const int *cards)
{
    gp_type_set present = 0;
    for (int type = 0; type <= pool->whole; type++)
        present |= gp_type_count(pool, cards, type) ? 1u << type : 0;
    return present;
}

/* Adds the waits of one type's scored jobs to `waits`, and their sums to the outcome. */
static bool replay_type(gp_ctx *ctx, const gp_batch_pool *pool, const int *cards, int type,
                        int first_scored, double *waits, gp_pool_outcome *outcome)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_type_set present = gp_types_present(pool, cards);
    gp_queued_job *queue = GP_NEW(&scratch, gp_queued_job, pool->job_count);
    gp_backfill_request request = {queue, 0, gp_type_count(pool, cards, type), INFINITY,
                                   GP_NEW(&scratch, double, pool->job_count)};
    if (!queue || !request.waits)
        return false;
    int scored = 0;
    for (int i = 0; i < pool->job_count; i++) {
        const gp_pool_job *job = &pool->jobs[i];
        if (!gp_asks_for(job, present, type) || job->past->gpus > request.servers)
            continue;
        queue[request.count++] = gp_queued_on(job, type);
        if (i >= first_scored) {
            scored++;
            outcome->mean_added_s += job->past->duration_s * (job->slowdown[type] - 1);
        }
    }
    gp_backfill_result result;
    if (!gp_backfill_replay(ctx, &request, &result))
        return false;
    outcome->type_jobs[type] = scored;
    for (int i = request.count - scored; i < request.count; i++) {
        waits[outcome->jobs++] = request.waits[i];
        outcome->mean_wait_s += request.waits[i];
        outcome->type_wait_s[type] += request.waits[i] / scored;
    }
    return true;
}

bool gp_batch_pool_replay(gp_ctx *ctx, const gp_batch_pool *pool, const int *cards,
                          int first_scored, gp_pool_outcome *outcome)
{
    GP_SCRATCH(scratch, ctx->error);
    double *waits = GP_NEW(&scratch, double, pool->job_count);
    *outcome = (gp_pool_outcome){0};
    if (!waits)
        return false;
    for (int type = 0; type <= pool->whole; type++)
        if (gp_type_count(pool, cards, type) &&
            !replay_type(ctx, pool, cards, type, first_scored, waits, outcome))
            return false;
    int ran = outcome->jobs;
    outcome->cannot_run = pool->job_count - first_scored - ran;
    if (!ran)
        return true;
    qsort(waits, (size_t)ran, sizeof *waits, gp_compare_doubles);
    outcome->mean_wait_s /= ran;
    outcome->mean_added_s /= ran;
    outcome->p95_wait_s = waits[ran - 1 - ran / 20];
    outcome->longest_wait_s = waits[ran - 1];
    return true;
}
