#include "solver/gpu/candidates/envelopes.h"

#include "solver/gpu/candidates/replica_knapsack.h"

/* Prices on capacity, over the one at which the first replica breaks even. */
static const double markups[] = {2, 1.3, 1.1, 1.03, 1, 0.7, 0};

static bool is_envelope(const gp_choice *choice)
{
    return choice && choice->kind == GP_ENVELOPE;
}

static void take_parts(const gp_packer *split, gp_choice *envelope)
{
    envelope->part_count = gp_pack_parts(split, envelope->units, envelope->parts);
}

static double *least_of(gp_choice *envelope, gp_summed_figure counted)
{
    return counted == GP_MEAN_SUM ? &envelope->mean_w
                                  : &envelope->use[GP_USE_PRESSURE + counted - GP_PRESSURE_SUM];
}

/* As when they were listed, any price on capacity gives a lower bound. The thriftiest bundle
 * is that of the lowest price at which it suffices. */
static void bound_quantity(gp_packer *split, gp_choice **choices, int count,
                           gp_summed_figure counted)
{
    double lowest = gp_pack_lowest_price(split, counted);
    for (int m = 0; m < GP_LENGTH(markups) && isfinite(lowest); m++) {
        double price = lowest * markups[m], earned = price * split->rate * (1 - GP_PRECISION);
        gp_pack(split, counted, price);
        for (int i = 0; i < count; i++) {
            if (!is_envelope(choices[i]))
                continue;
            double *least = least_of(choices[i], counted);
            *least = fmax(*least, earned - split->several[choices[i]->units].profit);
            if (counted == GP_MEAN_SUM && gp_pack_suffices(split, choices[i]->units))
                take_parts(split, choices[i]);
        }
    }
}

static void apply_packer(gp_packer *split, gp_choice **choices, int count)
{
    bool any = false;
    gp_pack(split, GP_QUANTITIES, 0);
    for (int i = 0; i < count; i++) {
        if (!is_envelope(choices[i]))
            continue;
        if (!gp_pack_suffices(split, choices[i]->units)) {
            choices[i] = NULL;
            continue;
        }
        any = true;
        take_parts(split, choices[i]);
    }
    for (int r = 0; r < GP_RESOURCE_COUNT && any; r++)
        bound_quantity(split, choices, count, GP_PRESSURE_SUM + r);
    if (!any || split->search->goal.aim != GP_AIM_ENERGY)
        return;
    bound_quantity(split, choices, count, GP_MEAN_SUM);
    for (int i = 0; i < count; i++)
        if (is_envelope(choices[i]))
            gp_rate_choice(split->space, split->search, choices[i], NULL);
}

void gp_reset_envelope(const gp_packer *split, gp_choice *envelope)
{
    envelope->examined = !split->space->problem->jobs[split->job].p99_ms;
    envelope->mean_w = split->least[GP_MEAN_SUM][envelope->units];
    for (int r = 0; r < GP_RESOURCE_COUNT; r++)
        envelope->use[GP_USE_PRESSURE + r] = 0;
}

void gp_rate_envelopes(gp_packer *split, gp_choice **choices, int count, const gp_crowd *crowd)
{
    while (count > 0 && !is_envelope(choices[count - 1]))
        count--;
    if (count == 0)
        return;
    gp_packer_rate(split, crowd, choices[count - 1]->units);
    apply_packer(split, choices, count);
}

/* Simulates until the best bundle of the largest size is known, or known not to be enough. */
static bool settle_bundle(gp_packer *split, gp_summed_figure counted, double price)
{
    for (;;) {
        gp_pack(split, counted, price);
        if (counted == GP_QUANTITIES && !gp_pack_suffices(split, split->largest))
            return false;
        if (gp_search_spent(split->search) || !gp_pack_learn(split, split->largest))
            return true;
    }
}

void gp_examine_envelope(gp_packer *split, gp_choice **choices, int count, int units)
{
    int largest = split->largest;
    gp_packer_narrow(split, units);
    if (settle_bundle(split, GP_QUANTITIES, 0) && split->search->goal.aim == GP_AIM_ENERGY) {
        double lowest = gp_pack_lowest_price(split, GP_MEAN_SUM);
        for (int m = 0; m < GP_LENGTH(markups) && markups[m] > 1 && isfinite(lowest); m++)
            settle_bundle(split, GP_MEAN_SUM, lowest * markups[m]);
    }
    gp_packer_narrow(split, largest);
    apply_packer(split, choices, count);
}
