#include "solver/fleet/model/layouts.h"

#include "models/evaluate/mig.h"

#include <string.h>

#define MAX_LAYOUTS 100000

typedef struct {
    gp_ctx *ctx;
    const gp_sizes *sizes;
    bool placed;
    gp_layouts *layouts;
    unsigned char *instances; /* of the layout being built */
} listing;

static bool fits(const listing *list, int total)
{
    if (!list->placed)
        return total == 1;
    gp_mig_instance placements[GP_MAX_INSTANCES + 1];
    int count = 0;
    for (int shape = 0; shape < list->layouts->shape_count; shape++)
        for (int i = 0; i < list->instances[shape]; i++)
            placements[count++] = (gp_mig_instance){list->sizes->sizes[shape].mig, -1};
    return gp_mig_fit(placements, count);
}

/* Lists them in ascending order of their bytes, which find_layout relies on. */
static bool list_from(listing *list, int shape, int total)
{
    gp_layouts *layouts = list->layouts;
    if (total > GP_MAX_INSTANCES || layouts->count > MAX_LAYOUTS)
        return gp_fail(list->ctx, GP_BAD_INPUT,
                       "its MIG table allows more than %d instances or %d layouts",
                       GP_MAX_INSTANCES, MAX_LAYOUTS);
    if (shape == layouts->shape_count) {
        void *instances = gp_append(list->ctx, &layouts->instances, &layouts->count, (size_t)shape);
        return instances && memcpy(instances, list->instances, (size_t)shape);
    }
    do {
        if (!list_from(list, shape + 1, total))
            return false;
        list->instances[shape]++;
    } while (fits(list, ++total));
    list->instances[shape] = 0;
    return true;
}

static int find_layout(const gp_layouts *layouts, const unsigned char *instances)
{
    size_t shapes = (size_t)layouts->shape_count;
    for (int low = 0, high = layouts->count; low < high;) {
        int middle = (low + high) / 2;
        int order = memcmp(layouts->instances + middle * shapes, instances, shapes);
        if (order == 0)
            return middle;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return -1;
}

static void link_layouts(gp_layouts *layouts, unsigned char *instances)
{
    int shapes = layouts->shape_count;
    for (int layout = 0; layout < layouts->count; layout++) {
        bool full = true;
        memcpy(instances, layouts->instances + layout * shapes, (size_t)shapes);
        for (int shape = 0; shape < shapes; shape++) {
            int at = layout * shapes + shape;
            instances[shape] = layouts->instances[at] + 1;
            full &= (layouts->with[at] = find_layout(layouts, instances)) < 0;
            instances[shape] = layouts->instances[at] - 1;
            layouts->without[at] = find_layout(layouts, instances);
            instances[shape] = layouts->instances[at];
        }
        if (full)
            layouts->full[layouts->full_count++] = layout;
    }
}

static bool can_stand_in(const gp_layouts *layouts, int shape, int other)
{
    for (int layout = 0; layout < layouts->count; layout++)
        if (gp_layout_with(layouts, layout, other) >= 0 &&
            gp_layout_with(layouts, layout, shape) < 0)
            return false;
    return true;
}

bool gp_layouts_list(gp_ctx *ctx, const gp_sizes *sizes, bool placed, gp_layouts *layouts)
{
    int shapes = placed ? sizes->count : 1;
    *layouts = (gp_layouts){.shape_count = shapes};
    listing list = {ctx, sizes, placed, layouts, GP_NEW(ctx, unsigned char, shapes)};
    if (!list.instances || !list_from(&list, 0, 0))
        return false;
    layouts->with = GP_NEW(ctx, int, layouts->count *shapes);
    layouts->without = GP_NEW(ctx, int, layouts->count *shapes);
    layouts->full = GP_NEW(ctx, int, layouts->count);
    layouts->smaller = GP_NEW(ctx, bool, shapes *shapes);
    if (!layouts->with || !layouts->without || !layouts->full || !layouts->smaller)
        return false;
    link_layouts(layouts, list.instances);
    for (int a = 0; a < shapes; a++)
        for (int b = 0; b < shapes; b++)
            layouts->smaller[a * shapes + b] = can_stand_in(layouts, a, b);
    return true;
}
