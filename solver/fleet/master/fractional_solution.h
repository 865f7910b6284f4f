/* A master's solution, in which jobs and cards may be divided. */
#ifndef GP_FLEET_FRACTIONAL_SOLUTION_H
#define GP_FLEET_FRACTIONAL_SOLUTION_H

#include "solver/fleet/master/price_proof.h"

/* A part of a job, at one setting. */
typedef struct {
    int job, family, setting;
    double fraction;
    double replicas;       /* that the whole job would take */
    double mhz;            /* on the family's representative */
    double score_per_watt; /* the price of power there */
} gp_job_share;

typedef struct {
    double *cards; /* for each type, how many are in use */
    gp_job_share *shares;
    int share_count;
    gp_price_proof prices; /* its arrays are NULL if there are none */
} gp_fractional_solution;

#endif
