/* Asks by column generation whether the jobs fit on the cards: at all, or at a fairness level. The
 * master minimises the cards, and a proof that it needs more than there are refutes the level. */
#ifndef GP_FLEET_COUPLED_LEVEL_BOUND_H
#define GP_FLEET_COUPLED_LEVEL_BOUND_H

#include "solver/fleet/coupled/state.h"

/* For a search with no plan: finds one, proves that there is none, or runs out of work. The start
 * has every job, on cards that need not hold. */
bool gp_seek_any_plan(gp_coupled_search *search, const gp_assignment *start);

/* For a search that has a best assignment: lowers the bound on the level, and may raise the plan's.
 */
bool gp_bound_level(gp_coupled_search *search);

#endif
