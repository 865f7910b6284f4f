/* Decides who has each SM of one card, from the jobs' gauges. It does no I/O, and allocates only
 * when it opens. Partitions are positions in the card's plan, and SMs positions in the device. */
#ifndef GP_CONTROL_CONTROLLER_H
#define GP_CONTROL_CONTROLLER_H

#include "src/control/sizing.h"

/* How often it should be shown the gauges. */
#define GP_EPOCH_SECONDS 0.002
#define GP_NOBODY (-1)

typedef struct {
    gp_sizing sizing;
    int *owners;    /* for each SM */
    int *borrowers; /* for each partition, who has its SMs while it is idle */
    int *sizes;     /* for each partition, the SMs that it owns */
    int *in_use;    /* the same, after loans */
    int repartitions, loans;

    double *speeds; /* predicted for `in_use` */
    double *idle_since;
    int *spread_order, *trial;
    double next_epoch, next_alarm, next_review, load_changed;
} gp_controller;

/* `sms` are those on which each partition starts. A card whose SMs cannot move is bad input. */
bool gp_controller_open(gp_ctx *ctx, const gp_model *model, const gp_plan_gpu *gpu,
                        const gp_idset *sms, gp_controller *controller);
bool gp_check_movable(gp_ctx *ctx, const gp_workload *workload, const gp_plan_gpu *gpu);

/* `now` counts from the start of the gauges. True if any SM has changed hands. */
bool gp_controller_step(gp_controller *controller, double now, const gp_gauge *gauges);

/* Who may use the SM now. */
int gp_controller_user(const gp_controller *controller, int sm);

#endif
