#include "src/cli/watching.h"

#include "src/format/file.h"

#include <string.h>

static bool check_not_program(gp_ctx *ctx, const char *output, const gp_program *program)
{
    return gp_check_not_input(ctx, output, program->source) &&
           gp_check_not_input(ctx, output, program->graph);
}

bool gp_check_run_output(gp_ctx *ctx, const char *output, const char *plan_path,
                         const gp_workload *workload, const char *replaceable)
{
    if (!output)
        return true;
    for (const gp_job *job = workload->jobs; job < workload->jobs + workload->job_count; job++) {
        if (!gp_check_not_input(ctx, output, job->load) ||
            !check_not_program(ctx, output, &job->program))
            return false;
        for (int type = 0; type < workload->type_count; type++)
            if (job->profiles[type] &&
                !check_not_program(ctx, output, &job->profiles[type]->program))
                return false;
    }
    for (int i = 0; i < workload->input_count; i++)
        if (strcmp(workload->inputs[i].role, replaceable) != 0 &&
            !gp_check_not_input(ctx, output, workload->inputs[i].path))
            return false;
    return gp_check_not_input(ctx, output, plan_path) && gp_file_check_writable(ctx, output);
}

bool gp_check_watch_outputs(gp_ctx *ctx, const char *plan_path, const gp_workload *workload,
                            const gp_watch_options *watch)
{
    const char *const outputs[] = {watch->timeline, watch->metrics};
    for (int i = 0; i < GP_LENGTH(outputs); i++) {
        if (outputs[i] && strcmp(outputs[i], "-") == 0)
            return gp_fail(ctx, GP_BAD_INPUT, "--timeline and --metrics each need a file");
        if (!gp_check_run_output(ctx, outputs[i], plan_path, workload, ""))
            return false;
    }
    return gp_check_distinct_outputs(ctx, watch->timeline, watch->metrics);
}
