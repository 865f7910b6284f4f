/* What a job would get and use at one entry of its table, on a card of a class. Every figure errs
 * on the optimistic side of the model, and stays so for any class inside that one. */
#ifndef GP_FLEET_ESTIMATE_H
#define GP_FLEET_ESTIMATE_H

#include "models/core/number.h"
#include "solver/fleet/master/fractional_solution.h"
#include "solver/fleet/pricing/card_class.h"

/* An entry of a job's table. On a continuous grid it stands for all clocks up to the next point. */
typedef struct {
    int setting, point;
} gp_table_place;

/* For the whole job. The arrays are for the two ends of the clocks at which it holds its limits,
 * and figures are linear between those. Exact pricing scans millions, so each is one cache line. */
typedef struct {
    float score[2];   /* -INFINITY if the job cannot run */
    float power_w[2]; /* of one replica */
    float along[2];   /* from the place's grid point to the next */
    float replicas;   /* may have a fraction */
    float memory;     /* of one replica, over the card's */
    float pressure[GP_RESOURCE_COUNT];
    int setting;
    uint16_t point, units, clients;
    uint16_t version; /* the caller's */
} gp_place_estimate;

/* Gives the pricer a cache of about so many predictions. */
bool gp_cache_predictions(gp_ctx *ctx, int count, gp_pricer *pricer);

/* The last point at which the class has a place. */
static inline int gp_last_place(const gp_pricer *pricer)
{
    const gp_card_class *card_class = &pricer->card_class;
    return gp_max(card_class->first_point, card_class->last_point - pricer->family->continuous);
}

/* From the job's table, which knows nothing of contention. It covers all the places up to `last`,
 * which may be past `place` only if the table rises with the clock. */
gp_place_estimate gp_estimate_alone(const gp_pricer *pricer, int job, gp_table_place place,
                                    int last);

/* Estimates the place again, with the full model at the class's least pressure. A queue is only
 * solved until the place is seen to make no more than `rival_profit`, and the result is then false.
 */
bool gp_estimate_contended(gp_pricer *pricer, int job, double rival_profit,
                           gp_place_estimate *estimate);

/* A job at one end of an estimate, under some pressure on its card. */
typedef struct {
    double throughput, sustained; /* before and after the margin */
    double headroom;              /* see gp_goal_headroom */
} gp_slowed_job;

gp_slowed_job gp_slow_job(gp_pricer *pricer, int job, const gp_place_estimate *estimate, int end,
                          gp_pressure on_card);

/* The price of one replica, but for its power and pressure, at the place's grid point. */
static inline double gp_replica_price(const gp_pricer *pricer, const gp_place_estimate *estimate)
{
    return pricer->unit_prices[estimate->units] + pricer->prices.of[GP_MEMORY] * estimate->memory +
           pricer->client_price * estimate->clients +
           pricer->clock_prices[estimate->point] * estimate->units;
}

/* The score less the price of the use, at the better end. */
static inline double gp_profit_of(const gp_pricer *pricer, const gp_place_estimate *estimate,
                                  int *end)
{
    const double *prices = pricer->prices.of, *clocks = &pricer->clock_prices[estimate->point];
    double per_watt = prices[GP_WATTS] * (1 / GP_WATTS_PER_UNIT);
    double per_span = (clocks[1] - clocks[0]) * estimate->units, profits[2];
    double price = estimate->replicas * gp_replica_price(pricer, estimate);
    for (int resource = 0; resource < GP_RESOURCE_COUNT; resource++)
        price += prices[GP_PRESSURES + resource] * estimate->pressure[resource];
    for (int i = 0; i < 2; i++)
        profits[i] = estimate->score[i] - estimate->replicas * (per_watt * estimate->power_w[i] +
                                                                per_span * estimate->along[i]);
    *end = profits[1] > profits[0];
    return (profits[1] > profits[0] ? profits[1] : profits[0]) - price;
}

/* On the family's representative. */
double gp_clock_of(const gp_pricer *pricer, const gp_place_estimate *estimate, int end);
gp_amounts gp_use_of(const gp_pricer *pricer, const gp_place_estimate *estimate, int end);
gp_job_share gp_share_of(const gp_pricer *pricer, int job, const gp_place_estimate *estimate,
                         int end, double fraction);

#endif
