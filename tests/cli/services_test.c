/* A plan's services: their rows, their headroom and the sweep of their traffic. */
#include "tests/support/support.h"

static void write_workload(const char *cards, const char *job, double rate)
{
    write_text("a.csv", "percent,throughput,latency_ms\n100,100,10\n");
    write_text("work.xml",
               "<workload version='1' objective='cost' margin='0'><gpu device='l4' %s/>"
               "<job name='a' profile='a.csv' rate='%.9g' %s/></workload>",
               cards, rate, job);
}

static const struct {
    const char *cards, *job;
    double rate;
} services[] = {{"count='2'", "", 160},
                {"count='2'", "p99-ms='60'", 100},
                {"count='3'", "survive='gpu'", 160},
                {"count='3'", "survive='gpu' p99-ms='60'", 100}};

/* The planner is the witness: on the same cards it finds a plan up to there, and none beyond. */
TEST_LOOP(headroom_is_the_traffic_that_the_cards_still_hold, GP_LENGTH(services))
{
    write_workload(services[_i].cards, services[_i].job, services[_i].rate);
    json_t *plan = shell_json("gpuplan plan work.xml -o plan.xml --json");
    double headroom = number_at(plan, "services.0.headroom");
    ck_assert_double_gt(headroom, 0.01);
    assert_near(number_at(shell_json("gpuplan show plan.xml --json"), "services.0.headroom"),
                headroom, 1e-6);
    write_workload(services[_i].cards, services[_i].job, services[_i].rate * (0.999 + headroom));
    shell_expect(0, "gpuplan plan work.xml");
    write_workload(services[_i].cards, services[_i].job, services[_i].rate * (1.01 + headroom));
    ck_assert_int_ne(shell("gpuplan plan work.xml").status, 0);
}

TEST(the_report_leads_with_services_and_needs_no_inputs)
{
    write_workload("count='4' per-node='2' nodes='x,y'", "", 240);
    const char *text = shell_expect(0, "gpuplan plan work.xml -o plan.xml | tr -s ' '");
    assert_contains(text, " in 2 nodes under mps\n");
    assert_contains(text, "replicas rate load headroom\na ");
    ck_assert(strstr(text, "Services") < strstr(text, "Partitions"));
    shell_expect(0, "rm a.csv && gpuplan show plan.xml -o map.svg");
    assert_contains(read_text("map.svg"), ">l4 under mps: ");
    assert_contains(read_text("map.svg"), ">y</text>");
    json_t *shown = shell_json("gpuplan show plan.xml --json");
    assert_near(number_at(shown, "services.0.rate"), 240, 1e-6);
    ck_assert(json_is_null(json_at(shown, "services.0.headroom")));
}

TEST(layouts_are_counted_without_regard_to_order)
{
    const char *cards = "";
    for (int i = 0; i < 10; i++)
        cards = gp_format(test_ctx,
                          "%s<gpu index='%d' device='l4' mechanism='mps'><partition job='a' "
                          "percent='%d'/><partition job='b' percent='20'/><partition job='c' "
                          "percent='%d'/></gpu>",
                          cards, i, i % 2 ? 20 : 60, i % 2 ? 60 : 20);
    write_text("plan.xml",
               "<plan version='1' status='feasible' objective='cost' value='1' bound='1'>%s</plan>",
               cards);
    assert_contains(shell_expect(0, "gpuplan show plan.xml | tr -s ' '"), "10 l4 60% + 2 × 20%\n");
}

TEST(a_sweep_scales_all_traffic_at_once)
{
    write_workload("count='6'", "/><job name='b' profile='a.csv' rate='90'", 90);
    json_t *sweep =
        shell_json("gpuplan sweep work.xml --limit traffic --from 1 --to 4 --points 4 --json");
    for (int i = 0; i < 3; i++)
        ck_assert(number_at(sweep, gp_format(test_ctx, "points.%d.value", i)) == 2 * (i + 1));
    ck_assert_str_eq(text_at(sweep, "points.3.status"), "infeasible");
    assert_contains(shell_expect(2, "gpuplan sweep work.xml --limit rate"), "--limit traffic");
}

/* Unscaled, the recording would overload the one card of the first row. */
TEST(a_sweep_scales_recorded_traffic_too)
{
    write_workload("count='6'", "p99-ms='100'", 1);
    write_text("day.csv", "time_s,rate\n0,50\n600,150\n");
    shell_expect(0, "sed -i \"s/rate='1'/traffic='day.csv'/\" work.xml");
    json_t *sweep =
        shell_json("gpuplan sweep work.xml --limit traffic --from 0.4 --to 2 --points 2 --json");
    ck_assert(number_at(sweep, "points.0.value") == 1 && number_at(sweep, "points.1.value") == 4);
}

TEST(a_sweep_adds_whole_nodes)
{
    write_workload("per-node='4' nodes='x,y'", "", 500);
    json_t *sweep = shell_json("gpuplan sweep work.xml --limit gpus --json");
    ck_assert_uint_eq(json_array_size(json_at(sweep, "points")), 3);
    ck_assert_str_eq(text_at(sweep, "points.0.status"), "infeasible");
    ck_assert(number_at(sweep, "points.2.limit") == 12 && number_at(sweep, "points.2.value") == 8);
}

TEST(a_replan_finds_its_nodes_by_name)
{
    write_workload("per-node='1' nodes='x,y,z'", "", 160);
    shell_expect(0, "gpuplan plan work.xml -o old.xml");
    write_workload("per-node='1' nodes='y,z'", "", 160);
    assert_contains(shell_expect(0, "gpuplan plan work.xml --from old.xml -o new.xml"),
                    "1 kept, 1 started");
    json_t *plan = shell_json("gpuplan show new.xml --json");
    ck_assert_str_eq(text_at(plan, "gpus.0.node"), "y");
    ck_assert(number_at(plan, "gpus.0.partitions.0.replica") == 1);
}
