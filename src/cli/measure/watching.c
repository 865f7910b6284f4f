#include "src/cli/measure/watching.h"

#include "src/format/io/file.h"

#include <string.h>

bool gp_check_watch_outputs(gp_ctx *ctx, const gp_watch_options *watch)
{
    const char *const outputs[] = {watch->timeline, watch->metrics};
    for (int i = 0; i < GP_LENGTH(outputs); i++)
        if (outputs[i] && strcmp(outputs[i], "-") == 0)
            return gp_fail(ctx, GP_BAD_INPUT, "--timeline and --metrics each need a file");
    return gp_file_check_outputs(ctx, outputs, GP_LENGTH(outputs));
}
