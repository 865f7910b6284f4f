/* Which SMs a job gets, where the clocks leave a choice. A GPC's path to L2 carries less than its
 * SMs can ask for, so a job's speed depends on how many GPCs it spans. Profiles and plans therefore
 * take SMs in one order: a TPC from each GPC in turn. */
#ifndef GP_CORE_PLACEMENT_H
#define GP_CORE_PLACEMENT_H

#include "models/core/device.h"
#include "models/core/plan.h"

/* Clocks that are closer than this fraction are not worth packing a job into fewer GPCs. An H100
 * NVL's GPCs are 0.76% apart (lomolisso/h100-microbench), and a profile is measured to 1%. */
#define GP_SAME_CLOCK_FRACTION 0.01

/* Fills `order` with every position in device->sms. Any run of it is spread evenly over the GPCs,
 * and the SMs of a TPC are neighbours. With no topology it is the order of the ids. */
void gp_spread_order(const gp_device *device, int *order);

/* `mhz` has each SM's top clock. Those that differ too little to decide a placement are replaced by
 * their mean, which is what a job that is spread over them runs at. */
void gp_merge_close_clocks(const gp_device *device, double *mhz);

/* Exchanges SMs of equal clock, so that each partition is spread over the GPCs on whole TPCs. No
 * predicted figure changes. `top_mhz` is before the card's own clock settings. A partition whose
 * entry in `fixed` is true keeps its SMs; `fixed` may be NULL. */
bool gp_spread_partitions(gp_ctx *ctx, const gp_device *device, const double *top_mhz,
                          const bool *fixed, gp_plan_gpu *gpu);

#endif
