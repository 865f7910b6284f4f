/* The forms in which Slurm's sacct prints tables, times and trackable resources (TRES). */
#ifndef GP_FORMAT_HISTORY_SACCT_H
#define GP_FORMAT_HISTORY_SACCT_H

#include "models/core/history.h"
#include "src/format/io/file.h"

/* Turns a table with bars (--parsable, --parsable2) or of fixed widths (the default) into one with
 * tabs and the same lines. Any other text stays as it is. */
bool gp_sacct_as_table(gp_ctx *ctx, const gp_file *file, gp_file *table);

/* Reads [DD-]HH:MM:SS, and MM:SS if `allows_short`. */
bool gp_parse_elapsed(const char *text, bool allows_short, double *seconds);

/* What a list such as cpu=4,gres/gpu=1,gres/gpu:a100=1 says of GPUs; 0 where it is silent. */
typedef struct {
    double gpus, mps, shards;
    double memory_mib, busy_pct; /* gres/gpumem and gres/gpuutil */
    int mig_slices, mig_gb;      /* the largest among its types */
} gp_gpu_tres;
bool gp_parse_tres(gp_ctx *ctx, const char *text, gp_gpu_tres *tres);

#endif
