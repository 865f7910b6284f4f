#include "src/format/graph/json_cursor.h"

#include <errno.h>
#include <jansson.h>

enum { MOST_NESTED_VALUES = 200 };

static char peek(gp_cursor *cursor)
{
    const char *at = cursor->at;
    for (; *at == ' ' || *at == '\n' || *at == '\t' || *at == '\r'; at++)
        cursor->line += at[0] == '\n' || (at[0] == '\r' && at[1] != '\n');
    cursor->at = at;
    return *at;
}

static bool accept(gp_cursor *cursor, char mark)
{
    bool found = peek(cursor) == mark;
    cursor->at += found;
    return found;
}

static bool unexpected(gp_cursor *cursor, const char *wanted)
{
    if (cursor->at == cursor->end)
        return gp_graph_builder_fail(cursor->draft, cursor->line,
                                     "the file ends where %s should be", wanted);
    gp_span found = {cursor->at, 1 + (int)strcspn(cursor->at + 1, " \t\r\n,")};
    return gp_graph_builder_fail(cursor->draft, cursor->line, "expected %s, not %.*s", wanted,
                                 GP_SPAN_SHOWN(found));
}

static bool accept_word(gp_cursor *cursor, const char *word)
{
    bool found = peek(cursor) == *word && strncmp(cursor->at, word, strlen(word)) == 0;
    cursor->at += found ? strlen(word) : 0;
    return found;
}

/* `quoted` includes the quotation marks. */
static bool pass_string(gp_cursor *cursor, gp_span *quoted, bool *escaped)
{
    if (peek(cursor) != '"')
        return unexpected(cursor, "a string");
    const char *at = cursor->at + 1;
    for (; *at != '"' && (unsigned char)*at >= ' '; at++) {
        *escaped |= *at == '\\';
        at += *at == '\\' && (unsigned char)at[1] >= ' ';
    }
    if (*at != '"')
        return gp_graph_builder_fail(cursor->draft, cursor->line,
                                     "this string does not end on its line");
    *quoted = (gp_span){cursor->at, (int)(at + 1 - cursor->at)};
    cursor->at = at + 1;
    return true;
}

bool gp_cursor_string(gp_cursor *cursor, gp_span *text)
{
    gp_span quoted;
    bool escaped = false;
    if (!pass_string(cursor, &quoted, &escaped))
        return false;
    *text = (gp_span){quoted.text + 1, quoted.length - 2};
    if (!escaped)
        return true;
    json_error_t error;
    errno = 0; /* Jansson reports a failed allocation as a bad token */
    json_t *decoded = json_loadb(quoted.text, quoted.length, JSON_DECODE_ANY, &error);
    if (!decoded)
        return errno == ENOMEM
                   ? gp_fail_memory(cursor->draft->ctx)
                   : gp_graph_builder_fail(cursor->draft, cursor->line, "%s", error.text);
    text->length = (int)json_string_length(decoded);
    text->text = gp_copy(cursor->draft->scratch, json_string_value(decoded), text->length, 1);
    json_decref(decoded);
    return text->text;
}

static bool read_container(gp_cursor *cursor, bool keyed, gp_value_reader *read, void *subject)
{
    char close = keyed ? '}' : ']';
    if (!accept(cursor, keyed ? '{' : '['))
        return accept_word(cursor, "null") || unexpected(cursor, keyed ? "an object" : "an array");
    if (accept(cursor, close))
        return true;
    if (++cursor->depth > MOST_NESTED_VALUES)
        return gp_graph_builder_fail(cursor->draft, cursor->line, "values may nest at most %d deep",
                                     MOST_NESTED_VALUES);
    do {
        if (keyed && (!gp_cursor_string(cursor, &cursor->key) ||
                      (!accept(cursor, ':') && !unexpected(cursor, "a colon"))))
            return false;
        peek(cursor);
        if (!read(cursor, subject))
            return false;
    } while (accept(cursor, ','));
    cursor->depth--;
    return accept(cursor, close) || unexpected(cursor, keyed ? "a comma or }" : "a comma or ]");
}

bool gp_cursor_object(gp_cursor *cursor, gp_value_reader *read, void *subject)
{
    return read_container(cursor, true, read, subject);
}

bool gp_cursor_array(gp_cursor *cursor, gp_value_reader *read, void *subject)
{
    return read_container(cursor, false, read, subject);
}

static bool pass_number(gp_cursor *cursor, gp_span *text)
{
    *text = (gp_span){cursor->at, (int)strspn(cursor->at, "0123456789+-.eE")};
    cursor->at += text->length;
    return text->length;
}

bool gp_cursor_numeral(gp_cursor *cursor, gp_span *text)
{
    return peek(cursor) == '"' ? gp_cursor_string(cursor, text)
                               : pass_number(cursor, text) || unexpected(cursor, "a number");
}

bool gp_cursor_amount(gp_cursor *cursor, double *value)
{
    gp_span text;
    return gp_cursor_numeral(cursor, &text) &&
           gp_graph_builder_number(cursor->draft, text, cursor->key, 0, cursor->line, value);
}

static bool skip_value(gp_cursor *cursor, void *unused)
{
    gp_span text;
    bool escaped = false;
    char first = peek(cursor);
    if (first == '{' || first == '[')
        return read_container(cursor, first == '{', skip_value, unused);
    if (first == '"')
        return pass_string(cursor, &text, &escaped);
    return pass_number(cursor, &text) || accept_word(cursor, "true") ||
           accept_word(cursor, "false") || accept_word(cursor, "null") ||
           unexpected(cursor, "a value");
}

bool gp_cursor_skip(gp_cursor *cursor)
{
    return skip_value(cursor, NULL);
}

bool gp_cursor_document(gp_graph_builder *draft, const gp_file *text, gp_value_reader *read,
                        void *subject)
{
    gp_cursor cursor = {draft, text->bytes, text->bytes + text->size, .line = 1};
    if (!gp_cursor_object(&cursor, read, subject))
        return false;
    peek(&cursor);
    return cursor.at == cursor.end || unexpected(&cursor, "the end of the file");
}
