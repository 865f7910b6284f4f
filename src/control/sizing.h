/* Re-planning: how many SMs each partition of a card should have now. Nothing but
 * gp_sizing_open allocates. */
#ifndef GP_CONTROL_SIZING_H
#define GP_CONTROL_SIZING_H

#include "solver/gpu/lagrangian/knapsack.h"
#include "src/control/tracker.h"

typedef struct {
    const gp_device *device;
    bool fair; /* the objective is fairness; otherwise it is throughput */
    gp_tracker *trackers;
    int count;

    /* Work arrays. */
    double *speeds;      /* for each partition, on each number of SMs */
    double *best_speeds; /* likewise, the best of those on no more SMs */
    double *needs, *profits;
    int *first, *units, *picks, *trial;
    gp_knapsack knapsack;
} gp_sizing;

bool gp_sizing_open(gp_ctx *ctx, const gp_model *model, const gp_plan_gpu *gpu, gp_sizing *sizing);

/* Each partition's speed at these sizes, after contention and before its correction. */
void gp_sizing_speeds(const gp_sizing *sizing, const int *sizes, double *speeds);

typedef struct {
    bool in_danger;          /* some partition is below its `least` */
    double shortfall;        /* 0 if each has what it wants */
    double value;            /* of the objective, without what services earn whatever their size */
    double throughput_value; /* the same for the throughput objective, whichever is in force */
} gp_sizing_score;

gp_sizing_score gp_sizing_evaluate(const gp_sizing *sizing, const int *sizes);

/* Meets what is promised, then what is wanted, then spends the rest on the objective. Where a stage
 * does not fit, all get the same fraction of it. `sizes` come as they are now. */
gp_sizing_score gp_sizing_replan(gp_sizing *sizing, int *sizes);

#endif
