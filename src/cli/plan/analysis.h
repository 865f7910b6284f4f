/* What the commands that draw dies or plan again and again have in common. */
#ifndef GP_CLI_PLAN_ANALYSIS_H
#define GP_CLI_PLAN_ANALYSIS_H

#include "src/cli/command.h"
#include "src/format/report/analysis_report.h"

extern const char *const gp_die_clocking_names[];

/* clang-format off */
#define GP_VARIATION_OPTIONS(type) \
    GP_FIELD(type, variation.seed, "seed", INT, .help = "Picks the die", .max = 1e9, .absent = 1), \
    GP_FIELD(type, variation.clocking, "clocking", CHOICE, .help = "Which SMs share a clock, and can be set", .choices = gp_die_clocking_names, .absent = GP_CLOCK_PER_SM), \
    GP_FIELD(type, variation.correlated, "correlated", REAL, .help = "The part of the variance that neighbours share", .max = 1, .absent = GP_DEFAULT_CORRELATED), \
    GP_FIELD(type, variation.range, "range", REAL, .help = "Where that ends, in die widths", .min = 0.02, .max = 10, .absent = GP_DEFAULT_RANGE)
/* clang-format on */

/* Writes the report to `path` unless that is NULL, then prints it or its JSON. */
bool gp_present(gp_invocation *call, const char *path, gp_reporter *report,
                const gp_element *element, const void *subject);
/* The same, after writing `rows` to `csv` unless that is NULL. Rows on standard output take the
 * place of what is printed. */
bool gp_present_with_rows(gp_invocation *call, const char *path, const char *csv,
                          gp_reporter *report, const gp_element *element, const gp_child *rows,
                          const void *subject);

#endif
