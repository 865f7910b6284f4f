#include "src/format/timeline/timeline_file.h"
#include "src/format/xml/shared_fields.h"

#define WINDOW(...) GP_FIELD(gp_timeline_window, __VA_ARGS__)
static const gp_field window_fields[] = {
    WINDOW(time_s, "time-s", REAL, .help = "When it ended", .required = true),
    WINDOW(sms, "sms", REAL, .help = "The mean SMs in the job's hands", .required = true),
    WINDOW(offered, "offered", REAL, .help = "Work that arrived, per second"),
    WINDOW(throughput, "throughput", REAL, .help = "Work done per second", .required = true),
    WINDOW(waiting, "waiting", REAL, .help = "Work not yet done at its end"),
    WINDOW(correction, "correction", REAL, .help = "Measured speed over the model's", .absent = 1),
    WINDOW(missed, "missed", FLAG, .help = "A limit did not hold"),
    GP_FIELD(gp_timeline_window, unjudged, "unjudged", FLAG, .help = "A limit could not be seen"),
    {0}};
static const gp_element window_element = {.name = "window",
                                          .help = "A stretch of the run",
                                          .size = sizeof(gp_timeline_window),
                                          .fields = window_fields};

#define TRACK(...) GP_FIELD(gp_track, __VA_ARGS__)
static const gp_field track_fields[] = {
    TRACK(job, "job", TEXT, .identifies = true, .help = "The job's name", .required = true),
    TRACK(gpu, "gpu", INT, .identifies = true, .help = "The card's index in the plan",
          .always = true),
    TRACK(replica, "replica", INT, .identifies = true,
          .help = "Counts the job's partitions from 0"),
    TRACK(planned_sms, "planned-sms", INT, .help = "The SMs that the plan gives it"),
    TRACK(offered, "offered", REAL, .help = "All the work that arrived"),
    TRACK(done, "done", REAL, .help = "All the work that was done", .always = true),
    TRACK(judged, "judged", INT, .help = "Windows in which its limits were judged", .always = true),
    TRACK(missed, "missed", INT, .help = "Those in which one did not hold", .always = true),
    TRACK(unjudged, "unjudged", INT, .help = "Further windows, in which a limit could not be seen"),
    {0}};
static const gp_child track_children[] = {
    GP_CHILDREN(gp_track, windows, window_count, window_element, GP_MOST_WINDOWS, "windows"), {0}};
static const gp_element track_element = {.name = "track",
                                         .help = "One partition over time",
                                         .size = sizeof(gp_track),
                                         .fields = track_fields,
                                         .children = track_children};

#define TIMELINE(...) GP_FIELD(gp_timeline, __VA_ARGS__)
static const gp_field timeline_fields[] = {
    TIMELINE(plan, "plan", PATH, .help = "The plan that it began from"),
    TIMELINE(device, "device", TEXT, .help = "The device that it ran on", .required = true),
    GP_PROVENANCE_FIELDS(gp_timeline),
    TIMELINE(seconds, "seconds", REAL, .help = "Its length", .required = true),
    TIMELINE(repartitions, "repartitions", INT, .help = "How often SMs changed owner",
             .always = true),
    TIMELINE(loans, "loans", INT, .help = "How often an idle job lent its SMs", .always = true),
    {0}};
static const gp_child timeline_children[] = {
    GP_CHILDREN(gp_timeline, tracks, track_count, track_element, GP_MAX_JOBS, "tracks"), {0}};

const gp_element gp_timeline_element = {.name = "timeline",
                                        .help = "How SMs, load and QoS went over a run",
                                        .size = sizeof(gp_timeline),
                                        .fields = timeline_fields,
                                        .children = timeline_children};

gp_timeline *gp_timeline_read(gp_ctx *ctx, const gp_file *file)
{
    gp_timeline *timeline = GP_NEW(ctx, gp_timeline, 1);
    return timeline && gp_xml_read(ctx, file, &gp_timeline_element, timeline) ? timeline : NULL;
}
