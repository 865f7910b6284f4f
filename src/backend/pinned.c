/* A session of persistent blocks on named SMs, for any machine. */
#include "models/core/number.h"
#include "src/backend/pinned_job.h"

/* With nothing to do but notice a hang; and while slots are empty, about a copy's time. */
#define CALM_POLL_SECONDS 0.02
#define BUSY_POLL_SECONDS 10e-6

typedef struct {
    gp_session session;
    gp_machine *machine;
    gp_sharing sharing;
    gp_pinned_job *jobs, *end;
    int *wanted_sms; /* of each job, where the session chooses which */
    double hang_seconds, observed_at;
    bool started;
} pinned;

static bool blame(gp_ctx *ctx, const gp_pinned_job *job)
{
    return gp_blame(ctx, &job->spec);
}

static bool assign(gp_ctx *ctx, gp_session *session, int index, const gp_share *share)
{
    pinned *self = (pinned *)session;
    gp_pinned_job *job = &self->jobs[index];
    self->wanted_sms[index] = share->sms.count;
    if (self->sharing != GP_SHARE_PINNED)
        return true;
    return (gp_job_keep_share(ctx, job, share) &&
            (!self->started || gp_job_send_control(ctx, job, true, false))) ||
           blame(ctx, job);
}

/* On a machine that has only pinning, other ways to share are ways to choose the SMs. */
static bool choose_sms(gp_ctx *ctx, pinned *self)
{
    gp_idset all = self->machine->sms;
    for (int i = 0, used = 0; self->jobs + i < self->end; used += self->wanted_sms[i++]) {
        gp_share share = {.sms = all};
        if (self->sharing == GP_SHARE_GREEN) {
            if (used + self->wanted_sms[i] > all.count)
                return gp_fail(ctx, GP_BAD_INPUT, "the partitions need more than the %d SMs here",
                               all.count);
            share.sms = (gp_idset){all.ids + used, self->wanted_sms[i]};
        }
        if (!gp_job_keep_share(ctx, &self->jobs[i], &share))
            return false;
    }
    return true;
}

static bool supervise(gp_ctx *ctx, pinned *self, bool *ended)
{
    self->observed_at = gp_now();
    for (gp_pinned_job *job = self->jobs; job < self->end; job++)
        if (job->running && !gp_persistent_observe(ctx, &job->launch))
            return blame(ctx, job);
    for (gp_pinned_job *job = self->jobs; job < self->end; job++) {
        if (!job->running)
            continue;
        if (gp_job_conclude(job, self->observed_at))
            *ended = true;
        else if (!gp_job_refill(ctx, job, self->jobs, self->end) ||
                 !gp_job_check_progress(ctx, job, self->hang_seconds))
            return blame(ctx, job);
    }
    return true;
}

/* Polling a stream is cheap, so it tells when the counters are worth copying. */
static bool poll_streams(gp_ctx *ctx, pinned *self, double *next_observation, bool *watchful)
{
    *next_observation = self->observed_at + CALM_POLL_SECONDS;
    *watchful = false;
    for (gp_pinned_job *job = self->jobs; job < self->end; job++) {
        if (!job->running)
            continue;
        bool was_alive = gp_persistent_is_alive(&job->launch);
        *watchful |= job->may_need_refill;
        if (job->may_need_refill || (!was_alive && gp_job_has_sms(job)))
            *next_observation = fmin(*next_observation, self->observed_at + BUSY_POLL_SECONDS);
        if (!was_alive || !(job->spec.on_demand || job->launch.sent->control.finish))
            continue;
        *watchful = true;
        if (!gp_persistent_poll(ctx, &job->launch))
            return blame(ctx, job);
        if (!gp_persistent_is_alive(&job->launch))
            *next_observation = 0;
    }
    return true;
}

static bool wait_until(gp_ctx *ctx, gp_session *session, double until)
{
    pinned *self = (pinned *)session;
    for (;;) {
        double next_observation;
        bool watchful, ended = false;
        if (!poll_streams(ctx, self, &next_observation, &watchful))
            return false;
        double now = gp_now();
        if (now >= next_observation && !supervise(ctx, self, &ended))
            return false;
        if (ended || now >= until)
            return true;
        if (now < next_observation)
            self->machine->sleep(self->machine, fmin(until, next_observation) - now, watchful);
    }
}

/* Returns when every block of the job's launches has arrived and the surplus ones have left. */
static bool admit(gp_ctx *ctx, pinned *self, gp_pinned_job *job)
{
    if (!gp_job_begin(ctx, job, (gp_submission){.batch = job->buffers.batch}))
        return false;
    while (job->may_need_refill) {
        gp_sleep(BUSY_POLL_SECONDS);
        if (!gp_persistent_observe(ctx, &job->launch) ||
            !gp_job_refill(ctx, job, self->jobs, self->end) ||
            !gp_job_check_progress(ctx, job, self->hang_seconds))
            return false;
    }
    return true;
}

static bool start(gp_ctx *ctx, gp_session *session)
{
    pinned *self = (pinned *)session;
    if (self->sharing != GP_SHARE_PINNED && !choose_sms(ctx, self))
        return false;
    self->started = true;
    for (gp_pinned_job *job = self->jobs; job < self->end; job++) {
        job->finished = (gp_progress){0};
        job->unfilled_slots = 0;
        if (!gp_audit_clear(ctx, &job->audit))
            return blame(ctx, job);
    }
    for (gp_pinned_job *job = self->jobs; job < self->end; job++)
        if (!job->spec.on_demand && !admit(ctx, self, job))
            return blame(ctx, job);
    for (gp_pinned_job *job = self->jobs; job < self->end; job++) {
        job->moved_at = gp_now();
        if (!gp_job_send_control(ctx, job, true, false))
            return blame(ctx, job);
    }
    return true;
}

static bool submit(gp_ctx *ctx, gp_session *session, int index, gp_submission work)
{
    pinned *self = (pinned *)session;
    gp_pinned_job *job = &self->jobs[index];
    if (!self->started || !job->spec.on_demand || job->running)
        return gp_fail(ctx, GP_BAD_INPUT, "job \"%s\" is not ready for a launch", job->spec.name);
    return gp_job_begin(ctx, job, work) || blame(ctx, job);
}

static bool progress(gp_ctx *ctx, gp_session *session, gp_progress *jobs, double *at)
{
    pinned *self = (pinned *)session;
    double began = gp_now();
    for (gp_pinned_job *job = self->jobs; job < self->end; job++, jobs++) {
        if (job->running && !job->spec.on_demand && !gp_persistent_observe(ctx, &job->launch))
            return blame(ctx, job);
        *jobs = job->finished;
        jobs->items = gp_job_items(job);
        jobs->busy = job->running && job->spec.on_demand;
    }
    *at = (began + gp_now()) / 2;
    return true;
}

static bool stop(gp_ctx *ctx, gp_session *session, gp_proof *proofs)
{
    pinned *self = (pinned *)session;
    for (gp_pinned_job *job = self->jobs; job < self->end; job++) {
        job->running &= job->share.sms.count > 0;
        if (job->running && !gp_job_send_control(ctx, job, true, true))
            return blame(ctx, job);
    }
    for (gp_pinned_job *job = self->jobs; job < self->end; job++)
        while (job->running)
            if (!wait_until(ctx, session, INFINITY))
                return false;
    self->started = false;
    for (gp_pinned_job *job = self->jobs; job < self->end; job++) {
        if (!gp_audit_verify(ctx, &job->audit, proofs))
            return blame(ctx, job);
        if (proofs)
            proofs++->unfilled_slots = job->unfilled_slots;
    }
    return true;
}

static bool check(gp_ctx *ctx, gp_session *session, int index)
{
    const gp_pinned_job *job = &((pinned *)session)->jobs[index];
    return gp_buffers_check(ctx, &job->buffers) || blame(ctx, job);
}

static bool read_buffer(gp_ctx *ctx, gp_session *session, int index, int buffer, void *bytes)
{
    const gp_pinned_job *job = &((pinned *)session)->jobs[index];
    return gp_buffers_read(ctx, &job->buffers, buffer, bytes) || blame(ctx, job);
}

static void close_session(void *session)
{
    pinned *self = session;
    gp_error ignored;
    GP_SCRATCH(ctx, &ignored);
    for (gp_pinned_job *job = self->jobs; job < self->end; job++)
        gp_persistent_abandon(&ctx, &job->launch);
    double deadline = gp_now() + fmin(GP_ABANDON_SECONDS, self->hang_seconds);
    for (gp_pinned_job *job = self->jobs; job < self->end; job++) {
        while (gp_persistent_is_alive(&job->launch) && gp_now() < deadline) {
            gp_sleep(BUSY_POLL_SECONDS);
            gp_persistent_poll(&ctx, &job->launch);
        }
        self->machine->hung |= gp_persistent_is_alive(&job->launch);
    }
}

gp_session *gp_pinned_open(gp_ctx *ctx, gp_machine *machine, const gp_session_spec *spec)
{
    pinned *self = GP_NEW(ctx, pinned, 1);
    gp_pinned_job *jobs = GP_NEW(ctx, gp_pinned_job, spec->job_count);
    gp_job_facts *facts = GP_NEW(ctx, gp_job_facts, spec->job_count);
    int *wanted_sms = GP_NEW(ctx, int, spec->job_count);
    if (!self || !jobs || !facts || !wanted_sms)
        return NULL;
    gp_stream *copies = machine->open_stream(ctx, machine, true);
    if (!copies)
        return NULL;
    for (int i = 0; i < spec->job_count; i++) {
        jobs[i].spec = spec->jobs[i];
        if (!gp_job_open(ctx, machine, copies, spec->shares_sms, &jobs[i])) {
            blame(ctx, &jobs[i]);
            return NULL;
        }
        facts[i] = gp_facts_of(&jobs[i].buffers, &jobs[i].code);
    }
    *self = (pinned){
        .session = {facts, assign, start, submit, wait_until, progress, stop, check, read_buffer},
        .machine = machine,
        .sharing = spec->sharing,
        .jobs = jobs,
        .end = jobs + spec->job_count,
        .wanted_sms = wanted_sms,
        .hang_seconds = gp_hang_seconds(spec),
    };
    return gp_defer(ctx, close_session, self) ? &self->session : NULL;
}
