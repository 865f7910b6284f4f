/* Telling repeats of one experiment from rows of different ones. */
#ifndef GP_FORMAT_EXPERIMENTS_H
#define GP_FORMAT_EXPERIMENTS_H

#include "models/core/profile.h"
#include "src/format/table.h"

/* Fails, naming the column, if the rows are plainly not all of one experiment. `points` holds each
 * row's finished point. `dashes` go before the model= or where= that the message advises. */
bool gp_check_one_experiment(gp_ctx *ctx, const gp_table *table, const gp_point *points,
                             const char *dashes);

/* The same failure, if a column that says what ran, such as model or seq_len, holds several values.
 */
bool gp_check_one_subject(gp_ctx *ctx, const gp_table *table, const char *dashes);
/* And if the table has this column, and it does. */
bool gp_require_one_value(gp_ctx *ctx, const gp_table *table, const char *name, const char *dashes);

/* Whether a column of this name only tells repeats apart, as "trial", "run_no" and "Run #" do. */
bool gp_names_repeats(const char *name);

/* A column's first few distinct values, for a message. */
const char *gp_column_values(gp_ctx *ctx, const gp_table *table, int column);

#endif
