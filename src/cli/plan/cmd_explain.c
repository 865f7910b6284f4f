#include "models/check/check.h"
#include "src/cli/plan/analysis.h"
#include "src/format/load.h"
#include "src/format/xml/documents.h"

#include <string.h>

typedef struct {
    const char *output;
    gp_explain_request request;
} explain_options;

static const gp_field options[] = {
    GP_FIELD(explain_options, output, "output", PATH,
             .help = "Also write it to an .html or .txt file", .letter = 'o'),
    GP_FIELD(explain_options, request.only, "job", TEXT,
             .help = "Explain only this job or pipeline", .placeholder = "NAME"),
    GP_FIELD(explain_options, request.solve.solver, "solver", CHOICE, .help = "How to plan again",
             .choices = gp_solver_names),
    GP_FIELD(explain_options, request.solve.gap, "gap", REAL,
             .help = "How near the best those plans must be", .max = 1, .absent = GP_DEFAULT_GAP,
             .placeholder = "G"),
    GP_FIELD(explain_options, request.seconds, "time-limit", REAL, .help = "For each plan",
             .positive = true, .placeholder = "S"),
    {0}};

static bool check_stored(gp_ctx *ctx, const char *path, const gp_model *model, const gp_plan *plan)
{
    gp_findings findings = {0};
    return gp_check_plan(ctx, model, plan, &findings) &&
           (!findings.count || gp_fail(ctx, GP_CHECK_FAILED, "%s:%d: %s", path,
                                       findings.items->line, findings.items->text));
}

static bool run(gp_invocation *call, const void *values)
{
    const explain_options *chosen = values;
    gp_ctx *ctx = call->ctx;
    const char *path = call->operands[0];
    gp_file file;
    const char *root = gp_file_read(ctx, path, &file) ? gp_xml_root_name(ctx, &file) : NULL;
    if (!root)
        return false;
    bool stored = strcmp(root, "plan") == 0;
    gp_plan *plan = stored ? gp_plan_load(ctx, path) : NULL;
    if (stored && !plan)
        return false;
    const gp_workload *workload =
        stored ? gp_plan_workload(ctx, plan) : gp_workload_read(ctx, &file);
    if (!workload || !gp_file_check_writable(ctx, chosen->output))
        return false;
    const gp_model *model = gp_model_new(ctx, workload);
    gp_explanation explanation;
    gp_explain_request request = chosen->request;
    request.solve.stop = gp_catch_interrupt();
    return model && (!stored || check_stored(ctx, path, model, plan)) &&
           gp_explain(ctx, model, plan, &request, &explanation) &&
           gp_present(call, chosen->output, gp_report_explanation, &gp_explanation_element,
                      &explanation);
}

const gp_command gp_command_explain = {
    .name = "explain",
    .usage = "PLAN|WORKLOAD",
    .summary = "Say why each job has what it has, and what its limits cost",
    .example = "gpuplan explain plan.xml",
    .options = options,
    .options_size = sizeof(explain_options),
    .least_operands = 1,
    .most_operands = 1,
    .run = run};
