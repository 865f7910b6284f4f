/* A card's SMs from fastest to slowest, each with a price. An SM's place in that order is its rank.
 *
 * Prices are convex in the clock. So of all sets of n SMs with one mean clock, none is cheaper
 * than a window of neighbouring ranks, if the window may start part of the way through an SM. */
#ifndef GP_SOLVER_GPU_CANDIDATES_SMS_BY_CLOCK_H
#define GP_SOLVER_GPU_CANDIDATES_SMS_BY_CLOCK_H

#include "models/core/context.h"

/* What a mean clock earns: gain / (fixed + clocked / mhz). It is concave in the clock. */
typedef struct {
    double gain, fixed, clocked;
} gp_worth;

static inline double gp_worth_at(gp_worth worth, double mhz)
{
    return worth.gain * mhz / (worth.fixed * mhz + worth.clocked);
}

static inline double gp_worth_slope(gp_worth worth, double mhz)
{
    double time = worth.fixed * mhz + worth.clocked;
    return worth.gain * worth.clocked / (time * time);
}

typedef struct {
    int count;
    const double *mhz;
    double *mhz_before; /* the sum over lower ranks, for each rank up to `count` */
    int *drops;         /* the ranks whose clock is below that of the rank before */
    int drop_count;
    double *price, *price_before;
    double *slope; /* of the price against the clock, at each rank */
} gp_ladder;

/* `mhz` descends, and is kept. */
bool gp_ladder_make(gp_ctx *ctx, const double *mhz, int count, gp_ladder *ladder);

static inline double gp_ladder_mean(const gp_ladder *ladder, int start, int sms)
{
    if (ladder->mhz[start] == ladder->mhz[start + sms - 1])
        return ladder->mhz[start];
    return (ladder->mhz_before[start + sms] - ladder->mhz_before[start]) / sms;
}

static inline double gp_ladder_fall(const gp_ladder *ladder, int drop)
{
    return ladder->mhz[ladder->drops[drop] - 1] - ladder->mhz[ladder->drops[drop]];
}

/* SMs of one clock make a tier, and tiers count from the fastest. */
static inline int gp_tier_start(const gp_ladder *ladder, int tier)
{
    return tier == 0 ? 0 : tier > ladder->drop_count ? ladder->count : ladder->drops[tier - 1];
}

/* The SMs from this rank on, with their prices: good for means and windows only. */
static inline gp_ladder gp_ladder_from(const gp_ladder *ladder, int rank)
{
    return (gp_ladder){.count = ladder->count - rank,
                       .mhz = ladder->mhz + rank,
                       .mhz_before = ladder->mhz_before + rank,
                       .drop_count = ladder->drop_count,
                       .price = ladder->price + rank,
                       .price_before = ladder->price_before + rank,
                       .slope = ladder->slope + rank};
}

/* Across each drop the price rises by unit × (slopes[drop] - tilt) for each MHz, and the cheapest
 * SM is free. The slopes must not increase. Gives that SM's rank. */
int gp_ladder_set_prices(gp_ladder *ladder, const double *slopes, double tilt, double unit);

typedef struct {
    double profit; /* worth less price */
    double mhz;
    double start; /* a rank, with a fraction */
} gp_window;

/* The most profitable mean clock from `low` to `high` for this many SMs. Below the slowest window
 * the price is that window's, as clocks can be set lower but not higher. */
gp_window gp_ladder_best_window(const gp_ladder *ladder, int sms, gp_worth worth, double low,
                                double high);

#endif
