#include "src/cli/formats.h"

#include "src/format/graph/graph_file.h"
#include "src/format/graph/schedule_file.h"
#include "src/format/inventory.h"
#include "src/format/load.h"
#include "src/format/report/run_report.h"
#include "src/format/split_file.h"
#include "src/format/timeline/timeline_file.h"
#include "src/format/xml/documents.h"
#include "src/format/xml/run_xml.h"

#include <string.h>

#define READER(name, expression)                                                                   \
    static const void *name(gp_ctx *ctx, const gp_file *file)                                      \
    {                                                                                              \
        return expression;                                                                         \
    }
READER(read_device, gp_device_read(ctx, file))
READER(read_profile, gp_profile_read(ctx, file))
READER(read_workload, gp_workload_read(ctx, file))
READER(read_inventory, gp_inventory_read(ctx, file, NULL))
READER(read_graph, gp_graph_facts_of(ctx, gp_graph_read(ctx, file, GP_DEFAULT_GFLOPS)))
READER(read_schedule, gp_schedule_read(ctx, file))
READER(read_timeline, gp_timeline_read(ctx, file))
READER(read_split, gp_split_read(ctx, file))

static const void *read_plan(gp_ctx *ctx, const gp_file *file)
{
    const gp_plan *plan = gp_plan_read(ctx, file);
    gp_plan_view *view = plan ? GP_NEW(ctx, gp_plan_view, 1) : NULL;
    return view && gp_plan_view_load(ctx, plan, view) ? view : NULL;
}

static const void *read_run(gp_ctx *ctx, const gp_file *file)
{
    gp_run *run = GP_NEW(ctx, gp_run, 1);
    return run && gp_xml_read(ctx, file, &gp_run_element, run) ? run : NULL;
}

static json_t *device_json(const void *device)
{
    return gp_device_json(device);
}

static json_t *plan_json(const void *view)
{
    return gp_plan_view_json(view);
}

static json_t *graph_json(const void *facts)
{
    return gp_json_of(&gp_graph_facts_element, facts);
}

const gp_file_format gp_file_formats[] = {
    {&gp_device_element, read_device, gp_report_device, device_json},
    {&gp_profile_element, read_profile, gp_report_profile, NULL},
    {&gp_workload_element, read_workload, gp_report_workload, NULL},
    {&gp_inventory_element, read_inventory, gp_report_inventory, NULL},
    {&gp_plan_element, read_plan, gp_report_plan, plan_json},
    {&gp_run_element, read_run, gp_report_run, NULL},
    {&gp_timeline_element, read_timeline, gp_report_timeline, NULL},
    {&gp_graph_element, read_graph, gp_report_graph, graph_json},
    {&gp_schedule_element, read_schedule, gp_report_schedule, NULL},
    {&gp_split_element, read_split, gp_report_split, NULL},
    {0}};

const gp_file_format *gp_file_format_named(const char *root)
{
    for (const gp_file_format *format = gp_file_formats; format->element; format++)
        if (strcmp(format->element->name, root) == 0)
            return format;
    return NULL;
}
