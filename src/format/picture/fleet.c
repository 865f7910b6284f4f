#include "models/core/number.h"
#include "src/format/picture/figures.h"

#include <stdlib.h>
#include <string.h>

enum { WIDTH = 960, NAME_WIDTH = 64, MOST_CARDS = 1200, ROOMY_CARDS = 24, USUAL_SLOTS = 8 };
enum { TYPE_HEIGHT = 30, NODE_HEIGHT = 22 };

typedef struct {
    double start, length; /* as fractions of the card */
} span;

/* With no device at hand, a profile's name gives its slices, and 3g and 7g reach one slot further.
 */
static span instance_span(const gp_partition *part, const gp_device *device)
{
    const gp_mig_profile *mig = device ? gp_device_mig_profile(device, part->mig_profile) : NULL;
    double slots = mig ? gp_device_mig_slots(device) : USUAL_SLOTS;
    int slices = (int)strtol(part->mig_profile, NULL, 10);
    int covered = mig ? mig->slots : slices + (slices == 3 || slices == 7);
    return (span){part->mig_start / slots, covered / slots};
}

static span partition_span(const gp_plan_gpu *gpu, int position, const gp_device *device)
{
    const gp_partition *part = &gpu->partitions[position];
    span whole = part->mig_profile ? instance_span(part, device) : (span){0, 1};
    if (part->mig_profile && !part->percent)
        return whole;
    double unit = whole.length / (part->percent ? 100 : gp_max(gpu->sms, 1));
    for (const gp_partition *earlier = gpu->partitions; earlier < part; earlier++)
        if (earlier->mig_start == part->mig_start)
            whole.start += unit * (part->percent ? earlier->percent : earlier->sms);
    return (span){whole.start, unit * (part->percent ? part->percent : part->sms)};
}

static void draw_card(const gp_svg *svg, const gp_plan_gpu *gpu, const gp_model *model,
                      gp_box strip)
{
    const gp_device *device =
        model ? model->workload->types[gp_card_type(model->workload, gpu->index)].device : NULL;
    gp_svg_text(svg, strip.x - 6, strip.y + strip.height / 2, GP_SMALL " " GP_MUTED " " GP_END,
                "GPU %d", gpu->index);
    gp_svg_rect(svg, strip, GP_SERIES_IDLE, gpu->device);
    for (int i = 0; i < gpu->partition_count; i++) {
        const gp_partition *part = &gpu->partitions[i];
        span place = partition_span(gpu, i, device);
        gp_box box = {strip.x + place.start * strip.width, strip.y, place.length * strip.width - 2,
                      strip.height};
        char size[64], tooltip[512];
        if (part->gpus > 1)
            snprintf(size, sizeof size, "replica %d, GPU %d of %d", part->replica, part->rank + 1,
                     part->gpus);
        else if (part->mig_profile)
            snprintf(size, sizeof size, "%s", part->mig_profile);
        else
            snprintf(size, sizeof size, part->percent ? "%d%%" : "%d SMs",
                     part->percent ? part->percent : part->sms);
        snprintf(tooltip, sizeof tooltip, "%s of %s, batch %d: %s", size, gpu->device, part->batch,
                 part->job);
        gp_svg_rect(svg, box, model ? gp_workload_job_index(model->workload, part->job) : i,
                    tooltip);
        if (box.height > 26) {
            box.height = box.height / 2 - 1;
            gp_svg_label(svg, (gp_box){box.x, box.y + box.height + 1, box.width, box.height},
                         GP_INK, size);
            box.y += 1;
        }
        gp_svg_label(svg, box, GP_INK, part->job);
    }
}

static bool same_type(const gp_plan_gpu *a, const gp_plan_gpu *b)
{
    return strcmp(a->device, b->device) == 0 && a->mechanism == b->mechanism &&
           a->per_node == b->per_node;
}

static bool same_node(const gp_plan_gpu *a, const gp_plan_gpu *b)
{
    return same_type(a, b) && gp_same_text(a->node, b->node);
}

/* How many cards from `first` on are `alike` with it. */
static int run_length(const gp_plan_gpu *first, const gp_plan_gpu *end,
                      bool (*alike)(const gp_plan_gpu *, const gp_plan_gpu *))
{
    int count = 1;
    while (first + count < end && alike(first, first + count))
        count++;
    return count;
}

/* With no `svg`, the same walk only measures the figure. */
typedef struct {
    const gp_svg *svg;
    const gp_model *model;
    const gp_plan_gpu *shown_end, *plan_end;
    int columns;
    double pitch;
} fleet_map;

static gp_box strip_at(const fleet_map *map, int column, double y)
{
    double width = (double)WIDTH / map->columns;
    return (gp_box){column * width + NAME_WIDTH, y, width - NAME_WIDTH - 4, map->pitch - 4};
}

/* These give the height that they have reached. A node's cards stand in one column. */
static double draw_node(const fleet_map *map, const gp_plan_gpu *cards, int count, int column,
                        double y)
{
    if (map->svg && cards->node) {
        gp_box strip = strip_at(map, column, y);
        int unused = cards->per_node - run_length(cards, map->plan_end, same_node);
        gp_clipped name = gp_clip_text(cards->node, strip.width / 2);
        gp_svg_text(map->svg, strip.x, y + NODE_HEIGHT / 2.0, GP_SMALL " " GP_STRONG, "%s",
                    name.text);
        if (unused > 0)
            gp_svg_text(map->svg, strip.x + strip.width, y + NODE_HEIGHT / 2.0,
                        GP_SMALL " " GP_MUTED " " GP_END, "%d of %d GPUs unused", unused,
                        cards->per_node);
    }
    y += cards->node ? NODE_HEIGHT : 0;
    for (int i = 0; map->svg && i < count; i++)
        draw_card(map->svg, &cards[i], map->model, strip_at(map, column, y + i * map->pitch));
    return y + count * map->pitch;
}

static double draw_type(const fleet_map *map, const gp_plan_gpu *cards, int count, double y)
{
    if (map->svg) {
        int all = run_length(cards, map->plan_end, same_type);
        gp_svg_text(map->svg, 4, y + TYPE_HEIGHT / 2.0, GP_STRONG, "%s under %s: %d GPU%s",
                    gp_clip_text(cards->device, WIDTH / 2.0).text,
                    gp_mechanism_names[cards->mechanism], all, all == 1 ? "" : "s");
    }
    double top = y + TYPE_HEIGHT, bottom = top;
    for (int first = 0, nodes = 0; first < count; nodes++) {
        int size = cards[first].node ? run_length(cards + first, cards + count, same_node) : 1;
        int column = nodes % map->columns;
        top = column ? top : bottom;
        bottom = fmax(bottom, draw_node(map, cards + first, size, column, top));
        first += size;
    }
    return bottom;
}

static double draw_types(const fleet_map *map, const gp_plan_gpu *cards)
{
    double y = 0;
    while (cards < map->shown_end) {
        int count = run_length(cards, map->shown_end, same_type);
        y = draw_type(map, cards, count, y) + 6;
        cards += count;
    }
    return y;
}

void gp_draw_fleet(const gp_svg *svg, const gp_plan *plan, const gp_model *model)
{
    int shown = gp_min(plan->gpu_count, MOST_CARDS), hidden = plan->gpu_count - shown;
    bool roomy = shown <= ROOMY_CARDS;
    fleet_map map = {.model = model,
                     .shown_end = plan->gpus + shown,
                     .plan_end = plan->gpus + plan->gpu_count,
                     .columns = roomy ? 1 : 2,
                     .pitch = roomy ? 38 : 20};
    double height = draw_types(&map, plan->gpus);
    gp_svg_open(svg, WIDTH, height + (hidden ? 24 : 2), "Each GPU's partitions");
    map.svg = svg;
    draw_types(&map, plan->gpus);
    if (hidden)
        gp_svg_text(svg, NAME_WIDTH, height + 10, GP_MUTED, "and %d more GPUs", hidden);
    gp_svg_close(svg);
}
