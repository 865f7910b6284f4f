#include "src/executor/output.h"

#include "models/core/number.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static char *expand_digits(gp_ctx *ctx, const char *pattern)
{
    char *expanded = GP_NEW(ctx, char, 3 * strlen(pattern) + 1), *end = expanded;
    bool in_brackets = false;
    for (; expanded && *pattern; pattern++) {
        if (pattern[0] == '\\' && pattern[1] == 'd') {
            end = stpcpy(end, in_brackets ? "0-9" : "[0-9]");
            pattern++;
            continue;
        }
        if (pattern[0] == '\\' && pattern[1] && !in_brackets)
            *end++ = *pattern++;
        else if (*pattern == '[' || *pattern == ']')
            in_brackets = *pattern == '[';
        *end++ = *pattern;
    }
    return expanded;
}

static void free_pattern(void *compiled)
{
    regfree(compiled);
}

regex_t *gp_pattern_compile(gp_ctx *ctx, const char *pattern)
{
    regex_t *compiled = GP_NEW(ctx, regex_t, 1);
    const char *expanded = expand_digits(ctx, pattern);
    if (!compiled || !expanded)
        return NULL;
    int fault = regcomp(compiled, expanded, REG_EXTENDED);
    if (!fault && !gp_defer(ctx, free_pattern, compiled))
        return NULL;
    if (!fault && compiled->re_nsub > 0)
        return compiled;
    char cause[128] = "it needs parentheses round the number, as in '([0-9.]+) images/s'";
    if (fault)
        regerror(fault, compiled, cause, sizeof cause);
    gp_set_error(ctx, fault == REG_ESPACE ? GP_SYSTEM_FAILED : GP_BAD_INPUT,
                 "the pattern \"%s\": %s", pattern, cause);
    return NULL;
}

static bool end_line(gp_ctx *ctx, gp_output *output)
{
    char *line = output->line;
    line[output->length] = '\0';
    if (output->length == 0)
        return true;
    output->length = 0;
    snprintf(output->last_line, sizeof output->last_line, "%.255s", line);
    regmatch_t groups[2];
    /* glibc reports a failed allocation as no match. */
    errno = 0;
    if (!output->pattern || regexec(output->pattern, line, 2, groups, 0) != 0 ||
        groups[1].rm_so < 0)
        return errno != ENOMEM || gp_fail_memory(ctx);
    line[groups[1].rm_eo] = '\0';
    const char *number = line + groups[1].rm_so;
    if (!gp_parse_real(number, &output->latest) || output->latest < 0)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "the pattern found \"%s\", which is not a throughput, in: %s", number,
                       output->last_line);
    output->matches++;
    output->sum += output->latest;
    return true;
}

bool gp_output_feed(gp_ctx *ctx, gp_output *output, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        /* Progress bars end their lines with a carriage return alone. */
        if (bytes[i] == '\n' || bytes[i] == '\r') {
            if (!end_line(ctx, output))
                return false;
        } else if (output->length < sizeof output->line - 1) {
            output->line[output->length++] =
                (unsigned char)bytes[i] < ' ' && bytes[i] != '\t' ? ' ' : bytes[i];
        }
    }
    return true;
}
