#include "models/core/number.h"
#include "src/format/timeline/timeline_file.h"

typedef struct {
    const char *name, *type, *help;
} metric;

static const metric track_metrics[] = {
    {"gpuplan_job_sms", "gauge", "Mean SMs in the job's hands in the last window."},
    {"gpuplan_job_planned_sms", "gauge", "SMs that the plan gives the job."},
    {"gpuplan_job_waiting_items", "gauge", "Work that has arrived and is not yet done."},
    {"gpuplan_job_speed_correction_ratio", "gauge", "Measured speed over the model's."},
    {"gpuplan_job_qos_met", "gauge", "1 if the job's limits held in the last window."},
    {"gpuplan_job_offered_items_total", "counter", "Work that has arrived."},
    {"gpuplan_job_done_items_total", "counter", "Work that has been done."},
    {"gpuplan_job_windows_total", "counter", "Windows in which the job's limits were judged."},
    {"gpuplan_job_missed_windows_total", "counter", "Windows in which a limit did not hold."},
};

/* In the order of track_metrics. */
static double track_value(const gp_track *track, int position)
{
    const gp_timeline_window *last = &track->windows[track->window_count - 1];
    const double values[GP_LENGTH(track_metrics)] = {last->sms,
                                                     track->planned_sms,
                                                     last->waiting,
                                                     last->correction,
                                                     last->unjudged ? NAN : (double)!last->missed,
                                                     track->offered,
                                                     track->done,
                                                     track->judged,
                                                     track->missed};
    return values[position];
}

static void print_heading(FILE *stream, metric each)
{
    fprintf(stream, "# HELP %s %s\n# TYPE %s %s\n", each.name, each.help, each.name, each.type);
}

static void print_label_text(FILE *stream, const char *text)
{
    for (; *text; text++) {
        if (*text == '"' || *text == '\\' || *text == '\n')
            fputc('\\', stream);
        fputc(*text == '\n' ? 'n' : *text, stream);
    }
}

static void print_count(FILE *stream, const char *name, const char *help, int count)
{
    print_heading(stream, (metric){name, "counter", help});
    fprintf(stream, "%s %d\n", name, count);
}

bool gp_print_metrics(gp_ctx *ctx, FILE *stream, const void *subject)
{
    (void)ctx;
    const gp_timeline *timeline = subject;
    print_heading(stream, (metric){"gpuplan_info", "gauge", "Where the figures come from."});
    fprintf(stream, "gpuplan_info{backend=\"%s\",device=\"", timeline->provenance.backend);
    print_label_text(stream, timeline->device);
    fputs("\"} 1\n", stream);
    print_count(stream, "gpuplan_repartitions_total", "Times that SMs changed owner.",
                timeline->repartitions);
    print_count(stream, "gpuplan_loans_total", "Times that an idle job lent its SMs.",
                timeline->loans);
    for (int m = 0; m < GP_LENGTH(track_metrics); m++) {
        print_heading(stream, track_metrics[m]);
        for (const gp_track *track = timeline->tracks;
             track < timeline->tracks + timeline->track_count; track++) {
            if (!track->window_count || isnan(track_value(track, m)))
                continue;
            /* Prometheus keeps the label "job" for the target that it scrapes. */
            fprintf(stream, "%s{name=\"", track_metrics[m].name);
            print_label_text(stream, track->job);
            fprintf(stream, "\",gpu=\"%d\",replica=\"%d\"} %s\n", track->gpu, track->replica,
                    gp_real_digits(track_value(track, m)).text);
        }
    }
    return true;
}
