/* Plain enumeration, for what is small and that ratings cannot settle: how SMs of a few clocks add
 * up, how clocks within a partition differ, and which replicas make a bundle. */
#include "solver/gpu/primal/recovery.h"

#include <gsl/gsl_sf_gamma.h>

typedef struct {
    gp_realiser *realiser;
    const gp_problem *problem;
    const gp_pick *picks;
    gp_solution *draft;
    int *seats; /* by tenant: the SMs that it still lacks */
} enumerator;

static bool spend(enumerator *all, double work)
{
    gp_search *search = all->realiser->search;
    search->enumeration_left -= work;
    return search->enumeration_left >= 0 && !gp_search_must_end(search->options);
}

static bool offer(enumerator *all)
{
    gp_search *search = all->realiser->search;
    double before = search->work;
    gp_search_offer(search, all->draft);
    return spend(all, search->work - before);
}

/* SMs of one clock are alike, so among them owners only rise. Idle counts as the last owner. */
static bool seat_from(enumerator *all, int rank, int lowest_owner, int idle_left)
{
    gp_solution *draft = all->draft;
    if (rank == all->problem->sm_count)
        return offer(all);
    if (rank > 0 && gp_solution_mhz(all->problem, draft, rank) !=
                        gp_solution_mhz(all->problem, draft, rank - 1))
        lowest_owner = 0;
    for (int t = lowest_owner; t < draft->count; t++) {
        if (!all->seats[t])
            continue;
        all->seats[t]--;
        draft->owners[rank] = t;
        bool finished = seat_from(all, rank + 1, t, idle_left);
        all->seats[t]++;
        if (!finished)
            return false;
    }
    draft->owners[rank] = GP_IDLE;
    return idle_left == 0 || seat_from(all, rank + 1, draft->count, idle_left - 1);
}

static bool set_clocks_from(enumerator *all, int group)
{
    const gp_problem *problem = all->problem;
    if (group == problem->group_count || !gp_tunes_groups(problem))
        return seat_from(all, 0, 0, problem->sm_count - gp_solution_units(all->draft));
    double top = problem->top_mhz[all->realiser->group_ranks[all->realiser->group_first[group]]];
    for (int step = 0; step == 0 || problem->steps[step - 1] < top; step++) {
        all->draft->steps[group] = step;
        if (!set_clocks_from(all, group + 1))
            return false;
    }
    return true;
}

/* The logarithm of a limit on the number of drafts. */
static double log_placements(const enumerator *all)
{
    const gp_problem *problem = all->problem;
    const gp_ladder *ladder = &all->realiser->space->ladder;
    int idle = problem->sm_count - gp_solution_units(all->draft),
        owners = all->draft->count + (idle > 0);
    double by_sm = gsl_sf_lnfact(problem->sm_count) - gsl_sf_lnfact(idle), by_clock = 0;
    for (int t = 0; t < all->draft->count; t++)
        by_sm -= gsl_sf_lnfact(all->draft->tenants[t].setting.size.sms);
    if (gp_tunes_groups(problem))
        return by_sm + problem->group_count * log(problem->step_count);
    for (int drop = 0; drop < ladder->drop_count; drop++) {
        int alike = ladder->drops[drop] - (drop ? ladder->drops[drop - 1] : 0);
        by_clock += gsl_sf_lnchoose(alike + owners - 1, alike);
    }
    return fmin(by_sm, by_clock);
}

static bool place_tenants(enumerator *all)
{
    gp_search *search = all->realiser->search;
    if (all->realiser->space->one_clock) {
        gp_solution_seat_in_order(all->problem, all->draft);
        return offer(all);
    }
    if (log_placements(all) >
        log(fmax(search->enumeration_left, 1) / gp_judging_work(all->problem, all->draft)))
        return false;
    for (int t = 0; t < all->draft->count; t++)
        all->seats[t] = all->draft->tenants[t].setting.size.sms;
    return set_clocks_from(all, 0);
}

static bool list_from(enumerator *all, int job, int spare_units);

/* Adds replicas of the job's first `singles` settings to the `units` that it has so far. */
static bool bundle_from(enumerator *all, int job, int singles, int units, int spare_units)
{
    const gp_choice *envelope = all->picks[job].choice;
    const gp_menu *menu = &all->realiser->space->menus[job];
    gp_solution *draft = all->draft;
    bool several = draft->count >= 2 && draft->tenants[draft->count - 2].job == job;
    if (!spend(all, GP_WORK_WINDOW) ||
        (several && units >= envelope->units &&
         !list_from(all, job + 1, spare_units - (units - envelope->units))))
        return false;
    for (int i = 0; i < singles; i++) {
        int grown = units + menu->singles[i].units;
        if (grown >= envelope->units_end || grown > envelope->units + spare_units)
            break;
        gp_solution_add(draft, job, menu->singles[i].parts->setting, 1);
        bool finished = bundle_from(all, job, i + 1, grown, spare_units);
        draft->count--;
        if (!finished)
            return false;
    }
    return true;
}

static bool list_from(enumerator *all, int job, int spare_units)
{
    if (job == all->problem->job_count)
        return place_tenants(all);
    const gp_choice *choice = all->picks[job].choice;
    if (choice->kind == GP_ENVELOPE)
        return bundle_from(all, job, all->realiser->space->menus[job].single_count, 0, spare_units);
    for (int p = 0; p < choice->part_count; p++)
        gp_solution_add(all->draft, job, choice->parts[p].setting, choice->parts[p].replicas);
    bool finished = list_from(all, job + 1, spare_units);
    all->draft->count -= choice->replicas;
    return finished;
}

bool gp_try_everything(gp_realiser *realiser, const gp_pick *picks)
{
    const gp_problem *problem = realiser->space->problem;
    enumerator all = {realiser, problem, picks, &realiser->draft, realiser->counts};
    int spare_units = problem->budget;
    bool envelopes = false;
    for (int job = 0; job < problem->job_count; job++) {
        spare_units -= picks[job].choice->units;
        envelopes |= picks[job].choice->kind == GP_ENVELOPE;
    }
    all.draft->count = 0;
    if (realiser->space->one_clock && !envelopes)
        return gp_realise(realiser, picks);
    /* Among contending replicas another division of the traffic might do better. */
    return realiser->search->enumeration_left > 0 && list_from(&all, 0, spare_units) &&
           !(envelopes && problem->contended);
}
