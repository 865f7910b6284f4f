/* What the replicas of a job with `survive` must take when a card or a node is lost. */
#ifndef GP_EVALUATE_FAILOVER_H
#define GP_EVALUATE_FAILOVER_H

#include "models/core/plan.h"

/* The card or node that holds a card, as a number that rises with the card's index. */
int gp_domain_of(const gp_workload *workload, gp_failure_domain domain, int card_index);

/* A copy of the cards, which must be in order, in which each such replica has the most traffic that
 * any one loss elsewhere sends it. A load balancer divides a lost replica's traffic in proportion
 * to the others' weights. The jobs must all be the workload's. */
gp_plan_gpu *gp_failover_cards(gp_ctx *ctx, const gp_workload *workload, const gp_plan_gpu *gpus,
                               int count);

#endif
