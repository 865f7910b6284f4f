/* Runs the CUDA toolkit's programs. */
#ifndef GP_RUNTIME_TOOLKIT_H
#define GP_RUNTIME_TOOLKIT_H

#include "models/core/context.h"

/* It is removed, with its files, when `ctx` closes. */
const char *gp_temporary_folder(gp_ctx *ctx);

typedef struct {
    int start_error;      /* an errno if it did not start; else 0 */
    int status;           /* as from waitpid */
    const char *messages; /* all that it printed, less the last newline */
} gp_tool_run;

/* Runs the words[0] that is on PATH, or else in /usr/local/cuda/bin. `folder` takes its log. */
bool gp_run_tool(gp_ctx *ctx, const char **words, const char *folder, gp_tool_run *run);

#endif
