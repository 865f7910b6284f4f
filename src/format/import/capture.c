#include "src/format/import/capture.h"

#include "models/core/number.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n"

static const gp_device_importer *const importers[] = {
    &gp_nvidia_smi_importer, &gp_device_query_importer, &gp_mig_listing_importer,
    &gp_gpu_list_importer, &gp_query_gpu_importer};

static bool holds_any(const gp_file *text, const char *const *words)
{
    for (; words && *words; words++)
        if (strcasestr(text->bytes, *words))
            return true;
    return false;
}

bool gp_importer_knows(const gp_device_importer *importer, const gp_file *text)
{
    return holds_any(text, importer->marks) && !holds_any(text, importer->not_with);
}

static bool knows_file(const gp_device_importer *importer, const gp_file *file,
                       const char *xml_root)
{
    if (xml_root)
        return importer->xml_root && strcmp(importer->xml_root, xml_root) == 0;
    return gp_importer_knows(importer, file);
}

bool gp_read_device_records(gp_ctx *ctx, const gp_file *file, const char *xml_root,
                            gp_device_records *records)
{
    int before = records->count;
    for (int i = 0; i < GP_LENGTH(importers); i++) {
        if (importers[i]->fills_file && records->count > before)
            continue;
        if (knows_file(importers[i], file, xml_root) && !importers[i]->read(ctx, file, records))
            return false;
    }
    return true;
}

gp_device_record *gp_device_record_add(gp_ctx *ctx, gp_device_records *records, const char *path,
                                       int line, int index)
{
    if (records->count == GP_MAX_DEVICE_RECORDS) {
        gp_set_error(ctx, GP_BAD_INPUT, "more than %d GPUs are listed", GP_MAX_DEVICE_RECORDS);
        return NULL;
    }
    gp_device_record *record = GP_APPEND(ctx, records->items, records->count);
    if (record)
        *record = (gp_device_record){.path = path, .line = line, .index = index};
    return record;
}

char *gp_clean_pasted_text(gp_ctx *ctx, const char *text)
{
    static const char no_break_space[] = "\xc2\xa0";
    char *clean = GP_NEW(ctx, char, strlen(text) + 1), *out = clean;
    for (const char *in = text; out && *in; in++) {
        size_t colour = strncmp(in, "\033[", 2) == 0 ? 2 + strspn(in + 2, "0123456789;") : 0;
        if (colour && in[colour] == 'm') {
            in += colour;
        } else if (strncmp(in, no_break_space, 2) == 0) {
            *out++ = ' ';
            in++;
        } else {
            *out++ = *in;
        }
    }
    return clean;
}

bool gp_lines_open(gp_ctx *ctx, const gp_file *text, gp_lines *lines)
{
    *lines = (gp_lines){.rest = gp_clean_pasted_text(ctx, text->bytes)};
    return lines->rest != NULL;
}

char *gp_lines_next(gp_lines *lines)
{
    char *line = lines->rest;
    if (!line)
        return NULL;
    char *end = line + strcspn(line, "\r\n");
    lines->rest = *end ? end + (strncmp(end, "\r\n", 2) == 0 ? 2 : 1) : NULL;
    lines->number++;
    while (end > line && strchr(BLANKS, end[-1]))
        end--;
    *end = '\0';
    return line + strspn(line, BLANKS);
}

bool gp_read_pci_id(gp_ctx *ctx, const char *text, const char **id)
{
    char *end;
    unsigned long number = strtoul(text, &end, 16);
    bool is_id = number > 0xFFFF && number <= 0xFFFFFFFF && !end[strspn(end, BLANKS)];
    return !is_id || (*id = gp_format(ctx, "0x%08lX", number));
}

bool gp_read_quantity(gp_ctx *ctx, const char *text, const char *unit, double *value)
{
    text += strspn(text, BLANKS);
    int length = (int)strspn(text, "0123456789.");
    const char *after = text + length + strspn(text + length, BLANKS "-");
    char digits[32];
    bool read = snprintf(digits, sizeof digits, "%.*s", length, text) < (int)sizeof digits &&
                gp_parse_real(digits, value) && *value > 0 && *value < GP_LARGEST_QUANTITY;
    return (read && (*unit ? strncasecmp(after, unit, strlen(unit)) == 0 : !*after)) ||
           gp_fail(ctx, GP_BAD_INPUT, "\"%.80s\" is not a number%s%s above 0", text,
                   *unit ? " of " : "", unit);
}
