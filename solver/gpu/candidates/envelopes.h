/* Envelopes whose capacity depends on the neighbours or on a queue. These take one job's packer and
 * its open choices, and set those that they close to NULL. */
#ifndef GP_SOLVER_GPU_CANDIDATES_ENVELOPES_H
#define GP_SOLVER_GPU_CANDIDATES_ENVELOPES_H

#include "solver/gpu/candidates/estimates.h"

/* Takes back what was found in another crowd. */
void gp_reset_envelope(const struct gp_packer *split, gp_choice *envelope);

/* Closes the envelopes that cannot serve the rate in this crowd, and raises the pressure and power
 * of the rest to the least that they can have in it. */
void gp_rate_envelopes(struct gp_packer *split, gp_choice **choices, int count,
                       const gp_crowd *crowd);

/* The same again, after simulating the queues that decide whether this size is enough. */
void gp_examine_envelope(struct gp_packer *split, gp_choice **choices, int count, int units);

#endif
