/* The simulator, showing only what the cuda back end shows: its clocks cannot be set, and a pinned
 * job that repeats has a count of finished blocks but no time for the end of a pass. */
#ifndef GP_TESTS_SIM_AS_CARD_H
#define GP_TESTS_SIM_AS_CARD_H

#include "src/backend/backend.h"

gp_backend *open_sim_as_card(gp_ctx *ctx, const gp_device *device);

#endif
