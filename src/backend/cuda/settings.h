/* What the environment chooses for the cuda back end; see ENVIRONMENT in gpuplan(1). */
#ifndef GP_BACKEND_CUDA_SETTINGS_H
#define GP_BACKEND_CUDA_SETTINGS_H

#include "models/core/context.h"

typedef struct {
    bool shared_carveout; /* every pinned kernel asks for the most shared memory */
    bool nested_green;    /* each green context is split from what the one before left */
} gp_cuda_settings;

bool gp_cuda_read_settings(gp_ctx *ctx, gp_cuda_settings *settings);

#endif
