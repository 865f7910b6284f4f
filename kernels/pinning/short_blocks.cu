/* Kernels whose blocks last a few microseconds, on which pinning costs the most. Each takes 256
 * threads a block, and arrays of `mask` + 1 floats. Indices wrap, so that the arrays stay in L2 and
 * DRAM cannot hide the cost. */

enum { THREADS = 256, TILE = 16, DEPTH = 4 };

__device__ static unsigned wrapped_index(unsigned mask)
{
    return (blockIdx.x * THREADS + threadIdx.x) & mask;
}

extern "C" __global__ void saxpy(float *out, const float *x, const float *y, unsigned mask)
{
    unsigned i = wrapped_index(mask);
    out[i] = 2 * x[i] + y[i];
}

extern "C" __global__ void gather(float *out, const float *x, const float *y, unsigned mask)
{
    unsigned i = wrapped_index(mask);
    out[i] = x[(i + (unsigned)(y[i] * THREADS)) & mask];
}

extern "C" __global__ void reduction(float *out, const float *x, const float *y, unsigned mask)
{
    __shared__ float sums[THREADS];
    unsigned i = wrapped_index(mask), t = threadIdx.x;
    sums[t] = x[i] * y[i];
#pragma unroll
    for (unsigned half = THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (t < half)
            sums[t] += sums[t + half];
    }
    if (t == 0)
        out[i] = sums[0];
}

extern "C" __global__ void matmul(float *out, const float *x, const float *y, unsigned mask)
{
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    unsigned i = wrapped_index(mask), row = threadIdx.x / TILE, column = threadIdx.x % TILE;
    float sum = 0;
#pragma unroll
    for (unsigned tile = 0; tile < DEPTH; tile++) {
        left[row][column] = x[(i + tile * THREADS) & mask];
        right[row][column] = y[(i + tile * THREADS) & mask];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < TILE; k++)
            sum += left[row][k] * right[k][column];
        __syncthreads();
    }
    out[i] = sum;
}
