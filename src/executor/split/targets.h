/* The devices and partitions of a live split. */
#ifndef GP_EXECUTOR_SPLIT_TARGETS_H
#define GP_EXECUTOR_SPLIT_TARGETS_H

#include "src/backend/open.h"

typedef struct {
    const char *name;
    gp_backend *backend; /* the same for partitions of one device */
    gp_idset sms;
    const char *simulated; /* the device as it was named, on sim */
} gp_split_target;

typedef struct {
    gp_split_target *items;
    int count;
} gp_split_targets;

/* Each text is cuda[:GPU], cpu or sim:DEVICE, then for a partition @SMS. A simulated device that
 * is named whole twice is two devices. */
bool gp_split_targets_open(gp_ctx *ctx, gp_texts texts, gp_split_targets *targets);
/* Two unlike partitions of one back end: a quarter of its SMs, and the rest. */
bool gp_split_targets_of(gp_ctx *ctx, gp_backend *backend, gp_split_targets *targets);

#endif
