#include "solver/fleet/deal.h"

#include "models/predict/evaluate.h"
#include "solver/fleet/shortage.h"
#include "solver/fleet/steps.h"
#include "solver/partition/partition.h"

#define MOST_PIECES 9
#define MOST_HANDS (1 << MOST_PIECES)
/* In the one-card planner's steps of work: for all hands at first, and for a second look at one. */
#define MOST_WORK GP_FULL_EFFORT
#define SECOND_EFFORT (GP_FULL_EFFORT / 16)

/* Scores are values with their sign set so that more is better; -INFINITY is no plan. */
typedef enum { ACHIEVED, PROMISED } outlook;

/* A set of pieces, a bit for each, on one card of a type. */
typedef struct {
    double scores[2]; /* by outlook */
    gp_plan_gpu *card;
    bool looked_twice;
} hand;

typedef struct {
    gp_ctx *ctx; /* keeps the hands' cards */
    gp_ctx *scratch;
    const gp_card_goal *goal;
    const gp_workload *workload;
    gp_solve_options options;
    gp_piece *pieces;
    int piece_count, all;
    hand *hands;
    double work;
} dealer;

typedef struct {
    double score;
    int count;
    struct {
        int type, set;
    } cards[MOST_PIECES]; /* by ascending type */
} deal;

static hand *hand_of(const dealer *self, int type, int set)
{
    return &self->hands[type * (self->all + 1) + set];
}

static double signed_for(const dealer *self, double value_or_score)
{
    return gp_objective_minimises(self->goal->objective) ? -value_or_score : value_or_score;
}

static bool play_hand(dealer *self, int type, int set, double effort)
{
    GP_SCRATCH(scratch, self->ctx->error);
    gp_piece pieces[MOST_PIECES];
    int count = 0;
    for (int i = 0; i < self->piece_count; i++)
        if (set >> i & 1)
            pieces[count++] = self->pieces[i];
    const gp_model *model = gp_card_problem(&scratch, self->goal, type, pieces, count);
    gp_plan plan = {0};
    gp_attempt attempt;
    if (!model ||
        !gp_partition_attempt(self->ctx, model, &self->options, effort, &plan, &attempt) ||
        (attempt.found && !gp_evaluate_plan(&scratch, model, &plan)))
        return false;
    hand *played = hand_of(self, type, set);
    double *scores = played->scores;
    self->work += attempt.work;
    if (attempt.refuted || attempt.found)
        scores[PROMISED] =
            fmin(scores[PROMISED], attempt.found ? signed_for(self, plan.bound) : -INFINITY);
    if (attempt.found && signed_for(self, plan.value) > scores[ACHIEVED]) {
        scores[ACHIEVED] = signed_for(self, plan.value);
        played->card = plan.gpus;
    }
    return true;
}

/* A job never gains from a neighbour, so a set promises no more than it does with one piece out. */
static double promise_of_subsets(const dealer *self, int type, int set)
{
    double promise = INFINITY;
    for (int i = 0; i < self->piece_count; i++) {
        int piece = 1 << i;
        if (set & piece && !gp_model_curve(self->goal->fleet, self->pieces[i].job, type))
            return -INFINITY;
        if (!(set & piece) || set == piece)
            continue;
        double rest = hand_of(self, type, set ^ piece)->scores[PROMISED];
        if (self->goal->objective == GP_THROUGHPUT && rest > -INFINITY)
            rest += hand_of(self, type, piece)->scores[PROMISED];
        promise = fmin(promise, rest);
    }
    return self->goal->fleet->sizes[type].count ? promise : -INFINITY;
}

/* Gives up, leaving `whole` false, as soon as the work so far shows that all would be too much. */
static bool play_every_hand(dealer *self, bool *whole)
{
    int types = self->workload->type_count;
    *whole = false;
    for (int set = 1; set <= self->all; set++) {
        for (int type = 0; type < types; type++) {
            double promise = promise_of_subsets(self, type, set);
            *hand_of(self, type, set) = (hand){{-INFINITY, promise}};
            if (promise > -INFINITY && !play_hand(self, type, set, GP_QUICK_EFFORT))
                return false;
        }
        if (self->work * self->all / set > MOST_WORK || gp_search_must_end(&self->options))
            return true;
    }
    *whole = true;
    return true;
}

static double combined(const dealer *self, double score, double other)
{
    if (score == -INFINITY || other == -INFINITY)
        return -INFINITY;
    return self->goal->objective == GP_FAIRNESS ? fmin(score, other) : score + other;
}

/* Improves the best deal of each set with one more card, largest sets first so that it is used
 * once. */
static void add_card(const dealer *self, int type, outlook view, deal *best)
{
    for (int set = self->all; set > 0; set--) {
        for (int taken = set; taken; taken = (taken - 1) & set) {
            const deal *rest = &best[set ^ taken];
            double score = combined(self, rest->score, hand_of(self, type, taken)->scores[view]);
            if (score <= best[set].score)
                continue;
            best[set] = *rest;
            best[set].score = score;
            best[set].cards[rest->count].type = type;
            best[set].cards[best[set].count++].set = taken;
        }
    }
}

/* With `extra` more cards of `extra_type`. */
static deal best_deal(const dealer *self, outlook view, int extra_type, int extra)
{
    deal best[MOST_HANDS] = {{self->goal->objective == GP_FAIRNESS ? INFINITY : 0}};
    for (int set = 1; set <= self->all; set++)
        best[set].score = -INFINITY;
    for (int type = 0; type < self->workload->type_count; type++) {
        int cards = self->workload->types[type].count + (type == extra_type ? extra : 0);
        for (int card = 0; card < gp_min(cards, self->piece_count); card++)
            add_card(self, type, view, best);
    }
    return best[self->all];
}

/* Looks again at the hands of the most promising deal, until that is no better than what there is.
 */
static bool close_gap(dealer *self, double score_to_beat)
{
    self->options.solver = GP_SOLVER_AUTO;
    for (bool looked = true; looked;) {
        double achieved = fmax(score_to_beat, best_deal(self, ACHIEVED, 0, 0).score);
        deal promising = best_deal(self, PROMISED, 0, 0);
        looked = false;
        if (promising.score - achieved <= self->options.gap * fabs(achieved) && isfinite(achieved))
            break;
        for (int i = 0; i < promising.count && self->work < 2 * MOST_WORK; i++) {
            int type = promising.cards[i].type, set = promising.cards[i].set;
            hand *open = hand_of(self, type, set);
            if (open->looked_twice || open->scores[ACHIEVED] >= open->scores[PROMISED] ||
                gp_search_must_end(&self->options))
                continue;
            looked = open->looked_twice = true;
            if (!play_hand(self, type, set, SECOND_EFFORT))
                return false;
        }
    }
    return true;
}

static bool lay_out(const dealer *self, const deal *chosen, gp_plan *plan)
{
    if (!(plan->gpus = GP_NEW(self->ctx, gp_plan_gpu, plan->gpu_count = chosen->count)))
        return false;
    for (int i = 0; i < chosen->count; i++) {
        int type = chosen->cards[i].type;
        plan->gpus[i] = *hand_of(self, type, chosen->cards[i].set)->card;
        plan->gpus[i].index = i && chosen->cards[i - 1].type == type
                                  ? plan->gpus[i - 1].index + 1
                                  : gp_first_card(self->workload, type);
    }
    return gp_evaluate_plan(self->ctx, self->goal->fleet, plan);
}

/* True if more cards of no one type are known to be enough. */
static bool explain_shortage(const dealer *self)
{
    for (int extra = 1; extra < self->piece_count; extra++)
        for (int type = 0; type < self->workload->type_count; type++)
            if (best_deal(self, ACHIEVED, type, extra).count)
                return gp_fail_for_want_of(self->ctx, self->workload, type, extra);
    return true;
}

static bool list_pieces(dealer *self, const gp_plan *plan)
{
    for (int i = 0; i < plan->gpu_count && self->piece_count <= MOST_PIECES; i++)
        if (!gp_list_pieces(self->scratch, self->goal->fleet, &plan->gpus[i], &self->pieces,
                            &self->piece_count))
            return false;
    if (plan->gpus)
        return true;
    self->piece_count = self->workload->job_count;
    self->pieces = GP_NEW(self->scratch, gp_piece, self->piece_count);
    for (int job = 0; self->pieces && job < self->piece_count; job++)
        self->pieces[job] = (gp_piece){job, self->workload->jobs[job].rate};
    return self->pieces;
}

static double score_of(const dealer *self, const gp_plan *plan)
{
    if (!plan->gpus)
        return -INFINITY;
    return self->goal->objective == plan->objective ? signed_for(self, plan->value)
                                                    : gp_plan_throughput(self->workload, plan);
}

bool gp_deal_jobs(gp_ctx *ctx, const gp_card_goal *goal, const gp_solve_options *options,
                  gp_plan *plan)
{
    GP_SCRATCH(scratch, ctx->error);
    dealer self = {ctx, &scratch, goal, goal->fleet->workload, *options};
    if (!list_pieces(&self, plan))
        return false;
    if (self.piece_count > MOST_PIECES ||
        self.workload->type_count << self.piece_count > MOST_HANDS)
        return true;
    self.all = (1 << self.piece_count) - 1;
    self.options.solver = GP_SOLVER_HEURISTIC;
    bool whole, covers_every_plan = goal->objective == plan->objective;
    if (!(self.hands = GP_NEW(&scratch, hand, MOST_HANDS)) || !play_every_hand(&self, &whole) ||
        (whole && !close_gap(&self, score_of(&self, plan))))
        return false;
    if (!whole)
        return true;
    deal best = best_deal(&self, ACHIEVED, 0, 0);
    if (best.score - GP_PRECISION * fabs(best.score) > score_of(&self, plan) &&
        !lay_out(&self, &best, plan))
        return false;
    for (int i = 0; i < self.piece_count; i++)
        covers_every_plan &= !self.pieces[i].rate;
    if (!covers_every_plan)
        return true;
    double promise = best_deal(&self, PROMISED, 0, 0).score;
    if (promise == -INFINITY)
        return explain_shortage(&self);
    plan->bound = signed_for(&self, fmin(signed_for(&self, plan->bound), promise));
    return true;
}
