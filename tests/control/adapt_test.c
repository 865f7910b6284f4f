#include "models/core/device.h"
#include "tests/support/support.h"

static void plan_example(const char *edit)
{
    shell_expect(0,
                 "cp '%s'/* . && chmod u+w * && sed -i '%s' shifting.xml && gpuplan plan "
                 "shifting.xml -o plan.xml",
                 source_path("examples/live"), edit);
}

TEST(adapting_meets_the_limits_that_the_fixed_plan_misses)
{
    plan_example("");
    assert_contains(shell_expect(1, "gpuplan run plan.xml --backend sim --timeline fixed.xml"),
                    "p99-ms");
    assert_contains(read_text("fixed.xml"), "missed=\"true\"");
    json_t *run = shell_json("gpuplan run plan.xml --backend sim --adapt --json --timeline t.xml");
    ck_assert_str_eq(text_at(run, "backend"), "sim");
    ck_assert_str_eq(text_at(run, "jobs.0.name"), "chat");
    ck_assert(json_is_true(json_at(run, "jobs.0.qos_met")));
    ck_assert_double_gt(number_at(run, "jobs.0.measured"),
                        1.15 * number_at(run, "jobs.0.predicted"));
    bool owned[GP_MAX_SMS] = {0};
    for (int job = 0; job < 3; job++) {
        json_t *partition = json_array_get(json_at(run, "partitions"), job);
        gp_idset sms;
        assert_ok(gp_idset_parse(test_ctx, text_at(partition, "sm_ids"), &sms));
        ck_assert_int_eq(sms.count, number_at(partition, "sms"));
        for (int i = 0; i < sms.count; owned[sms.ids[i++]] = true)
            ck_assert(!owned[sms.ids[i]]);
    }

    json_t *timeline = shell_json("gpuplan show t.xml --json -o t.svg");
    ck_assert_double_eq(number_at(timeline, "tracks.0.missed"), 0);
    ck_assert_msg(number_at(timeline, "tracks.0.windows.18.sms") == 0,
                  "an idle job's SMs are lent");
    ck_assert_double_le(number_at(timeline, "repartitions"), 30);
    assert_contains(read_text("t.svg"), "work waiting");
    shell_expect(
        0,
        "gpuplan run plan.xml --backend sim --adapt --timeline again.xml && cmp t.xml again.xml");
}
END_TEST

TEST(a_jobs_name_stays_text_in_metrics_and_pictures)
{
    plan_example("s/\"chat\"/\"a\\&quot;b\\\\\\&lt;c\"/");
    shell_expect(0, "gpuplan run plan.xml --backend sim --adapt --seconds 1 --metrics m.prom "
                    "--timeline t.xml && gpuplan show t.xml -o t.html");
    assert_contains(
        read_text("m.prom"),
        "\ngpuplan_job_windows_total{name=\"a\\\"b\\\\<c\",gpu=\"0\",replica=\"0\"} 2\n");
    ck_assert(!strstr(read_text("t.html"), "<c"));
}
END_TEST

TEST(a_long_timeline_keeps_its_whole_length)
{
    plan_example("/load=/d");
    shell_expect(0,
                 "gpuplan run plan.xml --backend sim --seconds 50 --window 0.01 --timeline t.xml");
    json_t *windows = json_at(shell_json("gpuplan show t.xml --json"), "tracks.0.windows");
    ck_assert_uint_le(json_array_size(windows), 4096);
    assert_near(number_at(json_array_get(windows, 0), "time_s"), 0.02, 0.2);
    assert_near(number_at(json_array_get(windows, json_array_size(windows) - 1), "time_s"), 50,
                1e-6);
}
END_TEST

TEST(what_cannot_adapt_is_refused_and_no_input_is_replaced)
{
    plan_example("s/h100-sxm\"/& power-cap-w=\"690\"/");
    assert_contains(shell_expect(2, "gpuplan run plan.xml --backend sim --adapt"), "power cap");
    shell_expect(2, "gpuplan run plan.xml --backend sim --timeline chat-load.csv");
    shell_expect(2, "gpuplan run plan.xml --backend sim --metrics plan.xml");
    assert_contains(shell_expect(2, "gpuplan run plan.xml --backend sim --timeline x --metrics x"),
                    "both");
    plan_example("s/min-share=/command=\"true\" &/");
    assert_contains(shell_expect(2, "gpuplan run plan.xml --backend sim --adapt"), "not commands");
}
END_TEST

/* The run itself fails if a block was lost, repeated or misplaced. */
TEST(real_threads_change_hands_under_the_controller)
{
    shell_expect(0, "gpuplan probe --backend cpu -o cpu.xml");
    if (number_at(shell_json("gpuplan show cpu.xml --json"), "sms") < 2)
        skip_test("it needs two cores");
    write_text("p.csv", "sms,throughput\n1,100\n64,6400\n");
    write_text("load.csv", "time_s,rate\n0,0\n0.2,20\n");
    write_text("w.xml", "<workload version='1'><gpu device='cpu.xml'/>"
                        "<job name='a' profile='p.csv' kernel='reduce' load='load.csv'/>"
                        "<job name='b' profile='p.csv' kernel='reduce'/></workload>");
    shell_expect(0, "gpuplan plan w.xml -o plan.xml");
    json_t *run = shell_json(
        "gpuplan run plan.xml --backend cpu --adapt --seconds 1 --json --timeline t.xml");
    ck_assert_double_gt(number_at(run, "partitions.1.blocks"), 0);
    ck_assert_double_ge(number_at(shell_json("gpuplan show t.xml --json"), "loans"), 1);
}
END_TEST

TEST(an_absurd_load_misses_its_limits_and_ends)
{
    plan_example("s/load=\"[^\"]*\"/load=\"flood.csv\"/");
    write_text("flood.csv", "time_s,rate\n0,1e25\n");
    shell_expect(1, "timeout -s KILL 100 gpuplan run plan.xml --backend sim --adapt --seconds 1");
}
END_TEST

TEST(what_a_run_was_too_short_to_see_is_not_judged)
{
    plan_example("/load=/s/load=\"[^\"]*\"//");
    shell("gpuplan run plan.xml --backend sim --seconds 1.001 --timeline t.xml");
    ck_assert_double_eq(number_at(shell_json("gpuplan show t.xml --json"), "tracks.0.judged"), 2);
    assert_contains(shell_expect(1, "gpuplan run plan.xml --backend sim --seconds 1e-6"),
                    "no request came");
}
END_TEST
