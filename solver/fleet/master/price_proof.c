#include "solver/fleet/master/price_proof.h"

#include "models/core/number.h"

#include <stdlib.h>

/* Covers the rounding in a sum, as a fraction of the size of its terms. */
#define ROUNDING 1e-12

bool gp_copy_proof(gp_ctx *ctx, const gp_inventory *inventory, const gp_price_proof *proof,
                   gp_price_proof *copy)
{
    const gp_workload *workload = inventory->model->workload;
    return (copy->payments =
                gp_copy(ctx, proof->payments, (size_t)workload->job_count, sizeof(double))) &&
           (copy->card_earnings =
                gp_copy(ctx, proof->card_earnings, (size_t)workload->type_count, sizeof(double)));
}

static double sum_payments(const gp_inventory *inventory, const gp_price_proof *proof)
{
    double sum = 0;
    for (int job = 0; job < inventory->model->workload->job_count; job++)
        sum += proof->payments[job] + ROUNDING * fabs(proof->payments[job]);
    return sum;
}

double gp_lagrangian_bound(const gp_inventory *inventory, const gp_price_proof *proof)
{
    double bound = sum_payments(inventory, proof);
    for (int type = 0; type < inventory->model->workload->type_count; type++)
        bound += inventory->pools[type].count * fmax(proof->card_earnings[type], 0);
    return bound;
}

static int highest_first(const void *a, const void *b, void *state)
{
    const double *earnings = state;
    return GP_ORDER(earnings[*(const int *)b], earnings[*(const int *)a]);
}

bool gp_bound_by_card_count(gp_ctx *ctx, const gp_inventory *inventory, const gp_price_proof *proof,
                            int most, double *bounds)
{
    GP_SCRATCH(scratch, ctx->error);
    int types = inventory->model->workload->type_count, cards = 0;
    int *order = GP_NEW(&scratch, int, types);
    if (!order)
        return false;
    for (int type = 0; type < types; type++)
        order[type] = type;
    qsort_r(order, (size_t)types, sizeof *order, highest_first, proof->card_earnings);
    double bound = sum_payments(inventory, proof);
    for (const int *type = order; type < order + types; type++) {
        for (int i = 0; i < inventory->pools[*type].count && cards < most; i++) {
            bound += proof->card_earnings[*type];
            cards++;
            bounds[cards] = fmin(bounds[cards], bound);
        }
    }
    return true;
}
