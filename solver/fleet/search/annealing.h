/* Simulated annealing over a fleet's configurations, with penalties for broken limits. */
#ifndef GP_FLEET_ANNEALING_H
#define GP_FLEET_ANNEALING_H

#include "solver/fleet/search/assignment.h"
#include "solver/options.h"

typedef struct {
    gp_fleet_goal goal;
    /* With no objective, the search ends once every limit holds. This instead has it raise the
     * level each time that they do. */
    bool raises_level;
    double enough;         /* a score, or a level, at which to end */
    double work;           /* in steps of about a nanosecond */
    double change_penalty; /* for a start or a stop, in average cards' scores */
    int seed;
    bool is_near; /* the start is good, so only low temperatures are used */
    int reheats;  /* with no objective, each raises the temperatures a step */
} gp_annealing;

/* What planning the model afresh may spend on annealing. */
double gp_annealing_work(const gp_model *model, const gp_solve_options *options);

/* Leaves the best assignment that holds every limit, and gives its score or level. With none, it
 * leaves the last one that it tried and gives -INFINITY. */
bool gp_anneal(gp_assignment *assignment, gp_annealing request, const gp_solve_options *options,
               double *reached);

/* For an assignment that holds: merges replicas, and gives unused units to the fragments with the
 * least headroom, wherever that costs no score. */
bool gp_use_spare_capacity(gp_assignment *assignment, gp_annealing request,
                           const gp_solve_options *options);

#endif
