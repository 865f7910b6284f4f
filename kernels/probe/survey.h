/* What each block of kernels/probe/survey.cu reports. */
#ifndef GP_KERNELS_PROBE_SURVEY_H
#define GP_KERNELS_PROBE_SURVEY_H

#include "kernels/device.h"

/* Blocks this wide fill an SM in ones or twos, so a short grid reaches every SM. */
#define GP_SURVEY_THREADS 1024

typedef struct {
    gp_u64 sm;
    gp_u64 cycles, ns; /* the same stretch of time on the SM's clock and on the global timer */
} gp_sm_sample;

#endif
