/* Reducing a job's settings to those that no other setting beats. */
#ifndef GP_SOLVER_FLEET_MODEL_CANDIDATES_H
#define GP_SOLVER_FLEET_MODEL_CANDIDATES_H

#include "solver/fleet/model/covering.h"

/* A clock at which a kind of card's candidates are read. In a loose covering, a span of clocks
 * stands for all within it: the speed of the highest at the power of the lowest. */
typedef struct {
    int card_kind;
    double low_mhz, high_mhz;
} gp_candidate_clocks;

/* Fills in covering->jobs. The spans are in the order of their types. */
bool gp_list_candidates(gp_ctx *ctx, gp_covering *covering, const gp_covering_request *request,
                        const gp_candidate_clocks *spans, int span_count,
                        const gp_solve_options *options);

#endif
