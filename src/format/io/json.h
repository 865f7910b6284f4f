/* JSON through Jansson. */
#ifndef GP_FORMAT_IO_JSON_H
#define GP_FORMAT_IO_JSON_H

#include "src/format/xml/xml.h"

#include <jansson.h>

/* Like Jansson's constructors, these return a new reference, or NULL when memory runs out. */
json_t *gp_json_of(const gp_element *element, const void *object); /* with snake_case keys */
json_t *gp_json_number(double value);
/* An integer, unless it has a fraction. */
json_t *gp_json_count(double value); /* null if it is not finite */

/* Takes the reference; NULL is reported as a failed allocation. */
bool gp_json_print(gp_ctx *ctx, FILE *stream, json_t *value);

#endif
