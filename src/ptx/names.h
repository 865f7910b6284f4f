/* Kernels' names as people write them. */
#ifndef GP_PTX_NAMES_H
#define GP_PTX_NAMES_H

#include "src/ptx/module.h"

/* For messages: `saxpy (_Z5saxpyifPfS_)`, or just the name if it is not mangled. */
const char *gp_ptx_kernel_title(gp_ctx *ctx, const gp_ptx_function *kernel);

/* Marks the kernels that `wanted` names, by their PTX name or else their unqualified C++ name,
 * which takes every overload and instance of a template. NULL marks all. None is an error. */
bool gp_ptx_choose_kernels(gp_ctx *ctx, const gp_ptx_module *module, const char *wanted,
                           bool *chosen);

/* The PTX name of the one global or constant variable that `wanted` means, by the same rule. */
const char *gp_ptx_variable_name(gp_ctx *ctx, const gp_ptx_module *module, const char *wanted);

#endif
