/* The aggregate relaxation against every plan for a small card, as the checker judges them. */
#include "models/check/check.h"
#include "models/evaluate/evaluate.h"
#include "models/evaluate/sharing.h"
#include "solver/aggregate/aggregate.h"
#include "solver/analysis/variant.h"
#include "solver/solve.h"
#include "src/format/load.h"
#include "tests/support/support.h"

#include <stdlib.h>

enum { SMS = 6, JOBS = 3, MOST_PARTITIONS = JOBS + 1, MOST_BLOCKS = 4 };

static unsigned short seed[3];

static double draw(double low, double high)
{
    return low + (high - low) * erand48(seed);
}

/* The curve has steps, and may be more efficient at a larger size. The whole card does about 600
 * items a second. */
static void write_profile(int job, int batches)
{
    double dram_pct = draw(0, 1) < 0.5 ? draw(15, 40) : draw(0, 5), clock_share = draw(0, 1);
    double throughput = 0, watts = draw(20, 140);
    const char *points = "";
    for (int sms = 1; sms <= SMS; sms++) {
        throughput += sms > 1 && draw(0, 1) < 0.3 ? 0 : draw(60, 180);
        for (int batch = 1; batch <= batches; batch++)
            points = gp_format(test_ctx,
                               "%s<point sms='%d' batch='%d' throughput='%.6g' dram-pct='%.4g' "
                               "power-w='%.4g' clock-share='%.3f'/>",
                               points, sms, batch, throughput * sqrt(batch),
                               fmin(dram_pct * throughput / 100, 95), watts * throughput / 100,
                               clock_share);
    }
    write_text(
        gp_format(test_ctx, "%d.xml", job),
        "<profile version='1' mhz='1980'>%s<block threads='512' registers='32' issue-pct='%.3g' "
        "port-pct='%.3g'/><resident blocks='1' speed='%.3f'/>%s</profile>",
        points, draw(10, 100), draw(10, 100), draw(0.25, 0.9),
        draw(0, 1) < 0.5 ? "<resident blocks='2' speed='1'/>" : "");
}

static const gp_model *load(int number, const char *attributes, const char *const *limits,
                            const char *chain)
{
    shell_expect(0, "gpuplan vary h100-sxm --sms %d --sigma %g -o die.xml", SMS,
                 number % 5 ? 0 : 0.05);
    const char *jobs = "";
    for (int job = 0; job < JOBS; job++) {
        write_profile(job, *chain && job == 0 ? 2 : 1);
        jobs = gp_format(test_ctx, "%s<job name='%d' profile='%d.xml' weight='%.2f' %s/>", jobs,
                         job, job, draw(1, 2), limits[job]);
    }
    write_text("w.xml",
               "<workload version='1' mechanism='pin' %s><gpu device='die.xml'/>%s%s</workload>",
               attributes, jobs, chain);
    const gp_workload *workload = gp_workload_load(test_ctx, "w.xml");
    const gp_model *model = workload ? gp_model_new(test_ctx, workload) : NULL;
    assert_ok(model);
    return model;
}

/* The last partition, if there are four, is a second replica of job 0. */
typedef struct {
    const gp_model *model;
    gp_partition partitions[MOST_PARTITIONS];
    int count, ids[SMS];
    double best;
} enumeration;

static void judge(enumeration *all)
{
    gp_error error;
    GP_SCRATCH(scratch, &error);
    gp_partition copy[MOST_PARTITIONS];
    memcpy(copy, all->partitions, sizeof copy);
    gp_plan plan = {.gpus = &(gp_plan_gpu){.partitions = copy, .partition_count = all->count},
                    .gpu_count = 1};
    gp_findings findings = {0};
    if (!gp_check_decisions(&scratch, all->model, &plan, &findings))
        ck_abort_msg("%s", error.message);
    if (!findings.count && gp_evaluate_plan(&scratch, all->model, &plan))
        all->best = fmax(all->best, gp_signed_value(plan.objective, plan.value));
}

static void place_from(enumeration *all, int index, int first_free_sm);

static void try_blocks(enumeration *all, int index, int first_free_sm, int least, int most)
{
    gp_partition *partition = &all->partitions[index];
    double quota = gp_goal_quota(all->model, index % JOBS, 1);
    for (int blocks = least; blocks <= most; blocks++)
        for (int has_quota = 0; has_quota <= (blocks && quota); has_quota++) {
            partition->blocks_per_sm = blocks;
            partition->quota = has_quota * quota;
            place_from(all, index + 1, first_free_sm);
        }
}

static void place_from(enumeration *all, int index, int first_free_sm)
{
    if (index == all->count) {
        judge(all);
        return;
    }
    gp_partition *partition = &all->partitions[index];
    bool shares = all->model->workload->share_sms;
    int batches = !shares && index % JOBS == 0 ? 2 : 1;
    for (partition->batch = 1; partition->batch <= batches; partition->batch++)
        for (int sms = 1; first_free_sm + sms <= SMS; sms++) {
            partition->sms = sms;
            partition->sm_ids = (gp_idset){all->ids + first_free_sm, sms};
            try_blocks(all, index, first_free_sm + sms, 0, shares ? MOST_BLOCKS : 0);
        }
    partition->batch = 1;
    for (int earlier = 0; earlier < index; earlier++) {
        int taken = 0;
        partition->sms = all->partitions[earlier].sms;
        partition->sm_ids = all->partitions[earlier].sm_ids;
        for (int i = 0; i < index; i++)
            taken += all->partitions[i].sm_ids.ids == partition->sm_ids.ids
                         ? all->partitions[i].blocks_per_sm
                         : 0;
        if (taken)
            try_blocks(all, index, first_free_sm, 1, MOST_BLOCKS - taken);
    }
}

static double best_score(const gp_model *model, double *with_one_replica)
{
    enumeration all = {model, .best = -INFINITY};
    const gp_job *jobs = model->workload->jobs;
    for (int sm = 0; sm < SMS; sm++)
        all.ids[sm] = model->workload->types->device->sms[sm].id;
    for (int i = 0; i < MOST_PARTITIONS; i++) {
        all.partitions[i] = gp_blank_partition(jobs[i % JOBS].name);
        all.partitions[i].rate = jobs[i % JOBS].rate;
    }
    all.count = JOBS;
    place_from(&all, 0, 0);
    *with_one_replica = all.best;
    all.count = MOST_PARTITIONS;
    for (int tenths = 5; tenths <= 8 && jobs->rate; tenths += 3) {
        all.partitions[0].rate = jobs->rate * tenths / 10;
        all.partitions[JOBS].rate = jobs->rate - all.partitions[0].rate;
        place_from(&all, 0, 0);
    }
    return all.best;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static bool ignore_hints(void *caller, const gp_hint *hints, double *score)
{
    (void)caller, (void)hints, (void)score;
    return true;
}

/* The relaxation is told only of a worse plan, so it cannot lean on the best one. */
static void hold_to_enumeration(const gp_model *model, double most_shortfall)
{
    double unreplicated, best = best_score(model, &unreplicated), bound;
    gp_solve_options options = {.gap = GP_DEFAULT_GAP};
    gp_aggregate_request request = {best - 0.02 * fabs(best), .try_hints = ignore_hints};
    assert_ok(gp_aggregate_bound(test_ctx, model, &(gp_solve_options){GP_SOLVER_HEURISTIC}, request,
                                 &bound));
    ck_assert_msg(bound >= best - 1e-7 * fabs(best), "a plan scores %.9g, and the bound is %.9g",
                  best, bound);
    /* The search for shared SMs gives each service one replica, though the bound allows more. */
    double expected = model->workload->share_sms ? unreplicated : best;
    gp_plan plan;
    if (!gp_solve(test_ctx, model, &options, &plan)) {
        ck_assert_msg(isinf(expected), "a plan scores %g, but: %s", expected,
                      test_ctx->error->message);
        return;
    }
    ck_assert_double_ge(gp_signed_value(plan.objective, plan.bound), best - 1e-6 * fabs(best));
    ck_assert_double_ge(gp_signed_value(plan.objective, plan.value),
                        expected - most_shortfall * fabs(expected));
}

static void start_case(int number)
{
    const char *offset = getenv("GPUPLAN_TEST_SEED");
    seed[0] = 7;
    seed[1] = number;
    seed[2] = offset ? strtol(offset, NULL, 10) : 0;
    for (int i = 0; i < 3; i++)
        erand48(seed);
}

TEST_LOOP(no_plan_with_shared_sms_beats_the_bound, 24)
{
    start_case(_i);
    const char *limits[JOBS] = {
        _i % 4 == 3 ? gp_format(test_ctx, "rate='%.4g'", draw(50, 250)) : "",
        _i % 2 ? "" : gp_format(test_ctx, "min-share='%.3f'", draw(0.1, 0.6)),
        _i % 3 ? "" : gp_format(test_ctx, "max-service-ms='%.3f'", draw(4, 15))};
    const char *attributes = gp_format(test_ctx, "share-sms='true' objective='%s'",
                                       _i % 3 == 1 ? "fairness" : "throughput");
    hold_to_enumeration(load(_i, attributes, limits, ""), 0.1);
}

TEST_LOOP(no_plan_with_a_pipeline_beats_the_bound, 24)
{
    start_case(_i);
    bool energy = _i % 6 == 5;
    const char *limits[JOBS] = {"", "", energy ? "min-share='0.1'" : ""};
    const char *chain = gp_format(
        test_ctx,
        "<pipeline name='p' rate='%.4g' %s='%.4g'><stage job='0'/><stage job='1'/></pipeline>",
        draw(10, 120), _i % 2 ? "p99-ms" : "max-service-ms", _i % 2 ? draw(25, 90) : draw(8, 22));
    hold_to_enumeration(load(_i, energy ? "objective='energy'" : "", limits, chain), 0.03);
}
