#include "solver/gpu/search.h"

/* Scores closer than this differ by rounding alone. */
#define ROUNDING 1e-10

void gp_search_count_simulations(gp_search *search, double simulations)
{
    double work = simulations * search->problem->simulated * GP_WORK_SIMULATION;
    search->work += work;
    if (!search->found)
        search->work_limit += work;
}

double gp_search_score(const gp_search *search, const gp_solution *solution)
{
    if (search->goal.aim == GP_AIM_ANY_PLAN)
        return 0;
    return search->goal.aim == GP_AIM_ENERGY ? -solution->power.mean_w : solution->throughput;
}

double gp_search_cutoff(const gp_search *search)
{
    if (!search->found)
        return -INFINITY;
    if (search->goal.aim == GP_AIM_ANY_PLAN)
        return INFINITY;
    /* The gap must still hold once the value and the bound are rounded to nine digits. */
    return search->score + fmax(search->gap - 2 * GP_PRECISION, ROUNDING) * fabs(search->score);
}

static bool meets_goal(const gp_search *search, const gp_solution *solution)
{
    return solution->feasible && solution->fairness >= search->goal.level * (1 - ROUNDING);
}

double gp_evaluation_work(const gp_problem *problem, const gp_solution *solution)
{
    bool splits = solution->count > problem->job_count;
    double sample_count = (1 + problem->contended) * (1 + 2 * splits) + 10 * problem->queues;
    return 4.0 * problem->sm_count + GP_WORK_SAMPLE * sample_count * solution->count;
}

bool gp_search_submit(gp_search *search, gp_solution *solution)
{
    const gp_problem *problem = search->problem;
    search->work += gp_evaluation_work(problem, solution);
    gp_solution_evaluate(problem, solution, false);
    search->broke_client_limit |= solution->clients > problem->most_clients;
    double score = gp_search_score(search, solution);
    if (!meets_goal(search, solution))
        return false;
    if (search->found && score <= search->score + ROUNDING / 10 * fabs(score))
        return true;

    if (problem->queues)
        gp_search_count_simulations(search, solution->count);
    if ((problem->queues || solution->count > problem->job_count) &&
        !gp_solution_evaluate(problem, solution, true))
        return false;
    score = gp_search_score(search, solution);
    if (!search->found || score > search->score) {
        gp_solution_copy(problem, &search->best, solution);
        search->found = true;
        search->score = score;
    }
    return true;
}
