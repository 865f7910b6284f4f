/* A live split against the best fixed split, found by sweeping, and three simpler strategies.
 * Usage: split [sim|cpu|cuda [SIZE]] */
#include "bench/support/harness.h"
#include "kernels/suite/suite.h"
#include "models/core/number.h"
#include "src/executor/split/live.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TARGETS = 4, REAL_REPEATS = 3, REAL_PAIRS = 9 };

typedef struct {
    const char *kernel;
    int size;
    const char *targets[MOST_TARGETS];
} scenario;

typedef struct {
    double seconds;
    int synchronisations;
} result;

typedef struct {
    const gp_live_split *live;
    int count, blocks, repeats;
} trial;

static int fixed_share(const gp_chunking *job, int worker, double now, const void *shares)
{
    (void)now;
    return job->workers[worker].chunks ? 0 : ((const int *)shares)[worker];
}

static int fixed_chunk(const gp_chunking *job, int worker, double now, const void *blocks)
{
    (void)job, (void)worker, (void)now;
    return *(const int *)blocks;
}

/* `rates` takes each device's blocks a second, and may be NULL. */
static result run(const trial *t, int blocks, gp_chunk_policy *policy, const void *settings,
                  double *rates)
{
    GP_SCRATCH(ctx, bench_ctx->error);
    double seconds[REAL_REPEATS];
    const gp_split *split;
    int repeat = 0;
    do {
        bench_require((split = gp_live_split_run(&ctx, t->live, blocks, policy, settings)));
        seconds[repeat] = split->makespan;
    } while (++repeat < t->repeats);
    for (int i = 0; rates && i < t->count; i++)
        rates[i] = split->devices[i].compute_rate;
    return (result){gp_median(seconds, t->repeats), split->synchronisations};
}

static result in_proportion(const trial *t, int blocks, const double *weights, int *shares,
                            double *rates)
{
    double total = 0, so_far = 0;
    for (int i = 0; i < t->count; i++)
        total += weights[i];
    for (int i = 0, given = 0; i < t->count; given += shares[i++])
        shares[i] = (int)round(blocks * (so_far += weights[i]) / total) - given;
    return run(t, blocks, fixed_share, shares, rates);
}

/* By SMs times clock. */
static result by_specification(const trial *t, int *shares, double *rates)
{
    double weights[MOST_TARGETS];
    for (int i = 0; i < t->count; i++) {
        const gp_split_target *target = &t->live->targets.items[i];
        weights[i] = target->sms.count * gp_device_mean_mhz(target->backend->device);
    }
    return in_proportion(t, t->blocks, weights, shares, rates);
}

/* An equal sample on each device, then the rest by their speeds, at the best size of sample. */
static result by_quick_profile(const trial *t)
{
    result best = {INFINITY, 0};
    for (int part = 4; part <= 256 && t->blocks / part >= t->count; part *= 2) {
        double rates[MOST_TARGETS];
        int shares[MOST_TARGETS], sampled = t->blocks / part;
        result sample = in_proportion(t, sampled, (double[]){1, 1, 1, 1}, shares, rates);
        result rest = in_proportion(t, t->blocks - sampled, rates, shares, NULL);
        if (sample.seconds + rest.seconds < best.seconds)
            best = (result){sample.seconds + rest.seconds,
                            sample.synchronisations + rest.synchronisations};
    }
    return best;
}

/* From a common queue, at the best size of chunk. */
static result by_fixed_chunks(const trial *t)
{
    result best = {INFINITY, 0};
    for (int part = 4; part <= 256 && part <= t->blocks; part += part / 2) {
        result tried = run(t, t->blocks, fixed_chunk, &(int){t->blocks / part}, NULL);
        best = tried.seconds < best.seconds ? tried : best;
    }
    return best;
}

/* Starts from measured speeds, then sweeps blocks between each pair of devices in ever finer steps.
 */
static void sweep(const trial *t, const double *rates, int *shares)
{
    int reach = t->repeats > 1 ? 1 : 8;
    result best = in_proportion(t, t->blocks, rates, shares, NULL);
    for (int step = gp_max(1, t->blocks / 32); step; step /= 2) {
        for (int pair = 0; pair < t->count * t->count; pair++) {
            int from = pair / t->count, to = pair % t->count, kept = 0;
            for (int moved = step; from != to && moved <= gp_min(reach * step, shares[from]);
                 moved += step) {
                int tried[MOST_TARGETS];
                memcpy(tried, shares, sizeof tried);
                tried[from] -= moved;
                tried[to] += moved;
                result found = run(t, t->blocks, fixed_share, tried, NULL);
                kept = found.seconds < best.seconds ? moved : kept;
                best = found.seconds < best.seconds ? found : best;
            }
            shares[from] -= kept;
            shares[to] += kept;
        }
    }
}

/* The least of many noisy timings flatters, so the best split is timed again, by turns with ours.
 */
static double race(trial t, const int *shares, result *adaptive)
{
    double fixed[REAL_PAIRS], own[REAL_PAIRS];
    int pairs = t.repeats > 1 ? REAL_PAIRS : 1;
    t.repeats = 1;
    for (int i = 0; i < pairs; i++) {
        fixed[i] = run(&t, 0, fixed_share, shares, NULL).seconds;
        *adaptive = run(&t, 0, gp_adaptive_chunk, NULL, NULL);
        own[i] = adaptive->seconds;
    }
    adaptive->seconds = gp_median(own, pairs);
    return gp_median(fixed, pairs);
}

/* The fraction by which the live split ends after the best fixed one. */
static double compare(gp_ctx *ctx, const char *name, int size, gp_split_targets targets,
                      int repeats)
{
    const gp_kernel *kernel = gp_suite_find(ctx, name);
    const gp_live_split *live = kernel ? gp_live_split_open(ctx, targets, kernel, size) : NULL;
    bench_require(live);
    trial t = {live, targets.count, (int)live->shape.blocks, repeats};
    double rates[MOST_TARGETS];
    result results[] = {{0},
                        by_specification(&t, (int[MOST_TARGETS]){0}, rates),
                        by_quick_profile(&t),
                        by_fixed_chunks(&t)};
    int shares[MOST_TARGETS] = {0};
    sweep(&t, rates, shares);
    double best = race(t, shares, &results[0]);
    printf("%-8s %7d %8.2f", name, t.blocks, 1e3 * best);
    for (int i = 0; i < GP_LENGTH(results); i++)
        printf(" %+7.1f%% %4d", 100 * (results[i].seconds / best - 1), results[i].synchronisations);
    for (int i = 0; i < targets.count; i++)
        printf(" %s", targets.items[i].name);
    putchar('\n');
    return results[0].seconds / best - 1;
}

static void simulated(void)
{
    static const scenario scenarios[] = {
        {"sgemm", 16384, {"sim:h100-sxm", "sim:t4"}},
        {"sgemm", 8192, {"sim:a100-sxm-80gb", "sim:l4", "sim:v100-sxm2"}},
        {"sgemm", 16384, {"sim:h100-sxm", "sim:t4@0-1"}},
        {"stream", 0, {"sim:h100-sxm", "sim:l4"}},
        {"stream", 0, {"sim:a100-sxm-40gb", "sim:t4", "sim:l4", "sim:v100-sxm2"}},
        {"spmv", 0, {"sim:h100-sxm@0-15", "sim:h100-sxm@16-131"}},
        {"nbody", 0, {"sim:h100-sxm", "sim:v100-sxm2"}},
        {"nbody", 1 << 20, {"sim:h100-sxm", "sim:v100-sxm2"}},
        {"stream", 4096, {"sim:h100-sxm", "sim:a100-sxm-80gb", "sim:t4"}},
        {"fft", 1 << 19, {"sim:a100-sxm-40gb", "sim:l4@0-9", "sim:l4@10-57"}},
        {"stencil", 0, {"sim:l4", "sim:a100-sxm-80gb@0-41"}},
        /* The policy's constants were chosen on those above, and not on these. */
        {"hgemm", 32768, {"sim:h100-sxm", "sim:a100-sxm-40gb", "sim:l4"}},
        {"coulomb", 0, {"sim:v100-sxm2", "sim:t4"}},
        {"spmv", 1 << 24, {"sim:a100-sxm-80gb@0-26", "sim:v100-sxm2", "sim:t4"}},
        {"stencil", 1024, {"sim:h100-sxm", "sim:l4", "sim:l4"}},
        {"sgemm", 12288, {"sim:l4@0-7", "sim:l4@8-57", "sim:v100-sxm2"}}};
    double sum = 0, worst = 0;
    for (const scenario *s = scenarios; s < scenarios + GP_LENGTH(scenarios); s++) {
        GP_SCRATCH(ctx, bench_ctx->error);
        gp_texts texts = {(const char **)s->targets, 0};
        while (texts.count < MOST_TARGETS && s->targets[texts.count])
            texts.count++;
        gp_split_targets targets;
        bench_require(gp_split_targets_open(&ctx, texts, &targets));
        double excess = compare(&ctx, s->kernel, s->size, targets, 1);
        sum += excess;
        worst = fmax(worst, excess);
    }
    bench_at_most("simulated: % over the best fixed split, mean", 100 * sum / GP_LENGTH(scenarios),
                  3);
    bench_at_most("simulated: % over the best fixed split, worst", 100 * worst, 3);
}

static void measure(const char *what, const char *kernel, int size, gp_split_targets targets)
{
    GP_SCRATCH(ctx, bench_ctx->error);
    const char *label = gp_format(&ctx, "measured on %s: %% over the best fixed split", what);
    bench_require(label);
    bench_at_most(label, 100 * compare(&ctx, kernel, size, targets, REAL_REPEATS), 3);
}

static void on_cores(int size)
{
    gp_backend *cpu = gp_cpu_open(bench_ctx);
    gp_split_targets targets;
    bench_require(cpu && gp_split_targets_of(bench_ctx, cpu, &targets));
    measure("cpu", "fft", size ? size : 8192, targets);
}

/* False if there is no GPU. The baselines give cores far too much, so they get a smaller job. */
static bool on_a_gpu(int size)
{
    gp_backend *cuda = gp_cuda_open(bench_ctx, 0);
    gp_split_targets targets;
    if (!cuda)
        return false;
    bench_require(gp_split_targets_of(bench_ctx, cuda, &targets));
    measure("two partitions of a GPU", "sgemm", size ? size : 8192, targets);
    bench_require(
        gp_split_targets_open(bench_ctx, (gp_texts){(const char *[]){"cuda", "cpu"}, 2}, &targets));
    measure("a GPU and cores", "sgemm", size ? size : 2048, targets);
    return true;
}

int main(int argc, char **argv)
{
    const char *where = argc > 1 ? argv[1] : "";
    int size = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    puts("Time over the best fixed split, then the number of synchronisations.\n"
         "kernel    blocks  best ms       gpuplan        static quick-profile   fixed-chunk");
    if (!*where || strcmp(where, "sim") == 0)
        simulated();
    if (!*where || strcmp(where, "cpu") == 0)
        on_cores(size);
    if (strcmp(where, "cuda") == 0 && !on_a_gpu(size)) {
        printf("SKIP: %s\n", bench_ctx->error->message);
        return 77;
    }
    return bench_finish();
}
