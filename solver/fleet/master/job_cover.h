/* The cheapest replicas that cover one job's demand, at the candidates' current prices. */
#ifndef GP_SOLVER_FLEET_MASTER_JOB_COVER_H
#define GP_SOLVER_FLEET_MASTER_JOB_COVER_H

#include "solver/fleet/model/covering.h"

#define GP_COVER_PARTS 8

typedef struct {
    const gp_candidate *candidate;
    double count;
} gp_cover_part;

typedef struct {
    gp_cover_part parts[GP_COVER_PARTS + 1]; /* the one more is for replicas that only add spread */
    int part_count;
    double cost;  /* prices aside */
    double least; /* no cover's cost and price come to less */
} gp_cover;

/* Working space that is large enough for any job of the covering. */
typedef struct gp_coverer gp_coverer;
gp_coverer *gp_coverer_new(gp_ctx *ctx, const gp_covering *covering);

/* The job must have a candidate, a demand, and the cards and nodes that its limits ask for. */
gp_cover gp_cheapest_cover(gp_coverer *coverer, const gp_covering *covering, int job);

/* The least that any of the job's candidates takes in cost and price for each unit of rate. */
double gp_best_unit_cost(const gp_covering *covering, int job);

#endif
