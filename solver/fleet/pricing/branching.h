/* Divides a node of exact pricing in two, where its relaxation is most optimistic. */
#ifndef GP_FLEET_BRANCHING_H
#define GP_FLEET_BRANCHING_H

#include "solver/fleet/pricing/node_bound.h"

typedef enum {
    GP_ON_PRESSURE, /* of one resource */
    GP_ON_CLOCK,
    GP_ON_MEMBERS,
    GP_ON_COUNT,  /* of the partitions above a size */
    GP_ON_JOB,    /* whether it is on the card */
    GP_ON_SETTING /* of one job */
} gp_branch_kind;

typedef struct {
    gp_branch_kind kind;
    double optimism; /* about what the bound would fall by; 0 if there is no branch */
    int subject;     /* the resource, the size or the job */
    double at;       /* where the lower side ends */
} gp_branch;

/* For a node that gp_bound_node has just left open. */
gp_branch gp_choose_branch(gp_node_bounder *bounder, const gp_pricing_node *node);

/* The child's arrays must have room for the parent's. If the child has a new version, it is
 * `version`. False if it has no configuration. */
bool gp_make_child(const gp_node_bounder *bounder, const gp_pricing_node *parent, gp_branch branch,
                   bool is_upper, int version, gp_pricing_node *child);

#endif
