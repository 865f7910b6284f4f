#include "src/backend/cuda/settings.h"

#include "kernels/images.h"

#include <stdlib.h>
#include <sys/stat.h>

static bool read_choice(gp_ctx *ctx, const char *variable, const char *usual, const char *other,
                        bool *is_other)
{
    const char *value = getenv(variable);
    *is_other = gp_same_text(value, other);
    if (!value || !*value || *is_other || gp_same_text(value, usual))
        return true;
    return gp_fail(ctx, GP_BAD_INPUT, "%s is \"%s\", and must be %s or %s", variable, value, usual,
                   other);
}

bool gp_cuda_read_settings(gp_ctx *ctx, gp_cuda_settings *settings)
{
    const char *folder = gp_device_code_folder();
    struct stat status;
    if (folder && (stat(folder, &status) != 0 || !S_ISDIR(status.st_mode)))
        return gp_fail(ctx, GP_BAD_INPUT, "GPUPLAN_DEVICE_CODE is %s, which is not a folder",
                       folder);
    return read_choice(ctx, "GPUPLAN_CARVEOUT", "own", "shared", &settings->shared_carveout) &&
           read_choice(ctx, "GPUPLAN_GREEN_SPLIT", "joined", "nested", &settings->nested_green);
}
