#include "solver/gpu/candidates/estimates.h"

#include <string.h>

/* Relative, and a hundredth of GP_PRECISION, within which limits are held. */
#define CLOCK_PRECISION 1e-10

static const gp_pressure_bound no_pressure;

static void slow_parts(const gp_problem *problem, const gp_gpu_candidate *candidate,
                       const gp_pressure_bound *pressure_bound, gp_corunner *corunners,
                       gp_model_sample *sample)
{
    double rate = problem->jobs[candidate->job].rate, alone = 0;
    gp_pressure own = {0};
    for (int p = 0; p < candidate->part_count; p++)
        alone += candidate->parts[p].replicas * corunners[p].outcome.alone.throughput;
    for (int p = 0; p < candidate->part_count; p++) {
        corunners[p].demand = gp_demand_of(problem->device, &corunners[p].outcome.alone,
                                           corunners[p].setting.size.sms,
                                           gp_pressing_time(problem->model, rate, alone));
        for (int r = 0; r < GP_RESOURCE_COUNT; r++)
            own.on[r] += candidate->parts[p].replicas * corunners[p].demand.pressure.on[r];
    }
    gp_pressure total = gp_pressure_plus(own, pressure_bound->others);
    for (int r = 0; r < GP_RESOURCE_COUNT; r++) {
        total.on[r] =
            total.on[r] > pressure_bound->total.on[r] ? total.on[r] : pressure_bound->total.on[r];
        sample->estimate.use[GP_USE_PRESSURE + r] = own.on[r];
    }
    for (gp_corunner *corunner = corunners; corunner < corunners + candidate->part_count;
         corunner++) {
        corunner->slowdown = gp_slowdown(problem->device, &corunner->demand,
                                         gp_pressure_minus(total, corunner->demand.pressure));
        gp_outcome_slow(problem->model, candidate->job, GP_ONLY_TYPE, corunner->slowdown,
                        &corunner->outcome);
    }
}

/* Even the fast model of a queue costs many model samples, so it too waits for the p99 check. */
static double part_capacity(const gp_model *model, const gp_gpu_candidate *candidate,
                            const gp_corunner *corunner)
{
    return candidate->p99_checked
               ? gp_corunner_capacity(model, corunner, candidate->kind != GP_SINGLE)
               : corunner->outcome.throughput * (1 - corunner->outcome.margin);
}

static void sample_limits(const gp_problem *problem, gp_goal goal,
                          const gp_gpu_candidate *candidate, gp_corunner *corunners,
                          gp_model_sample *sample)
{
    const gp_model *model = problem->model;
    const gp_job *job = &problem->jobs[candidate->job];
    bool single = candidate->kind == GP_SINGLE;
    sample->share = job->rate ? job->rate / model->solo[candidate->job] : corunners->outcome.share;
    sample->slowdown = corunners->slowdown;
    sample->headroom = goal.level ? sample->share / (goal.level * job->weight) : INFINITY;
    sample->allowed = sample->headroom >= 1;
    for (int p = 0; p < candidate->part_count; p++) {
        double headroom =
            gp_limit_headroom(model, corunners[p].job, &corunners[p].outcome) / (1 - GP_PRECISION);
        sample->headroom = headroom < sample->headroom ? headroom : sample->headroom;
        sample->allowed &= corunners[p].outcome.within_limits;
        if (job->rate)
            sample->capacity +=
                candidate->parts[p].replicas * part_capacity(model, candidate, &corunners[p]);
    }
    if (!job->rate)
        return;
    corunners->rate = job->rate;
    sample->allowed &= gp_at_most(job->rate, sample->capacity);
    if (sample->allowed && single && job->p99_ms && candidate->p99_checked)
        sample->allowed = gp_corunner_holds(model, corunners, true);
    if (sample->capacity > 0)
        sample->headroom =
            fmin(sample->headroom, sample->capacity * (1 + GP_PRECISION) / job->rate);
}

/* Gives the mean power, and records the peak. */
static double sample_power(const gp_subproblem *subproblem, const gp_gpu_candidate *candidate,
                           const gp_corunner *corunners, gp_clock_estimate *estimate)
{
    double rate = subproblem->problem->jobs[candidate->job].rate, peak = 0, throughput = 0;
    for (int p = 0; p < candidate->part_count; p++) {
        peak += candidate->parts[p].replicas * gp_corunner_power(&corunners[p]);
        throughput += candidate->parts[p].replicas * corunners[p].outcome.throughput;
    }
    peak *= gp_least_power_mix(subproblem, estimate->mhz);
    double idle =
        subproblem->idle_slope * candidate->units * (estimate->mhz - subproblem->lowest_mhz);
    estimate->use[GP_USE_POWER] = peak + idle;
    return peak * (rate ? fmin(rate / throughput, 1) : 1) + idle;
}

bool gp_sample_candidate(const gp_subproblem *subproblem, gp_goal goal,
                         const gp_gpu_candidate *candidate, double mhz,
                         const gp_pressure_bound *pressure_bound, gp_model_sample *sample)
{
    const gp_problem *problem = subproblem->problem;
    gp_corunner corunners[GP_MOST_PARTS];
    *sample = (gp_model_sample){.estimate.mhz = mhz};
    int p = 0;
    do {
        gp_corunner *corunner = &corunners[p];
        corunner->job = candidate->job;
        corunner->setting = candidate->parts[p].setting;
        corunner->mhz = mhz;
        corunner->power_mix = corunner->slowdown = 1;
        if (!gp_model_outcome(problem->model, candidate->job, GP_ONLY_TYPE, corunner->setting, mhz,
                              1, &corunner->outcome))
            return false;
        sample->estimate.use[GP_USE_MEMORY] +=
            candidate->parts[p].replicas * corunner->outcome.memory_mib;
        sample->estimate.use[GP_USE_CLIENTS] +=
            candidate->parts[p].replicas * gp_setting_clients(corunner->setting);
    } while (++p < candidate->part_count);
    if (problem->contended)
        slow_parts(problem, candidate, pressure_bound ? pressure_bound : &no_pressure, corunners,
                   sample);
    sample_limits(problem, goal, candidate, corunners, sample);
    double mean_w = problem->counts_power
                        ? sample_power(subproblem, candidate, corunners, &sample->estimate)
                        : 0;
    if (goal.aim == GP_AIM_THROUGHPUT)
        sample->estimate.score = problem->jobs[candidate->job].weight * sample->share;
    if (goal.aim == GP_AIM_ENERGY)
        sample->estimate.score = -mean_w;
    return true;
}

typedef struct {
    const gp_subproblem *subproblem;
    gp_goal goal;
    gp_gpu_candidate *candidate;
    const gp_pressure_bound *pressure_bound;
    int sample_count;
} sampler;

static bool sample_at(sampler *from, double mhz, gp_model_sample *sample)
{
    from->sample_count++;
    return gp_sample_candidate(from->subproblem, from->goal, from->candidate, mhz,
                               from->pressure_bound, sample);
}

/* The highest clock known to be infeasible, by regula falsi with a bisection at every fourth step.
 * Time is linear in 1 / clock under the usual formula, so the first guess is mostly right. */
static double find_least_clock(sampler *from, gp_model_sample infeasible, gp_model_sample allowed)
{
    for (int round = 1;; round++) {
        double low = infeasible.estimate.mhz, high = allowed.estimate.mhz,
               least = CLOCK_PRECISION * high;
        if (high - low <= 2 * least)
            return low;
        double along =
            (1 / infeasible.headroom - 1) / (1 / infeasible.headroom - 1 / allowed.headroom);
        if (round % 4 == 0 || !(along >= 0 && along <= 1))
            along = 0.5;
        double guess = 1 / ((1 - along) / low + along / high);
        gp_model_sample sample;
        sample_at(from, fmin(fmax(guess, low + least), high - least), &sample);
        if (sample.allowed)
            allowed = sample;
        else
            infeasible = sample;
    }
}

static gp_utility constant(double value)
{
    return (gp_utility){.gain = value, .fixed = 1};
}

bool gp_estimate_closed_form(const gp_subproblem *subproblem, gp_gpu_candidate *candidate)
{
    const gp_problem *problem = subproblem->problem;
    const gp_model *model = problem->model;
    gp_clock_term term = {0};
    candidate->closed_form = !problem->contended && subproblem->one_clock;
    if (!problem->contended && !subproblem->one_clock && !problem->counts_power)
        candidate->closed_form =
            gp_curve_clock_term(gp_model_curve(model, candidate->job, GP_ONLY_TYPE),
                                gp_setting_query(candidate->parts->setting, 0), &term);
    if (!candidate->closed_form)
        return false;

    sampler from = {.subproblem = subproblem, .goal.aim = GP_AIM_ENERGY, .candidate = candidate};
    gp_model_sample slowest, fastest;
    sample_at(&from, candidate->low_mhz, &slowest);
    candidate->limit_mhz = slowest.allowed ? candidate->low_mhz : INFINITY;
    if (!slowest.allowed && !subproblem->one_clock &&
        sample_at(&from, candidate->high_mhz, &fastest) && fastest.allowed)
        candidate->limit_mhz = find_least_clock(&from, slowest, fastest);
    memcpy(candidate->use, slowest.estimate.use, sizeof candidate->use);
    candidate->mean_w = -slowest.estimate.score;
    candidate->share =
        subproblem->one_clock || problem->jobs[candidate->job].rate
            ? constant(slowest.share)
            : (gp_utility){1 / model->solo[candidate->job], term.fixed, term.clocked};
    return true;
}

static bool apply_goal(const gp_problem *problem, gp_goal goal, gp_gpu_candidate *candidate)
{
    gp_utility share = candidate->share;
    double weight = problem->jobs[candidate->job].weight, least_share = goal.level * weight;
    candidate->least_mhz = INFINITY;
    if (isinf(candidate->limit_mhz) || gp_utility_at(share, candidate->high_mhz) < least_share)
        return false;
    candidate->least_mhz = candidate->limit_mhz;
    if (gp_utility_at(share, candidate->limit_mhz) < least_share)
        candidate->least_mhz =
            fmin(share.clocked / (share.gain / least_share - share.fixed), candidate->high_mhz);
    share.gain *= weight;
    candidate->utility = goal.aim == GP_AIM_THROUGHPUT ? share
                         : goal.aim == GP_AIM_ENERGY   ? constant(-candidate->mean_w)
                                                       : constant(0);
    return true;
}

/* Samples from the least allowed clock up. */
static void take_samples(sampler *from)
{
    gp_gpu_candidate *candidate = from->candidate;
    const gp_job_candidates *list = &from->subproblem->lists[candidate->job];
    gp_model_sample previous = {0}, sample, edge;
    candidate->estimate_count = 0;
    for (int k = -1; k <= list->knot_count; k++) {
        double mhz = candidate->high_mhz;
        if (k < list->knot_count)
            mhz = fmin(k < 0 ? candidate->low_mhz : list->knots[k], mhz);
        if (mhz <= previous.estimate.mhz)
            continue;
        bool runs = sample_at(from, mhz, &sample);
        if (sample.allowed && !candidate->estimate_count && k >= 0 &&
            sample_at(from, find_least_clock(from, previous, sample), &edge))
            candidate->estimates[candidate->estimate_count++] = edge.estimate;
        if (sample.allowed || (runs && candidate->estimate_count))
            candidate->estimates[candidate->estimate_count++] = sample.estimate;
        previous = sample;
    }
}

static void shift_estimate(gp_clock_estimate *estimate, const gp_clock_estimate *a,
                           const gp_clock_estimate *b)
{
    estimate->score += a->score > b->score ? a->score : b->score;
    for (int u = 0; u < GP_USES; u++)
        estimate->use[u] -= a->use[u] > b->use[u] ? a->use[u] : b->use[u];
}

/* Moves each segment to the optimistic side by twice its error at the middle, which bounds the
 * error of a convex or concave curve anywhere along it. */
static void cover_curvature(sampler *from)
{
    gp_gpu_candidate *candidate = from->candidate;
    gp_clock_estimate before = {0};
    for (int s = 0; s < candidate->estimate_count; s++) {
        gp_clock_estimate *left = &candidate->estimates[s], *right = left + 1, error = {0};
        gp_model_sample middle;
        if (s + 1 < candidate->estimate_count &&
            sample_at(from, (left->mhz + right->mhz) / 2, &middle)) {
            error.score = fmax(0, 2 * middle.estimate.score - left->score - right->score);
            for (int u = 0; u < GP_USES; u++) {
                double under = left->use[u] + right->use[u] - 2 * middle.estimate.use[u];
                error.use[u] = under > 0 ? under : 0;
            }
        }
        shift_estimate(left, &before, &error);
        before = error;
    }
}

static gp_utility fit_utility(const gp_clock_estimate *slow, const gp_clock_estimate *fast)
{
    if (slow->score <= 0 || fast->score <= slow->score)
        return constant(fmax(fast->score, 0));
    double clocked = (1 / slow->score - 1 / fast->score) / (1 / slow->mhz - 1 / fast->mhz);
    return (gp_utility){1, fmax(0, 1 / fast->score - clocked / fast->mhz), clocked};
}

bool gp_estimate_candidate(const gp_subproblem *subproblem, gp_search *search,
                           gp_gpu_candidate *candidate, const gp_pressure_bound *pressure_bound)
{
    if (candidate->closed_form)
        return apply_goal(subproblem->problem, search->goal, candidate);
    search->interrupted = gp_search_must_end(search->options);
    if (search->interrupted)
        return false;
    sampler from = {subproblem, search->goal, candidate, pressure_bound, 0};
    take_samples(&from);
    cover_curvature(&from);
    search->work += (double)from.sample_count * GP_WORK_SAMPLE * candidate->part_count;
    candidate->least_mhz = INFINITY;
    if (!candidate->estimate_count)
        return false;
    candidate->least_mhz = candidate->estimates->mhz;
    candidate->utility =
        fit_utility(candidate->estimates, &candidate->estimates[candidate->estimate_count - 1]);
    for (int s = 0; s < candidate->estimate_count && !pressure_bound; s++)
        for (int u = 0; u < GP_USES; u++)
            if (s == 0 || candidate->estimates[s].use[u] < candidate->use[u])
                candidate->use[u] = candidate->estimates[s].use[u];
    return true;
}

gp_clock_estimate gp_estimate_at(const gp_gpu_candidate *candidate, double mhz)
{
    gp_clock_estimate estimate = {.mhz = mhz};
    if (candidate->closed_form) {
        estimate.score = gp_utility_at(candidate->utility, mhz);
        memcpy(estimate.use, candidate->use, sizeof estimate.use);
        return estimate;
    }
    const gp_clock_estimate *left = candidate->estimates;
    if (candidate->estimate_count == 1)
        return *left;
    for (int span = candidate->estimate_count - 1; span > 1; span -= span / 2)
        left += left[span / 2].mhz <= mhz ? span / 2 : 0;
    double along = (mhz - left->mhz) / (left[1].mhz - left->mhz);
    estimate.score = left->score + along * (left[1].score - left->score);
    for (int u = 0; u < GP_USES; u++)
        estimate.use[u] = left->use[u] + along * (left[1].use[u] - left->use[u]);
    return estimate;
}
