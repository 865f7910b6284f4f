#include "solver/gpu/primal/sm_assignment.h"

#include "models/core/number.h"

#include <stdlib.h>

#define MOST_SWEEPS 40
#define SMALLEST_GAIN 1e-12

bool gp_assigner_make(gp_ctx *ctx, const gp_ladder *ladder, int count, gp_assigner *assigner)
{
    *assigner = (gp_assigner){.ladder = ladder, .count = count};
    return (assigner->claims = GP_NEW(ctx, gp_claim, count)) &&
           (assigner->order = GP_NEW(ctx, gp_claim *, count)) &&
           (assigner->best_ranks = GP_NEW(ctx, int, ladder->count)) &&
           (assigner->ranks = GP_NEW(ctx, int, ladder->count));
}

static int by_need(const void *left, const void *right)
{
    const gp_claim *a = *(gp_claim *const *)left, *b = *(gp_claim *const *)right;
    return a->least_mhz != b->least_mhz ? GP_ORDER(b->least_mhz, a->least_mhz) : GP_ORDER(a, b);
}

static int by_want(const void *left, const void *right)
{
    const gp_claim *a = *(gp_claim *const *)left, *b = *(gp_claim *const *)right;
    return a->wanted_mhz != b->wanted_mhz ? GP_ORDER(b->wanted_mhz, a->wanted_mhz)
                                          : by_need(left, right);
}

static void sort_claims(gp_assigner *assigner, int (*compare)(const void *, const void *))
{
    for (int i = 0; i < assigner->count; i++)
        assigner->order[i] = &assigner->claims[i];
    qsort((void *)assigner->order, assigner->count, sizeof(gp_claim *), compare);
}

bool gp_assign_is_possible(gp_assigner *assigner)
{
    sort_claims(assigner, by_need);
    double needed = 0;
    for (int i = 0, sms = 0; i < assigner->count; i++) {
        sms += assigner->order[i]->sms;
        needed += assigner->order[i]->sms * assigner->order[i]->least_mhz;
        if (!gp_at_least(assigner->ladder->mhz_before[sms], needed))
            return false;
    }
    return true;
}

void gp_assign_deal(gp_assigner *assigner)
{
    sort_claims(assigner, by_want);
    for (int i = 0, rank = 0; i < assigner->count; i++) {
        gp_claim *claim = assigner->order[i];
        claim->ranks = assigner->ranks + rank;
        claim->mhz = gp_ladder_mean(assigner->ladder, rank, claim->sms);
        for (int s = 0; s < claim->sms; s++)
            claim->ranks[s] = rank++;
    }
}

/* The transfer from b to a after which the two gain equally from more, within their needs. If
 * both cannot be met it evens out the shortfall, so that a third claim can make it up. */
static double ideal_transfer(const gp_claim *a, const gp_claim *b)
{
    double least = -gp_claim_surplus(a), most = gp_claim_surplus(b);
    if (least > most)
        return (least + most) / 2;
    double keen_a = sqrt(a->worth.gain * a->worth.clocked / a->sms);
    double keen_b = sqrt(b->worth.gain * b->worth.clocked / b->sms);
    double lead = keen_a * (b->worth.fixed * b->mhz + b->worth.clocked) -
                  keen_b * (a->worth.fixed * a->mhz + a->worth.clocked);
    double fade = keen_a * b->worth.fixed / b->sms + keen_b * a->worth.fixed / a->sms;
    double transfer = lead == 0 ? 0 : fade > 0 ? lead / fade : copysign(INFINITY, lead);
    return transfer < least ? least : transfer > most ? most : transfer;
}

typedef struct {
    int given, taken; /* places in the taker's and the giver's ranks */
    double transfer;
} swap;

/* The swaps whose transfers come nearest to the ideal, from below and from above. */
static void nearest_swaps(const double *mhz, const gp_claim *taker, const gp_claim *giver,
                          double ideal, swap nearest[2])
{
    nearest[0] = (swap){.transfer = 0};
    nearest[1] = (swap){.transfer = INFINITY};
    for (int given = 0, taken = 0; given < taker->sms; given++) {
        double own = mhz[taker->ranks[given]];
        while (taken < giver->sms && mhz[giver->ranks[taken]] - own > ideal)
            taken++;
        if (taken < giver->sms && mhz[giver->ranks[taken]] - own > nearest[0].transfer)
            nearest[0] = (swap){given, taken, mhz[giver->ranks[taken]] - own};
        if (taken > 0 && mhz[giver->ranks[taken - 1]] - own < nearest[1].transfer)
            nearest[1] = (swap){given, taken - 1, mhz[giver->ranks[taken - 1]] - own};
    }
}

typedef struct {
    double shortfall, worth;
} standing;

static standing standing_after(const gp_claim *taker, const gp_claim *giver, double transfer)
{
    double taker_short = fmin(0, gp_claim_surplus(taker) + transfer);
    double giver_short = fmin(0, gp_claim_surplus(giver) - transfer);
    return (standing){
        .shortfall = taker_short * taker_short + giver_short * giver_short,
        .worth = gp_worth_at(taker->worth, taker->mhz + transfer / taker->sms) +
                 gp_worth_at(giver->worth, giver->mhz - transfer / giver->sms),
    };
}

static bool stands_better(standing a, standing b)
{
    return a.shortfall < b.shortfall * (1 - 1e-9) ||
           (a.shortfall <= b.shortfall && a.worth > b.worth * (1 + SMALLEST_GAIN));
}

static void replace_rank(gp_claim *claim, int place, int rank, double transfer)
{
    for (; place > 0 && claim->ranks[place - 1] > rank; place--)
        claim->ranks[place] = claim->ranks[place - 1];
    for (; place + 1 < claim->sms && claim->ranks[place + 1] < rank; place++)
        claim->ranks[place] = claim->ranks[place + 1];
    claim->ranks[place] = rank;
    claim->mhz += transfer / claim->sms;
}

void gp_claims_swap(const double *mhz, gp_claim *a, int given, gp_claim *b, int taken)
{
    int out = a->ranks[given], in = b->ranks[taken];
    replace_rank(a, given, in, mhz[in] - mhz[out]);
    replace_rank(b, taken, out, mhz[out] - mhz[in]);
}

static bool swap_once(const double *mhz, gp_claim *a, gp_claim *b)
{
    double ideal = ideal_transfer(a, b);
    gp_claim *taker = ideal > 0 ? a : b, *giver = ideal > 0 ? b : a;
    if (ideal == 0 || mhz[giver->ranks[0]] <= mhz[taker->ranks[taker->sms - 1]])
        return false;
    swap nearest[2];
    nearest_swaps(mhz, taker, giver, fabs(ideal), nearest);
    standing best = standing_after(taker, giver, 0);
    const swap *chosen = NULL;
    for (int side = 0; side < 2; side++) {
        if (nearest[side].transfer == 0 || isinf(nearest[side].transfer))
            continue;
        standing after = standing_after(taker, giver, nearest[side].transfer);
        if (stands_better(after, best)) {
            best = after;
            chosen = &nearest[side];
        }
    }
    if (chosen)
        gp_claims_swap(mhz, taker, chosen->given, giver, chosen->taken);
    return chosen;
}

static bool sweep(gp_assigner *assigner, int distance, double *work)
{
    bool swapped = false;
    for (int i = 0; i + distance < assigner->count; i++) {
        gp_claim *a = assigner->order[i], *b = assigner->order[i + distance];
        for (int swaps = 0; swaps < a->sms + b->sms && swap_once(assigner->ladder->mhz, a, b);
             swaps++) {
            swapped = true;
            *work += 50 + 3 * (a->sms + b->sms);
        }
        *work += 30;
    }
    return swapped;
}

/* Neighbours in the order trade first: a claim that holds SMs far apart in rank wastes fast ones.
 */
double gp_assign_improve(gp_assigner *assigner)
{
    double work = 0;
    bool swapped = true;
    for (int round = 0; round < MOST_SWEEPS && swapped; round++) {
        swapped = false;
        for (int distance = 1; distance < assigner->count; distance++)
            swapped |= sweep(assigner, distance, &work);
    }
    return work;
}
