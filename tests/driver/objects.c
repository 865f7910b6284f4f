/* The stand-in's entry points, contexts and devices. */
#include "tests/driver/state.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

gpu_state gpu = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
stand_in_controls stand_in = {.held_sm = -1};

static _Thread_local const char *this_call;
static _Thread_local object *context_stack[8];
static _Thread_local int depth;

void breach(const char *rule)
{
    fprintf(stderr, "stand-in driver: %s: %s\n", this_call ? this_call : "a kernel", rule);
    abort();
}

static CUresult inject(const char *call)
{
    bool injected = fault_is_due && fault_is_due("driver");
    if (!injected && (!stand_in.fail_in || --stand_in.fail_in))
        return CUDA_SUCCESS;
    stand_in.failed = call;
    return CUDA_ERROR_OPERATING_SYSTEM;
}

CUresult enter(const char *call, bool may_fail)
{
    pthread_mutex_lock(&gpu.lock);
    this_call = call + strlen("fake_");
    REQUIRE(gpu.started);
    return !may_fail ? CUDA_SUCCESS : gpu.fault ? gpu.fault : inject(this_call);
}

void leave(const CUresult *entered)
{
    (void)entered;
    pthread_mutex_unlock(&gpu.lock);
}

object *make(object_kind kind, object *context)
{
    object *made = calloc(1, sizeof *made);
    REQUIRE(made);
    *made = (object){.next = gpu.objects, .kind = kind, .context = context};
    stand_in.live_objects++;
    return gpu.objects = made;
}

object *checked(const void *handle, object_kind kind)
{
    for (object *each = gpu.objects; each; each = each->next)
        if (each == handle && each->kind == kind)
            return each;
    breach("the handle is not a live one of its kind");
}

void destroy(object *doomed)
{
    object **link = &gpu.objects;
    for (object **each = link; *each; each = &(*each)->next) {
        if ((*each)->context == doomed || (*each)->parent == doomed)
            breach("something that was made from this is still alive");
        link = *each == doomed ? each : link;
    }
    *link = doomed->next;
    for (operation *each = doomed->operations, *next; each; each = next) {
        next = each->next;
        free(each);
    }
    ptx_module_close(doomed->interpreted);
    free(doomed->bytes);
    free(doomed);
    stand_in.live_objects--;
}

object *current_context(void)
{
    REQUIRE(depth > 0);
    return checked(context_stack[depth - 1], CONTEXT);
}

static CUresult push(object *context)
{
    REQUIRE(depth < GP_LENGTH(context_stack));
    context_stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult fake_CtxPushCurrent(CUcontext context)
{
    ENTER_IF(false);
    return push(checked(context, CONTEXT));
}

CUresult fake_CtxPopCurrent(CUcontext *context)
{
    ENTER_IF(false);
    *context = (CUcontext)current_context();
    depth--;
    return CUDA_SUCCESS;
}

CUresult fake_CtxCreate(CUcontext *context, unsigned flags, CUdevice device)
{
    ENTER;
    REQUIRE(!flags && !device);
    *context = (CUcontext)make(CONTEXT, NULL);
    return push(gpu.objects);
}

CUresult fake_CtxDestroy(CUcontext context)
{
    ENTER_IF(false);
    REQUIRE(checked(context, CONTEXT) != gpu.primary);
    destroy((object *)context);
    return CUDA_SUCCESS;
}

CUresult fake_DevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    ENTER;
    REQUIRE(!device);
    if (gpu.device == setting("full", -1))
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (!gpu.retained++)
        gpu.primary = make(CONTEXT, NULL);
    *context = (CUcontext)gpu.primary;
    return CUDA_SUCCESS;
}

CUresult fake_DevicePrimaryCtxRelease(CUdevice device)
{
    ENTER_IF(false);
    REQUIRE(!device && gpu.retained > 0);
    if (!--gpu.retained)
        destroy(gpu.primary);
    return CUDA_SUCCESS;
}

/* With MIG on, a process gets the instance that it names, or else the first. */
static void choose_device(void)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    const char *percent = getenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
    gpu.device = instance_count() > 0;
    for (int device = 1; visible && device <= instance_count(); device++)
        if (strcmp(visible, device_uuid(device).text) == 0)
            gpu.device = device;
    gpu.sms = gpu.device ? sms_of_slices(instance_slices(gpu.device)) : setting("sms", 8);
    if (percent && setting("mps", 0))
        gpu.sms = (int)(gpu.sms * fmin(strtod(percent, NULL), setting("ceiling", 100)) / 100);
    /* The id of a static partition stands for its SM count. */
    const char *partition = getenv("CUDA_MPS_SM_PARTITION");
    if (partition && setting("mps", 0))
        gpu.sms = (int)strtol(strrchr(partition, '/') + 1, NULL, 10);
    gpu.sms += !gpu.sms;
    gpu.id_step = setting("id_step", 1);
    gpu.occupancy = setting("occupancy", 2);
    REQUIRE(gpu.sms <= MOST_SMS);
}

CUresult fake_Init(unsigned flags)
{
    REQUIRE(!flags);
    if (gpu.started && gpu.started != getpid())
        return CUDA_ERROR_NOT_INITIALIZED; /* in the child of a process that had started it */
    if (setting("stuck", 0))
        return CUDA_ERROR_MPS_RPC_FAILURE;
    CUresult result = setting("gpus", 1) ? inject("Init") : CUDA_ERROR_NO_DEVICE;
    if (result == CUDA_SUCCESS && !gpu.started) {
        choose_device();
        gpu.started = getpid();
    }
    return result;
}

CUresult fake_GetErrorName(CUresult result, const char **name)
{
    *name = result == CUDA_ERROR_NO_DEVICE         ? "CUDA_ERROR_NO_DEVICE"
            : result == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
                                                   : NULL;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult fake_GetErrorString(CUresult result, const char **text)
{
    (void)result;
    *text = "the stand-in says no";
    return CUDA_SUCCESS;
}

CUresult fake_DeviceGetCount(int *count)
{
    ENTER;
    *count = setting("gpus", 1);
    return CUDA_SUCCESS;
}

CUresult fake_DeviceGet(CUdevice *device, int ordinal)
{
    ENTER;
    *device = 0;
    return ordinal >= setting("gpus", 1) ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

CUresult fake_DeviceGetName(char *name, int size, CUdevice device)
{
    ENTER;
    REQUIRE(!device);
    snprintf(name, size, "%s", device_name(gpu.device).text);
    return CUDA_SUCCESS;
}

CUresult fake_DeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    ENTER;
    REQUIRE(!device);
    *uuid = (CUuuid){.bytes[15] = (char)gpu.device};
    return CUDA_SUCCESS;
}

CUresult fake_DeviceTotalMem(size_t *bytes, CUdevice device)
{
    ENTER;
    REQUIRE(!device);
    *bytes = (size_t)(gpu.device ? mib_of_slices(instance_slices(gpu.device)) : MEMORY_MIB) << 20;
    return CUDA_SUCCESS;
}

CUresult fake_DeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    ENTER;
    const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = setting("major", 9),
        [CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH] = setting("major", 9) >= 9,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = gpu.sms,
        [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1500000,
        [CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = 4 << 20,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = gpu.occupancy,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 65536,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 102400,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = 101376,
    };
    REQUIRE(!device && attribute < CU_DEVICE_ATTRIBUTE_MAX);
    *value = values[attribute];
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    *driverVersion = setting("driver", 13000);
    return inject("DriverGetVersion");
}

CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *symbolStatus)
{
#define OFFER(name, version) {"cu" #name, version, (void *)fake_##name},
    static const struct {
        const char *name;
        int version;
        void *address;
    } offers[] = {GP_CUDA_FUNCTIONS(OFFER)};
    this_call = symbol;
    REQUIRE(flags != CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    if (cudaVersion > setting("driver", 13000))
        return CUDA_ERROR_INVALID_VALUE;
    *pfn = NULL;
    for (int i = 0; i < GP_LENGTH(offers); i++)
        if (strcmp(symbol, offers[i].name) == 0) {
            REQUIRE(cudaVersion == offers[i].version);
            *pfn = offers[i].address;
        }
    if (inject("GetProcAddress") != CUDA_SUCCESS)
        *pfn = NULL;
    *symbolStatus = *pfn ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}
