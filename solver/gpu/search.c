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

double gp_search_score(const gp_search *search, const gp_solution *draft)
{
    if (search->goal.aim == GP_AIM_ANY_PLAN)
        return 0;
    return search->goal.aim == GP_AIM_ENERGY ? -draft->power.mean_w : draft->throughput;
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

static bool meets_goal(const gp_search *search, const gp_solution *draft)
{
    return draft->feasible && draft->fairness >= search->goal.level * (1 - ROUNDING);
}

double gp_judging_work(const gp_problem *problem, const gp_solution *draft)
{
    bool splits = draft->count > problem->job_count;
    double readings = (1 + problem->contended) * (1 + 2 * splits) + 10 * problem->queues;
    return 4.0 * problem->sm_count + GP_WORK_READING * readings * draft->count;
}

bool gp_search_offer(gp_search *search, gp_solution *draft)
{
    const gp_problem *problem = search->problem;
    search->work += gp_judging_work(problem, draft);
    gp_solution_judge(problem, draft, false);
    search->broke_client_limit |= draft->clients > problem->most_clients;
    double score = gp_search_score(search, draft);
    if (!meets_goal(search, draft) ||
        (search->found && score <= search->score + ROUNDING / 10 * fabs(score)))
        return meets_goal(search, draft);

    if (problem->queues)
        gp_search_count_simulations(search, draft->count);
    if ((problem->queues || draft->count > problem->job_count) &&
        !gp_solution_judge(problem, draft, true))
        return false;
    score = gp_search_score(search, draft);
    if (!search->found || score > search->score) {
        gp_solution_copy(problem, &search->best, draft);
        search->found = true;
        search->score = score;
    }
    return true;
}
