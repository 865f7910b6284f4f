/* An unbounded knapsack of one job's replicas: the best bundle of each total size. */
#ifndef GP_SOLVER_GPU_CANDIDATES_REPLICA_KNAPSACK_H
#define GP_SOLVER_GPU_CANDIDATES_REPLICA_KNAPSACK_H

#include "models/queue/queue.h"
#include "solver/gpu/candidates/estimates.h"

/* A relative allowance for what a smooth curve can gain between knots, where power or contention
 * counts. It is assumed to be enough, not proven. */
#define GP_KNOT_ALLOWANCE 5e-4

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
    double credit; /* >= 1: credits it with the larger batches that it stands for */
} gp_replica_option;

typedef struct {
    double profit, capacity;
    const gp_replica_option *last;
} gp_bundle_packing;

typedef struct gp_replica_knapsack {
    gp_subproblem *subproblem;
    gp_search *search;
    int job;
    double rate;
    int largest;                 /* the most units that a useful bundle has */
    gp_replica_option *replicas; /* by ascending size */
    int replica_count;
    gp_replica_option *end;           /* of those that fit a bundle of the largest size */
    gp_pressure_bound pressure_bound; /* that the estimates assume */
    bool shares_more_than_sms;

    /* By units: the best packing of one replica, of one or more, and of two or more. */
    gp_bundle_packing *one, *any, *several;
    int *useful_units;              /* the sizes at which one replica is not dominated by several */
    double *least[GP_PRESSURE_SUM]; /* by units: a lower bound on each quantity */
    bool *enough;                   /* by units: whether a bundle can serve the rate */
} gp_replica_knapsack;

/* Needs the subproblem, search, job, rate and largest size. */
bool gp_replicas_prepare(gp_replica_knapsack *knapsack, gp_ctx *ctx);
/* Estimates the replicas again, for bundles no larger than at first. */
void gp_replicas_estimate(gp_replica_knapsack *knapsack, const gp_pressure_bound *pressure_bound,
                          int largest);
/* Sets the largest size, to at most that of the last estimates. */
void gp_replicas_limit_size(gp_replica_knapsack *knapsack, int largest);

/* Solves the knapsack for every size. A replica earns price × capacity, less its quantity; with
 * GP_QUANTITIES, just its capacity. */
void gp_replicas_solve(gp_replica_knapsack *knapsack, gp_summed_figure counted, double price);
/* The price at which the first replica breaks even; INFINITY if none has the quantity. */
double gp_replicas_lowest_price(const gp_replica_knapsack *knapsack, gp_summed_figure counted);

/* These read the last packing. */
bool gp_replicas_suffice(const gp_replica_knapsack *knapsack, int units);
/* Above the largest size if none suffices. */
int gp_replicas_least_size(const gp_replica_knapsack *knapsack);
/* Gives the number of parts, or 0 if there are too many. */
int gp_replicas_parts(const gp_replica_knapsack *knapsack, int units, gp_part parts[GP_MOST_PARTS]);
/* Tightens the cached p99 bounds of each replica in the bundle. False if they were already
 * exact. */
bool gp_replicas_simulate(gp_replica_knapsack *knapsack, int units);

#endif
