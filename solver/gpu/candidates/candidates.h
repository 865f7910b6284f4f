/* The subproblem at one clock step of the card: for each job, the candidates that it could be
 * given. A plan takes one candidate for each job. */
#ifndef GP_SOLVER_GPU_CANDIDATES_CANDIDATES_H
#define GP_SOLVER_GPU_CANDIDATES_CANDIDATES_H

#include "solver/gpu/candidates/sms_by_clock.h"
#include "solver/gpu/search.h"

/* The side constraints: what jobs use besides SMs. Each adds up over jobs. */
enum {
    GP_USE_MEMORY,
    GP_USE_POWER,
    GP_USE_CLIENTS,
    GP_USE_PRESSURE,
    GP_USES = GP_USE_PRESSURE + GP_RESOURCE_COUNT
};

typedef struct {
    double mhz, score;
    double use[GP_USES];
} gp_clock_estimate;

#define GP_MOST_PARTS 8

typedef struct {
    gp_setting setting;
    int replicas;
} gp_part;

/* A job with a rate may have a bundle of replicas. Only likely bundles are listed. An envelope is a
 * relaxation of the rest: it cannot be run, but does at least as well as any bundle of its size,
 * and so keeps bounds valid. */
typedef enum { GP_SINGLE, GP_BUNDLE, GP_ENVELOPE } gp_candidate_kind;

typedef struct {
    gp_candidate_kind kind;
    int job, units, replicas;
    int units_end;  /* an envelope stands for bundles of fewer units than this, too */
    gp_part *parts; /* of an envelope: the best bundle at its last estimate, or none */
    int part_count;
    /* p99-ms is checked lazily, by simulation, once the relaxation picks the candidate. Under
     * contention a check holds for one node only, but a second one mostly hits the cache. */
    bool p99_checked, p99_checked_before;
    double low_mhz, high_mhz; /* the mean clocks that it can have */

    /* Its optimistic estimate. In closed form, `utility` is its score and `use` is constant.
     * Otherwise it is piecewise linear through `estimates`, `utility` is a fit and `use` is the
     * least. */
    bool closed_form;
    gp_utility share; /* in closed form */
    double mean_w;    /* in closed form */
    double limit_mhz; /* in closed form: the least clock for its own limits; INFINITY for none */
    double least_mhz; /* the same with the goal's level and the neighbours' pressure */
    gp_utility utility;
    double use[GP_USES];
    gp_clock_estimate *estimates;
    int estimate_count;

    int place; /* among the open candidates, when it was last open */
} gp_gpu_candidate;

typedef struct {
    gp_gpu_candidate *singles; /* by ascending units */
    int single_count;
    gp_gpu_candidate *splits; /* bundles and envelopes */
    int split_count;
    struct gp_replica_knapsack *knapsack; /* only if nodes tighten its envelopes */
    double *knots; /* the clocks at which its candidates are sampled, ascending */
    int knot_count;
} gp_job_candidates;

typedef struct {
    gp_ctx *ctx;
    const gp_problem *problem;
    int step;                 /* of the whole card; the top one if groups are tuned */
    gp_sms_by_clock by_clock; /* where SMs are not named, each has the card's mean clock */
    bool one_clock;           /* every partition has the same mean clock */
    double lowest_mhz;
    gp_job_candidates *lists; /* by job */
    bool splits_listed;

    /* The card's idle power is at least idle_w, and idle_slope for each MHz that any SM runs above
     * the lowest clock. */
    double idle_w, idle_slope;
    /* The lower convex hull of the power scale over the clocks that an SM can have. */
    double *hull_mhz, *hull_scale;
    int hull_count;
} gp_subproblem;

/* Lists the single partitions. The subproblem keeps the context. */
bool gp_subproblem_make(gp_ctx *ctx, const gp_problem *problem, int step,
                        gp_subproblem *subproblem);
/* Adds the bundles and envelopes, once. */
bool gp_subproblem_add_splits(gp_subproblem *subproblem, gp_search *search);

/* Completes a candidate whose kind, job and parts are set. */
bool gp_finish_candidate(gp_subproblem *subproblem, gp_gpu_candidate *candidate);
void gp_set_clock_range(const gp_subproblem *subproblem, gp_gpu_candidate *candidate);

/* The least that gp_power_mix can be for a partition with this mean clock. */
double gp_least_power_mix(const gp_subproblem *subproblem, double mhz);

#endif
