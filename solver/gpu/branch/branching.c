/* The branching rules, in order: spatial branching on a resource's total pressure, the job whose
 * picks are most fractional, and the job with the most open candidates. */
#include "solver/gpu/branch/node.h"

/* A range of pressure that hides less slowdown than this, a fifth of the default gap, is not
 * divided. */
#define SMALLEST_EFFECT 2e-4

static int job_count(const gp_bounder *bounder)
{
    return bounder->search->problem->job_count;
}

/* The mean slowdown that the picks' estimates miss, were this pressure at `total`. */
static double missed_slowdown(const gp_bounder *bounder, int resource, double total)
{
    const gp_relaxation *relaxation = &bounder->relaxation;
    double missed = 0;
    for (int job = 0; job < job_count(bounder); job++) {
        gp_pick pick = bounder->best_picks[job];
        gp_pressure_bound pressure_bound = relaxation->pressure_bounds[job];
        gp_model_sample assumed, real;
        if (!pick.candidate->part_count)
            continue;
        /* An envelope is estimated one replica at a time. */
        gp_part first = {pick.candidate->parts->setting, 1};
        gp_gpu_candidate replica = {.job = job, .parts = &first, .part_count = 1};
        const gp_gpu_candidate *candidate =
            pick.candidate->kind == GP_ENVELOPE ? &replica : pick.candidate;
        if (!gp_sample_candidate(relaxation->subproblem, (gp_goal){0}, candidate, pick.mhz,
                                 &pressure_bound, &assumed))
            continue;
        pressure_bound.total.on[resource] = total;
        gp_sample_candidate(relaxation->subproblem, (gp_goal){0}, candidate, pick.mhz,
                            &pressure_bound, &real);
        missed += 1 - assumed.slowdown / real.slowdown;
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
            total += gp_estimate_at(pick.candidate, pick.mhz).use[GP_USE_PRESSURE + r];
        }
        double low = fmax(node->low.on[r], relaxation->pressure_bounds[0].others.on[r]);
        double high = fmin(total, node->high.on[r]);
        double effect = high > low ? missed_slowdown(bounder, r, high) : 0;
        if (effect > largest) {
            largest = effect;
            *branch = (gp_branch){r, (low + high) / 2, .job = -1, .upper_first = true};
        }
    }
    return branch->resource >= 0;
}

/* The cuts' multipliers combine their picks into a fractional solution. Gives the mean absolute
 * deviation of the job's picks in it, mostly by size, and their mean place. */
static double fractionality(const gp_bounder *bounder, int job, double *mean_place)
{
    const gp_level_bundle *dual = &bounder->dual;
    double weights = 0, places = 0, units = 0, spread = 0;
    for (int p = 0; p < dual->cut_count; p++) {
        if (dual->cuts[p].weight <= 0)
            continue;
        const gp_gpu_candidate *candidate = bounder->cut_picks[p * job_count(bounder) + job];
        weights += dual->cuts[p].weight;
        places += dual->cuts[p].weight * candidate->place;
        units += dual->cuts[p].weight * candidate->units;
    }
    for (int p = 0; p < dual->cut_count; p++) {
        if (dual->cuts[p].weight <= 0)
            continue;
        const gp_gpu_candidate *candidate = bounder->cut_picks[p * job_count(bounder) + job];
        spread += dual->cuts[p].weight / weights *
                  (fabs(candidate->units - units / weights) +
                   fabs(candidate->place - places / weights) / 8);
    }
    *mean_place = weights > 0 ? places / weights : 0;
    return spread;
}

static bool branch_on_most_fractional(const gp_bounder *bounder, gp_branch *branch)
{
    double most = 1e-4;
    for (int job = 0; job < job_count(bounder); job++) {
        double mean_place, spread = fractionality(bounder, job, &mean_place);
        if (spread > most) {
            most = spread;
            branch->job = job;
            branch->place = (int)mean_place + 1;
        }
    }
    return branch->job >= 0;
}

/* Divides beside the pick, on the side with more candidates. */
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
    const gp_gpu_candidate *pick = bounder->best_picks[branch->job].candidate;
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
    bool fixed = relaxation->count <= job_count(bounder) && relaxation->subproblem->one_clock;
    for (int i = 0; fixed && i < relaxation->count; i++)
        fixed = relaxation->candidates[i]->kind != GP_ENVELOPE;
    if (bounder->search->problem->contended && !fixed && branch_on_pressure(bounder, node, branch))
        return true;
    if (!branch_on_most_fractional(bounder, branch) && !branch_on_widest(bounder, branch))
        return false;
    branch->upper_first = bounder->best_picks[branch->job].candidate->place >= branch->place;
    return true;
}
