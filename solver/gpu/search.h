/* What one search looks for, the best that it has found, and what it may spend. */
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

    gp_solution best; /* may meet an earlier goal even when `found` is false */
    bool found;
    double score;

    /* Counted in steps of about a nanosecond, so that every machine stops at the same point. */
    double work, work_limit;
    double enumeration_left; /* the part of it that may go on trying every placement */
    bool starved;            /* something was left untried for want of work */
    bool broke_client_limit; /* some draft had too many MPS clients */
    bool abandoned; /* time ran out while choices were being rated, so the ratings prove nothing */
} gp_search;

/* Rough costs, in those steps. */
enum { GP_WORK_READING = 150, GP_WORK_WINDOW = 40, GP_WORK_SIMULATION = 600000 };

/* Until there is a plan they do not bring the limit nearer, as a new start would need them too. */
void gp_search_count_simulations(gp_search *search, double simulations);

double gp_search_score(const gp_search *search, const gp_solution *draft);

/* What cannot score above this is not worth finding. */
double gp_search_cutoff(const gp_search *search);

static inline bool gp_search_spent(const gp_search *search)
{
    return search->work > search->work_limit || gp_search_must_end(search->options);
}

double gp_judging_work(const gp_problem *problem, const gp_solution *draft);

/* Judges the draft, and keeps it if it is the best so far. True if it meets the goal's limits. */
bool gp_search_offer(gp_search *search, gp_solution *draft);

#endif
