/* Divisible load scheduling where each device has its own link, by bisection on the makespan. */
#include "solver/split/divisible.h"

static double seconds_a_unit(const gp_split_device *device)
{
    return 1 / device->compute_rate + (device->transfer_rate ? 1 / device->transfer_rate : 0);
}

double gp_split_capacity(const gp_split_device *device, double time)
{
    double span = (device->deadline ? fmin(time, device->deadline) : time) - device->startup;
    double load = fmax(span, 0) / seconds_a_unit(device);
    return device->max_load ? fmin(load, device->max_load) : load;
}

void gp_split_time_device(gp_split_device *device, double start)
{
    device->start = device->sent = device->end = 0;
    if (!device->load)
        return;
    device->start = start;
    device->end = start + device->startup + device->load * seconds_a_unit(device);
    device->sent = start + device->startup +
                   (device->transfer_rate ? device->load / device->transfer_rate : 0);
}

/* With every deadline moved by `extension`. */
static double total_capacity(const gp_split *split, double time, double extension)
{
    double total = 0;
    for (int i = 0; i < split->device_count; i++) {
        gp_split_device device = split->devices[i];
        device.deadline += device.deadline ? extension : 0;
        total += gp_split_capacity(&device, time);
    }
    return total;
}

/* The least time, or the least extension of the deadlines, at which the devices hold `load`. */
static double least_that_holds(const gp_split *split, double load, bool extension)
{
    double low = 0, high = 1e150;
    for (;;) {
        double middle = (low + high) / 2;
        if (middle <= low || middle >= high)
            return high;
        double held = total_capacity(split, extension ? INFINITY : middle, extension ? middle : 0);
        if (held >= load)
            high = middle;
        else
            low = middle;
    }
}

static bool refuse(gp_ctx *ctx, const gp_split *split, double most)
{
    double ever = total_capacity(split, INFINITY, INFINITY);
    if (ever < split->load)
        return gp_fail(ctx, GP_INFEASIBLE,
                       "the devices' max-load comes to %.9g, short of the load of %.9g; lower the "
                       "load to %.9g",
                       ever, split->load, most);
    return gp_fail(ctx, GP_INFEASIBLE,
                   "the deadlines allow a load of %.9g, not %.9g; lower the load, or move every "
                   "deadline %.9g s later",
                   most, split->load, least_that_holds(split, split->load, true));
}

/* With a link each, the devices do not affect each other, so the least time that holds the load is
 * the exact answer. */
static void fill_own_links(gp_split *split, double load)
{
    double time = least_that_holds(split, load, false), held = total_capacity(split, time, 0);
    split->makespan = 0;
    for (int i = 0; i < split->device_count; i++) {
        gp_split_device *device = &split->devices[i];
        device->load = gp_split_capacity(device, time) * split->load / held;
        gp_split_time_device(device, 0);
        split->makespan = fmax(split->makespan, device->end);
    }
    split->lower_bound = split->makespan;
}

bool gp_split_solve(gp_ctx *ctx, gp_split *split, const gp_solve_options *options)
{
    double most = total_capacity(split, INFINITY, 0);
    bool fits = gp_at_least(most, split->load), shared = split->links == GP_SHARED_LINK;
    if (!fits && !shared)
        return refuse(ctx, split, most);
    fill_own_links(split, fmin(split->load, most));
    if (shared && !gp_split_share_link(ctx, split, options))
        return false;
    bool proven = gp_at_most(split->makespan * (1 - options->gap), split->lower_bound);
    split->status = proven ? GP_SPLIT_OPTIMAL : GP_SPLIT_FEASIBLE;
    return true;
}
