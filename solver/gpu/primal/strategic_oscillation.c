/* Strategic oscillation over SM assignments, for least clocks so tight that single swaps get stuck.
 * Each shortfall is penalised rather than forbidden. Penalties rise for requests that stay short
 * and fall when none is, so the search keeps crossing the boundary of the feasible set, where the
 * best plans are. */
#include "solver/gpu/primal/sm_assignment.h"

#include "models/core/number.h"

#include <string.h>

/* Heuristic: the largest relative changes of a penalty in one round, and how often a random swap
 * perturbs the search. */
#define PENALTY_RISE 0.5
#define PENALTY_FALL 0.3
#define ROUNDS_BETWEEN_PERTURBATIONS 4

typedef struct {
    gp_assigner *assigner;
    const double *mhz;
    double best_utility; /* of the assignment in best_ranks; negative if there is none */
    int used_sms;
    double work;
} oscillator;

/* The same draws on every machine, from 0 up to 1. */
static double draw(gp_assigner *assigner)
{
    assigner->random = assigner->random * 6364136223846793005U + 1442695040888963407U;
    return (double)(assigner->random >> 11) / (double)(1ULL << 53);
}

/* A request's penalised utility against a change in its summed clocks, to second order. */
typedef struct {
    double slope, curvature, surplus, penalty;
} quadratic_model;

static quadratic_model model_of(const gp_sm_request *request)
{
    double slope = gp_utility_slope(request->utility, request->mhz) / request->sms;
    double time = request->utility.fixed * request->mhz + request->utility.clocked;
    return (quadratic_model){slope, slope * request->utility.fixed / time / request->sms,
                             gp_request_surplus(request), request->penalty};
}

static double model_at(quadratic_model request, double change)
{
    double surplus = request.surplus + change;
    return change * (request.slope - request.curvature * change) +
           request.penalty * (surplus < 0 ? surplus : 0);
}

static void keep_if_best(oscillator *search)
{
    gp_assigner *assigner = search->assigner;
    double utility = 0;
    for (const gp_sm_request *request = assigner->requests;
         request < assigner->requests + assigner->count; request++) {
        if (gp_request_is_short(request))
            return;
        utility += gp_utility_at(request->utility, request->mhz);
    }
    if (utility <= search->best_utility)
        return;
    search->best_utility = utility;
    memcpy(assigner->best_ranks, assigner->ranks, sizeof(int) * search->used_sms);
}

static void exchange(oscillator *search, gp_sm_request *a, int given, gp_sm_request *b, int taken)
{
    gp_requests_swap(search->mhz, a, given, b, taken);
    a->dirty = b->dirty = true;
    keep_if_best(search);
    search->work += 100;
}

static void make_best_swap(oscillator *search, gp_sm_request *request)
{
    gp_assigner *assigner = search->assigner;
    const double *mhz = search->mhz;
    quadratic_model own = model_of(request);
    gp_sm_request *partner = NULL;
    int best_given = 0, best_taken = 0;
    double most = 1e-7 * own.penalty;
    for (gp_sm_request *other = assigner->requests; other < assigner->requests + assigner->count;
         other++) {
        quadratic_model theirs = model_of(other);
        double now = model_at(own, 0) + model_at(theirs, 0) + 1e-7 * theirs.penalty;
        for (int given = 0; given < request->sms && other != request; given++) {
            if (given && mhz[request->ranks[given]] == mhz[request->ranks[given - 1]])
                continue;
            for (int taken = 0; taken < other->sms; taken++) {
                double change = mhz[other->ranks[taken]] - mhz[request->ranks[given]];
                double gain = model_at(own, change) + model_at(theirs, -change) - now;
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
    request->dirty = false;
    if (partner)
        exchange(search, request, best_given, partner, best_taken);
}

static void descend(oscillator *search, double work_limit)
{
    gp_assigner *assigner = search->assigner;
    for (int clean = 0, i = 0; clean < assigner->count && search->work < work_limit;
         i = (i + 1) % assigner->count) {
        clean = assigner->requests[i].dirty ? 0 : clean + 1;
        if (assigner->requests[i].dirty)
            make_best_swap(search, &assigner->requests[i]);
    }
}

static void adjust_penalties(gp_assigner *assigner)
{
    bool any_short = false;
    for (int i = 0; i < assigner->count; i++)
        any_short |= gp_request_is_short(&assigner->requests[i]);
    for (gp_sm_request *request = assigner->requests;
         request < assigner->requests + assigner->count; request++) {
        bool is_short = gp_request_is_short(request);
        request->penalty *= is_short    ? 1 + PENALTY_RISE * draw(assigner)
                            : any_short ? 1 - PENALTY_RISE / 2 / assigner->count * draw(assigner)
                                        : 1 - PENALTY_FALL * draw(assigner);
        request->penalty = fmin(fmax(request->penalty, 1e-30), 1e30);
        request->dirty = is_short || !any_short;
    }
}

/* A random swap between requests that are near in the order, which does little harm. */
static void perturb(oscillator *search)
{
    gp_assigner *assigner = search->assigner;
    int first = (int)(draw(assigner) * (assigner->count - 1));
    int second = gp_min(first + 1 + (int)(3 * draw(assigner)), assigner->count - 1);
    gp_sm_request *a = assigner->order[first], *b = assigner->order[second];
    int given = (int)(draw(assigner) * a->sms);
    exchange(search, a, given, b, (int)(draw(assigner) * b->sms));
}

double gp_assign_oscillate(gp_assigner *assigner, double enough, double work_limit)
{
    oscillator search = {assigner, assigner->by_clock->mhz, .best_utility = -1};
    double penalty = 1e-12;
    for (int i = 0; i < assigner->count; i++) {
        search.used_sms += assigner->requests[i].sms;
        penalty += model_of(&assigner->requests[i]).slope / assigner->count;
    }
    for (int i = 0; i < assigner->count; i++) {
        assigner->requests[i].penalty = penalty;
        assigner->requests[i].dirty = true;
    }
    keep_if_best(&search);
    for (int round = 1;
         search.work < work_limit && search.best_utility < enough && assigner->count > 1; round++) {
        descend(&search, work_limit);
        adjust_penalties(assigner);
        if (round % ROUNDS_BETWEEN_PERTURBATIONS == 0)
            perturb(&search);
    }
    if (search.best_utility >= 0)
        memcpy(assigner->ranks, assigner->best_ranks, sizeof(int) * search.used_sms);
    for (gp_sm_request *request = assigner->requests;
         request < assigner->requests + assigner->count; request++) {
        request->mhz = 0;
        for (int s = 0; s < request->sms; s++)
            request->mhz += search.mhz[request->ranks[s]] / request->sms;
    }
    return search.work;
}
