/* A packing's nodes, and how each job's replicas lie over cards and nodes. */
#ifndef GP_SOLVER_FLEET_PACKING_NODES_H
#define GP_SOLVER_FLEET_PACKING_NODES_H

#include "solver/fleet/packing/packing.h"

/* For gp_packing_new. */
bool gp_open_nodes(gp_packing *packing);
/* Enters a bin's card in the totals with a sign of 1, and takes it out with -1. */
void gp_count_card(gp_packing *packing, const gp_bin *bin, int sign);
/* Brings the bin's changes, and their total, up to date. */
void gp_count_changes(gp_packing *packing, gp_bin *bin);
/* Derives the supply of a job with placement limits from its replicas. */
void gp_assess_supply(gp_packing *packing, int job);

/* Ties a bin to a deployed card for good, before the packing has any replicas. */
void gp_bind_bin(gp_packing *packing, gp_bin *bin, const gp_deployed_card *card);
/* The most nodes of each type to use; NULL for no limit. */
void gp_limit_nodes(gp_packing *packing, const int *limits);

/* Whether the empty bin may become so many cards of the type, in one node. */
bool gp_can_open_cards(const gp_packing *packing, const gp_bin *bin, int type, int cards);
/* The node for the candidate's cards, if the job is the first on them. A node that would add to the
 * cost is taken only if the job needs it or `may_spend`. */
int gp_choose_node(gp_packing *packing, const gp_candidate *candidate, int job, bool may_spend);
/* What so many more cards there add to the cost. */
double gp_opening_cost(const gp_packing *packing, int card_kind, int cards, int node);

/* The sum of gp_replica_weight over the job's replicas on the bin's card, or in its node. */
double gp_domain_load(gp_packing *packing, int job, gp_failure_domain domain, const gp_bin *bin,
                      int node);

/* A replica's part of its job's traffic is in proportion to this. */
static inline double gp_replica_weight(const gp_covering *covering, int job,
                                       const gp_candidate *candidate)
{
    return covering->jobs[job].equal ? 1 : candidate->capacity;
}

/* For a job with limits. */
static inline double gp_proportional_rate(const gp_packing *packing, const gp_replica *replica,
                                          double rate)
{
    return rate * (gp_replica_weight(packing->covering, replica->job, replica->candidate) /
                   packing->supplies[replica->job].total_weight);
}

/* Whether the job's replicas would still be equal, if they must be. */
bool gp_matches_siblings(const gp_packing *packing, int job, const gp_candidate *candidate);

#endif
