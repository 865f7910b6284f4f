/* Tightens, at a node, the envelopes whose capacity depends on co-runners or on a queue. These take
 * one job's replica knapsack and open candidates, and set those that they close to NULL. */
#ifndef GP_SOLVER_GPU_CANDIDATES_ENVELOPES_H
#define GP_SOLVER_GPU_CANDIDATES_ENVELOPES_H

#include "solver/gpu/candidates/estimates.h"

/* Undoes the tightening of another node. */
void gp_reset_envelope(const struct gp_replica_knapsack *knapsack, gp_gpu_candidate *envelope);

/* Closes the envelopes that cannot serve the rate under this pressure, and raises the pressure and
 * power of the rest to their lower bounds. */
void gp_estimate_envelopes(struct gp_replica_knapsack *knapsack, gp_gpu_candidate **candidates,
                           int count, const gp_pressure_bound *pressure_bound);

/* The same again, after simulating the queues that decide whether this size is enough. */
void gp_check_envelope_p99(struct gp_replica_knapsack *knapsack, gp_gpu_candidate **candidates,
                           int count, int units);

#endif
