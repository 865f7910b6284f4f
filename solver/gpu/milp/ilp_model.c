/* A binary picks each job's choice. With unequal clocks, SMs of one clock are pooled and counted
 * out to the jobs, and a picked choice spreads its weight over a few mean clocks. */
#include "solver/gpu/milp/ilp.h"

#include "solver/gpu/milp/patterns.h"

#define MOST_CORNERS 32

typedef struct {
    int job;
    int pick_row, count_row, clock_row, level_row;
    int *tier_rows; /* 0 until a pattern needs one */
} job_rows;

/* Clocks enter as fractions of the ladder's spread, which keeps the rows well scaled. */
static double height(const gp_ladder *ladder, double mhz)
{
    double slowest = ladder->mhz[ladder->count - 1];
    return (mhz - slowest) / (ladder->mhz[0] - slowest);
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

/* The corners of tangents to a concave score, close enough to use a small part of the gap. */
static int corners_of(const gp_choice *choice, double gap, gp_clock_estimate *corners)
{
    gp_worth worth = choice->worth;
    double low = choice->least_mhz, high = choice->high_mhz;
    double bend = (gp_worth_slope(worth, low) - gp_worth_slope(worth, high)) * (high - low);
    double tolerance = fmax(gap / 10, 1e-7) * fabs(gp_worth_at(worth, low));
    int pieces = bend > 0 ? (int)fmin(ceil(sqrt(bend / (8 * tolerance))), MOST_CORNERS - 1) : 1;
    if (high <= low)
        pieces = 0;
    double step = pieces ? (high - low) / pieces : 0;
    for (int k = 0; k <= pieces; k++) {
        double mhz = k == pieces ? high : low + k * step, score = -INFINITY;
        corners[k] = gp_rating_at(choice, mhz);
        for (int side = k ? -1 : 1; side <= (k < pieces) && pieces; side += 2) {
            double touch = mhz + side * step / 2;
            score = fmax(score,
                         gp_worth_at(worth, touch) + gp_worth_slope(worth, touch) * (mhz - touch));
        }
        corners[k].score = fmax(corners[k].score, score);
    }
    return pieces + 1;
}

static void count_sample(const gp_ilp *ilp, job_rows rows, int column, int units,
                         gp_clock_estimate sample)
{
    const gp_space *space = ilp->relaxation->space;
    double weight = space->problem->jobs[rows.job].weight;
    gp_milp_set_objective(ilp->milp, column, ilp->objective * sample.score);
    if (rows.level_row >= 0)
        gp_milp_add(ilp->milp, rows.level_row, column, sample.score / (weight * weight));
    if (ilp->score_row >= 0)
        gp_milp_add(ilp->milp, ilp->score_row, column, sample.score);
    if (space->ladder.drop_count)
        gp_milp_add(ilp->milp, rows.clock_row, column,
                    -units * fmax(height(&space->ladder, sample.mhz), 0));
    for (int u = 0; u < GP_USES; u++)
        if (ilp->use_rows[u] >= 0)
            gp_milp_add(ilp->milp, ilp->use_rows[u], column, sample.use[u]);
}

static int add_weight(const gp_ilp *ilp, job_rows rows, int spread_row, int units,
                      gp_clock_estimate sample)
{
    int weight = gp_milp_column(ilp->milp, GP_CONTINUOUS, 0, INFINITY, 0);
    gp_milp_add(ilp->milp, spread_row, weight, 1);
    count_sample(ilp, rows, weight, units, sample);
    return weight;
}

/* The job must hold the SMs of whichever sets have weight. */
static void add_patterns(const gp_ilp *ilp, job_rows rows, int spread_row, const gp_choice *choice,
                         gp_patterns patterns)
{
    const gp_ladder *ladder = &ilp->relaxation->space->ladder;
    for (int p = 0; p < patterns.count; p++) {
        const int *tiers = patterns.tiers + p * choice->units;
        double mhz = 0;
        for (int s = 0; s < choice->units; s++)
            mhz += ladder->mhz[gp_tier_start(ladder, tiers[s])] / choice->units;
        int weight = add_weight(ilp, rows, spread_row, choice->units, gp_rating_at(choice, mhz));
        for (int s = 0; s < choice->units; s++) {
            int *row = &rows.tier_rows[tiers[s]];
            if (!*row) {
                *row = gp_milp_row(ilp->milp, 0, INFINITY);
                gp_milp_add(ilp->milp, *row, ilp->held[rows.job] + tiers[s], 1);
            }
            gp_milp_add(ilp->milp, *row, weight, -1);
        }
    }
}

static int add_choice(const gp_ilp *ilp, job_rows rows, const gp_choice *choice,
                      gp_patterns patterns)
{
    gp_milp *milp = ilp->milp;
    gp_clock_estimate corners[MOST_CORNERS] = {0};
    const gp_clock_estimate *samples = choice->closed ? corners : choice->samples;
    int count = choice->closed ? corners_of(choice, ilp->relaxation->search->gap, corners)
                               : choice->sample_count;
    /* A faster clock that earns nothing need not be asked for. */
    if (choice->closed && samples[count - 1].score <= samples->score)
        count = 1;
    int binary = gp_milp_binary(milp, 0);
    gp_milp_name_column(milp, binary, "job%d_units%d_c%d", rows.job, choice->units, binary);
    gp_milp_add(milp, rows.pick_row, binary, 1);
    gp_milp_add(milp, ilp->units_row, binary, choice->units);
    if (rows.count_row >= 0)
        gp_milp_add(milp, rows.count_row, binary, -choice->units);
    if (count == 1 && patterns.count < 0) {
        count_sample(ilp, rows, binary, choice->units, *samples);
        return binary;
    }
    int spread_row = gp_milp_row(milp, 0, 0);
    gp_milp_add(milp, spread_row, binary, -1);
    add_patterns(ilp, rows, spread_row, choice, patterns);
    for (int k = 0; k < count && patterns.count < 0; k++)
        add_weight(ilp, rows, spread_row, choice->units, samples[k]);
    return binary;
}

static void add_holdings(gp_ilp *ilp, job_rows *rows)
{
    const gp_ladder *ladder = &ilp->relaxation->space->ladder;
    rows->count_row = gp_milp_row(ilp->milp, 0, 0);
    rows->clock_row = gp_milp_row(ilp->milp, 0, INFINITY);
    ilp->held[rows->job] = gp_milp_column_count(ilp->milp);
    for (int tier = 0; tier <= ladder->drop_count; tier++) {
        int start = gp_tier_start(ladder, tier);
        int held =
            gp_milp_column(ilp->milp, GP_INTEGER, 0, gp_tier_start(ladder, tier + 1) - start, 0);
        gp_milp_name_column(ilp->milp, held, "job%d_clock%d_c%d", rows->job, tier, held);
        gp_milp_add(ilp->milp, rows->count_row, held, 1);
        gp_milp_add(ilp->milp, rows->clock_row, held, height(ladder, ladder->mhz[start]));
        gp_milp_add(ilp->milp, ilp->first_clock_row + tier, held, 1);
    }
}

/* Each setting has a count of replicas, and the fraction of the rate that they carry. */
static void add_replicas(gp_ilp *ilp, job_rows rows)
{
    const gp_space *space = ilp->relaxation->space;
    const gp_problem *problem = space->problem;
    const gp_menu *menu = &space->menus[rows.job];
    gp_goal goal = ilp->relaxation->search->goal;
    ilp->replicas[rows.job] = gp_milp_column_count(ilp->milp);
    for (const gp_choice *single = menu->singles; single < menu->singles + menu->single_count;
         single++) {
        gp_tenant tenant = {rows.job, single->parts->setting, single->low_mhz, .slowdown = 1};
        bool runs = gp_model_outcome(problem->model, rows.job, GP_ONLY_TYPE, tenant.setting,
                                     tenant.mhz, 1, &tenant.outcome);
        bool exact = !gp_search_must_end(ilp->relaxation->search->options);
        double rate = problem->jobs[rows.job].rate, share = single->share.gain;
        double part =
            runs ? gp_tenant_capacity(problem->model, &tenant, exact) * (1 + GP_PRECISION) / rate
                 : 0;
        if (rate / problem->model->solo[rows.job] < goal.level * problem->jobs[rows.job].weight)
            part = 0;
        int fitting = problem->budget / single->units;
        int most = part > 0 ? (int)fmin(ceil(1 / part), fitting) : 0;
        int count = gp_milp_column(ilp->milp, GP_INTEGER, 0, most, 0);
        int carried = gp_milp_column(ilp->milp, GP_CONTINUOUS, 0, 1, 0);
        int room = gp_milp_row(ilp->milp, -INFINITY, 0);
        gp_milp_name_column(ilp->milp, count, "job%d_replicas%d_c%d", rows.job, single->units,
                            count);
        gp_milp_add(ilp->milp, room, carried, 1);
        gp_milp_add(ilp->milp, room, count, -fmin(part, 1));
        gp_milp_add(ilp->milp, rows.pick_row, carried, 1);
        gp_milp_add(ilp->milp, ilp->units_row, count, single->units);
        gp_clock_estimate each = gp_rating_at(single, tenant.mhz), served = {0};
        each.score = 0;
        if (goal.aim == GP_AIM_THROUGHPUT)
            served.score = problem->jobs[rows.job].weight * share;
        if (goal.aim == GP_AIM_ENERGY && runs)
            served.score = -gp_tenant_power(&tenant) * rate / tenant.outcome.throughput;
        count_sample(ilp, rows, count, 0, each);
        count_sample(ilp, rows, carried, 0, served);
    }
}

static bool add_job(gp_ctx *ctx, gp_ilp *ilp, int job)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_relaxation *relaxation = ilp->relaxation;
    const gp_ladder *ladder = &relaxation->space->ladder;
    job_rows rows = {job, limited_row(ilp, true, true, 1),
                     -1,  -1,
                     -1,  GP_NEW(&scratch, int, ladder->drop_count + 1)};
    if (!rows.tier_rows)
        return false;
    gp_milp_name_row(ilp->milp, rows.pick_row, "job%d_r%d", job, rows.pick_row);
    if (ilp->fairness) {
        rows.level_row = gp_milp_row(ilp->milp, 0, INFINITY);
        gp_milp_add(ilp->milp, rows.level_row, ilp->level, -1);
    }
    ilp->replicas[job] = -1;
    if (ilp->counts_replicas && relaxation->space->problem->jobs[job].rate) {
        add_replicas(ilp, rows);
        return true;
    }
    if (ladder->drop_count)
        add_holdings(ilp, &rows);
    for (int i = relaxation->first[job]; i < relaxation->first[job + 1]; i++) {
        const gp_choice *choice = relaxation->choices[i];
        gp_patterns patterns = {.count = -1};
        if (ilp->most_patterns && choice->closed &&
            !gp_list_patterns(&scratch, ladder, choice,
                              relaxation->fixed_part + relaxation->best_with[i] - ilp->cutoff,
                              ilp->most_patterns, &patterns))
            return false;
        ilp->picked[i] = add_choice(ilp, rows, choice, patterns);
    }
    return true;
}

bool gp_ilp_build(gp_ctx *ctx, gp_ilp *ilp)
{
    gp_relaxation *relaxation = ilp->relaxation;
    const gp_problem *problem = relaxation->space->problem;
    const gp_ladder *ladder = &relaxation->space->ladder;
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
    for (int tier = 0; tier <= ladder->drop_count && ladder->drop_count; tier++)
        limited_row(ilp, false, true,
                    gp_tier_start(ladder, tier + 1) - gp_tier_start(ladder, tier));
    if (ilp->fairness)
        ilp->level = gp_milp_column(ilp->milp, GP_CONTINUOUS, 0, INFINITY, 1);
    for (int job = 0; job < problem->job_count; job++)
        if (!add_job(ctx, ilp, job))
            return false;
    return true;
}
