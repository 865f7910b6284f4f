#include "models/core/number.h"
#include "src/format/picture/chart.h"
#include "src/format/timeline/timeline_file.h"

enum {
    WIDTH = 860,
    LEFT = 65,
    KEY_WIDTH = 150,
    PANEL = 170,
    GAP = 70,
    MOST_DRAWN = 16,
    STRIP = 32
};

typedef struct {
    const char *title;
    size_t offset; /* of a figure in a window */
} panel;

static double figure_of(const gp_timeline_window *window, const panel *drawn)
{
    return *(const double *)((const char *)window + drawn->offset);
}

/* A window's figure holds from the end of the one before. */
static bool draw_track(gp_ctx *ctx, const gp_chart *chart, const gp_track *track, int series,
                       const panel *drawn)
{
    GP_SCRATCH(scratch, ctx->error);
    double *xy = GP_NEW(&scratch, double, 4 * track->window_count), *at = xy, began = 0;
    if (!xy)
        return false;
    for (const gp_timeline_window *window = track->windows;
         window < track->windows + track->window_count; window++, at += 4) {
        at[0] = began;
        at[2] = began = window->time_s;
        at[1] = at[3] = figure_of(window, drawn);
        if (window->missed)
            gp_chart_marker(chart, (at[0] + at[2]) / 2, at[1], 3.5, series);
    }
    gp_chart_line(chart, xy, 2 * track->window_count, series);
    return true;
}

static bool draw_panel(gp_sheet *sheet, const gp_timeline *timeline, const panel *drawn, double top)
{
    int tracks = gp_min(timeline->track_count, MOST_DRAWN);
    gp_chart chart = {&sheet->svg,
                      {LEFT, top, WIDTH - LEFT - KEY_WIDTH, PANEL},
                      .x = {.high = timeline->seconds, .title = "seconds"},
                      .y.title = drawn->title};
    for (const gp_track *track = timeline->tracks; track < timeline->tracks + tracks; track++)
        for (int i = 0; i < track->window_count; i++)
            chart.y.high = fmax(chart.y.high, figure_of(&track->windows[i], drawn));
    gp_chart_axes(&chart);
    for (int i = 0; i < tracks; i++)
        if (!draw_track(sheet->ctx, &chart, &timeline->tracks[i], i, drawn))
            return false;
    return true;
}

static bool draw(gp_sheet *sheet, const gp_timeline *timeline)
{
    static const panel panels[] = {
        {"SMs", offsetof(gp_timeline_window, sms)},
        {"work offered per second", offsetof(gp_timeline_window, offered)},
        {"work done per second", offsetof(gp_timeline_window, throughput)},
        {"work waiting", offsetof(gp_timeline_window, waiting)}};
    const gp_svg *svg = &sheet->svg;
    gp_svg_open(svg, WIDTH, GP_LENGTH(panels) * (PANEL + GAP) + 10,
                "Each job's SMs, load and queue over time");
    gp_svg_text(svg, WIDTH - KEY_WIDTH, 13, GP_SMALL " " GP_MUTED " " GP_END,
                "A marker is a window that missed QoS");
    for (int i = 0; i < gp_min(timeline->track_count, MOST_DRAWN); i++)
        gp_svg_key(svg, WIDTH - KEY_WIDTH + 12, 40 + 20 * i, i,
                   gp_clip_text(timeline->tracks[i].job, KEY_WIDTH - 55).text);
    for (int i = 0; i < GP_LENGTH(panels); i++)
        if (!draw_panel(sheet, timeline, &panels[i], 35 + i * (PANEL + GAP)))
            return false;
    gp_svg_close(svg);
    return true;
}

static void add_row(gp_text_table *table, const gp_timeline *timeline, const gp_track *track)
{
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double fewest = NAN, most = NAN;
    for (int i = 0; i < track->window_count; i++) {
        fewest = fmin(fewest, track->windows[i].sms);
        most = fmax(most, track->windows[i].sms);
    }
    char strip[STRIP * sizeof "█"] = "";
    for (int i = 0, used = 0, shown = gp_min(track->window_count, STRIP); i < shown && most > 0;
         i++) {
        double height = track->windows[i * track->window_count / shown].sms / most;
        used += snprintf(strip + used, sizeof strip - (size_t)used, "%s",
                         bars[lround(height * (GP_LENGTH(bars) - 1))]);
    }
    gp_text_cell(table, "%s", track->job);
    gp_text_figure(table, track->gpu ? track->gpu : NAN);
    gp_text_figure(table, track->planned_sms);
    gp_text_cell(table, "%.0f-%.0f", fmax(fewest, 0), fmax(most, 0));
    gp_text_cell(table, "%s", strip);
    gp_text_figure(table, track->offered ? track->offered / timeline->seconds : NAN);
    gp_text_figure(table, track->done / timeline->seconds);
    if (track->unjudged)
        gp_text_cell(table, "%d of %d; %d not judged", track->judged - track->missed, track->judged,
                     track->unjudged);
    else
        gp_text_cell(table, "%d of %d", track->judged - track->missed, track->judged);
}

bool gp_report_timeline(gp_sheet *sheet, const void *subject)
{
    static const char *const headings[] = {"job",     ">gpu",         ">planned",
                                           ">SMs",    "over time",    ">offered/s",
                                           ">done/s", ">windows met", NULL};
    const gp_timeline *timeline = subject;
    const gp_provenance *provenance = &timeline->provenance;
    gp_sheet_title(sheet, "Timeline of %.4g s, %s on %s with the %s back end", timeline->seconds,
                   provenance->origin == GP_ORIGIN_SIMULATED ? "simulated" : "measured",
                   timeline->device, provenance->backend ? provenance->backend : "unknown");
    gp_sheet_line(sheet, "Re-partitions: %d. Loans of idle SMs: %d.", timeline->repartitions,
                  timeline->loans);
    if (gp_sheet_figure(sheet) && !draw(sheet, timeline))
        return false;
    gp_text_table table = gp_text_open(sheet->ctx, headings);
    for (int i = 0; i < timeline->track_count; i++)
        add_row(&table, timeline, &timeline->tracks[i]);
    return gp_sheet_table(sheet, &table);
}
