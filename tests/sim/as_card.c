#include "tests/sim/as_card.h"

#include "src/backend/sim/session.h"
#include "src/backend/sim/sim.h"

static bool (*full_progress)(gp_ctx *ctx, gp_session *session, gp_progress *jobs, double *at);

static bool untimed_progress(gp_ctx *ctx, gp_session *session, gp_progress *jobs, double *at)
{
    const gp_sim_session *sim = (gp_sim_session *)session;
    if (!full_progress(ctx, session, jobs, at))
        return false;
    for (int j = 0; j < sim->job_count; j++)
        if (sim->running && sim->sharing == GP_SHARE_PINNED && !sim->jobs[j].spec.on_demand)
            jobs[j].finished_at = 0;
    return true;
}

static gp_session *open_untimed(gp_ctx *ctx, gp_backend *backend, const gp_session_spec *spec)
{
    gp_session *session = gp_sim_open_session(ctx, backend, spec);
    if (session) {
        full_progress = session->progress;
        session->progress = untimed_progress;
    }
    return session;
}

gp_backend *open_sim_as_card(gp_ctx *ctx, const gp_device *device)
{
    gp_backend *backend = gp_sim_open(ctx, device);
    if (backend) {
        backend->set_clock = NULL;
        backend->open = open_untimed;
    }
    return backend;
}
