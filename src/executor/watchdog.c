#include "src/executor/watchdog.h"

#include "models/core/number.h"

#include <gsl/gsl_statistics_double.h>
#include <string.h>

/* Lines that come within this time of each other are one report. */
#define BURST_SECONDS 0.02
/* A gap is a stall once it is this many times the usual one. Programs vary by less. */
#define STALL_RATIO 3
/* A busy host can hold up a healthy program for a fraction of a second. */
#define LEAST_STALL_SECONDS 0.5
#define LEAST_HANG_SECONDS 2.0
/* A program's first lines often come sooner than the rest. */
#define LEAST_GAPS 3

void gp_watchdog_learn(gp_watchdog *watchdog, double seconds)
{
    watchdog->burst += seconds;
    if (watchdog->burst < BURST_SECONDS)
        return;
    watchdog->recent[watchdog->count++ % GP_RECENT_GAPS] = watchdog->burst;
    watchdog->longest = fmax(watchdog->longest, watchdog->burst);
    watchdog->burst = 0;
}

bool gp_watchdog_record(gp_ctx *ctx, gp_watchdog *watchdog, gp_silence silence)
{
    if (silence.to - silence.from <= LEAST_STALL_SECONDS)
        return true;
    gp_silence *slot = GP_APPEND(ctx, watchdog->suspects, watchdog->suspect_count);
    if (slot)
        *slot = silence;
    return slot != NULL;
}

/* The lower median, so that one stall among two gaps is not taken for the pace. */
static double usual_gap(const gp_watchdog *watchdog)
{
    double gaps[GP_RECENT_GAPS];
    size_t count = watchdog->count < GP_RECENT_GAPS ? (size_t)watchdog->count : GP_RECENT_GAPS;
    memcpy(gaps, watchdog->recent, sizeof gaps);
    return count ? gsl_stats_select(gaps, 1, count, (count - 1) / 2) : INFINITY;
}

/* A stall's figure still stands for one usual gap. */
static double lost_seconds(gp_silence silence, double usual, double opened)
{
    if (silence.to - silence.from <= fmax(STALL_RATIO * usual, LEAST_STALL_SECONDS))
        return 0;
    return fmax(0, silence.to - fmax(silence.from + usual, opened));
}

double gp_watchdog_stalled(const gp_watchdog *watchdog, double opened, gp_silence current)
{
    double usual = usual_gap(watchdog), lost = lost_seconds(current, usual, opened);
    for (int i = 0; i < watchdog->suspect_count; i++)
        lost += lost_seconds(watchdog->suspects[i], usual, opened);
    return lost;
}

double gp_watchdog_hang_seconds(const gp_watchdog *watchdog)
{
    return watchdog->count < LEAST_GAPS ? INFINITY
                                        : fmax(STALL_RATIO * watchdog->longest, LEAST_HANG_SECONDS);
}
