/* Something above the executor that takes over a card's measured window. */
#ifndef GP_EXECUTOR_PILOT_H
#define GP_EXECUTOR_PILOT_H

#include "src/executor/card.h"

typedef struct gp_pilot gp_pilot;
struct gp_pilot {
    /* Sees every card before any runs. It must refuse one that has commands or MIG instances. */
    bool (*admit)(gp_ctx *ctx, gp_pilot *pilot, gp_runnable_card *card);
    /* Advances the kernels, which have warmed up, by `seconds`. */
    bool (*play)(gp_ctx *ctx, gp_pilot *pilot, const gp_runnable_card *card, gp_kernels *kernels,
                 double seconds);
};

#endif
