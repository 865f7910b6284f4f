/* The bounded queue between two stages of a pipeline in a run. As in a ring, a slot is in use from
 * when the stage before begins an item until the stage after has finished it. */
#ifndef GP_EXECUTOR_LINK_H
#define GP_EXECUTOR_LINK_H

#include "models/core/context.h"

typedef struct {
    double entered; /* the pipeline */
    double due;     /* at its present stage */
    double draw;    /* uniform from 0 to 1: picks its queue there */
} gp_item;

typedef struct {
    gp_item *items;
    int slots, free_slots;
    int first, count; /* of the items that wait */
    double pushed;
} gp_link;

/* A stage's neighbours. Either may be NULL. */
typedef struct {
    gp_link *in, *out;
} gp_links;

static inline void gp_link_empty(gp_link *link)
{
    *link = (gp_link){link->items, link->slots, .free_slots = link->slots};
}

/* Counts from the item that has waited longest. */
static inline gp_item *gp_link_at(const gp_link *link, int position)
{
    return &link->items[(link->first + position) % link->slots];
}

static inline void gp_link_push(gp_link *link, gp_item item)
{
    *gp_link_at(link, link->count++) = item;
    link->pushed++;
}

static inline gp_item gp_link_remove(gp_link *link, int position)
{
    gp_item item = *gp_link_at(link, position);
    for (; position > 0; position--)
        *gp_link_at(link, position) = *gp_link_at(link, position - 1);
    link->first = (link->first + 1) % link->slots;
    link->count--;
    return item;
}

#endif
