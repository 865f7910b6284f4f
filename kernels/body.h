/* What a kernel's body sees. A kernel is one file, kernels/AREA/NAME.c, that is listed in
 * DEVICE_FILES and compiled twice: by nvcc for its body, and by the C compiler for its body and
 * its description. kernels/probe/stream.c is a short example. */
#ifndef GP_KERNELS_BODY_H
#define GP_KERNELS_BODY_H

#include "kernels/device.h"

#define GP_MAX_BUFFERS 16
#define GP_MAX_VALUES 8

typedef struct {
    char *buffers[GP_MAX_BUFFERS];
    gp_u64 strides[GP_MAX_BUFFERS]; /* from one item's copy to the next */
    int32_t values[GP_MAX_VALUES];
    uint32_t blocks; /* of one item */
} gp_arguments;

/* One block of one step of one item of a batch. */
typedef struct {
    const gp_arguments *arguments;
    uint32_t block, step, item;
} gp_work;

/* Never mark a buffer __restrict__ if another step writes it: the steps of a pinned kernel are one
 * launch, and a GPU's read-only cache would keep stale data between them. */
#define GP_BUFFER(work, type, index)                                                               \
    ((type *)((work)->arguments->buffers[index] + (work)->item * (work)->arguments->strides[index]))
#define GP_VALUE(work, index) ((work)->arguments->values[index])

/* `index` counts the blocks of the whole batch. */
GP_DEVICE gp_work gp_work_at(const gp_arguments *arguments, uint32_t index, uint32_t step)
{
    uint32_t item = index < arguments->blocks ? 0 : index / arguments->blocks;
    gp_work work = {arguments, index - item * arguments->blocks, step, item};
    return work;
}

/* GP_ENTRIES(body, threads, blocks_per_sm) makes a body launchable, plain and pinned. The last is
 * the occupancy that nvcc must leave the plain form registers for. The pinned form is held to
 * whatever the plain one reaches, unless this is 1. */
#ifdef __CUDACC__
#include "kernels/entries.h"
#else
#include "kernels/kernel.h"
#define GP_ENTRIES(body, threads, blocks_per_sm) _Static_assert((threads) <= 1024, "too wide")
#endif

#endif
