#include "solver/fleet/pricing/heuristic_pricing.h"

#include "models/evaluate/family.h"

/* In cards' scores, as in annealing. Headroom only decides where spare units go. */
#define VIOLATION_PENALTY 10
#define HEADROOM_PENALTY 1e-9
/* In temperatures below the best column: a card that is less profitable is not kept. */
#define WORTH_KEEPING 25
#define MOVES_PER_CHAIN 12
#define DRAWS_PER_JOB 4
/* Of the kinds of move. The rest, and those that do not apply, are crossovers. */
#define ONE_CARD_ODDS 0.2
#define TYPE_ODDS 0.1
#define RATE_ODDS 0.2
/* See is_worth_sizing. The first two are in cards' scores. */
#define LIKELY_LOSS 0.01
#define LIKELY_GAIN 0.06
#define MOST_SCREENED_DRAWS 12
/* A replica is filled to this part of its capacity, which leaves room for rounding. */
#define FULL (1 - 1e-6)
enum { MOVE_WORK = 200, CROSSOVER_WORK = 250, DRAWS_PER_TENANT = 3 };

bool gp_column_search_make(gp_ctx *ctx, gp_column_pool *pool, double scale, int seed,
                           gp_column_search *search)
{
    const gp_model *model = pool->inventory->model;
    int most = 1;
    for (int type = 0; type < model->workload->type_count; type++)
        most = gp_max(most, model->sizes[type].budget);
    *search = (gp_column_search){pool, scale, .current.fragments = GP_NEW(ctx, gp_fragment, most)};
    gp_evaluator *evaluator = &search->evaluator;
    if (!search->current.fragments || !gp_evaluator_make(ctx, pool->inventory, most, evaluator))
        return false;
    evaluator->goal = pool->goal;
    evaluator->violation_penalty = VIOLATION_PENALTY * scale;
    evaluator->headroom_penalty = HEADROOM_PENALTY * scale;
    evaluator->evens_loads = true;
    return gp_neighbour_make(ctx, evaluator, NULL, seed, &search->neighbour);
}

static double uniform(const gp_column_search *self)
{
    return gsl_rng_uniform(self->neighbour.random);
}

static double rate_of_others(const gp_configuration *card, const gp_fragment *fragment)
{
    double rate = 0;
    for (const gp_fragment *at = card->fragments; at < card->fragments + card->count; at++)
        rate += at != fragment && at->job == fragment->job ? at->rate : 0;
    return rate;
}

/* Gives each replica of a sized card the rate that it can take. A higher rate slows the neighbours,
 * so a second round only lowers rates. */
static void fill_replicas(gp_column_search *self, gp_configuration *card)
{
    const gp_job *jobs = self->pool->inventory->model->workload->jobs;
    for (int round = 0; round < 2 && isfinite(card->utility) && !(round && card->holds); round++) {
        bool changed = false;
        for (gp_fragment *at = card->fragments; at < card->fragments + card->count; at++) {
            if (!at->rate || (round && at->headroom >= 1))
                continue;
            double left = jobs[at->job].rate - rate_of_others(card, at);
            at->rate = fmin(at->rate * at->headroom * FULL, left);
            at->headroom = 1;
            changed = true;
            if (!(at->rate > 0)) {
                card->holds = false;
                card->utility = -INFINITY;
                return;
            }
        }
        if (changed)
            gp_configuration_evaluate(&self->evaluator, card);
    }
}

/* Gives the card's profit less its penalties. */
static bool keep_if_above(gp_column_search *self, gp_configuration *card, double least,
                          double *profit)
{
    fill_replicas(self, card);
    double unpenalised = gp_card_profit(self->pool, card);
    *profit = unpenalised + card->utility - card->score;
    return !card->holds || !card->count || unpenalised < least || gp_columns_add(self->pool, card);
}

/* Both as it is and sized, since sizing knows nothing of what a job costs its neighbours. */
static bool offer_current(gp_column_search *self, double *profit)
{
    gp_configuration *card = &self->current;
    *profit = -INFINITY;
    for (int sized = 0; sized < 2; sized++) {
        double own;
        if (sized)
            gp_configuration_size(&self->evaluator, card, -1);
        else
            gp_configuration_evaluate(&self->evaluator, card);
        if (!sized && !card->holds)
            continue;
        if (!keep_if_above(self, card, -INFINITY, &own))
            return false;
        *profit = card->holds ? fmax(*profit, own) : *profit;
    }
    return true;
}

/* Columns stand for any card of their type, and any replica of their jobs. */
static void copy_without_history(gp_column_search *self, const gp_configuration *card, int first,
                                 int count)
{
    self->current = (gp_configuration){.type = card->type,
                                       .clock = card->clock,
                                       .fragments = self->current.fragments,
                                       .count = gp_min(count, self->evaluator.most_fragments),
                                       .score_per_watt = card->score_per_watt};
    for (int i = 0; i < self->current.count; i++) {
        const gp_fragment *old = &card->fragments[first + i];
        self->current.fragments[i] = (gp_fragment){old->job,
                                                   old->setting,
                                                   old->rate,
                                                   .clock_offset = old->clock_offset,
                                                   .discount = old->discount,
                                                   .headroom = 1};
    }
}

bool gp_offer_cards(gp_column_search *search, const gp_assignment *assignment)
{
    for (int index = 0; index < assignment->card_count; index++) {
        double profit;
        copy_without_history(search, &assignment->cards[index], 0, assignment->cards[index].count);
        if (search->current.count && !offer_current(search, &profit))
            return false;
    }
    return true;
}

bool gp_offer_each_fragment(gp_column_search *search, const gp_assignment *assignment)
{
    for (int index = 0; index < assignment->card_count; index++) {
        for (int i = 0; i < assignment->cards[index].count; i++) {
            double profit;
            copy_without_history(search, &assignment->cards[index], i, 1);
            if (!offer_current(search, &profit))
                return false;
        }
    }
    return true;
}

bool gp_change_level(gp_column_search *search, double level)
{
    gp_column_pool *pool = search->pool, old = *pool;
    gp_configuration *card = &search->current;
    bool holds_still = level <= pool->goal.level;
    pool->goal.level = search->evaluator.goal.level = level;
    if (holds_still)
        return true;
    if (!gp_columns_make(pool->ctx, pool->inventory, pool->goal, pool))
        return false;
    pool->duals = old.duals;
    for (int i = 0; i < old.column_count; i++) {
        double profit;
        if (old.columns[i].is_relaxed)
            continue;
        gp_columns_read(&old, i, card);
        for (card->holds = false; card->count && !card->holds;) {
            gp_configuration_size(&search->evaluator, card, -1);
            if (!keep_if_above(search, card, -INFINITY, &profit))
                return false;
            if (!card->holds)
                gp_remove_fragment(card, (int)(uniform(search) * card->count));
        }
    }
    return true;
}

static int nearest_clock(const gp_column_search *self, const gp_job_share *share, int type)
{
    const gp_inventory *inventory = self->pool->inventory;
    int representative = inventory->families[share->family].representative;
    return gp_nearest_clock(&inventory->pools[type],
                            gp_matching_clock(inventory->model, representative, share->mhz, type));
}

bool gp_offer_shares(gp_column_search *search, int type, const gp_job_share *shares, int count,
                     double *profit)
{
    const gp_job *jobs = search->pool->inventory->model->workload->jobs;
    gp_configuration *card = &search->current;
    *card = (gp_configuration){.type = type, .fragments = card->fragments};
    for (const gp_job_share *share = shares; share < shares + count; share++) {
        int clock = nearest_clock(search, share, type);
        const gp_job *job = &jobs[share->job];
        double rate =
            job->rate / (share->replicas - gp_counts_spare_replica(search->pool->inventory->model,
                                                                   search->pool->goal, share->job));
        if (!card->count) {
            card->clock = clock;
            card->score_per_watt = share->score_per_watt;
        }
        for (double left = share->fraction * share->replicas;
             left > 0.5 && card->count < search->evaluator.most_fragments; left--)
            card->fragments[card->count++] =
                (gp_fragment){share->job, share->setting, rate, .clock_offset = clock - card->clock,
                              .headroom = 1};
    }
    *profit = -INFINITY;
    return !card->count || offer_current(search, profit);
}

/* Column numbers, each about as often as the master uses it. */
typedef struct {
    int *columns;
    int count;
    double highest_profit;
} column_sample;

/* Systematic resampling. */
static bool sample_columns(gp_ctx *ctx, gp_column_search *self, double temperature,
                           column_sample *sample)
{
    const gp_column_pool *pool = self->pool;
    int wanted = DRAWS_PER_JOB * pool->inventory->model->workload->job_count + 100;
    double *uses = GP_NEW(ctx, double, pool->column_count), total = 0;
    *sample = (column_sample){GP_NEW(ctx, int, wanted), 0, -INFINITY};
    if (!uses || !sample->columns)
        return false;
    for (int i = 0; i < pool->column_count; i++) {
        uses[i] =
            pool->columns[i].is_relaxed ? -INFINITY : gp_column_profit(pool, &pool->columns[i]);
        sample->highest_profit = fmax(sample->highest_profit, uses[i]);
    }
    for (int i = 0; i < pool->column_count && isfinite(sample->highest_profit); i++)
        total += uses[i] = exp((uses[i] - sample->highest_profit) / temperature);
    double due = uniform(self);
    for (int i = 0; i < pool->column_count && total > 0; i++)
        for (due += uses[i] * wanted / total; due >= 1 && sample->count < wanted; due--)
            sample->columns[sample->count++] = i;
    return true;
}

static int draw_column(const gp_column_search *self, const column_sample *sample)
{
    return sample->columns[(int)(uniform(self) * sample->count)];
}

static bool has_job_twice(const gp_configuration *card)
{
    for (int i = 0; i < card->count; i++)
        for (int k = 0; k < i && !card->fragments[i].rate; k++)
            if (card->fragments[k].job == card->fragments[i].job)
                return true;
    return false;
}

/* The card exchanges fragments with another column, of its tenant if a few draws find one. */
static bool cross_over(gp_column_search *self, const column_sample *sample, gp_configuration *card)
{
    const gp_column_pool *pool = self->pool;
    const gp_inventory *inventory = pool->inventory;
    gp_configuration *other = &self->neighbour.change.cards[1];
    int index = draw_column(self, sample);
    for (int draws = DRAWS_PER_TENANT * inventory->tenant_count;
         draws && inventory->tenants[pool->parts[pool->columns[index].first].job] !=
                      gp_tenant_of(inventory, card);
         draws--)
        index = draw_column(self, sample);
    gp_columns_read(pool, index, other);
    bool is_made = uniform(self) < 0.5 ? gp_exchange_fragments(&self->neighbour, card, other)
                                       : gp_exchange_fragments(&self->neighbour, other, card);
    return is_made && card->count && !has_job_twice(card);
}

static bool change_type(gp_column_search *self, gp_configuration *card)
{
    const gp_inventory *inventory = self->pool->inventory;
    int type = (int)(uniform(self) * inventory->model->workload->type_count);
    const gp_pool *from = &inventory->pools[card->type], *to = &inventory->pools[type];
    if (type == card->type || !self->pool->demands[gp_type_row(self->pool, type)])
        return false;
    for (int i = 0; i < card->count; i++)
        if (!gp_translate_fragment(inventory, card->type, type, &card->fragments[i]))
            return false;
    card->clock = gp_max(to->clock_count - (from->clock_count - card->clock), 0);
    card->type = type;
    return true;
}

/* Sizing then moves units to or from the replica. */
static bool change_rate(gp_column_search *self, gp_configuration *card)
{
    gp_fragment *fragment = &card->fragments[(int)(uniform(self) * card->count)];
    double change = 2 * uniform(self) - 1;
    fragment->rate *= exp(change * fabs(change));
    return fragment->rate;
}

/* Where sizes change no score, a card's profit is known before it is sized. Few cards with much
 * more than the best column's hold, and those with less teach the master little. */
static bool is_worth_sizing(const gp_column_search *self, const column_sample *sample,
                            const gp_configuration *card)
{
    if (self->pool->goal.objective)
        return true;
    for (int i = 0; i < card->count; i++)
        if (card->fragments[i].rate)
            return true;
    double gain = (gp_card_profit(self->pool, card) - sample->highest_profit) / self->scale;
    return gain > -LIKELY_LOSS && gain < LIKELY_GAIN;
}

static bool draw_move(gp_column_search *self, const column_sample *sample, gp_configuration *card)
{
    double kind = uniform(self);
    if (kind < ONE_CARD_ODDS)
        return gp_change_one_card(&self->neighbour, card);
    if (!(kind < ONE_CARD_ODDS + TYPE_ODDS && change_type(self, card)) &&
        !(kind > 1 - RATE_ODDS && change_rate(self, card))) {
        bool is_made = false;
        int draws = self->pool->goal.objective ? 1 : MOST_SCREENED_DRAWS;
        for (int draw = 0; draw < draws && !is_made; draw++) {
            self->evaluator.work += CROSSOVER_WORK;
            gp_configuration_copy(card, &self->current);
            is_made = cross_over(self, sample, card) && is_worth_sizing(self, sample, card);
        }
        if (!is_made)
            return false;
    }
    gp_size_changed_card(&self->neighbour, card);
    return true;
}

static bool run_chain(gp_column_search *self, const column_sample *sample, double temperature)
{
    gp_configuration *trial = &self->neighbour.change.cards[0];
    int start = draw_column(self, sample);
    double profit = gp_column_profit(self->pool, &self->pool->columns[start]);
    gp_columns_read(self->pool, start, &self->current);
    gp_configuration_evaluate(&self->evaluator, &self->current);
    for (int move = 0; move < MOVES_PER_CHAIN; move++) {
        double found;
        self->evaluator.work += MOVE_WORK;
        gp_configuration_copy(trial, &self->current);
        if (!draw_move(self, sample, trial))
            continue;
        if (!keep_if_above(self, trial, sample->highest_profit - WORTH_KEEPING * temperature,
                           &found))
            return false;
        if (found - profit > temperature * log(gsl_rng_uniform_pos(self->neighbour.random))) {
            gp_configuration_copy(&self->current, trial);
            profit = found;
        }
    }
    return true;
}

bool gp_search_columns(gp_column_search *search, double temperature, double work)
{
    GP_SCRATCH(scratch, search->pool->ctx->error);
    column_sample sample;
    if (!sample_columns(&scratch, search, temperature, &sample))
        return false;
    for (double end = search->evaluator.work + work; sample.count && search->evaluator.work < end;)
        if (!run_chain(search, &sample, temperature))
            return false;
    return true;
}
