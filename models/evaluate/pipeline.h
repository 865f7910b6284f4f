/* A pipeline's figures from end to end. It passes as much as its slowest stage, and its latency is
 * the sum of its stages'. */
#ifndef GP_EVALUATE_PIPELINE_H
#define GP_EVALUATE_PIPELINE_H

#include "models/evaluate/card.h"

/* One for each of the workload's pipelines, from the plan's decisions alone. A p99 is given where
 * the pipeline limits it, and is INFINITY where a stage cannot keep up. */
gp_planned_pipeline *gp_pipeline_figures(gp_ctx *ctx, const gp_model *model, const gp_plan *plan);

/* Whether one partition for each job, in the jobs' order, holds every pipeline's limits. */
bool gp_corunners_hold_pipelines(const gp_model *model, int type, const gp_corunner *corunners);

/* No plan gives the job a lower latency than this. */
bool gp_least_latency(gp_ctx *ctx, const gp_model *model, int job, gp_latency_kind kind,
                      double *ms);

#endif
