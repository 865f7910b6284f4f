/* The most profitable way to run one job on the pricer's class of cards, at its prices. */
#ifndef GP_FLEET_JOB_PRICING_H
#define GP_FLEET_JOB_PRICING_H

#include "solver/fleet/pricing/estimate.h"

typedef struct {
    int job;
    gp_place_estimate estimate;
    int end;
    double profit; /* -INFINITY if there is no way */
} gp_priced_job;

static inline gp_table_place gp_place_of(const gp_priced_job *priced)
{
    return (gp_table_place){priced->estimate.setting, priced->estimate.point};
}

/* The best that hill climbing finds from a place; and the best of all, for which a good start only
 * saves time. */
gp_priced_job gp_price_nearby(gp_pricer *pricer, int job, gp_table_place start);
gp_priced_job gp_price_exactly(gp_pricer *pricer, int job, gp_table_place start);

#endif
