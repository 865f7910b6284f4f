/* The bound. With a price on each SM and on all else that jobs share, every job can pick for
 * itself, and the knapsack combines them exactly. Any prices give a valid bound. */
#ifndef GP_SOLVER_GPU_LAGRANGIAN_RELAXATION_H
#define GP_SOLVER_GPU_LAGRANGIAN_RELAXATION_H

#include "solver/gpu/candidates/estimates.h"
#include "solver/gpu/lagrangian/knapsack.h"

typedef struct {
    gp_choice *choice;
    double mhz;
} gp_pick;

/* Prices are one slope for each drop in the ladder, then one price for each use. They are scaled
 * so that 1 is a high price. */
typedef struct {
    gp_space *space;
    gp_search *search;
    double scale;           /* the size of a score */
    double limits[GP_USES]; /* INFINITY where there is none */
    int price_count;
    double tilt; /* taken off every slope, where slow SMs save power */
    double *metric;

    /* The choices still open, by job and then by units. */
    gp_choice **choices;
    int count;
    int *first;       /* by job, and one past the last */
    gp_crowd *crowds; /* by job, as of the last tightening */

    /* From the last evaluation. */
    gp_pick *picks;
    double *gradient; /* of the bound over the scale */
    double fixed_part;

    gp_knapsack knapsack;
    int *units, *picked;
    double *profits, *best_with;
} gp_relaxation;

/* Opens the space's choices up to this kind that meet the search's goal and are not outdone. */
bool gp_relaxation_make(gp_ctx *ctx, gp_space *space, gp_search *search, gp_choice_kind kind,
                        gp_relaxation *relaxation);

void gp_relaxation_load(gp_relaxation *relaxation, gp_choice *const *choices, int count);

static inline bool gp_relaxation_is_open(const gp_relaxation *relaxation, const gp_choice *choice)
{
    return choice->place < relaxation->count && relaxation->choices[choice->place] == choice;
}

/* Closes the choices that cannot fit beside the least that the other jobs use. On a contended card
 * it rates them again, given a floor on the total pressure. */
void gp_relaxation_tighten(gp_relaxation *relaxation, gp_pressure least_total);

/* -INFINITY if the open choices cannot be combined. */
double gp_relaxation_evaluate(gp_relaxation *relaxation, const double *prices);

/* Simulates the picks' queues where that is still to do. True if there were any. */
bool gp_relaxation_examine_picks(gp_relaxation *relaxation);
void gp_relaxation_examine_all(gp_relaxation *relaxation);
/* About how much work that would be. */
double gp_relaxation_examining_work(const gp_relaxation *relaxation);

/* Closes the choices with which the last evaluation cannot exceed the cutoff, and gives the best
 * bound among them. */
double gp_relaxation_prune(gp_relaxation *relaxation, double cutoff);

/* A bound below this proves that the open choices hold no plan. */
double gp_relaxation_worst_score(const gp_relaxation *relaxation);

#endif
