/* mig-parted's YAML, held to the rules of its api/spec/v1. */
#include "src/format/import/mig_config.h"

#include "models/core/number.h"
#include "src/format/io/yaml_input.h"

#include <string.h>
#include <strings.h>

/* Aliases multiply what is visited. */
enum { MOST_ITEMS = GP_MAX_NODE_GPUS };

typedef struct {
    gp_ctx *ctx;
    yaml_document_t *document;
    int first_line; /* of the text, in the file that holds it */
} reader;

static int line_of(const reader *in, const yaml_node_t *node)
{
    return in->first_line + (int)node->start_mark.line;
}

/* "" for a node that is no scalar. */
static const char *text_of(const yaml_node_t *node)
{
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : "";
}

static int pair_count(const yaml_node_t *node)
{
    return node && node->type == YAML_MAPPING_NODE
               ? (int)(node->data.mapping.pairs.top - node->data.mapping.pairs.start)
               : 0;
}

static const yaml_node_t *key_at(const reader *in, const yaml_node_t *mapping, int i)
{
    return yaml_document_get_node(in->document, mapping->data.mapping.pairs.start[i].key);
}

static const yaml_node_t *value_at(const reader *in, const yaml_node_t *mapping, int i)
{
    return yaml_document_get_node(in->document, mapping->data.mapping.pairs.start[i].value);
}

static const yaml_node_t *lookup(const reader *in, const yaml_node_t *mapping, const char *key)
{
    for (int i = 0; i < pair_count(mapping); i++)
        if (strcmp(text_of(key_at(in, mapping, i)), key) == 0)
            return value_at(in, mapping, i);
    return NULL;
}

/* Any other node stands for a list of one. */
static int item_count(const yaml_node_t *node)
{
    return node->type == YAML_SEQUENCE_NODE
               ? (int)(node->data.sequence.items.top - node->data.sequence.items.start)
               : 1;
}

static const yaml_node_t *item_at(const reader *in, const yaml_node_t *node, int i)
{
    return node->type == YAML_SEQUENCE_NODE
               ? yaml_document_get_node(in->document, node->data.sequence.items.start[i])
               : node;
}

static bool check_size(const reader *in, const yaml_node_t *node)
{
    return gp_max(item_count(node), pair_count(node)) <= MOST_ITEMS ||
           gp_fail_at(in->ctx, line_of(in, node), "more items than the limit of %d", MOST_ITEMS);
}

/* `allowed` ends with NULL, or is NULL for any key. */
static bool check_keys(const reader *in, const yaml_node_t *mapping, const char *const *allowed)
{
    if (!check_size(in, mapping))
        return false;
    for (int i = 0; i < pair_count(mapping); i++) {
        const yaml_node_t *key = key_at(in, mapping, i);
        const char *const *known = allowed;
        while (known && *known && strcmp(*known, text_of(key)) != 0)
            known++;
        if (known && !*known)
            return gp_fail_at(in->ctx, line_of(in, key), "mig-parted has no field \"%.80s\"",
                              text_of(key));
        if (lookup(in, mapping, text_of(key)) != value_at(in, mapping, i))
            return gp_fail_at(in->ctx, line_of(in, key), "\"%.80s\" is given twice", text_of(key));
    }
    return true;
}

static bool read_whole(const reader *in, const yaml_node_t *node, const char *what, int *value)
{
    double number;
    if (!gp_parse_real(text_of(node), &number) || number < 0 || number >= GP_MAX_NODE_GPUS ||
        number != floor(number))
        return gp_fail_at(in->ctx, line_of(in, node), "\"%.80s\" is not %s", text_of(node), what);
    *value = (int)number;
    return true;
}

static bool read_gpus(const reader *in, const yaml_node_t *devices, gp_mig_entry *entry)
{
    entry->all_gpus = strcmp(text_of(devices), "all") == 0;
    if (entry->all_gpus)
        return true;
    if (devices->type != YAML_SEQUENCE_NODE)
        return gp_fail_at(in->ctx, line_of(in, devices),
                          "devices must be all, or a list such as [0, 1]");
    entry->gpu_count = item_count(devices);
    if (!check_size(in, devices) || !(entry->gpus = GP_NEW(in->ctx, int, entry->gpu_count)))
        return false;
    for (int i = 0; i < entry->gpu_count; i++)
        if (!read_whole(in, item_at(in, devices, i), "a GPU's index", &entry->gpus[i]))
            return false;
    return true;
}

static bool read_filter(const reader *in, const yaml_node_t *filter, gp_texts *ids)
{
    if (!check_size(in, filter) ||
        !(ids->items = GP_NEW(in->ctx, const char *, item_count(filter))))
        return false;
    for (int i = 0; i < item_count(filter); i++)
        if (*text_of(item_at(in, filter, i)))
            ids->items[ids->count++] = text_of(item_at(in, filter, i));
    return true;
}

static bool read_requests(const reader *in, const yaml_node_t *counts, gp_mig_entry *entry)
{
    entry->request_count = pair_count(counts);
    if (!check_keys(in, counts, NULL) ||
        !(entry->requests = GP_NEW(in->ctx, gp_mig_request, entry->request_count)))
        return false;
    for (int i = 0; i < entry->request_count; i++) {
        const yaml_node_t *key = key_at(in, counts, i);
        entry->requests[i] = (gp_mig_request){.profile = text_of(key), .line = line_of(in, key)};
        if (!read_whole(in, value_at(in, counts, i), "a count of instances",
                        &entry->requests[i].count))
            return false;
    }
    return true;
}

static bool read_flag(const reader *in, const yaml_node_t *node, bool *flag)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (int i = 0; i < GP_LENGTH(words); i++) {
        if (strcasecmp(text_of(node), words[i]) == 0) {
            *flag = i % 2;
            return true;
        }
    }
    return gp_fail_at(in->ctx, line_of(in, node), "mig-enabled must be true or false");
}

static bool read_entry(const reader *in, const yaml_node_t *node, gp_mig_entry *entry)
{
    static const char *const fields[] = {"device-filter", "devices", "mig-enabled", "mig-devices",
                                         NULL};
    const yaml_node_t *filter = lookup(in, node, "device-filter");
    const yaml_node_t *devices = lookup(in, node, "devices");
    const yaml_node_t *switched = lookup(in, node, "mig-enabled");
    const yaml_node_t *counts = lookup(in, node, "mig-devices");
    bool enabled = false;
    entry->line = line_of(in, node);
    if (!check_keys(in, node, fields))
        return false;
    if (!devices || !switched)
        return gp_fail_at(in->ctx, entry->line, "an entry needs devices and mig-enabled");
    if (!read_flag(in, switched, &enabled))
        return false;
    if (enabled && (!counts || counts->type != YAML_MAPPING_NODE))
        return gp_fail_at(in->ctx, entry->line, "with mig-enabled, an entry needs mig-devices");
    if (!enabled && pair_count(counts))
        return gp_fail_at(in->ctx, entry->line, "mig-devices are listed, but mig-enabled is false");
    return (!filter || read_filter(in, filter, &entry->filter)) && read_gpus(in, devices, entry) &&
           (!enabled || read_requests(in, counts, entry));
}

static bool refuse_name(const reader *in, const yaml_node_t *configs, const char *name)
{
    const char **names = GP_NEW(in->ctx, const char *, pair_count(configs) + 1);
    for (int i = 0; names && i < pair_count(configs); i++)
        names[i] = text_of(key_at(in, configs, i));
    const char *list = names ? gp_choices_text(in->ctx, names) : NULL;
    if (list && name)
        return gp_fail_at(in->ctx, line_of(in, configs),
                          "no config is named \"%.80s\"; --config can be %s", name, list);
    return list && gp_fail_at(in->ctx, line_of(in, configs),
                              "pick a layout for your --device with --config: %s", list);
}

static bool read_root(const reader *in, const yaml_node_t *root, const char *name,
                      gp_mig_config *config)
{
    static const char *const fields[] = {"version", "mig-configs", NULL};
    const yaml_node_t *configs = lookup(in, root, "mig-configs");
    const yaml_node_t *version = lookup(in, root, "version");
    if (strcmp(text_of(version), "v1") != 0)
        return gp_fail_at(in->ctx, line_of(in, version ? version : root),
                          "the file must say version: v1, the only one that gpuplan reads");
    if (!check_keys(in, root, fields) || !check_keys(in, configs, NULL))
        return false;
    if (!pair_count(configs))
        return gp_fail_at(in->ctx, line_of(in, configs), "mig-configs is empty");
    config->name = !name && pair_count(configs) == 1 ? text_of(key_at(in, configs, 0)) : name;
    const yaml_node_t *entries = config->name ? lookup(in, configs, config->name) : NULL;
    if (!entries)
        return refuse_name(in, configs, name);
    config->line = line_of(in, entries);
    if (entries->type != YAML_SEQUENCE_NODE || !item_count(entries))
        return gp_fail_at(in->ctx, config->line, "a config must be a list of entries");
    config->entry_count = item_count(entries);
    if (!check_size(in, entries) ||
        !(config->entries = GP_NEW(in->ctx, gp_mig_entry, config->entry_count)))
        return false;
    for (int i = 0; i < config->entry_count; i++)
        if (!read_entry(in, item_at(in, entries, i), &config->entries[i]))
            return false;
    return true;
}

/* The GPU Operator takes the file inside a ConfigMap or its Helm values, so it may be at any depth,
 * as a mapping or as text. kubectl also keeps a copy of the whole manifest in an annotation. */
static const yaml_node_t *find_config(const reader *in, bool may_be_text)
{
    for (const yaml_node_t *node = in->document->nodes.start;
         node && node < in->document->nodes.top; node++) {
        const char *text = text_of(node), *key = may_be_text ? strstr(text, "mig-configs") : NULL;
        if (lookup(in, node, "mig-configs") ||
            (key && strchr(key, ':') && !strstr(text, "apiVersion")))
            return node;
    }
    return NULL;
}

static bool read_text(gp_ctx *ctx, const char *text, int first_line, const char *name,
                      gp_mig_config *config)
{
    reader in = {.ctx = ctx, .first_line = first_line};
    gp_yaml_input input;
    if (!gp_yaml_open(ctx, text, first_line, &input))
        return false;
    while ((in.document = gp_yaml_next(ctx, &input))) {
        if (!yaml_document_get_root_node(in.document))
            return gp_fail_at(ctx, first_line, "there is no mig-configs field");
        const yaml_node_t *found = find_config(&in, first_line == 1);
        if (pair_count(found))
            return read_root(&in, found, name, config);
        if (found)
            return read_text(ctx, text_of(found), line_of(&in, found) + 1, name, config);
    }
    return false;
}

bool gp_read_mig_config(gp_ctx *ctx, const gp_file *text, const char *name, gp_mig_config *config)
{
    *config = (gp_mig_config){.path = text->path};
    if (text->size > GP_YAML_MOST_BYTES)
        return gp_fail(ctx, GP_BAD_INPUT, "%s: the file is larger than the limit of %d MiB",
                       text->path, GP_YAML_MOST_BYTES >> 20);
    return read_text(ctx, text->bytes, 1, name, config) || gp_fail_in(ctx, text->path, 1);
}
