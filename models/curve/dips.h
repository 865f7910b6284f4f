/* Measured points that are slower than the points on both sides of them. */
#ifndef GP_CURVE_DIPS_H
#define GP_CURVE_DIPS_H

#include "models/core/profile.h"

typedef enum {
    GP_ALONG_SIZE,
    GP_ALONG_BATCH,
    GP_ALONG_PROCS,
    GP_ALONG_CLOCK,
    GP_AXIS_COUNT
} gp_along;

typedef struct {
    const gp_point *before, *point, *after; /* they differ only along the axis */
    gp_along axis;
    double depth;       /* below the slower neighbour, as a fraction of its throughput */
    bool within_spread; /* the repeats' noise could explain it */
} gp_dip;

typedef struct {
    gp_dip *items; /* by axis, then in the order of the settings */
    int count;
} gp_dips;

bool gp_find_dips(gp_ctx *ctx, const gp_profile *profile, gp_dips *dips);

/* The point's setting along an axis. */
double gp_point_along(const gp_point *point, gp_along axis);
/* Whether a prediction at this point's setting leans on the dip. A clock of 0 matches any. */
bool gp_dip_affects(const gp_dip *dip, const gp_point *setting);
/* One sentence: where it is, how deep, and whether it may be noise. */
const char *gp_dip_text(gp_ctx *ctx, const gp_profile *profile, const gp_dip *dip);

#endif
