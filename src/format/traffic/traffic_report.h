/* Replays and schedules, as text, pictures and JSON. */
#ifndef GP_FORMAT_TRAFFIC_TRAFFIC_REPORT_H
#define GP_FORMAT_TRAFFIC_TRAFFIC_REPORT_H

#include "solver/traffic/holdout.h"
#include "solver/traffic/schedule.h"
#include "src/format/io/json.h"
#include "src/format/report/sheet.h"

/* A replay with no windows is left out. */
typedef struct {
    gp_replay traffic;
    gp_replay load; /* of jobs that were planned for something else */
    gp_holdout holdout;
    const gp_plan *plan;
} gp_traffic_view;

bool gp_report_traffic(gp_sheet *sheet, const void *traffic_view);
/* Adds to a JSON object. Takes the reference, and gives NULL on failure. */
json_t *gp_with_traffic(gp_ctx *ctx, json_t *object, const gp_traffic_view *view);

typedef struct {
    const gp_period_schedule *schedule;
    double epoch_s; /* 0 if the traffic has no dates */
} gp_schedule_view;

bool gp_report_periods(gp_sheet *sheet, const void *schedule_view);
json_t *gp_periods_json(const gp_schedule_view *view);

/* Traffic against capacity, above p99 by window. */
void gp_draw_replay(const gp_svg *svg, const gp_service_replay *service);
/* GPUs by period, with the bound and the static plan. */
void gp_draw_periods(const gp_svg *svg, const gp_period_schedule *schedule);

#endif
