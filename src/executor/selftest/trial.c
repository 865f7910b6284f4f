#include "src/executor/selftest/trial.h"

#include "kernels/probe/probes.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define WARM_UP_SECONDS 0.02
#define WINDOW_SECONDS 0.1
#define SMALL_WINDOW_SECONDS 0.02
#define STEP_SECONDS 0.002
#define PASS_POLL_SECONDS 50e-6 /* the error at each end of a window, and 0.05% of one */
#define STARVED_SECONDS 20

bool gp_trial_is_on(const gp_trial *trial, const char *backend)
{
    return strcmp(trial->backend->name, backend) == 0;
}

bool gp_trial_note(gp_trial *trial, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(trial->detail, sizeof trial->detail, format, arguments);
    va_end(arguments);
    return true;
}

bool gp_trial_skip(gp_trial *trial, const char *reason)
{
    trial->skipped = true;
    return gp_trial_note(trial, "%s", reason);
}

void gp_trial_enter(const gp_trial *trial, const char *stage)
{
    if (trial->stage)
        *trial->stage = stage;
}

bool gp_trial_open(gp_trial *trial, gp_session_spec spec)
{
    static const char *const names[GP_TRIAL_JOBS] = {"first", "second", "third", "fourth"};
    gp_launch_spec *jobs = GP_NEW(trial->ctx, gp_launch_spec, spec.job_count);
    if (!jobs)
        return false;
    for (int i = 0; i < spec.job_count; i++) {
        jobs[i] = spec.jobs ? spec.jobs[i] : (gp_launch_spec){0};
        jobs[i].name = names[i];
        jobs[i].kernel = jobs[i].kernel ? jobs[i].kernel : &gp_relay_probe;
        if (trial->small && !jobs[i].size)
            jobs[i].size = jobs[i].kernel->cpu_size;
    }
    gp_trial_enter(trial, "loading its kernels");
    spec.jobs = jobs;
    spec.hang_seconds = trial->hang_seconds;
    trial->job_count = spec.job_count;
    trial->session = trial->backend->open(trial->ctx, trial->backend, &spec);
    gp_trial_enter(trial, "starting its kernels");
    return trial->session != NULL;
}

bool gp_trial_give(gp_trial *trial, int job, int first, int end, int stride, gp_share share)
{
    const gp_device *device = trial->backend->device;
    share.sms = (gp_idset){GP_NEW(trial->ctx, int, device->sm_count), 0};
    if (!share.sms.ids)
        return false;
    for (int i = first; i < end; i += stride)
        share.sms.ids[share.sms.count++] = device->sms[i].id;
    return trial->session->assign(trial->ctx, trial->session, job, &share);
}

bool gp_trial_rates(gp_trial *trial, double seconds, int count, double *rates)
{
    gp_session *session = trial->session;
    gp_progress before[GP_TRIAL_JOBS], after[GP_TRIAL_JOBS];
    double began, now;
    gp_trial_enter(trial, "running its kernels");
    if (!session->progress(trial->ctx, session, before, &began))
        return false;
    for (double until = began + seconds;; until = now + STEP_SECONDS) {
        int waiting = -1;
        if (!session->wait(trial->ctx, session, until) ||
            !session->progress(trial->ctx, session, after, &now))
            return false;
        for (int job = 0; job < count; job++)
            if ((rates[job] = (after[job].items - before[job].items) / (now - began)) <= 0)
                waiting = job;
        if (waiting < 0)
            return true;
        if (now - began > STARVED_SECONDS)
            return gp_fail(trial->ctx, GP_CHECK_FAILED, "job %d of %d got no further in %d s",
                           waiting + 1, count, STARVED_SECONDS);
    }
}

bool gp_trial_launch(gp_trial *trial, int batch, double *seconds)
{
    gp_session *session = trial->session;
    gp_progress jobs[GP_TRIAL_JOBS] = {{.busy = true}};
    double began = trial->backend->now(trial->backend), now = began;
    if (!session->submit(trial->ctx, session, 0, (gp_submission){.batch = batch}))
        return false;
    while (jobs->busy)
        if (!GP_EXPECT(trial, now < began + STARVED_SECONDS, "a launch has not ended") ||
            !session->wait(trial->ctx, session, began + STARVED_SECONDS) ||
            !session->progress(trial->ctx, session, jobs, &now))
            return false;
    *seconds = jobs->finished_at - began;
    return true;
}

bool gp_trial_finish(gp_trial *trial)
{
    gp_session *session = trial->session;
    gp_trial_enter(trial, "stopping its kernels");
    if (!session->stop(trial->ctx, session, trial->proofs))
        return false;
    gp_trial_enter(trial, "checking their output");
    for (int job = 0; job < trial->job_count; job++)
        if (!session->check(trial->ctx, session, job))
            return false;
    return true;
}

typedef struct {
    double items, at;
} pass_end;

/* Runs until each of the first `count` jobs has ended the pass that it is in. */
static bool await_pass_ends(gp_trial *trial, int count, pass_end *ends)
{
    gp_session *session = trial->session;
    gp_progress before[GP_TRIAL_JOBS], after[GP_TRIAL_JOBS];
    bool ended[GP_TRIAL_JOBS] = {false};
    double began;
    if (!session->progress(trial->ctx, session, before, &began))
        return false;
    double now = began;
    for (int waiting = count; waiting;) {
        if (!GP_EXPECT(trial, now < began + STARVED_SECONDS, "%d of %d jobs ended no pass in %d s",
                       waiting, count, STARVED_SECONDS) ||
            !session->wait(trial->ctx, session, now + PASS_POLL_SECONDS) ||
            !session->progress(trial->ctx, session, after, &now))
            return false;
        for (int job = 0; job < count; job++) {
            if (ended[job] || floor(after[job].items) == floor(before[job].items))
                continue;
            ends[job] = (pass_end){after[job].items, now};
            ended[job] = true;
            waiting--;
        }
    }
    return true;
}

/* Long blocks end in waves, so a count of them is exact only at the end of a pass. */
bool gp_trial_measure(gp_trial *trial, int count, double *rates)
{
    double window = trial->small ? SMALL_WINDOW_SECONDS : WINDOW_SECONDS;
    pass_end first[GP_TRIAL_JOBS] = {0}, last[GP_TRIAL_JOBS] = {0};
    gp_trial_enter(trial, "starting its kernels");
    if (!trial->session->start(trial->ctx, trial->session) ||
        !gp_trial_rates(trial, WARM_UP_SECONDS, count, rates) ||
        !await_pass_ends(trial, count, first) || !gp_trial_rates(trial, window, count, rates) ||
        !await_pass_ends(trial, count, last))
        return false;
    for (int job = 0; job < count; job++)
        rates[job] = (last[job].items - first[job].items) / (last[job].at - first[job].at);
    return gp_trial_finish(trial);
}

bool gp_trial_kernel(const gp_trial *trial, gp_sharing sharing, double *rate, gp_job_facts *facts)
{
    gp_trial inner = *trial;
    GP_SCRATCH(scratch, trial->ctx->error);
    gp_launch_spec job = {.kernel = trial->kernel};
    inner.ctx = &scratch;
    if (!gp_trial_open(&inner,
                       (gp_session_spec){.sharing = sharing, .jobs = &job, .job_count = 1}) ||
        !gp_trial_give(&inner, 0, 0, trial->backend->device->sm_count, 1, (gp_share){0}) ||
        !gp_trial_measure(&inner, 1, rate))
        return gp_fail_within(trial->ctx, sharing == GP_SHARE_PINNED ? "pinned" : "plain");
    *facts = *inner.session->facts;
    return true;
}
