#include "src/cli/command.h"
#include "src/cli/formats.h"

static bool list_formats(const gp_invocation *call)
{
    json_t *names = json_array();
    bool whole = true;
    for (const gp_file_format *format = gp_file_formats; format->element; format++) {
        if (call->json)
            whole &= json_array_append_new(names, json_string(format->element->name)) == 0;
        else
            puts(format->element->name);
    }
    bool printed =
        !call->json ||
        gp_json_print(call->ctx, stdout, whole ? json_pack("{s:O}", "formats", names) : NULL);
    json_decref(names);
    return printed;
}

static bool print_schema(gp_ctx *ctx, FILE *stream, const void *root)
{
    (void)ctx;
    gp_xml_print_schema(stream, root);
    return true;
}

static bool run(gp_invocation *call, const void *options)
{
    (void)options;
    if (!call->operand_count)
        return list_formats(call);
    const gp_file_format *format = gp_file_format_named(call->operands[0]);
    gp_file text;
    if (!format)
        return gp_fail(call->ctx, GP_BAD_INPUT,
                       "there is no format \"%s\"; gpuplan schema lists them", call->operands[0]);
    if (!call->json)
        return print_schema(call->ctx, stdout, format->element);
    return gp_print_to_memory(call->ctx, print_schema, format->element, &text) &&
           gp_json_print(call->ctx, stdout, json_pack("{s:s}", "schema", text.bytes));
}

const gp_command gp_command_schema = {.name = "schema",
                                      .usage = "[FORMAT]",
                                      .summary =
                                          "Print a file format's XML Schema, or list the formats",
                                      .example = "gpuplan schema workload >workload.xsd",
                                      .most_operands = 1,
                                      .run = run};
