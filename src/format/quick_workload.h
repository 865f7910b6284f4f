/* A workload made from a device, some profiles and limits, with no XML to write by hand. */
#ifndef GP_FORMAT_QUICK_WORKLOAD_H
#define GP_FORMAT_QUICK_WORKLOAD_H

#include "models/core/workload.h"
#include "src/format/io/field.h"
#include "src/format/io/file.h"

/* Adds a job for PROFILE or NAME=PROFILE. */
bool gp_quick_add_job(gp_ctx *ctx, gp_workload *workload, const char *word);

/* Sets a job attribute from each of `values`: VALUE for every job, or JOB=VALUE for one. */
bool gp_quick_set(gp_ctx *ctx, gp_workload *workload, const char *attribute, gp_texts values);

/* Names its device files as they are found from the file that is to hold it. */
bool gp_quick_locate_devices(gp_ctx *ctx, gp_workload *workload, const char *holder);

#endif
