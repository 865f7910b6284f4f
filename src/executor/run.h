/* Running a plan, and holding what was measured against what it predicts. */
#ifndef GP_EXECUTOR_RUN_H
#define GP_EXECUTOR_RUN_H

#include "models/core/run.h"
#include "src/executor/commands.h"

#define GP_DEFAULT_RUN_SECONDS 5
#define GP_MAX_RUN_SECONDS 1e7
#define GP_DEFAULT_RUN_TOLERANCE 0.01
/* What is unjudged of a job whose requests were on time, but few. */
#define GP_TOO_FEW_REQUESTS "p99-ms, since too few requests came; run for longer"

typedef struct {
    gp_backend_choice backend;
    double seconds;   /* 0 for the default, which is counted from a load trace's last row */
    double tolerance; /* the fraction by which a measurement may miss a limit */
    int seed;         /* of the arrivals */
    gp_patience patience;
    struct gp_pilot *pilot; /* may be NULL */
} gp_run_options;

/* A card's jobs run together in one window. Cards share nothing, and run one after another. A job
 * that misses its QoS is marked in the result, and is no failure. */
gp_run *gp_run_plan(gp_ctx *ctx, const gp_plan *whole, const gp_workload *workload,
                    const gp_run_options *options);

/* Sums a run's partitions into its jobs, and judges each job's limits. */
bool gp_run_judge(gp_ctx *ctx, const gp_plan *plan, const gp_workload *workload, double tolerance,
                  gp_run *run);

/* Holds a card's mean power, which is NAN if it could not be read, against its cap. */
bool gp_run_judge_power(gp_ctx *ctx, const gp_plan_gpu *gpu, double cap_w, double power_w,
                        double tolerance, gp_run *run);

/* NULL if no job or pipeline missed a limit. */
const gp_run_job *gp_run_first_miss(const gp_run *run);

#endif
