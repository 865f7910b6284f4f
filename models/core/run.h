/* What happened when a plan was run. A figure of 0 is unknown, except `measured`. */
#ifndef GP_CORE_RUN_H
#define GP_CORE_RUN_H

#include "models/core/plan.h"

/* Of a partition, or of a job over all its replicas. */
typedef struct {
    /* Work done per second. A service can do no more than it is offered. */
    double predicted, measured;
    double predicted_capacity, capacity; /* work done per second while busy */
    double offered, waiting;             /* of a service: per second, and left in its queue */
    double latency_ms;                   /* of one batch; a job's is its slowest replica's */
    double predicted_p99_ms, p99_ms;     /* from the scheduled arrival */
    /* Of a stage that took its items from the one before: timed from the first linked stage. */
    bool linked;
    double through_p99_ms;
} gp_run_figures;

typedef struct {
    const char *job;
    int gpu, replica;
    int sms;
    gp_idset sm_ids;    /* where its blocks ran */
    double blocks;      /* how many are proven to have run once each, on its own SMs */
    int unfilled_slots; /* block slots that it was given and could not fill */
    double hung_s;      /* for how long it had been silent, if it had hung as the window closed */
    gp_run_figures figures;
} gp_run_partition;

typedef struct {
    const char *name;
    gp_run_figures figures;
    double predicted_share, measured_share;
    bool qos_met;         /* every limit was judged, and held */
    const char *missed;   /* which limits, in words; NULL if none */
    const char *unjudged; /* a limit that the run could not measure; NULL if none */
} gp_run_job;

typedef struct {
    const char *plan; /* path */
    const char *device;
    gp_provenance provenance;
    double seconds; /* of the shared window */
    bool emulated;  /* planned clocks were imitated by idling the SMs */
    bool adapted;   /* SMs followed the load; the predictions are still those of the fixed plan */
    int repartitions;
    double predicted_power_w, power_w;
    const char *missed, *unjudged; /* as a job's, for the cards' power caps */
    gp_run_job *jobs;
    int job_count;
    gp_run_job *pipelines; /* each from end to end */
    int pipeline_count;
    gp_run_partition *partitions; /* in the plan's order */
    int partition_count;
} gp_run;

#endif
