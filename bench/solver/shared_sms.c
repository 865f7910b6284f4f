/* Sharing inside an SM against spatial-only plans, both run on the simulator: the throughput of
 * every pair of built-in kernels, and the goals met by three kernels of which two have one.
 * Usage: shared_sms [CASES [FIRST_SEED]] */
#include "bench/support/harness.h"
#include "bench/support/mixes.h"
#include "solver/solve.h"
#include "src/backend/open.h"
#include "src/control/adapt.h"
#include "src/format/catalogue.h"

#include <stdio.h>
#include <stdlib.h>

enum { JOBS = 3, GOALS = 2 };

typedef struct {
    gp_workload workload;
    gp_job jobs[JOBS];
    const gp_model *model;
} mix;

typedef struct {
    bool planned, shared;
    int goals_met;
    double value, predicted;
} result;

static void make_mix(gp_ctx *ctx, mix *each, gp_gpu_type *type, const gp_profile **const *profiles,
                     int count)
{
    for (int j = 0; j < count; j++) {
        each->jobs[j] = gp_blank_job(gp_format(ctx, "%s-%d", (*profiles[j])->name, j));
        each->jobs[j].profiles = profiles[j];
    }
    each->workload =
        (gp_workload){.types = type, .type_count = 1, .jobs = each->jobs, .job_count = count};
    bench_require(gp_workload_finish(ctx, &each->workload) &&
                  (each->model = gp_model_new(ctx, &each->workload)));
}

/* `governed` is as gpuplan run does it. */
static result simulate(const mix *each, const gp_plan *plan, bool governed)
{
    GP_SCRATCH(scratch, bench_ctx->error);
    gp_run_options options = {.backend.kind = GP_BACKEND_SIM, .seconds = 1};
    gp_watch_options watch = {.window = GP_DEFAULT_WINDOW_SECONDS};
    const gp_run *run = governed ? gp_run_watched(&scratch, plan, &each->workload, &options, &watch,
                                                  &(gp_timeline){0})
                                 : gp_run_plan(&scratch, plan, &each->workload, &options);
    bench_require(run);
    result made = {true, gp_has_shared_sms(plan->gpus), .predicted = plan->value};
    for (int j = 0; j < run->job_count; j++) {
        made.value += run->jobs[j].measured_share;
        made.goals_met += each->jobs[j].min_share > 0 && run->jobs[j].qos_met;
    }
    return made;
}

static result plan_and_run(mix *each, bool share, double margin)
{
    gp_error error;
    GP_SCRATCH(scratch, &error);
    gp_plan plan;
    each->workload.share_sms = share;
    each->workload.margin = margin;
    if (gp_solve(&scratch, each->model, &(gp_solve_options){.gap = GP_DEFAULT_GAP}, &plan))
        return simulate(each, &plan, gp_has_shared_sms(plan.gpus));
    bench_require(error.status == GP_INFEASIBLE || error.status == GP_OUT_OF_TIME ||
                  gp_fail(bench_ctx, error.status, "%s", error.message));
    return (result){0};
}

/* The best-effort job gets one SM. With `blocks`, the two others share the rest, and `capped` says
 * by its bits which are held to their goals. Without, the first has `split` SMs. */
static bool meets_both(const mix *each, int split, const int *blocks, int capped)
{
    GP_SCRATCH(scratch, bench_ctx->error);
    const gp_device *device = each->workload.types->device;
    int rest = device->sm_count - 1;
    const int first[JOBS] = {0, split, rest},
              count[JOBS] = {blocks ? rest : split, rest - split, 1};
    gp_partition partitions[JOBS];
    for (int j = 0; j < JOBS; j++) {
        partitions[j] = gp_blank_partition(each->jobs[j].name);
        partitions[j].throughput = 1;
        partitions[j].blocks_per_sm = blocks && j < GOALS ? blocks[j] : 0;
        partitions[j].quota =
            capped >> j & 1 ? 1.001 * each->jobs[j].min_share * each->model->solo[j] : 0;
        bench_require(gp_sm_range(&scratch, device, first[j], count[j], &partitions[j].sm_ids));
    }
    gp_plan_gpu gpu = {.partitions = partitions, .partition_count = JOBS, .mechanism = GP_PIN};
    return simulate(each, &(gp_plan){.gpus = &gpu, .gpu_count = 1}, false).goals_met == GOALS;
}

/* By trying on the simulator every split of the SMs, and every count of blocks with every quota. */
static bool can_be_met(const mix *each)
{
    const gp_device *device = each->workload.types->device;
    const gp_block_use *kernels[GOALS] = {&each->jobs[0].profiles[0]->block,
                                          &each->jobs[1].profiles[0]->block};
    int blocks[GOALS];
    for (blocks[0] = 1; blocks[0] <= GP_MOST_RESIDENT; blocks[0]++)
        for (blocks[1] = 1; gp_blocks_fit(device, kernels, blocks, GOALS); blocks[1]++)
            for (int capped = 0; capped < 1 << GOALS; capped++)
                if (meets_both(each, 0, blocks, capped))
                    return true;
    for (int split = 1; split < device->sm_count - 1; split++)
        if (meets_both(each, split, NULL, 0))
            return true;
    return false;
}

static void measure_pairs(gp_gpu_type *type, bench_profiles profiles)
{
    double gain = 0, most = 0, least = INFINITY, value = 0, error = 0;
    int pairs = 0, shared = 0;
    for (int a = 0; a < profiles.count; a++)
        for (int b = a + 1; b < profiles.count; b++, pairs++) {
            GP_SCRATCH(scratch, bench_ctx->error);
            mix each;
            make_mix(&scratch, &each, type,
                     (const gp_profile **[]){&profiles.items[a], &profiles.items[b]}, 2);
            result apart = plan_and_run(&each, false, -1), together = plan_and_run(&each, true, -1);
            shared += together.shared;
            value += together.value;
            error += together.shared ? fabs(together.predicted / together.value - 1) : 0;
            gain += together.value / apart.value;
            most = fmax(most, together.value / apart.value);
            least = fmin(least, together.value / apart.value);
        }
    printf("%d pairs, simulated: %d share SMs, and their values are predicted within %.1f%% on "
           "average.\n"
           "Throughput is %+.1f%% on time-slicing, and %+.1f%% on spatial-only plans (%+.1f%% to "
           "%+.1f%%).\n",
           pairs, shared, 100 * error / gp_max(shared, 1), 100 * (value / pairs - 1),
           100 * (gain / pairs - 1), 100 * (least - 1), 100 * (most - 1));
}

typedef struct {
    int by_default,
        met; /* goals: with the default margin, and with none where that finds no plan */
    int plans[2], held[2]; /* likewise, and those that met both goals */
} tally;

static result attempt(mix *each, bool share, tally *sum)
{
    result made = plan_and_run(each, share, -1);
    sum->by_default += made.goals_met;
    bool drops_margin = !made.planned;
    if (drops_margin)
        made = plan_and_run(each, share, 0);
    sum->plans[drops_margin] += made.planned;
    sum->held[drops_margin] += made.goals_met == GOALS;
    sum->met += made.goals_met;
    return made;
}

static void measure_goals(gp_gpu_type *type, bench_profiles profiles, int first, int cases)
{
    tally spatial = {0}, shared = {0};
    int possible = 0, compared = 0;
    double gain = 0;
    for (int seed = first; seed < first + cases; seed++) {
        GP_SCRATCH(scratch, bench_ctx->error);
        unsigned short random[3] = {seed * 40503u, seed * 257u, seed * 26317u};
        const gp_profile **picked[JOBS];
        mix each;
        for (int j = 0; j < JOBS; j++)
            picked[j] = &profiles.items[(int)(erand48(random) * profiles.count)];
        make_mix(&scratch, &each, type, picked, JOBS);
        for (int j = 0; j < GOALS; j++)
            each.jobs[j].min_share = 0.25 + 0.05 * (int)(10 * erand48(random));
        result apart = attempt(&each, false, &spatial), together = attempt(&each, true, &shared);
        bool both = apart.goals_met == GOALS && together.goals_met == GOALS;
        bool can = apart.goals_met == GOALS || together.goals_met == GOALS || can_be_met(&each);
        possible += can ? GOALS : gp_max(apart.goals_met, together.goals_met);
        compared += both;
        gain += both ? together.value / apart.value : 0;
    }
    printf("%d mixes of three, simulated: %d goals can be met.\n"
           "                 default margin   then margin=0\n"
           "  spatial-only %15.1f%% %14.1f%%\n  shared       %15.1f%% %14.1f%%\n"
           "Where both meet their goals, sharing has %+.1f%% throughput.\n",
           cases, possible, 100.0 * spatial.by_default / possible, 100.0 * spatial.met / possible,
           100.0 * shared.by_default / possible, 100.0 * shared.met / possible,
           100 * (gain / compared - 1));
    for (int i = 0; i < 2; i++)
        printf("Plans that %s: %d of %d meet both goals.\n",
               i ? "need margin=0" : "keep the margin", spatial.held[i] + shared.held[i],
               spatial.plans[i] + shared.plans[i]);
    bench_at_least("goals met, of those that can be (%)", 100.0 * shared.met / possible, 95);
}

int main(int argc, char **argv)
{
    gp_gpu_type type = {.count = 1, .device = gp_device_load(bench_ctx, NULL, "h100-sxm", NULL)};
    bench_require(type.device);
    bench_profiles profiles = bench_suite_profiles(type.device, (gp_idset){0}, 0);
    measure_pairs(&type, profiles);
    measure_goals(&type, profiles, argc > 2 ? (int)strtol(argv[2], NULL, 10) : 1,
                  argc > 1 ? (int)strtol(argv[1], NULL, 10) : 200);
    return bench_finish();
}
