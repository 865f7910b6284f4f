#include "solver/gpu/planner.h"

#include <string.h>

#define MOST_REFUSALS 8

typedef struct {
    gp_planner *planner;
    const gp_problem *problem;
    gp_solution *best, trial;
    bool *content;  /* by job: nothing that is left would give it more headroom */
    bool simulates; /* the queues after each step, and not only after the last */
    int refusals;   /* by those simulations, in this job's turn */
} sharer;

static bool costs_nothing(sharer *share, bool exact)
{
    const gp_search *search = &share->planner->search;
    double score = gp_search_score(search, share->best);
    return gp_solution_judge(share->problem, &share->trial, exact) &&
           share->trial.fairness >= search->goal.level &&
           gp_search_score(search, &share->trial) >= score - 1e-13 * fabs(score);
}

static bool keep_if_free(sharer *share)
{
    bool kept = costs_nothing(share, false) && costs_nothing(share, true);
    gp_solution_copy(share->problem, kept ? share->best : &share->trial,
                     kept ? &share->trial : share->best);
    return kept;
}

static bool try_step(sharer *share, int first_group, int end_group, int step)
{
    for (int group = first_group; group < end_group; group++)
        share->trial.steps[group] = step;
    return keep_if_free(share);
}

/* A clock stays lowered only where that gains something. */
static void restore_clocks(sharer *share)
{
    const gp_problem *problem = share->problem;
    int top = problem->step_count - 1;
    if (top == 0 || try_step(share, 0, problem->group_count, top))
        return;
    for (int step = top - 1; problem->group_count == 1 && step > share->best->steps[0]; step--)
        try_step(share, 0, 1, step);
    for (bool raised = gp_tunes_groups(problem); raised;) {
        raised = false;
        for (int group = 0; group < problem->group_count; group++) {
            int step = share->best->steps[group];
            if (step < top && !gp_search_must_end(share->planner->search.options) &&
                !try_step(share, group, group + 1, top))
                raised |= step + 1 < top && try_step(share, group, group + 1, step + 1);
        }
    }
}

static int neediest_job(const sharer *share)
{
    const double *headroom = share->best->headroom;
    int neediest = -1;
    for (int job = 0; job < share->problem->job_count; job++)
        if (!share->content[job] && isfinite(headroom[job]) &&
            (neediest < 0 || headroom[job] < headroom[neediest]))
            neediest = job;
    return neediest;
}

static int smallest_replica(const gp_solution *draft, int job)
{
    int smallest = -1;
    for (int t = 0; t < draft->count; t++)
        if (draft->tenants[t].job == job &&
            (smallest < 0 ||
             draft->tenants[t].setting.size.units < draft->tenants[smallest].setting.size.units))
            smallest = t;
    return smallest;
}

static bool could_help(const sharer *share, const gp_tenant *tenant, gp_setting setting)
{
    const gp_model *model = share->problem->model;
    const gp_job *job = &share->problem->jobs[tenant->job];
    gp_outcome outcome;
    return gp_model_outcome(model, tenant->job, GP_ONLY_TYPE, setting, tenant->mhz,
                            tenant->slowdown, &outcome) &&
           outcome.within_limits &&
           (outcome.throughput > tenant->outcome.throughput ||
            ((job->max_service_ms || job->p99_ms) &&
             outcome.latency_ms < tenant->outcome.latency_ms));
}

/* No job that this slows may end up with less headroom than the one that it helps had. */
static bool try_setting(sharer *share, int t, gp_setting setting)
{
    gp_solution *trial = &share->trial;
    int job = trial->tenants[t].job, added = setting.size.sms - trial->tenants[t].setting.size.sms;
    for (int rank = 0; rank < share->problem->sm_count && added > 0 && share->problem->names_sms;
         rank++)
        if (trial->owners[rank] == GP_IDLE) {
            trial->owners[rank] = t;
            added--;
        }
    trial->tenants[t].setting = setting;
    const double *before = share->best->headroom;
    bool helps = costs_nothing(share, false) && trial->headroom[job] > before[job] * (1 + 1e-9);
    for (int other = 0; helps && other < share->problem->job_count; other++)
        helps = trial->headroom[other] >= fmin(before[other], before[job]) * (1 - 1e-12);
    if (helps && share->simulates && !(helps = costs_nothing(share, true)))
        share->refusals++;
    gp_solution_copy(share->problem, helps ? share->best : trial, helps ? trial : share->best);
    return helps;
}

/* Takes the smallest size that helps, with the best of its batches. */
static bool grow(sharer *share, int job)
{
    const gp_menu *menu = &share->planner->space.menus[job];
    int t = smallest_replica(share->best, job);
    const gp_tenant *tenant = &share->best->tenants[t];
    int least = tenant->setting.size.units;
    int most = least + share->problem->budget - gp_solution_units(share->best);
    bool grown = false;
    share->refusals = 0;
    for (int i = 0; i < menu->single_count && menu->singles[i].units <= most &&
                    share->refusals < MOST_REFUSALS;
         i++) {
        gp_setting setting = menu->singles[i].parts->setting;
        if (setting.size.units >= least && could_help(share, tenant, setting) &&
            try_setting(share, t, setting)) {
            grown = true;
            most = setting.size.units;
        }
    }
    return grown;
}

static void grow_all(sharer *share)
{
    const gp_solve_options *options = share->planner->search.options;
    memset(share->content, 0, sizeof(bool) * share->problem->job_count);
    gp_solution_copy(share->problem, &share->trial, share->best);
    for (int job; (job = neediest_job(share)) >= 0;)
        share->content[job] =
            (share->simulates && gp_search_must_end(options)) || !grow(share, job);
}

bool gp_share_leftovers(gp_planner *planner)
{
    const gp_problem *problem = &planner->problem;
    GP_SCRATCH(scratch, planner->space_memory.error);
    sharer share = {.planner = planner, .problem = problem, .best = &planner->search.best};
    gp_solution searched;
    if (!gp_solution_make(&scratch, problem, &share.trial) ||
        !gp_solution_make(&scratch, problem, &searched) ||
        !(share.content = GP_NEW(&scratch, bool, problem->job_count)))
        return false;
    gp_solution_copy(problem, &share.trial, share.best);
    restore_clocks(&share);
    if (planner->search.goal.aim == GP_AIM_ENERGY)
        return true;
    gp_solution_copy(problem, &searched, share.best);
    grow_all(&share);
    if (!problem->queues || keep_if_free(&share))
        return true;
    gp_solution_copy(problem, share.best, &searched);
    share.simulates = true;
    grow_all(&share);
    return true;
}
