/* The environment variables that put a program in its partition. */
#ifndef GP_FORMAT_ENVIRONMENT_H
#define GP_FORMAT_ENVIRONMENT_H

#include "models/core/plan.h"

/* The exported script leaves the id of each static SM partition in the MPS daemon's folder, in a
 * file named with this prefix, the GPU's UUID, a dash and the partition's position on its card. */
#define GP_STATIC_PARTITION_PREFIX "gpuplan-partition-"
#define GP_MPS_PIPES "/tmp/nvidia-mps" /* the daemon's folder, by default */

typedef struct {
    const char *name, *value;
} gp_variable;

typedef struct {
    gp_variable *items;
    int count;
} gp_environment;

/* A NULL value is taken for a failed allocation, so gp_format can be passed straight in. */
bool gp_environment_add(gp_ctx *ctx, gp_environment *environment, const char *name,
                        const char *value);

/* Appends the MPS limits of each of the partition's processes, and GPUPLAN_BATCH, GPUPLAN_PROCS
 * and GPUPLAN_RATE. The caller makes the partition's GPU or MIG instance the only visible one. */
bool gp_partition_environment(gp_ctx *ctx, const gp_partition *partition,
                              gp_environment *environment);

/* The same for a server that the user starts. Instances that share a queue, as Triton's do, are in
 * one process, which is one MPS client and gets the whole partition. */
bool gp_server_environment(gp_ctx *ctx, const gp_partition *partition, gp_environment *environment);
/* How many processes such a server has. */
int gp_partition_clients(const gp_partition *partition);

/* MPS limits hold for each client, so a partition's processes divide its percentage and its
 * memory. Each is 0 where the partition has no such limit. */
double gp_process_percent(const gp_partition *partition);
int gp_process_memory_mib(const gp_partition *partition);

/* The text as one word of a POSIX shell, quoted only if it needs to be. */
const char *gp_shell_word(gp_ctx *ctx, const char *text);

#endif
