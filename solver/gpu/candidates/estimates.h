/* What a choice scores and uses at each mean clock, never on the pessimistic side of the model. */
#ifndef GP_SOLVER_GPU_CANDIDATES_ESTIMATES_H
#define GP_SOLVER_GPU_CANDIDATES_ESTIMATES_H

#include "solver/gpu/candidates/candidates.h"

/* What is known of a job's neighbours: at least this pressure from them, and in all. */
typedef struct {
    gp_pressure others, total;
} gp_crowd;

typedef struct {
    gp_clock_estimate sample;
    bool allowed;
    double headroom; /* about 1 where `allowed` changes */
    double share, capacity, slowdown;
} gp_model_sample;

/* One look at the model, for a single or a bundle. False if it cannot run at this clock. */
bool gp_read_choice(const gp_space *space, gp_goal goal, const gp_choice *choice, double mhz,
                    const gp_crowd *crowd, gp_model_sample *reading);

/* Does the part of the rating that no goal changes, if the choice has a closed form. */
bool gp_rate_closed_form(const gp_space *space, gp_choice *choice);

/* False if the choice cannot meet the goal at any clock. `use` changes only with no crowd, so that
 * it holds throughout a search. */
bool gp_rate_choice(const gp_space *space, gp_search *search, gp_choice *choice,
                    const gp_crowd *crowd);

/* The rating at a clock within the choice's range. */
gp_clock_estimate gp_rating_at(const gp_choice *choice, double mhz);

#endif
