#include "src/cli/measure/measuring.h"

#include <stdio.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

static void show_progress(const gp_profile *profile, const gp_point *point, int done, int total)
{
    /* The cursor is left at the start, so that a message can write over the line. */
    fputs(CLEAR_LINE, stderr);
    if (done < total)
        fprintf(stderr, "%d of %d: %s=%g gave %.4g a second\r", done, total,
                gp_unit_names[profile->unit], point->size[profile->unit], point->throughput);
}

static void show_remark(const char *text)
{
    fprintf(stderr, "%sgpuplan: %s\n", isatty(STDERR_FILENO) ? CLEAR_LINE : "", text);
}

void gp_show_sweep(gp_sweep *sweep)
{
    sweep->progress = isatty(STDERR_FILENO) ? show_progress : NULL;
    sweep->remark = show_remark;
}

bool gp_pass_on_interrupt(const volatile sig_atomic_t *interrupt)
{
    if (interrupt && *interrupt) {
        signal(*interrupt, SIG_DFL);
        raise(*interrupt);
    }
    return false;
}
