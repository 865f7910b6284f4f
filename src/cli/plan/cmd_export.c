#include "src/cli/command.h"
#include "src/format/export/export.h"
#include "src/format/io/json.h"
#include "src/format/io/notes.h"
#include "src/format/xml/documents.h"

typedef struct {
    gp_export_options export;
    const char *output;
} export_options;

static const gp_field options[] = {
    GP_FIELD(export_options, export.target, "to", CHOICE, .help = "The format",
             .choices = gp_export_target_names, .required = true, .placeholder = "FORMAT"),
    GP_FIELD(export_options, output, "output", PATH, .letter = 'o',
             .help = "Write a file instead of standard output"),
    GP_FIELD(export_options, export.name, "name", TEXT, .placeholder = "NAME",
             .help = "The mig-parted config, or the prefix of Kubernetes names (gpuplan)"),
    GP_FIELD(export_options, export.gpus_per_node, "gpus-per-node", INT, .min = 1, .max = 1024,
             .help = "Deal the plan's GPUs into nodes of this many (all in one)"),
    GP_FIELD(export_options, export.nodes, "nodes", TEXT, .placeholder = "A,B",
             .help = "The nodes' names, which keep each job on its node"),
    GP_FIELD(export_options, export.node, "node", TEXT, .placeholder = "NODE",
             .help = "The name or number of the node that a script is for"),
    GP_FIELD(export_options, export.image, "image", TEXT, .placeholder = "IMAGE",
             .help = "The containers' image, where {job} stands for the job"),
    GP_FIELD(export_options, export.prefill, "prefill", TEXT, .placeholder = "JOB",
             .help = "For SGLang, the job that is prefill"),
    GP_FIELD(export_options, export.decode, "decode", TEXT, .placeholder = "JOB",
             .help = "For SGLang, the job that is decode"),
    {0}};

static bool run(gp_invocation *call, const void *values)
{
    const export_options *chosen = values;
    gp_ctx *ctx = call->ctx;
    const gp_plan **plans = GP_NEW(ctx, const gp_plan *, call->operand_count);
    if (!plans)
        return false;
    for (int i = 0; i < call->operand_count; i++)
        if (!(plans[i] = gp_plan_load(ctx, call->operands[i])))
            return false;
    gp_exported exported;
    if (!gp_export(ctx, plans, call->operand_count, &chosen->export, &exported))
        return call->operand_count == 1 && gp_fail_in(ctx, call->operands[0], 0);
    gp_notes_print(exported.notes, stderr);

    bool wrapped = call->json && (chosen->output || chosen->export.target != GP_TO_JSON);
    if ((chosen->output || !wrapped) && !gp_file_write(ctx, chosen->output ? chosen->output : "-",
                                                       exported.file.bytes, exported.file.size))
        return false;
    return !wrapped ||
           gp_json_print(ctx, stdout,
                         json_pack("{ss ss so}", "to",
                                   gp_export_target_names[chosen->export.target], "text",
                                   exported.file.bytes, "notes", gp_notes_json(exported.notes)));
}

const gp_command gp_command_export = {
    .name = "export",
    .usage = "PLAN... --to FORMAT",
    .summary = "Print a plan for MPS, MIG, Slurm, Kubernetes or another tool",
    .example = "gpuplan export plan.xml --to slurm > submit.sh",
    .options = options,
    .options_size = sizeof(export_options),
    .least_operands = 1,
    .most_operands = 64,
    .run = run};
