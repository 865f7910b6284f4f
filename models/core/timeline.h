/* How a run went, window by window. */
#ifndef GP_CORE_TIMELINE_H
#define GP_CORE_TIMELINE_H

#include "models/core/provenance.h"

#include <stdbool.h>

#define GP_MOST_WINDOWS 4096

typedef struct {
    double time_s;              /* of its end */
    double sms;                 /* the mean that it could use, after loans */
    double offered, throughput; /* per second */
    double waiting;             /* at its end */
    double correction;          /* measured speed over the model's */
    bool missed;                /* a limit did not hold */
    bool unjudged;              /* none was seen to be missed, but one could not be seen */
} gp_timeline_window;

/* One partition. */
typedef struct {
    const char *job;
    int gpu, replica;
    int planned_sms;
    double offered, done;         /* in all */
    int judged, missed, unjudged; /* windows */
    gp_timeline_window *windows;
    int window_count;
} gp_track;

typedef struct {
    const char *plan; /* path */
    const char *device;
    gp_provenance provenance;
    double seconds;
    int repartitions, loans;
    gp_track *tracks;
    int track_count;
} gp_timeline;

#endif
