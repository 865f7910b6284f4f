/* `run --adapt`, `--timeline` and `--metrics`: steps the controller or the governor between
 * advances of a card's kernels, and applies what they decide. */
#include "src/control/adapt.h"

#include "models/core/number.h"
#include "src/control/governor.h"
#include "src/executor/pilot.h"

#include <string.h>

typedef struct {
    gp_pilot pilot;
    gp_ctx *kept; /* holds the timeline */
    const gp_model *model;
    gp_watch_options watch;
    gp_timeline *timeline;
} watcher;

/* One card under way. */
typedef struct {
    gp_kernels *kernels;
    gp_governor *governor;     /* NULL unless its jobs share SMs */
    gp_controller *controller; /* NULL unless its SMs move */
    gp_idset *given, wanted;
} controlled_card;

static bool admit(gp_ctx *ctx, gp_pilot *pilot, gp_runnable_card *card)
{
    const watcher *self = (watcher *)pilot;
    card->movable = self->watch.adapt;
    if (card->movable && !gp_check_movable(ctx, self->model->workload, card->gpu))
        return false;
    return (!card->command_count && !gp_rules(card->gpu->mechanism)->placed) ||
           gp_fail(ctx, GP_BAD_INPUT,
                   "--adapt, --timeline and --metrics follow kernels in one process, not commands "
                   "or MIG instances; gpuplan control follows an application on libgpuplan-rt");
}

static bool take_control(gp_ctx *ctx, const watcher *self, const gp_runnable_card *card,
                         controlled_card *now)
{
    int count = now->kernels->count, sms = card->device->sm_count;
    if (!(now->given = GP_NEW(ctx, gp_idset, count)) ||
        !(now->wanted.ids = GP_NEW(ctx, int, sms)) ||
        !(now->controller = GP_NEW(ctx, gp_controller, 1)))
        return false;
    for (int i = 0; i < count; i++) {
        const gp_share *share = &now->kernels->jobs[i].share;
        if (share->duty)
            return gp_fail(ctx, GP_BAD_INPUT, "--adapt cannot emulate clocks; use --backend sim");
        now->given[i] = (gp_idset){GP_NEW(ctx, int, sms), share->sms.count};
        if (!now->given[i].ids)
            return false;
        for (int k = 0; k < share->sms.count; k++)
            now->given[i].ids[k] = share->sms.ids[k];
    }
    return gp_controller_open(ctx, self->model, card->gpu, now->given, now->controller);
}

static bool assign(gp_ctx *ctx, controlled_card *self, int job)
{
    const gp_device *device = self->controller->sizing.device;
    gp_idset *given = &self->given[job], wanted = {self->wanted.ids, 0};
    for (int sm = 0; sm < device->sm_count; sm++)
        if (gp_controller_user(self->controller, sm) == job)
            wanted.ids[wanted.count++] = device->sms[sm].id;
    if (wanted.count == given->count &&
        memcmp(wanted.ids, given->ids, wanted.count * sizeof(int)) == 0)
        return true;
    self->wanted = *given;
    *given = wanted;
    gp_session *session = self->kernels->session;
    return session->assign(ctx, session, job, &(gp_share){.sms = wanted});
}

static bool set_quotas(gp_ctx *ctx, const controlled_card *self)
{
    gp_session *session = self->kernels->session;
    for (int job = 0; job < self->kernels->count; job++) {
        gp_share share = self->kernels->jobs[job].share;
        share.quota = gp_governor_quota(self->governor, job);
        if (!session->assign(ctx, session, job, &share))
            return false;
    }
    return true;
}

static bool apply_control(gp_ctx *ctx, controlled_card *self, double now, const gp_gauge *gauges)
{
    if (self->governor && gp_governor_step(self->governor, now, gauges))
        return set_quotas(ctx, self);
    if (!self->controller || !gp_controller_step(self->controller, now, gauges))
        return true;
    for (int job = 0; job < self->kernels->count; job++)
        if (!assign(ctx, self, job))
            return false;
    return true;
}

/* A lender's request ends the wait, so that it has its SMs back before the request is launched. */
static double next_recall(const controlled_card *self)
{
    double soonest = INFINITY;
    for (int job = 0; self->controller && job < self->kernels->count; job++)
        if (self->controller->borrowers[job] != GP_NOBODY)
            soonest = fmin(soonest, gp_kernels_next_arrival(self->kernels, job));
    return soonest;
}

static bool note_owners(gp_ctx *ctx, const gp_controller *controller, const gp_runnable_card *card)
{
    for (int sm = 0; sm < card->device->sm_count; sm++) {
        if (controller->owners[sm] == GP_NOBODY)
            continue;
        gp_idset *owned = &card->runnables[controller->owners[sm]].moved_to;
        int *id = GP_APPEND(ctx, owned->ids, owned->count);
        if (!id)
            return false;
        *id = card->device->sms[sm].id;
    }
    return true;
}

static bool play(gp_ctx *ctx, gp_pilot *pilot, const gp_runnable_card *card, gp_kernels *kernels,
                 double seconds)
{
    const double instant = 1e-8;
    const watcher *self = (watcher *)pilot;
    gp_governor governor;
    controlled_card under_way = {kernels,
                                 .governor = gp_has_shared_sms(card->gpu) ? &governor : NULL};
    gp_gauge *gauges = GP_NEW(ctx, gp_gauge, kernels->count);
    if (!gauges || (card->movable && !take_control(ctx, self, card, &under_way)) ||
        (under_way.governor && !gp_governor_open(ctx, self->model, card->gpu, &governor)))
        return false;
    self->timeline->device = card->device->name;
    self->timeline->provenance.backend = kernels->backend->name;
    gp_recorder *recorder = gp_recorder_open(self->kept, self->model, card->gpu,
                                             under_way.controller, &self->watch, self->timeline);
    if (!recorder || !gp_kernels_rewind(ctx, kernels))
        return false;
    for (double began = kernels->rewound;;) {
        double now = gp_kernels_gauge(kernels, gauges) - began;
        bool over = now > seconds - instant;
        if (!gp_recorder_note(ctx, recorder, now, gauges, over) ||
            !apply_control(ctx, &under_way, now, gauges))
            return false;
        if (over)
            return !under_way.controller || note_owners(ctx, under_way.controller, card);
        double epoch_end =
            under_way.controller ? under_way.controller->next_epoch : now + GP_EPOCH_SECONDS;
        double until = fmin(fmin(epoch_end, seconds), next_recall(&under_way) - began);
        if (!gp_kernels_advance(ctx, kernels, fmax(until - now, 0) + instant))
            return false;
    }
}

gp_run *gp_run_watched(gp_ctx *ctx, const gp_plan *plan, const gp_workload *workload,
                       const gp_run_options *options, const gp_watch_options *watch,
                       gp_timeline *timeline)
{
    watcher self = {{admit, play}, ctx, gp_model_new(ctx, workload), *watch, timeline};
    gp_run_options piloted = *options;
    piloted.pilot = &self.pilot;
    self.watch.tolerance = options->tolerance;
    gp_run *run = self.model ? gp_run_plan(ctx, plan, workload, &piloted) : NULL;
    if (!run)
        return NULL;
    timeline->provenance = run->provenance;
    run->adapted = watch->adapt;
    run->repartitions = timeline->repartitions;
    return run;
}
