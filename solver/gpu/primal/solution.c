#include "solver/gpu/primal/solution.h"

#include "models/core/number.h"

#include <string.h>

/* Traffic sets pressure, which sets capacity, which sets traffic. This many fixed-point iterations
 * is a heuristic; limits are checked on the last one, converged or not. */
#define SPLIT_ROUNDS 4

bool gp_solution_make(gp_ctx *ctx, const gp_problem *problem, gp_solution *solution)
{
    int most = problem->job_count;
    for (int job = 0; job < problem->job_count; job++)
        if (problem->jobs[job].rate)
            most = gp_max(most, problem->budget);
    int length = gp_max(most, problem->sm_count);
    *solution = (gp_solution){0};
    if (!(solution->corunners = GP_NEW(ctx, gp_corunner, most)) ||
        !(solution->owners = GP_NEW(ctx, int, problem->sm_count)) ||
        !(solution->steps = GP_NEW(ctx, int, problem->group_count)) ||
        !(solution->headroom = GP_NEW(ctx, double, problem->job_count)) ||
        !(solution->work = GP_NEW(ctx, double, length)) ||
        !(solution->work_places = GP_NEW(ctx, int, length)))
        return false;
    for (int group = 0; group < problem->group_count; group++)
        solution->steps[group] = problem->step_count - 1;
    return true;
}

void gp_solution_copy(const gp_problem *problem, gp_solution *to, const gp_solution *from)
{
    memcpy(to->corunners, from->corunners, sizeof(gp_corunner) * from->count);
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

void gp_solution_add(gp_solution *solution, int job, gp_setting setting, int replicas)
{
    for (int i = 0; i < replicas; i++)
        solution->corunners[solution->count++] = (gp_corunner){.job = job, .setting = setting};
}

int gp_solution_units(const gp_solution *solution)
{
    int units = 0;
    for (int t = 0; t < solution->count; t++)
        units += solution->corunners[t].setting.size.units;
    return units;
}

void gp_solution_assign_in_order(const gp_problem *problem, gp_solution *solution)
{
    int rank = 0;
    for (int t = 0; t < solution->count && problem->names_sms; t++)
        for (int s = 0; s < solution->corunners[t].setting.size.sms; s++)
            solution->owners[rank++] = t;
    while (rank < problem->sm_count)
        solution->owners[rank++] = GP_IDLE;
}

/* Sets each co-runner's mean clock, and gives that of the whole card. */
static double set_mean_clocks(const gp_problem *problem, gp_solution *solution)
{
    for (int rank = 0; rank < problem->sm_count; rank++)
        solution->work[rank] = gp_solution_mhz(problem, solution, rank);
    double card_mhz = gp_mean(solution->work, problem->sm_count);
    for (int t = 0, place = 0; t < solution->count; t++) {
        solution->corunners[t].mhz = card_mhz;
        solution->work_places[t] = place;
        place += solution->corunners[t].setting.size.sms;
    }
    if (!problem->names_sms)
        return card_mhz;
    for (int rank = 0; rank < problem->sm_count; rank++)
        if (solution->owners[rank] != GP_IDLE)
            solution->work[solution->work_places[solution->owners[rank]]++] =
                gp_solution_mhz(problem, solution, rank);
    for (int t = 0; t < solution->count; t++) {
        gp_corunner *corunner = &solution->corunners[t];
        int sms = corunner->setting.size.sms;
        const double *mhz = solution->work + solution->work_places[t] - sms;
        corunner->mhz = gp_mean(mhz, sms);
        if (problem->counts_power)
            corunner->power_mix = gp_power_mix(&problem->model->power[GP_ONLY_TYPE], mhz, sms);
    }
    return card_mhz;
}

int gp_solution_replicas(const gp_solution *solution, int first)
{
    int count = 1;
    while (first + count < solution->count &&
           solution->corunners[first + count].job == solution->corunners[first].job)
        count++;
    return count;
}

static double energy_per_work(const gp_corunner *corunner)
{
    return gp_corunner_power(corunner) / corunner->outcome.throughput;
}

/* Takes traffic off the replicas that spend the most energy on it, down to `least` each. */
static void unload_least_efficient(gp_corunner *replicas, int count, double surplus, double least)
{
    for (double ceiling = INFINITY; surplus > 0;) {
        double highest = 0, carried = 0;
        for (int r = 0; r < count; r++)
            if (energy_per_work(&replicas[r]) < ceiling)
                highest = fmax(highest, energy_per_work(&replicas[r]));
        for (int r = 0; r < count; r++)
            carried += energy_per_work(&replicas[r]) == highest ? replicas[r].rate : 0;
        for (int r = 0; r < count; r++)
            if (energy_per_work(&replicas[r]) == highest)
                replicas[r].rate = fmax(replicas[r].rate * (1 - surplus / carried), least);
        surplus = highest > 0 ? surplus - carried : 0;
        ceiling = highest;
    }
}

static void split_rate(const gp_problem *problem, gp_corunner *replicas, int count, bool exact)
{
    const gp_job *job = &problem->jobs[replicas->job];
    /* A replica that optimistic capacities leave idle may yet be needed. */
    double rate = job->rate, capacity = 0, least = job->p99_ms && !exact ? rate * 1e-12 : 0;
    for (int r = 0; r < count; r++) {
        replicas[r].rate = gp_corunner_capacity(problem->model, &replicas[r], exact);
        capacity += replicas[r].rate;
    }
    if (problem->model->workload->objective == GP_ENERGY && capacity > rate)
        unload_least_efficient(replicas, count, capacity - rate, least);
    else
        for (int r = 0; r < count && capacity > 0; r++)
            replicas[r].rate *= rate / capacity;
    for (int r = 0; r < count && exact; r++)
        replicas[r].rate = gp_as_written(replicas[r].rate);
}

static bool find_outcomes(const gp_problem *problem, gp_solution *solution, bool exact)
{
    for (int t = 0, count; t < solution->count; t += count) {
        count = gp_solution_replicas(solution, t);
        for (int r = 0; r < count; r++)
            solution->corunners[t + r].rate =
                problem->jobs[solution->corunners[t].job].rate / count;
    }
    if (!gp_card_outcomes(problem->model, GP_ONLY_TYPE, solution->corunners, solution->count))
        return false;
    bool traffic_presses = problem->contended && !problem->model->limits_tails;
    int rounds = traffic_presses ? SPLIT_ROUNDS : 1;
    for (int round = 0; round < rounds && solution->count != problem->job_count; round++) {
        for (int t = 0, count; t < solution->count; t += count) {
            count = gp_solution_replicas(solution, t);
            if (count > 1)
                split_rate(problem, &solution->corunners[t], count, exact);
        }
        if (traffic_presses)
            gp_card_outcomes(problem->model, GP_ONLY_TYPE, solution->corunners, solution->count);
    }
    return true;
}

static void evaluate_job(const gp_problem *problem, gp_solution *solution, int first, int count)
{
    int index = solution->corunners[first].job;
    const gp_job *job = &problem->jobs[index];
    double headroom = INFINITY, capacity = 0;
    for (const gp_corunner *corunner = &solution->corunners[first]; count-- > 0; corunner++) {
        headroom =
            fmin(headroom, gp_limit_headroom(problem->model, corunner->job, &corunner->outcome));
        capacity += job->rate ? gp_corunner_capacity(problem->model, corunner, false) : 0;
        /* A replica that is sent nothing is not needed, and a solution without it does as well. */
        solution->feasible &= corunner->outcome.within_limits && (!job->rate || corunner->rate > 0);
    }
    solution->feasible &= gp_at_most(job->rate, capacity);
    /* With no capacity to go by, any figure under 1 marks the job as short. */
    if (job->rate)
        headroom = fmin(headroom, capacity ? capacity / job->rate : 0.5);
    solution->headroom[index] = headroom;
    double share = job->rate ? job->rate / problem->model->solo[index]
                             : solution->corunners[first].outcome.share;
    solution->throughput += job->weight * share;
    solution->fairness = fmin(solution->fairness, share / job->weight);
}

bool gp_solution_evaluate(const gp_problem *problem, gp_solution *solution, bool exact)
{
    double card_mhz = set_mean_clocks(problem, solution);
    solution->throughput = solution->memory_mib = 0;
    solution->clients = 0;
    solution->fairness = INFINITY;
    solution->feasible = find_outcomes(problem, solution, exact);
    if (!solution->feasible) {
        memset(solution->headroom, 0, sizeof(double) * problem->job_count);
        solution->fairness = 0;
        return false;
    }
    for (int t = 0; t < solution->count; t += gp_solution_replicas(solution, t))
        evaluate_job(problem, solution, t, gp_solution_replicas(solution, t));
    for (int t = 0; t < solution->count; t++) {
        solution->memory_mib += solution->corunners[t].outcome.memory_mib;
        solution->clients += gp_setting_clients(solution->corunners[t].setting);
    }
    if (problem->counts_power)
        solution->power = gp_card_power_of(problem->model, GP_ONLY_TYPE, card_mhz,
                                           solution->corunners, solution->count);
    solution->feasible &= gp_at_most(solution->memory_mib, problem->memory_mib) &&
                          solution->clients <= problem->most_clients &&
                          gp_at_most(solution->power.peak_w, problem->cap_w);
    for (int t = 0; t < solution->count && solution->feasible; t++)
        solution->feasible = gp_corunner_holds(problem->model, &solution->corunners[t], exact);
    return solution->feasible;
}
