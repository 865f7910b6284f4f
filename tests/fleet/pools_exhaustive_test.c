/* Mixed pools and replicas on several cards, against a search that shares no code with the model.
 * Cards have two SMs, so a replica takes half of one, or one to four whole ones. */
#include "bench/support/serving.h"
#include "models/core/number.h"
#include "solver/fleet/replan/replan.h"
#include "solver/solve.h"
#include "src/format/load.h"
#include "tests/support/support.h"

#include <stdio.h>

enum { MPS, MIG, TYPES, JOBS = 3, SIZES = 5, MOST_CARDS = 8, CASES = 240 };

typedef struct {
    bool by_cost;
    int jobs, count[TYPES], per_node; /* the MIG type has no nodes */
    double cost[TYPES], rate[JOBS];
    double speed[JOBS][TYPES][SIZES]; /* size 0 is half a card; 0 where it has no row */
} pool;

typedef struct {
    int replicas[TYPES][SIZES];
} usage;

static int between(uint64_t *state, int least, int most)
{
    return least + (int)(serving_random(state) * (most - least + 1));
}

static pool draw_pool(uint64_t seed)
{
    static const int shapes[][2] = {{4, 0}, {7, 0}, {8, 4}, {6, 2}, {8, 8}, {6, 3}};
    pool drawn = {.by_cost = seed % 2};
    const int *shape = shapes[seed / 2 % GP_LENGTH(shapes)];
    drawn.count[MPS] = shape[0];
    drawn.per_node = shape[1];
    drawn.count[MIG] = between(&seed, 1, 2);
    drawn.jobs = between(&seed, 1, JOBS);
    for (int type = 0; type < TYPES; type++)
        drawn.cost[type] = between(&seed, 2, 9);
    for (int job = 0; job < drawn.jobs; job++) {
        int least = between(&seed, 0, 2);
        for (int size = least; size < SIZES; size++)
            if (size <= gp_max(least, 1) || between(&seed, 0, 1))
                drawn.speed[job][MPS][size] = between(&seed, 70, 130) * fmax(size, 0.5);
        for (int size = 0; size < 2 && (!job || !least); size++)
            drawn.speed[job][MIG][size] = between(&seed, 30, 60) * (size + 1);
        drawn.rate[job] = drawn.by_cost ? between(&seed, 30, 420) : 0;
    }
    return drawn;
}

static void write_pool(const pool *drawn)
{
    static const char die[] =
        "<device version='1' name='%s'><sm id='0' fmax-mhz='1000'/><sm id='1' fmax-mhz='1000'/>"
        "<mig-profile name='1g' slices='1' sms='1' slots='1' starts='0-1'/>"
        "<mig-profile name='2g' slices='2' sms='2' slots='2' starts='0'/></device>";
    write_text("mps.xml", die, "mps");
    write_text("mig.xml", die, "mig");
    FILE *file = fopen("w.xml", "w"), *table = fopen("rows.csv", "w");
    ck_assert(file && table);
    fprintf(file,
            "<workload version='1'><gpu device='mps.xml' mechanism='mps' count='%d' cost='%g'",
            drawn->count[MPS], drawn->cost[MPS]);
    if (drawn->per_node)
        fprintf(file, " per-node='%d'", drawn->per_node);
    fprintf(file, "/><gpu device='mig.xml' mechanism='mig' count='%d' cost='%g'/>",
            drawn->count[MIG], drawn->cost[MIG]);
    fputs("model,device,sms,gpus,throughput\n", table);
    for (int job = 0; job < drawn->jobs; job++) {
        fprintf(file, "<job name='j%d' profile='rows.csv' model='j%d'", job, job);
        if (drawn->by_cost)
            fprintf(file, " rate='%g'", drawn->rate[job]);
        fputs("/>", file);
        for (int type = 0; type < TYPES; type++)
            for (int size = 0; size < SIZES; size++)
                if (drawn->speed[job][type][size])
                    fprintf(table, "j%d,%s,%d,%d,%g\n", job, type == MPS ? "mps" : "mig",
                            size ? 2 : 1, gp_max(size, 1), drawn->speed[job][type][size]);
    }
    fputs("</workload>", file);
    ck_assert(fclose(file) == 0 && fclose(table) == 0);
}

/* Tries every node for every replica, from the largest down. */
static bool fits_nodes(int *replicas, int size, int *free_cards, int nodes)
{
    while (size && !replicas[size])
        size--;
    bool fits = !size;
    for (int node = 0; !fits && node < nodes; node++) {
        if (free_cards[node] < size)
            continue;
        free_cards[node] -= size;
        replicas[size]--;
        fits = fits_nodes(replicas, size, free_cards, nodes);
        replicas[size]++;
        free_cards[node] += size;
    }
    return fits;
}

/* INFINITY if the replicas do not fit. */
static double cost_of(const pool *drawn, usage used)
{
    int cards[TYPES] = {0};
    for (int type = 0; type < TYPES; type++) {
        used.replicas[type][1] += (used.replicas[type][0] + 1) / 2;
        for (int size = 1; size < SIZES; size++)
            cards[type] += size * used.replicas[type][size];
        if (cards[type] > drawn->count[type])
            return INFINITY;
    }
    if (drawn->per_node) {
        int free_cards[MOST_CARDS], nodes = 0;
        while (!fits_nodes(used.replicas[MPS], SIZES - 1, free_cards, nodes)) {
            if (nodes * drawn->per_node == drawn->count[MPS])
                return INFINITY;
            free_cards[nodes++] = drawn->per_node;
        }
        cards[MPS] = nodes * drawn->per_node;
    }
    return cards[MPS] * drawn->cost[MPS] + cards[MIG] * drawn->cost[MIG];
}

static double best_speed(const pool *drawn, int job)
{
    double best = drawn->speed[job][MIG][1];
    for (int size = 1; size < SIZES && (!drawn->per_node || size <= drawn->per_node); size++)
        best = fmax(best, drawn->speed[job][MPS][size]);
    return best;
}

/* The least cost, or the most shares negated, with one more replica of this option or a later. */
static double search(const pool *drawn, int job, int from, double served, usage used)
{
    double cost = cost_of(drawn, used), best = INFINITY;
    if (isinf(cost) || job == drawn->jobs)
        return isinf(cost) || drawn->by_cost ? cost : 0;
    for (int option = from; option < TYPES * SIZES; option++) {
        double speed = drawn->speed[job][option / SIZES][option % SIZES];
        if (!speed)
            continue;
        usage more = used;
        more.replicas[option / SIZES][option % SIZES]++;
        double share = drawn->by_cost ? 0 : speed / best_speed(drawn, job);
        best = fmin(best, served + speed >= drawn->rate[job]
                              ? search(drawn, job + 1, 0, 0, more) - share
                              : search(drawn, job, option, served + speed, more));
    }
    return best;
}

static const gp_model *model_of(gp_ctx *ctx, const pool *drawn)
{
    write_pool(drawn);
    const gp_workload *workload = gp_workload_load(ctx, "w.xml");
    return workload ? gp_model_new(ctx, workload) : NULL;
}

TEST(small_pools_reach_the_optimum_or_prove_there_is_none)
{
    int proven = 0, refused = 0, spanning = 0, mixed = 0;
    for (int seed = 0; seed < CASES; seed++) {
        GP_SCRATCH(scratch, test_ctx->error);
        pool drawn = draw_pool(seed);
        double best = fabs(search(&drawn, 0, 0, 0, (usage){0}));
        const gp_model *model = model_of(&scratch, &drawn);
        gp_plan plan;
        if (!model || !gp_solve(&scratch, model, &(gp_solve_options){.gap = 1e-6}, &plan)) {
            ck_assert_msg(isinf(best) && scratch.error->status == GP_INFEASIBLE,
                          "seed %d, whose best is %.9g: %s", seed, best, scratch.error->message);
            refused++;
            continue;
        }
        ck_assert_msg(fabs(plan.value / best - 1) <= 2e-6 && plan.status == GP_OPTIMAL,
                      "seed %d: %.9g with bound %.9g, and the best is %.9g", seed, plan.value,
                      plan.bound, best);
        proven++;
        mixed += plan.gpus[0].mechanism != plan.gpus[plan.gpu_count - 1].mechanism;
        spanning += plan.gpus[0].partitions->gpus > 1;
    }
    ck_assert(proven > CASES / 2 && refused > 5 && spanning > CASES / 4 && mixed > CASES / 10);
}
END_TEST

static int count_replicas(const gp_plan *plan)
{
    int count = 0;
    for (int g = 0; g < plan->gpu_count; g++)
        for (int i = 0; i < plan->gpus[g].partition_count; i++)
            count += !plan->gpus[g].partitions[i].rank;
    return count;
}

/* gp_replan puts its plan through the checker. */
TEST(a_replan_accounts_for_every_replica_and_avoids_lost_cards)
{
    const gp_solve_options options = {.gap = 1e-3};
    int replanned = 0, kept = 0;
    for (int seed = 0; seed < CASES / 2; seed++) {
        GP_SCRATCH(scratch, test_ctx->error);
        pool drawn = draw_pool(seed);
        const gp_model *model = model_of(&scratch, &drawn);
        gp_plan plan;
        if (!model || !gp_solve(&scratch, model, &options, &plan))
            continue;
        int lost = plan.gpus[seed % plan.gpu_count].index;
        gp_replan_request request = {.from = &plan, .within = 0.3, .lost = {&lost, seed % 5 < 3}};
        drawn.rate[0] *= seed % 3 ? 1.5 : 0.5;
        gp_replanned next;
        if (!gp_replan(&scratch, model_of(&scratch, &drawn), &request, &options, &next)) {
            ck_assert_msg(scratch.error->status == GP_INFEASIBLE, "seed %d: %s", seed,
                          scratch.error->message);
            continue;
        }
        ck_assert_int_eq(next.steps.kept + next.steps.started, count_replicas(&next.plan));
        for (int g = 0; g < next.plan.gpu_count; g++)
            ck_assert_msg(!gp_idset_has(request.lost, next.plan.gpus[g].index), "seed %d", seed);
        replanned++;
        kept += next.steps.kept > 0;
    }
    ck_assert(replanned > CASES / 4 && kept > replanned / 2);
}
END_TEST
