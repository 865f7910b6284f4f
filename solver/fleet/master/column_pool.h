/* The columns of the master over configurations: each is one card's whole setting, and the part of
 * each job that it serves. Of those that serve the same jobs on one type, the best is kept. */
#ifndef GP_FLEET_COLUMN_POOL_H
#define GP_FLEET_COLUMN_POOL_H

#include "models/core/number.h"
#include "solver/fleet/master/price_proof.h"
#include "solver/fleet/search/configuration.h"

/* In cards' scores: exact pricing allows this much, since it rounds profits to floats. */
#define GP_PROFIT_ROUNDING 1e-6

typedef struct {
    int job;
    float part;
} gp_served_part;

/* A fragment's decisions. */
typedef struct {
    int setting, clock_offset;
    float discount;
    double rate;
} gp_stored_fragment;

typedef struct {
    double score;
    int type, first, count; /* of the pool's parts and fragments */
    int clock;
    float score_per_watt;
    /* It is a solution of exact pricing's relaxation, and no card has that setting. Prices that
     * allow for it can be proven. */
    bool is_relaxed;
    float optimism; /* about what further branching would have taken from that solution */
    uint64_t hash;
} gp_card_column;

typedef struct {
    gp_ctx *ctx;
    const gp_inventory *inventory;
    gp_fleet_goal goal;
    /* The master's rows: one for each job, then one for each type's stock, and last one for the
     * cards in use, whose demand is 0 if any number will do. A job's dual is its payment. */
    double *demands, *duals;
    gp_card_column *columns;
    gp_served_part *parts;
    gp_stored_fragment *fragments;
    int column_count, part_count;
    int relaxed_count;      /* ever added, which gives each a hash of its own */
    int *slots, slot_count; /* a hash table of column numbers, each plus 1 */
} gp_column_pool;

bool gp_columns_make(gp_ctx *ctx, const gp_inventory *inventory, gp_fleet_goal goal,
                     gp_column_pool *pool);

static inline int gp_type_row(const gp_column_pool *pool, int type)
{
    return pool->inventory->model->workload->job_count + type;
}

static inline int gp_count_row(const gp_column_pool *pool)
{
    return gp_type_row(pool, pool->inventory->model->workload->type_count);
}

static inline double gp_card_price(const gp_column_pool *pool, int type)
{
    return pool->duals[gp_type_row(pool, type)] + pool->duals[gp_count_row(pool)];
}

static inline double gp_column_profit(const gp_column_pool *pool, const gp_card_column *column)
{
    double profit = column->score - gp_card_price(pool, column->type);
    const gp_served_part *parts = pool->parts + column->first;
    for (int i = 0; i < column->count; i++)
        profit -= parts[i].part * pool->duals[parts[i].job];
    return profit;
}

/* The duals, as they would bound the fleet if no card had more than this profit. */
bool gp_prices_of(gp_ctx *ctx, const gp_column_pool *pool, double profit, gp_price_proof *prices);

/* What an evaluated card earns above its price, as a column would. */
double gp_card_profit(const gp_column_pool *pool, const gp_configuration *card);

/* For a card that is evaluated and holds. */
bool gp_columns_add(gp_column_pool *pool, const gp_configuration *card);
bool gp_columns_add_relaxed(gp_column_pool *pool, int type, double score, double optimism,
                            const gp_served_part *parts, int count);
/* Drops the relaxed columns with more. */
bool gp_columns_limit_optimism(gp_column_pool *pool, double most);

/* Into a card whose array has room. It is left to be evaluated. */
void gp_columns_read(const gp_column_pool *pool, int index, gp_configuration *card);

bool gp_columns_copy(gp_ctx *ctx, const gp_column_pool *pool, gp_column_pool *copy);
/* For a fleet with no service: takes a column's jobs and card from the demands, and drops the
 * columns that no longer fit. */
bool gp_columns_fix(gp_column_pool *pool, int index);

/* Keeps so many of the most profitable, and each job's best. The columns are numbered afresh. */
bool gp_columns_trim(gp_column_pool *pool, int most);

#endif
