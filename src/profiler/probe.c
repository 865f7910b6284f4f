#include "kernels/probe/probes.h"
#include "models/core/number.h"
#include "src/profiler/profiler.h"

/* DRAM counts as full when the last half of the SMs adds less than this. */
#define SATURATED_GAIN 1.3

static double saturated_gbs(const gp_device *device)
{
    double most = 0, most_with_half = 0;
    for (int i = 0; i < device->bandwidth_count; i++) {
        most = fmax(most, device->bandwidth[i].gbs);
        if (2 * device->bandwidth[i].sms <= device->sm_count)
            most_with_half = most;
    }
    return most < SATURATED_GAIN * most_with_half ? most : 0;
}

/* Green contexts take plain launches, so a GPU on which pinning fails can still be probed. */
static gp_mechanism usual_mechanism(const gp_backend *backend)
{
    return gp_same_text(backend->name, "cuda") && backend->device->green_min_sms ? GP_GREEN
                                                                                 : GP_PIN;
}

bool gp_probe_bandwidth(gp_ctx *ctx, gp_backend *backend, gp_mechanism mechanism, gp_sweep sweep,
                        gp_device *device)
{
    sweep.most_sizes = GP_QUICK_SIZES;
    gp_profile_options options = {.name = "bandwidth",
                                  .program.kernel = gp_stream_probe.name,
                                  .mechanism = mechanism ? mechanism : usual_mechanism(backend),
                                  .sweep = sweep,
                                  .tolerance = GP_DEFAULT_TOLERANCE};
    const gp_profile *streaming = gp_profile_kernel(ctx, backend, &options);
    if (!streaming ||
        !(device->bandwidth = GP_NEW(ctx, gp_bandwidth_point, streaming->point_count)))
        return false;
    device->bandwidth_count = streaming->point_count;
    for (int i = 0; i < streaming->point_count; i++) {
        const gp_point *point = &streaming->points[i];
        device->bandwidth[i] = (gp_bandwidth_point){point->size[GP_UNIT_SMS], point->dram_gbs};
    }
    if (device->dram_gbs == 0)
        device->dram_gbs = saturated_gbs(device);
    return true;
}

gp_device *gp_probe(gp_ctx *ctx, gp_backend *backend, gp_sweep sweep)
{
    gp_device *device = backend->probe(ctx, backend);
    return device && gp_probe_bandwidth(ctx, backend, (gp_mechanism){0}, sweep, device) ? device
                                                                                        : NULL;
}
