/* Bounds throughput, cost or energy by column generation, and looks for better plans on the way. */
#ifndef GP_FLEET_COUPLED_SCORE_BOUND_H
#define GP_FLEET_COUPLED_SCORE_BOUND_H

#include "solver/fleet/coupled/state.h"

/* For a search that has a best assignment. */
bool gp_bound_score(gp_coupled_search *search);

#endif
