/* The first assignment: rounds the master's solution to whole cards and replicas, and places those
 * by worst fit decreasing. */
#include "models/evaluate/family.h"
#include "solver/fleet/search/cards.h"
#include "solver/fleet/search/placement.h"

#include <stdlib.h>

/* Where the master leaves a service's part under this fraction of a replica, its others take it. */
#define LEAST_REPLICA 0.02
/* The master likes many tiny replicas for the slightest gain, and annealing is slow to merge them.
 * Fewer are taken for up to this many times the units. */
#define WORTH_MERGING 1.04
/* Annealing cannot add to a job's equal replicas, so each must be able to get this much faster. */
#define ROOM_TO_GROW 1.5
/* Annealing usually fits a tenant's replicas in this part less than rounding gave them. */
#define SQUEEZE 0.02
#define FEW_FAMILIES 4
/* Below this, a number of cards is rounding error. */
#define NEGLIGIBLE 1e-6

typedef struct {
    gp_fragment fragment;
    const gp_job_share *share;
    int units;
} unplaced_fragment;

typedef struct {
    int cards;   /* in the master's solution, rounded up; at least what its jobs' spread needs */
    int fewest;  /* what that spread needs */
    double need; /* of its replicas, in the worth of cards */
} tenant_cards;

typedef struct {
    gp_ctx *ctx;
    gp_assignment *assignment;
    const gp_workload *workload;
    const gp_fractional_solution *solution;
    tenant_cards *tenants;
    bool may_open;   /* more cards than the solution's, or than spread needs */
    double fullness; /* of the master's cards: contention or power can leave part of each unused */
    int nodes;       /* that are open */
    int *owners;     /* the tenant of each open card */
    unplaced_fragment *list;
    int count;
} rounding;

static const gp_job_table *table_of(const rounding *self, const gp_job_share *share)
{
    return &self->assignment->inventory->families[share->family].tables[share->job];
}

static tenant_cards *tenant_of(const rounding *self, int job)
{
    return &self->tenants[self->assignment->inventory->tenants[job]];
}

static double part_of_card(const rounding *self, const gp_job_share *share, int units)
{
    const gp_inventory *inventory = self->assignment->inventory;
    return (double)units /
           inventory->model->sizes[inventory->families[share->family].representative].budget;
}

static bool count_tenants_cards(rounding *self)
{
    int tenants = self->assignment->inventory->tenant_count;
    double *filled = GP_NEW(self->ctx, double, tenants), total = 0, in_use = 0;
    if (!filled)
        return false;
    const gp_job_share *end = self->solution->shares + self->solution->share_count;
    for (const gp_job_share *share = self->solution->shares; share < end; share++) {
        tenant_cards *own = tenant_of(self, share->job);
        int units = table_of(self, share)->settings[share->setting].size.units;
        double part = share->fraction * share->replicas * part_of_card(self, share, units);
        filled[own - self->tenants] += part;
        total += part;
        own->fewest =
            gp_max(own->fewest, gp_least_domains(&self->workload->jobs[share->job], GP_DOMAIN_GPU));
    }
    for (int type = 0; type < self->workload->type_count; type++)
        in_use += self->solution->cards[type];
    self->fullness = total && in_use ? total / in_use : 1;
    for (int tenant = 0; tenant < tenants; tenant++)
        self->tenants[tenant].cards = gp_max(
            self->tenants[tenant].fewest, (int)ceil(filled[tenant] / self->fullness - NEGLIGIBLE));
    return true;
}

/* Rounds up the total of these types' cards, taking the largest remainders first. `open` counts the
 * cards of each type. */
static bool open_by_remainder(gp_assignment *assignment, const gp_fractional_solution *solution,
                              const gp_family *first, const gp_family *end, int *open)
{
    double wanted = assignment->card_count - NEGLIGIBLE;
    for (const gp_family *family = first; family < end; family++)
        for (int i = 0; i < family->type_count; i++)
            wanted += solution->cards[family->types[i]];
    for (int before = -1; assignment->card_count < wanted && assignment->card_count > before;) {
        int best = 0;
        double most = -INFINITY;
        for (const gp_family *family = first; family < end; family++) {
            for (const int *type = family->types; type < family->types + family->type_count;
                 type++) {
                double lacking = solution->cards[*type] - open[*type];
                best = lacking > most ? *type : best;
                most = fmax(most, lacking);
            }
        }
        before = assignment->card_count;
        if (!gp_open_cards(assignment, best, open[best] + (int)fmax(most, 1)))
            return false;
        open[best] += assignment->card_count - before;
    }
    return true;
}

/* Each family's total is rounded up, unless they are so many that this would open far too much. */
static bool open_as_solved(gp_assignment *assignment, const gp_fractional_solution *solution)
{
    GP_SCRATCH(scratch, assignment->ctx->error);
    const gp_inventory *inventory = assignment->inventory;
    int step = inventory->family_count > FEW_FAMILIES ? inventory->family_count : 1;
    int *open = GP_NEW(&scratch, int, inventory->model->workload->type_count);
    for (int f = 0; open && f < inventory->family_count; f += step)
        if (!open_by_remainder(assignment, solution, &inventory->families[f],
                               &inventory->families[f] + step, open))
            return false;
    return open;
}

static int count_nodes(const rounding *self)
{
    int nodes = 0;
    for (int type = 0; type < self->workload->type_count; type++) {
        int size = gp_cards_per_node(&self->workload->types[type]);
        nodes += (gp_cards_open(self->assignment, type) + size - 1) / size;
    }
    return nodes;
}

/* The master knows neither tenants nor spread, which can each need more. */
static bool open_cards(rounding *self)
{
    gp_assignment *assignment = self->assignment;
    int cards = 0, nodes = 1;
    for (int tenant = 0; tenant < assignment->inventory->tenant_count; tenant++)
        cards += self->tenants[tenant].fewest;
    for (int job = 0; job < self->workload->job_count; job++)
        nodes = gp_max(nodes, gp_least_domains(&self->workload->jobs[job], GP_DOMAIN_NODE));
    if ((self->may_open && !open_as_solved(assignment, self->solution)) ||
        !gp_open_more_cards(assignment, cards - assignment->card_count))
        return false;
    for (int before = 0;
         (self->nodes = count_nodes(self)) < nodes && assignment->card_count > before;) {
        before = assignment->card_count;
        if (!gp_open_more_cards(assignment, 1))
            return false;
    }
    return true;
}

/* Replicas that are all alike. */
typedef struct {
    int count, setting;
} replica_set;

/* How many of so many replicas are left after the worst loss that the job must survive. */
static int count_survivors(const rounding *self, int job, int replicas)
{
    gp_failure_domain domain = self->workload->jobs[job].survive;
    int domains = tenant_of(self, job)->cards;
    domains = gp_max(domain == GP_DOMAIN_NODE ? gp_min(domains, self->nodes) : domains, 2);
    return domain ? replicas - (replicas + domains - 1) / domains : replicas;
}

/* The fewest replicas that do the work of a service's share in about the fewest units. */
static replica_set choose_replicas(const rounding *self, const gp_job_share *share, double part)
{
    const gp_job *job = &self->workload->jobs[share->job];
    const gp_job_table *table = table_of(self, share);
    const gp_setting *settings = table->settings;
    const gp_table_entry *entries = gp_table_entries(
        table, self->assignment->inventory->families[share->family].grid_count - 1);
    int first = share->setting, last = share->setting;
    /* A queue takes less than its part of the rate at a smaller size. */
    while (!job->p99_ms && first > 0 && gp_same_variant(settings[first - 1], settings[first]))
        first--;
    while (last + 1 < table->count && gp_same_variant(settings[last + 1], settings[last]))
        last++;
    gp_fleet_goal goal = {self->workload->objective};
    double solved =
        part * (share->replicas -
                gp_counts_spare_replica(self->assignment->inventory->model, goal, share->job));
    double work = solved * entries[share->setting].throughput;
    double room = gp_has_equal_replicas(self->workload, job) ? ROOM_TO_GROW : 1;
    int fewest = gp_least_domains(job, GP_DOMAIN_GPU);
    replica_set best = {fewest + 2 * (int)ceil(room * solved), share->setting};
    double best_units = INFINITY;
    for (int count = best.count, setting = first; count >= fewest; count--) {
        double each = work / count_survivors(self, share->job, count);
        while (setting < last && !gp_at_least(entries[setting].throughput, each))
            setting++;
        if (!gp_at_least(fmaxf(entries[last].throughput, entries[share->setting].throughput),
                         (count > 1 ? room : 1) * each))
            break;
        double units = (double)count * settings[setting].size.units;
        best_units = fmin(best_units, units);
        if (units <= WORTH_MERGING * best_units)
            best = (replica_set){count, setting};
    }
    return best;
}

/* `part` is of the job. */
static bool list_replicas(rounding *self, const gp_job_share *share, double part)
{
    const gp_job *job = &self->workload->jobs[share->job];
    replica_set set =
        job->rate ? choose_replicas(self, share, part) : (replica_set){1, share->setting};
    bool is_fixed = set.count > 1 && gp_has_equal_replicas(self->workload, job);
    for (int i = 0; i < set.count; i++) {
        unplaced_fragment *next = GP_PUSH(self->ctx, self->list, self->count);
        if (!next)
            return false;
        *next =
            (unplaced_fragment){{share->job, set.setting, job->rate * part / set.count, is_fixed},
                                share,
                                table_of(self, share)->settings[set.setting].size.units};
    }
    return true;
}

/* A job with no rate takes its largest share whole. So does a service with limits on its replicas;
 * any other keeps each share that is worth a replica. */
static bool is_kept(const rounding *self, const gp_job_share *share, const gp_job_share *largest)
{
    const gp_job *job = &self->workload->jobs[share->job];
    bool is_divisible =
        job->rate && !gp_has_equal_replicas(self->workload, job) && !gp_needs_several_domains(job);
    return share == largest || (is_divisible && share->fraction * share->replicas >= LEAST_REPLICA);
}

/* Lists nothing if some job has no share. */
static bool round_shares(rounding *self)
{
    const gp_job_share *shares = self->solution->shares;
    const gp_job_share *end = shares + self->solution->share_count;
    int jobs = self->workload->job_count;
    const gp_job_share **largest = GP_NEW(self->ctx, const gp_job_share *, jobs);
    double *kept = GP_NEW(self->ctx, double, jobs);
    if (!largest || !kept)
        return false;
    for (const gp_job_share *share = shares; share < end; share++)
        if (!largest[share->job] || share->fraction > largest[share->job]->fraction)
            largest[share->job] = share;
    for (int job = 0; job < jobs; job++)
        if (!largest[job])
            return true;
    for (const gp_job_share *share = shares; share < end; share++)
        kept[share->job] += is_kept(self, share, largest[share->job]) ? share->fraction : 0;
    for (const gp_job_share *share = shares; share < end; share++)
        if (is_kept(self, share, largest[share->job]) &&
            !list_replicas(self, share, share->fraction / kept[share->job]))
            return false;
    return true;
}

static int largest_first(const void *a, const void *b)
{
    const unplaced_fragment *left = a, *right = b;
    return left->units != right->units ? GP_ORDER(right->units, left->units)
                                       : GP_ORDER(left->share, right->share);
}

/* Types are compared at the master's prices, where those are the prices of capacity alone. */
static double worth_of(const rounding *self, int type)
{
    const gp_price_proof *proof = &self->solution->prices;
    bool is_priced = self->workload->objective == GP_COST && proof->payments;
    return is_priced ? gp_proven_worth(self->workload, proof, type) : 1;
}

static int worthiest_first(const void *a, const void *b, void *state)
{
    const rounding *self = state;
    int left = *(const int *)a, right = *(const int *)b;
    double left_worth = worth_of(self, self->assignment->cards[left].type);
    double right_worth = worth_of(self, self->assignment->cards[right].type);
    return left_worth != right_worth ? GP_ORDER(right_worth, left_worth) : GP_ORDER(left, right);
}

/* Deals the cards, the worthiest first, each to the tenant that lacks most. The last ones are kept
 * for tenants whose spread still needs them. Gives what is still lacking, in cards. */
static bool deal_cards(rounding *self, int *lacking)
{
    int tenants = self->assignment->inventory->tenant_count, count = self->assignment->card_count;
    tenant_cards *left = gp_copy(self->ctx, self->tenants, (size_t)tenants, sizeof *left);
    int *order = GP_NEW(self->ctx, int, count), owed = 0;
    if (!left || !order || !(self->owners = GP_NEW(self->ctx, int, count)))
        return false;
    for (int i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, (size_t)count, sizeof *order, worthiest_first, self);
    for (int tenant = 0; tenant < tenants; tenant++)
        owed += left[tenant].fewest;
    for (int i = 0; i < count; i++) {
        int best = -1;
        for (int tenant = 0; tenant < tenants; tenant++)
            if ((count - i > owed || left[tenant].fewest > 0) &&
                (best < 0 || left[tenant].need > left[best].need))
                best = tenant;
        owed -= left[best].fewest-- > 0;
        left[best].need -= worth_of(self, self->assignment->cards[order[i]].type);
        self->owners[order[i]] = best;
    }
    double most = count ? worth_of(self, self->assignment->cards[order[0]].type) : 0, unmet = 0;
    for (int tenant = 0; tenant < tenants; tenant++)
        unmet += left[tenant].need > SQUEEZE * self->tenants[tenant].need ? left[tenant].need : 0;
    *lacking = most ? (int)ceil(unmet / most) : 0;
    return true;
}

/* Tenants share no card, so each needs whole ones for its replicas. */
static bool divide_among_tenants(rounding *self)
{
    gp_assignment *assignment = self->assignment;
    for (const unplaced_fragment *at = self->list; at < self->list + self->count; at++) {
        int type = assignment->inventory->families[at->share->family].representative;
        tenant_of(self, at->share->job)->need +=
            worth_of(self, type) * part_of_card(self, at->share, at->units) / self->fullness;
    }
    for (int before = -1, lacking; assignment->card_count > before;) {
        before = assignment->card_count;
        if (!deal_cards(self, &lacking) ||
            (self->may_open && !gp_open_more_cards(assignment, lacking)))
            return false;
    }
    return true;
}

/* Leaves `placed` false if no card runs the job. */
static bool place(rounding *self, unplaced_fragment *next, bool *placed)
{
    gp_assignment *assignment = self->assignment;
    const gp_inventory *inventory = assignment->inventory;
    int type = inventory->families[next->share->family].representative;
    int index = gp_emptiest_card(assignment, type, &next->fragment, -1, self->owners);
    *placed = index >= 0;
    if (!*placed)
        return true;
    gp_configuration *card = &assignment->cards[index];
    int clock =
        gp_nearest_clock(&inventory->pools[card->type],
                         gp_matching_clock(inventory->model, type, next->share->mhz, card->type));
    if (!card->count) {
        card->score_per_watt = next->share->score_per_watt;
        card->clock = clock;
    }
    next->fragment.clock_offset = clock - card->clock;
    gp_translate_fragment(inventory, type, card->type, &next->fragment);
    return gp_add_fragment(assignment, index, next->fragment);
}

bool gp_assignment_from_shares(gp_assignment *assignment, const gp_fractional_solution *solution,
                               bool *complete)
{
    GP_SCRATCH(scratch, assignment->ctx->error);
    const gp_inventory *inventory = assignment->inventory;
    rounding self = {&scratch,
                     assignment,
                     inventory->model->workload,
                     solution,
                     GP_NEW(&scratch, tenant_cards, inventory->tenant_count),
                     !assignment->card_count};
    if (!self.tenants || !count_tenants_cards(&self) || !open_cards(&self) ||
        !round_shares(&self) || (inventory->tenant_count > 1 && !divide_among_tenants(&self)))
        return false;
    *complete = self.count > 0;
    if (*complete)
        qsort(self.list, (size_t)self.count, sizeof *self.list, largest_first);
    for (int i = 0; i < self.count && *complete; i++)
        if (!place(&self, &self.list[i], complete))
            return false;
    return !*complete || gp_provide_for_losses(assignment);
}
