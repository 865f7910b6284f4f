/* In a cluster a replica's worth depends on where its siblings are, so the released cards cannot be
 * planned apart from the rest. Local search starts from the deployed cards instead, and counts the
 * changes that it makes. */
#include "solver/fleet/replan/revision.h"

#include "solver/fleet/master/lagrangian.h"
#include "solver/fleet/packing/first_fit.h"
#include "solver/fleet/packing/node_search.h"
#include "solver/fleet/packing/nodes.h"

#define PATIENCE 4000

/* The deployed replicas that the limits still allow, with `spare` bins for other cards. */
static gp_packing *pack_deployed(gp_ctx *ctx, const gp_covering *covering, const double *prices,
                                 const gp_deployed_card *cards, int count, int spare)
{
    gp_packing *packing = gp_packing_new(ctx, covering, prices, count + spare);
    if (!packing)
        return NULL;
    packing->revises = packing->minimises_changes = true;
    for (int card = 0; card < count; card++)
        gp_bind_bin(packing, &packing->bins[card], &cards[card]);
    for (int card = 0; card < count; card++) {
        for (int i = 0; i < cards[card].replica_count; i++) {
            const gp_candidate_pick *old = &cards[card].replicas[i];
            int room = gp_packing_room(packing, &packing->bins[card], old->candidate, NULL);
            bool is_wanted = covering->jobs[old->job].single
                                 ? gp_packing_is_short(packing, old->job)
                                 : gp_matches_siblings(packing, old->job, old->candidate);
            if (room >= 0 && is_wanted)
                gp_packing_add(packing, &packing->bins[card], room, old->job, old->candidate);
        }
    }
    return packing->failed ? NULL : packing;
}

bool gp_cluster_falls_short(gp_ctx *ctx, const gp_covering *covering, const gp_deployed_card *cards,
                            int count, bool *is_short)
{
    GP_SCRATCH(scratch, ctx->error);
    const double *prices = GP_NEW(&scratch, double, covering->row_count);
    gp_packing *packing =
        prices ? pack_deployed(&scratch, covering, prices, cards, count, 1) : NULL;
    if (packing)
        *is_short = gp_packing_score(packing).shortfall > 0;
    return packing;
}

bool gp_revise_cluster(gp_ctx *ctx, const gp_covering *covering, const gp_deployed_card *cards,
                       int count, double cost_limit, const gp_solve_options *options,
                       gp_packing **revised)
{
    gp_pricing pricing;
    *revised = NULL;
    if (!gp_relax(ctx, covering, options, &pricing))
        return false;
    if (pricing.bound > cost_limit)
        return true;
    int planned = 0, spare = 0;
    gp_packing *packing = gp_count_bins(ctx, covering, &pricing.solution, &planned, &spare)
                              ? pack_deployed(ctx, covering, pricing.prices, cards, count, spare)
                              : NULL;
    if (!packing)
        return false;
    packing->cost_limit = cost_limit;
    if (!gp_repair(packing, INFINITY, PATIENCE, options))
        return false;
    if (gp_packing_score(packing).shortfall)
        return true;
    if (!gp_close_nodes(packing, cost_limit, pricing.bound, options) ||
        !gp_repair(packing, cost_limit, PATIENCE, options) ||
        !gp_improve(packing, -INFINITY, PATIENCE, 0, options))
        return false;
    if (gp_packing_score(packing).cost > cost_limit)
        return true;
    for (int card = 0; card < count; card++) {
        gp_bin *bin = &packing->bins[card];
        bin->undisturbed = gp_count_kept(covering, bin, &cards[card], true) >= 0;
    }
    *revised = packing;
    return true;
}
