/* One node of the search tree: lowering its bound, and choosing how to divide it. */
#ifndef GP_SOLVER_GPU_BRANCH_NODE_H
#define GP_SOLVER_GPU_BRANCH_NODE_H

#include "solver/gpu/lagrangian/level_bundle.h"
#include "solver/gpu/primal/recovery.h"

#include <stdint.h>

#define GP_REMEMBERED_PICKS 1024

/* The plans made of these choices whose total pressure is between `low` and `high`. */
typedef struct {
    gp_ctx memory;
    gp_choice **choices;
    int count;
    gp_pressure low, high;
    double bound;
    double *prices; /* that gave the bound */
} gp_tree_node;

/* Every open choice. It borrows the relaxation's list, and has no prices yet. */
gp_tree_node gp_root_node(const gp_relaxation *relaxation);

typedef struct {
    gp_search *search;
    gp_relaxation relaxation;
    gp_level_bundle descent;
    gp_realiser realiser;
    double settled; /* the best bound among the plans that have been set aside */
    bool started;

    double *prices;
    gp_pick *best_picks;     /* at the node's best prices */
    gp_choice **plane_picks; /* for each of the descent's planes, by job */
    uint64_t tried[GP_REMEMBERED_PICKS];
} gp_bounder;

bool gp_bounder_make(gp_ctx *ctx, gp_space *space, gp_search *search, gp_choice_kind kind,
                     gp_bounder *bounder);

/* Lowers the node's bound and tries the plans that come up. False if that settles the node;
 * otherwise the relaxation is left with the choices that are still open. */
bool gp_node_bound(gp_bounder *bounder, gp_tree_node *node);

/* Either the total of one pressure is divided, or one job's choices are. */
typedef struct {
    int resource; /* or -1 */
    double pressure;
    int job;   /* or -1 */
    int place; /* the first of the job's open choices to go to the upper side */
    bool upper_first;
} gp_branch;

/* False if the node is down to one choice for each job, and to a narrow range of pressure. */
bool gp_node_branch(gp_bounder *bounder, const gp_tree_node *node, gp_branch *branch);

#endif
