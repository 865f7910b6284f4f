/* Running HiGHS: `highs` on PATH, or the program that HIGHS names. */
#ifndef GP_BENCH_SOLVER_HIGHS_H
#define GP_BENCH_SOLVER_HIGHS_H

#include "bench/support/harness.h"

/* `options` are the lines of an options file. A figure that it does not report is NAN. */
bench_run bench_highs(const char *milp, const char *options, double *value, double *bound);

#endif
