/* Fitting a device's contention to jobs that were measured side by side. */
#ifndef GP_CONTENTION_CALIBRATION_H
#define GP_CONTENTION_CALIBRATION_H

#include "models/contention/contention.h"
#include "models/core/run.h"
#include "models/evaluate/model.h"

typedef struct {
    gp_prediction alone;
    int sms;
    double busy;
    double slowdown; /* as measured; NAN if it was not */
} gp_measured_corunner;

/* Jobs that ran together. */
typedef struct {
    gp_measured_corunner *runners;
    int count;
    int mix; /* from 0, and equal for co-runs of the same jobs; these are held out together */
} gp_corun;

typedef struct {
    gp_corun *items;
    int count;
} gp_coruns;

/* The predicted slowdown of one of the runners. */
double gp_corun_slowdown(const gp_device *device, const gp_corun *corun, int runner);

/* Mean errors of the time, as fractions. */
typedef struct {
    double held_out; /* on the folds that also chose the form; NAN with only one co-run */
    double ignored;  /* if nothing slowed */
    int folds;
    bool
        by_mix; /* whole mixes were held out; otherwise there is only one, so single co-runs were */
} gp_fit_report;

/* Replaces device->contention. */
bool gp_calibrate(gp_ctx *ctx, gp_device *device, gp_coruns coruns, gp_fit_report *report);

/* Moves device->contention, calibrated or not, part of the way towards a few more co-runs. */
bool gp_contention_learn(gp_ctx *ctx, gp_device *device, gp_coruns coruns);

/* The same, from each card of GPU type `type` on which the run measured jobs that share it.
 * `device` starts as a copy of that type's. It is bad input if there is no such card. */
bool gp_learn_from_run(gp_ctx *ctx, const gp_model *model, const gp_plan *plan, const gp_run *run,
                       int type, gp_device *device);

#endif
