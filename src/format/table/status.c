#include "src/format/table/status.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef enum { STATUS, SUCCESS_FLAG, ERROR_TEXT } column_kind;

static const struct {
    const char *name;
    column_kind kind;
} headings[GP_STATUS_HEADINGS] = {
    {"status", STATUS},         {"status_code", STATUS},       {"http_status", STATUS},
    {"http_code", STATUS},      {"response_code", STATUS},     {"code", STATUS},
    {"outcome", STATUS},        {"success", SUCCESS_FLAG},     {"succeeded", SUCCESS_FLAG},
    {"ok", SUCCESS_FLAG},       {"error", ERROR_TEXT},         {"errors", ERROR_TEXT},
    {"error_code", ERROR_TEXT}, {"error_message", ERROR_TEXT}, {"exception", ERROR_TEXT},
    {"failed", ERROR_TEXT}};

static const char *const affirmative[] = {
    "", "ok", "success", "succeeded", "completed", "done", "pass", "passed", "true", "yes", NULL};
static const char *const negative[] = {"0", "false", "no", NULL};
static const char *const nothing[] = {"", "-", "none", "null", "nan", "n/a", NULL};
static const char *const failure_stems[] = {"fail", "error",  "crash", "timeout", "timed",
                                            "oom",  "killed", "abort", NULL};

static bool is_one_of(const char *cell, const char *const *words)
{
    while (*words && strcasecmp(cell, *words) != 0)
        words++;
    return *words;
}

static bool names_a_failure(const char *cell)
{
    const char *const *stem = failure_stems;
    while (*stem && strncasecmp(cell, *stem, strlen(*stem)) != 0)
        stem++;
    return *stem;
}

/* HTTP's codes of success, and the 0 of gRPC and of a process. */
static bool is_success_code(const char *cell)
{
    long code = strtol(cell, NULL, 10);
    return strcmp(cell, "0") == 0 || (code >= 200 && code < 400);
}

static gp_row_status status_of_cell(column_kind kind, const char *cell)
{
    /* In a table of measurements, "error" may be a deviation. */
    if (kind == ERROR_TEXT)
        return is_one_of(cell, nothing) || is_one_of(cell, negative) ? GP_ROW_SUCCEEDED
                                                                     : GP_ROW_UNCLEAR;
    if (is_one_of(cell, affirmative) ||
        (kind == STATUS ? is_success_code(cell) : strcmp(cell, "1") == 0))
        return GP_ROW_SUCCEEDED;
    return names_a_failure(cell) || is_one_of(cell, negative) ? GP_ROW_FAILED : GP_ROW_UNCLEAR;
}

gp_status_columns gp_find_status_columns(const gp_table *table)
{
    gp_status_columns found;
    for (int i = 0; i < GP_STATUS_HEADINGS; i++)
        found.columns[i] = gp_table_column(table, headings[i].name);
    return found;
}

void gp_set_aside_status(gp_table *table, const gp_status_columns *found)
{
    for (int i = 0; i < GP_STATUS_HEADINGS; i++)
        if (found->columns[i] >= 0 && table->headings[found->columns[i]].use == GP_COLUMN_UNREAD)
            table->headings[found->columns[i]].use = GP_COLUMN_SET_ASIDE;
}

gp_row_status gp_status_of_row(const gp_table *table, const gp_status_columns *found, int row)
{
    gp_row_status worst = GP_ROW_SUCCEEDED;
    for (int i = 0; i < GP_STATUS_HEADINGS; i++) {
        if (found->columns[i] < 0)
            continue;
        gp_row_status status =
            status_of_cell(headings[i].kind, gp_table_cell(table, row, found->columns[i]));
        worst = status > worst ? status : worst;
    }
    return worst;
}
