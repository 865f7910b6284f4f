#include "src/cli/command.h"
#include "src/format/file.h"
#include "src/format/json.h"
#include "src/runtime/compile.h"

#include <string.h>

typedef struct {
    const char *output, *kernel, *architecture;
    gp_texts includes, defines;
} pin_options;

static const gp_field options[] = {
    GP_FIELD(pin_options, output, "output", PATH, .letter = 'o',
             .help = "Write a file instead of standard output"),
    GP_FIELD(pin_options, kernel, "kernel", TEXT, .placeholder = "NAME",
             .help = "Pin only this kernel, and leave out the others"),
    GP_FIELD(pin_options, architecture, "arch", TEXT, .placeholder = "sm_NN",
             .help = "The oldest GPU that source is compiled for (" GP_USUAL_ARCHITECTURE ")"),
    GP_FIELD(pin_options, includes, "include", TEXTS, .letter = 'I', .placeholder = "FOLDER",
             .help = "Passed to the compiler"),
    GP_FIELD(pin_options, defines, "define", TEXTS, .letter = 'D', .placeholder = "NAME[=VALUE]",
             .help = "Passed to the compiler"),
    {0}};

static const char *with_flags(gp_ctx *ctx, const char *lines, char letter, gp_texts values)
{
    for (int i = 0; lines && i < values.count; i++)
        lines = gp_format(ctx, "%s-%c%s\n", lines, letter, values.items[i]);
    return lines;
}

static json_t *pinned_json(const gp_pinned *pinned, const char *output)
{
    json_t *kernels = json_array();
    for (int i = 0; kernels && i < pinned->kernel_count; i++) {
        const gp_pinned_kernel *kernel = &pinned->kernels[i];
        if (json_array_append_new(kernels, json_pack("{ss si sb sb}", "name", kernel->name,
                                                     "parameters", kernel->parameter_count,
                                                     "guards_barriers", kernel->drains,
                                                     "guards_collectives", kernel->gathers))) {
            json_decref(kernels);
            return NULL;
        }
    }
    return json_pack("{so ss}", "kernels", kernels, output ? "output" : "ptx",
                     output ? output : pinned->text);
}

static bool run(gp_invocation *call, const void *values)
{
    const pin_options *chosen = values;
    gp_ctx *ctx = call->ctx;
    const char *output = chosen->output && strcmp(chosen->output, "-") != 0 ? chosen->output : NULL;
    const char *flags =
        with_flags(ctx, with_flags(ctx, "", 'I', chosen->includes), 'D', chosen->defines);
    gp_source_file source = {call->operands[0], flags, chosen->architecture};
    gp_pin_request request;
    gp_pinned pinned;
    if (chosen->architecture && !gp_is_cuda_source(source.path))
        return gp_fail(ctx, GP_BAD_INPUT, "--arch is for source; %s has its own .target",
                       source.path);
    if (!flags || !gp_file_check_writable(ctx, output) || !gp_source_ptx(ctx, &source, &request))
        return false;
    request.kernel = chosen->kernel;
    if (!gp_ptx_pin(ctx, &request, &pinned))
        return false;
    if ((output || !call->json) &&
        !gp_file_write(ctx, output ? output : "-", pinned.text, pinned.size))
        return false;
    if (call->json)
        return gp_json_print(ctx, stdout, pinned_json(&pinned, output));
    for (int i = 0; output && i < pinned.kernel_count; i++) {
        const gp_pinned_kernel *kernel = &pinned.kernels[i];
        printf("pinned %s%s%s\n", kernel->name, kernel->drains ? ", barriers guarded" : "",
               kernel->gathers ? ", warp collectives guarded" : "");
    }
    return true;
}

const gp_command gp_command_pin = {.name = "pin",
                                   .usage = "FILE",
                                   .summary = "Make the kernels of a .cu or .ptx file pinnable",
                                   .example = "gpuplan pin kernels.cu -I include -o pinned.ptx",
                                   .options = options,
                                   .options_size = sizeof(pin_options),
                                   .least_operands = 1,
                                   .most_operands = 1,
                                   .run = run};
