/* mig-parted's YAML: a config for each node, with the counts of each GPU's instances. */
#include "src/format/export/targets.h"
#include "src/format/export/yaml.h"
#include "src/format/io/notes.h"

/* The instances of one GPU, from `*next` on. */
static json_t *count_instances(const gp_node *node, int *next)
{
    json_t *counts = json_object();
    int card = node->allotments[*next].card;
    for (; *next < node->allotment_count && node->allotments[*next].card == card; ++*next) {
        const gp_allotment *instance = &node->allotments[*next];
        gp_json_put(&counts, instance->mig_profile, json_integer(instance->twin + 1));
    }
    return counts;
}

static json_t *node_config(const gp_node *node)
{
    json_t *entries = json_array();
    for (int next = 0; next < node->allotment_count;) {
        int card = node->allotments[next].card;
        if (!node->allotments[next].mig_profile) {
            next++;
            continue;
        }
        gp_json_push(&entries, json_pack("{s[i] sb so}", "devices", card, "mig-enabled", true,
                                         "mig-devices", count_instances(node, &next)));
    }
    return entries;
}

bool gp_mig_parted_print(gp_ctx *ctx, const gp_deployment *deployment)
{
    json_t *configs = json_object();
    for (int i = 0; i < deployment->node_count; i++) {
        const gp_node *node = &deployment->nodes[i];
        const char *name = deployment->name;
        if (deployment->node_count > 1)
            name = node->name ? gp_format(ctx, "%s-%s", name, node->name)
                              : gp_format(ctx, "%s-node%d", name, node->number);
        gp_json_put(&configs, name, node_config(node));
    }
    return gp_yaml_print(ctx, deployment->out,
                         json_pack("{ss so}", "version", "v1", "mig-configs", configs), false) &&
           (!gp_deployment_any(deployment, gp_allotment_needs_mps) ||
            gp_note(ctx, deployment->notes,
                    "some instances run several processes and need an MPS daemon each; the script "
                    "from --to mig starts them"));
}

bool gp_note_mig_duties(gp_ctx *ctx, const gp_deployment *deployment, bool starts_mps)
{
    if (!deployment->rules->placed)
        return true;
    return gp_note(ctx, deployment->notes,
                   "the MIG instances must exist first: export --to mig-parted or --to mig") &&
           (starts_mps || !gp_deployment_any(deployment, gp_allotment_needs_mps) ||
            gp_note(ctx, deployment->notes,
                    "a job with GPUPLAN_PROCS above 1 must start an MPS daemon in its instance"));
}
