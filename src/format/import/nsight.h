/* A scaling curve estimated from Nsight Compute's figures for one run on a whole GPU. */
#ifndef GP_IMPORT_NSIGHT_H
#define GP_IMPORT_NSIGHT_H

#include "models/core/profile.h"

typedef enum {
    GP_NCU_SECONDS,
    GP_NCU_SM_HZ,
    GP_NCU_DRAM_BYTES_PER_S,
    GP_NCU_SM_PCT,
    GP_NCU_L1_PCT,
    GP_NCU_L2_PCT,
    GP_NCU_DRAM_PCT,
    GP_NCU_MEMORY_PCT, /* of the busiest part of the memory system */
    GP_NCU_BLOCKS,
    GP_NCU_SMS,
    GP_NCU_METRIC_COUNT
} gp_ncu_metric;

typedef struct {
    double metrics[GP_NCU_METRIC_COUNT]; /* NAN where the file has none */
    int invocations;                     /* above 1 in a summary */
    int line;
} gp_launch;

/* Fills in the figures of a point whose size is set. A unit of work is all the launches in turn,
 * which ran on `device_sms`. */
void gp_estimate_point(const gp_launch *launches, int count, int device_sms, gp_point *point);

#endif
