/* Keeps the relaxation's open candidates, and closes them by dominance, bound propagation, p99
 * checks and reduced-cost fixing. pricing.c evaluates it. */
#include "solver/gpu/lagrangian/relaxation.h"

#include "solver/gpu/candidates/envelopes.h"

#include <stdlib.h>
#include <string.h>

/* Power rises with about the cube of the clock. */
#define POWER_SLOPE_OFFSET 3
/* In simulations: rough costs of checking a candidate's p99. Most checks fail early, or hit the
 * cache. */
#define FIRST_CHECK 0.4
#define REPEATED_CHECK 0.04
/* Of the scale, and the size of the default gap: a candidate this close to a pick that failed its
 * p99 check is checked at once, without a new evaluation. */
#define AS_GOOD 1e-3

void gp_relaxation_load(gp_relaxation *relaxation, gp_gpu_candidate *const *candidates, int count)
{
    int kept = 0, job = 0;
    for (int i = 0; i < count; i++) {
        gp_gpu_candidate *candidate = candidates[i];
        if (!candidate)
            continue;
        while (job <= candidate->job)
            relaxation->first[job++] = kept;
        candidate->place = kept;
        relaxation->units[kept] = candidate->units;
        relaxation->candidates[kept++] = candidate;
    }
    while (job <= relaxation->subproblem->problem->job_count)
        relaxation->first[job++] = kept;
    relaxation->count = kept;
}

/* Closed candidates are first set to NULL. */
static void compact(gp_relaxation *relaxation)
{
    gp_relaxation_load(relaxation, relaxation->candidates, relaxation->count);
}

static bool has_exact_estimate(const gp_subproblem *subproblem, const gp_gpu_candidate *candidate)
{
    return candidate->closed_form && candidate->p99_checked &&
           (candidate->kind == GP_SINGLE ||
            (candidate->kind == GP_BUNDLE && subproblem->one_clock));
}

/* Dominance, given that the smaller one could take the fastest of the other's SMs. Time is linear
 * in 1 / clock, so comparing scores at the ends of the range is enough. */
static bool dominates(const gp_relaxation *relaxation, const gp_gpu_candidate *small,
                      const gp_gpu_candidate *large)
{
    if (small->least_mhz > large->least_mhz ||
        (small->units == large->units && small->replicas > large->replicas) ||
        gp_utility_at(small->utility, large->high_mhz) <
            gp_utility_at(large->utility, large->high_mhz) ||
        gp_utility_at(small->utility, large->least_mhz) <
            gp_utility_at(large->utility, large->least_mhz))
        return false;
    for (int u = 0; u < GP_USES; u++)
        if (isfinite(relaxation->limits[u]) && small->use[u] > large->use[u])
            return false;
    return true;
}

static int by_size(const void *left, const void *right)
{
    const gp_gpu_candidate *a = *(gp_gpu_candidate *const *)left,
                           *b = *(gp_gpu_candidate *const *)right;
    if (a->units != b->units)
        return GP_ORDER(a->units, b->units);
    return a->replicas != b->replicas ? GP_ORDER(a->replicas, b->replicas) : GP_ORDER(a, b);
}

static int list_candidates(gp_relaxation *relaxation, int job, gp_candidate_kind kind,
                           gp_gpu_candidate **sorted)
{
    gp_job_candidates *list = &relaxation->subproblem->lists[job];
    int count = 0;
    for (int i = 0; i < list->single_count; i++)
        sorted[count++] = &list->singles[i];
    for (gp_gpu_candidate *split = list->splits; split && split < list->splits + list->split_count;
         split++)
        if (split->kind == kind ||
            (kind == GP_ENVELOPE && has_exact_estimate(relaxation->subproblem, split)))
            sorted[count++] = split;
    if (count > list->single_count)
        qsort((void *)sorted, count, sizeof(gp_gpu_candidate *), by_size);
    return count;
}

/* What was found under one node's pressure need not hold under the next. */
static void reset_for_node(const gp_subproblem *subproblem, gp_gpu_candidate *candidate)
{
    if (candidate->kind == GP_ENVELOPE && subproblem->lists[candidate->job].knapsack)
        gp_reset_envelope(subproblem->lists[candidate->job].knapsack, candidate);
    else if (subproblem->problem->contended)
        candidate->p99_checked = !subproblem->problem->jobs[candidate->job].p99_ms;
}

/* `rivals` is scratch for the job's candidates. Only one with an exact estimate can dominate
 * another. */
static void open_job(gp_relaxation *relaxation, int job, gp_candidate_kind kind,
                     const gp_gpu_candidate **rivals)
{
    gp_gpu_candidate **sorted = relaxation->candidates + relaxation->count;
    int count = list_candidates(relaxation, job, kind, sorted), kept = 0, rival_count = 0;
    double best_score = -INFINITY;
    for (int i = 0; i < count; i++) {
        gp_gpu_candidate *candidate = sorted[i];
        reset_for_node(relaxation->subproblem, candidate);

        if (!gp_estimate_candidate(relaxation->subproblem, relaxation->search, candidate, NULL))
            continue;
        double score = gp_utility_at(candidate->utility, candidate->high_mhz);
        bool dominated = false, may_be_dominated = candidate->closed_form && score <= best_score;
        for (int k = rival_count - 1; k >= 0 && may_be_dominated && !dominated; k--)
            dominated = dominates(relaxation, rivals[k], candidate);
        if (dominated)
            continue;
        sorted[kept++] = candidate;
        if (has_exact_estimate(relaxation->subproblem, candidate)) {
            best_score = fmax(best_score, score);
            rivals[rival_count++] = candidate;
        }
    }
    relaxation->count += kept;
    relaxation->search->work += 20.0 * count;
}

static bool memory_may_bind(const gp_subproblem *subproblem, gp_candidate_kind kind)
{
    double most = 0;
    for (int job = 0; job < subproblem->problem->job_count; job++) {
        const gp_job_candidates *list = &subproblem->lists[job];
        double largest = 0;
        for (int i = 0; i < list->single_count; i++)
            largest = list->singles[i].closed_form
                          ? fmax(largest, list->singles[i].use[GP_USE_MEMORY])
                          : INFINITY;
        bool has_replicas = kind != GP_SINGLE && subproblem->problem->jobs[job].rate;
        most += has_replicas && largest ? INFINITY : largest;
    }
    return most > subproblem->problem->memory_mib;
}

static void set_limits(gp_relaxation *relaxation, gp_candidate_kind kind)
{
    const gp_subproblem *subproblem = relaxation->subproblem;
    for (int u = 0; u < GP_USES; u++)
        relaxation->limits[u] = INFINITY;
    if (isfinite(subproblem->problem->memory_mib) && memory_may_bind(subproblem, kind))
        relaxation->limits[GP_USE_MEMORY] = subproblem->problem->memory_mib * (1 + GP_PRECISION);
    relaxation->limits[GP_USE_POWER] =
        subproblem->problem->cap_w * (1 + GP_PRECISION) - subproblem->idle_w;
    if (subproblem->problem->prices_clients)
        relaxation->limits[GP_USE_CLIENTS] = subproblem->problem->most_clients * (1 + GP_PRECISION);
}

static int count_candidates(const gp_subproblem *subproblem)
{
    int count = 0;
    for (int job = 0; job < subproblem->problem->job_count; job++)
        count += subproblem->lists[job].single_count + subproblem->lists[job].split_count;
    return count;
}

static bool allocate(gp_ctx *ctx, gp_relaxation *relaxation)
{
    const gp_subproblem *subproblem = relaxation->subproblem;
    int jobs = subproblem->problem->job_count, most = count_candidates(subproblem);
    if (!(relaxation->metric = GP_NEW(ctx, double, relaxation->price_count)) ||
        !(relaxation->gradient = GP_NEW(ctx, double, relaxation->price_count)) ||
        !(relaxation->candidates = GP_NEW(ctx, gp_gpu_candidate *, most)) ||
        !(relaxation->first = GP_NEW(ctx, int, jobs + 1)) ||
        !(relaxation->picks = GP_NEW(ctx, gp_pick, jobs)) ||
        !(relaxation->pressure_bounds = GP_NEW(ctx, gp_pressure_bound, jobs)) ||
        !(relaxation->picked = GP_NEW(ctx, int, jobs)) ||
        !(relaxation->units = GP_NEW(ctx, int, most)) ||
        !(relaxation->profits = GP_NEW(ctx, double, most)) ||
        !(relaxation->best_with = GP_NEW(ctx, double, most)))
        return false;
    relaxation->knapsack = (gp_knapsack){.groups = jobs,
                                         .budget = subproblem->problem->budget,
                                         .first = relaxation->first,
                                         .units = relaxation->units,
                                         .profits = relaxation->profits};
    return gp_knapsack_prepare(ctx, &relaxation->knapsack);
}

bool gp_relaxation_make(gp_ctx *ctx, gp_subproblem *subproblem, gp_search *search,
                        gp_candidate_kind kind, gp_relaxation *relaxation)
{
    const gp_sms_by_clock *by_clock = &subproblem->by_clock;
    *relaxation = (gp_relaxation){.subproblem = subproblem,
                                  .search = search,
                                  .scale = 1,
                                  .price_count = by_clock->drop_count + GP_USES};
    GP_SCRATCH(scratch, ctx->error);
    const gp_gpu_candidate **rivals =
        GP_NEW(&scratch, const gp_gpu_candidate *, count_candidates(subproblem));
    if (!rivals || !allocate(ctx, relaxation))
        return false;
    for (int i = 0; i < relaxation->price_count; i++)
        relaxation->metric[i] =
            i < by_clock->drop_count
                ? gp_drop_mhz(by_clock, i) / (by_clock->mhz[0] - by_clock->mhz[by_clock->count - 1])
                : 1;
    if (subproblem->problem->counts_power && !gp_tunes_groups(subproblem->problem))
        relaxation->slope_offset = POWER_SLOPE_OFFSET;
    set_limits(relaxation, kind);
    for (int job = 0; job < subproblem->problem->job_count; job++)
        open_job(relaxation, job, kind, rivals);
    compact(relaxation);
    return true;
}

static void least_uses(const gp_relaxation *relaxation, int job, double least[GP_USES])
{
    for (int u = 0; u < GP_USES; u++)
        least[u] = 0;
    for (int i = relaxation->first[job]; i < relaxation->first[job + 1]; i++)
        for (int u = 0; u < GP_USES; u++)
            if (i == relaxation->first[job] || relaxation->candidates[i]->use[u] < least[u])
                least[u] = relaxation->candidates[i]->use[u];
}

static void total_least_uses(const gp_relaxation *relaxation, double total[GP_USES])
{
    memset(total, 0, sizeof(double) * GP_USES);
    for (int job = 0; job < relaxation->subproblem->problem->job_count; job++) {
        double least[GP_USES];
        least_uses(relaxation, job, least);
        for (int u = 0; u < GP_USES; u++)
            total[u] += least[u];
    }
}

/* Gives the least that the other jobs use, and notes their pressure. */
static void bound_others_use(gp_relaxation *relaxation, int job, const double total[GP_USES],
                             double others[GP_USES])
{
    gp_pressure *pressure = &relaxation->pressure_bounds[job].others;
    least_uses(relaxation, job, others);
    for (int u = 0; u < GP_USES; u++)
        others[u] = total[u] - others[u];
    memcpy(pressure->on, others + GP_USE_PRESSURE, sizeof pressure->on);
}

static void tighten_envelopes(gp_relaxation *relaxation, int job)
{
    double total[GP_USES], others[GP_USES];
    const int *first = relaxation->first + job;
    total_least_uses(relaxation, total);
    bound_others_use(relaxation, job, total, others);
    gp_estimate_envelopes(relaxation->subproblem->lists[job].knapsack,
                          relaxation->candidates + first[0], first[1] - first[0],
                          &relaxation->pressure_bounds[job]);
    compact(relaxation);
}

void gp_relaxation_tighten(gp_relaxation *relaxation, gp_pressure least_total)
{
    const gp_problem *problem = relaxation->subproblem->problem;
    for (int i = 0; i < relaxation->count; i++)
        reset_for_node(relaxation->subproblem, relaxation->candidates[i]);
    for (int job = 0; job < problem->job_count; job++) {
        relaxation->pressure_bounds[job].total = least_total;
        if (relaxation->subproblem->lists[job].knapsack)
            tighten_envelopes(relaxation, job);
    }
    double total[GP_USES], others[GP_USES];
    total_least_uses(relaxation, total);
    for (int job = 0; job < problem->job_count; job++) {
        bound_others_use(relaxation, job, total, others);
        for (int i = relaxation->first[job]; i < relaxation->first[job + 1]; i++) {
            gp_gpu_candidate *candidate = relaxation->candidates[i];
            /* A simulation may have ruled it out since it was listed. */
            bool fits = problem->contended || isfinite(candidate->least_mhz);
            for (int u = 0; u < GP_USES; u++)
                fits &= others[u] + candidate->use[u] <= relaxation->limits[u];
            if (!fits || (problem->contended &&
                          !gp_estimate_candidate(relaxation->subproblem, relaxation->search,
                                                 candidate, &relaxation->pressure_bounds[job])))
                relaxation->candidates[i] = NULL;
        }
    }
    relaxation->search->work += 10.0 * relaxation->count;
    compact(relaxation);
}

static bool check_p99(gp_relaxation *relaxation, gp_gpu_candidate *candidate)
{
    const gp_pressure_bound *pressure_bound = &relaxation->pressure_bounds[candidate->job];
    const int *first = relaxation->first + candidate->job;
    if (candidate->p99_checked || gp_search_must_end(relaxation->search->options))
        return false;
    candidate->p99_checked = true;
    if (candidate->kind == GP_ENVELOPE) {
        gp_check_envelope_p99(relaxation->subproblem->lists[candidate->job].knapsack,
                              relaxation->candidates + first[0], first[1] - first[0],
                              candidate->units);
        return true;
    }

    gp_estimate_closed_form(relaxation->subproblem, candidate);
    if (!gp_estimate_candidate(relaxation->subproblem, relaxation->search, candidate,
                               relaxation->subproblem->problem->contended ? pressure_bound : NULL))
        relaxation->candidates[candidate->place] = NULL;
    gp_search_count_simulations(relaxation->search,
                                candidate->p99_checked_before ? REPEATED_CHECK : FIRST_CHECK);
    candidate->p99_checked_before = true;
    return true;
}

/* The open candidate that would take the place of one just closed, if it is all but as good. */
static gp_gpu_candidate *runner_up(const gp_relaxation *relaxation, const gp_gpu_candidate *closed)
{
    gp_gpu_candidate *best = NULL;
    double most = relaxation->profits[closed->place] - AS_GOOD * relaxation->scale;
    for (int i = relaxation->first[closed->job]; i < relaxation->first[closed->job + 1]; i++)
        if (relaxation->units[i] == closed->units && relaxation->candidates[i] &&
            relaxation->profits[i] > most) {
            most = relaxation->profits[i];
            best = relaxation->candidates[i];
        }
    return best;
}

bool gp_relaxation_check_picks(gp_relaxation *relaxation)
{
    bool any = false;
    for (int job = 0; job < relaxation->subproblem->problem->job_count; job++) {
        gp_gpu_candidate *candidate = relaxation->picks[job].candidate;
        while (candidate && check_p99(relaxation, candidate)) {
            any = true;
            candidate = gp_relaxation_is_open(relaxation, candidate)
                            ? NULL
                            : runner_up(relaxation, candidate);
        }
    }
    if (any)
        compact(relaxation);
    return any;
}

void gp_relaxation_check_all(gp_relaxation *relaxation)
{
    gp_relaxation_tighten(relaxation, (gp_pressure){0});
    for (int i = 0; i < relaxation->count; i++)
        if (relaxation->candidates[i]->kind != GP_ENVELOPE)
            check_p99(relaxation, relaxation->candidates[i]);
    compact(relaxation);
}

double gp_relaxation_checking_work(const gp_relaxation *relaxation)
{
    int waiting = 0;
    for (int i = 0; i < relaxation->count; i++)
        waiting += !relaxation->candidates[i]->p99_checked &&
                   relaxation->candidates[i]->kind != GP_ENVELOPE;
    return waiting * FIRST_CHECK * relaxation->subproblem->problem->simulated * GP_WORK_SIMULATION;
}

double gp_relaxation_prune(gp_relaxation *relaxation, double cutoff)
{
    double best_closed = -INFINITY;
    gp_knapsack_marginals(&relaxation->knapsack, relaxation->best_with);
    relaxation->search->work += relaxation->count * (relaxation->knapsack.slack / 2.0 + 10);
    for (int i = 0; i < relaxation->count; i++) {
        double bound = relaxation->fixed_part + relaxation->best_with[i];
        if (bound > cutoff)
            continue;
        best_closed = bound > best_closed ? bound : best_closed;
        relaxation->candidates[i] = NULL;
    }
    compact(relaxation);
    return best_closed;
}
