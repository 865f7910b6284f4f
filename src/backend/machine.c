#include "src/backend/machine.h"

#include "models/core/number.h"

#include <time.h>

int gp_slots_of(const gp_code *code)
{
    int most = code->kernel->most_blocks_per_sm;
    return gp_min(code->blocks_per_sm, most > 0 ? gp_min(most, GP_MOST_SLOTS) : GP_MOST_SLOTS);
}

void gp_sleep(double seconds)
{
    if (seconds > 0)
        nanosleep(&(struct timespec){(time_t)seconds, fmod(seconds, 1) * 1e9}, NULL);
}

double gp_wall_clock(gp_backend *backend)
{
    (void)backend;
    return gp_now();
}

double gp_hang_seconds(const gp_session_spec *spec)
{
    return spec->hang_seconds > 0 ? spec->hang_seconds : GP_DEFAULT_HANG_SECONDS;
}
