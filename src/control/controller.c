/* The feedback controller. Each epoch it corrects its model by the gauges, re-plans if a limit is
 * in danger or a review is due, and lends the SMs of idle jobs. Hysteresis keeps it from moving SMs
 * for small gains. Its constants are heuristics, which no GPU has yet tested. */
#include "src/control/controller.h"

#include "models/core/number.h"
#include "models/core/placement.h"

#include <string.h>

/* A move that no limit calls for must gain more than a profile's error. */
#define LEAST_GAIN 1.01
/* It must also wait, after any move, for as long as the loads have been steady, within these
 * bounds. So such moves die away. */
#define SHORTEST_HOLD_SECONDS 0.025
#define LONGEST_HOLD_SECONDS 60.0
/* Between re-plans that nothing prompts: 25 epochs, which keeps their cost small. */
#define REVIEW_SECONDS 0.05
/* A move for a limit's sake must cut the shortfall by this part, so that noise does not cause one.
 */
#define LEAST_RELIEF 0.1
/* After an alarm that no move could answer, ten epochs pass before it is tried again. */
#define ALARM_PAUSE_SECONDS 0.02
/* A shorter gap would not repay the launches that a loan costs. */
#define LEND_AFTER_SECONDS 0.002

bool gp_check_movable(gp_ctx *ctx, const gp_workload *workload, const gp_plan_gpu *gpu)
{
    int type = gp_card_type(workload, gpu->index);
    if (gp_rules(gpu->mechanism)->placed)
        return gp_fail(ctx, GP_BAD_INPUT, "MIG instances cannot be resized while they run");
    if (workload->pipeline_count)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "moving SMs would not keep to a pipeline's limits; run the plan as it is");
    if (gp_has_shared_sms(gpu))
        return gp_fail(
            ctx, GP_BAD_INPUT,
            "only whole SMs are moved, and this plan shares some; plan without share-sms");
    if (workload->objective == GP_ENERGY || (type >= 0 && workload->types[type].power_cap_w))
        return gp_fail(ctx, GP_BAD_INPUT,
                       "moving SMs would not keep to the plan's power; plan with no power cap, for "
                       "another objective than energy");
    return true;
}

bool gp_controller_open(gp_ctx *ctx, const gp_model *model, const gp_plan_gpu *gpu,
                        const gp_idset *sms, gp_controller *controller)
{
    gp_controller *self = controller;
    int count = gpu->partition_count;
    *self = (gp_controller){.next_review = REVIEW_SECONDS};
    if (!gp_check_movable(ctx, model->workload, gpu) ||
        !gp_sizing_open(ctx, model, gpu, &self->sizing))
        return false;
    const gp_device *device = self->sizing.device;
    if (!(self->owners = GP_NEW(ctx, int, device->sm_count)) ||
        !(self->spread_order = GP_NEW(ctx, int, device->sm_count)) ||
        !(self->borrowers = GP_NEW(ctx, int, count)) || !(self->sizes = GP_NEW(ctx, int, count)) ||
        !(self->in_use = GP_NEW(ctx, int, count)) || !(self->trial = GP_NEW(ctx, int, count)) ||
        !(self->speeds = GP_NEW(ctx, double, count)) ||
        !(self->idle_since = GP_NEW(ctx, double, count)))
        return false;
    gp_spread_order(device, self->spread_order);
    for (int sm = 0; sm < device->sm_count; sm++)
        self->owners[sm] = GP_NOBODY;
    for (int i = 0; i < count; i++) {
        self->borrowers[i] = GP_NOBODY;
        self->in_use[i] = self->sizes[i] = sms[i].count;
        for (int k = 0; k < sms[i].count; k++) {
            int sm = gp_device_sm_index(device, sms[i].ids[k]);
            if (sm < 0 || self->owners[sm] != GP_NOBODY)
                return gp_fail(ctx, GP_CHECK_FAILED, "job \"%s\" cannot have SM %d",
                               gpu->partitions[i].job, sms[i].ids[k]);
            self->owners[sm] = i;
        }
    }
    return true;
}

int gp_controller_user(const gp_controller *controller, int sm)
{
    int owner = controller->owners[sm];
    return owner == GP_NOBODY || controller->borrowers[owner] == GP_NOBODY
               ? owner
               : controller->borrowers[owner];
}

/* Moves no more SMs than the new sizes need, and keeps jobs spread over the GPCs. All loans end. */
static void resize(gp_controller *self, const int *sizes)
{
    int sm_count = self->sizing.device->sm_count;
    for (int place = sm_count - 1; place >= 0; place--) {
        int sm = self->spread_order[place], owner = self->owners[sm];
        if (owner != GP_NOBODY && self->sizes[owner] > sizes[owner]) {
            self->sizes[owner]--;
            self->owners[sm] = GP_NOBODY;
        }
    }
    for (int i = 0, place = 0; i < self->sizing.count; i++) {
        while (self->sizes[i] < sizes[i]) {
            int sm = self->spread_order[place++];
            if (self->owners[sm] == GP_NOBODY) {
                self->owners[sm] = i;
                self->sizes[i]++;
            }
        }
        self->borrowers[i] = GP_NOBODY;
        self->in_use[i] = sizes[i];
    }
    self->repartitions++;
}

static bool review(gp_controller *self, double now)
{
    gp_sizing_score present = gp_sizing_evaluate(&self->sizing, self->sizes);
    bool alarmed = present.in_danger && now >= self->next_alarm, due = now >= self->next_review;
    if (!alarmed && !due)
        return false;
    size_t bytes = (size_t)self->sizing.count * sizeof *self->sizes;
    memcpy(self->trial, self->sizes, bytes);
    gp_sizing_score next = gp_sizing_replan(&self->sizing, self->trial);
    bool relieves = present.in_danger && next.shortfall < (1 - LEAST_RELIEF) * present.shortfall;
    bool gains = due && !next.in_danger && next.value > LEAST_GAIN * present.value &&
                 next.shortfall <= present.shortfall + LEAST_RELIEF;
    if (!relieves && !gains) {
        self->next_alarm = now + (alarmed ? ALARM_PAUSE_SECONDS : 0);
        self->next_review = fmax(self->next_review, now + REVIEW_SECONDS);
        return false;
    }
    resize(self, self->trial);
    self->next_review =
        now + fmin(fmax(now - self->load_changed, SHORTEST_HOLD_SECONDS), LONGEST_HOLD_SECONDS);
    return true;
}

/* The borrower that would earn the most and endanger nobody. */
static int find_borrower(gp_controller *self, int lender)
{
    int *sizes = self->in_use, lent = self->sizes[lender], chosen = GP_NOBODY;
    gp_sizing_score best = gp_sizing_evaluate(&self->sizing, sizes);
    for (int i = 0; i < self->sizing.count; i++) {
        if (self->sizing.trackers[i].gauge.idle)
            continue;
        sizes[i] += lent;
        gp_sizing_score score = gp_sizing_evaluate(&self->sizing, sizes);
        sizes[i] -= lent;
        if (score.throughput_value > best.throughput_value &&
            (best.in_danger || !score.in_danger)) {
            best = score;
            chosen = i;
        }
    }
    return chosen;
}

static bool lend(gp_controller *self, double now)
{
    bool lent = false;
    for (int i = 0; i < self->sizing.count; i++) {
        if (self->borrowers[i] != GP_NOBODY || now - self->idle_since[i] < LEND_AFTER_SECONDS)
            continue;
        self->borrowers[i] = find_borrower(self, i);
        if (self->borrowers[i] == GP_NOBODY)
            continue;
        self->in_use[self->borrowers[i]] += self->sizes[i];
        self->in_use[i] -= self->sizes[i];
        self->loans++;
        lent = true;
    }
    return lent;
}

/* A loan ends when the lender has work, or the borrower has none. */
static bool recall_loans(gp_controller *self, double now)
{
    bool recalled = false;
    for (int i = 0; i < self->sizing.count; i++) {
        int borrower = self->borrowers[i];
        if (borrower == GP_NOBODY)
            continue;
        bool lender_is_idle = self->idle_since[i] < now;
        bool borrower_has_work = now - self->idle_since[borrower] < LEND_AFTER_SECONDS;
        if (lender_is_idle && borrower_has_work)
            continue;
        self->in_use[borrower] -= self->sizes[i];
        self->in_use[i] += self->sizes[i];
        self->borrowers[i] = GP_NOBODY;
        recalled = true;
    }
    return recalled;
}

static void begin_epoch(gp_controller *self, double now)
{
    self->next_epoch = now + GP_EPOCH_SECONDS * (1 - GP_PRECISION);
    for (gp_tracker *tracker = self->sizing.trackers;
         tracker < self->sizing.trackers + self->sizing.count; tracker++) {
        if (gp_tracker_load_has_changed(tracker, now)) {
            self->load_changed = self->next_alarm = now;
            self->next_review = fmin(self->next_review, now + SHORTEST_HOLD_SECONDS);
        }
        gp_tracker_assess(tracker);
    }
}

bool gp_controller_step(gp_controller *controller, double now, const gp_gauge *gauges)
{
    gp_controller *self = controller;
    for (int i = 0; i < self->sizing.count; i++) {
        gp_tracker *tracker = &self->sizing.trackers[i];
        if (!gauges[i].idle || !tracker->gauge.idle || gauges[i].done > tracker->gauge.done)
            self->idle_since[i] = now;
        gp_tracker_learn(tracker, &gauges[i], self->speeds[i]);
    }
    bool moved = recall_loans(self, now);
    if (now >= self->next_epoch) {
        begin_epoch(self, now);
        moved |= review(self, now);
        moved |= lend(self, now);
    }
    gp_sizing_speeds(&self->sizing, self->in_use, self->speeds);
    return moved;
}
