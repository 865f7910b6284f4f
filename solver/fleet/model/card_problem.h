/* One card's worth of a fleet, as a problem for the one-card planner. */
#ifndef GP_FLEET_CARD_PROBLEM_H
#define GP_FLEET_CARD_PROBLEM_H

#include "models/evaluate/model.h"

/* A job with no rate, or the part of a job's rate that one card takes. */
typedef struct {
    int job;
    double rate;
} gp_job_part;

/* Appends the card's parts, one for each of its jobs. */
bool gp_list_job_parts(gp_ctx *ctx, const gp_model *fleet, const gp_plan_gpu *gpu,
                       gp_job_part **parts, int *count);

typedef struct {
    const gp_model *fleet;
    gp_objective objective;
    double level; /* of share over weight, which no job may fall below */
} gp_card_goal;

/* Each part's job must have a profile for the type. Parts of one job are joined. */
const gp_model *gp_card_problem(gp_ctx *ctx, const gp_card_goal *goal, int type,
                                const gp_job_part *parts, int count);

#endif
