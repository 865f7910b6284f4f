/* Power against the clock. Work costs energy in proportion to the voltage squared. The voltage
 * comes from the device's clock steps if they give it; otherwise it is flat up to a knee and then
 * rises in a straight line to the top clock. */
#ifndef GP_CURVE_POWER_H
#define GP_CURVE_POWER_H

#include "models/core/device.h"

typedef struct {
    const gp_device *device; /* may be NULL */
    double top_mhz;
} gp_power_model;

/* Scans the SMs, so keep the result. */
gp_power_model gp_power_model_of(const gp_device *device);

/* The energy of a unit of work at `mhz`, over that at the top clock. */
double gp_energy_scale(const gp_power_model *model, double mhz);
/* The same ratio for the power of a job whose speed follows the clock. */
double gp_power_scale(const gp_power_model *model, double mhz);

/* What multiplies a partition's power at the mean of its SMs' clocks when those clocks differ.
 * Exactly 1 when they are equal. */
double gp_power_mix(const gp_power_model *model, const double *mhz, int count);

/* The card's idle power with its SMs at a mean clock of `mhz`: from its clock steps if they give
 * it, else its one figure, which is 0 if unknown. */
double gp_idle_power(const gp_device *device, double mhz);

#endif
