#include "src/cli/plan/batch.h"

#include "models/core/parallel.h"
#include "solver/solve.h"
#include "src/format/load.h"
#include "src/format/xml/documents.h"

#include <pthread.h>

#define ITEM(...) GP_FIELD(gp_batch_item, __VA_ARGS__)
static const gp_field item_fields[] = {ITEM(workload, "workload", TEXT, .always = true),
                                       ITEM(status, "status", TEXT, .always = true),
                                       ITEM(exit_status, "exit-status", INT, .always = true),
                                       ITEM(objective, "objective", TEXT, .help = "The plan's"),
                                       ITEM(value, "value", REAL, .help = "The plan's"),
                                       ITEM(bound, "bound", REAL, .help = "The plan's"),
                                       ITEM(gpus, "gpus", INT, .help = "That the plan uses"),
                                       ITEM(plan, "plan", TEXT, .help = "Where it was written"),
                                       ITEM(message, "message", TEXT, .help = "Why there is none"),
                                       {0}};
static const gp_element item_element = {
    .name = "result", .size = sizeof(gp_batch_item), .fields = item_fields};
static const gp_field fields[] = {{0}};
static const gp_child children[] = {
    GP_CHILDREN(gp_batch_run, items, count, item_element, 1, "results"), {0}};
const gp_element gp_batch_element = {
    .name = "batch", .size = sizeof(gp_batch_run), .fields = fields, .children = children};

typedef struct {
    gp_batch_run *batch;
    pthread_mutex_t lock; /* guards the items' results, and their reporting */
    int reported;
} progress;

static bool plan_item(gp_ctx *ctx, const gp_batch_run *batch, gp_batch_item *item)
{
    gp_solve_options options = batch->options;
    options.deadline = batch->time_limit_s ? gp_now() + batch->time_limit_s : 0;
    if (gp_search_must_end(&batch->options))
        return gp_fail(ctx, GP_OUT_OF_TIME, "interrupted before it was started");
    const gp_workload *workload = gp_workload_load(ctx, item->workload);
    if (!workload)
        return false;
    const gp_model *model = gp_model_new(ctx, workload);
    gp_plan plan;
    if (!model || !gp_solve(ctx, model, &options, &plan) ||
        (item->plan && !gp_plan_write(ctx, item->plan, &plan)))
        return false;
    item->status = gp_plan_status_names[plan.status];
    item->objective = gp_objective_names[plan.objective];
    item->value = plan.value;
    item->bound = plan.bound;
    item->gpus = plan.gpu_count;
    return true;
}

static bool record_failure(gp_ctx *ctx, const gp_error *error, gp_batch_item *item)
{
    static const char *const words[] = {[GP_CHECK_FAILED] = "failed",
                                        [GP_BAD_INPUT] = "bad-input",
                                        [GP_INFEASIBLE] = "infeasible",
                                        [GP_OUT_OF_TIME] = "out-of-time",
                                        [GP_SYSTEM_FAILED] = "failed"};
    item->exit_status = error->status;
    item->status = words[error->status];
    item->plan = NULL;
    return (item->message = gp_format(ctx, "%s", error->message));
}

static bool plan_and_report(gp_ctx *ctx, int position, void *shared)
{
    progress *so_far = shared;
    gp_batch_run *batch = so_far->batch;
    gp_batch_item item = batch->items[position];
    gp_error error = {0};
    GP_SCRATCH(scratch, &error);
    if (!plan_item(&scratch, batch, &item) && !record_failure(ctx, &error, &item))
        return false;
    pthread_mutex_lock(&so_far->lock);
    batch->items[position] = item;
    for (; so_far->reported < batch->count && batch->items[so_far->reported].status;
         so_far->reported++)
        if (batch->finished)
            batch->finished(&batch->items[so_far->reported]);
    pthread_mutex_unlock(&so_far->lock);
    return true;
}

bool gp_batch_plan(gp_ctx *ctx, gp_batch_run *batch)
{
    progress so_far = {batch, PTHREAD_MUTEX_INITIALIZER};
    return gp_in_parallel(ctx, batch->threads ? batch->threads : gp_core_count(), batch->count,
                          plan_and_report, &so_far);
}
