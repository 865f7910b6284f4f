/* The data of the one-card problem: the jobs, the capacities, and the SMs sorted by clock. */
#ifndef GP_SOLVER_GPU_PROBLEM_H
#define GP_SOLVER_GPU_PROBLEM_H

#include "models/evaluate/card.h"

/* The workload's only GPU type. */
#define GP_ONLY_TYPE 0

typedef struct {
    const gp_model *model;
    const gp_device *device;
    const gp_job *jobs;
    int job_count;
    int budget;               /* of the mechanism's units */
    double memory_mib, cap_w; /* INFINITY where they do not bind */
    int most_clients;         /* of MPS */
    /* That limit seldom binds and pricing it costs time, so it is a lazy constraint: every solution
     * is held to it, but the relaxation has it only once this is set. */
    bool prices_clients;
    bool names_sms, contended;
    bool queues;       /* some job has p99-ms */
    double simulated;  /* the estimated part of simulations that miss the cache */
    bool counts_power; /* under a cap, or for the energy objective */

    /* By rank, which runs from the fastest SM to the slowest. */
    int sm_count;
    int *sm_ids;
    double *top_mhz;
    int *group; /* SMs whose clock can only be set together */
    int group_count;

    /* What a group can be set to: ascending, and ending with INFINITY for not set at all. That is
     * the only entry if clocks may not be lowered. */
    double *steps;
    int step_count;
} gp_problem;

bool gp_problem_make(gp_ctx *ctx, const gp_model *model, gp_problem *problem);

/* Whether clocks are chosen together with sizes. One clock for the whole card is instead tried
 * step by step. */
static inline bool gp_tunes_groups(const gp_problem *problem)
{
    return problem->group_count > 1;
}

/* These take a co-runner with its outcome. */

/* The most traffic that it can take. Under p99-ms the exact figure costs simulations, and the
 * other is optimistic. */
double gp_corunner_capacity(const gp_model *model, const gp_corunner *corunner, bool exact);
/* Whether it holds every limit at its rate. */
bool gp_corunner_holds(const gp_model *model, const gp_corunner *corunner, bool exact);

#endif
