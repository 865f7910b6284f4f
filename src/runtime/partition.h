/* A plan applied inside an application, whose jobs launch independently and with no gate. */
#ifndef GP_RUNTIME_PARTITION_H
#define GP_RUNTIME_PARTITION_H

#include "gpuplan/rt.h"
#include "src/runtime/steering.h"

typedef struct gp_rt_partition gp_rt_partition;

/* One for each of the plan's partitions, in their order. They last until `ctx` closes. `steering`
 * may be NULL. */
gp_rt_partition **gp_rt_partitions_open(gp_ctx *ctx, const gp_plan_gpu *planned, int ordinal,
                                        gp_steering *steering);
gp_idset gp_rt_partition_sms(const gp_rt_partition *partition);
/* NULL unless the plan is green. */
gpuplan_rt_stream gp_rt_partition_stream(const gp_rt_partition *partition);

/* `ptx` is the rewriter's output. */
gpuplan_rt_kernel *gp_rt_partition_load(gp_ctx *ctx, gp_rt_partition *partition, const char *ptx,
                                        const char *name);
/* Finds a variable of the kernel's file. */
bool gp_rt_partition_variable(gp_ctx *ctx, const gpuplan_rt_kernel *kernel, const char *name,
                              void **address, size_t *bytes);
/* Allocates nothing, and may be called from any thread. */
bool gp_rt_partition_launch(gp_ctx *ctx, gpuplan_rt_kernel *kernel,
                            const gpuplan_rt_launch_spec *launch);

/* Times an application's callback in green contexts. */
gp_profile *gp_profile_callback(gp_ctx *ctx, const gpuplan_rt_profile_spec *spec);

#endif
