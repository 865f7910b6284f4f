/* A longer search for assignments, for least clocks so tight that single swaps get stuck. Each
 * shortfall is fined rather than forbidden. Fines rise for claims that stay short and fall when
 * none is, so the search keeps crossing the edge of what is feasible, where the best plans are. */
#include "solver/gpu/primal/sm_assignment.h"

#include "models/core/number.h"

#include <string.h>

#define FINE_RISE 0.5
#define FINE_FALL 0.3
#define ROUNDS_BETWEEN_KICKS 4

typedef struct {
    gp_assigner *assigner;
    const double *mhz;
    double best_worth; /* of the assignment in best_ranks; negative if there is none */
    int used_sms;
    double work;
} oscillator;

/* The same draws on every machine, from 0 up to 1. */
static double draw(gp_assigner *assigner)
{
    assigner->random = assigner->random * 6364136223846793005U + 1442695040888963407U;
    return (double)(assigner->random >> 11) / (double)(1ULL << 53);
}

/* A claim's fined worth against a change in its summed clocks, to second order. */
typedef struct {
    double slope, bend, surplus, fine;
} response;

static response response_of(const gp_claim *claim)
{
    double slope = gp_worth_slope(claim->worth, claim->mhz) / claim->sms;
    double time = claim->worth.fixed * claim->mhz + claim->worth.clocked;
    return (response){slope, slope * claim->worth.fixed / time / claim->sms,
                      gp_claim_surplus(claim), claim->fine};
}

static double respond(response claim, double change)
{
    double surplus = claim.surplus + change;
    return change * (claim.slope - claim.bend * change) + claim.fine * (surplus < 0 ? surplus : 0);
}

static void keep_if_best(oscillator *search)
{
    gp_assigner *assigner = search->assigner;
    double worth = 0;
    for (const gp_claim *claim = assigner->claims; claim < assigner->claims + assigner->count;
         claim++) {
        if (gp_claim_is_short(claim))
            return;
        worth += gp_worth_at(claim->worth, claim->mhz);
    }
    if (worth <= search->best_worth)
        return;
    search->best_worth = worth;
    memcpy(assigner->best_ranks, assigner->ranks, sizeof(int) * search->used_sms);
}

static void exchange(oscillator *search, gp_claim *a, int given, gp_claim *b, int taken)
{
    gp_claims_swap(search->mhz, a, given, b, taken);
    a->restless = b->restless = true;
    keep_if_best(search);
    search->work += 100;
}

static void make_best_swap(oscillator *search, gp_claim *claim)
{
    gp_assigner *assigner = search->assigner;
    const double *mhz = search->mhz;
    response own = response_of(claim);
    gp_claim *partner = NULL;
    int best_given = 0, best_taken = 0;
    double most = 1e-7 * own.fine;
    for (gp_claim *other = assigner->claims; other < assigner->claims + assigner->count; other++) {
        response theirs = response_of(other);
        double now = respond(own, 0) + respond(theirs, 0) + 1e-7 * theirs.fine;
        for (int given = 0; given < claim->sms && other != claim; given++) {
            if (given && mhz[claim->ranks[given]] == mhz[claim->ranks[given - 1]])
                continue;
            for (int taken = 0; taken < other->sms; taken++) {
                double change = mhz[other->ranks[taken]] - mhz[claim->ranks[given]];
                double gain = respond(own, change) + respond(theirs, -change) - now;
                if (gain > most) {
                    most = gain;
                    partner = other;
                    best_given = given;
                    best_taken = taken;
                }
            }
            search->work += 2 * other->sms;
        }
        search->work += 10;
    }
    claim->restless = false;
    if (partner)
        exchange(search, claim, best_given, partner, best_taken);
}

static void settle(oscillator *search, double work_limit)
{
    gp_assigner *assigner = search->assigner;
    for (int calm = 0, i = 0; calm < assigner->count && search->work < work_limit;
         i = (i + 1) % assigner->count) {
        calm = assigner->claims[i].restless ? 0 : calm + 1;
        if (assigner->claims[i].restless)
            make_best_swap(search, &assigner->claims[i]);
    }
}

static void adjust_fines(gp_assigner *assigner)
{
    bool any_short = false;
    for (int i = 0; i < assigner->count; i++)
        any_short |= gp_claim_is_short(&assigner->claims[i]);
    for (gp_claim *claim = assigner->claims; claim < assigner->claims + assigner->count; claim++) {
        bool is_short = gp_claim_is_short(claim);
        claim->fine *= is_short    ? 1 + FINE_RISE * draw(assigner)
                       : any_short ? 1 - FINE_RISE / 2 / assigner->count * draw(assigner)
                                   : 1 - FINE_FALL * draw(assigner);
        claim->fine = fmin(fmax(claim->fine, 1e-30), 1e30);
        claim->restless = is_short || !any_short;
    }
}

/* Between claims that are near in the order, which does little harm. */
static void kick(oscillator *search)
{
    gp_assigner *assigner = search->assigner;
    int first = (int)(draw(assigner) * (assigner->count - 1));
    int second = gp_min(first + 1 + (int)(3 * draw(assigner)), assigner->count - 1);
    gp_claim *a = assigner->order[first], *b = assigner->order[second];
    int given = (int)(draw(assigner) * a->sms);
    exchange(search, a, given, b, (int)(draw(assigner) * b->sms));
}

double gp_assign_oscillate(gp_assigner *assigner, double enough, double work_limit)
{
    oscillator search = {assigner, assigner->ladder->mhz, .best_worth = -1};
    double fine = 1e-12;
    for (int i = 0; i < assigner->count; i++) {
        search.used_sms += assigner->claims[i].sms;
        fine += response_of(&assigner->claims[i]).slope / assigner->count;
    }
    for (int i = 0; i < assigner->count; i++) {
        assigner->claims[i].fine = fine;
        assigner->claims[i].restless = true;
    }
    keep_if_best(&search);
    for (int round = 1;
         search.work < work_limit && search.best_worth < enough && assigner->count > 1; round++) {
        settle(&search, work_limit);
        adjust_fines(assigner);
        if (round % ROUNDS_BETWEEN_KICKS == 0)
            kick(&search);
    }
    if (search.best_worth >= 0)
        memcpy(assigner->ranks, assigner->best_ranks, sizeof(int) * search.used_sms);
    for (gp_claim *claim = assigner->claims; claim < assigner->claims + assigner->count; claim++) {
        claim->mhz = 0;
        for (int s = 0; s < claim->sms; s++)
            claim->mhz += search.mhz[claim->ranks[s]] / claim->sms;
    }
    return search.work;
}
