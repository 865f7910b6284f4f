#include "kernels/suite/suite.h"
#include "src/backend/open.h"
#include "src/executor/selftest/trial.h"
#include "tests/driver/stand_in.h"
#include "tests/support/support.h"

#include <stdlib.h>

static int count_results(json_t *report, const char *result)
{
    int count = 0;
    json_t *checks = json_at(report, "checks");
    for (size_t i = 0; i < json_array_size(checks); i++)
        count += strcmp(text_at(json_array_get(checks, i), "result"), result) == 0;
    return count;
}

TEST_LOOP(every_check_passes_on_every_back_end, 3)
{
    const char *const backends[] = {"cpu", "sim --device t4", "cuda"};
    if (_i == 2)
        use_stand_in("sms=10 gpc=6 grouped=8 interpret=1");
    json_t *report =
        shell_json("gpuplan selftest --small --timeout 90 --json --backend %s", backends[_i]);
    ck_assert_int_ge(count_results(report, "passed"), 20);
    ck_assert_int_eq(count_results(report, "failed"), 0);
    if (_i == 2)
        ck_assert_int_eq(count_results(report, "skipped"), 0);
}
END_TEST

TEST(a_failed_check_says_what_went_wrong_and_the_rest_still_run)
{
    use_stand_in("leaky=1");
    shell_result result = shell("gpuplan selftest --small --only green-partitions --only pin-one");
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.out, "FAILED");
    assert_contains(result.out, "both ran blocks on SM 0");
    assert_contains(result.out, "all on SM 7");
    assert_contains(result.err, "1 of 2 checks failed");
}
END_TEST

TEST(a_kernel_with_long_blocks_is_timed_over_whole_passes)
{
    json_t *report =
        shell_json("gpuplan selftest --json --backend sim --device h100-sxm --only kernel-nbody");
    gp_backend *sim =
        gp_backend_open(test_ctx, &(gp_backend_choice){GP_BACKEND_SIM, "h100-sxm", -1}, NULL);
    gp_trial trial = {.ctx = test_ctx, .backend = sim};
    gp_launch_spec job = {.kernel = &gp_nbody_kernel, .on_demand = true};
    double seconds;
    assert_ok(gp_trial_open(&trial, (gp_session_spec){.jobs = &job, .job_count = 1}) &&
              gp_trial_give(&trial, 0, 0, sim->device->sm_count, 1, (gp_share){0}) &&
              trial.session->start(test_ctx, trial.session) &&
              gp_trial_launch(&trial, 1, &seconds));
    ck_assert_double_eq_tol(strtod(text_at(report, "checks.0.detail"), NULL) * seconds, 1, 0.005);
}
END_TEST

TEST(a_hang_is_killed_and_loses_no_other_result)
{
    use_stand_in("pinning=-1");
    shell_result result = shell("gpuplan selftest --small --timeout 3 --only telemetry --only "
                                "pin-all --only quota --only runtime-green");
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.out, "killed at 3 s while loading its kernels");
    assert_contains(result.out, "needs pin-all-sms, which failed");
    assert_contains(result.out, "telemetry           passed");
    assert_contains(result.out, "runtime-green       FAILED");
}
END_TEST

TEST(a_result_is_printed_before_the_next_check_ends)
{
    use_stand_in("pinning=-1");
    shell_expect(0, "gpuplan selftest --small --timeout 999 --only telemetry --only pin-all >out & "
                    "until grep -qs passed out; do sleep 0.01; done; kill -KILL $!");
}
END_TEST

TEST(a_shared_carveout_lets_unlike_kernels_share_a_tpc)
{
    use_stand_in("sms=2 occupancy=1 tpc=1");
    const char *command = "gpuplan selftest --small --only tpc-neighbours";
    shell_expect(0, "gpuplan selftest --small --only unlike-neighbours");
    shell_expect(1, "%s", command);
    shell_expect(0, "GPUPLAN_CARVEOUT=shared %s", command);
    assert_contains(shell_expect(2, "GPUPLAN_CARVEOUT=most %s", command), "must be own or shared");
}
END_TEST

TEST(rebuilt_device_code_takes_the_place_of_the_built_in)
{
    use_stand_in("sms=2 occupancy=1");
    const char *command = "GPUPLAN_DEVICE_CODE=code gpuplan selftest --small --only pin-one";
    assert_contains(shell_expect(2, "%s", command), "code, which is not a folder");
    shell_expect(0, "mkdir code && cp \"$GPUPLAN_BUILD\"/kernels/probe/relay.fatbin code && %s",
                 command);
    ck_assert(strstr(shell("echo 'a broken image' >code/relay.fatbin && %s", command).out,
                     "loading relay: cuModuleLoadDataEx"));
}
END_TEST

TEST(a_device_is_probed_where_pinning_hangs)
{
    use_stand_in("sms=4 occupancy=1 pinning=-1");
    json_t *device = shell_json("gpuplan probe --json");
    ck_assert_int_eq(json_array_size(json_at(device, "bandwidth")), 2);
}
END_TEST

TEST(a_probe_can_do_without_the_clocks_of_gpcs)
{
    use_stand_in("sms=10 gpc=6");
    const char *command = "gpuplan probe --bandwidth none --json";
    ck_assert_str_eq(text_at(shell_json("%s", command), "clocking"), "per-gpc");
    ck_assert_str_eq(text_at(shell_json("%s --one-clock", command), "clocking"), "global");
    assert_contains(shell_expect(0, "gpuplan probe --bandwidth none --nominal -o -"),
                    "Clocks are nominal");
}
END_TEST

TEST(an_unknown_check_is_refused)
{
    assert_contains(shell_expect(2, "gpuplan selftest --backend cpu --only qouta"),
                    "did you mean quota");
}
END_TEST
