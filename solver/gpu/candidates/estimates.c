#include "solver/gpu/candidates/estimates.h"

#include <string.h>

#define CLOCK_PRECISION 1e-10

static const gp_crowd nobody;

static void slow_parts(const gp_problem *problem, const gp_choice *choice, const gp_crowd *crowd,
                       gp_tenant *tenants, gp_model_sample *reading)
{
    double rate = problem->jobs[choice->job].rate, alone = 0;
    gp_pressure own = {0};
    for (int p = 0; p < choice->part_count; p++)
        alone += choice->parts[p].replicas * tenants[p].outcome.alone.throughput;
    for (int p = 0; p < choice->part_count; p++) {
        tenants[p].demand =
            gp_demand_of(problem->device, &tenants[p].outcome.alone, tenants[p].setting.size.sms,
                         gp_pressing_time(problem->model, rate, alone));
        for (int r = 0; r < GP_RESOURCE_COUNT; r++)
            own.on[r] += choice->parts[p].replicas * tenants[p].demand.pressure.on[r];
    }
    gp_pressure total = gp_pressure_plus(own, crowd->others);
    for (int r = 0; r < GP_RESOURCE_COUNT; r++) {
        total.on[r] = total.on[r] > crowd->total.on[r] ? total.on[r] : crowd->total.on[r];
        reading->sample.use[GP_USE_PRESSURE + r] = own.on[r];
    }
    for (gp_tenant *tenant = tenants; tenant < tenants + choice->part_count; tenant++) {
        tenant->slowdown = gp_slowdown(problem->device, &tenant->demand,
                                       gp_pressure_minus(total, tenant->demand.pressure));
        gp_outcome_slow(problem->model, choice->job, GP_ONLY_TYPE, tenant->slowdown,
                        &tenant->outcome);
    }
}

/* Even the fast model of a queue costs many readings, so it too waits for an examination. */
static double part_capacity(const gp_model *model, const gp_choice *choice, const gp_tenant *tenant)
{
    return choice->examined ? gp_tenant_capacity(model, tenant, choice->kind != GP_SINGLE)
                            : tenant->outcome.throughput * (1 - tenant->outcome.margin);
}

static void read_limits(const gp_problem *problem, gp_goal goal, const gp_choice *choice,
                        gp_tenant *tenants, gp_model_sample *reading)
{
    const gp_model *model = problem->model;
    const gp_job *job = &problem->jobs[choice->job];
    bool single = choice->kind == GP_SINGLE;
    reading->share = job->rate ? job->rate / model->solo[choice->job] : tenants->outcome.share;
    reading->slowdown = tenants->slowdown;
    reading->headroom = goal.level ? reading->share / (goal.level * job->weight) : INFINITY;
    reading->allowed = reading->headroom >= 1;
    for (int p = 0; p < choice->part_count; p++) {
        double headroom =
            gp_limit_headroom(model, tenants[p].job, &tenants[p].outcome) / (1 - GP_PRECISION);
        reading->headroom = headroom < reading->headroom ? headroom : reading->headroom;
        reading->allowed &= tenants[p].outcome.within_limits;
        if (job->rate)
            reading->capacity +=
                choice->parts[p].replicas * part_capacity(model, choice, &tenants[p]);
    }
    if (!job->rate)
        return;
    tenants->rate = job->rate;
    reading->allowed =
        reading->allowed && gp_at_most(job->rate, reading->capacity) &&
        (!single || !job->p99_ms || !choice->examined || gp_tenant_holds(model, tenants, true));
    if (reading->capacity > 0)
        reading->headroom =
            fmin(reading->headroom, reading->capacity * (1 + GP_PRECISION) / job->rate);
}

/* Gives the mean power, and records the peak. */
static double read_power(const gp_space *space, const gp_choice *choice, const gp_tenant *tenants,
                         gp_clock_estimate *sample)
{
    double rate = space->problem->jobs[choice->job].rate, peak = 0, throughput = 0;
    for (int p = 0; p < choice->part_count; p++) {
        peak += choice->parts[p].replicas * gp_tenant_power(&tenants[p]);
        throughput += choice->parts[p].replicas * tenants[p].outcome.throughput;
    }
    peak *= gp_space_least_mix(space, sample->mhz);
    double idle = space->idle_slope * choice->units * (sample->mhz - space->lowest_mhz);
    sample->use[GP_USE_POWER] = peak + idle;
    return peak * (rate ? fmin(rate / throughput, 1) : 1) + idle;
}

bool gp_read_choice(const gp_space *space, gp_goal goal, const gp_choice *choice, double mhz,
                    const gp_crowd *crowd, gp_model_sample *reading)
{
    const gp_problem *problem = space->problem;
    gp_tenant tenants[GP_MOST_PARTS];
    *reading = (gp_model_sample){.sample.mhz = mhz};
    int p = 0;
    do {
        gp_tenant *tenant = &tenants[p];
        tenant->job = choice->job;
        tenant->setting = choice->parts[p].setting;
        tenant->mhz = mhz;
        tenant->power_mix = tenant->slowdown = 1;
        if (!gp_model_outcome(problem->model, choice->job, GP_ONLY_TYPE, tenant->setting, mhz, 1,
                              &tenant->outcome))
            return false;
        reading->sample.use[GP_USE_MEMORY] +=
            choice->parts[p].replicas * tenant->outcome.memory_mib;
        reading->sample.use[GP_USE_CLIENTS] +=
            choice->parts[p].replicas * gp_setting_clients(tenant->setting);
    } while (++p < choice->part_count);
    if (problem->contended)
        slow_parts(problem, choice, crowd ? crowd : &nobody, tenants, reading);
    read_limits(problem, goal, choice, tenants, reading);
    double mean_w =
        problem->counts_power ? read_power(space, choice, tenants, &reading->sample) : 0;
    if (goal.aim == GP_AIM_THROUGHPUT)
        reading->sample.score = problem->jobs[choice->job].weight * reading->share;
    if (goal.aim == GP_AIM_ENERGY)
        reading->sample.score = -mean_w;
    return true;
}

typedef struct {
    const gp_space *space;
    gp_goal goal;
    gp_choice *choice;
    const gp_crowd *crowd;
    int readings;
} reader;

static bool read_at(reader *from, double mhz, gp_model_sample *reading)
{
    from->readings++;
    return gp_read_choice(from->space, from->goal, from->choice, mhz, from->crowd, reading);
}

/* The highest clock known not to be allowed, between one that is not and one that is. Time is
 * linear in 1 / clock under the usual formula, so the first guess is mostly right. */
static double find_edge(reader *from, gp_model_sample barred, gp_model_sample allowed)
{
    for (int round = 1;; round++) {
        double low = barred.sample.mhz, high = allowed.sample.mhz, least = CLOCK_PRECISION * high;
        if (high - low <= 2 * least)
            return low;
        double along = (1 / barred.headroom - 1) / (1 / barred.headroom - 1 / allowed.headroom);
        if (round % 4 == 0 || !(along >= 0 && along <= 1))
            along = 0.5;
        double guess = 1 / ((1 - along) / low + along / high);
        gp_model_sample reading;
        read_at(from, fmin(fmax(guess, low + least), high - least), &reading);
        *(reading.allowed ? &allowed : &barred) = reading;
    }
}

static gp_worth constant(double value)
{
    return (gp_worth){.gain = value, .fixed = 1};
}

bool gp_rate_closed_form(const gp_space *space, gp_choice *choice)
{
    const gp_problem *problem = space->problem;
    const gp_model *model = problem->model;
    gp_clock_term term = {0};
    choice->closed = !problem->contended &&
                     (space->one_clock ||
                      (!problem->counts_power &&
                       gp_curve_clock_term(gp_model_curve(model, choice->job, GP_ONLY_TYPE),
                                           gp_setting_query(choice->parts->setting, 0), &term)));
    if (!choice->closed)
        return false;

    reader from = {.space = space, .goal.aim = GP_AIM_ENERGY, .choice = choice};
    gp_model_sample slowest, fastest;
    read_at(&from, choice->low_mhz, &slowest);
    choice->limit_mhz = slowest.allowed ? choice->low_mhz : INFINITY;
    if (!slowest.allowed && !space->one_clock && read_at(&from, choice->high_mhz, &fastest) &&
        fastest.allowed)
        choice->limit_mhz = find_edge(&from, slowest, fastest);
    memcpy(choice->use, slowest.sample.use, sizeof choice->use);
    choice->mean_w = -slowest.sample.score;
    choice->share = space->one_clock || problem->jobs[choice->job].rate
                        ? constant(slowest.share)
                        : (gp_worth){1 / model->solo[choice->job], term.fixed, term.clocked};
    return true;
}

static bool apply_goal(const gp_problem *problem, gp_goal goal, gp_choice *choice)
{
    gp_worth share = choice->share;
    double weight = problem->jobs[choice->job].weight, least_share = goal.level * weight;
    choice->least_mhz = INFINITY;
    if (isinf(choice->limit_mhz) || gp_worth_at(share, choice->high_mhz) < least_share)
        return false;
    choice->least_mhz = choice->limit_mhz;
    if (gp_worth_at(share, choice->limit_mhz) < least_share)
        choice->least_mhz =
            fmin(share.clocked / (share.gain / least_share - share.fixed), choice->high_mhz);
    share.gain *= weight;
    choice->worth = goal.aim == GP_AIM_THROUGHPUT ? share
                    : goal.aim == GP_AIM_ENERGY   ? constant(-choice->mean_w)
                                                  : constant(0);
    return true;
}

/* Samples from the least allowed clock up. */
static void take_samples(reader *from)
{
    gp_choice *choice = from->choice;
    const gp_menu *menu = &from->space->menus[choice->job];
    gp_model_sample previous = {0}, reading, edge;
    choice->sample_count = 0;
    for (int k = -1; k <= menu->knot_count; k++) {
        double mhz = k < 0 ? choice->low_mhz : k < menu->knot_count ? menu->knots[k] : INFINITY;
        mhz = fmin(mhz, choice->high_mhz);
        if (mhz <= previous.sample.mhz)
            continue;
        bool runs = read_at(from, mhz, &reading);
        if (reading.allowed && !choice->sample_count && k >= 0 &&
            read_at(from, find_edge(from, previous, reading), &edge))
            choice->samples[choice->sample_count++] = edge.sample;
        if (reading.allowed || (runs && choice->sample_count))
            choice->samples[choice->sample_count++] = reading.sample;
        previous = reading;
    }
}

static void shift_sample(gp_clock_estimate *sample, const gp_clock_estimate *a,
                         const gp_clock_estimate *b)
{
    sample->score += a->score > b->score ? a->score : b->score;
    for (int u = 0; u < GP_USES; u++)
        sample->use[u] -= a->use[u] > b->use[u] ? a->use[u] : b->use[u];
}

/* Moves each line to the optimistic side by twice its miss at the middle, which is the most that a
 * curve bending one way can be off anywhere along it. */
static void cover_curvature(reader *from)
{
    gp_choice *choice = from->choice;
    gp_clock_estimate before = {0};
    for (int s = 0; s < choice->sample_count; s++) {
        gp_clock_estimate *left = &choice->samples[s], *right = left + 1, miss = {0};
        gp_model_sample middle;
        if (s + 1 < choice->sample_count && read_at(from, (left->mhz + right->mhz) / 2, &middle)) {
            miss.score = fmax(0, 2 * middle.sample.score - left->score - right->score);
            for (int u = 0; u < GP_USES; u++) {
                double under = left->use[u] + right->use[u] - 2 * middle.sample.use[u];
                miss.use[u] = under > 0 ? under : 0;
            }
        }
        shift_sample(left, &before, &miss);
        before = miss;
    }
}

static gp_worth fit_worth(const gp_clock_estimate *slow, const gp_clock_estimate *fast)
{
    if (slow->score <= 0 || fast->score <= slow->score)
        return constant(fmax(fast->score, 0));
    double clocked = (1 / slow->score - 1 / fast->score) / (1 / slow->mhz - 1 / fast->mhz);
    return (gp_worth){1, fmax(0, 1 / fast->score - clocked / fast->mhz), clocked};
}

bool gp_rate_choice(const gp_space *space, gp_search *search, gp_choice *choice,
                    const gp_crowd *crowd)
{
    if (choice->closed)
        return apply_goal(space->problem, search->goal, choice);
    if ((search->abandoned = gp_search_must_end(search->options)))
        return false;
    reader from = {space, search->goal, choice, crowd, 0};
    take_samples(&from);
    cover_curvature(&from);
    search->work += (double)from.readings * GP_WORK_READING * choice->part_count;
    choice->least_mhz = INFINITY;
    if (!choice->sample_count)
        return false;
    choice->least_mhz = choice->samples->mhz;
    choice->worth = fit_worth(choice->samples, &choice->samples[choice->sample_count - 1]);
    for (int s = 0; s < choice->sample_count && !crowd; s++)
        for (int u = 0; u < GP_USES; u++)
            if (s == 0 || choice->samples[s].use[u] < choice->use[u])
                choice->use[u] = choice->samples[s].use[u];
    return true;
}

gp_clock_estimate gp_rating_at(const gp_choice *choice, double mhz)
{
    gp_clock_estimate sample = {.mhz = mhz};
    if (choice->closed) {
        sample.score = gp_worth_at(choice->worth, mhz);
        memcpy(sample.use, choice->use, sizeof sample.use);
        return sample;
    }
    const gp_clock_estimate *left = choice->samples;
    if (choice->sample_count == 1)
        return *left;
    for (int span = choice->sample_count - 1; span > 1; span -= span / 2)
        left += left[span / 2].mhz <= mhz ? span / 2 : 0;
    double along = (mhz - left->mhz) / (left[1].mhz - left->mhz);
    sample.score = left->score + along * (left[1].score - left->score);
    for (int u = 0; u < GP_USES; u++)
        sample.use[u] = left->use[u] + along * (left[1].use[u] - left->use[u]);
    return sample;
}
