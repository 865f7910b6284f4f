/* Delimited tables as people save them: any of comma, semicolon or tab, a byte-order mark, titles
 * above the header, padded cells, empty rows and decimal commas. */
#ifndef GP_FORMAT_TABLE_TABLE_H
#define GP_FORMAT_TABLE_TABLE_H

#include "src/format/io/decimal.h"
#include "src/format/io/file.h"
#include "src/format/table/heading.h"

typedef struct {
    const char **cells; /* trimmed */
    int count;
    int line;
} gp_row;

typedef struct {
    const char *path;
    gp_row header;
    gp_row *rows;
    int row_count;
    char delimiter;
    gp_decimal_marks marks;
    gp_heading *headings; /* one for each column, or NULL; see table/columns.h */
} gp_table;

/* The header is the row near the top that holds the most of `known_columns` (ended by NULL)
 * and of headings that name a quantity. */
bool gp_table_read(gp_ctx *ctx, const gp_file *file, const char *const *known_columns,
                   gp_table *table);
/* A row with more cells than the header is an error above; this reader allows it. */
bool gp_table_read_ragged(gp_ctx *ctx, const gp_file *file, const char *const *known_columns,
                          gp_table *table);
/* Replaces the table's rows by those of a later piece of its file. */
bool gp_table_read_more(gp_ctx *ctx, const gp_file *piece, int lines_before,
                        const char *const *known_columns, gp_table *table);

/* Whether it holds units alone, as a row under the header may. */
bool gp_row_is_units(const gp_row *row);

/* The column's position, or -1. */
int gp_table_column(const gp_table *table, const char *name);
bool gp_table_require(gp_ctx *ctx, const gp_table *table, const char *name, int *column);
/* "" for column -1, and past the end of a short row. */
const char *gp_table_cell(const gp_table *table, int row, int column);
/* NAN for a blank. Anything else that is not a finite number is bad input. A column that is read as
 * a quantity comes in gpuplan's own unit for it; its cells may carry a unit, or say N/A. */
bool gp_table_number(gp_ctx *ctx, const gp_table *table, int row, int column, double *value);
/* NAN for anything but a number. */
double gp_table_figure(const gp_table *table, int row, int column);
/* Puts the file, line and column before the recorded error, and returns false. */
bool gp_table_blame(gp_ctx *ctx, const gp_table *table, int row, int column);

/* A column's first few distinct values, for a message. */
const char *gp_column_values(gp_ctx *ctx, const gp_table *table, int column);

/* Writes one comma-separated row. Text that a spreadsheet would run as a formula stays text. */
void gp_table_print_row(FILE *stream, const char *const *cells, int count);

#endif
