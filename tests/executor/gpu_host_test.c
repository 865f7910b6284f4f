/* Whole programs on the stand-in driver, which is no evidence of what a GPU does. */
#include "src/backend/host.h"
#include "src/format/load.h"
#include "tests/driver/settings.h"
#include "tests/driver/stand_in.h"
#include "tests/support/support.h"

#define PROFILE "gpuplan profile --seconds 0.001 -o a.xml --pattern 'speed ([0-9]+)' "
#define BY_PERCENT " -- sh -c 'echo speed $CUDA_MPS_ACTIVE_THREAD_PERCENTAGE'"
#define INSTANCE(number) "MIG-00000000-0000-0000-0000-00000000000" #number
#define RUNS_JOB "command='sh job' pattern='(.)' repeats='true'"
#define SHOW " -- sh -c 'echo $CUDA_VISIBLE_DEVICES $CUDA_MPS_ACTIVE_THREAD_PERCENTAGE'"

static const gp_profile *load(void)
{
    const gp_profile *profile = gp_profile_load(test_ctx, &(gp_profile_source){.path = "a.xml"});
    assert_ok(profile);
    return profile;
}

static void write_plan(const char *gpu, const char *partitions)
{
    write_text("plan.xml",
               "<plan version='1' status='optimal' objective='cost' value='1' bound='1'>\n"
               "<gpu device='d' %s>\n%s</gpu></plan>\n",
               gpu, partitions);
}

TEST(a_command_is_swept_over_mps_percentages)
{
    use_stand_in("sms=40 mps=1");
    shell_expect(0, PROFILE BY_PERCENT);
    const gp_profile *profile = load();
    ck_assert(profile->mechanism == GP_MPS && profile->device_sms == 40);
    ck_assert_str_eq(profile->provenance.backend, "cuda");
    ck_assert_int_eq(profile->point_count, 12);
    assert_contains(profile->provenance.method, "clock-share is estimated");
    assert_near(profile->points->clock_share, 1, 0.01);
    for (int i = 0; i < profile->point_count; i++)
        ck_assert_double_eq(profile->points[i].throughput,
                            profile->points[i].size[GP_UNIT_PERCENT]);
}
END_TEST

TEST(with_no_mps_daemon_nothing_is_recorded_or_started)
{
    use_stand_in("sms=40");
    assert_contains(shell_expect(5, PROFILE BY_PERCENT), "5% is granted 40 of 40 SMs");
    write_plan("index='0' mechanism='mps' sms='40'", "<partition job='a' sms='20' percent='50'/>");
    assert_contains(shell_expect(5, "gpuplan exec plan.xml a -- touch ran"), "MPS is not in force");
    shell_expect(1, "test -e a.xml || test -e ran");
    shell_expect(0, "gpuplan exec plan.xml a --unenforced -- touch ran && test -e ran");
}
END_TEST

TEST(peak_device_memory_is_that_of_the_programs_own_processes)
{
    use_stand_in("sms=40 mps=1");
    write_text("job",
               "printf '1 9000\\n%%d 700\\n' $$ >new; mv new listed; sleep 0.25; echo speed 1\n");
    shell_expect(0, "GPUPLAN_STAND_IN_PROCESSES=listed " PROFILE "--percent 50 -- sh job");
    ck_assert_double_eq(load()->points->memory_mib, 700 - 200); /* less a bare context */
}
END_TEST

TEST(mps_clients_are_terminated_through_the_daemon_before_they_are_killed)
{
    use_stand_in("sms=40 mps=1");
    write_text("nvidia-cuda-mps-control",
               "#!/bin/sh\nread -r order server client\n[ $order = get_server_list ] && echo 77\n"
               "[ -n \"$client\" ] && kill -0 $client && echo $order $server $client >>orders\n");
    write_text("job", "echo $$ 1 >listed; while :; do echo speed 1; sleep 0.02; done\n");
    write_text("p.csv", "percent,throughput\n50,1\n");
    write_text("w.xml", "<workload version='1'><gpu device='d.xml'/><job name='a' profile='p.csv' "
                        "command='sh job' pattern='speed (.)'/></workload>");
    write_text("d.xml",
               "<device version='1' name='d' product='" PRODUCT "' sms='40' boost-mhz='1'/>");
    shell_expect(0, "chmod +x nvidia-cuda-mps-control && gpuplan plan w.xml -o plan.xml && "
                    "PATH=$PWD:$PATH GPUPLAN_STAND_IN_PROCESSES=listed gpuplan run plan.xml "
                    "--seconds 0.05");
    ck_assert_str_eq(read_text("orders"),
                     shell_expect(0, "echo terminate_client 77 $(cut -d' ' -f1 listed)"));
}
END_TEST

TEST(mig_sweeps_name_the_layouts_that_they_need_and_merge)
{
    static const char command[] =
        PROFILE "-- sh -c 'echo speed $(cat speed)$(echo $CUDA_VISIBLE_DEVICES | tail -c 2)'";
    use_stand_in("sms=64 mig=421");
    write_text("speed", "1");
    shell_result first = shell("%s", command);
    ck_assert_msg(first.status == 0, "%s", first.err);
    assert_contains(first.err, "mig -cgi 7g.");
    assert_contains(first.err, "mig -cgi 3g.");
    write_text("speed", "2");
    shell_expect(0, "GPUPLAN_STAND_IN='sms=64 mig=33' %s", command);
    shell_result last = shell("GPUPLAN_STAND_IN='sms=64 mig=7' %s", command);
    ck_assert_str_eq(last.err, "");

    const gp_profile *profile = load();
    static const int slices[] = {1, 2, 3, 4, 7}, speeds[] = {13, 12, 21, 11, 21};
    ck_assert_int_eq(profile->point_count, 5);
    for (int i = 0; i < 5; i++)
        ck_assert(profile->points[i].size[GP_UNIT_SLICES] == slices[i] &&
                  profile->points[i].throughput == speeds[i]);
}
END_TEST

TEST_LOOP(a_profile_can_be_made_inside_one_mig_instance_without_root_or_nvml, 2)
{
    use_stand_in(_i ? "sms=16 mig=321 nvml=0" : "sms=16 mig=321 root=0");
    shell_expect(0, "CUDA_VISIBLE_DEVICES=" INSTANCE(2) " " PROFILE "-- echo speed 5");
    ck_assert(load()->point_count == 1 && load()->points->size[GP_UNIT_SLICES] == 2);
    shell_expect(0, "CUDA_VISIBLE_DEVICES=" INSTANCE(2) " gpuplan profile --kernel stream --size 1 "
                                                        "--sms 4 --tolerance 1 -o a.xml");
    ck_assert_int_eq(load()->device_sms, 4);
}
END_TEST

TEST(exec_picks_the_instance_and_stays_within_a_schedulers_choice)
{
    use_stand_in("sms=64 mig=2112");
    write_plan("index='0' mechanism='mig'",
               "<partition job='a' mig-profile='1g.1gb' mig-start='3'/>"
               "<partition job='b' mig-profile='1g.1gb' mig-start='2'/>");
    ck_assert_str_eq(shell_expect(0, "gpuplan exec plan.xml a" SHOW), INSTANCE(3) "\n");
    ck_assert_str_eq(shell_expect(0, "gpuplan exec plan.xml b" SHOW), INSTANCE(2) "\n");
    ck_assert_str_eq(
        shell_expect(0, "CUDA_VISIBLE_DEVICES=" INSTANCE(2) " gpuplan exec plan.xml a" SHOW),
        INSTANCE(2) "\n");
    assert_contains(
        shell_expect(5, "CUDA_VISIBLE_DEVICES=" INSTANCE(1) " gpuplan exec plan.xml a" SHOW),
        "the allocation");
}
END_TEST

TEST(exec_keeps_to_the_gpus_and_the_percentage_that_it_was_allocated)
{
    use_stand_in("gpus=0 nvml=0");
    write_plan("index='2' mechanism='mps' sms='40'", "<partition job='a' sms='20' percent='50'/>");
    static const char *const cases[][2] = {
        {"", "2 50\n"},
        {"CUDA_VISIBLE_DEVICES=5", "5 50\n"},
        {"CUDA_VISIBLE_DEVICES=4,5,7", "7 50\n"},
        {"CUDA_VISIBLE_DEVICES=0 CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=25", "0 25\n"}};
    for (int i = 0; i < GP_LENGTH(cases); i++) {
        shell_result result = shell("%s gpuplan exec plan.xml a --unenforced" SHOW, cases[i][0]);
        ck_assert_str_eq(result.out, cases[i][1]);
        assert_contains(result.err, "nothing enforces them");
    }
    assert_contains(shell_expect(2, "CUDA_VISIBLE_DEVICES=4,5 gpuplan exec plan.xml a" SHOW),
                    "--gpu");
    write_plan("index='0' mechanism='pin' sms='40'", "<partition job='a' sms='1' sm-ids='0'/>");
    assert_contains(shell_expect(2, "gpuplan exec plan.xml a" SHOW), "mps or mig");
}
END_TEST

TEST(a_gpu_that_does_not_answer_is_not_taken_for_none)
{
    use_stand_in("sms=40 mps=1 stuck=1");
    write_plan("index='0' mechanism='mps' sms='40'", "<partition job='a' sms='20' percent='50'/>");
    assert_contains(shell_expect(5, "gpuplan exec plan.xml a -- touch ran"), "cuInit failed");
    shell_expect(1, "test -e ran");
}
END_TEST

TEST(a_gpu_is_described_while_other_work_holds_an_sm)
{
    use_stand_in("sms=40 mps=1")->held_sm = 3;
    gp_host *host = gp_cuda_host_open(test_ctx, 0, true);
    assert_ok(host);
    ck_assert_int_eq(host->device->sm_count, 40);
}
END_TEST

TEST(a_replica_on_several_cards_runs_once_and_sees_them_all)
{
    use_stand_in("sms=4 gpus=4");
    write_text("p.csv", "gpus,throughput\n2,1\n");
    write_text("d.xml", "<device version='1' name='stand-in-gpu' sms='4' boost-mhz='1500'/>");
    write_text("job", "echo $GPUPLAN_GPUS $CUDA_VISIBLE_DEVICES >>seen; echo 7\n");
    write_text("w.xml", "<workload version='1'><gpu device='d.xml' count='4'/>"
                        "<job name='a' profile='p.csv' " RUNS_JOB "/>"
                        "<job name='b' profile='p.csv' " RUNS_JOB "/></workload>");
    shell_expect(0, "gpuplan plan w.xml -o plan.xml");
    json_t *run = shell_json("gpuplan run plan.xml --seconds 0.01 --json");
    ck_assert_int_eq(json_array_size(json_at(run, "partitions")), 2);
    ck_assert_double_eq(number_at(run, "jobs.0.measured"), 7);
    ck_assert_double_eq(number_at(run, "jobs.1.measured"), 7);
    ck_assert_str_eq(shell_expect(0, "sort -u seen | cut -c1"), "2\n2\n");
    shell_expect(0, "test $(sort -u seen | cut -c3- | tr , '\\n' | sort -u | wc -l) = 4");
}
END_TEST

TEST(commands_run_on_a_card_that_comes_after_one_with_kernels)
{
    use_stand_in("sms=4 occupancy=1 mps=1 gpus=2");
    write_text("p.csv", "percent,throughput\n100,1\n");
    write_text("d.xml", "<device version='1' name='stand-in-gpu' sms='4' boost-mhz='1500'/>");
    write_text(
        "w.xml",
        "<workload version='1'><gpu device='d.xml' count='2'/>"
        "<job name='a' profile='p.csv' kernel='reduce' size='1'/>"
        "<job name='b' profile='p.csv' command='echo 7' pattern='(.)' repeats='true'/></workload>");
    shell_expect(0, "gpuplan plan w.xml -o plan.xml");
    for (int swaps = 0; swaps < 2; swaps++) {
        json_t *run = shell_json("gpuplan run plan.xml --seconds 0.01 --json");
        ck_assert_double_eq(number_at(run, "jobs.1.measured"), 7);
        ck_assert_double_eq(number_at(run, "partitions.1.gpu"), 1);
        shell_expect(0, "sed -i 's/job=\"a\"/job=\"b\"/; t; s/job=\"b\"/job=\"a\"/' plan.xml");
    }
}
END_TEST

TEST(a_program_joins_the_static_partition_of_a_green_plan)
{
    use_stand_in("sms=16 mps=1");
    write_text("plan.xml",
               "<plan version='1' status='feasible' objective='cost' value='1' bound='1'>"
               "<gpu index='0' device='d' mechanism='green' sms='16'><partition job='a' sms='4'/>"
               "<partition job='b' sms='12'/></gpu></plan>");
    const gp_host *host = gp_cuda_host_open(test_ctx, 0, false);
    assert_ok(host);
    const char *record = gp_format(test_ctx, "gpuplan-partition-%s-1", host->device->uuid);
    static const char exec[] =
        "CUDA_MPS_PIPE_DIRECTORY=. gpuplan exec plan.xml b -- printenv CUDA_MPS_SM_PARTITION";
    assert_contains(shell_expect(5, "%s", exec), "needs a static SM partition");
    write_text(record, "GPU-x/8\n");
    assert_contains(shell_expect(5, "%s", exec),
                    "planned 12 SMs, but its static partition gives 8");
    write_text(record, "GPU-x/12\n");
    ck_assert_str_eq(shell_expect(0, "%s", exec), "GPU-x/12\n");
}
END_TEST

TEST(a_run_records_the_sms_that_were_planned_and_those_that_were_granted)
{
    use_stand_in("sms=8 group=4 occupancy=1");
    write_text("p.csv", "sms,throughput\n2,1\n");
    write_text("d.xml", "<device version='1' name='stand-in-gpu' sms='8' boost-mhz='1500' "
                        "green-min-sms='2' green-step-sms='2'/>");
    write_text("w.xml", "<workload version='1' mechanism='green'><gpu device='d.xml'/>"
                        "<job name='a' profile='p.csv' kernel='reduce' size='1'/></workload>");
    shell_expect(
        0,
        "gpuplan plan w.xml -o plan.xml && sed -i '/<partition/s/sms=\"[0-9]*/sms=\"2/' plan.xml");
    json_t *run = shell_json("gpuplan run plan.xml --seconds 0.01 --json");
    gp_idset granted;
    assert_ok(gp_idset_parse(test_ctx, text_at(run, "partitions.0.sm_ids"), &granted));
    ck_assert(number_at(run, "partitions.0.sms") == 2 && granted.count == 4);
}
END_TEST

TEST_LOOP(a_kernel_that_hangs_ends_the_run_at_its_timeout_or_at_an_interrupt, 2)
{
    use_stand_in("sms=2 occupancy=1");
    write_text("p.csv", "sms,throughput\n2,1\n");
    write_text("d.xml", "<device version='1' name='stand-in-gpu' sms='2' boost-mhz='1500'/>");
    write_text("slow.dot", "digraph { a [seconds=1000] }");
    write_text("w.xml", "<workload version='1'><gpu device='d.xml'/>"
                        "<job name='a' profile='p.csv' graph='slow.dot'/></workload>");
    shell_expect(0, "gpuplan plan w.xml -o plan.xml");
    if (_i)
        shell_expect(124, "timeout --foreground -k 100 0.5 gpuplan run plan.xml");
    else
        assert_contains(shell_expect(5, "gpuplan run plan.xml --timeout 0.3"),
                        "job \"a\": it has hung");
}
END_TEST

TEST(exec_needs_no_room_in_another_jobs_instance)
{
    use_stand_in("sms=64 mig=21 full=1");
    write_plan("index='0' mechanism='mig'",
               "<partition job='a' mig-profile='1g.1gb' mig-start='2'/>");
    ck_assert_str_eq(shell_expect(0, "gpuplan exec plan.xml a" SHOW), INSTANCE(2) "\n");
}
END_TEST

TEST_LOOP(exec_works_under_a_daemon_that_has_a_limit_of_its_own, 2)
{
    use_stand_in(_i ? "sms=40 mps=1 ceiling=25" : "sms=40 mps=1 ceiling=50");
    write_plan("index='0' mechanism='mps' sms='40' product='" PRODUCT "'",
               "<partition job='a' sms='20' percent='50'/>");
    shell_expect(_i ? 5 : 0, "gpuplan exec plan.xml a -- true");
    assert_contains(
        shell_expect(5, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=25 gpuplan exec plan.xml a -- true"),
        "is allocated 25%");
    shell_result result = shell("gpuplan exec plan.xml a --unenforced -- true");
    ck_assert_int_eq(result.status, 0);
    ck_assert_int_eq(
        strstr(result.err, "planned 20 SMs for each process, but the MPS daemon grants 10") != NULL,
        _i);
}
END_TEST

TEST_LOOP(with_no_gpu_exec_starts_nothing_unless_told_to, 3)
{
    static const char *const cards[][2] = {
        {"index='0' mechanism='mps'", "<partition job='a' percent='50'/>"},
        {"index='0' mechanism='mps'", "<partition job='a' percent='100'/>"},
        {"index='0' mechanism='mig'", "<partition job='a' mig-profile='1g.5gb' mig-start='0'/>"}};
    use_stand_in("gpus=0 nvml=0");
    write_plan(cards[_i][0], cards[_i][1]);
    assert_contains(shell_expect(5, "gpuplan exec plan.xml a -- touch ran"), "--unenforced");
    shell_expect(0, "gpuplan exec plan.xml a --json && test ! -e ran");
    shell_expect(0, "gpuplan exec plan.xml a --unenforced -- touch ran && test -e ran");
}
END_TEST

TEST(the_power_cap_of_a_card_with_commands_is_judged_from_nvml)
{
    use_stand_in("sms=40 mps=1");
    write_text("p.csv", "percent,throughput,power_w\n100,1,1\n");
    write_text("d.xml", "<device version='1' name='stand-in-gpu' sms='40' boost-mhz='1500'/>");
    write_text("w.xml", "<workload version='1'><gpu device='d.xml' power-cap-w='2'/>"
                        "<job name='a' profile='p.csv' command='sleep 0.01'/></workload>");
    assert_contains(
        shell_expect(1, "gpuplan plan w.xml -o plan.xml && gpuplan run plan.xml --seconds 0.05"),
        "missed power-cap-w 2");
}
END_TEST

TEST_LOOP(exec_refuses_a_gpu_that_runs_above_the_plans_clock, 2)
{
    use_stand_in("sms=40 mps=1");
    write_plan("index='0' mechanism='mps' sms='40'",
               _i ? "<clock sm-ids='0-39' mhz='1000'/><partition job='a' percent='50'/>"
                  : "<clock sm-ids='0-39' mhz='1500'/><partition job='a' percent='50'/>");
    shell_result result = shell("gpuplan exec plan.xml a -- true");
    ck_assert_int_eq(result.status, _i ? 5 : 0);
    ck_assert_int_eq(strstr(result.err, "--to clocks") != NULL, _i);
}
END_TEST
