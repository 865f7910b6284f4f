/* The table and chart of gpuplan sweep, and its JSON. */
#include "src/format/picture/chart.h"
#include "src/format/report/analysis_report.h"

#define POINT(...) GP_FIELD(gp_tradeoff_point, __VA_ARGS__)
static const gp_field point_fields[] = {
    POINT(limit, "limit", REAL, .help = "The limit's value"),
    POINT(status, "status", CHOICE, .help = "Of the plan", .choices = gp_point_status_names,
          .always = true),
    POINT(value, "value", REAL, .help = "The objective", .always = true),
    POINT(bound, "bound", REAL, .help = "The proven limit on it", .always = true),
    POINT(share, "share", REAL, .help = "The job's share"),
    POINT(sms, "sms", INT, .help = "The job's SMs"),
    POINT(others, "others", REAL, .help = "The other jobs' weighted shares", .always = true),
    POINT(power_w, "power-w", REAL, .help = "Mean power"),
    POINT(gpus, "gpus", INT, .help = "The cards used"),
    POINT(step, "step", CHOICE, .help = "Whether the change in value from the row before is proven",
          .choices = gp_sweep_step_names),
    {0}};
static const gp_element point_element = {"point", "A plan for each value",
                                         sizeof(gp_tradeoff_point), .fields = point_fields};

#define SWEEP(...) GP_FIELD(gp_tradeoff, __VA_ARGS__, .always = true)
static const gp_field sweep_fields[] = {
    SWEEP(limit, "limit", CHOICE, .help = "What was swept", .choices = gp_swept_limit_names),
    SWEEP(job, "job", TEXT, .help = "Whose limit it is"),
    SWEEP(objective, "objective", CHOICE, .help = "The objective", .choices = gp_objective_names),
    {0}};
static const gp_child sweep_children[] = {
    GP_CHILDREN(gp_tradeoff, points, point_count, point_element, GP_MAX_SWEEP_POINTS, "points"),
    {0}};
const gp_element gp_tradeoff_element = {"sweep", "The trade-off curve of one limit",
                                        sizeof(gp_tradeoff), sweep_fields,
                                        .children = sweep_children};

static double figure_of(const gp_tradeoff_point *point, int series)
{
    const double figures[] = {point->value, point->bound, point->others, point->share};
    return figures[series];
}

static bool draw_sweep(gp_sheet *sheet, const gp_tradeoff *sweep)
{
    const char *const names[] = {gp_objective_names[sweep->objective], "its bound", "the others",
                                 sweep->job};
    /* Shares go on one axis with the objective only when it is made of them. */
    int series_count = 2;
    for (int i = 0; i < sweep->point_count && !gp_objective_minimises(sweep->objective); i++)
        if (!isnan(sweep->points[i].share))
            series_count = GP_LENGTH(names);
    double *xy = GP_NEW(sheet->ctx, double, 2 * sweep->point_count);
    if (!xy)
        return false;
    gp_chart chart = {&sheet->svg,
                      {60, 30, 420, 260},
                      .x = {sweep->from, sweep->to, .title = gp_swept_limit_names[sweep->limit]},
                      .y = {.title = "predicted"}};
    for (int i = 0; i < sweep->point_count * series_count; i++)
        chart.y.high = fmax(chart.y.high,
                            1.05 * figure_of(&sweep->points[i / series_count], i % series_count));
    gp_svg_open(&sheet->svg, 660, 335, "The best plan against one limit; gaps have no plan");
    gp_chart_axes(&chart);
    /* Backwards, so that the value covers a bound that equals it. */
    for (int series = series_count - 1; series >= 0; series--) {
        int count = 0;
        for (const gp_tradeoff_point *point = sweep->points;
             point < sweep->points + sweep->point_count; point++) {
            if (isnan(figure_of(point, series)))
                continue;
            xy[2 * count] = point->limit;
            xy[2 * count++ + 1] = figure_of(point, series);
            gp_chart_marker(&chart, point->limit, figure_of(point, series), 3, series);
        }
        gp_chart_line(&chart, xy, count, series);
        gp_svg_key(&sheet->svg, 500, 40 + 20 * series, series,
                   gp_clip_text(names[series], 120).text);
    }
    gp_svg_close(&sheet->svg);
    return true;
}

bool gp_report_sweep(gp_sheet *sheet, const void *subject)
{
    const gp_tradeoff *sweep = subject;
    gp_sheet_title(sheet, "Predicted %s against %s%s%s", gp_objective_names[sweep->objective],
                   gp_swept_limit_names[sweep->limit], sweep->job ? " of " : "",
                   sweep->job ? sweep->job : "");
    if ((gp_sheet_figure(sheet) && !draw_sweep(sheet, sweep)) ||
        !gp_sheet_children(sheet, sweep_children, sweep))
        return false;
    bool unproven = false;
    for (int i = 0; i < sweep->point_count; i++)
        unproven |= sweep->points[i].step == GP_STEP_UNPROVEN;
    if (unproven)
        gp_sheet_line(sheet,
                      "An unproven step lies within the rows' bounds, so the search may be its "
                      "cause and not the limit; --time-limit lets the search go on.");
    return true;
}
