/* When a measurement has been repeated enough. */
#ifndef GP_RUNTIME_SAMPLER_H
#define GP_RUNTIME_SAMPLER_H

#include <stdbool.h>

/* The fewest that have a median and a spread. */
#define GP_LEAST_SAMPLES 3
#define GP_MAX_SAMPLES 256

/* Set the first three and leave the rest zero. */
typedef struct {
    double tolerance; /* of the 95% confidence interval's half width, over the mean */
    double seconds;   /* after which a loose interval is accepted */
    int least;        /* samples; never fewer than GP_LEAST_SAMPLES */

    double values[GP_MAX_SAMPLES];
    int count;
    double throttled_values[GP_MAX_SAMPLES];
    int throttled_count;
    double spent;
} gp_sampler;

typedef struct {
    double median;
    double spread; /* standard deviation over the mean */
    int samples;
    bool tight;     /* the tolerance was met */
    bool throttled; /* too few samples were free of throttling, so the throttled ones are used */
} gp_estimate;

/* Takes a sample that cost `seconds`, and says whether it was the last one needed. */
bool gp_sampler_add(gp_sampler *sampler, double value, double seconds, bool throttled);
gp_estimate gp_sampler_estimate(const gp_sampler *sampler);

#endif
