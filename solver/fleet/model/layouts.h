/* Every way to divide one card into instances. The shape of a MIG instance is a position in
 * the card's legal sizes. Under the other mechanisms the whole card is the one instance. */
#ifndef GP_SOLVER_FLEET_MODEL_LAYOUTS_H
#define GP_SOLVER_FLEET_MODEL_LAYOUTS_H

#include "models/core/mechanism.h"

#define GP_MAX_INSTANCES 16

/* Layout 0 has no instances. The tables have an entry for each layout and shape. */
typedef struct {
    int count, shape_count;
    unsigned char *instances;
    int *with, *without; /* the layout with one more, or one fewer, of the shape; -1 if none */
    int *full;           /* the layouts that can take no further instance */
    int full_count;
    bool *smaller; /* [a][b]: an instance of shape a can stand wherever one of shape b does */
} gp_layouts;

bool gp_layouts_list(gp_ctx *ctx, const gp_sizes *sizes, bool placed, gp_layouts *layouts);

static inline int gp_layout_instances(const gp_layouts *layouts, int layout, int shape)
{
    return layouts->instances[layout * layouts->shape_count + shape];
}

static inline int gp_layout_with(const gp_layouts *layouts, int layout, int shape)
{
    return layouts->with[layout * layouts->shape_count + shape];
}

static inline int gp_layout_without(const gp_layouts *layouts, int layout, int shape)
{
    return layouts->without[layout * layouts->shape_count + shape];
}

#endif
