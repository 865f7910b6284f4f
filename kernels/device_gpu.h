/* kernels/device.h on a GPU. */
#ifndef GP_KERNELS_DEVICE_GPU_H
#define GP_KERNELS_DEVICE_GPU_H
#ifdef __CUDACC__

#define GP_DEVICE static __device__ __forceinline__
#define GP_SHARED __shared__
#define GP_THREADS(t, threads)                                                                     \
    for ([[maybe_unused]] int t = threadIdx.x, once_ = 1; once_; once_ = 0)
#define GP_BARRIER() __syncthreads()
#define GP_PRIVATE(type, name, threads) type name[1]
#define GP_OWN(name, t) (name)[0]
#define GP_UNROLL _Pragma("unroll")

/* The state space is named because an atomic on a generic address is followed by a branch that
 * waits for it. */
#define GP_GLOBAL(at) "l"(__cvta_generic_to_global(at))
#define GP_LOAD(name, T, instruction, constraint)                                                  \
    GP_DEVICE T name(const T *at)                                                                  \
    {                                                                                              \
        T value;                                                                                   \
        asm volatile(instruction " %0, [%1];" : "=" constraint(value) : GP_GLOBAL(at) : "memory"); \
        return value;                                                                              \
    }
#define GP_WRITE(name, T, instruction, constraint)                                                 \
    GP_DEVICE void name(T *at, T value)                                                            \
    {                                                                                              \
        asm volatile(instruction " [%0], %1;" ::GP_GLOBAL(at), constraint(value) : "memory");      \
    }
#define GP_UPDATE(name, T, instruction, constraint)                                                \
    GP_DEVICE T name(T *at, T value)                                                               \
    {                                                                                              \
        T old;                                                                                     \
        asm volatile(instruction " %0, [%1], %2;"                                                  \
                     : "=" constraint(old)                                                         \
                     : GP_GLOBAL(at), constraint(value)                                            \
                     : "memory");                                                                  \
        return old;                                                                                \
    }

#define GP_ATOMICS(T, bits, constraint)                                                            \
    GP_LOAD(gp_load, T, "ld.relaxed.gpu.global.u" bits, constraint)                                \
    GP_LOAD(gp_acquire, T, "ld.acquire.gpu.global.u" bits, constraint)                             \
    GP_WRITE(gp_store, T, "st.relaxed.gpu.global.u" bits, constraint)                              \
    GP_WRITE(gp_release, T, "st.release.gpu.global.u" bits, constraint)                            \
    GP_WRITE(gp_count, T, "red.relaxed.gpu.global.add.u" bits, constraint)                         \
    GP_WRITE(gp_and, T, "red.relaxed.gpu.global.and.b" bits, constraint)                           \
    GP_WRITE(gp_raise, T, "red.relaxed.gpu.global.max.u" bits, constraint)                         \
    GP_UPDATE(gp_add_global, T, "atom.relaxed.gpu.global.add.u" bits, constraint)                  \
    GP_UPDATE(gp_or, T, "atom.relaxed.gpu.global.or.b" bits, constraint)                           \
    GP_UPDATE(gp_add_ordered, T, "atom.acq_rel.gpu.global.add.u" bits, constraint)                 \
    GP_UPDATE(gp_add_release, T, "atom.release.gpu.global.add.u" bits, constraint)                 \
    GP_DEVICE bool gp_swap_if(T *at, T expected, T value)                                          \
    {                                                                                              \
        T old;                                                                                     \
        asm volatile("atom.acq_rel.gpu.global.cas.b" bits " %0, [%1], %2, %3;"                     \
                     : "=" constraint(old)                                                         \
                     : GP_GLOBAL(at), constraint(expected), constraint(value)                      \
                     : "memory");                                                                  \
        return old == expected;                                                                    \
    }

GP_ATOMICS(uint32_t, "32", "r")
GP_ATOMICS(gp_u64, "64", "l")

#define gp_add(at, value) atomicAdd(at, value)
#define gp_exchange(at, value) atomicExch(at, value)
#define gp_divide(a, b) __fdividef(a, b)

GP_DEVICE uint32_t gp_sm_id(void)
{
    uint32_t id;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
    return id;
}

GP_DEVICE gp_u64 gp_clock_ns(void)
{
    gp_u64 now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

GP_DEVICE void gp_pause(uint32_t ns)
{
    __nanosleep(ns);
}

#endif
#endif
