/* The GPU or MIG instances that a card of a plan stands for on this machine. A scheduler says which
 * may be used in CUDA_VISIBLE_DEVICES, and nothing outside that list is ever picked. */
#ifndef GP_BACKEND_ALLOCATION_H
#define GP_BACKEND_ALLOCATION_H

#include "models/core/plan.h"
#include "src/backend/cuda/nvml.h"

typedef struct {
    const char *visible; /* selects the GPU, or its first instance */
    bool scheduled;      /* a scheduler chose it */
    bool ambiguous;      /* it chose several instances, and nothing tells them apart */
    gp_nvml_device *gpu; /* NULL if NVML does not know it */
    gp_nvml_instance *instances;
    int instance_count;
} gp_allocation;

/* How many devices the scheduler lists; -1 if there is no list. */
int gp_allocation_size(void);
bool gp_allocation_find(gp_ctx *ctx, int card, gp_allocation *allocation);

/* The instance for a partition under MIG. */
const gp_nvml_instance *gp_allocation_instance(gp_ctx *ctx, const gp_allocation *allocation,
                                               const gp_plan_gpu *card,
                                               const gp_partition *partition);

#endif
