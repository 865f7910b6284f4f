#include "solver/fleet/settle.h"

#include "solver/fleet/draft.h"
#include "solver/fleet/pack.h"

#define MOST_ROUNDS 12

static gp_caution *no_cautions(gp_ctx *ctx, const gp_model *model)
{
    gp_caution *cautions = GP_NEW(ctx, gp_caution, model->workload->job_count);
    for (int job = 0; cautions && job < model->workload->job_count; job++)
        cautions[job] = (gp_caution){1, 1, 1};
    return cautions;
}

gp_fleet_menu *gp_plain_menu(gp_ctx *ctx, const gp_model *model, bool loose,
                             const gp_solve_options *options)
{
    gp_menu_request request = {.cautions = no_cautions(ctx, model), .loose = loose};
    return request.cautions ? gp_menu_new(ctx, model, &request, options) : NULL;
}

static void withdraw_cards(gp_fleet_menu *menu, gp_idset lost)
{
    const gp_workload *workload = menu->model->workload;
    for (int i = 0; i < lost.count; i++) {
        int type = gp_card_type(workload, lost.ids[i]);
        if (type >= 0)
            menu->stocks[type].count--;
    }
}

bool gp_jobs_contend(const gp_model *model)
{
    bool any = false;
    for (int type = 0; type < model->workload->type_count; type++)
        any |= model->contended[type];
    return any && (!model->rules->placed || model->workload->share_instances);
}

/* A revision gains nothing that would start or move a replica. */
static bool use_spare_capacity(const gp_settling *settling, gp_packing *packing)
{
    bool afresh = !settling->request.incumbents;
    return settling->model->workload->objective == GP_ENERGY ||
           ((!afresh || gp_merge_replicas(packing)) && gp_spread_headroom(packing, afresh));
}

bool gp_settle_plan(gp_ctx *ctx, const gp_settling *settling, gp_plan *plan)
{
    const gp_model *model = settling->model;
    GP_SCRATCH(kept, ctx->error);
    gp_caution *cautions = no_cautions(&kept, model);
    gp_menu_request request = settling->request;
    /* Once there is a packing to correct, running out of time must not cost the plan. */
    const gp_solve_options unhurried = {0};
    bool holds = false;
    for (int round = 0; cautions && !holds && round < MOST_ROUNDS; round++) {
        GP_SCRATCH(scratch, ctx->error);
        request.cautions = cautions;
        gp_fleet_menu *menu =
            gp_menu_new(&scratch, model, &request, round ? &unhurried : settling->options);
        if (!menu)
            return false;
        withdraw_cards(menu, settling->lost);
        gp_packing *packing = NULL;
        if (!settling->pack(&scratch, menu, round, settling->state, &packing))
            return false;
        if (!packing)
            return true;
        gp_fleet_draft draft;
        if (!use_spare_capacity(settling, packing) ||
            !gp_draft_of(ctx, packing, settling->reserved, &draft) ||
            !gp_draft_review(ctx, model, &draft, round, cautions, &holds))
            return false;
        if (holds) {
            plan->gpus = draft.gpus;
            plan->gpu_count = draft.gpu_count;
        }
    }
    return cautions;
}
