/* Families of GPU types. Dies of one product differ only in their SMs' clocks, so one curve serves
 * them all, and a solver may treat them together. */
#ifndef GP_EVALUATE_FAMILY_H
#define GP_EVALUATE_FAMILY_H

#include "models/evaluate/model.h"

/* Fills in the type's `family` and `relative_clock`, once those of the earlier types are known. */
void gp_find_family(gp_model *model, int type);

/* For two types of one family: the clock at which `other` runs every job as `type` does at `mhz`.
 */
static inline double gp_matching_clock(const gp_model *model, int type, double mhz, int other)
{
    return mhz * model->relative_clock[other] / model->relative_clock[type];
}

/* For each of the clocks of `other`: at the matching clock, every job draws at least this many
 * times as much on `type`. */
void gp_least_power_ratios(const gp_model *model, int type, int other, const double *mhz, int count,
                           double *ratios);

#endif
