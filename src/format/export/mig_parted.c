/* mig-parted's YAML: a config for each node, with the counts of each GPU's instances. */
#include "models/core/number.h"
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

/* A node whose size is not known is taken to have this many. mig-parted ignores those it lacks. */
enum { USUAL_GPUS = 8 };

/* mig-parted counts a config as applied only if it covers every GPU of the node. */
json_t *gp_mig_parted_config(const gp_node *node)
{
    json_t *entries = json_array(), *others = json_array();
    int cards = node->size_is_known ? node->card_count : gp_max(node->card_count, USUAL_GPUS);
    for (int card = 0, next = 0; card < cards; card++) {
        while (next < node->allotment_count && node->allotments[next].card < card)
            next++;
        if (next < node->allotment_count && node->allotments[next].card == card &&
            node->allotments[next].mig_profile)
            gp_json_push(&entries, json_pack("{s[i] sb so}", "devices", card, "mig-enabled", true,
                                             "mig-devices", count_instances(node, &next)));
        else
            gp_json_push(&others, json_integer(card));
    }
    if (!others || json_array_size(others))
        gp_json_push(&entries, json_pack("{sO sb}", "devices", others, "mig-enabled", false));
    json_decref(others);
    return entries;
}

static bool instance_needs_mps(const gp_allotment *allotment)
{
    return allotment->mig_profile && gp_allotment_needs_mps(allotment);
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
        gp_json_put(&configs, name, gp_mig_parted_config(node));
    }
    return gp_yaml_print(ctx, deployment->out,
                         json_pack("{ss so}", "version", "v1", "mig-configs", configs), false) &&
           (deployment->nodes[0].size_is_known ||
            gp_note(ctx, deployment->notes,
                    "the config turns MIG off on the node's other GPUs; --gpus-per-node says how "
                    "many it has")) &&
           (!gp_deployment_any(deployment, instance_needs_mps) ||
            gp_note(ctx, deployment->notes,
                    "some instances run several processes and need an MPS daemon each; the script "
                    "from --to mig starts them"));
}

bool gp_note_mig_duties(gp_ctx *ctx, const gp_deployment *deployment)
{
    return !gp_deployment_any(deployment, gp_allotment_is_instance) ||
           gp_note(ctx, deployment->notes,
                   "the MIG instances must exist first: export --to mig-parted or --to mig");
}
