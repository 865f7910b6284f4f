/* The three ways that Kubernetes shares NVIDIA GPUs: the device plugin, DRA and HAMi. */
#include "models/core/number.h"
#include "src/format/environment.h"
#include "src/format/export/manifest.h"
#include "src/format/export/targets.h"
#include "src/format/export/yaml.h"
#include "src/format/io/notes.h"

#include <stdlib.h>
#include <string.h>

#define GPU_RESOURCE "nvidia.com/gpu"
#define DRA_DRIVER "gpu.nvidia.com"

/* A counted resource is the same on every GPU, so only its node can say which type a pod gets. */
static bool require_one_type_per_node(gp_ctx *ctx, const gp_deployment *deployment)
{
    bool told_apart = deployment->options->nodes != NULL;
    for (int i = 0; i < deployment->node_count; i++)
        told_apart &= !deployment->nodes[i].mixed_devices;
    return !deployment->mixed_devices || told_apart ||
           gp_fail(ctx, GP_BAD_INPUT,
                   "it tells GPU types apart only by their node, which takes --gpus-per-node and "
                   "--nodes");
}

/* The number of equal shares that the plugin must cut every GPU into; 1 for no sharing. */
static int plugin_shares(const gp_deployment *deployment)
{
    int shares = 1;
    for (int i = 0; i < deployment->allotment_count; i++) {
        const gp_allotment *allotment = &deployment->allotments[i];
        if (gp_allotment_divided(allotment))
            shares = gp_max(shares, gp_max(2, allotment->partition_count));
    }
    return shares;
}

static bool fits_equal_share(gp_ctx *ctx, const gp_plan_gpu *gpu, const gp_partition *partition,
                             int shares)
{
    if (partition->percent > 100 / shares)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "it divides a GPU equally, into shares of %d%%, and job \"%s\" has %d%%",
                       100 / shares, partition->job, partition->percent);
    if (gpu->memory_mib && gp_process_memory_mib(partition) > gpu->memory_mib / shares)
        return gp_fail(
            ctx, GP_BAD_INPUT,
            "it divides memory equally, into shares of %.0f MiB, and job \"%s\" needs %d",
            gpu->memory_mib / shares, partition->job, gp_process_memory_mib(partition));
    return true;
}

bool gp_device_plugin_accepts(gp_ctx *ctx, const gp_deployment *deployment)
{
    if (!gp_require_processes(ctx, deployment) || !gp_require_undivided_instances(ctx, deployment))
        return false;
    int shares = plugin_shares(deployment);
    for (int i = 0; shares > 1 && i < deployment->allotment_count; i++) {
        const gp_allotment *allotment = &deployment->allotments[i];
        for (int j = 0; j < allotment->partition_count; j++)
            if (!fits_equal_share(ctx, allotment->gpu, &allotment->partitions[j], shares))
                return false;
    }
    return require_one_type_per_node(ctx, deployment);
}

static json_t *plugin_resources(const gp_allotment *allotment, const gp_partition *partition,
                                const void *shares)
{
    (void)partition;
    char name[96];
    if (allotment->mig_profile)
        snprintf(name, sizeof name, "nvidia.com/mig-%s", allotment->mig_profile);
    else
        snprintf(name, sizeof name, GPU_RESOURCE "%s", *(const int *)shares > 1 ? ".shared" : "");
    /* The plugin advertises 1g.10gb+me as mig-1g.10gb.me. */
    for (char *plus; (plus = strchr(name, '+'));)
        *plus = '.';
    return json_pack("{s{si}}", "limits", name, 1);
}

static bool print_plugin_config(gp_ctx *ctx, const gp_deployment *deployment, int shares)
{
    const char *name = gp_manifest_name(ctx, deployment, "device-plugin");
    const char *config = gp_yaml_text(
        ctx, deployment->rules->placed
                 ? json_pack("{ss s{ss}}", "version", "v1", "flags", "migStrategy", "mixed")
                 : json_pack("{ss s{s{sb s[{ss si}]}}}", "version", "v1", "sharing", "mps",
                             "renameByDefault", true, "resources", "name", GPU_RESOURCE, "replicas",
                             shares));
    return name && config &&
           gp_manifest_print(ctx, deployment, "v1", "ConfigMap", name,
                             json_pack("{s{ss}}", "data", "config", config)) &&
           gp_note(ctx, deployment->notes,
                   "the device plugin must read the ConfigMap %s, from the plugin's own namespace",
                   name);
}

bool gp_device_plugin_print(gp_ctx *ctx, const gp_deployment *deployment)
{
    int shares = plugin_shares(deployment);
    if ((shares > 1 || deployment->rules->placed) && !print_plugin_config(ctx, deployment, shares))
        return false;
    if (shares > 1 && deployment->allotment_count > 1 &&
        !gp_note(ctx, deployment->notes,
                 "the device plugin picks which pods share a GPU; --to k8s-dra keeps the plan's"))
        return false;
    return gp_manifest_print_pods(ctx, deployment,
                                  &(gp_pod_recipe){plugin_resources, &shares, NULL}) &&
           gp_note_mig_duties(ctx, deployment, false);
}

/* A JSON string is also a CEL string. */
static json_t *dra_selector(const char *attribute, const char *value)
{
    json_t *text = json_string(value);
    char *quoted = json_dumps(text, JSON_ENCODE_ANY);
    json_t *expression =
        quoted ? json_sprintf("device.attributes[\"" DRA_DRIVER "\"].%s == %s", attribute, quoted)
               : NULL;
    free(quoted);
    json_decref(text);
    return json_pack("{s{so}}", "cel", "expression", expression);
}

/* The daemon's own limit is only a ceiling: each container's environment narrows it. */
static json_t *dra_mps_config(const gp_allotment *allotment)
{
    int ceiling = 0;
    for (int i = 0; i < allotment->partition_count; i++)
        ceiling = gp_max(ceiling, allotment->partitions[i].percent);
    return json_pack(
        "[{s[s] s{ss s{ss ss s{ss s{si}}}}}]", "requests", GP_POD_CLAIM, "opaque", "driver",
        DRA_DRIVER, "parameters", "apiVersion", "resource.nvidia.com/v1beta1", "kind",
        allotment->mig_profile ? "MigDeviceConfig" : "GpuConfig", "sharing", "strategy", "MPS",
        "mpsConfig", "defaultActiveThreadPercentage", ceiling ? ceiling : 100);
}

static const char *print_dra_claim(gp_ctx *ctx, const gp_deployment *deployment,
                                   const gp_allotment *allotment)
{
    const gp_plan_gpu *gpu = allotment->gpu;
    const char *name = gp_manifest_name(
        ctx, deployment,
        allotment->mig_profile ? gp_format(ctx, "gpu%d-slot%d", gpu->index, allotment->mig_start)
                               : gp_format(ctx, "gpu%d", gpu->index));
    if (!name)
        return NULL;
    json_t *selectors = json_array();
    if (gpu->product)
        gp_json_push(&selectors, dra_selector("productName", gpu->product));
    if (allotment->mig_profile)
        gp_json_push(&selectors, dra_selector("profile", allotment->mig_profile));
    json_t *devices = json_pack(
        "{s[{ss s{ss so}}]}", "requests", "name", GP_POD_CLAIM, "exactly", "deviceClassName",
        allotment->mig_profile ? "mig.nvidia.com" : DRA_DRIVER, "selectors", selectors);
    if (gp_allotment_needs_mps(allotment))
        gp_json_put(&devices, "config", dra_mps_config(allotment));
    return gp_manifest_print(ctx, deployment, "resource.k8s.io/v1", "ResourceClaim", name,
                             json_pack("{s{so}}", "spec", "devices", devices))
               ? name
               : NULL;
}

static json_t *dra_resources(const gp_allotment *allotment, const gp_partition *partition,
                             const void *context)
{
    (void)allotment, (void)partition, (void)context;
    return json_pack("{s[{ss}]}", "claims", "name", GP_POD_CLAIM);
}

static bool lacks_product(const gp_allotment *allotment)
{
    return !allotment->gpu->product;
}

bool gp_dra_print(gp_ctx *ctx, const gp_deployment *deployment)
{
    if (gp_deployment_any(deployment, lacks_product) && !require_one_type_per_node(ctx, deployment))
        return gp_fail_within(ctx,
                              "DRA picks a GPU by its product name, which a device here lacks");
    return gp_manifest_print_pods(ctx, deployment,
                                  &(gp_pod_recipe){dra_resources, NULL, print_dra_claim}) &&
           gp_note_mig_duties(ctx, deployment, true) &&
           (!gp_deployment_any(deployment, gp_allotment_needs_mps) ||
            gp_note(ctx, deployment->notes,
                    "NVIDIA's DRA driver must run with its MPSSupport feature gate on"));
}

/* With no memory request HAMi gives a pod all of it, and nothing else would fit on the GPU. */
static json_t *hami_resources(const gp_allotment *allotment, const gp_partition *partition,
                              const void *context)
{
    (void)allotment, (void)context;
    int memory_mib = (int)ceil(partition->memory_mib);
    return json_pack("{s{si si si}}", "limits", GPU_RESOURCE, 1, "nvidia.com/gpucores",
                     partition->percent,
                     memory_mib ? "nvidia.com/gpumem" : "nvidia.com/gpumem-percentage",
                     memory_mib ? memory_mib : partition->percent);
}

bool gp_hami_accepts(gp_ctx *ctx, const gp_deployment *deployment)
{
    return gp_require_mps(ctx, deployment) && require_one_type_per_node(ctx, deployment);
}

bool gp_hami_print(gp_ctx *ctx, const gp_deployment *deployment)
{
    static const char warning[] =
        "HAMi's gpucores throttles launches over time and assigns no SMs, "
        "so the plan's SM curves and p99 predictions do not carry over";
    fprintf(deployment->out, "# Warning: %s.\n", warning);
    return gp_note(ctx, deployment->notes, "%s", warning) &&
           gp_manifest_print_pods(ctx, deployment, &(gp_pod_recipe){hami_resources, NULL, NULL});
}
