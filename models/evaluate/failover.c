#include "models/evaluate/failover.h"

#include "models/core/cluster.h"
#include "models/core/replicas.h"

#include <math.h>

/* A job's traffic by failure domain. */
typedef struct {
    int domain; /* that is being summed */
    double in_domain, total;
    int busiest;
    double most, second_most;
} traffic_tally;

int gp_domain_of(const gp_workload *workload, gp_failure_domain domain, int card_index)
{
    return domain == GP_DOMAIN_NODE ? gp_locate_card(workload, card_index).node : card_index;
}

static void add_traffic(traffic_tally *tally, int domain, double rate)
{
    tally->in_domain = rate + (domain == tally->domain ? tally->in_domain : 0);
    tally->domain = domain;
    tally->total += rate;
    if (domain == tally->busiest) {
        tally->most = tally->in_domain;
    } else if (tally->in_domain > tally->most) {
        tally->second_most = tally->most;
        tally->most = tally->in_domain;
        tally->busiest = domain;
    } else {
        tally->second_most = fmax(tally->second_most, tally->in_domain);
    }
}

static double failover_rate(const traffic_tally *tally, int domain, double rate)
{
    double left = tally->total - (domain == tally->busiest ? tally->second_most : tally->most);
    return left > 0 ? rate * (tally->total / left) : rate;
}

gp_plan_gpu *gp_failover_cards(gp_ctx *ctx, const gp_workload *workload, const gp_plan_gpu *gpus,
                               int count)
{
    GP_SCRATCH(scratch, ctx->error);
    traffic_tally *tallies = GP_NEW(&scratch, traffic_tally, workload->job_count);
    gp_plan_gpu *cards = tallies ? gp_copy(ctx, gpus, (size_t)count, sizeof *gpus) : NULL;
    if (!cards)
        return NULL;
    for (const gp_plan_gpu *gpu = gpus; gpu < gpus + count; gpu++) {
        for (int i = 0; i < gpu->partition_count; i++) {
            int job = gp_workload_job_index(workload, gpu->partitions[i].job);
            gp_failure_domain survive = workload->jobs[job].survive;
            if (survive && !gpu->partitions[i].rank)
                add_traffic(&tallies[job], gp_domain_of(workload, survive, gpu->index),
                            gpu->partitions[i].rate);
        }
    }
    const gp_plan plan = {.gpus = (gp_plan_gpu *)gpus, .gpu_count = count};
    for (gp_plan_gpu *card = cards; card < cards + count; card++) {
        card->partitions =
            gp_copy(ctx, card->partitions, (size_t)card->partition_count, sizeof(gp_partition));
        if (!card->partitions)
            return NULL;
        for (int i = 0; i < card->partition_count; i++) {
            gp_partition *partition = &card->partitions[i];
            int job = gp_workload_job_index(workload, partition->job);
            gp_failure_domain survive = workload->jobs[job].survive;
            if (!survive)
                continue;
            int first = gp_cards_of_replica(&plan, &gpus[card - cards], partition).gpus[0]->index;
            partition->rate = failover_rate(&tallies[job], gp_domain_of(workload, survive, first),
                                            partition->rate);
        }
    }
    return cards;
}
