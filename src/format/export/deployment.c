#include "src/format/export/deployment.h"

#include "models/core/number.h"
#include "src/format/catalogue.h"
#include "src/format/import/import.h"
#include "src/format/xml/documents.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Names that are safe unquoted in every target: a shell, slurm.conf, CEL and a label. */
static bool is_plain_name(const char *name)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+-";
    return *name && *name != '-' && !name[strspn(name, plain)];
}

static bool check_gpu(gp_ctx *ctx, const gp_deployment *deployment, const gp_plan_gpu *gpu)
{
    if (gpu->mechanism != deployment->mechanism)
        return gp_fail_at(ctx, gpu->line, "the plan's GPUs differ in mechanism");
    for (int i = 0; i < gpu->partition_count; i++) {
        const gp_partition *partition = &gpu->partitions[i];
        if (partition->mig_profile && !is_plain_name(partition->mig_profile))
            return gp_fail_at(ctx, partition->line,
                              "a MIG partition needs a mig-profile such as 3g.40gb");
    }
    return gp_check_room(ctx, gpu);
}

static int by_start(const void *a, const void *b)
{
    return GP_ORDER(((const gp_allotment *)a)->mig_start, ((const gp_allotment *)b)->mig_start);
}

static void number_twins(gp_allotment *instances, int count)
{
    qsort(instances, (size_t)count, sizeof *instances, by_start);
    for (int i = 0; i < count; i++)
        for (int j = 0; j < i; j++)
            instances[i].twin += strcmp(instances[i].mig_profile, instances[j].mig_profile) == 0;
}

/* A plan does not say how many slots an instance covers. gp_check_room goes by its slices,
 * which may be fewer; the catalogue knows. The instances are sorted by start. */
static bool check_slots(gp_ctx *ctx, gp_deployment *deployment, const gp_allotment *instances,
                        int count)
{
    const gp_plan_gpu *gpu = instances->gpu;
    const gp_device *device = deployment->catalogued;
    gp_file entry;
    if (!gp_catalogue_entry(gpu->device, &entry))
        device = NULL;
    else if ((!device || strcasecmp(device->name, gpu->device) != 0) &&
             !(device = deployment->catalogued = gp_device_read(ctx, &entry)))
        return false;
    for (const gp_allotment *first = instances; first + 1 < instances + count; first++) {
        const gp_mig_profile *known =
            device ? gp_device_mig_profile(device, first->mig_profile) : NULL;
        if (first->mig_start + (known ? known->slots : 1) > first[1].mig_start)
            return gp_fail_at(ctx, gpu->line,
                              "on GPU %d, the %s at slot %d overlaps the %s at slot %d", gpu->index,
                              first->mig_profile, first->mig_start, first[1].mig_profile,
                              first[1].mig_start);
    }
    return true;
}

/* As gp_plan_find does, whatever a hand-written plan says. `counts` maps jobs to their replicas. */
static bool number_replica(gp_ctx *ctx, json_t *counts, gp_partition *partition)
{
    partition->replica = (int)json_integer_value(json_object_get(counts, partition->job));
    return json_object_set_new(counts, partition->job, json_integer(partition->replica + 1)) == 0 ||
           gp_fail_memory(ctx);
}

static void release_json(void *value)
{
    json_decref(value);
}

static bool holds(const gp_allotment *allotment, const gp_partition *partition)
{
    return !allotment->mig_profile || (allotment->mig_start == partition->mig_start &&
                                       strcmp(allotment->mig_profile, partition->mig_profile) == 0);
}

static bool add_gpu(gp_ctx *ctx, gp_deployment *deployment, gp_node *node, const gp_plan_gpu *gpu,
                    json_t *replica_counts)
{
    int per_node = deployment->options->gpus_per_node;
    int card = per_node ? gpu->index % per_node : gpu->index;
    bool placed = deployment->rules->placed;
    gp_allotment *own = deployment->allotments + deployment->allotment_count;
    int count = 0;
    for (int i = 0; i < gpu->partition_count; i++) {
        const gp_partition *partition = &gpu->partitions[i];
        int start = placed ? partition->mig_start : -1;
        int at = 0;
        while (at < count && !holds(&own[at], partition))
            at++;
        if (at == count)
            own[count++] = (gp_allotment){.gpu = gpu,
                                          .card = card,
                                          .mig_profile = placed ? partition->mig_profile : NULL,
                                          .mig_start = start};
        if (strcmp(partition->job, GP_FREE_INSTANCE) == 0)
            continue;
        gp_partition *slot = GP_APPEND(ctx, own[at].partitions, own[at].partition_count);
        if (!slot)
            return false;
        *slot = *partition;
        if (!number_replica(ctx, replica_counts, slot))
            return false;
    }
    if (placed)
        number_twins(own, count);
    deployment->allotment_count += count;
    node->allotment_count += count;
    node->card_count = per_node ? per_node : card + 1;
    return !placed || count < 2 || check_slots(ctx, deployment, own, count);
}

static bool name_nodes(gp_ctx *ctx, gp_deployment *deployment)
{
    char *rest = gp_format(ctx, "%s", deployment->options->nodes);
    if (!rest)
        return false;
    gp_node *node = deployment->nodes;
    for (int number = 0; node < deployment->nodes + deployment->node_count; number++) {
        const char *name = strsep(&rest, ",");
        if (!name)
            return gp_fail(ctx, GP_BAD_INPUT, "--nodes names %d nodes, and the plan needs %d",
                           number, deployment->nodes[deployment->node_count - 1].number + 1);
        if (!is_plain_name(name))
            return gp_fail(ctx, GP_BAD_INPUT, "--nodes: \"%.80s\" is not a host name", name);
        if (number == node->number)
            node++->name = name;
    }
    return true;
}

bool gp_deployment_arrange(gp_ctx *ctx, gp_deployment *deployment)
{
    const gp_plan *plan = deployment->plans[0];
    const gp_export_options *options = deployment->options;
    int partition_count = 0;
    for (int i = 0; i < plan->gpu_count; i++)
        partition_count += plan->gpus[i].partition_count;
    if (!partition_count)
        return gp_fail(ctx, GP_BAD_INPUT, "the plan has no partitions");
    deployment->name = options->name ? options->name : "gpuplan";
    deployment->mechanism = plan->gpus[0].mechanism;
    deployment->rules = gp_rules(deployment->mechanism);
    deployment->nodes = GP_NEW(ctx, gp_node, plan->gpu_count);
    deployment->allotments = GP_NEW(ctx, gp_allotment, partition_count);
    json_t *replica_counts = json_object();
    if (!gp_defer(ctx, release_json, replica_counts) || !deployment->nodes ||
        !deployment->allotments)
        return false;

    gp_node *node = NULL;
    for (int i = 0; i < plan->gpu_count; i++) {
        const gp_plan_gpu *gpu = &plan->gpus[i];
        int number = options->gpus_per_node ? gpu->index / options->gpus_per_node : 0;
        if (i > 0 && gpu->index <= gpu[-1].index)
            return gp_fail_at(ctx, gpu->line, "GPU indices must ascend");
        if (!node || node->number != number) {
            node = &deployment->nodes[deployment->node_count++];
            node->number = number;
            node->allotments = deployment->allotments + deployment->allotment_count;
        }
        deployment->mixed_devices |= strcmp(gpu->device, plan->gpus[0].device) != 0;
        node->mixed_devices |=
            node->allotment_count && strcmp(gpu->device, node->allotments[0].gpu->device) != 0;
        if (!check_gpu(ctx, deployment, gpu) ||
            !add_gpu(ctx, deployment, node, gpu, replica_counts))
            return false;
    }
    return !options->nodes || name_nodes(ctx, deployment);
}

bool gp_allotment_divided(const gp_allotment *allotment)
{
    if (allotment->partition_count != 1)
        return allotment->partition_count > 1;
    const gp_partition *only = allotment->partitions;
    return only->percent && (only->percent < 100 || only->procs > 1);
}

bool gp_allotment_needs_mps(const gp_allotment *allotment)
{
    return gp_allotment_divided(allotment) ||
           (allotment->partition_count && allotment->partitions[0].procs > 1);
}

bool gp_deployment_any(const gp_deployment *deployment, bool (*test)(const gp_allotment *))
{
    for (int i = 0; i < deployment->allotment_count; i++)
        if (test(&deployment->allotments[i]))
            return true;
    return false;
}

const gp_node *gp_deployment_node(gp_ctx *ctx, const gp_deployment *deployment)
{
    const char *wanted = deployment->options->node;
    if (!wanted && deployment->node_count == 1)
        return deployment->nodes;
    for (int i = 0; wanted && i < deployment->node_count; i++) {
        const gp_node *node = &deployment->nodes[i];
        if (strcmp(wanted, gp_real_digits(node->number).text) == 0 ||
            (node->name && strcmp(wanted, node->name) == 0))
            return node;
    }
    gp_set_error(
        ctx, GP_BAD_INPUT,
        "this script is for one node; pick one that the plan uses with --node, from %d to %d",
        deployment->nodes[0].number, deployment->nodes[deployment->node_count - 1].number);
    return NULL;
}

bool gp_require_processes(gp_ctx *ctx, const gp_deployment *deployment)
{
    return !deployment->rules->one_process ||
           gp_fail(ctx, GP_BAD_INPUT,
                   "the jobs of a %s plan share one process, as in gpuplan run; for a process "
                   "each, plan with mechanism=\"mps\" or \"mig\"",
                   gp_mechanism_names[deployment->mechanism]);
}

bool gp_require_mig(gp_ctx *ctx, const gp_deployment *deployment)
{
    return deployment->rules->placed ||
           gp_fail(ctx, GP_BAD_INPUT, "it lays out MIG instances, and the plan's mechanism is %s",
                   gp_mechanism_names[deployment->mechanism]);
}

bool gp_require_mps(gp_ctx *ctx, const gp_deployment *deployment)
{
    return gp_require_processes(ctx, deployment) &&
           (!deployment->rules->placed ||
            gp_fail(ctx, GP_BAD_INPUT, "it shares by percentage, and the plan has MIG instances"));
}

bool gp_require_undivided_instances(gp_ctx *ctx, const gp_deployment *deployment)
{
    return !deployment->rules->placed || !gp_deployment_any(deployment, gp_allotment_divided) ||
           gp_fail(ctx, GP_BAD_INPUT,
                   "it hands out whole MIG instances, and the plan shares one by MPS");
}

bool gp_require_node_names(gp_ctx *ctx, const gp_deployment *deployment, const char *reason)
{
    return deployment->node_count == 1 || deployment->options->nodes ||
           gp_fail(ctx, GP_BAD_INPUT, "%s, so name the plan's nodes with --nodes", reason);
}
