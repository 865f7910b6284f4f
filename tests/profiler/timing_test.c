/* How throughput is timed where only whole blocks are counted. */
#include "kernels/suite/suite.h"
#include "src/backend/open.h"
#include "src/backend/sim/sim.h"
#include "src/executor/kernels.h"
#include "src/format/catalogue.h"
#include "src/profiler/profiler.h"
#include "tests/sim/as_card.h"
#include "tests/support/support.h"

static const gp_device *h100(void)
{
    const gp_device *device = gp_device_load(test_ctx, NULL, "h100-sxm", NULL);
    assert_ok(device);
    return device;
}

static const gp_profile *profile_on(gp_backend *backend, const char *kernel, gp_sweep sweep)
{
    gp_profile_options options = {.name = kernel,
                                  .program.kernel = kernel,
                                  .sweep = sweep,
                                  .tolerance = GP_DEFAULT_TOLERANCE};
    const gp_profile *profile = gp_profile_kernel(test_ctx, backend, &options);
    assert_ok(profile);
    return profile;
}

static const gp_sweep quick = {.most_sizes = GP_QUICK_SIZES};

TEST_LOOP(a_quick_profile_of_long_passes_is_exact_and_short, 2)
{
    const char *kernel = _i ? "chase" : "nbody";
    gp_backend *card = open_sim_as_card(test_ctx, h100());
    const gp_profile *measured = profile_on(card, kernel, quick);
    const gp_profile *truth = profile_on(gp_sim_open(test_ctx, h100()), kernel, (gp_sweep){0});
    for (int i = 0; i < measured->point_count; i++) {
        const gp_point *point = &measured->points[i];
        assert_near(point->throughput, truth->points[(int)point->size[GP_UNIT_SMS] - 1].throughput,
                    0.005);
    }
    ck_assert_int_gt(measured->residency_count, 0);
    /* Simulated seconds. */
    ck_assert_double_lt(card->now(card), 5);
}
END_TEST

TEST(only_a_quick_profile_settles_for_one_long_pass)
{
    const gp_profile *hurried = profile_on(open_sim_as_card(test_ctx, h100()), "nbody", quick);
    ck_assert_int_eq(hurried->points[0].samples, 1);
    ck_assert_double_ge(hurried->points[0].spread, hurried->points[11].spread);
    const gp_profile *full = profile_on(open_sim_as_card(test_ctx, h100()), "nbody", (gp_sweep){0});
    ck_assert_int_eq(full->points[0].samples, 3);
}
END_TEST

static gp_kernel_job nbody_on(const gp_backend *backend, int sms)
{
    gp_kernel_job job = {.launch = {.name = "a", .kernel = gp_suite_find(test_ctx, "nbody")}};
    assert_ok(gp_sm_range(test_ctx, backend->device, 0, sms, &job.share.sms));
    return job;
}

static double throughput_over(gp_backend *backend, int sms, double seconds)
{
    gp_kernel_job job = nbody_on(backend, sms);
    gp_service_progress reading;
    assert_ok(gp_kernels_measure(test_ctx, backend, GP_SHARE_PINNED, &job, 1, seconds, &reading));
    return reading.throughput;
}

/* A pass on 3 SMs is longer than the window. */
TEST_LOOP(a_window_times_whole_passes, 3)
{
    int sms = (int[]){3, 40, 132}[_i];
    assert_near(throughput_over(open_sim_as_card(test_ctx, h100()), sms, 0.05),
                throughput_over(gp_sim_open(test_ctx, h100()), sms, 10), 0.005);
}
END_TEST

TEST(a_stall_at_the_end_of_a_window_counts)
{
    gp_backend *card = open_sim_as_card(test_ctx, h100());
    gp_kernel_job job = nbody_on(card, 132);
    double unhindered = throughput_over(card, 132, 1);
    gp_kernels *kernels = gp_kernels_open(test_ctx, card, (gp_session_spec){0}, &job, 1);
    gp_service_progress reading;
    assert_ok(kernels && gp_kernels_start(test_ctx, kernels, 0) &&
              gp_kernels_advance(test_ctx, kernels, 1) &&
              kernels->session->assign(test_ctx, kernels->session, 0, &(gp_share){0}) &&
              gp_kernels_advance(test_ctx, kernels, 1) &&
              gp_kernels_read(test_ctx, kernels, &reading, NULL));
    assert_near(reading.throughput, unhindered / 2, 0.01);
}
END_TEST

static gp_session *(*open_plain)(gp_ctx *ctx, gp_backend *backend, const gp_session_spec *spec);
static bool (*stop_plain)(gp_ctx *ctx, gp_session *session, gp_proof *jobs);

static bool stop_crowded(gp_ctx *ctx, gp_session *session, gp_proof *jobs)
{
    bool stopped = stop_plain(ctx, session, jobs);
    jobs->unfilled_slots = 7;
    return stopped;
}

static gp_session *open_crowded(gp_ctx *ctx, gp_backend *backend, const gp_session_spec *spec)
{
    gp_session *session = open_plain(ctx, backend, spec);
    stop_plain = session->stop;
    session->stop = stop_crowded;
    return session;
}

static void write_remark(const char *text)
{
    write_text("remark", "%s", text);
}

TEST(a_profile_reports_block_slots_that_stayed_unfilled)
{
    gp_backend *card = open_sim_as_card(test_ctx, h100());
    gp_sweep sweep = {.most_sizes = 2, .remark = write_remark};
    ck_assert_ptr_null(strstr(profile_on(card, "stream", sweep)->provenance.method, "unfilled"));
    open_plain = card->open;
    card->open = open_crowded;
    assert_contains(profile_on(card, "stream", sweep)->provenance.method, "7 block slots");
    assert_contains(read_text("remark"), "7 block slots stayed unfilled");
}
END_TEST

/* The plan puts 32 blocks on an SM, and is then run where only 24 fit. */
TEST(a_run_reports_block_slots_that_stayed_unfilled)
{
    shell_expect(0, "for k in nbody chase; do gpuplan profile --backend sim --device h100-sxm "
                    "--kernel $k --quick -o $k.xml; done");
    write_text("w.xml", "<workload version='1' share-sms='true'><gpu device='h100-sxm'/>"
                        "<job name='a' profile='nbody.xml'/><job name='b' profile='chase.xml'/>"
                        "</workload>");
    shell_expect(0, "gpuplan plan w.xml -o p.xml && gpuplan probe --backend sim --device h100-sxm "
                    "-o d.xml && sed -i 's/blocks-per-sm=\"32\"/blocks-per-sm=\"24\"/' d.xml");
    const char *run = "gpuplan run p.xml --backend sim --seconds 0.2 -o r.xml";
    ck_assert_ptr_null(strstr(shell_expect(0, "%s", run), "unfilled"));
    assert_contains(shell("%s --device d.xml", run).out, "of its block slots unfilled");
    assert_contains(read_text("r.xml"), "unfilled-slots=");
}
END_TEST
