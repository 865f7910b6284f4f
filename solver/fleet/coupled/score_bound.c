#include "solver/fleet/coupled/score_bound.h"

#include "solver/fleet/coupled/column_generation.h"
#include "solver/fleet/master/smoothed_master.h"

/* A proof's tolerance is how far its cutoff lies above the best column, in cards' scores. The first
 * proof has one that the usual work reaches for 120 jobs. On a continuous grid nodes take longer.
 */
#define FIRST_TOLERANCE 0.04
#define FIRST_CONTINUOUS_TOLERANCE 0.055
#define FIRST_PART_OF_GAP 0.4
#define LEAST_TOLERANCE 3e-4
/* Each proof finds columns that make the next one easier, so the tolerance falls in steps. */
#define STEEPEST_STEP 0.38
/* No proof is made for less than this part of the gap that is left. */
#define TOLERANCE_PER_GAP 0.2
/* Of the tolerance: how far below the cutoff the columns that a proof finds are put; and what is
 * kept back for that, where the bound comes in steps. */
#define CLEARANCE 0.7
#define RESERVE 0.2
/* No dive is made while the plan is this near the master's value. */
#define WORTH_DIVING 0.002
/* Of the dives' work: what is spent before the first proof has added its columns. */
#define EARLY_DIVES 0.3
/* Under `energy`, the number of cards is fixed if that lowers the master's value by this fraction.
 * The smaller numbers then get this part of the work, and so do the larger. */
#define WORTH_FIXING 0.006
#define OTHER_COUNTS_PART 0.3
#define MOST_FIXED_CARDS 8
#define ROUGH_GAP 0.06
/* A fraction of a card that is larger than this is rounded up. */
#define LEAST_CARD 0.3

static bool master_value(const gp_column_generator *self, double *value)
{
    return gp_bound_at_cutoff(self, gp_highest_profit(&self->master.pool), value);
}

static bool dive_for_plans(gp_column_generator *self, double part)
{
    gp_coupled_search *search = self->search;
    double value, reached = search->reached;
    if (!master_value(self, &value))
        return false;
    value -= WORTH_DIVING * fabs(value);
    for (int i = 0; i < GP_DIVES_IN_A_ROW && gp_may_dive(self, part) && value > search->reached;
         i++)
        if (!gp_dive_for_plan(self))
            return false;
    return search->reached == reached || gp_converge_duals(&self->master, GP_WARM, 1);
}

/* On the plans that have the number of cards that the master demands. */
static double proven_bound(const gp_column_generator *self)
{
    int cards = (int)*gp_cards_demanded(self);
    return cards ? self->search->bounds_by_count[cards] : self->search->bound;
}

static double first_tolerance(const gp_inventory *inventory)
{
    for (int family = 0; family < inventory->family_count; family++)
        if (inventory->families[family].continuous)
            return FIRST_CONTINUOUS_TOLERANCE;
    return FIRST_TOLERANCE;
}

/* Proofs of ever smaller tolerance. */
typedef struct {
    double tolerance, least_tolerance;
    double enough; /* a bound this low ends them */
} proof_series;

/* Lowers the tolerance until it would improve the bound. Leaves the cutoff NAN if none would. */
static bool choose_cutoff(const gp_column_generator *self, proof_series *series, double *cutoff)
{
    double highest = gp_highest_profit(&self->master.pool), bound;
    for (*cutoff = NAN; series->tolerance >= series->least_tolerance; series->tolerance *= 0.9) {
        if (!gp_bound_at_cutoff(self, highest + (1 + RESERVE / 2) * series->tolerance, &bound))
            return false;
        if (bound >= proven_bound(self))
            continue;
        double loosest = highest + series->tolerance;
        bound = fmax(bound, fmax(series->enough, gp_closing_bound(self->search)));
        if (!gp_loosen_cutoff(self, bound, &loosest))
            return false;
        *cutoff = highest + fmax(series->tolerance, (1 - RESERVE) * (loosest - highest));
        break;
    }
    return true;
}

static void plan_next_proof(const gp_column_generator *self, const gp_pricing_result *last,
                            double cards, proof_series *series)
{
    double tolerance = series->tolerance, rise = last->dual_rise / cards;
    double affordable = gp_affordable_tolerance(self, last) * (tolerance + rise / 2);
    double gap = (proven_bound(self) - self->search->reached) / cards;
    series->least_tolerance = fmax(fmax(LEAST_TOLERANCE * self->master.scale, 0.8 * affordable),
                                   TOLERANCE_PER_GAP * fmin(tolerance, gap));
    series->tolerance = fmax(fmax(affordable, STEEPEST_STEP * tolerance), fmin(rise, tolerance));
}

/* Under `energy` with any number of cards: with this subsidy, a card that has the cutoff's profit
 * earns nothing, so that unused cards add nothing to the bound. */
static bool subsidise_cards(gp_column_generator *self, double subsidy)
{
    gp_column_pool *pool = &self->master.pool;
    if (pool->goal.objective != GP_ENERGY || *gp_cards_demanded(self))
        return true;
    pool->duals[gp_count_row(pool)] = -subsidy;
    return gp_converge_duals(&self->master, GP_WARM, 1);
}

static bool is_open(const gp_column_generator *self, const proof_series *series)
{
    return gp_generator_goes_on(self) && proven_bound(self) > series->enough;
}

static bool run_proofs(gp_column_generator *self, double enough, bool dives)
{
    gp_coupled_search *search = self->search;
    double scale = self->master.scale;
    proof_series series = {first_tolerance(search->inventory) * scale, LEAST_TOLERANCE * scale,
                           enough};
    /* Under `energy` the duals rise much in the first proof, which must leave room for that. */
    if (search->objective == GP_ENERGY)
        series.tolerance =
            fmin(series.tolerance, FIRST_PART_OF_GAP * (search->bound - search->reached) /
                                       gp_cards_in_use(&search->best, -1));
    for (int proofs = 0; is_open(self, &series); proofs++) {
        double cutoff, bound;
        if ((dives && !dive_for_plans(self, proofs ? 1 : EARLY_DIVES)) ||
            !subsidise_cards(self, series.tolerance) || !choose_cutoff(self, &series, &cutoff))
            return false;
        if (isnan(cutoff) || !is_open(self, &series))
            return true;
        if (!gp_bound_at_cutoff(self, cutoff, &bound))
            return false;
        gp_pricing_request request = {cutoff, CLEARANCE * series.tolerance,
                                      gp_cards_in_use(&search->best, -1), gp_work_left(self),
                                      proven_bound(self) - bound};
        gp_pricing_result result;
        if (!gp_prove_cutoff(self, request, &result) ||
            (result.proof.payments && !gp_apply_proof(search, &result.proof)))
            return false;
        plan_next_proof(self, &result, request.cards, &series);
        if (is_open(self, &series) &&
            !(gp_columns_limit_optimism(&self->master.pool,
                                        GP_SLIGHT_OPTIMISM * series.tolerance) &&
              gp_converge_duals(&self->master, GP_WARM, GP_LATER_ROUNDS)))
            return false;
    }
    return true;
}

static bool demand_cards(gp_column_generator *self, int cards)
{
    if (cards == *gp_cards_demanded(self))
        return true;
    *gp_cards_demanded(self) = cards;
    return gp_converge_duals(&self->master, GP_HOT, GP_FIRST_ROUNDS / 2);
}

/* A proof is a line over the numbers of cards, so one for the next number usually bounds all those
 * beyond it. */
static bool bound_other_counts(gp_column_generator *self, int step, double enough)
{
    const gp_coupled_search *search = self->search;
    gp_column_pool own = self->master.pool;
    double work = self->work;
    self->work -= (1 - OTHER_COUNTS_PART) * gp_work_left(self);
    if (!gp_columns_copy(self->ctx, &own, &self->master.pool))
        return false;
    for (int cards = (int)*gp_cards_demanded(self) + step;
         cards > 0 && cards <= search->stock && gp_generator_goes_on(self); cards += step)
        if (search->bounds_by_count[cards] > enough &&
            !(demand_cards(self, cards) && run_proofs(self, enough, false)))
            return false;
    self->master.pool = own;
    self->work = work;
    return true;
}

/* Idle power comes in whole cards. Where that matters, each number of cards is bounded apart. */
static bool bound_energy(gp_column_generator *self)
{
    gp_coupled_search *search = self->search;
    gp_column_pool *pool = &self->master.pool, unfixed;
    double cards = 0, unfixed_value, value;
    for (int i = 0; i < pool->column_count; i++)
        cards += gp_column_uses(pool, &pool->columns[i], GP_COLD * self->master.scale);
    if (!gp_columns_copy(self->ctx, pool, &unfixed) || !master_value(self, &unfixed_value) ||
        !demand_cards(self, (int)fmin(fmax(ceil(cards - LEAST_CARD), 1), search->stock)) ||
        !dive_for_plans(self, 2 * EARLY_DIVES) ||
        !demand_cards(self, gp_cards_in_use(&search->best, -1)) || !master_value(self, &value))
        return false;
    /* A first bound on every number of cards comes in any case, since the others may run out of
     * work. */
    bool fixes = *gp_cards_demanded(self) <= MOST_FIXED_CARDS &&
                 unfixed_value - value >= WORTH_FIXING * fabs(value);
    gp_column_pool fixed = *pool;
    *pool = unfixed;
    if (!fixes)
        return run_proofs(self, -INFINITY, true);
    if (!run_proofs(self, unfixed_value + ROUGH_GAP * fabs(value), false))
        return false;
    *pool = fixed;
    value = fmax(value, gp_closing_bound(search));
    return bound_other_counts(self, -1, value) && bound_other_counts(self, 1, value) &&
           run_proofs(self, -INFINITY, true);
}

bool gp_bound_score(gp_coupled_search *search)
{
    GP_SCRATCH(scratch, search->ctx->error);
    gp_column_generator self;
    return gp_start_generator(&scratch, search, (gp_fleet_goal){search->objective}, &search->best,
                              &self) &&
           (search->objective == GP_ENERGY ? bound_energy(&self)
                                           : run_proofs(&self, -INFINITY, true));
}
