/* Deciding which of a service's settings are worth a simulation of their queue. */
#ifndef GP_SOLVER_FLEET_MODEL_QUEUE_SAMPLING_H
#define GP_SOLVER_FLEET_MODEL_QUEUE_SAMPLING_H

#include "solver/fleet/model/covering.h"

/* With more settings than this on one kind of card, only a sample is simulated. */
#define GP_MOST_CONFIRMED 400

typedef struct {
    gp_candidate candidate; /* with p99-ms, its capacity is at first the fast model's ceiling */
    double slowdown;
    bool deployed;
} gp_unconfirmed;

typedef struct {
    const gp_covering *covering;
    int job, type;
} gp_confirmer;

/* The simulated capacity, or 0 if it is not above `rival`. */
double gp_confirmed_capacity(const gp_confirmer *confirmer, const gp_unconfirmed *item,
                             double rival);

/* Sets the speed of those that are left out to 0. What stays is each process count's most promising
 * batch, at sizes that pack well, and the least setting that takes the job's whole rate. The
 * unconfirmed are in order of instance, units and falling speed. */
void gp_sample_unconfirmed(const gp_confirmer *confirmer, gp_unconfirmed *unconfirmed, int count);

#endif
