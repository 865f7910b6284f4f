/* Evaluates the Lagrangian relaxation at one set of prices: each candidate's best window of SMs,
 * the knapsack over them, and a subgradient. */
#include "solver/gpu/lagrangian/relaxation.h"

#include <string.h>

/* Of the scale: breaks ties in favour of fewer replicas, and is too small to harm a bound. */
#define REPLICA_PENALTY 1e-14

static double priced(const gp_clock_estimate *estimate, const double *use_prices)
{
    double profit = estimate->score;
    for (int u = 0; u < GP_USES; u++)
        profit -= use_prices[u] * estimate->use[u];
    return profit;
}

static gp_window best_sampled_window(const gp_sms_by_clock *by_clock,
                                     const gp_gpu_candidate *candidate, const double *use_prices)
{
    const gp_clock_estimate *left = candidate->estimates;
    double from = priced(left, use_prices);
    gp_window best =
        gp_best_window(by_clock, candidate->units, (gp_utility){from, 1, 0}, left->mhz, left->mhz);
    for (; left + 1 < candidate->estimates + candidate->estimate_count; left++) {
        double to = priced(left + 1, use_prices), slope = (to - from) / (left[1].mhz - left->mhz);
        /* A line can gain only if it rises faster than the price does somewhere. */
        if (slope > candidate->units * by_clock->slope[by_clock->count - 1] &&
            fmax(from, to) > best.profit) {
            gp_window window = gp_best_window(by_clock, candidate->units, (gp_utility){slope, 0, 1},
                                              left->mhz, left[1].mhz);
            window.profit += from - slope * left->mhz;
            best = window.profit > best.profit ? window : best;
        }
        from = to;
    }
    return best;
}

static gp_window best_window(const gp_relaxation *relaxation, const gp_gpu_candidate *candidate,
                             const double *use_prices)
{
    const gp_sms_by_clock *by_clock = &relaxation->subproblem->by_clock;
    gp_window window;
    if (!candidate->closed_form && relaxation->subproblem->one_clock) {
        window = (gp_window){priced(candidate->estimates, use_prices), candidate->estimates->mhz};
    } else if (!candidate->closed_form) {
        window = best_sampled_window(by_clock, candidate, use_prices);
    } else {
        window = gp_best_window(by_clock, candidate->units, candidate->utility,
                                candidate->least_mhz, candidate->high_mhz);
        for (int u = 0; u < GP_USES; u++)
            window.profit -= use_prices[u] * candidate->use[u];
    }
    window.profit -= REPLICA_PENALTY * relaxation->scale * (candidate->replicas - 1);
    return window;
}

static double use_size(const gp_relaxation *relaxation, int use)
{
    return use < GP_USE_PRESSURE ? fmax(relaxation->limits[use], 1e-9) : 1;
}

static void find_gradient(gp_relaxation *relaxation, const double *use_prices, int free_rank)
{
    const gp_sms_by_clock *by_clock = &relaxation->subproblem->by_clock;
    int idle = by_clock->count;
    double *gradient = relaxation->gradient, *use_gradient = gradient + by_clock->drop_count;
    for (int drop = 0; drop < by_clock->drop_count; drop++)
        gradient[drop] = by_clock->drops[drop];
    memcpy(use_gradient, relaxation->limits, sizeof relaxation->limits);
    for (int job = 0; job < relaxation->subproblem->problem->job_count; job++) {
        gp_gpu_candidate *candidate = relaxation->candidates[relaxation->picked[job]];
        gp_window window = best_window(relaxation, candidate, use_prices);
        gp_clock_estimate estimate = gp_estimate_at(candidate, window.mhz);
        idle -= candidate->units;
        relaxation->picks[job] = (gp_pick){candidate, window.mhz};
        for (int drop = by_clock->drop_count - 1; drop >= 0 && by_clock->drops[drop] > window.start;
             drop--) {
            double above = by_clock->drops[drop] - window.start;
            gradient[drop] -= above < candidate->units ? above : candidate->units;
        }
        for (int u = 0; u < GP_USES; u++)
            use_gradient[u] -= estimate.use[u];
    }
    for (int drop = 0; drop < by_clock->drop_count; drop++)
        gradient[drop] = (gradient[drop] - (free_rank < by_clock->drops[drop] ? idle : 0)) *
                         gp_drop_mhz(by_clock, drop) / by_clock->mhz_before[by_clock->count];
    for (int u = 0; u < GP_USES; u++)
        use_gradient[u] = isfinite(use_gradient[u]) ? use_gradient[u] / use_size(relaxation, u) : 0;
}

static double idle_score(const gp_relaxation *relaxation)
{
    return relaxation->search->goal.aim == GP_AIM_ENERGY ? -relaxation->subproblem->idle_w : 0;
}

double gp_relaxation_evaluate(gp_relaxation *relaxation, const double *prices)
{
    gp_sms_by_clock *by_clock = &relaxation->subproblem->by_clock;
    double use_prices[GP_USES] = {0};
    int free_rank = gp_set_sm_prices(by_clock, prices, relaxation->slope_offset,
                                     relaxation->scale / by_clock->mhz_before[by_clock->count]);
    relaxation->fixed_part = by_clock->price_before[by_clock->count] + idle_score(relaxation);
    for (int u = 0; u < GP_USES; u++) {
        if (isinf(relaxation->limits[u]))
            continue;
        use_prices[u] =
            prices[by_clock->drop_count + u] * relaxation->scale / use_size(relaxation, u);
        relaxation->fixed_part += use_prices[u] * relaxation->limits[u];
    }
    double windows = 0;
    for (int i = 0; i < relaxation->count; i++) {
        relaxation->profits[i] =
            best_window(relaxation, relaxation->candidates[i], use_prices).profit;
        windows += 1 + relaxation->candidates[i]->estimate_count / 4.0;
    }
    double profit = gp_knapsack_solve(&relaxation->knapsack, relaxation->picked);
    relaxation->search->work += GP_WORK_WINDOW * windows + 20.0 * by_clock->count +
                                relaxation->count * fmax(relaxation->knapsack.slack, 0) / 4;
    if (isinf(profit))
        return -INFINITY;
    find_gradient(relaxation, use_prices, free_rank);
    return relaxation->fixed_part + profit;
}

double gp_relaxation_worst_score(const gp_relaxation *relaxation)
{
    double total = idle_score(relaxation) - 1e-9 * relaxation->scale;
    for (int job = 0; job < relaxation->subproblem->problem->job_count; job++) {
        double worst = INFINITY;
        for (int i = relaxation->first[job]; i < relaxation->first[job + 1]; i++) {
            const gp_gpu_candidate *candidate = relaxation->candidates[i];
            double score = candidate->closed_form
                               ? gp_utility_at(candidate->utility, candidate->least_mhz)
                               : INFINITY;
            for (int s = 0; s < candidate->estimate_count; s++)
                score =
                    candidate->estimates[s].score < score ? candidate->estimates[s].score : score;
            worst = score < worst ? score : worst;
        }
        total += worst;
    }
    return total;
}
