/* Measuring the built-in kernels alone and side by side, for a calibration. */
#ifndef GP_PROFILER_CORUNS_H
#define GP_PROFILER_CORUNS_H

#include "models/contention/calibration.h"
#include "models/core/mechanism.h"
#include "src/backend/backend.h"
#include "src/format/io/field.h"

#define GP_DEFAULT_CORUNS 100
#define GP_DEFAULT_CORUN_SECONDS 0.25

typedef struct {
    gp_texts kernels; /* none for the whole suite */
    int count;        /* of co-runs */
    double seconds;   /* of each one's window */
    int seed;
    gp_mechanism mechanism;                /* unset for pin */
    void (*progress)(int done, int total); /* may be NULL */
} gp_corun_options;

/* `device` describes the back end's card, and gives the peak that traffic is a fraction of. */
bool gp_measure_coruns(gp_ctx *ctx, gp_backend *backend, const gp_device *device,
                       const gp_corun_options *options, gp_coruns *coruns);

#endif
