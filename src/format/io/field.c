#include "src/format/io/field.h"

#include "models/core/idset.h"
#include "models/core/number.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

/* Far above any real figure, and low enough that sums and products of them stay finite. */
#define LARGEST_REAL 1e30
#define SMALLEST_REAL 1e-30
#define LARGEST_INT 1e9

static void *member(const gp_field *field, const void *object)
{
    return (char *)object + field->offset;
}

const gp_field *gp_field_find(const gp_field *fields, const char *name)
{
    for (; fields->name; fields++)
        if (fields->name[0] == name[0] && strcmp(fields->name, name) == 0)
            return fields;
    return NULL;
}

void gp_fields_reset(const gp_field *fields, void *object)
{
    for (; fields->name; fields++) {
        if (fields->kind == GP_FIELD_REAL)
            *(double *)member(fields, object) = fields->absent;
        else if (fields->kind == GP_FIELD_INT || fields->kind == GP_FIELD_CHOICE)
            *(int *)member(fields, object) = (int)fields->absent;
    }
}

bool gp_field_set_number(gp_ctx *ctx, const gp_field *field, double value, void *object)
{
    bool whole = gp_field_is_whole(field);
    double largest = whole ? LARGEST_INT : LARGEST_REAL;
    double max = field->max ? field->max : largest;
    if (whole && value != floor(value))
        return gp_fail(ctx, GP_BAD_INPUT, "%.9g is not a whole number", value);
    if (field->positive && value <= 0)
        return gp_fail(ctx, GP_BAD_INPUT, "%.9g must be above 0", value);
    if (value < field->min)
        return gp_fail(ctx, GP_BAD_INPUT, "%.9g must be at least %.9g", value, field->min);
    if (value > max)
        return gp_fail(ctx, GP_BAD_INPUT, "%.9g must be at most %.9g", value, max);
    if (field->positive && value < SMALLEST_REAL)
        return gp_fail(ctx, GP_BAD_INPUT, "%.9g must be at least %.9g", value, SMALLEST_REAL);
    if (field->kind == GP_FIELD_INT)
        *(int *)member(field, object) = (int)value;
    else
        *(double *)member(field, object) = value;
    return true;
}

const char *gp_choices_text(gp_ctx *ctx, const char *const *choices)
{
    const char *text = "";
    for (; text && *choices; choices++) {
        const char *joint = choices[1] ? ", " : " or ";
        if (**choices)
            text = gp_format(ctx, "%s%s%s", text, *text ? joint : "", *choices);
    }
    return text;
}

static bool parse_choice(gp_ctx *ctx, const char *const *choices, const char *text, int *index)
{
    for (int i = 0; choices[i]; i++) {
        if (*text && strcasecmp(choices[i], text) == 0) {
            *index = i;
            return true;
        }
    }
    const char *list = gp_choices_text(ctx, choices);
    return list && gp_fail(ctx, GP_BAD_INPUT, "\"%.80s\" must be %s", text, list);
}

static bool parse_flag(gp_ctx *ctx, const char *text, bool *flag)
{
    static const char *const words[] = {"false", "true", "0", "1", NULL};
    int index = 0;
    bool parsed = parse_choice(ctx, words, text, &index);
    *flag = index % 2;
    return parsed;
}

static bool keep_text(gp_ctx *ctx, const char *text, const char **slot)
{
    if (!*text)
        return gp_fail(ctx, GP_BAD_INPUT, "the value is empty");
    return slot && (*slot = gp_copy(ctx, text, strlen(text) + 1, 1));
}

bool gp_field_parse(gp_ctx *ctx, const gp_field *field, const char *text, void *object)
{
    void *slot = member(field, object);
    double value;
    switch (field->kind) {
    case GP_FIELD_TEXT:
    case GP_FIELD_PATH:
        return keep_text(ctx, text, slot);
    case GP_FIELD_TEXTS:
        return keep_text(ctx, text,
                         GP_APPEND(ctx, ((gp_texts *)slot)->items, ((gp_texts *)slot)->count));
    case GP_FIELD_FLAG:
        return parse_flag(ctx, text, slot);
    case GP_FIELD_CHOICE:
        return parse_choice(ctx, field->choices, text, slot);
    case GP_FIELD_IDS:
        return gp_idset_parse(ctx, text, slot);
    case GP_FIELD_INT:
    case GP_FIELD_REAL:
        break;
    }
    if (!gp_parse_real(text, &value))
        return gp_fail(ctx, GP_BAD_INPUT, "\"%.80s\" is not a finite number%s", text,
                       strchr(text, ',') ? "; write a decimal point, and no thousands mark" : "");
    return gp_field_set_number(ctx, field, value, object);
}

double gp_field_number(const gp_field *field, const void *object)
{
    const void *slot = member(field, object);
    if (field->kind == GP_FIELD_FLAG)
        return *(const bool *)slot;
    return field->kind == GP_FIELD_REAL ? *(const double *)slot : *(const int *)slot;
}

bool gp_field_is_written(const gp_field *field, const void *object)
{
    const void *slot = member(field, object);
    if (field->kind == GP_FIELD_TEXT || field->kind == GP_FIELD_PATH)
        return *(const char *const *)slot != NULL;
    if (field->kind == GP_FIELD_IDS)
        return ((const gp_idset *)slot)->count > 0;
    if (field->kind == GP_FIELD_TEXTS)
        return false;
    double value = gp_field_number(field, object);
    return !isnan(value) && (field->required || field->always || value != field->absent);
}

const char *gp_field_text(gp_ctx *ctx, const gp_field *field, const void *object)
{
    const void *slot = member(field, object);
    switch (field->kind) {
    case GP_FIELD_INT:
        return gp_format(ctx, "%d", *(const int *)slot);
    case GP_FIELD_REAL:
        return gp_copy(ctx, gp_real_digits(*(const double *)slot).text, 1, sizeof(gp_digits));
    case GP_FIELD_FLAG:
        return *(const bool *)slot ? "true" : "false";
    case GP_FIELD_CHOICE:
        return field->choices[*(const int *)slot];
    case GP_FIELD_IDS:
        return gp_idset_text(ctx, *(const gp_idset *)slot);
    default:
        return *(const char *const *)slot;
    }
}

enum { LONGEST_WORD = 48 };

/* Edits between two words, where swapping neighbours counts as one. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
    int cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            cost[i][j] =
                gp_min(gp_min(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = gp_min(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

void gp_suggest(gp_suggestion *suggestion, const char *candidate)
{
    int typed = (int)strnlen(suggestion->typed, LONGEST_WORD);
    int distance =
        edit_distance(suggestion->typed, typed, candidate, (int)strnlen(candidate, LONGEST_WORD));
    bool near = distance <= 1 + typed / 4 || (typed > 2 && strstr(candidate, suggestion->typed));
    /* A letter left out is likelier than a wrong one, so the longer word wins a tie. */
    if (near &&
        (!suggestion->best || distance < suggestion->distance ||
         (distance == suggestion->distance && strlen(candidate) > strlen(suggestion->best)))) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
