#include "solver/solve.h"
#include "src/cli/plan/analysis.h"
#include "src/format/load.h"

typedef struct {
    const char *output, *csv;
    gp_tradeoff sweep;
    gp_solve_options solve;
    double time_limit_s;
} sweep_options;

#define OPTION(...) GP_FIELD(sweep_options, __VA_ARGS__)
static const gp_field options[] = {
    OPTION(sweep.limit, "limit", CHOICE, .help = "What to vary", .choices = gp_swept_limit_names),
    OPTION(sweep.job, "job", TEXT, .help = "The job or pipeline whose limit it is",
           .placeholder = "NAME"),
    OPTION(sweep.device, "device", TEXT, .help = "The type of GPU whose limit it is",
           .placeholder = "NAME"),
    OPTION(sweep.from, "from", REAL, .help = "The first value", .positive = true),
    OPTION(sweep.to, "to", REAL, .help = "The last value", .positive = true),
    OPTION(sweep.point_count, "points", INT, .help = "How many values", .min = 2,
           .max = GP_MAX_SWEEP_POINTS, .absent = 10),
    OPTION(output, "output", PATH, .help = "Draw the curve into an .svg or .html file",
           .letter = 'o'),
    OPTION(csv, "csv", PATH, .help = "Write a row for each value"),
    OPTION(solve.solver, "solver", CHOICE, .help = "How to search", .choices = gp_solver_names),
    OPTION(solve.gap, "gap", REAL, .help = "How near the best each plan must be", .max = 1,
           .absent = GP_DEFAULT_GAP, .placeholder = "G"),
    OPTION(time_limit_s, "time-limit", REAL, .help = "For each plan", .positive = true,
           .placeholder = "S"),
    {0}};

static bool run(gp_invocation *call, const void *values)
{
    sweep_options chosen = *(const sweep_options *)values;
    gp_ctx *ctx = call->ctx;
    const gp_workload *workload = gp_workload_load(ctx, call->operands[0]);
    const char *const outputs[] = {chosen.output, chosen.csv};
    if (!workload || !gp_file_check_outputs(ctx, outputs, GP_LENGTH(outputs)))
        return false;
    chosen.solve.stop = gp_catch_interrupt();
    if (!gp_sweep_limit(ctx, workload, chosen.solve, chosen.time_limit_s, &chosen.sweep))
        return gp_fail_in(ctx, call->operands[0], 0);
    return gp_present_with_rows(call, chosen.output, chosen.csv, gp_report_sweep,
                                &gp_tradeoff_element, gp_tradeoff_element.children, &chosen.sweep);
}

const gp_command gp_command_sweep = {
    .name = "sweep",
    .usage = "WORKLOAD [--job NAME] [--limit LIMIT] [--from X --to Y]",
    .summary = "Plan for a range of one limit, and show the trade-off",
    .example = "gpuplan sweep workload.xml --job detect --limit min-share -o curve.svg",
    .options = options,
    .options_size = sizeof(sweep_options),
    .least_operands = 1,
    .most_operands = 1,
    .run = run};
