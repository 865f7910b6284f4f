#include "solver/fleet/coupled/restricted_master.h"

#include "models/evaluate/family.h"
#include "solver/fleet/master/smoothed_master.h"
#include "solver/fleet/search/cards.h"

/* These were tuned on fleets of 12 to 120 jobs. Results change little within a factor of two. */
#define MASTER_ITERATIONS 60
#define COLUMNS_PER_JOB 50
#define LEAST_COLUMNS 1000
#define ROUND_PART 0.012
/* Local search runs at this multiple of the master's temperature. While it finds columns with more
 * than this profit above that, in cards' scores, the master cools no further. */
#define SEARCH_HEAT 2
#define LARGE_PROFIT 0.02
/* A step of a dive fixes cards for this part of the jobs that are left, and at least one. */
#define DIVE_STEP 0.12
#define DIVE_TEMPERATURE 0.01
#define DIVE_ROUNDS 2
/* A master that serves less of a job has not converged, and its replicas may be absurdly small. */
#define LEAST_SHARE 0.01

/* Each card's score, less a guess at its price, is divided among its fragments by their size. */
static void guess_duals(gp_restricted_master *self, const gp_assignment *start)
{
    gp_column_pool *pool = &self->pool;
    gp_objective objective = pool->goal.objective;
    double price = objective == GP_THROUGHPUT ? self->scale / 2 : objective ? 0 : self->scale;
    for (int row = gp_type_row(pool, 0); row < gp_count_row(pool); row++)
        pool->duals[row] = price;
    for (const gp_configuration *card = start->cards; card < start->cards + start->card_count;
         card++) {
        int units = gp_configuration_units(pool->inventory, card);
        double left = -price;
        if (objective == GP_COST)
            left = -pool->inventory->model->workload->types[card->type].cost;
        else if (objective)
            left += card->score;
        for (const gp_fragment *at = card->fragments; at < card->fragments + card->count; at++)
            pool->duals[at->job] +=
                left * gp_fragment_setting(pool->inventory, card->type, at).size.units / units;
    }
    const gp_model *model = pool->inventory->model;
    for (int job = 0; job < model->workload->job_count; job++)
        pool->duals[job] +=
            gp_score_per_throughput(model, pool->goal, job) * model->workload->jobs[job].rate;
}

bool gp_seed_master(gp_ctx *ctx, gp_restricted_master *master, gp_fleet_goal goal,
                    const gp_assignment *start, int seed)
{
    if (!gp_columns_make(ctx, start->inventory, goal, &master->pool) ||
        !gp_column_search_make(ctx, &master->pool, master->scale, seed, &master->search))
        return false;
    guess_duals(master, start);
    return gp_offer_cards(&master->search, start) && gp_offer_each_fragment(&master->search, start);
}

static bool solve_master(gp_restricted_master *self, double temperature, int iterations)
{
    gp_smoothing request = {temperature * self->scale, self->scale, iterations};
    return gp_solve_smoothed_master(&self->pool, request, &self->solving_work);
}

bool gp_converge_duals(gp_restricted_master *master, double first_temperature, int rounds)
{
    gp_column_pool *pool = &master->pool;
    int most_columns =
        COLUMNS_PER_JOB * pool->inventory->model->workload->job_count + LEAST_COLUMNS;
    for (int round = 0, repeats = rounds; round < rounds && !gp_search_must_end(master->options);) {
        double temperature =
            first_temperature * pow(GP_COLD / first_temperature, (double)round / rounds);
        if (!solve_master(master, temperature, MASTER_ITERATIONS) ||
            !gp_columns_trim(pool, most_columns) ||
            !gp_search_columns(&master->search, SEARCH_HEAT * temperature * master->scale,
                               ROUND_PART * master->work))
            return false;
        if (repeats > 0 && gp_highest_profit(pool) > (LARGE_PROFIT + temperature) * master->scale)
            repeats--;
        else
            round++;
    }
    return solve_master(master, GP_COLD, 2 * MASTER_ITERATIONS);
}

/* What the master serves of one job on one family. */
typedef struct {
    double fraction, largest;
    const gp_card_column *column; /* that serves the largest part, with this fragment */
    int fragment;
} served_total;

static gp_job_share share_of(const gp_column_pool *pool, const served_total *total)
{
    const gp_card_column *column = total->column;
    const gp_pool *cards = &pool->inventory->pools[column->type];
    const gp_served_part *served = &pool->parts[total->fragment];
    const gp_stored_fragment *fragment = &pool->fragments[total->fragment];
    int clock = gp_min(gp_max(column->clock + fragment->clock_offset, 0), cards->clock_count - 1);
    double mhz =
        gp_matching_clock(pool->inventory->model, column->type, cards->clocks[clock].mean_mhz,
                          pool->inventory->families[cards->family].representative);
    return (gp_job_share){served->job,      cards->family, fragment->setting,     total->fraction,
                          1 / served->part, mhz,           column->score_per_watt};
}

bool gp_read_master(gp_ctx *ctx, const gp_restricted_master *master,
                    gp_fractional_solution *solution)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_column_pool *pool = &master->pool;
    const gp_workload *workload = pool->inventory->model->workload;
    size_t families = (size_t)pool->inventory->family_count,
           count = families * (size_t)workload->job_count;
    served_total *totals = GP_NEW(&scratch, served_total, count);
    *solution = (gp_fractional_solution){GP_NEW(ctx, double, workload->type_count),
                                         .prices = solution->prices};
    if (!totals || !solution->cards)
        return false;
    for (const gp_card_column *column = pool->columns; column < pool->columns + pool->column_count;
         column++) {
        double uses = gp_column_uses(pool, column, GP_COLD * master->scale);
        solution->cards[column->type] += uses;
        for (int i = column->first; i < column->first + column->count && !column->is_relaxed; i++) {
            served_total *total = &totals[(size_t)pool->parts[i].job * families +
                                          (size_t)pool->inventory->pools[column->type].family];
            double part = uses * pool->parts[i].part;
            total->fraction += part;
            if (part > total->largest)
                *total = (served_total){total->fraction, part, column, i};
        }
    }
    for (const served_total *total = totals; total < totals + count; total++) {
        if (total->fraction * (double)families < LEAST_SHARE || !total->column)
            continue;
        gp_job_share *share = GP_PUSH(ctx, solution->shares, solution->share_count);
        if (!share)
            return false;
        *share = share_of(pool, total);
    }
    return true;
}

/* The most profitable, after passing over so many; -1 if there is none. */
static int choose_column(const gp_column_pool *pool, int passed)
{
    int best = -1;
    for (double below = INFINITY; passed-- >= 0;) {
        double highest = -INFINITY;
        for (int i = 0; i < pool->column_count; i++) {
            double profit = gp_column_profit(pool, &pool->columns[i]);
            if (!pool->columns[i].is_relaxed && profit < below && profit > highest) {
                highest = profit;
                best = i;
            }
        }
        below = highest;
    }
    return best;
}

static bool fix_column(gp_restricted_master *self, int index, gp_assignment *assignment)
{
    gp_configuration *card = &self->search.current;
    gp_columns_read(&self->pool, index, card);
    if (!gp_open_cards(assignment, card->type, gp_cards_open(assignment, card->type) + 1))
        return false;
    int position = assignment->card_count - 1;
    card->slot = assignment->cards[position].slot;
    self->solving_work += 10.0 * self->pool.part_count;
    return gp_assignment_set(assignment, position, card) && gp_columns_fix(&self->pool, index);
}

static double jobs_left(const gp_column_pool *pool)
{
    double left = 0;
    for (int job = 0; job < gp_type_row(pool, 0); job++)
        left += pool->demands[job];
    return left;
}

bool gp_dive(gp_restricted_master *master, int attempt, int seed, gp_assignment *assignment)
{
    GP_SCRATCH(scratch, assignment->ctx->error);
    gp_restricted_master rest = {master->options, .scale = master->scale};
    if (!gp_columns_copy(&scratch, &master->pool, &rest.pool) ||
        !gp_column_search_make(&scratch, &rest.pool, rest.scale, seed, &rest.search))
        return false;
    for (double left, whole = jobs_left(&rest.pool); (left = jobs_left(&rest.pool)) > 0;) {
        int index = -1;
        while (jobs_left(&rest.pool) > left * (1 - DIVE_STEP) &&
               (index = choose_column(&rest.pool, assignment->card_count ? 0 : attempt)) >= 0)
            if (!fix_column(&rest, index, assignment))
                return false;
        if (index < 0 || gp_search_must_end(rest.options))
            break;
        rest.work = master->work * jobs_left(&rest.pool) / whole;
        if (!gp_converge_duals(&rest, DIVE_TEMPERATURE, DIVE_ROUNDS))
            return false;
    }
    master->solving_work += gp_master_work_done(&rest);
    return true;
}
