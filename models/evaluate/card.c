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

gp_pressure gp_pressure_on(const gp_tenant *tenants, int count, int self)
{
    gp_pressure others = {0};
    for (int i = 0; i < count; i++)
        if (i != self && tenants[i].instance == tenants[self].instance)
            others = gp_pressure_plus(others, tenants[i].demand.pressure);
    return others;
}

static void slow_tenants(const gp_model *model, int type, gp_tenant *tenants, int count)
{
    const gp_device *device = model->workload->types[type].device;
    for (gp_tenant *tenant = tenants; tenant < tenants + count; tenant++)
        tenant->demand =
            gp_demand_of(device, &tenant->outcome.alone, tenant->setting.size.sms,
                         gp_pressing_time(model, tenant->rate, tenant->outcome.alone.throughput));
    for (gp_tenant *tenant = tenants; tenant < tenants + count; tenant++) {
        gp_pressure others = gp_pressure_on(tenants, count, (int)(tenant - tenants));
        tenant->slowdown = gp_slowdown(device, &tenant->demand, others);
        gp_outcome_slow(model, tenant->job, type, tenant->slowdown, &tenant->outcome);
    }
}

bool gp_card_outcomes(const gp_model *model, int type, gp_tenant *tenants, int count)
{
    for (gp_tenant *tenant = tenants; tenant < tenants + count; tenant++) {
        tenant->slowdown = 1;
        if (!gp_model_outcome(model, tenant->job, type, tenant->setting, tenant->mhz, 1,
                              &tenant->outcome))
            return false;
    }
    if (model->contended[type])
        slow_tenants(model, type, tenants, count);
    return true;
}

double gp_tenant_power(const gp_tenant *tenant)
{
    return fmax(tenant->outcome.alone.power_w, 0) * (tenant->power_mix ? tenant->power_mix : 1);
}

gp_card_power gp_card_power_of(const gp_model *model, int type, double card_mhz,
                               const gp_tenant *tenants, int count)
{
    double idle = gp_idle_power(model->workload->types[type].device, card_mhz);
    gp_card_power power = {idle, idle};
    for (const gp_tenant *tenant = tenants; tenant < tenants + count; tenant++) {
        power.peak_w += gp_tenant_power(tenant);
        power.mean_w +=
            gp_tenant_power(tenant) * busy_fraction(tenant->rate, tenant->outcome.throughput);
    }
    return power;
}
