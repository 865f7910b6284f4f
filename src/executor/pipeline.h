/* Pipelines in a run. */
#ifndef GP_EXECUTOR_PIPELINE_H
#define GP_EXECUTOR_PIPELINE_H

#include "models/core/run.h"
#include "src/executor/card.h"

/* Links each stage to the next where the two run in one window, with one partition each. Any other
 * stage is offered the pipeline's load afresh. */
bool gp_card_link_stages(gp_ctx *ctx, const gp_plan *plan, gp_runnable_card *card);

/* Sums the run's judged jobs into its pipelines, whose limits are left to judge. */
bool gp_run_sum_pipelines(gp_ctx *ctx, const gp_plan *plan, const gp_workload *workload,
                          gp_run *run);

#endif
