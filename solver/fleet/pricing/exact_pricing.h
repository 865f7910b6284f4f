/* Proves that no configuration of any card has more than some profit at a pool's duals, by
 * depth-first branch and bound over classes of cards. */
#ifndef GP_FLEET_EXACT_PRICING_H
#define GP_FLEET_EXACT_PRICING_H

#include "solver/fleet/master/price_proof.h"
#include "solver/fleet/pricing/heuristic_pricing.h"
#include "solver/options.h"

/* As a fraction of the clearance: no branch is made for less, and the solution is a relaxed column.
 */
#define GP_SLIGHT_OPTIMISM 0.25

typedef struct gp_exact_pricer gp_exact_pricer;

/* The configurations that it finds go to the search's pool. `scale` is the size of a card's score.
 */
gp_exact_pricer *gp_exact_pricer_new(gp_ctx *ctx, gp_column_search *search, double scale,
                                     const gp_solve_options *options);

typedef struct {
    double cutoff; /* the profit to prove */
    /* A configuration that is found near or above it is put this far below, by raising the duals of
     * its jobs. */
    double clearance;
    double cards; /* about how many the bound counts */
    double
        work; /* in steps of about a nanosecond; past it, the cutoff rises until the search ends */
    double most_rise; /* the search gives up soon after this much `dual_rise` */
} gp_pricing_request;

typedef struct {
    gp_price_proof proof; /* its arrays are NULL if the search was cut short */
    double dual_rise;     /* what the higher duals and cutoff add to the bound */
    double work;
} gp_pricing_result;

bool gp_price_cards_exactly(gp_ctx *ctx, gp_exact_pricer *self, gp_pricing_request request,
                            gp_pricing_result *result);

#endif
