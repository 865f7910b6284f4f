/* Insertion-based list scheduling, in the order of upward rank or of another schedule. */
#include "solver/graph/list.h"

#include <stdlib.h>

bool gp_list_scheduler_make(gp_ctx *ctx, const gp_dag *dag, gp_list_scheduler *scheduler)
{
    *scheduler = (gp_list_scheduler){.list = GP_NEW(ctx, gp_keyed, 2 * dag->tasks),
                                     .free_at = GP_NEW(ctx, double, dag->sms),
                                     .slowness = GP_NEW(ctx, double, dag->sms),
                                     .rank = GP_NEW(ctx, double, dag->tasks),
                                     .random = {1, 2, 3}};
    if (!scheduler->list || !scheduler->free_at || !scheduler->slowness || !scheduler->rank)
        return false;
    for (int sm = 0; sm < dag->sms; sm++)
        scheduler->slowness[sm] = 1 / dag->speed[sm];
    return gp_gaps_make(ctx, dag, &scheduler->gaps);
}

static gp_slot slot_after_last(const gp_list_scheduler *scheduler, const gp_dag *dag, int sm,
                               double ready, double work)
{
    double start = gp_later(ready, scheduler->free_at[sm]);
    return (gp_slot){start, start + work / dag->speed[sm], sm, 0};
}

static int soonest_sm(const gp_list_scheduler *scheduler, int sms, double ready, double work)
{
    int best = 0;
    double best_end = INFINITY;
    for (int sm = 0; sm < sms; sm++) {
        double end = gp_later(ready, scheduler->free_at[sm]) + work * scheduler->slowness[sm];
        if (end < best_end) {
            best_end = end;
            best = sm;
        }
        if (scheduler->free_at[sm] <= ready)
            break; /* the rest are no faster */
    }
    return best;
}

/* Inputs are ready at the same time on every SM but one: the SM of the input that arrives last. */
static gp_slot best_slot(const gp_list_scheduler *scheduler, const gp_dag *dag,
                         const gp_timing *timing, int task)
{
    double ready = 0, work = dag->work[task];
    int near_sm = -1;
    GP_EACH_ARC (input, dag->inputs, task) {
        if (timing->end[input->task] + input->delay > ready) {
            ready = timing->end[input->task] + input->delay;
            near_sm = input->delay > 0 ? timing->sm[input->task] : -1;
        }
    }
    gp_slot best =
        slot_after_last(scheduler, dag, soonest_sm(scheduler, dag->sms, ready, work), ready, work);
    if (near_sm >= 0) {
        double early = gp_inputs_arrive(dag->inputs, timing->sm, timing->end, task, near_sm);
        gp_slot near = slot_after_last(scheduler, dag, near_sm, early, work);
        if (gp_beats_slot(near.end, near_sm, &best))
            best = near;
        if (early < scheduler->free_at[near_sm])
            gp_gaps_search(&scheduler->gaps, early, work, near_sm, &best);
    }
    gp_gaps_search(&scheduler->gaps, ready, work, -1, &best);
    return best;
}

/* Takes the tasks by falling scheduler->rank, in which no task outranks its inputs. */
static void place_all(gp_list_scheduler *scheduler, const gp_dag *dag, gp_timing *timing)
{
    for (int i = 0; i < dag->tasks; i++)
        scheduler->list[i] = (gp_keyed){-scheduler->rank[dag->order[i]], i};
    gp_sort_keyed(scheduler->list, scheduler->list + dag->tasks, dag->tasks);
    gp_gaps_clear(&scheduler->gaps);
    for (int sm = 0; sm < dag->sms; sm++)
        scheduler->free_at[sm] = 0;
    timing->makespan = 0;
    for (int i = 0; i < dag->tasks; i++) {
        int task = dag->order[scheduler->list[i].item];
        gp_slot slot = best_slot(scheduler, dag, timing, task);
        if (slot.gap) {
            gp_gaps_fill(&scheduler->gaps, &slot);
        } else {
            gp_gaps_add(&scheduler->gaps, slot.sm, scheduler->free_at[slot.sm], slot.start);
            scheduler->free_at[slot.sm] = slot.end;
        }
        timing->sm[task] = slot.sm;
        timing->start[task] = slot.start;
        timing->end[task] = slot.end;
        timing->makespan = gp_later(timing->makespan, slot.end);
    }
}

static double jitter(gp_list_scheduler *scheduler, double noise)
{
    return noise ? noise * (2 * erand48(scheduler->random) - 1) : 0;
}

void gp_list_by_rank(gp_list_scheduler *scheduler, const gp_dag *dag, double noise,
                     gp_timing *timing)
{
    double mean_slowness = 0;
    for (int sm = 0; sm < dag->sms; sm++)
        mean_slowness += scheduler->slowness[sm] / dag->sms;
    for (int i = 0; i < dag->tasks; i++) {
        int task = dag->reverse_order[i];
        double after = 0;
        GP_EACH_ARC (output, dag->outputs, task)
            after = gp_later(after, output->delay + scheduler->rank[output->task]);
        scheduler->rank[task] =
            after + dag->work[task] * mean_slowness * (1 + jitter(scheduler, noise));
    }
    place_all(scheduler, dag, timing);
}

void gp_list_justify(gp_list_scheduler *scheduler, const gp_dag *dag, double noise,
                     gp_timing *timing)
{
    for (int i = 0; i < dag->tasks; i++) {
        int task = dag->reverse_order[i];
        double rank = timing->end[task] + dag->work[task] * jitter(scheduler, noise);
        GP_EACH_ARC (output, dag->outputs, task)
            rank = gp_later(rank, scheduler->rank[output->task]);
        scheduler->rank[task] = rank;
    }
    place_all(scheduler, dag, timing);
}
