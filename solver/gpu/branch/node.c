#include "solver/gpu/branch/node.h"

#include <string.h>

/* These constants and those in step() are heuristic. They set how fast a bound falls, never whether
 * it holds. A child starts from its parent's prices, so it needs fewer evaluations than the
 * root. */
#define ROOT_EVALUATIONS 80
#define NODE_EVALUATIONS 25
/* These are fractions of the scale: how far one step aims to lower the bound. */
#define FIRST_DECREASE 0.02
#define LARGEST_DECREASE 0.08
#define SMALLEST_DECREASE 1e-7
/* As a fraction of the cap, and as a scaled price of power. */
#define NEAR_THE_CAP 0.04

gp_tree_node gp_root_node(const gp_relaxation *relaxation)
{
    gp_tree_node root = {
        .candidates = relaxation->candidates, .count = relaxation->count, .bound = INFINITY};
    for (int r = 0; r < GP_RESOURCE_COUNT; r++)
        root.high.on[r] = INFINITY;
    return root;
}

bool gp_bounder_make(gp_ctx *ctx, gp_subproblem *subproblem, gp_search *search,
                     gp_candidate_kind kind, gp_bounder *bounder)
{
    int jobs = subproblem->problem->job_count;
    *bounder = (gp_bounder){.search = search, .pruned_bound = -INFINITY};
    if (!gp_relaxation_make(ctx, subproblem, search, kind, &bounder->relaxation))
        return false;
    bounder->dual.size = bounder->relaxation.price_count;
    bounder->dual.ordered = subproblem->by_clock.drop_count;
    bounder->dual.metric = bounder->relaxation.metric;
    return gp_level_bundle_prepare(ctx, &bounder->dual) &&
           gp_recovery_make(ctx, subproblem, search, &bounder->recovery) &&
           (bounder->prices = GP_NEW(ctx, double, bounder->dual.size)) &&
           (bounder->best_picks = GP_NEW(ctx, gp_pick, jobs)) &&
           (bounder->cut_picks = GP_NEW(ctx, gp_gpu_candidate *, GP_MOST_CUTS * jobs));
}

static int job_count(const gp_bounder *bounder)
{
    return bounder->search->problem->job_count;
}

/* A cut holds for as long as the picks that gave it are open, whichever node it came from. */
static void drop_stale_cuts(gp_bounder *bounder)
{
    for (int p = 0; p < bounder->dual.cut_count; p++) {
        gp_bundle_cut *cut = &bounder->dual.cuts[p];
        for (int job = 0; job < job_count(bounder) && !cut->feasibility && isfinite(cut->height);
             job++)
            if (!gp_relaxation_is_open(&bounder->relaxation,
                                       bounder->cut_picks[p * job_count(bounder) + job]))
                gp_drop_cut(cut);
    }
}

static void add_cut(gp_bounder *bounder, double bound)
{
    const gp_relaxation *relaxation = &bounder->relaxation;
    int place = gp_level_bundle_add_cut(&bounder->dual, bounder->prices, bound / relaxation->scale,
                                        relaxation->gradient);
    for (int job = 0; job < job_count(bounder); job++)
        bounder->cut_picks[place * job_count(bounder) + job] = relaxation->picks[job].candidate;
}

static bool picks_are_new(gp_bounder *bounder)
{
    uint64_t hash = 0;
    for (int job = 0; job < job_count(bounder); job++) {
        const gp_gpu_candidate *candidate = bounder->relaxation.picks[job].candidate;
        const gp_job_candidates *list = &bounder->relaxation.subproblem->lists[job];
        int number =
            candidate->kind == GP_SINGLE ? candidate - list->singles : list->splits - candidate - 1;
        hash = (hash + (uint64_t)number + 1) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 29;
    }
    uint64_t *slot = &bounder->tried[hash % GP_REMEMBERED_PICKS];
    bool known = *slot == hash;
    *slot = hash;
    return !known;
}

/* Tuning clocks takes a move for each step of each group, so it waits for picks near the cap. */
static bool should_recover(gp_bounder *bounder, bool lowered_bound)
{
    if (!gp_tunes_groups(bounder->search->problem))
        return picks_are_new(bounder);
    int power = bounder->relaxation.subproblem->by_clock.drop_count + GP_USE_POWER;
    double spare = bounder->relaxation.gradient[power];
    return (lowered_bound || !bounder->search->found) && spare > -NEAR_THE_CAP &&
           (spare < NEAR_THE_CAP || bounder->prices[power] < NEAR_THE_CAP);
}

/* A warm start: prices each run of ranks at the marginal utility of the pick that would hold it. */
static void warm_start_prices(gp_bounder *bounder)
{
    const gp_relaxation *relaxation = &bounder->relaxation;
    const gp_sms_by_clock *by_clock = &relaxation->subproblem->by_clock;
    gp_assigner *assigner = &bounder->recovery.assigner;
    double total_mhz = by_clock->mhz_before[by_clock->count];
    for (int job = 0; job < job_count(bounder); job++) {
        const gp_gpu_candidate *candidate = relaxation->picks[job].candidate;
        double slope =
            gp_utility_slope(candidate->utility, total_mhz / by_clock->count) / candidate->units;
        assigner->requests[job] = (gp_sm_request){.sms = candidate->units, .wanted_mhz = slope};
    }
    gp_assign_windows(assigner);
    for (int i = 0, drop = 0, rank = 0; i < job_count(bounder); i++) {
        rank += assigner->order[i]->sms;
        for (; drop < by_clock->drop_count && by_clock->drops[drop] <= rank; drop++)
            bounder->prices[drop] = relaxation->slope_offset +
                                    assigner->order[i]->wanted_mhz * total_mhz / relaxation->scale;
    }
    gp_level_bundle_project(&bounder->dual, bounder->prices);
}

static double evaluate(gp_bounder *bounder)
{
    for (;;) {
        double bound = gp_relaxation_evaluate(&bounder->relaxation, bounder->prices);
        if (isinf(bound) || bound <= gp_search_cutoff(bounder->search) ||
            !gp_relaxation_check_picks(&bounder->relaxation))
            return bound;
        gp_level_bundle_clear(&bounder->dual);
    }
}

/* The first evaluation, at zero prices, gives the scale. */
static double start(gp_bounder *bounder)
{
    gp_relaxation *relaxation = &bounder->relaxation;
    for (int drop = 0; drop < relaxation->subproblem->by_clock.drop_count; drop++)
        bounder->prices[drop] = relaxation->slope_offset;
    double bound = evaluate(bounder);
    bounder->started = true;
    if (isinf(bound) || bounder->search->goal.aim == GP_AIM_ANY_PLAN || bound == 0)
        return bound;
    relaxation->scale = fabs(bound);
    if (bounder->search->goal.aim != GP_AIM_THROUGHPUT ||
        !relaxation->subproblem->by_clock.drop_count || isfinite(relaxation->limits[GP_USE_POWER]))
        return bound;
    add_cut(bounder, bound);
    warm_start_prices(bounder);
    return evaluate(bounder);
}

typedef struct {
    double best;  /* the lowest bound at this node */
    double floor; /* the cuts show that the bound will not get down to this */
    double decrease;
    double worst_score;
} progress;

/* False once the bound is about as low as prices can make it. */
static bool step(gp_bounder *bounder, progress *so_far)
{
    double scale = bounder->relaxation.scale;
    double target = fmax(gp_search_cutoff(bounder->search), so_far->worst_score);
    double excess = (so_far->best - target) / scale, needed = fmin(excess, FIRST_DECREASE / 2);
    double aim = bounder->search->goal.aim == GP_AIM_ANY_PLAN ? INFINITY : 1.2 * excess + 2e-4;
    for (;;) {
        so_far->decrease =
            fmin(fmin(so_far->decrease, aim), 0.6 * (so_far->best - so_far->floor) / scale);
        if (so_far->decrease < SMALLEST_DECREASE ||
            (so_far->floor > target && so_far->decrease < 0.1 * needed))
            return false;
        double level = so_far->best / scale - so_far->decrease;
        bounder->search->work += 2000 + 100.0 * bounder->dual.size;
        if (gp_level_bundle_step(&bounder->dual, bounder->prices, &level))
            return true;
        so_far->floor = level * scale;
    }
}

static bool prune_node(gp_bounder *bounder, gp_tree_node *node, const progress *so_far)
{
    if (node->bound < so_far->worst_score)
        return true;
    if (node->bound > gp_search_cutoff(bounder->search))
        return false;
    bounder->pruned_bound = fmax(bounder->pruned_bound, node->bound);
    return true;
}

static void enter(gp_bounder *bounder, const gp_tree_node *node)
{
    gp_relaxation *relaxation = &bounder->relaxation;
    gp_relaxation_load(relaxation, node->candidates, node->count);
    memcpy(relaxation->limits + GP_USE_PRESSURE, node->high.on, sizeof node->high.on);
    memcpy(bounder->prices, node->prices, sizeof(double) * relaxation->price_count);
    gp_relaxation_tighten(relaxation, node->low);
    if (bounder->search->problem->contended)
        gp_level_bundle_clear(&bounder->dual);
    drop_stale_cuts(bounder);
}

static void keep_as_best(gp_bounder *bounder, gp_tree_node *node, double bound, progress *so_far)
{
    if (so_far->best - bound > 0.5 * so_far->decrease * bounder->relaxation.scale)
        so_far->decrease = fmin(2 * so_far->decrease, LARGEST_DECREASE);
    so_far->best = bound;
    node->bound = fmin(node->bound, bound);
    memcpy(node->prices, bounder->prices, sizeof(double) * bounder->relaxation.price_count);
    memcpy(bounder->best_picks, bounder->relaxation.picks, sizeof(gp_pick) * job_count(bounder));
}

static void fix_by_reduced_cost(gp_bounder *bounder, progress *so_far)
{
    double cutoff = gp_search_cutoff(bounder->search);
    double closed = gp_relaxation_prune(&bounder->relaxation, fmax(cutoff, so_far->worst_score));
    if (closed > so_far->worst_score)
        bounder->pruned_bound = fmax(bounder->pruned_bound, closed);
    drop_stale_cuts(bounder);
    so_far->floor = -INFINITY;
}

bool gp_node_bound(gp_bounder *bounder, gp_tree_node *node)
{
    gp_search *search = bounder->search;
    int evaluations = bounder->started ? NODE_EVALUATIONS : ROOT_EVALUATIONS;
    enter(bounder, node);
    double bound = bounder->started ? evaluate(bounder) : start(bounder);
    progress so_far = {INFINITY, -INFINITY, FIRST_DECREASE,
                       gp_relaxation_worst_score(&bounder->relaxation)};
    for (; isfinite(bound) && !search->interrupted; bound = evaluate(bounder)) {
        bool lower = bound < so_far.best;
        if (lower)
            keep_as_best(bounder, node, bound, &so_far);
        if (prune_node(bounder, node, &so_far))
            return false;
        add_cut(bounder, bound);
        bounder->recovery.bound = node->bound;
        if (should_recover(bounder, lower))
            gp_recover(&bounder->recovery, bounder->relaxation.picks);
        if (prune_node(bounder, node, &so_far))
            return false;
        if (lower)
            fix_by_reduced_cost(bounder, &so_far);
        if (--evaluations > 0 && !gp_search_spent(search) && step(bounder, &so_far))
            continue;
        if (!search->found && gp_tunes_groups(search->problem))
            gp_recover(&bounder->recovery, bounder->best_picks);
        return true;
    }
    if (search->interrupted)
        bounder->pruned_bound = fmax(bounder->pruned_bound, node->bound);
    return false;
}
