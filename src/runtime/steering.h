/* An application's side of `gpuplan control`: which SMs each launch gets. With no controller they
 * are the plan's. Every call may be made from any thread, and none but the first allocates. */
#ifndef GP_RUNTIME_STEERING_H
#define GP_RUNTIME_STEERING_H

#include "models/core/plan.h"
#include "src/runtime/channel.h"

typedef struct gp_steering gp_steering;

/* It lasts until `ctx` closes. */
gp_steering *gp_steering_open(gp_ctx *ctx, const char *channel_name, const gp_plan_gpu *planned);

void gp_steering_offer(gp_steering *steering, int job, double items);
/* The most work per second that the job may do now; 0 for no limit. */
double gp_steering_quota(gp_steering *steering, int job);

typedef struct {
    int ids[GP_CHANNEL_SMS];
    int taken_from[GP_CHANNEL_SMS]; /* for each, the running job that must leave it, if any */
    int count;
} gp_sm_grant;

/* Marks the job as running, and gives its share of `all`. False if no controller has ever moved
 * SMs: then the plan's SMs are the job's, and `grant` says nothing. */
bool gp_steering_acquire(gp_steering *steering, int job, gp_idset all, gp_sm_grant *grant);
void gp_steering_release(gp_steering *steering, int job, double items, double busy_seconds);

#endif
