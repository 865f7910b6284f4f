/* Small seeded fleets, written as files in the test's folder and read back. */
#ifndef GP_TESTS_RANDOM_FLEET_H
#define GP_TESTS_RANDOM_FLEET_H

#include "models/evaluate/model.h"

typedef struct {
    int most_cards, most_jobs;
    bool coupled;     /* adds contention, unequal SMs, p99 limits and shared instances */
    bool few_clients; /* MPS on cards that take few, and jobs of one or two processes */
} fleet_shape;

/* `change` alters the first job's rate or floor, and nothing else. NULL if it has no model. */
const gp_model *random_fleet(gp_ctx *ctx, int seed, fleet_shape shape, double change);

#endif
