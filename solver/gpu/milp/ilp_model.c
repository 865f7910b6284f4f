/* Builds the MILP's rows and columns. A binary picks each job's candidate. With unequal clocks,
 * integers count the SMs of each clock that a job holds, and a picked candidate is a convex
 * combination of a few mean clocks. */
#include "solver/gpu/milp/ilp.h"

#include "solver/gpu/milp/patterns.h"

/* Limits the programme's size. Fewer corners only loosen its bound. */
#define MOST_CORNERS 32

typedef struct {
    int job;
    int pick_row, count_row, clock_row, level_row;
    int *tier_rows; /* 0 until a pattern needs one */
} job_rows;

/* Clocks enter as fractions of the SMs' spread, which keeps the rows well scaled. */
static double scaled_clock(const gp_sms_by_clock *by_clock, double mhz)
{
    double slowest = by_clock->mhz[by_clock->count - 1];
    return (mhz - slowest) / (by_clock->mhz[0] - slowest);
}

/* A row held to `limit`, or to zero while the selector is off. */
static int limited_row(const gp_ilp *ilp, bool at_least, bool at_most, double limit)
{
    double side = ilp->selector < 0 ? limit : 0;
    int row = gp_milp_row(ilp->milp, at_least ? side : -INFINITY, at_most ? side : INFINITY);
    if (ilp->selector >= 0)
        gp_milp_add(ilp->milp, row, ilp->selector, -limit);
    return row;
}

/* An outer approximation of a concave score: the corners of tangents, close enough to use a tenth
 * of the gap. */
static int corners_of(const gp_gpu_candidate *candidate, double gap, gp_clock_estimate *corners)
{
    gp_utility utility = candidate->utility;
    double low = candidate->least_mhz, high = candidate->high_mhz;
    double bend = (gp_utility_slope(utility, low) - gp_utility_slope(utility, high)) * (high - low);
    double tolerance = fmax(gap / 10, 1e-7) * fabs(gp_utility_at(utility, low));
    int pieces = bend > 0 ? (int)fmin(ceil(sqrt(bend / (8 * tolerance))), MOST_CORNERS - 1) : 1;
    if (high <= low)
        pieces = 0;
    double step = pieces ? (high - low) / pieces : 0;
    for (int k = 0; k <= pieces; k++) {
        double mhz = k == pieces ? high : low + k * step, score = -INFINITY;
        corners[k] = gp_estimate_at(candidate, mhz);
        for (int side = k ? -1 : 1; side <= (k < pieces) && pieces; side += 2) {
            double touch = mhz + side * step / 2;
            score = fmax(score, gp_utility_at(utility, touch) +
                                    gp_utility_slope(utility, touch) * (mhz - touch));
        }
        corners[k].score = fmax(corners[k].score, score);
    }
    return pieces + 1;
}

static void add_coefficients(const gp_ilp *ilp, job_rows rows, int column, int units,
                             gp_clock_estimate estimate)
{
    const gp_subproblem *subproblem = ilp->relaxation->subproblem;
    double weight = subproblem->problem->jobs[rows.job].weight;
    gp_milp_set_objective(ilp->milp, column, ilp->objective * estimate.score);
    if (rows.level_row >= 0)
        gp_milp_add(ilp->milp, rows.level_row, column, estimate.score / (weight * weight));
    if (ilp->score_row >= 0)
        gp_milp_add(ilp->milp, ilp->score_row, column, estimate.score);
    if (subproblem->by_clock.drop_count)
        gp_milp_add(ilp->milp, rows.clock_row, column,
                    -units * fmax(scaled_clock(&subproblem->by_clock, estimate.mhz), 0));
    for (int u = 0; u < GP_USES; u++)
        if (ilp->use_rows[u] >= 0)
            gp_milp_add(ilp->milp, ilp->use_rows[u], column, estimate.use[u]);
}

static int add_weight(const gp_ilp *ilp, job_rows rows, int spread_row, int units,
                      gp_clock_estimate estimate)
{
    int weight = gp_milp_column(ilp->milp, GP_CONTINUOUS, 0, INFINITY, 0);
    gp_milp_add(ilp->milp, spread_row, weight, 1);
    add_coefficients(ilp, rows, weight, units, estimate);
    return weight;
}

/* The job must hold the SMs of whichever sets have weight. */
static void add_patterns(const gp_ilp *ilp, job_rows rows, int spread_row,
                         const gp_gpu_candidate *candidate, gp_patterns patterns)
{
    const gp_sms_by_clock *by_clock = &ilp->relaxation->subproblem->by_clock;
    for (int p = 0; p < patterns.count; p++) {
        const int *tiers = patterns.tiers + p * candidate->units;
        double mhz = 0;
        for (int s = 0; s < candidate->units; s++)
            mhz += by_clock->mhz[gp_tier_start(by_clock, tiers[s])] / candidate->units;
        int weight =
            add_weight(ilp, rows, spread_row, candidate->units, gp_estimate_at(candidate, mhz));
        for (int s = 0; s < candidate->units; s++) {
            int *row = &rows.tier_rows[tiers[s]];
            if (!*row) {
                *row = gp_milp_row(ilp->milp, 0, INFINITY);
                gp_milp_add(ilp->milp, *row, ilp->held[rows.job] + tiers[s], 1);
            }
            gp_milp_add(ilp->milp, *row, weight, -1);
        }
    }
}

static int add_candidate(const gp_ilp *ilp, job_rows rows, const gp_gpu_candidate *candidate,
                         gp_patterns patterns)
{
    gp_milp *milp = ilp->milp;
    gp_clock_estimate corners[MOST_CORNERS] = {0};
    const gp_clock_estimate *estimates = candidate->closed_form ? corners : candidate->estimates;
    int count = candidate->closed_form
                    ? corners_of(candidate, ilp->relaxation->search->gap, corners)
                    : candidate->estimate_count;
    /* A faster clock that earns nothing need not be asked for. */
    if (candidate->closed_form && estimates[count - 1].score <= estimates->score)
        count = 1;
    int binary = gp_milp_binary(milp, 0);
    gp_milp_name_column(milp, binary, "job%d_units%d_c%d", rows.job, candidate->units, binary);
    gp_milp_add(milp, rows.pick_row, binary, 1);
    gp_milp_add(milp, ilp->units_row, binary, candidate->units);
    if (rows.count_row >= 0)
        gp_milp_add(milp, rows.count_row, binary, -candidate->units);
    if (count == 1 && patterns.count < 0) {
        add_coefficients(ilp, rows, binary, candidate->units, *estimates);
        return binary;
    }
    int spread_row = gp_milp_row(milp, 0, 0);
    gp_milp_add(milp, spread_row, binary, -1);
    add_patterns(ilp, rows, spread_row, candidate, patterns);
    for (int k = 0; k < count && patterns.count < 0; k++)
        add_weight(ilp, rows, spread_row, candidate->units, estimates[k]);
    return binary;
}

static void add_holdings(gp_ilp *ilp, job_rows *rows)
{
    const gp_sms_by_clock *by_clock = &ilp->relaxation->subproblem->by_clock;
    rows->count_row = gp_milp_row(ilp->milp, 0, 0);
    rows->clock_row = gp_milp_row(ilp->milp, 0, INFINITY);
    ilp->held[rows->job] = gp_milp_column_count(ilp->milp);
    for (int tier = 0; tier <= by_clock->drop_count; tier++) {
        int start = gp_tier_start(by_clock, tier);
        int held =
            gp_milp_column(ilp->milp, GP_INTEGER, 0, gp_tier_start(by_clock, tier + 1) - start, 0);
        gp_milp_name_column(ilp->milp, held, "job%d_clock%d_c%d", rows->job, tier, held);
        gp_milp_add(ilp->milp, rows->count_row, held, 1);
        gp_milp_add(ilp->milp, rows->clock_row, held, scaled_clock(by_clock, by_clock->mhz[start]));
        gp_milp_add(ilp->milp, ilp->first_clock_row + tier, held, 1);
    }
}

/* Each setting has a count of replicas, and the fraction of the rate that they carry. */
static void add_replicas(gp_ilp *ilp, job_rows rows)
{
    const gp_subproblem *subproblem = ilp->relaxation->subproblem;
    const gp_problem *problem = subproblem->problem;
    const gp_job_candidates *list = &subproblem->lists[rows.job];
    gp_goal goal = ilp->relaxation->search->goal;
    ilp->replicas[rows.job] = gp_milp_column_count(ilp->milp);
    for (const gp_gpu_candidate *single = list->singles;
         single < list->singles + list->single_count; single++) {
        gp_corunner corunner = {rows.job, single->parts->setting, single->low_mhz, .slowdown = 1};
        bool runs = gp_model_outcome(problem->model, rows.job, GP_ONLY_TYPE, corunner.setting,
                                     corunner.mhz, 1, &corunner.outcome);
        bool exact = !gp_search_must_end(ilp->relaxation->search->options);
        double rate = problem->jobs[rows.job].rate, share = single->share.gain;
        double part = runs ? gp_corunner_capacity(problem->model, &corunner, exact) *
                                 (1 + GP_PRECISION) / rate
                           : 0;
        if (rate / problem->model->solo[rows.job] < goal.level * problem->jobs[rows.job].weight)
            part = 0;
        int fitting = problem->budget / single->units;
        int most = part > 0 ? (int)fmin(ceil(1 / part), fitting) : 0;
        int count = gp_milp_column(ilp->milp, GP_INTEGER, 0, most, 0);
        int carried = gp_milp_column(ilp->milp, GP_CONTINUOUS, 0, 1, 0);
        int capacity_row = gp_milp_row(ilp->milp, -INFINITY, 0);
        gp_milp_name_column(ilp->milp, count, "job%d_replicas%d_c%d", rows.job, single->units,
                            count);
        gp_milp_add(ilp->milp, capacity_row, carried, 1);
        gp_milp_add(ilp->milp, capacity_row, count, -fmin(part, 1));
        gp_milp_add(ilp->milp, rows.pick_row, carried, 1);
        gp_milp_add(ilp->milp, ilp->units_row, count, single->units);
        gp_clock_estimate each = gp_estimate_at(single, corunner.mhz), served = {0};
        each.score = 0;
        if (goal.aim == GP_AIM_THROUGHPUT)
            served.score = problem->jobs[rows.job].weight * share;
        if (goal.aim == GP_AIM_ENERGY && runs)
            served.score = -gp_corunner_power(&corunner) * rate / corunner.outcome.throughput;
        add_coefficients(ilp, rows, count, 0, each);
        add_coefficients(ilp, rows, carried, 0, served);
    }
}

static bool add_job(gp_ctx *ctx, gp_ilp *ilp, int job)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_relaxation *relaxation = ilp->relaxation;
    const gp_sms_by_clock *by_clock = &relaxation->subproblem->by_clock;
    job_rows rows = {.job = job,
                     .pick_row = limited_row(ilp, true, true, 1),
                     .count_row = -1,
                     .clock_row = -1,
                     .level_row = -1,
                     .tier_rows = GP_NEW(&scratch, int, by_clock->drop_count + 1)};
    if (!rows.tier_rows)
        return false;
    gp_milp_name_row(ilp->milp, rows.pick_row, "job%d_r%d", job, rows.pick_row);
    if (ilp->fairness) {
        rows.level_row = gp_milp_row(ilp->milp, 0, INFINITY);
        gp_milp_add(ilp->milp, rows.level_row, ilp->level, -1);
    }
    ilp->replicas[job] = -1;
    if (ilp->counts_replicas && relaxation->subproblem->problem->jobs[job].rate) {
        add_replicas(ilp, rows);
        return true;
    }
    if (by_clock->drop_count)
        add_holdings(ilp, &rows);
    for (int i = relaxation->first[job]; i < relaxation->first[job + 1]; i++) {
        const gp_gpu_candidate *candidate = relaxation->candidates[i];
        gp_patterns patterns = {.count = -1};
        if (ilp->most_patterns && candidate->closed_form &&
            !gp_list_patterns(&scratch, by_clock, candidate,
                              relaxation->fixed_part + relaxation->best_with[i] - ilp->cutoff,
                              ilp->most_patterns, &patterns))
            return false;
        ilp->picked[i] = add_candidate(ilp, rows, candidate, patterns);
    }
    return true;
}

bool gp_ilp_build(gp_ctx *ctx, gp_ilp *ilp)
{
    gp_relaxation *relaxation = ilp->relaxation;
    const gp_problem *problem = relaxation->subproblem->problem;
    const gp_sms_by_clock *by_clock = &relaxation->subproblem->by_clock;
    if (!(ilp->picked = GP_NEW(ctx, int, relaxation->count)) ||
        !(ilp->replicas = GP_NEW(ctx, int, problem->job_count)) ||
        !(ilp->held = GP_NEW(ctx, int, problem->job_count)))
        return false;
    ilp->units_row = limited_row(ilp, false, true, problem->budget);
    for (int u = 0; u < GP_USES; u++)
        ilp->use_rows[u] = isfinite(relaxation->limits[u])
                               ? limited_row(ilp, false, true, relaxation->limits[u])
                               : -1;
    ilp->first_clock_row = gp_milp_row_count(ilp->milp);
    for (int tier = 0; tier <= by_clock->drop_count && by_clock->drop_count; tier++)
        limited_row(ilp, false, true,
                    gp_tier_start(by_clock, tier + 1) - gp_tier_start(by_clock, tier));
    if (ilp->fairness)
        ilp->level = gp_milp_column(ilp->milp, GP_CONTINUOUS, 0, INFINITY, 1);
    for (int job = 0; job < problem->job_count; job++)
        if (!add_job(ctx, ilp, job))
            return false;
    return true;
}
