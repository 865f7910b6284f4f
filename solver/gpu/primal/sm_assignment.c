#include "solver/gpu/primal/sm_assignment.h"

#include "models/core/number.h"

#include <stdlib.h>

/* A heuristic cap: sweeps otherwise go on until one makes no swap. */
#define MOST_SWEEPS 40
/* A smaller relative gain may be rounding. */
#define SMALLEST_GAIN 1e-12

bool gp_assigner_make(gp_ctx *ctx, const gp_sms_by_clock *by_clock, int count,
                      gp_assigner *assigner)
{
    *assigner = (gp_assigner){.by_clock = by_clock, .count = count};
    return (assigner->requests = GP_NEW(ctx, gp_sm_request, count)) &&
           (assigner->order = GP_NEW(ctx, gp_sm_request *, count)) &&
           (assigner->best_ranks = GP_NEW(ctx, int, by_clock->count)) &&
           (assigner->ranks = GP_NEW(ctx, int, by_clock->count));
}

static int by_least_clock(const void *left, const void *right)
{
    const gp_sm_request *a = *(gp_sm_request *const *)left, *b = *(gp_sm_request *const *)right;
    return a->least_mhz != b->least_mhz ? GP_ORDER(b->least_mhz, a->least_mhz) : GP_ORDER(a, b);
}

static int by_wanted_clock(const void *left, const void *right)
{
    const gp_sm_request *a = *(gp_sm_request *const *)left, *b = *(gp_sm_request *const *)right;
    return a->wanted_mhz != b->wanted_mhz ? GP_ORDER(b->wanted_mhz, a->wanted_mhz)
                                          : by_least_clock(left, right);
}

static void sort_requests(gp_assigner *assigner, int (*compare)(const void *, const void *))
{
    for (int i = 0; i < assigner->count; i++)
        assigner->order[i] = &assigner->requests[i];
    qsort((void *)assigner->order, assigner->count, sizeof(gp_sm_request *), compare);
}

bool gp_assign_is_possible(gp_assigner *assigner)
{
    sort_requests(assigner, by_least_clock);
    double needed = 0;
    for (int i = 0, sms = 0; i < assigner->count; i++) {
        sms += assigner->order[i]->sms;
        needed += assigner->order[i]->sms * assigner->order[i]->least_mhz;
        if (!gp_at_least(assigner->by_clock->mhz_before[sms], needed))
            return false;
    }
    return true;
}

void gp_assign_windows(gp_assigner *assigner)
{
    sort_requests(assigner, by_wanted_clock);
    for (int i = 0, rank = 0; i < assigner->count; i++) {
        gp_sm_request *request = assigner->order[i];
        request->ranks = assigner->ranks + rank;
        request->mhz = gp_window_mean(assigner->by_clock, rank, request->sms);
        for (int s = 0; s < request->sms; s++)
            request->ranks[s] = rank++;
    }
}

/* The transfer from b to a after which the two gain equally from more, within their needs. If
 * both cannot be met it evens out the shortfall, so that a third request can make it up. */
static double ideal_transfer(const gp_sm_request *a, const gp_sm_request *b)
{
    double least = -gp_request_surplus(a), most = gp_request_surplus(b);
    if (least > most)
        return (least + most) / 2;
    /* The marginal utilities are equal where `imbalance`, which is linear in the transfer, is 0. */
    double root_a = sqrt(a->utility.gain * a->utility.clocked / a->sms);
    double root_b = sqrt(b->utility.gain * b->utility.clocked / b->sms);
    double imbalance = root_a * (b->utility.fixed * b->mhz + b->utility.clocked) -
                       root_b * (a->utility.fixed * a->mhz + a->utility.clocked);
    double slope = root_a * b->utility.fixed / b->sms + root_b * a->utility.fixed / a->sms;
    double transfer = 0;
    if (imbalance != 0)
        transfer = slope > 0 ? imbalance / slope : copysign(INFINITY, imbalance);
    return transfer < least ? least : transfer > most ? most : transfer;
}

typedef struct {
    int given, taken; /* places in the taker's and the giver's ranks */
    double transfer;
} swap;

/* The swaps whose transfers come nearest to the ideal, from below and from above. */
static void nearest_swaps(const double *mhz, const gp_sm_request *taker, const gp_sm_request *giver,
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
    double shortfall, utility;
} pair_value;

static pair_value value_after(const gp_sm_request *taker, const gp_sm_request *giver,
                              double transfer)
{
    double taker_short = fmin(0, gp_request_surplus(taker) + transfer);
    double giver_short = fmin(0, gp_request_surplus(giver) - transfer);
    return (pair_value){
        .shortfall = taker_short * taker_short + giver_short * giver_short,
        .utility = gp_utility_at(taker->utility, taker->mhz + transfer / taker->sms) +
                   gp_utility_at(giver->utility, giver->mhz - transfer / giver->sms),
    };
}

static bool is_better(pair_value a, pair_value b)
{
    return a.shortfall < b.shortfall * (1 - 1e-9) ||
           (a.shortfall <= b.shortfall && a.utility > b.utility * (1 + SMALLEST_GAIN));
}

static void replace_rank(gp_sm_request *request, int place, int rank, double transfer)
{
    for (; place > 0 && request->ranks[place - 1] > rank; place--)
        request->ranks[place] = request->ranks[place - 1];
    for (; place + 1 < request->sms && request->ranks[place + 1] < rank; place++)
        request->ranks[place] = request->ranks[place + 1];
    request->ranks[place] = rank;
    request->mhz += transfer / request->sms;
}

void gp_requests_swap(const double *mhz, gp_sm_request *a, int given, gp_sm_request *b, int taken)
{
    int out = a->ranks[given], in = b->ranks[taken];
    replace_rank(a, given, in, mhz[in] - mhz[out]);
    replace_rank(b, taken, out, mhz[out] - mhz[in]);
}

static bool swap_once(const double *mhz, gp_sm_request *a, gp_sm_request *b)
{
    double ideal = ideal_transfer(a, b);
    gp_sm_request *taker = ideal > 0 ? a : b, *giver = ideal > 0 ? b : a;
    if (ideal == 0 || mhz[giver->ranks[0]] <= mhz[taker->ranks[taker->sms - 1]])
        return false;
    swap nearest[2];
    nearest_swaps(mhz, taker, giver, fabs(ideal), nearest);
    pair_value best = value_after(taker, giver, 0);
    const swap *chosen = NULL;
    for (int side = 0; side < 2; side++) {
        if (nearest[side].transfer == 0 || isinf(nearest[side].transfer))
            continue;
        pair_value after = value_after(taker, giver, nearest[side].transfer);
        if (is_better(after, best)) {
            best = after;
            chosen = &nearest[side];
        }
    }
    if (chosen)
        gp_requests_swap(mhz, taker, chosen->given, giver, chosen->taken);
    return chosen;
}

static bool sweep(gp_assigner *assigner, int distance, double *work)
{
    bool swapped = false;
    for (int i = 0; i + distance < assigner->count; i++) {
        gp_sm_request *a = assigner->order[i], *b = assigner->order[i + distance];
        for (int swaps = 0; swaps < a->sms + b->sms && swap_once(assigner->by_clock->mhz, a, b);
             swaps++) {
            swapped = true;
            *work += 50 + 3 * (a->sms + b->sms);
        }
        *work += 30;
    }
    return swapped;
}

/* Neighbours in the order swap first, since SMs far apart in rank waste the fast ones. */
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
