#include "models/check/checker.h"
#include "models/core/number.h"

static void check_named_sms(gp_checker *checker, const gp_device *device, const gp_plan_gpu *gpu)
{
    const gp_partition *owner[GP_MAX_SMS];
    for (int sm = 0; sm < device->sm_count; sm++)
        owner[sm] = NULL;
    for (const gp_partition *part = gpu->partitions; part < gpu->partitions + gpu->partition_count;
         part++) {
        const gp_partition *reported = NULL;
        for (int i = 0; i < part->sm_ids.count; i++) {
            const gp_partition **holder = &owner[gp_device_sm_index(device, part->sm_ids.ids[i])];
            if (*holder && *holder != reported && !gp_share_sms(*holder, part)) {
                gp_find(checker, part->line, "jobs \"%s\" and \"%s\" overlap on SM %d",
                        (*holder)->job, part->job, part->sm_ids.ids[i]);
                reported = *holder;
            }
            *holder = part;
        }
    }
}

static void check_budget(gp_checker *checker, const gp_plan_gpu *gpu, const gp_card *card)
{
    const gp_model *model = checker->model;
    int units = 0, budget = model->sizes[card->type].budget;
    for (int i = 0; i < gpu->partition_count; i++)
        units += card->corunners[i].setting.size.units;
    if (units > budget)
        gp_find(checker, gpu->line,
                "GPU %d: the partitions overlap: together they take %d %s of %d", gpu->index, units,
                gp_model_rules(model, card->type)->unit == GP_UNIT_PERCENT ? "percent" : "SMs",
                budget);
}

static void check_card_clients(gp_checker *checker, const gp_device *device, const gp_plan_gpu *gpu,
                               const gp_card *card)
{
    int clients = 0, most = gp_mps_clients(device, NULL);
    for (int i = 0; i < gpu->partition_count; i++)
        clients += gp_setting_clients(card->corunners[i].setting);
    checker->suspected[GP_CHANGE_MPS_LIMITS] |= clients > most;
    if (clients > most)
        gp_find(checker, gpu->line, "GPU %d has %d MPS clients, and %s takes at most %d",
                gpu->index, clients, device->name, most);
}

/* Too many clients are reported for the card or the instance as a whole. */
static void check_client_share(gp_checker *checker, const gp_device *device,
                               const gp_partition *part, gp_setting setting)
{
    gp_mps_refusal refusal = gp_mps_refuses(device, setting.size, setting.procs);
    int sms = gp_client_sms(device, setting.size, setting.procs);
    checker->suspected[GP_CHANGE_MPS_LIMITS] |=
        refusal == GP_MPS_NO_PERCENTAGES || refusal == GP_MPS_TOO_FEW_SMS;
    if (refusal == GP_MPS_NO_PERCENTAGES)
        gp_find(checker, part->line,
                "job \"%s\": MPS on %s has no percentages, which need Volta or later", part->job,
                device->name);
    if (refusal == GP_MPS_TOO_FEW_SMS)
        gp_find(checker, part->line,
                "job \"%s\": each process gets %d SM%s, and an MPS client on %s needs %d",
                part->job, sms, sms == 1 ? "" : "s", device->name, gp_mps_min_sms(device));
}

/* Co-runners that share one instance all name its profile and start, and each has a percentage. */
static bool share_instance(const gp_corunner *a, const gp_corunner *b)
{
    return a->instance == b->instance && a->setting.size.mig == b->setting.size.mig &&
           a->setting.size.percent && b->setting.size.percent;
}

static bool opens_instance(const gp_card *card, int position)
{
    for (int earlier = 0; earlier < position; earlier++)
        if (share_instance(&card->corunners[earlier], &card->corunners[position]))
            return false;
    return true;
}

static void check_instance(gp_checker *checker, const gp_plan_gpu *gpu, const gp_card *card,
                           int position)
{
    const gp_corunner *corunner = &card->corunners[position];
    const gp_partition *part = &gpu->partitions[position];
    const gp_mig_profile *mig = corunner->setting.size.mig;
    int percent = part->percent, alike = 1, clients = part->procs;
    int most_clients = gp_mps_clients(checker->model->workload->types[card->type].device, mig);
    double memory = corunner->outcome.memory_mib;
    if (!gp_idset_has(mig->starts, part->mig_start))
        gp_find(checker, part->line, "job \"%s\": a %s instance cannot start at slot %d", part->job,
                mig->name, part->mig_start);
    for (int i = position + 1; i < gpu->partition_count; i++) {
        const gp_corunner *other = &card->corunners[i];
        if (share_instance(corunner, other)) {
            percent += other->setting.size.percent;
            memory += other->outcome.memory_mib;
            clients += other->setting.procs;
        } else if (opens_instance(card, i)) {
            alike += other->setting.size.mig == mig;
            if (corunner->instance < other->instance + other->setting.size.mig->slots &&
                other->instance < corunner->instance + mig->slots)
                gp_find(checker, gpu->partitions[i].line,
                        "the instances of jobs \"%s\" and \"%s\" overlap on GPU %d", part->job,
                        gpu->partitions[i].job, gpu->index);
        }
    }
    if (mig->max_instances && alike == mig->max_instances + 1)
        gp_find(checker, part->line, "GPU %d has more than %d %s instances", gpu->index,
                mig->max_instances, mig->name);
    if (percent > 100)
        gp_find(checker, part->line,
                "the jobs in the instance of \"%s\" overlap: together they take %d percent",
                part->job, percent);
    checker->suspected[GP_CHANGE_MPS_LIMITS] |= clients > most_clients;
    if (clients > most_clients)
        gp_find(checker, part->line,
                "job \"%s\": its instance has %d MPS clients, and %s takes at most %d", part->job,
                clients, mig->name, most_clients);
    if (mig->memory_mib && !gp_at_most(memory, mig->memory_mib))
        gp_find(checker, part->line, "job \"%s\": its instance needs %.9g MiB, and %s has %.9g",
                part->job, memory, mig->name, mig->memory_mib);
}

void gp_check_layout(gp_checker *checker, const gp_plan_gpu *gpu, const gp_card *card)
{
    const gp_model *model = checker->model;
    const gp_device *device = model->workload->types[card->type].device;
    double memory = 0, room = gp_model_card_memory(model, card->type);
    for (int i = 0; i < gpu->partition_count; i++) {
        const gp_partition *part = &gpu->partitions[i];
        memory += card->corunners[i].outcome.memory_mib;
        check_client_share(checker, device, part, card->corunners[i].setting);
        if ((part->sm_ids.count && !gp_model_rules(model, card->type)->names_sms) ||
            (part->mig_start >= 0 && !gp_model_rules(model, card->type)->placed))
            gp_find(checker, part->line, "job \"%s\": %s cannot give a partition %s", part->job,
                    gp_mechanism_names[model->workload->types[card->type].mechanism],
                    part->mig_start >= 0 ? "a mig-start" : "its sm-ids");
        if (gp_model_rules(model, card->type)->placed && part->percent &&
            !model->workload->share_instances)
            gp_find(
                checker, part->line,
                "job \"%s\" shares a MIG instance, but the workload does not set share-instances",
                part->job);
        if (gp_model_rules(model, card->type)->placed && opens_instance(card, i))
            check_instance(checker, gpu, card, i);
    }
    if (gp_model_rules(model, card->type)->placed)
        return;
    check_card_clients(checker, device, gpu, card);
    if (gp_model_rules(model, card->type)->names_sms)
        check_named_sms(checker, device, gpu);
    else
        check_budget(checker, gpu, card);
    if (isfinite(room) && !gp_at_most(memory, room))
        gp_find(checker, gpu->line, "GPU %d: the jobs need %.9g MiB, and it has %.9g to give",
                gpu->index, memory, room);
}

static void check_steps(gp_checker *checker, const gp_device *device, const gp_plan_gpu *gpu)
{
    GP_SCRATCH(scratch, checker->ctx->error);
    double *steps;
    int count = 0;
    checker->out_of_memory |= !gp_device_step_clocks(&scratch, device, &steps, &count);
    for (const gp_clock_setting *clock = gpu->clocks;
         count && clock < gpu->clocks + gpu->clock_count; clock++) {
        int step = 0;
        while (step < count &&
               !(gp_at_least(clock->mhz, steps[step]) && gp_at_most(clock->mhz, steps[step])))
            step++;
        if (step == count)
            gp_find(checker, gpu->line, "GPU %d: %.9g MHz is not one of the device's steps",
                    gpu->index, clock->mhz);
    }
}

static void check_clock_groups(gp_checker *checker, const gp_device *device, gp_clocking grouping,
                               const gp_plan_gpu *gpu)
{
    double set_to[GP_MAX_SMS] = {0};
    int first_of_group[GP_MAX_SMS] = {0}; /* counted from 1 */
    for (const gp_clock_setting *clock = gpu->clocks; clock < gpu->clocks + gpu->clock_count;
         clock++) {
        for (int i = 0; i < clock->sm_ids.count; i++) {
            double *mhz = &set_to[gp_device_sm_index(device, clock->sm_ids.ids[i])];
            if (*mhz) {
                gp_find(checker, gpu->line, "GPU %d: the clock of SM %d is set twice", gpu->index,
                        clock->sm_ids.ids[i]);
                return;
            }
            *mhz = clock->mhz;
        }
    }
    for (int sm = 0; sm < device->sm_count; sm++) {
        int *first = &first_of_group[gp_device_clock_group(device, grouping, sm)];
        *first = *first ? *first : sm + 1;
        if (set_to[sm] != set_to[*first - 1]) {
            gp_find(checker, gpu->line, "GPU %d: SMs %d and %d can only be set to one clock",
                    gpu->index, device->sms[*first - 1].id, device->sms[sm].id);
            return;
        }
    }
}

void gp_check_clocks(gp_checker *checker, const gp_plan_gpu *gpu, const gp_card *card)
{
    const gp_model *model = checker->model;
    const gp_device *device = model->workload->types[card->type].device;
    if (!gpu->clock_count)
        return;
    if (device->settable == GP_CLOCK_NONE) {
        gp_find(checker, gpu->line, "GPU %d: the clocks of %s cannot be set", gpu->index,
                device->name);
        return;
    }
    if (!gp_may_lower_clocks(model, card->type))
        gp_find(checker, gpu->line,
                "GPU %d: clocks are lowered only for energy or a power cap, and a cap needs "
                "figures for power",
                gpu->index);
    check_steps(checker, device, gpu);
    gp_clocking coarser = (gp_clocking)gp_min(device->clocking, device->settable);
    check_clock_groups(checker, device,
                       gp_model_rules(model, card->type)->names_sms ? coarser : GP_CLOCK_GLOBAL,
                       gpu);
}
