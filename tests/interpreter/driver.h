/* The interpreter as the stand-in driver uses it, to run the kernels of PTX modules. Anything that
 * it reports, such as a deadlock, ends the process. */
#ifndef GP_TESTS_INTERPRETER_DRIVER_H
#define GP_TESTS_INTERPRETER_DRIVER_H

#include "tests/interpreter/interpreter.h"

/* Lasts, with all its launches, until it is closed. Only their blocks may be run concurrently. */
typedef struct ptx_module ptx_module;

ptx_module *ptx_module_open(const char *text);
/* NULL is allowed. */
void ptx_module_close(ptx_module *module);
/* NULL if there is no such variable. */
void *ptx_module_variable(const ptx_module *module, const char *name, size_t *bytes);
const ptx_launch *ptx_module_launch(ptx_module *module, const char *entry, ptx_launch shape,
                                    void *const *parameters);
void ptx_module_run(const ptx_module *module, const ptx_launch *launch, uint32_t block,
                    uint32_t sm);

#endif
