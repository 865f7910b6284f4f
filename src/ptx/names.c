#include "src/ptx/names.h"

#include <stdlib.h>

/* In the Itanium ABI a name is _Z, then N if it is nested, then each part after its length. */
static gp_ptx_token unqualified(const gp_ptx_token *name)
{
    gp_ptx_token part = *name;
    if (!gp_ptx_begins(name, "_Z"))
        return part;
    const char *at = name->text + 2, *end = name->text + name->length;
    bool nested = *at == 'N';
    at += nested;
    do {
        at += *at == 'L';
        if (*at < '1' || *at > '9')
            break;
        char *text;
        long length = strtol(at, &text, 10);
        if (length > end - text)
            break;
        part.text = text;
        part.length = (int)length;
        at = text + length;
    } while (nested);
    return part;
}

const char *gp_ptx_kernel_title(gp_ctx *ctx, const gp_ptx_function *kernel)
{
    gp_ptx_token plain = unqualified(kernel->name);
    if (plain.length == kernel->name->length)
        return gp_format(ctx, "%.*s", GP_PTX_TEXT(&plain));
    return gp_format(ctx, "%.*s (%.*s)", GP_PTX_TEXT(&plain), GP_PTX_TEXT(kernel->name));
}

static bool fail_unknown(gp_ctx *ctx, const gp_ptx_module *module, const char *wanted)
{
    const char *known = NULL;
    for (int i = 0; i < module->function_count; i++) {
        if (!module->functions[i].is_kernel ||
            (known && strlen(known) > sizeof ctx->error->message))
            continue;
        const char *title = gp_ptx_kernel_title(ctx, &module->functions[i]);
        if (!title || !(known = known ? gp_format(ctx, "%s, %s", known, title) : title))
            return false;
    }
    if (!known)
        return gp_fail(ctx, GP_BAD_INPUT,
                       "the file defines no kernel (a template must be instantiated)");
    return gp_fail(ctx, GP_BAD_INPUT, "there is no kernel \"%s\"; the file has %s", wanted, known);
}

bool gp_ptx_choose_kernels(gp_ctx *ctx, const gp_ptx_module *module, const char *wanted,
                           bool *chosen)
{
    for (int exact = 1; exact >= 0; exact--) {
        bool any = false;
        for (int i = 0; i < module->function_count; i++) {
            const gp_ptx_function *function = &module->functions[i];
            gp_ptx_token name = exact ? *function->name : unqualified(function->name);
            chosen[i] = function->is_kernel && (!wanted || gp_ptx_is(&name, wanted));
            any |= chosen[i];
        }
        if (any)
            return true;
    }
    return fail_unknown(ctx, module, wanted);
}

const char *gp_ptx_variable_name(gp_ctx *ctx, const gp_ptx_module *module, const char *wanted)
{
    const gp_ptx_token *found = NULL;
    int matches = 0;
    for (int i = 1; i < module->symbol_count; i++) {
        const gp_ptx_symbol *symbol = &module->symbols[i];
        if (symbol->kind != GP_PTX_VARIABLE || !gp_ptx_is_one_of(symbol->space, ".global .const"))
            continue;
        if (gp_ptx_is(symbol->name, wanted))
            return wanted;
        gp_ptx_token plain = unqualified(symbol->name);
        if (gp_ptx_is(&plain, wanted)) {
            found = symbol->name;
            matches++;
        }
    }
    if (matches == 1)
        return gp_format(ctx, "%.*s", GP_PTX_TEXT(found));
    if (found)
        gp_set_error(ctx, GP_BAD_INPUT,
                     "%s names several variables; give a full name, such as %.*s", wanted,
                     GP_PTX_TEXT(found));
    else
        gp_set_error(ctx, GP_BAD_INPUT,
                     "the kernel's file has no __device__ or __constant__ variable \"%s\"", wanted);
    return NULL;
}
