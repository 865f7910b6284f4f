#include "solver/gpu/primal/recovery.h"

#define REPAIRS 4
#define NEAR_MISS 0.004
/* A few SMs have only so many assignments to search. */
#define WORK_PER_SM_CUBED 400
/* A least clock is the last one known to fail. */
#define PAST_THE_EDGE (1 + 3e-10)

bool gp_realiser_make(gp_ctx *ctx, const gp_space *space, gp_search *search, gp_realiser *realiser)
{
    const gp_problem *problem = space->problem;
    int room = gp_max(problem->budget, problem->job_count);
    *realiser = (gp_realiser){.space = space, .search = search};
    if (!gp_solution_make(ctx, problem, &realiser->draft) ||
        !gp_assigner_make(ctx, &space->ladder, problem->job_count, &realiser->assigner) ||
        !(realiser->sums = GP_NEW(ctx, double, room)) ||
        !(realiser->counts = GP_NEW(ctx, int, room)) ||
        !(realiser->group_first = GP_NEW(ctx, int, problem->group_count + 2)) ||
        !(realiser->group_ranks = GP_NEW(ctx, int, problem->sm_count)))
        return false;
    int *first = realiser->group_first;
    for (int rank = 0; rank < problem->sm_count; rank++)
        first[problem->group[rank] + 2]++;
    for (int group = 0; group < problem->group_count; group++)
        first[group + 2] += first[group + 1];
    for (int rank = 0; rank < problem->sm_count; rank++)
        realiser->group_ranks[first[problem->group[rank] + 1]++] = rank;
    realiser->draft.steps[0] = space->step;
    return true;
}

/* Each SM goes to the replica that most lacks clock, so that all come near the job's mean. */
static void seat_replicas(gp_realiser *realiser, const gp_claim *claim, int first, int count)
{
    gp_solution *draft = &realiser->draft;
    double *lacking = realiser->sums;
    int *seats = realiser->counts;
    for (int r = 0; r < count; r++) {
        seats[r] = draft->tenants[first + r].setting.size.sms;
        lacking[r] = seats[r] * claim->mhz;
    }
    for (int s = 0; s < claim->sms; s++) {
        int neediest = -1;
        for (int r = 0; r < count; r++)
            if (seats[r] &&
                (neediest < 0 || lacking[r] * seats[neediest] > lacking[neediest] * seats[r]))
                neediest = r;
        draft->owners[claim->ranks[s]] = first + neediest;
        lacking[neediest] -= realiser->space->ladder.mhz[claim->ranks[s]];
        seats[neediest]--;
    }
}

static void seat_claims(gp_realiser *realiser)
{
    const gp_problem *problem = realiser->space->problem;
    for (int rank = 0; rank < problem->sm_count; rank++)
        realiser->draft.owners[rank] = GP_IDLE;
    for (int job = 0, first = 0; job < problem->job_count; job++) {
        int count = gp_solution_replicas(&realiser->draft, first);
        seat_replicas(realiser, &realiser->assigner.claims[job], first, count);
        first += count;
    }
}

static void stake_claims(gp_realiser *realiser, const gp_pick *picks)
{
    for (int job = 0; job < realiser->space->problem->job_count; job++) {
        const gp_choice *choice = picks[job].choice;
        gp_claim *claim = &realiser->assigner.claims[job];
        *claim =
            (gp_claim){.sms = choice->units, .worth = choice->worth, .wanted_mhz = picks[job].mhz};
        if (choice->least_mhz > choice->low_mhz)
            claim->least_mhz = fmin(choice->least_mhz * PAST_THE_EDGE, choice->high_mhz);
        /* One that will be slowed down has no use for faster SMs. */
        if (claim->worth.gain < 0 ||
            (gp_tunes_groups(realiser->space->problem) &&
             picks[job].mhz < realiser->space->ladder.mhz[realiser->space->ladder.count - 1]))
            claim->worth.gain = 0;
    }
}

/* Ratings are optimistic, so a job may fall short after all. True if any now asks for more. */
static bool raise_claims(gp_realiser *realiser)
{
    const gp_problem *problem = realiser->space->problem;
    const gp_solution *draft = &realiser->draft;
    bool raised = false;
    for (int t = 0; t < draft->count; t++) {
        const gp_tenant *tenant = &draft->tenants[t];
        gp_claim *claim = &realiser->assigner.claims[tenant->job];
        double headroom = draft->headroom[tenant->job];
        double least_share = realiser->search->goal.level * problem->jobs[tenant->job].weight;
        if (least_share && !tenant->rate)
            headroom = fmin(headroom, tenant->outcome.share / least_share);
        if (headroom <= 0 || gp_at_least(headroom, 1) || (t && tenant[-1].job == tenant->job))
            continue;
        double clock_share = fmax(tenant->outcome.alone.clock_share, 0.05);
        double mhz = gp_tunes_groups(problem) ? tenant->mhz : claim->mhz;
        claim->least_mhz =
            fmax(claim->least_mhz, mhz) * (1 + 1.05 * (1 / headroom - 1) / clock_share);
        raised = true;
    }
    return raised;
}

static bool claims_are_met(const gp_assigner *assigner)
{
    for (int i = 0; i < assigner->count; i++)
        if (gp_claim_is_short(&assigner->claims[i]))
            return false;
    return true;
}

/* Searching on is worth it for picks that might beat the best plan, but for their least clocks. */
static void persist(gp_realiser *realiser)
{
    gp_search *search = realiser->search;
    gp_assigner *assigner = &realiser->assigner;
    bool scores = search->goal.aim == GP_AIM_THROUGHPUT && !gp_tunes_groups(search->problem);
    bool floors = false;
    double worth = 0;
    for (const gp_claim *claim = assigner->claims; claim < assigner->claims + assigner->count;
         claim++) {
        floors |= claim->least_mhz > 0;
        worth += gp_worth_at(claim->worth, claim->mhz);
    }
    if (!floors || (scores && search->found && worth < search->score * (1 - NEAR_MISS)))
        return;
    double most = WORK_PER_SM_CUBED * pow(assigner->ladder->count, 3);
    double enough = scores ? realiser->hope / (1 + search->gap) : 0;
    search->work += gp_assign_oscillate(assigner, enough, fmin(realiser->persistence, most));
}

static bool place_and_offer(gp_realiser *realiser, const gp_pick *picks)
{
    const gp_problem *problem = realiser->space->problem;
    gp_assigner *assigner = &realiser->assigner;
    gp_solution *draft = &realiser->draft;
    double power_w = problem->cap_w - realiser->space->idle_w;
    bool judged = false;
    stake_claims(realiser, picks);
    for (int round = 0; round < REPAIRS && gp_assign_is_possible(assigner); round++) {
        if (round == 0)
            gp_assign_deal(assigner);
        /* Swaps would scatter a job over groups that have to be set together. */
        if (!gp_tunes_groups(problem) || problem->group_count == problem->sm_count ||
            !claims_are_met(assigner))
            realiser->search->work += gp_assign_improve(assigner);
        if (realiser->persistence > 0)
            persist(realiser);
        seat_claims(realiser);
        if (gp_tunes_groups(problem))
            gp_tune_clocks(realiser, picks, power_w);
        judged = true;
        if (gp_search_offer(realiser->search, draft) || !claims_are_met(assigner))
            break;
        bool too_hungry = gp_tunes_groups(problem) && draft->power.peak_w > problem->cap_w;
        if (too_hungry)
            power_w -= (1 << round) * 1.05 * (draft->power.peak_w - problem->cap_w);
        if (!raise_claims(realiser) && !too_hungry)
            break;
    }
    return judged;
}

bool gp_realise(gp_realiser *realiser, const gp_pick *picks)
{
    const gp_problem *problem = realiser->space->problem;
    gp_solution *draft = &realiser->draft;
    draft->count = 0;
    for (int job = 0; job < problem->job_count; job++) {
        const gp_choice *choice = picks[job].choice;
        if (!choice->part_count)
            return false;
        for (int p = 0; p < choice->part_count; p++)
            gp_solution_add(draft, job, choice->parts[p].setting, choice->parts[p].replicas);
    }
    if (!realiser->space->one_clock)
        return place_and_offer(realiser, picks);
    gp_solution_seat_in_order(problem, draft);
    gp_search_offer(realiser->search, draft);
    return true;
}
