#include "solver/fleet/search/assignment.h"

#include "solver/fleet/replan/steps.h"

#include <stdlib.h>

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

int gp_cards_open(const gp_assignment *assignment, int type)
{
    int count = 0;
    for (int i = 0; i < assignment->card_count; i++)
        count += assignment->cards[i].type == type;
    return count;
}

int gp_least_useful_card(const gp_assignment *assignment)
{
    const gp_model *model = assignment->inventory->model;
    int best = 0;
    double least = INFINITY;
    for (int i = 0; i < assignment->card_count; i++) {
        const gp_configuration *card = &assignment->cards[i];
        double used = 0;
        for (const gp_fragment *at = card->fragments; at < card->fragments + card->count; at++)
            used += gp_fragment_setting(assignment->inventory, card->type, at).size.sms /
                    fmin(fmax(at->headroom, 1), 100);
        if (model->workload->objective == GP_COST)
            used /= model->workload->types[card->type].cost;
        if (used < least && (card->count || model->workload->objective == GP_COST)) {
            least = used;
            best = i;
        }
    }
    return best;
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
    for (int open = gp_cards_open(assignment, type);
         pool->family >= 0 && open < gp_min(count, pool->count); open++)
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

bool gp_add_fragment(gp_assignment *assignment, int index, gp_fragment fragment)
{
    gp_configuration *card = &assignment->cards[index];
    if (!make_room(assignment, index, card->count + 1))
        return false;
    card->fragments[card->count++] = fragment;
    return true;
}

int gp_emptiest_card(const gp_assignment *assignment, int type, int job, int excluded)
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
        int target = gp_emptiest_card(assignment, card->type, fragment.job, index);
        if (target < 0)
            return true;
        gp_translate_fragment(assignment->inventory, card->type, assignment->cards[target].type,
                              &fragment);
        if (!gp_add_fragment(assignment, target, fragment))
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

static bool is_index_taken(const gp_assignment *assignment, gp_idset lost, int index)
{
    for (int i = 0; i < assignment->card_count; i++)
        if (assignment->cards[i].deployed && assignment->cards[i].deployed->index == index)
            return true;
    return gp_idset_has(lost, index);
}

static int by_index(const void *a, const void *b)
{
    return GP_ORDER(((const gp_plan_gpu *)a)->index, ((const gp_plan_gpu *)b)->index);
}

bool gp_assignment_to_plan(gp_ctx *ctx, const gp_assignment *assignment, gp_idset lost,
                           gp_plan *plan)
{
    const gp_workload *workload = assignment->inventory->model->workload;
    gp_plan_gpu *gpus = GP_NEW(ctx, gp_plan_gpu, assignment->card_count);
    int count = 0;
    for (int type = 0; gpus && type < workload->type_count; type++) {
        int next = gp_first_card(workload, type);
        for (int i = 0; i < assignment->card_count; i++) {
            const gp_configuration *card = &assignment->cards[i];
            if (card->type != type || !card->count)
                continue;
            if (!gp_configuration_decisions(ctx, assignment->inventory, card, &gpus[count]))
                return false;
            while (!card->deployed && is_index_taken(assignment, lost, next))
                next++;
            gpus[count++].index = card->deployed ? card->deployed->index : next++;
        }
    }
    if (!gpus)
        return false;
    qsort(gpus, (size_t)count, sizeof *gpus, by_index);
    plan->gpus = gpus;
    plan->gpu_count = count;
    return true;
}
