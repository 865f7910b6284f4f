#include "models/curve/clock_share.h"

#include "models/curve/curve.h"

#include <math.h>

/* The fraction of the peak at which DRAM alone sets a job's speed. */
static const double dram_full = 0.9;

/* The part of the time that DRAM is full does not follow the SMs' clock. Without that figure, what
 * more SMs cannot shorten is taken to be what a faster clock cannot. */
static double estimate(const gp_prediction *figures)
{
    if (isnan(figures->dram_pct))
        return figures->parallel_share;
    double load = fmin(figures->dram_pct / 100 / dram_full, 1);
    return 1 - load * load;
}

bool gp_estimate_clock_shares(gp_ctx *ctx, gp_profile *profile, const gp_device *device)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_curve *curve = gp_curve_new(&scratch, profile, device);
    if (!curve)
        return false;
    for (gp_point *point = profile->points; point < profile->points + profile->point_count;
         point++) {
        gp_prediction figures;
        if (isnan(point->clock_share) &&
            gp_curve_at(gp_curve_on_gpus(curve, point->gpus), gp_point_query(profile->unit, point),
                        &figures))
            point->clock_share = estimate(&figures);
    }
    return true;
}
