/* The aggregate relaxation, which bounds plans with shared SMs and plans with pipelines. The cards
 * of a type are pooled, and each job takes a convex combination of its settings. Column generation
 * solves that linear programme, and spatial branch and bound takes in contention. */
#ifndef GP_AGGREGATE_AGGREGATE_H
#define GP_AGGREGATE_AGGREGATE_H

#include "solver/aggregate/sm_mixes.h"
#include "solver/options.h"

/* What a rounded solution of the relaxation gives one job. */
typedef struct {
    gp_setting setting;
    double latency_ms[GP_LATENCY_KINDS];
    const gp_sm_mix *mix; /* NULL if its SMs are its own */
    double mix_part;      /* of the card */
    bool has_quota;
} gp_hint;

typedef struct {
    double score;      /* of the best plan so far; -INFINITY for none */
    double useful_gap; /* the search ends at this gap, or the options' wider one */
    double needed_gap; /* above this, it works longer */
    /* Tries to make a plan from a hint for each job, and raises `score` if it is better. */
    bool (*try_hints)(void *caller, const gp_hint *hints, double *score);
    void *caller;
    double until; /* if not 0, it goes on to this time or the options' gap, whatever the work */
} gp_aggregate_request;

/* No plan that passes the checker scores above `bound`; -INFINITY proves that there is none. */
bool gp_aggregate_bound(gp_ctx *ctx, const gp_model *model, const gp_solve_options *options,
                        gp_aggregate_request request, double *bound);

#endif
