/* How near its limits each service of a plan runs. */
#ifndef GP_EVALUATE_HEADROOM_H
#define GP_EVALUATE_HEADROOM_H

#include "models/evaluate/model.h"

/* For each job, the fraction by which its traffic can grow before a replica breaks one of the job's
 * own limits. The traffic is divided as the plan divides it, the neighbours' stays as it is, and a
 * job with `survive` has lost its worst card or node. NAN for a job with no rate, for a stage whose
 * limit is its pipeline's, and on a card that has no figures. */
double *gp_headrooms(gp_ctx *ctx, const gp_model *model, const gp_plan *plan);

#endif
