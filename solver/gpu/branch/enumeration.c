/* Exhaustive enumeration at small leaves, of what estimates leave open: how SMs of a few clocks add
 * up, how clocks within a partition differ, and which replicas make a bundle. */
#include "solver/gpu/primal/recovery.h"

#include <gsl/gsl_sf_gamma.h>

typedef struct {
    gp_recovery *recovery;
    const gp_problem *problem;
    const gp_pick *picks;
    gp_solution *solution;
    int *unassigned; /* by co-runner: the SMs that it still lacks */
} enumerator;

static bool spend(enumerator *self, double work)
{
    gp_search *search = self->recovery->search;
    search->enumeration_left -= work;
    return search->enumeration_left >= 0 && !gp_search_must_end(search->options);
}

static bool submit(enumerator *self)
{
    gp_search *search = self->recovery->search;
    double before = search->work;
    gp_search_submit(search, self->solution);
    return spend(self, search->work - before);
}

/* Symmetry breaking: among SMs of one clock, owners only rise. Idle counts as the last owner. */
static bool assign_from(enumerator *self, int rank, int lowest_owner, int idle_left)
{
    gp_solution *solution = self->solution;
    if (rank == self->problem->sm_count)
        return submit(self);
    if (rank > 0 && gp_solution_mhz(self->problem, solution, rank) !=
                        gp_solution_mhz(self->problem, solution, rank - 1))
        lowest_owner = 0;
    for (int t = lowest_owner; t < solution->count; t++) {
        if (!self->unassigned[t])
            continue;
        self->unassigned[t]--;
        solution->owners[rank] = t;
        bool finished = assign_from(self, rank + 1, t, idle_left);
        self->unassigned[t]++;
        if (!finished)
            return false;
    }
    solution->owners[rank] = GP_IDLE;
    return idle_left == 0 || assign_from(self, rank + 1, solution->count, idle_left - 1);
}

static bool set_clocks_from(enumerator *self, int group)
{
    const gp_problem *problem = self->problem;
    if (group == problem->group_count || !gp_tunes_groups(problem))
        return assign_from(self, 0, 0, problem->sm_count - gp_solution_units(self->solution));
    double top = problem->top_mhz[self->recovery->group_ranks[self->recovery->group_first[group]]];
    for (int step = 0; step == 0 || problem->steps[step - 1] < top; step++) {
        self->solution->steps[group] = step;
        if (!set_clocks_from(self, group + 1))
            return false;
    }
    return true;
}

/* The logarithm of a limit on the number of solutions. */
static double log_placements(const enumerator *self)
{
    const gp_problem *problem = self->problem;
    const gp_sms_by_clock *by_clock = &self->recovery->subproblem->by_clock;
    int idle = problem->sm_count - gp_solution_units(self->solution),
        owners = self->solution->count + (idle > 0);
    double by_sm = gsl_sf_lnfact(problem->sm_count) - gsl_sf_lnfact(idle), by_tier = 0;
    for (int t = 0; t < self->solution->count; t++)
        by_sm -= gsl_sf_lnfact(self->solution->corunners[t].setting.size.sms);
    if (gp_tunes_groups(problem))
        return by_sm + problem->group_count * log(problem->step_count);
    for (int drop = 0; drop < by_clock->drop_count; drop++) {
        int alike = by_clock->drops[drop] - (drop ? by_clock->drops[drop - 1] : 0);
        by_tier += gsl_sf_lnchoose(alike + owners - 1, alike);
    }
    return fmin(by_sm, by_tier);
}

static bool place_corunners(enumerator *self)
{
    gp_search *search = self->recovery->search;
    if (self->recovery->subproblem->one_clock) {
        gp_solution_assign_in_order(self->problem, self->solution);
        return submit(self);
    }
    if (log_placements(self) >
        log(fmax(search->enumeration_left, 1) / gp_evaluation_work(self->problem, self->solution)))
        return false;
    for (int t = 0; t < self->solution->count; t++)
        self->unassigned[t] = self->solution->corunners[t].setting.size.sms;
    return set_clocks_from(self, 0);
}

static bool list_from(enumerator *self, int job, int spare_units);

/* Adds replicas of the job's first `singles` settings to the `units` that it has so far. */
static bool bundle_from(enumerator *self, int job, int singles, int units, int spare_units)
{
    const gp_gpu_candidate *envelope = self->picks[job].candidate;
    const gp_job_candidates *list = &self->recovery->subproblem->lists[job];
    gp_solution *solution = self->solution;
    bool several = solution->count >= 2 && solution->corunners[solution->count - 2].job == job;
    if (!spend(self, GP_WORK_WINDOW) ||
        (several && units >= envelope->units &&
         !list_from(self, job + 1, spare_units - (units - envelope->units))))
        return false;
    for (int i = 0; i < singles; i++) {
        int grown = units + list->singles[i].units;
        if (grown >= envelope->units_end || grown > envelope->units + spare_units)
            break;
        gp_solution_add(solution, job, list->singles[i].parts->setting, 1);
        bool finished = bundle_from(self, job, i + 1, grown, spare_units);
        solution->count--;
        if (!finished)
            return false;
    }
    return true;
}

static bool list_from(enumerator *self, int job, int spare_units)
{
    if (job == self->problem->job_count)
        return place_corunners(self);
    const gp_gpu_candidate *candidate = self->picks[job].candidate;
    if (candidate->kind == GP_ENVELOPE)
        return bundle_from(self, job, self->recovery->subproblem->lists[job].single_count, 0,
                           spare_units);
    for (int p = 0; p < candidate->part_count; p++)
        gp_solution_add(self->solution, job, candidate->parts[p].setting,
                        candidate->parts[p].replicas);
    bool finished = list_from(self, job + 1, spare_units);
    self->solution->count -= candidate->replicas;
    return finished;
}

bool gp_enumerate_leaf(gp_recovery *recovery, const gp_pick *picks)
{
    const gp_problem *problem = recovery->subproblem->problem;
    enumerator self = {recovery, problem, picks, &recovery->solution, recovery->counts};
    int spare_units = problem->budget;
    bool envelopes = false;
    for (int job = 0; job < problem->job_count; job++) {
        spare_units -= picks[job].candidate->units;
        envelopes |= picks[job].candidate->kind == GP_ENVELOPE;
    }
    self.solution->count = 0;
    if (recovery->subproblem->one_clock && !envelopes)
        return gp_recover(recovery, picks);
    /* Among contending replicas another division of the traffic might do better. */
    return recovery->search->enumeration_left > 0 && list_from(&self, 0, spare_units) &&
           !(envelopes && problem->contended);
}
