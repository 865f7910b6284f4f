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

static int by_card(const void *a, const void *b, void *cards)
{
    const gp_configuration *left = (const gp_configuration *)cards + *(const int *)a;
    const gp_configuration *right = (const gp_configuration *)cards + *(const int *)b;
    return left->type != right->type ? GP_ORDER(left->type, right->type)
                                     : GP_ORDER(left->slot, right->slot);
}

/* The cards' positions, by ascending index in the workload. */
static int *sort_cards(gp_ctx *ctx, const gp_assignment *assignment)
{
    int *order = GP_NEW(ctx, int, assignment->card_count);
    if (!order)
        return NULL;
    for (int i = 0; i < assignment->card_count; i++)
        order[i] = i;
    qsort_r(order, (size_t)assignment->card_count, sizeof *order, by_card, assignment->cards);
    return order;
}

int *gp_group_by_node(gp_ctx *ctx, const gp_assignment *assignment)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_gpu_type *types = assignment->inventory->model->workload->types;
    const int *order = sort_cards(&scratch, assignment);
    int *nodes = order ? GP_NEW(ctx, int, assignment->card_count) : NULL;
    for (int i = 0, first = 0; nodes && i < assignment->card_count; i++) {
        const gp_configuration *card = &assignment->cards[order[i]];
        const gp_configuration *leader = &assignment->cards[order[first]];
        int size = gp_cards_per_node(&types[card->type]);
        if (card->type != leader->type || card->slot / size != leader->slot / size)
            first = i;
        nodes[order[i]] = order[first];
    }
    return nodes;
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
    gp_configuration_copy(&assignment->cards[index], card);
    return true;
}

bool gp_assignment_copy(gp_assignment *to, const gp_assignment *from)
{
    while (to->card_count > from->card_count)
        gp_drop_card(to, to->card_count - 1);
    for (int i = 0; i < from->card_count; i++)
        if (!gp_assignment_set(to, i, &from->cards[i]))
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
    if (fragment->is_fixed)
        return false;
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
    card->is_confirmed = false;
    return true;
}

void gp_drop_card(gp_assignment *assignment, int index)
{
    int last = --assignment->card_count;
    assignment->cards[index] = assignment->cards[last];
    assignment->rooms[index] = assignment->rooms[last];
    assignment->cards[last] = (gp_configuration){0};
    assignment->rooms[last] = 0;
}

double *gp_sum_fragments(gp_ctx *ctx, const gp_assignment *assignment)
{
    double *sums = GP_NEW(ctx, double, assignment->inventory->model->workload->job_count);
    for (int i = 0; sums && i < assignment->card_count; i++) {
        const gp_configuration *card = &assignment->cards[i];
        for (const gp_fragment *at = card->fragments; at < card->fragments + card->count; at++)
            sums[at->job] += at->rate ? at->rate : 1;
    }
    return sums;
}

/* For each job, the part of its fragments' rates that is its traffic while no card is lost. */
static double *usual_parts(gp_ctx *ctx, const gp_assignment *assignment)
{
    const gp_workload *workload = assignment->inventory->model->workload;
    double *parts = gp_sum_fragments(ctx, assignment);
    for (int job = 0; parts && job < workload->job_count; job++)
        parts[job] = workload->jobs[job].survive ? workload->jobs[job].rate / parts[job] : 1;
    return parts;
}

static bool is_slot_vacant(const gp_assignment *assignment, int type, int slot)
{
    const gp_workload *workload = assignment->inventory->model->workload;
    for (int i = 0; i < assignment->card_count; i++) {
        const gp_configuration *card = &assignment->cards[i];
        if (card->type == type && card->slot == slot && card->deployed)
            return false;
    }
    return !gp_idset_has(assignment->inventory->lost, gp_first_card(workload, type) + slot);
}

bool gp_assignment_to_plan(gp_ctx *ctx, const gp_assignment *assignment, gp_plan *plan)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_workload *workload = assignment->inventory->model->workload;
    const int *order = sort_cards(&scratch, assignment);
    const double *parts = usual_parts(&scratch, assignment);
    gp_plan_gpu *gpus = GP_NEW(ctx, gp_plan_gpu, assignment->card_count);
    if (!order || !parts || !gpus)
        return false;
    int count = 0;
    for (int i = 0, lowest = 0; i < assignment->card_count; i++) {
        const gp_configuration *card = &assignment->cards[order[i]];
        if (i > 0 && card->type != assignment->cards[order[i - 1]].type)
            lowest = 0;
        if (!card->count)
            continue;
        if (!gp_configuration_decisions(ctx, assignment->inventory, card, parts, &gpus[count]))
            return false;
        /* A card that could be any of its type takes the lowest index that is free. */
        bool keeps_slot = card->deployed || gp_cards_per_node(&workload->types[card->type]) > 1;
        while (!keeps_slot && !is_slot_vacant(assignment, card->type, lowest))
            lowest++;
        gpus[count++].index =
            gp_first_card(workload, card->type) + (keeps_slot ? card->slot : lowest++);
    }
    gp_sort_plan_gpus(gpus, count);
    plan->gpus = gpus;
    plan->gpu_count = count;
    return true;
}
