/* Divides one card among given fragments by marginal analysis: units move, a size at a time, to
 * where they add the most utility. Each round estimates from the tables, with the slowdowns and
 * clocks of the last evaluation. */
#include "models/core/number.h"
#include "solver/fleet/search/configuration.h"

/* A curve that steps is flat for at most about this many sizes. */
#define LONGEST_PLATEAU 16
#define MOST_ROUNDS 3
/* Sizing never trades a limit for score, whatever the search's own penalty is. */
#define STEEPER 100
enum { ESTIMATE_WORK = 9 };

typedef struct {
    gp_evaluator *evaluator;
    gp_configuration *card;
    const gp_job_table *tables; /* for each job */
    int fixed;
    int spare_units;
    double spare_w;
    double score_per_watt;
} sizer;

typedef struct {
    double utility, power_w;
    double throughput; /* 0 if it cannot run */
} estimate;

/* One fragment going to another setting. */
typedef struct {
    int fragment; /* -1 for none */
    int setting, units;
    double gain, power_w;
} resize;

static inline estimate estimate_at(const sizer *self, const gp_fragment *fragment, int setting)
{
    const gp_evaluator *evaluator = self->evaluator;
    const gp_model *model = evaluator->inventory->model;
    const gp_table_entry *entry =
        &gp_table_entries(&self->tables[fragment->job], fragment->grid_point)[setting];
    if (!entry->throughput)
        return (estimate){0};
    estimate guess = {.throughput = entry->throughput * fragment->throughput_factor,
                      .power_w = entry->power_w * fragment->power_factor};
    double headroom = gp_expected_headroom(model, &self->tables[fragment->job], fragment, setting);
    guess.utility =
        gp_job_score(model, evaluator->goal, fragment->job, fragment->rate,
                     guess.throughput * (1 - fragment->discount), guess.power_w) -
        self->score_per_watt * guess.power_w -
        STEEPER * gp_headroom_penalty(evaluator, headroom * (1 + GP_PRECISION / 2),
                                      self->tables[fragment->job].settings[setting].size.units);
    if (setting == fragment->deployed_setting && gp_was_deployed_on(self->card, fragment))
        guess.utility += 2 * evaluator->change_penalty;
    return guess;
}

/* The next size of the same variant that can run. Growth passes over sizes that are no faster. */
static inline resize next_size(const sizer *self, int index, int direction)
{
    const gp_fragment *fragment = &self->card->fragments[index];
    const gp_job_table *table = &self->tables[fragment->job];
    const gp_setting *now = &table->settings[fragment->setting];
    estimate before = estimate_at(self, fragment, fragment->setting);
    for (int step = 1; step <= LONGEST_PLATEAU && index != self->fixed && !fragment->is_fixed;
         step++) {
        int setting = fragment->setting + step * direction;
        if (setting < 0 || setting >= table->count ||
            !gp_same_variant(table->settings[setting], *now))
            break;
        estimate after = estimate_at(self, fragment, setting);
        if (after.throughput > (direction > 0 ? before.throughput : 0))
            return (resize){index, setting, table->settings[setting].size.units - now->size.units,
                            after.utility - before.utility, after.power_w - before.power_w};
    }
    return (resize){.fragment = -1};
}

static double apply(sizer *self, resize change)
{
    self->evaluator->work += 4.0 * ESTIMATE_WORK * self->card->count;
    self->card->fragments[change.fragment].setting = change.setting;
    self->spare_units -= change.units;
    self->spare_w -= change.power_w;
    return change.gain;
}

static resize best_growth(const sizer *self, bool must_fit)
{
    resize best = {.fragment = -1, .units = 1};
    for (int i = 0; i < self->card->count; i++) {
        resize growth = next_size(self, i, 1);
        if (growth.fragment >= 0 && growth.gain * best.units > best.gain * growth.units &&
            (!must_fit || (growth.units <= self->spare_units && growth.power_w <= self->spare_w)))
            best = growth;
    }
    return best;
}

/* That which loses least for the units that it frees or, once there are enough, for the power. */
static resize best_shrink(const sizer *self, int spared)
{
    resize best = {.fragment = -1};
    double best_ratio = -INFINITY;
    for (int i = 0; i < self->card->count; i++) {
        resize shrink = i == spared ? (resize){.fragment = -1} : next_size(self, i, -1);
        double freed =
            self->spare_units >= 0 && self->spare_w < 0 ? -shrink.power_w : -shrink.units;
        if (shrink.fragment >= 0 && freed > 0 && shrink.gain / freed > best_ratio) {
            best_ratio = shrink.gain / freed;
            best = shrink;
        }
    }
    return best;
}

static bool is_overfull(const sizer *self)
{
    return self->spare_units < 0 || self->spare_w < 0;
}

/* Shrinks until all fits and while that gains, then grows. Gives the gain. */
static double fill(sizer *self, int spared)
{
    double gain = 0;
    for (resize shrink = best_shrink(self, spared);
         shrink.fragment >= 0 && (is_overfull(self) || shrink.gain > 0);
         shrink = best_shrink(self, spared))
        gain += apply(self, shrink);
    for (resize growth; self->spare_units > 0 && (growth = best_growth(self, true)).fragment >= 0;)
        gain += apply(self, growth);
    return gain;
}

/* Grows the fragment that gains most at the others' expense. False, and undone, if that loses. */
static bool exchange(sizer *self)
{
    resize growth = best_growth(self, false);
    if (growth.fragment < 0 || is_overfull(self))
        return false;
    gp_configuration *card = self->card;
    sizer before = *self;
    int *saved = self->evaluator->saved_settings;
    for (int i = 0; i < card->count; i++)
        saved[i] = card->fragments[i].setting;
    double gain = apply(self, growth);
    gain += fill(self, growth.fragment);
    if (gain > 1e-9 * growth.gain && !is_overfull(self))
        return true;
    *self = before;
    for (int i = 0; i < card->count; i++)
        card->fragments[i].setting = saved[i];
    return false;
}

static uint64_t settings_hash(const gp_configuration *card)
{
    uint64_t hash = 0;
    for (int i = 0; i < card->count; i++)
        hash = gp_hash_mix(hash, (uint64_t)card->fragments[i].setting + 1);
    return hash;
}

/* False if no size changed. */
static bool resize_fragments(gp_evaluator *evaluator, gp_configuration *card, int fixed,
                             bool within_cap)
{
    const gp_inventory *inventory = evaluator->inventory;
    const gp_pool *pool = &inventory->pools[card->type];
    int budget = inventory->model->sizes[card->type].budget;
    sizer self = {.evaluator = evaluator,
                  .card = card,
                  .tables = inventory->families[pool->family].tables,
                  .fixed = fixed,
                  .spare_units = budget - gp_configuration_units(inventory, card),
                  .spare_w = within_cap ? pool->cap_w - card->peak_w : INFINITY,
                  .score_per_watt = isfinite(pool->cap_w) && !(within_cap && pool->clock_count > 1)
                                        ? card->score_per_watt
                                        : 0};
    uint64_t before = settings_hash(card);
    fill(&self, -1);
    for (int turn = 0; turn < budget && exchange(&self); turn++)
        continue;
    return settings_hash(card) != before;
}

/* How many SMs a faster clock would save the fragment, relative to its size. */
static double need_of_speed(const gp_inventory *inventory, const gp_configuration *card,
                            const gp_fragment *fragment)
{
    const gp_family *family = &inventory->families[inventory->pools[card->type].family];
    const gp_job_table *table = &family->tables[fragment->job];
    int point = gp_max(fragment->grid_point, 1), setting = fragment->setting, other = setting + 1;
    if (other == table->count || !gp_same_variant(table->settings[other], table->settings[setting]))
        other = gp_max(setting - 1, 0);
    const gp_table_entry *entries = gp_table_entries(table, point);
    double by_clock =
        entries[setting].throughput - gp_table_entries(table, point - 1)[setting].throughput;
    double by_size = entries[other].throughput - entries[setting].throughput;
    int units = table->settings[setting].size.units;
    by_size *= other == setting ? 0 : (double)units / (table->settings[other].size.units - units);
    return by_clock / fmax(by_size, 1e-3 * entries[setting].throughput + 1e-30);
}

/* False if they were in order. */
static bool give_fast_sms_by_need(gp_evaluator *evaluator, gp_configuration *card)
{
    double *needs = evaluator->sort_keys;
    bool moved = false;
    for (int i = 0; i < card->count; i++) {
        gp_fragment fragment = card->fragments[i];
        double need = evaluator->inventory->pools[card->type].sets_each_sm
                          ? fragment.clock_offset
                          : need_of_speed(evaluator->inventory, card, &fragment);
        int place = i;
        for (; place > 0 && needs[place - 1] < need; place--) {
            needs[place] = needs[place - 1];
            card->fragments[place] = card->fragments[place - 1];
            moved = true;
        }
        needs[place] = need;
        card->fragments[place] = fragment;
    }
    return moved;
}

/* The highest clock at which the card would stay within its cap, if its power followed the clock.
 */
static int clock_within_cap(const gp_pool *pool, const gp_configuration *card)
{
    const gp_card_clock *now = &pool->clocks[card->clock];
    double per_scale = (card->peak_w - now->idle_w) / now->power_scale;
    int clock = pool->clock_count - 1;
    while (clock > 0 &&
           pool->clocks[clock].idle_w + per_scale * pool->clocks[clock].power_scale > pool->cap_w)
        clock--;
    return clock;
}

/* Energy takes the clock as it is given, and raises it only by what the limits lack. */
static int next_clock(const gp_evaluator *evaluator, const gp_configuration *card)
{
    const gp_pool *pool = &evaluator->inventory->pools[card->type];
    int highest = isfinite(pool->cap_w) ? clock_within_cap(pool, card) : pool->clock_count - 1;
    if (evaluator->goal.objective != GP_ENERGY)
        return highest;
    int clock = gp_min(card->clock, highest);
    double wanted_mhz = pool->clocks[card->clock].mean_mhz / sqrt(card->least_headroom);
    while (!card->holds && clock < highest && pool->clocks[clock].mean_mhz < wanted_mhz)
        clock++;
    return clock;
}

/* Under `energy`, where each SM's clock can be set: gives a fragment the clock that would just meet
 * its limits if its speed followed the clock. A service that has room keeps its clock, since slower
 * may cost it more. False if no clock changed. */
static bool fit_clocks(const gp_evaluator *evaluator, gp_configuration *card)
{
    const gp_pool *pool = &evaluator->inventory->pools[card->type];
    bool changed = false;
    for (int i = 0; i < card->count; i++) {
        gp_fragment *fragment = &card->fragments[i];
        if (fragment->headroom > 1 && (fragment->rate || isinf(fragment->headroom)))
            continue;
        int clock = gp_nearest_clock(pool, evaluator->partitions[i].mhz / fragment->headroom);
        changed |= clock != card->clock + fragment->clock_offset;
        fragment->clock_offset = clock - card->clock;
    }
    return changed;
}

void gp_configuration_size(gp_evaluator *evaluator, gp_configuration *card, int fixed)
{
    const gp_pool *pool = &evaluator->inventory->pools[card->type];
    bool sets_clock = pool->clock_count > 1;
    gp_configuration_evaluate(evaluator, card);
    for (int round = 0; round < MOST_ROUNDS && card->count && isfinite(card->utility); round++) {
        bool last = round == MOST_ROUNDS - 1;
        bool changed = resize_fragments(evaluator, card, fixed, !sets_clock || round > 0);
        if (round == 0 && pool->sms_differ && fixed < 0)
            changed |= give_fast_sms_by_need(evaluator, card);
        if (changed)
            gp_configuration_evaluate(evaluator, card);
        if (pool->sets_each_sm && evaluator->goal.objective == GP_ENERGY && isinf(pool->cap_w)) {
            if (!isfinite(card->utility) || !fit_clocks(evaluator, card))
                break;
            gp_configuration_evaluate(evaluator, card);
            continue;
        }
        int clock = sets_clock && !last && isfinite(card->utility) && (round == 0 || !card->holds)
                        ? next_clock(evaluator, card)
                        : card->clock;
        if (clock != card->clock) {
            card->clock = clock;
            gp_configuration_evaluate(evaluator, card);
        } else if (card->holds && (!changed || round > 0)) {
            break;
        }
    }
}
