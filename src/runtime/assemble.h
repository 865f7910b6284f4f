/* Asks ptxas what kernels use, plain and pinned, and limits the pinned forms' registers by that. */
#ifndef GP_RUNTIME_ASSEMBLE_H
#define GP_RUNTIME_ASSEMBLE_H

#include "src/ptx/pin.h"

typedef struct {
    int registers;    /* of a thread */
    int spill_bytes;  /* that its code stores for want of registers */
    int shared_bytes; /* static */
} gp_kernel_usage;

typedef struct {
    const char *architecture;
    gp_kernel_usage *plain, *pinned; /* for each kernel; NULL if ptxas did not tell */
    const char *why_unknown;
} gp_assembly;

/* Replaces the text of `pinned`, which was made from `request`. With no `architecture`, the figures
 * are for the PTX's own target. That ptxas is missing or refuses the plain form is no failure: the
 * PTX may be for a newer one. */
bool gp_assemble_pinned(gp_ctx *ctx, const gp_pin_request *request, const char *architecture,
                        gp_pinned *pinned, gp_assembly *assembly);

#endif
