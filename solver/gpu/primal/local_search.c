/* Small changes to the best draft, judged by the model itself. They find what ratings cannot see:
 * jobs that share a clock group, unequal clocks within a partition, and slow SMs saving power. */
#include "solver/gpu/planner.h"

/* A step up in one group may take this many down in another to pay for. */
#define MOST_STEPS_DOWN 3

typedef struct {
    gp_search *search;
    const gp_problem *problem;
    gp_solution trial;
    bool improved;
} polisher;

static void offer(polisher *polish)
{
    double score = polish->search->score;
    gp_search_offer(polish->search, &polish->trial);
    polish->improved |= polish->search->score > score;
    gp_solution_copy(polish->problem, &polish->trial, &polish->search->best);
}

static bool shift_step(polisher *polish, int group, int by)
{
    int step = polish->trial.steps[group] + by;
    bool exists = step >= 0 && step < polish->problem->step_count;
    if (exists)
        polish->trial.steps[group] = step;
    return exists;
}

/* Whether the SM before it in rank could not just as well be changed. */
static bool stands_out(const polisher *polish, int rank)
{
    const gp_problem *problem = polish->problem;
    const gp_solution *best = &polish->search->best;
    bool own_groups = problem->group_count == problem->sm_count;
    return rank == 0 || best->owners[rank] != best->owners[rank - 1] ||
           gp_solution_mhz(problem, best, rank) != gp_solution_mhz(problem, best, rank - 1) ||
           (!own_groups && problem->group[rank] != problem->group[rank - 1]);
}

static bool resize(polisher *polish, int owner, int by)
{
    if (owner == GP_IDLE)
        return true;
    const gp_sizes *sizes = &polish->problem->model->sizes[GP_ONLY_TYPE];
    gp_size *size = &polish->trial.tenants[owner].setting.size;
    int sms = size->sms + by;
    if (sms >= 1)
        *size = sizes->sizes[sms - 1];
    return sms >= 1;
}

/* Tries the SM with each other owner, alone and with its clock a step up or down. */
static void try_handing_over(polisher *polish, int rank)
{
    gp_solution *trial = &polish->trial;
    int nudge = gp_tunes_groups(polish->problem);
    for (int owner = GP_IDLE; owner < trial->count; owner++) {
        for (int by = -nudge; by <= nudge && owner != trial->owners[rank]; by++) {
            if (!resize(polish, trial->owners[rank], -1))
                return;
            resize(polish, owner, 1);
            trial->owners[rank] = owner;
            shift_step(polish, polish->problem->group[rank], by);
            offer(polish);
        }
    }
}

static void try_pair(polisher *polish, int rank, int other)
{
    gp_solution *trial = &polish->trial;
    int owner = trial->owners[rank], group = polish->problem->group[rank];
    if (rank < other && owner != trial->owners[other]) {
        trial->owners[rank] = trial->owners[other];
        trial->owners[other] = owner;
        offer(polish);
    }
    int partner = polish->problem->group[other];
    for (int down = 1; down <= MOST_STEPS_DOWN && partner != group; down++) {
        if (trial->steps[partner] < down || !shift_step(polish, group, 1))
            return;
        shift_step(polish, partner, -down);
        offer(polish);
    }
}

static void try_single_changes(polisher *polish)
{
    for (int group = 0; group < polish->problem->group_count; group++)
        for (int by = -1; by <= 1; by += 2)
            if (shift_step(polish, group, by))
                offer(polish);
    for (int rank = 0; rank < polish->problem->sm_count && !gp_search_spent(polish->search); rank++)
        if (stands_out(polish, rank))
            try_handing_over(polish, rank);
}

bool gp_polish_best(gp_ctx *ctx, gp_search *search)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_problem *problem = search->problem;
    polisher polish = {search, problem, .improved = true};
    if (!gp_solution_make(&scratch, problem, &polish.trial))
        return false;
    gp_solution_copy(problem, &polish.trial, &search->best);
    while (polish.improved && !gp_search_spent(search)) {
        polish.improved = false;
        try_single_changes(&polish);
        for (int rank = 0; rank < problem->sm_count; rank++)
            for (int other = 0; other < problem->sm_count && stands_out(&polish, rank); other++)
                if (stands_out(&polish, other) && !gp_search_spent(search))
                    try_pair(&polish, rank, other);
    }
    return true;
}
