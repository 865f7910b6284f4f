#include "solver/gpu/primal/solution.h"

#include "models/core/number.h"

#include <string.h>

/* Traffic sets pressure, which sets capacity, which sets traffic. */
#define SPLIT_ROUNDS 4

bool gp_solution_make(gp_ctx *ctx, const gp_problem *problem, gp_solution *draft)
{
    int most = problem->job_count;
    for (int job = 0; job < problem->job_count; job++)
        if (problem->jobs[job].rate)
            most = gp_max(most, problem->budget);
    int room = gp_max(most, problem->sm_count);
    *draft = (gp_solution){0};
    if (!(draft->tenants = GP_NEW(ctx, gp_tenant, most)) ||
        !(draft->owners = GP_NEW(ctx, int, problem->sm_count)) ||
        !(draft->steps = GP_NEW(ctx, int, problem->group_count)) ||
        !(draft->headroom = GP_NEW(ctx, double, problem->job_count)) ||
        !(draft->work = GP_NEW(ctx, double, room)) ||
        !(draft->work_places = GP_NEW(ctx, int, room)))
        return false;
    for (int group = 0; group < problem->group_count; group++)
        draft->steps[group] = problem->step_count - 1;
    return true;
}

void gp_solution_copy(const gp_problem *problem, gp_solution *to, const gp_solution *from)
{
    memcpy(to->tenants, from->tenants, sizeof(gp_tenant) * from->count);
    memcpy(to->owners, from->owners, sizeof(int) * problem->sm_count);
    memcpy(to->steps, from->steps, sizeof(int) * problem->group_count);
    memcpy(to->headroom, from->headroom, sizeof(double) * problem->job_count);
    to->count = from->count;
    to->feasible = from->feasible;
    to->throughput = from->throughput;
    to->fairness = from->fairness;
    to->memory_mib = from->memory_mib;
    to->clients = from->clients;
    to->power = from->power;
}

void gp_solution_add(gp_solution *draft, int job, gp_setting setting, int replicas)
{
    for (int i = 0; i < replicas; i++)
        draft->tenants[draft->count++] = (gp_tenant){.job = job, .setting = setting};
}

int gp_solution_units(const gp_solution *draft)
{
    int units = 0;
    for (int t = 0; t < draft->count; t++)
        units += draft->tenants[t].setting.size.units;
    return units;
}

void gp_solution_seat_in_order(const gp_problem *problem, gp_solution *draft)
{
    int rank = 0;
    for (int t = 0; t < draft->count && problem->names_sms; t++)
        for (int s = 0; s < draft->tenants[t].setting.size.sms; s++)
            draft->owners[rank++] = t;
    while (rank < problem->sm_count)
        draft->owners[rank++] = GP_IDLE;
}

/* Gives the mean clock of the whole card. */
static double feel_clocks(const gp_problem *problem, gp_solution *draft)
{
    for (int rank = 0; rank < problem->sm_count; rank++)
        draft->work[rank] = gp_solution_mhz(problem, draft, rank);
    double card_mhz = gp_mean(draft->work, problem->sm_count);
    for (int t = 0, place = 0; t < draft->count; t++) {
        draft->tenants[t].mhz = card_mhz;
        draft->work_places[t] = place;
        place += draft->tenants[t].setting.size.sms;
    }
    if (!problem->names_sms)
        return card_mhz;
    for (int rank = 0; rank < problem->sm_count; rank++)
        if (draft->owners[rank] != GP_IDLE)
            draft->work[draft->work_places[draft->owners[rank]]++] =
                gp_solution_mhz(problem, draft, rank);
    for (int t = 0; t < draft->count; t++) {
        gp_tenant *tenant = &draft->tenants[t];
        int sms = tenant->setting.size.sms;
        const double *mhz = draft->work + draft->work_places[t] - sms;
        tenant->mhz = gp_mean(mhz, sms);
        if (problem->counts_power)
            tenant->power_mix = gp_power_mix(&problem->model->power[GP_ONLY_TYPE], mhz, sms);
    }
    return card_mhz;
}

int gp_solution_replicas(const gp_solution *draft, int first)
{
    int count = 1;
    while (first + count < draft->count &&
           draft->tenants[first + count].job == draft->tenants[first].job)
        count++;
    return count;
}

static double energy_per_work(const gp_tenant *tenant)
{
    return gp_tenant_power(tenant) / tenant->outcome.throughput;
}

/* Takes traffic off the replicas that spend the most energy on it, down to `least` each. */
static void fill_thriftiest(gp_tenant *replicas, int count, double surplus, double least)
{
    for (double ceiling = INFINITY; surplus > 0;) {
        double dearest = 0, carried = 0;
        for (int r = 0; r < count; r++)
            if (energy_per_work(&replicas[r]) < ceiling)
                dearest = fmax(dearest, energy_per_work(&replicas[r]));
        for (int r = 0; r < count; r++)
            carried += energy_per_work(&replicas[r]) == dearest ? replicas[r].rate : 0;
        for (int r = 0; r < count; r++)
            if (energy_per_work(&replicas[r]) == dearest)
                replicas[r].rate = fmax(replicas[r].rate * (1 - surplus / carried), least);
        surplus = dearest > 0 ? surplus - carried : 0;
        ceiling = dearest;
    }
}

static void split_rate(const gp_problem *problem, gp_tenant *replicas, int count, bool exact)
{
    const gp_job *job = &problem->jobs[replicas->job];
    /* A replica that optimistic capacities leave idle may yet be needed. */
    double rate = job->rate, capacity = 0, least = job->p99_ms && !exact ? rate * 1e-12 : 0;
    for (int r = 0; r < count; r++)
        capacity += replicas[r].rate = gp_tenant_capacity(problem->model, &replicas[r], exact);
    if (problem->model->workload->objective == GP_ENERGY && capacity > rate)
        fill_thriftiest(replicas, count, capacity - rate, least);
    else
        for (int r = 0; r < count && capacity > 0; r++)
            replicas[r].rate *= rate / capacity;
    for (int r = 0; r < count && exact; r++)
        replicas[r].rate = gp_as_written(replicas[r].rate);
}

static bool find_outcomes(const gp_problem *problem, gp_solution *draft, bool exact)
{
    for (int t = 0, count; t < draft->count; t += count) {
        count = gp_solution_replicas(draft, t);
        for (int r = 0; r < count; r++)
            draft->tenants[t + r].rate = problem->jobs[draft->tenants[t].job].rate / count;
    }
    if (!gp_card_outcomes(problem->model, GP_ONLY_TYPE, draft->tenants, draft->count))
        return false;
    bool traffic_presses = problem->contended && !problem->model->limits_tails;
    int rounds = draft->count == problem->job_count ? 0 : traffic_presses ? SPLIT_ROUNDS : 1;
    for (int round = 0; round < rounds; round++) {
        for (int t = 0, count; t < draft->count; t += count)
            if ((count = gp_solution_replicas(draft, t)) > 1)
                split_rate(problem, &draft->tenants[t], count, exact);
        if (traffic_presses)
            gp_card_outcomes(problem->model, GP_ONLY_TYPE, draft->tenants, draft->count);
    }
    return true;
}

static void judge_job(const gp_problem *problem, gp_solution *draft, int first, int count)
{
    int index = draft->tenants[first].job;
    const gp_job *job = &problem->jobs[index];
    double headroom = INFINITY, capacity = 0;
    for (const gp_tenant *tenant = &draft->tenants[first]; count-- > 0; tenant++) {
        headroom = fmin(headroom, gp_limit_headroom(problem->model, tenant->job, &tenant->outcome));
        capacity += job->rate ? gp_tenant_capacity(problem->model, tenant, false) : 0;
        /* A replica that is sent nothing is not needed, and a draft without it does as well. */
        draft->feasible &= tenant->outcome.within_limits && (!job->rate || tenant->rate > 0);
    }
    draft->feasible &= gp_at_most(job->rate, capacity);
    draft->headroom[index] = job->rate && capacity ? fmin(headroom, capacity / job->rate)
                             : job->rate           ? fmin(headroom, 0.5)
                                                   : headroom;
    double share =
        job->rate ? job->rate / problem->model->solo[index] : draft->tenants[first].outcome.share;
    draft->throughput += job->weight * share;
    draft->fairness = fmin(draft->fairness, share / job->weight);
}

bool gp_solution_judge(const gp_problem *problem, gp_solution *draft, bool exact)
{
    double card_mhz = feel_clocks(problem, draft);
    draft->throughput = draft->memory_mib = 0;
    draft->clients = 0;
    draft->fairness = INFINITY;
    draft->feasible = find_outcomes(problem, draft, exact);
    if (!draft->feasible) {
        memset(draft->headroom, 0, sizeof(double) * problem->job_count);
        draft->fairness = 0;
        return false;
    }
    for (int t = 0, count; t < draft->count; t += count)
        judge_job(problem, draft, t, count = gp_solution_replicas(draft, t));
    for (int t = 0; t < draft->count; t++) {
        draft->memory_mib += draft->tenants[t].outcome.memory_mib;
        draft->clients += gp_setting_clients(draft->tenants[t].setting);
    }
    if (problem->counts_power)
        draft->power =
            gp_card_power_of(problem->model, GP_ONLY_TYPE, card_mhz, draft->tenants, draft->count);
    draft->feasible &= gp_at_most(draft->memory_mib, problem->memory_mib) &&
                       draft->clients <= problem->most_clients &&
                       gp_at_most(draft->power.peak_w, problem->cap_w);
    for (int t = 0; t < draft->count && draft->feasible; t++)
        draft->feasible = gp_tenant_holds(problem->model, &draft->tenants[t], exact);
    return draft->feasible;
}
