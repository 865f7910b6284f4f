#include "solver/fleet/replan/steps.h"

#include "models/core/number.h"
#include "models/core/replicas.h"
#include "models/evaluate/mig.h"

#include <stdlib.h>
#include <string.h>

const char *const gp_step_names[] = {"start", "stop",    "drain", "cut",
                                     "clock", "release", "lost",  NULL};

int gp_first_card(const gp_workload *workload, int type)
{
    int index = 0;
    while (type-- > 0)
        index += workload->types[type].count;
    return index;
}

bool gp_same_replica(const gp_partition *a, const gp_partition *b)
{
    return a->batch == b->batch && a->procs == b->procs && a->percent == b->percent &&
           gp_partition_gpus(a) == gp_partition_gpus(b) &&
           (a->percent || a->mig_profile || a->sms == b->sms) &&
           gp_same_text(a->mig_profile, b->mig_profile) && gp_same_text(a->job, b->job);
}

static bool same_ids(gp_idset a, gp_idset b)
{
    return a.count == b.count && (!a.count || memcmp(a.ids, b.ids, a.count * sizeof(int)) == 0);
}

/* What must happen on one card. Either side may have no partitions. */
typedef struct {
    const gp_plan_gpu *before, *after;
    bool *stops, *starts; /* for each partition of the two, until that is done */
    int *kept_numbers;    /* for each partition after, its number before; -1 if it starts */
    bool recut, done;
} card_change;

typedef struct {
    gp_ctx *ctx;
    const gp_model *model;
    gp_steps *steps;
    gp_plan before, after; /* only their cards */
    card_change *cards;    /* by ascending index */
    int card_count;
    /* For each job, the traffic that the running replicas carry, and what they must carry: the
     * lesser of the two plans' totals. A job with no rate counts as 1. */
    double *carried, *needed;
} sequencer;

static double load_of(const gp_partition *partition)
{
    return partition->rate ? partition->rate : 1;
}

static int job_of(const sequencer *order, const gp_partition *partition)
{
    return gp_workload_job_index(order->model->workload, partition->job);
}

/* As in a layout that was imported. */
static bool is_empty_instance(const sequencer *order, const gp_partition *partition)
{
    return partition->mig_profile && !partition->throughput && job_of(order, partition) < 0;
}

static bool has_instance(const gp_plan_gpu *gpu, const gp_partition *wanted)
{
    for (int i = 0; i < gpu->partition_count; i++)
        if (gpu->partitions[i].mig_start == wanted->mig_start &&
            gp_same_text(gpu->partitions[i].mig_profile, wanted->mig_profile))
            return true;
    return false;
}

static int card_index(const card_change *card)
{
    return gp_max(card->before->index, card->after->index);
}

static int compare_index(const void *index, const void *card)
{
    return GP_ORDER(*(const int *)index, card_index(card));
}

static card_change *change_of(const sequencer *order, const gp_plan_gpu *gpu)
{
    return bsearch(&gpu->index, order->cards, (size_t)order->card_count, sizeof *order->cards,
                   compare_index);
}

/* The cards that change with this one: those of the replica on several that it is to hold. */
static gp_replica_cards cards_with(const sequencer *order, const card_change *card)
{
    if (!card->after->partition_count)
        return (gp_replica_cards){{card->before}, 1};
    return gp_cards_of_replica(&order->after, card->after, card->after->partitions);
}

static bool on_same_cards(const sequencer *order, const card_change *card, const gp_partition *old,
                          const gp_partition *next)
{
    if (gp_partition_gpus(old) == 1)
        return true;
    gp_replica_cards before = gp_cards_of_replica(&order->before, card->before, old),
                     after = gp_cards_of_replica(&order->after, card->after, next);
    for (int i = 0; before.count == after.count && i < before.count; i++)
        if (before.gpus[i]->index != after.gpus[i]->index)
            return false;
    return before.count == after.count;
}

static bool compare_card(gp_ctx *scratch, sequencer *order, card_change *card)
{
    const gp_plan_gpu *before = card->before, *after = card->after;
    card->stops = GP_NEW(scratch, bool, before->partition_count);
    card->starts = GP_NEW(scratch, bool, after->partition_count);
    card->kept_numbers = GP_NEW(scratch, int, after->partition_count);
    if (!card->stops || !card->starts || !card->kept_numbers)
        return false;
    for (int o = 0; o < before->partition_count; o++)
        card->stops[o] = !is_empty_instance(order, &before->partitions[o]);
    for (int n = 0; n < after->partition_count; n++)
        card->recut |= after->partitions[n].mig_profile
                           ? !has_instance(before, &after->partitions[n])
                           : before->partition_count && before->partitions[0].mig_profile;
    for (int n = 0; n < after->partition_count; n++) {
        const gp_partition *next = &after->partitions[n];
        card->starts[n] = true;
        card->kept_numbers[n] = -1;
        for (int o = 0; !card->recut && card->starts[n] && o < before->partition_count; o++) {
            const gp_partition *old = &before->partitions[o];
            if (card->stops[o] && gp_same_replica(old, next) && old->mig_start == next->mig_start &&
                same_ids(old->sm_ids, next->sm_ids) && on_same_cards(order, card, old, next)) {
                card->stops[o] = card->starts[n] = false;
                card->kept_numbers[n] = old->replica;
                if (next->rank)
                    break;
                order->carried[job_of(order, next)] += fmax(0, load_of(next) - load_of(old));
                order->steps->kept++;
            }
        }
    }
    return true;
}

static bool falls_short(const sequencer *order, int job, double without)
{
    return job >= 0 && order->carried[job] - without < order->needed[job] * (1 - 1e-6);
}

static bool add_step(sequencer *order, gp_step_kind kind, const gp_plan_gpu *gpu,
                     const gp_partition *partition)
{
    gp_steps *steps = order->steps;
    gp_step *step = GP_APPEND(order->ctx, steps->steps, steps->count);
    if (!step)
        return false;
    int job = partition ? job_of(order, partition) : -1;
    if (job >= 0 && !partition->rank)
        order->carried[job] += (kind == GP_STEP_START ? 1 : -1) * load_of(partition);
    *step = (gp_step){kind, gpu, partition, kind == GP_STEP_STOP && falls_short(order, job, 0)};
    steps->started += kind == GP_STEP_START;
    steps->stopped += kind == GP_STEP_STOP;
    steps->drained += kind == GP_STEP_DRAIN;
    steps->interruptions += step->interrupts;
    return true;
}

static bool overlap(const gp_partition *a, const gp_partition *b)
{
    for (int i = 0; i < a->sm_ids.count; i++)
        if (gp_idset_has(b->sm_ids, a->sm_ids.ids[i]))
            return true;
    return a->mig_profile && a->mig_start == b->mig_start;
}

static int units_of(const gp_partition *partition)
{
    return partition->percent ? partition->percent : partition->sms;
}

/* Whether the partition has its place while those that are still to stop keep theirs. */
static bool can_start(const sequencer *order, const card_change *card, const gp_partition *next)
{
    const gp_model *model = order->model;
    int type = gp_card_type(model->workload, card->after->index), units = units_of(next);
    double memory = next->memory_mib;
    int procs = next->procs;
    for (int o = 0; o < card->before->partition_count; o++) {
        const gp_partition *old = &card->before->partitions[o];
        if (card->stops[o] && (overlap(old, next) || model->workload->types[type].power_cap_w))
            return false;
        units += card->stops[o] * units_of(old);
        memory += card->stops[o] * old->memory_mib;
        procs += card->stops[o] * old->procs;
    }
    for (int n = 0; n < card->after->partition_count; n++) {
        units += !card->starts[n] * units_of(&card->after->partitions[n]);
        memory += !card->starts[n] * card->after->partitions[n].memory_mib;
        procs += !card->starts[n] * card->after->partitions[n].procs;
    }
    if (gp_model_rules(model, type)->unit == GP_UNIT_PERCENT &&
        procs > gp_mps_clients(model->workload->types[type].device, NULL))
        return false;
    return gp_model_rules(model, type)->placed ||
           (units <= model->sizes[type].budget &&
            gp_at_most(memory, gp_model_card_memory(model, type)));
}

static bool start_replicas(sequencer *order, card_change *card, bool regardless)
{
    for (int n = 0; n < card->after->partition_count; n++) {
        const gp_partition *next = &card->after->partitions[n];
        if (!card->starts[n] ||
            !(regardless || (gp_partition_gpus(next) == 1 && can_start(order, card, next))))
            continue;
        card->starts[n] = false;
        if (!next->rank && !add_step(order, GP_STEP_START, card->after, next))
            return false;
    }
    return true;
}

static bool any(const bool *flags, int count)
{
    return memchr(flags, true, (size_t)count) != NULL;
}

static bool same_clocks(const gp_plan_gpu *a, const gp_plan_gpu *b)
{
    for (int i = 0; a->clock_count == b->clock_count && i < a->clock_count; i++)
        if (a->clocks[i].mhz != b->clocks[i].mhz ||
            !same_ids(a->clocks[i].sm_ids, b->clocks[i].sm_ids))
            return false;
    return a->clock_count == b->clock_count;
}

static int start_before(const gp_plan_gpu *before, const gp_partition *next, bool *claimed)
{
    for (int o = 0; o < before->partition_count; o++) {
        int start = before->partitions[o].mig_start;
        if (start >= 0 && gp_same_replica(&before->partitions[o], next) && !claimed[start]) {
            claimed[start] = true;
            return start;
        }
    }
    return -1;
}

/* Tries the card's new instances with those that stay where they are now. */
static bool explain_drain(const sequencer *order, const card_change *card, gp_step *drain)
{
    const gp_plan_gpu *after = card->after;
    const gp_workload *workload = order->model->workload;
    if (!after->partition_count ||
        !gp_model_rules(order->model, gp_card_type(workload, after->index))->placed)
        return true;
    const gp_device *device = workload->types[gp_card_type(workload, after->index)].device;
    gp_mig_instance instances[GP_MAX_MIG_SLOTS];
    bool listed[GP_MAX_MIG_SLOTS] = {0}, claimed[GP_MAX_MIG_SLOTS] = {0};
    int count = 0;
    for (int n = 0; n < after->partition_count; n++) {
        const gp_partition *next = &after->partitions[n];
        if (!listed[next->mig_start])
            instances[count++] = (gp_mig_instance){gp_device_mig_profile(device, next->mig_profile),
                                                   start_before(card->before, next, claimed)};
        listed[next->mig_start] = true;
    }
    if (gp_mig_place(order->ctx, instances, count))
        return true;
    if (order->ctx->error->status != GP_INFEASIBLE ||
        !(drain->cause = gp_format(order->ctx, "%s", order->ctx->error->message)))
        return false;
    gp_clear_error(order->ctx);
    return true;
}

/* One step stops a replica on all its cards. */
static bool stop_replica(sequencer *order, const card_change *card, const gp_partition *old)
{
    gp_replica_cards cards = gp_cards_of_replica(&order->before, card->before, old);
    if (cards.count == 1) {
        card->stops[old - card->before->partitions] = false;
        return add_step(order, GP_STEP_STOP, card->before, old);
    }
    for (int i = 0; i < cards.count; i++) {
        const gp_plan_gpu *gpu = cards.gpus[i];
        const gp_partition *own = gpu == card->before ? old : gp_sibling_on(gpu, old);
        change_of(order, gpu)->stops[own - gpu->partitions] = false;
        if (!i && !add_step(order, GP_STEP_STOP, gpu, own))
            return false;
    }
    return true;
}

/* Everything but the starts that must wait for all of it. */
static bool prepare_card(sequencer *order, card_change *card)
{
    const gp_plan_gpu *before = card->before, *after = card->after;
    bool released = !after->partition_count;
    card->done = true;
    if ((card->recut || released) && any(card->stops, before->partition_count) &&
        !(add_step(order, GP_STEP_DRAIN, before, NULL) &&
          explain_drain(order, card, &order->steps->steps[order->steps->count - 1])))
        return false;
    for (int o = 0; o < before->partition_count; o++) {
        if (!card->stops[o])
            continue;
        if (!stop_replica(order, card, &before->partitions[o]) ||
            (!card->recut && !start_replicas(order, card, false)))
            return false;
    }
    if (released)
        return add_step(order, GP_STEP_RELEASE, before, NULL);
    return (!card->recut || add_step(order, GP_STEP_CUT, after, NULL)) &&
           (same_clocks(before, after) || add_step(order, GP_STEP_CLOCK, after, NULL));
}

static bool finish_card(sequencer *order, const card_change *card)
{
    gp_replica_cards cards = cards_with(order, card);
    for (int i = 0; i < cards.count; i++)
        if (!prepare_card(order, change_of(order, cards.gpus[i])))
            return false;
    for (int i = 0; i < cards.count; i++)
        if (!start_replicas(order, change_of(order, cards.gpus[i]), true))
            return false;
    return true;
}

static bool needs_stops(const sequencer *order, const card_change *card)
{
    gp_replica_cards cards = cards_with(order, card);
    bool stops = false;
    for (int i = 0; i < cards.count; i++) {
        card = change_of(order, cards.gpus[i]);
        stops |= any(card->stops, card->before->partition_count);
    }
    return stops;
}

/* How many of the card's stops would leave a job short, were they all made now. */
static int harm_on_card(sequencer *order, const card_change *card)
{
    int harm = 0;
    for (int sign = -1; sign <= 1; sign += 2) {
        for (int o = 0; o < card->before->partition_count; o++) {
            const gp_partition *old = &card->before->partitions[o];
            int job = card->stops[o] ? job_of(order, old) : -1;
            if (job >= 0)
                order->carried[job] += sign * load_of(old);
            harm += sign < 0 && falls_short(order, job, 0);
        }
    }
    return harm;
}

static int harm_of(sequencer *order, const card_change *card)
{
    gp_replica_cards cards = cards_with(order, card);
    int harm = 0;
    for (int i = 0; i < cards.count; i++)
        harm += harm_on_card(order, change_of(order, cards.gpus[i]));
    return harm;
}

/* Stops the replicas that their jobs can spare, one by one, and starts those that then fit. */
static bool stop_spare_replicas(sequencer *order, card_change *card)
{
    if (card->done || card->recut || cards_with(order, card).count > 1)
        return true;
    for (int o = 0; o < card->before->partition_count; o++) {
        const gp_partition *old = &card->before->partitions[o];
        if (!card->stops[o] || !any(card->starts, card->after->partition_count) ||
            falls_short(order, job_of(order, old), load_of(old)))
            continue;
        if (!stop_replica(order, card, old) || !start_replicas(order, card, false))
            return false;
    }
    return true;
}

/* First all that can start at once. Then each card as soon as its stops are harmless. When no
 * card's all are, those that are, and failing that the card that harms least. Cards that only stop
 * come last. */
static bool sequence(sequencer *order, card_change *cards, int count)
{
    for (card_change *card = cards; card < cards + count; card++) {
        if (card->done)
            continue;
        if (!needs_stops(order, card) && card->after->partition_count
                ? !finish_card(order, card)
                : !card->recut && !start_replicas(order, card, false))
            return false;
    }
    for (bool waiting = true; waiting;) {
        card_change *mildest = NULL;
        int least = 0, steps = order->steps->count;
        for (card_change *card = cards; card < cards + count; card++) {
            if (card->done || !any(card->starts, card->after->partition_count))
                continue;
            int harm = harm_of(order, card);
            if (!harm && !finish_card(order, card))
                return false;
            if (harm && (!mildest || harm < least)) {
                mildest = card;
                least = harm;
            }
        }
        bool stuck = mildest && steps == order->steps->count;
        for (card_change *card = cards; stuck && card < cards + count; card++)
            if (!stop_spare_replicas(order, card))
                return false;
        if ((waiting = mildest) && steps == order->steps->count && !finish_card(order, mildest))
            return false;
    }
    for (card_change *card = cards; card < cards + count; card++)
        if (!card->done && !finish_card(order, card))
            return false;
    return true;
}

static void add_loads(const sequencer *order, const gp_plan_gpu *gpus, int count, double *loads)
{
    for (const gp_plan_gpu *gpu = gpus; gpu < gpus + count; gpu++) {
        for (int i = 0; i < gpu->partition_count; i++) {
            int job = job_of(order, &gpu->partitions[i]);
            if (job >= 0 && !gpu->partitions[i].rank)
                loads[job] += load_of(&gpu->partitions[i]);
        }
    }
}

static bool note_losses(sequencer *order, const gp_deployed_plan *from)
{
    add_loads(order, from->gone, from->gone_count, order->carried);
    for (const gp_plan_gpu *gpu = from->gone; gpu < from->gone + from->gone_count; gpu++)
        for (int i = 0; i < gpu->partition_count; i++)
            if (!is_empty_instance(order, &gpu->partitions[i]) &&
                !add_step(order, GP_STEP_LOST, gpu, &gpu->partitions[i]))
                return false;
    return true;
}

static bool renumber(const sequencer *order, const gp_deployed_plan *from, gp_plan *to)
{
    GP_SCRATCH(scratch, order->ctx->error);
    gp_plan running = {.gpu_count = from->gpu_count + from->gone_count};
    if (!(running.gpus = GP_NEW(&scratch, gp_plan_gpu, running.gpu_count)))
        return false;
    for (int g = 0; g < running.gpu_count; g++)
        running.gpus[g] = g < from->gpu_count ? from->gpus[g] : from->gone[g - from->gpu_count];
    gp_clear_replica_numbers(to);
    for (const card_change *card = order->cards; card < order->cards + order->card_count; card++)
        for (int n = 0; n < card->after->partition_count; n++)
            if (card->kept_numbers[n] >= 0)
                card->after->partitions[n].replica = card->kept_numbers[n];
    return gp_number_replicas(order->ctx, to, &running);
}

bool gp_steps_between(gp_ctx *ctx, const gp_model *model, const gp_deployed_plan *from, gp_plan *to,
                      gp_steps *steps)
{
    static const gp_plan_gpu unused = {.index = -1};
    int jobs = model->workload->job_count, count = 0;
    GP_SCRATCH(scratch, ctx->error);
    card_change *cards = GP_NEW(&scratch, card_change, from->gpu_count + to->gpu_count);
    sequencer order = {.ctx = ctx,
                       .model = model,
                       .steps = steps,
                       .before = {.gpus = from->gpus, .gpu_count = from->gpu_count},
                       .after = *to,
                       .cards = cards,
                       .carried = GP_NEW(&scratch, double, jobs),
                       .needed = GP_NEW(&scratch, double, jobs)};
    *steps = (gp_steps){0};
    if (!order.carried || !order.needed || !cards || !note_losses(&order, from))
        return false;
    add_loads(&order, from->gpus, from->gpu_count, order.carried);
    add_loads(&order, to->gpus, to->gpu_count, order.needed);
    for (int job = 0; job < jobs; job++)
        order.needed[job] = fmin(order.needed[job], order.carried[job]);
    for (int o = 0, n = 0; o < from->gpu_count || n < to->gpu_count; count++) {
        int side = o == from->gpu_count ? 1
                   : n == to->gpu_count ? -1
                                        : GP_ORDER(from->gpus[o].index, to->gpus[n].index);
        cards[count].before = side <= 0 ? &from->gpus[o++] : &unused;
        cards[count].after = side >= 0 ? &to->gpus[n++] : &unused;
        if (!compare_card(&scratch, &order, &cards[count]))
            return false;
    }
    order.card_count = count;
    return renumber(&order, from, to) && sequence(&order, cards, count);
}
