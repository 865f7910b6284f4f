/* A session of ordinary launches: in green contexts, in streams, or in contexts that take turns. */
#include "models/core/number.h"
#include "src/backend/buffers.h"
#include "src/backend/cuda/code.h"
#include "src/backend/cuda/green.h"

/* Enough passes are queued that the GPU never waits for the host, and so few that a stop is quick.
 */
#define MOST_QUEUED 64
#define QUEUED_SECONDS 4e-3
#define POLL_SECONDS 50e-6
/* The most that a pass counts for until it is seen to end. */
#define UNENDED_PART 0.99

typedef struct {
    gp_launch_spec spec;
    gp_cuda_machine *machine;
    gp_stream *own_stream, *stream;
    gp_buffers buffers;
    gp_code code;
    CUgraphExec graph;
    CUevent events[MOST_QUEUED];

    gp_submission work;
    gp_u64 queued, finished, blocks;
    gp_progress progress;
    double moved_at, pass_seconds;
} plain_job;

typedef struct {
    gp_session session;
    gp_gpu *gpu;
    plain_job *jobs, *end;
    gp_green_partition *partitions; /* NULL unless the sharing is green */
    gp_ctx run;                     /* what one start makes */
    gp_error run_error;
    double hang_seconds;
    bool started;
} plain;

static bool launch_pass(gp_ctx *ctx, const plain_job *job)
{
    for (uint32_t step = 0; step < job->buffers.shape.steps; step++)
        if (!gp_cuda_launch_plain(ctx, job->stream, &job->code, job->work, step))
            return false;
    return true;
}

static bool capture_graph(gp_ctx *ctx, plain_job *job)
{
    CUcontext context = job->machine->context;
    CUstream stream = job->stream->handle;
    CUgraph graph = NULL;
    if (!GP_CU_IN(ctx, context, StreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL))
        return false;
    bool captured = launch_pass(ctx, job);
    CUresult ended = GP_CU_RESULT(context, StreamEndCapture, stream, &graph);
    return (!graph || gp_cuda_own(ctx, job->machine, GP_CUDA_GRAPH, graph)) && captured &&
           gp_cuda_check(ctx, "cuStreamEndCapture", ended) &&
           GP_CU_IN(ctx, context, GraphInstantiateWithFlags, &job->graph, graph, 0) &&
           gp_cuda_own(ctx, job->machine, GP_CUDA_GRAPH_EXEC, job->graph);
}

static bool queue_pass(gp_ctx *ctx, plain_job *job)
{
    CUcontext context = job->machine->context;
    if (job->queued == job->finished)
        job->moved_at = gp_now();
    return (job->graph ? GP_CU_IN(ctx, context, GraphLaunch, job->graph, job->stream->handle)
                       : launch_pass(ctx, job)) &&
           GP_CU_IN(ctx, context, EventRecord, job->events[job->queued++ % MOST_QUEUED],
                    job->stream->handle);
}

static double items_per_pass(const plain_job *job)
{
    return (double)job->work.block_count / job->buffers.shape.blocks;
}

static bool collect_passes(gp_ctx *ctx, const plain *self, plain_job *job)
{
    int passes = 0;
    for (; job->finished < job->queued; job->finished++, passes++) {
        CUresult result = GP_CU_RESULT(job->machine->context, EventQuery,
                                       job->events[job->finished % MOST_QUEUED]);
        if (result == CUDA_ERROR_NOT_READY)
            break;
        if (!gp_cuda_check(ctx, "cuEventQuery", result))
            return false;
    }
    double now = gp_now();
    if (!passes)
        return job->finished == job->queued || now - job->moved_at < self->hang_seconds ||
               gp_fail(ctx, GP_SYSTEM_FAILED, "it has hung: no launch has ended for %.3g s",
                       self->hang_seconds);
    job->pass_seconds = (now - job->moved_at) / passes;
    job->moved_at = job->progress.finished_at = now;
    job->progress.items += passes * items_per_pass(job);
    job->progress.launches += job->spec.on_demand;
    job->progress.busy = false;
    job->blocks += (gp_u64)passes * job->work.block_count * job->buffers.shape.steps;
    gp_buffers_note_pass(&job->buffers, job->work);
    return true;
}

static bool top_up(gp_ctx *ctx, plain_job *job)
{
    double depth = job->pass_seconds ? fmin(QUEUED_SECONDS / job->pass_seconds, MOST_QUEUED) : 0;
    while (job->stream && !job->spec.on_demand && job->queued - job->finished + 1 <= fmax(depth, 2))
        if (!queue_pass(ctx, job))
            return false;
    return true;
}

static bool wait_until(gp_ctx *ctx, gp_session *session, double until)
{
    plain *self = (plain *)session;
    for (;;) {
        bool ended = false, watchful = false;
        for (plain_job *job = self->jobs; job < self->end; job++) {
            bool was_busy = job->progress.busy;
            if (!collect_passes(ctx, self, job) || (self->started && !top_up(ctx, job)))
                return gp_blame(ctx, &job->spec);
            ended |= was_busy && !job->progress.busy;
            watchful |= job->progress.busy;
        }
        double left = until - gp_now();
        if (ended || left <= 0)
            return true;
        gp_machine *machine = &self->gpu->primary.machine;
        machine->sleep(machine, fmin(left, POLL_SECONDS), watchful);
    }
}

static bool assign(gp_ctx *ctx, gp_session *session, int index, const gp_share *share)
{
    plain *self = (plain *)session;
    if (!self->partitions)
        return true;
    if (self->started)
        return gp_fail(ctx, GP_BAD_INPUT, "a green partition cannot change while it runs");
    self->partitions[index].wanted = share->sms.count;
    return true;
}

static bool prepare_run(plain *self)
{
    gp_ctx *run = &self->run;
    int count = self->end - self->jobs;
    gp_ctx_close(run);
    for (int i = 0; self->partitions && i < count; i++)
        self->partitions[i] = (gp_green_partition){.wanted = self->partitions[i].wanted,
                                                   .urgent = self->jobs[i].spec.urgent};
    if (self->partitions && !gp_green_open(run, self->gpu, self->partitions, count))
        return false;
    for (int i = 0; i < count; i++) {
        plain_job *job = &self->jobs[i];
        job->stream = self->partitions ? self->partitions[i].stream : job->own_stream;
        job->graph = NULL;
        job->queued = job->finished = job->blocks = 0;
        job->progress = (gp_progress){0};
        job->pass_seconds = 0;
        job->work = (gp_submission){.batch = job->buffers.batch};
        if (!gp_buffers_resolve(run, &job->buffers, &job->work) ||
            (job->spec.as_graph && !job->spec.on_demand && job->stream && !capture_graph(run, job)))
            return gp_blame(run, &job->spec);
    }
    return true;
}

static bool start(gp_ctx *ctx, gp_session *session)
{
    plain *self = (plain *)session;
    for (plain_job *job = self->jobs; job < self->end; job++)
        job->stream = NULL;
    if (!prepare_run(self))
        return gp_fail(ctx, self->run_error.status, "%s", self->run_error.message);
    self->started = true;
    return wait_until(ctx, session, 0);
}

static bool submit(gp_ctx *ctx, gp_session *session, int index, gp_submission work)
{
    plain *self = (plain *)session;
    plain_job *job = &self->jobs[index];
    if (!self->started || !job->stream || !job->spec.on_demand || job->progress.busy)
        return gp_fail(ctx, GP_BAD_INPUT, "job \"%s\" is not ready for a launch", job->spec.name);
    job->work = work;
    job->progress.busy = true;
    return (gp_buffers_resolve(ctx, &job->buffers, &job->work) && queue_pass(ctx, job)) ||
           gp_blame(ctx, &job->spec);
}

static bool progress(gp_ctx *ctx, gp_session *session, gp_progress *jobs, double *at)
{
    plain *self = (plain *)session;
    for (plain_job *job = self->jobs; job < self->end; job++)
        if (!job->spec.on_demand && !collect_passes(ctx, self, job))
            return gp_blame(ctx, &job->spec);
    *at = gp_now();
    for (const plain_job *job = self->jobs; job < self->end; job++, jobs++) {
        *jobs = job->progress;
        /* A plain launch has no counter, so the pass under way is judged by how long the last took.
         */
        if (!job->spec.on_demand && job->pass_seconds && job->finished < job->queued)
            jobs->items +=
                items_per_pass(job) * fmin((*at - job->moved_at) / job->pass_seconds, UNENDED_PART);
    }
    return true;
}

static bool stop(gp_ctx *ctx, gp_session *session, gp_proof *proofs)
{
    plain *self = (plain *)session;
    self->started = false;
    for (const plain_job *job = self->jobs; job < self->end; job++)
        while (job->finished < job->queued)
            if (!wait_until(ctx, session, gp_now() + POLL_SECONDS))
                return false;
    for (int i = 0; proofs && self->jobs + i < self->end; i++) {
        gp_idset granted = self->partitions ? self->partitions[i].sms : (gp_idset){0};
        proofs[i] = (gp_proof){.blocks = self->jobs[i].blocks};
        if (granted.count && !gp_idset_make(ctx, granted.ids, granted.count, &proofs[i].sms))
            return false;
    }
    return true;
}

static bool check(gp_ctx *ctx, gp_session *session, int index)
{
    const plain_job *job = &((plain *)session)->jobs[index];
    return gp_buffers_check(ctx, &job->buffers) || gp_blame(ctx, &job->spec);
}

static bool read_buffer(gp_ctx *ctx, gp_session *session, int index, int buffer, void *bytes)
{
    const plain_job *job = &((plain *)session)->jobs[index];
    return gp_buffers_read(ctx, &job->buffers, buffer, bytes) || gp_blame(ctx, &job->spec);
}

static void close_session(void *session)
{
    plain *self = session;
    double deadline = gp_now() + fmin(GP_ABANDON_SECONDS, self->hang_seconds);
    for (const plain_job *job = self->jobs; job < self->end; job++) {
        gp_machine *machine = &job->machine->machine;
        bool idle = !job->stream;
        while (!idle && gp_now() < deadline) {
            machine->is_idle(&self->run, job->stream, &idle);
            gp_sleep(idle ? 0 : POLL_SECONDS);
        }
        machine->hung |= !idle;
    }
    gp_ctx_close(&self->run);
}

/* Contexts cannot run at once, so the driver gives each a slice of time. */
static gp_cuda_machine *open_context(gp_ctx *ctx, const gp_gpu *gpu)
{
    gp_cuda_machine *machine = GP_NEW(ctx, gp_cuda_machine, 1);
    CUcontext context;
    if (!machine || !GP_CU(ctx, CtxCreate, &context, 0, gpu->handle))
        return NULL;
    gp_cuda_leave(CUDA_SUCCESS);
    *machine = gp_cuda_machine_of(context, gpu->primary.machine.sms);
    return gp_cuda_own(ctx, machine, GP_CUDA_CONTEXT, context) ? machine : NULL;
}

static bool open_job(gp_ctx *ctx, gp_gpu *gpu, const gp_session_spec *spec, plain_job *job)
{
    job->machine = spec->sharing == GP_SHARE_TIME_SLICED ? open_context(ctx, gpu) : &gpu->primary;
    if (!job->machine)
        return false;
    gp_machine *machine = &job->machine->machine;
    job->code = (gp_code){.kernel = job->spec.kernel, .arguments = &job->buffers.arguments};
    for (int i = 0; i < MOST_QUEUED; i++)
        if (!(job->events[i] = gp_cuda_event(ctx, job->machine)))
            return false;
    return (job->own_stream = machine->open_stream(ctx, machine, job->spec.urgent)) &&
           gp_cuda_load_code(ctx, job->machine, false, spec->shares_sms, &job->code) &&
           gp_buffers_open(ctx, machine, job->own_stream, &job->spec, &job->buffers);
}

gp_session *gp_plain_open(gp_ctx *ctx, gp_gpu *gpu, const gp_session_spec *spec)
{
    plain *self = GP_NEW(ctx, plain, 1);
    plain_job *jobs = GP_NEW(ctx, plain_job, spec->job_count);
    gp_job_facts *facts = GP_NEW(ctx, gp_job_facts, spec->job_count);
    gp_green_partition *partitions = GP_NEW(ctx, gp_green_partition, spec->job_count);
    if (!self || !jobs || !facts || !partitions)
        return NULL;
    for (int i = 0; i < spec->job_count; i++) {
        jobs[i].spec = spec->jobs[i];
        if (!open_job(ctx, gpu, spec, &jobs[i])) {
            gp_blame(ctx, &jobs[i].spec);
            return NULL;
        }
        facts[i] = gp_facts_of(&jobs[i].buffers, &jobs[i].code);
    }
    *self = (plain){
        .session = {facts, assign, start, submit, wait_until, progress, stop, check, read_buffer},
        .gpu = gpu,
        .jobs = jobs,
        .end = jobs + spec->job_count,
        .partitions = spec->sharing == GP_SHARE_GREEN ? partitions : NULL,
        .run = gp_ctx_open(&self->run_error),
        .hang_seconds = gp_hang_seconds(spec),
    };
    return gp_defer(ctx, close_session, self) ? &self->session : NULL;
}
