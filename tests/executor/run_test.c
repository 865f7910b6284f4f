#include "tests/support/support.h"

#define SIM " --backend sim --device die.xml"

static void profile_on_die(const char *kernels)
{
    write_text("die.xml", "<device version='1' name='die' clocking='per-sm' settable='per-sm' "
                          "min-mhz='600' step-mhz='50' idle-power-w='20' tdp-w='120'>\n"
                          "<sm id='0' fmax-mhz='1500'/><sm id='1' fmax-mhz='1600'/>\n"
                          "<sm id='2' fmax-mhz='1700'/><sm id='3' fmax-mhz='1800'/>\n"
                          "<sm id='4' fmax-mhz='1550'/><sm id='6' fmax-mhz='1650'/></device>\n");
    shell_expect(0, "for k in %s; do gpuplan profile --kernel $k -o $k.xml" SIM " || exit; done",
                 kernels);
}

static void plan(const char *attributes, const char *gpu, const char *jobs)
{
    write_text("w.xml", "<workload version='1' %s><gpu %s/>\n%s</workload>\n", attributes, gpu,
               jobs);
    shell_expect(0, "gpuplan plan w.xml -o plan.xml && gpuplan check plan.xml");
}

static void assert_as_predicted(json_t *result, double relative)
{
    json_t *jobs = json_at(result, "jobs");
    for (size_t j = 0; j < json_array_size(jobs); j++) {
        json_t *job = json_array_get(jobs, j);
        assert_near(number_at(job, "measured"), number_at(job, "predicted"), relative);
        ck_assert(json_is_true(json_at(job, "qos_met")));
    }
}

TEST(a_plan_on_unequal_sms_runs_as_predicted_and_proves_its_blocks)
{
    profile_on_die("sgemm chase");
    plan("", "device='die.xml'",
         "<job name='a' profile='sgemm.xml' min-share='0.5'/><job name='b' profile='chase.xml' "
         "min-share='0.3'/>");
    json_t *result = shell_json("gpuplan run plan.xml --backend sim --json -o run.xml");
    assert_as_predicted(result, 0.02);
    ck_assert_str_eq(text_at(result, "backend"), "sim");
    ck_assert_double_gt(number_at(result, "partitions.0.blocks"), 0);
    assert_contains(read_text("plan.xml"),
                    gp_format(test_ctx, "sm-ids=\"%s\"", text_at(result, "partitions.1.sm_ids")));
    assert_contains(shell_expect(0, "gpuplan run plan.xml --backend sim"), "ran exactly once");
    shell_expect(0, "gpuplan run plan.xml --backend sim -o again.xml && cmp run.xml again.xml");
}
END_TEST

TEST(a_missed_floor_is_reported_and_is_exit_1)
{
    profile_on_die("sgemm");
    plan("", "device='die.xml'",
         "<job name='a' profile='sgemm.xml' min-share='0.6'/><job name='b' profile='sgemm.xml' "
         "weight='9'/>");
    shell_expect(0, "sed 's/fmax-mhz=.1/fmax-mhz=\\x27/g' die.xml >slow.xml");
    const char *said =
        shell_expect(1, "gpuplan run plan.xml --backend sim --device slow.xml --json");
    assert_contains(said, "\"qos_met\": false");
    assert_contains(said, "job \"a\" missed min-share 0.6");
}
END_TEST

TEST(what_cannot_be_run_is_refused)
{
    profile_on_die("sgemm");
    plan("", "device='die.xml'", "<job name='a' profile='sgemm.xml'/>");
    assert_contains(shell_expect(2, "gpuplan run plan.xml --backend cpu"), "the plan is for die");
    assert_contains(shell_expect(2, "gpuplan run plan.xml --backend sim --device t4"),
                    "this is t4");
    assert_contains(shell_expect(2, "gpuplan run plan.xml --backend sim -o w.xml"), "is an input");
    assert_contains(shell_expect(5, "CUDA_VISIBLE_DEVICES= gpuplan run plan.xml"), "--backend sim");

    write_text("table.csv", "sms,throughput\n1,10\n6,50\n");
    plan("", "device='die.xml'", "<job name='a' profile='table.csv'/>");
    assert_contains(shell_expect(2, "gpuplan run plan.xml --backend sim"), "nothing to run");
    plan("", "device='die.xml'", "<job name='a' profile='table.csv' kernel='sgemm'/>");
    shell_expect(0, "gpuplan run plan.xml --backend sim");
}
END_TEST

TEST(a_frequency_plan_runs_at_its_clocks)
{
    profile_on_die("sgemm");
    plan("margin='0' ", "device='die.xml' power-cap-w='60'", "<job name='a' profile='sgemm.xml'/>");
    assert_contains(read_text("plan.xml"), "<clock");
    json_t *result = shell_json("gpuplan run plan.xml --backend sim --json");
    assert_as_predicted(result, 0.02);
    assert_near(number_at(result, "power_w"), 60, 0.2);
    ck_assert(!json_object_get(result, "emulated"));
}
END_TEST

TEST_LOOP(every_mechanism_can_be_simulated, 3)
{
    static const char *const mechanisms[] = {"green", "mps", "mig"};
    shell_expect(0, "gpuplan profile --kernel sgemm --backend sim --device a30 -o sgemm.xml");
    plan(gp_format(test_ctx, "mechanism='%s' objective='fairness'", mechanisms[_i]), "device='a30'",
         "<job name='a' profile='sgemm.xml'/><job name='b' profile='sgemm.xml'/>");
    assert_as_predicted(shell_json("gpuplan run plan.xml --backend sim --seconds 1 --json"), 0.05);
}
END_TEST

TEST(a_service_holds_its_p99_and_fails_it_when_offered_more_than_it_can_do)
{
    profile_on_die("stream");
    plan("", "device='die.xml' count='3'",
         "<job name='a' profile='stream.xml' rate='700' p99-ms='30'/>");
    json_t *result = shell_json("gpuplan run plan.xml --backend sim --seconds 60 --json");
    assert_as_predicted(result, 0.02);
    assert_near(number_at(result, "jobs.0.measured"), 700, 0.02);
    ck_assert_uint_ge(json_array_size(json_at(result, "partitions")), 2);

    write_text("load.csv", "time_s,rate\n0,700\n1,3000\n");
    plan("", "device='die.xml' count='3'",
         "<job name='a' profile='stream.xml' rate='700' p99-ms='30' load='load.csv'/>");
    assert_contains(shell_expect(1, "gpuplan run plan.xml --backend sim"), "missed p99-ms 30");
}
END_TEST

TEST(a_service_that_cannot_keep_up_misses_its_rate)
{
    profile_on_die("sgemm");
    write_text("hopeful.csv", "sms,throughput\n1,100\n6,600\n");
    plan("", "device='die.xml'", "<job name='a' profile='hopeful.csv' kernel='sgemm' rate='100'/>");
    assert_contains(shell_expect(1, "gpuplan run plan.xml --backend sim"), "missed rate 100");
}
END_TEST

TEST(the_whole_loop_works_on_cpu)
{
    shell_expect(0, "gpuplan probe --backend cpu -o cpu.xml && gpuplan profile --backend cpu "
                    "--kernel coulomb --points 2 --seconds 0.05 -o k.xml");
    assert_contains(read_text("cpu.xml"), "backend=\"cpu\"");
    plan("", "device='cpu.xml'", "<job name='a' profile='k.xml'/>");
    json_t *result = shell_json("gpuplan run plan.xml --backend cpu --seconds 0.1 --json");
    ck_assert_str_eq(text_at(result, "origin"), "measured");
    ck_assert_double_gt(number_at(result, "partitions.0.blocks"), 0);
    ck_assert(!json_object_get(result, "emulated"));

    shell_expect(0, "sed -i 's/settable=\"none\"/settable=\"global\" min-mhz=\"100\" "
                    "step-mhz=\"10\"/' cpu.xml");
    write_text("powered.csv", "sms,throughput,power_w\n1,10,100\n");
    plan("", "device='cpu.xml' power-cap-w='50'",
         "<job name='a' profile='powered.csv' kernel='coulomb'/>");
    assert_contains(shell_expect(1, "gpuplan run plan.xml --backend cpu --seconds 0.1"),
                    "emulated");
}
END_TEST

static double mean_error(const char *options)
{
    json_t *result = shell_json("gpuplan run plan.xml --backend sim --json %s", options);
    return (fabs(number_at(result, "jobs.0.predicted") / number_at(result, "jobs.0.measured") - 1) +
            fabs(number_at(result, "jobs.1.predicted") / number_at(result, "jobs.1.measured") -
                 1)) /
           2;
}

TEST(a_run_that_is_fed_back_brings_the_next_plan_closer)
{
    static const char jobs[] =
        "<job name='a' profile='stream.xml'/><job name='b' profile='stencil.xml'/>";
    shell_expect(0,
                 "gpuplan probe --backend sim --device t4 -o t4.xml && for k in stream stencil; do "
                 "gpuplan profile --backend sim --device t4.xml --kernel $k -o $k.xml; done");
    plan("objective='fairness'", "device='t4.xml'", jobs);
    double before = mean_error("--calibrate learnt.xml");
    plan("objective='fairness'", "device='learnt.xml'", jobs);
    ck_assert_double_lt(mean_error(""), before);
}
END_TEST

TEST(a_task_graph_is_a_job_like_any_other)
{
    profile_on_die("sgemm");
    shell_expect(0, "gpuplan profile --graph cholesky -o graph.xml" SIM);
    plan("objective='fairness'", "device='die.xml'",
         "<job name='a' profile='sgemm.xml'/><job name='b' profile='graph.xml'/>");
    assert_as_predicted(shell_json("gpuplan run plan.xml --backend sim --json"), 0.05);
}
END_TEST
