/* Chooses each clock group's step, greedily, from the picks' ratings. */
#include "solver/gpu/primal/recovery.h"

#include <string.h>

typedef struct {
    gp_realiser *realiser;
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

static int job_at(const tuner *tune, int rank)
{
    const gp_solution *draft = &tune->realiser->draft;
    return draft->owners[rank] == GP_IDLE ? GP_IDLE : draft->tenants[draft->owners[rank]].job;
}

static void count_change(const tuner *tune, int job, double rise, move *change)
{
    const gp_choice *choice = tune->picks[job].choice;
    double least = tune->realiser->assigner.claims[job].least_mhz;
    double from = tune->mhz[job], to = from + rise / choice->units;
    gp_clock_estimate before = gp_rating_at(choice, from), after = gp_rating_at(choice, to);
    change->shortfall += choice->units * (fmax(0, least - to) - fmax(0, least - from));
    change->score += after.score - before.score;
    change->power_w += after.use[GP_USE_POWER] - before.use[GP_USE_POWER];
}

/* A job's SMs in a group are mostly neighbours in rank, and are counted a run at a time. */
static move consider(tuner *tune, int group, int step, bool apply)
{
    gp_realiser *realiser = tune->realiser;
    move change = {.group = group, .step = step};
    int end = realiser->group_first[group + 1];
    double rise = 0, set = tune->problem->steps[step];
    for (int at = realiser->group_first[group]; at < end; at++) {
        int rank = realiser->group_ranks[at], job = job_at(tune, rank);
        double top = tune->problem->top_mhz[rank];
        rise += (set < top ? set : top) - gp_solution_mhz(tune->problem, &realiser->draft, rank);
        if (at + 1 < end && job_at(tune, realiser->group_ranks[at + 1]) == job)
            continue;
        if (job != GP_IDLE)
            count_change(tune, job, rise, &change);
        if (job != GP_IDLE && apply)
            tune->mhz[job] += rise / tune->picks[job].choice->units;
        rise = 0;
    }
    if (apply) {
        realiser->draft.steps[group] = step;
        tune->spare_w -= change.power_w;
    }
    realiser->search->work += 40;
    return change;
}

/* Least clocks come first, then the cap, then the score. Not above 0 for a move that is no use. */
static double merit(const tuner *tune, move change, bool short_of_clock)
{
    double cost_w = fmax(change.power_w, 1e-9);
    if (short_of_clock)
        return -change.shortfall / cost_w;
    if (change.shortfall > 0)
        return 0;
    if (tune->spare_w < 0)
        return -change.power_w / fmax(-change.score, 1e-12);
    return change.power_w > tune->spare_w || change.score < 1e-13 ? 0 : change.score / cost_w;
}

static bool is_short(const tuner *tune)
{
    for (int job = 0; job < tune->problem->job_count; job++)
        if (tune->mhz[job] < tune->realiser->assigner.claims[job].least_mhz * (1 - 1e-12))
            return true;
    return false;
}

/* The step at which the group is first at its top clocks. */
static int highest_step(const tuner *tune, int group, int from)
{
    const gp_realiser *realiser = tune->realiser;
    double top = tune->problem->top_mhz[realiser->group_ranks[realiser->group_first[group]]];
    while (from > 0 && tune->problem->steps[from - 1] >= top)
        from--;
    return from;
}

static bool make_best_move(tuner *tune)
{
    const int *steps = tune->realiser->draft.steps;
    bool short_of_clock = is_short(tune);
    move best = {0};
    double most = 0;
    for (int group = 0; group < tune->problem->group_count; group++) {
        for (int step = steps[group] - 1; step <= steps[group] + 1; step += 2) {
            if (step < 0 || step >= tune->problem->step_count ||
                highest_step(tune, group, step) != step)
                continue;
            move change = consider(tune, group, step, false);
            /* Of equal moves, the one that evens out a job's clocks draws the least power. */
            double worth = merit(tune, change, short_of_clock) *
                           (1 - 1e-4 * (step - steps[group]) * step / tune->problem->step_count);
            if (worth > most) {
                most = worth;
                best = change;
            }
        }
    }
    if (most > 0)
        consider(tune, best.group, best.step, true);
    return most > 0;
}

/* Each group starts on the step nearest to what its jobs want, and a job carries the miss over to
 * its next group, so that its mean comes out right. */
static void start_from_picks(tuner *tune)
{
    gp_realiser *realiser = tune->realiser;
    const gp_problem *problem = tune->problem;
    double *owed = tune->mhz;
    memset(owed, 0, sizeof(double) * problem->job_count);
    for (int group = problem->group_count - 1; group >= 0; group--) {
        const int *ranks = realiser->group_ranks + realiser->group_first[group];
        int size = realiser->group_first[group + 1] - realiser->group_first[group], used = 0;
        double wanted = 0;
        for (int i = 0; i < size; i++) {
            int job = job_at(tune, ranks[i]);
            used += job != GP_IDLE;
            wanted += job == GP_IDLE ? 0 : tune->picks[job].mhz + (size == 1 ? owed[job] : 0);
        }
        int step = 0, top = highest_step(tune, group, problem->step_count - 1);
        while (used && step < top &&
               problem->steps[step] + fmin(problem->steps[step + 1], problem->top_mhz[*ranks]) <=
                   2 * wanted / used)
            step++;
        realiser->draft.steps[group] = step;
        for (int i = 0; i < size; i++)
            if (job_at(tune, ranks[i]) != GP_IDLE)
                owed[job_at(tune, ranks[i])] +=
                    tune->picks[job_at(tune, ranks[i])].mhz -
                    gp_solution_mhz(problem, &realiser->draft, ranks[i]);
    }
    for (int job = 0; job < problem->job_count; job++) {
        tune->mhz[job] = tune->picks[job].mhz - owed[job] / tune->picks[job].choice->units;
        tune->spare_w -= gp_rating_at(tune->picks[job].choice, tune->mhz[job]).use[GP_USE_POWER];
    }
}

void gp_tune_clocks(gp_realiser *realiser, const gp_pick *picks, double power_w)
{
    tuner tune = {realiser, realiser->space->problem, picks, realiser->sums, power_w};
    start_from_picks(&tune);
    int moves = tune.problem->group_count * tune.problem->step_count;
    while (moves-- > 0 && !gp_search_must_end(realiser->search->options) && make_best_move(&tune))
        continue;
}
