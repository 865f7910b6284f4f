#include "solver/gpu/primal/recovery.h"

/* Heuristic: the rounds of repair for one set of picks, and how far below the incumbent an
 * assignment may score and still get strategic oscillation. */
#define REPAIRS 4
#define NEAR_MISS 0.004
/* A heuristic cap on oscillation, since a few SMs have only so many assignments. */
#define WORK_PER_SM_CUBED 400
/* A least clock is the highest known to fail, within 2e-10 of one that holds. */
#define JUST_ABOVE (1 + 3e-10)

bool gp_recovery_make(gp_ctx *ctx, const gp_subproblem *subproblem, gp_search *search,
                      gp_recovery *recovery)
{
    const gp_problem *problem = subproblem->problem;
    int length = gp_max(problem->budget, problem->job_count);
    *recovery = (gp_recovery){.subproblem = subproblem, .search = search};
    if (!gp_solution_make(ctx, problem, &recovery->solution) ||
        !gp_assigner_make(ctx, &subproblem->by_clock, problem->job_count, &recovery->assigner) ||
        !(recovery->sums = GP_NEW(ctx, double, length)) ||
        !(recovery->counts = GP_NEW(ctx, int, length)) ||
        !(recovery->group_first = GP_NEW(ctx, int, problem->group_count + 2)) ||
        !(recovery->group_ranks = GP_NEW(ctx, int, problem->sm_count)))
        return false;
    /* A counting sort of the ranks by group. */
    int *first = recovery->group_first;
    for (int rank = 0; rank < problem->sm_count; rank++)
        first[problem->group[rank] + 2]++;
    for (int group = 0; group < problem->group_count; group++)
        first[group + 2] += first[group + 1];
    for (int rank = 0; rank < problem->sm_count; rank++)
        recovery->group_ranks[first[problem->group[rank] + 1]++] = rank;
    recovery->solution.steps[0] = subproblem->step;
    return true;
}

/* Each SM goes to the replica that most lacks clock, so that all come near the job's mean. */
static void assign_replicas(gp_recovery *recovery, const gp_sm_request *request, int first,
                            int count)
{
    gp_solution *solution = &recovery->solution;
    double *lacking = recovery->sums;
    int *unassigned = recovery->counts;
    for (int r = 0; r < count; r++) {
        unassigned[r] = solution->corunners[first + r].setting.size.sms;
        lacking[r] = unassigned[r] * request->mhz;
    }
    for (int s = 0; s < request->sms; s++) {
        int neediest = -1;
        for (int r = 0; r < count; r++)
            if (unassigned[r] && (neediest < 0 || lacking[r] * unassigned[neediest] >
                                                      lacking[neediest] * unassigned[r]))
                neediest = r;
        solution->owners[request->ranks[s]] = first + neediest;
        lacking[neediest] -= recovery->subproblem->by_clock.mhz[request->ranks[s]];
        unassigned[neediest]--;
    }
}

static void assign_owners(gp_recovery *recovery)
{
    const gp_problem *problem = recovery->subproblem->problem;
    for (int rank = 0; rank < problem->sm_count; rank++)
        recovery->solution.owners[rank] = GP_IDLE;
    for (int job = 0, first = 0; job < problem->job_count; job++) {
        int count = gp_solution_replicas(&recovery->solution, first);
        assign_replicas(recovery, &recovery->assigner.requests[job], first, count);
        first += count;
    }
}

static void make_requests(gp_recovery *recovery, const gp_pick *picks)
{
    for (int job = 0; job < recovery->subproblem->problem->job_count; job++) {
        const gp_gpu_candidate *candidate = picks[job].candidate;
        gp_sm_request *request = &recovery->assigner.requests[job];
        *request = (gp_sm_request){
            .sms = candidate->units, .utility = candidate->utility, .wanted_mhz = picks[job].mhz};
        if (candidate->least_mhz > candidate->low_mhz)
            request->least_mhz = fmin(candidate->least_mhz * JUST_ABOVE, candidate->high_mhz);
        /* One that will be slowed down has no use for faster SMs. */
        if (request->utility.gain < 0 ||
            (gp_tunes_groups(recovery->subproblem->problem) &&
             picks[job].mhz <
                 recovery->subproblem->by_clock.mhz[recovery->subproblem->by_clock.count - 1]))
            request->utility.gain = 0;
    }
}

/* Estimates are optimistic, so a job may fall short after all. It then asks for 5% more than a
 * linear extrapolation says that it lacks. True if any does. */
static bool raise_requests(gp_recovery *recovery)
{
    const gp_problem *problem = recovery->subproblem->problem;
    const gp_solution *solution = &recovery->solution;
    bool raised = false;
    for (int t = 0; t < solution->count; t++) {
        const gp_corunner *corunner = &solution->corunners[t];
        gp_sm_request *request = &recovery->assigner.requests[corunner->job];
        double headroom = solution->headroom[corunner->job];
        double least_share = recovery->search->goal.level * problem->jobs[corunner->job].weight;
        if (least_share && !corunner->rate)
            headroom = fmin(headroom, corunner->outcome.share / least_share);
        if (headroom <= 0 || gp_at_least(headroom, 1) || (t && corunner[-1].job == corunner->job))
            continue;
        double clock_share = fmax(corunner->outcome.alone.clock_share, 0.05);
        double mhz = gp_tunes_groups(problem) ? corunner->mhz : request->mhz;
        request->least_mhz =
            fmax(request->least_mhz, mhz) * (1 + 1.05 * (1 / headroom - 1) / clock_share);
        raised = true;
    }
    return raised;
}

static bool requests_are_met(const gp_assigner *assigner)
{
    for (int i = 0; i < assigner->count; i++)
        if (gp_request_is_short(&assigner->requests[i]))
            return false;
    return true;
}

/* Only for picks that have least clocks, and that might beat the incumbent. */
static void oscillate_if_promising(gp_recovery *recovery)
{
    gp_search *search = recovery->search;
    gp_assigner *assigner = &recovery->assigner;
    bool scores = search->goal.aim == GP_AIM_THROUGHPUT && !gp_tunes_groups(search->problem);
    bool floors = false;
    double utility = 0;
    for (const gp_sm_request *request = assigner->requests;
         request < assigner->requests + assigner->count; request++) {
        floors |= request->least_mhz > 0;
        utility += gp_utility_at(request->utility, request->mhz);
    }
    if (!floors || (scores && search->found && utility < search->score * (1 - NEAR_MISS)))
        return;
    double most = WORK_PER_SM_CUBED * pow(assigner->by_clock->count, 3);
    double enough = scores ? recovery->bound / (1 + search->gap) : 0;
    search->work += gp_assign_oscillate(assigner, enough, fmin(recovery->oscillation_work, most));
}

static bool assign_and_repair(gp_recovery *recovery, const gp_pick *picks)
{
    const gp_problem *problem = recovery->subproblem->problem;
    gp_assigner *assigner = &recovery->assigner;
    gp_solution *solution = &recovery->solution;
    double power_w = problem->cap_w - recovery->subproblem->idle_w;
    bool submitted = false;
    make_requests(recovery, picks);
    for (int round = 0; round < REPAIRS && gp_assign_is_possible(assigner); round++) {
        if (round == 0)
            gp_assign_windows(assigner);
        /* Swaps would scatter a job over groups that have to be set together. */
        if (!gp_tunes_groups(problem) || problem->group_count == problem->sm_count ||
            !requests_are_met(assigner))
            recovery->search->work += gp_assign_improve(assigner);
        if (recovery->oscillation_work > 0)
            oscillate_if_promising(recovery);
        assign_owners(recovery);
        if (gp_tunes_groups(problem))
            gp_tune_clocks(recovery, picks, power_w);
        submitted = true;
        if (gp_search_submit(recovery->search, solution) || !requests_are_met(assigner))
            break;
        bool over_cap = gp_tunes_groups(problem) && solution->power.peak_w > problem->cap_w;
        if (over_cap)
            power_w -= (1 << round) * 1.05 * (solution->power.peak_w - problem->cap_w);
        if (!raise_requests(recovery) && !over_cap)
            break;
    }
    return submitted;
}

bool gp_recover(gp_recovery *recovery, const gp_pick *picks)
{
    const gp_problem *problem = recovery->subproblem->problem;
    gp_solution *solution = &recovery->solution;
    solution->count = 0;
    for (int job = 0; job < problem->job_count; job++) {
        const gp_gpu_candidate *candidate = picks[job].candidate;
        if (!candidate->part_count)
            return false;
        for (int p = 0; p < candidate->part_count; p++)
            gp_solution_add(solution, job, candidate->parts[p].setting,
                            candidate->parts[p].replicas);
    }
    if (!recovery->subproblem->one_clock)
        return assign_and_repair(recovery, picks);
    gp_solution_assign_in_order(problem, solution);
    gp_search_submit(recovery->search, solution);
    return true;
}
