/* Telling a stall from a program's usual pace. A program's figures are rates, and say nothing of
 * the time in which it printed none, so the gaps between them are watched. */
#ifndef GP_EXECUTOR_WATCHDOG_H
#define GP_EXECUTOR_WATCHDOG_H

#include "models/core/context.h"

#define GP_RECENT_GAPS 31

typedef struct {
    double from, to;
} gp_silence;

/* It starts as zeros. Times are in seconds. */
typedef struct {
    double recent[GP_RECENT_GAPS], longest;
    long count;
    double burst;         /* the length of the gaps so far that were too short to count alone */
    gp_silence *suspects; /* the gaps that are long enough to be stalls */
    int suspect_count;
} gp_watchdog;

/* Learns the pace from a gap between figures, or from the length of a run. */
void gp_watchdog_learn(gp_watchdog *watchdog, double seconds);
/* Records time that no figure accounts for. */
bool gp_watchdog_record(gp_ctx *ctx, gp_watchdog *watchdog, gp_silence silence);

/* The time after `opened` that was lost to stalls, the `current` silence included. */
double gp_watchdog_stalled(const gp_watchdog *watchdog, double opened, gp_silence current);
/* The silence after which the program has hung; INFINITY until its pace is known. */
double gp_watchdog_hang_seconds(const gp_watchdog *watchdog);

#endif
