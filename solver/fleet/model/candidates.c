#include "solver/fleet/model/candidates.h"

#include "models/core/parallel.h"
#include "models/queue/queue.h"
#include "solver/fleet/model/queue_sampling.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Jobs are listed in batches, and only those with queues to simulate are worth a thread. A few jobs
 * with many clocks take seconds, so each thread gets several batches if there are jobs enough. */
#define MOST_JOBS_IN_BATCH 32
#define BATCHES_PER_THREAD 4
/* Large fleets serve a few models many times over. */
#define MOST_KEPT_PREDICTIONS 64
#define MOST_KEPT_SETTINGS 20000

/* What a job gets alone, at each of its settings on one span of clocks. */
typedef struct {
    int job, span;
    gp_setting *settings;
    gp_outcome *outcomes; /* their throughput is 0 where it cannot run */
    int count;
    bool is_temporary; /* its outcomes are freed before the next span's are made */
} solo_predictions;

typedef struct {
    gp_ctx *ctx; /* for the lists, which are reused from job to job */
    gp_covering *covering;
    const gp_covering_request *request;
    int job, type, first_deployed;
    gp_candidate_clocks span;
    double *mhz_of_sms; /* the best mean clock of each number of SMs, within the span */
    gp_unconfirmed *unconfirmed;
    gp_candidate *candidates;
    int unconfirmed_count, candidate_count;
    solo_predictions kept[MOST_KEPT_PREDICTIONS];
    int kept_count, kept_settings;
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
        means[count] = gp_model_rules(model, type)->names_sms && mhz[0] > mhz[sms - 1] ? sum / count
                                                                                       : card_mean;
    }
    return means;
}

static bool is_deployed(const lister *list, gp_setting setting)
{
    for (int i = list->first_deployed; i < list->request->deployed_count; i++) {
        const gp_deployed_replica *old = &list->request->deployed[i];
        if (old->job != list->job)
            break;
        if (gp_same_setting(old->setting, setting) && old->type == list->type &&
            old->mhz == list->covering->card_kinds[list->span.card_kind].mhz)
            return true;
    }
    return false;
}

static double power_at(const lister *list, gp_setting setting, const gp_outcome *outcome)
{
    gp_outcome lowest;
    double power = fmax(outcome->alone.power_w, 0);
    if (list->span.low_mhz < list->span.high_mhz &&
        gp_model_outcome(list->covering->model, list->job, list->type, setting, list->span.low_mhz,
                         1, &lowest))
        return fmin(power, fmax(lowest.alone.power_w, 0));
    return power;
}

/* False if the job cannot take the setting. */
static bool rate_candidate(const lister *list, gp_outcome outcome, gp_unconfirmed *item)
{
    const gp_model *model = list->covering->model;
    const gp_job *job = &model->workload->jobs[list->job];
    gp_candidate *candidate = &item->candidate;
    const gp_instance_kind *instance = &list->covering->instance_kinds[candidate->instance];
    const gp_card_kind *card = &list->covering->card_kinds[instance->card_kind];
    gp_outcome_slow(model, list->job, list->type, item->slowdown, &outcome);
    if (!outcome.within_limits)
        return false;
    double power =
        power_at(list, candidate->setting, &outcome) * list->request->deratings[list->job].power;
    if (power > card->power_w || !gp_at_most(outcome.memory_mib, instance->memory_mib))
        return false;
    candidate->memory_mib = instance->shared ? outcome.memory_mib : 0;
    candidate->clients = instance->clients ? gp_setting_clients(candidate->setting) : 0;
    candidate->power_w = card->power_row >= 0 ? power : 0;
    double of_instance = fmax((double)candidate->units / instance->budget,
                              candidate->memory_mib / instance->memory_mib);
    if (instance->clients)
        of_instance = fmax(of_instance, (double)candidate->clients / instance->clients);
    int gpus = gp_setting_gpus(candidate->setting);
    candidate->footprint =
        gpus * fmax(of_instance * instance->footprint, candidate->power_w / card->power_w);

    bool energy = model->workload->objective == GP_ENERGY;
    if (!job->rate) {
        candidate->capacity = 1;
        candidate->speed = outcome.share;
        candidate->cost = energy ? gpus * power : 0;
        if (!gp_objective_minimises(model->workload->objective))
            candidate->cost = -job->weight * outcome.share;
        return true;
    }
    candidate->cost_per_rate = energy ? gpus * power / outcome.throughput : 0;
    candidate->capacity = outcome.throughput * (1 - outcome.margin);
    /* Under a limit that allows two full batches, the fast model has nothing to say. */
    double full_ms = gp_batch_reciprocal(candidate->setting.batch, candidate->setting.procs,
                                         candidate->capacity);
    gp_replica_queue queue;
    if (job->p99_ms && job->p99_ms < 2 * full_ms &&
        gp_queue_make(model, list->job, list->type, candidate->setting, item->candidate.mhz,
                      item->slowdown, &queue))
        candidate->capacity = gp_queue_capacity_ceiling(&queue, job->p99_ms);
    candidate->speed = candidate->capacity;
    return candidate->capacity > 0;
}

static double clock_of(const lister *list, gp_setting setting)
{
    int sms = list->covering->model->workload->types[list->type].device->sm_count;
    return list->mhz_of_sms[gp_min(gp_max(setting.size.sms, 1), sms)];
}

static bool add_unconfirmed(lister *list, gp_setting setting, const gp_outcome *alone)
{
    const gp_card_kind *card = &list->covering->card_kinds[list->span.card_kind];
    const gp_instance_kind *instance = &list->covering->instance_kinds[card->first_instance];
    while (instance->mig != setting.size.mig)
        instance++;
    gp_unconfirmed item = {
        .candidate = {.setting = setting,
                      .instance = (int)(instance - list->covering->instance_kinds)}};
    item.candidate.units = !instance->mig         ? setting.size.units
                           : setting.size.percent ? setting.size.percent
                                                  : instance->budget;
    const gp_derating *derating = &list->request->deratings[list->job];
    item.slowdown = item.candidate.units < instance->budget ? derating->shared : derating->alone;
    item.candidate.mhz = clock_of(list, setting);
    if (!rate_candidate(list, *alone, &item))
        return true;
    item.deployed = is_deployed(list, setting);
    gp_unconfirmed *slot = GP_APPEND(list->ctx, list->unconfirmed, list->unconfirmed_count);
    return slot && (*slot = item, true);
}

static int by_size_then_speed(const void *a, const void *b)
{
    const gp_candidate *left = &((const gp_unconfirmed *)a)->candidate,
                       *right = &((const gp_unconfirmed *)b)->candidate;
    if (left->instance != right->instance)
        return GP_ORDER(left->instance, right->instance);
    if (left->setting.gpus != right->setting.gpus)
        return GP_ORDER(left->setting.gpus, right->setting.gpus);
    if (left->units != right->units)
        return GP_ORDER(left->units, right->units);
    if (left->speed != right->speed)
        return GP_ORDER(right->speed, left->speed);
    if (left->setting.procs != right->setting.procs)
        return GP_ORDER(left->setting.procs, right->setting.procs);
    return GP_ORDER(left->setting.batch, right->setting.batch);
}

/* A running card's empty instance may be all there is, so then every shape keeps its candidates. */
static bool takes_no_more_space(const lister *list, const gp_candidate *a, const gp_candidate *b)
{
    if (a->setting.gpus > b->setting.gpus)
        return false;
    if (a->instance == b->instance)
        return a->units <= b->units && a->memory_mib <= b->memory_mib && a->clients <= b->clients;
    const gp_instance_kind *instances = list->covering->instance_kinds;
    const gp_layouts *layouts = list->covering->card_kinds[list->span.card_kind].layouts;
    return !list->request->deployed && b->units == instances[b->instance].budget &&
           layouts->smaller[instances[a->instance].shape * layouts->shape_count +
                            instances[b->instance].shape];
}

/* The best speed among the kept candidates that are as good as this one in every other way. */
static double rival_speed(const lister *list, int first, const gp_candidate *candidate)
{
    double speed = 0;
    for (int i = list->candidate_count - 1; i >= first && speed < candidate->speed; i--) {
        const gp_candidate *rival = &list->candidates[i];
        if (rival->speed > speed && rival->power_w <= candidate->power_w &&
            fmax(rival->cost, 0) <= fmax(candidate->cost, 0) &&
            rival->cost_per_rate <= candidate->cost_per_rate &&
            takes_no_more_space(list, rival, candidate))
            speed = rival->speed;
    }
    return speed;
}

static bool keep_unbeaten(lister *list)
{
    if (list->unconfirmed_count)
        qsort(list->unconfirmed, (size_t)list->unconfirmed_count, sizeof(gp_unconfirmed),
              by_size_then_speed);
    const gp_model *model = list->covering->model;
    gp_confirmer confirmer = {list->covering, list->job, list->type};
    bool simulate = model->workload->jobs[list->job].p99_ms > 0;
    if (simulate && list->unconfirmed_count > GP_MOST_CONFIRMED) {
        list->sampled += list->unconfirmed_count;
        simulate = !list->request->loose;
        if (simulate)
            gp_sample_unconfirmed(&confirmer, list->unconfirmed, list->unconfirmed_count);
    }
    int first = list->candidate_count;
    bool keeps_all = gp_has_equal_replicas(model->workload, &model->workload->jobs[list->job]) &&
                     list->covering->card_kind_count > 1 &&
                     !gp_lacks_equal_settings(list->covering);
    for (int i = 0; i < list->unconfirmed_count; i++) {
        gp_unconfirmed *item = &list->unconfirmed[i];
        double rival = item->deployed || keeps_all ? 0 : rival_speed(list, first, &item->candidate);
        if (simulate && item->candidate.speed > rival)
            item->candidate.speed = item->candidate.capacity =
                gp_confirmed_capacity(&confirmer, item, rival);
        if (item->candidate.speed <= rival)
            continue;
        gp_candidate *candidate = GP_APPEND(list->ctx, list->candidates, list->candidate_count);
        if (!candidate)
            return false;
        *candidate = item->candidate;
        list->metered |= candidate->cost_per_rate > 0;
    }
    return true;
}

static bool list_span(lister *list, const solo_predictions *solo)
{
    list->unconfirmed_count = 0;
    for (int i = 0; i < solo->count; i++)
        if (solo->outcomes[i].throughput &&
            !add_unconfirmed(list, solo->settings[i], &solo->outcomes[i]))
            return false;
    return keep_unbeaten(list);
}

static const solo_predictions *find_kept(const lister *list, int span)
{
    for (const solo_predictions *kept = list->kept; kept < list->kept + list->kept_count; kept++)
        if (kept->span == span &&
            gp_runs_alike(list->covering->model, kept->job, list->job, list->type))
            return kept;
    return NULL;
}

/* `solo` has the job's last span, whose settings are reused if it was of the same type. */
static bool predict_span(gp_ctx *scratch, lister *list, int span, bool is_same_type,
                         solo_predictions *solo)
{
    const gp_model *model = list->covering->model;
    bool is_kept =
        list->kept_count < MOST_KEPT_PREDICTIONS && list->kept_settings < MOST_KEPT_SETTINGS;
    gp_ctx *ctx = is_kept ? list->ctx : scratch;
    if (solo->is_temporary)
        gp_free_early(scratch, solo->outcomes);
    if (!is_same_type &&
        !gp_model_fleet_settings(ctx, model, list->job, list->type, &solo->settings, &solo->count))
        return false;
    *solo = (solo_predictions){list->job,      span,
                               solo->settings, GP_NEW(ctx, gp_outcome, solo->count),
                               solo->count,    !is_kept};
    list->kept_settings += is_kept ? solo->count : 0;
    for (int i = 0; solo->outcomes && i < solo->count; i++)
        if (!gp_model_outcome(model, list->job, list->type, solo->settings[i],
                              clock_of(list, solo->settings[i]), 1, &solo->outcomes[i]))
            solo->outcomes[i].throughput = 0;
    if (is_kept)
        list->kept[list->kept_count++] = *solo;
    return solo->outcomes;
}

static int by_speed(const void *a, const void *b)
{
    const gp_candidate *left = a, *right = b;
    if (left->speed != right->speed)
        return GP_ORDER(left->speed, right->speed);
    if (left->instance != right->instance)
        return GP_ORDER(left->instance, right->instance);
    if (left->setting.gpus != right->setting.gpus)
        return GP_ORDER(left->setting.gpus, right->setting.gpus);
    if (left->units != right->units)
        return GP_ORDER(left->units, right->units);
    return GP_ORDER(left->setting.batch, right->setting.batch);
}

static bool list_job(gp_ctx *ctx, lister *list, const gp_candidate_clocks *spans, double **clocks,
                     int span_count)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_model *model = list->covering->model;
    solo_predictions solo = {0};
    list->candidate_count = 0;
    list->type = -1;
    for (int i = 0; i < span_count; i++) {
        int type = list->covering->card_kinds[spans[i].card_kind].type;
        bool is_same_type = type == list->type;
        list->type = type;
        list->span = spans[i];
        list->mhz_of_sms = clocks[i];
        const solo_predictions *kept = find_kept(list, i);
        if (kept)
            solo = *kept;
        if ((!kept && !predict_span(&scratch, list, i, is_same_type, &solo)) ||
            !list_span(list, &solo))
            return false;
    }
    double rate = model->workload->jobs[list->job].rate;
    gp_candidate *candidates =
        gp_copy(ctx, list->candidates, (size_t)list->candidate_count, sizeof *candidates);
    if (!candidates)
        return false;
    qsort(candidates, (size_t)list->candidate_count, sizeof *candidates, by_speed);
    /* Replicas that cover the rate to the precision of the files are enough. */
    double demand = rate ? rate * (1 - GP_PRECISION / 2) : 1;
    list->covering->jobs[list->job] =
        (gp_demand_row){candidates, list->candidate_count, demand, !rate};
    return true;
}

typedef struct {
    lister blank;
    const gp_candidate_clocks *spans;
    double **clocks;
    int span_count;
    const gp_solve_options *options;
    int jobs_in_batch;
    atomic_long sampled;
    atomic_bool metered;
} listing;

static bool list_batch(gp_ctx *ctx, int batch, void *shared)
{
    GP_SCRATCH(scratch, ctx->error);
    listing *all = shared;
    lister list = all->blank;
    const gp_covering_request *request = list.request;
    int end = gp_min((batch + 1) * all->jobs_in_batch, list.covering->job_count);
    list.ctx = &scratch;
    for (list.job = batch * all->jobs_in_batch; list.job < end; list.job++) {
        while (list.first_deployed < request->deployed_count &&
               request->deployed[list.first_deployed].job < list.job)
            list.first_deployed++;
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

bool gp_list_candidates(gp_ctx *ctx, gp_covering *covering, const gp_covering_request *request,
                        const gp_candidate_clocks *spans, int span_count,
                        const gp_solve_options *options)
{
    GP_SCRATCH(scratch, ctx->error);
    double **clocks = GP_NEW(&scratch, double *, span_count);
    if (!clocks)
        return false;
    for (int i = 0; i < span_count; i++) {
        int type = covering->card_kinds[spans[i].card_kind].type;
        if (!(clocks[i] = best_clocks(&scratch, covering->model, type, spans[i].high_mhz)))
            return false;
    }
    int threads = covering->model->limits_tails ? gp_core_count() : 1;
    int size = threads == 1 ? covering->job_count
                            : gp_min(MOST_JOBS_IN_BATCH,
                                     1 + covering->job_count / (BATCHES_PER_THREAD * threads));
    listing all = {
        {.covering = covering, .request = request}, spans, clocks, span_count, options, size};
    if (!gp_in_parallel(ctx, threads, (covering->job_count + size - 1) / size, list_batch, &all))
        return false;
    covering->sampled = all.sampled;
    covering->complete &= !all.sampled;
    covering->metered = all.metered;
    return true;
}
