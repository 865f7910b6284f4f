/* Planning many workload files at once, on several threads. */
#ifndef GP_CLI_PLAN_BATCH_H
#define GP_CLI_PLAN_BATCH_H

#include "models/core/plan.h"
#include "solver/options.h"
#include "src/format/xml/xml.h"

typedef struct {
    const char *workload;
    const char *plan; /* where to write it; may be NULL */

    gp_status exit_status;
    const char *status; /* the plan's, or in words why there is none */
    const char *objective;
    double value, bound;
    int gpus;
    const char *message; /* with no plan */
} gp_batch_item;

typedef struct {
    gp_batch_item *items;
    int count;
    gp_solve_options options; /* the deadline is set for each workload */
    double time_limit_s;      /* of each; 0 for none */
    int threads;              /* 0 for one a core */
    /* Called for each item in order, one at a time, as soon as it is done. May be NULL. */
    void (*finished)(const gp_batch_item *item);
} gp_batch_run;

extern const gp_element gp_batch_element;

/* A workload that fails does so alone, in its item. */
bool gp_batch_plan(gp_ctx *ctx, gp_batch_run *batch);

#endif
