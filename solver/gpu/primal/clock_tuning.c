/* Chooses each clock group's step from the picks' estimates: rounding with error diffusion, then
 * greedy moves by gain per watt. */
#include "solver/gpu/primal/recovery.h"

#include <string.h>

typedef struct {
    gp_recovery *recovery;
    const gp_problem *problem;
    const gp_pick *picks;
    double *mhz; /* by job: its mean clock */
    double spare_w;
} tuner;

/* What moving one group by one step would change. */
typedef struct {
    int group, step;
    double shortfall, score, power_w;
} move;

static int job_at(const tuner *self, int rank)
{
    const gp_solution *solution = &self->recovery->solution;
    return solution->owners[rank] == GP_IDLE ? GP_IDLE
                                             : solution->corunners[solution->owners[rank]].job;
}

static void count_change(const tuner *self, int job, double rise, move *change)
{
    const gp_gpu_candidate *candidate = self->picks[job].candidate;
    double least = self->recovery->assigner.requests[job].least_mhz;
    double from = self->mhz[job], to = from + rise / candidate->units;
    gp_clock_estimate before = gp_estimate_at(candidate, from),
                      after = gp_estimate_at(candidate, to);
    change->shortfall += candidate->units * (fmax(0, least - to) - fmax(0, least - from));
    change->score += after.score - before.score;
    change->power_w += after.use[GP_USE_POWER] - before.use[GP_USE_POWER];
}

/* A job's SMs in a group are mostly neighbours in rank, and are counted a run at a time. */
static move consider(tuner *self, int group, int step, bool apply)
{
    gp_recovery *recovery = self->recovery;
    move change = {.group = group, .step = step};
    int end = recovery->group_first[group + 1];
    double rise = 0, set = self->problem->steps[step];
    for (int at = recovery->group_first[group]; at < end; at++) {
        int rank = recovery->group_ranks[at], job = job_at(self, rank);
        double top = self->problem->top_mhz[rank];
        rise += (set < top ? set : top) - gp_solution_mhz(self->problem, &recovery->solution, rank);
        if (at + 1 < end && job_at(self, recovery->group_ranks[at + 1]) == job)
            continue;
        if (job != GP_IDLE)
            count_change(self, job, rise, &change);
        if (job != GP_IDLE && apply)
            self->mhz[job] += rise / self->picks[job].candidate->units;
        rise = 0;
    }
    if (apply) {
        recovery->solution.steps[group] = step;
        self->spare_w -= change.power_w;
    }
    recovery->search->work += 40;
    return change;
}

/* Least clocks come first, then the cap, then the score. Not above 0 for a move that is no use. */
static double merit(const tuner *self, move change, bool short_of_clock)
{
    double cost_w = fmax(change.power_w, 1e-9);
    if (short_of_clock)
        return -change.shortfall / cost_w;
    if (change.shortfall > 0)
        return 0;
    if (self->spare_w < 0)
        return -change.power_w / fmax(-change.score, 1e-12);
    return change.power_w > self->spare_w || change.score < 1e-13 ? 0 : change.score / cost_w;
}

static bool is_short(const tuner *self)
{
    for (int job = 0; job < self->problem->job_count; job++)
        if (self->mhz[job] < self->recovery->assigner.requests[job].least_mhz * (1 - 1e-12))
            return true;
    return false;
}

/* The step at which the group is first at its top clocks. */
static int highest_step(const tuner *self, int group, int from)
{
    const gp_recovery *recovery = self->recovery;
    double top = self->problem->top_mhz[recovery->group_ranks[recovery->group_first[group]]];
    while (from > 0 && self->problem->steps[from - 1] >= top)
        from--;
    return from;
}

static bool make_best_move(tuner *self)
{
    const int *steps = self->recovery->solution.steps;
    bool short_of_clock = is_short(self);
    move best = {0};
    double most = 0;
    for (int group = 0; group < self->problem->group_count; group++) {
        for (int step = steps[group] - 1; step <= steps[group] + 1; step += 2) {
            if (step < 0 || step >= self->problem->step_count ||
                highest_step(self, group, step) != step)
                continue;
            move change = consider(self, group, step, false);
            /* Of equal moves, the one that evens out a job's clocks draws the least power. */
            double value = merit(self, change, short_of_clock) *
                           (1 - 1e-4 * (step - steps[group]) * step / self->problem->step_count);
            if (value > most) {
                most = value;
                best = change;
            }
        }
    }
    if (most > 0)
        consider(self, best.group, best.step, true);
    return most > 0;
}

/* Each group starts on the step nearest to what its jobs want, and a job carries the miss over to
 * its next group, so that its mean comes out right. */
static void start_from_picks(tuner *self)
{
    gp_recovery *recovery = self->recovery;
    const gp_problem *problem = self->problem;
    double *owed = self->mhz;
    memset(owed, 0, sizeof(double) * problem->job_count);
    for (int group = problem->group_count - 1; group >= 0; group--) {
        const int *ranks = recovery->group_ranks + recovery->group_first[group];
        int size = recovery->group_first[group + 1] - recovery->group_first[group], used = 0;
        double wanted = 0;
        for (int i = 0; i < size; i++) {
            int job = job_at(self, ranks[i]);
            used += job != GP_IDLE;
            wanted += job == GP_IDLE ? 0 : self->picks[job].mhz + (size == 1 ? owed[job] : 0);
        }
        int step = 0, top = highest_step(self, group, problem->step_count - 1);
        while (used && step < top &&
               problem->steps[step] + fmin(problem->steps[step + 1], problem->top_mhz[*ranks]) <=
                   2 * wanted / used)
            step++;
        recovery->solution.steps[group] = step;
        for (int i = 0; i < size; i++)
            if (job_at(self, ranks[i]) != GP_IDLE)
                owed[job_at(self, ranks[i])] +=
                    self->picks[job_at(self, ranks[i])].mhz -
                    gp_solution_mhz(problem, &recovery->solution, ranks[i]);
    }
    for (int job = 0; job < problem->job_count; job++) {
        self->mhz[job] = self->picks[job].mhz - owed[job] / self->picks[job].candidate->units;
        self->spare_w -=
            gp_estimate_at(self->picks[job].candidate, self->mhz[job]).use[GP_USE_POWER];
    }
}

void gp_tune_clocks(gp_recovery *recovery, const gp_pick *picks, double power_w)
{
    tuner self = {recovery, recovery->subproblem->problem, picks, recovery->sums, power_w};
    start_from_picks(&self);
    int moves = self.problem->group_count * self.problem->step_count;
    while (moves-- > 0 && !gp_search_must_end(recovery->search->options) && make_best_move(&self))
        continue;
}
