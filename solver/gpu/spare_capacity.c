/* After the search: raises clocks that were lowered for no gain, and greedily gives unused units to
 * the job with the least headroom. Neither may lower the score. */
#include "solver/gpu/planner.h"

#include <string.h>

/* Heuristic: a job stops growing once simulations have refused this many of its settings, since
 * each is slow. */
#define MOST_REFUSALS 8

typedef struct {
    gp_planner *planner;
    const gp_problem *problem;
    gp_solution *best, trial;
    bool *saturated; /* by job: nothing that is left would give it more headroom */
    bool simulates;  /* the queues after each step, and not only after the last */
    int refusals;    /* by those simulations, in this job's turn */
} allocator;

/* Whether the trial is feasible, and as good as the incumbent. */
static bool costs_nothing(allocator *self, bool exact)
{
    const gp_search *search = &self->planner->search;
    double score = gp_search_score(search, self->best);
    return gp_solution_evaluate(self->problem, &self->trial, exact) &&
           self->trial.fairness >= search->goal.level &&
           gp_search_score(search, &self->trial) >= score - 1e-13 * fabs(score);
}

/* Makes the trial the incumbent, or else undoes it. Gives `keep`. */
static bool keep_or_undo(allocator *self, bool keep)
{
    if (keep)
        gp_solution_copy(self->problem, self->best, &self->trial);
    else
        gp_solution_copy(self->problem, &self->trial, self->best);
    return keep;
}

static bool keep_if_free(allocator *self)
{
    return keep_or_undo(self, costs_nothing(self, false) && costs_nothing(self, true));
}

static bool try_step(allocator *self, int first_group, int end_group, int step)
{
    for (int group = first_group; group < end_group; group++)
        self->trial.steps[group] = step;
    return keep_if_free(self);
}

/* A clock stays lowered only where that gains something. */
static void restore_clocks(allocator *self)
{
    const gp_problem *problem = self->problem;
    int top = problem->step_count - 1;
    if (top == 0 || try_step(self, 0, problem->group_count, top))
        return;
    for (int step = top - 1; problem->group_count == 1 && step > self->best->steps[0]; step--)
        try_step(self, 0, 1, step);
    for (bool raised = gp_tunes_groups(problem); raised;) {
        raised = false;
        for (int group = 0; group < problem->group_count; group++) {
            int step = self->best->steps[group];
            if (step < top && !gp_search_must_end(self->planner->search.options) &&
                !try_step(self, group, group + 1, top))
                raised |= step + 1 < top && try_step(self, group, group + 1, step + 1);
        }
    }
}

static int least_headroom_job(const allocator *self)
{
    const double *headroom = self->best->headroom;
    int least = -1;
    for (int job = 0; job < self->problem->job_count; job++)
        if (!self->saturated[job] && isfinite(headroom[job]) &&
            (least < 0 || headroom[job] < headroom[least]))
            least = job;
    return least;
}

static int smallest_replica(const gp_solution *solution, int job)
{
    int smallest = -1;
    for (int t = 0; t < solution->count; t++)
        if (solution->corunners[t].job == job &&
            (smallest < 0 || solution->corunners[t].setting.size.units <
                                 solution->corunners[smallest].setting.size.units))
            smallest = t;
    return smallest;
}

static bool could_help(const allocator *self, const gp_corunner *corunner, gp_setting setting)
{
    const gp_model *model = self->problem->model;
    const gp_job *job = &self->problem->jobs[corunner->job];
    gp_outcome outcome;
    return gp_model_outcome(model, corunner->job, GP_ONLY_TYPE, setting, corunner->mhz,
                            corunner->slowdown, &outcome) &&
           outcome.within_limits &&
           (outcome.throughput > corunner->outcome.throughput ||
            ((job->max_service_ms || job->p99_ms) &&
             outcome.latency_ms < corunner->outcome.latency_ms));
}

/* No job that this slows may end up with less headroom than the one that it helps had. */
static bool try_setting(allocator *self, int t, gp_setting setting)
{
    gp_solution *trial = &self->trial;
    int job = trial->corunners[t].job,
        added = setting.size.sms - trial->corunners[t].setting.size.sms;
    for (int rank = 0; rank < self->problem->sm_count && added > 0 && self->problem->names_sms;
         rank++)
        if (trial->owners[rank] == GP_IDLE) {
            trial->owners[rank] = t;
            added--;
        }
    trial->corunners[t].setting = setting;
    const double *before = self->best->headroom;
    bool helps = costs_nothing(self, false) && trial->headroom[job] > before[job] * (1 + 1e-9);
    for (int other = 0; helps && other < self->problem->job_count; other++)
        helps = trial->headroom[other] >= fmin(before[other], before[job]) * (1 - 1e-12);
    if (helps && self->simulates) {
        helps = costs_nothing(self, true);
        self->refusals += !helps;
    }
    return keep_or_undo(self, helps);
}

/* Takes the smallest size that helps, with the best of its batches. */
static bool grow(allocator *self, int job)
{
    const gp_job_candidates *list = &self->planner->subproblem.lists[job];
    int t = smallest_replica(self->best, job);
    const gp_corunner *corunner = &self->best->corunners[t];
    int least = corunner->setting.size.units;
    int most = least + self->problem->budget - gp_solution_units(self->best);
    bool grown = false;
    self->refusals = 0;
    for (int i = 0;
         i < list->single_count && list->singles[i].units <= most && self->refusals < MOST_REFUSALS;
         i++) {
        gp_setting setting = list->singles[i].parts->setting;
        if (setting.size.units >= least && could_help(self, corunner, setting) &&
            try_setting(self, t, setting)) {
            grown = true;
            most = setting.size.units;
        }
    }
    return grown;
}

static void grow_all(allocator *self)
{
    const gp_solve_options *options = self->planner->search.options;
    memset(self->saturated, 0, sizeof(bool) * self->problem->job_count);
    gp_solution_copy(self->problem, &self->trial, self->best);
    for (int job; (job = least_headroom_job(self)) >= 0;)
        self->saturated[job] = (self->simulates && gp_search_must_end(options)) || !grow(self, job);
}

bool gp_allocate_spare_capacity(gp_planner *planner)
{
    const gp_problem *problem = &planner->problem;
    GP_SCRATCH(scratch, planner->subproblem_memory.error);
    allocator self = {.planner = planner, .problem = problem, .best = &planner->search.best};
    gp_solution searched;
    if (!gp_solution_make(&scratch, problem, &self.trial) ||
        !gp_solution_make(&scratch, problem, &searched) ||
        !(self.saturated = GP_NEW(&scratch, bool, problem->job_count)))
        return false;
    gp_solution_copy(problem, &self.trial, self.best);
    restore_clocks(&self);
    if (planner->search.goal.aim == GP_AIM_ENERGY)
        return true;
    gp_solution_copy(problem, &searched, self.best);
    grow_all(&self);
    if (!problem->queues || keep_if_free(&self))
        return true;
    gp_solution_copy(problem, self.best, &searched);
    self.simulates = true;
    grow_all(&self);
    return true;
}
