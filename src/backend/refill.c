/* Where a persistent launch is refilled: when a job has empty block slots, as after a move, this
 * launches more workers, and gives up once several launches in a row have filled none. */
#include "kernels/occupancy.h"
#include "models/core/number.h"
#include "src/backend/pinned_job.h"

#include <limits.h>

/* Whether workers that will soon leave hold an SM where this job wants room. They have lost their
 * slots; or the session is stopping, and this job has been lent its last SMs to end its pass. */
static bool awaits_leavers(const gp_pinned_job *job, const gp_pinned_job *all,
                           const gp_pinned_job *end)
{
    for (const gp_pinned_job *other = all; other < end; other++) {
        const gp_control_block *control = &other->launch.sent->control;
        bool all_leave = other != job && job->evicted && control->finish;
        for (int sm = 0; gp_persistent_is_alive(&other->launch) && sm < job->launch.id_limit;
             sm++) {
            gp_u64 leavers =
                other->launch.seen->taken[sm] >> (all_leave ? 0 : control->rules[sm].slots);
            if (leavers && gp_persistent_vacancies(&job->launch, sm))
                return true;
        }
    }
    return false;
}

static int warps_of(const gp_code *code)
{
    return gp_max((code->kernel->threads + 31) / 32, 1);
}

static int registers_of(const gp_code *code)
{
    int steps = gp_max((code->registers + GP_REGISTER_STEP - 1) / GP_REGISTER_STEP, 1);
    return warps_of(code) * 32 * steps * GP_REGISTER_STEP;
}

gp_u64 gp_job_free_places(const gp_pinned_job *job, const gp_pinned_job *all,
                          const gp_pinned_job *end)
{
    gp_idset sms = job->launch.machine->sms;
    gp_u64 places = 0;
    for (int i = 0; i < sms.count; i++) {
        int blocks = job->code.blocks_per_sm, warps = GP_MOST_WARPS,
            registers = 4 * GP_QUARTER_REGISTERS;
        for (const gp_pinned_job *other = all; other < end; other++) {
            int workers = gp_persistent_is_alive(&other->launch)
                              ? __builtin_popcountll(other->launch.seen->taken[sms.ids[i]])
                              : 0;
            blocks -= other == job ? workers : 0;
            warps -= workers * warps_of(&other->code);
            registers -= workers * registers_of(&other->code);
        }
        blocks = gp_min(blocks,
                        gp_min(warps / warps_of(&job->code), registers / registers_of(&job->code)));
        places += gp_max(blocks, gp_persistent_vacancies(&job->launch, sms.ids[i]));
    }
    return places;
}

bool gp_job_refill(gp_ctx *ctx, gp_pinned_job *job, const gp_pinned_job *all,
                   const gp_pinned_job *end)
{
    gp_persistent_launch *launch = &job->launch;
    const gp_queue_state *state = &launch->seen->state;
    if (gp_persistent_is_admitting(launch) || awaits_leavers(job, all, end))
        return true;
    int vacancies = 0, empty_sm = -1;
    for (int sm = 0; sm < launch->id_limit; sm++) {
        vacancies += gp_persistent_vacancies(launch, sm);
        if (gp_persistent_vacancies(launch, sm) && !launch->seen->taken[sm])
            empty_sm = sm;
    }
    if (!vacancies || state->closed || gp_all_claimed(&state->pass, state->cursor.value)) {
        job->may_need_refill = false;
        job->fewest_vacancies = INT_MAX;
        return true;
    }
    if (vacancies < job->fewest_vacancies) {
        job->fewest_vacancies = vacancies;
        job->failed_launches = 0;
    }
    job->may_need_refill = job->failed_launches < GP_ADMISSION_TRIES;
    if (!job->may_need_refill && vacancies > job->unfilled_slots)
        job->unfilled_slots = vacancies;
    if (!job->may_need_refill)
        return empty_sm < 0 ||
               gp_fail(ctx, GP_SYSTEM_FAILED,
                       "%d launches put no block on SM %d: other work is holding it",
                       GP_ADMISSION_TRIES, empty_sm);
    bool launched;
    /* On a full GPU every surplus block must pass through the few free places, one after another.
     * So the first launch has no more blocks than there can be room for. */
    gp_u64 most_blocks = job->failed_launches ? GP_EVERY_PLACE : gp_job_free_places(job, all, end);
    if (!gp_persistent_refill(ctx, launch, most_blocks, &launched))
        return false;
    job->failed_launches += launched;
    return true;
}
