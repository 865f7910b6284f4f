#include "src/runtime/tenant.h"

#include "kernels/images.h"
#include "models/core/number.h"
#include "src/backend/cuda/code.h"
#include "src/backend/cuda/green.h"
#include "src/backend/persistent_launch.h"
#include "src/ptx/names.h"
#include "src/runtime/match.h"

#include <pthread.h>
#include <string.h>

#define MOST_THREADS 1024
#define FIRST_PAUSE_SECONDS 1e-3
#define GIVE_UP_SECONDS 4.0

_Static_assert(GP_BOARD_SMS >= GP_SM_ID_LIMIT, "the board must hold every SM");

struct gp_tenant {
    gp_cuda_machine *machine;
    gp_idset sms;
    gp_stream *green_stream;
    gp_partition planned;
    gp_steering *steering;
    gp_tenant **neighbours; /* all of the card's, with itself at `position` */
    int position;
    pthread_mutex_t lock; /* over the rest, and over its kernels */
    gp_claim claim;
    double quota_due;     /* when its quota allows the next launch */
    gp_sm_rule *no_slots; /* one for each SM id */
    gp_persistent_launch persistent;
    CUevent earlier_work;
};

struct gpuplan_rt_kernel {
    gp_tenant *tenant;
    gp_kernel kernel;
    gp_ptx_launch shape; /* of the last launch, which `code` is fitted to */
    gp_code code;
    int parameters; /* its own; -1 where the driver cannot tell */
};

static void close_tenant(void *resource)
{
    gp_tenant *tenant = resource;
    if (tenant->green_stream)
        (void)GP_CU_RESULT(tenant->machine->context, StreamSynchronize,
                           tenant->green_stream->handle);
    pthread_mutex_destroy(&tenant->lock);
}

static gp_tenant *open_tenant(gp_ctx *ctx, gp_gpu *gpu, gp_idset sms, gp_stream *green_stream)
{
    gp_tenant *tenant = GP_NEW(ctx, gp_tenant, 1);
    if (!tenant)
        return NULL;
    *tenant = (gp_tenant){&gpu->primary, sms, green_stream, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!gp_persistent_open(ctx, &gpu->primary.machine, NULL, false, &tenant->persistent) ||
        !(tenant->earlier_work = gp_cuda_event(ctx, &gpu->primary)) ||
        !(tenant->no_slots = gpu->primary.machine.allocate_host(
              ctx, &gpu->primary.machine, tenant->persistent.id_limit * sizeof(gp_sm_rule))))
        return NULL;
    tenant->persistent.sent->control.gate_open = 1;
    return gp_defer(ctx, close_tenant, tenant) ? tenant : NULL;
}

gp_tenant **gp_tenants_open(gp_ctx *ctx, const gp_plan_gpu *planned, int ordinal,
                            gp_steering *steering)
{
    int count = planned->partition_count;
    bool named = gp_rules(planned->mechanism)->names_sms;
    gp_tenant **tenants = GP_NEW(ctx, gp_tenant *, count);
    gp_green_partition *green = GP_NEW(ctx, gp_green_partition, count);
    gp_gpu *gpu = tenants && green ? gp_gpu_open(ctx, ordinal) : NULL;
    if (!gpu || !gp_plan_suits_device(ctx, planned, &gpu->device))
        return NULL;
    /* An application's kernel may run for as long as it likes. */
    gpu->primary.flush_seconds = 0;
    for (int i = 0; i < count; i++)
        green[i].wanted = planned->partitions[i].sms;
    if (!named && count && !gp_green_open(ctx, gpu, green, count))
        return NULL;
    for (int i = 0; i < count; i++) {
        const gp_partition *partition = &planned->partitions[i];
        gp_idset sms = named ? partition->sm_ids : green[i].sms;
        if (!sms.count) {
            gp_fail_at(ctx, partition->line, "job \"%s\" has no SMs", partition->job);
            return NULL;
        }
        if (!(tenants[i] = open_tenant(ctx, gpu, sms, green[i].stream)))
            return NULL;
        tenants[i]->planned = *partition;
        tenants[i]->steering = steering;
        tenants[i]->neighbours = tenants;
        tenants[i]->position = i;
    }
    return tenants;
}

gp_idset gp_tenant_sms(const gp_tenant *tenant)
{
    return tenant->sms;
}

gpuplan_rt_stream gp_tenant_stream(const gp_tenant *tenant)
{
    return tenant->green_stream ? tenant->green_stream->handle : NULL;
}

static bool count_parameters(gp_ctx *ctx, gpuplan_rt_kernel *kernel)
{
    size_t offset, size;
    int count = 0;
    CUresult result = CUDA_SUCCESS;
    kernel->parameters = -1;
    if (!gp_cu.FuncGetParamInfo)
        return true;
    while ((result = GP_CU_RESULT(kernel->tenant->machine->context, FuncGetParamInfo,
                                  kernel->code.function, count, &offset, &size)) == CUDA_SUCCESS)
        count++;
    kernel->parameters = gp_max(count - GP_PINNED_PARAMETERS, 0);
    return result == CUDA_ERROR_INVALID_VALUE || gp_cuda_check(ctx, "cuFuncGetParamInfo", result);
}

/* The PTX name of the one kernel that `name` means. */
static const char *find_entry(gp_ctx *ctx, const char *ptx, const char *name)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_ptx_module module;
    if (!gp_ptx_parse(&scratch, ptx, strlen(ptx), &module))
        return NULL;
    bool *chosen = GP_NEW(&scratch, bool, module.function_count);
    if (!chosen || !gp_ptx_choose_kernels(&scratch, &module, name, chosen))
        return NULL;
    const char *entry = NULL;
    for (int i = 0; i < module.function_count; i++) {
        const gp_ptx_token *found = module.functions[i].name;
        if (chosen[i] && entry) {
            gp_set_error(ctx, GP_BAD_INPUT,
                         "%s names several kernels, such as %s and %.*s; give one of those", name,
                         entry, (int)found->length, found->text);
            return NULL;
        }
        if (chosen[i] && !(entry = gp_format(ctx, "%.*s", (int)found->length, found->text)))
            return NULL;
    }
    return entry;
}

gpuplan_rt_kernel *gp_tenant_load(gp_ctx *ctx, gp_tenant *tenant, const char *ptx, const char *name)
{
    if (!strstr(ptx, "gpuplan_admission")) {
        gp_set_error(ctx, GP_BAD_INPUT, "its kernels are not pinned; run it through gpuplan pin");
        return NULL;
    }
    /* The protocol's code is part of the PTX, and must agree with the host about the queue. */
    if (!strstr(ptx, "gpuplan_next_ticket")) {
        gp_set_error(ctx, GP_BAD_INPUT,
                     "an older gpuplan pinned it; run gpuplan pin on its source again");
        return NULL;
    }
    const char *entry = find_entry(ctx, ptx, name);
    gpuplan_rt_kernel *kernel = GP_NEW(ctx, gpuplan_rt_kernel, 1);
    if (!entry || !kernel)
        return NULL;
    kernel->tenant = tenant;
    kernel->kernel = (gp_kernel){.name = entry, .ptx = &kernel->shape};
    kernel->code.kernel = &kernel->kernel;
    bool shares = tenant->planned.blocks_per_sm || tenant->machine->settings.shared_carveout;
    return (kernel->code.function = gp_cuda_function(ctx, tenant->machine, ptx, entry, 0)) &&
                   (!shares ||
                    gp_cuda_allow_sharing(ctx, tenant->machine, kernel->code.function)) &&
                   count_parameters(ctx, kernel)
               ? kernel
               : NULL;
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
    return fitted || gp_cuda_fit(ctx, kernel->tenant->machine, &kernel->code);
}

/* Clears the slots of running neighbours on the claimed SMs. Their workers there leave when their
 * blocks end, and the others finish the launch. */
static bool evict(gp_ctx *ctx, gp_tenant *tenant)
{
    const gp_claim *claim = &tenant->claim;
    for (int first = 0, end = 1; first < claim->count; first = end++) {
        int holder = claim->taken_from[first];
        while (end < claim->count && claim->taken_from[end] == holder &&
               claim->ids[end] == claim->ids[end - 1] + 1)
            end++;
        if (holder != GP_NO_PARTITION &&
            !tenant->persistent.machine->upload(
                ctx, tenant->persistent.copies,
                &tenant->neighbours[holder]->persistent.queue->control.rules[claim->ids[first]],
                tenant->no_slots, (end - first) * sizeof(gp_sm_rule)))
            return false;
    }
    return true;
}

static bool take_slots(gp_ctx *ctx, gp_tenant *tenant, gp_u64 blocks)
{
    gp_persistent_launch *persistent = &tenant->persistent;
    gp_claim *claim = &tenant->claim;
    bool steered = tenant->steering && gp_steering_claim(tenant->steering, tenant->position,
                                                         persistent->machine->sms, claim);
    gp_persistent_set_slots(persistent,
                            steered ? (gp_idset){claim->ids, claim->count} : tenant->sms, NULL,
                            tenant->planned.blocks_per_sm, blocks);
    if (steered)
        gp_persistent_invalidate_control(persistent);
    return !steered || evict(ctx, tenant);
}

/* The application's plain kernels may hold the job's SMs, and then a launch fills no slot. A
 * controller may also have given them all away. */
static bool see_through(gp_ctx *ctx, gp_tenant *tenant)
{
    gp_persistent_launch *persistent = &tenant->persistent;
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
        if (!take_slots(ctx, tenant, state->pass.blocks) ||
            !gp_persistent_send_control(ctx, persistent) ||
            !gp_persistent_refill(ctx, persistent, GP_EVERY_PLACE, &launched))
            return false;
    }
}

static bool launch_in_turn(gp_ctx *ctx, gpuplan_rt_kernel *kernel,
                           const gpuplan_rt_launch_spec *launch)
{
    gp_tenant *tenant = kernel->tenant;
    gp_persistent_launch *persistent = &tenant->persistent;
    CUcontext context = tenant->machine->context;
    gp_u64 blocks = 0;
    if (!take_shape(ctx, kernel, launch, &blocks))
        return false;
    persistent->code = &kernel->code;
    if (take_slots(ctx, tenant, blocks) &&
        GP_CU_IN(ctx, context, EventRecord, tenant->earlier_work, launch->after) &&
        GP_CU_IN(ctx, context, StreamWaitEvent, persistent->copies->handle, tenant->earlier_work,
                 0) &&
        gp_persistent_send_control(ctx, persistent) &&
        gp_persistent_begin(ctx, persistent,
                            (gp_pass){.blocks = blocks, .steps = 1, .rounds = 1}) &&
        see_through(ctx, tenant))
        return true;
    /* What was queued still reads the queue's memory and the application's. */
    (void)GP_CU_RESULT(context, StreamSynchronize, persistent->copies->handle);
    return false;
}

static void keep_quota(gp_tenant *tenant, double items)
{
    double quota = tenant->steering ? gp_steering_quota(tenant->steering, tenant->position) : 0;
    if (quota <= 0)
        return;
    double now = gp_now(), due = fmax(tenant->quota_due, now - GP_QUOTA_CARRY_SECONDS);
    tenant->quota_due = due + items / quota;
    if (due > now)
        gp_sleep(due - now);
}

bool gp_tenant_launch(gp_ctx *ctx, gpuplan_rt_kernel *kernel, const gpuplan_rt_launch_spec *launch)
{
    gp_tenant *tenant = kernel->tenant;
    double items = launch->items ? launch->items : tenant->planned.batch;
    pthread_mutex_lock(&tenant->lock);
    keep_quota(tenant, items);
    double began = gp_now();
    bool done = launch_in_turn(ctx, kernel, launch);
    if (tenant->steering)
        gp_steering_release(tenant->steering, tenant->position, done ? items : 0, gp_now() - began);
    pthread_mutex_unlock(&tenant->lock);
    return done || gp_fail_within(ctx, "launching %s", kernel->kernel.name);
}
