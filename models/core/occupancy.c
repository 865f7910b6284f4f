/* The allocation rules are those of the CUDA toolkit's cuda_occupancy.h, and are tested against it.
 */
#include "models/core/occupancy.h"

#include "models/core/number.h"

#include <stdlib.h>
#include <string.h>

enum { WARP = 32, REGISTER_UNIT = 256, REGISTERS_PER_BLOCK = 65536, RESERVED_SHARED_BYTES = 1024 };

bool gp_knows_occupancy(const gp_device *device)
{
    const gp_sm_limits *limits = &device->limits;
    return device->capability && limits->threads_per_sm >= WARP && limits->blocks_per_sm &&
           limits->registers_per_sm && limits->shared_bytes_per_sm;
}

static long warps_of(const gp_block_use *block)
{
    return gp_round_up(block->threads, WARP) / WARP;
}

static long warp_registers(const gp_block_use *block)
{
    return gp_round_up((long)block->registers * WARP, REGISTER_UNIT);
}

/* From Ampere on, the driver keeps some of each block's shared memory. */
static long shared_bytes(const gp_device *device, const gp_block_use *block)
{
    return strtol(device->capability, NULL, 10) >= 8
               ? gp_round_up((long)block->shared_bytes + RESERVED_SHARED_BYTES, 128)
               : gp_round_up(block->shared_bytes, 256);
}

/* The register file is split among the SM's schedulers, and a warp lives in one part. */
static int register_files(const gp_device *device)
{
    return strcmp(device->capability, "6.0") == 0 ? 2 : 4;
}

gp_footprint gp_block_footprint(const gp_device *device, const gp_block_use *block)
{
    const gp_sm_limits *limits = &device->limits;
    double warps = (double)warps_of(block);
    return (gp_footprint){{
        [GP_WARPS] = warps * WARP / limits->threads_per_sm,
        [GP_BLOCK_SLOTS] = 1.0 / limits->blocks_per_sm,
        [GP_REGISTERS] = warps * (double)warp_registers(block) / limits->registers_per_sm,
        [GP_SHARED_BYTES] = (double)shared_bytes(device, block) / limits->shared_bytes_per_sm,
    }};
}

/* A block must also launch on the GPUs of its generation that have four register files. */
static bool can_launch(const gp_sm_limits *limits, const gp_block_use *block)
{
    return (!limits->threads_per_block || block->threads <= limits->threads_per_block) &&
           (!limits->shared_bytes_per_block ||
            block->shared_bytes <= limits->shared_bytes_per_block) &&
           gp_round_up(warps_of(block), 4) * warp_registers(block) <= REGISTERS_PER_BLOCK;
}

/* Each kernel's odd warps are all counted against the same register file, which is the worst that
 * an even spread can do. */
bool gp_blocks_fit(const gp_device *device, const gp_block_use *const *kernels, const int *blocks,
                   int count)
{
    const gp_sm_limits *limits = &device->limits;
    long warps = 0, slots = 0, registers = 0, shared = 0;
    for (int i = 0; i < count; i++) {
        const gp_block_use *block = kernels[i];
        if (!can_launch(limits, block) || (block->per_sm && blocks[i] > block->per_sm))
            return false;
        warps += blocks[i] * warps_of(block);
        slots += blocks[i];
        registers += gp_round_up(blocks[i] * warps_of(block), register_files(device)) *
                     warp_registers(block);
        shared += blocks[i] * shared_bytes(device, block);
    }
    return warps * WARP <= limits->threads_per_sm && slots <= limits->blocks_per_sm &&
           registers <= limits->registers_per_sm && shared <= limits->shared_bytes_per_sm;
}

int gp_occupancy(const gp_device *device, const gp_block_use *block)
{
    int fits = 0;
    for (int too_many = gp_min(device->limits.blocks_per_sm, GP_MOST_RESIDENT) + 1;
         too_many - fits > 1;) {
        int middle = (fits + too_many) / 2;
        if (gp_blocks_fit(device, &block, &middle, 1))
            fits = middle;
        else
            too_many = middle;
    }
    return fits;
}
