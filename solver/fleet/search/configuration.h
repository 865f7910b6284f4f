/* One card's whole setting, judged by the model that the checker uses. */
#ifndef GP_FLEET_CONFIGURATION_H
#define GP_FLEET_CONFIGURATION_H

#include "solver/fleet/model/goal.h"
#include "solver/fleet/model/inventory.h"

/* Any violation counts as at least this much, so that a search does not settle for a small one. */
#define GP_LEAST_VIOLATION 1e-3

/* A job with no rate, or one replica with its part of a job's rate. */
typedef struct {
    int job;
    int setting; /* in the job's table for the card's family */
    double rate;
    bool is_fixed;    /* its setting must stay equal to those of its job's other replicas */
    int clock_offset; /* from its card's clock, where each SM's can be set */
    /* The part of its throughput that sizing disregards, for what that costs its neighbours. */
    double discount;
    const gp_partition *deployed; /* what it came from; may be NULL */
    const gp_plan_gpu *deployed_on;
    int deployed_setting;

    /* From gp_configuration_evaluate. */
    double headroom;   /* 1 at its tightest limit */
    double queue_loss; /* the part of its estimated capacity that was denied when last confirmed */
    bool is_rough;     /* that estimate is the fast model's */
    int grid_point;    /* the nearest to its clock */
    /* Its figures over its table entry's, with which other sizes are estimated. The second is over
     * the entry's throughput. */
    double throughput_factor, headroom_factor, power_factor;
} gp_fragment;

typedef struct {
    int type;
    int slot;               /* which of the type's cards it is */
    int clock;              /* among its pool's */
    gp_fragment *fragments; /* where SMs differ, they take them in this order, fastest first */
    int count;
    double score_per_watt;       /* what sizing charges for power under a cap */
    const gp_plan_gpu *deployed; /* the card that it continues; may be NULL */
    int deployed_clock;
    const gp_fragment *deployed_fragments; /* those of its partitions that could be kept */
    int deployed_count;

    /* From gp_configuration_evaluate. */
    bool holds;        /* every limit */
    bool is_confirmed; /* its queues were, and it has not changed since */
    double score, peak_w;
    double utility; /* the score less the penalties */
    double least_headroom;
} gp_configuration;

typedef struct {
    const gp_inventory *inventory;
    gp_fleet_goal goal;
    double violation_penalty; /* for missing a limit by all of itself */
    /* A load (the reciprocal of headroom) above this is penalised, by its square. */
    double wanted_load, headroom_penalty;
    /* Weighs that by the units that a fragment needs, which makes it least at equal loads. */
    bool evens_loads;
    double replica_penalty, change_penalty;
    /* Whether queues are judged as the checker judges them. Otherwise each is estimated at the
     * nearest clock of the grid, and corrected as it was when last confirmed. */
    bool confirms;
    double work; /* in steps of about a nanosecond */

    int most_fragments; /* on one card */
    gp_corunner *partitions;
    int *saved_settings;
    double *sort_keys;
} gp_evaluator;

bool gp_evaluator_make(gp_ctx *ctx, const gp_inventory *inventory, int most_fragments,
                       gp_evaluator *evaluator);

static inline const gp_job_table *gp_table_on(const gp_inventory *inventory, int type, int job)
{
    return &inventory->families[inventory->pools[type].family].tables[job];
}

static inline gp_setting gp_fragment_setting(const gp_inventory *inventory, int type,
                                             const gp_fragment *fragment)
{
    return gp_table_on(inventory, type, fragment->job)->settings[fragment->setting];
}

static inline bool gp_was_deployed_on(const gp_configuration *card, const gp_fragment *fragment)
{
    return fragment->deployed && fragment->deployed_on == card->deployed;
}

static inline bool gp_is_kept(const gp_configuration *card, const gp_fragment *fragment)
{
    return gp_was_deployed_on(card, fragment) && fragment->setting == fragment->deployed_setting;
}

/* For a card that is in use. Fragments of any other tenant break a limit. */
static inline int gp_tenant_of(const gp_inventory *inventory, const gp_configuration *card)
{
    return inventory->tenants[card->fragments->job];
}

/* Into one whose array has room. */
static inline void gp_configuration_copy(gp_configuration *to, const gp_configuration *from)
{
    gp_fragment *fragments = to->fragments;
    for (int i = 0; i < from->count; i++)
        fragments[i] = from->fragments[i];
    *to = *from;
    to->fragments = fragments;
}

int gp_configuration_units(const gp_inventory *inventory, const gp_configuration *card);

/* What an evaluated fragment would have at another setting of its table, beside the same
 * neighbours. A queue's capacity falls faster than its throughput. */
static inline double gp_expected_headroom(const gp_model *model, const gp_job_table *table,
                                          const gp_fragment *fragment, int setting)
{
    double headroom = gp_table_entries(table, fragment->grid_point)[setting].throughput *
                      fragment->headroom_factor;
    bool falls_faster =
        model->workload->jobs[fragment->job].p99_ms && headroom < fragment->headroom;
    return falls_faster ? headroom * (headroom / fragment->headroom) : headroom;
}

static inline double gp_headroom_penalty(const gp_evaluator *evaluator, double headroom, int units)
{
    double load = headroom < 1 ? 2 - headroom : 1 / headroom;
    double lacking = load > evaluator->wanted_load ? load - evaluator->wanted_load : 0;
    double weight = evaluator->evens_loads ? units * load : 1;
    return evaluator->headroom_penalty * weight * lacking * lacking +
           (headroom < 1 ? evaluator->violation_penalty * (1 - headroom) : 0);
}

/* Fills in the decisions of evaluator->partitions, and gives the card's idle power. */
double gp_lay_out_partitions(gp_evaluator *evaluator, const gp_configuration *card);

/* Gives a utility of -INFINITY if some fragment cannot run. */
void gp_configuration_evaluate(gp_evaluator *evaluator, gp_configuration *card);

/* Chooses the fragments' sizes and order and, under a power cap, the clock; and evaluates the card.
 * `fixed` is a fragment whose size stays, or -1. */
void gp_configuration_size(gp_evaluator *evaluator, gp_configuration *card, int fixed);

/* Fills in a plan's decisions for the card, all but its index. `rate_parts` multiplies each job's
 * rates. */
bool gp_configuration_decisions(gp_ctx *ctx, const gp_inventory *inventory,
                                const gp_configuration *card, const double *rate_parts,
                                gp_plan_gpu *gpu);

#endif
