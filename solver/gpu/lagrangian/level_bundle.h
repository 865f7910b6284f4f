/* The level bundle method, which minimises the Lagrangian bound over the prices. Each evaluation
 * gives a cut under the function, and the next point is the projection of the last onto the set
 * where all cuts are at or below a level. */
#ifndef GP_SOLVER_GPU_LAGRANGIAN_LEVEL_BUNDLE_H
#define GP_SOLVER_GPU_LAGRANGIAN_LEVEL_BUNDLE_H

#include "models/core/context.h"

#include <math.h>

#define GP_MOST_CUTS 32

typedef struct {
    double *normal;   /* of unit length */
    double length;    /* of the gradient */
    double height;    /* at the origin */
    bool feasibility; /* a feasibility cut, which bounds the domain and not the function */
    double weight;    /* its multiplier in the last projection */
    int last_used;
} gp_bundle_cut;

static inline void gp_drop_cut(gp_bundle_cut *cut)
{
    cut->height = -INFINITY;
    cut->weight = 0;
    cut->last_used = 0;
}

/* No coordinate is negative, and none of the first `ordered` is above the one before it. A step of
 * 1 should be a large one in each. */
typedef struct {
    int size, ordered;
    const double *metric; /* each coordinate's part in a squared distance */

    gp_bundle_cut cuts[GP_MOST_CUTS];
    int cut_count, clock;
    double cosines[GP_MOST_CUTS][GP_MOST_CUTS];
    double *trial, *outside, *pool_sums, *pool_weights;
    int *pool_ends;
} gp_level_bundle;

/* Allocates for its size, which must be set. */
bool gp_level_bundle_prepare(gp_ctx *ctx, gp_level_bundle *method);

static inline void gp_level_bundle_clear(gp_level_bundle *method)
{
    method->cut_count = 0;
}

/* Gives the cut's place, which may have been an older one's. */
int gp_level_bundle_add_cut(gp_level_bundle *method, const double *point, double value,
                            const double *gradient);

/* False, with the point unmoved, if the cuts show that nothing near reaches the level. The level
 * is then raised to what they show. */
bool gp_level_bundle_step(gp_level_bundle *method, double *point, double *level);

/* Projects a point onto the domain. */
void gp_level_bundle_project(gp_level_bundle *method, double *point);

#endif
