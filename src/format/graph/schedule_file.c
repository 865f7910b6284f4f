#include "src/format/graph/schedule_file.h"

#include "models/core/idset.h"

#define TASK(...) GP_FIELD(gp_scheduled_task, __VA_ARGS__, .required = true)
static const gp_field task_fields[] = {
    TASK(name, "name", TEXT, .identifies = true, .help = "Its id in the graph"),
    TASK(sm, "sm", INT, .help = "Where it runs", .max = GP_MAX_ID),
    TASK(start, "start", REAL, .help = "In seconds"),
    TASK(end, "end", REAL, .help = "In seconds"),
    {0}};

static const gp_element task_element = {.name = "task",
                                        .help = "A task's place and time",
                                        .size = sizeof(gp_scheduled_task),
                                        .fields = task_fields,
                                        .line_offset = offsetof(gp_scheduled_task, line)};

static const char *const status_names[] = {"ran", "feasible", "optimal", NULL};

#define SCHEDULE(...) GP_FIELD(gp_schedule, __VA_ARGS__)
static const gp_field schedule_fields[] = {
    SCHEDULE(graph, "graph", TEXT, .help = "The graph's name", .required = true),
    SCHEDULE(device, "device", TEXT, .help = "The device's name", .required = true),
    SCHEDULE(backend, "backend", TEXT, .help = "The back end of a run"),
    SCHEDULE(status, "status", CHOICE, .choices = status_names, .required = true,
             .help = "Whether it is a run, and if not whether its bound is within the gap"),
    SCHEDULE(makespan, "makespan", REAL, .help = "Seconds to the last end", .required = true),
    SCHEDULE(lower_bound, "lower-bound", REAL, .help = "No schedule is shorter"),
    SCHEDULE(heft_makespan, "heft-makespan", REAL, .help = "What HEFT reaches"),
    SCHEDULE(predicted_makespan, "predicted-makespan", REAL, .help = "What a run was to take"),
    SCHEDULE(time_scale, "time-scale", REAL, .help = "What a run multiplied task times by"),
    SCHEDULE(bandwidth_gbs, "bandwidth-gbs", REAL, .help = "Between SMs; else transfers are free"),
    SCHEDULE(sms, "sms", INT, .help = "How many SMs it could use"),
    SCHEDULE(sms_used, "sms-used", INT, .help = "How many have a task"),
    SCHEDULE(fewest_sms, "fewest-sms", INT, .help = "How few of the fastest SMs would do"),
    SCHEDULE(fewest_sms_makespan, "fewest-sms-makespan", REAL, .help = "The makespan on those"),
    SCHEDULE(priority, "priority", TEXT, .help = "How a run's workers chose their tasks"),
    SCHEDULE(steals, "steals", INT, .help = "Tasks taken from another worker's queue"),
    SCHEDULE(result_checked, "result-checked", FLAG, .help = "A run matched a serial result"),
    SCHEDULE(note, "note", TEXT, .help = "Where the tasks' times came from"),
    {0}};

static const gp_child schedule_children[] = {
    GP_CHILDREN(gp_schedule, tasks, task_count, task_element, GP_MAX_TASKS, "tasks"), {0}};

const gp_element gp_schedule_element = {.name = "schedule",
                                        .help = "A task graph's schedule, predicted or as it ran",
                                        .size = sizeof(gp_schedule),
                                        .fields = schedule_fields,
                                        .children = schedule_children,
                                        .most_elements = GP_MAX_TASKS + 2};

gp_schedule *gp_schedule_read(gp_ctx *ctx, const gp_file *file)
{
    gp_schedule *schedule = GP_NEW(ctx, gp_schedule, 1);
    if (!schedule || !gp_xml_read(ctx, file, &gp_schedule_element, schedule))
        return NULL;
    for (int t = 0; t < schedule->task_count; t++) {
        const gp_scheduled_task *task = &schedule->tasks[t];
        if (task->end < task->start || task->end > schedule->makespan) {
            gp_set_error(ctx, GP_BAD_INPUT, "task \"%.80s\" ends %s", task->name,
                         task->end < task->start ? "before it starts" : "after the makespan");
            gp_locate_error(ctx, file->path, task->line);
            return NULL;
        }
    }
    return schedule;
}
