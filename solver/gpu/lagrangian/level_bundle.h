/* Lowers a convex function of prices by the level method: each evaluation gives a plane under the
 * function, and the next point is the nearest one at which all the planes are down to a level. */
#ifndef GP_SOLVER_GPU_LAGRANGIAN_LEVEL_BUNDLE_H
#define GP_SOLVER_GPU_LAGRANGIAN_LEVEL_BUNDLE_H

#include "models/core/context.h"

#include <math.h>

#define GP_PLANES 32

typedef struct {
    double *normal; /* of unit length */
    double length;  /* of the gradient */
    double height;  /* at the origin */
    bool wall;      /* not under the function, but around the points that are allowed */
    double weight;  /* its part in the last step, from 0 up */
    int last_used;
} gp_plane;

static inline void gp_plane_drop(gp_plane *plane)
{
    plane->height = -INFINITY;
    plane->weight = 0;
    plane->last_used = 0;
}

/* No coordinate is negative, and none of the first `ordered` is above the one before it. A step of
 * 1 should be a large one in each. */
typedef struct {
    int size, ordered;
    const double *metric; /* each coordinate's part in a squared distance */

    gp_plane planes[GP_PLANES];
    int plane_count, clock;
    double cosines[GP_PLANES][GP_PLANES];
    double *trial, *outside, *pool_sums, *pool_weights;
    int *pool_ends;
} gp_level_bundle;

/* Allocates for its size, which must be set. */
bool gp_level_bundle_prepare(gp_ctx *ctx, gp_level_bundle *descent);

static inline void gp_level_bundle_forget(gp_level_bundle *descent)
{
    descent->plane_count = 0;
}

/* Gives the plane's place, which may have been an older one's. */
int gp_level_bundle_add_plane(gp_level_bundle *descent, const double *point, double value,
                              const double *gradient);

/* False, with the point unmoved, if the planes show that nothing near reaches the level. The level
 * is then raised to what they show. */
bool gp_level_bundle_step(gp_level_bundle *descent, double *point, double *level);

/* Moves a point to the nearest that is allowed. */
void gp_level_bundle_confine(gp_level_bundle *descent, double *point);

#endif
