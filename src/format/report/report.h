/* What `show` says of each kind of file. Each is a gp_reporter. */
#ifndef GP_FORMAT_REPORT_REPORT_H
#define GP_FORMAT_REPORT_REPORT_H

#include "models/evaluate/baseline.h"
#include "src/format/io/json.h"
#include "src/format/report/sheet.h"

typedef struct {
    const gp_plan *plan;
    const gp_model *model; /* NULL if the plan's inputs have changed or gone */
    const char *lacking;   /* why, in that case */
    gp_baselines baselines;
    bool stored; /* it was read from a file, so nothing here has proven its bound */
    bool brief;  /* a long list of partitions is cut short */
} gp_plan_view;

bool gp_plan_view_of(gp_ctx *ctx, const gp_plan *plan, const gp_model *model, gp_plan_view *view);
/* The same for a plan that was read from a file, with its inputs if they are still as they were. */
bool gp_plan_view_load(gp_ctx *ctx, const gp_plan *plan, gp_plan_view *view);
json_t *gp_plan_view_json(const gp_plan_view *view);

/* With the SM count as "sms", and a null "memory_mib" where it is unknown. */
json_t *gp_device_json(const gp_device *device);

bool gp_report_plan(gp_sheet *sheet, const void *plan_view);
bool gp_report_device(gp_sheet *sheet, const void *device);
bool gp_report_profile(gp_sheet *sheet, const void *profile);
bool gp_report_inventory(gp_sheet *sheet, const void *inventory);
bool gp_report_workload(gp_sheet *sheet, const void *workload);

/* The ways in which a fleet's cards are cut, and how many are cut each way. */
bool gp_report_layouts(gp_sheet *sheet, const gp_plan *plan);
/* What the plan's figures rest on, and what to beware of. */
void gp_report_plan_notes(gp_sheet *sheet, const gp_plan_view *view);

#endif
