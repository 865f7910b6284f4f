#include "models/evaluate/card.h"

#include <math.h>

static double busy_fraction(double rate, double throughput)
{
    return rate ? fmin(rate / throughput, 1) : 1;
}

double gp_pressing_time(const gp_model *model, double rate, double throughput_alone)
{
    return model->limits_tails ? 1 : busy_fraction(rate, throughput_alone);
}

gp_pressure gp_pressure_on(const gp_corunner *corunners, int count, int self)
{
    gp_pressure others = {0};
    for (int i = 0; i < count; i++)
        if (i != self && corunners[i].instance == corunners[self].instance)
            others = gp_pressure_plus(others, corunners[i].demand.pressure);
    return others;
}

static void slow_corunners(const gp_model *model, int type, gp_corunner *corunners, int count)
{
    const gp_device *device = model->workload->types[type].device;
    for (gp_corunner *corunner = corunners; corunner < corunners + count; corunner++)
        corunner->demand = gp_demand_of(
            device, &corunner->outcome.alone, corunner->setting.size.sms,
            gp_pressing_time(model, corunner->rate, corunner->outcome.alone.throughput));
    for (gp_corunner *corunner = corunners; corunner < corunners + count; corunner++) {
        gp_pressure others = gp_pressure_on(corunners, count, (int)(corunner - corunners));
        corunner->slowdown = gp_slowdown(device, &corunner->demand, others);
        gp_outcome_slow(model, corunner->job, type, corunner->slowdown, &corunner->outcome);
    }
}

bool gp_card_outcomes(const gp_model *model, int type, gp_corunner *corunners, int count)
{
    for (gp_corunner *corunner = corunners; corunner < corunners + count; corunner++) {
        corunner->slowdown = 1;
        if (!gp_model_outcome(model, corunner->job, type, corunner->setting, corunner->mhz, 1,
                              &corunner->outcome))
            return false;
    }
    if (model->contended[type])
        slow_corunners(model, type, corunners, count);
    return true;
}

double gp_corunner_power(const gp_corunner *corunner)
{
    return fmax(corunner->outcome.alone.power_w, 0) *
           (corunner->power_mix ? corunner->power_mix : 1);
}

gp_card_power gp_card_power_of(const gp_model *model, int type, double card_mhz,
                               const gp_corunner *corunners, int count)
{
    double idle = gp_idle_power(model->workload->types[type].device, card_mhz);
    gp_card_power power = {idle, idle};
    for (const gp_corunner *corunner = corunners; corunner < corunners + count; corunner++) {
        power.peak_w += gp_corunner_power(corunner);
        power.mean_w += gp_corunner_power(corunner) *
                        busy_fraction(corunner->rate, corunner->outcome.throughput);
    }
    return power;
}
