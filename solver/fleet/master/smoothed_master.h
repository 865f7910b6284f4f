/* The restricted master over a pool of configurations, with an entropy term. That makes its dual
 * smooth, and its duals central among the optimal ones, so they need no other stabilisation. */
#ifndef GP_FLEET_SMOOTHED_MASTER_H
#define GP_FLEET_SMOOTHED_MASTER_H

#include "solver/fleet/master/column_pool.h"

typedef struct {
    /* A column is used exp(profit / temperature) times. */
    double temperature;
    /* The size of a card's score. With no objective the cards in use are minimised, and their mean
     * price is this. */
    double scale;
    int iterations;
} gp_smoothing;

/* Improves the pool's duals, and adds its work in steps of about a nanosecond. */
bool gp_solve_smoothed_master(gp_column_pool *pool, gp_smoothing request, double *work);

/* How many times the master uses the column. */
double gp_column_uses(const gp_column_pool *pool, const gp_card_column *column, double temperature);

/* The highest among the pool's columns; 0 if it has none. */
double gp_highest_profit(const gp_column_pool *pool);

#endif
