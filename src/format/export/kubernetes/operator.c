/* What NVIDIA's GPU Operator, its DRA driver and HAMi must be given before the pods can start. */
#include "models/core/number.h"
#include "src/format/export/kubernetes/release.h"
#include "src/format/export/targets.h"
#include "src/format/export/yaml.h"
#include "src/format/io/notes.h"

#define PLUGIN_CONFIG "device-plugin"
#define MIG_CONFIG "mig-parted"

enum { HAMI_PODS_PER_GPU = 10 }; /* its default deviceSplitCount */

bool gp_has_static_mig(const gp_release *release, const gp_node *node)
{
    for (int i = 0; !release->deployment->options->dynamic_mig && i < node->allotment_count; i++)
        if (node->allotments[i].mig_profile)
            return true;
    return false;
}

static bool needs_mig_manager(const gp_release *release)
{
    return !release->deployment->options->dynamic_mig &&
           gp_deployment_any(release->deployment, gp_allotment_is_instance);
}

static bool needs_plugin_config(const gp_release *release)
{
    return release->allocator == GP_DEVICE_PLUGIN &&
           (release->shares > 1 || needs_mig_manager(release));
}

/* The MIG manager acts when a node's label changes, so a new layout needs a new name. */
const char *gp_mig_config_name(gp_ctx *ctx, const gp_release *release, const gp_node *node)
{
    json_t *config = gp_mig_parted_config(node);
    const char *name = gp_versioned_name(ctx, release->prefix, config);
    json_decref(config);
    return name;
}

static json_t *config_map(gp_ctx *ctx, const gp_release *release, const char *subject,
                          const char *key, json_t *config)
{
    const char *namespace = release->deployment->options->operator_namespace;
    json_t *map = gp_release_object(release, "v1", "ConfigMap",
                                    gp_format(ctx, "%s-%s", release->prefix, subject),
                                    json_pack("{s{ss}}", "data", key, gp_yaml_text(ctx, config)));
    if (!namespace || json_object_set_new(json_object_get(map, "metadata"), "namespace",
                                          json_string(namespace)) == 0)
        return map;
    json_decref(map);
    return NULL;
}

static json_t *plugin_config(const gp_release *release)
{
    if (release->shares == 1)
        return json_pack("{ss s{ss}}", "version", "v1", "flags", "migStrategy", "mixed");
    return json_pack("{ss s{s{sb s[{ss si}]}}}", "version", "v1", "sharing", "mps",
                     "renameByDefault", true, "resources", "name", "nvidia.com/gpu", "replicas",
                     release->shares);
}

static json_t *mig_configs(gp_ctx *ctx, const gp_release *release)
{
    const gp_deployment *deployment = release->deployment;
    json_t *configs =
        json_pack("{s[{ss sb}]}", GP_NO_MIG_CONFIG, "devices", "all", "mig-enabled", false);
    for (const gp_node *node = deployment->nodes; node < deployment->nodes + deployment->node_count;
         node++)
        if (gp_has_static_mig(release, node))
            gp_json_put(&configs, gp_mig_config_name(ctx, release, node),
                        gp_mig_parted_config(node));
    return json_pack("{ss so}", "version", "v1", "mig-configs", configs);
}

json_t *gp_operator_config_maps(gp_ctx *ctx, const gp_release *release)
{
    json_t *maps = json_array();
    if (needs_plugin_config(release))
        gp_json_push(&maps,
                     config_map(ctx, release, PLUGIN_CONFIG, "config", plugin_config(release)));
    if (needs_mig_manager(release))
        gp_json_push(
            &maps, config_map(ctx, release, MIG_CONFIG, "config.yaml", mig_configs(ctx, release)));
    return maps;
}

/* The operator's own mig.strategy overrides the plugin's ConfigMap, which is ignored unless it is
 * named as the default. */
static bool note_operator(gp_ctx *ctx, const gp_release *release, gp_texts *notes)
{
    const char *prefix = release->prefix;
    const char *plugin = release->allocator == GP_DRA ? " --set devicePlugin.enabled=false" : "";
    const char *mig =
        release->deployment->options->dynamic_mig ? " --set migManager.enabled=false" : "";
    if (needs_plugin_config(release))
        plugin = gp_format(ctx,
                           " --set devicePlugin.config.name=%s-" PLUGIN_CONFIG
                           " --set devicePlugin.config.default=config",
                           prefix);
    if (needs_mig_manager(release))
        mig = gp_format(
            ctx, " --set mig.strategy=mixed --set migManager.config.name=%s-" MIG_CONFIG, prefix);
    if (!plugin || !mig ||
        ((*plugin || *mig) && !gp_note(ctx, notes, "the GPU Operator needs%s%s", plugin, mig)))
        return false;
    return !(needs_plugin_config(release) || needs_mig_manager(release)) ||
           release->deployment->options->operator_namespace ||
           gp_note(ctx, notes,
                   "the ConfigMaps must be in the GPU Operator's namespace; give it as "
                   "--operator-namespace");
}

static bool note_dra(gp_ctx *ctx, const gp_deployment *deployment, gp_texts *notes)
{
    const char *gate = deployment->options->dynamic_mig
                           ? " --set featureGates.DynamicMIG=true, and Kubernetes its "
                             "DRAPartitionableDevices feature gate"
                       : gp_deployment_any(deployment, gp_allotment_needs_mps)
                           ? " --set featureGates.MPSSupport=true"
                           : "";
    return gp_note(ctx, notes, "NVIDIA's DRA driver needs --set gpuResourcesEnabledOverride=true%s",
                   gate);
}

static bool note_hami(gp_ctx *ctx, const gp_release *release, gp_texts *notes)
{
    int pods = 0, procs = 1;
    for (int i = 0; i < release->replica_count; i++) {
        pods = gp_max(pods, release->replicas[i].allotment->partition_count);
        procs = gp_max(procs, release->replicas[i].partition->procs);
    }
    return (pods <= HAMI_PODS_PER_GPU ||
            gp_note(ctx, notes, "HAMi needs --set devicePlugin.deviceSplitCount=%d", pods)) &&
           (procs == 1 ||
            gp_note(ctx, notes, "under HAMi a container must start its GPUPLAN_PROCS processes"));
}

bool gp_list_settings(gp_ctx *ctx, const gp_release *release, FILE *stream)
{
    gp_texts settings = {0};
    if (!note_operator(ctx, release, &settings) ||
        (release->allocator == GP_DRA && !note_dra(ctx, release->deployment, &settings)) ||
        (release->allocator == GP_HAMI && !note_hami(ctx, release, &settings)))
        return false;
    for (int i = 0; i < settings.count; i++) {
        fprintf(stream, "# Note: %s\n", settings.items[i]);
        if (!gp_note(ctx, release->deployment->notes, "%s", settings.items[i]))
            return false;
    }
    return true;
}
