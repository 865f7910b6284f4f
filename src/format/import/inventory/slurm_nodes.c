/* `scontrol show node`: KEY=VALUE words, on several lines for each node or on one (--oneliner). */
#include "models/core/number.h"
#include "src/format/import/inventory/listing.h"

#include <ctype.h>
#include <string.h>

/* A plus joins flags, and older releases write some flags as suffixes. */
#define STATE_MARKS "+*~#%$@!^-"

/* States in which a node takes no new job. One that is powered down is woken for a job. */
static const char *const closed_states[] = {"DOWN",  "DRAIN",   "DRAINED",     "DRAINING",
                                            "FAIL",  "FAILING", "MAINT",       "FUTURE",
                                            "ERROR", "UNKNOWN", "INVALID_REG", "NOT_RESPONDING"};

static bool read_state(gp_ctx *ctx, char *state, gp_listed_node *node)
{
    int length = gp_min(80, (int)strspn(state, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_" STATE_MARKS));
    const char *reason = gp_format(ctx, "its state is %.*s", length, state);
    bool closed = strchr(state, '*'); /* not responding */
    for (const char *flag; (flag = strsep(&state, STATE_MARKS));)
        for (int i = 0; i < GP_LENGTH(closed_states); i++)
            closed |= strcmp(flag, closed_states[i]) == 0;
    node->unavailable = closed ? reason : NULL;
    return reason != NULL;
}

/* Splits a type such as nvidia_a100_3g.20gb or 1c.3g.20gb into the card and the profile. */
static void split_type(char *type, gp_listed_gpus *gpus)
{
    gpus->type = type;
    for (char *at = type; *at; at++) {
        bool starts_word = at == type || at[-1] == '_' || at[-1] == '-';
        if (starts_word && isdigit((unsigned char)*at) &&
            (strncmp(at + 1, "g.", 2) == 0 || strncmp(at + 1, "c.", 2) == 0)) {
            gpus->profile = at;
            if (at == type)
                gpus->type = "";
            else
                at[-1] = '\0';
            break;
        }
    }
    /* AutoDetect writes the driver's name, in lower case and with underscores. */
    gpus->named_by_driver = strncmp(type, "nvidia_", 7) == 0 || strncmp(type, "tesla_", 6) == 0;
}

static void drop_parentheses(char *text)
{
    char *kept = text;
    for (bool inside = false; *text; text++) {
        inside |= *text == '(';
        if (!inside)
            *kept++ = *text;
        inside &= *text != ')';
    }
    *kept = '\0';
}

/* Such as gpu:a100:4(S:0,1),mps:400. The count may be left out, and no_consume may precede it. */
static bool read_gres(gp_ctx *ctx, char *list, gp_listed_node *node)
{
    drop_parentheses(list);
    for (char *entry; (entry = strsep(&list, ","));) {
        if (strcmp(strsep(&entry, ":"), "gpu") != 0)
            continue;
        gp_listed_gpus gpus = {.type = "", .count = 1};
        for (char *part; (part = strsep(&entry, ":"));) {
            if (strcmp(part, "no_consume") == 0)
                continue;
            if (!entry && gp_listed_count(part) >= 0)
                gpus.count = gp_listed_count(part);
            else if (*gpus.type || gpus.profile || !*part)
                return gp_fail(ctx, GP_BAD_INPUT, "Gres: \"%.80s\" is not a count up to %d", part,
                               GP_MAX_LISTED_COUNT);
            else
                split_type(part, &gpus);
        }
        if (!gp_listed_gpus_add(ctx, node, gpus))
            return false;
    }
    return true;
}

static bool read_setting(gp_ctx *ctx, const char *key, char *value, gp_listed_node *node)
{
    if (strcmp(key, "Gres") == 0)
        return read_gres(ctx, value, node);
    if (strcmp(key, "State") == 0)
        return read_state(ctx, value, node);
    /* The active ones come later, and tell more. */
    if ((strcmp(key, "AvailableFeatures") == 0 || strcmp(key, "ActiveFeatures") == 0 ||
         strcmp(key, "Features") == 0 || strcmp(key, "Feature") == 0) &&
        strcmp(value, "(null)") != 0)
        node->features = value;
    return true;
}

/* What follows one of these on its line is an administrator's own text. */
static bool starts_free_text(const char *key)
{
    return strcmp(key, "Reason") == 0 || strcmp(key, "Comment") == 0 || strcmp(key, "Extra") == 0;
}

bool gp_is_slurm_listing(const gp_file *text)
{
    return strstr(text->bytes, "NodeName=") && strstr(text->bytes, "Gres=");
}

bool gp_read_slurm_nodes(gp_ctx *ctx, const gp_file *text, gp_listed_nodes *nodes)
{
    gp_lines lines;
    gp_listed_node *node = NULL;
    if (!gp_lines_open(ctx, text, &lines))
        return false;
    for (char *line; (line = gp_lines_next(&lines));) {
        for (char *value; (value = strsep(&line, " \t"));) {
            const char *key = strsep(&value, "=");
            if (*key == '#' || (value && starts_free_text(key)))
                break;
            if (value && strcmp(key, "NodeName") == 0) {
                nodes->count -= node && !node->gpu_count;
                if (!(node = gp_listed_node_add(ctx, nodes, value, text->path, lines.number)))
                    return false;
            } else if (value && node && !read_setting(ctx, key, value, node)) {
                return gp_fail_in(ctx, text->path, lines.number);
            }
        }
    }
    nodes->count -= node && !node->gpu_count;
    return true;
}
