#include "src/backend/open.h"

#include "models/core/number.h"
#include "models/core/placement.h"
#include "src/backend/sim/sim.h"
#include "src/format/catalogue.h"

#include <stdlib.h>

const char *const gp_backend_names[] = {"cuda", "cpu", "sim", NULL};

gp_backend *gp_backend_open(gp_ctx *ctx, const gp_backend_choice *choice,
                            const gp_device *simulated)
{
    if (choice->kind != GP_BACKEND_SIM && choice->device) {
        gp_set_error(ctx, GP_BAD_INPUT,
                     "--device says what sim simulates, but the back end is %s; add --backend sim",
                     gp_backend_names[choice->kind]);
        return NULL;
    }
    if (choice->kind == GP_BACKEND_CUDA) {
        /* Streams share hardware queues, of which there are 8 unless the driver is told otherwise.
         */
        if (setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", false) == 0)
            return gp_cuda_open(ctx, gp_max(choice->gpu, 0));
        gp_fail_memory(ctx);
        return NULL;
    }
    if (choice->kind == GP_BACKEND_CPU)
        return gp_cpu_open(ctx);
    if (choice->device)
        simulated = gp_device_load(ctx, NULL, choice->device, NULL);
    else if (!simulated)
        gp_set_error(ctx, GP_BAD_INPUT,
                     "sim needs --device: a device file, or a catalogue name such as h100-sxm");
    return simulated ? gp_sim_open(ctx, simulated) : NULL;
}

gp_provenance gp_backend_provenance(const gp_backend *backend, const char *method)
{
    bool simulated = backend->set_clock != NULL;
    return (gp_provenance){
        .origin = simulated ? GP_ORIGIN_SIMULATED : GP_ORIGIN_MEASURED,
        .backend = backend->name,
        .driver = simulated ? NULL : backend->device->provenance.driver,
        .method = method,
    };
}

bool gp_sm_range(gp_ctx *ctx, const gp_device *device, int first, int count, gp_idset *sms)
{
    if (first + count > device->sm_count)
        return gp_fail(ctx, GP_BAD_INPUT, "%d SMs are needed, but %s has %d", first + count,
                       device->name, device->sm_count);
    int order[GP_MAX_SMS];
    gp_spread_order(device, order);
    for (int i = first; i < first + count; i++)
        order[i] = device->sms[order[i]].id;
    return gp_idset_make(ctx, order + first, count, sms);
}
