/* What a job's replicas supply under spread, survival and equal traffic.
 *
 * Traffic is divided in proportion to capacity. A loss raises the other replicas' traffic by one
 * factor, so they all hold exactly if the capacity outside the busiest domain covers the rate. */
#include "solver/fleet/packing/nodes.h"

static gp_domain_tally *tally_of(gp_packing *packing, gp_failure_domain domain, const gp_bin *bin,
                                 int node)
{
    return domain == GP_DOMAIN_NODE && node != GP_NO_NODE
               ? &packing->nodes[node].tally
               : &packing->bins[bin - packing->bins].tally;
}

/* Gives whether the domain had no replica yet. */
static bool add_load(const gp_packing *packing, gp_domain_tally *tally, double weight)
{
    bool is_first = tally->stamp != packing->tally_stamp;
    *tally = (gp_domain_tally){packing->tally_stamp, weight + (is_first ? 0 : tally->load)};
    return is_first;
}

/* With equal traffic, each replica must hold its part of what is left after any loss but its own.
 */
static double equal_supply(gp_packing *packing, int job, gp_failure_domain domain)
{
    const gp_supply *supply = &packing->supplies[job];
    if (!domain)
        return supply->total_weight * supply->slowest;
    const gp_domain_tally *busiest = NULL;
    double second = 0, slowest_inside = INFINITY, slowest_outside = INFINITY;
    const gp_replica *replica;
    LIST_FOREACH (replica, &supply->replicas, in_job) {
        const gp_domain_tally *own = tally_of(packing, domain, replica->bin, replica->bin->node);
        if (!busiest && own->load == supply->busiest)
            busiest = own;
        if (own == busiest) {
            slowest_inside = fmin(slowest_inside, replica->candidate->capacity);
        } else {
            slowest_outside = fmin(slowest_outside, replica->candidate->capacity);
            second = fmax(second, own->load);
        }
    }
    return second ? fmin((supply->total_weight - second) * slowest_inside,
                         (supply->total_weight - supply->busiest) * slowest_outside)
                  : 0;
}

void gp_assess_supply(gp_packing *packing, int job)
{
    const gp_covering *covering = packing->covering;
    const gp_job *limits = &covering->model->workload->jobs[job];
    gp_supply *supply = &packing->supplies[job];
    packing->tally_stamp++;
    packing->tallied_job = job;
    supply->total_weight = supply->busiest = 0;
    supply->slowest = INFINITY;
    int cards = 0, nodes = 0;
    bool matches = true;
    gp_replica *replica;
    LIST_FOREACH (replica, &supply->replicas, in_job) {
        gp_bin *bin = replica->bin;
        double weight = gp_replica_weight(covering, job, replica->candidate);
        bool is_first = add_load(packing, &bin->tally, weight);
        cards += is_first;
        nodes += bin->node == GP_NO_NODE
                     ? is_first
                     : add_load(packing, &packing->nodes[bin->node].tally, weight);
        if (limits->survive)
            supply->busiest =
                fmax(supply->busiest, tally_of(packing, limits->survive, bin, bin->node)->load);
        supply->total_weight += weight;
        supply->slowest = fmin(supply->slowest, replica->candidate->capacity);
        matches &= gp_matches_siblings(packing, job, replica->candidate);
    }
    supply->missing =
        gp_max(0, gp_least_spread(limits) - (limits->spread == GP_DOMAIN_NODE ? nodes : cards));
    if (!cards || !matches)
        supply->supplied = 0;
    else if (covering->jobs[job].equal)
        supply->supplied = equal_supply(packing, job, limits->survive);
    else
        supply->supplied = supply->total_weight - supply->busiest;
}

double gp_domain_load(gp_packing *packing, int job, gp_failure_domain domain, const gp_bin *bin,
                      int node)
{
    if (packing->tallied_job != job)
        gp_assess_supply(packing, job);
    const gp_domain_tally *tally = tally_of(packing, domain, bin, node);
    return tally->stamp == packing->tally_stamp ? tally->load : 0;
}

bool gp_matches_siblings(const gp_packing *packing, int job, const gp_candidate *candidate)
{
    const gp_replica *sibling = LIST_FIRST(&packing->supplies[job].replicas);
    return !packing->covering->jobs[job].equal || !sibling ||
           gp_equal_settings(sibling->candidate->setting, candidate->setting);
}
