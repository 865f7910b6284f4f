/* Which device a listing means. The driver's name must match whole. An administrator's, such as
 * a100_80gb, must be true of the device in each of its words. */
#include "src/format/catalogue.h"
#include "src/format/import/inventory/listing.h"
#include "src/format/io/names.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

/* Sizes in names are rounded, and may count the memory that ECC takes. */
#define SIZE_TOLERANCE 0.1

/* Moves past the next run of letters and digits. Its length is 0 at the end. */
static gp_span next_word(const char **text)
{
    while (**text && !isalnum((unsigned char)**text))
        ++*text;
    gp_span word = {*text, 0};
    while (isalnum((unsigned char)word.text[word.length]))
        word.length++;
    *text += word.length;
    return word;
}

/* Also the "gpu3" by which an export tells a node's cards apart. */
static bool says_nothing(gp_span word)
{
    return gp_span_is(word, "nvidia") || gp_span_is(word, "tesla") || gp_span_is(word, "geforce") ||
           (word.length >= 3 && strncasecmp(word.text, "gpu", 3) == 0);
}

typedef struct {
    char text[128];
} plain_name;

/* Lower case, with no maker and no separators. */
static plain_name plain_name_of(const char *name)
{
    plain_name plain = {""};
    int used = 0;
    for (gp_span word; name && (word = next_word(&name)).length;)
        for (int i = 0; !says_nothing(word) && i < word.length && used + 1 < GP_LENGTH(plain.text);
             i++)
            plain.text[used++] = (char)tolower((unsigned char)word.text[i]);
    return plain;
}

static bool same_name(const char *a, const char *b)
{
    plain_name left = plain_name_of(a), right = plain_name_of(b);
    return *left.text && strcmp(left.text, right.text) == 0;
}

static bool has_word(const char *text, gp_span wanted)
{
    for (gp_span word; text && (word = next_word(&text)).length;)
        if (word.length == wanted.length &&
            strncasecmp(word.text, wanted.text, (size_t)word.length) == 0)
            return true;
    return false;
}

static bool is_true_of(gp_span word, const gp_device *device)
{
    char *end;
    double gib = (double)strtol(word.text, &end, 10);
    gp_span unit = {end, word.length - (int)(end - word.text)};
    bool is_size = gib > 0 && (!unit.length || gp_span_is(unit, "g") || gp_span_is(unit, "gb"));
    if (word.length > 3 && strncasecmp(word.text, "sxm", 3) == 0)
        word.length = strstr(device->name, "sxm2") ? word.length : 3;
    return has_word(device->name, word) || has_word(device->product, word) ||
           (gp_span_is(word, "sxm") && strstr(device->name, "sxm")) ||
           (is_size && fabs(device->memory_mib / 1024 / gib - 1) <= SIZE_TOLERANCE);
}

const gp_mig_profile *gp_nearest_mig_profile(const gp_device *device, const char *name)
{
    const char *compute = strstr(name, "c.");
    char *end;
    long slices = strtol(compute ? compute + 2 : name, &end, 10);
    double gb = strncmp(end, "g.", 2) == 0 ? (double)strtol(end + 2, NULL, 10) : -1;
    const gp_mig_profile *nearest = NULL;
    double least = INFINITY;
    for (int i = 0; gb >= 0 && i < device->mig_profile_count; i++) {
        const gp_mig_profile *profile = &device->mig_profiles[i];
        const char *dot = strchr(profile->name, '.');
        double own = dot ? (double)strtol(dot + 1, NULL, 10) : 0;
        double off = gb ? fabs(own - gb) : 0;
        /* An H100's 1g.10gb has been called 1g.12gb. */
        if (profile->slices == slices && off <= 2 * SIZE_TOLERANCE * own && off < least) {
            nearest = profile;
            least = off;
        }
    }
    return nearest;
}

static bool holds_instances(const gp_listed_node *node, const gp_device *device)
{
    for (int i = 0; i < node->gpu_count; i++)
        if (node->gpus[i].profile && !gp_nearest_mig_profile(device, node->gpus[i].profile))
            return false;
    return true;
}

typedef struct {
    const gp_listed_node *node;
    const gp_listed_gpus *gpus;
} query;

static bool by_users_type(query asked, const gp_known_device *known)
{
    return known->type && same_name(known->type, asked.gpus->type);
}

static bool by_product(query asked, const gp_known_device *known)
{
    return asked.gpus->named_by_driver && same_name(asked.gpus->type, known->device->product);
}

static bool by_pci_id(query asked, const gp_known_device *known)
{
    return asked.gpus->facts.pci_ids && known->device->pci_ids &&
           strcasestr(known->device->pci_ids, asked.gpus->facts.pci_ids);
}

static bool by_words(query asked, const gp_known_device *known)
{
    const char *type = asked.gpus->type;
    if (!*plain_name_of(type).text || !holds_instances(asked.node, known->device))
        return false;
    if (same_name(type, known->device->name))
        return true;
    for (gp_span word; (word = next_word(&type)).length;)
        if (!says_nothing(word) && !is_true_of(word, known->device))
            return false;
    return true;
}

/* With no type, a feature may name the model, which is the first word of a device's name. */
static bool by_features(query asked, const gp_known_device *known)
{
    const char *name = known->device->name;
    gp_span model = next_word(&name);
    if (gp_span_is(model, "rtx"))
        model = next_word(&name);
    return !*plain_name_of(asked.gpus->type).text && holds_instances(asked.node, known->device) &&
           has_word(asked.node->features, model);
}

static bool by_users_default(query asked, const gp_known_device *known)
{
    return !*plain_name_of(asked.gpus->type).text && known->is_chosen && !known->type &&
           holds_instances(asked.node, known->device);
}

static bool (*const rules[])(query, const gp_known_device *) = {
    by_users_type, by_product, by_pci_id, by_words, by_features, by_users_default};

/* Among those that match, the user's come first, and then those that most features are true of. */
static int preference(query asked, const gp_known_device *known)
{
    const char *features = asked.node->features;
    int agreeing = 0;
    for (gp_span word; features && (word = next_word(&features)).length;)
        agreeing += !says_nothing(word) && is_true_of(word, known->device);
    return known->is_chosen * (1 << 28) + 2 * agreeing +
           same_name(asked.gpus->type, known->device->name);
}

static bool refuse_choice(gp_ctx *ctx, query asked, gp_texts choices)
{
    const char *list =
        GP_APPEND(ctx, choices.items, choices.count) ? gp_choices_text(ctx, choices.items) : NULL;
    return list &&
           gp_fail(ctx, GP_BAD_INPUT,
                   "%s:%d: the cards of node %s (\"%.80s\") may be %s; say which with gpuplan "
                   "import --device %s, or add the node's nvidia-smi --query-gpu CSV",
                   asked.node->path, asked.node->line, asked.node->name, asked.gpus->type, list,
                   choices.items[0]);
}

bool gp_identify_card(gp_ctx *ctx, gp_known_devices known, const gp_listed_node *node,
                      const gp_listed_gpus *gpus, const gp_known_device **found)
{
    GP_SCRATCH(scratch, ctx->error);
    query asked = {node, gpus};
    gp_texts choices = {0};
    int best = -1;
    *found = NULL;
    for (int rule = 0; rule < GP_LENGTH(rules) && !*found; rule++) {
        for (const gp_known_device *each = known.items; each < known.items + known.count; each++) {
            int score = rules[rule](asked, each) ? preference(asked, each) : -2;
            if (score < best)
                continue;
            if (score > best)
                choices.count = 0;
            const char **choice = GP_APPEND(&scratch, choices.items, choices.count);
            if (!choice)
                return false;
            *choice = each->device->name;
            *found = each;
            best = score;
        }
    }
    return choices.count < 2 || refuse_choice(&scratch, asked, choices);
}

static bool add_device(gp_ctx *ctx, gp_known_device added, const char *reference,
                       gp_known_devices *known)
{
    gp_input input;
    if (!(added.device = gp_device_load(ctx, NULL, reference, added.is_chosen ? &input : NULL)))
        return false;
    added.file = added.is_chosen ? input.path : NULL;
    gp_known_device *slot = GP_APPEND(ctx, known->items, known->count);
    if (slot)
        *slot = added;
    return slot != NULL;
}

bool gp_load_known_devices(gp_ctx *ctx, const char *chosen, gp_known_devices *known)
{
    gp_texts names;
    char *rest = chosen ? gp_format(ctx, "%s", chosen) : NULL;
    *known = (gp_known_devices){0};
    if ((chosen && !rest) || !gp_catalogue_names(ctx, &names))
        return false;
    for (char *item; (item = strsep(&rest, ","));) {
        gp_known_device added = {.type = strchr(item, '=') ? strsep(&item, "=") : NULL,
                                 .is_chosen = true};
        if (!add_device(ctx, added, item, known))
            return gp_fail_within(ctx, "--device");
    }
    for (int i = 0; i < names.count; i++)
        if (!add_device(ctx, (gp_known_device){0}, names.items[i], known))
            return false;
    return true;
}
