/* A workload bound to its curves: the one predictor behind the solvers, the checker and the
 * reports. It is read-only once made. Jobs and GPU types are positions in the workload. */
#ifndef GP_EVALUATE_MODEL_H
#define GP_EVALUATE_MODEL_H

#include "models/core/plan.h"
#include "models/curve/curve.h"
#include "models/curve/power.h"

#include <math.h>

typedef struct gp_power_margin gp_power_margin;

typedef struct {
    const gp_workload *workload;
    gp_sizes *sizes;       /* for each type */
    double **top_mhz;      /* for each type, each SM's top clock */
    double *mean_mhz;      /* for each type */
    gp_power_model *power; /* for each type */
    bool *knows_power;     /* for each type: whether its power depends on its jobs or clocks */
    gp_power_margin *power_margin; /* for each type with a cap: see power_margin.h */
    bool *contended; /* for each type: whether jobs on one card, or in one MIG instance, contend */
    /* For each type whose plans pack a partition into few GPCs, the SMs of one; otherwise 0. */
    int *packed_gpc_sms;
    /* For each type: the first type of its family (family.h), and the clock at which it matches
     * that one at a clock of 1. */
    int *family;
    double *relative_clock;
    const gp_curve **curves; /* see gp_model_curve */
    double *solo;            /* for each job, its throughput alone: what shares are fractions of */
    bool knows_memory;       /* some job has a figure for it */
    bool caps_power;         /* any type has a cap */
    bool limits_tails;       /* some job or pipeline has p99-ms */
    bool spans_cards;        /* some job may have a replica on several cards */
} gp_model;

/* A job that can run nowhere, or whose rate is below its own min-share, is GP_INFEASIBLE. */
gp_model *gp_model_new(gp_ctx *ctx, const gp_workload *workload);

/* Refuses a power cap or the energy objective where a job's power is unknown. It is apart from
 * gp_model_new so that a stored plan of such a workload still opens. */
bool gp_require_power_figures(gp_ctx *ctx, const gp_workload *workload);

static inline const gp_mechanism_rules *gp_model_rules(const gp_model *model, int type)
{
    return gp_rules(model->workload->types[type].mechanism);
}

/* NULL where the job does not run on the type. Jobs with one profile share one curve. */
static inline const gp_curve *gp_model_curve(const gp_model *model, int job, int type)
{
    return model->curves[job * model->workload->type_count + type];
}

/* A cap that lacks its figures does not bind, and so is no reason. */
static inline bool gp_may_lower_clocks(const gp_model *model, int type)
{
    return model->workload->objective == GP_ENERGY ||
           (model->workload->types[type].power_cap_w && model->knows_power[type]);
}

/* What a card's predicted peak power is held against: its cap, less a margin on the part above
 * idle. 0 if it has no cap. Solvers read this, and never the cap itself. */
double gp_usable_power_w(const gp_model *model, int type);
/* The reverse, for a type that has a cap: the least one that allows this predicted peak. */
double gp_power_cap_for(const gp_model *model, int type, double peak_w);

/* A whole card, in the unit. */
int gp_whole_size(const gp_device *device, gp_unit unit);

/* The job's best throughput alone on a whole card of the type, at a mean clock; 0 if it cannot run
 * there. `best` may be NULL. */
double gp_model_whole_card(const gp_model *model, int job, int type, double mhz,
                           gp_prediction *best);

/* What a job may be given. A size with both `mig` and `percent` is a part of a shared instance. */
typedef struct {
    gp_size size;
    int batch, procs;
    int gpus; /* the whole cards that it takes, if several; otherwise 0 */
} gp_setting;

static inline int gp_setting_clients(gp_setting setting)
{
    return gp_size_clients(setting.size, setting.procs);
}

static inline int gp_setting_gpus(gp_setting setting)
{
    return setting.gpus > 1 ? setting.gpus : 1;
}

/* The most cards of the type that one replica can take: a node's, or all where it has no nodes. */
int gp_most_replica_gpus(const gp_model *model, int type);
/* Why the type cannot give the job the fewest cards that it takes; "" if it can. */
const char *gp_spanning_obstacle(gp_ctx *ctx, const gp_model *model, int job, int type);
/* NULL if the job has no points on the setting's number of cards. */
const gp_curve *gp_setting_curve(const gp_model *model, int job, int type, gp_setting setting);
gp_query gp_setting_query(gp_setting setting, double mhz);

/* Every setting on one card that the mechanism, the profile, the job's batch and process limits,
 * memory and MPS allow, by ascending size. Limits on speed are left to gp_model_outcome. */
bool gp_model_settings(gp_ctx *ctx, const gp_model *model, int job, int type, gp_setting **settings,
                       int *count);

/* The same, and after them those on several cards. */
bool gp_model_fleet_settings(gp_ctx *ctx, const gp_model *model, int job, int type,
                             gp_setting **settings, int *count);

/* What one partition gives a job. On several cards, memory and power are those of each. */
typedef struct {
    gp_prediction alone;
    double throughput, latency_ms; /* after the slowdown */
    double share;                  /* throughput over the job's solo throughput */
    double margin;                 /* limits are held against throughput × (1 - margin) */
    double memory_mib;             /* of all its processes and their contexts; 0 if unknown */
    /* False if it breaks max-service-ms, or the min-share of a job with no rate. */
    bool within_limits;
} gp_outcome;

/* `mhz` is the mean clock of the partition's SMs, and `slowdown` is 1 for a job alone. False if
 * the setting cannot run. */
bool gp_model_outcome(const gp_model *model, int job, int type, gp_setting setting, double mhz,
                      double slowdown, gp_outcome *outcome);

/* The same for another slowdown, with no new look at the curve. Of the prediction it reads only
 * `throughput`, `latency_ms`, `margin` and `sampled`. */
void gp_outcome_slow(const gp_model *model, int job, int type, double slowdown,
                     gp_outcome *outcome);

/* How far an outcome is inside max-service-ms, and the min-share of a job with no rate: 1 at the
 * nearer limit, and INFINITY with neither. */
static inline double gp_limit_headroom(const gp_model *model, int job, const gp_outcome *outcome)
{
    const gp_job *limits = &model->workload->jobs[job];
    double headroom = INFINITY;
    if (limits->min_share && !limits->rate)
        headroom = outcome->share / limits->min_share;
    if (limits->max_service_ms && limits->max_service_ms / outcome->latency_ms < headroom)
        headroom = limits->max_service_ms / outcome->latency_ms;
    return headroom * (1 - outcome->margin);
}

/* Whether two jobs have the same settings on the type, and the same predictions at each. */
bool gp_runs_alike(const gp_model *model, int job, int other, int type);

/* Whether some job can slow another, on a card of any type. */
bool gp_jobs_contend(const gp_model *model);

/* The memory that one card's partitions may use; INFINITY if unknown. */
double gp_model_card_memory(const gp_model *model, int type);

#endif
