/* Telling repeats of one experiment from rows of different ones.
 *
 * Rows of one setting are repeats if they agree within 15%, or if no label tells them apart and
 * most of them lie within 25% of their median. A label is an unread column of words or recurring
 * values that does not number, date or place the runs. */
#ifndef GP_TABLE_EXPERIMENTS_H
#define GP_TABLE_EXPERIMENTS_H

#include "models/core/profile.h"
#include "src/format/table/table.h"

/* Fails, naming the column, unless the rows are of one experiment. `points` holds each row's
 * finished point. `dashes` go before the model= or where= that the message advises. */
bool gp_check_one_experiment(gp_ctx *ctx, const gp_table *table, const gp_point *points,
                             const char *dashes);
/* For rows that are levels of load, whose figures must differ: no label may. */
bool gp_check_one_sweep(gp_ctx *ctx, const gp_table *table, const gp_point *points,
                        const char *dashes);
/* The same failure, if the column holds several values. It may be -1. */
bool gp_require_one_value(gp_ctx *ctx, const gp_table *table, int column, const char *dashes);

/* The column that model= picks by, or -1. */
int gp_model_column(const gp_table *table);

#endif
