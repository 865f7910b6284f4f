/* Optimistic estimates of what a candidate scores and uses at each mean clock: its score is never
 * under the model's, and its use never over. */
#ifndef GP_SOLVER_GPU_CANDIDATES_ESTIMATES_H
#define GP_SOLVER_GPU_CANDIDATES_ESTIMATES_H

#include "solver/gpu/candidates/candidates.h"

/* Lower bounds on the pressure of a job's co-runners, and on the card's total. */
typedef struct {
    gp_pressure others, total;
} gp_pressure_bound;

typedef struct {
    gp_clock_estimate estimate;
    bool allowed;
    double headroom; /* about 1 where `allowed` changes */
    double share, capacity, slowdown;
} gp_model_sample;

/* Evaluates the model for a single or a bundle. False if it cannot run at this clock. */
bool gp_sample_candidate(const gp_subproblem *subproblem, gp_goal goal,
                         const gp_gpu_candidate *candidate, double mhz,
                         const gp_pressure_bound *pressure_bound, gp_model_sample *sample);

/* Does the part of the estimate that no goal changes, if the candidate has a closed form. */
bool gp_estimate_closed_form(const gp_subproblem *subproblem, gp_gpu_candidate *candidate);

/* False if the candidate cannot meet the goal at any clock. `use` changes only when
 * `pressure_bound` is NULL, so that it holds at every node. */
bool gp_estimate_candidate(const gp_subproblem *subproblem, gp_search *search,
                           gp_gpu_candidate *candidate, const gp_pressure_bound *pressure_bound);

/* The estimate at a clock within the candidate's range. */
gp_clock_estimate gp_estimate_at(const gp_gpu_candidate *candidate, double mhz);

#endif
