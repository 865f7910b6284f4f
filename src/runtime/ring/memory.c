/* A ring's region in host memory. */
#include "src/runtime/ring/memory.h"

#include "src/runtime/ring/peer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static void unmap(void *region)
{
    munmap(((gp_region *)region)->base, ((gp_region *)region)->bytes);
}

static bool create(gp_ctx *ctx, gp_region *region)
{
    if (region->bytes > (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE))
        return gp_fail(ctx, GP_BAD_INPUT, "%zu bytes are more than this machine has",
                       region->bytes);
    region->descriptor = memfd_create("gpuplan-ring", MFD_CLOEXEC);
    /* Taking the pages now makes a shortage an error here, and not a SIGBUS later. */
    return gp_own_descriptor(ctx, region->descriptor, "memfd_create") &&
           (TEMP_FAILURE_RETRY(fallocate(region->descriptor, 0, 0, (off_t)region->bytes)) == 0 ||
            gp_fail_errno(ctx, "shared memory"));
}

bool gp_region_map(gp_ctx *ctx, gp_region *region)
{
    if (region->descriptor < 0 && !create(ctx, region))
        return false;
    region->bytes = (size_t)lseek(region->descriptor, 0, SEEK_END);
    region->base = mmap(NULL, region->bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                        region->descriptor, 0);
    return region->base == MAP_FAILED ? gp_fail_errno(ctx, "mmap") : gp_defer(ctx, unmap, region);
}
