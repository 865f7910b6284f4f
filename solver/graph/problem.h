/* The form of a scheduling problem that the parts of this folder share. */
#ifndef GP_SOLVER_GRAPH_PROBLEM_H
#define GP_SOLVER_GRAPH_PROBLEM_H

#include "models/core/graph.h"
#include "solver/options.h"

typedef struct {
    int task;
    double delay; /* paid when the two tasks are on different SMs */
} gp_dag_arc;

/* One side of every task: its inputs, or its outputs. */
typedef struct {
    const int *first;
    const gp_dag_arc *arcs;
} gp_adjacency;

#define GP_EACH_ARC(arc, side, task)                                                               \
    for (const gp_dag_arc *(arc) = (side).arcs + (side).first[task],                               \
                          *arc##_end = (side).arcs + (side).first[(task) + 1];                     \
         (arc) < arc##_end; (arc)++)

typedef struct {
    int tasks, sms;
    const double *work;  /* seconds at speed 1 */
    const double *speed; /* of each SM, fastest first */
    gp_adjacency inputs, outputs;
    const int *order, *reverse_order; /* in `order`, every task comes after its inputs */
    bool has_delays;
} gp_dag;

typedef struct {
    int *sm;
    double *start, *end;
    double makespan;
} gp_timing;

typedef struct {
    double key;
    int item;
} gp_keyed;

/* Unlike fmax and fmin, these need not mind NANs, and so compile to one instruction. */
static inline double gp_later(double a, double b)
{
    return a > b ? a : b;
}

static inline double gp_sooner(double a, double b)
{
    return a < b ? a : b;
}

bool gp_dag_make(gp_ctx *ctx, const gp_graph *graph, double seconds_per_byte, gp_dag *dag);
/* The same problem with time running backwards. */
gp_dag gp_dag_reversed(const gp_dag *dag);
/* Tasks and edges: what one walk over the graph costs. */
double gp_dag_size(const gp_dag *dag);

/* Stable, by ascending key. `spare` has room for as many items. */
void gp_sort_keyed(gp_keyed *items, gp_keyed *spare, int count);

bool gp_timing_make(gp_ctx *ctx, const gp_dag *dag, gp_timing *timing);
void gp_timing_copy(const gp_dag *dag, const gp_timing *from, gp_timing *to);
/* Turns a timing of the reversed problem into one of the problem, or back. */
void gp_timing_mirror(const gp_dag *dag, gp_timing *timing);
/* The tasks in an order that agrees with both the graph and each SM's sequence. */
int *gp_timing_sequence(gp_ctx *ctx, const gp_dag *dag, const gp_timing *timing);
/* Keeps each task's SM and each SM's sequence, and starts every task as soon as it can. */
bool gp_timing_tighten(gp_ctx *ctx, const gp_dag *dag, gp_timing *timing);

/* When a task's inputs have all reached an SM. */
static inline double gp_inputs_arrive(gp_adjacency inputs, const int *sms, const double *ends,
                                      int task, int sm)
{
    double time = 0;
    GP_EACH_ARC (input, inputs, task)
        time = gp_later(time, ends[input->task] + (sms[input->task] == sm ? 0 : input->delay));
    return time;
}

#endif
