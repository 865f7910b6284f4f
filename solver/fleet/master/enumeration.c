#include "solver/fleet/master/enumeration.h"

#include "models/evaluate/evaluate.h"
#include "solver/fleet/replan/steps.h"
#include "solver/gpu/partition.h"

/* The dynamic programme takes 3^12 steps for each card. */
#define MOST_PARTS 12
#define MOST_SUBSETS (4 << MOST_PARTS)
/* In the one-card planner's steps of work, about 1.5 s: for a first look at every subset, and again
 * for closing the gap. A time limit or the `ilp` solver allows this many times more. */
#define USUAL_WORK GP_FULL_EFFORT
#define THOROUGH 20
#define SECOND_EFFORT (GP_FULL_EFFORT / 16)

/* Scores are values with their sign set so that more is better; -INFINITY is no plan. */
typedef enum { ACHIEVED, BOUND } score_kind;

/* A subset of the parts, a bit for each, on one card of a type. */
typedef struct {
    double scores[2]; /* by kind */
    const gp_plan_gpu *card;
    bool solved_twice;
} subset_result;

typedef struct {
    double score;
    int count;
    struct {
        short type, subset;
    } cards[MOST_PARTS]; /* by ascending type */
} set_partition;

typedef struct {
    gp_ctx *ctx; /* keeps the subsets' cards */
    gp_ctx *scratch;
    const gp_card_goal *goal;
    const gp_workload *workload;
    gp_solve_options options;
    gp_job_part *parts;
    int part_count, all;
    int alike[MOST_PARTS]; /* for each part, the subset of those that could take its place */
    int *canonical;        /* for each subset, the first that differs only by such parts */
    subset_result *results;
    set_partition *best; /* for each subset; working space */
    double work, most_work;
} enumeration;

static bool are_alike(const enumeration *self, gp_job_part left, gp_job_part right)
{
    const gp_job *a = &self->workload->jobs[left.job], *b = &self->workload->jobs[right.job];
    for (int type = 0; type < self->workload->type_count; type++)
        if (!gp_runs_alike(self->goal->fleet, left.job, right.job, type))
            return false;
    return !a->rate && !b->rate && a->weight == b->weight && a->min_share == b->min_share &&
           a->max_service_ms == b->max_service_ms;
}

/* The part that stands for this one in the subset's canonical form. */
static int canonical_part(const enumeration *self, int subset, int part)
{
    int alike = self->alike[part];
    for (int earlier = __builtin_popcount(subset & alike & ((1 << part) - 1)); earlier; earlier--)
        alike &= alike - 1;
    return __builtin_ctz(alike);
}

/* Gives the number of canonical subsets. */
static int find_symmetries(enumeration *self)
{
    for (int i = 0; i < self->part_count; i++)
        for (int j = 0; j < self->part_count; j++)
            self->alike[i] |= (i == j || are_alike(self, self->parts[i], self->parts[j])) << j;
    int count = 0;
    for (int subset = 1; subset <= self->all; subset++) {
        for (int part = 0; part < self->part_count; part++)
            if (subset >> part & 1)
                self->canonical[subset] |= 1 << canonical_part(self, subset, part);
        count += self->canonical[subset] == subset;
    }
    return count;
}

static subset_result *result_of(const enumeration *self, int type, int subset)
{
    return &self->results[type * (self->all + 1) + self->canonical[subset]];
}

static bool solve_subset(enumeration *self, int type, int subset, double effort)
{
    GP_SCRATCH(scratch, self->ctx->error);
    gp_job_part parts[MOST_PARTS];
    int count = 0;
    for (int i = 0; i < self->part_count; i++)
        if (self->canonical[subset] >> i & 1)
            parts[count++] = self->parts[i];
    const gp_model *model = gp_card_problem(&scratch, self->goal, type, parts, count);
    gp_plan plan = {0};
    gp_attempt attempt;
    if (!model ||
        !gp_partition_attempt(self->ctx, model, &self->options, effort, &plan, &attempt) ||
        (attempt.found && !gp_evaluate_plan(&scratch, model, &plan)))
        return false;
    subset_result *result = result_of(self, type, subset);
    double *scores = result->scores;
    self->work += attempt.work;
    if (attempt.refuted || attempt.found)
        scores[BOUND] =
            fmin(scores[BOUND],
                 attempt.found ? gp_signed_value(self->goal->objective, plan.bound) : -INFINITY);
    if (attempt.found && gp_signed_value(self->goal->objective, plan.value) > scores[ACHIEVED]) {
        scores[ACHIEVED] = gp_signed_value(self->goal->objective, plan.value);
        result->card = plan.gpus;
    }
    return true;
}

/* A job never gains from a neighbour, so a subset does no better than with one part set apart. */
static double bound_from_smaller(const enumeration *self, int type, int subset)
{
    double bound = INFINITY;
    for (int i = 0; i < self->part_count; i++) {
        int part = 1 << i;
        if (subset & part && !gp_model_curve(self->goal->fleet, self->parts[i].job, type))
            return -INFINITY;
        if (!(subset & part) || subset == part)
            continue;
        double rest = result_of(self, type, subset ^ part)->scores[BOUND];
        if (self->goal->objective == GP_THROUGHPUT && rest > -INFINITY)
            rest += result_of(self, type, part)->scores[BOUND];
        bound = fmin(bound, rest);
    }
    return self->goal->fleet->sizes[type].count ? bound : -INFINITY;
}

/* Gives up, leaving `complete` false, once the work so far shows that all would be too much. */
static bool solve_every_subset(enumeration *self, bool *complete)
{
    int count = find_symmetries(self), solved = 0;
    *complete = false;
    for (int subset = 1; subset <= self->all; subset++) {
        if (self->canonical[subset] != subset)
            continue;
        for (int type = 0; type < self->workload->type_count; type++) {
            double bound = bound_from_smaller(self, type, subset);
            *result_of(self, type, subset) = (subset_result){{-INFINITY, bound}};
            if (bound > -INFINITY && !solve_subset(self, type, subset, GP_QUICK_EFFORT))
                return false;
        }
        if (self->work * count / ++solved > self->most_work || gp_search_must_end(&self->options))
            return true;
    }
    *complete = true;
    return true;
}

static double combined(const enumeration *self, double score, double other)
{
    if (score == -INFINITY || other == -INFINITY)
        return -INFINITY;
    return self->goal->objective == GP_FAIRNESS ? fmin(score, other) : score + other;
}

/* Improves the best partition of each subset with one more card. The largest subsets come first, so
 * that the card is used once. */
static void add_card(enumeration *self, int type, score_kind kind)
{
    set_partition *best = self->best;
    for (int subset = self->all; subset > 0; subset--) {
        for (int taken = subset; taken; taken = (taken - 1) & subset) {
            const set_partition *rest = &best[subset ^ taken];
            double score = combined(self, rest->score, result_of(self, type, taken)->scores[kind]);
            if (score <= best[subset].score)
                continue;
            best[subset] = *rest;
            best[subset].score = score;
            best[subset].cards[rest->count].type = (short)type;
            best[subset].cards[best[subset].count++].subset = (short)taken;
        }
    }
    self->work += 4 * pow(3, self->part_count);
}

static set_partition best_partition(enumeration *self, score_kind kind)
{
    self->best[0] = (set_partition){self->goal->objective == GP_FAIRNESS ? INFINITY : 0};
    for (int subset = 1; subset <= self->all; subset++)
        self->best[subset] = (set_partition){-INFINITY};
    for (int type = 0; type < self->workload->type_count; type++)
        for (int card = 0; card < gp_min(self->workload->types[type].count, self->part_count);
             card++)
            add_card(self, type, kind);
    return self->best[self->all];
}

/* Solves again, with more effort, the subsets of the partition with the highest bound, until that
 * is no better than what there is. */
static bool close_gap(enumeration *self, double score_to_beat)
{
    self->options.solver = GP_SOLVER_AUTO;
    for (bool progressed = true; progressed;) {
        double achieved = fmax(score_to_beat, best_partition(self, ACHIEVED).score);
        set_partition highest = best_partition(self, BOUND);
        progressed = false;
        if (highest.score - achieved <= self->options.gap * fabs(achieved) && isfinite(achieved))
            break;
        for (int i = 0; i < highest.count && self->work < 2 * self->most_work; i++) {
            int type = highest.cards[i].type, subset = highest.cards[i].subset;
            subset_result *open = result_of(self, type, subset);
            if (open->solved_twice || open->scores[ACHIEVED] >= open->scores[BOUND] ||
                gp_search_must_end(&self->options))
                continue;
            progressed = open->solved_twice = true;
            if (!solve_subset(self, type, subset, SECOND_EFFORT))
                return false;
        }
    }
    return true;
}

/* The canonical subset's card, with this subset's jobs in the places of those like them. */
static bool copy_card(const enumeration *self, int type, int subset, gp_plan_gpu *gpu)
{
    const gp_plan_gpu *card = result_of(self, type, subset)->card;
    const gp_job *jobs = self->workload->jobs;
    *gpu = *card;
    gpu->partitions =
        gp_copy(self->ctx, card->partitions, (size_t)card->partition_count, sizeof(gp_partition));
    for (int part = 0; gpu->partitions && part < self->part_count; part++)
        for (int i = 0; subset >> part & 1 && i < card->partition_count; i++)
            if (card->partitions[i].job ==
                jobs[self->parts[canonical_part(self, subset, part)].job].name)
                gpu->partitions[i].job = jobs[self->parts[part].job].name;
    return gpu->partitions;
}

static bool write_plan(const enumeration *self, const set_partition *chosen, gp_plan *plan)
{
    plan->gpu_count = chosen->count;
    if (!(plan->gpus = GP_NEW(self->ctx, gp_plan_gpu, chosen->count)))
        return false;
    for (int i = 0; i < chosen->count; i++) {
        int type = chosen->cards[i].type;
        if (!copy_card(self, type, chosen->cards[i].subset, &plan->gpus[i]))
            return false;
        plan->gpus[i].index = i && chosen->cards[i - 1].type == type
                                  ? plan->gpus[i - 1].index + 1
                                  : gp_first_card(self->workload, type);
    }
    return gp_evaluate_plan(self->ctx, self->goal->fleet, plan);
}

static bool list_parts(enumeration *self, const gp_plan *plan)
{
    for (int i = 0; i < plan->gpu_count && self->part_count <= MOST_PARTS; i++)
        if (!gp_list_job_parts(self->scratch, self->goal->fleet, &plan->gpus[i], &self->parts,
                               &self->part_count))
            return false;
    if (plan->gpus)
        return true;
    self->part_count = self->workload->job_count;
    self->parts = GP_NEW(self->scratch, gp_job_part, self->part_count);
    for (int job = 0; self->parts && job < self->part_count; job++)
        self->parts[job] = (gp_job_part){job, self->workload->jobs[job].rate};
    return self->parts;
}

static double score_of(const enumeration *self, const gp_plan *plan)
{
    if (!plan->gpus)
        return -INFINITY;
    return self->goal->objective == plan->objective
               ? gp_signed_value(self->goal->objective, plan->value)
               : gp_plan_throughput(self->workload, plan);
}

bool gp_enumerate_subsets(gp_ctx *ctx, const gp_card_goal *goal, const gp_solve_options *options,
                          gp_plan *plan, bool *refuted)
{
    GP_SCRATCH(scratch, ctx->error);
    enumeration self = {ctx, &scratch, goal, goal->fleet->workload, *options};
    if (!list_parts(&self, plan))
        return false;
    if (self.part_count > MOST_PARTS || self.workload->type_count << self.part_count > MOST_SUBSETS)
        return true;
    self.all = (1 << self.part_count) - 1;
    self.most_work =
        USUAL_WORK * (options->deadline || options->solver == GP_SOLVER_ILP ? THOROUGH : 1);
    self.options.solver = GP_SOLVER_HEURISTIC;
    bool complete, covers_every_plan = goal->objective == plan->objective;
    if (!(self.results =
              GP_NEW(&scratch, subset_result, self.workload->type_count << self.part_count)) ||
        !(self.canonical = GP_NEW(&scratch, int, self.all + 1)) ||
        !(self.best = GP_NEW(&scratch, set_partition, self.all + 1)) ||
        !solve_every_subset(&self, &complete) ||
        (complete && !close_gap(&self, score_of(&self, plan))))
        return false;
    if (!complete)
        return true;
    set_partition best = best_partition(&self, ACHIEVED);
    if (best.score - GP_PRECISION * fabs(best.score) > score_of(&self, plan) &&
        !write_plan(&self, &best, plan))
        return false;
    for (int i = 0; i < self.part_count; i++)
        covers_every_plan &= !self.parts[i].rate;
    if (!covers_every_plan)
        return true;
    double bound = best_partition(&self, BOUND).score;
    *refuted = bound == -INFINITY;
    plan->bound = gp_signed_value(self.goal->objective,
                                  fmin(gp_signed_value(self.goal->objective, plan->bound), bound));
    return true;
}
