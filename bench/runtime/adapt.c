/* Live re-partitioning on shifting loads, simulated, against an oracle that knows the trace, the
 * best static plan and an even split. The oracle and the static plans are found by search on the
 * simulator itself, so no error of the model handicaps them.
 * Usage: adapt [CASES [FIRST_SEED]] */
#include "src/control/adapt.h"
#include "bench/support/harness.h"
#include "bench/support/mixes.h"
#include "models/core/number.h"
#include "src/format/catalogue.h"
#include "src/format/io/file.h"

#include <stdio.h>
#include <stdlib.h>

enum { JOBS = 4, PHASES = 4, PHASE_SECONDS = 3, WHOLE_TRACE = -1, LEAST_ITEMS_PER_SECOND = 1000 };
/* What a miss in every window costs a search, in shares. */
#define QOS_FIRST 100.0

/* Either services with a p99 limit beside batch jobs, or queues of which one at a time is busy. */
typedef struct {
    gp_workload workload;
    gp_job jobs[JOBS];
    const gp_model *model;
    double loads[JOBS][PHASES];
    int loaded; /* the first so many jobs */
    int sms;
} scene;

typedef struct {
    int of[JOBS + 1]; /* the last are idle */
} sizes;

typedef struct {
    double value, batch_value; /* sums of shares */
    int windows[PHASES], missed[PHASES];
    sizes last[PHASES]; /* as each phase ended */
    int repartitions;
} result;

static void write_loads(gp_ctx *ctx, scene *each, int phase)
{
    for (int j = 0; j < each->loaded; j++) {
        const char *text = "time_s,rate\n";
        for (int p = 0; p < (phase == WHOLE_TRACE ? PHASES : 1); p++)
            bench_require((text = gp_format(ctx, "%s%d,%.0f\n", text, p * PHASE_SECONDS,
                                            each->loads[j][phase == WHOLE_TRACE ? p : phase])));
        FILE *file = fopen(each->jobs[j].load, "w");
        bench_require(file && fputs(text, file) >= 0 && fclose(file) == 0);
    }
}

static result summarise(const scene *each, const gp_timeline *timeline)
{
    result sum = {.repartitions = timeline->repartitions};
    for (int j = 0; j < JOBS; j++) {
        const gp_track *track = &timeline->tracks[j];
        double share = track->done / timeline->seconds / each->model->solo[j];
        sum.value += share;
        sum.batch_value += j < each->loaded ? 0 : share;
        for (const gp_timeline_window *window = track->windows;
             window < track->windows + track->window_count; window++) {
            int phase = (int)((window->time_s - GP_DEFAULT_WINDOW_SECONDS / 2) / PHASE_SECONDS);
            sum.last[phase].of[j] = (int)window->sms;
            sum.windows[phase] += each->jobs[j].p99_ms > 0;
            sum.missed[phase] += window->missed;
        }
    }
    return sum;
}

static result play(scene *each, sizes given, int phase, bool adapt)
{
    GP_SCRATCH(scratch, bench_ctx->error);
    gp_partition partitions[JOBS];
    for (int j = 0; j < JOBS; j++) {
        partitions[j] = gp_blank_partition(each->jobs[j].name);
        partitions[j].sms = given.of[j];
        partitions[j].rate = each->jobs[j].rate;
        partitions[j].throughput = each->model->solo[j];
    }
    gp_plan_gpu gpu = {.partitions = partitions, .partition_count = JOBS, .mechanism = GP_PIN};
    gp_run_options options = {.backend.kind = GP_BACKEND_SIM,
                              .seconds = PHASE_SECONDS * (phase == WHOLE_TRACE ? PHASES : 1),
                              .tolerance = GP_DEFAULT_RUN_TOLERANCE};
    gp_watch_options watch = {.adapt = adapt, .window = GP_DEFAULT_WINDOW_SECONDS};
    gp_timeline timeline = {0};
    write_loads(&scratch, each, phase);
    bench_require(gp_run_watched(&scratch, &(gp_plan){.gpus = &gpu, .gpu_count = 1},
                                 &each->workload, &options, &watch, &timeline));
    return summarise(each, &timeline);
}

static double missed_part(const result *run)
{
    int windows = 0, missed = 0;
    for (int p = 0; p < PHASES; p++) {
        windows += run->windows[p];
        missed += run->missed[p];
    }
    return windows ? (double)missed / windows : 0;
}

static double score(const result *run, double miss_cost)
{
    return run->value - miss_cost * missed_part(run);
}

/* Hill climbing, by moving ever fewer SMs from one job to another. */
static result climb(scene *each, sizes at, int phase, double miss_cost)
{
    static const int steps[] = {16, 9, 5, 3, 2, 1};
    at.of[JOBS] = each->sms;
    for (int j = 0; j < JOBS; j++)
        at.of[JOBS] -= at.of[j];
    result best = play(each, at, phase, false);
    for (int s = 0; s < GP_LENGTH(steps); s++)
        for (int move = 0; move < (JOBS + 1) * JOBS; move++)
            for (int from = move / JOBS, to = move % JOBS; from != to && at.of[from] >= steps[s];) {
                sizes trial = at;
                trial.of[from] -= steps[s];
                trial.of[to] += steps[s];
                result run = play(each, trial, phase, false);
                if (score(&run, miss_cost) <= score(&best, miss_cost))
                    break;
                best = run;
                at = trial;
            }
    return best;
}

/* A load is the job's throughput on some part of the card. Those parts never fill it. */
static void draw_loads(scene *each, bool services, unsigned short *random)
{
    for (int p = 0; p < PHASES; p++)
        for (int j = 0; j < each->loaded; j++) {
            double busy = services ? 0.3 + 0.3 * erand48(random) : 0.75 + 0.15 * erand48(random);
            double part =
                p % each->loaded == j ? busy : 0.08 * erand48(random) * (services ? 1 : 0.4);
            gp_prediction alone;
            gp_query query = {.size = gp_max(1, (int)(part * each->sms)), .batch = 1, .procs = 1};
            bench_require(gp_curve_at(gp_model_curve(each->model, j, 0), query, &alone));
            each->loads[j][p] =
                fmin(0.85 * alone.throughput, 0.6 * (services ? 1 : 1.5) * each->model->solo[j]);
        }
}

static void set_scene(scene *each, gp_gpu_type *type, bench_profiles profiles, int seed)
{
    unsigned short random[3] = {seed * 40503u, seed * 257u, seed * 26317u};
    bool services = seed % 3 != 0;
    *each = (scene){.loaded = services ? 1 + seed % 3 : JOBS, .sms = type->device->sm_count};
    for (int j = 0; j < JOBS; j++) {
        const gp_profile **profile;
        do
            profile = &profiles.items[(int)(erand48(random) * profiles.count)];
        while (j < each->loaded &&
               (*profile)->points[(*profile)->point_count - 1].throughput < LEAST_ITEMS_PER_SECOND);
        each->jobs[j] = gp_blank_job(gp_format(bench_ctx, "%s-%d", (*profile)->name, j));
        each->jobs[j].profiles = profile;
        each->jobs[j].load = j < each->loaded ? bench_temporary(each->jobs[j].name) : NULL;
    }
    each->workload = (gp_workload){.objective = GP_THROUGHPUT,
                                   .margin = -1,
                                   .types = type,
                                   .type_count = 1,
                                   .jobs = each->jobs,
                                   .job_count = JOBS};
    bench_require(gp_workload_finish(bench_ctx, &each->workload) &&
                  (each->model = gp_model_new(bench_ctx, &each->workload)));
    draw_loads(each, services, random);
    for (int j = 0; j < each->loaded && services; j++) {
        each->jobs[j].rate = gp_mean(each->loads[j], PHASES);
        each->jobs[j].p99_ms = 30 + 70 * erand48(random);
    }
}

typedef struct {
    double of_oracle, worst_of_oracle, over_static, most_over_static, over_even;
    int possible, missed;
} totals;

static void compare(scene *each, int seed, totals *sum)
{
    sizes even = {0};
    for (int j = 0; j < JOBS; j++)
        even.of[j] = each->sms / JOBS;
    result live = play(each, even, WHOLE_TRACE, true), split = play(each, even, WHOLE_TRACE, false);
    result fixed = climb(each, even, WHOLE_TRACE, QOS_FIRST), oracle = {0};
    for (int p = 0; p < PHASES; p++) {
        result near = climb(each, live.last[p], p, QOS_FIRST),
               far = climb(each, even, p, QOS_FIRST);
        const result *best = score(&near, QOS_FIRST) > score(&far, QOS_FIRST) ? &near : &far;
        oracle.value += best->value / PHASES;
        oracle.batch_value += best->batch_value / PHASES;
        sum->possible += best->missed[0] ? 0 : live.windows[p];
        sum->missed += best->missed[0] ? 0 : live.missed[p];
    }
    printf("%4d %-9s %7.3f %7.3f %7.3f %7.3f   %5.1f%% %5.1f%% %5.1f%% %6d %7.3f %7.3f\n", seed,
           each->loaded < JOBS ? "services" : "queues", live.value, oracle.value, fixed.value,
           split.value, 100 * missed_part(&live), 100 * missed_part(&fixed),
           100 * missed_part(&split), live.repartitions, live.batch_value, oracle.batch_value);
    fflush(stdout);
    sum->of_oracle += live.value / oracle.value;
    sum->worst_of_oracle = fmin(sum->worst_of_oracle, live.value / oracle.value);
    sum->over_static += live.value / fixed.value;
    sum->most_over_static = fmax(sum->most_over_static, live.value / fixed.value);
    sum->over_even += live.value / split.value;
}

int main(int argc, char **argv)
{
    int cases = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 18;
    int first = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 1;
    gp_gpu_type type = {.count = 1, .device = gp_device_load(bench_ctx, NULL, "h100-sxm", NULL)};
    bench_require(type.device);
    bench_profiles profiles = bench_suite_profiles(type.device, (gp_idset){0}, 0);
    totals sum = {.worst_of_oracle = INFINITY};
    puts("Simulated on h100-sxm: sum of shares, then windows missed, then the batch jobs' shares\n"
         "seed kind        adapt  oracle  static    even    adapt static   even  moves   adapt  "
         "oracle");
    for (int seed = first; seed < first + cases; seed++) {
        scene each;
        set_scene(&each, &type, profiles, seed);
        compare(&each, seed, &sum);
    }
    printf(
        "Gain over the best static plan: %.0f%% on average and %.0f%% at most; over an even split: "
        "%.0f%%.\nSedighi et al. measured up to 134%% over static spatial sharing, on a GPU.\n",
        100 * (sum.over_static / cases - 1), 100 * (sum.most_over_static - 1),
        100 * (sum.over_even / cases - 1));
    bench_at_least("throughput against the oracle's, mean (%)", 100 * sum.of_oracle / cases, 95);
    bench_at_least("throughput against the oracle's, worst (%)", 100 * sum.worst_of_oracle, 95);
    if (sum.possible)
        bench_at_least("QoS met, of the windows where the oracle meets it (%)",
                       100 - 100.0 * sum.missed / sum.possible, 99);
    return bench_finish();
}
