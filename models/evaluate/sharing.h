/* Jobs that share SMs. Each is as fast as it would be alone on fewer SMs: its resident blocks and
 * its turns at the SM's pipelines decide how many. Nothing here allocates. */
#ifndef GP_EVALUATE_SHARING_H
#define GP_EVALUATE_SHARING_H

#include "models/evaluate/card.h"

typedef enum { GP_ISSUE, GP_PORT, GP_PIPELINES } gp_sm_pipeline;

/* A job that is this fast gains nothing from another block: the rest is within a profile's noise.
 */
#define GP_FULL_SPEED 0.995

/* How a partition occupies its SMs. */
typedef struct {
    int blocks;   /* resident on each; 0 if it has them to itself, and then the rest is unused */
    int group;    /* the same for all that share those SMs */
    double quota; /* 0 for none */

    /* Filled by gp_shared_outcomes. */
    int sms;
    gp_prediction whole;   /* if it had them to itself */
    double resident_speed; /* from gp_resident_speed */
    double busy_sms;       /* the most whose pipelines it can keep busy */
    double speed;          /* of each for this job, over that of an SM of its own */
} gp_residence;

/* Whether the job's profile and the device say enough for it to share an SM. */
bool gp_can_share(const gp_model *model, int job, int type);

/* An SM's speed with this many of the job's blocks, over its speed when full of them. */
double gp_resident_speed(const gp_device *device, const gp_profile *profile, int blocks);
/* The fraction of the pipeline that the job takes at full speed. */
double gp_pipeline_use(const gp_profile *profile, gp_sm_pipeline pipeline);

/* The SMs whose pipelines each item a second keeps busy, as at the profile's smallest size, where
 * nothing else limits the job. INFINITY if unknown. */
double gp_busy_sms_per_item(const gp_model *model, int type, int job, gp_setting setting,
                            double mhz);
/* The quota that holds the job to its goal; 0 if it has no goal, or has a rate. */
double gp_goal_quota(const gp_model *model, int job, int batch);

/* One of the jobs on an SM. */
typedef struct {
    const gp_profile *profile;
    double resident_speed;
    double busy_fraction; /* the most of the SM that its curve, rate or quota lets it use */
} gp_sharer;

/* The speed that sharer `self` can reach while the others keep to their busy fractions. It never
 * rises with those. */
double gp_speed_among(const gp_sharer *sharers, int count, int self);

/* In place of gp_slowdown for a job below GP_FULL_SPEED, which has too few blocks to hide a longer
 * trip to memory. It is never less. */
double gp_low_occupancy_slowdown(const gp_device *device, gp_demand demand, gp_pressure others);

/* Fills an SM by weighted dominant-resource fairness: the next block goes to the job whose largest
 * fraction of any part of the SM, over its weight, is least. A job that more blocks would not speed
 * up gets no more. False if not even one block of each fits. */
bool gp_fair_blocks(const gp_device *device, const gp_profile *const *profiles,
                    const double *weights, int count, int *blocks);

/* As gp_card_outcomes. A sharing co-runner's setting is left at the size that its part is worth. */
bool gp_shared_outcomes(const gp_model *model, int type, gp_corunner *corunners,
                        gp_residence *residences, int count);

/* Reads a card's residences from its partitions, whose jobs `co-runners` give. Sharing that the
 * workload or the hardware does not allow is GP_CHECK_FAILED, with the partition's line. */
bool gp_read_residences(gp_ctx *ctx, const gp_model *model, int type, const gp_plan_gpu *gpu,
                        const gp_corunner *corunners, gp_residence *residences);

#endif
