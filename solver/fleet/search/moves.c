#include "solver/fleet/search/moves.h"

#include "models/curve/variation.h"

#include <stdlib.h>

/* Draws for each tenant, in looking for a card of one of them. */
#define DRAWS_PER_TENANT 3

bool gp_neighbour_make(gp_ctx *ctx, gp_evaluator *evaluator, gp_placement *placement, int seed,
                       gp_neighbour *neighbour)
{
    *neighbour = (gp_neighbour){evaluator, gp_random_new(ctx, seed), placement};
    for (int i = 0; i < 2; i++)
        neighbour->change.cards[i].fragments = GP_NEW(ctx, gp_fragment, evaluator->most_fragments);
    return neighbour->random && neighbour->change.cards[0].fragments &&
           neighbour->change.cards[1].fragments;
}

static int below(const gp_neighbour *self, int count)
{
    return (int)(gsl_rng_uniform(self->random) * count);
}

static bool chance(const gp_neighbour *self, double probability)
{
    return gsl_rng_uniform(self->random) < probability;
}

/* Up to `most` in either direction, more often small, and never 0. */
static int offset(const gp_neighbour *self, int most)
{
    return (1 + below(self, 1 + below(self, most))) * (chance(self, 0.5) ? 1 : -1);
}

static int other_card(const gp_neighbour *self, const gp_assignment *assignment, int index)
{
    return (index + 1 + below(self, assignment->card_count - 1)) % assignment->card_count;
}

int gp_draw_partner(gp_neighbour *neighbour, const gp_assignment *assignment, int index)
{
    const gp_inventory *inventory = assignment->inventory;
    const gp_configuration *card = &assignment->cards[index];
    for (int draws = DRAWS_PER_TENANT * inventory->tenant_count;; draws--) {
        int other = other_card(neighbour, assignment, index);
        const gp_configuration *partner = &assignment->cards[other];
        if (!draws || !card->count || !partner->count ||
            gp_tenant_of(inventory, partner) == gp_tenant_of(inventory, card))
            return other;
        neighbour->evaluator->work += 10;
    }
}

static gp_configuration *take_card(gp_neighbour *self, const gp_assignment *assignment, int index)
{
    gp_configuration *card = &self->change.cards[self->change.count];
    gp_configuration_copy(card, &assignment->cards[index]);
    card->is_confirmed = false;
    self->change.positions[self->change.count++] = index;
    return card;
}

gp_fragment gp_remove_fragment(gp_configuration *card, int position)
{
    gp_fragment removed = card->fragments[position];
    card->count--;
    for (int i = position; i < card->count; i++)
        card->fragments[i] = card->fragments[i + 1];
    return removed;
}

static bool is_continued(const gp_configuration *card, const gp_partition *deployed)
{
    for (int i = 0; i < card->count; i++)
        if (card->fragments[i].deployed == deployed)
            return true;
    return false;
}

/* A job's replicas are interchangeable, so any that comes to a card can continue one that left. */
static void continue_deployed(const gp_configuration *card, gp_fragment *fragment)
{
    fragment->deployed = NULL;
    for (int i = 0; i < card->deployed_count && !fragment->deployed; i++) {
        const gp_fragment *old = &card->deployed_fragments[i];
        if (old->job != fragment->job || !old->deployed || is_continued(card, old->deployed))
            continue;
        fragment->deployed = old->deployed;
        fragment->deployed_on = old->deployed_on;
        fragment->deployed_setting = old->deployed_setting;
        fragment->setting = fragment->is_fixed ? fragment->setting : old->deployed_setting;
    }
}

static bool insert_fragment(const gp_neighbour *self, gp_fragment fragment, int from_type,
                            gp_configuration *card)
{
    const gp_inventory *inventory = self->evaluator->inventory;
    if (card->count == self->evaluator->most_fragments ||
        (card->count && gp_tenant_of(inventory, card) != inventory->tenants[fragment.job]) ||
        !gp_translate_fragment(inventory, from_type, card->type, &fragment))
        return false;
    continue_deployed(card, &fragment);
    card->fragments[card->count++] = fragment;
    return true;
}

static void shift_clock(const gp_neighbour *self, gp_configuration *card, int most)
{
    int count = self->evaluator->inventory->pools[card->type].clock_count;
    card->clock = gp_min(gp_max(card->clock + offset(self, most), 0), count - 1);
}

static int units_of(const gp_neighbour *self, const gp_configuration *card, int position)
{
    return gp_fragment_setting(self->evaluator->inventory, card->type, &card->fragments[position])
        .size.units;
}

/* Of three fragments drawn, the one nearest to this size. */
static int fragment_near(const gp_neighbour *self, const gp_configuration *card, int units)
{
    int best = below(self, card->count);
    for (int draw = 1; draw < 3; draw++) {
        int other = below(self, card->count);
        if (abs(units_of(self, card, other) - units) < abs(units_of(self, card, best) - units))
            best = other;
    }
    return best;
}

bool gp_exchange_fragments(gp_neighbour *self, gp_configuration *a, gp_configuration *b)
{
    gp_fragment sent[3], returned[3];
    int sent_count = gp_min(1 + chance(self, 0.3) + chance(self, 0.05), a->count);
    int returned_count =
        gp_min(chance(self, 0.85) + chance(self, 0.25) + chance(self, 0.05), b->count);
    int units = 0;
    for (int i = 0; i < sent_count; i++) {
        int position = below(self, a->count);
        units += units_of(self, a, position);
        sent[i] = gp_remove_fragment(a, position);
    }
    for (int i = 0; i < returned_count; i++) {
        int position =
            i == returned_count - 1 ? fragment_near(self, b, units) : below(self, b->count);
        units -= units_of(self, b, position);
        returned[i] = gp_remove_fragment(b, position);
    }
    bool fits = true;
    for (int i = 0; i < sent_count; i++)
        fits &= insert_fragment(self, sent[i], a->type, b);
    for (int i = 0; i < returned_count; i++)
        fits &= insert_fragment(self, returned[i], b->type, a);
    return fits;
}

void gp_size_changed_card(gp_neighbour *self, gp_configuration *card)
{
    if (self->evaluator->goal.objective == GP_ENERGY && chance(self, 0.5))
        shift_clock(self, card, 6);
    gp_configuration_size(self->evaluator, card, -1);
}

static bool exchange_cards(gp_neighbour *self, const gp_assignment *assignment)
{
    for (int side = 0; side < 2; side++) {
        const gp_configuration *other = &assignment->cards[self->change.positions[!side]];
        gp_configuration *card = &self->change.cards[side];
        card->count = 0;
        for (int i = 0; i < other->count; i++)
            if (!insert_fragment(self, other->fragments[i], other->type, card))
                return false;
    }
    return true;
}

/* Its size follows its rate, so that sizing starts near the answer. One that is deployed first
 * tries the size that it has. */
static void set_rate(const gp_neighbour *self, int type, double rate, gp_fragment *fragment)
{
    const gp_job_table *table = gp_table_on(self->evaluator->inventory, type, fragment->job);
    const gp_setting *settings = table->settings;
    double units = settings[fragment->setting].size.units * rate / fragment->rate;
    int direction = rate > fragment->rate ? 1 : -1;
    bool stays = self->evaluator->change_penalty && fragment->deployed;
    for (int next = fragment->setting + direction;
         !stays && next >= 0 && next < table->count &&
         gp_same_variant(settings[next], settings[fragment->setting]) &&
         (settings[next].size.units - units) * direction <= 0;
         next += direction)
        fragment->setting = next;
    fragment->rate = rate;
}

/* Another replica of the job, by reservoir sampling. False if it has none. */
static bool find_replica(gp_neighbour *self, const gp_assignment *assignment, int position,
                         int *index, int *found)
{
    int job = self->change.cards[0].fragments[position].job, others = 0;
    for (int at = gp_next_card_of(self->placement, job, 0); at >= 0;
         at = gp_next_card_of(self->placement, job, at + 1)) {
        const gp_configuration *card = &assignment->cards[at];
        self->evaluator->work += 10.0 * card->count;
        for (int i = 0; i < card->count; i++) {
            bool is_other =
                card->fragments[i].job == job && (at != self->change.positions[0] || i != position);
            if (is_other && below(self, ++others) == 0) {
                *index = at;
                *found = i;
            }
        }
    }
    return others;
}

/* What the replica cannot take, what the other has room for, a random part, or all. */
static double rate_to_move(const gp_neighbour *self, const gp_fragment *from, const gp_fragment *to)
{
    double rate = from->rate;
    if (from->headroom < 1 && chance(self, 0.5))
        rate *= 1 - from->headroom * (1 - 1e-4);
    else if (to && to->headroom > 1 && chance(self, 0.3))
        rate = to->rate * (to->headroom - 1) * (1 - 1e-3);
    else if (!to || chance(self, 0.7))
        rate *= gsl_rng_uniform_pos(self->random) * gsl_rng_uniform_pos(self->random);
    return rate < from->rate * 0.99 ? rate : from->rate;
}

/* To another replica of the service, or to a new one. */
static bool move_rate(gp_neighbour *self, const gp_assignment *assignment, int position)
{
    gp_configuration *source = &self->change.cards[0];
    gp_fragment *from = &source->fragments[position];
    int index = self->change.positions[0], found = 0;
    bool joins = chance(self, 0.7) && find_replica(self, assignment, position, &index, &found);
    if (!joins && below(self, assignment->card_count) > 0)
        index = gp_draw_partner(self, assignment, index);
    gp_configuration *target =
        index == self->change.positions[0] ? source : take_card(self, assignment, index);
    gp_fragment *to = joins ? &target->fragments[found] : NULL, part = *from;
    double rate = rate_to_move(self, from, to);
    if (to) {
        set_rate(self, target->type, to->rate + rate, to);
    } else {
        part.deployed = NULL;
        set_rate(self, source->type, rate, &part);
        if (!insert_fragment(self, part, source->type, target))
            return false;
    }
    if (rate < from->rate)
        set_rate(self, source->type, from->rate - rate, from);
    else
        gp_remove_fragment(source, position);
    return true;
}

/* Gives a replica of a job with `survive` just the rate that a loss could bring it. */
static bool fit_rate_to_losses(gp_neighbour *self, int position)
{
    gp_configuration *card = &self->change.cards[0];
    gp_fragment *fragment = &card->fragments[position];
    double rate = fragment->rate +
                  gp_survival_shortfall(self->placement, fragment->job, self->change.positions[0]);
    if (fabs(rate / fragment->rate - 1) < 1e-9)
        return false;
    if (rate > 1e-3 * fragment->rate)
        set_rate(self, card->type, rate, fragment);
    else
        gp_remove_fragment(card, position);
    return true;
}

/* To a nearby batch or process count, at the size nearest to its own. */
static bool change_variant(const gp_neighbour *self, const gp_job_table *table,
                           gp_fragment *fragment)
{
    const gp_setting *settings = table->settings;
    int steps = offset(self, 6), direction = steps > 0 ? 1 : -1, at = fragment->setting;
    int units = settings[at].size.units;
    for (; steps && at + direction >= 0 && at + direction < table->count; at += direction)
        steps -= gp_same_variant(settings[at], settings[at + direction]) ? 0 : direction;
    if (gp_same_variant(settings[at], settings[fragment->setting]))
        return false;
    while (at > 0 && gp_same_variant(settings[at - 1], settings[at]))
        at--;
    while (settings[at].size.units < units && at + 1 < table->count &&
           gp_same_variant(settings[at + 1], settings[at]))
        at++;
    fragment->setting = at;
    return true;
}

/* The fast model of a queue flatters large batches, and would draw every replica to them. So where
 * that is the estimate, only a replica that misses its limit tries another. */
static bool may_change_variant(const gp_neighbour *self, const gp_fragment *fragment)
{
    return !fragment->is_rough || (fragment->headroom < 1 && chance(self, 0.1));
}

bool gp_change_one_card(gp_neighbour *self, gp_configuration *card)
{
    const gp_pool *pool = &self->evaluator->inventory->pools[card->type];
    int position = below(self, card->count), other = below(self, card->count);
    gp_fragment *fragment = &card->fragments[position], *second = &card->fragments[other];
    const gp_job_table *table = gp_table_on(self->evaluator->inventory, card->type, fragment->job);
    if (fragment->is_fixed) {
        position = -1;
    } else if (gp_was_deployed_on(card, fragment) && !gp_is_kept(card, fragment) &&
               chance(self, 0.5)) {
        fragment->setting = fragment->deployed_setting;
    } else if (!gp_same_variant(table->settings[0], table->settings[table->count - 1]) &&
               may_change_variant(self, fragment) && chance(self, 0.5)) {
        if (!change_variant(self, table, fragment))
            return false;
        position = -1;
    } else if (pool->sets_each_sm && chance(self, 0.6)) {
        int limit = pool->clock_count - 1, most = chance(self, 0.7) ? 10 : 2 * limit;
        fragment->clock_offset =
            gp_min(gp_max(fragment->clock_offset + offset(self, most), -limit), limit);
        position = -1;
    } else if (pool->clock_count > 1 && chance(self, 0.5)) {
        if (self->evaluator->goal.objective == GP_ENERGY)
            shift_clock(self, card, pool->clock_count / 4 + 1);
        card->score_per_watt *= exp(gsl_rng_uniform(self->random) - 0.5);
        position = -1;
    } else if (self->evaluator->goal.objective == GP_THROUGHPUT && !fragment->rate &&
               self->evaluator->inventory->model->contended[card->type] && chance(self, 0.5)) {
        double change = gsl_rng_uniform(self->random) - 0.5;
        fragment->discount = fmin(fmax(fragment->discount + change * fabs(change), -0.2), 1);
        position = -1;
    } else if (pool->sms_differ && chance(self, 0.5)) {
        gp_fragment swapped = *fragment;
        *fragment = *second;
        *second = swapped;
        position = card->count;
    } else {
        int most = chance(self, 0.8) ? 2 : table->count;
        fragment->setting =
            gp_min(gp_max(fragment->setting + offset(self, most), 0), table->count - 1);
    }
    gp_configuration_size(self->evaluator, card, position);
    return true;
}

/* A job that misses its spread or survival comes first, half the time. */
static int draw_fragment(const gp_neighbour *self, const gp_configuration *card)
{
    int first = below(self, card->count);
    if (!self->placement->misplaced || chance(self, 0.5))
        return first;
    for (int i = 0; i < card->count; i++) {
        int position = (first + i) % card->count;
        if (self->placement->violations[card->fragments[position].job] > 0)
            return position;
    }
    return first;
}

/* The odds of each kind of move were tuned on fleets of 12 to 120 jobs. Results change little
 * within a factor of two of them. */
bool gp_draw_neighbour(gp_neighbour *neighbour, const gp_assignment *assignment, int index)
{
    neighbour->change.count = 0;
    gp_configuration *card = take_card(neighbour, assignment, index);
    if (!card->count)
        return false;
    int position = draw_fragment(neighbour, card);
    bool drawn;
    const gp_workload *workload = assignment->inventory->model->workload;
    const gp_job *job = &workload->jobs[card->fragments[position].job];
    if (job->rate && !gp_has_equal_replicas(workload, job) && chance(neighbour, 0.4)) {
        bool is_short = neighbour->placement->violations[card->fragments[position].job] > 0;
        drawn = job->survive && chance(neighbour, is_short ? 0.7 : 0.3)
                    ? fit_rate_to_losses(neighbour, position)
                    : move_rate(neighbour, assignment, position);
    } else if (assignment->card_count == 1 || chance(neighbour, 0.25)) {
        return gp_change_one_card(neighbour, card);
    } else if (neighbour->placement->misplaced && chance(neighbour, 0.1)) {
        /* Another tenant's card may be the only way into another node. */
        take_card(neighbour, assignment, other_card(neighbour, assignment, index));
        drawn = exchange_cards(neighbour, assignment);
    } else {
        gp_configuration *second =
            take_card(neighbour, assignment, gp_draw_partner(neighbour, assignment, index));
        drawn = second->type != card->type && chance(neighbour, 0.05)
                    ? exchange_cards(neighbour, assignment)
                    : gp_exchange_fragments(neighbour, card, second);
    }
    for (int i = 0; drawn && i < neighbour->change.count; i++)
        gp_size_changed_card(neighbour, &neighbour->change.cards[i]);
    return drawn;
}
