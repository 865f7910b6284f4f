#include "solver/fleet/master/column_pool.h"

#include "models/core/number.h"

#include <gsl/gsl_statistics_double.h>

#define FIRST_SLOTS 256

bool gp_columns_make(gp_ctx *ctx, const gp_inventory *inventory, gp_fleet_goal goal,
                     gp_column_pool *pool)
{
    *pool = (gp_column_pool){ctx, inventory, goal};
    pool->slot_count = FIRST_SLOTS;
    if (!(pool->demands = GP_NEW(ctx, double, gp_count_row(pool) + 1)) ||
        !(pool->duals = GP_NEW(ctx, double, gp_count_row(pool) + 1)))
        return false;
    for (int job = 0; job < gp_type_row(pool, 0); job++)
        pool->demands[job] = 1;
    for (int type = 0; type < inventory->model->workload->type_count; type++)
        pool->demands[gp_type_row(pool, type)] =
            inventory->pools[type].family < 0 ? 0 : inventory->pools[type].count;
    return (pool->slots = GP_NEW(ctx, int, pool->slot_count));
}

bool gp_columns_copy(gp_ctx *ctx, const gp_column_pool *pool, gp_column_pool *copy)
{
    size_t rows = (size_t)gp_count_row(pool) + 1, parts = (size_t)pool->part_count;
    *copy = *pool;
    copy->ctx = ctx;
    return (copy->demands = gp_copy(ctx, pool->demands, rows, sizeof(double))) &&
           (copy->duals = gp_copy(ctx, pool->duals, rows, sizeof(double))) &&
           (copy->columns =
                gp_copy(ctx, pool->columns, (size_t)pool->column_count, sizeof *pool->columns)) &&
           (copy->parts = gp_copy(ctx, pool->parts, parts, sizeof *pool->parts)) &&
           (copy->fragments = gp_copy(ctx, pool->fragments, parts, sizeof *pool->fragments)) &&
           (copy->slots = gp_copy(ctx, pool->slots, (size_t)pool->slot_count, sizeof(int)));
}

bool gp_prices_of(gp_ctx *ctx, const gp_column_pool *pool, double profit, gp_price_proof *prices)
{
    const gp_workload *workload = pool->inventory->model->workload;
    *prices =
        (gp_price_proof){gp_copy(ctx, pool->duals, (size_t)workload->job_count, sizeof(double)),
                         GP_NEW(ctx, double, workload->type_count)};
    for (int type = 0; prices->card_earnings && type < workload->type_count; type++)
        prices->card_earnings[type] =
            pool->demands[gp_type_row(pool, type)] ? gp_card_price(pool, type) + profit : -INFINITY;
    return prices->payments && prices->card_earnings;
}

static double part_served(const gp_column_pool *pool, const gp_fragment *fragment)
{
    const gp_job *job = &pool->inventory->model->workload->jobs[fragment->job];
    double part = job->rate ? fragment->rate / job->rate : 1;
    return gp_counts_spare_replica(pool->inventory->model, pool->goal, fragment->job)
               ? part / (1 + part)
               : part;
}

/* A card's own score leaves out what services add to throughput. */
static double whole_score(const gp_column_pool *pool, const gp_configuration *card)
{
    const gp_model *model = pool->inventory->model;
    double score = card->score;
    for (const gp_fragment *at = card->fragments; at < card->fragments + card->count; at++)
        if (at->rate)
            score += gp_score_per_throughput(model, pool->goal, at->job) *
                     model->workload->jobs[at->job].rate * part_served(pool, at);
    return score;
}

double gp_card_profit(const gp_column_pool *pool, const gp_configuration *card)
{
    double profit = whole_score(pool, card) - gp_card_price(pool, card->type);
    for (const gp_fragment *at = card->fragments; at < card->fragments + card->count; at++)
        profit -= part_served(pool, at) * pool->duals[at->job];
    return profit;
}

/* The one that has the hash, or else the empty one where it belongs. */
static int *slot_of(const gp_column_pool *pool, uint64_t hash)
{
    for (uint64_t probe = hash;; probe++) {
        int *slot = &pool->slots[probe & (uint64_t)(pool->slot_count - 1)];
        if (!*slot || pool->columns[*slot - 1].hash == hash)
            return slot;
    }
}

static bool index_columns(gp_column_pool *pool, int slot_count)
{
    gp_free_early(pool->ctx, pool->slots);
    pool->slot_count = slot_count;
    if (!(pool->slots = GP_NEW(pool->ctx, int, slot_count)))
        return false;
    for (int i = 0; i < pool->column_count; i++)
        *slot_of(pool, pool->columns[i].hash) = i + 1;
    return true;
}

static gp_card_column *append_column(gp_column_pool *pool, uint64_t hash, int count)
{
    if (2 * pool->column_count >= pool->slot_count && !index_columns(pool, 2 * pool->slot_count))
        return NULL;
    gp_card_column *column = GP_PUSH(pool->ctx, pool->columns, pool->column_count);
    if (!column)
        return NULL;
    *column = (gp_card_column){.first = pool->part_count, .count = count, .hash = hash};
    *slot_of(pool, hash) = pool->column_count;
    for (int i = 0; i < count; i++) {
        int fragments = pool->part_count;
        if (!GP_PUSH(pool->ctx, pool->fragments, fragments) ||
            !GP_PUSH(pool->ctx, pool->parts, pool->part_count))
            return NULL;
    }
    return column;
}

/* It is the same in any order of the fragments. A replica's setting stands for its rate. */
static uint64_t hash_of(const gp_configuration *card)
{
    uint64_t sum = 0;
    for (const gp_fragment *at = card->fragments; at < card->fragments + card->count; at++)
        sum += gp_hash_mix(gp_hash_mix(1, (uint64_t)at->job << 1),
                           at->rate ? (uint64_t)at->setting : 0);
    return gp_hash_mix(sum, (uint64_t)card->type << 16 | (uint64_t)card->count);
}

bool gp_columns_add(gp_column_pool *pool, const gp_configuration *card)
{
    uint64_t hash = hash_of(card);
    int known = *slot_of(pool, hash);
    gp_card_column *column =
        known ? &pool->columns[known - 1] : append_column(pool, hash, card->count);
    if (!column)
        return false;
    if (known && (column->count != card->count ||
                  gp_column_profit(pool, column) >= gp_card_profit(pool, card)))
        return true;
    *column = (gp_card_column){
        whole_score(pool, card),     card->type,  column->first, card->count, card->clock,
        (float)card->score_per_watt, .hash = hash};
    for (int i = 0; i < card->count; i++) {
        const gp_fragment *fragment = &card->fragments[i];
        pool->parts[column->first + i] =
            (gp_served_part){fragment->job, (float)part_served(pool, fragment)};
        pool->fragments[column->first + i] = (gp_stored_fragment){
            fragment->setting, fragment->clock_offset, (float)fragment->discount, fragment->rate};
    }
    return true;
}

bool gp_columns_add_relaxed(gp_column_pool *pool, int type, double score, double optimism,
                            const gp_served_part *parts, int count)
{
    gp_card_column *column =
        append_column(pool, gp_hash_mix(2, (uint64_t)pool->relaxed_count++ << 2), count);
    if (!column)
        return false;
    column->score = score;
    column->type = type;
    column->is_relaxed = true;
    column->optimism = (float)optimism;
    for (int i = 0; i < count; i++)
        pool->parts[column->first + i] = parts[i];
    return true;
}

void gp_columns_read(const gp_column_pool *pool, int index, gp_configuration *card)
{
    const gp_card_column *column = &pool->columns[index];
    *card = (gp_configuration){.type = column->type,
                               .clock = column->clock,
                               .fragments = card->fragments,
                               .count = column->count,
                               .score_per_watt = column->score_per_watt};
    for (int i = 0; i < column->count; i++) {
        const gp_stored_fragment *stored = &pool->fragments[column->first + i];
        card->fragments[i] = (gp_fragment){.job = pool->parts[column->first + i].job,
                                           .setting = stored->setting,
                                           .rate = stored->rate,
                                           .clock_offset = stored->clock_offset,
                                           .discount = stored->discount,
                                           .headroom = 1};
    }
}

/* Moves a column down to the end of those that are kept. */
static void keep_column(gp_column_pool *pool, gp_card_column column)
{
    pool->columns[pool->column_count] = column;
    pool->columns[pool->column_count++].first = pool->part_count;
    for (int i = column.first; i < column.first + column.count; i++) {
        pool->fragments[pool->part_count] = pool->fragments[i];
        pool->parts[pool->part_count++] = pool->parts[i];
    }
}

bool gp_columns_limit_optimism(gp_column_pool *pool, double most)
{
    int count = pool->column_count;
    pool->column_count = pool->part_count = 0;
    for (int c = 0; c < count; c++)
        if (pool->columns[c].optimism <= most)
            keep_column(pool, pool->columns[c]);
    return index_columns(pool, pool->slot_count);
}

bool gp_columns_fix(gp_column_pool *pool, int index)
{
    gp_card_column fixed = pool->columns[index];
    double *demands = pool->demands;
    for (int i = fixed.first; i < fixed.first + fixed.count; i++)
        demands[pool->parts[i].job] = 0;
    demands[gp_type_row(pool, fixed.type)]--;
    demands[gp_count_row(pool)] = fmax(demands[gp_count_row(pool)] - 1, 0);
    int count = pool->column_count;
    pool->column_count = pool->part_count = 0;
    for (int c = 0; c < count; c++) {
        gp_card_column column = pool->columns[c];
        bool fits = !column.is_relaxed && demands[gp_type_row(pool, column.type)] > 0;
        for (int i = column.first; i < column.first + column.count; i++)
            fits &= demands[pool->parts[i].job] > 0;
        if (fits)
            keep_column(pool, column);
    }
    return index_columns(pool, pool->slot_count);
}

bool gp_columns_trim(gp_column_pool *pool, int most)
{
    if (pool->column_count <= most)
        return true;
    GP_SCRATCH(scratch, pool->ctx->error);
    int jobs = pool->inventory->model->workload->job_count, count = pool->column_count;
    double *profits = GP_NEW(&scratch, double, count), *best = GP_NEW(&scratch, double, jobs);
    if (!profits || !best)
        return false;
    for (int job = 0; job < jobs; job++)
        best[job] = -INFINITY;
    for (int c = 0; c < count; c++) {
        const gp_card_column *column = &pool->columns[c];
        profits[c] = gp_column_profit(pool, column);
        for (int i = column->first; i < column->first + column->count && !column->is_relaxed; i++)
            best[pool->parts[i].job] = fmax(best[pool->parts[i].job], profits[c]);
    }
    double least = gsl_stats_select(profits, 1, (size_t)count, (size_t)(count - most));
    pool->column_count = pool->part_count = 0;
    for (int c = 0; c < count; c++) {
        gp_card_column column = pool->columns[c];
        double profit = gp_column_profit(pool, &column);
        bool is_kept = profit >= least;
        for (int i = column.first; i < column.first + column.count; i++)
            is_kept |= profit == best[pool->parts[i].job];
        if (is_kept)
            keep_column(pool, column);
    }
    return index_columns(pool, pool->slot_count);
}
