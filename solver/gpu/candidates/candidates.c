#include "solver/gpu/candidates/candidates.h"

#include "solver/gpu/candidates/estimates.h"

#include <stdlib.h>

/* As fractions of the top clock. Straight lines this long miss a power curve by under 0.1%. Speed
 * bends less, and under contention it is sampled afresh at every node. */
#define KNOT_SPACING 0.02
#define CONTENDED_KNOT_SPACING 0.06

static bool make_ladder(gp_space *space)
{
    const gp_problem *problem = space->problem;
    int count = problem->names_sms ? problem->sm_count : gp_max(problem->sm_count, problem->budget);
    double *mhz = GP_NEW(space->ctx, double, count);
    if (!mhz)
        return false;
    for (int rank = 0; rank < problem->sm_count; rank++)
        mhz[rank] = fmin(problem->top_mhz[rank], problem->steps[space->step]);
    double mean = gp_mean(mhz, problem->sm_count);
    for (int rank = 0; rank < count && !problem->names_sms; rank++)
        mhz[rank] = mean;
    space->lowest_mhz =
        fmin(mhz[count - 1], gp_tunes_groups(problem) ? problem->steps[0] : INFINITY);
    space->one_clock = space->lowest_mhz == mhz[0];
    return gp_ladder_make(space->ctx, mhz, count, &space->ladder);
}

static void bound_idle_power(gp_space *space)
{
    const gp_problem *problem = space->problem;
    double card_mhz = gp_ladder_mean(&space->ladder, 0, problem->sm_count), slope = INFINITY;
    space->idle_w = problem->counts_power ? gp_idle_power(problem->device, card_mhz) : 0;
    if (!gp_tunes_groups(problem))
        return;
    for (int step = 0; step < problem->step_count; step++)
        space->idle_w = fmin(space->idle_w,
                             gp_idle_power(problem->device, fmin(problem->steps[step], card_mhz)));
    for (int step = 0; step < problem->step_count; step++) {
        double mhz = fmin(problem->steps[step], card_mhz);
        if (mhz > space->lowest_mhz)
            slope = fmin(slope, (gp_idle_power(problem->device, mhz) - space->idle_w) /
                                    (mhz - space->lowest_mhz));
    }
    space->idle_slope = isfinite(slope) ? slope / problem->sm_count : 0;
}

static int sort_distinct(double *values, int count)
{
    int kept = 0;
    qsort(values, count, sizeof *values, gp_compare_doubles);
    for (int i = 0; i < count; i++)
        if (kept == 0 || values[i] > values[kept - 1])
            values[kept++] = values[i];
    return kept;
}

static bool make_power_hull(gp_space *space)
{
    const gp_problem *problem = space->problem;
    int count = 0, most = problem->sm_count + problem->step_count;
    double *mhz = space->hull_mhz = GP_NEW(space->ctx, double, most);
    double *scale = space->hull_scale = GP_NEW(space->ctx, double, most);
    if (!mhz || !scale)
        return false;
    for (int rank = 0; rank < problem->sm_count; rank++)
        mhz[count++] = space->ladder.mhz[rank];
    for (int step = 0; step < problem->step_count - 1 && gp_tunes_groups(problem); step++)
        mhz[count++] = problem->steps[step];
    count = sort_distinct(mhz, count);
    int top = 0;
    for (int i = 0; i < count; i++) {
        double next = gp_power_scale(&problem->model->power[GP_ONLY_TYPE], mhz[i]);
        while (top >= 2 && (scale[top - 1] - scale[top - 2]) * (mhz[i] - mhz[top - 1]) >=
                               (next - scale[top - 1]) * (mhz[top - 1] - mhz[top - 2]))
            top--;
        mhz[top] = mhz[i];
        scale[top++] = next;
    }
    space->hull_count = top;
    return true;
}

double gp_space_least_mix(const gp_space *space, double mhz)
{
    if (space->hull_count < 2)
        return 1;
    int below = 0;
    for (int span = space->hull_count - 1; span > 1; span -= span / 2)
        below += space->hull_mhz[below + span / 2] <= mhz ? span / 2 : 0;
    const double *at = space->hull_mhz + below, *scale = space->hull_scale + below;
    return (scale[0] + (scale[1] - scale[0]) * (mhz - at[0]) / (at[1] - at[0])) /
           gp_power_scale(&space->problem->model->power[GP_ONLY_TYPE], mhz);
}

/* A curve can turn sharply at a measured clock, and power at a step, so those are knots too. */
static bool list_knots(gp_space *space, int job)
{
    const gp_problem *problem = space->problem;
    const gp_profile *profile = problem->jobs[job].profiles[GP_ONLY_TYPE];
    double top = space->ladder.mhz[0], low = space->lowest_mhz;
    double spacing =
        problem->contended && !problem->counts_power ? CONTENDED_KNOT_SPACING : KNOT_SPACING;
    int even = (int)ceil((top - low) / (spacing * top)), count = 0;
    int steps =
        gp_tunes_groups(problem) && problem->step_count <= even ? problem->step_count - 1 : 0;
    double *knots = GP_NEW(space->ctx, double, even + steps + profile->point_count);
    if (!knots)
        return false;
    for (int i = 1; i < even; i++)
        knots[count++] = low + (top - low) * i / even;
    for (int step = 0; step < steps; step++)
        knots[count++] = problem->steps[step];
    for (int i = 0; i < profile->point_count; i++)
        if (profile->points[i].mhz > low && profile->points[i].mhz < top)
            knots[count++] = profile->points[i].mhz;
    space->menus[job].knots = knots;
    space->menus[job].knot_count = sort_distinct(knots, count);
    return true;
}

void gp_choice_set_range(const gp_space *space, gp_choice *choice)
{
    const gp_ladder *ladder = &space->ladder;
    choice->high_mhz = gp_ladder_mean(ladder, 0, choice->units);
    choice->low_mhz = gp_tunes_groups(space->problem)
                          ? space->lowest_mhz
                          : gp_ladder_mean(ladder, ladder->count - choice->units, choice->units);
}

bool gp_choice_finish(gp_space *space, gp_choice *choice)
{
    for (int p = 0; p < choice->part_count; p++) {
        choice->units += choice->parts[p].replicas * choice->parts[p].setting.size.units;
        choice->replicas += choice->parts[p].replicas;
    }
    choice->examined = !space->problem->jobs[choice->job].p99_ms;
    gp_choice_set_range(space, choice);
    if (gp_rate_closed_form(space, choice))
        return true;
    int samples = space->one_clock ? 1 : space->menus[choice->job].knot_count + 2;
    return (choice->samples = GP_NEW(space->ctx, gp_clock_estimate, samples));
}

static bool list_singles(gp_space *space, int job)
{
    GP_SCRATCH(scratch, space->ctx->error);
    gp_menu *menu = &space->menus[job];
    gp_setting *settings;
    int count, largest = space->problem->budget - (space->problem->job_count - 1);
    if (!gp_model_settings(&scratch, space->problem->model, job, GP_ONLY_TYPE, &settings, &count))
        return false;
    while (count > 0 && settings[count - 1].size.units > largest)
        count--;
    gp_part *parts = GP_NEW(space->ctx, gp_part, count);
    if (!parts || !(menu->singles = GP_NEW(space->ctx, gp_choice, count)))
        return false;
    for (int i = 0; i < count; i++) {
        parts[i] = (gp_part){settings[i], 1};
        menu->singles[i] = (gp_choice){.job = job, .parts = &parts[i], .part_count = 1};
        if (!gp_choice_finish(space, &menu->singles[i]))
            return false;
    }
    menu->single_count = count;
    return true;
}

bool gp_space_make(gp_ctx *ctx, const gp_problem *problem, int step, gp_space *space)
{
    *space = (gp_space){.ctx = ctx, .problem = problem, .step = step};
    if (!(space->menus = GP_NEW(ctx, gp_menu, problem->job_count)) || !make_ladder(space) ||
        (problem->counts_power && !space->one_clock && !make_power_hull(space)))
        return false;
    bound_idle_power(space);
    for (int job = 0; job < problem->job_count; job++)
        if ((!space->one_clock && !list_knots(space, job)) || !list_singles(space, job))
            return false;
    return true;
}
