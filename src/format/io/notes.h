/* Remarks that a library call hands back for its caller to show. */
#ifndef GP_FORMAT_IO_NOTES_H
#define GP_FORMAT_IO_NOTES_H

#include "src/format/io/field.h"

#include <jansson.h>

/* `notes` may be NULL, where nobody will read them. */
bool gp_note(gp_ctx *ctx, gp_texts *notes, const char *format, ...) GP_PRINTF(3, 4);
void gp_notes_print(gp_texts notes, FILE *stream);
/* A new reference, or NULL when memory runs out. */
json_t *gp_notes_json(gp_texts notes);

#endif
