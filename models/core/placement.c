#include "models/core/placement.h"

#include "models/core/number.h"

#include <stdlib.h>

/* In place of the partition that owns an SM. */
enum { FREE = -1, UNAVAILABLE = -2 };

typedef struct {
    const gp_sm *sms;
    const int *turns; /* for each SM, its TPC's place within its GPC */
} turn_table;

static bool same_tpc(const gp_sm *a, const gp_sm *b)
{
    return a->tpc >= 0 && a->tpc == b->tpc && a->gpc == b->gpc;
}

/* SMs of no known GPC count as one more, which comes last. */
static int by_topology(const void *left, const void *right, void *table)
{
    const gp_sm *sms = ((const turn_table *)table)->sms;
    const gp_sm *a = &sms[*(const int *)left], *b = &sms[*(const int *)right];
    if (a->gpc != b->gpc)
        return GP_ORDER((unsigned)a->gpc, (unsigned)b->gpc);
    return a->tpc != b->tpc ? GP_ORDER(a->tpc, b->tpc) : GP_ORDER(a->id, b->id);
}

static int by_turn(const void *left, const void *right, void *table)
{
    const int *turns = ((const turn_table *)table)->turns;
    int a = turns[*(const int *)left], b = turns[*(const int *)right];
    return a != b ? GP_ORDER(a, b) : by_topology(left, right, table);
}

void gp_spread_order(const gp_device *device, int *order)
{
    int turns[GP_MAX_SMS];
    turn_table table = {device->sms, turns};
    for (int sm = 0; sm < device->sm_count; sm++)
        order[sm] = sm;
    qsort_r(order, (size_t)device->sm_count, sizeof *order, by_topology, &table);
    const gp_sm *previous = NULL;
    for (int i = 0, turn = 0; i < device->sm_count; i++) {
        const gp_sm *sm = &device->sms[order[i]];
        if (!previous || previous->gpc != sm->gpc)
            turn = 0;
        else if (!same_tpc(previous, sm))
            turn++;
        turns[order[i]] = turn;
        previous = sm;
    }
    qsort_r(order, (size_t)device->sm_count, sizeof *order, by_turn, &table);
}

static int fastest_first(const void *left, const void *right, void *clocks)
{
    const double *mhz = clocks;
    int a = *(const int *)left, b = *(const int *)right;
    return mhz[a] != mhz[b] ? GP_ORDER(mhz[b], mhz[a]) : GP_ORDER(a, b);
}

static bool spans_gpcs(const gp_device *device, const int *sms, int count)
{
    for (int i = 1; i < count; i++)
        if (device->sms[sms[i]].gpc != device->sms[sms[0]].gpc)
            return true;
    return false;
}

static void replace_by_mean(const int *sms, int count, double *mhz)
{
    double clocks[GP_MAX_SMS];
    for (int i = 0; i < count; i++)
        clocks[i] = mhz[sms[i]];
    double mean = gp_mean(clocks, count);
    for (int i = 0; i < count; i++)
        mhz[sms[i]] = mean;
}

void gp_merge_close_clocks(const gp_device *device, double *mhz)
{
    int sms[GP_MAX_SMS];
    for (int sm = 0; sm < device->sm_count; sm++)
        sms[sm] = sm;
    qsort_r(sms, (size_t)device->sm_count, sizeof *sms, fastest_first, mhz);
    /* A probed card with one slow GPC is still spread over the others. A die that is clocked more
     * finely has a continuum of clocks, which is kept exact unless all of it is close. */
    bool merges_parts = device->clocking == GP_CLOCK_PER_GPC &&
                        (device->settable == GP_CLOCK_GLOBAL || device->settable == GP_CLOCK_NONE);
    for (int first = 0, end = 0; first < device->sm_count; first = end) {
        double slowest_close = (1 - GP_SAME_CLOCK_FRACTION) * mhz[sms[first]];
        while (end < device->sm_count && mhz[sms[end]] >= slowest_close)
            end++;
        int count = end - first;
        if ((merges_parts || count == device->sm_count) && spans_gpcs(device, sms + first, count))
            replace_by_mean(sms + first, count, mhz);
    }
}

/* SMs that may be exchanged, because they run at one clock. */
typedef struct {
    const gp_sm *device_sms;
    int *owners; /* by position in the device */
    int *sms;    /* positions, in the spread order */
    int count;
    int spare; /* how many no partition needs */
} sm_pool;

static bool is_free(const sm_pool *pool, int i)
{
    return pool->owners[pool->sms[i]] == FREE;
}

/* How many free SMs of one TPC begin at place i. */
static int free_in_tpc(const sm_pool *pool, int i)
{
    int end = i;
    while (
        end < pool->count && is_free(pool, end) &&
        (end == i || same_tpc(&pool->device_sms[pool->sms[i]], &pool->device_sms[pool->sms[end]])))
        end++;
    return end - i;
}

/* Gives the number still needed. What is left of a split TPC suits only an odd need: otherwise the
 * job would split another. */
static int take_whole_tpcs(sm_pool *pool, int partition, int needed)
{
    for (int i = 0, size; i < pool->count && needed > 0; i += gp_max(size, 1)) {
        size = free_in_tpc(pool, i);
        bool is_half = size == 1 && pool->device_sms[pool->sms[i]].tpc >= 0;
        if (size > needed || (is_half && needed % 2 == 0))
            continue;
        for (int k = i; k < i + size; k++)
            pool->owners[pool->sms[k]] = partition;
        needed -= size;
    }
    return needed;
}

/* The other half of a split TPC stays idle if it can be spared, as it was in the profile. */
static void take_single_sms(sm_pool *pool, int partition, int needed)
{
    for (int i = 0; i < pool->count && needed > 0; i++) {
        int size = free_in_tpc(pool, i);
        if (size == 0)
            continue;
        pool->owners[pool->sms[i]] = partition;
        needed--;
        if (needed == 0 && size > 1 && pool->spare > 0) {
            pool->owners[pool->sms[i + 1]] = UNAVAILABLE;
            pool->spare--;
        }
    }
}

/* `needs` has a zero for each partition, and is left so. */
static void reassign_pool(sm_pool *pool, int *needs, int partition_count)
{
    for (int i = 0; i < pool->count; i++) {
        int *owner = &pool->owners[pool->sms[i]];
        if (*owner == FREE)
            pool->spare++;
        else
            needs[*owner]++;
        *owner = FREE;
    }
    for (int partition = 0; partition < partition_count; partition++) {
        take_single_sms(pool, partition, take_whole_tpcs(pool, partition, needs[partition]));
        needs[partition] = 0;
    }
}

/* Partitions that share their SMs move together, as the first of them. */
static int first_sharer(const gp_plan_gpu *gpu, int partition)
{
    int first = 0;
    while (first < partition && !gp_share_sms(&gpu->partitions[first], &gpu->partitions[partition]))
        first++;
    return first;
}

bool gp_spread_partitions(gp_ctx *ctx, const gp_device *device, const double *top_mhz,
                          const bool *fixed, gp_plan_gpu *gpu)
{
    GP_SCRATCH(scratch, ctx->error);
    int count = device->sm_count;
    double *mhz = gp_copy(&scratch, top_mhz, (size_t)count, sizeof *mhz);
    int *owners = GP_NEW(&scratch, int, count), *order = GP_NEW(&scratch, int, count);
    int *work = GP_NEW(&scratch, int, count), *needs = GP_NEW(&scratch, int, gpu->partition_count);
    int *movers = GP_NEW(&scratch, int, gpu->partition_count);
    bool *pooled = GP_NEW(&scratch, bool, count);
    if (!mhz || !owners || !order || !work || !needs || !movers || !pooled)
        return false;
    gp_apply_clocks(device, gpu, mhz);
    gp_spread_order(device, order);
    for (int sm = 0; sm < count; sm++)
        owners[sm] = FREE;
    for (int p = 0; p < gpu->partition_count; p++) {
        gp_idset ids = gpu->partitions[p].sm_ids;
        movers[p] = fixed && fixed[p] ? UNAVAILABLE : first_sharer(gpu, p);
        for (int i = 0; i < ids.count; i++)
            owners[gp_device_sm_index(device, ids.ids[i])] = movers[p];
    }
    for (int first = 0; first < count; first++) {
        if (pooled[first])
            continue;
        sm_pool pool = {.device_sms = device->sms, .owners = owners, .sms = work};
        for (int i = first; i < count; i++) {
            if (mhz[order[i]] != mhz[order[first]])
                continue;
            pooled[i] = true;
            if (owners[order[i]] != UNAVAILABLE)
                pool.sms[pool.count++] = order[i];
        }
        reassign_pool(&pool, needs, gpu->partition_count);
    }
    for (int p = 0; p < gpu->partition_count; p++) {
        if (movers[p] == UNAVAILABLE)
            continue;
        int owned = 0;
        for (int sm = 0; sm < count; sm++)
            if (owners[sm] == movers[p])
                work[owned++] = device->sms[sm].id;
        if (!gp_idset_make(ctx, work, owned, &gpu->partitions[p].sm_ids))
            return false;
    }
    return true;
}
