/* What a plan loses when it is made from quick profiles. Each plan is valued on the full curves,
 * against the plan that was made from those. Also what such a profile costs, and how exact it is.
 * Usage: quick_profile [MIXES] */
#include "bench/support/harness.h"
#include "bench/support/mixes.h"
#include "kernels/suite/suite.h"
#include "models/core/number.h"
#include "models/evaluate/evaluate.h"
#include "src/format/catalogue.h"
#include "src/format/load.h"
#include "src/profiler/profiler.h"
#include "tests/sim/as_card.h"

#include <stdio.h>
#include <stdlib.h>

#define MOST_LOSS_PERCENT 1.0
#define MOST_DEVICE_SECONDS 5.0

/* Reads its points from a full sweep. */
typedef struct {
    gp_meter meter;
    const gp_profile *full;
} replay;

static bool look_up(gp_ctx *ctx, gp_meter *meter, gp_point *point)
{
    const gp_profile *full = ((replay *)meter)->full;
    for (int i = 0; i < full->point_count; i++)
        if (full->points[i].size[full->unit] == point->size[full->unit]) {
            *point = full->points[i];
            return true;
        }
    return gp_fail(ctx, GP_BAD_INPUT, "the full sweep lacks a size");
}

static gp_idset evenly(const gp_profile *full, int count)
{
    gp_idset sizes = {GP_NEW(bench_ctx, int, count), count};
    bench_require(sizes.ids);
    for (int i = 0; i < count; i++)
        sizes.ids[i] = full->points[i * (full->point_count - 1) / (count - 1)].size[full->unit];
    return sizes;
}

static bench_profiles replayed(bench_profiles full, gp_sweep sweep)
{
    bench_profiles thin = {GP_NEW(bench_ctx, const gp_profile *, full.count), full.count};
    bench_require(thin.items);
    for (int p = 0; p < full.count; p++) {
        gp_profile *profile = gp_copy(bench_ctx, full.items[p], 1, sizeof *profile);
        bench_require(profile);
        profile->points = NULL;
        profile->point_count = 0;
        replay meter = {{.measure = look_up}, full.items[p]};
        bench_require(gp_sweep_run(bench_ctx, &sweep, &meter.meter, profile));
        thin.items[p] = profile;
    }
    return thin;
}

/* `thin` are the quick profiles and the evenly spaced ones. Prints a row, and gives the quick
 * profiles' mean loss in percent. */
static double compare(const gp_device *device, bench_profiles full, const bench_profiles *thin,
                      int most_jobs, int mixes)
{
    double mean[2] = {0}, worst[2] = {0};
    for (int seed = 1; seed <= mixes; seed++) {
        GP_SCRATCH(scratch, bench_ctx->error);
        const gp_model *truth = bench_mix(&scratch, device, full, most_jobs, seed);
        double best = bench_plan(&scratch, truth)->value;
        for (int way = 0; way < 2; way++) {
            gp_plan *plan =
                bench_plan(&scratch, bench_mix(&scratch, device, thin[way], most_jobs, seed));
            bench_require(gp_evaluate_plan(&scratch, truth, plan));
            double loss = 100 * (1 - plan->value / best);
            mean[way] += loss / mixes;
            worst[way] = fmax(worst[way], loss);
        }
    }
    bool simulated = full.items[0]->provenance.origin == GP_ORIGIN_SIMULATED;
    printf("%-14s %-10s %3d of %3d   %6.2f%% %6.2f%%   %6.2f%% %6.2f%%\n", device->name,
           simulated ? "simulated" : "measured", thin->items[0]->point_count,
           full.items[0]->point_count, mean[0], worst[0], mean[1], worst[1]);
    return mean[0];
}

static const gp_device *catalogued(const char *name)
{
    const gp_device *device = gp_device_load(bench_ctx, NULL, name, NULL);
    bench_require(device);
    return device;
}

static double on_sim(const char *name, int mixes)
{
    const gp_device *device = catalogued(name);
    bench_profiles full = bench_suite_profiles(device, (gp_idset){0}, 0);
    bench_profiles thin[] = {
        bench_suite_profiles(device, (gp_idset){0}, GP_QUICK_SIZES),
        bench_suite_profiles(device, evenly(full.items[0], GP_QUICK_SIZES), 0)};
    return compare(device, full, thin, 6, mixes);
}

/* Four networks on a V100, from iGniter (icloud-ecnu/igniter). They have only seven sizes, so a
 * quick profile takes them all; a tighter limit shows what thinning such a curve costs. */
static void on_measured_curves(int sizes, int mixes)
{
    static const char *const models[] = {"alexnet", "resnet50", "vgg19", "ssd"};
    const gp_profile *items[GP_LENGTH(models)];
    for (int m = 0; m < GP_LENGTH(models); m++) {
        gp_profile_source source = {
            .path = bench_data("data/v100-corun/solo.csv"), .model = models[m], .where = "batch=1"};
        bench_require((items[m] = gp_profile_load(bench_ctx, &source)));
    }
    bench_profiles full = {items, GP_LENGTH(items)};
    bench_profiles thin[] = {
        replayed(full,
                 (gp_sweep){.sizes = evenly(*items, items[0]->point_count), .most_sizes = sizes}),
        replayed(full, (gp_sweep){.sizes = evenly(*items, sizes)})};
    compare(catalogued("v100-sxm2"), full, thin, 4, mixes);
}

/* Profiles each kernel as on a card, where only whole blocks are counted, and holds the points
 * against the simulator's exact times. */
static void time_as_on_a_card(const gp_device *device)
{
    double longest = 0;
    bench_profiles exact = bench_suite_profiles(device, (gp_idset){0}, 0);
    printf("Quick profile of %s, simulated   device s   error: mean, worst\n", device->name);
    for (int k = 0; k < exact.count; k++) {
        const char *name = gp_suite[k]->name;
        gp_profile_options options = {.name = name,
                                      .program.kernel = name,
                                      .sweep.most_sizes = GP_QUICK_SIZES,
                                      .tolerance = GP_DEFAULT_TOLERANCE};
        gp_backend *card = open_sim_as_card(bench_ctx, device);
        const gp_profile *quick = card ? gp_profile_kernel(bench_ctx, card, &options) : NULL;
        bench_require(quick);
        double mean = 0, worst = 0;
        for (int i = 0; i < quick->point_count; i++) {
            const gp_point *point = &quick->points[i];
            const gp_point *truth = &exact.items[k]->points[(int)point->size[GP_UNIT_SMS] - 1];
            double error = 100 * fabs(point->throughput / truth->throughput - 1);
            mean += error / quick->point_count;
            worst = fmax(worst, error);
        }
        printf("%-38s %8.2f   %10.3f%% %6.3f%%\n", name, card->now(card), mean, worst);
        longest = fmax(longest, card->now(card));
    }
    bench_at_most("longest quick profile, simulated (s)", longest, MOST_DEVICE_SECONDS);
}

int main(int argc, char **argv)
{
    int mixes = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 30;
    time_as_on_a_card(catalogued("h100-sxm"));
    printf("Plan value lost, %3d mixes      sizes   quick: mean, worst  even: mean, worst\n",
           mixes);
    double loss = on_sim("h100-sxm", mixes);
    on_sim("a100-sxm-80gb", mixes);
    on_sim("b200", mixes);
    on_sim("l4", mixes);
    bench_at_most("mean loss with 12 of 132 sizes, simulated (%)", loss, MOST_LOSS_PERCENT);
    on_measured_curves(5, mixes);
    return bench_finish();
}
