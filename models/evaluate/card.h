/* Partitions together on one card: their slowdowns and their power. Nothing here allocates. */
#ifndef GP_EVALUATE_CARD_H
#define GP_EVALUATE_CARD_H

#include "models/contention/contention.h"
#include "models/evaluate/model.h"

typedef struct {
    int job;
    gp_setting setting;
    double mhz;       /* the mean clock of its SMs */
    double power_mix; /* from gp_power_mix; 0 stands for 1 */
    double rate;      /* 0 for a job that is always busy */
    int instance;     /* only co-runners with the same value contend: under MIG, the start slot */

    /* Filled by gp_card_outcomes. */
    gp_outcome outcome;
    gp_demand demand;
    double slowdown;
} gp_corunner;

/* The part of the time for which a co-runner presses on its neighbours. Their slowest batches come
 * when all are busy at once, so where any job limits its p99 this is all of the time. */
double gp_pressing_time(const gp_model *model, double rate, double throughput_alone);

/* The summed pressure of those that contend with co-runner `self`, once their demands are filled.
 */
gp_pressure gp_pressure_on(const gp_corunner *corunners, int count, int self);

/* False if some co-runner's setting cannot run. */
bool gp_card_outcomes(const gp_model *model, int type, gp_corunner *corunners, int count);

/* Above idle and while busy; 0 if unknown. */
double gp_corunner_power(const gp_corunner *corunner);

typedef struct {
    double peak_w; /* with every co-runner busy: what a power cap limits */
    double mean_w; /* with each busy for its part of the time: what `energy` counts */
} gp_card_power;

/* `card_mhz` is the mean clock of all the card's SMs, which sets its idle power. */
gp_card_power gp_card_power_of(const gp_model *model, int type, double card_mhz,
                               const gp_corunner *corunners, int count);

#endif
