/* A stopping rule for repeated measurements, by Student's confidence interval. */
#include "src/runtime/sampler.h"

#include "models/core/number.h"

#include <string.h>

static int least_samples(const gp_sampler *sampler)
{
    return gp_min(gp_max(sampler->least, GP_LEAST_SAMPLES), GP_MAX_SAMPLES);
}

/* Student's t at 97.5%, by its series in 1/degrees: within 4% at two degrees and 1% from three. */
static double student_t(int degrees)
{
    double x = 1.0 / degrees;
    return 1.960 + x * (2.372 + x * (2.823 + x * 2.556));
}

gp_estimate gp_sampler_estimate(const gp_sampler *sampler)
{
    bool throttled =
        sampler->count < least_samples(sampler) && sampler->throttled_count > sampler->count;
    int count = throttled ? sampler->throttled_count : sampler->count;
    double values[GP_MAX_SAMPLES], mean = 0, squares = 0;
    memcpy(values, throttled ? sampler->throttled_values : sampler->values, sizeof values);
    for (int i = 0; i < count; i++)
        mean += values[i] / count;
    for (int i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    double spread = count > 1 && squares > 0 ? sqrt(squares / (count - 1)) / fabs(mean) : 0;
    return (gp_estimate){
        .median = gp_median(values, count),
        .spread = spread,
        .samples = count,
        .tight = count >= least_samples(sampler) &&
                 student_t(count - 1) * spread / sqrt(count) <= sampler->tolerance,
        .throttled = throttled,
    };
}

bool gp_sampler_add(gp_sampler *sampler, double value, double seconds, bool throttled)
{
    int *count = throttled ? &sampler->throttled_count : &sampler->count;
    if (*count < GP_MAX_SAMPLES)
        (throttled ? sampler->throttled_values : sampler->values)[(*count)++] = value;
    sampler->spent += seconds;
    gp_estimate estimate = gp_sampler_estimate(sampler);
    bool exhausted = *count == GP_MAX_SAMPLES || sampler->spent >= sampler->seconds;
    return (estimate.tight && !estimate.throttled) ||
           (exhausted && estimate.samples >= least_samples(sampler));
}
