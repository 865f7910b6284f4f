/* Fleets that the first packing does not settle. */
#include "tests/support/support.h"

static json_t *plan_and_check(const char *options)
{
    json_t *plan = shell_json("gpuplan plan workload.xml %s -o plan.xml --json", options);
    shell_expect(0, "gpuplan check plan.xml");
    return plan;
}

/* Only the full search may prove the plan. */
static double value_added_by_the_proof(void)
{
    json_t *quick = plan_and_check("--solver heuristic"), *plan = plan_and_check("");
    ck_assert_str_eq(text_at(quick, "status"), "feasible");
    ck_assert_str_eq(text_at(plan, "status"), "optimal");
    return number_at(plan, "value") - number_at(quick, "value");
}

/* 91 sizes at six settings each are more than are simulated at first. */
static void write_services(void)
{
    static const int batches[] = {2, 8, 32};
    const char *table = "percent,batch,procs,throughput\n";
    for (int percent = 10; percent <= 100; percent += 30) {
        for (int i = 0; i < 6; i++) {
            int batch = batches[i / 2], procs = 1 + i % 2;
            double ms = (5 + 0.6 * batch * pow(100.0 / percent, 0.8)) * pow(procs, 0.7);
            table = gp_format(test_ctx, "%s%d,%d,%d,%g\n", table, percent, batch, procs,
                              1000 * batch * procs / ms);
        }
    }
    write_text("speeds.csv", "%s", table);
    write_text("workload.xml",
               "<workload version='1'><gpu device='a100-sxm-80gb' count='8'/>"
               "<job name='a' profile='speeds.csv' max-procs='2' rate='900' p99-ms='30'/>"
               "<job name='b' profile='speeds.csv' max-procs='2' rate='250' p99-ms='40'/>"
               "</workload>");
}

TEST(a_few_services_with_many_settings_get_a_proven_count)
{
    write_services();
    ck_assert_str_eq(text_at(plan_and_check(""), "status"), "optimal");
}
END_TEST

/* Two dies hold four jobs, two each. The best cut of one die gives each job the mean clock. */
TEST(unequal_sms_are_dealt_fairly_on_each_card_of_a_fleet)
{
    write_text("die.xml", "<device version='1' name='die' clocking='per-sm'>"
                          "<sm id='0' fmax-mhz='1800'/><sm id='1' fmax-mhz='1600'/>"
                          "<sm id='2' fmax-mhz='1400'/><sm id='3' fmax-mhz='1200'/></device>");
    write_text("linear.csv", "sms,throughput\n1,10\n2,20\n3,30\n4,40\n");
    write_text("workload.xml",
               "<workload version='1' objective='fairness'><gpu device='die.xml' count='2'/>"
               "<job name='a' profile='linear.csv'/><job name='b' profile='linear.csv'/>"
               "<job name='c' profile='linear.csv'/><job name='d' profile='linear.csv'/>"
               "</workload>");
    assert_near(number_at(plan_and_check(""), "value"), 0.5, 1e-6);
}
END_TEST

TEST(a_service_leaves_the_fast_sms_to_a_job_that_earns_by_them)
{
    write_text("die.xml", "<device version='1' name='die' clocking='per-sm'>"
                          "<sm id='0' fmax-mhz='1600'/><sm id='1' fmax-mhz='1400'/></device>");
    write_text("linear.csv", "sms,throughput\n1,15\n2,30\n");
    write_text("workload.xml",
               "<workload version='1'><gpu device='die.xml' count='2'/>"
               "<job name='a' profile='linear.csv' rate='13.9'/>"
               "<job name='b' profile='linear.csv'/><job name='c' profile='linear.csv'/>"
               "</workload>");
    assert_near(number_at(plan_and_check(""), "value"), (13.9 + 16 + 30) / 30, 1e-6);
}
END_TEST

static void write_streams_and_computes(int cards, const char *stream_limits)
{
    write_text("stream.csv", "sms,throughput,dram_pct\n10,40,40\n20,80,80\n40,95,95\n");
    write_text("compute.csv", "sms,throughput,dram_pct\n10,10,1\n40,40,4\n");
    write_text("workload.xml",
               "<workload version='1' margin='0'><gpu device='t4' count='%d'/>"
               "<job name='a' profile='stream.csv' %s/><job name='b' profile='stream.csv' %s/>"
               "<job name='c' profile='stream.csv' %s/><job name='d' profile='compute.csv'/>"
               "</workload>",
               cards, stream_limits, stream_limits, stream_limits);
}

TEST(a_few_jobs_that_contend_get_a_proven_plan)
{
    write_streams_and_computes(2, "");
    ck_assert_double_ge(value_added_by_the_proof(), 0);
}
END_TEST

/* Two streams would fit on a card if they did not slow each other. */
TEST(a_fleet_that_is_too_small_only_under_contention_is_proven_so)
{
    write_streams_and_computes(2, "min-share='0.7'");
    assert_contains(shell_expect(3, "gpuplan plan workload.xml"),
                    "need 3 GPUs of type t4, and there are 2");
    write_streams_and_computes(3, "min-share='0.7'");
    plan_and_check("");
}
END_TEST

TEST(a_programme_on_which_the_simplex_method_goes_round_is_solved)
{
    write_text("p.xml", "<profile version='1' mhz='1400'>"
                        "<point slices='1' throughput='10.4766' power-w='30.74'/>"
                        "<point slices='2' throughput='16.7014' power-w='61.48'/>"
                        "<point slices='3' throughput='21.9395' power-w='92.22'/>"
                        "<point slices='4' throughput='26.6247' power-w='123'/>"
                        "<point slices='5' throughput='30.9376' power-w='153.7'/>"
                        "<point slices='6' throughput='34.9751' power-w='184.4'/>"
                        "<point slices='7' throughput='38.7973' power-w='215.2'/>"
                        "</profile>");
    write_text(
        "workload.xml",
        "<workload version='1' objective='energy' mechanism='mig' margin='0'>"
        "<gpu device='a100-sxm-80gb' power-cap-w='161.635291'/>"
        "<job name='a' profile='p.xml' rate='30.6995121' max-service-ms='72.103781'/></workload>");
    ck_assert_str_eq(text_at(plan_and_check(""), "status"), "optimal");
}
END_TEST

TEST(a_slower_batch_that_draws_less_lets_two_jobs_share_a_capped_card)
{
    write_text("batches.csv", "slices,batch,throughput,power_w\n1,1,10,20\n1,4,30,40\n");
    write_text("die.xml",
               "<device version='1' sms='2' boost-mhz='1000' settable='none'><mig-profile "
               "name='1g' slices='1' sms='1' slots='1' starts='0-1'/></device>");
    write_text("workload.xml",
               "<workload version='1'><gpu device='die.xml' count='2' power-cap-w='45'/>"
               "<job name='a' profile='batches.csv' rate='9'/>"
               "<job name='b' profile='batches.csv' rate='9'/></workload>");
    assert_near(number_at(plan_and_check(""), "value"), 1, 1e-9);
}
END_TEST

/* Each limit is its figure, rounded to nine digits on the side that breaks it. */
TEST(limits_that_are_copied_from_a_plan_can_be_met)
{
    write_text("job.csv", "slices,throughput,power_w\n7,10.000000055,1.00000004\n");
    write_text("workload.xml", "<workload version='1'><gpu device='die.xml' power-cap-w='101'/>"
                               "<job name='a' profile='job.csv' rate='10.0000001'/></workload>");
    write_text("die.xml", "<device version='1' sms='2' boost-mhz='1000' settable='none' "
                          "idle-power-w='100'><mig-profile "
                          "name='7g' slices='7' sms='2' slots='1' starts='0'/></device>");
    assert_near(number_at(plan_and_check(""), "value"), 1, 1e-9);
}
END_TEST

TEST(a_fleet_whose_only_p99_limit_is_a_pipelines_is_planned_under_contention)
{
    write_text("stream.csv", "sms,throughput,dram_pct\n10,400,40\n20,800,80\n40,950,95\n");
    write_text("workload.xml",
               "<workload version='1' objective='throughput'><gpu device='t4' count='2'/>"
               "<job name='a' profile='stream.csv'/><job name='b' profile='stream.csv'/>"
               "<job name='c' profile='stream.csv'/><job name='d' profile='stream.csv'/>"
               "<pipeline name='p' rate='100' p99-ms='20'><stage job='a'/><stage job='b'/>"
               "</pipeline></workload>");
    plan_and_check("--solver heuristic");
}
END_TEST
