#include "models/curve/power.h"

#include "models/core/number.h"

/* Fractions of the top clock and of its voltage, read from EnerTune's measurements of an A100. */
static const double knee_clock = 0.75, knee_volts = 0.83;

/* A figure of the clock steps, linear between those that give it and flat outside. 0 if none do. */
static double step_figure(const gp_device *device, double (*figure)(const gp_clock_step *),
                          double mhz)
{
    double last = 0, last_mhz = 0;
    for (int i = 0; i < device->step_count; i++) {
        double value = figure(&device->steps[i]), at = device->steps[i].mhz;
        if (value <= 0)
            continue;
        if (at >= mhz)
            return last > 0 ? value + (last - value) * (at - mhz) / (at - last_mhz) : value;
        last = value;
        last_mhz = at;
    }
    return last;
}

static double volts_of(const gp_clock_step *step)
{
    return step->volts;
}

static double idle_power_of(const gp_clock_step *step)
{
    return step->idle_power_w;
}

gp_power_model gp_power_model_of(const gp_device *device)
{
    gp_power_model model = {.device = device};
    for (int i = 0; device && i < device->sm_count; i++)
        model.top_mhz = fmax(model.top_mhz, device->sms[i].fmax_mhz);
    return model;
}

double gp_energy_scale(const gp_power_model *model, double mhz)
{
    double clock = mhz / model->top_mhz;
    double volts = model->device ? step_figure(model->device, volts_of, mhz) : 0;
    if (volts > 0)
        volts /= step_figure(model->device, volts_of, model->top_mhz);
    else
        volts = knee_volts + (1 - knee_volts) * fmax(0, clock - knee_clock) / (1 - knee_clock);
    return volts * volts;
}

double gp_power_scale(const gp_power_model *model, double mhz)
{
    return mhz / model->top_mhz * gp_energy_scale(model, mhz);
}

double gp_power_mix(const gp_power_model *model, const double *mhz, int count)
{
    double clocks = 0, scales = 0;
    bool equal = true;
    for (int i = 0; i < count; i++) {
        clocks += mhz[i];
        scales += gp_power_scale(model, mhz[i]);
        equal &= mhz[i] == mhz[0];
    }
    return equal ? 1 : scales / count / gp_power_scale(model, clocks / count);
}

double gp_idle_power(const gp_device *device, double mhz)
{
    double stepped = step_figure(device, idle_power_of, mhz);
    return stepped > 0 ? stepped : device->idle_power_w;
}
