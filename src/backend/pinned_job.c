#include "src/backend/pinned_job.h"

#include "models/core/number.h"

#include <limits.h>
#include <string.h>

bool gp_job_open(gp_ctx *ctx, gp_machine *machine, gp_stream *copies, bool shares_sms,
                 gp_pinned_job *job)
{
    job->code = (gp_code){.kernel = job->spec.kernel, .arguments = &job->buffers.arguments};
    if (!machine->load(ctx, machine, shares_sms, &job->code) ||
        !gp_buffers_open(ctx, machine, copies, &job->spec, &job->buffers) ||
        !gp_persistent_open(ctx, machine, copies, job->spec.urgent, &job->launch))
        return false;
    job->launch.code = &job->code;
    job->work.block_count = job->buffers.shape.blocks * job->buffers.batch;
    return gp_persistent_warm_up(ctx, &job->launch) &&
           gp_audit_open(ctx, &job->launch, job->work.block_count, &job->audit) &&
           (job->share.sms.ids = GP_NEW(ctx, int, machine->sms.count)) &&
           (job->duty = GP_NEW(ctx, double, machine->sms.count));
}

bool gp_job_keep_share(gp_ctx *ctx, gp_pinned_job *job, const gp_share *share)
{
    for (int i = 0; i < share->sms.count; i++)
        if (!gp_idset_has(job->launch.machine->sms, share->sms.ids[i]))
            return gp_fail(ctx, GP_BAD_INPUT, "this device has no SM %d", share->sms.ids[i]);
    job->evicted = !share->sms.count;
    if (job->evicted)
        return true;
    int *ids = job->share.sms.ids;
    job->share = *share;
    job->share.sms.ids = memcpy(ids, share->sms.ids, share->sms.count * sizeof *ids);
    for (int i = 0; i < share->sms.count; i++)
        job->duty[i] = share->duty ? share->duty[i] : 1;
    return true;
}

bool gp_job_has_sms(const gp_pinned_job *job)
{
    return job->share.sms.count && (!job->evicted || job->launch.sent->control.finish);
}

static double blocks_per_item(const gp_pinned_job *job)
{
    return (double)job->buffers.shape.blocks * job->buffers.shape.steps;
}

bool gp_job_send_control(gp_ctx *ctx, gp_pinned_job *job, bool gate_open, bool finish)
{
    gp_control_block *control = &job->launch.sent->control;
    gp_pass pass = gp_persistent_pass(&job->launch, 0, job->work.block_count);
    double items_per_ticket = (double)pass.blocks / pass.tickets / blocks_per_item(job);
    control->gate_open = gate_open;
    control->finish = finish;
    control->ticket_ns =
        job->share.quota > 0 ? llround(1e9 * items_per_ticket / job->share.quota) : 0;
    control->carry_ns = llround(1e9 * job->share.carry_over);

    gp_idset sms = gp_job_has_sms(job) ? job->share.sms : (gp_idset){0};
    gp_persistent_set_slots(&job->launch, sms, job->duty, job->share.blocks_per_sm, pass.blocks);
    gp_audit_allow(&job->audit, sms);
    job->may_need_refill = true;
    job->fewest_vacancies = INT_MAX;
    return gp_persistent_send_control(ctx, &job->launch);
}

bool gp_job_begin(gp_ctx *ctx, gp_pinned_job *job, gp_submission work)
{
    if (!gp_buffers_resolve(ctx, &job->buffers, &work))
        return false;
    gp_pass pass = gp_persistent_pass(&job->launch, work.first_block, work.block_count);
    pass.steps = job->buffers.shape.steps;
    pass.rounds = job->spec.on_demand ? pass.steps : GP_ENDLESS;
    pass.visits = job->audit.visits;
    job->work = work;
    if (!gp_job_send_control(ctx, job, job->spec.on_demand, false))
        return false;
    job->running = true;
    job->may_need_refill = !job->spec.on_demand;
    job->done_before = 0;
    job->moved_at = gp_now();
    return gp_persistent_begin(ctx, &job->launch, pass);
}

double gp_job_items(const gp_pinned_job *job)
{
    gp_u64 under_way = job->running ? job->launch.seen->state.done.value : 0;
    return job->finished.items + under_way / blocks_per_item(job);
}

bool gp_job_check_progress(gp_ctx *ctx, gp_pinned_job *job, double hang_seconds)
{
    const gp_persistent_launch *launch = &job->launch;
    const gp_queue_state *state = &launch->seen->state;
    double now = gp_now();
    if (state->done.value != job->done_before || !gp_job_has_sms(job)) {
        job->done_before = state->done.value;
        job->moved_at = now;
    }
    if (now - job->moved_at < hang_seconds + launch->sent->control.ticket_ns * 1e-9)
        return true;
    for (int stream = 0; stream < GP_LAUNCH_STREAMS; stream++) {
        const gp_admission *admission = &state->admissions[stream];
        if (launch->alive[stream] && admission->arrived < admission->grid && !state->cursor.value)
            return gp_fail(ctx, GP_SYSTEM_FAILED,
                           "its launch has waited %.3g s for room: %llu of %llu blocks arrived, "
                           "%llu of %llu slots are filled, %llu blocks left and %llu were to drain",
                           hang_seconds, admission->arrived, admission->grid, admission->admitted,
                           admission->vacancies, admission->surplus_gone, admission->to_drain);
    }
    return gp_fail(ctx, GP_SYSTEM_FAILED,
                   "it has hung: no block has finished for %.3g s (%llu had; in grid %llu, with "
                   "%llu tickets claimed and %llu settled)",
                   hang_seconds, state->done.value, state->round, state->cursor.value,
                   state->settled.value);
}

bool gp_job_conclude(gp_pinned_job *job, double now)
{
    const gp_queue_state *state = &job->launch.seen->state;
    if (!state->closed || gp_persistent_is_alive(&job->launch))
        return false;
    gp_audit_expect(&job->audit, &state->pass, state->round + 1);
    gp_buffers_note_pass(&job->buffers, job->work);
    job->finished.items = gp_job_items(job);
    job->finished.launches += job->spec.on_demand;
    job->finished.finished_at = now;
    job->running = false;
    return true;
}
