/* Lists the mixes of blocks on one SM by depth-first search. */
#include "solver/aggregate/sm_mixes.h"

#include <float.h>

/* 14 MiB. Sixteen of the built-in kernels seldom have more. */
enum { MOST_MIXES = 200000 };

typedef struct {
    const gp_model *model;
    const double *busy_fractions;
    double resident_speeds[GP_MOST_GROUPED_JOBS][GP_MOST_RESIDENT + 1]; /* 0 if it cannot share */
    int jobs[GP_MOST_SHARERS], blocks[GP_MOST_SHARERS];
    const gp_block_use *kernels[GP_MOST_SHARERS];
    gp_sm_mix *mixes; /* NULL while they are only counted */
    int count;
} enumeration;

static gp_sm_mix current_mix(const enumeration *self, int count)
{
    gp_sm_mix mix = {.count = count};
    gp_sharer sharers[GP_MOST_SHARERS];
    for (int i = 0; i < count; i++) {
        int job = self->jobs[i];
        sharers[i] =
            (gp_sharer){self->model->workload->jobs[job].profiles[0],
                        self->resident_speeds[job][self->blocks[i]], self->busy_fractions[job]};
        mix.jobs |= (uint64_t)1 << job;
    }
    for (int i = 0; i < count; i++)
        mix.members[i] = (gp_mix_member){
            self->jobs[i], self->blocks[i], sharers[i].resident_speed >= GP_FULL_SPEED,
            (float)(gp_speed_among(sharers, count, i) * (1 + FLT_EPSILON))};
    return mix;
}

static void add_members(enumeration *self, int place, int first_job)
{
    const gp_workload *workload = self->model->workload;
    for (int job = first_job; job < workload->job_count && place < GP_MOST_SHARERS; job++) {
        const double *speeds = self->resident_speeds[job];
        self->jobs[place] = job;
        self->kernels[place] = &workload->jobs[job].profiles[0]->block;
        for (int blocks = 1; blocks <= GP_MOST_RESIDENT && self->count <= MOST_MIXES; blocks++) {
            self->blocks[place] = blocks;
            if (!speeds[blocks] ||
                !gp_blocks_fit(workload->types->device, self->kernels, self->blocks, place + 1))
                break;
            if (speeds[blocks] == speeds[blocks - 1])
                continue;
            if (self->mixes)
                self->mixes[self->count] = current_mix(self, place + 1);
            self->count++;
            add_members(self, place + 1, job + 1);
        }
    }
}

bool gp_list_sm_mixes(gp_ctx *ctx, const gp_model *model, const double *busy_fractions,
                      gp_sm_mix **mixes, int *count)
{
    const gp_workload *workload = model->workload;
    enumeration self = {.model = model, .busy_fractions = busy_fractions};
    for (int job = 0; job < workload->job_count; job++)
        for (int blocks = 1; blocks <= GP_MOST_RESIDENT && gp_can_share(model, job, 0); blocks++)
            self.resident_speeds[job][blocks] =
                gp_resident_speed(workload->types->device, workload->jobs[job].profiles[0], blocks);
    add_members(&self, 0, 0);
    *count = self.count <= MOST_MIXES ? self.count : 0;
    if (!(*mixes = self.mixes = GP_NEW(ctx, gp_sm_mix, *count)))
        return false;
    self.count = 0;
    if (*count)
        add_members(&self, 0, 0);
    return true;
}
