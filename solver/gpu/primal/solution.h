/* A solution: a plan for one card as the search holds it, evaluated by the same model as the
 * checker uses. */
#ifndef GP_SOLVER_GPU_PRIMAL_SOLUTION_H
#define GP_SOLVER_GPU_PRIMAL_SOLUTION_H

#include "solver/gpu/problem.h"

#define GP_IDLE (-1)

typedef struct {
    /* Decisions. */
    gp_corunner *corunners; /* each one's job and setting, by ascending job */
    int count;
    int *owners; /* by rank: a co-runner, or GP_IDLE; used only where SMs are named */
    int *steps;  /* by group: a place in the problem's steps */

    /* Figures, from gp_solution_evaluate, which also fills in the rest of each co-runner. */
    bool feasible;
    double *headroom;            /* by job: 1 at its tightest limit, INFINITY if it has none */
    double throughput, fairness; /* the values of those objectives */
    double memory_mib;
    int clients; /* of MPS */
    gp_card_power power;

    double *work;
    int *work_places;
} gp_solution;

/* With no co-runners, and no clock lowered. */
bool gp_solution_make(gp_ctx *ctx, const gp_problem *problem, gp_solution *solution);
void gp_solution_copy(const gp_problem *problem, gp_solution *to, const gp_solution *from);

void gp_solution_add(gp_solution *solution, int job, gp_setting setting, int replicas);
int gp_solution_units(const gp_solution *solution);
/* How many co-runners the job has whose first one this is. */
int gp_solution_replicas(const gp_solution *solution, int first);
/* Gives the co-runners SMs in the order of rank. */
void gp_solution_assign_in_order(const gp_problem *problem, gp_solution *solution);

static inline double gp_solution_mhz(const gp_problem *problem, const gp_solution *solution,
                                     int rank)
{
    double set = problem->steps[solution->steps[problem->group[rank]]];
    return set < problem->top_mhz[rank] ? set : problem->top_mhz[rank];
}

/* Divides each job's rate among its replicas, and gives `feasible`. Unless `exact`, p99-ms is
 * judged optimistically and with no simulation, and the replicas' rates are not rounded as written.
 */
bool gp_solution_evaluate(const gp_problem *problem, gp_solution *solution, bool exact);

/* Fills in the plan's decisions. Partitions come in the order of the jobs in `workload`. */
bool gp_solution_to_plan(gp_ctx *ctx, const gp_problem *problem, const gp_solution *solution,
                         const gp_workload *workload, gp_plan *plan);

#endif
