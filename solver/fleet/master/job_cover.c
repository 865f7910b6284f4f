/* Finds a job's cheapest cover by branch and bound. All of a cover's replicas run full but the
 * last, which takes what is left. Limits on placement are relaxed to what they ask of the replicas
 * themselves: spread needs so many, and survival needs the others to do without the largest. */
#include "solver/fleet/master/job_cover.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Shared among the jobs of one pass. A search that is cut short still gives a valid bound. */
#define NODES_PER_PASS 400000
#define FEWEST_NODES 400
#define MOST_NODES 20000
/* Many sizes of nearly one unit cost take the most nodes in every pass, and gain the least by them.
 * After this many steps, some 20 ms, every search gets the fewest. */
#define MOST_STEPS 4000000

typedef struct {
    const gp_candidate *candidate;
    double capacity, price, per_rate;
    double unit_cost; /* when it runs full */
} option;

struct gp_coverer {
    option *by_capacity, *by_unit_cost; /* both ascending */
    option *frontier;                   /* working space */
    int count, node_limit, nodes_left;
    long steps; /* options looked at, in all searches */
    bool metered;
    int fewest_replicas;
    double largest;         /* the most capacity that one may have */
    const option *cheapest; /* by price */
    gp_cover_part path[GP_COVER_PARTS];
    gp_cover best;
};

gp_coverer *gp_coverer_new(gp_ctx *ctx, const gp_covering *covering)
{
    int most = 0, services = 1;
    for (int job = 0; job < covering->job_count; job++) {
        most = gp_max(most, covering->jobs[job].count);
        services += covering->jobs[job].demand && !covering->jobs[job].single;
    }
    gp_coverer coverer = {.by_capacity = GP_NEW(ctx, option, most),
                          .by_unit_cost = GP_NEW(ctx, option, most),
                          .frontier = GP_NEW(ctx, option, most),
                          .node_limit =
                              gp_min(MOST_NODES, gp_max(FEWEST_NODES, NODES_PER_PASS / services))};
    return coverer.by_capacity && coverer.by_unit_cost && coverer.frontier
               ? gp_copy(ctx, &coverer, 1, sizeof coverer)
               : NULL;
}

static double unit_cost(const gp_covering *covering, const gp_candidate *candidate)
{
    return (candidate->price + gp_candidate_cost(covering, candidate, candidate->capacity)) /
           candidate->capacity;
}

double gp_best_unit_cost(const gp_covering *covering, int job)
{
    double best = INFINITY;
    for (int i = 0; i < covering->jobs[job].count; i++)
        best = fmin(best, unit_cost(covering, &covering->jobs[job].candidates[i]));
    return best;
}

/* The frontier has the options that none undercuts, by rising price and so by falling cost of rate.
 * Adds this one unless it is undercut, and is then true. */
static bool extend_frontier(option *frontier, int *count, option next)
{
    int above = 0;
    for (int high = *count; above < high;) {
        int middle = (above + high) / 2;
        if (frontier[middle].price <= next.price)
            above = middle + 1;
        else
            high = middle;
    }
    if (above > 0 && frontier[above - 1].per_rate <= next.per_rate)
        return frontier[above - 1].price == next.price &&
               frontier[above - 1].per_rate == next.per_rate;
    int first = above - (above > 0 && frontier[above - 1].price == next.price), end = above;
    while (end < *count && frontier[end].per_rate >= next.per_rate)
        end++;
    memmove(frontier + first + 1, frontier + end, (size_t)(*count - end) * sizeof *frontier);
    frontier[first] = next;
    *count += first + 1 - end;
    return true;
}

/* Among equals the largest comes first. */
static int by_unit_cost(const void *a, const void *b)
{
    const option *left = a, *right = b;
    return left->unit_cost != right->unit_cost ? GP_ORDER(left->unit_cost, right->unit_cost)
                                               : GP_ORDER(right->candidate, left->candidate);
}

/* Keeps the candidates that no larger one undercuts. */
static void list_options(gp_coverer *search, const gp_covering *covering, const gp_demand_row *job)
{
    option *kept = search->by_unit_cost;
    int count = 0, on_frontier = 0;
    for (const gp_candidate *candidate = job->candidates + job->count;
         candidate-- > job->candidates;) {
        option next = {candidate, candidate->capacity, candidate->price,
                       covering->objective_weight * candidate->cost_per_rate,
                       unit_cost(covering, candidate)};
        if (extend_frontier(search->frontier, &on_frontier, next))
            kept[count++] = next;
    }
    for (int i = 0; i < count; i++)
        search->by_capacity[count - 1 - i] = kept[i];
    qsort(kept, (size_t)count, sizeof *kept, by_unit_cost);
    search->count = count;
    search->cheapest = search->by_capacity;
    for (const option *next = search->by_capacity; next < search->by_capacity + count; next++)
        if (next->price < search->cheapest->price)
            search->cheapest = next;
}

/* How many more replicas the spread needs, after those on the path and a last one. */
static double count_lacking(const gp_coverer *search, int depth)
{
    double lacking = search->fewest_replicas - 1;
    for (int i = 0; i < depth && lacking > 0; i++)
        lacking -= search->path[i].count;
    return fmax(lacking, 0);
}

static void try_last_replica(gp_coverer *search, double rest, double spent, int depth)
{
    int low = 0;
    for (int high = search->count; low < high;) {
        int middle = (low + high) / 2;
        if (search->by_capacity[middle].capacity < rest)
            low = middle + 1;
        else
            high = middle;
    }
    int end = search->metered ? search->count : gp_min(low + 1, search->count);
    search->steps += 1 + end - low;
    double lacking = count_lacking(search, depth);
    spent += lacking * search->cheapest->price;
    for (const option *last = search->by_capacity + low; last < search->by_capacity + end; last++) {
        double total = spent + last->price + last->per_rate * rest;
        if (total >= search->best.least || last->capacity > search->largest)
            continue;
        search->best.least = total;
        search->best.part_count = depth + 1;
        for (int i = 0; i < depth; i++)
            search->best.parts[i] = search->path[i];
        search->best.parts[depth] = (gp_cover_part){last->candidate, 1};
        if (lacking)
            search->best.parts[search->best.part_count++] =
                (gp_cover_part){search->cheapest->candidate, lacking};
    }
}

/* Whether options from `from` on could cover the rest for less than the best so far. Where rate
 * has a cost, the last replica may be of any option. */
static bool promising(const gp_coverer *search, int from, double rest, double spent)
{
    if (search->metered) {
        double last = fmin(rest, search->by_capacity[search->count - 1].capacity);
        spent += last * search->by_unit_cost[0].unit_cost;
        rest -= last;
    }
    if (rest > 0)
        spent += from < search->count ? rest * search->by_unit_cost[from].unit_cost : INFINITY;
    return spent < search->best.least * (1 - 1e-12);
}

static void extend(gp_coverer *search, int from, double rest, double spent, int depth)
{
    if (search->fewest_replicas > 1 &&
        spent + (count_lacking(search, depth) + 1) * search->cheapest->price >= search->best.least)
        return;
    try_last_replica(search, rest, spent, depth);
    for (int i = from; i < search->count && promising(search, i, rest, spent); i++) {
        const option *next = &search->by_unit_cost[i];
        search->steps++;
        double most = next->capacity > search->largest ? 0 : ceil(rest / next->capacity) - 1;
        for (int fewer = 0; fewer < most; fewer++) {
            double count = most - fewer, taken = count * next->capacity;
            double cost = spent + taken * next->unit_cost;
            if (fewer && !promising(search, i + 1, rest - taken, cost))
                break;
            if (depth + 1 == GP_COVER_PARTS)
                search->nodes_left = 0;
            if (--search->nodes_left < 0)
                return;
            search->path[depth] = (gp_cover_part){next->candidate, count};
            extend(search, i + 1, fmin(rest - taken, fewer ? rest : next->capacity), cost,
                   depth + 1);
        }
    }
}

static gp_cover cheapest_single(const gp_covering *covering, const gp_demand_row *job)
{
    gp_cover cover = {.part_count = 1, .least = INFINITY};
    for (const gp_candidate *candidate = job->candidates; candidate < job->candidates + job->count;
         candidate++) {
        double cost = gp_candidate_cost(covering, candidate, 0);
        if (candidate->price + cost < cover.least) {
            cover.parts[0] = (gp_cover_part){candidate, 1};
            cover.cost = cost;
            cover.least = candidate->price + cost;
        }
    }
    return cover;
}

/* The best cover by copies of one candidate. If `domains` is not 0, it must do without its part in
 * one of so many. No cover with equal traffic is cheaper, since each of its replicas would do for
 * all. */
static gp_cover cheapest_uniform(const gp_coverer *search, const gp_covering *covering,
                                 double demand, int domains)
{
    gp_cover cover = {.least = INFINITY};
    for (const option *next = search->by_capacity + search->count; next-- > search->by_capacity;) {
        double count = ceil(demand / next->capacity);
        count += domains ? ceil(count / (domains - 1)) : 0;
        count = fmax(count, search->fewest_replicas);
        double cost = gp_candidate_cost(covering, next->candidate, demand);
        if (count * next->price + cost < cover.least) {
            cover.parts[0] = (gp_cover_part){next->candidate, count};
            cover.part_count = 1;
            cover.cost = cost;
            cover.least = count * next->price + cost;
        }
    }
    return cover;
}

/* Searches for a cover that is cheaper than search->best, and gives a bound on them all. */
static double search_covers(gp_coverer *search, double demand)
{
    extend(search, 0, demand, 0, 0);
    return search->nodes_left >= 0 ? search->best.least
                                   : fmax(demand * search->by_unit_cost[0].unit_cost,
                                          search->fewest_replicas * search->cheapest->price);
}

/* The same with each option in turn as the largest replica, which is spare. The busiest of few
 * domains may hold more than that. Rate must have no cost. */
static double search_surviving_covers(gp_coverer *search, double demand, int domains)
{
    double bound = INFINITY, unit_cost = INFINITY;
    for (const option *spare = search->by_capacity; spare < search->by_capacity + search->count;
         spare++) {
        double rest = fmax(demand, demand * domains / (domains - 1) - spare->capacity);
        double others = fmax(search->fewest_replicas - 1, ceil(rest / spare->capacity));
        unit_cost = fmin(unit_cost, spare->unit_cost);
        double least = spare->price + fmax(rest * unit_cost, others * search->cheapest->price);
        if (least >= search->best.least)
            continue;
        search->largest = spare->capacity;
        search->path[0] = (gp_cover_part){spare->candidate, 1};
        extend(search, 0, rest, spare->price, 1);
        if (search->nodes_left < 0)
            bound = fmin(bound, least);
    }
    return fmin(bound, search->best.least);
}

static gp_cover best_cover(const gp_coverer *search, const gp_covering *covering, double demand,
                           double least)
{
    gp_cover cover = search->best;
    cover.cost = 0;
    cover.least = least;
    for (const gp_cover_part *part = cover.parts; part < cover.parts + cover.part_count; part++) {
        double taken = fmin(demand, part->count * part->candidate->capacity);
        cover.cost += gp_candidate_cost(covering, part->candidate, taken);
        demand -= taken;
    }
    return cover;
}

gp_cover gp_cheapest_cover(gp_coverer *coverer, const gp_covering *covering, int job)
{
    const gp_demand_row *wanted = &covering->jobs[job];
    const gp_job *limits = &covering->model->workload->jobs[job];
    double demand = wanted->demand;
    if (wanted->single)
        return cheapest_single(covering, wanted);
    coverer->metered = covering->metered && covering->objective_weight;
    list_options(coverer, covering, wanted);
    coverer->best = (gp_cover){.least = INFINITY};
    coverer->nodes_left = coverer->steps < MOST_STEPS ? coverer->node_limit : FEWEST_NODES;
    coverer->fewest_replicas = gp_least_domains(limits, GP_DOMAIN_GPU);
    coverer->largest = INFINITY;
    if (!wanted->limited)
        return best_cover(coverer, covering, demand, search_covers(coverer, demand));

    int domains = limits->survive ? gp_count_domains(covering, job, limits->survive) : 0;
    gp_cover uniform = coverer->best = cheapest_uniform(coverer, covering, demand, domains);
    if (!limits->survive)
        return wanted->equal
                   ? uniform
                   : best_cover(coverer, covering, demand, search_covers(coverer, demand));
    if (wanted->equal) {
        /* Replicas of unlike speed could lie unevenly, so only the loss of one is certain. */
        double in_proportion =
            demand * domains / (domains - 1) * coverer->by_unit_cost[0].unit_cost;
        uniform.least = fmax(cheapest_uniform(coverer, covering, demand, INT_MAX).least,
                             coverer->metered ? 0 : in_proportion);
        return uniform;
    }
    if (!coverer->metered)
        return best_cover(coverer, covering, demand,
                          search_surviving_covers(coverer, demand, domains));
    uniform.least = search_covers(coverer, demand);
    return uniform;
}
