/* What one search of a fleet aims at, and what a job contributes to that. */
#ifndef GP_FLEET_GOAL_H
#define GP_FLEET_GOAL_H

#include "models/evaluate/card.h"

/* Searches maximise a score: the throughput, or the negative of the cost or the power. */
typedef struct {
    gp_objective objective; /* unset if any plan will do; never fairness, which is a level */
    double level;           /* a floor on every job's share over its weight */
} gp_fleet_goal;

/* Per unit of throughput for a job with no rate. */
static inline double gp_score_per_throughput(const gp_model *model, gp_fleet_goal goal, int job)
{
    const gp_job *limits = &model->workload->jobs[job];
    return goal.objective == GP_THROUGHPUT ? limits->weight / model->solo[job] : 0;
}

/* The score of a job that takes `rate`, or that is always busy if that is 0. */
static inline double gp_job_score(const gp_model *model, gp_fleet_goal goal, int job, double rate,
                                  double throughput, double power_w)
{
    if (goal.objective == GP_ENERGY)
        return -power_w * (rate ? rate / throughput : 1);
    return gp_score_per_throughput(model, goal, job) * (rate ? rate : throughput);
}

/* What jobs with a rate add to the throughput objective in any plan; 0 where that minimises. */
static inline double gp_fixed_value(const gp_model *model)
{
    const gp_workload *workload = model->workload;
    double value = 0;
    for (int job = 0; !gp_objective_minimises(workload->objective) && job < workload->job_count;
         job++)
        value += workload->jobs[job].weight * workload->jobs[job].rate / model->solo[job];
    return value;
}

/* How a master counts a job with `survive`. Its replicas must take its rate without the largest, so
 * one that can take the part c of it counts as c / (1 + c): the job needs a spare replica. That
 * part is not its traffic, which may be anything up to c. So it gives no pressure, and where energy
 * follows the traffic, no spare is counted. */
static inline bool gp_counts_spare_replica(const gp_model *model, gp_fleet_goal goal, int job)
{
    return model->workload->jobs[job].survive && goal.objective != GP_ENERGY;
}

/* What using one card of the type takes from the score. */
static inline double gp_card_charge(const gp_model *model, gp_fleet_goal goal, int type,
                                    double idle_w)
{
    return goal.objective == GP_COST     ? model->workload->types[type].cost
           : goal.objective == GP_ENERGY ? idle_w
                                         : 0;
}

/* gp_limit_headroom, with the level as one more limit. */
static inline double gp_goal_headroom(const gp_model *model, gp_fleet_goal goal, int job,
                                      const gp_outcome *outcome)
{
    const gp_job *limits = &model->workload->jobs[job];
    double headroom = gp_limit_headroom(model, job, outcome);
    double floor = limits->rate ? 0 : goal.level * limits->weight;
    return floor && outcome->share < headroom * floor ? outcome->share / floor : headroom;
}

#endif
