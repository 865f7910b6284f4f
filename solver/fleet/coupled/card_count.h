/* Chooses how many cards a coupled fleet uses, and of which types, by a drop heuristic and
 * bisection on their cost.
 * Annealing says whether the jobs fit. */
#ifndef GP_FLEET_COUPLED_CARD_COUNT_H
#define GP_FLEET_COUPLED_CARD_COUNT_H

#include "solver/fleet/coupled/state.h"

/* Where cards cost nothing, a search may use as many as there are fragments. */
bool gp_open_free_cards(const gp_coupled_search *self, gp_assignment *assignment);
/* Where cards cost, it opens more of them until the jobs fit. Otherwise it tries harder. */
bool gp_make_feasible(gp_coupled_search *self, gp_assignment *assignment, bool *holds);
/* For an assignment that holds: closes cards, and under `cost` tries cheaper sets of nodes. */
bool gp_reduce_cards(gp_coupled_search *self, gp_assignment *assignment);

#endif
