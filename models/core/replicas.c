#include "models/core/replicas.h"

#include "models/core/number.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    gp_partition *partition;
    int stated;   /* its number on entry */
    int position; /* in the plan; -1 for a reserved number */
    bool numbered;
} entry;

void gp_clear_replica_numbers(gp_plan *plan)
{
    for (gp_plan_gpu *gpu = plan->gpus; gpu < plan->gpus + plan->gpu_count; gpu++) {
        for (int i = 0; i < gpu->partition_count; i++) {
            gp_partition *partition = &gpu->partitions[i];
            if (partition->replica >= 0)
                partition->replica = -1 - partition->replica;
        }
    }
}

static int count_partitions(const gp_plan *plan)
{
    int count = 0;
    for (int g = 0; plan && g < plan->gpu_count; g++)
        count += plan->gpus[g].partition_count;
    return count;
}

static int list_entries(const gp_plan *plan, bool reserved, entry *entries)
{
    int count = 0;
    for (int g = 0; plan && g < plan->gpu_count; g++) {
        for (int i = 0; i < plan->gpus[g].partition_count; i++, count++) {
            gp_partition *partition = &plan->gpus[g].partitions[i];
            entries[count] =
                (entry){partition, partition->replica, reserved ? -1 : count, reserved};
        }
    }
    return count;
}

static int by_job_then_number(const void *a, const void *b)
{
    const entry *left = a, *right = b;
    int order = strcmp(left->partition->job, right->partition->job);
    if (order)
        return order;
    return left->stated != right->stated ? GP_ORDER(left->stated, right->stated)
                                         : GP_ORDER(left->position, right->position);
}

static int by_position(const void *a, const void *b)
{
    return GP_ORDER(((const entry *)a)->position, ((const entry *)b)->position);
}

/* Numbers the replica whose first partition is `first`. Its others follow, with the same stated
 * number and count of cards. */
static void assign(entry *first, const entry *end, int number)
{
    int gpus = gp_partition_gpus(first->partition), rank = 0;
    for (entry *next = first; next < end && rank < gpus; next++) {
        if (next->numbered || next->stated != first->stated ||
            gp_partition_gpus(next->partition) != gpus)
            continue;
        next->partition->replica = number;
        next->partition->rank = rank++;
        next->numbered = true;
    }
}

/* The entries are one job's, by ascending number. `taken` has room for as many. */
static void number_job(entry *entries, int count, bool keep_repeats, int *taken)
{
    const entry *end = entries + count;
    int taken_count = 0, claimed = -1;
    for (entry *each = entries; each < end; each++) {
        if (each->stated < 0)
            continue;
        taken[taken_count++] = each->stated;
        if (!each->numbered && (each->stated != claimed || (keep_repeats && each->stated))) {
            claimed = each->stated;
            assign(each, end, claimed);
        }
    }
    qsort(entries, (size_t)count, sizeof *entries, by_position);
    int number = 0, passed = 0;
    for (entry *each = entries; each < end; each++) {
        if (each->numbered)
            continue;
        for (; passed < taken_count && taken[passed] <= number; passed++)
            number += taken[passed] == number;
        assign(each, end, number++);
    }
}

static bool number_replicas(gp_ctx *ctx, gp_plan *plan, const gp_plan *reserved, bool keep_repeats)
{
    GP_SCRATCH(scratch, ctx->error);
    int count = count_partitions(plan) + count_partitions(reserved);
    entry *entries = GP_NEW(&scratch, entry, count);
    int *taken = GP_NEW(&scratch, int, count);
    if (!entries || !taken)
        return false;
    list_entries(reserved, true, entries + list_entries(plan, false, entries));
    qsort(entries, (size_t)count, sizeof *entries, by_job_then_number);
    for (int first = 0, end; first < count; first = end) {
        end = first + 1;
        while (end < count && !strcmp(entries[first].partition->job, entries[end].partition->job))
            end++;
        number_job(entries + first, end - first, keep_repeats, taken);
    }
    return true;
}

bool gp_number_replicas(gp_ctx *ctx, gp_plan *plan, const gp_plan *reserved)
{
    return number_replicas(ctx, plan, reserved, false);
}

bool gp_number_unnumbered_replicas(gp_ctx *ctx, gp_plan *plan)
{
    return number_replicas(ctx, plan, NULL, true);
}

const gp_partition *gp_sibling_on(const gp_plan_gpu *gpu, const gp_partition *partition)
{
    for (int i = 0; i < gpu->partition_count; i++)
        if (gpu->partitions[i].replica == partition->replica &&
            strcmp(gpu->partitions[i].job, partition->job) == 0)
            return &gpu->partitions[i];
    return NULL;
}

gp_replica_cards gp_cards_of_replica(const gp_plan *plan, const gp_plan_gpu *gpu,
                                     const gp_partition *partition)
{
    gp_replica_cards cards;
    const gp_plan_gpu *first = gpu, *end = plan->gpus + plan->gpu_count;
    for (int before = partition->rank; before && first > plan->gpus;)
        before -= gp_sibling_on(--first, partition) != NULL;
    for (cards.count = 0; first < end && cards.count < gp_partition_gpus(partition); first++)
        if (gp_sibling_on(first, partition))
            cards.gpus[cards.count++] = first;
    return cards;
}
