/* Walks JSON in place. Jansson's tree has no line numbers for messages about values, and that of
 * a large workflow takes nearly three times the memory of reading and scheduling it this way. */
#ifndef GP_FORMAT_GRAPH_JSON_CURSOR_H
#define GP_FORMAT_GRAPH_JSON_CURSOR_H

#include "src/format/graph/builder.h"

typedef struct {
    gp_graph_builder *draft;
    const char *at, *end; /* there is a NUL at `end` */
    int line, depth;
    gp_span key; /* of the member that the cursor is at or in */
} gp_cursor;

/* Reads the value at the cursor, and leaves the cursor after it. */
typedef bool gp_value_reader(gp_cursor *cursor, void *subject);

/* Each is true for a null too. `read` is called for each member or item. */
bool gp_cursor_object(gp_cursor *cursor, gp_value_reader *read, void *subject);
bool gp_cursor_array(gp_cursor *cursor, gp_value_reader *read, void *subject);
bool gp_cursor_string(gp_cursor *cursor, gp_span *text);
/* A number, which may be in quotes: as it is written, and as a value from 0 up. */
bool gp_cursor_numeral(gp_cursor *cursor, gp_span *text);
bool gp_cursor_amount(gp_cursor *cursor, double *value);
bool gp_cursor_skip(gp_cursor *cursor);
/* Reads a whole text that is one object. */
bool gp_cursor_document(gp_graph_builder *draft, const gp_file *text, gp_value_reader *read,
                        void *subject);

#endif
