/* Which of a table's columns holds each quantity. A heading that speaks of one is read or refused.
 */
#ifndef GP_TABLE_COLUMNS_H
#define GP_TABLE_COLUMNS_H

#include "src/format/io/field.h"
#include "src/format/table/table.h"

/* Fills in table->headings, with every column unread, and takes out a row of units. The calls below
 * need them. */
bool gp_table_read_headings(gp_ctx *ctx, gp_table *table);

/* The column that is read as the quantity, or -1. */
int gp_table_quantity(const gp_table *table, gp_quantity quantity);

/* Unless a column is read as the quantity already, chooses one from those that speak of it; there
 * may be none. It fails if they are doubtful, lack a unit, or differ in more than their statistic.
 * `dashes` go before the columns= that the message advises, and are NULL if there is no such
 * option.
 */
bool gp_table_choose(gp_ctx *ctx, gp_table *table, gp_quantity quantity, const char *dashes);
/* The same, where doubtful headings are left unread since another column serves in their place. */
bool gp_table_choose_if_plain(gp_ctx *ctx, gp_table *table, gp_quantity quantity,
                              const char *dashes);

/* Reads a column as `meaning`. A unit in its own heading wins over that of `meaning`. */
bool gp_table_assign(gp_ctx *ctx, gp_table *table, int column, gp_heading meaning,
                     const char *dashes);

/* Makes candidates for the latency of columns such as "time": of all, or of those that vary and are
 * too short to be the length of a run. Only one in a unit below a second is beyond doubt. */
void gp_times_as_latencies(gp_table *table, bool all);

/* Notes the columns that were read under other names than gpuplan's, and those left unread. */
bool gp_note_columns(gp_ctx *ctx, gp_texts *notes, const gp_table *table);

#endif
