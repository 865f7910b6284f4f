/* Holds pinned kernels to the occupancy of their plain forms. Left alone, ptxas spends registers on
 * keeping values from one block to the next, and most kernels would lose resident threads. */
#ifndef GP_PTX_REGISTERS_H
#define GP_PTX_REGISTERS_H

#include "models/core/context.h"

/* The most registers that leave room for as many warps as `plain` registers do. */
int gp_register_limit(int plain);

/* Sets .maxnreg on each kernel of pinned PTX. `plain` has, for each in order, the registers that a
 * compiler gave its plain form. Where that is 0, for unknown, a kernel with no bounds of its own is
 * held to the 64 with which a block of any size launches. */
const char *gp_ptx_limit_registers(gp_ctx *ctx, const char *pinned, const int *plain, int count);

#endif
