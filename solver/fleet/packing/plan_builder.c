#include "solver/fleet/packing/plan_builder.h"

#include "models/core/placement.h"
#include "models/core/replicas.h"
#include "models/evaluate/evaluate.h"
#include "models/evaluate/failover.h"
#include "models/evaluate/mig.h"
#include "models/queue/queue.h"
#include "solver/fleet/packing/card_indices.h"
#include "solver/fleet/packing/nodes.h"
#include "solver/fleet/replan/steps.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const gp_replica *replica;
    const gp_partition *old; /* the running partition that it continues, or NULL */
} placed_replica;

/* Energy loads the most frugal replicas first, unless the job has limits on them. Otherwise all get
 * the same headroom. */
static void split_rate(gp_packing *packing, int job)
{
    double rate = packing->covering->model->workload->jobs[job].rate, supplied = 0;
    gp_replicas *replicas = &packing->supplies[job].replicas;
    for (gp_replica *replica = LIST_FIRST(replicas); replica; replica = LIST_NEXT(replica, in_job))
        supplied += replica->candidate->capacity;
    bool limited = packing->covering->jobs[job].limited;
    bool frugal = packing->covering->metered && supplied > rate && !limited;
    double rest = rate;
    for (gp_replica *replica = LIST_FIRST(replicas), *next; replica; replica = next) {
        next = LIST_NEXT(replica, in_job);
        double capacity = replica->candidate->capacity;
        replica->rate = limited  ? gp_proportional_rate(packing, replica, rate)
                        : frugal ? fmin(rest, capacity)
                                 : rate * (capacity / supplied);
        rest -= replica->rate;
        if (frugal && replica->rate < rate * GP_PRECISION / 4)
            gp_packing_remove(packing, replica);
    }
}

static int by_job(const void *a, const void *b)
{
    const gp_replica *left = ((const placed_replica *)a)->replica,
                     *right = ((const placed_replica *)b)->replica;
    if (left->job != right->job)
        return GP_ORDER(left->job, right->job);
    return left->candidate != right->candidate ? GP_ORDER(right->candidate, left->candidate)
                                               : GP_ORDER(left->instance, right->instance);
}

static void find_old_partitions(const gp_plan_gpu *old, const gp_plan_gpu *gpu,
                                placed_replica *replicas_on_card)
{
    for (int o = 0; old && o < old->partition_count; o++) {
        for (int i = 0; i < gpu->partition_count; i++) {
            if (!replicas_on_card[i].old &&
                gp_same_replica(&old->partitions[o], &gpu->partitions[i])) {
                replicas_on_card[i].old = &old->partitions[o];
                break;
            }
        }
    }
}

static bool start_is_free(const gp_mig_instance *placements, int start)
{
    for (int instance = 0; instance < GP_MAX_INSTANCES; instance++)
        if (placements[instance].start == start)
            return false;
    return true;
}

static void keep_starts(const placed_replica *replicas_on_card, int count,
                        gp_mig_instance *placements)
{
    for (int i = 0; i < count; i++) {
        gp_mig_instance *placement = &placements[replicas_on_card[i].replica->instance];
        if (replicas_on_card[i].old && placement->start < 0 &&
            start_is_free(placements, replicas_on_card[i].old->mig_start))
            placement->start = replicas_on_card[i].old->mig_start;
    }
}

/* A card that is not drained has only the instances that it had. */
static void reuse_instances(const gp_plan_gpu *old, gp_mig_instance *placements)
{
    for (gp_mig_instance *placement = placements; placement < placements + GP_MAX_INSTANCES;
         placement++) {
        for (int o = 0; placement->profile && placement->start < 0 && o < old->partition_count;
             o++) {
            const gp_partition *there = &old->partitions[o];
            if (there->mig_profile && strcmp(there->mig_profile, placement->profile->name) == 0 &&
                start_is_free(placements, there->mig_start))
                placement->start = there->mig_start;
        }
    }
}

static bool place_instances(gp_ctx *ctx, const gp_bin *bin, const placed_replica *replicas_on_card,
                            gp_plan_gpu *gpu)
{
    gp_mig_instance by_instance[GP_MAX_INSTANCES], placements[GP_MAX_INSTANCES];
    int position[GP_MAX_INSTANCES] = {0}, count = 0;
    for (int instance = 0; instance < GP_MAX_INSTANCES; instance++)
        by_instance[instance] = (gp_mig_instance){NULL, -1};
    for (int i = 0; i < gpu->partition_count; i++)
        by_instance[replicas_on_card[i].replica->instance].profile =
            replicas_on_card[i].replica->candidate->setting.size.mig;
    keep_starts(replicas_on_card, gpu->partition_count, by_instance);
    if (bin->undisturbed)
        reuse_instances(bin->old, by_instance);
    for (int instance = 0; instance < GP_MAX_INSTANCES; instance++)
        if (by_instance[instance].profile)
            placements[position[instance] = count++] = by_instance[instance];
    if (!gp_mig_fit(placements, count)) {
        for (int i = 0; i < count; i++)
            placements[i].start = -1;
        if (!gp_mig_place(ctx, placements, count))
            return false;
    }
    for (int i = 0; i < gpu->partition_count; i++)
        gpu->partitions[i].mig_start =
            placements[position[replicas_on_card[i].replica->instance]].start;
    return true;
}

/* Jobs with limits get the fastest SMs, and then those that make the most of each. */
static double claim_on_speed(const gp_model *model, const gp_replica *replica)
{
    const gp_job *job = &model->workload->jobs[replica->job];
    const gp_candidate *candidate = replica->candidate;
    double tightness =
        job->rate ? replica->rate / candidate->capacity : job->min_share / candidate->speed;
    if (model->workload->objective == GP_FAIRNESS && !job->rate)
        return tightness > 0.8 ? 1e6 * tightness : fmin(1e5, job->weight / candidate->speed);
    return tightness > 0.8 ? 1e6 * tightness : fmin(1e5, -candidate->cost / candidate->units);
}

static int fastest_first(const void *a, const void *b, void *clocks)
{
    const double *mhz = clocks;
    int left = *(const int *)a, right = *(const int *)b;
    return mhz[left] != mhz[right] ? GP_ORDER(mhz[right], mhz[left]) : GP_ORDER(left, right);
}

static bool claim_old_sms(const gp_device *device, gp_idset ids, bool *taken)
{
    for (int i = 0; i < ids.count; i++) {
        int sm = gp_device_sm_index(device, ids.ids[i]);
        if (sm < 0 || taken[sm])
            return false;
    }
    for (int i = 0; i < ids.count; i++)
        taken[gp_device_sm_index(device, ids.ids[i])] = true;
    return true;
}

static bool name_sms(gp_ctx *ctx, const gp_model *model, int type,
                     const placed_replica *replicas_on_card, gp_plan_gpu *gpu)
{
    const gp_device *device = model->workload->types[type].device;
    bool taken[GP_MAX_SMS] = {0}, kept[GP_MAX_SMS], differ = gp_sms_differ(model, type);
    int sms[GP_MAX_SMS], order[GP_MAX_SMS], ids[GP_MAX_SMS];
    double claims[GP_MAX_SMS];
    for (int i = 0; i < gpu->partition_count; i++) {
        const gp_partition *old = replicas_on_card[i].old;
        if (old && old->sm_ids.count == old->sms && claim_old_sms(device, old->sm_ids, taken) &&
            !gp_idset_make(ctx, old->sm_ids.ids, old->sms, &gpu->partitions[i].sm_ids))
            return false;
        kept[i] = gpu->partitions[i].sm_ids.count > 0;
        order[i] = i;
        claims[i] = differ ? claim_on_speed(model, replicas_on_card[i].replica) : 0;
    }
    int spare = 0;
    for (int sm = 0; sm < device->sm_count; sm++)
        if (!taken[sm])
            sms[spare++] = sm;
    qsort_r(sms, (size_t)spare, sizeof *sms, fastest_first, model->top_mhz[type]);
    qsort_r(order, (size_t)gpu->partition_count, sizeof *order, fastest_first, claims);
    for (int i = 0, next = 0; i < gpu->partition_count; i++) {
        gp_partition *partition = &gpu->partitions[order[i]];
        if (partition->sm_ids.count)
            continue;
        for (int n = 0; n < partition->sms && next < spare; n++)
            ids[n] = device->sms[sms[next++]].id;
        if (!gp_idset_make(ctx, ids, partition->sms, &partition->sm_ids))
            return false;
    }
    return gp_spread_partitions(ctx, device, model->top_mhz[type], kept, gpu);
}

static bool set_clock(gp_ctx *ctx, const gp_device *device, double mhz, gp_plan_gpu *gpu)
{
    int ids[GP_MAX_SMS];
    for (int sm = 0; sm < device->sm_count; sm++)
        ids[sm] = device->sms[sm].id;
    gp_clock_setting *clock = GP_APPEND(ctx, gpu->clocks, gpu->clock_count);
    if (!clock)
        return false;
    clock->mhz = mhz;
    return gp_idset_make(ctx, ids, device->sm_count, &clock->sm_ids);
}

static bool build_card(gp_ctx *ctx, const gp_covering *covering, const gp_bin *bin,
                       gp_plan_gpu *gpu, const gp_candidate ***candidates)
{
    const gp_model *model = covering->model;
    const gp_card_kind *kind = &covering->card_kinds[bin->card_kind];
    GP_SCRATCH(scratch, ctx->error);
    placed_replica *replicas_on_card = GP_NEW(&scratch, placed_replica, bin->replica_count);
    gpu->partitions = GP_NEW(ctx, gp_partition, bin->replica_count);
    *candidates = GP_NEW(ctx, const gp_candidate *, bin->replica_count);
    if (!replicas_on_card || !gpu->partitions || !*candidates)
        return false;
    const gp_replica *replica;
    LIST_FOREACH (replica, &bin->replicas, in_bin)
        replicas_on_card[gpu->partition_count++].replica = replica;
    qsort(replicas_on_card, (size_t)bin->replica_count, sizeof *replicas_on_card, by_job);
    for (int i = 0; i < gpu->partition_count; i++) {
        replica = replicas_on_card[i].replica;
        (*candidates)[i] = replica->candidate;
        gpu->partitions[i] = gp_setting_partition(model, replica->job, replica->candidate->setting);
        gpu->partitions[i].rate = gp_as_written(replica->rate);
    }
    find_old_partitions(bin->old, gpu, replicas_on_card);
    return (!gp_model_rules(model, kind->type)->placed ||
            place_instances(ctx, bin, replicas_on_card, gpu)) &&
           (!gp_model_rules(model, kind->type)->names_sms ||
            name_sms(ctx, model, kind->type, replicas_on_card, gpu)) &&
           (!kind->mhz ||
            set_clock(ctx, model->workload->types[kind->type].device, kind->mhz, gpu));
}

bool gp_build_plan(gp_ctx *ctx, gp_packing *packing, gp_idset reserved, gp_built_plan *built)
{
    const gp_covering *covering = packing->covering;
    GP_SCRATCH(scratch, ctx->error);
    for (int job = 0; job < covering->job_count; job++)
        split_rate(packing, job);
    int count;
    const gp_numbered_card *cards = gp_number_cards(&scratch, packing, reserved, &count);
    if (!cards)
        return false;
    *built = (gp_built_plan){.gpus = GP_NEW(ctx, gp_plan_gpu, count),
                             .candidates = GP_NEW(ctx, const gp_candidate **, count),
                             .gpu_count = count};
    if (!built->gpus || !built->candidates)
        return false;
    for (int i = 0; i < count; i++) {
        const gp_bin *bin = cards[i].bin;
        built->gpus[i].index = cards[i].index;
        if (!build_card(ctx, covering, bin, &built->gpus[i], &built->candidates[i]))
            return false;
        /* This ties the replica's cards together until it gets its number. */
        if (bin->cards > 1)
            built->gpus[i].partitions->replica = -2 - (int)(bin - packing->bins);
    }
    return !covering->model->spans_cards ||
           gp_number_replicas(ctx, &(gp_plan){.gpus = built->gpus, .gpu_count = count}, NULL);
}

/* Rounds in which only the jobs that missed a limit become more cautious. */
#define TARGETED_ROUNDS 3
#define MOST_NOISE 1.02

static bool replica_holds(const gp_model *model, int type, const gp_corunner *replica)
{
    return replica->rate ? gp_replica_holds(model, replica->job, type, replica->setting,
                                            replica->mhz, replica->slowdown, replica->rate)
                         : replica->outcome.within_limits;
}

static bool review_cards(gp_ctx *ctx, const gp_model *model, const gp_built_plan *built, int round,
                         gp_derating *deratings, bool *holds)
{
    double overshoot = 1 + ldexp(0.001, round);
    for (int g = 0; g < built->gpu_count; g++) {
        GP_SCRATCH(scratch, ctx->error);
        gp_card card;
        if (!gp_card_of(&scratch, model, &built->gpus[g], &card))
            return false;
        double cap = gp_usable_power_w(model, card.type);
        bool too_hot = cap && !gp_at_most(card.power.peak_w, cap);
        for (int i = 0; i < built->gpus[g].partition_count; i++) {
            const gp_corunner *replica = &card.corunners[i];
            gp_derating *derating = &deratings[replica->job];
            double seen = replica->slowdown * fmax(1, built->candidates[g][i]->mhz / replica->mhz);
            bool missed = !replica_holds(model, card.type, replica);
            *holds &= !missed && !too_hot;
            if (too_hot)
                derating->power = fmax(derating->power, card.power.peak_w / cap * overshoot);
            /* Noise can put a queue's p99 over its limit at a rate that is below its capacity. */
            double spare = replica->rate
                               ? fmin(built->candidates[g][i]->capacity / replica->rate, MOST_NOISE)
                               : 1;
            if (missed && seen == 1)
                derating->alone = fmax(derating->alone * spare, overshoot) * overshoot;
            if (missed || (round >= TARGETED_ROUNDS && seen > 1))
                derating->shared = fmax(derating->shared, fmax(derating->alone, seen * overshoot));
        }
    }
    return true;
}

bool gp_review_plan(gp_ctx *ctx, const gp_model *model, const gp_built_plan *built, int round,
                    gp_derating *deratings, bool *holds)
{
    GP_SCRATCH(scratch, ctx->error);
    bool any_survives = false;
    for (int job = 0; job < model->workload->job_count; job++)
        any_survives |= model->workload->jobs[job].survive != GP_DOMAIN_UNSET;
    *holds = true;
    if (!review_cards(ctx, model, built, round, deratings, holds))
        return false;
    if (!any_survives)
        return true;
    gp_built_plan after_loss = *built;
    after_loss.gpus = gp_failover_cards(&scratch, model->workload, built->gpus, built->gpu_count);
    return after_loss.gpus && review_cards(ctx, model, &after_loss, round, deratings, holds);
}
