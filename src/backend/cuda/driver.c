#include "src/backend/cuda/driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

#define OLDEST_DRIVER 12000

gp_cuda_driver gp_cu;

static const char *advice(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_LAUNCH_TIMEOUT:
        return "; the GPU drives a display, whose watchdog ends long kernels";
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
        return "; build gpuplan with a CUDA toolkit that supports this GPU and is no newer than "
               "the "
               "driver";
    default:
        return "";
    }
}

bool gp_cuda_check(gp_ctx *ctx, const char *call, CUresult result)
{
    const char *name = NULL, *meaning = NULL;
    if (result == CUDA_SUCCESS)
        return true;
    gp_cu.GetErrorName(result, &name);
    gp_cu.GetErrorString(result, &meaning);
    return gp_fail(ctx, GP_SYSTEM_FAILED, "%s failed: %s (%s, %d)%s", call,
                   meaning ? meaning : "unknown error", name ? name : "no name", result,
                   advice(result));
}

CUresult gp_cuda_leave(CUresult result)
{
    CUcontext left;
    gp_cu.CtxPopCurrent(&left);
    return result;
}

bool gp_cuda_is_fatal(CUresult result)
{
    return result == CUDA_ERROR_ECC_UNCORRECTABLE || result == CUDA_ERROR_ILLEGAL_ADDRESS ||
           result == CUDA_ERROR_LAUNCH_TIMEOUT ||
           (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED) ||
           result == CUDA_ERROR_ASSERT;
}

static bool find_functions(gp_ctx *ctx, PFN_cuGetProcAddress_v12000 find)
{
#define ENTRY(name, version) {"cu" #name, version, (void **)&gp_cu.name},
    const struct {
        const char *name;
        int version;
        void **address;
    } entries[] = {GP_CUDA_FUNCTIONS(ENTRY)};
    for (int i = 0; i < GP_LENGTH(entries); i++) {
        CUdriverProcAddressQueryResult found;
        if (entries[i].version > gp_cu.version)
            continue;
        /* A missing function is reported as success, with no address. */
        if (find(entries[i].name, entries[i].address, entries[i].version,
                 CU_GET_PROC_ADDRESS_LEGACY_STREAM, &found) != CUDA_SUCCESS ||
            !*entries[i].address)
            return gp_fail(ctx, GP_SYSTEM_FAILED, "the CUDA driver has no %s", entries[i].name);
    }
    return true;
}

static bool open_driver(gp_ctx *ctx)
{
    /* The toolkit's libcuda.so is only a stub. The driver stays loaded: it has threads of its own.
     */
    errno = 0;
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    gp_cu.absent = !library && errno != ENOMEM;
    if (!library)
        return gp_fail(ctx, GP_SYSTEM_FAILED, "no NVIDIA driver is installed (%s)", dlerror());
    PFN_cuDriverGetVersion_v2020 get_version =
        (PFN_cuDriverGetVersion_v2020)dlsym(library, "cuDriverGetVersion");
    PFN_cuGetProcAddress_v12000 find =
        (PFN_cuGetProcAddress_v12000)dlsym(library, "cuGetProcAddress_v2");
    CUresult result = get_version ? get_version(&gp_cu.version) : CUDA_ERROR_STUB_LIBRARY;
    gp_cu.absent = result == CUDA_ERROR_STUB_LIBRARY;
    if (result != CUDA_SUCCESS)
        return gp_fail(ctx, GP_SYSTEM_FAILED, "the CUDA driver does not tell its version");
    gp_cu.absent = !find || gp_cu.version < OLDEST_DRIVER;
    if (gp_cu.absent)
        return gp_fail(ctx, GP_SYSTEM_FAILED, "the driver is for CUDA %d.%d, and 12.0 is the least",
                       gp_cu.version / 1000, gp_cu.version % 1000 / 10);
    if (!find_functions(ctx, find))
        return false;
    result = gp_cu.Init(0);
    gp_cu.absent = result == CUDA_ERROR_NO_DEVICE;
    return gp_cuda_check(ctx, "cuInit", result);
}

bool gp_cuda_load(gp_ctx *ctx)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool loaded;
    pthread_mutex_lock(&lock);
    bool ready = loaded = loaded || open_driver(ctx);
    pthread_mutex_unlock(&lock);
    return ready;
}
