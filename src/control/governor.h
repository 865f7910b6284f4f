/* Keeps the goals of a card whose jobs share SMs. Each epoch owes a job with a goal some work, and
 * what is not done is carried over. While any job is behind, the quotas of the others come down
 * towards their own goals, so best-effort jobs get only what is left. */
#ifndef GP_CONTROL_GOVERNOR_H
#define GP_CONTROL_GOVERNOR_H

#include "models/core/gauge.h"
#include "models/evaluate/goal.h"

typedef struct {
    const gp_plan_gpu *gpu;
    struct gp_quota_account {
        double goal;     /* work per second; 0 for a best-effort job */
        double deadline; /* for a service's queue, in seconds */
        double debt;     /* work */
        gp_gauge gauge;  /* as the epoch began */
    } * accounts;
    double epoch_began;
    int throttle_level; /* 0 leaves the quotas as planned */
} gp_governor;

bool gp_governor_open(gp_ctx *ctx, const gp_model *model, const gp_plan_gpu *gpu,
                      gp_governor *governor);

/* `now` counts from the start of the gauges. True if the quotas may have changed. */
bool gp_governor_step(gp_governor *governor, double now, const gp_gauge *gauges);
/* Of the partition at this position; 0 for none. */
double gp_governor_quota(const gp_governor *governor, int position);

#endif
