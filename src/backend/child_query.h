/* What CUDA gives a process that starts with certain variables. The driver reads them only once, so
 * the question is put by a child process, and gpuplan itself must not have opened CUDA. */
#ifndef GP_BACKEND_CHILD_QUERY_H
#define GP_BACKEND_CHILD_QUERY_H

#include "src/format/environment.h"

/* A device with its names, its driver, the memory of its context if it has one, and as many SMs as
 * were granted. `absent` is set if it fails because the machine has no CUDA. */
gp_device *gp_cuda_query_in_child(gp_ctx *ctx, const gp_environment *environment, bool with_context,
                                  bool *absent);

#endif
