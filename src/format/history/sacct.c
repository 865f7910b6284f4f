#include "src/format/history/sacct.h"

#include "models/core/number.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER_SEARCH_LINES = 200 };

typedef struct {
    const char *text;
    size_t length; /* without its ending */
} text_line;

static text_line line_at(const char *text)
{
    return (text_line){text, strcspn(text, "\r\n")};
}

static text_line line_after(text_line line)
{
    const char *end = line.text + line.length;
    end += end[0] == '\r' && end[1] == '\n';
    return line_at(end + (*end != '\0'));
}

static size_t count_of(text_line line, char wanted)
{
    size_t count = 0;
    for (size_t i = 0; i < line.length; i++)
        count += line.text[i] == wanted;
    return count;
}

/* The dashes under a header. */
static bool is_rule(text_line line)
{
    return count_of(line, '-') && strspn(line.text, "-|: ") == line.length;
}

/* Whether the rule has a space between two columns at this position. */
static bool divides(text_line rule, size_t at)
{
    return at > 0 && at < rule.length && rule.text[at] == ' ' && rule.text[at - 1] == '-';
}

/* sacct quotes nothing, so a quotation mark in a job's name must not open a cell, unless a
 * spreadsheet has quoted the header too. */
static void mark_columns(char *text, text_line rule, bool is_quoted)
{
    for (text_line line = line_at(text); *line.text; line = line_after(line)) {
        char *own = text + (line.text - text);
        if (is_rule(line))
            memset(own, ' ', line.length);
        for (size_t i = 0; i < line.length; i++) {
            if (rule.text ? own[i] == ' ' && divides(rule, i) : own[i] == '|')
                own[i] = '\t';
            else if ((own[i] == '"' && !is_quoted) || own[i] == '\t')
                own[i] = own[i] == '"' ? '\'' : ' ';
        }
    }
}

bool gp_sacct_as_table(gp_ctx *ctx, const gp_file *file, gp_file *table)
{
    if (!gp_file_text(ctx, file, table))
        return false;
    text_line line = line_at(table->bytes);
    for (int i = 0; i < HEADER_SEARCH_LINES && *line.text; i++, line = line_after(line)) {
        text_line next = line_after(line);
        bool is_delimited = count_of(line, ',') || count_of(line, ';') || count_of(line, '\t');
        bool has_bars = count_of(line, '|') > 1;
        bool has_rule = is_rule(next) && memmem(next.text, next.length, "- -", 3);
        if (is_delimited || !(has_bars || has_rule))
            continue;
        char *text = gp_copy(ctx, table->bytes, table->size + 1, 1);
        if (!text)
            return false;
        mark_columns(text, has_bars ? (text_line){0} : next, *line.text == '"');
        table->bytes = text;
        break;
    }
    return true;
}

bool gp_parse_elapsed(const char *text, bool allows_short, double *seconds)
{
    double days = 0, clock = 0;
    int parts = 0;
    for (char *end;; text = end + 1) {
        if (!isdigit((unsigned char)*text))
            return false;
        double part = (double)strtoul(text, &end, 10);
        if (*end == '-' && !parts && !days) {
            days = part;
            allows_short = false;
            continue;
        }
        if (parts++ && part >= 60)
            return false;
        clock = 60 * clock + part;
        if (*end != ':') {
            *seconds = 86400 * days + clock;
            return !*end && (parts == 3 || (parts == 2 && allows_short));
        }
    }
}

/* Memory has a binary suffix, and is otherwise in bytes. */
static bool read_amount(gp_ctx *ctx, const char *name, char *text, double *value)
{
    static const char suffixes[] = "KMGTP";
    size_t length = strlen(text);
    const char *suffix = length ? strchr(suffixes, text[length - 1]) : NULL;
    if (suffix)
        text[length - 1] = '\0';
    if (!gp_parse_real(text, value) || *value < 0)
        return gp_fail(ctx, GP_BAD_INPUT, "%.80s has no amount", name);
    *value = ldexp(*value, suffix ? 10 * (int)(suffix - suffixes + 1) : 0);
    return true;
}

static bool is_resource(const char *name, const char *resource)
{
    size_t length = strlen(resource);
    return strncmp(name, resource, length) == 0 && (!name[length] || name[length] == ':');
}

bool gp_parse_tres(gp_ctx *ctx, const char *text, gp_gpu_tres *tres)
{
    GP_SCRATCH(scratch, ctx->error);
    char *rest = gp_format(&scratch, "%s", text);
    double typed_gpus = 0;
    *tres = (gp_gpu_tres){0};
    if (!rest)
        return false;
    for (char *item; (item = strsep(&rest, ","));) {
        const char *name = strsep(&item, "=");
        double amount;
        int slices, gb;
        if (*name && !item)
            return gp_fail(ctx, GP_BAD_INPUT, "\"%.80s\" is not such as gres/gpu=1", name);
        if (!item || strncmp(name, "gres/", 5) != 0)
            continue;
        if (!read_amount(ctx, name, item, &amount))
            return false;
        if (strcmp(name, "gres/gpu") == 0)
            tres->gpus = amount;
        else if (is_resource(name, "gres/gpu"))
            typed_gpus += amount;
        else if (is_resource(name, "gres/mps"))
            tres->mps = amount;
        else if (is_resource(name, "gres/shard"))
            tres->shards = amount;
        else if (is_resource(name, "gres/gpumem"))
            tres->memory_mib = ldexp(amount, -20);
        else if (is_resource(name, "gres/gpuutil"))
            tres->busy_pct = amount;
        if (amount && is_resource(name, "gres/gpu") && gp_mig_name_size(name, &slices, &gb)) {
            tres->mig_slices = gp_max(tres->mig_slices, slices);
            tres->mig_gb = gp_max(tres->mig_gb, gb);
        }
    }
    /* A cluster may account for the total, for types, or for both. */
    tres->gpus = fmax(tres->gpus, typed_gpus);
    return true;
}
