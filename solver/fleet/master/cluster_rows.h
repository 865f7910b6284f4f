/* Nodes, tenancy, spread, survival and equal replicas in the MILP over pools. They are exact where
 * each pool is one card, and are relaxed otherwise. */
#ifndef GP_SOLVER_FLEET_MASTER_CLUSTER_ROWS_H
#define GP_SOLVER_FLEET_MASTER_CLUSTER_ROWS_H

#include "solver/fleet/master/pool_milp.h"

typedef struct {
    int *node_columns;   /* for each pool: counts its nodes, or tells whether its node is used */
    bool cuts_off_plans; /* so the MILP bounds nothing */
} gp_cluster_rows;

/* `columns` has every pick and layout, with its column in place of its count. Where nodes are paid
 * for, their cost goes into the objective and `cost_row`. */
bool gp_add_cluster_rows(gp_ctx *ctx, const gp_pool_milp *problem, gp_milp *milp,
                         const gp_master_solution *columns, int cost_row, gp_cluster_rows *added);

/* The most replicas of a candidate that a job could have any use for. */
double gp_most_replicas(const gp_covering *covering, int job, const gp_candidate *candidate);

#endif
