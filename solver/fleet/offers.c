#include "solver/fleet/offers.h"

#include "models/core/parallel.h"
#include "models/predict/queue.h"
#include "solver/fleet/confirm.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Jobs are listed in batches, and only those with queues to simulate are worth a thread. */
#define JOBS_IN_BATCH 32

typedef struct {
    gp_ctx *ctx; /* for the two lists, which are reused from job to job */
    gp_fleet_menu *menu;
    const gp_menu_request *request;
    int job, type, first_incumbent;
    gp_offer_clocks span;
    double *mhz_of_sms; /* the best mean clock of each number of SMs, within the span */
    gp_candidate *candidates;
    gp_offer *offers;
    int candidate_count, offer_count;
    long sampled;
    bool metered;
} lister;

static int descending(const void *a, const void *b)
{
    return gp_compare_doubles(b, a);
}

/* A partition that names its SMs might get the fastest; any other feels the card's mean. */
static double *best_clocks(gp_ctx *ctx, const gp_model *model, int type, double ceiling)
{
    int sms = model->workload->types[type].device->sm_count;
    double *mhz = GP_NEW(ctx, double, sms + 1), *means = GP_NEW(ctx, double, sms + 1);
    if (!mhz || !means)
        return NULL;
    for (int sm = 0; sm < sms; sm++)
        mhz[sm] = fmin(model->top_mhz[type][sm], ceiling);
    double card_mean = gp_mean(mhz, sms), sum = 0;
    qsort(mhz, (size_t)sms, sizeof *mhz, descending);
    for (int count = 1; count <= sms; count++) {
        sum += mhz[count - 1];
        means[count] = model->rules->names_sms && mhz[0] > mhz[sms - 1] ? sum / count : card_mean;
    }
    return means;
}

static bool is_incumbent(const lister *list, gp_setting setting)
{
    for (int i = list->first_incumbent; i < list->request->incumbent_count; i++) {
        const gp_incumbent *old = &list->request->incumbents[i];
        if (old->job != list->job)
            break;
        if (gp_same_setting(old->setting, setting) && old->type == list->type &&
            old->mhz == list->menu->card_kinds[list->span.card_kind].mhz)
            return true;
    }
    return false;
}

static double power_at(const lister *list, gp_setting setting, const gp_outcome *outcome)
{
    gp_outcome lowest;
    double power = fmax(outcome->alone.power_w, 0);
    if (list->span.low_mhz < list->span.high_mhz &&
        gp_model_outcome(list->menu->model, list->job, list->type, setting, list->span.low_mhz, 1,
                         &lowest))
        return fmin(power, fmax(lowest.alone.power_w, 0));
    return power;
}

/* False if the job cannot take the setting. */
static bool rate_offer(const lister *list, gp_candidate *item)
{
    const gp_model *model = list->menu->model;
    const gp_job *job = &model->workload->jobs[list->job];
    gp_offer *offer = &item->offer;
    const gp_room_kind *room = &list->menu->room_kinds[offer->room];
    const gp_card_kind *card = &list->menu->card_kinds[room->card_kind];
    gp_outcome outcome;
    if (!gp_model_outcome(model, list->job, list->type, offer->setting, item->offer.mhz,
                          item->slowdown, &outcome) ||
        !outcome.within_limits)
        return false;
    double power =
        power_at(list, offer->setting, &outcome) * list->request->cautions[list->job].power;
    if (power > card->power_w || !gp_at_most(outcome.memory_mib, room->memory_mib))
        return false;
    offer->memory_mib = room->shared ? outcome.memory_mib : 0;
    offer->clients = room->clients ? gp_setting_clients(offer->setting) : 0;
    offer->power_w = card->power_row >= 0 ? power : 0;
    double of_room =
        fmax((double)offer->units / room->budget, offer->memory_mib / room->memory_mib);
    if (room->clients)
        of_room = fmax(of_room, (double)offer->clients / room->clients);
    offer->footprint = fmax(of_room * room->footprint, offer->power_w / card->power_w);

    bool energy = model->workload->objective == GP_ENERGY;
    if (!job->rate) {
        offer->capacity = 1;
        offer->speed = outcome.share;
        offer->cost = energy ? power : 0;
        if (!gp_objective_minimises(model->workload->objective))
            offer->cost = -job->weight * outcome.share;
        return true;
    }
    offer->cost_per_rate = energy ? power / outcome.throughput : 0;
    offer->capacity = outcome.throughput * (1 - outcome.margin);
    /* Under a limit that allows two full batches, the fast model has nothing to say. */
    double full_ms =
        gp_batch_reciprocal(offer->setting.batch, offer->setting.procs, offer->capacity);
    gp_queue queue;
    if (job->p99_ms && job->p99_ms < 2 * full_ms &&
        gp_queue_make(model, list->job, list->type, offer->setting, item->offer.mhz, item->slowdown,
                      &queue))
        offer->capacity = gp_queue_capacity_ceiling(&queue, job->p99_ms);
    offer->speed = offer->capacity;
    return offer->capacity > 0;
}

static bool add_candidate(lister *list, gp_setting setting)
{
    const gp_model *model = list->menu->model;
    const gp_card_kind *card = &list->menu->card_kinds[list->span.card_kind];
    const gp_room_kind *room = &list->menu->room_kinds[card->first_room];
    while (room->mig != setting.size.mig)
        room++;
    gp_candidate item = {
        .offer = {.setting = setting, .room = (int)(room - list->menu->room_kinds)}};
    item.offer.units = !room->mig             ? setting.size.units
                       : setting.size.percent ? setting.size.percent
                                              : room->budget;
    const gp_caution *caution = &list->request->cautions[list->job];
    item.slowdown = item.offer.units < room->budget ? caution->shared : caution->alone;
    int sms = model->workload->types[list->type].device->sm_count;
    item.offer.mhz = list->mhz_of_sms[gp_min(gp_max(setting.size.sms, 1), sms)];
    if (!rate_offer(list, &item))
        return true;
    item.incumbent = is_incumbent(list, setting);
    gp_candidate *slot = GP_APPEND(list->ctx, list->candidates, list->candidate_count);
    return slot && (*slot = item, true);
}

static int by_size_then_speed(const void *a, const void *b)
{
    const gp_offer *left = &((const gp_candidate *)a)->offer,
                   *right = &((const gp_candidate *)b)->offer;
    if (left->room != right->room)
        return GP_ORDER(left->room, right->room);
    if (left->units != right->units)
        return GP_ORDER(left->units, right->units);
    if (left->speed != right->speed)
        return GP_ORDER(right->speed, left->speed);
    if (left->setting.procs != right->setting.procs)
        return GP_ORDER(left->setting.procs, right->setting.procs);
    return GP_ORDER(left->setting.batch, right->setting.batch);
}

/* A running card's empty instance may be all there is, so then every shape keeps its offers. */
static bool takes_no_more_room(const lister *list, const gp_offer *a, const gp_offer *b)
{
    if (a->room == b->room)
        return a->units <= b->units && a->memory_mib <= b->memory_mib && a->clients <= b->clients;
    const gp_room_kind *rooms = list->menu->room_kinds;
    const gp_layouts *layouts = list->menu->card_kinds[list->span.card_kind].layouts;
    return !list->request->incumbents && b->units == rooms[b->room].budget &&
           layouts->smaller[rooms[a->room].shape * layouts->shape_count + rooms[b->room].shape];
}

/* The best speed among the kept offers that are as good as this one in every other way. */
static double rival_speed(const lister *list, int first, const gp_offer *offer)
{
    double speed = 0;
    for (int i = list->offer_count - 1; i >= first && speed < offer->speed; i--) {
        const gp_offer *rival = &list->offers[i];
        if (rival->speed > speed && rival->power_w <= offer->power_w &&
            fmax(rival->cost, 0) <= fmax(offer->cost, 0) &&
            rival->cost_per_rate <= offer->cost_per_rate && takes_no_more_room(list, rival, offer))
            speed = rival->speed;
    }
    return speed;
}

static bool keep_unbeaten(lister *list)
{
    if (list->candidate_count)
        qsort(list->candidates, (size_t)list->candidate_count, sizeof(gp_candidate),
              by_size_then_speed);
    const gp_model *model = list->menu->model;
    gp_confirmer confirmer = {list->menu, list->job, list->type};
    bool simulate = model->workload->jobs[list->job].p99_ms > 0;
    if (simulate && list->candidate_count > GP_MOST_CONFIRMED) {
        list->sampled += list->candidate_count;
        simulate = !list->request->loose;
        if (simulate)
            gp_sample_candidates(&confirmer, list->candidates, list->candidate_count);
    }
    int first = list->offer_count;
    for (int i = 0; i < list->candidate_count; i++) {
        gp_candidate *item = &list->candidates[i];
        double rival = item->incumbent ? 0 : rival_speed(list, first, &item->offer);
        if (simulate && item->offer.speed > rival)
            item->offer.speed = item->offer.capacity =
                gp_confirmed_capacity(&confirmer, item, rival);
        if (item->offer.speed <= rival)
            continue;
        gp_offer *offer = GP_APPEND(list->ctx, list->offers, list->offer_count);
        if (!offer)
            return false;
        *offer = item->offer;
        list->metered |= offer->cost_per_rate > 0;
    }
    return true;
}

static bool list_span(lister *list, const gp_setting *settings, int count)
{
    list->candidate_count = 0;
    for (int i = 0; i < count; i++)
        if (!add_candidate(list, settings[i]))
            return false;
    return keep_unbeaten(list);
}

static int by_speed(const void *a, const void *b)
{
    const gp_offer *left = a, *right = b;
    if (left->speed != right->speed)
        return GP_ORDER(left->speed, right->speed);
    if (left->room != right->room)
        return GP_ORDER(left->room, right->room);
    if (left->units != right->units)
        return GP_ORDER(left->units, right->units);
    return GP_ORDER(left->setting.batch, right->setting.batch);
}

static bool list_job(gp_ctx *ctx, lister *list, const gp_offer_clocks *spans, double **clocks,
                     int span_count)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_model *model = list->menu->model;
    gp_setting *settings = NULL;
    int count = 0;
    list->offer_count = 0;
    list->type = -1;
    for (int i = 0; i < span_count; i++) {
        int type = list->menu->card_kinds[spans[i].card_kind].type;
        if (type != list->type &&
            !gp_model_settings(&scratch, model, list->job, type, &settings, &count))
            return false;
        list->type = type;
        list->span = spans[i];
        list->mhz_of_sms = clocks[i];
        if (!list_span(list, settings, count))
            return false;
    }
    double rate = model->workload->jobs[list->job].rate;
    gp_offer *offers = gp_copy(ctx, list->offers, (size_t)list->offer_count, sizeof *offers);
    if (!offers)
        return false;
    qsort(offers, (size_t)list->offer_count, sizeof *offers, by_speed);
    /* Replicas that cover the rate to the precision of the files are enough. */
    double demand = rate ? rate * (1 - GP_PRECISION / 2) : 1;
    list->menu->jobs[list->job] = (gp_menu_job){offers, list->offer_count, demand, !rate};
    return true;
}

typedef struct {
    lister blank;
    const gp_offer_clocks *spans;
    double **clocks;
    int span_count;
    const gp_solve_options *options;
    atomic_long sampled;
    atomic_bool metered;
} listing;

static bool list_batch(gp_ctx *ctx, int batch, void *shared)
{
    GP_SCRATCH(scratch, ctx->error);
    listing *all = shared;
    lister list = all->blank;
    const gp_menu_request *request = list.request;
    int end = gp_min((batch + 1) * JOBS_IN_BATCH, list.menu->job_count);
    list.ctx = &scratch;
    for (list.job = batch * JOBS_IN_BATCH; list.job < end; list.job++) {
        while (list.first_incumbent < request->incumbent_count &&
               request->incumbents[list.first_incumbent].job < list.job)
            list.first_incumbent++;
        if (gp_search_must_end(all->options))
            return gp_fail(ctx, GP_OUT_OF_TIME, "out of time before any plan was found");
        if (!list_job(ctx, &list, all->spans, all->clocks, all->span_count))
            return false;
    }
    all->sampled += list.sampled;
    if (list.metered)
        all->metered = true;
    return true;
}

bool gp_list_offers(gp_ctx *ctx, gp_fleet_menu *menu, const gp_menu_request *request,
                    const gp_offer_clocks *spans, int span_count, const gp_solve_options *options)
{
    GP_SCRATCH(scratch, ctx->error);
    double **clocks = GP_NEW(&scratch, double *, span_count);
    if (!clocks)
        return false;
    for (int i = 0; i < span_count; i++) {
        int type = menu->card_kinds[spans[i].card_kind].type;
        if (!(clocks[i] = best_clocks(&scratch, menu->model, type, spans[i].high_mhz)))
            return false;
    }
    listing all = {{.menu = menu, .request = request}, spans, clocks, span_count, options};
    if (!gp_in_parallel(ctx, menu->model->limits_tails ? gp_core_count() : 1,
                        (menu->job_count + JOBS_IN_BATCH - 1) / JOBS_IN_BATCH, list_batch, &all))
        return false;
    menu->sampled = all.sampled;
    menu->complete &= !all.sampled;
    menu->metered = all.metered;
    return true;
}
