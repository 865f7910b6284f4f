/* The campaign's mixes. A mix's number and the list of kernels decide it, except that a kernel with
 * no profile gives way to the next. */
#ifndef GP_BENCH_SUPPORT_DRAW_H
#define GP_BENCH_SUPPORT_DRAW_H

#include "models/evaluate/model.h"

enum { MOST_JOBS = 6 };

typedef enum {
    PREDICTIONS, /* two to six jobs, of which all but the first are pressed down to a floor */
    THROUGHPUT,  /* four jobs with no limits */
    SERVICE      /* a service with a limit on its p99, and a job that takes what is left */
} experiment;

typedef struct {
    const gp_device *device;
    const char *folder; /* holds profiles/MECHANISM/KERNEL.xml */
    gp_mechanism mechanism;
    char *const *kernels;
    int kernel_count;
} mix_source;

/* Under PREDICTIONS, the first job is from the second half of the kernels, so that a calibration on
 * the first half has not seen the mix. */
gp_model *draw_mix(gp_ctx *ctx, const mix_source *from, experiment kind, int number);

#endif
