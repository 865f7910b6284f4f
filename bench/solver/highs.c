#include "bench/solver/highs.h"

#include "src/format/io/file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static double logged(const gp_file *log, const char *label)
{
    const char *found = strstr(log->bytes, label);
    return found ? strtod(found + strlen(label), NULL) : NAN;
}

bench_run bench_highs(const char *milp, const char *options, double *value, double *bound)
{
    const char *output = bench_temporary("highs.log"), *path = bench_temporary("highs.options");
    const char *program = getenv("HIGHS");
    const char *argv[] = {program ? program : "highs", "--options_file", path, milp, NULL};
    const char *text =
        gp_format(bench_ctx, "%slog_file = %s\n", options, bench_temporary("highs.copy"));
    gp_file log;
    bench_require(text && gp_file_write(bench_ctx, path, text, strlen(text)));
    bench_run run = bench_process(argv, output, 1);
    bench_require(gp_file_read(bench_ctx, output, &log) ||
                  gp_fail(bench_ctx, GP_SYSTEM_FAILED,
                          "cannot run %s; put it on PATH, or set HIGHS", argv[0]));
    *value = logged(&log, "Primal bound");
    *bound = logged(&log, "Dual bound");
    return run;
}
