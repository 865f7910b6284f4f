#include "solver/gpu/branch/node.h"

/* Below this, what a pressure's range leaves unsaid is not worth a branch. */
#define SMALLEST_EFFECT 2e-4

static int job_count(const gp_bounder *bounder)
{
    return bounder->search->problem->job_count;
}

/* The mean slowdown that the picks' ratings miss, were this pressure at `total`. */
static double unrated_slowdown(const gp_bounder *bounder, int resource, double total)
{
    const gp_relaxation *relaxation = &bounder->relaxation;
    double missed = 0;
    for (int job = 0; job < job_count(bounder); job++) {
        gp_pick pick = bounder->best_picks[job];
        gp_crowd crowd = relaxation->crowds[job];
        gp_model_sample rated, real;
        if (!pick.choice->part_count)
            continue;
        /* An envelope's rating knows of one replica at a time. */
        gp_part first = {pick.choice->parts->setting, 1};
        gp_choice replica = {.job = job, .parts = &first, .part_count = 1};
        const gp_choice *choice = pick.choice->kind == GP_ENVELOPE ? &replica : pick.choice;
        if (!gp_read_choice(relaxation->space, (gp_goal){0}, choice, pick.mhz, &crowd, &rated))
            continue;
        crowd.total.on[resource] = total;
        gp_read_choice(relaxation->space, (gp_goal){0}, choice, pick.mhz, &crowd, &real);
        missed += 1 - rated.slowdown / real.slowdown;
    }
    return missed / job_count(bounder);
}

static bool branch_on_pressure(const gp_bounder *bounder, const gp_tree_node *node,
                               gp_branch *branch)
{
    const gp_relaxation *relaxation = &bounder->relaxation;
    double largest = fmax(SMALLEST_EFFECT, bounder->search->gap / 4);
    for (int r = 0; r < GP_RESOURCE_COUNT; r++) {
        double total = 0;
        for (int job = 0; job < job_count(bounder); job++) {
            gp_pick pick = bounder->best_picks[job];
            total += gp_rating_at(pick.choice, pick.mhz).use[GP_USE_PRESSURE + r];
        }
        double low = fmax(node->low.on[r], relaxation->crowds[0].others.on[r]);
        double high = fmin(total, node->high.on[r]);
        double effect = high > low ? unrated_slowdown(bounder, r, high) : 0;
        if (effect > largest) {
            largest = effect;
            *branch = (gp_branch){r, (low + high) / 2, .job = -1, .upper_first = true};
        }
    }
    return branch->resource >= 0;
}

/* The planes' weights mix their picks into the best fractional answer. Gives how much the job's
 * picks differ in that mix, and their mean place. */
static double disagreement(const gp_bounder *bounder, int job, double *mean_place)
{
    const gp_level_bundle *descent = &bounder->descent;
    double weights = 0, places = 0, units = 0, spread = 0;
    for (int p = 0; p < descent->plane_count; p++) {
        if (descent->planes[p].weight <= 0)
            continue;
        const gp_choice *choice = bounder->plane_picks[p * job_count(bounder) + job];
        weights += descent->planes[p].weight;
        places += descent->planes[p].weight * choice->place;
        units += descent->planes[p].weight * choice->units;
    }
    for (int p = 0; p < descent->plane_count; p++) {
        if (descent->planes[p].weight <= 0)
            continue;
        const gp_choice *choice = bounder->plane_picks[p * job_count(bounder) + job];
        spread +=
            descent->planes[p].weight / weights *
            (fabs(choice->units - units / weights) + fabs(choice->place - places / weights) / 8);
    }
    *mean_place = weights > 0 ? places / weights : 0;
    return spread;
}

static bool branch_on_disagreement(const gp_bounder *bounder, gp_branch *branch)
{
    double most = 1e-4;
    for (int job = 0; job < job_count(bounder); job++) {
        double mean_place, spread = disagreement(bounder, job, &mean_place);
        if (spread > most) {
            most = spread;
            branch->job = job;
            branch->place = (int)mean_place + 1;
        }
    }
    return branch->job >= 0;
}

/* Cuts beside the pick, on the side with more choices. */
static bool branch_on_widest(const gp_bounder *bounder, gp_branch *branch)
{
    const int *first = bounder->relaxation.first;
    for (int job = 0, most = 1; job < job_count(bounder); job++) {
        if (first[job + 1] - first[job] > most) {
            most = first[job + 1] - first[job];
            branch->job = job;
        }
    }
    if (branch->job < 0)
        return false;
    const gp_choice *pick = bounder->best_picks[branch->job].choice;
    int low = first[branch->job], high = first[branch->job + 1];
    int place = gp_relaxation_is_open(&bounder->relaxation, pick) ? pick->place : (low + high) / 2;
    branch->place = place - low >= high - 1 - place ? place : place + 1;
    return true;
}

bool gp_node_branch(gp_bounder *bounder, const gp_tree_node *node, gp_branch *branch)
{
    const gp_relaxation *relaxation = &bounder->relaxation;
    *branch = (gp_branch){.resource = -1, .job = -1};
    /* A leaf's pressure is still open if its clocks or its bundles are. */
    bool settled = relaxation->count <= job_count(bounder) && relaxation->space->one_clock;
    for (int i = 0; settled && i < relaxation->count; i++)
        settled = relaxation->choices[i]->kind != GP_ENVELOPE;
    if (bounder->search->problem->contended && !settled &&
        branch_on_pressure(bounder, node, branch))
        return true;
    if (!branch_on_disagreement(bounder, branch) && !branch_on_widest(bounder, branch))
        return false;
    branch->upper_first = bounder->best_picks[branch->job].choice->place >= branch->place;
    return true;
}
