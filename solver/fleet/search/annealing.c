#include "solver/fleet/search/annealing.h"

#include "solver/fleet/search/equal_replicas.h"
#include "solver/fleet/search/moves.h"

/* Work is counted in steps of about a nanosecond, so that one input gives one plan. Annealing a
 * small fleet needs work in proportion to the pairs of its jobs, and a large one to its jobs. These
 * keep 120 jobs within 5 s and 1,200 within 60 s. */
#define WORK_PER_PAIR 1.2e6
#define WORK_PER_JOB 1.2e7
#define WORK_OF_MIDDLING_FLEET 1e9
#define MOST_WORK 1.5e10

/* Temperatures fall geometrically. Under an objective they are fractions of an average card's
 * score, and otherwise fractions by which a limit is missed. */
#define FIRST_SCORE_TEMPERATURE 3e-3
#define NEAR_SCORE_TEMPERATURE 1e-3
#define LAST_SCORE_TEMPERATURE 1e-4
/* A start that is far from the bound means strong contention, and deeper local optima. */
#define HEAT_PER_GAP 0.03
#define FIRST_REPAIR_TEMPERATURE 3e-3
#define LAST_REPAIR_TEMPERATURE 2e-4
/* Tight limits under strong contention have needed up to 30 times those. */
#define REHEATING 2.5
/* In average cards' scores. The least violation then costs as much as a poor move loses. */
#define VIOLATION_PENALTY 10
#define REPLICA_PENALTY 1e-4
/* With no objective, cards that hold are still drawn towards this much headroom, which gathers the
 * room that the others need. */
#define WANTED_HEADROOM 1.03
#define HEADROOM_PENALTY 5
/* How often a move starts at a card that breaks a limit, while there is one. */
#define FOCUS 0.5
/* Where changes are counted, these are in changes. The least violation then costs four. */
#define FIRST_CHANGE_TEMPERATURE 0.35
#define LAST_CHANGE_TEMPERATURE 0.02
#define VIOLATION_IN_CHANGES 4000
#define LEVEL_STEP 1e-4
enum { MOVE_WORK = 400, MOVES_PER_CHECK = 64, EQUAL_RESIZES = 8 };

typedef struct {
    gp_assignment *current;
    gp_assignment best;
    gp_evaluator evaluator;
    gp_neighbour neighbour;
    gp_placement placement;
    bool *changed; /* for each card, since `best` was current */
    int broken;    /* cards that do not hold */
    double score, utility, best_utility;
    double reached;
} annealer;

double gp_annealing_work(const gp_model *model, const gp_solve_options *options)
{
    double jobs = model->workload->job_count;
    double work =
        fmin(WORK_PER_PAIR * jobs * jobs, fmax(WORK_OF_MIDDLING_FLEET, WORK_PER_JOB * jobs));
    return fmin(work, MOST_WORK) * (options->solver == GP_SOLVER_HEURISTIC ? 0.1
                                    : options->solver == GP_SOLVER_ILP     ? 10
                                                                           : 1);
}

static void add_card(annealer *self, const gp_configuration *card, int sign)
{
    self->broken += card->holds ? 0 : sign;
    self->score += sign * card->score;
    self->utility += card->holds ? sign * card->utility : 0;
}

static bool is_feasible(const annealer *self)
{
    return !self->broken && !self->placement.misplaced;
}

static void confirm_card(annealer *self, gp_configuration *card)
{
    self->evaluator.confirms = true;
    gp_configuration_evaluate(&self->evaluator, card);
    self->evaluator.confirms = false;
    card->is_confirmed = true;
}

/* Moves are judged on estimates, so an assignment that seems to hold is confirmed first. */
static void confirm_queues(annealer *self)
{
    bool has_queues = self->current->inventory->model->limits_tails;
    for (int i = 0; has_queues && i < self->current->card_count && !self->broken; i++) {
        gp_configuration *card = &self->current->cards[i];
        if (card->is_confirmed)
            continue;
        add_card(self, card, -1);
        confirm_card(self, card);
        add_card(self, card, 1);
    }
}

static void evaluate_all(annealer *self, bool resize)
{
    self->broken = 0;
    self->utility = 0;
    self->score = self->evaluator.goal.objective == GP_THROUGHPUT
                      ? gp_fixed_value(self->current->inventory->model)
                      : 0;
    for (int i = 0; i < self->current->card_count; i++) {
        gp_configuration *card = &self->current->cards[i];
        gp_configuration_evaluate(&self->evaluator, card);
        if (resize && !card->holds) {
            gp_configuration_size(&self->evaluator, card, -1);
            card->is_confirmed = false;
            self->changed[i] = true;
        }
        add_card(self, card, 1);
    }
}

static bool begin(gp_ctx *ctx, gp_assignment *assignment, gp_annealing request, annealer *self)
{
    const gp_model *model = assignment->inventory->model;
    int most = 0;
    for (int i = 0; i < assignment->card_count; i++)
        most = gp_max(most, gp_max(assignment->cards[i].count,
                                   model->sizes[assignment->cards[i].type].budget));
    *self = (annealer){.current = assignment,
                       .best = gp_no_cards(ctx, assignment->inventory),
                       .changed = GP_NEW(ctx, bool, assignment->card_count),
                       .best_utility = -INFINITY,
                       .reached = -INFINITY};
    if (!self->changed || !gp_placement_make(ctx, assignment, &self->placement) ||
        !gp_evaluator_make(ctx, assignment->inventory, most, &self->evaluator) ||
        !gp_neighbour_make(ctx, &self->evaluator, &self->placement, request.seed, &self->neighbour))
        return false;
    self->evaluator.goal = request.goal;
    for (int i = 0; i < assignment->card_count; i++) {
        self->changed[i] = true;
        if (model->limits_tails && !assignment->cards[i].is_confirmed)
            confirm_card(self, &assignment->cards[i]);
    }
    self->evaluator.work = 0;
    return gp_assignment_copy(&self->best, assignment);
}

static bool keep_as_best(annealer *self)
{
    for (int i = 0; i < self->current->card_count; i++) {
        if (self->changed[i] && !gp_assignment_set(&self->best, i, &self->current->cards[i]))
            return false;
        self->changed[i] = false;
    }
    self->best_utility = self->utility;
    return true;
}

/* The least share over weight among the jobs with no rate. */
static double least_level(const annealer *self)
{
    const gp_inventory *inventory = self->current->inventory;
    double level = INFINITY;
    for (int i = 0; i < self->current->card_count; i++) {
        const gp_configuration *card = &self->current->cards[i];
        for (const gp_fragment *at = card->fragments; at < card->fragments + card->count; at++) {
            const gp_table_entry *entries =
                gp_table_entries(gp_table_on(inventory, card->type, at->job), at->grid_point);
            double share = entries[at->setting].throughput * at->throughput_factor /
                           inventory->model->solo[at->job];
            if (!at->rate)
                level = fmin(level, share / inventory->model->workload->jobs[at->job].weight);
        }
    }
    return level;
}

static bool record(annealer *self, const gp_annealing *request)
{
    while (is_feasible(self) && request->raises_level && self->reached < request->enough) {
        confirm_queues(self);
        if (self->broken)
            return true;
        if (!keep_as_best(self))
            return false;
        self->reached = fmax(least_level(self), self->evaluator.goal.level);
        self->evaluator.goal.level = self->reached * (1 + LEVEL_STEP) + 1e-12;
        evaluate_all(self, true);
    }
    if (!is_feasible(self) || request->raises_level || self->utility <= self->best_utility)
        return true;
    confirm_queues(self);
    if (self->broken || self->utility <= self->best_utility)
        return true;
    self->reached = self->score;
    return keep_as_best(self);
}

static int draw_broken_card(const annealer *self)
{
    int skipped = (int)(gsl_rng_uniform(self->neighbour.random) * self->broken), index = 0;
    while (self->current->cards[index].holds || skipped-- > 0)
        index++;
    return index;
}

static int draw_card_of_misplaced_job(const annealer *self)
{
    const gp_placement *placement = &self->placement;
    gsl_rng *random = self->neighbour.random;
    int skipped = (int)(gsl_rng_uniform(random) * placement->misplaced), job = 0, drawn = 0;
    while (placement->violations[job] == 0 || skipped-- > 0)
        job++;
    for (int at = gp_next_card_of(placement, job, 0), seen = 1; at >= 0;
         at = gp_next_card_of(placement, job, at + 1), seen++)
        drawn = gsl_rng_uniform(random) * seen < 1 ? at : drawn;
    return drawn;
}

static int draw_card(annealer *self, bool seeks_any_plan)
{
    gsl_rng *random = self->neighbour.random;
    if (!is_feasible(self) && gsl_rng_uniform(random) < FOCUS) {
        double faults = self->broken + self->placement.misplaced;
        bool is_broken =
            !self->placement.misplaced || gsl_rng_uniform(random) * faults < self->broken;
        return is_broken ? draw_broken_card(self) : draw_card_of_misplaced_job(self);
    }
    /* Only the cards of a broken one's tenant can make room for it. */
    if (seeks_any_plan && self->broken && self->current->inventory->tenant_count > 1)
        return gp_draw_partner(&self->neighbour, self->current, draw_broken_card(self));
    return (int)(gsl_rng_uniform(random) * self->current->card_count);
}

/* The Metropolis rule. A card that cannot run at all gives way to any that can. */
static bool is_accepted(annealer *self, double temperature)
{
    const gp_card_change *change = &self->neighbour.change;
    double before = 0;
    double after =
        -self->evaluator.violation_penalty * gp_added_violation(&self->placement, change);
    for (int i = 0; i < change->count; i++) {
        before += self->current->cards[change->positions[i]].utility;
        after += change->cards[i].utility;
    }
    return after >= before ||
           after - before > temperature * log(gsl_rng_uniform_pos(self->neighbour.random));
}

static bool make_change(annealer *self)
{
    const gp_card_change *change = &self->neighbour.change;
    gp_placement_apply(&self->placement, change);
    for (int i = 0; i < change->count; i++) {
        int index = change->positions[i];
        add_card(self, &self->current->cards[index], -1);
        add_card(self, &change->cards[i], 1);
        self->changed[index] = true;
        if (!gp_assignment_set(self->current, index, &change->cards[i]))
            return false;
    }
    return true;
}

static bool has_fixed_fragments(const gp_assignment *assignment)
{
    for (int i = 0; i < assignment->card_count; i++)
        for (int k = 0; k < assignment->cards[i].count; k++)
            if (assignment->cards[i].fragments[k].is_fixed)
                return true;
    return false;
}

static bool run(annealer *self, const gp_annealing *request, const gp_solve_options *options,
                double first_temperature, double last_temperature)
{
    gp_evaluator *evaluator = &self->evaluator;
    double temperature = first_temperature;
    double next_resize = has_fixed_fragments(self->current) ? 0 : INFINITY;
    evaluate_all(self, true);
    if (!record(self, request))
        return false;
    for (long move = 0; self->reached < request->enough && evaluator->work < request->work;
         move++) {
        if (move % MOVES_PER_CHECK == 0) {
            if (gp_search_must_end(options))
                break;
            temperature = first_temperature * pow(last_temperature / first_temperature,
                                                  evaluator->work / request->work);
        }
        if (evaluator->work >= next_resize && self->broken) {
            next_resize += request->work / EQUAL_RESIZES;
            gp_resize_equal_replicas(self->current, &self->placement, !request->change_penalty,
                                     self->changed);
            evaluate_all(self, true);
            if (!record(self, request))
                return false;
        }
        evaluator->work += MOVE_WORK;
        int card = draw_card(self, !request->goal.objective);
        if (gp_draw_neighbour(&self->neighbour, self->current, card) &&
            is_accepted(self, temperature) && !(make_change(self) && record(self, request)))
            return false;
    }
    return self->reached == -INFINITY || gp_assignment_copy(self->current, &self->best);
}

/* Sets the penalties, and gives the size of an average card's score. */
static double weigh_against_score(annealer *self)
{
    evaluate_all(self, false);
    double scale = fmax(fabs(self->score), 1e-9) / gp_max(gp_cards_in_use(self->current, -1), 1);
    self->evaluator.violation_penalty = VIOLATION_PENALTY * scale;
    self->evaluator.replica_penalty = REPLICA_PENALTY * scale;
    return scale;
}

bool gp_anneal(gp_assignment *assignment, gp_annealing request, const gp_solve_options *options,
               double *reached)
{
    GP_SCRATCH(scratch, assignment->ctx->error);
    annealer self;
    if (!begin(&scratch, assignment, request, &self))
        return false;
    double first = FIRST_REPAIR_TEMPERATURE, last = LAST_REPAIR_TEMPERATURE;
    if (request.change_penalty) {
        double change = request.change_penalty * weigh_against_score(&self);
        self.evaluator.change_penalty = change;
        self.evaluator.violation_penalty =
            fmax(self.evaluator.violation_penalty, VIOLATION_IN_CHANGES * change);
        first = FIRST_CHANGE_TEMPERATURE * change;
        last = LAST_CHANGE_TEMPERATURE * change;
    } else if (request.goal.objective) {
        double scale = weigh_against_score(&self);
        double gap = isfinite(request.enough)
                         ? (request.enough - self.score) / scale / assignment->card_count
                         : 0;
        first = scale * fmin(fmax(FIRST_SCORE_TEMPERATURE, HEAT_PER_GAP * gap),
                             10 * FIRST_SCORE_TEMPERATURE);
        first = request.is_near ? NEAR_SCORE_TEMPERATURE * scale : first;
        last = LAST_SCORE_TEMPERATURE * scale;
    } else {
        first *= pow(REHEATING, request.reheats);
        last *= pow(REHEATING, request.reheats);
        self.evaluator.violation_penalty = 1;
        self.evaluator.wanted_load = 1 / WANTED_HEADROOM;
        self.evaluator.headroom_penalty = HEADROOM_PENALTY;
        self.evaluator.replica_penalty = REPLICA_PENALTY;
        request.enough = request.raises_level ? request.enough : 0;
    }
    if (!run(&self, &request, options, first, last))
        return false;
    *reached = self.reached;
    return true;
}

/* A descent in which headroom is worth far less than any score or replica. */
bool gp_use_spare_capacity(gp_assignment *assignment, gp_annealing request,
                           const gp_solve_options *options)
{
    GP_SCRATCH(scratch, assignment->ctx->error);
    annealer self;
    if (!begin(&scratch, assignment, request, &self))
        return false;
    double scale = weigh_against_score(&self);
    self.evaluator.replica_penalty = 1e-7 * scale;
    self.evaluator.headroom_penalty = 1e-11 * scale;
    self.evaluator.evens_loads = true;
    request.enough = INFINITY;
    return run(&self, &request, options, 1e-30, 1e-30);
}
