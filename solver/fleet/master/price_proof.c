#include "solver/fleet/master/price_proof.h"

#include "models/core/number.h"

#include <float.h>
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
    const double *keys = state;
    int left = *(const int *)a, right = *(const int *)b;
    return keys[left] != keys[right] ? GP_ORDER(keys[right], keys[left]) : GP_ORDER(left, right);
}

static int *sort_types(gp_ctx *ctx, const gp_inventory *inventory, double *keys)
{
    int types = inventory->model->workload->type_count, *order = GP_NEW(ctx, int, types);
    if (!order)
        return NULL;
    for (int type = 0; type < types; type++)
        order[type] = type;
    qsort_r(order, (size_t)types, sizeof *order, highest_first, keys);
    return order;
}

bool gp_farley_bound(gp_ctx *ctx, const gp_inventory *inventory, const gp_price_proof *proof,
                     double *bound)
{
    GP_SCRATCH(scratch, ctx->error);
    const gp_workload *workload = inventory->model->workload;
    double *ratios = GP_NEW(&scratch, double, workload->type_count);
    for (int type = 0; ratios && type < workload->type_count; type++)
        ratios[type] =
            gp_proven_worth(workload, proof, type) / fmax(workload->types[type].cost, DBL_MIN);
    const int *order = ratios ? sort_types(&scratch, inventory, ratios) : NULL;
    double need = -sum_payments(inventory, proof);
    *bound = 0;
    for (int i = 0; order && i < workload->type_count && need > 0 && ratios[order[i]] > 0; i++) {
        double worth = gp_proven_worth(workload, proof, order[i]);
        double cards = fmin(inventory->pools[order[i]].count, need / worth);
        *bound -= cards * workload->types[order[i]].cost;
        need -= cards * worth;
    }
    return order;
}

bool gp_bound_by_card_count(gp_ctx *ctx, const gp_inventory *inventory, const gp_price_proof *proof,
                            int most, double *bounds)
{
    GP_SCRATCH(scratch, ctx->error);
    const int *order = sort_types(&scratch, inventory, proof->card_earnings);
    double bound = sum_payments(inventory, proof);
    for (int i = 0, cards = 0; order && i < inventory->model->workload->type_count; i++) {
        for (int left = inventory->pools[order[i]].count; left && cards < most; left--) {
            bound += proof->card_earnings[order[i]];
            cards++;
            bounds[cards] = fmin(bounds[cards], bound);
        }
    }
    return order;
}
