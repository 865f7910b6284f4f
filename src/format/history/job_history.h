/* A job history, from sacct or from a table of submit time, duration and GPU need. */
#ifndef GP_FORMAT_HISTORY_JOB_HISTORY_H
#define GP_FORMAT_HISTORY_JOB_HISTORY_H

#include "models/core/history.h"
#include "src/format/io/field.h"
#include "src/format/io/file.h"

/* With `by_usage`, a job that had one whole GPU needs only what its steps are recorded as using.
 * The notes count the rows that were left out. */
bool gp_job_history_read(gp_ctx *ctx, const gp_file *file, bool by_usage, gp_job_history *history,
                         gp_texts *notes);

#endif
