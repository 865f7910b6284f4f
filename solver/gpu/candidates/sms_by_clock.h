/* A card's SMs from fastest to slowest, each with a price. An SM's place in that order is its rank.
 *
 * Prices are convex in the clock. So of all sets of n SMs with one mean clock, none is cheaper
 * than a window of neighbouring ranks, if the window may start part of the way through an SM. */
#ifndef GP_SOLVER_GPU_CANDIDATES_SMS_BY_CLOCK_H
#define GP_SOLVER_GPU_CANDIDATES_SMS_BY_CLOCK_H

#include "models/core/context.h"

/* The utility of a mean clock: gain / (fixed + clocked / mhz). It is concave in the clock. */
typedef struct {
    double gain, fixed, clocked;
} gp_utility;

static inline double gp_utility_at(gp_utility utility, double mhz)
{
    return utility.gain * mhz / (utility.fixed * mhz + utility.clocked);
}

static inline double gp_utility_slope(gp_utility utility, double mhz)
{
    double time = utility.fixed * mhz + utility.clocked;
    return utility.gain * utility.clocked / (time * time);
}

typedef struct {
    int count;
    const double *mhz;
    double *mhz_before; /* the sum over lower ranks, for each rank up to `count` */
    int *drops;         /* the ranks whose clock is below that of the rank before */
    int drop_count;
    double *price, *price_before;
    double *slope; /* of the price against the clock, at each rank */
} gp_sms_by_clock;

/* `mhz` descends, and is kept. */
bool gp_sms_by_clock_make(gp_ctx *ctx, const double *mhz, int count, gp_sms_by_clock *by_clock);

static inline double gp_window_mean(const gp_sms_by_clock *by_clock, int start, int sms)
{
    if (by_clock->mhz[start] == by_clock->mhz[start + sms - 1])
        return by_clock->mhz[start];
    return (by_clock->mhz_before[start + sms] - by_clock->mhz_before[start]) / sms;
}

static inline double gp_drop_mhz(const gp_sms_by_clock *by_clock, int drop)
{
    return by_clock->mhz[by_clock->drops[drop] - 1] - by_clock->mhz[by_clock->drops[drop]];
}

/* SMs of one clock make a tier, and tiers count from the fastest. */
static inline int gp_tier_start(const gp_sms_by_clock *by_clock, int tier)
{
    return tier == 0                     ? 0
           : tier > by_clock->drop_count ? by_clock->count
                                         : by_clock->drops[tier - 1];
}

/* The SMs from this rank on, with their prices: good for means and windows only. */
static inline gp_sms_by_clock gp_sms_from_rank(const gp_sms_by_clock *by_clock, int rank)
{
    return (gp_sms_by_clock){.count = by_clock->count - rank,
                             .mhz = by_clock->mhz + rank,
                             .mhz_before = by_clock->mhz_before + rank,
                             .drop_count = by_clock->drop_count,
                             .price = by_clock->price + rank,
                             .price_before = by_clock->price_before + rank,
                             .slope = by_clock->slope + rank};
}

/* Across each drop the price rises by unit × (slopes[drop] - slope_offset) for each MHz, and the
 * cheapest SM is free. The slopes must not increase. Gives that SM's rank. */
int gp_set_sm_prices(gp_sms_by_clock *by_clock, const double *slopes, double slope_offset,
                     double unit);

typedef struct {
    double profit; /* utility less price */
    double mhz;
    double start; /* a rank, with a fraction */
} gp_window;

/* The most profitable mean clock from `low` to `high` for this many SMs. Below the slowest window
 * the price is that window's, as clocks can be set lower but not higher. */
gp_window gp_best_window(const gp_sms_by_clock *by_clock, int sms, gp_utility utility, double low,
                         double high);

#endif
