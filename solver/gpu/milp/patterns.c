#include "solver/gpu/milp/patterns.h"

#include <string.h>

#define STEPS_PER_PATTERN 30

typedef struct {
    const gp_ladder *ladder;
    const gp_choice *choice;
    double least_sum, least_profit;
    double slope, intercept; /* of a tangent to the worth, against the summed clocks */
    int *tiers;              /* of the set so far */
    gp_patterns *patterns;
    int most, steps_left;
} lister;

/* Whether the set so far could be completed with `left` SMs from this rank on. */
static bool has_hope(const lister *list, int rank, int left, double sum, double price)
{
    gp_ladder rest = gp_ladder_from(list->ladder, rank);
    if (left > rest.count)
        return false;
    double low = (list->least_sum - sum) / left, high = gp_ladder_mean(&rest, 0, left);
    if (low > high)
        return false;
    low = fmax(low, gp_ladder_mean(&rest, rest.count - left, left));
    gp_window window =
        gp_ladder_best_window(&rest, left, (gp_worth){list->slope * left, 0, 1}, low, high);
    return list->intercept + list->slope * sum - price + window.profit >= list->least_profit;
}

/* False once there are too many. */
static bool record(lister *list, double sum, double price)
{
    int sms = list->choice->units;
    if (sum < list->least_sum ||
        gp_worth_at(list->choice->worth, sum / sms) - price < list->least_profit)
        return true;
    if (list->patterns->count == list->most)
        return false;
    memcpy(list->patterns->tiers + sms * list->patterns->count++, list->tiers, sizeof(int) * sms);
    return true;
}

/* The next SM is the one at `rank`, or the first of a slower tier. */
static bool extend(lister *list, int size, int tier, int rank, double sum, double price)
{
    const gp_ladder *ladder = list->ladder;
    int left = list->choice->units - size;
    if (left == 0)
        return record(list, sum, price);
    tier += rank == gp_tier_start(ladder, tier + 1);
    for (; has_hope(list, rank, left, sum, price); rank = gp_tier_start(ladder, ++tier)) {
        list->tiers[size] = tier;
        if (--list->steps_left < 0 || !extend(list, size + 1, tier, rank + 1,
                                              sum + ladder->mhz[rank], price + ladder->price[rank]))
            return false;
    }
    return true;
}

bool gp_list_patterns(gp_ctx *ctx, const gp_ladder *ladder, const gp_choice *choice, double loss,
                      int most, gp_patterns *patterns)
{
    int sms = choice->units;
    gp_window best =
        gp_ladder_best_window(ladder, sms, choice->worth, choice->least_mhz, choice->high_mhz);
    double slope = gp_worth_slope(choice->worth, best.mhz);
    lister list = {
        .ladder = ladder,
        .choice = choice,
        .least_sum = sms * choice->least_mhz * (1 - 1e-12),
        .least_profit = best.profit - loss,
        .slope = slope / sms,
        .intercept = gp_worth_at(choice->worth, best.mhz) - slope * best.mhz,
        .patterns = patterns,
        .most = most,
        .steps_left = STEPS_PER_PATTERN * most,
    };
    *patterns = (gp_patterns){.tiers = GP_NEW(ctx, int, sms *most)};
    if (!patterns->tiers || !(list.tiers = GP_NEW(ctx, int, sms)))
        return false;
    if (!extend(&list, 0, 0, 0, 0, 0))
        patterns->count = -1;
    return true;
}
