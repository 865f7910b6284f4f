/* Prices that bound a fleet, by Lagrangian relaxation of the rows that cover its jobs. */
#ifndef GP_FLEET_PRICE_PROOF_H
#define GP_FLEET_PRICE_PROOF_H

#include "solver/fleet/model/inventory.h"

/* A card pays each job for the part of it that it serves, so a payment is negative where serving
 * the job is a burden. Its earnings are its score less those payments. */
typedef struct {
    double *payments;      /* for each job */
    double *card_earnings; /* for each type: no card that is in use earns more */
} gp_price_proof;

/* Under `cost`: the most that the jobs on a card of the type pay for it. */
static inline double gp_proven_worth(const gp_workload *workload, const gp_price_proof *proof,
                                     int type)
{
    return fmax(proof->card_earnings[type] + workload->types[type].cost, 0);
}

bool gp_copy_proof(gp_ctx *ctx, const gp_inventory *inventory, const gp_price_proof *proof,
                   gp_price_proof *copy);

/* No plan scores more. With no objective every plan scores 0, so a negative bound refutes them. */
double gp_lagrangian_bound(const gp_inventory *inventory, const gp_price_proof *proof);

/* Under `cost`, Farley's bound on the score: the cards that are worth most for their cost, and a
 * fraction of the last, pay for the jobs. */
bool gp_farley_bound(gp_ctx *ctx, const gp_inventory *inventory, const gp_price_proof *proof,
                     double *bound);

/* Lowers bounds[n], for each n up to `most`, to the bound on plans that use exactly n cards. */
bool gp_bound_by_card_count(gp_ctx *ctx, const gp_inventory *inventory, const gp_price_proof *proof,
                            int most, double *bounds);

#endif
