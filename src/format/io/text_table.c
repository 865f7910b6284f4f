#include "src/format/io/text_table.h"

#include "models/core/number.h"
#include "src/format/io/glyph.h"

#include <stdarg.h>
#include <stdlib.h>

gp_text_table gp_text_open(gp_ctx *ctx, const char *const *headings)
{
    gp_text_table table = {.ctx = ctx, .headings = headings};
    for (; headings[table.columns]; table.columns++)
        gp_text_cell(&table, "%s", headings[table.columns] + (*headings[table.columns] == '>'));
    return table;
}

void gp_blank_controls(char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ')
            *text = ' ';
}

void gp_text_cell(gp_text_table *table, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    const char **cell = gp_defer(table->ctx, free, length < 0 ? NULL : text)
                            ? GP_APPEND(table->ctx, table->cells, table->cell_count)
                            : NULL;
    if (!cell) {
        table->failed = true;
        return;
    }
    gp_blank_controls(text);
    *cell = text;
}

void gp_text_figure(gp_text_table *table, double value)
{
    if (isnan(value))
        gp_text_cell(table, "%s", "");
    else
        gp_text_cell(table, fabs(value) >= 9999.5 && fabs(value) < 1e9 ? "%.0f" : "%.4g", value);
}

static int display_width(const char *text)
{
    int width = 0;
    for (gp_glyph glyph; *text; text += glyph.bytes) {
        glyph = gp_glyph_at(text);
        width += glyph.width;
    }
    return width;
}

int *gp_text_widths(const gp_text_table *table)
{
    int *widths = table->failed ? NULL : GP_NEW(table->ctx, int, table->columns);

    /* The headings come last, and count only where a cell has text. */
    for (int i = table->cell_count - 1; widths && i >= 0; i--) {
        int *width = &widths[i % table->columns];
        if (i >= table->columns || *width)
            *width = gp_max(*width, display_width(table->cells[i]));
    }
    return widths;
}

bool gp_text_print(const gp_text_table *table, FILE *stream)
{
    const int *widths = gp_text_widths(table);
    if (!widths)
        return false;
    int owed = 0; /* spaces are printed only once text follows them */
    for (int i = 0; i < table->cell_count; i++) {
        int column = i % table->columns;
        if (widths[column]) {
            int padding = widths[column] - display_width(table->cells[i]);
            bool to_right = *table->headings[column] == '>';
            owed += to_right ? padding : 0;
            if (*table->cells[i]) {
                fprintf(stream, "%*s%s", owed, "", table->cells[i]);
                owed = 0;
            }
            owed += 2 + (to_right ? 0 : padding);
        }
        if (column == table->columns - 1) {
            fputc('\n', stream);
            owed = 0;
        }
    }
    return true;
}
