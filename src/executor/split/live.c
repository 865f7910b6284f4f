/* Opens a session on each device of a split, runs the grid across them, and joins and checks their
 * outputs. */
#include "src/executor/split/live.h"

#include "models/core/number.h"

#include <string.h>

static bool group_targets(gp_ctx *ctx, gp_live_split *live)
{
    for (int i = 0; i < live->targets.count; i++) {
        gp_backend *backend = live->targets.items[i].backend;
        int at = 0;
        while (at < live->group_count && live->groups[at].backend != backend)
            at++;
        if (at == live->group_count && !GP_APPEND(ctx, live->groups, live->group_count))
            return false;
        gp_split_group *group = &live->groups[at];
        int *member = GP_APPEND(ctx, group->targets, group->target_count);
        if (!member)
            return false;
        *member = i;
        group->backend = backend;
        group->simulated = strcmp(backend->name, "sim") == 0;
    }
    return true;
}

static bool open_group(gp_ctx *ctx, gp_live_split *live, gp_split_group *group, int size)
{
    gp_launch_spec *jobs = GP_NEW(ctx, gp_launch_spec, group->target_count);
    gp_session_spec *spec = GP_NEW(ctx, gp_session_spec, 1);
    if (!jobs || !spec)
        return false;
    for (int job = 0; job < group->target_count; job++)
        jobs[job] = (gp_launch_spec){live->targets.items[group->targets[job]].name, live->kernel,
                                     size, .on_demand = true};
    *spec = (gp_session_spec){.jobs = jobs, .job_count = group->target_count};
    gp_session *session = group->session = group->backend->open(ctx, group->backend, spec);
    for (int job = 0; session && job < group->target_count; job++) {
        gp_idset sms = live->targets.items[group->targets[job]].sms;
        live->waves[group->targets[job]] = sms.count * session->facts[job].blocks_per_sm;
        if (!session->assign(ctx, session, job, &(gp_share){.sms = sms}))
            return false;
    }
    return session;
}

gp_live_split *gp_live_split_open(gp_ctx *ctx, gp_split_targets targets, const gp_kernel *kernel,
                                  int size)
{
    gp_live_split *live = GP_NEW(ctx, gp_live_split, 1);
    if (!live)
        return NULL;
    for (int i = 0; i < targets.count && !size; i++)
        if (strcmp(targets.items[i].backend->name, "cpu") == 0)
            size = kernel->cpu_size;
    size = size ? size : kernel->gpu_size;
    *live =
        (gp_live_split){kernel, {.steps = 1}, targets, .waves = GP_NEW(ctx, int, targets.count)};
    kernel->shape(kernel, size, &live->shape);
    if (live->shape.steps > 1 || kernel->indivisible) {
        gp_set_error(ctx, GP_BAD_INPUT, "%s cannot be split: its blocks use each other's results",
                     kernel->name);
        return NULL;
    }
    bool opened = live->waves && group_targets(ctx, live);
    for (int i = 0; opened && i < live->group_count; i++)
        opened = open_group(ctx, live, &live->groups[i], size);
    return opened ? live : NULL;
}

static bool stop_group(gp_ctx *ctx, const gp_split_group *group, const gp_chunking *job)
{
    gp_proof *proofs = GP_NEW(ctx, gp_proof, group->target_count);
    if (!proofs || !group->session->stop(ctx, group->session, proofs))
        return false;
    for (int i = 0; i < group->target_count; i++) {
        int given = job->workers[group->targets[i]].blocks;
        if (proofs[i].blocks != (gp_u64)given)
            return gp_fail(ctx, GP_CHECK_FAILED, "%s ran %llu blocks, not the %d that it was given",
                           group->backend->name, proofs[i].blocks, given);
    }
    return true;
}

static gp_split *summarise(gp_ctx *ctx, const gp_live_split *live, const gp_chunking *job)
{
    gp_split *split = GP_NEW(ctx, gp_split, 1);
    gp_split_device *devices = GP_NEW(ctx, gp_split_device, job->worker_count);
    if (!split || !devices)
        return NULL;
    *split = (gp_split){.load = job->total,
                        .devices = devices,
                        .device_count = job->worker_count,
                        .status = GP_SPLIT_RAN,
                        .kernel = live->kernel->name,
                        .backend = live->groups[0].backend->name};
    for (int i = 0; split->backend && i < job->worker_count; i++) {
        const gp_split_worker *worker = &job->workers[i];
        const char *backend = live->targets.items[i].backend->name;
        devices[i] =
            (gp_split_device){.name = live->targets.items[i].name,
                              .backend = backend,
                              .compute_rate = worker->blocks ? worker->blocks / worker->end : 0,
                              .load = worker->blocks,
                              .end = worker->end,
                              .chunks = worker->chunks};
        split->makespan = fmax(split->makespan, worker->end);
        split->synchronisations += worker->chunks;
        if (!strstr(split->backend, backend))
            split->backend = gp_format(ctx, "%s+%s", split->backend, backend);
    }
    return split->backend ? split : NULL;
}

gp_split *gp_live_split_run(gp_ctx *ctx, const gp_live_split *live, int blocks,
                            gp_chunk_policy *policy, const void *settings)
{
    GP_SCRATCH(scratch, ctx->error);
    int total = blocks ? blocks : (int)live->shape.blocks, count = live->targets.count;
    gp_chunking job = {GP_NEW(&scratch, gp_split_worker, count), count, total, total};
    bool ran = job.workers;
    for (int i = 0; ran && i < count; i++)
        job.workers[i] =
            (gp_split_worker){.sms = live->targets.items[i].sms.count, .wave = live->waves[i]};
    for (int i = 0; ran && i < live->group_count; i++)
        ran = live->groups[i].session->start(ctx, live->groups[i].session);
    ran = ran && gp_split_drive(ctx, live, &job, policy, settings) &&
          (!job.left || gp_fail(ctx, GP_CHECK_FAILED, "no device took %d of the blocks", job.left));
    for (int i = 0; ran && i < live->group_count; i++)
        ran = stop_group(&scratch, &live->groups[i], &job);
    return ran ? summarise(ctx, live, &job) : NULL;
}

/* Blocks write apart, so a byte is the output of whichever device changed it. */
static bool join_buffer(gp_ctx *ctx, const gp_live_split *live, int buffer, char *joined)
{
    GP_SCRATCH(scratch, ctx->error);
    size_t size = live->shape.buffers[buffer].bytes;
    char *before = gp_copy(&scratch, joined, size, 1), *after = GP_NEW(&scratch, char, size);
    if (!before || !after)
        return false;
    for (const gp_split_group *group = live->groups; group < live->groups + live->group_count;
         group++) {
        for (int job = 0; job < group->target_count; job++) {
            if (!group->session->read(ctx, group->session, job, buffer, after))
                return false;
            for (size_t i = 0; i < size; i++)
                joined[i] = after[i] == before[i] ? joined[i] : after[i];
        }
    }
    return true;
}

bool gp_live_split_check(gp_ctx *ctx, const gp_live_split *live, gp_split *result)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_kernel *kernel = live->kernel;
    const gp_shape *shape = &live->shape;
    if (!kernel->check || strstr(result->backend, "sim"))
        return true;
    void *buffers[GP_MAX_BUFFERS] = {0};
    for (int i = 0; i < GP_MAX_BUFFERS && shape->buffers[i].bytes; i++)
        if (!(buffers[i] = gp_alloc(&scratch, shape->buffers[i].bytes, 1)))
            return false;
    if (kernel->fill)
        kernel->fill(kernel, shape, buffers);
    for (int i = 0; i < GP_MAX_BUFFERS && buffers[i]; i++)
        if (!shape->buffers[i].common && !join_buffer(ctx, live, i, buffers[i]))
            return false;
    return (result->result_checked = kernel->check(&scratch, kernel, shape, buffers)) ||
           gp_fail_within(ctx, "wrong output from %s", kernel->name);
}
