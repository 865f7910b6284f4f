#include "solver/fleet/coupled/column_generation.h"

#include "solver/fleet/coupled/card_count.h"

/* Of annealing's work. A small fleet anneals quickly, but its proofs are not much easier, so it
 * gets up to the second multiple, or about two seconds. */
#define WORK_MULTIPLE 1.7
#define SMALL_FLEET_MULTIPLE 15
#define SMALL_FLEET_WORK 2.2e9
/* Measured on fleets of 12 to 120 jobs: a proof's tolerance falls about as this power of its work.
 */
#define TOLERANCE_EXPONENT 0.6
#define WORK_IN_RESERVE 1.3
/* Of the work: what the shortest proof gets, and what dives get once there is a plan. */
#define LEAST_PROOF_PART 0.05
#define DIVING_PART 0.25
/* Of annealing's work: what repairs and improves a dive's result. */
#define ANNEALING_PART 0.1
#define BISECTION_STEPS 14

bool gp_start_generator(gp_ctx *ctx, gp_coupled_search *search, gp_fleet_goal goal,
                        const gp_assignment *start, gp_column_generator *self)
{
    double usual = gp_annealing_work(search->inventory->model, &(gp_solve_options){0});
    double multiple = fmax(WORK_MULTIPLE, fmin(SMALL_FLEET_MULTIPLE, SMALL_FLEET_WORK / usual));
    /* Until there is a plan, the pooled bound gives the size of the score. */
    double score = isfinite(search->reached) ? search->reached : search->pooled_bound;
    double scale = goal.objective ? fmax(fabs(score), 1e-9) / gp_cards_in_use(start, -1) : 1;
    *self = (gp_column_generator){ctx, search, .start = gp_no_cards(ctx, search->inventory),
                                  .work = multiple * search->work};
    self->master = (gp_restricted_master){search->options, .scale = scale, .work = search->work};
    return gp_assignment_copy(&self->start, start) &&
           gp_seed_master(ctx, &self->master, goal, start, search->seed++) &&
           (self->exact = gp_exact_pricer_new(ctx, &self->master.search, scale, search->options)) &&
           gp_converge_duals(&self->master, GP_HOT, GP_FIRST_ROUNDS);
}

double gp_work_left(const gp_column_generator *self)
{
    return self->work - self->other_work - gp_master_work_done(&self->master);
}

bool gp_generator_goes_on(const gp_column_generator *self)
{
    return !gp_coupled_is_finished(self->search) && gp_work_left(self) > 0;
}

bool gp_bound_at_cutoff(const gp_column_generator *self, double cutoff, double *bound)
{
    GP_SCRATCH(scratch, self->ctx->error);
    const gp_column_pool *pool = &self->master.pool;
    gp_price_proof proof;
    return gp_prices_of(&scratch, pool, cutoff + GP_PROFIT_ROUNDING * self->master.scale, &proof) &&
           gp_bound_by_proof(self->search, pool->goal.objective, &proof,
                             (int)*gp_cards_demanded(self), bound);
}

bool gp_loosen_cutoff(const gp_column_generator *self, double bound, double *cutoff)
{
    double high = *cutoff + self->master.scale / 2;
    for (int step = 0; step < BISECTION_STEPS; step++) {
        double middle = (*cutoff + high) / 2, found;
        if (!gp_bound_at_cutoff(self, middle, &found))
            return false;
        if (found <= bound)
            *cutoff = middle;
        else
            high = middle;
    }
    return true;
}

bool gp_prove_cutoff(gp_column_generator *self, gp_pricing_request request,
                     gp_pricing_result *result)
{
    double before = gp_master_work_done(&self->master);
    request.work = fmax(request.work, LEAST_PROOF_PART * self->work);
    if (!gp_price_cards_exactly(self->ctx, self->exact, request, result))
        return false;
    /* The master has already counted the rounding. */
    self->other_work += result->work - (gp_master_work_done(&self->master) - before);
    return true;
}

double gp_affordable_tolerance(const gp_column_generator *self, const gp_pricing_result *last)
{
    return pow(WORK_IN_RESERVE * last->work / fmax(gp_work_left(self), 1), TOLERANCE_EXPONENT);
}

bool gp_dives_apply(const gp_workload *workload)
{
    for (int job = 0; job < workload->job_count; job++)
        if (workload->jobs[job].rate)
            return false;
    return !gp_is_cluster(workload);
}

bool gp_may_dive(const gp_column_generator *self, double part)
{
    bool has_work = self->diving_work < part * DIVING_PART * self->work;
    return (has_work || isinf(self->search->reached)) && gp_generator_goes_on(self) &&
           gp_dives_apply(self->search->inventory->model->workload);
}

/* Jobs that the dive left out get settings like those that they had at the start. */
static bool complete_dive(gp_column_generator *self, gp_assignment *assignment, double work)
{
    gp_coupled_search *search = self->search;
    gp_plan start = {0};
    bool complete, holds = false;
    if (!gp_assignment_to_plan(assignment->ctx, &self->start, &start) ||
        !gp_add_missing_jobs(assignment, &start, &complete) ||
        (complete && !(gp_open_free_cards(search, assignment) &&
                       gp_fit_jobs(search, assignment, work, &holds))))
        return false;
    return !holds || gp_optimise_assignment(search, assignment, work, true);
}

bool gp_dive_for_plan(gp_column_generator *self)
{
    GP_SCRATCH(scratch, self->ctx->error);
    gp_coupled_search *search = self->search;
    gp_assignment assignment = gp_no_cards(&scratch, search->inventory);
    double left = gp_work_left(self), reached = search->reached;
    if (!gp_dive(&self->master, self->dives++ % (2 * GP_DIVES_IN_A_ROW), search->seed++,
                 &assignment) ||
        !complete_dive(self, &assignment, ANNEALING_PART * search->work))
        return false;
    self->other_work += ANNEALING_PART * search->work;
    self->diving_work += left - gp_work_left(self);
    return search->reached == reached || gp_offer_cards(&self->master.search, &assignment);
}
