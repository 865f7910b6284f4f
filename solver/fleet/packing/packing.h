/* Replicas on cards. Units, memory, MPS clients, power and layouts always hold; a job's demand may
 * be short. */
#ifndef GP_SOLVER_FLEET_PACKING_PACKING_H
#define GP_SOLVER_FLEET_PACKING_PACKING_H

#include "solver/fleet/master/master_solution.h"

#include <sys/queue.h>

typedef struct gp_bin gp_bin;

typedef struct gp_replica {
    int job, room;
    const gp_candidate *candidate;
    gp_bin *bin;
    double fill;
    double rate; /* set by the built */
    bool kept;   /* it runs already, and must stay as it is */
    LIST_ENTRY(gp_replica) in_bin, in_job;
} gp_replica;
typedef LIST_HEAD(gp_replicas, gp_replica) gp_replicas;

typedef struct {
    short kind, tenants;
    int units, clients;
    double memory_mib;
} gp_room;

/* One card. While it is empty it costs nothing, and can become any kind. */
struct gp_bin {
    int card_kind, layout, tenants;
    double power_w;
    double fill; /* the fraction of its worth that is taken */
    gp_replicas replicas;
    gp_room rooms[GP_MAX_ROOMS];
    const gp_plan_gpu *old; /* the running card that it stands for, or NULL */
    bool undisturbed;       /* that card needs no drain */
};

typedef struct {
    gp_replicas replicas; /* by ascending cost per rate */
    double supplied;
    double metered_cost, shortfall;
    double footprint_per_rate;
    int short_position; /* in the packing's short_jobs; -1 if it is not there */
    bool stale;
} gp_supply;

typedef struct {
    gp_replica *added; /* NULL for a removal */
    gp_bin *bin;
    int room, job;
    const gp_candidate *candidate;
} gp_move;

/* Lower is better, in this order. */
typedef struct {
    double shortfall; /* roughly, in cards */
    double cost;
    double sprawl; /* falls as free space gathers on fewer cards */
} gp_score;

typedef struct {
    gp_ctx *ctx;
    const gp_covering *covering;
    gp_bin *bins;
    int bin_count, bin_limit; /* the bins past bin_count are empty */
    gp_supply *supplies;
    int *short_jobs, short_count; /* as of the last gp_packing_score */
    int *cards_used;              /* for each type */
    double *worth;                /* for each kind of card */
    double footprint_price;       /* keeps space from ever being free */
    bool failed;                  /* memory ran out, and the error is recorded */

    gp_score score;
    int *stale_jobs, stale_count, first_empty;
    gp_replicas unused;
    gp_move *moves; /* since the last checkpoint */
    int move_count;
    bool recording;
} gp_packing;

/* `prices` are those of the covering's candidates. */
gp_packing *gp_packing_new(gp_ctx *ctx, const gp_covering *covering, const double *prices,
                           int bin_limit);
/* The same replicas under another covering with the same candidates. */
bool gp_packing_merge(gp_packing *packing, const gp_packing *other);

/* What the search charges for the space that a candidate takes. */
static inline double gp_packing_rent(const gp_packing *packing, const gp_candidate *candidate)
{
    return candidate->price + packing->footprint_price * candidate->footprint;
}

static inline double gp_packing_unmet(const gp_packing *packing, int job)
{
    return packing->covering->jobs[job].demand - packing->supplies[job].supplied;
}

/* NULL at the limit. */
gp_bin *gp_packing_empty_bin(gp_packing *packing);

/* The room that the candidate would get, or -1. `instead` is a replica there to disregard, or NULL.
 */
int gp_packing_room(const gp_packing *packing, const gp_bin *bin, const gp_candidate *candidate,
                    const gp_replica *instead);
/* NULL only if memory ran out. */
gp_replica *gp_packing_add(gp_packing *packing, gp_bin *bin, int room, int job,
                           const gp_candidate *candidate);
void gp_packing_remove(gp_packing *packing, gp_replica *replica);
/* The candidate must fit in the replica's place. */
void gp_packing_replace(gp_packing *packing, gp_replica *replica, const gp_candidate *candidate);

gp_score gp_packing_score(gp_packing *packing);

/* Undo reverses every change since the last checkpoint. */
void gp_packing_checkpoint(gp_packing *packing);
void gp_packing_undo(gp_packing *packing);

#endif
