/* Gives each distinct name a number, counting from 0. */
#ifndef GP_FORMAT_IO_NAMES_H
#define GP_FORMAT_IO_NAMES_H

#include "models/core/context.h"

#include <stdint.h>
#include <string.h>
#include <strings.h>

/* Text that is not ended by a NUL. */
typedef struct {
    const char *text;
    int length;
} gp_span;

/* For "%.*s". */
#define GP_SPAN_SHOWN(span) ((span).length < 80 ? (span).length : 80), (span).text

static inline bool gp_span_is(gp_span span, const char *word)
{
    return span.length == (int)strlen(word) && strncasecmp(span.text, word, span.length) == 0;
}

typedef struct {
    gp_span span;
    int line;  /* where it first stood */
    int value; /* the caller's own; starts as -1 */
} gp_name;

/* A zeroed one is empty. */
typedef struct {
    gp_name *items;
    int count;
    struct gp_name_slot *slots;
    uint32_t slot_count;
} gp_names;

/* -1 if memory runs out. The text must outlast the table. */
int gp_name_number(gp_ctx *ctx, gp_names *names, gp_span name, int line);

#endif
