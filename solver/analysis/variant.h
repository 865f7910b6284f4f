/* Planning a workload again with some of its limits changed. */
#ifndef GP_ANALYSIS_VARIANT_H
#define GP_ANALYSIS_VARIANT_H

#include "models/evaluate/model.h"
#include "solver/options.h"

/* With jobs, pipelines and GPU types of its own. */
gp_workload *gp_workload_variant(gp_ctx *ctx, const gp_workload *workload);

/* The position of the pipeline with this name, or -1. */
int gp_pipeline_index(const gp_workload *workload, const char *name);

bool gp_solve_workload(gp_ctx *ctx, gp_workload *workload, const gp_solve_options *options,
                       gp_plan *plan);

/* One job's part of a plan, and the others' weighted shares. */
typedef struct {
    int sms, replicas;
    double share, others, power_w;
} gp_portion;

/* A job of -1 leaves every job among the others. */
gp_portion gp_portion_of(const gp_workload *workload, const gp_plan *plan, int job);

/* What a job's or a pipeline's limits cost. NAN is not known, or not applicable. */
typedef struct {
    double least, most; /* proven, in the objective; the share of a service itself is left out */
    /* The differences between two plans, given only where the search cannot have caused them. */
    double to_value, to_others; /* the second is in the other jobs' weighted shares */
    int sms_without;            /* what a job with no rate has without its limits, if they bind */
    bool proven;                /* both plans are optimal */
} gp_limit_cost;

#define GP_UNKNOWN_COST ((gp_limit_cost){NAN, NAN, NAN, NAN, 0, false})

/* Plans without a service, without another job's limits, or without a pipeline's limits on latency,
 * and compares that with `best`. One of `job` and `pipeline` is -1. */
bool gp_find_limit_cost(gp_ctx *ctx, const gp_workload *workload, const gp_plan *best,
                        const gp_solve_options *options, int job, int pipeline,
                        gp_limit_cost *cost);
/* The same for any variant that only lifts limits: those of `job`, or with -1 no one job's. */
bool gp_compare_with_freed(gp_ctx *ctx, const gp_workload *workload, const gp_plan *best,
                           const gp_solve_options *options, int job, gp_workload *freed,
                           gp_limit_cost *cost);

#endif
