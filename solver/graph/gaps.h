/* The idle intervals between the tasks placed so far, on all SMs, in one search tree. */
#ifndef GP_SOLVER_GRAPH_GAPS_H
#define GP_SOLVER_GRAPH_GAPS_H

#include "solver/graph/problem.h"

typedef struct {
    struct gp_gap *nodes;
    int count, root;
    const double *speed;
    double least_work; /* a gap that holds less is not kept */
} gp_gaps;

/* Where a task could run. */
typedef struct {
    double start, end;
    int sm;
    int gap; /* 0 after the SM's last task */
} gp_slot;

/* Ties go to the lower SM, as in HEFT, which also keeps work on few SMs. */
static inline bool gp_beats_slot(double end, int sm, const gp_slot *slot)
{
    return end < slot->end || (end == slot->end && sm < slot->sm);
}

/* There is room for one gap for each task. */
bool gp_gaps_make(gp_ctx *ctx, const gp_dag *dag, gp_gaps *gaps);
void gp_gaps_clear(gp_gaps *gaps);
void gp_gaps_add(gp_gaps *gaps, int sm, double start, double end);
/* Replaces `best` if the work would end sooner in a gap, on one SM or, for -1, on any. */
void gp_gaps_search(const gp_gaps *gaps, double ready, double work, int sm, gp_slot *best);
void gp_gaps_fill(gp_gaps *gaps, const gp_slot *slot);

#endif
