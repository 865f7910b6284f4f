/* A local search whose moves are judged with contention, which the menu cannot see. It is what puts
 * a job that streams beside one that computes. */
#include "solver/fleet/pack.h"

#include "models/predict/card.h"
#include "models/predict/queue.h"
#include "solver/fleet/shake.h"

#define PATIENCE 3000
#define MOST_TRIES 60000
/* Fairness lowers the sum of this power of each job's disadvantage, in which the worst dominates.
 */
#define SHARPNESS 100

typedef struct {
    double strain; /* the sum of the fractions by which limits are missed */
    double cost;
} verdict;

typedef struct {
    int bin;
    verdict fresh;
} revision;

typedef struct {
    gp_ctx *ctx;
    gp_packing *packing;
    gp_tenant *tenants;
    verdict *verdicts; /* for each bin */
    int *judged_at;    /* for each bin, the last try that touched it */
    revision *revisions;
    int revision_count, try, strained;
    double level; /* the least share over weight, with no contention */
} mingler;

static double strain_of(const gp_model *model, int type, const gp_tenant *tenant)
{
    const gp_job *job = &model->workload->jobs[tenant->job];
    const gp_outcome *outcome = &tenant->outcome;
    double kept = 1 - outcome->margin;
    double load = job->rate ? tenant->rate / (outcome->throughput * kept)
                            : job->min_share / (outcome->share * kept);
    if (job->max_service_ms)
        load = fmax(load, outcome->latency_ms / kept / job->max_service_ms);
    gp_queue queue;
    if (job->p99_ms && gp_queue_make(model, tenant->job, type, tenant->setting, tenant->mhz,
                                     tenant->slowdown, &queue))
        load = fmax(load, fmin(load + 1, tenant->rate / gp_queue_capacity(&queue, job->p99_ms)));
    return load > 1 + GP_PRECISION / 2 ? load - 1 + 1e-3 : 0;
}

static double cost_of(const mingler *mingle, const gp_tenant *tenant)
{
    const gp_workload *workload = mingle->packing->menu->model->workload;
    const gp_job *job = &workload->jobs[tenant->job];
    double share = tenant->outcome.share;
    if (workload->objective == GP_ENERGY)
        return gp_tenant_power(tenant) *
               (job->rate ? tenant->rate / tenant->outcome.throughput : 1);
    if (job->rate || workload->objective == GP_COST)
        return 0;
    if (workload->objective == GP_THROUGHPUT)
        return -job->weight * share;
    return pow(fmin(100, mingle->level * job->weight / share), SHARPNESS) -
           1e-3 * job->weight * share;
}

/* Rates are split in proportion to capacity, which for energy is only near what the draft does. */
static verdict judge_bin(const mingler *mingle, const gp_bin *bin)
{
    const gp_fleet_menu *menu = mingle->packing->menu;
    if (!bin->tenants)
        return (verdict){0, 0};
    int count = 0, type = menu->card_kinds[bin->card_kind].type;
    const gp_replica *replica;
    LIST_FOREACH (replica, &bin->replicas, in_bin)
        mingle->tenants[count++] = (gp_tenant){
            .job = replica->job,
            .setting = replica->offer->setting,
            .mhz = replica->offer->mhz,
            .rate = menu->model->workload->jobs[replica->job].rate * replica->offer->capacity /
                    mingle->packing->supplies[replica->job].supplied,
            .instance = replica->room};
    gp_card_outcomes(menu->model, type, mingle->tenants, count);
    verdict sum = {0, gp_card_cost(menu, bin->card_kind)};
    for (int i = 0; i < count; i++) {
        sum.strain += strain_of(menu->model, type, &mingle->tenants[i]);
        sum.cost += cost_of(mingle, &mingle->tenants[i]);
    }
    return sum;
}

static void revise_bin(mingler *mingle, const gp_bin *bin, verdict *change)
{
    int index = (int)(bin - mingle->packing->bins);
    if (mingle->judged_at[index] == mingle->try)
        return;
    mingle->judged_at[index] = mingle->try;
    verdict fresh = judge_bin(mingle, bin);
    mingle->revisions[mingle->revision_count++] = (revision){index, fresh};
    change->strain += fresh.strain - mingle->verdicts[index].strain;
    change->cost += fresh.cost - mingle->verdicts[index].cost;
}

/* A change to one replica moves rate among all those of its job. */
static verdict judge_moves(mingler *mingle)
{
    const gp_packing *packing = mingle->packing;
    verdict change = {0, 0};
    mingle->revision_count = 0;
    for (const gp_move *move = packing->moves; move < packing->moves + packing->move_count;
         move++) {
        const gp_replica *replica;
        revise_bin(mingle, move->bin, &change);
        LIST_FOREACH (replica, &packing->supplies[move->job].replicas, in_job)
            revise_bin(mingle, replica->bin, &change);
    }
    return change;
}

static void accept_revisions(mingler *mingle)
{
    for (const revision *next = mingle->revisions;
         next < mingle->revisions + mingle->revision_count; next++) {
        mingle->strained += (next->fresh.strain > 0) - (mingle->verdicts[next->bin].strain > 0);
        mingle->verdicts[next->bin] = next->fresh;
    }
}

static bool open_mingler(mingler *mingle)
{
    gp_packing *packing = mingle->packing;
    const gp_fleet_menu *menu = packing->menu;
    int most_tenants = 0;
    for (int room = 0; room < menu->room_kind_count; room++)
        most_tenants = gp_max(most_tenants, menu->room_kinds[room].budget *
                                                (menu->room_kinds[room].mig ? GP_MAX_ROOMS : 1));
    mingle->tenants = GP_NEW(mingle->ctx, gp_tenant, most_tenants);
    mingle->verdicts = GP_NEW(mingle->ctx, verdict, packing->bin_limit);
    mingle->judged_at = GP_NEW(mingle->ctx, int, packing->bin_limit);
    mingle->revisions = GP_NEW(mingle->ctx, revision, packing->bin_limit);
    if (!mingle->tenants || !mingle->verdicts || !mingle->judged_at || !mingle->revisions)
        return false;
    mingle->level = INFINITY;
    for (int job = 0; job < menu->job_count; job++)
        if (menu->jobs[job].single)
            mingle->level =
                fmin(mingle->level, LIST_FIRST(&packing->supplies[job].replicas)->offer->speed /
                                        menu->model->workload->jobs[job].weight);
    verdict all = {0, 0};
    mingle->try = 1;
    for (int bin = 0; bin < packing->bin_count; bin++)
        revise_bin(mingle, &packing->bins[bin], &all);
    accept_revisions(mingle);
    return true;
}

static double cards_cost(const gp_packing *packing)
{
    const gp_workload *workload = packing->menu->model->workload;
    double cost = 0;
    for (int type = 0; gp_objective_minimises(workload->objective) && type < workload->type_count;
         type++)
        cost +=
            packing->cards_used[type] * (workload->objective == GP_COST
                                             ? workload->types[type].cost
                                             : gp_idle_power(workload->types[type].device,
                                                             packing->menu->model->mean_mhz[type]));
    return cost;
}

/* Half of the time a card that is strained, if a few draws find one. */
static gp_bin *choose_bin(const mingler *mingle, gp_shaker *shaker)
{
    int bin = gp_shaker_below(shaker, mingle->packing->bin_count);
    for (int draws = 32 * gp_shaker_below(shaker, 2);
         mingle->strained && draws && !mingle->verdicts[bin].strain; draws--)
        bin = gp_shaker_below(shaker, mingle->packing->bin_count);
    return &mingle->packing->bins[bin];
}

bool gp_mingle(gp_packing *packing, bool may_spend, const gp_solve_options *options)
{
    const gp_fleet_menu *menu = packing->menu;
    GP_SCRATCH(scratch, packing->ctx->error);
    mingler mingle = {.ctx = &scratch, .packing = packing};
    gp_shaker *shaker = gp_shaker_new(&scratch, packing, 0);
    if (!shaker || !open_mingler(&mingle))
        return false;
    gp_objective objective = menu->model->workload->objective;
    bool cost_is_fixed = objective == GP_COST || (objective != GP_ENERGY && isinf(mingle.level));
    double budget = may_spend ? INFINITY : cards_cost(packing) * (1 + 1e-12);
    int patience =
        gp_patience_for(menu, options->solver == GP_SOLVER_HEURISTIC ? PATIENCE / 4 : PATIENCE);
    for (int idle = 0; idle < patience && ++mingle.try < MOST_TRIES && !packing->failed; idle++) {
        if ((cost_is_fixed && !mingle.strained) ||
            (mingle.try % 64 == 0 && gp_search_must_end(options)))
            break;
        gp_packing_checkpoint(packing);
        int kind = gp_shaker_below(shaker, 4);
        if (kind == 0)
            gp_shake(shaker);
        else if (kind == 1)
            gp_exchange(shaker, choose_bin(&mingle, shaker));
        else
            gp_nudge(shaker, choose_bin(&mingle, shaker));
        verdict change = {INFINITY, 0};
        if (!gp_packing_score(packing).shortfall && cards_cost(packing) <= budget)
            change = judge_moves(&mingle);
        double gain = fabs(change.strain) > 1e-12 ? -change.strain : -change.cost;
        if (gain < 0) {
            gp_packing_undo(packing);
            continue;
        }
        accept_revisions(&mingle);
        idle = gain > 1e-5 ? 0 : idle;
    }
    packing->recording = false;
    return !packing->failed;
}
