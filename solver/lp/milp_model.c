#include "solver/lp/milp_model.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define FEASIBILITY_TOLERANCE 1e-7
#define LONGEST_NAME 64

int gp_milp_row(gp_milp *milp, double low, double high)
{
    gp_milp_range *row = milp->failed ? NULL : GP_APPEND(milp->ctx, milp->rows, milp->row_count);
    if (!row) {
        milp->failed = true;
        return 0;
    }
    *row = (gp_milp_range){.low = low, .high = high};
    return milp->row_count - 1;
}

int gp_milp_column(gp_milp *milp, gp_column_kind kind, double low, double high, double objective)
{
    gp_milp_variable *column =
        milp->failed ? NULL : GP_APPEND(milp->ctx, milp->columns, milp->column_count);
    if (!column) {
        milp->failed = true;
        return 0;
    }
    *column = (gp_milp_variable){
        .range = {.low = low, .high = high},
        .kind = kind,
        .objective = objective,
        .last_entry = -1,
    };
    return milp->column_count - 1;
}

void gp_milp_add(gp_milp *milp, int row, int column, double coefficient)
{
    if (milp->failed || coefficient == 0)
        return;
    if (!isfinite(coefficient)) {
        gp_set_error(milp->ctx, GP_BAD_INPUT, "a figure is too large or too small to plan with");
        milp->failed = true;
        return;
    }
    gp_milp_entry *entry = GP_APPEND(milp->ctx, milp->entries, milp->entry_count);
    if (!entry) {
        milp->failed = true;
        return;
    }
    gp_milp_variable *variable = &milp->columns[column];
    *entry = (gp_milp_entry){row, variable->last_entry, coefficient};
    variable->last_entry = milp->entry_count - 1;
    variable->copied = false;
}

void gp_milp_set_objective(gp_milp *milp, int column, double objective)
{
    if (!milp->failed)
        milp->columns[column].objective = objective;
}

GP_PRINTF(3, 0)
static void set_name(gp_milp *milp, gp_milp_range *range, const char *format, va_list arguments)
{
    char name[LONGEST_NAME];
    vsnprintf(name, sizeof name, format, arguments);
    range->name = gp_copy(milp->ctx, name, strlen(name) + 1, 1);
    milp->failed = !range->name;
}

void gp_milp_name_row(gp_milp *milp, int row, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!milp->failed)
        set_name(milp, &milp->rows[row], format, arguments);
    va_end(arguments);
}

void gp_milp_name_column(gp_milp *milp, int column, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!milp->failed)
        set_name(milp, &milp->columns[column].range, format, arguments);
    va_end(arguments);
}

int gp_milp_row_count(const gp_milp *milp)
{
    return milp->row_count;
}

int gp_milp_column_count(const gp_milp *milp)
{
    return milp->column_count;
}

static bool within(gp_milp_range range, double value)
{
    double tolerance = FEASIBILITY_TOLERANCE * (1 + fabs(value));
    return value >= range.low - tolerance && value <= range.high + tolerance;
}

bool gp_milp_satisfied(gp_milp *milp, const double *columns)
{
    bool satisfied = true;
    for (int c = 0; c < milp->column_count; c++) {
        const gp_milp_variable *column = &milp->columns[c];
        satisfied &= within(column->range, columns[c]);
        satisfied &= column->kind == GP_CONTINUOUS || columns[c] == floor(columns[c]);
        for (int e = column->last_entry; e >= 0; e = milp->entries[e].previous)
            milp->sums[milp->entries[e].row] += milp->entries[e].coefficient * columns[c];
    }
    for (int r = 0; r < milp->row_count; r++) {
        satisfied &= within(milp->rows[r], milp->sums[r]);
        milp->sums[r] = 0;
    }
    return satisfied;
}

double gp_milp_value(const gp_milp *milp, const double *columns)
{
    double value = 0;
    for (int c = 0; c < milp->column_count; c++)
        value += milp->columns[c].objective * columns[c];
    return value;
}
