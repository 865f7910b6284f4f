/* A pool of unlike GPUs that come and go: where each job can run, and what each loss would cost. */
#ifndef GP_SOLVER_FLEET_REPLAN_REALLOCATE_H
#define GP_SOLVER_FLEET_REPLAN_REALLOCATE_H

#include "solver/fleet/replan/replan.h"

typedef struct {
    const char *obstacle; /* why the job cannot run on the type; NULL if it can */
    double best_share;    /* of one replica there, within the job's limits */
} gp_suitability;

/* One for each job and type, the type varying fastest. */
gp_suitability *gp_suitabilities(gp_ctx *ctx, const gp_model *model,
                                 const gp_solve_options *options);

/* A job whose replicas are on other GPU types than before. */
typedef struct {
    int job;
    const char *from, *to; /* device names, joined by " + " */
    double gain;           /* its replicas' throughput after, over that before */
} gp_job_move;

typedef struct {
    gp_job_move *moves;
    int count;
} gp_job_moves;

bool gp_moves_between(gp_ctx *ctx, const gp_workload *workload, const gp_plan *before,
                      const gp_plan *after, gp_job_moves *moves);

typedef enum { GP_LOSS_UNSET, GP_LOSS_OF_GPU, GP_LOSS_OF_TYPE } gp_loss_kind;
extern const char *const gp_loss_names[];

/* A change in the pool, and the answer to it. */
typedef struct {
    const char *event;   /* in words */
    const char *tag;     /* a name for its plan's file */
    gp_status status;    /* GP_OK if the jobs survive it */
    const char *failure; /* otherwise, why not */
    gp_replanned answer;
    gp_job_moves moves;
} gp_reallocation;

typedef struct {
    gp_reallocation *items;
    int count;
} gp_reallocations;

/* Appends the answer to each loss that touches base->from, each on its own. Cards of one type can
 * stand in for each other, so unless `every_card` is set only the first of each type is tried. */
bool gp_survive_losses(gp_ctx *ctx, const gp_model *model, const gp_replan_request *base,
                       gp_loss_kind loss, bool every_card, const gp_solve_options *options,
                       gp_reallocations *list);

typedef struct {
    double time_s;
    int index;
    bool leaves; /* otherwise it joins */
    int line;
} gp_pool_event;

/* Appends the answer to each time's events, starting from base->from and going on from the last
 * answer. The events are in the order of their times. */
bool gp_follow_pool(gp_ctx *ctx, const gp_model *model, const gp_replan_request *base,
                    const gp_pool_event *events, int count, const gp_solve_options *options,
                    gp_reallocations *list);

#endif
