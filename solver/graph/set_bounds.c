/* Lower bounds on the makespan of independent tasks with heads and tails, on uniform machines. */
#include "solver/graph/set_bounds.h"

/* With more tasks than this to an SM, rounding to whole tasks adds 3% at most. */
enum { MOST_UNIT_TASKS_AN_SM = 32 };
/* Coordinate ascent on the interval: its start, its end, and its start again. */
enum { CUT_ROUNDS = 3 };

static bool time_unit_tasks(gp_ctx *ctx, gp_task_set *set)
{
    const gp_dag *dag = set->dag;
    GP_SCRATCH(scratch, ctx->error);
    int *taken = GP_NEW(&scratch, int, dag->sms);
    set->unit_count = gp_min(dag->tasks, MOST_UNIT_TASKS_AN_SM * gp_min(dag->sms, 256));
    set->unit_times = GP_NEW(ctx, double, set->unit_count);
    if (!taken || !set->unit_times)
        return false;
    for (int j = 0; j < set->unit_count; j++) {
        int best = 0;
        for (int sm = 1; sm < dag->sms && taken[sm - 1]; sm++)
            if ((taken[sm] + 1) * dag->speed[best] < (taken[best] + 1) * dag->speed[sm])
                best = sm;
        taken[best]++;
        set->unit_times[j] = taken[best] / dag->speed[best];
    }
    return true;
}

bool gp_task_set_make(gp_ctx *ctx, const gp_dag *dag, gp_task_set *set)
{
    *set = (gp_task_set){.items = GP_NEW(ctx, gp_relaxed_task, dag->tasks),
                         .dag = dag,
                         .pooled_speed = GP_NEW(ctx, double, dag->sms + 1),
                         .largest_work = GP_NEW(ctx, double, dag->tasks + 1),
                         .keyed = GP_NEW(ctx, gp_keyed, 4 * dag->tasks)};
    if (!set->items || !set->pooled_speed || !set->largest_work || !set->keyed)
        return false;
    for (int sm = 0; sm < dag->sms; sm++)
        set->pooled_speed[sm + 1] = set->pooled_speed[sm] + dag->speed[sm];
    return time_unit_tasks(ctx, set);
}

/* Cuts cut[0] from the start of the schedule and cut[1] from its end, and lets every item do all it
 * can in those two spans on the fastest SM; the rest must fit between them. This moves one cut to
 * where that proves the most. */
static double move_cut(const gp_task_set *set, int width, int side, double cut[2])
{
    double fastest = set->dag->speed[0], left = 0, best = 0;
    gp_keyed *events = set->keyed;
    int count = 0;
    for (const gp_relaxed_task *item = set->items; item < set->items + set->count; item++) {
        double length = item->work / fastest - gp_later(0, cut[!side] - item->head_tail[!side]);
        if (length > 0) {
            events[count++] = (gp_keyed){item->head_tail[side], 1};
            events[count++] = (gp_keyed){item->head_tail[side] + length, -1};
            left += length;
        }
    }
    gp_sort_keyed(events, events + count, count);
    double time = 0, share = fastest / set->pooled_speed[width];
    for (int i = 0, running = 0; i < count; i++) {
        left -= running * (events[i].key - time);
        time = events[i].key;
        running += events[i].item;
        if (events[i].item > 0 && time + cut[!side] + left * share > best) {
            best = time + cut[!side] + left * share;
            cut[side] = time;
        }
    }
    return best;
}

double gp_energetic_bound(const gp_task_set *set, int width)
{
    double cut[2] = {0, 0}, best = 0;
    for (int round = 0; round < CUT_ROUNDS; round++)
        best = gp_later(best, move_cut(set, width, round % 2, cut));
    return best;
}

/* The least time for the `count` largest items, the smallest of which has this work. */
static double packing_time(const gp_task_set *set, int count, double work)
{
    int sms = set->dag->sms, rounds = (count - 1) / sms + 1;
    /* The SMs that run the most of them, `busiest` in number, run `rounds` each at least. */
    int busiest = count - (rounds - 1) * sms;
    double total = set->largest_work[count];
    double time = gp_later(total / set->pooled_speed[gp_min(count, sms)],
                           (total - set->largest_work[count - busiest * rounds]) /
                               set->pooled_speed[busiest]);
    return count > set->unit_count ? time : gp_later(time, work * set->unit_times[count - 1]);
}

double gp_packing_bound(const gp_task_set *set)
{
    gp_keyed *sorted = set->keyed;
    for (int i = 0; i < set->count; i++)
        sorted[i] = (gp_keyed){-set->items[i].work, i};
    gp_sort_keyed(sorted, sorted + set->count, set->count);
    double best = 0, before = INFINITY, after = INFINITY;
    for (int i = 0; i < set->count; i++) {
        const gp_relaxed_task *item = &set->items[sorted[i].item];
        set->largest_work[i + 1] = set->largest_work[i] + item->work;
        before = gp_sooner(before, item->head_tail[0]);
        after = gp_sooner(after, item->head_tail[1]);
        best = gp_later(best, before + packing_time(set, i + 1, item->work) + after);
    }
    return best;
}
