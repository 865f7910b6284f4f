/* The second half of ruin and recreate: randomised cheapest insertion on a few cards. */
#ifndef GP_SOLVER_FLEET_PACKING_INSERTION_H
#define GP_SOLVER_FLEET_PACKING_INSERTION_H

#include "solver/fleet/packing/packing.h"

#include <stdlib.h>

/* Both keep one try's work small, however large the fleet. */
enum { GP_NEIGHBOURHOOD_BINS = 12, GP_NEIGHBOURHOOD_JOBS = 256 };

/* The cards and jobs of one try. */
typedef struct {
    gp_packing *packing;
    unsigned short seed[3];
    gp_bin *bins[GP_NEIGHBOURHOOD_BINS];
    int jobs[GP_NEIGHBOURHOOD_JOBS];
    int bin_count, job_count;
} gp_neighbourhood;

/* From 0 up to 1. */
static inline double gp_neighbourhood_draw(gp_neighbourhood *near)
{
    return erand48(near->seed);
}

/* If the list is full, the bin takes the place of the fullest. */
void gp_neighbourhood_include(gp_neighbourhood *near, gp_bin *bin);

/* Serves the jobs in order, on the listed bins and on new ones. */
void gp_insert_replicas(gp_neighbourhood *near);

#endif
