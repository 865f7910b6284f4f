#include "src/format/report/analysis_report.h"
#include "src/format/table/table.h"

#include <string.h>

typedef struct {
    const gp_child *child;
    const void *parent;
} listing;

/* With no item, the header, whose names have underscores as in JSON. */
static bool print_row(gp_ctx *ctx, FILE *stream, const gp_field *fields, const void *item)
{
    GP_SCRATCH(scratch, ctx->error);
    const char **cells = NULL;
    int count = 0;
    for (const gp_field *field = fields; field->name; field++) {
        const char **cell = GP_APPEND(&scratch, cells, count);
        char *name = cell && !item ? gp_format(&scratch, "%s", field->name) : NULL;
        for (char *hyphen = name; hyphen && (hyphen = strchr(hyphen, '-'));)
            *hyphen = '_';
        if (!cell ||
            !(*cell = !item                              ? name
                      : gp_field_is_written(field, item) ? gp_field_text(&scratch, field, item)
                                                         : ""))
            return false;
    }
    gp_table_print_row(stream, cells, count);
    return true;
}

static bool print_listing(gp_ctx *ctx, FILE *stream, const void *subject)
{
    const listing *list = subject;
    const gp_element *element = list->child->element;
    int count;
    const char *items = gp_child_items(list->child, list->parent, &count);
    bool printed = print_row(ctx, stream, element->fields, NULL);
    for (int i = 0; printed && i < count; i++)
        printed = print_row(ctx, stream, element->fields, items + (size_t)i * element->size);
    return printed;
}

bool gp_children_write_csv(gp_ctx *ctx, const char *path, const gp_child *child, const void *parent)
{
    return gp_file_print(ctx, path, print_listing, &(listing){child, parent});
}
