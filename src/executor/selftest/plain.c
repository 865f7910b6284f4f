/* Checks of the device's description, of plain launches and of the built-in kernels. */
#include "models/core/number.h"
#include "src/executor/selftest/trial.h"

#define SLOWEST_MHZ 50
#define FASTEST_MHZ 20000

static bool probe(gp_trial *trial)
{
    const gp_device *device = trial->backend->probe(trial->ctx, trial->backend);
    double low = INFINITY, high = 0;
    int gpcs = 0, unplaced = 0;
    if (!device)
        return false;
    for (int i = 0; i < device->sm_count; i++) {
        low = fmin(low, device->sms[i].fmax_mhz);
        high = fmax(high, device->sms[i].fmax_mhz);
        gpcs = gp_max(gpcs, device->sms[i].gpc + 1);
        unplaced += device->sms[i].gpc < 0;
    }
    if (!GP_EXPECT(trial, low > SLOWEST_MHZ && high < FASTEST_MHZ,
                   "clocks of %g to %g MHz cannot be right", low, high))
        return false;
    if (!gpcs)
        return gp_trial_note(trial, "%d SMs at %.0f to %.0f MHz", device->sm_count, low, high);
    return gp_trial_note(trial, "%d SMs at %.1f to %.1f MHz, in %d GPCs, with %d in no known one",
                         device->sm_count, low, high, gpcs, unplaced);
}

static bool telemetry(gp_trial *trial)
{
    gp_telemetry reading = trial->backend->telemetry(trial->backend);
    if (isnan(reading.power_w))
        return gp_trial_skip(trial, "power cannot be read here");
    return GP_EXPECT(trial, reading.power_w >= 0, "the power is %g W", reading.power_w) &&
           gp_trial_note(trial, "%.0f W at %.0f MHz%s", reading.power_w, reading.sm_mhz,
                         reading.throttled ? ", throttled" : "");
}

static bool compare_two(gp_trial *trial, gp_sharing sharing, bool first_is_urgent)
{
    const gp_launch_spec jobs[] = {{.urgent = first_is_urgent}, {0}};
    double rates[2];
    /* An urgent job may rightly starve the other. */
    return gp_trial_open(trial,
                         (gp_session_spec){.sharing = sharing, .jobs = jobs, .job_count = 2}) &&
           gp_trial_measure(trial, first_is_urgent ? 1 : 2, rates) &&
           (first_is_urgent
                ? gp_trial_note(trial, "the urgent job ran %llu blocks, and the other %llu",
                                trial->proofs[0].blocks, trial->proofs[1].blocks)
                : gp_trial_note(trial, "two jobs at %.4g and %.4g items/s", rates[0], rates[1]));
}

static bool streams(gp_trial *trial)
{
    return compare_two(trial, GP_SHARE_STREAMS, false);
}

static bool priorities(gp_trial *trial)
{
    if (gp_trial_is_on(trial, "cpu"))
        return gp_trial_skip(trial, "threads are given no priorities");
    return compare_two(trial, GP_SHARE_STREAMS, true);
}

static bool time_slicing(gp_trial *trial)
{
    return compare_two(trial, GP_SHARE_TIME_SLICED, false);
}

static int green_budget(const gp_device *device)
{
    return device->green_sms ? device->green_sms : device->sm_count;
}

static bool lacks_green(gp_trial *trial, int partitions)
{
    const gp_device *device = trial->backend->device;
    if (!device->green_min_sms)
        return gp_trial_skip(trial, "this device or driver has no green contexts");
    return green_budget(device) < partitions * device->green_min_sms &&
           gp_trial_skip(trial, "needs more SMs");
}

static bool green_partitions(gp_trial *trial)
{
    const gp_device *device = trial->backend->device;
    if (lacks_green(trial, 2))
        return true;
    int wanted[] = {1, green_budget(device) - device->green_min_sms};
    double rates[2];
    if (!gp_trial_open(trial, (gp_session_spec){.sharing = GP_SHARE_GREEN, .job_count = 2}) ||
        !gp_trial_give(trial, 0, 0, wanted[0], 1, (gp_share){0}) ||
        !gp_trial_give(trial, 1, 0, wanted[1], 1, (gp_share){0}) ||
        !gp_trial_measure(trial, 2, rates))
        return false;
    gp_idset first = trial->proofs[0].sms, second = trial->proofs[1].sms;
    for (int i = 0; i < first.count; i++)
        if (!GP_EXPECT(trial, !gp_idset_has(second, first.ids[i]), "both have SM %d", first.ids[i]))
            return false;
    return gp_trial_note(trial, "asked for %d and %d SMs, and got %d and %d with none in common",
                         wanted[0], wanted[1], first.count, second.count);
}

/* Partitions share hardware queues, so a graph's replay can stall behind a neighbour's work. */
static bool green_neighbours(gp_trial *trial)
{
    const gp_launch_spec jobs[] = {{.as_graph = true}, {0}};
    int size = trial->backend->device->green_min_sms;
    double alone, together[2];
    if (lacks_green(trial, 2))
        return true;
    return gp_trial_open(
               trial, (gp_session_spec){.sharing = GP_SHARE_GREEN, .jobs = jobs, .job_count = 2}) &&
           gp_trial_give(trial, 0, 0, size, 1, (gp_share){0}) &&
           gp_trial_measure(trial, 1, &alone) &&
           gp_trial_give(trial, 1, 0, green_budget(trial->backend->device) - size, 1,
                         (gp_share){0}) &&
           gp_trial_measure(trial, 2, together) &&
           gp_trial_note(trial, "a job%s has a slowdown of %.2f beside a busy one",
                         gp_trial_is_on(trial, "cuda") ? " that replays a graph" : "",
                         alone / together[0]);
}

/* The driver promises less of the SMs that fit in no group. */
static bool green_remainder(gp_trial *trial)
{
    const gp_device *device = trial->backend->device;
    int remainder = device->sm_count - green_budget(device);
    double rates[2];
    if (lacks_green(trial, 2))
        return true;
    if (!remainder)
        return gp_trial_skip(trial, "every SM is in a group");
    return gp_trial_open(trial, (gp_session_spec){.sharing = GP_SHARE_GREEN, .job_count = 2}) &&
           gp_trial_give(trial, 0, 0, device->green_min_sms, 1, (gp_share){0}) &&
           gp_trial_give(trial, 1, device->green_min_sms, device->sm_count, 1, (gp_share){0}) &&
           gp_trial_measure(trial, 2, rates) &&
           gp_trial_note(
               trial, "%d SMs, with the remainder of %d, ran at %.2f of a group's rate per SM",
               trial->proofs[1].sms.count, remainder,
               rates[1] / trial->proofs[1].sms.count / (rates[0] / trial->proofs[0].sms.count));
}

static bool green_whole_device(gp_trial *trial)
{
    int sms = trial->backend->device->sm_count;
    double rate;
    if (lacks_green(trial, 1))
        return true;
    return gp_trial_open(trial, (gp_session_spec){.sharing = GP_SHARE_GREEN, .job_count = 1}) &&
           gp_trial_give(trial, 0, 0, sms, 1, (gp_share){0}) && gp_trial_measure(trial, 1, &rate) &&
           gp_trial_note(trial, "one partition of all %d SMs", sms);
}

bool gp_check_kernel(gp_trial *trial)
{
    gp_job_facts plain_facts, facts;
    double plain, pinned;
    if (!gp_trial_kernel(trial, GP_SHARE_PINNED, &pinned, &facts))
        return false;
    if (!gp_trial_is_on(trial, "cuda"))
        return gp_trial_note(trial, "%.4g items/s", pinned);
    return gp_trial_kernel(trial, GP_SHARE_STREAMS, &plain, &plain_facts) &&
           gp_trial_note(trial, "%.4g items/s pinned, %.3f of plain; %d blocks an SM, against %d",
                         pinned, pinned / plain, facts.blocks_per_sm, plain_facts.blocks_per_sm);
}

const gp_check gp_plain_checks[] = {
    {"probe", probe},
    {"telemetry", telemetry},
    {"streams", streams},
    {"priorities", priorities},
    {"time-slicing", time_slicing},
    {"green-partitions", green_partitions},
    {"green-remainder", green_remainder},
    {"green-neighbours", green_neighbours, "green-partitions"},
    {"green-whole-device", green_whole_device},
    {0},
};
