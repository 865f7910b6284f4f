/* The relaxation at one set of prices. */
#include "solver/gpu/lagrangian/relaxation.h"

#include <string.h>

/* Of the scale: breaks ties in favour of fewer replicas, and is too small to harm a bound. */
#define REPLICA_PENALTY 1e-14

static double priced(const gp_clock_estimate *sample, const double *use_prices)
{
    double profit = sample->score;
    for (int u = 0; u < GP_USES; u++)
        profit -= use_prices[u] * sample->use[u];
    return profit;
}

static gp_window best_sampled_window(const gp_ladder *ladder, const gp_choice *choice,
                                     const double *use_prices)
{
    const gp_clock_estimate *left = choice->samples;
    double from = priced(left, use_prices);
    gp_window best =
        gp_ladder_best_window(ladder, choice->units, (gp_worth){from, 1, 0}, left->mhz, left->mhz);
    for (; left + 1 < choice->samples + choice->sample_count; left++) {
        double to = priced(left + 1, use_prices), slope = (to - from) / (left[1].mhz - left->mhz);
        /* A line can gain only if it rises faster than the price does somewhere. */
        if (slope > choice->units * ladder->slope[ladder->count - 1] &&
            fmax(from, to) > best.profit) {
            gp_window window = gp_ladder_best_window(ladder, choice->units, (gp_worth){slope, 0, 1},
                                                     left->mhz, left[1].mhz);
            window.profit += from - slope * left->mhz;
            best = window.profit > best.profit ? window : best;
        }
        from = to;
    }
    return best;
}

static gp_window best_window(const gp_relaxation *relaxation, const gp_choice *choice,
                             const double *use_prices)
{
    const gp_ladder *ladder = &relaxation->space->ladder;
    gp_window window;
    if (!choice->closed && relaxation->space->one_clock) {
        window = (gp_window){priced(choice->samples, use_prices), choice->samples->mhz};
    } else if (!choice->closed) {
        window = best_sampled_window(ladder, choice, use_prices);
    } else {
        window = gp_ladder_best_window(ladder, choice->units, choice->worth, choice->least_mhz,
                                       choice->high_mhz);
        for (int u = 0; u < GP_USES; u++)
            window.profit -= use_prices[u] * choice->use[u];
    }
    window.profit -= REPLICA_PENALTY * relaxation->scale * (choice->replicas - 1);
    return window;
}

static double use_size(const gp_relaxation *relaxation, int use)
{
    return use < GP_USE_PRESSURE ? fmax(relaxation->limits[use], 1e-9) : 1;
}

static void find_gradient(gp_relaxation *relaxation, const double *use_prices, int free_rank)
{
    const gp_ladder *ladder = &relaxation->space->ladder;
    int idle = ladder->count;
    double *gradient = relaxation->gradient, *use_gradient = gradient + ladder->drop_count;
    for (int drop = 0; drop < ladder->drop_count; drop++)
        gradient[drop] = ladder->drops[drop];
    memcpy(use_gradient, relaxation->limits, sizeof relaxation->limits);
    for (int job = 0; job < relaxation->space->problem->job_count; job++) {
        gp_choice *choice = relaxation->choices[relaxation->picked[job]];
        gp_window window = best_window(relaxation, choice, use_prices);
        gp_clock_estimate sample = gp_rating_at(choice, window.mhz);
        idle -= choice->units;
        relaxation->picks[job] = (gp_pick){choice, window.mhz};
        for (int drop = ladder->drop_count - 1; drop >= 0 && ladder->drops[drop] > window.start;
             drop--) {
            double above = ladder->drops[drop] - window.start;
            gradient[drop] -= above < choice->units ? above : choice->units;
        }
        for (int u = 0; u < GP_USES; u++)
            use_gradient[u] -= sample.use[u];
    }
    for (int drop = 0; drop < ladder->drop_count; drop++)
        gradient[drop] = (gradient[drop] - (free_rank < ladder->drops[drop] ? idle : 0)) *
                         gp_ladder_fall(ladder, drop) / ladder->mhz_before[ladder->count];
    for (int u = 0; u < GP_USES; u++)
        use_gradient[u] = isfinite(use_gradient[u]) ? use_gradient[u] / use_size(relaxation, u) : 0;
}

static double idle_score(const gp_relaxation *relaxation)
{
    return relaxation->search->goal.aim == GP_AIM_ENERGY ? -relaxation->space->idle_w : 0;
}

double gp_relaxation_evaluate(gp_relaxation *relaxation, const double *prices)
{
    gp_ladder *ladder = &relaxation->space->ladder;
    double use_prices[GP_USES] = {0};
    int free_rank = gp_ladder_set_prices(ladder, prices, relaxation->tilt,
                                         relaxation->scale / ladder->mhz_before[ladder->count]);
    relaxation->fixed_part = ladder->price_before[ladder->count] + idle_score(relaxation);
    for (int u = 0; u < GP_USES; u++) {
        if (isinf(relaxation->limits[u]))
            continue;
        use_prices[u] =
            prices[ladder->drop_count + u] * relaxation->scale / use_size(relaxation, u);
        relaxation->fixed_part += use_prices[u] * relaxation->limits[u];
    }
    double windows = 0;
    for (int i = 0; i < relaxation->count; i++) {
        relaxation->profits[i] = best_window(relaxation, relaxation->choices[i], use_prices).profit;
        windows += 1 + relaxation->choices[i]->sample_count / 4.0;
    }
    double profit = gp_knapsack_solve(&relaxation->knapsack, relaxation->picked);
    relaxation->search->work += GP_WORK_WINDOW * windows + 20.0 * ladder->count +
                                relaxation->count * fmax(relaxation->knapsack.room, 0) / 4;
    if (isinf(profit))
        return -INFINITY;
    find_gradient(relaxation, use_prices, free_rank);
    return relaxation->fixed_part + profit;
}

double gp_relaxation_worst_score(const gp_relaxation *relaxation)
{
    double total = idle_score(relaxation) - 1e-9 * relaxation->scale;
    for (int job = 0; job < relaxation->space->problem->job_count; job++) {
        double worst = INFINITY;
        for (int i = relaxation->first[job]; i < relaxation->first[job + 1]; i++) {
            const gp_choice *choice = relaxation->choices[i];
            double score =
                choice->closed ? gp_worth_at(choice->worth, choice->least_mhz) : INFINITY;
            for (int s = 0; s < choice->sample_count; s++)
                score = choice->samples[s].score < score ? choice->samples[s].score : score;
            worst = score < worst ? score : worst;
        }
        total += worst;
    }
    return total;
}
