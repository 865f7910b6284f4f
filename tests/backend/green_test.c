/* Green contexts, against the stand-in driver. */
#include "tests/backend/sessions.h"

#include <stdlib.h>

/* Like the H100 that gave 15 groups of 8 and a remainder of 12. */
#define HOPPER "sms=132 group=8 grouped=120 occupancy=1"

enum { MOST_JOBS = 6 };

/* NULL if it cannot start. */
static gp_session *start_green(gp_backend *gpu, const int *sizes, int count)
{
    gp_launch_spec jobs[MOST_JOBS] = {0};
    for (int job = 0; job < count; job++)
        jobs[job] = (gp_launch_spec)RELAY("job", 4, .as_graph = job == 0);
    gp_session *session = open_session(gpu, GP_SHARE_GREEN, jobs, count);
    for (int job = 0; job < count; job++)
        give(session, job, gp_format(test_ctx, "0-%d", sizes[job] - 1));
    return session->start(test_ctx, session) ? session : NULL;
}

static void assert_granted(gp_backend *gpu, const int *sizes, const int *granted, int count)
{
    gp_session *session = start_green(gpu, sizes, count);
    gp_proof proofs[MOST_JOBS];
    int holders[GP_MAX_SMS] = {0};
    assert_ok(session);
    finish(session, count, proofs);
    for (int job = 0; job < count; job++) {
        ck_assert_int_eq(proofs[job].sms.count, granted[job]);
        for (int i = 0; i < proofs[job].sms.count; i++)
            ck_assert_int_eq(++holders[proofs[job].sms.ids[i]], 1);
    }
}

TEST(partitions_come_from_one_split_and_report_what_was_granted)
{
    stand_in_controls *driver;
    gp_backend *gpu = open_stand_in(HOPPER, &driver);
    int splits = driver->splits;
    assert_granted(gpu, (int[]){10, 64, 1}, (int[]){16, 64, 8}, 3);
    ck_assert_int_eq(driver->splits - splits, 1);
}
END_TEST

TEST(the_remainder_is_used_only_when_the_groups_run_out)
{
    gp_backend *gpu = open_stand_in(HOPPER, NULL);
    assert_granted(gpu, (int[]){56, 64}, (int[]){56, 64}, 2);
    assert_granted(gpu, (int[]){56, 72}, (int[]){56, 76}, 2);
    assert_granted(gpu, (int[]){132}, (int[]){132}, 1);
}
END_TEST

TEST_LOOP(nested_splits_give_the_same_sizes_where_the_driver_will_not_join, 2)
{
    const char *chip = gp_format(test_ctx, HOPPER " joins=%d", _i);
    gp_backend *joined = open_stand_in(chip, NULL);
    assert_fails(start_green(joined, (int[]){56, 72}, 2), GP_SYSTEM_FAILED,
                 "cuDevResourceGenerateDesc");
    setenv("GPUPLAN_GREEN_SPLIT", "nested", true);
    gp_backend *nested = gp_cuda_open(test_ctx, 0);
    assert_granted(nested, (int[]){10, 64, 1}, (int[]){16, 64, 8}, 3);
    assert_granted(nested, (int[]){72, 56}, (int[]){76, 56}, 2);
    assert_granted(nested, (int[]){132}, (int[]){132}, 1);
}
END_TEST

TEST(aligned_sizes_that_the_chip_cannot_give_are_refused)
{
    gp_backend *gpu = open_stand_in("sms=36 group=8 grouped=32", NULL);
    ck_assert_int_eq(gpu->device->green_sms, 32);
    assert_fails(start_green(gpu, (int[]){8, 8, 8, 8, 8}, 5), GP_BAD_INPUT,
                 "ask for 40 SMs, which is 40 in this GPU's groups of 8, but its groups hold 32");
}
END_TEST

TEST(a_shortfall_is_checked_after_rounding)
{
    gp_backend *l4 = open_stand_in("sms=58 major=8 least=4 occupancy=1", NULL);
    assert_fails(start_green(l4, (int[]){10, 10, 10, 10, 10, 10}, 6), GP_BAD_INPUT, "2 too few");
    assert_fails(start_green(l4, (int[]){9, 9, 9, 9, 9, 9}, 6), GP_BAD_INPUT,
                 "ask for 54 SMs, which is 60");
}
END_TEST

TEST(sizes_come_from_the_driver_whatever_the_architecture)
{
    gp_backend *gpu = open_stand_in("sms=40 major=14 group=6 least=12", NULL);
    ck_assert_int_eq(gpu->device->green_min_sms, 12);
    ck_assert_int_eq(gpu->device->green_step_sms, 6);
    ck_assert_int_eq(gpu->device->green_sms, 36);
    assert_granted(gpu, (int[]){1, 13}, (int[]){12, 18}, 2);
}
END_TEST

TEST(contention_can_be_calibrated_on_green_contexts)
{
    const char *command = "gpuplan calibrate --backend sim --device h100-sxm --kernel stream "
                          "--kernel sgemm --coruns 8 --json";
    json_t *green = shell_json("%s --mechanism green", command),
           *pinned = shell_json("%s", command);
    ck_assert(json_number_value(json_at(green, "held_out_error")) <
              json_number_value(json_at(green, "error_if_ignored")));
    ck_assert(!json_equal(green, pinned));
    assert_contains(shell_expect(2, "%s --mechanism mig", command), "under pin or green");
}
END_TEST

TEST(partitions_that_overlap_are_caught)
{
    assert_fails(start_green(open_stand_in("leaky=1", NULL), (int[]){2, 2}, 2), GP_CHECK_FAILED,
                 "green partitions 1 and 2 both ran blocks on SM 0");
}
END_TEST

TEST(a_graph_job_is_measured_beside_its_neighbours)
{
    stand_in_controls *driver;
    gp_session *session = start_green(open_stand_in("", &driver), (int[]){2, 4}, 2);
    assert_ok(session);
    advance(session, 0, 3);
    advance(session, 1, 3);
    finish(session, 2, NULL);
    ck_assert_int_ge(driver->graph_launches, 3);
    assert_contains(shell_expect(0, "gpuplan selftest --small --only green-neighbours"),
                    "a job that replays a graph has a slowdown of");
}
END_TEST
