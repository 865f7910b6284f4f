/* The claiming protocol as two PTX functions, for kernels that `gpuplan pin` rewrites. */
#include "kernels/claim.h"

extern "C" {

__shared__ gp_worker gpuplan_worker;

__device__ uint32_t gpuplan_join(gp_admission *admission)
{
    return gp_join(&gpuplan_worker, admission);
}

__device__ gp_u64 gpuplan_next_ticket(void)
{
    if (!gp_next_ticket(&gpuplan_worker))
        return GP_NO_BLOCK;
    return (gp_u64)gpuplan_worker.end << 32 | gpuplan_worker.first;
}
}
