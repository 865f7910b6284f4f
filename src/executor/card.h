/* One card of a plan, made ready to run: what each partition starts, where, and under what load. */
#ifndef GP_EXECUTOR_CARD_H
#define GP_EXECUTOR_CARD_H

#include "src/executor/commands.h"
#include "src/executor/kernels.h"

/* A partition, with all that is needed to run it. */
typedef struct {
    const gp_partition *partition;
    const gp_job *job;
    const gp_profile *profile;
    gp_program program;
    gp_load_trace load; /* this replica's part; no steps if it always has work */
    gp_links links;
    unsigned seed;
    gp_idset moved_to; /* the SMs that a pilot left it with, if it moves them */
} gp_runnable;

typedef struct {
    const gp_plan_gpu *gpu;
    const gp_device *device; /* that it was planned for */
    gp_runnable *runnables;  /* one for each partition */
    int kernel_count, command_count;
    /* If its one partition is the first of a replica on several cards, all of those. */
    const gp_replica_cards *replica_cards;
    bool movable; /* its SMs are to change hands in mid-run */
} gp_runnable_card;

/* A job that names nothing to run is bad input, and so is a card that is overbooked. */
bool gp_card_prepare(gp_ctx *ctx, const gp_workload *workload, const gp_plan_gpu *gpu,
                     unsigned seed, gp_runnable_card *card);

/* Refuses a device other than the one that the card was planned for. */
bool gp_card_check_device(gp_ctx *ctx, const gp_runnable_card *card, const gp_device *actual);

/* Loads the card's kernels, in the order of their partitions, and gives their SMs the planned
 * clocks. Where clocks cannot be set, SMs idle for part of the time, and `emulated` is set. */
gp_kernels *gp_card_open_kernels(gp_ctx *ctx, const gp_runnable_card *card, gp_backend *backend,
                                 gp_patience patience, bool *emulated);

/* The same for its commands. */
gp_commands *gp_card_open_commands(gp_ctx *ctx, const gp_runnable_card *card,
                                   const gp_backend_choice *choice, gp_host *host,
                                   gp_patience patience);

#endif
