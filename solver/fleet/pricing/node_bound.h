/* Bounds the profit of a class of cards: a multiple-choice knapsack with one row for each supply,
 * in which a job may be left out. Any prices for the supplies give a Lagrangian bound. They come
 * from its linear relaxation, by column generation. */
#ifndef GP_FLEET_NODE_BOUND_H
#define GP_FLEET_NODE_BOUND_H

#include "solver/fleet/master/column_pool.h"
#include "solver/fleet/pricing/estimate.h"
#include "solver/lp/gub_simplex.h"

/* The places that are still open to one job. */
typedef struct {
    int job, count;
    int *places;      /* numbers of the bounder's estimates */
    bool is_required; /* the job is on the card; never for a service */
} gp_open_places;

/* Beside jobs, the relaxation chooses the card's type, and partitions that serve nothing. Those
 * stand for the capacity that a service's replicas leave unused. */
enum { GP_CARD_CHOICE = -1, GP_IDLE_CHOICE = -2 };

typedef struct {
    int job;
    int index; /* a place, a member of the family, or an idle partition's units */
    int end;
    double fraction;
} gp_node_column;

typedef struct {
    gp_card_class card_class;
    /* An estimate with this version is up to date. It changes when a branch raises the least
     * pressure or narrows the types, on which estimates depend. */
    int version;
    gp_amounts prices;
    gp_open_places *jobs;
    int job_count;
    int *storage;            /* the node's own, with room for all the jobs' places */
    gp_node_column *columns; /* room for GP_GUB_MOST_COLUMNS; on entry, those to start from */
    int column_count;
    double bound, value; /* of the profit above the cutoff, and of the linear relaxation */
} gp_pricing_node;

typedef struct {
    gp_place_estimate estimate;
    int place;
} gp_saved_estimate;

typedef struct {
    gp_ctx *ctx;
    const gp_column_pool *pool;
    gp_pricer pricer; /* counts the work */
    double scale;     /* the size of a card's score */
    double cutoff;    /* a node with no more profit than this is closed */

    /* For the current root. */
    gp_place_estimate *estimates;
    bool has_services, may_bind[GP_SUPPLIES];
    /* Estimates as they were before a node below the root made them again. */
    gp_saved_estimate *trail;
    int trail_count;

    /* Working space. */
    long node_count;
    gp_gub_programme *lp;
    float *profits; /* for each estimate */
    struct gp_job_state *states;
    struct gp_member_state *members;
    struct gp_entrant *entrants;
} gp_node_bounder;

#define GP_ROOT_VERSION 1

/* Leaves the estimates and their profits to the caller. */
bool gp_node_bounder_make(gp_ctx *ctx, const gp_column_pool *pool, double scale,
                          gp_node_bounder *bounder);

/* Unless the bound is 0 or less, this leaves the relaxation's prices in the node and the pricer,
 * and its solution among the node's columns. It closes the places that cannot beat the cutoff. */
bool gp_bound_node(gp_node_bounder *bounder, gp_pricing_node *node);

void gp_undo_trail(gp_node_bounder *bounder, int count);

#endif
