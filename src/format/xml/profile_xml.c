#include "src/format/xml/documents.h"
#include "src/format/xml/shared_fields.h"

#include <math.h>

#define POINT(...) GP_FIELD(gp_point, __VA_ARGS__)
#define FIGURE(member, name, ...) POINT(member, name, REAL, .absent = NAN, __VA_ARGS__)
const gp_field gp_point_fields[] = {
    POINT(size[GP_UNIT_SMS], "sms", REAL, .fractions = GP_NEVER, .help = "The size in SMs",
          .min = 1, .max = GP_MAX_SMS),
    POINT(size[GP_UNIT_PERCENT], "percent", REAL, .fractions = GP_SELDOM,
          .help = "The size in percent", .min = 1, .max = 100),
    POINT(size[GP_UNIT_SLICES], "slices", REAL, .fractions = GP_NEVER,
          .help = "The size in MIG slices", .min = 1, .max = 32),
    POINT(batch, "batch", INT, .help = "The batch size", .min = 1, .absent = 1),
    POINT(procs, "procs", INT, .help = "Processes in the partition", .min = 1, .max = GP_MAX_PROCS,
          .absent = 1),
    POINT(gpus, "gpus", INT, .help = "The whole cards that one replica takes", .min = 1,
          .max = GP_MAX_REPLICA_GPUS),
    POINT(mhz, "mhz", REAL, .help = "The clock, if not the profile's", .positive = true),
    FIGURE(throughput, "throughput",
           .help = "Work per second of all processes; 0 or -1 if it cannot run", .min = -1),
    FIGURE(latency_ms, "latency-ms", .help = "The time of one batch", .min = -1),
    FIGURE(p99_ms, "p99-ms", .help = "The 99th percentile of that time, with no queue"),
    FIGURE(clock_share, "clock-share", .help = "The part of the time that follows the clock",
           .max = 1),
    FIGURE(memory_mib, "memory-mib", .help = "Memory of one process, its context aside"),
    FIGURE(power_w, "power-w", .help = "Power above idle"),
    FIGURE(board_power_w, "board-power-w", .help = "The whole card's power, in place of power-w"),
    FIGURE(dram_gbs, "dram-gbs", .help = "DRAM traffic"),
    FIGURE(dram_pct, "dram-pct", .help = "DRAM traffic, as a percentage of the peak"),
    FIGURE(l2_pct, "l2-pct", .help = "L2 traffic, as a percentage of the peak"),
    FIGURE(spread, "spread", .help = "The samples' standard deviation over their mean"),
    POINT(samples, "samples", INT, .help = "How many samples were kept"),
    {0}};
static const gp_element point_element = {.name = "point",
                                         .help = "The job at one setting, alone",
                                         .size = sizeof(gp_point),
                                         .fields = gp_point_fields,
                                         .line_offset = offsetof(gp_point, line)};

#define BLOCK(...) GP_FIELD(gp_block_use, __VA_ARGS__)
static const gp_field block_fields[] = {
    BLOCK(threads, "threads", INT, .help = "Threads in a block", .min = 1, .max = 1024,
          .required = true),
    BLOCK(registers, "registers", INT, .help = "Registers of each thread", .max = 255,
          .required = true),
    BLOCK(shared_bytes, "shared-bytes", INT, .help = "Shared memory of a block", .max = 1 << 24),
    BLOCK(per_sm, "per-sm", INT, .help = "Blocks on an SM that it has to itself", .min = 1,
          .max = GP_MOST_RESIDENT),
    BLOCK(issue_pct, "issue-pct", REAL, .help = "Its use of a full SM's arithmetic",
          .positive = true, .max = 100),
    BLOCK(port_pct, "port-pct", REAL, .help = "Its use of a full SM's port to memory",
          .positive = true, .max = 100),
    {0}};
static const gp_element block_element = {.name = "block",
                                         .help = "What the kernel's blocks take of an SM",
                                         .size = sizeof(gp_block_use),
                                         .fields = block_fields};

static const gp_field residency_fields[] = {
    GP_FIELD(gp_residency, blocks, "blocks", INT, .identifies = true, .help = "Resident blocks",
             .min = 1, .max = GP_MOST_RESIDENT, .required = true),
    GP_FIELD(gp_residency, speed, "speed", REAL, .help = "Over the speed of a full SM",
             .positive = true, .max = 1, .required = true),
    {0}};
static const gp_element residency_element = {.name = "resident",
                                             .help = "An SM's speed with fewer blocks than fit",
                                             .size = sizeof(gp_residency),
                                             .fields = residency_fields};

#define PROFILE(...) GP_FIELD(gp_profile, __VA_ARGS__)
static const gp_field profile_fields[] = {
    PROFILE(name, "name", TEXT, .help = "What was measured; the file's name by default"),
    PROFILE(device, "device", TEXT, .help = "The device that it was measured on"),
    PROFILE(device_sms, "device-sms", INT, .help = "That device's SMs", .min = 1,
            .max = GP_MAX_SMS),
    PROFILE(wave_blocks, "wave-blocks", INT, .help = "n SMs take ceil(this / n) waves an item",
            .min = 1),
    PROFILE(mechanism, "mechanism", CHOICE, .help = "What it was measured under",
            .choices = gp_mechanism_names),
    PROFILE(whole_gpu, "whole-gpu", FLAG, .help = "It was measured only on a whole GPU"),
    PROFILE(mhz, "mhz", REAL, .help = "The clock; the device's mean by default", .positive = true),
    GP_PROGRAM_FIELDS(gp_profile),
    GP_PROVENANCE_FIELDS(gp_profile),
    {0}};

static const gp_child profile_children[] = {
    GP_CHILDREN(gp_profile, points, point_count, point_element, GP_MAX_POINTS, "points"),
    GP_CHILD(gp_profile, block, block_element),
    GP_CHILDREN(gp_profile, residencies, residency_count, residency_element, GP_MOST_RESIDENT,
                "residencies"),
    {0}};

const gp_element gp_profile_element = {.name = "profile",
                                       .help = "A job's scaling curve",
                                       .size = sizeof(gp_profile),
                                       .fields = profile_fields,
                                       .children = profile_children};

gp_profile *gp_profile_read(gp_ctx *ctx, const gp_file *file)
{
    gp_profile *profile = GP_NEW(ctx, gp_profile, 1);
    if (!profile || !gp_xml_read(ctx, file, &gp_profile_element, profile) ||
        (!profile->name && !(profile->name = gp_path_stem(ctx, file->path))))
        return NULL;
    return gp_profile_finish(ctx, profile) || gp_fail_in(ctx, file->path, 1) ? profile : NULL;
}
