/* Random workloads that are known to be feasible: a plan is drawn first, and the limits are read
 * off it, often to the last digit. */
#ifndef GP_TESTS_PLANTED_H
#define GP_TESTS_PLANTED_H

#include "models/core/number.h"
#include "models/evaluate/model.h"

#include <gsl/gsl_randist.h>

#define WORKLOAD_FILE "workload.xml"

/* Writes devices, profiles and a workload with no limits in the current folder, and loads them.
 * With `mixed`, a second type has a mechanism of its own, and replicas may take several cards. */
gp_workload *draw_inputs(gp_ctx *ctx, gsl_rng *random, gp_mechanism mechanism, bool mixed);
/* The same with a few dies of one product, on all of which each job has one profile. */
gp_workload *draw_family_inputs(gp_ctx *ctx, gsl_rng *random, gp_mechanism mechanism);

/* Gives the workload the objective and limits that `witness` meets. False, with no error, if no
 * plan could be drawn. */
bool plant_plan(gp_ctx *ctx, gsl_rng *random, gp_objective objective, gp_workload *workload,
                gp_plan *witness);

/* Adds nodes, and limits on tenants and replicas that the witness meets. */
void plant_cluster(gp_ctx *ctx, gsl_rng *random, gp_workload *workload, const gp_plan *witness);

static inline bool chance(gsl_rng *random, double odds)
{
    return gsl_rng_uniform(random) < odds;
}

static inline int between(gsl_rng *random, int least, int most)
{
    return least + (int)gsl_rng_uniform_int(random, most - least + 1);
}

#endif
