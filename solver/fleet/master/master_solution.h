/* How many of each candidate and of each layout to use, before replicas are put on cards. */
#ifndef GP_SOLVER_FLEET_MASTER_MASTER_SOLUTION_H
#define GP_SOLVER_FLEET_MASTER_MASTER_SOLUTION_H

#include "solver/fleet/model/covering.h"

/* Replicas go to the cards of their own pool. */
typedef struct {
    int pool, job, count;
    const gp_candidate *candidate;
} gp_candidate_pick;

typedef struct {
    int pool, card_kind, layout, count;
} gp_layout_count;

typedef struct {
    gp_candidate_pick *picks;
    gp_layout_count *layouts; /* by ascending pool */
    int pick_count, layout_count;
    const int *node_limits; /* the most nodes of each type to use; may be NULL */
    const int *pool_nodes;  /* each pool's node among those of its type; may be NULL */
} gp_master_solution;

#endif
