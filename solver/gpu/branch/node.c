#include "solver/gpu/branch/node.h"

#include <string.h>

#define ROOT_EVALUATIONS 80
#define NODE_EVALUATIONS 25
/* These are fractions of the scale: how far one step aims to lower the bound. */
#define FIRST_REACH 0.02
#define LONGEST_REACH 0.08
#define SHORTEST_REACH 1e-7
#define NEAR_THE_CAP 0.04

gp_tree_node gp_root_node(const gp_relaxation *relaxation)
{
    gp_tree_node root = {
        .choices = relaxation->choices, .count = relaxation->count, .bound = INFINITY};
    for (int r = 0; r < GP_RESOURCE_COUNT; r++)
        root.high.on[r] = INFINITY;
    return root;
}

bool gp_bounder_make(gp_ctx *ctx, gp_space *space, gp_search *search, gp_choice_kind kind,
                     gp_bounder *bounder)
{
    int jobs = space->problem->job_count;
    *bounder = (gp_bounder){.search = search, .settled = -INFINITY};
    if (!gp_relaxation_make(ctx, space, search, kind, &bounder->relaxation))
        return false;
    bounder->descent.size = bounder->relaxation.price_count;
    bounder->descent.ordered = space->ladder.drop_count;
    bounder->descent.metric = bounder->relaxation.metric;
    return gp_level_bundle_prepare(ctx, &bounder->descent) &&
           gp_realiser_make(ctx, space, search, &bounder->realiser) &&
           (bounder->prices = GP_NEW(ctx, double, bounder->descent.size)) &&
           (bounder->best_picks = GP_NEW(ctx, gp_pick, jobs)) &&
           (bounder->plane_picks = GP_NEW(ctx, gp_choice *, GP_PLANES * jobs));
}

static int job_count(const gp_bounder *bounder)
{
    return bounder->search->problem->job_count;
}

/* A plane holds for as long as the picks that gave it are open, whichever node it came from. */
static void drop_stale_planes(gp_bounder *bounder)
{
    for (int p = 0; p < bounder->descent.plane_count; p++) {
        gp_plane *plane = &bounder->descent.planes[p];
        for (int job = 0; job < job_count(bounder) && !plane->wall && isfinite(plane->height);
             job++)
            if (!gp_relaxation_is_open(&bounder->relaxation,
                                       bounder->plane_picks[p * job_count(bounder) + job]))
                gp_plane_drop(plane);
    }
}

static void add_plane(gp_bounder *bounder, double bound)
{
    const gp_relaxation *relaxation = &bounder->relaxation;
    int place = gp_level_bundle_add_plane(&bounder->descent, bounder->prices,
                                          bound / relaxation->scale, relaxation->gradient);
    for (int job = 0; job < job_count(bounder); job++)
        bounder->plane_picks[place * job_count(bounder) + job] = relaxation->picks[job].choice;
}

static bool picks_are_new(gp_bounder *bounder)
{
    uint64_t hash = 0;
    for (int job = 0; job < job_count(bounder); job++) {
        const gp_choice *choice = bounder->relaxation.picks[job].choice;
        const gp_menu *menu = &bounder->relaxation.space->menus[job];
        int number = choice->kind == GP_SINGLE ? choice - menu->singles : menu->splits - choice - 1;
        hash = (hash + (uint64_t)number + 1) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 29;
    }
    uint64_t *slot = &bounder->tried[hash % GP_REMEMBERED_PICKS];
    bool known = *slot == hash;
    *slot = hash;
    return !known;
}

/* Tuning clocks takes a move for each step of each group, so it waits for picks near the cap. */
static bool worth_realising(gp_bounder *bounder, bool lowered_bound)
{
    if (!gp_tunes_groups(bounder->search->problem))
        return picks_are_new(bounder);
    int power = bounder->relaxation.space->ladder.drop_count + GP_USE_POWER;
    double spare = bounder->relaxation.gradient[power];
    return (lowered_bound || !bounder->search->found) && spare > -NEAR_THE_CAP &&
           (spare < NEAR_THE_CAP || bounder->prices[power] < NEAR_THE_CAP);
}

/* Prices each stretch of the ladder at the slope of the pick that would sit there. */
static void guess_prices(gp_bounder *bounder)
{
    const gp_relaxation *relaxation = &bounder->relaxation;
    const gp_ladder *ladder = &relaxation->space->ladder;
    gp_assigner *assigner = &bounder->realiser.assigner;
    double total_mhz = ladder->mhz_before[ladder->count];
    for (int job = 0; job < job_count(bounder); job++) {
        const gp_choice *choice = relaxation->picks[job].choice;
        double slope = gp_worth_slope(choice->worth, total_mhz / ladder->count) / choice->units;
        assigner->claims[job] = (gp_claim){.sms = choice->units, .wanted_mhz = slope};
    }
    gp_assign_deal(assigner);
    for (int i = 0, drop = 0, rank = 0; i < job_count(bounder); i++)
        for (rank += assigner->order[i]->sms;
             drop < ladder->drop_count && ladder->drops[drop] <= rank; drop++)
            bounder->prices[drop] =
                relaxation->tilt + assigner->order[i]->wanted_mhz * total_mhz / relaxation->scale;
    gp_level_bundle_confine(&bounder->descent, bounder->prices);
}

static double evaluate(gp_bounder *bounder)
{
    for (;;) {
        double bound = gp_relaxation_evaluate(&bounder->relaxation, bounder->prices);
        if (isinf(bound) || bound <= gp_search_cutoff(bounder->search) ||
            !gp_relaxation_examine_picks(&bounder->relaxation))
            return bound;
        gp_level_bundle_forget(&bounder->descent);
    }
}

/* The first evaluation, with everything free, gives the scale. */
static double start(gp_bounder *bounder)
{
    gp_relaxation *relaxation = &bounder->relaxation;
    for (int drop = 0; drop < relaxation->space->ladder.drop_count; drop++)
        bounder->prices[drop] = relaxation->tilt;
    double bound = evaluate(bounder);
    bounder->started = true;
    if (isinf(bound) || bounder->search->goal.aim == GP_AIM_ANY_PLAN || bound == 0)
        return bound;
    relaxation->scale = fabs(bound);
    if (bounder->search->goal.aim != GP_AIM_THROUGHPUT || !relaxation->space->ladder.drop_count ||
        isfinite(relaxation->limits[GP_USE_POWER]))
        return bound;
    add_plane(bounder, bound);
    guess_prices(bounder);
    return evaluate(bounder);
}

typedef struct {
    double best;  /* the lowest bound at this node */
    double floor; /* the planes show that the bound will not get down to this */
    double reach;
    double worst_score;
} progress;

/* False once the bound is about as low as prices can make it. */
static bool step(gp_bounder *bounder, progress *so_far)
{
    double scale = bounder->relaxation.scale;
    double target = fmax(gp_search_cutoff(bounder->search), so_far->worst_score);
    double excess = (so_far->best - target) / scale, needed = fmin(excess, FIRST_REACH / 2);
    double aim = bounder->search->goal.aim == GP_AIM_ANY_PLAN ? INFINITY : 1.2 * excess + 2e-4;
    for (;;) {
        so_far->reach =
            fmin(fmin(so_far->reach, aim), 0.6 * (so_far->best - so_far->floor) / scale);
        if (so_far->reach < SHORTEST_REACH ||
            (so_far->floor > target && so_far->reach < 0.1 * needed))
            return false;
        double level = so_far->best / scale - so_far->reach;
        bounder->search->work += 2000 + 100.0 * bounder->descent.size;
        if (gp_level_bundle_step(&bounder->descent, bounder->prices, &level))
            return true;
        so_far->floor = level * scale;
    }
}

static bool settles(gp_bounder *bounder, gp_tree_node *node, const progress *so_far)
{
    if (node->bound < so_far->worst_score)
        return true;
    if (node->bound > gp_search_cutoff(bounder->search))
        return false;
    bounder->settled = fmax(bounder->settled, node->bound);
    return true;
}

static void enter(gp_bounder *bounder, const gp_tree_node *node)
{
    gp_relaxation *relaxation = &bounder->relaxation;
    gp_relaxation_load(relaxation, node->choices, node->count);
    memcpy(relaxation->limits + GP_USE_PRESSURE, node->high.on, sizeof node->high.on);
    memcpy(bounder->prices, node->prices, sizeof(double) * relaxation->price_count);
    gp_relaxation_tighten(relaxation, node->low);
    if (bounder->search->problem->contended)
        gp_level_bundle_forget(&bounder->descent);
    drop_stale_planes(bounder);
}

static void keep_as_best(gp_bounder *bounder, gp_tree_node *node, double bound, progress *so_far)
{
    if (so_far->best - bound > 0.5 * so_far->reach * bounder->relaxation.scale)
        so_far->reach = fmin(2 * so_far->reach, LONGEST_REACH);
    so_far->best = bound;
    node->bound = fmin(node->bound, bound);
    memcpy(node->prices, bounder->prices, sizeof(double) * bounder->relaxation.price_count);
    memcpy(bounder->best_picks, bounder->relaxation.picks, sizeof(gp_pick) * job_count(bounder));
}

static void close_hopeless_choices(gp_bounder *bounder, progress *so_far)
{
    double cutoff = gp_search_cutoff(bounder->search);
    double closed = gp_relaxation_prune(&bounder->relaxation, fmax(cutoff, so_far->worst_score));
    if (closed > so_far->worst_score)
        bounder->settled = fmax(bounder->settled, closed);
    drop_stale_planes(bounder);
    so_far->floor = -INFINITY;
}

bool gp_node_bound(gp_bounder *bounder, gp_tree_node *node)
{
    gp_search *search = bounder->search;
    int evaluations = bounder->started ? NODE_EVALUATIONS : ROOT_EVALUATIONS;
    enter(bounder, node);
    double bound = bounder->started ? evaluate(bounder) : start(bounder);
    progress so_far = {INFINITY, -INFINITY, FIRST_REACH,
                       gp_relaxation_worst_score(&bounder->relaxation)};
    for (; isfinite(bound) && !search->abandoned; bound = evaluate(bounder)) {
        bool lower = bound < so_far.best;
        if (lower)
            keep_as_best(bounder, node, bound, &so_far);
        if (settles(bounder, node, &so_far))
            return false;
        add_plane(bounder, bound);
        bounder->realiser.hope = node->bound;
        if (worth_realising(bounder, lower))
            gp_realise(&bounder->realiser, bounder->relaxation.picks);
        if (settles(bounder, node, &so_far))
            return false;
        if (lower)
            close_hopeless_choices(bounder, &so_far);
        if (--evaluations > 0 && !gp_search_spent(search) && step(bounder, &so_far))
            continue;
        if (!search->found && gp_tunes_groups(search->problem))
            gp_realise(&bounder->realiser, bounder->best_picks);
        return true;
    }
    if (search->abandoned)
        bounder->settled = fmax(bounder->settled, node->bound);
    return false;
}
