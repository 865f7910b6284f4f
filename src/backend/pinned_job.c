#include "src/backend/pinned_job.h"

#include "kernels/ticket.h"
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
    double blocks_per_ns = job->share.quota * blocks_per_item(job) / 1e9;
    control->gate_open = gate_open;
    control->finish = finish;
    control->quota_ticks = blocks_per_ns > 0 ? llround(GP_QUOTA_TICKS_PER_NS / blocks_per_ns) : 0;
    control->carry_ns = llround(1e9 * job->share.carry_over);

    gp_idset sms = gp_job_has_sms(job) ? job->share.sms : (gp_idset){0};
    gp_persistent_set_slots(&job->launch, sms, job->duty, job->share.blocks_per_sm,
                            job->work.block_count);
    gp_audit_allow(&job->audit, sms);
    job->may_need_refill = true;
    job->fewest_vacancies = INT_MAX;
    return gp_persistent_send_control(ctx, &job->launch);
}

bool gp_job_begin(gp_ctx *ctx, gp_pinned_job *job, gp_submission work)
{
    if (!gp_buffers_resolve(ctx, &job->buffers, &work))
        return false;
    gp_u64 steps = job->buffers.shape.steps;
    gp_pass pass = {.first_block = work.first_block,
                    .blocks = work.block_count,
                    .steps = steps,
                    .rounds = job->spec.on_demand ? steps : GP_ENDLESS,
                    .run_differences = job->audit.on_machine};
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
    double quota_seconds = 1e-9 * launch->sent->control.quota_ticks / GP_QUOTA_TICKS_PER_NS;
    if (now - job->moved_at < hang_seconds + GP_MOST_TICKET_BLOCKS * quota_seconds)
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
                   "%llu claimed and %llu published)",
                   hang_seconds, state->done.value, state->round, state->cursor.value,
                   state->published.value);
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
