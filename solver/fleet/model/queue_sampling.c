#include "solver/fleet/model/queue_sampling.h"

#include "models/queue/queue.h"

#define PROCESS_COUNTS 3
/* The most settings of one size that are tried at a job's whole rate. */
#define MOST_TRIED 6

double gp_confirmed_capacity(const gp_confirmer *confirmer, const gp_unconfirmed *item,
                             double rival)
{
    const gp_model *model = confirmer->covering->model;
    gp_replica_queue queue;
    if (!gp_queue_make(model, confirmer->job, confirmer->type, item->candidate.setting,
                       item->candidate.mhz, item->slowdown, &queue))
        return 0;
    return gp_queue_capacity_above(&queue, model->workload->jobs[confirmer->job].p99_ms, rival);
}

static bool same_size(const gp_unconfirmed *a, const gp_unconfirmed *b)
{
    return a->candidate.instance == b->candidate.instance &&
           a->candidate.units == b->candidate.units;
}

/* Whether a simple fraction of the budget is at least `units` and below `next_units`. */
static bool packs_well(int units, int next_units, int budget)
{
    static const int of_120[] = {120, 90, 80, 60, 48, 40, 30, 24, 20, 15, 12, 10, 8, 6, 4};
    for (int i = 0; i < GP_LENGTH(of_120); i++)
        if (units <= budget * of_120[i] / 120 && budget * of_120[i] / 120 < next_units)
            return true;
    return false;
}

/* The fast model flatters large batches, so the most promising setting may not be one that holds.
 */
static const gp_unconfirmed *first_sufficient(const gp_confirmer *confirmer,
                                              const gp_unconfirmed *first,
                                              const gp_unconfirmed *end)
{
    const gp_model *model = confirmer->covering->model;
    double rate = model->workload->jobs[confirmer->job].rate;
    for (const gp_unconfirmed *item = first; item < end && item - first < MOST_TRIED; item++)
        if (item->candidate.speed >= rate &&
            gp_replica_holds(model, confirmer->job, confirmer->type, item->candidate.setting,
                             item->candidate.mhz, item->slowdown, rate))
            return item;
    return NULL;
}

/* A setting of the least size that takes the rate, as bisection finds it; NULL if none does. */
static const gp_unconfirmed *least_sufficient(const gp_confirmer *confirmer,
                                              const gp_unconfirmed *low, const gp_unconfirmed *high)
{
    const gp_unconfirmed *found = NULL;
    while (low < high) {
        const gp_unconfirmed *first = low + (high - low) / 2, *end = first;
        while (first > low && same_size(first - 1, first))
            first--;
        while (end < high && same_size(end, first))
            end++;
        const gp_unconfirmed *sufficient = first_sufficient(confirmer, first, end);
        if (sufficient) {
            found = sufficient;
            high = first;
        } else {
            low = end;
        }
    }
    return found;
}

static void sample_size(gp_unconfirmed *first, const gp_unconfirmed *end, bool wanted,
                        const gp_unconfirmed *sufficient)
{
    int procs[PROCESS_COUNTS], kept = 0;
    for (gp_unconfirmed *item = first; item < end; item++) {
        bool keep = wanted && kept < PROCESS_COUNTS;
        for (int i = 0; keep && i < kept; i++)
            keep = procs[i] != item->candidate.setting.procs;
        if (keep)
            procs[kept++] = item->candidate.setting.procs;
        else if (!item->deployed && item != sufficient)
            item->candidate.speed = 0;
    }
}

static void sample_instance(const gp_confirmer *confirmer, gp_unconfirmed *start,
                            const gp_unconfirmed *end)
{
    int budget = confirmer->covering->instance_kinds[start->candidate.instance].budget;
    const gp_unconfirmed *sufficient = least_sufficient(confirmer, start, end);
    for (gp_unconfirmed *first = start, *next = start; first < end; first = next) {
        while (next < end && same_size(next, first))
            next++;
        int next_units = next < end ? next->candidate.units : budget + 1;
        sample_size(first, next,
                    first == start || packs_well(first->candidate.units, next_units, budget),
                    sufficient);
    }
}

void gp_sample_unconfirmed(const gp_confirmer *confirmer, gp_unconfirmed *unconfirmed, int count)
{
    for (int start = 0, end = 0; start < count; start = end) {
        while (end < count &&
               unconfirmed[end].candidate.instance == unconfirmed[start].candidate.instance)
            end++;
        sample_instance(confirmer, unconfirmed + start, unconfirmed + end);
    }
}
