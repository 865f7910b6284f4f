#include "models/evaluate/model.h"

#include "models/contention/contention.h"
#include "models/core/number.h"
#include "models/core/placement.h"
#include "models/evaluate/family.h"
#include "models/evaluate/margins.h"
#include "models/serving/service.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static const gp_device *device_of(const gp_model *model, int type)
{
    return model->workload->types[type].device;
}

int gp_most_replica_gpus(const gp_model *model, int type)
{
    const gp_gpu_type *cards = &model->workload->types[type];
    if (gp_model_rules(model, type)->unit != GP_UNIT_PERCENT)
        return 1;
    return cards->per_node ? gp_min(cards->per_node, cards->count) : cards->count;
}

const gp_curve *gp_setting_curve(const gp_model *model, int job, int type, gp_setting setting)
{
    const gp_curve *curve = gp_model_curve(model, job, type);
    /* With no traffic, <llm> plans how to divide a card, which holds for each card of its replica.
     */
    if (model->workload->has_phase_jobs)
        return curve;
    /* A language model's server takes its part of a whole instance's memory. */
    if (setting.size.mig && setting.size.percent && model->workload->jobs[job].llm)
        return NULL;
    return gp_curve_on_gpus(curve, setting.gpus);
}

gp_query gp_setting_query(gp_setting setting, double mhz)
{
    gp_size size = setting.size;
    gp_query query = {GP_UNIT_SMS, size.sms, setting.batch, setting.procs, mhz, size.sms};
    if (size.percent && !size.mig) {
        query.unit = GP_UNIT_PERCENT;
        query.size = size.percent;
    } else if (size.mig && !size.percent) {
        query.unit = GP_UNIT_SLICES;
        query.size = size.mig->slices;
    }
    return query;
}

double gp_model_card_memory(const gp_model *model, int type)
{
    const gp_device *device = device_of(model, type);
    double shared_context = gp_model_rules(model, type)->one_process ? device->process_mib : 0;
    return device->memory_mib ? device->memory_mib - device->reserved_mib - shared_context
                              : INFINITY;
}

static double memory_needed(const gp_model *model, int job, int type, int procs,
                            const gp_prediction *alone)
{
    double each = fmax(alone->memory_mib, model->workload->jobs[job].memory_mib);
    double context =
        gp_model_rules(model, type)->one_process ? 0 : device_of(model, type)->process_mib;
    /* A job whose memory is unknown still takes its contexts from the others. Contexts alone fill
     * no card, and counting them slows the search. */
    return model->knows_memory ? procs * (each + context) : 0;
}

static bool may_use(const gp_job *job, gp_variant variant)
{
    return (!job->batch || variant.batch == job->batch) && variant.procs <= job->max_procs;
}

void gp_outcome_slow(const gp_model *model, int job, int type, double slowdown, gp_outcome *outcome)
{
    const gp_workload *workload = model->workload;
    const gp_job *limits = &workload->jobs[job];
    outcome->throughput = outcome->alone.throughput / slowdown;
    double usable =
        limits->llm && slowdown > 1
            ? gp_llm_usable_load(limits->profiles[type], outcome->alone.throughput, slowdown)
            : 1;
    outcome->throughput *= fmax(usable, GP_PRECISION);
    outcome->latency_ms = outcome->alone.latency_ms * slowdown;
    outcome->share = outcome->throughput / model->solo[job];
    outcome->margin = workload->margin >= 0
                          ? workload->margin
                          : gp_default_margin(device_of(model, type), &outcome->alone, slowdown);
    /* A language model's rates were found after its own margin. */
    if (limits->llm)
        outcome->margin = 0;
    double kept = 1 - outcome->margin;
    outcome->within_limits =
        usable > 0 && (limits->rate || gp_at_least(outcome->share * kept, limits->min_share)) &&
        (!limits->max_service_ms || gp_at_most(outcome->latency_ms / kept, limits->max_service_ms));
}

bool gp_model_outcome(const gp_model *model, int job, int type, gp_setting setting, double mhz,
                      double slowdown, gp_outcome *outcome)
{
    const gp_curve *curve = gp_setting_curve(model, job, type, setting);
    if (!curve || !gp_curve_at(curve, gp_setting_query(setting, mhz), &outcome->alone))
        return false;
    if (model->contended[type] && model->packed_gpc_sms[type])
        gp_limit_to_gpcs(device_of(model, model->family[type]), model->packed_gpc_sms[type],
                         setting.size.sms, mhz / model->relative_clock[type], &outcome->alone);
    if (!gp_has_margin(model, type, &outcome->alone))
        outcome->alone.margin = 0;
    outcome->alone.power_w = gp_planned_power_w(model, type, &outcome->alone);
    outcome->memory_mib = memory_needed(model, job, type, setting.procs, &outcome->alone);
    gp_outcome_slow(model, job, type, slowdown, outcome);
    return true;
}

/* The whole size comes last. Before it, for an instance that may be shared, comes the least
 * percentage that gives each number of SMs. */
static int list_parts(const gp_model *model, gp_size whole, gp_size *parts)
{
    int count = 0;
    for (int percent = 1; whole.mig && model->workload->share_instances && percent < 100;
         percent++) {
        gp_size part = gp_instance_part(whole, percent);
        if (part.sms > (count ? parts[count - 1].sms : 0))
            parts[count++] = part;
    }
    parts[count] = whole;
    return count + 1;
}

static bool can_run(const gp_model *model, int job, int type, gp_setting setting)
{
    const gp_mig_profile *mig = setting.size.mig;
    double room = mig && mig->memory_mib ? mig->memory_mib : gp_model_card_memory(model, type);
    const gp_curve *curve = gp_setting_curve(model, job, type, setting);
    gp_prediction alone;
    return curve && !gp_mps_refuses(device_of(model, type), setting.size, setting.procs) &&
           gp_curve_at(curve, gp_setting_query(setting, model->mean_mhz[type]), &alone) &&
           gp_at_most(memory_needed(model, job, type, setting.procs, &alone), room);
}

bool gp_model_settings(gp_ctx *ctx, const gp_model *model, int job, int type, gp_setting **settings,
                       int *count)
{
    const gp_curve *curve = gp_setting_curve(model, job, type, (gp_setting){0});
    const gp_sizes *sizes = &model->sizes[type];
    gp_size parts[100];
    int variant_count = 0;
    const gp_variant *variants = curve ? gp_curve_variants(curve, &variant_count) : NULL;
    size_t usable = 0, part_count = 0;
    for (int v = 0; v < variant_count; v++)
        usable += may_use(&model->workload->jobs[job], variants[v]);
    for (int i = 0; i < sizes->count; i++)
        part_count += (size_t)list_parts(model, sizes->sizes[i], parts);
    *count = 0;
    if (!(*settings = GP_NEW(ctx, gp_setting, part_count * usable)))
        return false;
    for (int i = 0; i < sizes->count; i++) {
        const gp_size *end = parts + list_parts(model, sizes->sizes[i], parts);
        for (const gp_size *part = parts; part < end; part++) {
            for (int v = 0; v < variant_count; v++) {
                gp_setting setting = {*part, variants[v].batch, variants[v].procs};
                if (may_use(&model->workload->jobs[job], variants[v]) &&
                    can_run(model, job, type, setting))
                    (*settings)[(*count)++] = setting;
            }
        }
    }
    return true;
}

/* The job's next curve on several cards that the type can give; `curve` is NULL for the first. */
static const gp_curve *next_spanning_curve(const gp_model *model, int job, int type,
                                           const gp_curve *curve)
{
    curve = curve ? gp_curve_next(curve) : gp_model_curve(model, job, type);
    if (curve && !gp_curve_gpus(curve))
        curve = gp_curve_next(curve);
    return curve && gp_curve_gpus(curve) <= gp_most_replica_gpus(model, type) ? curve : NULL;
}

bool gp_model_fleet_settings(gp_ctx *ctx, const gp_model *model, int job, int type,
                             gp_setting **settings, int *count)
{
    if (!gp_model_settings(ctx, model, job, type, settings, count))
        return false;
    int room = *count, variant_count;
    for (const gp_curve *curve = NULL; (curve = next_spanning_curve(model, job, type, curve));) {
        gp_curve_variants(curve, &variant_count);
        room += variant_count;
    }
    if (room == *count)
        return true;
    gp_setting *all = GP_NEW(ctx, gp_setting, room);
    if (!all)
        return false;
    *settings = memcpy(all, *settings, (size_t)*count * sizeof *all);
    gp_size whole = gp_card_part(device_of(model, type), 100);
    for (const gp_curve *curve = NULL; (curve = next_spanning_curve(model, job, type, curve));) {
        const gp_variant *variants = gp_curve_variants(curve, &variant_count);
        for (int v = 0; v < variant_count; v++) {
            gp_setting setting = {whole, variants[v].batch, variants[v].procs,
                                  gp_curve_gpus(curve)};
            if (may_use(&model->workload->jobs[job], variants[v]) &&
                can_run(model, job, type, setting))
                all[(*count)++] = setting;
        }
    }
    return true;
}

/* A variant that fits the card's memory beats any that does not. Those that do not still count,
 * so that the solvers can say by how much a job is too large. */
static double best_variant(const gp_model *model, int job, int type, const gp_curve *curve,
                           gp_query query, gp_prediction *best)
{
    int count;
    const gp_variant *variants = gp_curve_variants(curve, &count);
    bool best_fits = false;
    *best = (gp_prediction){0};
    for (int v = 0; v < count; v++) {
        gp_prediction alone;
        query.batch = variants[v].batch;
        query.procs = variants[v].procs;
        if (!may_use(&model->workload->jobs[job], variants[v]) ||
            !gp_curve_at(curve, query, &alone))
            continue;
        bool fits = gp_at_most(memory_needed(model, job, type, query.procs, &alone),
                               gp_model_card_memory(model, type));
        if (fits == best_fits ? alone.throughput > best->throughput : fits) {
            *best = alone;
            best_fits = fits;
        }
    }
    return best->throughput;
}

int gp_whole_size(const gp_device *device, gp_unit unit)
{
    int whole[GP_UNIT_COUNT] = {[GP_UNIT_SMS] = device->sm_count, [GP_UNIT_PERCENT] = 100};
    for (int i = 0; i < device->mig_profile_count; i++)
        whole[GP_UNIT_SLICES] = gp_max(whole[GP_UNIT_SLICES], device->mig_profiles[i].slices);
    return whole[unit];
}

double gp_model_whole_card(const gp_model *model, int job, int type, double mhz,
                           gp_prediction *best)
{
    const gp_profile *profile = model->workload->jobs[job].profiles[type];
    const gp_device *device = device_of(model, type);
    const gp_curve *curve = gp_setting_curve(model, job, type, (gp_setting){0});
    gp_prediction unused;
    if (!curve)
        return 0;
    /* Where the whole card was not measured, or cannot run it, the largest size that can stands in.
     */
    gp_query query = {
        .unit = profile->unit, .size = gp_whole_size(device, profile->unit), .mhz = mhz};
    double throughput = 0;
    for (; query.size > 0 && !throughput; query.size--)
        throughput = best_variant(model, job, type, curve, query, best ? best : &unused);
    return throughput;
}

static int compare_profiles(const void *a, const void *b, void *profiles)
{
    const uintptr_t *address = profiles;
    return GP_ORDER(address[*(const int *)a], address[*(const int *)b]);
}

static bool build_curves(gp_ctx *ctx, gp_model *model, int type)
{
    const gp_workload *workload = model->workload;
    GP_SCRATCH(scratch, ctx->error);
    int *order = GP_NEW(&scratch, int, workload->job_count);
    uintptr_t *addresses = GP_NEW(&scratch, uintptr_t, workload->job_count);
    if (!order || !addresses)
        return false;
    for (int job = 0; job < workload->job_count; job++) {
        order[job] = job;
        addresses[job] = (uintptr_t)workload->jobs[job].profiles[type];
    }
    qsort_r(order, (size_t)workload->job_count, sizeof *order, compare_profiles, addresses);
    const gp_curve *curve = NULL;
    for (int i = 0; i < workload->job_count; i++) {
        const gp_profile *profile = workload->jobs[order[i]].profiles[type];
        if (profile && (i == 0 || addresses[order[i]] != addresses[order[i - 1]])) {
            int first = model->family[type];
            curve = first == type
                        ? gp_curve_new(ctx, profile, device_of(model, type))
                        : gp_curve_for_die(ctx, gp_model_curve(model, order[i], first),
                                           model->power[type], model->relative_clock[type]);
            if (!curve)
                return gp_fail_within(ctx, "job \"%s\"", workload->jobs[order[i]].name);
            model->curves[order[i] * workload->type_count + type] = curve;
            if (workload->types[type].power_cap_w && model->knows_power[type])
                gp_cover_job_power(model, order[i], type);
            model->contended[type] |=
                !workload->ignore_contention && gp_contends(device_of(model, type), profile);
        }
        model->curves[order[i] * workload->type_count + type] = curve;
    }
    return true;
}

static bool gives_power(const gp_profile *profile)
{
    for (int i = 0; i < profile->point_count; i++)
        if (!isnan(profile->points[i].power_w) || !isnan(profile->points[i].board_power_w))
            return true;
    return false;
}

bool gp_require_power_figures(gp_ctx *ctx, const gp_workload *workload)
{
    for (int type = 0; type < workload->type_count; type++) {
        bool capped = workload->types[type].power_cap_w > 0;
        if (!capped && workload->objective != GP_ENERGY)
            continue;
        for (const gp_job *job = workload->jobs; job < workload->jobs + workload->job_count; job++)
            if (job->profiles[type] && !gives_power(job->profiles[type]))
                return gp_fail(
                    ctx, GP_BAD_INPUT,
                    "job \"%s\": its profile has no power figures on %s, so %s; %s", job->name,
                    workload->types[type].device->name,
                    capped ? "power-cap-w cannot be held" : "its energy is unknown",
                    job->llm ? "a language model's power is not predicted"
                             : "add power_w or board_power_w, as gpuplan profile --power does");
    }
    return true;
}

static bool has_power_figures(const gp_workload *workload, int type)
{
    const gp_device *device = workload->types[type].device;
    for (int step = 0; step < device->step_count; step++)
        if (device->steps[step].idle_power_w)
            return true;
    for (int job = 0; job < workload->job_count; job++) {
        const gp_profile *profile = workload->jobs[job].profiles[type];
        for (int i = 0; profile && i < profile->point_count; i++)
            if (profile->points[i].power_w > 0 || profile->points[i].board_power_w > 0)
                return true;
    }
    return false;
}

static bool bind_type(gp_ctx *ctx, gp_model *model, int type)
{
    const gp_device *device = device_of(model, type);
    if (!(model->top_mhz[type] = gp_device_top_clocks(ctx, device)))
        return false;
    model->mean_mhz[type] = gp_mean(model->top_mhz[type], device->sm_count);
    if (gp_model_rules(model, type)->names_sms) {
        gp_merge_close_clocks(device, model->top_mhz[type]);
        model->packed_gpc_sms[type] = gp_packed_gpc_sms(device, model->top_mhz[type]);
    }
    model->power[type] = gp_power_model_of(device);
    model->knows_power[type] = has_power_figures(model->workload, type);
    if (!gp_legal_sizes(ctx, device, model->workload->types[type].mechanism, &model->sizes[type]))
        return false;
    gp_find_family(model, type);
    return build_curves(ctx, model, type);
}

const char *gp_spanning_obstacle(gp_ctx *ctx, const gp_model *model, int job, int type)
{
    const gp_gpu_type *cards = &model->workload->types[type];
    const gp_curve *curve = gp_model_curve(model, job, type);
    if (!curve || gp_setting_curve(model, job, type, (gp_setting){0}) ||
        next_spanning_curve(model, job, type, NULL))
        return "";
    int gpus = gp_curve_gpus(curve);
    if (gp_model_rules(model, type)->unit != GP_UNIT_PERCENT)
        return gp_format(
            ctx,
            "a replica takes %d whole GPUs, which %s cannot give; list some as a <gpu> "
            "with mechanism=\"mps\"",
            gpus, gp_mechanism_names[cards->mechanism]);
    return gp_format(ctx, "a replica takes %d GPUs of one node, and %s is %d", gpus,
                     cards->per_node && cards->count ? "per-node" : "the count",
                     gp_most_replica_gpus(model, type));
}

static bool refuse_unrunnable(gp_ctx *ctx, const gp_model *model, int job)
{
    const gp_job *limits = &model->workload->jobs[job];
    int type = 0;
    while (!limits->profiles[type])
        type++;
    const gp_profile *profile = limits->profiles[type];
    const char *cause = gp_spanning_obstacle(ctx, model, job, type);
    if (!cause || *cause)
        return cause && gp_fail(ctx, GP_INFEASIBLE, "job \"%s\" cannot run on %s: %s", limits->name,
                                device_of(model, type)->name, cause);
    const gp_point *smallest = NULL;
    const char *batches = "";
    bool variant_measured = false;
    for (int i = 0; batches && i < profile->point_count; i++) {
        const gp_point *point = &profile->points[i];
        if (i == 0 || point->batch != point[-1].batch)
            batches = gp_format(ctx, "%.500s%s%d", batches, i ? ", " : "", point->batch);
        if (!may_use(limits, (gp_variant){point->batch, point->procs}))
            continue;
        variant_measured = true;
        if (point->throughput > 0 &&
            (!smallest || point->size[profile->unit] < smallest->size[profile->unit]))
            smallest = point;
    }
    if (!batches)
        return false;
    if (!variant_measured)
        return gp_fail_at(ctx, limits->line,
                          "job \"%s\": its profile has no point with its batch and at "
                          "most %d process%s; the measured batches are %s",
                          limits->name, limits->max_procs, limits->max_procs == 1 ? "" : "es",
                          batches);
    if (!smallest)
        return gp_fail(ctx, GP_INFEASIBLE,
                       "job \"%s\": its profile marks every setting that it may "
                       "use as unable to run; allow another batch",
                       limits->name);
    return gp_fail(ctx, GP_INFEASIBLE,
                   "job \"%s\": its smallest measured size, %s=%g, fits on none of "
                   "its GPUs; profile it at a smaller size, or use a larger GPU",
                   limits->name, gp_unit_names[profile->unit], smallest->size[profile->unit]);
}

static bool find_solo(gp_ctx *ctx, gp_model *model, int job)
{
    const gp_job *limits = &model->workload->jobs[job];
    double *solo = &model->solo[job];
    for (int type = 0; type < model->workload->type_count; type++) {
        double mhz = model->mean_mhz[type];
        *solo = fmax(*solo, gp_model_whole_card(model, job, type, mhz, NULL));
        for (const gp_curve *curve = NULL;
             (curve = next_spanning_curve(model, job, type, curve));) {
            gp_query whole = {.unit = GP_UNIT_PERCENT, .size = 100, .mhz = mhz};
            gp_prediction best;
            *solo = fmax(*solo, best_variant(model, job, type, curve, whole, &best));
            model->spans_cards = true;
        }
    }
    if (!*solo)
        return refuse_unrunnable(ctx, model, job);
    if (limits->rate && !gp_at_least(limits->rate / *solo, limits->min_share))
        return gp_fail(ctx, GP_INFEASIBLE,
                       "job \"%s\": its rate fixes its share at %.9g, below its "
                       "min-share; lower min-share to that, or raise the rate to %.9g",
                       limits->name, limits->rate / *solo, limits->min_share * *solo);
    return true;
}

static bool has_memory_figure(const gp_job *job, int type_count)
{
    for (int type = 0; type < type_count; type++) {
        const gp_profile *profile = job->profiles[type];
        for (int i = 0; profile && i < profile->point_count; i++)
            if (profile->points[i].memory_mib > 0)
                return true;
    }
    return job->memory_mib > 0;
}

gp_model *gp_model_new(gp_ctx *ctx, const gp_workload *workload)
{
    int types = workload->type_count;
    gp_model model = {.workload = workload,
                      .sizes = GP_NEW(ctx, gp_sizes, types),
                      .top_mhz = GP_NEW(ctx, double *, types),
                      .mean_mhz = GP_NEW(ctx, double, types),
                      .power = GP_NEW(ctx, gp_power_model, types),
                      .knows_power = GP_NEW(ctx, bool, types),
                      .power_margin = GP_NEW(ctx, gp_power_margin, types),
                      .family = GP_NEW(ctx, int, types),
                      .relative_clock = GP_NEW(ctx, double, types),
                      .contended = GP_NEW(ctx, bool, types),
                      .packed_gpc_sms = GP_NEW(ctx, int, types),
                      .curves = GP_NEW(ctx, const gp_curve *, workload->job_count *types),
                      .solo = GP_NEW(ctx, double, workload->job_count)};
    if (!model.sizes || !model.top_mhz || !model.mean_mhz || !model.power || !model.knows_power ||
        !model.power_margin || !model.contended || !model.packed_gpc_sms || !model.family ||
        !model.relative_clock || !model.curves || !model.solo)
        return NULL;
    for (int type = 0; type < types; type++)
        model.caps_power |= workload->types[type].power_cap_w > 0;
    bool divisible = false;
    for (int type = 0; type < types; type++) {
        if (!bind_type(ctx, &model, type))
            return NULL;
        divisible |= model.sizes[type].count > 0;
    }
    if (!divisible) {
        gp_set_error(ctx, GP_BAD_INPUT,
                     "%s does not offer %s; choose another mechanism, or import "
                     "the card's own tables into its device file",
                     workload->types[0].device->name,
                     gp_mechanism_names[workload->types[0].mechanism]);
        ctx->error->line = workload->types[0].line;
        return NULL;
    }
    for (int job = 0; job < workload->job_count; job++) {
        model.knows_memory = model.knows_memory || has_memory_figure(&workload->jobs[job], types);
        model.limits_tails |= workload->jobs[job].p99_ms > 0;
        if (!find_solo(ctx, &model, job))
            return NULL;
    }
    for (int i = 0; i < workload->pipeline_count; i++)
        model.limits_tails |= workload->pipelines[i].limit_ms[GP_P99_MS] > 0;
    if (model.spans_cards && workload->pipeline_count) {
        gp_set_error(ctx, GP_BAD_INPUT,
                     "a workload with a pipeline cannot have replicas on several GPUs; pick rows "
                     "with where=\"gpus=1\"");
        return NULL;
    }
    return gp_copy(ctx, &model, 1, sizeof model);
}

bool gp_jobs_contend(const gp_model *model)
{
    bool any = false;
    for (int type = 0; type < model->workload->type_count; type++)
        any |= model->contended[type] &&
               (!gp_model_rules(model, type)->placed || model->workload->share_instances);
    return any;
}

bool gp_runs_alike(const gp_model *model, int job, int other, int type)
{
    const gp_job *a = &model->workload->jobs[job], *b = &model->workload->jobs[other];
    return a->profiles[type] == b->profiles[type] && !a->llm && !b->llm && a->batch == b->batch &&
           a->max_procs == b->max_procs && a->memory_mib == b->memory_mib;
}
