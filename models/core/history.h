/* The GPU jobs that a batch cluster has run. */
#ifndef GP_CORE_HISTORY_H
#define GP_CORE_HISTORY_H

#include <stdbool.h>

typedef struct {
    const char *name; /* "" if it has none */
    double submit_s, duration_s;
    double limit_s; /* the longest that a scheduler expects it to run; at least its duration */
    /* What it needs. Every figure must be met, and one of 0 asks nothing. */
    int gpus;          /* at least 1 */
    double share;      /* of each GPU's compute and memory; 1 if there are several */
    double memory_mib; /* on each GPU */
    int mig_slices, mig_gb;
    int line;
} gp_past_job;

typedef struct {
    gp_past_job *jobs; /* by submit time, then line */
    int count;
} gp_job_history;

/* Reads a name such as 3g.40gb, nvidia_a100_3g.39gb or 3g., for which `gb` is 0. */
bool gp_mig_name_size(const char *name, int *slices, int *gb);

#endif
