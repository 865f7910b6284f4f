/* A recursive-descent parser for the text of a launch. */
#include "src/runtime/launch_text.h"

#include "models/core/number.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$"
#define MOST_BLOCKS 0x7fffffff
#define MOST_ELEMENTS ((uint64_t)1 << 40)
enum { MOST_THREADS = 1024, MOST_SHARED_BYTES = 1 << 20 };

typedef struct {
    gp_ctx *ctx;
    const char *at;
} reader;

static const char *peek(reader *in)
{
    return in->at += strspn(in->at, " \t\r\n");
}

static bool accept(reader *in, const char *text)
{
    bool found = strncmp(peek(in), text, strlen(text)) == 0;
    in->at += found ? strlen(text) : 0;
    return found;
}

static void complain(reader *in, const char *wanted)
{
    if (*peek(in))
        gp_set_error(in->ctx, GP_BAD_INPUT, "expected %s at \"%.24s\"", wanted, in->at);
    else
        gp_set_error(in->ctx, GP_BAD_INPUT, "expected %s at the end", wanted);
}
#define fail_wanting(in, wanted) (complain(in, wanted), gp_failure())

static bool expect(reader *in, const char *text)
{
    return accept(in, text) || fail_wanting(in, text);
}

static bool read_digits(reader *in, uint64_t *value)
{
    if (*peek(in) < '0' || *in->at > '9')
        return fail_wanting(in, "a whole number");
    char *end;
    errno = 0;
    *value = strtoull(in->at, &end, 0);
    if (errno)
        return fail_wanting(in, "a number that fits in 64 bits");
    in->at = end + strspn(end, "uUlL");
    return true;
}

/* Digits joined by * and then perhaps <<, with C's precedence. */
static bool read_whole(reader *in, uint64_t *value)
{
    uint64_t terms[2] = {1, 0}, factor;
    bool overflows = false;
    for (int side = 0; side == 0 || (side == 1 && accept(in, "<<")); side++) {
        terms[side] = 1;
        do {
            if (!read_digits(in, &factor))
                return false;
            overflows |= __builtin_mul_overflow(terms[side], factor, &terms[side]);
        } while (accept(in, "*"));
    }
    if (overflows || terms[1] > 63 || terms[0] > UINT64_MAX >> terms[1])
        return gp_fail(in->ctx, GP_BAD_INPUT, "a number does not fit in 64 bits");
    *value = terms[0] << terms[1];
    return true;
}

static bool read_bounded(reader *in, const char *what, uint64_t least, uint64_t most,
                         uint64_t *value)
{
    return read_whole(in, value) &&
           ((*value >= least && *value <= most) ||
            gp_fail(in->ctx, GP_BAD_INPUT, "%s must be from %ju to %ju, not %ju", what,
                    (uintmax_t)least, (uintmax_t)most, (uintmax_t)*value));
}

static bool read_number(reader *in, gp_launch_argument *number)
{
    int sign = accept(in, "-") ? -1 : 1;
    char after_digits = peek(in)[strspn(in->at, "0123456789")];
    number->is_real = after_digits == '.' || (after_digits | 0x20) == 'e';
    if (!number->is_real) {
        uint64_t magnitude;
        if (!read_whole(in, &magnitude))
            return false;
        number->integer = magnitude;
        number->integer *= sign;
        number->real = (double)number->integer;
        return true;
    }
    int length = (int)strspn(in->at, "0123456789.eE+-");
    const char *digits = gp_format(in->ctx, "%.*s", length, in->at);
    if (!digits || !(gp_parse_real(digits, &number->real) || fail_wanting(in, "a finite number")))
        return false;
    number->real *= sign;
    in->at += length + (in->at[length] == 'f');
    return true;
}

static bool read_extents(reader *in, const char *what, const uint64_t most[3], uint32_t extents[3])
{
    accept(in, "dim3");
    bool listed = accept(in, "(");
    uint64_t product = 1;
    for (int axis = 0; axis < 3; axis++) {
        uint64_t extent = 1;
        if ((axis == 0 || (listed && accept(in, ","))) &&
            !read_bounded(in, what, 1, most[axis], &extent))
            return false;
        product *= extents[axis] = extent;
    }
    if (product > most[0])
        return gp_fail(in->ctx, GP_BAD_INPUT, "%s must come to at most %ju", what,
                       (uintmax_t)most[0]);
    return !listed || expect(in, ")");
}

static bool read_contents(reader *in, gp_array *array)
{
    uint64_t bound;
    if (accept(in, "index")) {
        array->contents = GP_INDEX;
    } else if (!accept(in, "random")) {
        gp_launch_argument number = {0};
        if (!read_number(in, &number))
            return false;
        if (number.is_real && !array->type->is_real)
            return gp_fail(in->ctx, GP_BAD_INPUT, "an array of %s holds whole numbers",
                           array->type->name);
        array->contents = GP_CONSTANT;
        array->value = number.real;
    } else if (accept(in, "(")) {
        if (!read_bounded(in, "the bound of random", 1, UINT32_MAX, &bound) || !expect(in, ")"))
            return false;
        array->value = (double)bound;
    }
    return true;
}

static bool read_argument(reader *in, gp_launch_argument *argument)
{
    gp_array *array = &argument->array;
    if (accept(in, "nullptr") || accept(in, "NULL") || accept(in, "false"))
        return true;
    if (accept(in, "true")) {
        argument->real = argument->integer = 1;
        return true;
    }
    size_t length = strspn(peek(in), NAME_LETTERS);
    if (!length || (*in->at >= '0' && *in->at <= '9'))
        return read_number(in, argument);
    const char *name = gp_format(in->ctx, "%.*s", (int)length, in->at);
    in->at += length;
    uint64_t count;
    if (!name || !(array->type = gp_element_type_named(in->ctx, name)) || !expect(in, "[") ||
        !read_bounded(in, "an array's length", 1, MOST_ELEMENTS, &count) || !expect(in, "]") ||
        (accept(in, "=") && !read_contents(in, array)))
        return false;
    array->count = count;
    array->unchecked = accept(in, "unchecked");
    return true;
}

bool gp_launch_parse(gp_ctx *ctx, const char *text, gp_launch_text *launch)
{
    reader in = {ctx, text};
    *launch = (gp_launch_text){0};
    int length = (int)strspn(peek(&in), NAME_LETTERS);
    if (length && !(launch->kernel = gp_format(ctx, "%.*s", length, in.at)))
        return false;
    in.at += length;
    uint64_t shared = 0;
    if (!expect(&in, "<<<") ||
        !read_extents(&in, "the grid", (uint64_t[]){MOST_BLOCKS, 65535, 65535}, launch->grid) ||
        !expect(&in, ",") ||
        !read_extents(&in, "the block", (uint64_t[]){MOST_THREADS, MOST_THREADS, 64},
                      launch->block) ||
        (accept(&in, ",") && !read_bounded(&in, "shared memory", 0, MOST_SHARED_BYTES, &shared)) ||
        !expect(&in, ">>>") || !expect(&in, "("))
        return false;
    launch->dynamic_shared_bytes = shared;
    while (!accept(&in, ")")) {
        if (launch->argument_count && !accept(&in, ","))
            return fail_wanting(&in, "a comma or )");
        gp_launch_argument *argument = GP_APPEND(ctx, launch->arguments, launch->argument_count);
        if (!argument || !read_argument(&in, argument))
            return gp_fail_within(ctx, "argument %d", launch->argument_count);
    }
    accept(&in, ";");
    return !*peek(&in) || fail_wanting(&in, "nothing more");
}
