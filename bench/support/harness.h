/* What every benchmark needs: timing a whole process, and holding a figure against its target. */
#ifndef GP_BENCH_SUPPORT_HARNESS_H
#define GP_BENCH_SUPPORT_HARNESS_H

#include "models/core/context.h"

/* Closed by bench_finish. */
extern gp_ctx *const bench_ctx;

/* Ends the benchmark with the context's error. */
_Noreturn void bench_fail(void);
static inline void bench_require(bool succeeded)
{
    if (!succeeded)
        bench_fail();
}

/* A path in a temporary folder that is removed at exit. */
const char *bench_temporary(const char *name);
/* A path under GPUPLAN_TEST_DATA; when that is unset, reports a skip and exits with 77. */
const char *bench_data(const char *relative);
/* A path in the build that this benchmark is part of. */
const char *bench_built(const char *relative);
const char *bench_gpuplan(void);

typedef struct {
    int status; /* -1 if the program could not start, or was killed */
    double seconds, cpu_seconds, peak_mib;
} bench_run;

/* Runs a program `repeats` times and gives the median times. `output` takes what it prints, and
 * may be NULL. */
bench_run bench_process(const char *const *argv, const char *output, int repeats);

/* The same for gpuplan, with its arguments as a shell would take them. It must succeed. */
bench_run bench_command(const char *words, int repeats);

/* Print a figure beside its target, and remember a miss. */
void bench_at_least(const char *what, double figure, double target);
void bench_at_most(const char *what, double figure, double target);
/* The exit status: 1 if a target was missed. */
int bench_finish(void);

#endif
