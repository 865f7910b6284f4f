/* From what a profile or a job names to a kernel that a back end can launch. */
#ifndef GP_EXECUTOR_LOAD_H
#define GP_EXECUTOR_LOAD_H

#include "models/core/program.h"
#include "src/backend/backend.h"

#include <math.h>

/* Sets the kernel and its size. A user's kernel that is to be pinned is first held against its
 * plain launch, so the back end must have no session. */
bool gp_load_program(gp_ctx *ctx, gp_backend *backend, const gp_program *program,
                     gp_sharing sharing, gp_launch_spec *launch);

/* For a session. A built-in kernel's blocks are known to be brief at its usual size. */
static inline double gp_hang_seconds(const gp_program *program, double timeout)
{
    return program->kernel && !program->size ? fmin(timeout, GP_DEFAULT_HANG_SECONDS) : timeout;
}

#endif
