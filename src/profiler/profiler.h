/* Measuring devices, and the scaling curves of kernels and of whole programs. */
#ifndef GP_PROFILER_PROFILER_H
#define GP_PROFILER_PROFILER_H

#include "src/executor/commands.h"
#include "src/profiler/sweep.h"

#define GP_DEFAULT_TOLERANCE 0.01

typedef struct {
    const char *name;
    gp_program program;
    gp_mechanism mechanism;        /* unset for the usual one */
    gp_idset sizes[GP_UNIT_COUNT]; /* what the user asked for; empty for the device's own */
    gp_sweep sweep;                /* its sizes are left to the profiler */
    double tolerance;              /* of a point's 95% confidence interval */
    double seconds;                /* after which a point's loose interval is accepted; may be 0 */
    bool power;                    /* take long enough over each point to read the power */
    gp_patience patience;
} gp_profile_options;

/* The device, with its bandwidth by SM count. `sweep` gives only the progress calls. */
gp_device *gp_probe(gp_ctx *ctx, gp_backend *backend, gp_sweep sweep);
/* Its second part: gives a probed device its bandwidth, under `mechanism` if that is set. */
bool gp_probe_bandwidth(gp_ctx *ctx, gp_backend *backend, gp_mechanism mechanism, gp_sweep sweep,
                        gp_device *device);

gp_profile *gp_profile_kernel(gp_ctx *ctx, gp_backend *backend, const gp_profile_options *options);

/* Under MIG it measures the instances that exist, and keeps the other sizes of the profile at
 * `merge_with`, which may be NULL. */
gp_profile *gp_profile_command(gp_ctx *ctx, gp_host *host, const gp_profile_options *options,
                               const char *merge_with);

/* The fewest layouts, such as "4g.40gb,2g.20gb", that hold each MIG size that the profile lacks. */
bool gp_missing_layouts(gp_ctx *ctx, const gp_device *device, const gp_profile *profile,
                        gp_texts *layouts);

/* For the two kinds of profile: one with no points yet, and the sweep that will give them. */
gp_profile *gp_profile_begin(gp_ctx *ctx, const gp_device *device, gp_mechanism mechanism,
                             const gp_profile_options *options, gp_sweep *sweep);
/* On a GPU, whose clock gpuplan never sets, estimates the clock shares that were not measured. */
bool gp_profile_conclude(gp_ctx *ctx, const gp_device *device, gp_profile *profile);

#endif
