/* Every way to fill one SM with the blocks of jobs that may share it, and their speeds there. */
#ifndef GP_AGGREGATE_SM_MIXES_H
#define GP_AGGREGATE_SM_MIXES_H

#include "models/core/number.h"
#include "models/evaluate/sharing.h"

/* A set of jobs is one word. */
#define GP_MOST_GROUPED_JOBS 64

typedef struct {
    uint8_t job, blocks;
    bool full_speed; /* it has blocks enough for GP_FULL_SPEED */
    float speed;     /* an upper bound */
} gp_mix_member;

typedef struct {
    uint64_t jobs;
    int count;
    gp_mix_member members[GP_MOST_SHARERS];
} gp_sm_mix;

/* NULL if the job is not in the mix, or the mix is NULL. */
static inline const gp_mix_member *gp_mix_member_of(const gp_sm_mix *mix, int job)
{
    for (int i = 0; mix && i < mix->count; i++)
        if (mix->members[i].job == job)
            return &mix->members[i];
    return NULL;
}

/* `busy_fractions` has a lower bound for each job. Gives no mixes if there are too many to list. */
bool gp_list_sm_mixes(gp_ctx *ctx, const gp_model *model, const double *busy_fractions,
                      gp_sm_mix **mixes, int *count);

#endif
