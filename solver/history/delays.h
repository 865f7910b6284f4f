/* The total delay of each type's queue at each size, replayed when first asked for. A job's delay
 * is its wait, and the run time that it gains on less than a whole GPU. */
#ifndef GP_SOLVER_HISTORY_DELAYS_H
#define GP_SOLVER_HISTORY_DELAYS_H

#include "solver/history/pool.h"

typedef struct {
    double wait_s;
    bool exact; /* otherwise the replay was cut short, or has not run, and the wait is no less */
} gp_known_wait;

typedef struct {
    gp_queued_job *jobs;
    int count;
    int least_servers, most_servers; /* for its widest job; that the pool could have */
    double added_s;
    gp_known_wait *known; /* by servers */
} gp_type_queue;

typedef struct {
    gp_ctx *ctx;
    const gp_batch_pool *pool;
    gp_type_queue **queues; /* by 1 << type, joined with the smaller types that are present */
} gp_delay_table;

bool gp_delay_table_open(gp_ctx *ctx, const gp_batch_pool *pool, gp_delay_table *table);
gp_type_queue *gp_queue_of(gp_delay_table *table, gp_type_set present, int type);

/* A delay above `cutoff_s` may be understated, but stays above it. INFINITY if a job cannot run. */
bool gp_queue_delay(gp_ctx *ctx, gp_type_queue *queue, int servers, double cutoff_s,
                    double *delay_s);
bool gp_pool_delay(gp_delay_table *table, const int *cards, double cutoff_s, double *delay_s);

#endif
