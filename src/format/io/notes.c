#include "src/format/io/notes.h"

#include <stdarg.h>
#include <stdlib.h>

bool gp_note(gp_ctx *ctx, gp_texts *notes, const char *format, ...)
{
    if (!notes)
        return true;
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (!gp_defer(ctx, free, length < 0 ? NULL : text))
        return false;
    const char **slot = GP_APPEND(ctx, notes->items, notes->count);
    return slot && (*slot = text);
}

void gp_notes_print(gp_texts notes, FILE *stream)
{
    for (int i = 0; i < notes.count; i++)
        fprintf(stream, "note: %s\n", notes.items[i]);
}

json_t *gp_notes_json(gp_texts notes)
{
    json_t *list = json_array();
    for (int i = 0; list && i < notes.count; i++) {
        if (json_array_append_new(list, json_string(notes.items[i])) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}
