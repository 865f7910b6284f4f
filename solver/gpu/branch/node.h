/* One node of the branch and bound: minimising its Lagrangian bound (node.c), and branching
 * (branching.c). */
#ifndef GP_SOLVER_GPU_BRANCH_NODE_H
#define GP_SOLVER_GPU_BRANCH_NODE_H

#include "solver/gpu/lagrangian/level_bundle.h"
#include "solver/gpu/primal/recovery.h"

#include <stdint.h>

/* Slots in a hash table of the picks that primal recovery has tried. A collision only repeats
 * work. */
#define GP_REMEMBERED_PICKS 1024

/* The plans made of these candidates whose total pressure is between `low` and `high`. */
typedef struct {
    gp_ctx memory;
    gp_gpu_candidate **candidates;
    int count;
    gp_pressure low, high;
    double bound;
    double *prices; /* that gave the bound */
} gp_tree_node;

/* Every open candidate. It borrows the relaxation's list, and has no prices yet. */
gp_tree_node gp_root_node(const gp_relaxation *relaxation);

typedef struct {
    gp_search *search;
    gp_relaxation relaxation;
    gp_level_bundle dual;
    gp_recovery recovery;
    double pruned_bound; /* the best bound among the plans that have been pruned */
    bool started;

    double *prices;
    gp_pick *best_picks;          /* at the node's best prices */
    gp_gpu_candidate **cut_picks; /* for each cut, by job */
    uint64_t tried[GP_REMEMBERED_PICKS];
} gp_bounder;

bool gp_bounder_make(gp_ctx *ctx, gp_subproblem *subproblem, gp_search *search,
                     gp_candidate_kind kind, gp_bounder *bounder);

/* Lowers the node's bound, with primal recovery at each new set of picks. False if that prunes the
 * node; otherwise the relaxation is left with the candidates that are still open. */
bool gp_node_bound(gp_bounder *bounder, gp_tree_node *node);

/* Either the total of one pressure is divided, or one job's candidates are. */
typedef struct {
    int resource; /* or -1 */
    double pressure;
    int job;   /* or -1 */
    int place; /* the first of the job's open candidates to go to the upper side */
    bool upper_first;
} gp_branch;

/* False if the node is down to one candidate for each job, and to a narrow range of pressure. */
bool gp_node_branch(gp_bounder *bounder, const gp_tree_node *node, gp_branch *branch);

#endif
