#include "src/executor/commands.h"
#include "src/executor/output.h"
#include "src/executor/watchdog.h"
#include "tests/support/support.h"

#define RUN "gpuplan run plan.xml --backend cpu --seconds 0.2 "
#define PRINTS "pattern='speed ([0-9.]+)' "

/* Two jobs with a core each, of which the second prints its speed for as long as it is left. */
static void plan_beside_a_printer(const char *attributes)
{
    gp_backend *cpu = gp_cpu_open(test_ctx);
    assert_ok(cpu);
    if (cpu->device->sm_count < 2)
        skip_test("needs two cores");
    write_text("cpu.xml", "<device version='1' name='cpu'>\n");
    for (int i = 0; i < cpu->device->sm_count; i++)
        write_text("cpu.xml", "%s<sm id='%d' fmax-mhz='1'/>", read_text("cpu.xml"),
                   cpu->device->sms[i].id);
    write_text("cpu.xml", "%s</device>", read_text("cpu.xml"));
    write_text("p.csv", "sms,throughput\n1,10\n");
    write_text("printer", "echo $$ >pid; while :; do echo speed 10; sleep 0.02; done\n");
    write_text("w.xml",
               "<workload version='1'><gpu device='cpu.xml'/><job name='a' profile='p.csv' %s/>"
               "<job name='b' profile='p.csv' command='sh printer' " PRINTS "/></workload>",
               attributes);
    shell_expect(0, "gpuplan plan w.xml -o plan.xml");
}

static void assert_printer_ended(void)
{
    shell_expect(0, "[ ! -s pid ] || ! kill -0 $(cat pid)");
}

/* Until its neighbour has started, which takes long, this job reports a speed that must not count.
 */
TEST(jobs_warm_up_and_are_then_measured_in_one_window)
{
    plan_beside_a_printer("command='sh eager' " PRINTS);
    write_text("eager", "until [ -s pid ]; do echo speed 999; sleep 0.02; done; touch calm\n"
                        "while :; do echo speed 7; sleep 0.02; done\n");
    write_text("printer", "sleep 0.4; echo $$ >pid; until [ -e calm ]; do sleep 0.01; done\n"
                          "while :; do echo speed 10; sleep 0.02; done\n");
    json_t *result = shell_json(RUN "--json");
    assert_near(number_at(result, "jobs.0.measured"), 7, 1e-9);
    assert_near(number_at(result, "jobs.1.measured"), 10, 1e-9);
    assert_printer_ended();
}
END_TEST

TEST_LOOP(a_job_that_ends_early_or_hangs_fails_the_run, 4)
{
    static const struct {
        const char *attributes, *options;
        int status;
        const char *message;
    } cases[] = {
        {"command='echo speed 5' " PRINTS, "", 1, "job \"a\": it exited early"},
        {"command='echo broken; exit 3'", "", 5, "status 3; its last words: broken"},
        {"command='./absent'", "", 2, "status 127"},
        {"command='sleep 99'", "--timeout 1", 5, "has hung"},
    };
    plan_beside_a_printer(cases[_i].attributes);
    assert_contains(shell_expect(cases[_i].status, RUN "%s", cases[_i].options), cases[_i].message);
    assert_printer_ended();
}
END_TEST

#define STEADY "for i in $(seq %d); do echo speed 10; sleep 0.03; done; "

/* The window is the second after a warm-up of 0.25 s. Only the first has a floor to miss. */
static const struct {
    const char *attributes;
    int figures;
    const char *script;
} hangs[] = {{"min-share='0.9' " PRINTS, 10, "sleep 99"},
             {PRINTS, 16, "sleep 99"},
             {PRINTS, 8, "while :; do echo waiting; sleep 0.03; done"},
             {PRINTS "repeats='true'", 1, "echo >>runs; [ $(wc -l <runs) -lt 8 ] || sleep 99"},
             {"", 1, "echo >>runs; [ $(wc -l <runs) -lt 8 ] || sleep 99"},
             {"rate='9' load='load.csv'", 1, "echo >>runs; [ $(wc -l <runs) -lt 8 ] || sleep 99"}};

TEST_LOOP(a_job_that_hangs_at_any_point_of_the_window_misses, GP_LENGTH(hangs))
{
    write_text("load.csv", "time_s,rate\n0,200\n");
    plan_beside_a_printer(gp_format(test_ctx, "command='sh job' %s", hangs[_i].attributes));
    write_text("job", STEADY "%s\n", hangs[_i].figures, hangs[_i].script);
    const char *report = shell_expect(1, RUN "--seconds 1 -o run.xml");
    assert_contains(report, "job \"a\" missed progress (it hung");
    ck_assert(json_is_true(json_at(shell_json("gpuplan show run.xml --json"), "jobs.1.qos_met")));
    assert_printer_ended();
}
END_TEST

TEST(a_job_that_stalls_and_goes_on_loses_that_time)
{
    plan_beside_a_printer("command='sh job' min-share='0.9' " PRINTS);
    write_text("job", STEADY "sleep 1; " STEADY "\n", 15, 9999);
    assert_contains(shell_expect(1, RUN "--seconds 2"), "missed min-share 0.9");
}
END_TEST

TEST(a_slow_or_bursty_pace_is_no_stall)
{
    gp_watchdog watchdog = {0};
    ck_assert(isinf(gp_watchdog_hang_seconds(&watchdog)));
    for (int report = 0; report < 5; report++) {
        for (int line = 0; line < 9; line++)
            gp_watchdog_learn(&watchdog, 0.001);
        gp_watchdog_learn(&watchdog, 9.991);
        assert_ok(
            gp_watchdog_record(test_ctx, &watchdog, (gp_silence){10 * report, 10 * report + 10}));
    }
    ck_assert_double_eq(gp_watchdog_stalled(&watchdog, 0, (gp_silence){50, 79}), 0);
    assert_near(gp_watchdog_stalled(&watchdog, 0, (gp_silence){50, 90}), 30, 1e-6);
    assert_near(gp_watchdog_stalled(&watchdog, 70, (gp_silence){50, 90}), 20, 1e-6);
    assert_near(gp_watchdog_hang_seconds(&watchdog), 30, 1e-6);
}
END_TEST

TEST(a_timed_command_is_started_again_and_again_on_its_own_cores)
{
    need_proc();
    plan_beside_a_printer("command='grep Cpus_allowed_list /proc/self/status >>seen; sleep 0.01'");
    ck_assert_double_lt(number_at(shell_json(RUN "--json"), "jobs.0.measured"), 100);
    const char *cores =
        text_at(shell_json("gpuplan exec plan.xml a --backend cpu --json"), "cores");
    ck_assert_str_eq(shell_expect(0, "[ $(wc -l <seen) -gt 1 ] && sort -u seen | cut -f2"),
                     gp_format(test_ctx, "%s\n", cores));
}
END_TEST

TEST(a_timed_service_that_is_too_slow_fails_its_p99)
{
    write_text("load.csv", "time_s,rate\n0,400\n");
    plan_beside_a_printer("command='sleep 0.05' rate='1' p99-ms='300' load='load.csv'");
    assert_contains(shell_expect(1, RUN "--seconds 0.6"), "p99-ms 300");
}
END_TEST

TEST(a_kernel_runs_beside_a_command)
{
    plan_beside_a_printer("kernel='chase'");
    json_t *result = shell_json(RUN "--json");
    ck_assert_double_gt(number_at(result, "partitions.0.blocks"), 0);
    assert_near(number_at(result, "jobs.1.measured"), 10, 1e-9);
}
END_TEST

TEST(an_interrupted_run_ends_its_commands_first)
{
    plan_beside_a_printer("command='sleep 99'");
    shell_expect(128 + SIGTERM, RUN "& until [ -s pid ]; do sleep 0.01; done; kill $!; wait $!");
    assert_printer_ended();
}
END_TEST

TEST_LOOP(nothing_outlives_a_job_that_crashes_or_hangs_or_a_run_that_is_killed, 3)
{
    need_proc();
    static const char *const endings[] = {"kill -SEGV $$", "wait", "wait"};
    plan_beside_a_printer("command='sh parent'");
    write_text("parent", "ulimit -c 0; trap '' TERM; setsid sleep 999 & echo $! >child; %s\n",
               endings[_i]);
    if (_i == 0)
        assert_contains(shell_expect(5, RUN),
                        "job \"a\": it was ended by a signal, with status 139");
    else if (_i == 1)
        assert_contains(shell_expect(5, RUN "--timeout 1"), "has hung");
    else
        shell_expect(0, RUN "& until [ -s child ]; do sleep 0.01; done; kill -9 $!; "
                            "while kill -0 $(cat child); do sleep 0.02; done");
    shell_expect(0, "[ ! -s child ] || ! kill -0 $(cat child)");
}
END_TEST

TEST(figures_are_found_across_reads_and_in_progress_bars)
{
    gp_output output = {.pattern = gp_pattern_compile(test_ctx, "([\\d.,]+) it/s \\(\\d\\)")};
    assert_ok(output.pattern);
    static const char first[] = "loading\r\n 10%| 1",
                      second[] = "2.5 it/s (1)\r 20%| 7.5 it/s (2)\r";
    assert_ok(gp_output_feed(test_ctx, &output, first, strlen(first)));
    assert_ok(gp_output_feed(test_ctx, &output, second, strlen(second)));
    ck_assert(output.matches == 2 && output.sum == 20 && output.latest == 7.5);
    assert_fails(gp_output_feed(test_ctx, &output, "1,234 it/s (3)\n", 15), GP_BAD_INPUT,
                 "\"1,234\"");
    assert_fails(gp_pattern_compile(test_ctx, "[0-9]+ it/s"), GP_BAD_INPUT, "parentheses");
    assert_fails(gp_pattern_compile(test_ctx, "([0-9]+"), GP_BAD_INPUT, "([0-9]+");
}
END_TEST
