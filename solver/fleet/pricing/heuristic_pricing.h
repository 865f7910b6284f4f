/* Finds profitable configurations by local search under the full model, and adds them to a pool. */
#ifndef GP_FLEET_HEURISTIC_PRICING_H
#define GP_FLEET_HEURISTIC_PRICING_H

#include "solver/fleet/master/column_pool.h"
#include "solver/fleet/master/fractional_solution.h"
#include "solver/fleet/search/moves.h"

/* It must not be moved once it is made. */
typedef struct {
    gp_column_pool *pool;
    double scale;           /* the size of a card's score */
    gp_evaluator evaluator; /* counts the work */
    gp_neighbour neighbour;
    gp_configuration current;
} gp_column_search;

bool gp_column_search_make(gp_ctx *ctx, gp_column_pool *pool, double scale, int seed,
                           gp_column_search *search);

/* Adds those that hold at the pool's goal, as they are or sized again. */
bool gp_offer_cards(gp_column_search *search, const gp_assignment *assignment);
/* Adds each fragment alone on a card, so that the pool covers every job whatever else it has. */
bool gp_offer_each_fragment(gp_column_search *search, const gp_assignment *assignment);

/* Sizes the pool's columns again for another fairness level, and takes fragments from those that
 * cannot hold it.
 */
bool gp_change_level(gp_column_search *search, double level);

/* Adds a card with the shares that round to whole partitions. Gives its profit, or -INFINITY. */
bool gp_offer_shares(gp_column_search *search, int type, const gp_job_share *shares, int count,
                     double *profit);

/* Runs short Metropolis chains, from the columns that the master uses at this temperature. */
bool gp_search_columns(gp_column_search *search, double temperature, double work);

#endif
