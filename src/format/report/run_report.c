#include "src/format/report/run_report.h"

#include "models/core/number.h"
#include "src/format/picture/figures.h"
#include "src/format/report/chain_report.h"

#include <string.h>

#define MOST_DRAWN_JOBS 24

static void known_figure(gp_text_table *table, double value)
{
    gp_text_figure(table, value > 0 ? value : NAN);
}

static void add_row(gp_text_table *table, const gp_run *run, const gp_run_job *job)
{
    const gp_run_figures *figures = &job->figures;
    int sms = 0;
    for (int i = 0; i < run->partition_count; i++)
        sms += strcmp(run->partitions[i].job, job->name) == 0 ? run->partitions[i].sms : 0;
    gp_text_cell(table, "%s", job->name);
    gp_text_cell(table, "%d", sms);
    known_figure(table, figures->offered);
    gp_text_figure(table, figures->predicted);
    gp_text_figure(table, figures->measured);
    if (figures->measured > 0 && !run->adapted)
        gp_text_cell(table, "%+.1f%%", 100 * (figures->predicted / figures->measured - 1));
    else
        gp_text_figure(table, NAN);
    gp_text_cell(table, "%.3f", job->measured_share);
    known_figure(table, figures->latency_ms);
    known_figure(table, figures->p99_ms);
    gp_text_verdict(table, job);
}

static void draw_shares(gp_sheet *sheet, const gp_run *run)
{
    gp_bar bars[2 * MOST_DRAWN_JOBS];
    int count = 0;
    for (int j = 0; j < gp_min(run->job_count, MOST_DRAWN_JOBS); j++) {
        const gp_run_job *job = &run->jobs[j];
        bars[count++] = (gp_bar){job->name, job->predicted_share, 0, "predicted"};
        bars[count++] =
            (gp_bar){"", job->measured_share, 1, job->missed ? "measured; QoS missed" : "measured"};
    }
    gp_draw_bars(&sheet->svg, "Each job's share, predicted against measured", bars, count);
}

bool gp_report_run(gp_sheet *sheet, const void *subject)
{
    static const char *const headings[] = {"job",         ">SMs",   ">offered/s", ">predicted/s",
                                           ">measured/s", ">error", ">share",     ">batch ms",
                                           ">p99 ms",     "QoS",    NULL};
    const gp_run *run = subject;
    const gp_provenance *provenance = &run->provenance;
    gp_sheet_title(sheet, "%s for %g s on %s, with the %s back end",
                   provenance->origin == GP_ORIGIN_SIMULATED ? "Simulated" : "Measured",
                   run->seconds, run->device,
                   provenance->backend ? provenance->backend : "unknown");
    if (gp_sheet_figure(sheet))
        draw_shares(sheet, run);
    gp_text_table table = gp_text_open(sheet->ctx, headings);
    for (int j = 0; j < run->job_count; j++)
        add_row(&table, run, &run->jobs[j]);
    if (!gp_sheet_table(sheet, &table))
        return false;

    double blocks = 0;
    for (int i = 0; i < run->partition_count; i++)
        blocks += run->partitions[i].blocks;
    if (blocks > 0)
        gp_sheet_line(sheet, "Each of %.0f blocks ran exactly once, and only on its job's SMs.",
                      blocks);
    for (int i = 0; i < run->partition_count; i++)
        if (run->partitions[i].unfilled_slots > 0)
            gp_sheet_line(sheet,
                          "Job %s ran with %d of its block slots unfilled: other blocks held their "
                          "room on its SMs.",
                          run->partitions[i].job, run->partitions[i].unfilled_slots);
    if (run->power_w > 0 && run->predicted_power_w > 0)
        gp_sheet_line(sheet, "Power was %.0f W, against %.0f W predicted.", run->power_w,
                      run->predicted_power_w);
    if (run->missed)
        gp_sheet_line(sheet, "MISSED %s.", run->missed);
    if (run->unjudged)
        gp_sheet_line(sheet, "A limit was not judged: %s.", run->unjudged);
    if (run->adapted)
        gp_sheet_line(
            sheet,
            "Re-partitions: %d. SMs are as the run ended, and predictions those of the fixed plan.",
            run->repartitions);
    if (run->emulated)
        gp_sheet_line(sheet, "The planned clocks were emulated, by idling SMs part of the time.");
    if (provenance->method)
        gp_sheet_line(sheet, "%s", provenance->method);
    return gp_report_run_pipelines(sheet, run);
}
