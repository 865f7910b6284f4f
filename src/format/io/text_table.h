/* Aligned columns for a terminal. */
#ifndef GP_FORMAT_IO_TEXT_TABLE_H
#define GP_FORMAT_IO_TEXT_TABLE_H

#include "models/core/context.h"

#include <stdio.h>

/* A failed allocation is remembered and reported by gp_text_print, so cells need no checks. */
typedef struct {
    gp_ctx *ctx;
    int columns;
    const char *const *headings;
    const char **cells;
    int cell_count;
    bool failed;
} gp_text_table;

/* Headings end with NULL. One that starts with '>' aligns its column to the right. */
gp_text_table gp_text_open(gp_ctx *ctx, const char *const *headings);
/* Cells fill the rows from left to right. */
void gp_text_cell(gp_text_table *table, const char *format, ...) GP_PRINTF(2, 3);
/* Four significant digits, or a blank for NAN. */
void gp_text_figure(gp_text_table *table, double value);
/* Each column's width, which is 0 if it is blank throughout. */
int *gp_text_widths(const gp_text_table *table);
/* Turns control characters into spaces, so that a name cannot move a terminal's cursor. */
void gp_blank_controls(char *text);
/* Columns that are blank throughout are left out. */
bool gp_text_print(const gp_text_table *table, FILE *stream);

#endif
