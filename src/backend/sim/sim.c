/* The sim back end: its clock, its telemetry and the clocks of its SMs. */
#include "src/backend/sim/sim.h"

#include "models/core/number.h"
#include "src/backend/sim/session.h"

static double sim_now(gp_backend *backend)
{
    return ((gp_sim *)backend)->now;
}

static gp_device *sim_probe(gp_ctx *ctx, gp_backend *backend)
{
    gp_device *device = gp_copy(ctx, backend->device, 1, sizeof *device);
    if (!device || !(device->sms = gp_copy(ctx, device->sms, device->sm_count, sizeof(gp_sm))))
        return NULL;
    device->provenance = (gp_provenance){.origin = GP_ORIGIN_SIMULATED, .backend = backend->name};
    return device;
}

static gp_telemetry sim_telemetry(gp_backend *backend)
{
    gp_sim *sim = (gp_sim *)backend;
    const gp_device *device = backend->device;
    double watts = sim->joules > 0 ? sim->joules / (sim->now - sim->last_read) : 0;
    sim->joules = 0;
    sim->last_read = sim->now;
    gp_telemetry telemetry = {
        .power_w = device->tdp_w > 0 ? device->idle_power_w + watts : NAN,
    };
    for (int sm = 0; sm < device->sm_count; sm++)
        telemetry.sm_mhz += sim->mhz[sm] / device->sm_count;
    return telemetry;
}

/* Any clock can be set, even past an SM's top one, so that a curve can be measured on equal SMs. */
static bool sim_set_clock(gp_ctx *ctx, gp_backend *backend, gp_idset sms, double mhz)
{
    gp_sim *sim = (gp_sim *)backend;
    for (int i = 0; i < sms.count; i++) {
        int sm = gp_device_sm_index(backend->device, sms.ids[i]);
        if (sm < 0)
            return gp_fail(ctx, GP_BAD_INPUT, "%s has no SM %d", backend->device->name, sms.ids[i]);
        sim->mhz[sm] = mhz > 0 ? mhz : sim->top_mhz[sm];
    }
    sim->clock_changes++;
    return true;
}

gp_backend *gp_sim_open(gp_ctx *ctx, const gp_device *device)
{
    gp_sim *sim = GP_NEW(ctx, gp_sim, 1);
    if (!sim || !(sim->top_mhz = gp_device_top_clocks(ctx, device)) ||
        !(sim->mhz = gp_copy(ctx, sim->top_mhz, device->sm_count, sizeof(double))))
        return NULL;
    sim->backend = (gp_backend){
        .name = "sim",
        .device = device,
        .now = sim_now,
        .probe = sim_probe,
        .telemetry = sim_telemetry,
        .set_clock = sim_set_clock,
        .open = gp_sim_open_session,
    };
    return &sim->backend;
}
