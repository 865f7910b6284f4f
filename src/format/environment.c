#include "src/format/environment.h"

#include "models/core/number.h"

#include <string.h>

bool gp_environment_add(gp_ctx *ctx, gp_environment *environment, const char *name,
                        const char *value)
{
    gp_variable *variable = value ? GP_APPEND(ctx, environment->items, environment->count) : NULL;
    if (!variable)
        return false;
    *variable = (gp_variable){name, value};
    return true;
}

static bool add_number(gp_ctx *ctx, gp_environment *environment, const char *name, double value)
{
    return gp_environment_add(ctx, environment, name,
                              gp_format(ctx, "%s", gp_real_digits(value).text));
}

double gp_process_percent(const gp_partition *partition)
{
    return (double)partition->percent / partition->procs;
}

int gp_process_memory_mib(const gp_partition *partition)
{
    return partition->percent && partition->gpus < 2
               ? (int)ceil(partition->memory_mib / partition->procs)
               : 0;
}

static bool add_variables(gp_ctx *ctx, const gp_partition *partition, int clients,
                          gp_environment *environment)
{
    gp_partition divided = *partition;
    divided.procs = clients;
    double percent = gp_process_percent(&divided);
    int memory_mib = gp_process_memory_mib(&divided);
    if (percent > 0 && !add_number(ctx, environment, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", percent))
        return false;
    if (memory_mib > 0 && !gp_environment_add(ctx, environment, "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT",
                                              gp_format(ctx, "0=%dMB", memory_mib)))
        return false;
    if (partition->gpus > 1 && !add_number(ctx, environment, "GPUPLAN_GPUS", partition->gpus))
        return false;
    return add_number(ctx, environment, "GPUPLAN_BATCH", partition->batch) &&
           add_number(ctx, environment, "GPUPLAN_PROCS", partition->procs) &&
           add_number(ctx, environment, "GPUPLAN_RATE", partition->rate);
}

bool gp_partition_environment(gp_ctx *ctx, const gp_partition *partition,
                              gp_environment *environment)
{
    return add_variables(ctx, partition, partition->procs, environment);
}

int gp_partition_clients(const gp_partition *partition)
{
    return partition->queue == GP_QUEUE_SHARED ? 1 : partition->procs;
}

bool gp_server_environment(gp_ctx *ctx, const gp_partition *partition, gp_environment *environment)
{
    return add_variables(ctx, partition, gp_partition_clients(partition), environment);
}

const char *gp_shell_word(gp_ctx *ctx, const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/@";
    size_t length = strlen(text);
    if (length > 0 && strspn(text, plain) == length)
        return text;
    char *word = GP_NEW(ctx, char, 4 * length + 3);
    if (!word)
        return NULL;
    char *end = stpcpy(word, "'");
    for (; *text; text++)
        if (*text == '\'')
            end = stpcpy(end, "'\\''");
        else
            *end++ = *text;
    *end = '\'';
    return word;
}
