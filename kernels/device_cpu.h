/* kernels/device.h on CPU threads, where one thread runs a whole block. */
#ifndef GP_KERNELS_DEVICE_CPU_H
#define GP_KERNELS_DEVICE_CPU_H

#include <stdbool.h>
#include <stdint.h>

#define GP_DEVICE static inline
#define GP_SHARED
#define GP_THREADS(t, threads) for (int(t) = 0; (t) < (int)(threads); (t)++)
#define GP_BARRIER() ((void)0)
#define GP_PRIVATE(type, name, threads) type name[threads]
#define GP_OWN(name, t) (name)[t]
#define GP_UNROLL

#define gp_load(at) __atomic_load_n(at, __ATOMIC_RELAXED)
#define gp_store(at, value) __atomic_store_n(at, value, __ATOMIC_RELAXED)
#define gp_acquire(at) __atomic_load_n(at, __ATOMIC_ACQUIRE)
#define gp_release(at, value) __atomic_store_n(at, value, __ATOMIC_RELEASE)
#define gp_add(at, value) __atomic_fetch_add(at, value, __ATOMIC_RELAXED)
#define gp_add_global(at, value) gp_add(at, value)
#define gp_count(at, value) ((void)gp_add(at, value))
#define gp_or(at, value) __atomic_fetch_or(at, value, __ATOMIC_RELAXED)
#define gp_and(at, value) __atomic_fetch_and(at, value, __ATOMIC_RELAXED)
#define gp_exchange(at, value) __atomic_exchange_n(at, value, __ATOMIC_RELAXED)
#define gp_add_ordered(at, value) __atomic_fetch_add(at, value, __ATOMIC_ACQ_REL)
#define gp_add_release(at, value) __atomic_fetch_add(at, value, __ATOMIC_RELEASE)
#define gp_swap_if(at, expected, value) __sync_bool_compare_and_swap(at, expected, value)
#define gp_divide(a, b) ((a) / (b))

static inline void gp_raise(unsigned long long *at, unsigned long long least)
{
    unsigned long long old = gp_load(at);
    while (old < least && !gp_swap_if(at, old, least))
        old = gp_load(at);
}

uint32_t gp_sm_id(void);
unsigned long long gp_clock_ns(void);
void gp_pause(uint32_t ns);

/* A thread's SM is its core, unless it is given another with this. */
void gp_become_sm(uint32_t id);

#endif
