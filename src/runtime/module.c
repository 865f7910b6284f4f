#include "src/runtime/module.h"

#include "src/backend/cuda/code.h"
#include "src/ptx/names.h"

#include <string.h>

const gp_rt_module *gp_rt_module_for(gp_ctx *ctx, gp_cuda_machine *machine, const char *ptx,
                                     gp_rt_module **list)
{
    for (const gp_rt_module *known = *list; known; known = known->next)
        if (strcmp(known->ptx, ptx) == 0)
            return known;
    gp_rt_module *module = GP_NEW(ctx, gp_rt_module, 1);
    if (!module || !(module->ptx = gp_copy(ctx, ptx, strlen(ptx) + 1, 1)) ||
        !(module->handle = gp_cuda_module(ctx, machine, ptx, 0)))
        return NULL;
    module->machine = machine;
    module->next = *list;
    return *list = module;
}

static bool check_pinned(gp_ctx *ctx, const char *ptx)
{
    if (!strstr(ptx, "gpuplan_admission"))
        return gp_fail(ctx, GP_BAD_INPUT, "its kernels are not pinned; run it through gpuplan pin");
    /* The protocol's code is part of the PTX, and must agree with the host about the queue. */
    return strstr(ptx, "gpuplan_next_ticket") ||
           gp_fail(ctx, GP_BAD_INPUT,
                   "an older gpuplan pinned it; run gpuplan pin on its source again");
}

const char *gp_rt_find_entry(gp_ctx *ctx, const char *ptx, const char *name)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_ptx_module module;
    if (!check_pinned(ctx, ptx) || !gp_ptx_parse(&scratch, ptx, strlen(ptx), &module))
        return NULL;
    bool *chosen = GP_NEW(&scratch, bool, module.function_count);
    if (!chosen || !gp_ptx_choose_kernels(&scratch, &module, name, chosen))
        return NULL;
    const char *entry = NULL;
    for (int i = 0; i < module.function_count; i++) {
        const gp_ptx_token *found = module.functions[i].name;
        if (chosen[i] && entry) {
            gp_set_error(ctx, GP_BAD_INPUT,
                         "%s names several kernels, such as %s and %.*s; give one of those", name,
                         entry, (int)found->length, found->text);
            return NULL;
        }
        if (chosen[i] && !(entry = gp_format(ctx, "%.*s", (int)found->length, found->text)))
            return NULL;
    }
    return entry;
}

bool gp_rt_find_variable(gp_ctx *ctx, const gp_rt_module *module, const char *name, void **address,
                         size_t *bytes)
{
    GP_SCRATCH(scratch, ctx->error);
    gp_ptx_module parsed;
    const char *symbol;
    CUdeviceptr found;
    if (!gp_ptx_parse(&scratch, module->ptx, strlen(module->ptx), &parsed) ||
        !(symbol = gp_ptx_variable_name(&scratch, &parsed, name)) ||
        !GP_CU_IN(ctx, module->machine->context, ModuleGetGlobal, &found, bytes, module->handle,
                  symbol))
        return false;
    memcpy(address, &found, sizeof *address);
    return true;
}
