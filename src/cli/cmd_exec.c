#include "src/cli/command.h"
#include "src/executor/process.h"
#include "src/format/documents.h"
#include "src/format/json.h"

typedef struct {
    int replica;
    gp_backend_choice backend;
} exec_options;

static const gp_field options[] = {
    GP_FIELD(exec_options, replica, "replica", INT,
             .help = "Which of the job's partitions, from 0"),
    GP_FIELD(exec_options, backend.kind, "backend", CHOICE, .help = "Where it runs",
             .choices = gp_backend_names),
    GP_FIELD(exec_options, backend.gpu, "gpu", INT,
             .help = "Which of the visible GPUs, in place of the plan's index", .absent = -1),
    {0}};

static bool print_confinement(gp_invocation *call, const gp_confinement *confinement)
{
    const gp_environment *environment = &confinement->environment;
    const char *cores = gp_idset_text(call->ctx, confinement->cores);
    json_t *variables = json_object();
    bool whole = cores != NULL;
    for (int i = 0; i < environment->count && whole; i++)
        whole = json_object_set_new(variables, environment->items[i].name,
                                    json_string(environment->items[i].value)) == 0;
    json_t *result =
        json_pack("{s:o, s:s}", "environment", variables, "cores", whole ? cores : NULL);
    return gp_json_print(call->ctx, stdout, result);
}

static bool run(gp_invocation *call, const void *values)
{
    const exec_options *chosen = values;
    gp_ctx *ctx = call->ctx;
    const char *path = call->operands[0], *job = call->operands[1];
    if (!call->program && !call->json)
        return gp_fail(ctx, GP_BAD_INPUT, "name the program to start after --");
    const gp_plan *plan = gp_plan_load(ctx, path);
    const gp_plan_gpu *card;
    const gp_partition *partition;
    if (!plan)
        return false;
    if (!gp_plan_find(ctx, plan, job, chosen->replica, &card, &partition) ||
        !gp_check_room(ctx, card))
        return gp_fail_in(ctx, path, plan->line);

    gp_host *host = gp_host_open(ctx, &chosen->backend, card->index, false);
    gp_confinement confinement;
    if (!host)
        return false;
    if (!host->confine(ctx, host, card, partition, &confinement)) {
        gp_prefix_error(ctx, "job \"%s\"", job);
        return gp_fail_in(ctx, path, partition->line);
    }
    if (confinement.warning)
        fprintf(stderr, "gpuplan: job \"%s\": %s\n", job, confinement.warning);
    return call->program
               ? gp_process_foreground(ctx, call->program, &confinement, &call->exit_status)
               : print_confinement(call, &confinement);
}

const gp_command gp_command_exec = {.name = "exec",
                                    .usage = "PLAN JOB -- COMMAND...",
                                    .summary = "Start a program inside a job's partition",
                                    .example = "gpuplan exec plan.xml detect -- python serve.py",
                                    .options = options,
                                    .options_size = sizeof(exec_options),
                                    .least_operands = 2,
                                    .most_operands = 2,
                                    .takes_program = true,
                                    .run = run};
