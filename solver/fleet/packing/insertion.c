#include "solver/fleet/packing/insertion.h"

#include "solver/fleet/packing/first_fit.h"
#include "solver/fleet/packing/nodes.h"

/* A replica in the busiest domain adds nothing to what survives until another follows elsewhere. */
#define MOST_FRUITLESS 2
/* The last replica of a job is seldom full: this much of the smallest one is allowed for that. */
#define ROUNDING_ALLOWANCE 0.3

enum { TYPES_REMEMBERED = 16 };

typedef struct {
    long work; /* the packing's, when this was found */
    int type, cards, node;
} opening;

/* The weights are drawn anew for each try. */
typedef struct {
    gp_neighbourhood *near;
    gp_packing *packing;
    double rent_weight;
    double noise;          /* of each rent, as a fraction */
    double opening_weight; /* the part of a new card's cost that is held against opening it */
    bool may_add_nodes;
    /* The node that a new card would be in, by type, for the replica being placed. */
    opening *openings;
} inserter;

typedef struct {
    const gp_candidate *candidate;
    gp_bin *bin;
    int instance, node;
    double charge;
} placement;

/* What a further replica of a job would be charged: at least, and for each unit of rate. */
typedef struct {
    double least, per_rate;
} tariff;

void gp_neighbourhood_include(gp_neighbourhood *near, gp_bin *bin)
{
    int fullest = 0;
    for (int i = 0; i < near->bin_count; i++) {
        if (near->bins[i] == bin)
            return;
        fullest = near->bins[i]->fill > near->bins[fullest]->fill ? i : fullest;
    }
    near->bins[near->bin_count < GP_NEIGHBOURHOOD_BINS ? near->bin_count++ : fullest] = bin;
}

static double charge_for(const inserter *self, const gp_candidate *candidate, double rate)
{
    return self->rent_weight * gp_packing_rent(self->packing, candidate) +
           gp_candidate_cost(self->packing->covering, candidate, rate);
}

static double charge_per_rate(const inserter *self, const gp_candidate *candidate)
{
    return charge_for(self, candidate, candidate->capacity) / candidate->capacity;
}

static double draw_noise(const inserter *self, const gp_candidate *candidate)
{
    return self->noise * gp_neighbourhood_draw(self->near) *
           gp_packing_rent(self->packing, candidate);
}

/* The price per rate is among the candidates of at most this capacity. */
static tariff tariff_of(const inserter *self, const gp_demand_row *wanted, double capacity)
{
    tariff found = {INFINITY, INFINITY};
    for (int i = 0; !wanted->single && i < wanted->count; i++) {
        const gp_candidate *candidate = &wanted->candidates[i];
        found.least = fmin(found.least, charge_for(self, candidate, 0));
        if (candidate->capacity <= capacity)
            found.per_rate = fmin(found.per_rate, charge_per_rate(self, candidate));
    }
    return found;
}

/* The charge is for opening the bin, and INFINITY if the candidate does not fit. */
static placement place_on(const inserter *self, gp_bin *bin, int job, const gp_candidate *candidate)
{
    gp_packing *packing = self->packing;
    int instance = bin ? gp_packing_find_instance(packing, bin, candidate, NULL) : -1;
    if (instance < 0)
        return (placement){.charge = INFINITY};
    placement found = {candidate, bin, instance, bin->node, 0};
    if (bin->replica_count)
        return found;
    int kind = gp_candidate_card_kind(packing->covering, candidate);
    int cards = gp_setting_gpus(candidate->setting);
    if (!bin->deployed) {
        int type = packing->covering->card_kinds[kind].type;
        opening *known = &self->openings[type % TYPES_REMEMBERED];
        if (known->work != packing->work || known->type != type || known->cards != cards)
            *known = (opening){packing->work, type, cards,
                               gp_choose_node(packing, candidate, job, self->may_add_nodes)};
        found.node = known->node;
    }
    found.charge = self->opening_weight * fmax(cards * gp_card_cost(packing->covering, kind),
                                               gp_opening_cost(packing, kind, cards, found.node));
    return found;
}

/* Takes the fullest card that has space, or else a new one. */
static void try_best_fit(const inserter *self, int job, const gp_candidate *candidate,
                         double charge, placement *best)
{
    const gp_neighbourhood *near = self->near;
    placement found = {.charge = INFINITY};
    for (int i = 0; i < near->bin_count; i++) {
        gp_bin *bin = near->bins[i];
        if (!bin->replica_count || (found.bin && bin->fill <= found.bin->fill))
            continue;
        int instance = gp_packing_find_instance(self->packing, bin, candidate, NULL);
        if (instance >= 0)
            found = (placement){candidate, bin, instance, bin->node, 0};
    }
    if (!found.bin)
        found = place_on(self, gp_packing_empty_bin(self->packing), job, candidate);
    found.charge += charge;
    if (found.charge < best->charge)
        *best = found;
}

/* For a job whose replicas are worth the same wherever they are. */
static placement choose_anywhere(const inserter *self, int job, tariff further)
{
    const gp_demand_row *wanted = &self->packing->covering->jobs[job];
    double unmet = gp_packing_unmet(self->packing, job);
    placement best = {.charge = INFINITY};
    for (const gp_candidate *candidate = wanted->candidates + wanted->count;
         candidate-- > wanted->candidates;) {
        double rest = unmet - candidate->capacity;
        double charge = charge_for(self, candidate, fmin(unmet, candidate->capacity));
        if (rest > 0)
            charge +=
                fmax(further.least, rest * further.per_rate + ROUNDING_ALLOWANCE * further.least);
        if (charge < best.charge)
            charge += draw_noise(self, candidate);
        if (charge < best.charge)
            try_best_fit(self, job, candidate, charge, &best);
    }
    return best;
}

/* An estimate for the replicas that the job would still need after this one. `load` is what it has
 * already in the replica's failure domain. */
static double charge_to_finish(const inserter *self, int job, const gp_candidate *candidate,
                               tariff further, double load, bool adds_spread)
{
    const gp_covering *covering = self->packing->covering;
    const gp_demand_row *wanted = &covering->jobs[job];
    const gp_supply *supply = &self->packing->supplies[job];
    if (wanted->single)
        return 0;
    double weight = gp_replica_weight(covering, job, candidate);
    double unit = wanted->equal ? fmin(supply->slowest, candidate->capacity) : 1;
    double busiest =
        covering->model->workload->jobs[job].survive ? fmax(supply->busiest, load + weight) : 0;
    double total = wanted->limited ? supply->total_weight : supply->supplied;
    double rest = wanted->demand - (total + weight - busiest) * unit;
    double count = gp_max(0, supply->missing - adds_spread);
    if (wanted->equal)
        return fmax(count, ceil(rest / unit)) * charge_for(self, candidate, 0) +
               gp_candidate_cost(covering, candidate,
                                 wanted->demand - fmin(wanted->demand, candidate->capacity));
    if (rest <= 0)
        return count * further.least;
    count = fmax(count, busiest ? ceil(rest / busiest) : 1);
    return fmax(count * further.least,
                rest * further.per_rate + ROUNDING_ALLOWANCE * further.least);
}

/* What the place adds to a candidate's own charge. */
static double charge_for_place(const inserter *self, int job, const placement *at, tariff further)
{
    gp_packing *packing = self->packing;
    const gp_job *limits = &packing->covering->model->workload->jobs[job];
    bool adds_spread = packing->supplies[job].missing &&
                       !gp_domain_load(packing, job, limits->spread, at->bin, at->node);
    if (!adds_spread && gp_packing_unmet(packing, job) <= 0)
        return INFINITY;
    double load =
        limits->survive ? gp_domain_load(packing, job, limits->survive, at->bin, at->node) : 0;
    double charge =
        at->charge + charge_to_finish(self, job, at->candidate, further, load, adds_spread);
    if (packing->minimises_changes && gp_would_drain(packing, at->bin, at->instance, at->candidate))
        charge += self->opening_weight * GP_DRAIN_CHANGES *
                  packing->worth[gp_candidate_card_kind(packing->covering, at->candidate)];
    /* Among equals the fullest card wins. */
    return charge + 1e-6 * packing->footprint_price * (1 - at->bin->fill);
}

/* A quick test that most bins fail. */
static bool may_hold(const gp_packing *packing, const gp_bin *bin, const gp_candidate *candidate)
{
    const gp_instance_kind *kind = &packing->covering->instance_kinds[candidate->instance];
    return kind->mig || (bin->tenant == candidate->tenant &&
                         bin->instances->units + candidate->units <= kind->budget);
}

/* Weighs every candidate on every bin. */
static placement choose_by_place(const inserter *self, int job)
{
    gp_packing *packing = self->packing;
    const gp_neighbourhood *near = self->near;
    const gp_demand_row *wanted = &packing->covering->jobs[job];
    /* A replica that is larger than the busiest domain would only become the busiest itself. */
    bool survives = packing->covering->model->workload->jobs[job].survive;
    tariff further = tariff_of(self, wanted, survives ? packing->supplies[job].busiest : INFINITY);
    double unmet = fmax(gp_packing_unmet(packing, job), 0);
    placement best = {.charge = INFINITY};
    for (const gp_candidate *candidate = wanted->candidates;
         candidate < wanted->candidates + wanted->count; candidate++) {
        if (!gp_matches_siblings(packing, job, candidate))
            continue;
        further.per_rate = fmin(further.per_rate, charge_per_rate(self, candidate));
        double own = charge_for(self, candidate, fmin(unmet, candidate->capacity));
        int kind = gp_candidate_card_kind(packing->covering, candidate);
        double at_best = charge_to_finish(self, job, candidate, further, 0, true);
        if (own + at_best < best.charge)
            own += draw_noise(self, candidate);
        for (int i = 0; i <= near->bin_count && own + at_best < best.charge; i++) {
            gp_bin *bin = i < near->bin_count ? near->bins[i] : gp_packing_empty_bin(packing);
            if (i < near->bin_count &&
                (bin->replica_count ? bin->card_kind != kind || !may_hold(packing, bin, candidate)
                                    : !bin->deployed))
                continue;
            placement found = place_on(self, bin, job, candidate);
            if (found.bin)
                found.charge = own + charge_for_place(self, job, &found, further);
            if (found.charge < best.charge)
                best = found;
        }
    }
    return best;
}

static void drop_needless(gp_packing *packing, int job)
{
    gp_replica *replicas[GP_NEIGHBOURHOOD_BINS];
    int count = 0;
    for (gp_replica *next = LIST_FIRST(&packing->supplies[job].replicas);
         next && count < GP_NEIGHBOURHOOD_BINS; next = LIST_NEXT(next, in_job))
        replicas[count++] = next;
    for (int i = 0; i < count && !packing->failed; i++) {
        gp_replica was = *replicas[i];
        bool may_be_needless = packing->covering->jobs[job].limited
                                   ? count > 1 && !gp_packing_is_short(packing, job)
                                   : gp_packing_unmet(packing, job) + was.candidate->capacity <= 0;
        if (!may_be_needless)
            continue;
        gp_packing_remove(packing, replicas[i]);
        if (packing->covering->jobs[job].limited && gp_packing_is_short(packing, job))
            gp_packing_add_in(packing, was.bin, was.bin->node, was.instance, job, was.candidate);
    }
}

static void serve(const inserter *self, int job)
{
    gp_packing *packing = self->packing;
    const gp_demand_row *wanted = &packing->covering->jobs[job];
    if (!gp_packing_is_short(packing, job))
        return;
    bool place_matters = wanted->limited || packing->revises;
    tariff further = place_matters ? (tariff){0} : tariff_of(self, wanted, INFINITY);
    for (int added = 0, fruitless = 0;
         gp_packing_is_short(packing, job) && added < GP_NEIGHBOURHOOD_JOBS; added++) {
        gp_supply before = packing->supplies[job];
        packing->work += wanted->count + 1;
        placement best =
            place_matters ? choose_by_place(self, job) : choose_anywhere(self, job, further);
        if (!best.candidate ||
            !gp_packing_add_in(packing, best.bin, best.node, best.instance, job, best.candidate))
            return;
        gp_neighbourhood_include(self->near, best.bin);
        bool gained = packing->supplies[job].supplied > before.supplied * (1 + GP_PRECISION) ||
                      packing->supplies[job].missing < before.missing;
        fruitless = gained ? 0 : fruitless + 1;
        if (wanted->limited && fruitless > MOST_FRUITLESS)
            return;
    }
    if (!wanted->single && !(packing->minimises_changes && gp_neighbourhood_draw(self->near) < 0.5))
        drop_needless(packing, job);
}

/* The distributions were tuned on bench/solver/fleet and bench/solver/services. */
void gp_insert_replicas(gp_neighbourhood *near)
{
    gp_packing *packing = near->packing;
    opening openings[TYPES_REMEMBERED] = {0};
    inserter self = {near, packing, .openings = openings};
    double range = gp_neighbourhood_draw(near);
    self.rent_weight = gp_neighbourhood_draw(near) < 0.9
                           ? exp(range * (gp_neighbourhood_draw(near) - 0.3))
                           : exp(8 * range);
    self.noise = 0.6 * gp_neighbourhood_draw(near) * gp_neighbourhood_draw(near);
    if (gp_neighbourhood_draw(near) >= 0.2)
        self.opening_weight = 2 * gp_neighbourhood_draw(near) * gp_neighbourhood_draw(near);
    self.may_add_nodes = packing->node_count && gp_neighbourhood_draw(near) < 0.3;
    for (int i = 0; i < near->job_count; i++)
        serve(&self, near->jobs[i]);
    if (packing->revises && gp_packing_score(packing).cost <= packing->cost_limit)
        return;
    for (int i = 0; i < near->bin_count; i++)
        gp_grow_bin(packing, near->bins[i]);
}
