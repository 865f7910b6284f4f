/* Which nodes a packing's cards are in. */
#include "solver/fleet/packing/nodes.h"

#include <limits.h>

static int type_of(const gp_packing *packing, const gp_bin *bin)
{
    return packing->covering->card_kinds[bin->card_kind].type;
}

/* Gives the node of a card of the workload, and takes `withheld` of its cards out of those that
 * bins may take. */
static int touch_node(gp_packing *packing, int index, int withheld)
{
    gp_card_location at = gp_locate_card(packing->covering->model->workload, index);
    if (at.type < 0 || !packing->pools[at.type].node_count)
        return GP_NO_NODE;
    gp_node_pool *pool = &packing->pools[at.type];
    packing->nodes[pool->first_node + at.node_of_type].free -= withheld;
    pool->touched = gp_max(pool->touched, at.node_of_type + 1);
    return pool->first_node + at.node_of_type;
}

bool gp_open_nodes(gp_packing *packing)
{
    const gp_covering *covering = packing->covering;
    const gp_gpu_type *types = covering->model->workload->types;
    if (!(packing->pools = GP_NEW(packing->ctx, gp_node_pool, covering->stock_count)))
        return false;
    int count = 0;
    for (int type = 0; type < covering->stock_count; type++) {
        int size = gp_covers_cluster(covering) ? gp_cards_per_node(&types[type]) : 1;
        int cards = gp_max(types[type].count, covering->stocks[type].count);
        packing->pools[type] =
            (gp_node_pool){.size = size,
                           .first_node = count,
                           .node_count = size > 1 ? cards / size : 0,
                           .limit = INT_MAX,
                           .free_cards = covering->stocks[type].count,
                           .regroups = gp_type_spans_cards(covering->model, type)};
        count += packing->pools[type].node_count;
    }
    if (!(packing->nodes = GP_NEW(packing->ctx, gp_packed_node, count)))
        return false;
    packing->node_count = count;
    for (int type = 0; type < covering->stock_count; type++) {
        const gp_node_pool *pool = &packing->pools[type];
        for (int node = pool->first_node; node < pool->first_node + pool->node_count; node++)
            packing->nodes[node] = (gp_packed_node){.type = type, .free = pool->size};
    }
    for (int i = 0; i < covering->lost.count; i++)
        touch_node(packing, covering->lost.ids[i], 1);
    return true;
}

void gp_bind_bin(gp_packing *packing, gp_bin *bin, const gp_deployed_card *card)
{
    bin->deployed = card;
    bin->old = card->gpu;
    int withheld = !packing->pools[card->type].regroups;
    bin->node = touch_node(packing, card->gpu->index, withheld);
    bin->changes = card->replica_count;
    packing->score.changes += bin->changes;
    packing->pools[card->type].free_cards -= withheld;
    packing->bin_count = gp_max(packing->bin_count, (int)(bin - packing->bins) + 1);
}

void gp_limit_nodes(gp_packing *packing, const int *limits)
{
    for (int type = 0; type < packing->covering->stock_count; type++)
        packing->pools[type].limit = limits ? limits[type] : INT_MAX;
}

static int nodes_to_try(const gp_node_pool *pool)
{
    return gp_min(pool->touched + 1, pool->node_count);
}

static bool some_node_has(const gp_packing *packing, const gp_node_pool *pool, int cards,
                          bool only_used)
{
    if (cards == 1 || !pool->node_count)
        return (only_used ? pool->free_in_used_nodes : pool->free_cards) >= cards;
    const gp_packed_node *nodes = &packing->nodes[pool->first_node];
    for (int node = nodes_to_try(pool) - 1; node >= 0; node--)
        if (nodes[node].free >= cards && (nodes[node].used || !only_used))
            return true;
    return false;
}

bool gp_can_open_cards(const gp_packing *packing, const gp_bin *bin, int type, int cards)
{
    const gp_node_pool *pool = &packing->pools[type];
    bool may_add_node = pool->nodes_used < pool->limit;
    if (!bin->deployed)
        return pool->free_cards >= cards && some_node_has(packing, pool, cards, !may_add_node);
    if (bin->deployed->type != type || bin->deployed->cards != cards)
        return false;
    int free_cards = bin->node == GP_NO_NODE ? pool->free_cards : packing->nodes[bin->node].free;
    return (!pool->regroups || free_cards >= cards) &&
           (may_add_node || (bin->node != GP_NO_NODE && packing->nodes[bin->node].used));
}

/* Lower is better, in this order. */
typedef struct {
    double load;
    bool is_unused;
    int waste;
} node_rank;

static bool ranks_before(node_rank a, node_rank b)
{
    if (a.load != b.load)
        return a.load < b.load;
    return a.is_unused != b.is_unused ? b.is_unused : a.waste < b.waste;
}

int gp_choose_node(gp_packing *packing, const gp_candidate *candidate, int job, bool may_spend)
{
    const gp_node_pool *pool = &packing->pools[gp_candidate_type(packing->covering, candidate)];
    int cards = gp_setting_gpus(candidate->setting);
    if (!pool->node_count)
        return GP_NO_NODE;
    const gp_job *limits = &packing->covering->model->workload->jobs[job];
    bool lacks_nodes = limits->spread == GP_DOMAIN_NODE && packing->supplies[job].missing;
    bool disperses = lacks_nodes || limits->survive == GP_DOMAIN_NODE;
    bool may_add_node = pool->nodes_used < pool->limit;
    bool is_affordable = may_spend || lacks_nodes || !packing->covering->whole_nodes ||
                         pool->limit < INT_MAX || !some_node_has(packing, pool, cards, true);
    int best = GP_NO_NODE, end = pool->first_node + nodes_to_try(pool);
    node_rank best_rank = {0};
    for (int node = pool->first_node; node < end; node++) {
        const gp_packed_node *state = &packing->nodes[node];
        if (state->free < cards || !(state->used || (may_add_node && is_affordable)))
            continue;
        node_rank rank = {disperses ? gp_domain_load(packing, job, GP_DOMAIN_NODE, NULL, node) : 0,
                          !state->used, state->used ? state->free : -state->free};
        if (best == GP_NO_NODE || ranks_before(rank, best_rank)) {
            best = node;
            best_rank = rank;
        }
    }
    return best;
}

double gp_opening_cost(const gp_packing *packing, int card_kind, int cards, int node)
{
    const gp_covering *covering = packing->covering;
    double cost = gp_card_cost(covering, card_kind);
    if (node == GP_NO_NODE || !covering->whole_nodes)
        return cards * cost;
    return packing->nodes[node].used ? 0 : cost * packing->pools[packing->nodes[node].type].size;
}

void gp_count_card(gp_packing *packing, const gp_bin *bin, int sign)
{
    int type = type_of(packing, bin), cards = sign * bin->cards;
    gp_node_pool *pool = &packing->pools[type];
    int taken = bin->deployed && !pool->regroups ? 0 : cards;
    packing->cards_used[type] += cards;
    pool->free_cards -= taken;
    if (sign > 0)
        packing->score.cost += gp_opening_cost(packing, bin->card_kind, bin->cards, bin->node);
    if (bin->node == GP_NO_NODE) {
        pool->nodes_used += cards;
    } else {
        gp_packed_node *node = &packing->nodes[bin->node];
        pool->free_in_used_nodes -= node->used ? node->free : 0;
        pool->nodes_used -= node->used > 0;
        node->used += cards;
        node->free -= taken;
        pool->nodes_used += node->used > 0;
        pool->free_in_used_nodes += node->used ? node->free : 0;
        pool->touched = gp_max(pool->touched, bin->node - pool->first_node + 1);
    }
    if (sign < 0)
        packing->score.cost -= gp_opening_cost(packing, bin->card_kind, bin->cards, bin->node);
}
