/* Where a persistent launch is refilled: when a job has empty block slots, as after a move, this
 * launches more workers, and gives up once several launches in a row have filled none. */
#include "src/backend/pinned_job.h"

#include <limits.h>

bool gp_job_refill(gp_ctx *ctx, gp_pinned_job *job)
{
    gp_persistent_launch *launch = &job->launch;
    const gp_queue_state *state = &launch->seen->state;
    if (gp_persistent_is_admitting(launch))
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
    if (!gp_persistent_refill(ctx, launch, &launched))
        return false;
    job->failed_launches += launched;
    return true;
}
