/* The sets of SMs that a candidate could have in a plan better than the best so far. Where clocks
 * are few or partitions small, a mean clock can take only a few values, and listing the sets proves
 * what treating SMs as divisible cannot. */
#ifndef GP_SOLVER_GPU_MILP_PATTERNS_H
#define GP_SOLVER_GPU_MILP_PATTERNS_H

#include "solver/gpu/candidates/candidates.h"

typedef struct {
    int *tiers; /* for each set, the tier of each of its SMs */
    int count;  /* -1 if there are too many */
} gp_patterns;

/* Lists the sets that meet a closed-form candidate's least clock, and at the SMs' prices earn no
 * more than `loss` below its best window. */
bool gp_list_patterns(gp_ctx *ctx, const gp_sms_by_clock *by_clock,
                      const gp_gpu_candidate *candidate, double loss, int most,
                      gp_patterns *patterns);

#endif
