#include "solver/fleet/search/assignment.h"

#include "models/evaluate/evaluate.h"
#include "models/evaluate/family.h"
#include "solver/fleet/replan/steps.h"

#include <float.h>
#include <stdlib.h>

/* Where the master leaves a service's part under this fraction of a replica, its others take it. */
#define LEAST_REPLICA 0.02

int gp_fragment_count(const gp_assignment *assignment)
{
    int count = 0;
    for (int i = 0; i < assignment->card_count; i++)
        count += assignment->cards[i].count;
    return count;
}

int gp_cards_in_use(const gp_assignment *assignment, int type)
{
    int count = 0;
    for (int i = 0; i < assignment->card_count; i++)
        count += assignment->cards[i].count && (type < 0 || assignment->cards[i].type == type);
    return count;
}

static bool make_room(gp_assignment *assignment, int index, int count)
{
    gp_configuration *card = &assignment->cards[index];
    if (count <= assignment->rooms[index])
        return true;
    gp_fragment *fragments = GP_NEW(assignment->ctx, gp_fragment, 2 * count);
    if (!fragments)
        return false;
    for (int i = 0; i < card->count; i++)
        fragments[i] = card->fragments[i];
    card->fragments = fragments;
    assignment->rooms[index] = 2 * count;
    return true;
}

bool gp_assignment_set(gp_assignment *assignment, int index, const gp_configuration *card)
{
    int rooms = assignment->card_count;
    if (index == assignment->card_count &&
        !(GP_PUSH(assignment->ctx, assignment->rooms, rooms) &&
          GP_PUSH(assignment->ctx, assignment->cards, assignment->card_count)))
        return false;
    if (!make_room(assignment, index, card->count))
        return false;
    gp_fragment *fragments = assignment->cards[index].fragments;
    for (int i = 0; i < card->count; i++)
        fragments[i] = card->fragments[i];
    assignment->cards[index] = *card;
    assignment->cards[index].fragments = fragments;
    return true;
}

bool gp_assignment_copy(gp_assignment *to, const gp_assignment *from)
{
    if (to->card_count > from->card_count)
        *to = gp_no_cards(to->ctx, to->inventory);
    for (int i = 0; i < from->card_count; i++)
        if (!gp_assignment_set(to, i, &from->cards[i]))
            return false;
    return true;
}

bool gp_open_cards(gp_assignment *assignment, int type, int count)
{
    const gp_pool *pool = &assignment->inventory->pools[type];
    gp_configuration empty = {.type = type, .clock = pool->clock_count - 1};
    int open = 0;
    for (int i = 0; i < assignment->card_count; i++)
        open += assignment->cards[i].type == type;
    for (; pool->family >= 0 && open < gp_min(count, pool->count); open++)
        if (!gp_assignment_set(assignment, assignment->card_count, &empty))
            return false;
    return true;
}

bool gp_translate_fragment(const gp_inventory *inventory, int from_type, int to_type,
                           gp_fragment *fragment)
{
    const gp_family *from = &inventory->families[inventory->pools[from_type].family];
    const gp_family *to = &inventory->families[inventory->pools[to_type].family];
    if (from == to)
        return true;
    const gp_job_table *table = &to->tables[fragment->job], *old = &from->tables[fragment->job];
    const gp_table_entry *entries = gp_table_entries(table, to->grid_count - 1);
    double wanted = gp_table_entries(old, from->grid_count - 1)[fragment->setting].throughput;
    double least = INFINITY;
    gp_setting variant = old->settings[fragment->setting];
    for (int setting = 0; setting < table->count; setting++) {
        double distance = fabs(entries[setting].throughput - wanted) +
                          (gp_same_variant(table->settings[setting], variant) ? 0 : wanted);
        if (distance < least) {
            least = distance;
            fragment->setting = setting;
        }
    }
    return table->count > 0;
}

static bool add_fragment(gp_assignment *assignment, int index, gp_fragment fragment)
{
    gp_configuration *card = &assignment->cards[index];
    if (!make_room(assignment, index, card->count + 1))
        return false;
    card->fragments[card->count++] = fragment;
    return true;
}

/* Worst fit: the emptiest card, of the fragment's own family if it has any. -1 if there is none. */
static int emptiest_card(const gp_assignment *assignment, int type, int job, int excluded)
{
    const gp_inventory *inventory = assignment->inventory;
    int best = -1;
    double least = INFINITY;
    for (int i = 0; i < assignment->card_count; i++) {
        const gp_configuration *card = &assignment->cards[i];
        if (i == excluded || !gp_table_on(inventory, card->type, job)->count)
            continue;
        double fill = (double)gp_configuration_units(inventory, card) /
                          inventory->model->sizes[card->type].budget +
                      (inventory->pools[card->type].family != inventory->pools[type].family);
        if (fill < least) {
            least = fill;
            best = i;
        }
    }
    return best;
}

bool gp_close_card(gp_assignment *assignment, int index, bool *closed)
{
    gp_configuration *card = &assignment->cards[index];
    *closed = false;
    for (; card->count; card->count--) {
        gp_fragment fragment = card->fragments[card->count - 1];
        int target = emptiest_card(assignment, card->type, fragment.job, index);
        if (target < 0)
            return true;
        gp_translate_fragment(assignment->inventory, card->type, assignment->cards[target].type,
                              &fragment);
        if (!add_fragment(assignment, target, fragment))
            return false;
    }
    int last = --assignment->card_count;
    *card = assignment->cards[last];
    assignment->rooms[index] = assignment->rooms[last];
    assignment->cards[last] = (gp_configuration){0};
    assignment->rooms[last] = 0;
    *closed = true;
    return true;
}

/* Rounds each family's running total up, taking its most used types first. */
static bool open_as_solved(gp_assignment *assignment, const gp_class_solution *solution)
{
    const gp_inventory *inventory = assignment->inventory;
    for (int f = 0; f < inventory->family_count; f++) {
        const gp_family *family = &inventory->families[f];
        double wanted = 0;
        int first = assignment->card_count;
        for (int i = 0; i < family->type_count; i++) {
            wanted += solution->cards[family->types[i]];
            if (!gp_open_cards(assignment, family->types[i],
                               (int)(solution->cards[family->types[i]] + 1e-6)))
                return false;
        }
        for (int i = 0; i < family->type_count && assignment->card_count - first < wanted - 1e-6;
             i++)
            if (!gp_open_cards(assignment, family->types[i],
                               (int)ceil(solution->cards[family->types[i]] - 1e-6)))
                return false;
    }
    return true;
}

typedef struct {
    gp_fragment fragment;
    const gp_class_share *share;
    int units;
} unplaced_fragment;

static int largest_first(const void *a, const void *b)
{
    const unplaced_fragment *left = a, *right = b;
    return left->units != right->units ? GP_ORDER(right->units, left->units)
                                       : GP_ORDER(left->share, right->share);
}

/* A job with no rate takes its largest share whole. A service keeps each that is worth a replica.
 */
static bool round_shares(gp_ctx *ctx, const gp_inventory *inventory,
                         const gp_class_solution *solution, unplaced_fragment **list, int *count)
{
    const gp_workload *workload = inventory->model->workload;
    const gp_class_share *end = solution->shares + solution->share_count;
    const gp_class_share **largest = GP_NEW(ctx, const gp_class_share *, workload->job_count);
    double *kept = GP_NEW(ctx, double, workload->job_count);
    if (!largest || !kept)
        return false;
    for (const gp_class_share *share = solution->shares; share < end; share++)
        if (!largest[share->job] || share->fraction > largest[share->job]->fraction)
            largest[share->job] = share;
    for (const gp_class_share *share = solution->shares; share < end; share++) {
        double rate = workload->jobs[share->job].rate, replicas = share->fraction * share->replicas;
        if (share != largest[share->job] && (!rate || replicas < LEAST_REPLICA))
            continue;
        kept[share->job] += share->fraction;
        const gp_job_table *table = &inventory->families[share->family].tables[share->job];
        for (int whole = gp_max((int)lround(replicas), 1), i = 0; i < whole; i++) {
            unplaced_fragment *next = GP_PUSH(ctx, *list, *count);
            if (!next)
                return false;
            *next =
                (unplaced_fragment){{share->job, share->setting, rate * share->fraction / whole},
                                    share,
                                    table->settings[share->setting].size.units};
        }
    }
    for (int i = 0; i < *count; i++)
        (*list)[i].fragment.rate /= kept[(*list)[i].fragment.job];
    for (int job = 0; job < workload->job_count; job++)
        *count = largest[job] ? *count : 0;
    return true;
}

static int nearest_clock(const gp_pool *pool, double mhz)
{
    int clock = 0;
    while (clock < pool->clock_count - 1 && !gp_at_least(pool->clocks[clock].ceiling_mhz, mhz))
        clock++;
    return clock;
}

bool gp_assignment_from_shares(gp_assignment *assignment, const gp_class_solution *solution,
                               bool *complete)
{
    GP_SCRATCH(scratch, assignment->ctx->error);
    const gp_inventory *inventory = assignment->inventory;
    unplaced_fragment *list = NULL;
    int count = 0;
    *complete = false;
    if (!open_as_solved(assignment, solution) ||
        !round_shares(&scratch, inventory, solution, &list, &count))
        return false;
    if (!count)
        return true;
    qsort(list, (size_t)count, sizeof *list, largest_first);
    for (unplaced_fragment *next = list; next < list + count; next++) {
        int type = inventory->families[next->share->family].representative;
        int index = emptiest_card(assignment, type, next->fragment.job, -1);
        if (index < 0)
            return true;
        gp_configuration *card = &assignment->cards[index];
        int clock =
            nearest_clock(&inventory->pools[card->type],
                          gp_matching_clock(inventory->model, type, next->share->mhz, card->type));
        if (!card->count) {
            card->score_per_watt = next->share->score_per_watt;
            card->clock = clock;
        }
        next->fragment.clock_offset = clock - card->clock;
        gp_translate_fragment(inventory, type, card->type, &next->fragment);
        if (!add_fragment(assignment, index, next->fragment))
            return false;
    }
    *complete = true;
    return true;
}

/* -1 if the job may no longer have the partition's setting. */
static int find_setting(const gp_job_table *table, const gp_partition *partition)
{
    for (int i = 0; i < table->count; i++) {
        gp_setting setting = table->settings[i];
        if (setting.batch == partition->batch && setting.procs == partition->procs &&
            setting.size.percent == partition->percent && setting.size.sms == partition->sms)
            return i;
    }
    return -1;
}

bool gp_assignment_from_plan(gp_assignment *assignment, const gp_plan *plan, bool *complete)
{
    const gp_inventory *inventory = assignment->inventory;
    const gp_workload *workload = inventory->model->workload;
    *complete = false;
    for (const gp_plan_gpu *gpu = plan->gpus; gpu < plan->gpus + plan->gpu_count; gpu++) {
        gp_configuration card = {.type = gp_card_type(workload, gpu->index)};
        const gp_pool *pool = &inventory->pools[card.type];
        card.clock = nearest_clock(pool, gpu->clock_count == 1 ? gpu->clocks->mhz : DBL_MAX);
        if (!gp_assignment_set(assignment, assignment->card_count, &card))
            return false;
        for (int i = 0; i < gpu->partition_count; i++) {
            gp_fragment fragment = {.job = gp_workload_job_index(workload, gpu->partitions[i].job),
                                    .rate = gpu->partitions[i].rate};
            fragment.setting =
                find_setting(gp_table_on(inventory, card.type, fragment.job), &gpu->partitions[i]);
            if (gpu->clock_count > 1)
                fragment.clock_offset = nearest_clock(pool, gpu->partitions[i].mhz) - card.clock;
            if (fragment.setting < 0)
                return true;
            if (!add_fragment(assignment, assignment->card_count - 1, fragment))
                return false;
        }
    }
    *complete = true;
    return true;
}

bool gp_assignment_to_plan(gp_ctx *ctx, const gp_assignment *assignment, gp_idset lost,
                           gp_plan *plan)
{
    const gp_workload *workload = assignment->inventory->model->workload;
    plan->gpu_count = 0;
    if (!(plan->gpus = GP_NEW(ctx, gp_plan_gpu, assignment->card_count)))
        return false;
    for (int type = 0; type < workload->type_count; type++) {
        int index = gp_first_card(workload, type);
        for (int i = 0; i < assignment->card_count; i++) {
            const gp_configuration *card = &assignment->cards[i];
            if (card->type != type || !card->count)
                continue;
            gp_plan_gpu *gpu = &plan->gpus[plan->gpu_count++];
            if (!gp_configuration_decisions(ctx, assignment->inventory, card, gpu))
                return false;
            while (gp_idset_has(lost, index))
                index++;
            gpu->index = index++;
        }
    }
    return true;
}
