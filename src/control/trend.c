/* Change-point detection on a Poisson stream, by a likelihood-ratio test over spans of growing
 * length. */
#include "src/control/trend.h"

#include <math.h>

/* Many spans are tested hundreds of times a second, so a false alarm must be very unlikely. */
#define ALARM_DEVIATIONS 5.5

static struct gp_trend_mark mark_at(const gp_trend *trend, long position)
{
    return trend->marks[position % GP_TREND_MARKS];
}

static double log_likelihood_term(double count, double expected)
{
    return count > 0 ? count * log(count / expected) : 0;
}

/* How much likelier two Poisson rates that meet at `split` are than one, in standard deviations. */
static double deviations_at(const gp_trend *trend, long split)
{
    struct gp_trend_mark first = mark_at(trend, trend->first), middle = mark_at(trend, split),
                         last = mark_at(trend, trend->last);
    double rate = (last.total - first.total) / (last.at - first.at);
    double log_ratio =
        log_likelihood_term(middle.total - first.total, rate * (middle.at - first.at)) +
        log_likelihood_term(last.total - middle.total, rate * (last.at - middle.at));
    return sqrt(2 * fmax(log_ratio, 0));
}

bool gp_trend_add(gp_trend *trend, double at, double total)
{
    if (at <= mark_at(trend, trend->last).at)
        return false;
    trend->marks[++trend->last % GP_TREND_MARKS] = (struct gp_trend_mark){at, total};
    if (trend->last - trend->first == GP_TREND_MARKS)
        trend->first++;
    long change = 0;
    double most = ALARM_DEVIATIONS;
    for (long span = 1; trend->last - span > trend->first; span += (span + 1) / 2) {
        double deviations = deviations_at(trend, trend->last - span);
        if (deviations > most) {
            most = deviations;
            change = trend->last - span;
        }
    }
    if (change)
        trend->first = change;
    return change != 0;
}

double gp_trend_rate(const gp_trend *trend, double deviations)
{
    struct gp_trend_mark first = mark_at(trend, trend->first), last = mark_at(trend, trend->last);
    double count = last.total - first.total;
    return count > 0 ? fmax(0, count + deviations * sqrt(count)) / (last.at - first.at) : 0;
}
