#include "src/format/io/json.h"

#include <errno.h>
#include <math.h>
#include <string.h>

json_t *gp_json_number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *gp_json_count(double value)
{
    return value == floor(value) ? json_integer((json_int_t)value) : gp_json_number(value);
}

static json_t *json_of_field(const gp_field *field, const void *object)
{
    if (field->kind == GP_FIELD_INT || field->fractions != GP_USUALLY)
        return gp_json_count(gp_field_number(field, object));
    if (field->kind == GP_FIELD_REAL)
        return gp_json_number(gp_field_number(field, object));
    if (field->kind == GP_FIELD_FLAG)
        return json_boolean(gp_field_number(field, object));
    gp_error error;
    GP_SCRATCH(scratch, &error);
    return json_string(gp_field_text(&scratch, field, object));
}

/* Takes the reference to the value. */
static bool set_snake_case(json_t *object, const char *name, json_t *value)
{
    char key[64];
    snprintf(key, sizeof key, "%s", name);
    for (char *hyphen = key; (hyphen = strchr(hyphen, '-'));)
        *hyphen = '_';
    return json_object_set_new(object, key, value) == 0;
}

static bool add_children(json_t *parent, const gp_child *child, const void *object)
{
    int count;
    const char *items = gp_child_items(child, object, &count);
    if (!child->json_key)
        return !count ||
               set_snake_case(parent, child->element->name, gp_json_of(child->element, items));
    json_t *list = json_array();
    bool added = set_snake_case(parent, child->json_key, list);
    for (int i = 0; added && i < count; i++) {
        const char *item = items + (size_t)i * child->element->size;
        added = json_array_append_new(list, gp_json_of(child->element, item)) == 0;
    }
    return added;
}

json_t *gp_json_of(const gp_element *element, const void *object)
{
    json_t *json = json_object();
    bool whole = json != NULL;
    for (const gp_field *field = element->fields; whole && field->name; field++) {
        /* Files leave defaults out, but a script should not have to know them. */
        bool has_default = field->absent > 0;
        if (has_default || gp_field_is_written(field, object))
            whole = set_snake_case(json, field->name, json_of_field(field, object));
    }
    for (const gp_child *child = element->children; whole && child && child->element; child++)
        whole = add_children(json, child, object);
    if (whole)
        return json;
    json_decref(json);
    return NULL;
}

/* Jansson hands over a few bytes at a time, and locking the stream for each is slow. */
static int write_piece(const char *bytes, size_t size, void *stream)
{
    return fwrite_unlocked(bytes, 1, size, stream) == size ? 0 : -1;
}

bool gp_json_print(gp_ctx *ctx, FILE *stream, json_t *value)
{
    bool printed = value && json_dump_callback(value, write_piece, stream,
                                               JSON_INDENT(2) | JSON_REAL_PRECISION(9)) == 0;
    json_decref(value);
    /* As for gp_file_write, a reader that has left is no failure. */
    if (!printed && !(ferror(stream) && errno == EPIPE))
        return gp_fail(ctx, GP_SYSTEM_FAILED, "cannot write the JSON: %s",
                       ferror(stream) ? "the output failed"
                                      : "out of memory, or text is not UTF-8");
    fputc('\n', stream);
    return true;
}
