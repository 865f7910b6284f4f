#include "src/format/xml/pipeline_xml.h"

#include <string.h>

static const gp_field stage_fields[] = {
    GP_FIELD(gp_stage, job, "job", TEXT, .help = "The job's name", .required = true), {0}};
static const gp_element stage_element = {.name = "stage",
                                         .help = "The next job in the chain",
                                         .size = sizeof(gp_stage),
                                         .fields = stage_fields,
                                         .line_offset = offsetof(gp_stage, line)};

#define PIPELINE(...) GP_FIELD(gp_pipeline, __VA_ARGS__)
static const gp_field pipeline_fields[] = {
    PIPELINE(name, "name", TEXT, .help = "Unique among the pipelines", .required = true),
    PIPELINE(rate, "rate", REAL, .help = "Items per second that pass through every stage",
             .positive = true, .required = true),
    PIPELINE(limit_ms[GP_SERVICE_MS], "max-service-ms", REAL,
             .help = "A ceiling on the sum of the stages' batch times", .positive = true),
    PIPELINE(limit_ms[GP_P99_MS], "p99-ms", REAL,
             .help = "A ceiling on 99th-percentile latency from end to end", .positive = true),
    PIPELINE(load, "load", PATH, .help = "For run: a table of time_s and rate"),
    {0}};
static const gp_child pipeline_children[] = {
    GP_CHILDREN(gp_pipeline, stages, stage_count, stage_element, GP_MAX_STAGES, "stages"), {0}};
const gp_element gp_pipeline_element = {.name = "pipeline",
                                        .help = "Jobs through which every item passes in turn",
                                        .size = sizeof(gp_pipeline),
                                        .fields = pipeline_fields,
                                        .children = pipeline_children,
                                        .line_offset = offsetof(gp_pipeline, line)};

/* clang-format off */
#define FIGURES(type) \
    GP_FIELD(type, throughput, "throughput", REAL, .help = "The most items per second that it can pass"), \
    GP_FIELD(type, ms[GP_SERVICE_MS], "service-ms", REAL, .help = "Its batch time, after the margin"), \
    GP_FIELD(type, ms[GP_P99_MS], "p99-ms", REAL, .help = "Its 99th-percentile latency")
/* clang-format on */

static const gp_field planned_stage_fields[] = {
    GP_FIELD(gp_planned_stage, job, "job", TEXT, .help = "The job's name", .required = true),
    FIGURES(gp_planned_stage),
    GP_FIELD(gp_planned_stage, slots, "slots", INT,
             .help = "The items that the ring after it should hold"),
    {0}};
static const gp_element planned_stage_element = {.name = "stage",
                                                 .help = "One job of the chain",
                                                 .size = sizeof(gp_planned_stage),
                                                 .fields = planned_stage_fields,
                                                 .line_offset = offsetof(gp_planned_stage, line)};

static const gp_field planned_fields[] = {
    GP_FIELD(gp_planned_pipeline, name, "name", TEXT, .identifies = true, .help = "Its name",
             .required = true),
    GP_FIELD(gp_planned_pipeline, rate, "rate", REAL, .help = "Items per second"),
    FIGURES(gp_planned_pipeline),
    {0}};
static const gp_child planned_children[] = {GP_CHILDREN(gp_planned_pipeline, stages, stage_count,
                                                        planned_stage_element, GP_MAX_STAGES,
                                                        "stages"),
                                            {0}};
const gp_element gp_planned_pipeline_element = {.name = "pipeline",
                                                .help = "A pipeline's figures from end to end",
                                                .size = sizeof(gp_planned_pipeline),
                                                .fields = planned_fields,
                                                .children = planned_children,
                                                .line_offset = offsetof(gp_planned_pipeline, line)};

static bool enlist(gp_ctx *ctx, gp_workload *workload, const gp_pipeline *pipeline,
                   const gp_stage *stage)
{
    int index = gp_workload_job_index(workload, stage->job);
    if (index < 0)
        return gp_fail_at(ctx, stage->line, "the workload has no job \"%s\"", stage->job);
    gp_job *job = &workload->jobs[index];
    if (job->rate || job->load)
        return gp_fail_at(ctx, stage->line,
                          "job \"%s\" already has a rate or a load; a job is one stage of one "
                          "pipeline, and takes both from that",
                          job->name);
    job->rate = pipeline->rate;
    job->load = pipeline->load;
    return true;
}

static bool expand(gp_ctx *ctx, gp_workload *workload, const gp_pipeline *pipeline)
{
    for (const gp_pipeline *other = workload->pipelines; other < pipeline; other++)
        if (strcmp(other->name, pipeline->name) == 0)
            return gp_fail_at(ctx, pipeline->line, "another pipeline has this name");
    if (!pipeline->stage_count)
        return gp_fail_at(ctx, pipeline->line, "it needs at least one <stage>");
    for (int i = 0; i < pipeline->stage_count; i++)
        if (!enlist(ctx, workload, pipeline, &pipeline->stages[i]))
            return false;
    return true;
}

bool gp_pipelines_expand(gp_ctx *ctx, const char *path, gp_workload *workload)
{
    if (workload->pipeline_count && !gp_workload_index_jobs(ctx, workload))
        return gp_fail_in(ctx, path, 1);
    for (int i = 0; i < workload->pipeline_count; i++) {
        if (!expand(ctx, workload, &workload->pipelines[i])) {
            gp_prefix_error(ctx, "pipeline \"%s\"", workload->pipelines[i].name);
            return gp_fail_in(ctx, path, workload->pipelines[i].line);
        }
    }
    return true;
}
