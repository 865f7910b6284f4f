#include "tests/support/support.h"

#define EXEC "gpuplan exec --backend cpu plan.xml "
/* Shell functions that wait for a file of process ids, and that see whether those have ended. */
#define AWAIT                                                                                      \
    "await() { until [ -s \"$1\" ]; do sleep 0.01; done; }; "                                      \
    "gone() { for p in $(cat \"$1\"); do ! kill -0 \"$p\" 2>/dev/null || return 1; done; }; "

static void write_plan(void)
{
    write_text("plan.xml",
               "<plan version='1' status='optimal' objective='cost' value='1' bound='1'>\n"
               "<gpu index='0' device='t4' mechanism='mps' sms='40'>\n"
               "<partition job='a b' sms='12' percent='30' batch='8' rate='12.5'/>\n"
               "<partition job='a b' replica='1' sms='8' percent='20' procs='2' rate='7' "
               "memory-mib='3000'/>\n"
               "</gpu></plan>\n");
}

TEST(the_program_gets_its_replicas_settings_and_limits)
{
    static const char echo[] =
        "sh -c 'echo $GPUPLAN_BATCH $GPUPLAN_PROCS $GPUPLAN_RATE "
        "$CUDA_MPS_ACTIVE_THREAD_PERCENTAGE $CUDA_MPS_PINNED_DEVICE_MEM_LIMIT'";
    write_plan();
    ck_assert_str_eq(shell_expect(0, "GPUPLAN_BATCH=3 " EXEC "'a b' -- %s", echo), "8 1 12.5 30\n");
    ck_assert_str_eq(shell_expect(0, EXEC "'a b' --replica 1 -- %s", echo), "1 2 7 10 0=1500MB\n");
    json_t *shown = shell_json(EXEC "'a b' --json");
    ck_assert_str_eq(text_at(shown, "environment.GPUPLAN_BATCH"), "8");
    shell_expect(0, "sed -i \"s/procs='2'/& queue='shared'/\" plan.xml");
    ck_assert_str_eq(shell_expect(0, EXEC "'a b' --replica 1 -- %s", echo), "1 2 7 20 0=3000MB\n");
}
END_TEST

TEST(on_cpu_a_partition_is_a_set_of_cores)
{
    need_proc();
    write_plan();
    const char *cores = text_at(shell_json(EXEC "'a b' --json"), "cores");
    const char *allowed = shell_expect(0, EXEC "'a b' -- grep Cpus_allowed_list /proc/self/status");
    ck_assert_str_eq(allowed, gp_format(test_ctx, "Cpus_allowed_list:\t%s\n", cores));
    shell_expect(0, "[ $(nproc) -eq 1 ] || [ $(" EXEC "'a b' -- nproc) -lt $(nproc) ]");
}
END_TEST

TEST(streams_arguments_and_the_exit_status_pass_through)
{
    write_plan();
    ck_assert_str_eq(
        shell_expect(0, "echo in | " EXEC "'a b' -- sh -c 'cat; echo \"$0\"' '$x --json'"),
        "in\n$x --json\n");
    shell_expect(42, EXEC "'a b' -- sh -c 'exit 42'");
    shell_expect(128 + 9, EXEC "'a b' -- sh -c 'kill -9 $$'");
}
END_TEST

TEST(a_signal_reaches_the_program_which_decides_the_status)
{
    need_proc();
    write_plan();
    shell_expect(7,
                 AWAIT EXEC "'a b' -- sh -c 'trap \"exit 7\" TERM; sleep 99 & echo $! >pids; wait' "
                            "& await pids; kill $!; wait $!; s=$?; gone pids && exit $s");
}
END_TEST

TEST(a_daemon_that_the_program_leaves_is_ended_even_if_it_ignores_sigterm)
{
    need_proc();
    write_plan();
    write_text("daemon", "trap '' TERM; echo $$ >pids; exec sleep 99\n");
    shell_expect(0,
                 AWAIT EXEC "'a b' -- sh -c 'setsid sh daemon & until [ -s pids ]; do sleep 0.01; "
                            "done' && gone pids");
}
END_TEST

TEST(killing_gpuplan_outright_still_ends_the_program_and_its_children)
{
    need_proc();
    write_plan();
    shell_expect(0, AWAIT EXEC "'a b' -- sh -c 'setsid sleep 999 & echo $! $$ >pids; wait' & "
                               "await pids; kill -9 $!; until gone pids; do sleep 0.01; done");
}
END_TEST

TEST(bad_usage_is_refused_before_anything_starts)
{
    write_plan();
    assert_contains(shell_expect(2, EXEC "nobody -- touch ran"), "nobody");
    assert_contains(shell_expect(2, EXEC "'a b' --replica 2 -- touch ran"), "replica");
    assert_contains(shell_expect(2, EXEC "'a b' -- ./absent"), "cannot start ./absent");
    assert_contains(shell_expect(2, EXEC "'a b'"), "after --");
    assert_contains(shell_expect(2, EXEC "'a b' --backend sim -- touch ran"), "sim cannot");
    shell_expect(1, "test -e ran");
}
END_TEST

#define TWO_INSTANCES(a, a_start, b, b_start)                                                      \
    "mig-profile='" a "' mig-start='" #a_start "'/>\n<partition job='b' mig-profile='" b           \
    "' mig-start='" #b_start "'"

static const char *const overbooked[][3] = {
    {"mps", "percent='60'/>\n<partition job='b' percent='50'", "110 percent"},
    {"mps", "percent='5' memory-mib='600'/>\n<partition job='b' percent='5' memory-mib='600'",
     "1200 of its 1000 MiB"},
    {"mps", "percent='5'/>\n<partition job='b' sms='1'", "needs a percent"},
    {"mig",
     "mig-profile='3g.20gb' mig-start='0'/>\n<partition job='b' mig-profile='1g.5gb' mig-start='2'",
     "instances of jobs"},
    {"green", "sms='6'/>\n<partition job='b' sms='4'", "10 of its 8 SMs"},
    {"pin", "sm-ids='0'/>\n<partition job='b' sm-ids='0-1'", "overlap on SM 0"},
    {"mig", TWO_INSTANCES("3g.20gb", 0, "1g.5gb", 3), "overlap"},
    {"mig", TWO_INSTANCES("1g.10gb", 0, "1g.5gb", 1), "overlap"},
    {"mig", "percent='40' " TWO_INSTANCES("1g.5gb", 0, "2g.10gb", 0) " percent='40'", "overlap"},
    {"mig", TWO_INSTANCES("1g.5gb", 0, "2g.10gb", 1), "cannot start at slot 1"},
    {"mig", TWO_INSTANCES("1g.5gb", 0, "1g.6gb", 1), "no MIG profile"}};

TEST_LOOP(a_plan_that_was_edited_to_overbook_its_card_starts_nothing, GP_LENGTH(overbooked))
{
    write_text("plan.xml",
               "<plan version='1' status='optimal' objective='cost' value='1' bound='1'>\n"
               "<gpu index='0' device='a100-sxm-40gb' mechanism='%s' sms='8' memory-mib='1000'>\n"
               "<partition job='a' %s/></gpu></plan>\n",
               overbooked[_i][0], overbooked[_i][1]);
    const char *refusal = shell_expect(2, EXEC "a -- touch ran");
    assert_contains(refusal, "plan.xml:4: ");
    assert_contains(refusal, overbooked[_i][2]);
    shell_expect(1, "test -e ran");
}
END_TEST

/* As killall or pkill would, but only among this test's processes. */
TEST(killing_all_that_is_named_gpuplan_still_ends_the_programs_children)
{
    need_proc();
    write_plan();
    shell_expect(0, AWAIT EXEC
                 "'a b' -- sh -c 'sleep 999 & echo $PPID >keeper; echo $! >pids; wait' & "
                 "await pids; ! grep -q gpuplan /proc/$(cat keeper)/comm || exit 1; kill -9 $!; "
                 "until gone pids; do sleep 0.01; done");
}
END_TEST

TEST(the_program_dies_of_a_closed_pipe_as_it_would_alone)
{
    write_plan();
    shell_expect(128 + 13, "env --default-signal=PIPE " EXEC "'a b' -- sh -c 'kill -PIPE $$'");
}
END_TEST

TEST(a_program_shares_no_core_unless_told_to)
{
    write_text("plan.xml",
               "<plan version='1' status='optimal' objective='cost' value='1' bound='1'>"
               "<gpu index='0' device='d' mechanism='mps' sms='4'>"
               "<partition job='a' percent='99' sms='4'/>"
               "<partition job='b' percent='1' sms='1'/></gpu></plan>");
    assert_contains(shell_expect(2, EXEC "b -- true"), "too few cores");
    shell_expect(0, EXEC "b --unenforced -- true");
}
END_TEST
