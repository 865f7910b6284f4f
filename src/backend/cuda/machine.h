/* One CUDA context as a machine. */
#ifndef GP_BACKEND_CUDA_MACHINE_H
#define GP_BACKEND_CUDA_MACHINE_H

#include "src/backend/cuda/driver.h"
#include "src/backend/cuda/settings.h"
#include "src/backend/machine.h"

typedef struct {
    gp_machine machine;
    CUcontext context;
    double flush_seconds; /* after which a stream is taken to be stuck; 0 to wait for ever */
    gp_cuda_settings settings;
} gp_cuda_machine;

struct gp_stream {
    gp_cuda_machine *owner;
    CUstream handle;
};

gp_cuda_machine gp_cuda_machine_of(CUcontext context, gp_idset sms);

typedef enum {
    GP_CUDA_MEMORY,
    GP_CUDA_HOST_MEMORY,
    GP_CUDA_STREAM,
    GP_CUDA_EVENT,
    GP_CUDA_MODULE,
    GP_CUDA_GRAPH,
    GP_CUDA_GRAPH_EXEC,
    GP_CUDA_GREEN_CONTEXT,
    GP_CUDA_CONTEXT
} gp_cuda_kind;

/* Releases a driver object when `ctx` closes, or at once if this fails. */
bool gp_cuda_own(gp_ctx *ctx, gp_cuda_machine *machine, gp_cuda_kind kind, void *handle);
CUevent gp_cuda_event(gp_ctx *ctx, gp_cuda_machine *machine);
/* The result owns `handle`. */
gp_stream *gp_cuda_stream(gp_ctx *ctx, gp_cuda_machine *machine, CUstream handle);
/* The driver clamps a priority to the range that the GPU has. */
#define GP_CUDA_PRIORITY(urgent) ((urgent) ? -100 : 0)

#endif
