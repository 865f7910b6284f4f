#include "solver/fleet/packing/card_indices.h"

#include "models/core/replicas.h"

#include <stdlib.h>

/* The indices of a node, or of a type whose nodes do not matter. */
typedef struct {
    int next_idle, next_vacated, end;
} index_range;

typedef struct {
    const gp_packing *packing;
    gp_idset reserved;
    index_range *ranges; /* for each type, and then for each node */
    gp_numbered_card *cards;
    int count;
    int kept; /* the first so many cards, in order, are running ones */
} numberer;

static int by_index(const void *a, const void *b)
{
    return GP_ORDER(((const gp_numbered_card *)a)->index, ((const gp_numbered_card *)b)->index);
}

/* Widths that are powers of two then start at multiples of themselves, as NVLink groups do. */
static int widest_first(const void *a, const void *b)
{
    const gp_bin *left = ((const gp_numbered_card *)a)->bin,
                 *right = ((const gp_numbered_card *)b)->bin;
    return left->cards != right->cards ? GP_ORDER(right->cards, left->cards)
                                       : GP_ORDER(left, right);
}

static void open_ranges(numberer *self)
{
    const gp_workload *workload = self->packing->covering->model->workload;
    for (int type = 0, first = 0; type < workload->type_count;
         first += workload->types[type++].count) {
        const gp_node_pool *pool = &self->packing->pools[type];
        self->ranges[type] = (index_range){first, first, first + workload->types[type].count};
        for (int node = 0, start = first; node < pool->node_count; node++, start += pool->size)
            self->ranges[workload->type_count + pool->first_node + node] =
                (index_range){start, start, start + pool->size};
    }
}

/* The other cards of a running replica follow its first in the plan. */
static void keep_cards(numberer *self, const gp_bin *bin)
{
    int found = 0;
    for (const gp_plan_gpu *gpu = bin->old; found < bin->cards; gpu++) {
        if (gpu == bin->old || gp_sibling_on(gpu, bin->old->partitions)) {
            self->cards[self->count++] = (gp_numbered_card){gpu->index, bin};
            found++;
        }
    }
}

static bool is_vacated(const numberer *self, int index)
{
    return gp_idset_has(self->reserved, index) &&
           !gp_idset_has(self->packing->covering->lost, index) &&
           !bsearch(&(gp_numbered_card){index}, self->cards, (size_t)self->kept,
                    sizeof *self->cards, by_index);
}

static int take_index(numberer *self, const gp_bin *bin)
{
    const gp_covering *covering = self->packing->covering;
    index_range *range =
        &self->ranges[bin->node == GP_NO_NODE ? covering->card_kinds[bin->card_kind].type
                                              : covering->stock_count + bin->node];
    while (range->next_idle < range->end && gp_idset_has(self->reserved, range->next_idle))
        range->next_idle++;
    if (range->next_idle < range->end)
        return range->next_idle++;
    while (range->next_vacated < range->end && !is_vacated(self, range->next_vacated))
        range->next_vacated++;
    return range->next_vacated++;
}

gp_numbered_card *gp_number_cards(gp_ctx *ctx, const gp_packing *packing, gp_idset reserved,
                                  int *count)
{
    const gp_bin *end = packing->bins + packing->bin_count;
    *count = 0;
    for (const gp_bin *bin = packing->bins; bin < end; bin++)
        *count += bin->replica_count ? bin->cards : 0;
    numberer self = {packing, reserved,
                     GP_NEW(ctx, index_range, packing->covering->stock_count + packing->node_count),
                     GP_NEW(ctx, gp_numbered_card, *count)};
    if (!self.ranges || !self.cards)
        return NULL;
    open_ranges(&self);
    for (const gp_bin *bin = packing->bins; bin < end; bin++)
        if (bin->replica_count && bin->old)
            keep_cards(&self, bin);
    self.kept = self.count;
    for (const gp_bin *bin = packing->bins; bin < end; bin++)
        for (int i = 0; bin->replica_count && !bin->old && i < bin->cards; i++)
            self.cards[self.count++].bin = bin;
    qsort(self.cards, (size_t)self.kept, sizeof *self.cards, by_index);
    qsort(self.cards + self.kept, (size_t)(self.count - self.kept), sizeof *self.cards,
          widest_first);
    for (int i = self.kept; i < self.count; i++)
        self.cards[i].index = take_index(&self, self.cards[i].bin);
    qsort(self.cards, (size_t)self.count, sizeof *self.cards, by_index);
    return self.cards;
}
