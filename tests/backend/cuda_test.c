/* The cuda back end's host code, against the stand-in driver. */
#include "src/backend/machine.h"
#include "tests/backend/sessions.h"

static const gp_launch_spec three_jobs[] = {RELAY("a", 32, ), RELAY("b", 32, ), RELAY("c", 32, )};

static const gp_device *probed(const char *settings)
{
    gp_backend *gpu = open_stand_in(settings, NULL);
    const gp_device *device = gpu->probe(test_ctx, gpu);
    assert_ok(device);
    return device;
}

TEST(the_probe_finds_ids_clocks_and_gpcs)
{
    const gp_device *device = probed("sms=24 gpc=8");
    ck_assert_str_eq(device->name, "stand-in-gpu");
    ck_assert_str_eq(device->provenance.driver, "stand-in, CUDA 13.0");
    ck_assert_str_eq(device->pci_ids, "0xFFFF10DE");
    ck_assert_int_eq(device->sm_count, 24);
    ck_assert_int_eq(device->clocking, GP_CLOCK_PER_GPC);
    /* The last TPC joins no large cluster, and is placed by its clock. */
    for (int i = 0; i < 24; i++) {
        ck_assert_int_eq(device->sms[i].tpc, i / 2);
        ck_assert_int_eq(device->sms[i].gpc, i / 2 % 3);
        ck_assert_double_eq(device->sms[i].fmax_mhz, 1500 + 3 * (i / 2 % 3));
    }
    ck_assert_int_eq(device->limits.shared_bytes_per_sm, 102400);
    ck_assert_int_eq(device->step_count, 3);
    ck_assert_double_eq(device->tdp_w, 300);
    ck_assert_double_eq(device->process_mib, 200);
}
END_TEST

TEST(a_gpu_without_clusters_or_nvml_is_still_probed)
{
    const gp_device *device = probed("major=8 nvml=0");
    ck_assert_int_eq(device->clocking, GP_CLOCK_GLOBAL);
    ck_assert_int_eq(device->sms[0].gpc, -1);
    ck_assert_double_eq(device->memory_mib, 8192);
    ck_assert_double_eq(device->tdp_w, 0);
    ck_assert_str_eq(device->uuid, "GPU-00000000-0000-0000-0000-000000000000");
}
END_TEST

TEST(a_mig_instance_is_measured_without_root)
{
    gp_backend *gpu = open_stand_in("sms=16 mig=31 root=0", NULL);
    ck_assert_int_eq(gpu->device->sm_count, 6);
    assert_contains(gpu->device->uuid, "MIG-");
    assert_ok(gpu->probe(test_ctx, gpu));
    ck_assert(isnan(gpu->telemetry(gpu).power_w));
    gp_session *session = open_session(gpu, GP_SHARE_PINNED, three_jobs, 1);
    give(session, 0, "0-5");
    assert_ok(session->start(test_ctx, session));
    advance(session, 0, 1);
    finish(session, 1, NULL);
}
END_TEST

TEST_LOOP(jobs_fill_the_device_and_stay_on_their_own_sms, 6)
{
    const char *const shares[] = {"0,6,12", "3", "9,15,18,21"};
    gp_backend *gpu =
        open_stand_in(gp_format(test_ctx, "id_step=3 seed=%d spare=%d", _i + 1, _i % 2), NULL);
    gp_session *session = open_session(gpu, GP_SHARE_PINNED, three_jobs, 3);
    gp_proof proofs[3];
    for (int job = 0; job < 3; job++)
        give(session, job, shares[job]);
    assert_ok(session->start(test_ctx, session));
    for (int job = 0; job < 3; job++)
        advance(session, job, 2);
    finish(session, 3, proofs);
    for (int job = 0; job < 3; job++) {
        gp_idset own;
        assert_ok(gp_idset_parse(test_ctx, shares[job], &own));
        ck_assert(proofs[job].proven && proofs[job].sms.count > 0);
        for (int i = 0; i < proofs[job].sms.count; i++)
            ck_assert(gp_idset_has(own, proofs[job].sms.ids[i]));
    }
}
END_TEST

TEST(a_job_whose_sm_is_held_fails_and_never_runs_elsewhere)
{
    stand_in_controls *driver;
    gp_session *session = open_session(open_stand_in("", &driver), GP_SHARE_PINNED, three_jobs, 1);
    int launches = driver->kernel_launches;
    driver->held_sm = 5;
    give(session, 0, "5");
    assert_fails(session->start(test_ctx, session), GP_SYSTEM_FAILED,
                 "job \"a\": 3 launches put no block on SM 5");
    ck_assert_int_eq(driver->kernel_launches - launches, 1 + 3);

    gp_progress progress;
    double now;
    assert_ok(session->progress(test_ctx, session, &progress, &now));
    ck_assert_double_eq(progress.items, 0);
}
END_TEST

TEST(block_slots_that_a_neighbour_holds_are_reported_as_unfilled)
{
    gp_session *session = open_session(open_stand_in("", NULL), GP_SHARE_PINNED, three_jobs, 2);
    gp_share share = {.sms = {(int[]){5}, 1}, .blocks_per_sm = 1};
    gp_proof proofs[2];
    assert_ok(session->assign(test_ctx, session, 0, &share));
    give(session, 1, "5");
    assert_ok(session->start(test_ctx, session));
    advance(session, 1, 1);
    finish(session, 2, proofs);
    ck_assert_int_eq(proofs[0].unfilled_slots, 0);
    ck_assert_int_eq(proofs[1].unfilled_slots, 1);
}
END_TEST

TEST(a_crash_is_reported_with_its_job)
{
    stand_in_controls *driver;
    gp_backend *gpu = open_stand_in("", &driver);
    gp_session *session = open_session(gpu, GP_SHARE_STREAMS, three_jobs, 1);
    driver->crash = true;
    assert_fails(session->start(test_ctx, session) && session->wait(test_ctx, session, INFINITY),
                 GP_SYSTEM_FAILED, "job \"a\": cu");
}
END_TEST

TEST(with_no_gpu_the_error_names_the_other_back_ends)
{
    use_stand_in("gpus=0");
    assert_fails(gp_cuda_open(test_ctx, 0), GP_SYSTEM_FAILED,
                 "CUDA_ERROR_NO_DEVICE, 100); --backend cpu and --backend sim need none");
}
END_TEST

TEST_LOOP(one_binary_works_across_driver_versions, 5)
{
    const int versions[] = {11080, 12000, 12040, 12050, 13020};
    use_stand_in(gp_format(test_ctx, "sms=4 driver=%d", versions[_i]));
    const char *command = "gpuplan selftest --small --only pin-one --only green-partitions";
    if (versions[_i] < 12000) {
        assert_contains(shell_expect(5, "%s", command), "CUDA 11.8, and 12.0 is the least");
        return;
    }
    json_t *report = shell_json("%s --json", command);
    ck_assert_str_eq(text_at(report, "checks.0.result"),
                     versions[_i] < 12050 ? "skipped" : "passed");
    ck_assert_str_eq(text_at(report, "checks.1.result"), "passed");
}
END_TEST

TEST(the_command_does_not_link_the_driver)
{
    const char *needed = shell_expect(0, "ldd \"$(command -v gpuplan)\"");
    assert_contains(needed, "libc.so");
    ck_assert(!strstr(needed, "libcuda") && !strstr(needed, "libnv"));
}
END_TEST

static bool use_device(gp_ctx *ctx, gp_backend *gpu, gp_sharing sharing)
{
    const gp_launch_spec jobs[] = {RELAY("a", 2, .as_graph = true),
                                   RELAY("b", 2, .on_demand = true)};
    int count = sharing == GP_SHARE_TIME_SLICED ? 1 : 2, ids[] = {0, 1};
    gp_session *session =
        gpu->open(ctx, gpu, &(gp_session_spec){sharing, jobs, count, .shares_sms = true});
    gp_progress progress[2];
    gp_proof proofs[2];
    double now;
    for (int job = 0; job < count; job++)
        if (!session ||
            !session->assign(ctx, session, job, &(gp_share){.sms = {&ids[job], 1}, .quota = 1e3}))
            return false;
    return session->start(ctx, session) &&
           (count < 2 || session->submit(ctx, session, 1, (gp_submission){0})) &&
           session->progress(ctx, session, progress, &now) && session->stop(ctx, session, proofs) &&
           session->check(ctx, session, 0);
}

/* Loop 0 opens and probes; the rest run a session of each kind. */
TEST_LOOP(a_failure_of_any_driver_call_is_an_error_with_no_leak, 5)
{
    stand_in_controls *driver = use_stand_in("sms=4 occupancy=1");
    gp_backend *gpu = _i ? gp_cuda_open(test_ctx, 0) : NULL;
    int objects = driver->live_objects, call = 0;
    do {
        gp_ctx ctx = gp_ctx_open(test_ctx->error);
        driver->fail_in = ++call;
        driver->failed = NULL;
        gp_backend *opened = gpu ? NULL : gp_cuda_open(&ctx, 0);
        bool done = gpu ? use_device(&ctx, gpu, _i - 1) : opened && opened->probe(&ctx, opened);
        driver->fail_in = 0;
        gp_ctx_close(&ctx);
        /* A device that cannot be split is still good for pinning. */
        bool optional = !gpu && driver->failed && strstr(driver->failed, "Resource");
        ck_assert_msg(done == (!driver->failed || optional), "call %d, %s: %s", call,
                      driver->failed, test_ctx->error->message);
        ck_assert(done || test_ctx->error->status == GP_SYSTEM_FAILED);
        ck_assert_msg(driver->live_objects == objects, "a leak after %s failed", driver->failed);
        gp_clear_error(test_ctx);
    } while (driver->failed);
    ck_assert_int_gt(call, 50);
}
END_TEST

TEST(frequent_readings_of_the_sensors_are_taken_by_another_thread)
{
    gp_backend *gpu = open_stand_in("telltale=1", NULL);
    ck_assert_double_gt(gpu->telemetry(gpu).power_w, 1);
    while (gpu->telemetry(gpu).power_w > 1)
        gp_sleep(1e-3);
}
END_TEST
