#include "models/core/number.h"
#include "tests/support/support.h"

#include <stdlib.h>

enum { SMS = 12, STAGES = 3 };

static void write_workload(const char *gpu, const char *jobs, const char *pipeline)
{
    write_text("die.xml", "<device version='1' name='die' sms='%d' boost-mhz='1000'/>", SMS);
    write_text("w.xml",
               "<workload version='1'>\n<gpu device='die.xml' %s/>\n"
               "<job name='a' profile='0.csv'/><job name='b' profile='1.csv'/>"
               "<job name='c' profile='2.csv'/>%s\n<pipeline name='line' %s>\n"
               "<stage job='a'/><stage job='b'/><stage job='c'/></pipeline></workload>",
               gpu, jobs, pipeline);
}

static void write_curve(int job, const double *throughput)
{
    const char *text = "sms,throughput\n";
    for (int sms = 1; sms <= SMS; sms++)
        text = gp_format(test_ctx, "%s%d,%.9g\n", text, sms, throughput[sms]);
    write_text(gp_format(test_ctx, "%d.csv", job), "%s", text);
}

/* One SM passes 100, 50 and 100/3 items a second. */
static void write_linear_curves(void)
{
    for (int job = 0; job <= STAGES; job++) {
        double throughput[SMS + 1];
        for (int sms = 1; sms <= SMS; sms++)
            throughput[sms] = 100.0 * sms / (job + 1);
        write_curve(job, throughput);
    }
}

#define NEIGHBOUR "<job name='rest' profile='3.csv'/>"

TEST(the_stages_are_balanced)
{
    write_linear_curves();
    write_workload("", "", "rate='90'");
    json_t *plan = shell_json("gpuplan plan w.xml --json");
    for (int i = 0; i < STAGES; i++)
        assert_near(number_at(plan, gp_format(test_ctx, "pipelines.0.stages.%d.throughput", i)),
                    200, 1e-6);
    assert_near(number_at(plan, "pipelines.0.service_ms"), 15, 1e-6);
}

TEST_LOOP(the_latency_is_divided_as_exhaustive_search_would, 25)
{
    unsigned short seed[3] = {1, _i, 7};
    double throughput[STAGES + 1][SMS + 1] = {0}, limit_ms = 7 + 9 * erand48(seed), best = 0;
    for (int job = 0; job <= STAGES; job++) {
        for (int sms = 1; sms <= SMS; sms++)
            throughput[job][sms] = throughput[job][sms - 1] + round(20 + 200 * erand48(seed));
        write_curve(job, throughput[job]);
    }
    for (int a = 1; a < SMS; a++)
        for (int b = 1; a + b < SMS; b++)
            for (int c = 1; a + b + c < SMS; c++)
                if (1e3 / throughput[0][a] + 1e3 / throughput[1][b] + 1e3 / throughput[2][c] <=
                    limit_ms)
                    best = fmax(best, throughput[3][SMS - a - b - c]);
    write_workload("", NEIGHBOUR, gp_format(test_ctx, "rate='10' max-service-ms='%.9g'", limit_ms));
    if (!best) {
        assert_contains(shell_expect(3, "gpuplan plan w.xml"), "of pipeline \"line\"");
        return;
    }
    json_t *plan = shell_json("gpuplan plan w.xml -o plan.xml --json");
    double value = best / throughput[3][SMS];
    for (int job = 0; job < STAGES; job++)
        value += 10 / throughput[job][SMS];
    assert_near(number_at(plan, "value"), value, 1e-6);
    ck_assert_str_eq(text_at(plan, "status"), "optimal");
    shell_expect(0, "gpuplan check plan.xml");
}

TEST(a_limit_that_cannot_be_met_names_one_that_can)
{
    write_linear_curves();
    write_workload("", "", "rate='90' max-service-ms='10'");
    const char *cure = strstr(shell_expect(3, "gpuplan plan w.xml"), "from 10 to ");
    ck_assert(cure);
    double limit_ms = strtod(cure + strlen("from 10 to "), NULL);
    /* The best is 3, 4 and 5 SMs. */
    assert_near(limit_ms, 10.0 / 3 + 5 + 6, 0.011);
    write_workload("", "", gp_format(test_ctx, "rate='90' max-service-ms='%.9g'", limit_ms));
    shell_expect(0, "gpuplan plan w.xml");
    write_workload("count='3'", "", "rate='90' max-service-ms='10'");
    assert_near(number_at(shell_json("gpuplan plan w.xml -o old.xml --json"), "value"), 2, 1e-9);
    write_workload("count='3'", "", "rate='90' max-service-ms='9'");
    shell_expect(0,
                 "gpuplan plan w.xml --from old.xml --lost 0 -o new.xml && gpuplan check new.xml");
}

TEST(check_holds_the_sum_and_the_figures)
{
    write_linear_curves();
    write_workload("", NEIGHBOUR, "rate='20' p99-ms='60'");
    shell_expect(0, "gpuplan plan w.xml -o plan.xml && gpuplan check plan.xml");
    shell_expect(0, "sed '/<pipeline/s/p99-ms=\"[^\"]*\"/p99-ms=\"1\"/' plan.xml >rosy.xml");
    assert_contains(shell_expect(1, "gpuplan check rosy.xml"), "pipeline line: p99-ms is 1,");
    shell_expect(0, "sed -E '/<partition job=\"c\"/{s/ sms=\"[0-9]+\"/ sms=\"1\"/;"
                    "s/sm-ids=\"([0-9]+)[^\"]*\"/sm-ids=\"\\1\"/}' plan.xml >slow.xml");
    assert_contains(shell_expect(1, "gpuplan check slow.xml"), "above its p99-ms of 60");
}

TEST(a_faulty_chain_is_refused_with_its_line)
{
    write_linear_curves();
    write_workload("", "", "rate='9'");
    shell_expect(0, "sed \"s/job='b'/job='z'/\" w.xml >unknown.xml;"
                    "sed \"s/job='b'/job='a'/\" w.xml >twice.xml");
    assert_contains(shell_expect(2, "gpuplan plan unknown.xml"),
                    "unknown.xml:5: pipeline \"line\"");
    assert_contains(shell_expect(2, "gpuplan plan twice.xml"), "one stage of one pipeline");
}

static void plan_example(const char *edit)
{
    shell_expect(0,
                 "cp -R '%s' '%s' . && chmod -R u+w . && sed -i '%s' pipeline/workload.xml &&"
                 "gpuplan plan pipeline/workload.xml -o plan.xml",
                 source_path("examples/h100"), source_path("examples/pipeline"), edit);
}

TEST(a_simulated_run_times_items_from_end_to_end)
{
    plan_example("/train\"/d");
    json_t *run = shell_json("gpuplan run plan.xml --backend sim --seconds 1 --json");
    ck_assert(json_is_true(json_at(run, "pipelines.0.qos_met")));
    assert_near(number_at(run, "jobs.2.measured"), number_at(run, "jobs.0.measured"), 0.03);
    double p99_ms = number_at(run, "pipelines.0.p99_ms");
    ck_assert(p99_ms > number_at(run, "pipelines.0.latency_ms") && p99_ms < 20);
}

TEST(a_slow_stage_holds_back_those_before_it)
{
    write_text("flood.csv", "time_s,rate\n0,100000\n");
    plan_example("/train\"/d; s|rate=\"100\"|& load=\"../flood.csv\"|");
    shell_result result = shell("gpuplan run plan.xml --backend sim --seconds 0.2 --json");
    json_t *run = json_loads(result.out, 0, NULL);
    ck_assert_msg(result.status == 1 && run, "%s", result.err);
    ck_assert(json_is_false(json_at(run, "pipelines.0.qos_met")));
    double first = number_at(run, "jobs.0.measured"), last = number_at(run, "jobs.2.measured");
    /* No more than both rings' slots can lie between the first stage and the last. */
    ck_assert(last > 0 && first >= last && (first - last) * 0.2 <= 8 + 1e-6);
    json_decref(run);
}

/* The fleet's solver sees the stages' p99 as caps, in a model in which no job has one of its own.
 */
TEST(a_p99_is_divided_among_stages_that_contend_on_several_cards)
{
    plan_example("s/h100-sxm\"/& count=\"2\"/; s/p99-ms=\"20\"/p99-ms=\"6\"/");
    shell_expect(0, "gpuplan check plan.xml");
}
