/* The state that the methods share: the goal, the incumbent (the best solution so far) and the
 * limit on work. */
#ifndef GP_SOLVER_GPU_SEARCH_H
#define GP_SOLVER_GPU_SEARCH_H

#include "solver/gpu/primal/solution.h"
#include "solver/options.h"

/* A search raises a score: nothing, the weighted shares, or the negative of the mean power. */
typedef enum { GP_AIM_ANY_PLAN, GP_AIM_THROUGHPUT, GP_AIM_ENERGY } gp_aim;

static inline gp_aim gp_aim_of(gp_objective objective)
{
    return objective == GP_COST     ? GP_AIM_ANY_PLAN
           : objective == GP_ENERGY ? GP_AIM_ENERGY
                                    : GP_AIM_THROUGHPUT;
}

typedef struct {
    gp_aim aim;
    double level; /* a floor on every job's share / weight */
} gp_goal;

typedef struct {
    const gp_problem *problem;
    const gp_solve_options *options;
    gp_goal goal;
    double gap;

    gp_solution best; /* the incumbent; unless `found`, it may meet only an earlier goal */
    bool found;
    double score;

    /* Counted in steps of about a nanosecond, so that every machine stops at the same point. */
    double work, work_limit;
    double enumeration_left; /* the work that exhaustive enumeration may still take */
    bool skipped_work;       /* something was skipped for lack of work */
    bool broke_client_limit; /* some solution had too many MPS clients */
    bool interrupted;        /* time ran out during estimation, so the estimates prove nothing */
} gp_search;

/* Rough costs in those steps of a model sample, a search for the best window and a queue
 * simulation. Like all counts of work, they decide when a search stops and never whether a bound
 * holds. */
enum { GP_WORK_SAMPLE = 150, GP_WORK_WINDOW = 40, GP_WORK_SIMULATION = 600000 };

/* Until there is a plan, simulations also raise the limit, since a restart would need them too. */
void gp_search_count_simulations(gp_search *search, double simulations);

double gp_search_score(const gp_search *search, const gp_solution *solution);

/* The incumbent's score plus the gap: a node whose bound is no higher is pruned. */
double gp_search_cutoff(const gp_search *search);

static inline bool gp_search_spent(const gp_search *search)
{
    return search->work > search->work_limit || gp_search_must_end(search->options);
}

double gp_evaluation_work(const gp_problem *problem, const gp_solution *solution);

/* Evaluates the solution, and makes it the incumbent if it is better. True if it meets the goal's
 * limits. */
bool gp_search_submit(gp_search *search, gp_solution *solution);

#endif
