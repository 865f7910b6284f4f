/* Each block holds its SM for a while, and reports which it was and how fast its clock ran. */
#include "kernels/probe/survey.h"

/* The timer moves in steps of up to a microsecond, so both ends of a measurement are its edges. */
GP_DEVICE gp_u64 first_tick_after(gp_u64 ns)
{
    gp_u64 now;
    while ((now = gp_clock_ns()) <= ns)
        continue;
    return now;
}

extern "C" __global__ void __launch_bounds__(GP_SURVEY_THREADS)
    gp_survey(gp_sm_sample *samples, gp_u64 hold_ns)
{
    if (threadIdx.x == 0) {
        /* Unequal times shuffle which SMs are free together, and so which share a cluster. */
        gp_u64 extra_ns = (blockIdx.x * 2654435761u >> 29) * 4000;
        gp_u64 began = first_tick_after(gp_clock_ns());
        long long began_cycle = clock64();
        gp_u64 ended = first_tick_after(began + hold_ns + extra_ns);
        gp_u64 cycles = clock64() - began_cycle;
        samples[blockIdx.x] = {gp_sm_id(), cycles, ended - began};
    }
    __syncthreads();
}
