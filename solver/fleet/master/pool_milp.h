/* The fleet as an integer programme over pools. A pool is some cards of one type whose rows are
 * pooled. One pool for each type is a relaxation, which is exact for MIG instances with no power
 * cap; one pool for each card is exact unless instances are shared. */
#ifndef GP_SOLVER_FLEET_MASTER_POOL_MILP_H
#define GP_SOLVER_FLEET_MASTER_POOL_MILP_H

#include "solver/fleet/master/lagrangian.h"
#include "solver/lp/milp.h"

/* A change is one replica started or stopped. Giving up a card's layout counts for this many. */
#define GP_DRAIN_CHANGES 6

/* A card of the plan that runs now. */
typedef struct {
    const gp_plan_gpu *gpu;
    int type;
    int card_kind;               /* -1 if the covering has none at its clock */
    int layout;                  /* of all its instances, the empty ones too */
    gp_candidate_pick *replicas; /* those for which the covering has a candidate */
    int replica_count;
    /* The cards that it stands for: more than 1 for the first of a replica on several, and 0 for
     * the others and for what is left of such a replica. */
    int cards;
} gp_deployed_card;

typedef struct {
    int type, count;
    const gp_deployed_card *running; /* of a pool with one card; may be NULL */
    int node; /* under `by_card`, among those of its type; a node's pools are consecutive */
} gp_milp_pool;

typedef struct {
    const gp_covering *covering;
    const gp_pricing *relaxation; /* with the covering's candidates at its prices */
    const gp_milp_pool *pools;
    int pool_count;
    bool by_card;        /* in a cluster: each pool is a card, and not a whole type */
    double cost_limit;   /* may be INFINITY */
    bool fewest_changes; /* minimises starts, stops and drains in place of the cost */
    int column_limit;    /* a larger programme is left undecided */
    double work_limit;   /* nodes × columns; 0 for none */
} gp_pool_milp;

static inline bool gp_pooling_is_exact(const gp_covering *covering)
{
    return covering->row_count == covering->instance_kind_count && !gp_covers_cluster(covering);
}

typedef struct {
    gp_milp_outcome outcome;
    double bound; /* among solutions within the cost limit */
    gp_master_solution solution;
} gp_pool_milp_result;

bool gp_pool_milp_solve(gp_ctx *ctx, const gp_pool_milp *programme, const gp_solve_options *options,
                        gp_pool_milp_result *result);

#endif
