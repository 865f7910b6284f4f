/* The numbers of a plan's replicas, and the cards of those that take several. */
#ifndef GP_CORE_REPLICAS_H
#define GP_CORE_REPLICAS_H

#include "models/core/plan.h"

/* Makes every number negative. The partitions of a replica on several cards still share theirs. */
void gp_clear_replica_numbers(gp_plan *plan);

/* Gives the lowest free numbers, in the plan's order, to replicas whose number is negative or is
 * that of an earlier replica, and sets each partition's rank. The numbers in `reserved`, which may
 * be NULL, are not given out. */
bool gp_number_replicas(gp_ctx *ctx, gp_plan *plan, const gp_plan *reserved);

/* The same for a plan as it was read, where 0 also stands for no number. Other repeated numbers
 * stay, for the checker to find. */
bool gp_number_unnumbered_replicas(gp_ctx *ctx, gp_plan *plan);

static inline int gp_partition_gpus(const gp_partition *partition)
{
    return partition->gpus > 1 ? partition->gpus : 1;
}

/* The card's partition of the same replica as `partition`, or NULL. */
const gp_partition *gp_sibling_on(const gp_plan_gpu *gpu, const gp_partition *partition);

typedef struct {
    const gp_plan_gpu *gpus[GP_MAX_REPLICA_GPUS]; /* in the plan's order */
    int count; /* below the partition's `gpus` if the plan lacks some */
} gp_replica_cards;

/* The cards of the replica that has this partition on `gpu`, which is one of the plan's. */
gp_replica_cards gp_cards_of_replica(const gp_plan *plan, const gp_plan_gpu *gpu,
                                     const gp_partition *partition);

#endif
