#include "solver/fleet/search/cards.h"

#include "solver/fleet/replan/steps.h"

#include <stdlib.h>

/* In cards' worth of fill: what counts against a card when a fragment is placed. */
#define FOREIGN_FAMILY 1
#define SAME_DOMAIN 2
#define FOREIGN_TENANT 8
/* Beyond this, headroom says nothing more of how little of its size a fragment needs. */
#define MOST_HEADROOM 100

static const gp_workload *workload_of(const gp_assignment *assignment)
{
    return assignment->inventory->model->workload;
}

/* The cards that are paid for together. */
static int billed_together(const gp_workload *workload, int type)
{
    return workload->objective == GP_COST ? gp_cards_per_node(&workload->types[type]) : 1;
}

static bool open_group(gp_assignment *assignment, int type, gp_idset taken, int first_slot,
                       int *open)
{
    const gp_workload *workload = workload_of(assignment);
    const gp_pool *pool = &assignment->inventory->pools[type];
    gp_idset lost = assignment->inventory->lost;
    gp_configuration empty = {.type = type, .clock = pool->clock_count - 1};
    int end = first_slot + billed_together(workload, type);
    for (empty.slot = first_slot; empty.slot < end && *open < pool->count; empty.slot++) {
        bool is_lost = lost.count && empty.slot < workload->types[type].count &&
                       gp_idset_has(lost, gp_first_card(workload, type) + empty.slot);
        if (is_lost || gp_idset_has(taken, empty.slot))
            continue;
        if (!gp_assignment_set(assignment, assignment->card_count, &empty))
            return false;
        ++*open;
    }
    return true;
}

bool gp_open_cards(gp_assignment *assignment, int type, int count)
{
    GP_SCRATCH(scratch, assignment->ctx->error);
    const gp_pool *pool = &assignment->inventory->pools[type];
    int group = billed_together(workload_of(assignment), type);
    gp_idset taken = {GP_NEW(&scratch, int, gp_cards_open(assignment, type)), 0};
    if (!taken.ids || pool->family < 0)
        return taken.ids;
    for (int i = 0; i < assignment->card_count; i++)
        if (assignment->cards[i].type == type)
            taken.ids[taken.count++] = assignment->cards[i].slot;
    qsort(taken.ids, (size_t)taken.count, sizeof(int), gp_compare_ints);
    int open = taken.count;
    for (int i = 0; i < taken.count; i++)
        if ((i == 0 || taken.ids[i] / group != taken.ids[i - 1] / group) &&
            !open_group(assignment, type, taken, taken.ids[i] / group * group, &open))
            return false;
    for (int first = 0, next = 0; open < gp_min(count, pool->count); first += group) {
        while (next < taken.count && taken.ids[next] < first)
            next++;
        bool is_complete = next < taken.count && taken.ids[next] < first + group;
        if (!is_complete && !open_group(assignment, type, taken, first, &open))
            return false;
    }
    return true;
}

static double sms_for_price(const gp_workload *workload, int type)
{
    double price = workload->objective == GP_COST ? workload->types[type].cost : 1;
    return workload->types[type].device->sm_count / price;
}

/* The open cards show which type suits the jobs. */
static bool is_preferred(const gp_assignment *assignment, int type, int other)
{
    const gp_workload *workload = workload_of(assignment);
    double spent = gp_cards_open(assignment, type) * workload->types[type].cost;
    double others = gp_cards_open(assignment, other) * workload->types[other].cost;
    return spent != others ? spent > others
                           : sms_for_price(workload, type) > sms_for_price(workload, other);
}

bool gp_open_more_cards(gp_assignment *assignment, int more)
{
    const gp_workload *workload = workload_of(assignment);
    for (int wanted = assignment->card_count + more; assignment->card_count < wanted;) {
        int best = -1;
        for (int type = 0; type < workload->type_count; type++) {
            const gp_pool *pool = &assignment->inventory->pools[type];
            if (pool->family >= 0 && gp_cards_open(assignment, type) < pool->count &&
                (best < 0 || is_preferred(assignment, type, best)))
                best = type;
        }
        if (best < 0)
            return true;
        if (!gp_open_cards(assignment, best,
                           gp_cards_open(assignment, best) + wanted - assignment->card_count))
            return false;
    }
    return true;
}

bool gp_assignment_cost(const gp_assignment *assignment, bool counts_empty, double *cost)
{
    GP_SCRATCH(scratch, assignment->ctx->error);
    const gp_workload *workload = workload_of(assignment);
    const int *nodes = gp_group_by_node(&scratch, assignment);
    bool *is_paid = GP_NEW(&scratch, bool, assignment->card_count);
    *cost = 0;
    for (int i = 0; nodes && is_paid && i < assignment->card_count; i++) {
        const gp_gpu_type *type = &workload->types[assignment->cards[i].type];
        if (is_paid[nodes[i]] || !(counts_empty || assignment->cards[i].count))
            continue;
        is_paid[nodes[i]] = true;
        *cost += type->cost * gp_cards_per_node(type);
    }
    return nodes && is_paid;
}

static bool is_in_node(const gp_workload *workload, const gp_configuration *card,
                       const gp_configuration *other)
{
    int size = gp_cards_per_node(&workload->types[card->type]);
    return card->type == other->type && card->slot / size == other->slot / size;
}

static bool runs_job(const gp_configuration *card, int job)
{
    for (int i = 0; i < card->count; i++)
        if (card->fragments[i].job == job)
            return true;
    return false;
}

static bool domain_runs_job(const gp_assignment *assignment, int position, int job, int excluded)
{
    const gp_workload *workload = workload_of(assignment);
    const gp_configuration *card = &assignment->cards[position];
    if (gp_least_domains(&workload->jobs[job], GP_DOMAIN_NODE) < 2)
        return runs_job(card, job);
    for (int i = 0; i < assignment->card_count; i++)
        if (i != excluded && is_in_node(workload, card, &assignment->cards[i]) &&
            runs_job(&assignment->cards[i], job))
            return true;
    return false;
}

/* `owner` is the tenant for which the card is kept while it is empty, or -1. */
static double fill_of(const gp_inventory *inventory, const gp_configuration *card, int job,
                      int owner)
{
    double fill = (double)gp_configuration_units(inventory, card) /
                  inventory->model->sizes[card->type].budget;
    if (inventory->tenant_count == 1)
        return fill;
    int tenant = card->count ? gp_tenant_of(inventory, card) : owner;
    return tenant < 0 ? 1 : fill + FOREIGN_TENANT * (tenant != inventory->tenants[job]);
}

int gp_emptiest_card(const gp_assignment *assignment, int type, const gp_fragment *fragment,
                     int excluded, const int *owners)
{
    const gp_inventory *inventory = assignment->inventory;
    int best = -1, job = fragment->job;
    bool spreads = gp_needs_several_domains(&workload_of(assignment)->jobs[job]);
    double least = INFINITY;
    for (int i = 0; i < assignment->card_count; i++) {
        const gp_configuration *card = &assignment->cards[i];
        bool is_foreign = inventory->pools[card->type].family != inventory->pools[type].family;
        if (i == excluded || !gp_table_on(inventory, card->type, job)->count ||
            (is_foreign && fragment->is_fixed))
            continue;
        double fill = fill_of(inventory, card, job, owners ? owners[i] : -1);
        fill += FOREIGN_FAMILY * (is_foreign || fill >= 1);
        if (fill < least && spreads && domain_runs_job(assignment, i, job, excluded))
            fill += SAME_DOMAIN;
        if (fill < least) {
            least = fill;
            best = i;
        }
    }
    return best;
}

/* The SMs that the card's fragments would need at no headroom, for its price. */
static double usefulness(const gp_assignment *assignment, const gp_configuration *card)
{
    const gp_workload *workload = workload_of(assignment);
    double sms = 0;
    for (const gp_fragment *at = card->fragments; at < card->fragments + card->count; at++)
        sms += gp_fragment_setting(assignment->inventory, card->type, at).size.sms /
               fmin(fmax(at->headroom, 1), MOST_HEADROOM);
    return workload->objective == GP_COST ? sms / workload->types[card->type].cost : sms;
}

/* Under `energy` an empty card draws nothing, so closing it would save nothing. */
static bool may_close(const gp_assignment *assignment, const gp_configuration *card,
                      const bool *spared)
{
    if (!card->count)
        return workload_of(assignment)->objective == GP_COST;
    return !spared || !spared[gp_tenant_of(assignment->inventory, card)];
}

/* The least useful card of the least useful node, or -1. Closed cards count as useless ones, so a
 * node that is being emptied stays the choice. */
static bool choose_target(const gp_assignment *assignment, const bool *spared, int *target)
{
    GP_SCRATCH(scratch, assignment->ctx->error);
    const gp_workload *workload = workload_of(assignment);
    const int *nodes = gp_group_by_node(&scratch, assignment);
    double *sums = GP_NEW(&scratch, double, assignment->card_count);
    if (!nodes || !sums)
        return false;
    for (int i = 0; i < assignment->card_count; i++)
        sums[nodes[i]] += usefulness(assignment, &assignment->cards[i]);
    double least_of_node = INFINITY, least = INFINITY;
    *target = -1;
    for (int i = 0; i < assignment->card_count; i++) {
        const gp_configuration *card = &assignment->cards[i];
        int group = billed_together(workload, card->type);
        double own = usefulness(assignment, card), mean = group > 1 ? sums[nodes[i]] / group : own;
        bool is_better = mean < least_of_node || (mean == least_of_node && own < least);
        if (is_better && (group > 1 || may_close(assignment, card, spared))) {
            least_of_node = mean;
            least = own;
            *target = i;
        }
    }
    return true;
}

/* The card whose fragments are spread: the target, or another of its type that can take its place.
 */
static int choose_emptied(const gp_assignment *assignment, const bool *spared, int target)
{
    const gp_configuration *cards = assignment->cards;
    if (billed_together(workload_of(assignment), cards[target].type) == 1)
        return target;
    int best = may_close(assignment, &cards[target], spared) ? target : -1;
    double least = best < 0 ? INFINITY : usefulness(assignment, &cards[target]);
    for (int i = 0; i < assignment->card_count; i++) {
        if (cards[i].type != cards[target].type || !may_close(assignment, &cards[i], spared))
            continue;
        double own = usefulness(assignment, &cards[i]);
        if (own < least) {
            least = own;
            best = i;
        }
    }
    return best;
}

bool gp_close_card(gp_assignment *assignment, const bool *spared, gp_closure *closure)
{
    int target;
    *closure = (gp_closure){.tenant = -1};
    if (!choose_target(assignment, spared, &target))
        return false;
    int emptied = target < 0 ? -1 : choose_emptied(assignment, spared, target);
    if (emptied < 0)
        return true;
    gp_configuration *card = &assignment->cards[emptied], *moved = &assignment->cards[target];
    moved->slot = card->slot;
    moved->deployed = card->deployed;
    moved->deployed_clock = card->deployed_clock;
    moved->deployed_fragments = card->deployed_fragments;
    moved->deployed_count = card->deployed_count;
    closure->tenant = card->count ? gp_tenant_of(assignment->inventory, card) : -1;
    for (; card->count; card->count--) {
        gp_fragment fragment = card->fragments[card->count - 1];
        int home = gp_emptiest_card(assignment, card->type, &fragment, emptied, NULL);
        if (home < 0)
            return true;
        gp_translate_fragment(assignment->inventory, card->type, assignment->cards[home].type,
                              &fragment);
        if (!gp_add_fragment(assignment, home, fragment))
            return false;
    }
    gp_drop_card(assignment, emptied);
    closure->is_closed = true;
    return true;
}
