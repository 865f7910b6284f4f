/* Device code from GPUPLAN_DEVICE_CODE takes the place of what is built in, so that a kernel can be
 * changed on a node that has nvcc but cannot build the rest. */
#include "kernels/images.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Callers keep images for as long as they like, so these are never freed. */
typedef struct replacement {
    struct replacement *next;
    char path[PATH_MAX];
    _Alignas(16) char bytes[]; /* followed by a NUL */
} replacement;

static replacement *replacements;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* The driver refuses this, so a file that cannot be read is never passed over in silence. */
static _Alignas(16) const char unreadable[16];

const char *gp_device_code_folder(void)
{
    const char *folder = secure_getenv("GPUPLAN_DEVICE_CODE");
    return folder && *folder ? folder : NULL;
}

/* NULL if there is no such file. */
static const char *read_once(const char *path)
{
    for (const replacement *known = replacements; known; known = known->next)
        if (strcmp(known->path, path) == 0)
            return known->bytes;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return errno == ENOENT ? NULL : unreadable;
    struct stat status;
    replacement *added =
        fstat(fileno(file), &status) == 0 ? calloc(1, sizeof *added + status.st_size + 1) : NULL;
    bool whole = added && fread(added->bytes, status.st_size, 1, file) == 1;
    fclose(file);
    if (!whole) {
        free(added);
        return unreadable;
    }
    snprintf(added->path, sizeof added->path, "%s", path);
    added->next = replacements;
    replacements = added;
    return added->bytes;
}

const void *gp_device_image(const char *name)
{
    const char *folder = gp_device_code_folder();
    const void *built_in = gp_built_in_image(name);
    if (!folder || !built_in)
        return built_in;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s%s", folder, name, strchr(name, '.') ? "" : ".fatbin");
    pthread_mutex_lock(&lock);
    const char *bytes = read_once(path);
    pthread_mutex_unlock(&lock);
    return bytes ? bytes : built_in;
}

const char *gp_claim_ptx(void)
{
    return gp_device_image("claim.ptx");
}
