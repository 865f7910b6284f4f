/* What the controller believes of one partition: how fast it is on each number of SMs, and how fast
 * it has to be. Speeds are work per second in full batches. */
#ifndef GP_CONTROL_TRACKER_H
#define GP_CONTROL_TRACKER_H

#include "models/contention/contention.h"
#include "models/core/gauge.h"
#include "models/queue/queue.h"
#include "src/control/trend.h"

#define GP_TRACKER_SPEEDS 48

typedef struct {
    const gp_job *job;
    const gp_partition *planned;
    double solo, goal;
    double *alone;      /* its speed on each number of SMs; 0 where it cannot run */
    gp_demand *demands; /* likewise, while busy; NULL if the jobs do not contend */
    double fastest;
    gp_replica_queue queue;
    struct {
        double speed, rate; /* the most that can be offered at that speed, within p99-ms */
    } capacities[GP_TRACKER_SPEEDS];

    gp_gauge gauge; /* the latest */
    gp_trend arrivals;
    double settled_rate; /* as it was once known well after the last change; 0 until then */
    double correction, work_seen, work_expected;

    /* From gp_tracker_assess. */
    double offered;  /* INFINITY if it has no queue */
    double least;    /* below this a limit is in danger now */
    double promised; /* for its limits at no more than its planned rate, with some in hand */
    double wanted;   /* the same for all that it is offered */
    double useful;   /* more earns nothing */
} gp_tracker;

bool gp_tracker_open(gp_ctx *ctx, const gp_model *model, int type, const gp_partition *planned,
                     gp_tracker *tracker);

/* Corrects the model by the work since the last gauge, for which it predicted `speed`. */
void gp_tracker_learn(gp_tracker *tracker, const gp_gauge *gauge, double speed);
/* Counts the arrivals up to the latest gauge. True if their rate has jumped or drifted. */
bool gp_tracker_load_has_changed(gp_tracker *tracker, double now);
void gp_tracker_assess(gp_tracker *tracker);

#endif
