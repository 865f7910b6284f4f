/* Local search from the incumbent, under the full model: it transfers or swaps an SM, or moves
 * clocks by a step. That finds what estimates cannot see: jobs that share a clock group, unequal
 * clocks within a partition, and slow SMs saving power. */
#include "solver/gpu/planner.h"

/* Heuristic: a step up in one group is paired with up to this many down in another. */
#define MOST_STEPS_DOWN 3

typedef struct {
    gp_search *search;
    const gp_problem *problem;
    gp_solution trial;
    bool improved;
} local_search;

static void submit(local_search *self)
{
    double score = self->search->score;
    gp_search_submit(self->search, &self->trial);
    self->improved |= self->search->score > score;
    gp_solution_copy(self->problem, &self->trial, &self->search->best);
}

static bool shift_step(local_search *self, int group, int by)
{
    int step = self->trial.steps[group] + by;
    bool exists = step >= 0 && step < self->problem->step_count;
    if (exists)
        self->trial.steps[group] = step;
    return exists;
}

/* Symmetry breaking: false if changing the SM before it in rank would do the same. */
static bool differs_from_previous(const local_search *self, int rank)
{
    const gp_problem *problem = self->problem;
    const gp_solution *best = &self->search->best;
    bool own_groups = problem->group_count == problem->sm_count;
    return rank == 0 || best->owners[rank] != best->owners[rank - 1] ||
           gp_solution_mhz(problem, best, rank) != gp_solution_mhz(problem, best, rank - 1) ||
           (!own_groups && problem->group[rank] != problem->group[rank - 1]);
}

static bool resize(local_search *self, int owner, int by)
{
    if (owner == GP_IDLE)
        return true;
    const gp_sizes *sizes = &self->problem->model->sizes[GP_ONLY_TYPE];
    gp_size *size = &self->trial.corunners[owner].setting.size;
    int sms = size->sms + by;
    if (sms >= 1)
        *size = sizes->sizes[sms - 1];
    return sms >= 1;
}

/* Tries the SM with each other owner, alone and with its clock a step up or down. */
static void try_transfers(local_search *self, int rank)
{
    gp_solution *trial = &self->trial;
    int most_steps = gp_tunes_groups(self->problem);
    for (int owner = GP_IDLE; owner < trial->count; owner++) {
        for (int by = -most_steps; by <= most_steps && owner != trial->owners[rank]; by++) {
            if (!resize(self, trial->owners[rank], -1))
                return;
            resize(self, owner, 1);
            trial->owners[rank] = owner;
            shift_step(self, self->problem->group[rank], by);
            submit(self);
        }
    }
}

static void try_pair(local_search *self, int rank, int other)
{
    gp_solution *trial = &self->trial;
    int owner = trial->owners[rank], group = self->problem->group[rank];
    if (rank < other && owner != trial->owners[other]) {
        trial->owners[rank] = trial->owners[other];
        trial->owners[other] = owner;
        submit(self);
    }
    int partner = self->problem->group[other];
    for (int down = 1; down <= MOST_STEPS_DOWN && partner != group; down++) {
        if (trial->steps[partner] < down || !shift_step(self, group, 1))
            return;
        shift_step(self, partner, -down);
        submit(self);
    }
}

static void try_single_changes(local_search *self)
{
    for (int group = 0; group < self->problem->group_count; group++)
        for (int by = -1; by <= 1; by += 2)
            if (shift_step(self, group, by))
                submit(self);
    for (int rank = 0; rank < self->problem->sm_count && !gp_search_spent(self->search); rank++)
        if (differs_from_previous(self, rank))
            try_transfers(self, rank);
}

bool gp_improve_incumbent(gp_ctx *ctx, gp_search *search)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_problem *problem = search->problem;
    local_search self = {search, problem, .improved = true};
    if (!gp_solution_make(&scratch, problem, &self.trial))
        return false;
    gp_solution_copy(problem, &self.trial, &search->best);
    while (self.improved && !gp_search_spent(search)) {
        self.improved = false;
        try_single_changes(&self);
        for (int rank = 0; rank < problem->sm_count; rank++)
            for (int other = 0; other < problem->sm_count && differs_from_previous(&self, rank);
                 other++)
                if (differs_from_previous(&self, other) && !gp_search_spent(search))
                    try_pair(&self, rank, other);
    }
    return true;
}
