/* Checks of pinned sessions, from the simplest up, so that the first failure says the most. */
#include "kernels/probe/probes.h"
#include "kernels/suite/suite.h"
#include "models/core/number.h"
#include "src/executor/selftest/trial.h"

#include <stdlib.h>

#define MOVES 12
#define MOVE_SECONDS 0.004
#define LAUNCHES 21
#define DUTY 0.25
#define DUTY_TRIES 4
#define QUOTA_SECONDS 0.1
/* A wrong carveout costs every SM at least one of its few blocks; a launch's bad luck, far less. */
#define MOST_UNFILLED_PART 0.1

static const gp_share plain_share;

static int sm_count(const gp_trial *trial)
{
    return trial->backend->device->sm_count;
}

static bool open_jobs(gp_trial *trial, int count)
{
    return gp_trial_open(trial, (gp_session_spec){.job_count = count});
}

static bool all_sms(gp_trial *trial)
{
    double rate;
    return open_jobs(trial, 1) && gp_trial_give(trial, 0, 0, sm_count(trial), 1, plain_share) &&
           gp_trial_measure(trial, 1, &rate) &&
           gp_trial_note(trial, "%llu blocks, each once, on %d of %d SMs, %d at a time on each",
                         trial->proofs->blocks, trial->proofs->sms.count, sm_count(trial),
                         trial->session->facts->blocks_per_sm);
}

static bool one_sm(gp_trial *trial)
{
    int last = sm_count(trial) - 1, id = trial->backend->device->sms[last].id;
    double rate;
    return open_jobs(trial, 1) && gp_trial_give(trial, 0, last, last + 1, 1, plain_share) &&
           gp_trial_measure(trial, 1, &rate) &&
           GP_EXPECT(trial, trial->proofs->sms.count == 1 && trial->proofs->sms.ids[0] == id,
                     "blocks ran on %d SMs, and not just on SM %d", trial->proofs->sms.count, id) &&
           gp_trial_note(trial, "%llu blocks, all on SM %d", trial->proofs->blocks, id);
}

/* The last job is admitted to a full device, so its spare blocks must drain through its own SMs. */
static bool jobs_together(gp_trial *trial)
{
    int count = gp_min(sm_count(trial), GP_TRIAL_JOBS);
    double rates[GP_TRIAL_JOBS];
    if (!open_jobs(trial, count))
        return false;
    for (int job = 0; job < count; job++)
        if (!gp_trial_give(trial, job, job, sm_count(trial), count, plain_share))
            return false;
    if (!gp_trial_measure(trial, count, rates))
        return false;
    qsort(rates, count, sizeof *rates, gp_compare_doubles);
    return gp_trial_note(trial,
                         "%d equal jobs on interleaved SMs; the slowest at %.2f of the fastest",
                         count, rates[0] / rates[count - 1]);
}

static bool is_mostly_resident(gp_trial *trial, int job)
{
    int slots = trial->proofs[job].sms.count * trial->session->facts[job].blocks_per_sm;
    int unfilled = trial->proofs[job].unfilled_slots;
    return GP_EXPECT(trial, unfilled <= MOST_UNFILLED_PART * slots,
                     "%d of job %d's %d block slots stayed empty", unfilled, job + 1, slots);
}

/* The two SMs of a TPC get kernels that want shared memory and cache divided differently. */
static bool alternate_sms(gp_trial *trial, const gp_kernel *first, const gp_kernel *second)
{
    const gp_launch_spec jobs[] = {{.kernel = first}, {.kernel = second}};
    double rates[2];
    if (sm_count(trial) < 2)
        return gp_trial_skip(trial, "needs two SMs");
    return gp_trial_open(trial, (gp_session_spec){.jobs = jobs, .job_count = 2}) &&
           gp_trial_give(trial, 0, 0, sm_count(trial), 2, plain_share) &&
           gp_trial_give(trial, 1, 1, sm_count(trial), 2, plain_share) &&
           gp_trial_measure(trial, 2, rates) && is_mostly_resident(trial, 0) &&
           is_mostly_resident(trial, 1) &&
           gp_trial_note(trial, "blocks with %d and %d bytes of shared memory on alternate SMs",
                         trial->session->facts[0].shared_bytes,
                         trial->session->facts[1].shared_bytes);
}

static bool unlike_neighbours(gp_trial *trial)
{
    return alternate_sms(trial, &gp_hgemm_kernel, &gp_relay_probe);
}

/* If a TPC has one carveout, the kernel that wants none of it locks out the one that comes later.
 */
static bool tpc_neighbours(gp_trial *trial)
{
    return alternate_sms(trial, &gp_stream_probe, &gp_hgemm_kernel);
}

/* Up to `most` SMs, taken from the GPCs `first` to before `end` in turn. */
static bool sms_of_gpcs(gp_ctx *ctx, const gp_device *device, int first, int end, int most,
                        gp_idset *sms)
{
    int *ids = GP_NEW(ctx, int, device->sm_count), *rank = GP_NEW(ctx, int, device->sm_count);
    int *sizes = GP_NEW(ctx, int, end), count = 0;
    if (!ids || !rank || !sizes)
        return false;
    for (int i = 0; i < device->sm_count; i++) {
        int gpc = device->sms[i].gpc;
        rank[i] = gpc >= first && gpc < end ? sizes[gpc]++ : -1;
    }
    for (int turn = 0; turn < most; turn++)
        for (int i = 0; i < device->sm_count && count < most; i++)
            if (rank[i] == turn)
                ids[count++] = device->sms[i].id;
    return gp_idset_make(ctx, ids, count, sms);
}

static bool measure_on(gp_trial *trial, gp_idset sms, double *rate)
{
    return trial->session->assign(trial->ctx, trial->session, 0, &(gp_share){.sms = sms}) &&
           gp_trial_measure(trial, 1, rate);
}

/* A GPC's path to L2 may carry less than its SMs can ask for. */
static bool gpc_bandwidth(gp_trial *trial)
{
    const gp_device *device = trial->backend->probe(trial->ctx, trial->backend);
    const gp_launch_spec job = {.kernel = &gp_stream_probe};
    gp_idset packed = {0}, spread;
    double packed_rate, spread_rate;
    int gpcs = 0;
    if (!device)
        return false;
    for (int i = 0; i < device->sm_count; i++)
        gpcs = gp_max(gpcs, device->sms[i].gpc + 1);
    if (gpcs < 2)
        return gp_trial_skip(trial, "needs two known GPCs");
    for (int gpc = 0; gpc < gpcs; gpc++) {
        gp_idset members;
        if (!sms_of_gpcs(trial->ctx, device, gpc, gpc + 1, device->sm_count, &members))
            return false;
        if (members.count > packed.count)
            packed = members;
    }
    return sms_of_gpcs(trial->ctx, device, 0, gpcs, packed.count, &spread) &&
           gp_trial_open(trial, (gp_session_spec){.jobs = &job, .job_count = 1}) &&
           measure_on(trial, packed, &packed_rate) && measure_on(trial, spread, &spread_rate) &&
           gp_trial_note(trial,
                         "%d SMs of one GPC stream at %.3f of the rate of as many from %d GPCs",
                         packed.count, packed_rate / spread_rate, gp_min(gpcs, packed.count));
}

/* The boundary jumps about, and every third time the jobs change sides. */
static bool moving_sms(gp_trial *trial)
{
    int sms = sm_count(trial);
    double rates[2];
    if (sms < 2)
        return gp_trial_skip(trial, "needs two SMs");
    if (!open_jobs(trial, 2))
        return false;
    for (int move = 0; move <= MOVES; move++) {
        int boundary = 1 + move * 37 % (sms - 1), low = move / 3 % 2;
        if (!gp_trial_give(trial, low, 0, boundary, 1, plain_share) ||
            !gp_trial_give(trial, !low, boundary, sms, 1, plain_share) ||
            (!move && !trial->session->start(trial->ctx, trial->session)) ||
            !gp_trial_rates(trial, MOVE_SECONDS, 2, rates))
            return gp_fail_within(trial->ctx, "after %d moves", move);
    }
    return gp_trial_finish(trial) &&
           gp_trial_note(trial, "%d moves in mid-run; none of %llu blocks lost or repeated", MOVES,
                         trial->proofs[0].blocks + trial->proofs[1].blocks);
}

static bool shared_sms(gp_trial *trial)
{
    double rates[2];
    if (!gp_trial_open(trial, (gp_session_spec){.job_count = 2, .shares_sms = true}))
        return false;
    if (gp_trial_is_on(trial, "cuda") && trial->session->facts->blocks_per_sm < 2)
        return gp_trial_skip(trial, "an SM holds only one block");
    gp_share half = {.blocks_per_sm = gp_max(trial->session->facts->blocks_per_sm / 2, 1)};
    return gp_trial_give(trial, 0, 0, sm_count(trial), 1, half) &&
           gp_trial_give(trial, 1, 0, sm_count(trial), 1, half) &&
           gp_trial_measure(trial, 2, rates) &&
           gp_trial_note(trial, "two jobs on every SM, %d blocks of each; rates in a ratio of %.2f",
                         half.blocks_per_sm, rates[0] / rates[1]);
}

static bool single_launches(gp_trial *trial)
{
    int sms = sm_count(trial), own = gp_max(sms / 4, 1), items = 0;
    const gp_launch_spec jobs[] = {{.on_demand = true, .batch = 3, .size = 64 * own}, {0}};
    double seconds[LAUNCHES];
    if (!gp_trial_open(trial, (gp_session_spec){.jobs = jobs, .job_count = 2}) ||
        !gp_trial_give(trial, 0, 0, own, 1, plain_share) ||
        !gp_trial_give(trial, 1, own, sms, 1, plain_share) ||
        !trial->session->start(trial->ctx, trial->session))
        return false;
    for (int i = 0; i < LAUNCHES; i++) {
        items += 1 + i % 3;
        if (!gp_trial_launch(trial, 1 + i % 3, &seconds[i]))
            return gp_fail_within(trial->ctx, "launch %d", i + 1);
    }
    const gp_shape *shape = &trial->session->facts->shape;
    gp_u64 blocks = (gp_u64)items * shape->blocks * shape->steps;
    return gp_trial_finish(trial) &&
           GP_EXPECT(trial, trial->proofs->blocks == blocks, "%llu blocks ran, of %llu",
                     trial->proofs->blocks, blocks) &&
           gp_trial_note(trial, "%d batches of 1 to 3 beside a busy job; median %.0f us", LAUNCHES,
                         1e6 * gp_median(seconds, LAUNCHES));
}

/* Other programs can slow either measurement, so one clear result in a few is enough. */
static bool duty_cycle(gp_trial *trial)
{
    double duty = DUTY, full = 0, slowed = 0;
    if (!open_jobs(trial, 1))
        return false;
    for (int attempt = 0; attempt < DUTY_TRIES; attempt++) {
        if (!gp_trial_give(trial, 0, 0, 1, 1, plain_share) || !gp_trial_measure(trial, 1, &full) ||
            !gp_trial_give(trial, 0, 0, 1, 1, (gp_share){.duty = &duty}) ||
            !gp_trial_measure(trial, 1, &slowed))
            return false;
        if (slowed < 3 * DUTY * full)
            return gp_trial_note(trial, "an SM at work for %.2f of the time gave %.2f of its rate",
                                 DUTY, slowed / full);
    }
    return gp_fail(trial->ctx, GP_CHECK_FAILED,
                   "an SM at work for %.2f of the time gave %.2f of its rate", DUTY, slowed / full);
}

static bool quota(gp_trial *trial)
{
    gp_session *session;
    gp_progress progress;
    double full, rate, now;
    if (!open_jobs(trial, 1) || !gp_trial_give(trial, 0, 0, sm_count(trial), 1, plain_share) ||
        !gp_trial_measure(trial, 1, &full))
        return false;
    session = trial->session;
    double allowed = full / 10, began = trial->backend->now(trial->backend);
    if (!gp_trial_give(trial, 0, 0, sm_count(trial), 1, (gp_share){.quota = allowed}) ||
        !session->start(trial->ctx, session) || !gp_trial_rates(trial, QUOTA_SECONDS, 1, &rate) ||
        !session->progress(trial->ctx, session, &progress, &now))
        return false;
    /* Every worker may be one ticket ahead. */
    double most = 1.1 * allowed * (now - began) + 1;
    return GP_EXPECT(trial, progress.items <= most, "%.4g items ran, and the quota allows %.4g",
                     progress.items, most) &&
           gp_trial_finish(trial) &&
           gp_trial_note(trial, "ran at %.2f of its quota", rate / allowed);
}

static bool closing_early(gp_trial *trial)
{
    gp_trial inner = *trial;
    GP_SCRATCH(scratch, trial->ctx->error);
    double rate;
    inner.ctx = &scratch;
    if (!open_jobs(&inner, 1) || !gp_trial_give(&inner, 0, 0, sm_count(trial), 1, plain_share) ||
        !inner.session->start(&scratch, inner.session) || !gp_trial_rates(&inner, 0, 1, &rate))
        return false;
    gp_ctx_close(&scratch);
    return all_sms(trial) && gp_trial_note(trial, "a run cut short leaves the device free");
}

const gp_check gp_pinning_checks[] = {
    {GP_PINNING_CHECK, all_sms},
    {"pin-one-sm", one_sm},
    {"jobs-together", jobs_together, GP_PINNING_CHECK},
    {"unlike-neighbours", unlike_neighbours, GP_PINNING_CHECK},
    {"tpc-neighbours", tpc_neighbours, GP_PINNING_CHECK},
    {"gpc-bandwidth", gpc_bandwidth, GP_PINNING_CHECK},
    {"moving-sms", moving_sms, GP_PINNING_CHECK},
    {"shared-sms", shared_sms, GP_PINNING_CHECK},
    {"single-launches", single_launches, GP_PINNING_CHECK},
    {"duty-cycle", duty_cycle, GP_PINNING_CHECK},
    {"quota", quota, GP_PINNING_CHECK},
    {"closing-early", closing_early, GP_PINNING_CHECK},
    {0},
};
