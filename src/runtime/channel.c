/* Creates and attaches the POSIX shared memory between `gpuplan control` and an application. */
#include "src/runtime/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The byte that each side locks. */
typedef enum { CONTROLLER, APPLICATION } side;

const char *gp_channel_name(gp_ctx *ctx, const gp_file *plan, int gpu)
{
    const char *hash = gp_file_sha256(ctx, plan);
    return hash ? gp_format(ctx, "/gpuplan-%u-%.32s-%d", (unsigned)geteuid(), hash, gpu) : NULL;
}

static bool take_lock(int descriptor, side own)
{
    return fcntl(descriptor, F_OFD_SETLK,
                 &(struct flock){.l_type = F_WRLCK, .l_start = own, .l_len = 1}) == 0;
}

static bool is_locked(int descriptor, side other)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = other, .l_len = 1};
    return fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool gp_channel_has_peer(const gp_channel *channel)
{
    return is_locked(channel->descriptor, channel->name ? APPLICATION : CONTROLLER);
}

static bool map(gp_channel *channel)
{
    void *data = mmap(NULL, sizeof *channel->data, PROT_READ | PROT_WRITE, MAP_SHARED,
                      channel->descriptor, 0);
    channel->data = data == MAP_FAILED ? NULL : data;
    return channel->data != NULL;
}

void gp_channel_close(gp_channel *channel)
{
    if (channel->name)
        shm_unlink(channel->name);
    if (channel->data)
        munmap(channel->data, sizeof *channel->data);
    close(channel->descriptor);
    *channel = (gp_channel){.descriptor = -1};
}

static void release(void *channel)
{
    gp_channel_close(channel);
}

/* A controller that was killed leaves its channel behind. */
static bool remove_stale(gp_ctx *ctx, const char *name)
{
    int old = shm_open(name, O_RDWR, 0);
    if (old < 0)
        return true;
    bool abandoned = take_lock(old, CONTROLLER);
    if (abandoned)
        shm_unlink(name);
    close(old);
    return abandoned || gp_fail(ctx, GP_BAD_INPUT, "another gpuplan control is steering this plan");
}

gp_channel *gp_channel_create(gp_ctx *ctx, const char *name)
{
    gp_channel *channel = GP_NEW(ctx, gp_channel, 1);
    if (!channel || !remove_stale(ctx, name))
        return NULL;
    channel->descriptor = shm_open(name, O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    if (channel->descriptor >= 0) {
        channel->name = name;
        if (!gp_defer(ctx, release, channel))
            return NULL;
        if (take_lock(channel->descriptor, CONTROLLER) &&
            (errno = posix_fallocate(channel->descriptor, 0, sizeof *channel->data)) == 0 &&
            map(channel))
            return channel;
    }
    gp_set_error(ctx, GP_SYSTEM_FAILED, "shared memory %s: %s", name, strerror(errno));
    return NULL;
}

bool gp_channel_attach(const char *name, gp_channel *channel)
{
    struct stat facts;
    *channel = (gp_channel){.descriptor = shm_open(name, O_RDWR, 0)};
    if (channel->descriptor < 0)
        return false;
    if (fstat(channel->descriptor, &facts) == 0 && facts.st_uid == geteuid() &&
        facts.st_size == sizeof *channel->data && gp_channel_has_peer(channel) && map(channel) &&
        channel->data->ready && take_lock(channel->descriptor, APPLICATION))
        return true;
    gp_channel_close(channel);
    return false;
}
