#include "src/format/history/pool_config.h"

#include "src/format/export/yaml.h"

#include <ctype.h>
#include <string.h>

static bool is_host_name(const char *name)
{
    const char *end = name;
    while (isalnum((unsigned char)*end) || (end > name && *end && strchr("._-", *end)))
        end++;
    return end > name && !*end;
}

bool gp_pool_config_open(gp_ctx *ctx, const gp_batch_pool *pool, const char *nodes,
                         gp_pool_config *config)
{
    char *rest = gp_format(ctx, "%s", nodes ? nodes : "node0");
    *config = (gp_pool_config){.pool = pool, .nodes = GP_NEW(ctx, const char *, pool->gpus)};
    if (!rest || !config->nodes)
        return false;
    while (rest && config->node_count < pool->gpus) {
        const char *name = strsep(&rest, ",");
        if (!is_host_name(name))
            return gp_fail(ctx, GP_BAD_INPUT,
                           "--nodes: \"%.80s\" is not a host name; list each, as in gpu01,gpu02",
                           name);
        for (int i = 0; i < config->node_count; i++)
            if (strcmp(config->nodes[i], name) == 0)
                return gp_fail(ctx, GP_BAD_INPUT, "--nodes: %.80s is named twice", name);
        config->nodes[config->node_count++] = name;
    }
    return (!rest && config->node_count && pool->gpus % config->node_count == 0) ||
           gp_fail(ctx, GP_BAD_INPUT, "--nodes: %d GPUs cannot be divided evenly among them",
                   pool->gpus);
}

static int layout_of_card(const gp_pool_config *config, int card)
{
    int layout = 0;
    while (card >= config->cards[layout])
        card -= config->cards[layout++];
    return layout;
}

json_t *gp_layout_json(const gp_batch_pool *pool, int layout)
{
    json_t *counts = json_object();
    for (int type = 0; type < pool->whole; type++)
        if (gp_layout_instances(&pool->layouts, layout, type))
            gp_json_put(&counts, pool->sizes.sizes[type].mig->name,
                        json_integer(gp_layout_instances(&pool->layouts, layout, type)));
    return counts;
}

static json_t *node_entries(const gp_pool_config *config, int node)
{
    int size = config->pool->gpus / config->node_count;
    json_t *entries = json_array();
    for (int card = 0; card < size;) {
        int layout = layout_of_card(config, node * size + card);
        json_t *devices = json_array();
        for (; card < size && layout_of_card(config, node * size + card) == layout; card++)
            gp_json_push(&devices, json_integer(card));
        json_t *entry = json_pack("{so sb}", "devices", devices, "mig-enabled", layout != 0);
        if (layout)
            gp_json_put(&entry, "mig-devices", gp_layout_json(config->pool, layout));
        gp_json_push(&entries, entry);
    }
    return entries;
}

bool gp_print_pool_mig_parted(gp_ctx *ctx, FILE *stream, const void *subject)
{
    const gp_pool_config *config = subject;
    json_t *configs = json_object();
    for (int node = 0; node < config->node_count; node++)
        gp_json_put(&configs,
                    config->node_count > 1 ? gp_format(ctx, "gpuplan-%s", config->nodes[node])
                                           : "gpuplan",
                    node_entries(config, node));
    return gp_yaml_print(ctx, stream, json_pack("{ss so}", "version", "v1", "mig-configs", configs),
                         false);
}

/* Slurm accepts a type that is a part of the name that it detects. For a whole GPU that name is the
 * product's, in lower case with underscores. Drivers round an instance's memory differently, so it
 * is named only where the pool has two profiles of so many slices. */
gp_gres_type gp_pool_gres_type(const gp_batch_pool *pool, const int *cards, int type)
{
    const gp_device *device = pool->device;
    const gp_mig_profile *mig = type < pool->whole ? pool->sizes.sizes[type].mig : NULL;
    gp_gres_type name;
    int alike = 0;
    for (int other = 0; mig && other < pool->whole; other++)
        alike += pool->sizes.sizes[other].mig->slices == mig->slices &&
                 gp_type_count(pool, cards, other);
    if (!mig)
        snprintf(name.text, sizeof name.text, "%s",
                 device->product ? device->product : device->name);
    else if (alike > 1)
        snprintf(name.text, sizeof name.text, "%s", mig->name);
    else
        snprintf(name.text, sizeof name.text, "%dg.", mig->slices);
    for (char *at = name.text; *at; at++)
        *at = isalnum((unsigned char)*at) || strchr("-.", *at) ? (char)tolower((unsigned char)*at)
                                                               : '_';
    return name;
}

static void print_node(FILE *stream, const gp_pool_config *config, int node)
{
    const gp_batch_pool *pool = config->pool;
    int size = pool->gpus / config->node_count;
    const char *separator = " Gres=";
    fprintf(stream, "#   NodeName=%s", config->nodes[node]);
    for (int type = 0; type <= pool->whole; type++) {
        int count = 0;
        for (int card = node * size; card < (node + 1) * size; card++) {
            int layout = layout_of_card(config, card);
            count +=
                type < pool->whole ? gp_layout_instances(&pool->layouts, layout, type) : !layout;
        }
        if (!count)
            continue;
        fprintf(stream, "%sgpu:%s:%d", separator, gp_pool_gres_type(pool, config->cards, type).text,
                count);
        separator = ",";
    }
    fputc('\n', stream);
}

bool gp_print_pool_gres(gp_ctx *ctx, FILE *stream, const void *subject)
{
    (void)ctx;
    const gp_pool_config *config = subject;
    fputs("# gres.conf, written by gpuplan layouts.\n"
          "# slurm.conf needs these, and each node's CPUs and RealMemory from slurmd -C:\n"
          "#   SelectType=select/cons_tres\n"
          "#   GresTypes=gpu\n",
          stream);
    for (int node = 0; node < config->node_count; node++)
        print_node(stream, config, node);
    fputs("# For its accounting to tell the types apart:\n"
          "#   AccountingStorageTRES=gres/gpu",
          stream);
    for (int type = 0; type <= config->pool->whole; type++)
        if (gp_type_count(config->pool, config->cards, type))
            fprintf(stream, ",gres/gpu:%s",
                    gp_pool_gres_type(config->pool, config->cards, type).text);
    fputs("\nAutoDetect=nvml\n", stream);
    return true;
}
