#include "models/evaluate/sharing.h"
#include "src/format/catalogue.h"
#include "tests/support/support.h"

#include <limits.h>
#include <stdlib.h>

#ifdef GP_HAVE_CUDA
#include <cuda_occupancy.h>

static int toolkit_occupancy(const gp_device *device, const gp_block_use *block)
{
    const gp_sm_limits *limits = &device->limits;
    char *minor;
    int major = (int)strtol(device->capability, &minor, 10);
    cudaOccDeviceProp properties = {.computeMajor = major,
                                    .computeMinor = (int)strtol(minor + 1, NULL, 10),
                                    .maxThreadsPerBlock = limits->threads_per_block,
                                    .maxThreadsPerMultiprocessor = limits->threads_per_sm,
                                    .regsPerBlock = 65536,
                                    .regsPerMultiprocessor = limits->registers_per_sm,
                                    .warpSize = 32,
                                    .sharedMemPerBlock = 48 << 10,
                                    .sharedMemPerMultiprocessor = limits->shared_bytes_per_sm,
                                    .numSms = device->sm_count,
                                    .sharedMemPerBlockOptin = limits->shared_bytes_per_block,
                                    .reservedSharedMemPerBlock = major >= 8 ? 1024 : 0};
    cudaOccFuncAttributes function = {.maxThreadsPerBlock = INT_MAX,
                                      .numRegs = block->registers,
                                      .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
                                      .maxDynamicSharedSizeBytes = block->shared_bytes,
                                      .numBlockBarriers = 1};
    cudaOccDeviceState state = {.carveoutConfig = SHAREDMEM_CARVEOUT_MAX_SHARED};
    cudaOccResult result;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &properties, &function, &state,
                                                block->threads,
                                                block->shared_bytes) != CUDA_OCC_SUCCESS)
        ck_abort_msg("the toolkit does not know %s", device->name);
    return result.activeBlocksPerMultiprocessor;
}

TEST(occupancy_is_the_toolkits_on_every_catalogue_device)
{
    gp_texts names;
    unsigned seed = 1;
    assert_ok(gp_catalogue_names(test_ctx, &names));
    for (int d = 0; d < names.count; d++) {
        const gp_device *device = gp_device_load(test_ctx, NULL, names.items[d], NULL);
        assert_ok(device && gp_knows_occupancy(device));
        for (int i = 0; i < 5000; i++) {
            gp_block_use block = {.threads = 1 + (rand_r(&seed) % 1024 >> i % 4),
                                  .registers = rand_r(&seed) % 256 >> i % 3,
                                  .shared_bytes = rand_r(&seed) % (240 << 10) >> i % 7};
            int ours = gp_occupancy(device, &block), theirs = toolkit_occupancy(device, &block);
            if (ours != theirs)
                ck_abort_msg("%s, %d threads, %d registers, %d bytes: %d blocks, not %d",
                             device->name, block.threads, block.registers, block.shared_bytes, ours,
                             theirs);
        }
    }
}
END_TEST
#endif

static const gp_device *a100(void)
{
    const gp_device *device = gp_device_load(test_ctx, NULL, "a100-sxm-80gb", NULL);
    assert_ok(device);
    return device;
}

TEST(two_kernels_fit_only_within_every_part_of_an_sm)
{
    const gp_block_use wide = {.threads = 512, .registers = 16},
                       heavy = {.threads = 128, .registers = 128},
                       roomy = {.threads = 32, .registers = 16, .shared_bytes = 40 << 10};
    ck_assert(gp_blocks_fit(a100(), (const gp_block_use *[]){&wide, &heavy}, (int[]){3, 2}, 2));
    ck_assert(!gp_blocks_fit(a100(), (const gp_block_use *[]){&wide, &heavy}, (int[]){3, 3}, 2));
    ck_assert(!gp_blocks_fit(a100(), (const gp_block_use *[]){&wide, &roomy}, (int[]){4, 1}, 2));
    ck_assert(gp_blocks_fit(a100(), (const gp_block_use *[]){&heavy, &roomy}, (int[]){1, 3}, 2));
    ck_assert(!gp_blocks_fit(a100(), (const gp_block_use *[]){&heavy, &roomy}, (int[]){1, 4}, 2));
}
END_TEST

TEST(blocks_are_dealt_fairly_by_dominant_resource)
{
    /* A block of the first takes an eighth of the registers, and of the second a quarter. */
    gp_profile small = {.block = {.threads = 128, .registers = 64}},
               large = {.block = {.threads = 128, .registers = 128}};
    const gp_profile *pair[] = {&small, &large};
    int blocks[2];
    ck_assert(gp_fair_blocks(a100(), pair, (double[]){1, 1}, 2, blocks));
    ck_assert(blocks[0] == 4 && blocks[1] == 2);
    ck_assert(gp_fair_blocks(a100(), pair, (double[]){1, 3}, 2, blocks));
    ck_assert(blocks[0] == 2 && blocks[1] == 3);

    small.residencies = &(gp_residency){2, 1};
    small.residency_count = 1;
    ck_assert(gp_fair_blocks(a100(), pair, (double[]){1, 1}, 2, blocks));
    ck_assert_msg(blocks[0] == 2 && blocks[1] == 3, "a job gets no block that it cannot use");

    large.block.threads = 512;
    ck_assert(!gp_fair_blocks(a100(), pair, (double[]){1, 1}, 2, blocks));
}
END_TEST
