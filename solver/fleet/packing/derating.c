#include "solver/fleet/packing/derating.h"

#include "solver/fleet/packing/first_fit.h"
#include "solver/fleet/packing/plan_builder.h"

#define MOST_ROUNDS 12

static gp_derating *no_deratings(gp_ctx *ctx, const gp_model *model)
{
    gp_derating *deratings = GP_NEW(ctx, gp_derating, model->workload->job_count);
    for (int job = 0; deratings && job < model->workload->job_count; job++)
        deratings[job] = (gp_derating){1, 1, 1};
    return deratings;
}

gp_covering *gp_nominal_covering(gp_ctx *ctx, const gp_model *model, bool loose,
                                 const gp_solve_options *options)
{
    gp_covering_request request = {.deratings = no_deratings(ctx, model), .loose = loose};
    return request.deratings ? gp_covering_new(ctx, model, &request, options) : NULL;
}

/* A revision gains nothing that would start or move a replica. */
static bool use_spare_capacity(const gp_derating_loop *loop, gp_packing *packing)
{
    bool afresh = !loop->request.deployed;
    return loop->model->workload->objective == GP_ENERGY ||
           ((!afresh || gp_merge_replicas(packing)) && gp_spread_headroom(packing, afresh));
}

bool gp_plan_by_derating(gp_ctx *ctx, const gp_derating_loop *loop, gp_plan *plan)
{
    const gp_model *model = loop->model;
    GP_SCRATCH(kept, ctx->error);
    gp_derating *deratings = no_deratings(&kept, model);
    gp_covering_request request = loop->request;
    /* Once there is a packing to correct, running out of time must not cost the plan. */
    const gp_solve_options unhurried = {0};
    bool holds = false;
    for (int round = 0; deratings && !holds && round < MOST_ROUNDS; round++) {
        GP_SCRATCH(scratch, ctx->error);
        request.deratings = deratings;
        gp_covering *covering =
            gp_covering_new(&scratch, model, &request, round ? &unhurried : loop->options);
        if (!covering)
            return false;
        gp_withdraw_cards(covering, loop->lost);
        gp_packing *packing = NULL;
        if (!loop->pack(&scratch, covering, round, loop->state, &packing))
            return false;
        if (!packing)
            return true;
        gp_built_plan built;
        if (!use_spare_capacity(loop, packing) ||
            !gp_build_plan(ctx, packing, loop->reserved, &built) ||
            !gp_review_plan(ctx, model, &built, round, deratings, &holds))
            return false;
        if (holds) {
            plan->gpus = built.gpus;
            plan->gpu_count = built.gpu_count;
        }
    }
    return deratings;
}
