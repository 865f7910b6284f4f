/* Turns the limits of pipelines into caps on their stages, and back. */
#include "solver/pipeline/budgets.h"

#include "models/evaluate/pipeline.h"
#include "solver/analysis/variant.h"

#include <math.h>

static bool add_budget(gp_ctx *ctx, gp_budgets *budgets, int index, gp_latency_kind kind)
{
    const gp_workload *workload = budgets->model->workload;
    const gp_pipeline *pipeline = &workload->pipelines[index];
    gp_budget *budget = GP_APPEND(ctx, budgets->items, budgets->count);
    if (!budget)
        return false;
    *budget = (gp_budget){index, kind, pipeline->limit_ms[kind], budgets->term_count,
                          pipeline->stage_count};
    for (int i = 0; i < pipeline->stage_count; i++) {
        int *job = GP_APPEND(ctx, budgets->jobs, budgets->term_count);
        if (!job)
            return false;
        *job = gp_workload_job_index(workload, pipeline->stages[i].job);
    }
    return true;
}

bool gp_budgets_of(gp_ctx *ctx, const gp_model *model, gp_budgets *budgets)
{
    *budgets = (gp_budgets){.model = model};
    for (int i = 0; i < model->workload->pipeline_count; i++)
        for (int kind = 0; kind < GP_LATENCY_KINDS; kind++)
            if (model->workload->pipelines[i].limit_ms[kind] && !add_budget(ctx, budgets, i, kind))
                return false;
    return true;
}

double gp_budget_sum(const gp_budget *budget, const double *terms)
{
    double sum = 0;
    for (int i = 0; i < budget->count; i++)
        sum += terms[budget->first + i];
    return sum;
}

void gp_budgets_fill(const gp_budgets *budgets, double *terms)
{
    for (const gp_budget *each = budgets->items; each < budgets->items + budgets->count; each++) {
        double factor = each->limit_ms / gp_budget_sum(each, terms);
        for (int i = 0; i < each->count; i++)
            terms[each->first + i] *= factor;
    }
}

double *gp_budgets_spent(gp_ctx *ctx, const gp_budgets *budgets, const gp_plan *plan)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_planned_pipeline *planned = gp_pipeline_figures(&scratch, budgets->model, plan);
    double *spent = planned ? GP_NEW(ctx, double, budgets->term_count) : NULL;
    for (int b = 0; spent && b < budgets->count; b++) {
        const gp_budget *budget = &budgets->items[b];
        for (int i = 0; i < budget->count; i++)
            spent[budget->first + i] = planned[budget->pipeline].stages[i].ms[budget->kind];
    }
    return spent;
}

const gp_model *gp_budgets_impose(gp_ctx *ctx, const gp_budgets *budgets, const double *caps)
{
    gp_model *model = gp_copy(ctx, budgets->model, 1, sizeof *model);
    gp_workload *workload = gp_workload_variant(ctx, budgets->model->workload);
    if (!model || !workload)
        return NULL;
    workload->pipeline_count = 0;
    model->workload = workload;
    for (int b = 0; b < budgets->count; b++) {
        const gp_budget *budget = &budgets->items[b];
        for (int term = budget->first; term < budget->first + budget->count; term++) {
            gp_job *job = &workload->jobs[budgets->jobs[term]];
            double *limit = budget->kind == GP_P99_MS ? &job->p99_ms : &job->max_service_ms;
            *limit = *limit ? fmin(*limit, caps[term]) : caps[term];
        }
    }
    return model;
}

const gp_model *gp_model_budgeted_as(gp_ctx *ctx, const gp_model *model, const gp_plan *plan)
{
    if (!model->workload->pipeline_count)
        return model;
    gp_budgets budgets;
    double *caps =
        gp_budgets_of(ctx, model, &budgets) ? gp_budgets_spent(ctx, &budgets, plan) : NULL;
    if (!caps)
        return NULL;
    gp_budgets_fill(&budgets, caps);
    return gp_budgets_impose(ctx, &budgets, caps);
}
