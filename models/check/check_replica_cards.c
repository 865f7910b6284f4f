/* Replicas that take several cards. */
#include "models/check/checker.h"
#include "models/core/cluster.h"
#include "models/core/replicas.h"

static bool same_card_clocks(const gp_plan_gpu *a, const gp_plan_gpu *b)
{
    return a->clock_count == b->clock_count &&
           (!a->clock_count || a->clocks[0].mhz == b->clocks[0].mhz);
}

/* NULL if the card can work with the replica's first. */
static const char *mismatch(const gp_workload *workload, const gp_plan_gpu *first,
                            const gp_partition *lead, const gp_plan_gpu *gpu)
{
    const gp_partition *own = gp_sibling_on(gpu, lead);
    gp_card_location here = gp_locate_card(workload, gpu->index),
                     there = gp_locate_card(workload, first->index);
    if (here.type != there.type)
        return "are of different types";
    if (workload->types[here.type].per_node && here.node != there.node)
        return "are in different nodes";
    if (!same_card_clocks(first, gpu))
        return "have different clocks";
    bool alike = own->gpus == lead->gpus && own->batch == lead->batch &&
                 own->procs == lead->procs && gp_figures_agree(own->rate, lead->rate);
    return alike ? NULL : "differ in gpus, batch, procs or rate";
}

static void check_replica(gp_checker *checker, const gp_plan *plan, const gp_plan_gpu *gpu,
                          const gp_partition *lead)
{
    gp_replica_cards cards = gp_cards_of_replica(plan, gpu, lead);
    if (cards.count < lead->gpus)
        gp_find(checker, lead->line,
                "job \"%s\": replica %d takes %d GPUs, but has a partition on only %d", lead->job,
                lead->replica, lead->gpus, cards.count);
    for (int i = 1; i < cards.count; i++) {
        const char *fault = mismatch(checker->model->workload, gpu, lead, cards.gpus[i]);
        if (fault)
            gp_find(checker, cards.gpus[i]->line,
                    "job \"%s\": GPUs %d and %d hold replica %d, but %s", lead->job, gpu->index,
                    cards.gpus[i]->index, lead->replica, fault);
    }
}

void gp_check_replica_cards(gp_checker *checker, const gp_plan *plan)
{
    for (const gp_plan_gpu *gpu = plan->gpus; gpu < plan->gpus + plan->gpu_count; gpu++)
        for (int i = 0; i < gpu->partition_count; i++)
            if (gpu->partitions[i].gpus > 1 && !gpu->partitions[i].rank)
                check_replica(checker, plan, gpu, &gpu->partitions[i]);
}
