#include "tests/interpreter/driver.h"

#include "tests/interpreter/machine.h"

#include <stdio.h>
#include <stdlib.h>

struct ptx_module {
    gp_error error;
    gp_ctx ctx;
    const ptx_program *program;
};

static void require(bool succeeded, const gp_error *error)
{
    if (succeeded)
        return;
    fprintf(stderr, "PTX interpreter: %s\n", error->message);
    abort();
}

ptx_module *ptx_module_open(const char *text)
{
    ptx_module *module = calloc(1, sizeof *module);
    if (!module)
        abort();
    module->ctx = gp_ctx_open(&module->error);
    module->program = ptx_load(&module->ctx, text);
    require(module->program, &module->error);
    return module;
}

void ptx_module_close(ptx_module *module)
{
    if (module)
        gp_ctx_close(&module->ctx);
    free(module);
}

void *ptx_module_variable(const ptx_module *module, const char *name, size_t *bytes)
{
    const ptx_program *program = module->program;
    for (int i = 1; i < program->module.symbol_count; i++)
        if (program->variables[i] && gp_ptx_is(program->module.symbols[i].name, name)) {
            *bytes = program->module.symbols[i].bytes;
            return program->variables[i];
        }
    return NULL;
}

const ptx_launch *ptx_module_launch(ptx_module *module, const char *entry, ptx_launch shape,
                                    void *const *parameters)
{
    ptx_launch *launch = gp_copy(&module->ctx, &shape, 1, sizeof shape);
    require(launch && ptx_bind(&module->ctx, module->program, entry, parameters, launch),
            &module->error);
    return launch;
}

void ptx_module_run(const ptx_module *module, const ptx_launch *launch, uint32_t block, uint32_t sm)
{
    gp_error error = {0};
    GP_SCRATCH(ctx, &error);
    require(ptx_run_block(&ctx, module->program, launch, block, sm), &error);
}
