/* The linear programme of the aggregate relaxation, over one region of the search. */
#ifndef GP_AGGREGATE_MASTER_H
#define GP_AGGREGATE_MASTER_H

#include "solver/aggregate/aggregate.h"
#include "solver/aggregate/columns.h"

/* Only a job with no rate, which has one partition, is ever restricted. */
typedef struct {
    int least_sms, most_sms, least_blocks, most_blocks;
    bool excluded[GP_COLUMN_MODES][2]; /* for each mode, being out of it and being in it */
    uint64_t together, apart; /* the jobs with which it must, and must not, share its SMs */
} gp_job_region;

typedef struct {
    gp_pressure low, high; /* of the card's summed pressure */
    bool contends;         /* otherwise the pressure is left at 0 */
    gp_job_region *jobs;
    double bound;
} gp_search_region;

typedef struct {
    gp_ctx *ctx; /* holds the columns */
    const gp_model *model;
    const gp_solve_options *options;
    gp_job_columns *jobs;
    gp_sm_mix *mixes;
    int mix_count;
    int *mix_last_used;
    int node;    /* counts the regions that were solved, from 1 */
    double work; /* in units of one column priced */
} gp_aggregate;

/* A column or a mix in a solution. */
typedef struct {
    int job; /* -1 for a mix */
    gp_job_column column;
    const gp_sm_mix *mix;
    int index;     /* in the job's columns, or in the mixes */
    double weight; /* the part of the job, or of the card */
    double worth;  /* of what the column takes, at the dual prices */
} gp_master_entry;

typedef struct {
    gp_master_entry *entries; /* all that were generated; most have no weight */
    int count;
    gp_pressure pressure;
} gp_master_solution;

/* Lowers the region's bound, which then covers its plans that score above `cutoff`. It stops early,
 * with no solution, once the bound is at or below that. */
bool gp_solve_master(gp_ctx *ctx, gp_aggregate *aggregate, gp_search_region *region, double cutoff,
                     gp_master_solution *solution);

/* A solution close to this one in which each stage of a pipeline has one setting and a whole number
 * of replicas. It has no entries if none was found. */
bool gp_round_stages(gp_ctx *ctx, gp_aggregate *aggregate, const gp_search_region *region,
                     const gp_master_solution *from, gp_master_solution *rounded);

#endif
