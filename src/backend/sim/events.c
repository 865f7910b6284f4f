/* The event loop. Speeds hold still between events: a pass ends or is submitted, a quota runs out,
 * an SM changes hands or a clock is set. */
#include "models/core/number.h"
#include "src/backend/sim/session.h"

#include <string.h>

/* Assumed: a context switch of 25 us in each time slice of 2 ms. */
#define SWITCHING_LOSS 0.0125

/* Each context has the whole device in its turn. */
static double time_slice(gp_sim_session *self, int working, int slot)
{
    double watts = 0;
    for (int j = 0; j < self->job_count; j++) {
        gp_sim_chip alone = self->chip;
        alone.jobs += j;
        alone.job_count = 1;
        watts += gp_sim_find_speeds(&alone) / working;
        self->jobs[j].seconds[slot] = alone.jobs->seconds * working * (1 + SWITCHING_LOSS);
    }
    return watts;
}

static void divide_residency(gp_sim_session *self, int parts)
{
    for (int j = 0; j < self->job_count; j++)
        self->chip.jobs[j].most_resident = gp_max(1, self->jobs[j].occupancy / parts);
}

static bool shuts_a_job_out(const gp_sim_session *self)
{
    for (int j = 0; j < self->job_count; j++)
        if (self->chip.jobs[j].blocks > 0 && isinf(self->chip.jobs[j].seconds))
            return true;
    return false;
}

static double find_speeds(gp_sim_session *self, int slot)
{
    int working = 0;
    for (int j = 0; j < self->job_count; j++)
        working += self->chip.jobs[j].blocks > 0;
    if (self->sharing == GP_SHARE_TIME_SLICED && working > 1)
        return time_slice(self, working, slot);
    if (self->sharing == GP_SHARE_STREAMS)
        divide_residency(self, gp_max(working, 1));

    double watts = gp_sim_find_speeds(&self->chip);
    /* Plain blocks end and leave room, so streams whose blocks cannot meet on an SM take turns. */
    if (self->sharing == GP_SHARE_STREAMS && shuts_a_job_out(self)) {
        divide_residency(self, 1);
        return time_slice(self, working, slot);
    }
    for (int j = 0; j < self->job_count; j++) {
        const gp_sim_running_job *running = &self->chip.jobs[j];
        self->jobs[j].seconds[slot] = running->seconds;
        int unfilled = gp_min(self->jobs[j].block_slots, running->blocks);
        for (int i = 0; i < running->placement_count; i++) {
            self->jobs[j].used[running->placement_sms[i]] |= running->placements[i].blocks > 0;
            unfilled -= running->placements[i].slots;
        }
        self->jobs[j].unfilled_slots = gp_max(self->jobs[j].unfilled_slots, unfilled);
    }
    return watts;
}

static uint64_t mix_real(uint64_t hash, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return gp_hash_mix(hash, bits ^ bits >> 32);
}

void gp_sim_note_share(gp_sim_session *self, int job)
{
    const gp_sim_running_job *running = &self->chip.jobs[job];
    uint64_t hash = mix_real(running->most_resident, self->jobs[job].share.quota);
    for (int sm = 0; sm < self->chip.device->sm_count; sm++)
        hash = mix_real(hash + 1, running->duty[sm]);
    self->jobs[job].share_hash = hash;
}

/* Differs whenever an SM has changed hands or clock. */
static uint64_t layout_of(const gp_sim_session *self)
{
    uint64_t layout = gp_hash_mix(self->starts + 1, (uint64_t)self->sim->clock_changes << 32);
    for (int j = 0; j < self->job_count; j++)
        layout = gp_hash_mix(layout, self->jobs[j].share_hash);
    return layout;
}

static bool time_task_graphs(gp_ctx *ctx, gp_sim_session *self)
{
    if (self->timed_layout == layout_of(self))
        return true;
    self->timed_layout = layout_of(self);
    for (int j = 0; j < self->job_count; j++) {
        gp_sim_job *job = &self->jobs[j];
        const gp_kernel *kernel = job->spec.kernel;
        const double *duty = self->chip.jobs[j].duty;
        double mhz[GP_MAX_SMS];
        int sms = 0;
        for (int sm = 0; sm < self->chip.device->sm_count && kernel->simulate; sm++)
            if (duty[sm] > 0)
                mhz[sms++] = self->chip.mhz[sm] * duty[sm];
        if (sms > 0 && !kernel->simulate(ctx, kernel, mhz, sms, &job->item_seconds))
            return false;
    }
    return true;
}

/* The slot of the cache that holds the speeds for the present shares, clocks and passes. */
static int current_state(gp_sim_session *self)
{
    uint64_t state = layout_of(self);
    for (int j = 0; j < self->job_count; j++) {
        const gp_sim_job *job = &self->jobs[j];
        gp_sim_running_job *running = &self->chip.jobs[j];
        bool held_back = job->share.quota > 0 && job->credit <= 0;
        running->least_seconds = fmax(held_back ? job->pass_items / job->share.quota : 0,
                                      running->overhead + job->pass_items * job->item_seconds);
        state = gp_hash_mix(state, (uint64_t)running->blocks << 1 | held_back);
    }
    int slot = (int)(state % GP_SIM_STATES);
    if (self->states[slot] != state) {
        self->states[slot] = state;
        self->watts[slot] = find_speeds(self, slot);
    }
    return slot;
}

/* Seconds until the job's speed may change by itself. */
static double next_event(const gp_sim_job *job, double pass_seconds)
{
    double over_quota = job->pass_items / pass_seconds - job->share.quota;
    double credit_lasts = job->credit > 0 && over_quota > 0 ? job->credit / over_quota : INFINITY;
    bool rests_after = job->spec.on_demand;
    return rests_after ? fmin(credit_lasts, (1 - job->pass_done) * pass_seconds) : credit_lasts;
}

/* True if a submitted pass has ended. */
static bool advance_job(gp_sim_session *self, int j, double seconds, double pass_seconds)
{
    const double slack = 1e-9;
    gp_sim_job *job = &self->jobs[j];
    gp_sim_running_job *running = &self->chip.jobs[j];
    double passes = seconds / pass_seconds;
    job->credit = fmin(job->credit + job->share.quota * seconds - passes * job->pass_items,
                       job->share.quota * job->share.carry_over);
    if (job->credit < slack)
        job->credit = 0;

    double ended = floor(job->pass_done + passes + slack);
    job->pass_done = fmax(0, job->pass_done + passes - ended);
    job->items += ended * job->pass_items;
    job->blocks += (gp_u64)ended * running->blocks * running->steps;
    if (ended == 0)
        return false;
    if (!job->spec.on_demand) {
        job->finished_at = self->sim->now - job->pass_done * pass_seconds;
        return false;
    }
    job->launches++;
    job->finished_at = self->sim->now;
    job->pass_done = 0;
    running->blocks = 0;
    return true;
}

bool gp_sim_wait(gp_ctx *ctx, gp_session *session, double until)
{
    gp_sim_session *self = (gp_sim_session *)session;
    gp_sim *sim = self->sim;
    if (!time_task_graphs(ctx, self))
        return false;
    for (bool pass_ended = false; sim->now < until && !pass_ended;) {
        int slot = current_state(self);
        double seconds = until - sim->now;
        for (int j = 0; j < self->job_count; j++)
            seconds = fmin(seconds, next_event(&self->jobs[j], self->jobs[j].seconds[slot]));
        if (isinf(seconds))
            return gp_fail(ctx, GP_SYSTEM_FAILED, "no submitted work can end");
        sim->now = seconds < until - sim->now ? sim->now + seconds : until;
        sim->joules += seconds * self->watts[slot];
        for (int j = 0; j < self->job_count; j++) {
            gp_sim_job *job = &self->jobs[j];
            bool shut_out = self->chip.jobs[j].blocks > 0 && job->share.sms.count > 0 &&
                            isinf(job->seconds[slot]);
            job->stalled = shut_out ? job->stalled + seconds : 0;
            if (job->stalled > self->hang_seconds)
                return gp_fail(ctx, GP_SYSTEM_FAILED,
                               "job %s has hung: its SMs have no room for it", job->spec.name);
            pass_ended |= advance_job(self, j, seconds, job->seconds[slot]);
        }
    }
    return true;
}

void gp_sim_drain(gp_sim_session *self)
{
    int slot = current_state(self);
    double longest = 0;
    for (int j = 0; j < self->job_count; j++) {
        gp_sim_job *job = &self->jobs[j];
        if (isfinite(job->seconds[slot])) {
            double left = (1 - job->pass_done) * job->seconds[slot];
            longest = fmax(longest, left);
            advance_job(self, j, left, job->seconds[slot]);
            job->finished_at = self->sim->now + left;
        }
        self->chip.jobs[j].blocks = 0;
    }
    self->sim->now += longest;
    self->sim->joules = 0;
}
