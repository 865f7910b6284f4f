/* `gpuplan plan` against glpsol and HiGHS on the model that it exports, each as a whole process and
 * to a gap of 0.1%. Usage: partition_solvers [CASES [SECONDS]]. A solver that is stopped at SECONDS
 * counts as having taken that long, which favours it. HIGHS names that program if it is not on
 * PATH.
 *
 * A case only times start-up, and is left out of the target, if the better solver finishes it
 * within TARGET times what glpsol takes for a model of one variable: no program that started as
 * quickly as glpsol could be TARGET times faster there. The rule does not look at gpuplan's time.
 */
#include "bench/solver/partition_cases.h"
#include "bench/support/harness.h"
#include "solver/options.h"
#include "src/format/xml/documents.h"

#include <stdlib.h>
#include <string.h>

#define QUICK_SECONDS 0.1
#define TARGET 20

typedef struct {
    double seconds, cpu_seconds;
    bool finished;
    double value; /* of its best plan; NAN if it has none */
} rival;

static const char *text_of(const char *path)
{
    gp_file file;
    bench_require(gp_file_read(bench_ctx, path, &file));
    return file.bytes;
}

static const char *number(double value)
{
    const char *text = gp_format(bench_ctx, "%s", gp_real_digits(value).text);
    bench_require(text);
    return text;
}

/* The number after the last `label` in a log. */
static double figure_after(const char *log, const char *label)
{
    double figure = NAN;
    for (const char *at = log; (at = strstr(at, label)); at++) {
        char *end;
        double read = strtod(at + strlen(label), &end);
        figure = end > at + strlen(label) && isfinite(read) ? read : figure;
    }
    return figure;
}

static bench_run time_process(const char *const *argv, const char *log)
{
    bench_run run = bench_process(argv, log, 1);
    bench_require(run.status >= 0 ||
                  gp_fail(bench_ctx, GP_SYSTEM_FAILED, "cannot run %s", argv[0]));
    return run.seconds < QUICK_SECONDS ? bench_process(argv, log, 5) : run;
}

static rival run_highs(const char *model, double seconds)
{
    const char *program = getenv("HIGHS"), *options = bench_temporary("highs.txt");
    const char *log = bench_temporary("highs.log");
    const char *settings = gp_format(bench_ctx, "mip_rel_gap = %s\nlog_file = %s\n",
                                     number(GP_DEFAULT_GAP), bench_temporary("highs.copy"));
    bench_require(settings && gp_file_write(bench_ctx, options, settings, strlen(settings)));
    bench_run run =
        time_process((const char *[]){program ? program : "highs", "--options_file", options,
                                      "--time_limit", number(seconds), model, NULL},
                     log);
    const char *said = text_of(log);
    return (rival){run.seconds, run.cpu_seconds, !strstr(said, "Time limit reached"),
                   figure_after(said, "Primal bound")};
}

static rival run_glpsol(const char *model, double seconds)
{
    const char *log = bench_temporary("glpsol.log");
    bench_run run =
        time_process((const char *[]){"glpsol", "--lp", model, "--mipgap", number(GP_DEFAULT_GAP),
                                      "--tmlim", number(ceil(seconds)), NULL},
                     log);
    const char *said = text_of(log);
    return (rival){run.seconds, run.cpu_seconds, !strstr(said, "TIME LIMIT EXCEEDED"),
                   figure_after(said, "mip =")};
}

static double start_up_seconds(void)
{
    const char *model = bench_temporary("trivial.lp");
    const char *text = "Maximize\n x\nSubject To\n x <= 1\nGeneral\n x\nEnd\n";
    bench_require(gp_file_write(bench_ctx, model, text, strlen(text)));
    return run_glpsol(model, 1).seconds;
}

typedef struct {
    int cases, unproven, disagreements, stopped, counted;
    double log_ratios, counted_log_ratios, counted_cpu_log_ratios, peak_mib;
} tally;

/* Tangents let the model overrate a plan by up to a tenth of the gap. */
static bool disagrees(rival other, const gp_plan *plan)
{
    return other.value > plan->bound * (1 + GP_DEFAULT_GAP / 10 + 1e-6) ||
           (other.finished && !(other.value * (1 + 1.01 * GP_DEFAULT_GAP) >= plan->value));
}

static void run_case(bench_case chosen, double seconds, double start_up, tally *total)
{
    GP_SCRATCH(scratch, bench_ctx->error);
    const char *workload = bench_case_write(bench_case_workload(&scratch, chosen));
    const char *model = bench_temporary("model.lp"), *output = bench_temporary("plan.xml");
    bench_run first = bench_process((const char *[]){bench_gpuplan(), "plan", workload,
                                                     "--write-lp", model, "-o", output, NULL},
                                    NULL, 1);
    bench_require(first.status == 0 ||
                  gp_fail(bench_ctx, GP_CHECK_FAILED, "case %d has no plan", chosen.seed));
    const gp_plan *plan = gp_plan_load(&scratch, output);
    bench_require(plan);
    /* Like the others, it prints its answer and writes no file. */
    bench_run ours = time_process((const char *[]){bench_gpuplan(), "plan", workload, NULL}, NULL);
    rival highs = run_highs(model, seconds),
          glpsol = run_glpsol(model, fmin(highs.seconds, seconds));
    double best = fmin(highs.seconds, glpsol.finished ? glpsol.seconds : seconds);
    double ratio = best / ours.seconds;
    bool counts = best > TARGET * start_up;
    printf("%s %8.2f %9.1f%c %9.1f%c %7.1f %6.3f%%%s\n", bench_case_text(chosen),
           1e3 * ours.seconds, 1e3 * highs.seconds, highs.finished ? ' ' : '+',
           1e3 * glpsol.seconds, glpsol.finished ? ' ' : '+', ratio, 100 * gp_plan_proven_gap(plan),
           counts ? "" : "  start-up");
    fflush(stdout);
    total->cases++;
    total->unproven += plan->status != GP_OPTIMAL;
    total->disagreements += disagrees(highs, plan) || disagrees(glpsol, plan);
    total->stopped += !highs.finished && !glpsol.finished;
    total->log_ratios += log(ratio);
    total->peak_mib = fmax(total->peak_mib, ours.peak_mib);
    if (!counts)
        return;
    total->counted++;
    total->counted_log_ratios += log(ratio);
    total->counted_cpu_log_ratios +=
        log(fmin(highs.cpu_seconds, glpsol.finished ? glpsol.cpu_seconds : INFINITY) /
            ours.cpu_seconds);
}

int main(int argc, char **argv)
{
    int cases = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 35;
    double seconds = argc > 2 ? strtod(argv[2], NULL) : 5;
    double start_up = start_up_seconds();
    tally total = {0};
    printf("%-56s %8s %10s %10s %7s %7s\n", "case (milliseconds; + was stopped)", "gpuplan",
           "HiGHS", "glpsol", "ratio", "gap");
    for (int i = 0; i < cases; i++)
        run_case(bench_case_number(i), seconds, start_up, &total);
    printf("Both solvers were stopped in %d of %d cases.\n", total.stopped, total.cases);
    printf(
        "glpsol starts in %.2f ms, so %d cases only time start-up. With them: %.1f times faster.\n",
        1e3 * start_up, total.cases - total.counted, exp(total.log_ratios / total.cases));
    printf("Without them, by CPU time, which a busy machine disturbs less: %.1f times faster.\n",
           exp(total.counted_cpu_log_ratios / total.counted));
    bench_at_least("times faster than the better solver, geometric mean",
                   exp(total.counted_log_ratios / total.counted), TARGET);
    bench_at_most("cases not proven to 0.1%", total.unproven, 0);
    bench_at_most("cases where a solver contradicts the plan or its bound", total.disagreements, 0);
    bench_at_most("peak memory, MiB", total.peak_mib, 64);
    return bench_finish();
}
