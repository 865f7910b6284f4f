/* Times the rewriter beside ptxas on the same PTX files, and `gpuplan pin` as a whole, which also
 * runs ptxas on both forms.
 *
 * Usage: rewriter [FILE.ptx...]
 *
 * With no files it takes the rewriter's hard cases, and compiles a file of CUB's device-wide
 * reductions, one GEMM and one three-line kernel. nvcc and ptxas must be on PATH. */
#include "bench/support/harness.h"
#include "kernels/images.h"
#include "src/format/io/file.h"
#include "src/ptx/pin.h"
#include "src/ptx/registers.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

enum { REPEATS = 9, PTXAS_REPEATS = 3 };

static const char *const sources[][2] = {
    {"saxpy", "__global__ void saxpy(int n, float a, const float *x, float *y) {\n"
              "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
              "    if (i < n) y[i] += a * x[i]; }\n"},
    {"gemm",
     "__global__ void gemm(int n, const float *a, const float *b, float *c) {\n"
     "    __shared__ float left[16][64], right[16][64];\n"
     "    float sums[4][4] = {};\n"
     "    int x = threadIdx.x * 4, y = threadIdx.y * 4;\n"
     "    for (int first = 0; first < n; first += 16) {\n"
     "        for (int i = 0; i < 4; i++) {\n"
     "            left[y / 4][x + i] = a[(first + y / 4) * n + blockIdx.y * 64 + x + i];\n"
     "            right[y / 4][x + i] = b[(first + y / 4) * n + blockIdx.x * 64 + x + i]; }\n"
     "        __syncthreads();\n"
     "        for (int k = 0; k < 16; k++)\n"
     "            for (int i = 0; i < 16; i++)\n"
     "                sums[i / 4][i % 4] += left[k][y + i / 4] * right[k][x + i % 4];\n"
     "        __syncthreads(); }\n"
     "    for (int i = 0; i < 16; i++)\n"
     "        c[(blockIdx.y * 64 + y + i / 4) * n + blockIdx.x * 64 + x + i % 4] =\n"
     "            sums[i / 4][i % 4]; }\n"},
    {"cub", "#include <cub/device/device_reduce.cuh>\n"
            "template <typename T> void reduce(T *values, size_t bytes) {\n"
            "    cub::DeviceReduce::Sum(values, bytes, values, values, 1 << 20);\n"
            "    cub::DeviceReduce::Max(values, bytes, values, values, 1 << 20); }\n"
            "template void reduce(float *, size_t);\n"
            "template void reduce(double *, size_t);\n"
            "template void reduce(short *, size_t);\n"},
};

static const char *saved(const char *name, const char *extension, const char *text)
{
    const char *path = bench_temporary(gp_format(bench_ctx, "%s.%s", name, extension));
    bench_require(gp_file_write(bench_ctx, path, text, strlen(text)));
    return path;
}

static bench_run timed(const char *const *argv, int repeats)
{
    bench_run run = bench_process(argv, NULL, repeats);
    bench_require(run.status == 0 ||
                  gp_fail(bench_ctx, GP_SYSTEM_FAILED, "%s failed on %s", argv[0], argv[2]));
    return run;
}

static double rewriting_seconds(const char *path, const gp_file *file)
{
    clock_t began = clock();
    for (int i = 0; i < REPEATS; i++) {
        GP_SCRATCH(ctx, bench_ctx->error);
        gp_pin_request request = {path, file->bytes, file->size, .protocol = gp_claim_ptx()};
        gp_pinned pinned;
        bench_require(gp_ptx_pin(&ctx, &request, &pinned));
        const int *unknown = GP_NEW(&ctx, int, pinned.kernel_count);
        bench_require(unknown &&
                      gp_ptx_limit_registers(&ctx, pinned.text, unknown, pinned.kernel_count));
    }
    return (double)(clock() - began) / CLOCKS_PER_SEC / REPEATS;
}

static void compare(const char *path)
{
    gp_file file;
    bench_require(gp_file_read(bench_ctx, path, &file));
    bench_run pin = timed((const char *[]){bench_gpuplan(), "pin", path, "-o", "/dev/null", NULL},
                          PTXAS_REPEATS);
    bench_run ptxas = timed((const char *[]){"ptxas", "-arch=sm_90", path, "-o", "/dev/null", NULL},
                            PTXAS_REPEATS);
    const char *name = gp_path_stem(bench_ctx, path);
    double rewriting = rewriting_seconds(path, &file);
    printf("%s, %.1f KiB: rewriting %.2f ms, ptxas %.1f ms, all of pin %.1f ms of CPU time\n", name,
           file.size / 1024.0, 1e3 * rewriting, 1e3 * ptxas.cpu_seconds, 1e3 * pin.cpu_seconds);
    bench_at_most(gp_format(bench_ctx, "rewriting / ptxas on %s", name),
                  rewriting / ptxas.cpu_seconds, 0.1);
}

int main(int argc, char **argv)
{
    const char *cases = gp_device_image("cases.ptx");
    if (!cases) {
        puts("SKIP: built without the CUDA toolkit");
        return 77;
    }
    for (int i = 1; i < argc; i++)
        compare(argv[i]);
    for (int i = 0; argc == 1 && i < GP_LENGTH(sources); i++) {
        const char *source = saved(sources[i][0], "cu", sources[i][1]),
                   *ptx = saved(sources[i][0], "ptx", "");
        timed((const char *[]){"nvcc", "-ptx", source, "-arch=sm_90", "-o", ptx, NULL}, 1);
        compare(ptx);
    }
    if (argc == 1)
        compare(saved("cases", "ptx", cases));
    return bench_finish();
}
