/* A solution of the search: the jobs in groups, each group on its own run of SMs. */
#ifndef GP_SOLVER_GPU_COLOCATE_GROUPING_H
#define GP_SOLVER_GPU_COLOCATE_GROUPING_H

#include "solver/aggregate/aggregate.h"

typedef struct {
    int group;
    int variant; /* among its curve's */
    int blocks;  /* on each SM; unused while it is alone in its group */
    bool has_quota;
} gp_group_member;

/* With n jobs, groups count from 0 to n - 1, and sms[n] are idle. */
typedef struct {
    gp_group_member members[GP_MOST_GROUPED_JOBS];
    int sms[GP_MOST_GROUPED_JOBS + 1];

    /* From gp_evaluate_grouping. */
    double violation; /* 0 if every limit holds; INFINITY if it cannot run */
    double value;     /* of the throughput or fairness objective */
    double score;     /* the objective, with its ties broken; more is better */
} gp_grouping;

int gp_group_size(const gp_model *model, const gp_grouping *grouping, int group);
void gp_evaluate_grouping(const gp_model *model, gp_grouping *grouping);
/* Gives the decisions of a grouping that can run. */
bool gp_grouping_to_plan(gp_ctx *ctx, const gp_model *model, const gp_grouping *grouping,
                         gp_plan *plan);

/* Divides the SM among the group's jobs by dominant-resource fairness. */
void gp_set_fair_blocks(const gp_model *model, gp_grouping *grouping, int group);
/* Less violation, or else a higher score. */
bool gp_is_better_grouping(const gp_grouping *a, const gp_grouping *b);

/* The best that local search finds from the spatial plan, which may be NULL, and from one group. */
gp_grouping gp_search_groupings(const gp_model *model, const gp_solve_options *options,
                                const gp_plan *spatial);
/* The same from a rounded solution of the relaxation. */
gp_grouping gp_search_from_hints(const gp_model *model, const gp_solve_options *options,
                                 const gp_hint *hints);

#endif
