/* List scheduling: tasks go one by one to the SM and gap where they end soonest. */
#ifndef GP_SOLVER_GRAPH_LIST_H
#define GP_SOLVER_GRAPH_LIST_H

#include "solver/graph/gaps.h"

/* Working memory, for a problem and its reverse, on all or the fastest of its SMs. */
typedef struct {
    gp_gaps gaps;
    gp_keyed *list;
    double *free_at, *slowness, *rank;
    unsigned short random[3];
} gp_list_scheduler;

bool gp_list_scheduler_make(gp_ctx *ctx, const gp_dag *dag, gp_list_scheduler *scheduler);

/* Takes the tasks by the longest path to the end. With no noise this is HEFT (Topcuoglu et al.);
 * otherwise each task's length counts up to that fraction more or less. */
void gp_list_by_rank(gp_list_scheduler *scheduler, const gp_dag *dag, double noise,
                     gp_timing *timing);

/* Justification, one pass of forward-backward improvement: schedules the tasks again with time
 * reversed, the last to finish first. `timing` is of the reverse of `dag`, and becomes of `dag`.
 * A task may move in the list by `noise` times its length. */
void gp_list_justify(gp_list_scheduler *scheduler, const gp_dag *dag, double noise,
                     gp_timing *timing);

#endif
