/* An unbounded knapsack of one job's replicas: the best bundle of each total size. */
#ifndef GP_SOLVER_GPU_CANDIDATES_REPLICA_KNAPSACK_H
#define GP_SOLVER_GPU_CANDIDATES_REPLICA_KNAPSACK_H

#include "models/queue/queue.h"
#include "solver/gpu/candidates/estimates.h"

/* Covers what a smooth curve can gain between knots where power or contention counts. */
#define GP_WIDE_COVER 5e-4

/* What adds up over replicas. */
typedef enum {
    GP_CLOCK_SUM,
    GP_MEMORY_SUM,
    GP_PEAK_SUM,
    GP_MEAN_SUM,
    GP_REPLICA_COUNT,
    GP_CLIENT_SUM,
    GP_PRESSURE_SUM,
    GP_QUANTITIES = GP_PRESSURE_SUM + GP_RESOURCE_COUNT
} gp_summed_figure;

typedef struct {
    double mhz, slowdown;
    double capacity, totals[GP_QUANTITIES];
} gp_replica_point;

typedef struct {
    const gp_setting *setting;
    gp_replica_point *points; /* by ascending clock */
    int point_count;
    gp_p99_bounds *p99_bounds; /* under p99-ms, for each point */
    bool simulated;
    double credit; /* at least 1: the throughput of the larger batches that it stands for, over its
                      own */
} gp_replica_option;

typedef struct {
    double profit, capacity;
    const gp_replica_option *last;
} gp_bundle_packing;

typedef struct gp_packer {
    gp_space *space;
    gp_search *search;
    int job;
    double rate;
    int largest;                 /* the most units worth a look */
    gp_replica_option *replicas; /* by ascending size */
    int replica_count;
    gp_replica_option *end; /* of those that fit a bundle of the largest size */
    gp_crowd crowd;         /* that the replicas are rated in */
    bool shares_more_than_sms;
    gp_bundle_packing *one, *any,
        *several; /* by units: of one replica, of one or more, of two or more */
    int *useful_units;
    double *least[GP_PRESSURE_SUM];
    bool *enough; /* by units */
} gp_packer;

/* Needs the space, search, job, rate and largest size. */
bool gp_packer_prepare(gp_packer *split, gp_ctx *ctx);
/* Rates the replicas again, for bundles no larger than at first. */
void gp_packer_rate(gp_packer *split, const gp_crowd *crowd, int largest);
/* Sets the largest size, to at most the one that was last rated. */
void gp_packer_narrow(gp_packer *split, int largest);

/* A replica earns price × capacity, less its quantity; with GP_QUANTITIES, just its capacity. */
void gp_pack(gp_packer *split, gp_summed_figure counted, double price);
/* The price at which the first replica breaks even; INFINITY if none has the quantity. */
double gp_pack_lowest_price(const gp_packer *split, gp_summed_figure counted);

/* These read the last packing. */
bool gp_pack_suffices(const gp_packer *split, int units);
/* Above the largest size if none suffices. */
int gp_pack_smallest(const gp_packer *split);
/* Gives the number of parts, or 0 if there are too many. */
int gp_pack_parts(const gp_packer *split, int units, gp_part parts[GP_MOST_PARTS]);
/* Simulates a little more of each queue in the bundle. False if there was no more to learn. */
bool gp_pack_learn(gp_packer *split, int units);

#endif
