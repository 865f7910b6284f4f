/* Lower bounds for a set of tasks whose dependencies are relaxed to a head, the time that must pass
 * before a task starts, and a tail, the time that must pass after it ends. */
#ifndef GP_SOLVER_GRAPH_SET_BOUNDS_H
#define GP_SOLVER_GRAPH_SET_BOUNDS_H

#include "solver/graph/problem.h"

typedef struct {
    double work;
    double head_tail[2];
} gp_relaxed_task;

/* Fill `items` and `count`, then ask for bounds. */
typedef struct {
    gp_relaxed_task *items;
    int count;

    const gp_dag *dag;
    double *pooled_speed; /* of the k fastest SMs, at k */
    double *unit_times;   /* at j, the time that j + 1 tasks of work 1 need */
    int unit_count;
    double *largest_work; /* of the j largest items, at j */
    gp_keyed *keyed;
} gp_task_set;

bool gp_task_set_make(gp_ctx *ctx, const gp_dag *dag, gp_task_set *set);
/* Energetic reasoning: from the work that must be done within some interval, when at most `width`
 * of the items can run at once. */
double gp_energetic_bound(const gp_task_set *set, int width);
/* From the fact that a task cannot be divided between SMs. */
double gp_packing_bound(const gp_task_set *set);

#endif
