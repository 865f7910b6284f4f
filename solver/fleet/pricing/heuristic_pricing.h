/* Finds profitable configurations by local search under the full model, and adds them to a pool. */
#ifndef GP_FLEET_HEURISTIC_PRICING_H
#define GP_FLEET_HEURISTIC_PRICING_H

#include "solver/fleet/master/column_pool.h"
#include "solver/fleet/master/fractional_solution.h"
#include "solver/fleet/search/moves.h"

/* It must not be moved once it is made. */
typedef struct {
    gp_column_pool *pool;
    gp_evaluator evaluator; /* counts the work */
    gp_neighbour neighbour;
    gp_configuration current;
} gp_column_search;

/* `scale` is the size of a card's score. */
bool gp_column_search_make(gp_ctx *ctx, gp_column_pool *pool, double scale, int seed,
                           gp_column_search *search);

/* Adds the card, sized again if it does not hold at the pool's goal. */
bool gp_offer_card(gp_column_search *search, const gp_configuration *card);
/* Adds each of its fragments alone, so that the pool covers them whatever else it has. */
bool gp_offer_fragments(gp_column_search *search, const gp_configuration *card);

/* Sizes the pool's columns again for another fairness level, and drops those that cannot hold it.
 */
bool gp_change_level(gp_column_search *search, double level);

/* Adds a card with the shares that round to whole partitions. Gives its profit, or -INFINITY. */
bool gp_offer_shares(gp_column_search *search, int type, const gp_job_share *shares, int count,
                     double *profit);

/* Runs short Metropolis chains, from the columns that the master uses at this temperature. */
bool gp_search_columns(gp_column_search *search, double temperature, double work);

#endif
