/* Lets one piece of C run on a GPU, compiled by nvcc, and on CPU threads.
 *
 * A kernel body runs one block, as phases over the block's threads with barriers between:
 *
 *     GP_SHARED float sums[THREADS];
 *     GP_PRIVATE(float, mine, THREADS);
 *     GP_THREADS(t, THREADS) { GP_OWN(mine, t) = sums[t] = in[t]; }
 *     GP_BARRIER();
 *     GP_THREADS(t, THREADS) { out[t] = GP_OWN(mine, t) + sums[THREADS - 1 - t]; }
 *
 * On a CPU a phase is a loop. Code outside a phase runs in every thread of a GPU block but once on
 * a CPU, so it must be uniform and must store nothing. Leave a phase only with `continue`. */
#ifndef GP_KERNELS_DEVICE_H
#define GP_KERNELS_DEVICE_H

#include <stdbool.h>
#include <stdint.h>

/* CUDA's 64-bit atomics are declared on this type, which is not uint64_t. */
typedef unsigned long long gp_u64;

#ifdef __CUDACC__
#include "kernels/device_gpu.h"
#else
#include "kernels/device_cpu.h"
#endif

/* Both also define these, for T of uint32_t or gp_u64, with the whole device as their scope. Only
 * gp_add and gp_exchange may be used on GP_SHARED memory.
 *
 *     T gp_load(const T *), gp_store(T *, T)                 relaxed
 *     T gp_acquire(const T *), gp_release(T *, T)
 *     T gp_add(T *, T), gp_add_global, gp_or, gp_exchange    relaxed; give the old value
 *     void gp_count(T *, T), gp_and, gp_raise                relaxed add, and, max; with no wait
 *     T gp_add_ordered(T *, T)                               acquires and releases
 *     T gp_add_release(T *, T)
 *     bool gp_swap_if(T *, T expected, T value)              acquires and releases
 *     float gp_divide(float, float)                          quick, and not exact
 *     uint32_t gp_sm_id(void)
 *     gp_u64 gp_clock_ns(void)                               the same on every SM
 *     void gp_pause(uint32_t ns)                             a step of a wait, of no exact length
 */

#endif
