#include "src/backend/child_query.h"

#include "src/backend/cuda/nvml.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* A stuck MPS daemon leaves its clients waiting for ever. */
#define PATIENCE_SECONDS 60
enum { NAME, PRODUCT, UUID, CAPABILITY, DRIVER, TEXTS };

typedef struct {
    gp_error error;
    bool absent;
    char texts[TEXTS][256];
    int sm_count;
    double mhz, process_mib;
} device_record;

static _Noreturn void query_and_exit(const gp_environment *environment, bool with_context,
                                     device_record *seen)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(PATIENCE_SECONDS);
    for (int i = 0; i < environment->count; i++)
        if (setenv(environment->items[i].name, environment->items[i].value, true) != 0)
            _exit(EXIT_FAILURE);
    gp_ctx ctx = gp_ctx_open(&seen->error);
    const gp_device *device = gp_cuda_identify(&ctx, with_context, &seen->absent);
    if (device) {
        const char *texts[TEXTS] = {device->name, device->product, device->uuid, device->capability,
                                    device->provenance.driver};
        for (int i = 0; i < TEXTS; i++)
            snprintf(seen->texts[i], sizeof seen->texts[i], "%s", texts[i] ? texts[i] : "");
        seen->mhz = device->boost_mhz;
        gp_device described = {0};
        if (gp_nvml_describe(&ctx, gp_nvml_find(device->uuid), &described))
            seen->sm_count = device->sm_count;
        seen->process_mib = described.process_mib;
    }
    gp_ctx_close(&ctx);
    _exit(EXIT_SUCCESS);
}

static gp_device *device_of(gp_ctx *ctx, const device_record *shared)
{
    const device_record *seen = gp_copy(ctx, shared, 1, sizeof *shared);
    gp_device *device = GP_NEW(ctx, gp_device, 1);
    if (!seen || !device)
        return NULL;
    *device = (gp_device){
        .name = seen->texts[NAME],
        .product = seen->texts[PRODUCT],
        .uuid = seen->texts[UUID],
        .capability = seen->texts[CAPABILITY],
        .provenance = {GP_ORIGIN_MEASURED, "cuda", seen->texts[DRIVER], NULL},
        .uniform_sms = seen->sm_count,
        .boost_mhz = seen->mhz,
        .process_mib = seen->process_mib,
    };
    return gp_device_finish(ctx, device) ? device : NULL;
}

gp_device *gp_cuda_query_in_child(gp_ctx *ctx, const gp_environment *environment, bool with_context,
                                  bool *absent)
{
    device_record *seen =
        mmap(NULL, sizeof *seen, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = seen == MAP_FAILED ? -1 : fork();
    if (child == 0)
        query_and_exit(environment, with_context, seen);
    gp_device *device = NULL;
    if (child < 0) {
        gp_set_error(ctx, GP_SYSTEM_FAILED, "cannot start a process: %s", strerror(errno));
    } else {
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
        *absent = seen->absent;
        if (seen->sm_count > 0)
            device = device_of(ctx, seen);
        else
            gp_set_error(ctx, GP_SYSTEM_FAILED, "%s",
                         seen->error.status ? seen->error.message
                                            : "the CUDA driver crashed or did not answer");
    }
    if (seen != MAP_FAILED)
        munmap(seen, sizeof *seen);
    return device;
}
