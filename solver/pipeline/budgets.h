/* A limit on a pipeline is a budget that its stages share. With a cap on each stage in its place,
 * the workload is one that the other solvers take. */
#ifndef GP_SOLVER_PIPELINE_BUDGETS_H
#define GP_SOLVER_PIPELINE_BUDGETS_H

#include "models/evaluate/model.h"

/* Arrays of terms hold a figure for each stage of each budget, from `first` on. */
typedef struct {
    int pipeline;
    gp_latency_kind kind;
    double limit_ms;
    int first, count;
} gp_budget;

typedef struct {
    const gp_model *model;
    gp_budget *items;
    int count, term_count;
    int *jobs; /* of each term */
} gp_budgets;

bool gp_budgets_of(gp_ctx *ctx, const gp_model *model, gp_budgets *budgets);
double gp_budget_sum(const gp_budget *budget, const double *terms);
/* Scales each budget's terms so that they sum to its limit. */
void gp_budgets_fill(const gp_budgets *budgets, double *terms);
/* What each stage takes in this plan. */
double *gp_budgets_spent(gp_ctx *ctx, const gp_budgets *budgets, const gp_plan *plan);
/* The model with these caps on its jobs, beside their own limits, and with no pipelines. */
const gp_model *gp_budgets_impose(gp_ctx *ctx, const gp_budgets *budgets, const double *caps);

/* A model under which every plan holds the pipelines' limits, with each budget divided as `plan`
 * divides it. */
const gp_model *gp_model_budgeted_as(gp_ctx *ctx, const gp_model *model, const gp_plan *plan);

#endif
