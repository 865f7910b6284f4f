/* A curve of which only some sizes have been measured, and what it is best to learn next. */
#ifndef GP_PROFILER_PARTIAL_CURVE_H
#define GP_PROFILER_PARTIAL_CURVE_H

#include "models/core/idset.h"

typedef struct {
    gp_idset sizes;
    double *throughputs; /* NAN where not measured */
    int batch;
    int wave_blocks; /* as in a profile */
} gp_partial_curve;

/* The position of the size at which the curve is least certain. Some size must be left. */
int gp_next_size(const gp_partial_curve *curve);

/* Sets wave_blocks to what best explains the points: no steps, a step for each block that an SM
 * gets, or one for each SM-full of blocks. */
void gp_find_waves(gp_partial_curve *curve, int blocks, int blocks_per_sm);

#endif
