/* All that each job could be given, with the card's one settable clock fixed. */
#ifndef GP_SOLVER_GPU_CANDIDATES_CANDIDATES_H
#define GP_SOLVER_GPU_CANDIDATES_CANDIDATES_H

#include "solver/gpu/candidates/sms_by_clock.h"
#include "solver/gpu/search.h"

/* What the jobs draw on besides SMs. Each adds up over jobs. */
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

/* A job with a rate may have a bundle of replicas. Only likely bundles are listed; an envelope is
 * no real choice, but does at least as well as any bundle of its size, and so keeps bounds valid.
 */
typedef enum { GP_SINGLE, GP_BUNDLE, GP_ENVELOPE } gp_choice_kind;

typedef struct {
    gp_choice_kind kind;
    int job, units, replicas;
    int units_end;  /* an envelope stands for bundles of fewer units than this, too */
    gp_part *parts; /* of an envelope: the best bundle when it was last rated, or none */
    int part_count;
    /* p99-ms is judged by simulation, which waits until the choice looks good. Under contention
     * that holds for one node only, but a second look is mostly remembered. */
    bool examined, examined_before;
    double low_mhz, high_mhz; /* the mean clocks that it can have */

    /* Its rating. In closed form, `worth` is its score and `use` is constant. Otherwise straight
     * lines between the samples are optimistic, `worth` is a fit and `use` is the least. */
    bool closed;
    gp_worth share;   /* in closed form */
    double mean_w;    /* in closed form */
    double limit_mhz; /* in closed form: the least clock for its own limits; INFINITY for none */
    double least_mhz; /* the same with the goal's level and the neighbours' pressure */
    gp_worth worth;
    double use[GP_USES];
    gp_clock_estimate *samples;
    int sample_count;

    int place; /* among the open choices, when it was last open */
} gp_choice;

typedef struct {
    gp_choice *singles; /* by ascending units */
    int single_count;
    gp_choice *splits; /* bundles and envelopes */
    int split_count;
    struct gp_packer *packer; /* only where its envelopes are rated again as the search goes */
    double *knots;            /* the clocks at which its choices are sampled, ascending */
    int knot_count;
} gp_menu;

typedef struct {
    gp_ctx *ctx;
    const gp_problem *problem;
    int step;         /* of the whole card; the top one if groups are tuned */
    gp_ladder ladder; /* where SMs are not named, each has the card's mean clock */
    bool one_clock;   /* every partition has the same mean clock */
    double lowest_mhz;
    gp_menu *menus; /* by job */
    bool splits_listed;

    /* The card's idle power is at least idle_w, and idle_slope for each MHz that any SM runs above
     * the lowest clock. */
    double idle_w, idle_slope;
    /* The lower convex hull of the power scale over the clocks that an SM can have. */
    double *hull_mhz, *hull_scale;
    int hull_count;
} gp_space;

/* Lists the single partitions. The space keeps the context. */
bool gp_space_make(gp_ctx *ctx, const gp_problem *problem, int step, gp_space *space);
/* Adds the bundles and envelopes, once. */
bool gp_space_add_splits(gp_space *space, gp_search *search);

/* Completes a choice whose kind, job and parts are set. */
bool gp_choice_finish(gp_space *space, gp_choice *choice);
void gp_choice_set_range(const gp_space *space, gp_choice *choice);

/* The least that gp_power_mix can be for a partition with this mean clock. */
double gp_space_least_mix(const gp_space *space, double mhz);

#endif
