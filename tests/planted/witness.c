#include "models/evaluate/evaluate.h"
#include "models/evaluate/mig.h"
#include "models/evaluate/pipeline.h"
#include "tests/planted/planted.h"

#include <stdlib.h>

enum { MOST_JOBS = 16, MOST_TENANTS = 3 * MOST_JOBS, FILLINGS = 12 };

typedef struct {
    gp_ctx *ctx;
    gsl_rng *random;
    gp_workload *workload;
    const gp_model *model;
    gp_plan *plan;
    bool serves[MOST_JOBS], has_floor[MOST_JOBS], times_batches[MOST_JOBS];
    double tightness;
} planter;

static gp_job *job_of(const planter *plant, const gp_partition *partition)
{
    return &plant->workload->jobs[gp_workload_job_index(plant->workload, partition->job)];
}

static bool is_spanned(const gp_plan_gpu *gpu)
{
    return gpu->partition_count && gpu->partitions->gpus > 1;
}

/* Gives the job a replica on the first cards of a type, if it can have one there. */
static bool deal_spanning_replica(planter *plant, int job)
{
    const gp_workload *workload = plant->workload;
    for (int type = 0, first = 0; type < workload->type_count;
         first += workload->types[type++].count) {
        gp_setting *settings;
        int count;
        if (!gp_model_fleet_settings(plant->ctx, plant->model, job, type, &settings, &count))
            abort();
        gp_plan_gpu *gpus = &plant->plan->gpus[first];
        if (!count || !settings[count - 1].gpus)
            continue;
        gp_setting setting = settings[count - 1];
        bool taken = false;
        for (int rank = 0; rank < setting.gpus; rank++)
            taken |= gpus[rank].partition_count > 0;
        for (int rank = 0; !taken && rank < setting.gpus; rank++) {
            gp_partition partition = gp_setting_partition(plant->model, job, setting);
            partition.replica = -2 - type;
            gpus[rank].index = first + rank;
            *GP_APPEND(plant->ctx, gpus[rank].partitions, gpus[rank].partition_count) = partition;
        }
        if (!taken)
            return true;
    }
    return false;
}

static void deal_replicas(planter *plant)
{
    const gp_workload *workload = plant->workload;
    gp_plan *plan = plant->plan;
    for (int type = 0; type < workload->type_count; type++)
        plan->gpu_count += workload->types[type].count;
    plan->gpus = GP_NEW(plant->ctx, gp_plan_gpu, plan->gpu_count);
    for (int job = 0; job < workload->job_count; job++) {
        int replicas = plant->serves[job] && chance(plant->random, 0.4) ? 2 : 1;
        replicas -= deal_spanning_replica(plant, job);
        while (replicas) {
            int index = between(plant->random, 0, plan->gpu_count - 1);
            gp_plan_gpu *gpu = &plan->gpus[index];
            if (!workload->jobs[job].profiles[gp_card_type(workload, index)] || is_spanned(gpu))
                continue;
            gpu->index = index;
            *GP_APPEND(plant->ctx, gpu->partitions, gpu->partition_count) =
                gp_blank_partition(workload->jobs[job].name);
            replicas--;
        }
    }
    int cards = plan->gpu_count;
    plan->gpu_count = 0;
    for (int i = 0; i < cards; i++)
        if (plan->gpus[i].partition_count)
            plan->gpus[plan->gpu_count++] = plan->gpus[i];
}

/* The units that one random choice of settings takes; 0 if the card cannot hold it. */
static int draw_filling(const planter *plant, const gp_plan_gpu *gpu, gp_partition *partitions)
{
    const gp_model *model = plant->model;
    GP_SCRATCH(scratch, plant->ctx->error);
    int type = gp_card_type(plant->workload, gpu->index), units = 0, count = gpu->partition_count;
    gp_mig_instance instances[MOST_TENANTS];
    double memory = 0;
    int clients_left = gp_mps_clients(plant->workload->types[type].device, NULL);
    for (int i = 0; i < count; i++) {
        int job = gp_workload_job_index(plant->workload, gpu->partitions[i].job), choices = 0;
        int left = model->sizes[type].budget - units;
        gp_setting *settings;
        if (!gp_model_settings(&scratch, model, job, type, &settings, &choices))
            abort();
        while (choices && settings[choices - 1].size.units > 2 * left / (count - i + 1))
            choices--;
        if (!choices)
            return 0;
        gp_setting setting = settings[between(plant->random, 0, choices - 1)];
        gp_outcome outcome;
        if (!gp_model_outcome(model, job, type, setting, model->mean_mhz[type], 1, &outcome))
            abort();
        partitions[i] = gp_setting_partition(model, job, setting);
        instances[i] = (gp_mig_instance){setting.size.mig, -1};
        units += setting.size.units;
        memory += outcome.memory_mib;
        clients_left -= gp_setting_clients(setting);
    }
    if (!gp_model_rules(model, type)->placed)
        return memory <= gp_model_card_memory(model, type) && clients_left >= 0 ? units : 0;
    if (!gp_mig_fit(instances, count))
        return 0;
    for (int i = 0; i < count; i++)
        partitions[i].mig_start = instances[i].start;
    return units;
}

static bool fill_card(const planter *plant, gp_plan_gpu *gpu)
{
    gp_partition drawn[MOST_TENANTS];
    int most = 0;
    for (int try = 0; try < FILLINGS; try++) {
        int units = draw_filling(plant, gpu, drawn);
        for (int i = 0; units > most && i < gpu->partition_count; i++)
            gpu->partitions[i] = drawn[i];
        most = gp_max(most, units);
    }
    return most > 0;
}

static void share_one_instance(const gp_device *device, const gp_sizes *sizes, gp_plan_gpu *gpu)
{
    gp_size part = gp_instance_part(sizes->sizes[sizes->count - 1], 100 / gpu->partition_count);
    int clients_left = gp_mps_clients(device, part.mig);
    for (int i = 0; i < gpu->partition_count; i++)
        if ((clients_left -= gpu->partitions[i].procs) < 0 ||
            gp_mps_refuses(device, part, gpu->partitions[i].procs))
            return;
    for (int i = 0; i < gpu->partition_count; i++) {
        gpu->partitions[i].mig_profile = part.mig->name;
        gpu->partitions[i].mig_start = 0;
        gpu->partitions[i].percent = part.percent;
    }
}

static bool name_sms(const planter *plant, const gp_device *device, gp_plan_gpu *gpu)
{
    int ids[GP_MAX_SMS], next = 0, count = gpu->partition_count;
    bool shared = plant->workload->share_sms && count == plant->workload->job_count && count > 1;
    for (int sm = 0; sm < device->sm_count; sm++)
        ids[sm] = device->sms[sm].id;
    gsl_ran_shuffle(plant->random, ids, device->sm_count, sizeof *ids);
    for (gp_partition *part = gpu->partitions; part < gpu->partitions + count; part++) {
        if (shared) {
            part->sms = device->sm_count;
            part->blocks_per_sm = between(plant->random, 1, 8 / count);
        }
        if (!gp_idset_make(plant->ctx, ids + next, part->sms, &part->sm_ids))
            return false;
        next += shared ? 0 : part->sms;
    }
    return true;
}

static bool lower_clocks(const planter *plant, const gp_device *device, gp_plan_gpu *gpu)
{
    gp_clocking grouping = gp_rules(gpu->mechanism)->names_sms && chance(plant->random, 0.5)
                               ? gp_min(device->clocking, device->settable)
                               : GP_CLOCK_GLOBAL;
    double *steps;
    int step_count;
    if (!gp_device_step_clocks(plant->ctx, device, &steps, &step_count))
        return false;
    for (int group = 0; group < device->sm_count; group++) {
        gp_idset members = {0};
        for (int sm = 0; sm < device->sm_count; sm++)
            if (gp_device_clock_group(device, grouping, sm) == group)
                *GP_APPEND(plant->ctx, members.ids, members.count) = device->sms[sm].id;
        if (members.count && chance(plant->random, 0.6))
            *GP_APPEND(plant->ctx, gpu->clocks, gpu->clock_count) = (gp_clock_setting){
                members, steps[between(plant->random, step_count / 3, step_count - 1)]};
    }
    return true;
}

static bool draw_card(const planter *plant, gp_objective objective, gp_plan_gpu *gpu)
{
    int type = gp_card_type(plant->workload, gpu->index);
    const gp_gpu_type *card = &plant->workload->types[type];
    gpu->mechanism = card->mechanism;
    if (is_spanned(gpu))
        return true;
    if (!fill_card(plant, gpu))
        return false;
    if (plant->workload->share_instances && gp_rules(card->mechanism)->placed &&
        gpu->partition_count > 1 && chance(plant->random, 0.5))
        share_one_instance(card->device, &plant->model->sizes[type], gpu);
    bool may_slow =
        ((card->power_cap_w && plant->model->knows_power[type]) || objective == GP_ENERGY) &&
        card->device->settable != GP_CLOCK_NONE;
    return (!gp_model_rules(plant->model, type)->names_sms || name_sms(plant, card->device, gpu)) &&
           (!may_slow || lower_clocks(plant, card->device, gpu));
}

/* Every job is busy in the figures so far, so these rates hold whatever the neighbours get. */
static void set_rates(const planter *plant, gp_plan_gpu *gpu)
{
    for (gp_partition *part = gpu->partitions; part < gpu->partitions + gpu->partition_count;
         part++) {
        gp_job *job = job_of(plant, part);
        if (!plant->serves[job - plant->workload->jobs])
            continue;
        double load = job->p99_ms ? gsl_ran_flat(plant->random, 0.2, 0.9) : plant->tightness;
        if (part->rank) {
            part->rate = gpu[-1].partitions->rate;
            continue;
        }
        job->rate += part->rate = part->throughput * (1 - part->margin) * load;
    }
}

static bool set_limits(const planter *plant, const gp_plan_gpu *gpu)
{
    gp_card card;
    if (!gp_card_of(plant->ctx, plant->model, gpu, &card))
        return false;
    gp_gpu_type *type = &plant->workload->types[card.type];
    if (type->power_cap_w)
        type->power_cap_w =
            fmax(type->power_cap_w,
                 gp_power_cap_for(plant->model, card.type, card.power.peak_w) / plant->tightness);
    for (const gp_partition *part = gpu->partitions; part < gpu->partitions + gpu->partition_count;
         part++) {
        gp_job *job = job_of(plant, part);
        long index = job - plant->workload->jobs;
        double kept = (1 - part->margin) * plant->tightness;
        if (plant->has_floor[index])
            job->min_share = part->share * kept;
        if (plant->times_batches[index])
            job->max_service_ms = fmax(job->max_service_ms, part->latency_ms / kept);
        if (job->p99_ms)
            job->p99_ms = fmax(job->p99_ms, part->p99_ms / plant->tightness);
    }
    return true;
}

/* Limits that are chosen here start too small to matter, and set_limits raises them. */
static void choose_limits(planter *plant, gp_objective objective)
{
    gsl_rng *random = plant->random;
    gp_workload *workload = plant->workload;
    double services = between(random, 0, 2) / 2.0;
    bool tails = chance(random, 0.1);
    plant->tightness = chance(random, 0.3) ? 1 : gsl_ran_flat(random, 0.6, 1);
    for (int job = 0; job < workload->job_count; job++) {
        plant->serves[job] = chance(random, services);
        plant->has_floor[job] =
            !plant->serves[job] && (gp_objective_minimises(objective) || chance(random, 0.6));
        plant->times_batches[job] = chance(random, 0.25);
        workload->jobs[job].p99_ms = plant->serves[job] && tails && chance(random, 0.6) ? 1e-9 : 0;
    }
    for (int type = 0; type < workload->type_count; type++)
        workload->types[type].power_cap_w = chance(random, 0.2) ? 1 : 0;
}

/* Joins the first two services, whose replicas are loaded alike to carry the lesser rate. */
static gp_pipeline *chain_services(const planter *plant)
{
    gp_workload *workload = plant->workload;
    gp_pipeline chain = {.name = "chain", .rate = INFINITY};
    for (int job = 0; job < workload->job_count && chain.stage_count < 2; job++) {
        if (workload->jobs[job].rate) {
            GP_APPEND(plant->ctx, chain.stages, chain.stage_count)->job = workload->jobs[job].name;
            chain.rate = fmin(chain.rate, workload->jobs[job].rate);
        }
    }
    if (chain.stage_count < 2)
        return NULL;
    for (int stage = 0; stage < chain.stage_count; stage++) {
        gp_job *job = &workload->jobs[gp_workload_job_index(workload, chain.stages[stage].job)];
        for (int i = 0; i < plant->plan->gpu_count; i++)
            for (int p = 0; p < plant->plan->gpus[i].partition_count; p++)
                if (job_of(plant, &plant->plan->gpus[i].partitions[p]) == job)
                    plant->plan->gpus[i].partitions[p].rate *= chain.rate / job->rate;
        job->rate = chain.rate;
    }
    workload->pipeline_count = 1;
    return workload->pipelines = gp_copy(plant->ctx, &chain, 1, sizeof chain);
}

/* In a file, a stage takes its rate from its pipeline. */
static void limit_chain(const planter *plant, gp_pipeline *chain)
{
    gp_workload *workload = plant->workload;
    chain->limit_ms[GP_SERVICE_MS] = plant->plan->pipelines->ms[GP_SERVICE_MS] / plant->tightness;
    for (int stage = 0; stage < chain->stage_count; stage++)
        workload->jobs[gp_workload_job_index(workload, chain->stages[stage].job)].rate = 0;
}

/* As a file would hold them. The replicas take their job's rate in the same proportions. */
static void round_rates(const planter *plant)
{
    for (int i = 0; i < plant->plan->gpu_count; i++) {
        gp_plan_gpu *gpu = &plant->plan->gpus[i];
        for (int p = 0; p < gpu->partition_count; p++) {
            double rate = job_of(plant, &gpu->partitions[p])->rate;
            gpu->partitions[p].rate *= rate ? gp_as_written(rate) / rate : 0;
        }
    }
}

static bool evaluate(planter *plant)
{
    return (plant->model = gp_model_new(plant->ctx, plant->workload)) &&
           gp_evaluate_plan(plant->ctx, plant->model, plant->plan);
}

bool plant_plan(gp_ctx *ctx, gsl_rng *random, gp_objective objective, gp_workload *workload,
                gp_plan *witness)
{
    planter plant = {ctx, random, workload, gp_model_new(ctx, workload), witness};
    *witness = (gp_plan){0};
    workload->share_sms &= objective != GP_ENERGY;
    choose_limits(&plant, objective);
    if (!plant.model)
        return false;
    deal_replicas(&plant);
    gp_plan_gpu *end = witness->gpus + witness->gpu_count;
    for (gp_plan_gpu *gpu = witness->gpus; gpu < end; gpu++)
        if (!draw_card(&plant, objective, gpu))
            return false;
    if (!evaluate(&plant))
        return false;
    for (gp_plan_gpu *gpu = witness->gpus; gpu < end; gpu++)
        set_rates(&plant, gpu);
    gp_pipeline *chain = !workload->share_sms && !plant.model->spans_cards && chance(random, 0.08)
                             ? chain_services(&plant)
                             : NULL;
    round_rates(&plant);
    if (!evaluate(&plant))
        return false;
    for (gp_plan_gpu *gpu = witness->gpus; gpu < end; gpu++)
        if (!set_limits(&plant, gpu))
            return false;
    if (chain)
        limit_chain(&plant, chain);
    workload->objective = objective;
    return true;
}
