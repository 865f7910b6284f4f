/* The idle intervals, in a treap ordered by start. Each node sums up its subtree, so that a search
 * skips the gaps that are too short or too early, and stops at those that are too late. Node 0 is
 * the empty tree. */
#include "solver/graph/gaps.h"

#include <stdint.h>

/* Keeps rounding from hiding a gap that a task fits exactly. */
#define ROOM_MARGIN (1 + 1e-9)

typedef struct gp_gap {
    double start, end, room; /* room is the work that fits */
    double most_room, last_end;
    uint64_t sm_bits; /* SMs share a bit if their numbers are equal modulo 64 */
    int sm, fastest_sm;
    int child[2];
} gap;

bool gp_gaps_make(gp_ctx *ctx, const gp_dag *dag, gp_gaps *gaps)
{
    *gaps =
        (gp_gaps){GP_NEW(ctx, gap, dag->tasks + 1), .speed = dag->speed, .least_work = INFINITY};
    if (!gaps->nodes)
        return false;
    gaps->nodes[0] = (gap){.most_room = -1, .last_end = -1, .fastest_sm = INT32_MAX};
    for (int t = 0; t < dag->tasks; t++)
        gaps->least_work = gp_sooner(gaps->least_work, dag->work[t]);
    return true;
}

void gp_gaps_clear(gp_gaps *gaps)
{
    gaps->count = gaps->root = 0;
}

static uint32_t heap_rank(int node)
{
    uint32_t mixed = (uint32_t)node * 0x9E3779B1U;
    return (mixed ^ mixed >> 15) * 0x85EBCA77U;
}

static int side_of(const gap *nodes, int node, int parent)
{
    return nodes[node].start == nodes[parent].start ? node > parent
                                                    : nodes[node].start > nodes[parent].start;
}

static uint64_t sm_bit(int sm)
{
    return sm < 0 ? UINT64_MAX : (uint64_t)1 << sm % 64;
}

static void update_summary(gap *nodes, int node)
{
    gap *own = &nodes[node];
    const gap *left = &nodes[own->child[0]], *right = &nodes[own->child[1]];
    own->most_room = gp_later(own->room, gp_later(left->most_room, right->most_room));
    own->last_end = gp_later(own->end, gp_later(left->last_end, right->last_end));
    own->sm_bits = sm_bit(own->sm) | left->sm_bits | right->sm_bits;
    own->fastest_sm = gp_min(own->sm, gp_min(left->fastest_sm, right->fastest_sm));
}

static int insert(gap *nodes, int tree, int node)
{
    if (!tree) {
        update_summary(nodes, node);
        return node;
    }
    int side = side_of(nodes, node, tree);
    int child = nodes[tree].child[side] = insert(nodes, nodes[tree].child[side], node);
    if (child == node && heap_rank(child) > heap_rank(tree)) {
        nodes[tree].child[side] = nodes[child].child[!side];
        nodes[child].child[!side] = tree;
        update_summary(nodes, tree);
        tree = child;
    }
    update_summary(nodes, tree);
    return tree;
}

static int join(gap *nodes, int left, int right)
{
    if (!left || !right)
        return left + right;
    int top = heap_rank(left) > heap_rank(right) ? left : right;
    if (top == left)
        nodes[left].child[1] = join(nodes, nodes[left].child[1], right);
    else
        nodes[right].child[0] = join(nodes, left, nodes[right].child[0]);
    update_summary(nodes, top);
    return top;
}

static int erase(gap *nodes, int tree, int node)
{
    if (tree == node)
        return join(nodes, nodes[node].child[0], nodes[node].child[1]);
    int side = side_of(nodes, node, tree);
    nodes[tree].child[side] = erase(nodes, nodes[tree].child[side], node);
    update_summary(nodes, tree);
    return tree;
}

/* `node` is one to use again, or 0 for a new one. */
static void keep(gp_gaps *gaps, int node, int sm, double start, double end)
{
    double room = (end - start) * gaps->speed[sm] * ROOM_MARGIN;
    if (room < gaps->least_work)
        return;
    node = node ? node : ++gaps->count;
    gaps->nodes[node] = (gap){.start = start, .end = end, .room = room, .sm = sm};
    gaps->root = insert(gaps->nodes, gaps->root, node);
}

void gp_gaps_add(gp_gaps *gaps, int sm, double start, double end)
{
    keep(gaps, 0, sm, start, end);
}

void gp_gaps_fill(gp_gaps *gaps, const gp_slot *slot)
{
    gap old = gaps->nodes[slot->gap];
    gaps->root = erase(gaps->nodes, gaps->root, slot->gap);
    keep(gaps, slot->gap, old.sm, old.start, slot->start);
    keep(gaps, 0, old.sm, slot->end, old.end);
}

typedef struct {
    const gp_gaps *gaps;
    double ready, work;
    int sm;
    gp_slot *best;
} search;

/* Nothing in the tree can start before `floor`. */
static void search_tree(const search *wanted, int tree, double floor)
{
    const double *speed = wanted->gaps->speed;
    for (;;) {
        const gap *node = &wanted->gaps->nodes[tree];
        if (node->most_room < wanted->work || !(node->sm_bits & sm_bit(wanted->sm)))
            return;
        int fastest = gp_max(node->fastest_sm, wanted->sm);
        double soonest = floor + wanted->work / speed[fastest];
        if (soonest > node->last_end || !gp_beats_slot(soonest, fastest, wanted->best))
            return;
        search_tree(wanted, node->child[0], floor);
        floor = gp_later(floor, node->start);
        double end = floor + wanted->work / speed[node->sm];
        if (end <= node->end && gp_beats_slot(end, node->sm, wanted->best) &&
            (wanted->sm < 0 || wanted->sm == node->sm))
            *wanted->best = (gp_slot){floor, end, node->sm, tree};
        tree = node->child[1];
    }
}

void gp_gaps_search(const gp_gaps *gaps, double ready, double work, int sm, gp_slot *best)
{
    search_tree(&(search){gaps, ready, work, sm, best}, gaps->root, ready);
}
