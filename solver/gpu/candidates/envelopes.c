#include "solver/gpu/candidates/envelopes.h"

#include "solver/gpu/candidates/replica_knapsack.h"

/* Prices on capacity, over the one at which the first replica breaks even. A short heuristic list,
 * since it is tried at every node; any price gives a valid bound. */
static const double markups[] = {2, 1.3, 1.1, 1.03, 1, 0.7, 0};

static bool is_envelope(const gp_gpu_candidate *candidate)
{
    return candidate && candidate->kind == GP_ENVELOPE;
}

static void take_parts(const gp_replica_knapsack *knapsack, gp_gpu_candidate *envelope)
{
    envelope->part_count = gp_replicas_parts(knapsack, envelope->units, envelope->parts);
}

static double *least_of(gp_gpu_candidate *envelope, gp_summed_figure counted)
{
    return counted == GP_MEAN_SUM ? &envelope->mean_w
                                  : &envelope->use[GP_USE_PRESSURE + counted - GP_PRESSURE_SUM];
}

/* A Lagrangian bound on the quantity. For energy, an envelope also keeps the bundle of the lowest
 * price that serves the rate. */
static void bound_quantity(gp_replica_knapsack *knapsack, gp_gpu_candidate **candidates, int count,
                           gp_summed_figure counted)
{
    double lowest = gp_replicas_lowest_price(knapsack, counted);
    for (int m = 0; m < GP_LENGTH(markups) && isfinite(lowest); m++) {
        double price = lowest * markups[m], earned = price * knapsack->rate * (1 - GP_PRECISION);
        gp_replicas_solve(knapsack, counted, price);
        for (int i = 0; i < count; i++) {
            if (!is_envelope(candidates[i]))
                continue;
            double *least = least_of(candidates[i], counted);
            *least = fmax(*least, earned - knapsack->several[candidates[i]->units].profit);
            if (counted == GP_MEAN_SUM && gp_replicas_suffice(knapsack, candidates[i]->units))
                take_parts(knapsack, candidates[i]);
        }
    }
}

static void tighten_envelopes(gp_replica_knapsack *knapsack, gp_gpu_candidate **candidates,
                              int count)
{
    bool any = false;
    gp_replicas_solve(knapsack, GP_QUANTITIES, 0);
    for (int i = 0; i < count; i++) {
        if (!is_envelope(candidates[i]))
            continue;
        if (!gp_replicas_suffice(knapsack, candidates[i]->units)) {
            candidates[i] = NULL;
            continue;
        }
        any = true;
        take_parts(knapsack, candidates[i]);
    }
    for (int r = 0; r < GP_RESOURCE_COUNT && any; r++)
        bound_quantity(knapsack, candidates, count, GP_PRESSURE_SUM + r);
    if (!any || knapsack->search->goal.aim != GP_AIM_ENERGY)
        return;
    bound_quantity(knapsack, candidates, count, GP_MEAN_SUM);
    for (int i = 0; i < count; i++)
        if (is_envelope(candidates[i]))
            gp_estimate_candidate(knapsack->subproblem, knapsack->search, candidates[i], NULL);
}

void gp_reset_envelope(const gp_replica_knapsack *knapsack, gp_gpu_candidate *envelope)
{
    envelope->p99_checked = !knapsack->subproblem->problem->jobs[knapsack->job].p99_ms;
    envelope->mean_w = knapsack->least[GP_MEAN_SUM][envelope->units];
    for (int r = 0; r < GP_RESOURCE_COUNT; r++)
        envelope->use[GP_USE_PRESSURE + r] = 0;
}

void gp_estimate_envelopes(gp_replica_knapsack *knapsack, gp_gpu_candidate **candidates, int count,
                           const gp_pressure_bound *pressure_bound)
{
    while (count > 0 && !is_envelope(candidates[count - 1]))
        count--;
    if (count == 0)
        return;
    gp_replicas_estimate(knapsack, pressure_bound, candidates[count - 1]->units);
    tighten_envelopes(knapsack, candidates, count);
}

/* Simulates until the best bundle of the largest size is known, or known not to be enough. */
static bool simulate_best_bundle(gp_replica_knapsack *knapsack, gp_summed_figure counted,
                                 double price)
{
    for (;;) {
        gp_replicas_solve(knapsack, counted, price);
        if (counted == GP_QUANTITIES && !gp_replicas_suffice(knapsack, knapsack->largest))
            return false;
        if (gp_search_spent(knapsack->search) || !gp_replicas_simulate(knapsack, knapsack->largest))
            return true;
    }
}

void gp_check_envelope_p99(gp_replica_knapsack *knapsack, gp_gpu_candidate **candidates, int count,
                           int units)
{
    int largest = knapsack->largest;
    gp_replicas_limit_size(knapsack, units);
    if (simulate_best_bundle(knapsack, GP_QUANTITIES, 0) &&
        knapsack->search->goal.aim == GP_AIM_ENERGY) {
        double lowest = gp_replicas_lowest_price(knapsack, GP_MEAN_SUM);
        for (int m = 0; m < GP_LENGTH(markups) && markups[m] > 1 && isfinite(lowest); m++)
            simulate_best_bundle(knapsack, GP_MEAN_SUM, lowest * markups[m]);
    }
    gp_replicas_limit_size(knapsack, largest);
    tighten_envelopes(knapsack, candidates, count);
}
