#include "solver/gpu/milp/patterns.h"

#include <string.h>

/* Heuristic: the depth-first search gives up after this many steps for each set that it may
 * list. */
#define STEPS_PER_PATTERN 30

typedef struct {
    const gp_sms_by_clock *by_clock;
    const gp_gpu_candidate *candidate;
    double least_sum, least_profit;
    double slope, intercept; /* of a tangent to the utility, against the summed clocks */
    int *tiers;              /* of the set so far */
    gp_patterns *patterns;
    int most, steps_left;
} lister;

/* Whether the set so far could be completed with `left` SMs from this rank on. */
static bool can_complete(const lister *self, int rank, int left, double sum, double price)
{
    gp_sms_by_clock rest = gp_sms_from_rank(self->by_clock, rank);
    if (left > rest.count)
        return false;
    double low = (self->least_sum - sum) / left, high = gp_window_mean(&rest, 0, left);
    if (low > high)
        return false;
    low = fmax(low, gp_window_mean(&rest, rest.count - left, left));
    gp_window window =
        gp_best_window(&rest, left, (gp_utility){self->slope * left, 0, 1}, low, high);
    return self->intercept + self->slope * sum - price + window.profit >= self->least_profit;
}

/* False once there are too many. */
static bool record(lister *self, double sum, double price)
{
    int sms = self->candidate->units;
    if (sum < self->least_sum ||
        gp_utility_at(self->candidate->utility, sum / sms) - price < self->least_profit)
        return true;
    if (self->patterns->count == self->most)
        return false;
    memcpy(self->patterns->tiers + sms * self->patterns->count++, self->tiers, sizeof(int) * sms);
    return true;
}

/* The next SM is the one at `rank`, or the first of a slower tier. */
static bool extend(lister *self, int size, int tier, int rank, double sum, double price)
{
    const gp_sms_by_clock *by_clock = self->by_clock;
    int left = self->candidate->units - size;
    if (left == 0)
        return record(self, sum, price);
    tier += rank == gp_tier_start(by_clock, tier + 1);
    for (; can_complete(self, rank, left, sum, price); rank = gp_tier_start(by_clock, ++tier)) {
        self->tiers[size] = tier;
        if (--self->steps_left < 0 ||
            !extend(self, size + 1, tier, rank + 1, sum + by_clock->mhz[rank],
                    price + by_clock->price[rank]))
            return false;
    }
    return true;
}

bool gp_list_patterns(gp_ctx *ctx, const gp_sms_by_clock *by_clock,
                      const gp_gpu_candidate *candidate, double loss, int most,
                      gp_patterns *patterns)
{
    int sms = candidate->units;
    gp_window best = gp_best_window(by_clock, sms, candidate->utility, candidate->least_mhz,
                                    candidate->high_mhz);
    double slope = gp_utility_slope(candidate->utility, best.mhz);
    lister self = {
        .by_clock = by_clock,
        .candidate = candidate,
        .least_sum = sms * candidate->least_mhz * (1 - 1e-12),
        .least_profit = best.profit - loss,
        .slope = slope / sms,
        .intercept = gp_utility_at(candidate->utility, best.mhz) - slope * best.mhz,
        .patterns = patterns,
        .most = most,
        .steps_left = STEPS_PER_PATTERN * most,
    };
    *patterns = (gp_patterns){.tiers = GP_NEW(ctx, int, sms *most)};
    if (!patterns->tiers || !(self.tiers = GP_NEW(ctx, int, sms)))
        return false;
    if (!extend(&self, 0, 0, 0, 0, 0))
        patterns->count = -1;
    return true;
}
