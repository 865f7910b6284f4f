/* What pinning costs: in throughput, on long and on short blocks; in the time of one launch; and in
 * moving an SM on a full card.
 * Usage: pinning [cuda|cpu|sim [suite|short-blocks|launch|move|KERNEL]]. By default it measures
 * all. The targets are for a GPU, and are held only there. */
#include "bench/support/card.h"
#include "bench/support/harness.h"
#include "kernels/images.h"
#include "kernels/probe/probes.h"
#include "kernels/suite/suite.h"
#include "kernels/ticket.h"
#include "models/core/number.h"
#include "src/executor/selftest/trial.h"
#include "src/runtime/source.h"

#include <stdio.h>
#include <string.h>

enum { REPEATS = 3, LAUNCHES = 101, MOVES = 21, LARGEST_MIB = 512 };
/* A grid of 128 waves, over three arrays of 4 MiB that fit in L2. */
enum { SHORT_BLOCKS_PER_SM = 1024, SHORT_FLOATS = 1 << 20 };
#define BRIEF_SECONDS 100e-6

static gp_backend *backend;

static void hold(const char *what, double figure, double target)
{
    if (strcmp(backend->name, "cuda") == 0)
        bench_at_most(what, figure, target);
    else
        printf("       %s: %.4g\n", what, figure);
}

static double block_seconds(const gp_job_facts *facts, int sms, double items_per_second)
{
    return sms * facts->blocks_per_sm /
           (items_per_second * facts->shape.blocks * facts->shape.steps);
}

static double throughput_cost_percent(const gp_kernel *kernel)
{
    gp_trial trial = {.ctx = bench_ctx, .backend = backend, .kernel = kernel};
    double plain[REPEATS], pinned[REPEATS];
    gp_job_facts facts;
    for (int i = 0; i < REPEATS; i++)
        bench_require(gp_trial_kernel(&trial, GP_SHARE_STREAMS, &plain[i], &facts) &&
                      gp_trial_kernel(&trial, GP_SHARE_PINNED, &pinned[i], &facts));
    double plain_rate = gp_median(plain, REPEATS), pinned_rate = gp_median(pinned, REPEATS);
    double cost = 100 * (plain_rate / pinned_rate - 1);
    printf("%-10s %10.4g items/s plain %10.4g pinned %+6.1f%%; %d blocks an SM, of %.3g us\n",
           kernel->name, plain_rate, pinned_rate, cost, facts.blocks_per_sm,
           1e6 * block_seconds(&facts, backend->device->sm_count, plain_rate));
    return cost;
}

/* These go through the rewriter, as a user's kernels do. */
static void time_short_blocks(void)
{
    static const char *const names[] = {"saxpy", "gather", "reduction", "matmul"};
    const char *text = gp_device_image("short_blocks.ptx");
    gp_pin_request request = {"short_blocks.ptx", text, strlen(text), .protocol = gp_claim_ptx()};
    double worst = -INFINITY;
    for (int i = 0; i < GP_LENGTH(names); i++) {
        const char *launch =
            gp_format(bench_ctx, "%s<<<%d, 256>>>(float[%d], float[%d], float[%d], %d)", names[i],
                      SHORT_BLOCKS_PER_SM * backend->device->sm_count, SHORT_FLOATS, SHORT_FLOATS,
                      SHORT_FLOATS, SHORT_FLOATS - 1);
        const gp_kernel *kernel = launch ? gp_ptx_kernel(bench_ctx, &request, launch) : NULL;
        bench_require(kernel);
        worst = fmax(worst, throughput_cost_percent(kernel));
    }
    hold("worst cost of pinning blocks of a few microseconds, %", worst, 10);
}

/* The job has the same number of SMs either way, and a busy neighbour has the rest. */
static double launch_seconds(gp_sharing sharing, int mib)
{
    GP_SCRATCH(ctx, bench_ctx->error);
    const gp_device *device = backend->device;
    int step = gp_max(device->green_min_sms, 1),
        own = gp_max(device->sm_count / 4 / step, 1) * step;
    int end = sharing == GP_SHARE_GREEN && device->green_sms ? device->green_sms : device->sm_count;
    gp_trial trial = {.ctx = &ctx, .backend = backend};
    const gp_launch_spec jobs[] = {{.kernel = &gp_stream_probe, .size = mib, .on_demand = true},
                                   {.kernel = &gp_nbody_kernel}};
    double seconds[LAUNCHES];
    bench_require(
        gp_trial_open(&trial,
                      (gp_session_spec){.sharing = sharing, .jobs = jobs, .job_count = 2}) &&
        gp_trial_give(&trial, 0, 0, own, 1, (gp_share){0}) &&
        gp_trial_give(&trial, 1, own, end, 1, (gp_share){0}) &&
        trial.session->start(&ctx, trial.session));
    for (int i = 0; i < LAUNCHES; i++)
        bench_require(gp_trial_launch(&trial, 1, &seconds[i]));
    bench_require(gp_trial_finish(&trial));
    return gp_median(seconds, LAUNCHES);
}

static void time_brief_launch(void)
{
    int mib = 1;
    double plain;
    while ((plain = launch_seconds(GP_SHARE_GREEN, mib)) < 0.7 * BRIEF_SECONDS && mib < LARGEST_MIB)
        mib *= 2;
    printf("A copy of %d MiB takes %.0f us in a green context.\n", mib, 1e6 * plain);
    hold("extra time for a pinned launch beside a busy neighbour, us",
         1e6 * (launch_seconds(GP_SHARE_PINNED, mib) - plain), 20);
}

/* Two jobs hand one SM back and forth, while a third fills all the others. A move has ended when
 * the taker has finished a block. */
static void time_moves(void)
{
    GP_SCRATCH(ctx, bench_ctx->error);
    gp_trial trial = {.ctx = &ctx, .backend = backend};
    double seconds[MOVES], rate;
    bench_require(gp_trial_open(&trial, (gp_session_spec){.job_count = 3}));
    gp_session *session = trial.session;
    bench_require(gp_trial_give(&trial, 0, 0, 1, 1, (gp_share){0}) &&
                  gp_trial_give(&trial, 2, 1, backend->device->sm_count, 1, (gp_share){0}) &&
                  session->start(&ctx, session) && gp_trial_rates(&trial, 0.05, 1, &rate));
    for (int move = 0; move < MOVES; move++) {
        int giver = move % 2, taker = !giver;
        gp_progress before[3] = {0}, after[3] = {0};
        double began, now;
        bench_require(session->progress(&ctx, session, before, &began) &&
                      gp_trial_give(&trial, giver, 0, 0, 1, (gp_share){0}) &&
                      gp_trial_give(&trial, taker, 0, 1, 1, (gp_share){0}));
        do
            bench_require(session->wait(&ctx, session, backend->now(backend) + 1e-6) &&
                          session->progress(&ctx, session, after, &now));
        while (after[taker].items <= before[taker].items);
        seconds[move] = now - began;
        bench_require(session->wait(&ctx, session, now + 0.005));
    }
    bench_require(gp_trial_finish(&trial));
    double block = block_seconds(session->facts, 1, rate);
    double ticket = block * gp_ticket_blocks(1, 1e9 * block, UINT32_MAX, 1);
    printf("A block takes %.1f us, and a ticket %.1f us.\n", 1e6 * block, 1e6 * ticket);
    hold("moving an SM on a full card, beyond a ticket and the taker's first block, us",
         1e6 * (gp_median(seconds, MOVES) - ticket - block), 100);
}

/* All of it, unless `only` names one kernel. */
static void time_suite(const gp_kernel *only)
{
    double sum = 0, worst = -INFINITY;
    int count = 0;
    for (const gp_kernel *const *kernel = gp_suite; *kernel; kernel++) {
        if (only && only != *kernel)
            continue;
        double cost = throughput_cost_percent(*kernel);
        sum += cost;
        worst = fmax(worst, cost);
        count++;
    }
    hold("mean cost of pinning on all SMs, %", sum / count, 2);
    hold("worst cost of pinning on all SMs, %", worst, 5);
}

int main(int argc, char **argv)
{
    const char *part = argc > 2 ? argv[2] : NULL;
    bool suite = !part || gp_same_text(part, "suite");
    bool short_blocks = !part || gp_same_text(part, "short-blocks");
    bool launch = !part || gp_same_text(part, "launch"), move = !part || gp_same_text(part, "move");
    const gp_kernel *kernel = NULL;
    if (!suite && !short_blocks && !launch && !move) {
        kernel = gp_suite_find(bench_ctx, part);
        bench_require(kernel);
    }
    backend = bench_open(bench_choose(argc > 1 ? argv[1] : "cuda"));
    printf("Back end %s, on %s with %d SMs\n", backend->name, backend->device->name,
           backend->device->sm_count);
    if (suite || kernel)
        time_suite(kernel);
    if (short_blocks && strcmp(backend->name, "cuda") == 0)
        time_short_blocks();
    if (launch && backend->device->sm_count > 1)
        time_brief_launch();
    if (move && backend->device->sm_count > 1)
        time_moves();
    return bench_finish();
}
