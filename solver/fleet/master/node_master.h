/* How many nodes of each type to use: the master problem of a Benders decomposition. Any prices for
 * the covering's rows give a cut, since the cards must be worth what the jobs take. */
#ifndef GP_SOLVER_FLEET_MASTER_NODE_MASTER_H
#define GP_SOLVER_FLEET_MASTER_NODE_MASTER_H

#include "solver/fleet/model/covering.h"

typedef struct gp_node_master gp_node_master;
gp_node_master *gp_node_master_new(gp_ctx *ctx, const gp_covering *covering);

/* Leaves the covering's candidates at these prices. */
bool gp_node_master_add_cut(gp_node_master *master, const double *prices);
/* Both ask for more nodes of some type than these. The first is for nodes that are proven too few,
 * and the second for those on which a search has only failed, after which nothing is bounded. */
void gp_node_master_refute(gp_node_master *master, const int *nodes);
void gp_node_master_exclude(gp_node_master *master, const int *nodes);

/* After a cut: from now on, seeks the nodes that are worth most within the cost limit, which bounds
 * nothing. Those that are deployed count for `bonus` times more. It may be called again. */
void gp_node_master_spend(gp_node_master *master, double cost_limit, const int *deployed,
                          double bonus);

typedef struct {
    const int *nodes; /* for each type, until the next solve; NULL if none were found */
    double cost;
    double bound; /* on the covering's cost; INFINITY if it has no plan, -INFINITY if unknown */
} gp_node_proposal;

bool gp_node_master_solve(gp_node_master *master, gp_node_proposal *proposal);

#endif
