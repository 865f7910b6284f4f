/* Nodes, spread, survival, tenants and equal replicas, against a search of every plan for four
 * cards of three SMs. The search shares nothing with the planner or the checker. */
#include "bench/support/serving.h"
#include "solver/fleet/replan/replan.h"
#include "solver/solve.h"
#include "src/format/load.h"
#include "tests/support/support.h"

#include <stdio.h>
#include <stdlib.h>

enum { CARDS = 4, SMS = 3, JOBS = 3, TYPES = 2, MOST_FILLINGS = 35, NO_CARD = -1 };

typedef struct {
    double rate, min_share, speeds[TYPES][SMS + 1], solo;
    int min_replicas, tenant;
    gp_failure_domain spread, survive;
    bool equal;
} small_job;

/* Cards 0 and 1 are one node of the first type. The others are a second such node, or else two
 * single cards of the second type. */
typedef struct {
    gp_objective objective;
    bool mig, isolates_gpus;
    int types, job_count, lost;
    double costs[TYPES];
    small_job jobs[JOBS];
} small_cluster;

typedef struct {
    int count, jobs[SMS], sizes[SMS];
} filling;

typedef struct {
    const small_cluster *cluster;
    filling fillings[MOST_FILLINGS];
    int filling_count, chosen[CARDS];
    double best;
} enumeration;

static double between(uint64_t *state, double low, double high)
{
    return round(100 * (low + (high - low) * serving_random(state))) / 100;
}

static int below(uint64_t *state, int count)
{
    return (int)(serving_random(state) * count);
}

static small_job draw_job(uint64_t *state, int types, bool is_service)
{
    small_job job = {.tenant = below(state, 3) == 0};
    for (int type = 0; type < types; type++) {
        double scale = between(state, 20, 50), bend = between(state, 0.5, 1.3);
        for (int sms = 1; sms <= SMS; sms++)
            job.speeds[type][sms] = round(scale * pow(sms, bend));
        job.solo = fmax(job.solo, job.speeds[type][SMS]);
    }
    if (!is_service) {
        job.min_share = between(state, 0.05, 0.5) + 0.0001;
        return job;
    }
    job.rate = between(state, 10, 110) + 0.001;
    job.min_replicas = below(state, 2) ? 1 : 2 + (below(state, 4) == 0);
    job.spread = GP_DOMAIN_GPU + (below(state, 3) == 0);
    job.survive = below(state, 2) ? GP_DOMAIN_UNSET : GP_DOMAIN_GPU + below(state, 2);
    job.equal = below(state, 3) == 0;
    return job;
}

static small_cluster draw_cluster(int seed)
{
    uint64_t state = seed;
    small_cluster cluster = {
        .objective = (gp_objective[]){GP_COST, GP_THROUGHPUT, GP_COST, GP_FAIRNESS}[seed % 4]};
    cluster.mig = below(&state, 2);
    cluster.isolates_gpus = below(&state, 2);
    cluster.types = 1 + below(&state, 2);
    cluster.job_count = 2 + below(&state, 2);
    cluster.lost = below(&state, 5) ? NO_CARD : below(&state, CARDS);
    for (int type = 0; type < cluster.types; type++)
        cluster.costs[type] = between(&state, 1, 3);
    for (int job = 0; job < cluster.job_count; job++)
        cluster.jobs[job] =
            draw_job(&state, cluster.types,
                     job + 1 < cluster.job_count || (job == 1 && cluster.objective == GP_COST));
    return cluster;
}

static FILE *create(const char *stem, int number, const char *extension)
{
    char path[64];
    snprintf(path, sizeof path, "%s%d.%s", stem, number, extension);
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    return file;
}

static void write_type(FILE *workload, const small_cluster *cluster, int type)
{
    FILE *file = create("device", type, "xml");
    fprintf(file, "<device version='1' name='d%d' memory-mib='900'>", type);
    for (int sm = 0; sm < SMS; sm++)
        fprintf(file, "<sm id='%d' fmax-mhz='1000'/>", sm);
    for (int sms = 1; sms <= SMS; sms++)
        fprintf(file, "<mig-profile name='%dg' slices='%d' sms='%d' slots='%d' starts='%s'/>", sms,
                sms, sms, sms, sms == 1 ? "0-2" : "0");
    fputs("</device>", file);
    ck_assert_int_eq(fclose(file), 0);
    fprintf(workload, "<gpu device='device%d.xml' count='%d' cost='%.2f' %s/>\n", type,
            CARDS / cluster->types, cluster->costs[type], type ? "" : "per-node='2'");
}

static void write_job(FILE *workload, const small_cluster *cluster, int index)
{
    const small_job *job = &cluster->jobs[index];
    FILE *file = create("job", index, "csv");
    fputs("device,sms,throughput\n", file);
    for (int type = 0; type < cluster->types; type++)
        for (int sms = 1; sms <= SMS; sms++)
            fprintf(file, "d%d,%d,%.0f\n", type, sms, job->speeds[type][sms]);
    ck_assert_int_eq(fclose(file), 0);
    fprintf(workload, "<job name='j%d' profile='job%d.csv'%s", index, index,
            job->tenant ? " tenant='other'" : "");
    if (job->rate)
        fprintf(workload, " rate='%.3f' min-replicas='%d' spread='%s' equal-replicas='%s'",
                job->rate, job->min_replicas, gp_failure_domain_names[job->spread],
                job->equal ? "true" : "false");
    else
        fprintf(workload, " min-share='%.4f'", job->min_share);
    if (job->survive)
        fprintf(workload, " survive='%s'", gp_failure_domain_names[job->survive]);
    fputs("/>\n", workload);
}

static const gp_model *model_of(gp_ctx *ctx, const small_cluster *cluster)
{
    FILE *file = create("workload", 0, "xml");
    fprintf(file,
            "<workload version='1' objective='%s' mechanism='%s' isolation='%s' margin='0' "
            "ignore-contention='true'>\n",
            gp_objective_names[cluster->objective], cluster->mig ? "mig" : "pin",
            cluster->isolates_gpus ? "gpu" : "instance");
    for (int type = 0; type < cluster->types; type++)
        write_type(file, cluster, type);
    for (int job = 0; job < cluster->job_count; job++)
        write_job(file, cluster, job);
    fputs("</workload>\n", file);
    ck_assert_int_eq(fclose(file), 0);
    const gp_workload *workload = gp_workload_load(ctx, "workload0.xml");
    const gp_model *model = workload ? gp_model_new(ctx, workload) : NULL;
    ck_assert_msg(model, "%s", ctx->error->message);
    return model;
}

static void list_fillings(enumeration *all, filling card, int from, int free_sms)
{
    const small_cluster *cluster = all->cluster;
    all->fillings[all->filling_count++] = card;
    for (int choice = from; choice < cluster->job_count * SMS; choice++) {
        int job = choice / SMS, size = 1 + choice % SMS;
        bool meets_stranger =
            card.count && cluster->jobs[job].tenant != cluster->jobs[card.jobs[0]].tenant;
        if (size > free_sms || (meets_stranger && (!cluster->mig || cluster->isolates_gpus)))
            continue;
        filling more = card;
        more.jobs[more.count] = job;
        more.sizes[more.count++] = size;
        list_fillings(all, more, choice, free_sms - size);
    }
}

static int type_of(const small_cluster *cluster, int card)
{
    return card * cluster->types / CARDS;
}

static int domain_of(const small_cluster *cluster, gp_failure_domain domain, int card)
{
    return domain == GP_DOMAIN_NODE && !type_of(cluster, card) ? card / 2 * 2 : card;
}

typedef struct {
    int card, size;
    double speed;
} replica;

/* Whether the replicas outside one domain take the rate, at the best weights that are allowed. */
static bool serves_without(const small_cluster *cluster, const small_job *job,
                           const replica *replicas, int count, int lost)
{
    double sum = 0, slowest = INFINITY;
    int left = 0;
    for (int i = 0; i < count; i++) {
        if (domain_of(cluster, job->survive, replicas[i].card) == lost)
            continue;
        sum += replicas[i].speed;
        slowest = fmin(slowest, replicas[i].speed);
        left++;
    }
    return left && (job->equal ? left * slowest : sum) >= job->rate;
}

/* 0 if the chosen fillings do not serve the job. */
static double share_of(const enumeration *all, int index)
{
    const small_cluster *cluster = all->cluster;
    const small_job *job = &cluster->jobs[index];
    replica replicas[CARDS * SMS];
    int count = 0;
    unsigned domains = 0;
    for (int card = 0; card < CARDS; card++) {
        const filling *there = &all->fillings[all->chosen[card]];
        for (int i = 0; i < there->count; i++) {
            if (there->jobs[i] != index)
                continue;
            int size = there->sizes[i];
            if (job->equal && count && size != replicas[0].size)
                return 0;
            replicas[count++] = (replica){card, size, job->speeds[type_of(cluster, card)][size]};
            domains |= 1U << domain_of(cluster, job->spread, card);
        }
    }
    if (!job->rate)
        return count == 1 && replicas[0].speed / job->solo >= job->min_share
                   ? replicas[0].speed / job->solo
                   : 0;
    for (int lost = NO_CARD; lost < (job->survive ? CARDS : 0); lost++)
        if (!serves_without(cluster, job, replicas, count, lost))
            return 0;
    return __builtin_popcount(domains) >= job->min_replicas ? job->rate / job->solo : 0;
}

static double cost_of(const enumeration *all)
{
    const small_cluster *cluster = all->cluster;
    double cost = 0;
    for (int card = 0; card < CARDS; card++)
        if (all->chosen[card] || (!type_of(cluster, card) && all->chosen[card ^ 1]))
            cost += cluster->costs[type_of(cluster, card)];
    return cost;
}

static void judge(enumeration *all)
{
    const small_cluster *cluster = all->cluster;
    double sum = 0, least = INFINITY;
    if (cluster->objective == GP_COST && cost_of(all) >= all->best)
        return;
    for (int job = cluster->job_count - 1; job >= 0 && least; job--) {
        double share = share_of(all, job);
        sum += share;
        least = fmin(least, share);
    }
    if (least && cluster->objective == GP_COST)
        all->best = cost_of(all);
    else if (least)
        all->best = fmax(all->best, cluster->objective == GP_FAIRNESS ? least : sum);
}

/* Cards 0 and 1 are alike, and so are 2 and 3, unless one is lost. */
static void choose_fillings(enumeration *all, int card)
{
    if (card == CARDS) {
        judge(all);
        return;
    }
    int lost = all->cluster->lost;
    int end = card == lost                   ? 1
              : card % 2 && card - 1 != lost ? all->chosen[card - 1] + 1
                                             : all->filling_count;
    for (all->chosen[card] = 0; all->chosen[card] < end; all->chosen[card]++)
        choose_fillings(all, card + 1);
}

/* NAN if there is no plan. */
static double best_value(const small_cluster *cluster)
{
    enumeration all = {.cluster = cluster, .best = NAN};
    list_fillings(&all, (filling){0}, 0, SMS);
    choose_fillings(&all, 0);
    return all.best;
}

static bool replan(gp_ctx *ctx, const small_cluster *cluster, const gp_plan *from,
                   gp_replanned *result)
{
    int lost = cluster->lost;
    gp_replan_request request = {from, {&lost, lost != NO_CARD}, .within = 0.3};
    return gp_replan(ctx, model_of(ctx, cluster), &request, &(gp_solve_options){.gap = 1e-6},
                     result);
}

/* GPUPLAN_FLEET_CASES runs more. */
static int case_count(int usual)
{
    const char *text = getenv("GPUPLAN_FLEET_CASES");
    return text ? (int)strtol(text, NULL, 10) : usual;
}

TEST(small_clusters_reach_the_optimum_or_prove_there_is_none)
{
    int planned = 0, refused = 0;
    for (int seed = 0; seed < case_count(60); seed++) {
        GP_SCRATCH(scratch, test_ctx->error);
        small_cluster cluster = draw_cluster(seed);
        double best = best_value(&cluster);
        gp_replanned result;
        if (!replan(&scratch, &cluster, NULL, &result)) {
            ck_assert_msg(isnan(best) && scratch.error->status == GP_INFEASIBLE,
                          "seed %d, where the best is %.9g: %s", seed, best,
                          scratch.error->message);
            refused++;
            continue;
        }
        /* A plan's bound is for the workload, with all its cards. */
        bool proven = result.plan.status == GP_OPTIMAL || cluster.lost != NO_CARD;
        ck_assert_msg(fabs(result.plan.value - best) <= 2e-6 * best && proven,
                      "seed %d: %.9g with bound %.9g, and the best is %.9g", seed,
                      result.plan.value, result.plan.bound, best);
        planned++;
    }
    ck_assert_int_gt(planned, refused);
    ck_assert_int_gt(refused, 5);
}
END_TEST

/* gp_replan puts each plan through the checker. */
TEST(small_clusters_are_replanned_within_their_limits)
{
    int replanned = 0, cases = case_count(40);
    for (int seed = 0; seed < cases; seed++) {
        GP_SCRATCH(scratch, test_ctx->error);
        small_cluster cluster = draw_cluster(seed);
        gp_replanned before, after;
        cluster.lost = NO_CARD;
        if (!replan(&scratch, &cluster, NULL, &before))
            continue;
        cluster.jobs[0].rate *= seed % 3 ? 0.5 : 1.5;
        cluster.jobs[0].equal ^= seed % 5 == 0;
        cluster.jobs[1].tenant ^= seed % 7 == 0;
        cluster.lost = seed % 3 == 1 ? before.plan.gpus[0].index : NO_CARD;
        if (!replan(&scratch, &cluster, &before.plan, &after)) {
            ck_assert_msg(scratch.error->status == GP_INFEASIBLE, "seed %d: %s", seed,
                          scratch.error->message);
            continue;
        }
        ck_assert_msg(fabs(after.plan.value / after.best_value - 1) <= 0.300001, "seed %d", seed);
        for (int i = 0; i < after.plan.gpu_count; i++)
            ck_assert_int_ne(after.plan.gpus[i].index, cluster.lost);
        replanned++;
    }
    ck_assert_int_gt(replanned, cases / 3);
}
END_TEST
