/* The two GPU entry points of a kernel that is written as a body. */
#ifndef GP_KERNELS_ENTRIES_H
#define GP_KERNELS_ENTRIES_H

#include "kernels/claim.h"
#include "kernels/occupancy.h"

/* The most threads and blocks that an SM holds, from the CUDA programming guide. */
#if __CUDA_ARCH__ == 750
#define GP_SM_THREADS 1024
#define GP_SM_BLOCKS 16
#elif __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ / 100 == 10
#define GP_SM_THREADS 2048
#define GP_SM_BLOCKS 32
#else
#define GP_SM_THREADS 1536
#define GP_SM_BLOCKS (__CUDA_ARCH__ < 890 ? 16 : 24)
#endif

/* The build compiles each file's plain form first, and then defines this as its registers. */
#ifndef GP_PLAIN_REGISTERS
#define GP_PLAIN_REGISTERS 0
#endif

#define GP_LESSER(a, b) ((a) < (b) ? (a) : (b))
/* ptxas ignores an occupancy that the SM cannot reach. */
#define GP_BOUNDS(threads, blocks)                                                                 \
    __launch_bounds__(threads,                                                                     \
                      GP_LESSER(blocks, GP_LESSER(GP_SM_THREADS / (threads), GP_SM_BLOCKS)))
/* A kernel that asks for one block an SM has only one worker there, which should not spill. */
#define GP_PLAIN_OCCUPANCY(threads, blocks)                                                        \
    (GP_PLAIN_REGISTERS && (blocks) > 1                                                            \
         ? GP_WARPS_BY_REGISTERS(GP_PLAIN_REGISTERS + !GP_PLAIN_REGISTERS) /                       \
               (((threads) + 31) / 32)                                                             \
         : (blocks))

/* A worker's loop, as src/ptx/rewrite.c also writes it. Its state is in shared memory, so that it
 * costs the body no registers. Within a ticket one barrier parts two blocks: every thread reads the
 * block's number before it, and stores the same new number after it. */
template <void (*body)(const gp_work *)>
GP_DEVICE void gp_run_worker(const gp_arguments *arguments, gp_admission *admission)
{
    __shared__ gp_worker worker;
    __shared__ volatile uint32_t running;
    if (threadIdx.x == 0)
        running = gp_join(&worker, admission) ? 0 : GP_NO_BLOCK;
    for (;;) {
        if (threadIdx.x == 0 && running != GP_NO_BLOCK)
            running = gp_next_ticket(&worker) ? worker.first : GP_NO_BLOCK;
        __syncthreads();
        uint32_t block = running;
        if (block == GP_NO_BLOCK)
            return;
        for (;;) {
            gp_work work = gp_work_at(arguments, block, worker.step);
            body(&work);
            block = running + 1;
            uint32_t end = *(volatile uint32_t *)&worker.end;
            __syncthreads();
            if (block == end)
                break;
            running = block;
        }
    }
}

#ifdef GP_ONLY_PLAIN
#define GP_PINNED_ENTRY(body, threads, blocks_per_sm)
#else
#define GP_PINNED_ENTRY(body, threads, blocks_per_sm)                                              \
    extern "C" __global__ void GP_BOUNDS(threads, GP_PLAIN_OCCUPANCY(threads, blocks_per_sm))      \
        gp_pinned(const __grid_constant__ gp_arguments arguments, gp_admission *admission)         \
    {                                                                                              \
        gp_run_worker<body>(&arguments, admission);                                                \
    }
#endif

#define GP_ENTRIES(body, threads, blocks_per_sm)                                                   \
    extern "C" __global__ void GP_BOUNDS(threads, blocks_per_sm)                                   \
        gp_plain(const __grid_constant__ gp_arguments arguments, uint32_t first, uint32_t step)    \
    {                                                                                              \
        gp_work work = gp_work_at(&arguments, first + blockIdx.x, step);                           \
        body(&work);                                                                               \
    }                                                                                              \
    GP_PINNED_ENTRY(body, threads, blocks_per_sm)

#endif
