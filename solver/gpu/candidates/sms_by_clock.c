#include "solver/gpu/candidates/sms_by_clock.h"

#include <math.h>

bool gp_ladder_make(gp_ctx *ctx, const double *mhz, int count, gp_ladder *ladder)
{
    *ladder = (gp_ladder){.count = count, .mhz = mhz};
    if (!(ladder->mhz_before = GP_NEW(ctx, double, count + 1)) ||
        !(ladder->drops = GP_NEW(ctx, int, count)) ||
        !(ladder->price = GP_NEW(ctx, double, count)) ||
        !(ladder->price_before = GP_NEW(ctx, double, count + 1)) ||
        !(ladder->slope = GP_NEW(ctx, double, count)))
        return false;
    for (int rank = 0; rank < count; rank++) {
        ladder->mhz_before[rank + 1] = ladder->mhz_before[rank] + mhz[rank];
        if (rank > 0 && mhz[rank] < mhz[rank - 1])
            ladder->drops[ladder->drop_count++] = rank;
    }
    return true;
}

int gp_ladder_set_prices(gp_ladder *ladder, const double *slopes, double tilt, double unit)
{
    double price = 0,
           slope = ladder->drop_count ? unit * fmin(slopes[ladder->drop_count - 1] - tilt, 0) : 0;
    int cheapest = ladder->count - 1;
    for (int rank = ladder->count - 1, drop = ladder->drop_count - 1; rank >= 0; rank--) {
        if (drop >= 0 && ladder->drops[drop] == rank + 1) {
            slope = unit * (slopes[drop--] - tilt);
            price += slope * (ladder->mhz[rank] - ladder->mhz[rank + 1]);
        }
        ladder->price[rank] = price;
        ladder->slope[rank] = slope;
        cheapest = price < ladder->price[cheapest] ? rank : cheapest;
    }
    double least = ladder->price[cheapest];
    for (int rank = 0; rank < ladder->count; rank++) {
        ladder->price[rank] -= least;
        ladder->price_before[rank + 1] = ladder->price_before[rank] + ladder->price[rank];
    }
    return cheapest;
}

static double window_mhz(const gp_ladder *ladder, int start, int sms)
{
    return (ladder->mhz_before[start + sms] - ladder->mhz_before[start]) / sms;
}

/* What a window saves for each MHz of mean clock that it loses by sliding down one rank. */
static double saving(const gp_ladder *ladder, int start, int sms)
{
    double fall = ladder->mhz[start] - ladder->mhz[start + sms];
    return sms * (fall > 0 ? (ladder->price[start] - ladder->price[start + sms]) / fall
                           : ladder->slope[start]);
}

static double best_clock(gp_worth worth, double price_slope, double low, double high)
{
    if (low >= high || gp_worth_slope(worth, high) >= price_slope)
        return high;
    if (gp_worth_slope(worth, low) <= price_slope)
        return low;
    return (sqrt(worth.gain * worth.clocked / price_slope) - worth.clocked) / worth.fixed;
}

gp_window gp_ladder_best_window(const gp_ladder *ladder, int sms, gp_worth worth, double low,
                                double high)
{
    int last = ladder->count - sms, start = ladder->drop_count ? 0 : last;
    for (int end = last; start < end;) {
        int middle = (start + end) / 2;
        double next = window_mhz(ladder, middle + 1, sms);
        if (next >= low &&
            (next >= high || gp_worth_slope(worth, next) <= saving(ladder, middle, sms)))
            start = middle + 1;
        else
            end = middle;
    }
    double top = window_mhz(ladder, start, sms), price_slope = 0, fall = 0;
    if (start < last) {
        price_slope = saving(ladder, start, sms);
        fall = (ladder->mhz[start] - ladder->mhz[start + sms]) / sms;
        low = low > top - fall ? low : top - fall;
    }
    double mhz = best_clock(worth, price_slope, low, high < top ? high : top);
    double price = ladder->price_before[start + sms] - ladder->price_before[start];
    return (gp_window){
        .profit = gp_worth_at(worth, mhz) - price + price_slope * (top - mhz),
        .mhz = mhz,
        .start = start + (fall > 0 ? (top - mhz) / fall : 0),
    };
}
