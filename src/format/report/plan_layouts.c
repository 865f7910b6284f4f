#include "models/core/number.h"
#include "src/format/report/report.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_LAYOUTS = 12 };

typedef struct {
    const char *device;
    const char *sizes;
    int cards;
} layout;

static int compare_layouts(const void *a, const void *b)
{
    const layout *left = a, *right = b;
    int order = strcmp(left->device, right->device);
    return order ? order : strcmp(left->sizes, right->sizes);
}

static int compare_commonest(const void *a, const void *b)
{
    int order = GP_ORDER(((const layout *)b)->cards, ((const layout *)a)->cards);
    return order ? order : compare_layouts(a, b);
}

/* Largest first. */
static int by_size(const void *a, const void *b)
{
    const gp_partition *left = a, *right = b;
    if (!left->mig_profile != !right->mig_profile)
        return left->mig_profile ? -1 : 1;
    if (left->mig_profile) {
        int order = strverscmp(right->mig_profile, left->mig_profile);
        return order ? order : GP_ORDER(left->mig_start, right->mig_start);
    }
    return left->percent != right->percent ? GP_ORDER(right->percent, left->percent)
                                           : GP_ORDER(right->sms, left->sms);
}

static bool same_size(const gp_partition *a, const gp_partition *b)
{
    if (a->mig_profile || b->mig_profile)
        return gp_same_text(a->mig_profile, b->mig_profile);
    return a->percent == b->percent && (a->percent || a->sms == b->sms);
}

static const char *size_text(gp_ctx *ctx, const gp_partition *part)
{
    if (part->gpus > 1)
        return gp_format(ctx, "1 of a replica's %d GPUs", part->gpus);
    if (part->mig_profile)
        return part->mig_profile;
    return part->percent ? gp_format(ctx, "%d%%", part->percent)
                         : gp_format(ctx, "%d SMs", part->sms);
}

/* Such as "3g.40gb + 2 × 2g.20gb", whatever the order of the partitions. */
static const char *sizes_of(gp_ctx *ctx, const gp_plan_gpu *gpu)
{
    GP_SCRATCH(scratch, ctx->error);
    int count = gpu->partition_count;
    if (!count)
        return "";
    gp_partition *parts = gp_copy(&scratch, gpu->partitions, (size_t)count, sizeof *parts);
    if (!parts)
        return NULL;
    qsort(parts, (size_t)count, sizeof *parts, by_size);
    const char *text = "";
    for (int first = 0, end = 0; text && first < count; first = end) {
        int equal = 1;
        /* Jobs that share an instance count as that one instance. */
        for (end++; end < count && same_size(&parts[first], &parts[end]); end++)
            equal += !parts[end].mig_profile || parts[end].mig_start != parts[end - 1].mig_start;
        const char *size = size_text(&scratch, &parts[first]), *joint = first ? " + " : "";
        if (!size)
            return NULL;
        text = equal > 1 ? gp_format(&scratch, "%s%s%d × %s", text, joint, equal, size)
                         : gp_format(&scratch, "%s%s%s", text, joint, size);
    }
    return text ? gp_format(ctx, "%s", text) : NULL;
}

bool gp_report_layouts(gp_sheet *sheet, const gp_plan *plan)
{
    static const char *const headings[] = {">GPUs", "device", "partitions", NULL};
    layout *layouts = GP_NEW(sheet->ctx, layout, plan->gpu_count);
    if (!layouts)
        return false;
    for (int i = 0; i < plan->gpu_count; i++) {
        layouts[i] = (layout){plan->gpus[i].device, sizes_of(sheet->ctx, &plan->gpus[i]), 1};
        if (!layouts[i].sizes)
            return false;
    }
    qsort(layouts, (size_t)plan->gpu_count, sizeof *layouts, compare_layouts);
    int kinds = 0;
    for (int i = 0; i < plan->gpu_count; i++) {
        if (kinds && compare_layouts(&layouts[kinds - 1], &layouts[i]) == 0)
            layouts[kinds - 1].cards++;
        else
            layouts[kinds++] = layouts[i];
    }
    qsort(layouts, (size_t)kinds, sizeof *layouts, compare_commonest);

    gp_text_table table = gp_text_open(sheet->ctx, headings);
    for (int i = 0; i < gp_min(kinds, MOST_LAYOUTS); i++) {
        gp_text_cell(&table, "%d", layouts[i].cards);
        gp_text_cell(&table, "%s", layouts[i].device);
        gp_text_cell(&table, "%s", layouts[i].sizes);
    }
    if (kinds > MOST_LAYOUTS)
        gp_sheet_heading(sheet, "The %d commonest of %d layouts", MOST_LAYOUTS, kinds);
    else
        gp_sheet_heading(sheet, "Layouts");
    return gp_sheet_table(sheet, &table);
}
