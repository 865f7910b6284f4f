#include "solver/gpu/branch/tree.h"

#include "solver/gpu/branch/node.h"

/* The search stops when its open nodes take this much memory. This and the figures below are
 * heuristic. */
#define MOST_WAITING_BYTES (24 << 20)
/* Diving finds plans, and taking the best node lowers the bound. */
#define NODES_BETWEEN_DIVES 8
/* Once the bound can fall no further, this many nodes may go by with no better plan. */
#define STALL_NODES 300
/* Strategic oscillation gets one part in this many of the work at a leaf, and at any other new
 * picks. */
#define LEAVES_IN_ALLOWANCE 30
#define PICKS_IN_ALLOWANCE 1000

typedef struct {
    gp_ctx *ctx;
    gp_bounder bounder;
    gp_tree_node *heap; /* the best bound first */
    int count;
    size_t bytes;
    double leaf_bound; /* the best bound among the nodes that could be neither pruned nor divided */
    int nodes, last_gain;
    double allowance; /* of work */
} tree;

static size_t node_bytes(const tree *search, const gp_tree_node *node)
{
    return 2 * sizeof *node + sizeof(gp_gpu_candidate *) * node->count +
           sizeof(double) * search->bounder.relaxation.price_count;
}

/* Takes the node, even on failure. */
static bool push(tree *search, gp_tree_node *node)
{
    if (!GP_APPEND(search->ctx, search->heap, search->count)) {
        gp_ctx_close(&node->memory);
        return false;
    }
    int at = search->count - 1;
    for (; at > 0 && search->heap[(at - 1) / 2].bound < node->bound; at = (at - 1) / 2)
        search->heap[at] = search->heap[(at - 1) / 2];
    search->heap[at] = *node;
    search->bytes += node_bytes(search, node);
    return true;
}

static gp_tree_node pop(tree *search)
{
    gp_tree_node best = search->heap[0], last = search->heap[--search->count];
    int at = 0;
    for (int child = 1; child < search->count; at = child, child = 2 * at + 1) {
        if (child + 1 < search->count && search->heap[child + 1].bound > search->heap[child].bound)
            child++;
        if (search->heap[child].bound <= last.bound)
            break;
        search->heap[at] = search->heap[child];
    }
    search->heap[at] = last;
    search->bytes -= node_bytes(search, &best);
    return best;
}

/* A node like `parent` with the open candidates, less those from `skip_from` up to `skip_to`. */
static bool make_node(tree *search, const gp_tree_node *parent, int skip_from, int skip_to,
                      gp_tree_node *node)
{
    const gp_relaxation *relaxation = &search->bounder.relaxation;
    *node = *parent;
    node->memory = gp_ctx_open(search->ctx->error);
    node->count = 0;
    node->candidates =
        GP_NEW(&node->memory, gp_gpu_candidate *, relaxation->count - (skip_to - skip_from));
    node->prices = gp_copy(&node->memory, parent->prices, relaxation->price_count, sizeof(double));
    if (!node->candidates || !node->prices) {
        gp_ctx_close(&node->memory);
        return false;
    }
    for (int i = 0; i < relaxation->count; i++)
        if (i < skip_from || i >= skip_to)
            node->candidates[node->count++] = relaxation->candidates[i];
    return true;
}

static bool make_child(tree *search, const gp_tree_node *parent, gp_branch branch, bool upper,
                       gp_tree_node *child)
{
    const int *first = search->bounder.relaxation.first;
    if (branch.job >= 0)
        return upper ? make_node(search, parent, first[branch.job], branch.place, child)
                     : make_node(search, parent, branch.place, first[branch.job + 1], child);
    if (!make_node(search, parent, 0, 0, child))
        return false;
    if (upper)
        child->low.on[branch.resource] = branch.pressure;
    else
        child->high.on[branch.resource] = branch.pressure;
    return true;
}

/* Whether the node has one candidate for each job, and so few placements that all have been tried.
 */
static bool enumerated(tree *search, const gp_tree_node *node)
{
    gp_relaxation *relaxation = &search->bounder.relaxation;
    return relaxation->count <= relaxation->subproblem->problem->job_count &&
           (isinf(gp_relaxation_evaluate(relaxation, node->prices)) ||
            gp_enumerate_leaf(&search->bounder.recovery, relaxation->picks));
}

/* A leaf that cannot be enumerated gets one long search, and keeps its bound. */
static void search_open_leaf(tree *search, const gp_tree_node *node)
{
    gp_recovery *recovery = &search->bounder.recovery;
    double oscillation_work = recovery->oscillation_work;
    recovery->oscillation_work = search->allowance / LEAVES_IN_ALLOWANCE;
    recovery->bound = node->bound;
    gp_recover(recovery, search->bounder.relaxation.picks);
    recovery->oscillation_work = oscillation_work;
    search->leaf_bound = fmax(search->leaf_bound, node->bound);
}

static bool must_stop(const tree *search)
{
    const gp_search *state = search->bounder.search;
    bool bound_is_final =
        state->found && search->count && search->heap->bound <= search->leaf_bound;
    return gp_search_spent(state) || search->bytes > MOST_WAITING_BYTES ||
           (bound_is_final && !state->options->deadline &&
            search->nodes > search->last_gain + STALL_NODES);
}

/* Takes the node. A dive goes on into one child each time, down to a leaf. */
static bool explore(tree *search, gp_tree_node node, bool dive)
{
    gp_search *state = search->bounder.search;
    for (;;) {
        double score = state->found ? state->score : -INFINITY;
        bool open = gp_node_bound(&search->bounder, &node);
        search->nodes++;
        search->bounder.recovery.oscillation_work = search->allowance / PICKS_IN_ALLOWANCE;
        if (state->found && state->score > score)
            search->last_gain = search->nodes;
        gp_branch branch;
        open = open && !enumerated(search, &node);
        if (!open || !gp_node_branch(&search->bounder, &node, &branch)) {
            if (open)
                search_open_leaf(search, &node);
            gp_ctx_close(&node.memory);
            return true;
        }
        gp_tree_node later, next;
        bool made = make_child(search, &node, branch, !branch.upper_first, &later) &&
                    push(search, &later) &&
                    make_child(search, &node, branch, branch.upper_first, &next);
        gp_ctx_close(&node.memory);
        if (!made)
            return false;
        if (!dive || must_stop(search))
            return push(search, &next);
        node = next;
    }
}

static bool explore_all(tree *search)
{
    gp_search *state = search->bounder.search;
    gp_tree_node whole = gp_root_node(&search->bounder.relaxation), root;
    whole.prices = search->bounder.prices;
    if (!make_node(search, &whole, 0, 0, &root) || !explore(search, root, true))
        return false;
    for (int taken = 1; search->count && search->heap->bound > gp_search_cutoff(state); taken++) {
        if (must_stop(search))
            break;
        if (!explore(search, pop(search), !state->found || taken % NODES_BETWEEN_DIVES == 0))
            return false;
    }
    return true;
}

bool gp_tree_search(gp_subproblem *subproblem, gp_search *search, gp_candidate_kind kind,
                    double *bound)
{
    GP_SCRATCH(scratch, subproblem->ctx->error);
    tree *whole = GP_NEW(&scratch, tree, 1);
    if (!whole || !gp_bounder_make(&scratch, subproblem, search, kind, &whole->bounder))
        return false;
    whole->ctx = &scratch;
    whole->allowance = fmin(search->work_limit - search->work, 1e9);
    whole->leaf_bound = -INFINITY;
    bool searched = explore_all(whole);
    *bound = fmax(whole->bounder.pruned_bound, whole->leaf_bound);
    if (whole->count)
        *bound = fmax(*bound, whole->heap->bound);
    if (search->found)
        *bound = fmax(*bound, search->score);
    for (int i = 0; i < whole->count; i++)
        gp_ctx_close(&whole->heap[i].memory);
    return searched;
}
