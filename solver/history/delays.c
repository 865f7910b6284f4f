#include "solver/history/delays.h"

#include "models/core/number.h"

bool gp_delay_table_open(gp_ctx *ctx, const gp_batch_pool *pool, gp_delay_table *table)
{
    *table = (gp_delay_table){ctx, pool, GP_NEW(ctx, gp_type_queue *, 2 << pool->whole)};
    return table->queues != NULL;
}

static int most_on_a_card(const gp_batch_pool *pool, int type)
{
    int most = 1;
    for (int layout = 1; type < pool->whole && layout < pool->layouts.count; layout++)
        most = gp_max(most, gp_layout_instances(&pool->layouts, layout, type));
    return most;
}

static gp_type_queue *new_queue(gp_ctx *ctx, const gp_batch_pool *pool, gp_type_set present,
                                int type, int count)
{
    gp_type_queue *queue = GP_NEW(ctx, gp_type_queue, 1);
    if (!queue)
        return NULL;
    queue->most_servers = pool->gpus * most_on_a_card(pool, type);
    queue->jobs = GP_NEW(ctx, gp_queued_job, count + 1);
    queue->known = GP_NEW(ctx, gp_known_wait, queue->most_servers + 1);
    if (!queue->jobs || !queue->known)
        return NULL;
    for (const gp_pool_job *job = pool->jobs; job < pool->jobs + pool->job_count; job++) {
        if (!gp_asks_for(job, present, type))
            continue;
        queue->jobs[queue->count++] = gp_queued_on(job, type);
        queue->least_servers = gp_max(queue->least_servers, job->past->gpus);
        queue->added_s += job->past->duration_s * (job->slowdown[type] - 1);
    }
    return queue;
}

gp_type_queue *gp_queue_of(gp_delay_table *table, gp_type_set present, int type)
{
    const gp_batch_pool *pool = table->pool;
    gp_type_set own = 1u << type, smaller = own - 1, usable = 0;
    gp_type_queue **asked = &table->queues[own | (present & smaller)];
    if (*asked)
        return *asked;
    int count = 0;
    for (const gp_pool_job *job = pool->jobs; job < pool->jobs + pool->job_count; job++) {
        if (gp_asks_for(job, present, type)) {
            usable |= job->fits;
            count++;
        }
    }
    /* Types that none of these jobs could use make no difference, so many sets share a queue. */
    gp_type_queue **shared = &table->queues[own | (smaller & ~usable)];
    if (!*shared)
        *shared = new_queue(table->ctx, pool, present, type, count);
    return *asked = *shared;
}

bool gp_queue_delay(gp_ctx *ctx, gp_type_queue *queue, int servers, double cutoff_s,
                    double *delay_s)
{
    gp_known_wait *known = &queue->known[servers];
    *delay_s = queue->count ? INFINITY : 0;
    if (!queue->count || servers < queue->least_servers)
        return true;
    if (!known->exact && known->wait_s <= cutoff_s) {
        gp_backfill_request request = {queue->jobs, queue->count, servers, cutoff_s};
        gp_backfill_result result;
        if (!gp_backfill_replay(ctx, &request, &result))
            return false;
        *known = (gp_known_wait){result.total_wait_s, result.total_wait_s <= cutoff_s};
        for (int enough = result.most_busy; !known->wait_s && enough <= queue->most_servers;
             enough++)
            queue->known[enough] = (gp_known_wait){0, true};
    }
    *delay_s = known->wait_s + queue->added_s;
    return true;
}

bool gp_pool_delay(gp_delay_table *table, const int *cards, double cutoff_s, double *delay_s)
{
    const gp_batch_pool *pool = table->pool;
    gp_type_set present = gp_types_present(pool, cards);
    *delay_s = 0;
    for (int type = 0; type <= pool->whole && *delay_s <= cutoff_s; type++) {
        int servers = gp_type_count(pool, cards, type);
        if (!servers && type != pool->whole)
            continue;
        gp_type_queue *queue = gp_queue_of(table, present, type);
        double own;
        if (!queue || !gp_queue_delay(table->ctx, queue, servers, cutoff_s, &own))
            return false;
        *delay_s += own;
    }
    return true;
}
