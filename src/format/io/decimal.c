#include "src/format/io/decimal.h"

#include "models/core/number.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_NUMBER = 100 };

/* The length of the thousands separator at `text`, or 0. */
static size_t separator_length(const char *text, char decimal_mark)
{
    /* The last three are the no-break, narrow and apostrophe forms of French and Swiss usage. */
    static const char *const separators[] = {
        ",", ".", " ", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x99"};
    for (int i = 0; *text != decimal_mark && i < GP_LENGTH(separators); i++)
        if (strncmp(text, separators[i], strlen(separators[i])) == 0)
            return strlen(separators[i]);
    return 0;
}

/* Rewrites the number for strtod, taking `decimal_mark` as given. False if it cannot be so read. */
static bool plain_form(const char *text, char decimal_mark, char *plain)
{
    static const char digits[] = "0123456789";
    if (*text == '-' || *text == '+')
        *plain++ = *text++;
    size_t leading = strspn(text, digits);
    bool may_group = leading >= 1 && leading <= 3 && *text != '0' && !strpbrk(text, "eE");
    plain = mempcpy(plain, text, leading);
    text += leading;
    for (size_t skip; may_group && (skip = separator_length(text, decimal_mark)) &&
                      strspn(text + skip, digits) == 3;
         text += skip + 3)
        plain = mempcpy(plain, text + skip, 3);
    if (*text == decimal_mark) {
        *plain++ = '.';
        text++;
    }
    memcpy(plain, text, strlen(text) + 1);
    return !text[strspn(text, "0123456789eE+-")];
}

void gp_decimal_note(gp_decimal_marks *marks, const char *text)
{
    char plain[LONGEST_NUMBER + 1];
    if (!strpbrk(text, ".,") || (marks->point && !strchr(text, ',')) ||
        strlen(text) > LONGEST_NUMBER)
        return;
    bool by_point = plain_form(text, '.', plain), by_comma = plain_form(text, ',', plain);
    marks->point |= by_point && !by_comma;
    marks->comma |= by_comma && !by_point;
}

bool gp_decimal_parse(gp_ctx *ctx, const gp_decimal_marks *marks, const char *text, size_t length,
                      double *value)
{
    char typed[LONGEST_NUMBER + 1] = "", by_point[sizeof typed], by_comma[sizeof typed];
    while (length && text[length - 1] == ' ')
        length--;
    if (length <= LONGEST_NUMBER)
        memcpy(typed, text, length);
    /* Most numbers are plain, in files that are known to use the point. */
    bool is_plain =
        !typed[strspn(typed, marks->point && !marks->comma ? "0123456789." : "0123456789")];
    if (is_plain && gp_parse_real(typed, value))
        return true;
    bool point_fits = plain_form(typed, '.', by_point),
         comma_fits = plain_form(typed, ',', by_comma);
    if (point_fits && comma_fits && strcmp(by_point, by_comma) != 0) {
        bool point_by_default = !marks->comma && !marks->comma_is_likely && strchr(typed, '.');
        if (marks->point == marks->comma && !point_by_default)
            return gp_fail(
                ctx, GP_BAD_INPUT,
                "%s could be %s or %s; write it with no thousands mark, or with a fourth "
                "decimal",
                typed, by_point, by_comma);
        point_fits = !marks->comma;
    }
    return ((point_fits || comma_fits) && gp_parse_real(point_fits ? by_point : by_comma, value)) ||
           gp_fail(ctx, GP_BAD_INPUT, "\"%.80s\" is not a finite number", text);
}
