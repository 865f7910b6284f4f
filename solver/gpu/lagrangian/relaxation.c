/* Which choices are open. */
#include "solver/gpu/lagrangian/relaxation.h"

#include "solver/gpu/candidates/envelopes.h"

#include <stdlib.h>
#include <string.h>

/* Power rises with about the cube of the clock. */
#define POWER_TILT 3
/* In simulations: the work of judging a choice's queue. Most fail early, or are remembered. */
#define FIRST_LOOK 0.4
#define SECOND_LOOK 0.04
/* Of the scale. */
#define AS_GOOD 1e-3

void gp_relaxation_load(gp_relaxation *relaxation, gp_choice *const *choices, int count)
{
    int kept = 0, job = 0;
    for (int i = 0; i < count; i++) {
        gp_choice *choice = choices[i];
        if (!choice)
            continue;
        while (job <= choice->job)
            relaxation->first[job++] = kept;
        choice->place = kept;
        relaxation->units[kept] = choice->units;
        relaxation->choices[kept++] = choice;
    }
    while (job <= relaxation->space->problem->job_count)
        relaxation->first[job++] = kept;
    relaxation->count = kept;
}

/* Closed choices are first set to NULL. */
static void compact(gp_relaxation *relaxation)
{
    gp_relaxation_load(relaxation, relaxation->choices, relaxation->count);
}

static bool rated_exactly(const gp_space *space, const gp_choice *choice)
{
    return choice->closed && choice->examined &&
           (choice->kind == GP_SINGLE || (choice->kind == GP_BUNDLE && space->one_clock));
}

/* The smaller one could take the fastest of the other's SMs. Time is linear in 1 / clock, so the
 * ends of the range settle which scores more. */
static bool outdoes(const gp_relaxation *relaxation, const gp_choice *small, const gp_choice *large)
{
    if (small->least_mhz > large->least_mhz ||
        (small->units == large->units && small->replicas > large->replicas) ||
        gp_worth_at(small->worth, large->high_mhz) < gp_worth_at(large->worth, large->high_mhz) ||
        gp_worth_at(small->worth, large->least_mhz) < gp_worth_at(large->worth, large->least_mhz))
        return false;
    for (int u = 0; u < GP_USES; u++)
        if (isfinite(relaxation->limits[u]) && small->use[u] > large->use[u])
            return false;
    return true;
}

static int by_size(const void *left, const void *right)
{
    const gp_choice *a = *(gp_choice *const *)left, *b = *(gp_choice *const *)right;
    if (a->units != b->units)
        return GP_ORDER(a->units, b->units);
    return a->replicas != b->replicas ? GP_ORDER(a->replicas, b->replicas) : GP_ORDER(a, b);
}

static int list_choices(gp_relaxation *relaxation, int job, gp_choice_kind kind, gp_choice **list)
{
    gp_menu *menu = &relaxation->space->menus[job];
    int count = 0;
    for (int i = 0; i < menu->single_count; i++)
        list[count++] = &menu->singles[i];
    for (gp_choice *split = menu->splits; split && split < menu->splits + menu->split_count;
         split++)
        if (split->kind == kind || (kind == GP_ENVELOPE && rated_exactly(relaxation->space, split)))
            list[count++] = split;
    if (count > menu->single_count)
        qsort((void *)list, count, sizeof(gp_choice *), by_size);
    return count;
}

/* What was found in one crowd need not hold in the next. */
static void forget_crowd(const gp_space *space, gp_choice *choice)
{
    if (choice->kind == GP_ENVELOPE && space->menus[choice->job].packer)
        gp_reset_envelope(space->menus[choice->job].packer, choice);
    else if (space->problem->contended)
        choice->examined = !space->problem->jobs[choice->job].p99_ms;
}

/* `rivals` has room for the job's choices. Only one that is rated exactly can close another. */
static void open_job(gp_relaxation *relaxation, int job, gp_choice_kind kind,
                     const gp_choice **rivals)
{
    gp_choice **list = relaxation->choices + relaxation->count;
    int count = list_choices(relaxation, job, kind, list), kept = 0, rival_count = 0;
    double best_score = -INFINITY;
    for (int i = 0; i < count; i++) {
        gp_choice *choice = list[i];
        forget_crowd(relaxation->space, choice);

        if (!gp_rate_choice(relaxation->space, relaxation->search, choice, NULL))
            continue;
        double score = gp_worth_at(choice->worth, choice->high_mhz);
        bool outdone = false;
        for (int k = rival_count - 1; k >= 0 && choice->closed && score <= best_score && !outdone;
             k--)
            outdone = outdoes(relaxation, rivals[k], choice);
        if (outdone)
            continue;
        list[kept++] = choice;
        if (rated_exactly(relaxation->space, choice)) {
            best_score = fmax(best_score, score);
            rivals[rival_count++] = choice;
        }
    }
    relaxation->count += kept;
    relaxation->search->work += 20.0 * count;
}

static bool memory_may_bind(const gp_space *space, gp_choice_kind kind)
{
    double most = 0;
    for (int job = 0; job < space->problem->job_count; job++) {
        const gp_menu *menu = &space->menus[job];
        double largest = 0;
        for (int i = 0; i < menu->single_count; i++)
            largest = menu->singles[i].closed ? fmax(largest, menu->singles[i].use[GP_USE_MEMORY])
                                              : INFINITY;
        most += kind != GP_SINGLE && space->problem->jobs[job].rate && largest ? INFINITY : largest;
    }
    return most > space->problem->memory_mib;
}

static void set_limits(gp_relaxation *relaxation, gp_choice_kind kind)
{
    const gp_space *space = relaxation->space;
    for (int u = 0; u < GP_USES; u++)
        relaxation->limits[u] = INFINITY;
    if (isfinite(space->problem->memory_mib) && memory_may_bind(space, kind))
        relaxation->limits[GP_USE_MEMORY] = space->problem->memory_mib * (1 + GP_PRECISION);
    relaxation->limits[GP_USE_POWER] = space->problem->cap_w * (1 + GP_PRECISION) - space->idle_w;
    if (space->problem->prices_clients)
        relaxation->limits[GP_USE_CLIENTS] = space->problem->most_clients * (1 + GP_PRECISION);
}

static int count_choices(const gp_space *space)
{
    int count = 0;
    for (int job = 0; job < space->problem->job_count; job++)
        count += space->menus[job].single_count + space->menus[job].split_count;
    return count;
}

static bool allocate(gp_ctx *ctx, gp_relaxation *relaxation)
{
    const gp_space *space = relaxation->space;
    int jobs = space->problem->job_count, most = count_choices(space);
    if (!(relaxation->metric = GP_NEW(ctx, double, relaxation->price_count)) ||
        !(relaxation->gradient = GP_NEW(ctx, double, relaxation->price_count)) ||
        !(relaxation->choices = GP_NEW(ctx, gp_choice *, most)) ||
        !(relaxation->first = GP_NEW(ctx, int, jobs + 1)) ||
        !(relaxation->picks = GP_NEW(ctx, gp_pick, jobs)) ||
        !(relaxation->crowds = GP_NEW(ctx, gp_crowd, jobs)) ||
        !(relaxation->picked = GP_NEW(ctx, int, jobs)) ||
        !(relaxation->units = GP_NEW(ctx, int, most)) ||
        !(relaxation->profits = GP_NEW(ctx, double, most)) ||
        !(relaxation->best_with = GP_NEW(ctx, double, most)))
        return false;
    relaxation->knapsack = (gp_knapsack){.groups = jobs,
                                         .budget = space->problem->budget,
                                         .first = relaxation->first,
                                         .units = relaxation->units,
                                         .profits = relaxation->profits};
    return gp_knapsack_prepare(ctx, &relaxation->knapsack);
}

bool gp_relaxation_make(gp_ctx *ctx, gp_space *space, gp_search *search, gp_choice_kind kind,
                        gp_relaxation *relaxation)
{
    const gp_ladder *ladder = &space->ladder;
    *relaxation = (gp_relaxation){
        .space = space, .search = search, .scale = 1, .price_count = ladder->drop_count + GP_USES};
    GP_SCRATCH(scratch, ctx->error);
    const gp_choice **rivals = GP_NEW(&scratch, const gp_choice *, count_choices(space));
    if (!rivals || !allocate(ctx, relaxation))
        return false;
    for (int i = 0; i < relaxation->price_count; i++)
        relaxation->metric[i] =
            i < ladder->drop_count
                ? gp_ladder_fall(ladder, i) / (ladder->mhz[0] - ladder->mhz[ladder->count - 1])
                : 1;
    if (space->problem->counts_power && !gp_tunes_groups(space->problem))
        relaxation->tilt = POWER_TILT;
    set_limits(relaxation, kind);
    for (int job = 0; job < space->problem->job_count; job++)
        open_job(relaxation, job, kind, rivals);
    compact(relaxation);
    return true;
}

static void least_uses(const gp_relaxation *relaxation, int job, double least[GP_USES])
{
    for (int u = 0; u < GP_USES; u++)
        least[u] = 0;
    for (int i = relaxation->first[job]; i < relaxation->first[job + 1]; i++)
        for (int u = 0; u < GP_USES; u++)
            if (i == relaxation->first[job] || relaxation->choices[i]->use[u] < least[u])
                least[u] = relaxation->choices[i]->use[u];
}

static void total_least_uses(const gp_relaxation *relaxation, double total[GP_USES])
{
    memset(total, 0, sizeof(double) * GP_USES);
    for (int job = 0; job < relaxation->space->problem->job_count; job++) {
        double least[GP_USES];
        least_uses(relaxation, job, least);
        for (int u = 0; u < GP_USES; u++)
            total[u] += least[u];
    }
}

/* Gives the least that the other jobs use, and notes their pressure. */
static void find_crowd(gp_relaxation *relaxation, int job, const double total[GP_USES],
                       double others[GP_USES])
{
    gp_pressure *pressure = &relaxation->crowds[job].others;
    least_uses(relaxation, job, others);
    for (int u = 0; u < GP_USES; u++)
        others[u] = total[u] - others[u];
    memcpy(pressure->on, others + GP_USE_PRESSURE, sizeof pressure->on);
}

static void tighten_envelopes(gp_relaxation *relaxation, int job)
{
    double total[GP_USES], others[GP_USES];
    const int *first = relaxation->first + job;
    total_least_uses(relaxation, total);
    find_crowd(relaxation, job, total, others);
    gp_rate_envelopes(relaxation->space->menus[job].packer, relaxation->choices + first[0],
                      first[1] - first[0], &relaxation->crowds[job]);
    compact(relaxation);
}

void gp_relaxation_tighten(gp_relaxation *relaxation, gp_pressure least_total)
{
    const gp_problem *problem = relaxation->space->problem;
    for (int i = 0; i < relaxation->count; i++)
        forget_crowd(relaxation->space, relaxation->choices[i]);
    for (int job = 0; job < problem->job_count; job++) {
        relaxation->crowds[job].total = least_total;
        if (relaxation->space->menus[job].packer)
            tighten_envelopes(relaxation, job);
    }
    double total[GP_USES], others[GP_USES];
    total_least_uses(relaxation, total);
    for (int job = 0; job < problem->job_count; job++) {
        find_crowd(relaxation, job, total, others);
        for (int i = relaxation->first[job]; i < relaxation->first[job + 1]; i++) {
            gp_choice *choice = relaxation->choices[i];
            /* A simulation may have ruled it out since it was listed. */
            bool fits = problem->contended || isfinite(choice->least_mhz);
            for (int u = 0; u < GP_USES; u++)
                fits &= others[u] + choice->use[u] <= relaxation->limits[u];
            if (!fits ||
                (problem->contended && !gp_rate_choice(relaxation->space, relaxation->search,
                                                       choice, &relaxation->crowds[job])))
                relaxation->choices[i] = NULL;
        }
    }
    relaxation->search->work += 10.0 * relaxation->count;
    compact(relaxation);
}

static bool examine(gp_relaxation *relaxation, gp_choice *choice)
{
    const gp_crowd *crowd = &relaxation->crowds[choice->job];
    const int *first = relaxation->first + choice->job;
    if (choice->examined || gp_search_must_end(relaxation->search->options))
        return false;
    choice->examined = true;
    if (choice->kind == GP_ENVELOPE) {
        gp_examine_envelope(relaxation->space->menus[choice->job].packer,
                            relaxation->choices + first[0], first[1] - first[0], choice->units);
        return true;
    }

    gp_rate_closed_form(relaxation->space, choice);
    if (!gp_rate_choice(relaxation->space, relaxation->search, choice,
                        relaxation->space->problem->contended ? crowd : NULL))
        relaxation->choices[choice->place] = NULL;
    gp_search_count_simulations(relaxation->search,
                                choice->examined_before ? SECOND_LOOK : FIRST_LOOK);
    choice->examined_before = true;
    return true;
}

/* The open choice that would take the place of one just closed, if it is all but as good. */
static gp_choice *stand_in(const gp_relaxation *relaxation, const gp_choice *closed)
{
    gp_choice *best = NULL;
    double most = relaxation->profits[closed->place] - AS_GOOD * relaxation->scale;
    for (int i = relaxation->first[closed->job]; i < relaxation->first[closed->job + 1]; i++)
        if (relaxation->units[i] == closed->units && relaxation->choices[i] &&
            relaxation->profits[i] > most) {
            most = relaxation->profits[i];
            best = relaxation->choices[i];
        }
    return best;
}

bool gp_relaxation_examine_picks(gp_relaxation *relaxation)
{
    bool any = false;
    for (int job = 0; job < relaxation->space->problem->job_count; job++)
        for (gp_choice *choice = relaxation->picks[job].choice;
             choice && examine(relaxation, choice);) {
            any = true;
            choice =
                gp_relaxation_is_open(relaxation, choice) ? NULL : stand_in(relaxation, choice);
        }
    if (any)
        compact(relaxation);
    return any;
}

void gp_relaxation_examine_all(gp_relaxation *relaxation)
{
    gp_relaxation_tighten(relaxation, (gp_pressure){0});
    for (int i = 0; i < relaxation->count; i++)
        if (relaxation->choices[i]->kind != GP_ENVELOPE)
            examine(relaxation, relaxation->choices[i]);
    compact(relaxation);
}

double gp_relaxation_examining_work(const gp_relaxation *relaxation)
{
    int waiting = 0;
    for (int i = 0; i < relaxation->count; i++)
        waiting += !relaxation->choices[i]->examined && relaxation->choices[i]->kind != GP_ENVELOPE;
    return waiting * FIRST_LOOK * relaxation->space->problem->simulated * GP_WORK_SIMULATION;
}

double gp_relaxation_prune(gp_relaxation *relaxation, double cutoff)
{
    double best_closed = -INFINITY;
    gp_knapsack_marginals(&relaxation->knapsack, relaxation->best_with);
    relaxation->search->work += relaxation->count * (relaxation->knapsack.room / 2.0 + 10);
    for (int i = 0; i < relaxation->count; i++) {
        double bound = relaxation->fixed_part + relaxation->best_with[i];
        if (bound > cutoff)
            continue;
        best_closed = bound > best_closed ? bound : best_closed;
        relaxation->choices[i] = NULL;
    }
    compact(relaxation);
    return best_closed;
}
