#include "solver/fleet/coupled/level_bound.h"

#include "solver/fleet/coupled/column_generation.h"
#include "solver/fleet/master/smoothed_master.h"

/* The shortage is the fraction by which the master needs more cards than there are. A proof's
 * cutoff takes this part of it, and leaves the rest for the columns that it finds. */
#define CUTOFF_PART 0.7
#define CLEARANCE_PART 0.35
/* A proof may fail, so it gets only this part of the work that is left. */
#define PROOF_PART 0.5
/* The first level is this fraction above the plan's. Its proof is easy, and finds columns that the
 * later ones need. No first proof is tried for a shortage below the second, which the usual work
 * seldom reaches. */
#define FIRST_STEP 0.11
#define FIRST_SHORTAGE 0.025
/* After a proof, the levels in doubt shrink by a ratio between these. Where only limits count, the
 * work rises far more steeply than for a score. */
#define STEEPEST_STEP 0.66
#define GENTLEST_STEP 0.9
#define EASY_SHORTAGE 0.075
/* The search ends once the levels that are in doubt are this part of the gap. */
#define DOUBT_PER_GAP 0.2
/* A new level changes the jobs' sizes, and so their duals, by more than new columns do. */
#define LEVEL_TEMPERATURE 0.01
#define LEVEL_ROUNDS 7

/* 0 if the master needs no more cards than there are, as far as its temperature shows. */
static bool find_shortage(const gp_column_generator *self, double *shortage)
{
    double highest = gp_highest_profit(&self->master.pool), cutoff = highest;
    if (!gp_loosen_cutoff(self, -GP_PRECISION, &cutoff))
        return false;
    *shortage = cutoff - highest < GP_COLD ? 0 : cutoff - highest;
    return true;
}

static bool try_refuting(gp_column_generator *self, double shortage, gp_pricing_result *result,
                         bool *is_refuted)
{
    gp_pricing_request request = {gp_highest_profit(&self->master.pool) + CUTOFF_PART * shortage,
                                  CLEARANCE_PART * shortage, self->search->stock,
                                  PROOF_PART * gp_work_left(self),
                                  (1 - CUTOFF_PART) * shortage * self->search->stock};
    if (!gp_prove_cutoff(self, request, result))
        return false;
    *is_refuted =
        result->proof.payments && gp_lagrangian_bound(self->search->inventory, &result->proof) < 0;
    return true;
}

bool gp_seek_any_plan(gp_coupled_search *search, const gp_assignment *start)
{
    GP_SCRATCH(scratch, search->ctx->error);
    gp_column_generator self;
    if (!gp_start_generator(&scratch, search, (gp_fleet_goal){0}, start, &self))
        return false;
    for (bool is_first = true; gp_generator_goes_on(&self); is_first = false) {
        double shortage;
        gp_pricing_result result;
        bool is_refuted;
        if (!find_shortage(&self, &shortage))
            return false;
        for (int i = 0;
             i < GP_DIVES_IN_A_ROW && !shortage && isinf(search->reached) && gp_may_dive(&self, 1);
             i++)
            if (!gp_dive_for_plan(&self))
                return false;
        if (isfinite(search->reached) || (!shortage && !gp_may_dive(&self, 1)))
            return true;
        /* A proof that refutes nothing still finds columns of kinds that local search misses. */
        if (is_first || !shortage)
            shortage = fmax(shortage, FIRST_SHORTAGE);
        if (!try_refuting(&self, shortage, &result, &is_refuted))
            return false;
        if (is_refuted)
            search->bound = -INFINITY;
        else if (!gp_converge_duals(&self.master, GP_WARM, GP_LATER_ROUNDS))
            return false;
    }
    return true;
}

typedef struct {
    double level;
    double met;            /* the highest at which the master had no shortage */
    double too_hard;       /* the highest at which it had less than `least_shortage` */
    double least_shortage; /* that the work which is left can prove */
    double step;           /* from those to the next level, as a fraction */
} level_search;

static double highest_unrefuted(const gp_coupled_search *search, const level_search *levels)
{
    return fmax(fmax(levels->met, levels->too_hard), search->reached);
}

static void raise_level(const gp_coupled_search *search, level_search *levels)
{
    double low = highest_unrefuted(search, levels);
    levels->level = fmin((low + search->bound) / 2, low * (1 + levels->step));
    levels->step *= 2;
}

/* Tries the master's level, and chooses the next. */
static bool try_level(gp_column_generator *self, level_search *levels)
{
    gp_coupled_search *search = self->search;
    double shortage, level = levels->level;
    if (!find_shortage(self, &shortage))
        return false;
    for (int i = 0;
         i < GP_DIVES_IN_A_ROW && !shortage && gp_may_dive(self, 1) && search->reached < level; i++)
        if (!gp_dive_for_plan(self))
            return false;
    if (shortage < levels->least_shortage) {
        levels->met = shortage ? levels->met : level;
        levels->too_hard = level;
        raise_level(search, levels);
        return true;
    }
    gp_pricing_result result;
    bool is_refuted;
    if (!try_refuting(self, shortage, &result, &is_refuted))
        return false;
    double affordable = gp_affordable_tolerance(self, &result);
    if (is_refuted) {
        search->bound = level;
        levels->least_shortage = fmax(CUTOFF_PART * fmin(affordable, 1) * shortage, GP_COLD);
        levels->too_hard = levels->least_shortage < FIRST_SHORTAGE / 2 ? 0 : levels->too_hard;
        double steepest = shortage > EASY_SHORTAGE ? 0.5 : STEEPEST_STEP;
        double ratio = fmin(fmax(sqrt(affordable), steepest), GENTLEST_STEP);
        levels->level -= (1 - ratio) * (level - highest_unrefuted(search, levels));
    } else if (affordable > 1) {
        /* A second failure at this level would leave no work for an easier one. */
        levels->too_hard = level;
        raise_level(search, levels);
    }
    return true;
}

static bool move_to_level(gp_column_generator *self, double level, double least_shortage)
{
    gp_restricted_master *master = &self->master;
    if (level == master->pool.goal.level)
        return gp_converge_duals(master, GP_WARM, GP_LATER_ROUNDS);
    return gp_columns_limit_optimism(&master->pool,
                                     GP_SLIGHT_OPTIMISM * CLEARANCE_PART * least_shortage) &&
           gp_change_level(&master->search, level) &&
           gp_offer_each_fragment(&master->search, &self->start) &&
           gp_converge_duals(master, LEVEL_TEMPERATURE, LEVEL_ROUNDS);
}

bool gp_bound_level(gp_coupled_search *search)
{
    GP_SCRATCH(scratch, search->ctx->error);
    gp_column_generator self;
    level_search levels = {search->reached, .least_shortage = FIRST_SHORTAGE, .step = FIRST_STEP};
    if (!gp_start_generator(&scratch, search, (gp_fleet_goal){.level = levels.level}, &search->best,
                            &self))
        return false;
    raise_level(search, &levels);
    levels.step = FIRST_SHORTAGE;
    while (gp_generator_goes_on(&self) && search->bound - highest_unrefuted(search, &levels) >
                                              DOUBT_PER_GAP * (search->bound - search->reached))
        if (!move_to_level(&self, levels.level, levels.least_shortage) ||
            !try_level(&self, &levels))
            return false;
    return true;
}
