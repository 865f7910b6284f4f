#include "src/ptx/registers.h"

#include "kernels/occupancy.h"
#include "models/core/number.h"
#include "src/format/io/file.h"
#include "src/ptx/module.h"

enum { REGISTERS_OF_WIDEST_BLOCK = 64 };

int gp_register_limit(int plain)
{
    int warps = gp_min(GP_WARPS_BY_REGISTERS(plain), GP_MOST_WARPS), limit = GP_MOST_REGISTERS;
    while (GP_WARPS_BY_REGISTERS(limit) < warps)
        limit--;
    return limit;
}

static bool has_bounds(const gp_ptx_function *kernel)
{
    GP_PTX_EACH (directive, kernel->directives)
        if (gp_ptx_is_one_of(directive, ".maxnreg .maxntid .reqntid"))
            return true;
    return false;
}

typedef struct {
    const char *text;
    gp_ptx_module module;
    const int *plain;
    int count;
} limiting;

static bool print_limited(gp_ctx *ctx, FILE *stream, const void *subject)
{
    (void)ctx;
    const limiting *work = subject;
    const char *copied = work->text;
    for (int i = 0, kernels = 0; i < work->module.function_count && kernels < work->count; i++) {
        const gp_ptx_function *kernel = &work->module.functions[i];
        if (!kernel->is_kernel)
            continue;
        int plain = work->plain[kernels++];
        if (!plain && has_bounds(kernel))
            continue;
        const gp_ptx_token *own = gp_ptx_find(kernel->directives, ".maxnreg");
        const char *place = own ? own->text : kernel->directives.end->text;
        fwrite(copied, 1, place - copied, stream);
        fprintf(stream, ".maxnreg %d\n",
                plain ? gp_register_limit(plain) : REGISTERS_OF_WIDEST_BLOCK);
        copied = own && own + 1 < kernel->directives.end ? own[1].text + own[1].length : place;
    }
    fputs(copied, stream);
    return true;
}

const char *gp_ptx_limit_registers(gp_ctx *ctx, const char *pinned, const int *plain, int count)
{
    GP_SCRATCH(scratch, ctx->error);
    limiting work = {.text = pinned, .plain = plain, .count = count};
    gp_file limited;
    return gp_ptx_parse(&scratch, pinned, strlen(pinned), &work.module) &&
                   gp_print_to_memory(ctx, print_limited, &work, &limited)
               ? limited.bytes
               : NULL;
}
