/* The speed that a job's limits ask of it. */
#ifndef GP_EVALUATE_GOAL_H
#define GP_EVALUATE_GOAL_H

#include "models/evaluate/model.h"

#include <math.h>

/* Work per second whenever it works, for min-share and max-service-ms; 0 if it has neither. */
static inline double gp_goal_throughput(const gp_model *model, int job, int batch)
{
    const gp_job *limits = &model->workload->jobs[job];
    double in_time =
        limits->max_service_ms ? gp_batch_reciprocal(batch, 1, limits->max_service_ms) : 0;
    return fmax(in_time, limits->rate ? 0 : limits->min_share * model->solo[job]);
}

#endif
