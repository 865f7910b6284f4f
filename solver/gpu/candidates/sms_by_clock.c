#include "solver/gpu/candidates/sms_by_clock.h"

#include <math.h>

bool gp_sms_by_clock_make(gp_ctx *ctx, const double *mhz, int count, gp_sms_by_clock *by_clock)
{
    *by_clock = (gp_sms_by_clock){.count = count, .mhz = mhz};
    if (!(by_clock->mhz_before = GP_NEW(ctx, double, count + 1)) ||
        !(by_clock->drops = GP_NEW(ctx, int, count)) ||
        !(by_clock->price = GP_NEW(ctx, double, count)) ||
        !(by_clock->price_before = GP_NEW(ctx, double, count + 1)) ||
        !(by_clock->slope = GP_NEW(ctx, double, count)))
        return false;
    for (int rank = 0; rank < count; rank++) {
        by_clock->mhz_before[rank + 1] = by_clock->mhz_before[rank] + mhz[rank];
        if (rank > 0 && mhz[rank] < mhz[rank - 1])
            by_clock->drops[by_clock->drop_count++] = rank;
    }
    return true;
}

int gp_set_sm_prices(gp_sms_by_clock *by_clock, const double *slopes, double slope_offset,
                     double unit)
{
    double price = 0, slope = by_clock->drop_count
                                  ? unit * fmin(slopes[by_clock->drop_count - 1] - slope_offset, 0)
                                  : 0;
    int cheapest = by_clock->count - 1;
    for (int rank = by_clock->count - 1, drop = by_clock->drop_count - 1; rank >= 0; rank--) {
        if (drop >= 0 && by_clock->drops[drop] == rank + 1) {
            slope = unit * (slopes[drop--] - slope_offset);
            price += slope * (by_clock->mhz[rank] - by_clock->mhz[rank + 1]);
        }
        by_clock->price[rank] = price;
        by_clock->slope[rank] = slope;
        cheapest = price < by_clock->price[cheapest] ? rank : cheapest;
    }
    double least = by_clock->price[cheapest];
    for (int rank = 0; rank < by_clock->count; rank++) {
        by_clock->price[rank] -= least;
        by_clock->price_before[rank + 1] = by_clock->price_before[rank] + by_clock->price[rank];
    }
    return cheapest;
}

static double window_mhz(const gp_sms_by_clock *by_clock, int start, int sms)
{
    return (by_clock->mhz_before[start + sms] - by_clock->mhz_before[start]) / sms;
}

/* What a window saves for each MHz of mean clock that it loses by sliding down one rank. */
static double saving(const gp_sms_by_clock *by_clock, int start, int sms)
{
    double fall = by_clock->mhz[start] - by_clock->mhz[start + sms];
    return sms * (fall > 0 ? (by_clock->price[start] - by_clock->price[start + sms]) / fall
                           : by_clock->slope[start]);
}

static double best_clock(gp_utility utility, double price_slope, double low, double high)
{
    if (low >= high || gp_utility_slope(utility, high) >= price_slope)
        return high;
    if (gp_utility_slope(utility, low) <= price_slope)
        return low;
    return (sqrt(utility.gain * utility.clocked / price_slope) - utility.clocked) / utility.fixed;
}

gp_window gp_best_window(const gp_sms_by_clock *by_clock, int sms, gp_utility utility, double low,
                         double high)
{
    int last = by_clock->count - sms, start = by_clock->drop_count ? 0 : last;
    for (int end = last; start < end;) {
        int middle = (start + end) / 2;
        double next = window_mhz(by_clock, middle + 1, sms);
        if (next >= low &&
            (next >= high || gp_utility_slope(utility, next) <= saving(by_clock, middle, sms)))
            start = middle + 1;
        else
            end = middle;
    }
    double top = window_mhz(by_clock, start, sms), price_slope = 0, fall = 0;
    if (start < last) {
        price_slope = saving(by_clock, start, sms);
        fall = (by_clock->mhz[start] - by_clock->mhz[start + sms]) / sms;
        low = low > top - fall ? low : top - fall;
    }
    double mhz = best_clock(utility, price_slope, low, high < top ? high : top);
    double price = by_clock->price_before[start + sms] - by_clock->price_before[start];
    return (gp_window){
        .profit = gp_utility_at(utility, mhz) - price + price_slope * (top - mhz),
        .mhz = mhz,
        .start = start + (fall > 0 ? (top - mhz) / fall : 0),
    };
}
