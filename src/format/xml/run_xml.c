#include "src/format/xml/run_xml.h"

#include "src/format/xml/shared_fields.h"

/* clang-format off */
#define FIGURE(type, member, name, ...) GP_FIELD(type, figures.member, name, REAL, __VA_ARGS__)
#define FIGURES(type) \
    FIGURE(type, predicted, "predicted", .help = "Predicted work per second", .required = true), \
    FIGURE(type, measured, "measured", .help = "Measured work per second", .required = true), \
    FIGURE(type, predicted_capacity, "predicted-capacity", .help = "Predicted work per second while busy"), \
    FIGURE(type, capacity, "capacity", .help = "Measured work per second while busy"), \
    FIGURE(type, offered, "offered", .help = "Work offered per second, on average"), \
    FIGURE(type, waiting, "waiting", .help = "Work left in the queue"), \
    FIGURE(type, latency_ms, "latency-ms", .help = "The mean time of one batch"), \
    FIGURE(type, predicted_p99_ms, "predicted-p99-ms", .help = "The plan's 99th-percentile latency"), \
    FIGURE(type, p99_ms, "p99-ms", .help = "99th-percentile latency from the scheduled arrival")
/* clang-format on */

#define JOB(...) GP_FIELD(gp_run_job, __VA_ARGS__)
static const gp_field job_fields[] = {
    JOB(name, "name", TEXT, .identifies = true, .help = "The job's name", .required = true),
    FIGURES(gp_run_job),
    JOB(predicted_share, "predicted-share", REAL, .help = "Its share by the plan"),
    JOB(measured_share, "measured-share", REAL, .help = "Its share in the run"),
    JOB(qos_met, "qos-met", FLAG, .help = "Whether all its limits were judged, and held",
        .required = true),
    JOB(missed, "missed", TEXT, .help = "The limits that did not hold"),
    JOB(unjudged, "unjudged", TEXT, .help = "A limit that the run could not measure"),
    {0}};
static const gp_element job_element = {.name = "job",
                                       .help = "A job's result over all its replicas",
                                       .size = sizeof(gp_run_job),
                                       .fields = job_fields};

static const gp_element pipeline_element = {.name = "pipeline",
                                            .help = "A pipeline's result from end to end",
                                            .size = sizeof(gp_run_job),
                                            .fields = job_fields};

#define PART(...) GP_FIELD(gp_run_partition, __VA_ARGS__)
static const gp_field partition_fields[] = {
    PART(job, "job", TEXT, .identifies = true, .help = "The job's name", .required = true),
    PART(gpu, "gpu", INT, .identifies = true, .help = "The card's index in the plan",
         .always = true),
    PART(replica, "replica", INT, .identifies = true, .help = "Counts the job's partitions from 0"),
    PART(sms, "sms", INT, .help = "How many SMs it had"),
    PART(sm_ids, "sm-ids", IDS, .help = "Where it ran"),
    PART(blocks, "blocks", REAL, .help = "Blocks proven to have run once each, on its own SMs"),
    PART(unfilled_slots, "unfilled-slots", INT, .help = "Block slots that it could not fill"),
    PART(hung_s, "hung-s", REAL, .help = "For how long it had been silent, if it hung"),
    FIGURES(gp_run_partition),
    {0}};
static const gp_element partition_element = {.name = "partition",
                                             .help = "One partition's result",
                                             .size = sizeof(gp_run_partition),
                                             .fields = partition_fields};

#define RUN(...) GP_FIELD(gp_run, __VA_ARGS__)
static const gp_field run_fields[] = {
    RUN(plan, "plan", PATH, .help = "The plan that was run"),
    RUN(device, "device", TEXT, .help = "The device that it ran on", .required = true),
    GP_PROVENANCE_FIELDS(gp_run),
    RUN(seconds, "seconds", REAL, .help = "The length of the shared window"),
    RUN(emulated, "emulated", FLAG, .help = "Planned clocks were imitated by idling the SMs"),
    RUN(adapted, "adapted", FLAG, .help = "SMs were moved to follow the load"),
    RUN(repartitions, "repartitions", INT, .help = "How often they were"),
    RUN(predicted_power_w, "predicted-power-w", REAL, .help = "The plan's mean power"),
    RUN(power_w, "power-w", REAL, .help = "Measured mean power, idle included"),
    RUN(missed, "missed", TEXT, .help = "The first power cap that did not hold"),
    RUN(unjudged, "unjudged", TEXT, .help = "Why a power cap could not be judged"),
    {0}};
static const gp_child run_children[] = {
    GP_CHILDREN(gp_run, jobs, job_count, job_element, GP_MAX_JOBS, "jobs"),
    GP_CHILDREN(gp_run, pipelines, pipeline_count, pipeline_element, GP_MAX_PIPELINES, "pipelines"),
    GP_CHILDREN(gp_run, partitions, partition_count, partition_element, GP_MAX_GPUS, "partitions"),
    {0}};

const gp_element gp_run_element = {.name = "run",
                                   .help = "A plan's predictions beside what a run measured",
                                   .size = sizeof(gp_run),
                                   .fields = run_fields,
                                   .children = run_children};
