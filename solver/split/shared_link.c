/* Divisible load scheduling on a shared link, as a MILP. With start-up costs it is NP-hard. The
 * link has a turn for each device; a binary gives a device a turn, and a continuous column its load
 * in that turn, as a fraction of the most that it could take. Two good orders are solved first,
 * then all orders. */
#include "solver/split/divisible.h"

#include "solver/lp/milp.h"

#include <stdlib.h>

/* The MILP over all orders has a binary for each device and turn, so it is limited to keep the
 * default quick. A step of the dynamic programme is half the default gap. */
enum { MOST_DEVICES_IN_ANY_ORDER = 12, NODE_LIMIT = 4000, TIME_STEPS = 2048 };

typedef struct {
    int device;
    double most;       /* load */
    int taken, amount; /* columns */
    bool left_out;
} choice;

typedef struct {
    gp_ctx *ctx;
    gp_split *split;
    const gp_solve_options *options;
    double horizon;  /* no useful answer ends later; the model's unit of time */
    bool most_load;  /* fit what can be fitted, rather than all of the load soonest */
    choice *choices; /* for each turn in order, one or all of the devices */
    int choices_a_turn;
    double best; /* makespan or load; 0 until there is one */
    bool proven_none;
    bool chosen; /* the devices that are not left out are all taken */
} link_model;

/* Adds a turn, after the link is free at the column `free_at`, and gives the next such column. */
static int add_turn(const link_model *m, gp_milp *milp, choice *choices, int free_at, int makespan)
{
    int sent = gp_milp_column(milp, GP_CONTINUOUS, 0, 1, 0), one = gp_milp_row(milp, 0, 1);
    int sending = gp_milp_row(milp, 0, 0), ends = gp_milp_row(milp, -INFINITY, 0);
    int in_time = gp_milp_row(milp, -INFINITY, 1);
    gp_milp_add(milp, sending, sent, -1);
    gp_milp_add(milp, sending, free_at, 1);
    gp_milp_add(milp, ends, sent, 1);
    gp_milp_add(milp, ends, makespan, -1);
    gp_milp_add(milp, in_time, sent, 1);
    for (choice *c = choices; c < choices + m->choices_a_turn; c++) {
        const gp_split_device *device = &m->split->devices[c->device];
        c->most = fmin(gp_split_capacity(device, m->horizon), m->split->load);
        bool may_take = c->most > 0 && !(m->chosen && c->left_out);
        c->taken = gp_milp_column(milp, GP_INTEGER, may_take && m->chosen, may_take, 0);
        c->amount =
            gp_milp_column(milp, GP_CONTINUOUS, 0, 1, m->most_load ? c->most / m->split->load : 0);
        int only_if_taken = gp_milp_row(milp, -INFINITY, 0);
        double computing = c->most / device->compute_rate / m->horizon;
        gp_milp_add(milp, only_if_taken, c->amount, 1);
        gp_milp_add(milp, only_if_taken, c->taken, -1);
        gp_milp_add(milp, one, c->taken, 1);
        gp_milp_add(milp, sending, c->taken, fmin(device->startup / m->horizon, 1));
        if (device->transfer_rate)
            gp_milp_add(milp, sending, c->amount, c->most / device->transfer_rate / m->horizon);
        gp_milp_add(milp, ends, c->amount, computing);
        gp_milp_add(milp, in_time, c->amount, computing);
        if (device->deadline)
            gp_milp_add(milp, in_time, c->taken, fmax(0, 1 - device->deadline / m->horizon));
    }
    return sent;
}

static void build(const link_model *m, gp_milp *milp)
{
    int devices = m->split->device_count;
    for (int i = 0; i < devices; i++)
        gp_milp_row(milp, 0, 1); /* a turn at most for each device */
    int whole = gp_milp_row(milp, m->most_load ? 0 : 1, 1);
    double least = m->most_load ? 0 : fmin(m->split->lower_bound / m->horizon, 1);
    int makespan = gp_milp_column(milp, GP_CONTINUOUS, least, 1, !m->most_load);
    int free_at = gp_milp_column(milp, GP_CONTINUOUS, 0, 0, 0);
    for (int turn = 0; turn < devices; turn++)
        free_at = add_turn(m, milp, m->choices + turn * m->choices_a_turn, free_at, makespan);
    for (const choice *c = m->choices; c < m->choices + devices * m->choices_a_turn; c++) {
        gp_milp_add(milp, c->device, c->taken, 1);
        gp_milp_add(milp, whole, c->amount, c->most / m->split->load);
    }
}

static void take_answer(link_model *m, const double *columns)
{
    gp_split *split = m->split;
    const choice *end = m->choices + split->device_count * m->choices_a_turn;
    double total = 0, free_at = 0;
    for (int i = 0; i < split->device_count; i++) {
        split->devices[i].load = 0;
        gp_split_time_device(&split->devices[i], 0);
    }
    for (const choice *c = m->choices; c < end; c++)
        total += columns[c->taken] * columns[c->amount] * c->most;
    split->makespan = 0;
    for (const choice *c = m->choices; c < end; c++) {
        gp_split_device *device = &split->devices[c->device];
        if (columns[c->taken] * columns[c->amount] < 1e-12)
            continue;
        device->load = columns[c->amount] * c->most * split->load / total;
        gp_split_time_device(device, free_at);
        free_at = device->sent;
        split->makespan = fmax(split->makespan, device->end);
    }
    m->best = m->horizon = split->makespan;
}

static bool solve(link_model *m, bool all_orders)
{
    GP_SCRATCH(scratch, m->ctx->error);
    gp_milp *milp = gp_milp_new(&scratch, m->most_load ? GP_MAXIMISE : GP_MINIMISE);
    if (!milp)
        return false;
    build(m, milp);
    gp_solve_options options = *m->options;
    options.gap = all_orders ? options.gap / 2 : 0;
    gp_milp_search search = {.node_limit = options.solver == GP_SOLVER_ILP ? 0 : NODE_LIMIT};
    gp_milp_result result;
    if (!gp_milp_solve(milp, &options, &search, &result))
        return false;
    if (m->most_load) {
        m->best = fmax(m->best, result.columns ? result.value * m->split->load : 0);
        return true;
    }
    m->proven_none = all_orders && result.outcome == GP_MILP_INFEASIBLE;
    if (all_orders) {
        double proven = m->proven_none ? 1 : fmin(result.bound, 1);
        m->split->lower_bound = fmax(m->split->lower_bound, proven * m->horizon);
    }
    if (result.columns)
        take_answer(m, result.columns);
    return true;
}

static double or_infinity(double limit)
{
    return limit ? limit : INFINITY;
}

/* With no start-up costs or limits, this order is the best. */
static int fastest_link_first(const void *a, const void *b, void *devices)
{
    int i = ((const choice *)a)->device, j = ((const choice *)b)->device;
    const gp_split_device *all = devices;
    int order = GP_ORDER(or_infinity(all[j].transfer_rate), or_infinity(all[i].transfer_rate));
    return order ? order : i - j;
}

static int earliest_deadline_first(const void *a, const void *b, void *devices)
{
    int i = ((const choice *)a)->device, j = ((const choice *)b)->device;
    const gp_split_device *all = devices;
    int order = GP_ORDER(or_infinity(all[i].deadline), or_infinity(all[j].deadline));
    return order ? order : fastest_link_first(a, b, devices);
}

/* `loads` is the most that the later turns can do, at even steps of time up to the horizon. */
static double load_within(const link_model *m, const double *loads, double time)
{
    double at = time / m->horizon * TIME_STEPS;
    int step = gp_min((int)at, TIME_STEPS - 1);
    return loads[step] + (at - step) * (loads[step + 1] - loads[step]);
}

/* The load of a device that works for all of `time`. */
static double whole_load(const gp_split_device *device, double time)
{
    return fmax(time - device->startup, 0) /
           (1 / or_infinity(device->transfer_rate) + 1 / device->compute_rate);
}

static double load_with(const link_model *m, int turn, const double *later, double time)
{
    const gp_split_device *device = &m->split->devices[m->choices[turn].device];
    double load = whole_load(device, time);
    return load + load_within(m, later, load / device->compute_rate);
}

/* With no deadlines or limits all devices end together, so a dynamic programme on the time that is
 * left finds which to use in this order. GLPK would need thousands of nodes. */
static bool choose_devices(link_model *m)
{
    GP_SCRATCH(scratch, m->ctx->error);
    int devices = m->split->device_count, step = 1;
    double(*loads)[TIME_STEPS + 1] = gp_alloc(&scratch, devices + 1, sizeof *loads);
    if (!loads)
        return false;
    for (int turn = devices - 1; turn >= 0; turn--)
        for (int i = 1; i <= TIME_STEPS; i++)
            loads[turn][i] = fmax(loads[turn + 1][i],
                                  load_with(m, turn, loads[turn + 1], m->horizon * i / TIME_STEPS));
    while (step < TIME_STEPS && loads[0][step] < m->split->load)
        step++;
    double surplus = (loads[0][step] - m->split->load) / (loads[0][step] - loads[0][step - 1]);
    double time = m->horizon * (step - surplus) / TIME_STEPS;
    for (choice *c = m->choices; c < m->choices + devices; c++) {
        int turn = (int)(c - m->choices);
        const gp_split_device *device = &m->split->devices[c->device];
        c->left_out =
            load_with(m, turn, loads[turn + 1], time) <= load_within(m, loads[turn + 1], time);
        time = c->left_out ? time : whole_load(device, time) / device->compute_rate;
    }
    m->chosen = true;
    return true;
}

/* The makespan with no start-up costs or limits, which no order can beat. */
static double least_makespan(const link_model *m)
{
    int devices = m->split->device_count;
    for (int i = 0; i < devices; i++)
        m->choices[i].device = i;
    qsort_r(m->choices, devices, sizeof *m->choices, fastest_link_first, m->split->devices);
    double rate = 0; /* of the devices from this turn on, together */
    for (int turn = devices - 1; turn >= 0; turn--) {
        const gp_split_device *device = &m->split->devices[m->choices[turn].device];
        double sending = 1 / or_infinity(device->transfer_rate),
               computing = 1 / device->compute_rate;
        rate = fmax(rate, (1 + computing * rate) / (sending + computing));
    }
    return m->split->load / rate;
}

static bool solve_orders(link_model *m)
{
    gp_split *split = m->split;
    int devices = split->device_count;
    m->choices_a_turn = 1;
    for (int i = 0; i < devices * devices; i++)
        m->choices[i].device = i % devices;
    bool deadlines = false, limits = false;
    for (int i = 0; i < devices; i++) {
        deadlines |= split->devices[i].deadline > 0;
        limits |= split->devices[i].max_load > 0;
    }
    bool may_search =
        m->options->solver == GP_SOLVER_ILP ||
        (m->options->solver == GP_SOLVER_AUTO && devices <= MOST_DEVICES_IN_ANY_ORDER);
    for (int order = 0; order <= deadlines; order++) {
        qsort_r(m->choices, devices, sizeof *m->choices,
                order ? earliest_deadline_first : fastest_link_first, split->devices);
        bool by_programme = !may_search && !deadlines && !limits;
        if (by_programme && (!choose_devices(m) || !solve(m, false)))
            return false;
        /* The dynamic programme's rounding may choose too few devices; the MILP then chooses. */
        bool done = m->chosen && m->best;
        m->chosen = false;
        if (!done && !solve(m, false))
            return false;
    }
    m->choices_a_turn = devices;
    return !may_search || solve(m, true);
}

/* Devices with deadlines are done by the last of those, and the others can then go one by one. */
static double first_horizon(const gp_split *split)
{
    double last_deadline = 0, others = 0, alone = INFINITY;
    for (int i = 0; i < split->device_count; i++) {
        gp_split_device device = split->devices[i];
        device.load = fmin(gp_split_capacity(&device, INFINITY), split->load);
        gp_split_time_device(&device, 0);
        last_deadline = fmax(last_deadline, device.deadline);
        others += device.deadline ? 0 : device.end;
        alone = device.load == split->load ? fmin(alone, device.end) : alone;
    }
    return fmin(alone, last_deadline + others);
}

bool gp_split_share_link(gp_ctx *ctx, gp_split *split, const gp_solve_options *options)
{
    GP_SCRATCH(scratch, ctx->error);
    link_model m = {.ctx = ctx,
                    .split = split,
                    .options = options,
                    .horizon = first_horizon(split),
                    .choices = GP_NEW(&scratch, choice, split->device_count * split->device_count)};
    if (!m.choices || !solve_orders(&m))
        return false;
    split->lower_bound = fmin(fmax(split->lower_bound, least_makespan(&m)), split->makespan);
    if (m.best)
        return true;
    double capacity = 0;
    for (int i = 0; i < split->device_count; i++)
        capacity += gp_split_capacity(&split->devices[i], INFINITY);
    bool proven = m.proven_none || capacity < split->load;
    m.most_load = true;
    return solve_orders(&m) &&
           gp_fail(ctx, proven ? GP_INFEASIBLE : GP_OUT_OF_TIME,
                   "%s a load of %.9g within the deadlines and limits; a load of %.9g fits",
                   proven ? "no order on the shared link finishes"
                          : "no order was found that finishes",
                   split->load, m.best);
}
