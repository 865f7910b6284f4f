/* A job's partition inside an application: loads its pinned kernels, and runs each launch on its
 * SMs. */
#include "src/runtime/partition.h"

#include "kernels/images.h"
#include "models/core/number.h"
#include "src/backend/cuda/code.h"
#include "src/backend/cuda/green.h"
#include "src/backend/persistent_launch.h"
#include "src/runtime/match.h"
#include "src/runtime/module.h"

#include <pthread.h>
#include <string.h>

#define MOST_THREADS 1024
/* A launch that ran no block is retried with exponential backoff, from about a short kernel's time
 * to that of a very long one. */
#define FIRST_PAUSE_SECONDS 1e-3
#define GIVE_UP_SECONDS 4.0

_Static_assert(GP_CHANNEL_SMS >= GP_SM_ID_LIMIT, "the channel must hold every SM");

struct gp_rt_partition {
    gp_cuda_machine *machine;
    gp_idset sms;
    gp_stream *green_stream;
    gp_partition planned;
    gp_steering *steering;
    gp_rt_partition **neighbours; /* all of the card's, with itself at `position` */
    int position;
    gp_rt_module *modules; /* the first partition holds those of all */
    pthread_mutex_t lock;  /* over the rest, and over its kernels */
    gp_sm_grant grant;
    double quota_due;     /* when its quota allows the next launch */
    gp_sm_rule *no_slots; /* one for each SM id */
    gp_persistent_launch persistent;
    CUevent earlier_work;
};

struct gpuplan_rt_kernel {
    gp_rt_partition *partition;
    const gp_rt_module *module;
    gp_kernel kernel;
    gp_ptx_launch shape; /* of the last launch, which `code` is fitted to */
    gp_code code;
    int parameters; /* its own; -1 where the driver cannot tell */
};

static void close_partition(void *resource)
{
    gp_rt_partition *partition = resource;
    if (partition->green_stream)
        (void)GP_CU_RESULT(partition->machine->context, StreamSynchronize,
                           partition->green_stream->handle);
    pthread_mutex_destroy(&partition->lock);
}

static gp_rt_partition *open_partition(gp_ctx *ctx, gp_gpu *gpu, gp_idset sms,
                                       gp_stream *green_stream)
{
    gp_rt_partition *partition = GP_NEW(ctx, gp_rt_partition, 1);
    if (!partition)
        return NULL;
    *partition =
        (gp_rt_partition){&gpu->primary, sms, green_stream, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!gp_persistent_open(ctx, &gpu->primary.machine, NULL, false, &partition->persistent) ||
        !(partition->earlier_work = gp_cuda_event(ctx, &gpu->primary)) ||
        !(partition->no_slots = gpu->primary.machine.allocate_host(
              ctx, &gpu->primary.machine, partition->persistent.id_limit * sizeof(gp_sm_rule))))
        return NULL;
    partition->persistent.sent->control.gate_open = 1;
    return gp_defer(ctx, close_partition, partition) ? partition : NULL;
}

gp_rt_partition **gp_rt_partitions_open(gp_ctx *ctx, const gp_plan_gpu *planned, int ordinal,
                                        gp_steering *steering)
{
    int count = planned->partition_count;
    bool named = gp_rules(planned->mechanism)->names_sms;
    gp_rt_partition **opened = GP_NEW(ctx, gp_rt_partition *, count);
    gp_green_partition *green = GP_NEW(ctx, gp_green_partition, count);
    gp_gpu *gpu = opened && green ? gp_gpu_open(ctx, ordinal) : NULL;
    if (!gpu || !gp_plan_suits_device(ctx, planned, &gpu->device))
        return NULL;
    /* An application's kernel may run for as long as it likes. */
    gpu->primary.flush_seconds = 0;
    for (int i = 0; i < count; i++)
        green[i].wanted = planned->partitions[i].sms;
    if (!named && count && !gp_green_open(ctx, gpu, green, count))
        return NULL;
    for (int i = 0; i < count; i++) {
        const gp_partition *entry = &planned->partitions[i];
        gp_idset sms = named ? entry->sm_ids : green[i].sms;
        if (!sms.count) {
            gp_fail_at(ctx, entry->line, "job \"%s\" has no SMs", entry->job);
            return NULL;
        }
        if (!(opened[i] = open_partition(ctx, gpu, sms, green[i].stream)))
            return NULL;
        opened[i]->planned = *entry;
        opened[i]->steering = steering;
        opened[i]->neighbours = opened;
        opened[i]->position = i;
    }
    return opened;
}

gp_idset gp_rt_partition_sms(const gp_rt_partition *partition)
{
    return partition->sms;
}

gpuplan_rt_stream gp_rt_partition_stream(const gp_rt_partition *partition)
{
    return partition->green_stream ? partition->green_stream->handle : NULL;
}

static bool count_parameters(gp_ctx *ctx, gpuplan_rt_kernel *kernel)
{
    size_t offset, size;
    int count = 0;
    CUresult result = CUDA_SUCCESS;
    kernel->parameters = -1;
    if (!gp_cu.FuncGetParamInfo)
        return true;
    while ((result = GP_CU_RESULT(kernel->partition->machine->context, FuncGetParamInfo,
                                  kernel->code.function, count, &offset, &size)) == CUDA_SUCCESS)
        count++;
    kernel->parameters = gp_max(count - GP_PINNED_PARAMETERS, 0);
    return result == CUDA_ERROR_INVALID_VALUE || gp_cuda_check(ctx, "cuFuncGetParamInfo", result);
}

gpuplan_rt_kernel *gp_rt_partition_load(gp_ctx *ctx, gp_rt_partition *partition, const char *ptx,
                                        const char *name)
{
    const char *entry = gp_rt_find_entry(ctx, ptx, name);
    gpuplan_rt_kernel *kernel = GP_NEW(ctx, gpuplan_rt_kernel, 1);
    if (!entry || !kernel ||
        !(kernel->module =
              gp_rt_module_for(ctx, partition->machine, ptx, &partition->neighbours[0]->modules)))
        return NULL;
    kernel->partition = partition;
    kernel->kernel = (gp_kernel){.name = entry, .ptx = &kernel->shape};
    kernel->code.kernel = &kernel->kernel;
    bool shares = partition->planned.blocks_per_sm || partition->machine->settings.shared_carveout;
    return (kernel->code.function =
                gp_cuda_entry(ctx, partition->machine, kernel->module->handle, entry)) &&
                   (!shares ||
                    gp_cuda_allow_sharing(ctx, partition->machine, kernel->code.function)) &&
                   count_parameters(ctx, kernel)
               ? kernel
               : NULL;
}

bool gp_rt_partition_variable(gp_ctx *ctx, const gpuplan_rt_kernel *kernel, const char *name,
                              void **address, size_t *bytes)
{
    return gp_rt_find_variable(ctx, kernel->module, name, address, bytes);
}

static bool take_shape(gp_ctx *ctx, gpuplan_rt_kernel *kernel, const gpuplan_rt_launch_spec *launch,
                       gp_u64 *blocks)
{
    gp_ptx_launch shape = {.dynamic_shared_bytes = launch->shared_bytes,
                           .argument_count = launch->argument_count};
    double grid = 1, threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        grid *= shape.grid[axis] = launch->grid[axis] ? launch->grid[axis] : 1;
        threads *= shape.block[axis] = launch->block[axis] ? launch->block[axis] : 1;
    }
    if (threads > MOST_THREADS)
        return gp_fail(ctx, GP_BAD_INPUT, "a block has at most %d threads", MOST_THREADS);
    if (grid >= GP_NO_BLOCK)
        return gp_fail(ctx, GP_BAD_INPUT, "a pinned grid has fewer than %u blocks", GP_NO_BLOCK);
    if (launch->argument_count < 0 || (launch->argument_count && !launch->arguments))
        return gp_fail(ctx, GP_BAD_INPUT, "the launch has no list of arguments");
    if (kernel->parameters >= 0 && launch->argument_count != kernel->parameters)
        return gp_fail(ctx, GP_BAD_INPUT, "it takes %d arguments, but %d are given",
                       kernel->parameters, launch->argument_count);
    bool fitted = kernel->code.blocks_per_sm &&
                  memcmp(shape.block, kernel->shape.block, sizeof shape.block) == 0 &&
                  shape.dynamic_shared_bytes == kernel->shape.dynamic_shared_bytes;
    *blocks = (gp_u64)grid;
    kernel->shape = shape;
    kernel->code.user_arguments = launch->arguments;
    if (!fitted)
        kernel->code.blocks_per_sm = 0;
    return fitted || gp_cuda_fit(ctx, kernel->partition->machine, &kernel->code);
}

/* Clears the slots of running neighbours on the claimed SMs. Their workers there leave when their
 * blocks end, and the others finish the launch. */
static bool evict(gp_ctx *ctx, gp_rt_partition *partition)
{
    const gp_sm_grant *grant = &partition->grant;
    for (int first = 0, end = 1; first < grant->count; first = end++) {
        int holder = grant->taken_from[first];
        while (end < grant->count && grant->taken_from[end] == holder &&
               grant->ids[end] == grant->ids[end - 1] + 1)
            end++;
        if (holder != GP_NO_PARTITION &&
            !partition->persistent.machine->upload(
                ctx, partition->persistent.copies,
                &partition->neighbours[holder]->persistent.queue->control.rules[grant->ids[first]],
                partition->no_slots, (end - first) * sizeof(gp_sm_rule)))
            return false;
    }
    return true;
}

static bool take_slots(gp_ctx *ctx, gp_rt_partition *partition, gp_u64 blocks)
{
    gp_persistent_launch *persistent = &partition->persistent;
    gp_sm_grant *grant = &partition->grant;
    bool steered =
        partition->steering && gp_steering_acquire(partition->steering, partition->position,
                                                   persistent->machine->sms, grant);
    gp_persistent_set_slots(persistent,
                            steered ? (gp_idset){grant->ids, grant->count} : partition->sms, NULL,
                            partition->planned.blocks_per_sm, blocks);
    if (steered)
        gp_persistent_invalidate_control(persistent);
    return !steered || evict(ctx, partition);
}

/* The application's plain kernels may hold the job's SMs, and then a launch fills no slot. A
 * controller may also have given them all away. */
static bool await_completion(gp_ctx *ctx, gp_rt_partition *partition)
{
    gp_persistent_launch *persistent = &partition->persistent;
    const gp_queue_state *state = &persistent->seen->state;
    for (double pause = 0;;) {
        gp_u64 done = state->done.value;
        bool launched;
        if (!gp_persistent_observe(ctx, persistent))
            return false;
        if (state->closed)
            return state->done.value == state->pass.blocks ||
                   gp_fail(ctx, GP_CHECK_FAILED, "%llu of its %llu blocks ran", state->done.value,
                           state->pass.blocks);
        pause = state->done.value > done ? 0 : fmax(2 * pause, FIRST_PAUSE_SECONDS);
        if (pause > GIVE_UP_SECONDS)
            return gp_fail(ctx, GP_SYSTEM_FAILED,
                           "other work has held all of the job's SMs for %g s, after %llu of its "
                           "%llu blocks ran",
                           GIVE_UP_SECONDS, done, state->pass.blocks);
        gp_sleep(pause);
        if (!take_slots(ctx, partition, state->pass.blocks) ||
            !gp_persistent_send_control(ctx, persistent) ||
            !gp_persistent_refill(ctx, persistent, GP_EVERY_PLACE, &launched))
            return false;
    }
}

static bool launch_locked(gp_ctx *ctx, gpuplan_rt_kernel *kernel,
                          const gpuplan_rt_launch_spec *launch)
{
    gp_rt_partition *partition = kernel->partition;
    gp_persistent_launch *persistent = &partition->persistent;
    CUcontext context = partition->machine->context;
    gp_u64 blocks = 0;
    if (!take_shape(ctx, kernel, launch, &blocks))
        return false;
    persistent->code = &kernel->code;
    if (take_slots(ctx, partition, blocks) &&
        GP_CU_IN(ctx, context, EventRecord, partition->earlier_work, launch->after) &&
        GP_CU_IN(ctx, context, StreamWaitEvent, persistent->copies->handle, partition->earlier_work,
                 0) &&
        gp_persistent_send_control(ctx, persistent) &&
        gp_persistent_begin(ctx, persistent,
                            (gp_pass){.blocks = blocks, .steps = 1, .rounds = 1}) &&
        await_completion(ctx, partition))
        return true;
    /* What was queued still reads the queue's memory and the application's. */
    (void)GP_CU_RESULT(context, StreamSynchronize, persistent->copies->handle);
    return false;
}

static void keep_quota(gp_rt_partition *partition, double items)
{
    double quota =
        partition->steering ? gp_steering_quota(partition->steering, partition->position) : 0;
    if (quota <= 0)
        return;
    double now = gp_now(), due = fmax(partition->quota_due, now - GP_QUOTA_CARRY_SECONDS);
    partition->quota_due = due + items / quota;
    if (due > now)
        gp_sleep(due - now);
}

bool gp_rt_partition_launch(gp_ctx *ctx, gpuplan_rt_kernel *kernel,
                            const gpuplan_rt_launch_spec *launch)
{
    gp_rt_partition *partition = kernel->partition;
    double items = launch->items ? launch->items : partition->planned.batch;
    pthread_mutex_lock(&partition->lock);
    keep_quota(partition, items);
    double began = gp_now();
    bool done = launch_locked(ctx, kernel, launch);
    if (partition->steering)
        gp_steering_release(partition->steering, partition->position, done ? items : 0,
                            gp_now() - began);
    pthread_mutex_unlock(&partition->lock);
    return done || gp_fail_within(ctx, "launching %s", kernel->kernel.name);
}
