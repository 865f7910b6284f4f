#include "models/curve/curve.h"
#include "src/format/load.h"
#include "src/profiler/sweep.h"
#include "tests/support/support.h"

#define ON_H100 "gpuplan profile --backend sim --device h100-sxm "
#define ON_CPU "gpuplan profile --backend cpu --seconds 0.01 --points 2 "

static gp_profile *load(const char *path)
{
    gp_profile *profile = gp_profile_load(test_ctx, &(gp_profile_source){.path = path});
    assert_ok(profile);
    return profile;
}

TEST(every_listed_kernel_can_be_profiled_on_a_bare_device)
{
    write_text("die.xml", "<device version='1' name='die'><sm id='3' fmax-mhz='900'/>"
                          "<sm id='7' fmax-mhz='1000'/></device>");
    const char *count =
        shell_expect(0, "gpuplan profile --list | while read -r k; do gpuplan profile "
                        "--kernel $k --backend sim --device die.xml -o $k.xml; "
                        "done | grep -c '2 points'");
    ck_assert_str_eq(count, shell_expect(0, "gpuplan profile --list | wc -l"));
    assert_near(load("sgemm.xml")->mhz, 900, 1e-9);
}
END_TEST

TEST(sim_measures_clock_share_traffic_and_power)
{
    shell_expect(0, ON_H100 "--kernel sgemm -o a.xml && " ON_H100 "--kernel stream -o b.xml");
    const gp_profile *compute = load("a.xml"), *stream = load("b.xml");
    ck_assert_int_eq(compute->point_count, 132);
    ck_assert_str_eq(compute->program.kernel, "sgemm");
    ck_assert_int_eq(compute->provenance.origin, GP_ORIGIN_SIMULATED);
    const gp_point *full = &stream->points[131];
    ck_assert(compute->points[131].clock_share > 0.95 && full->clock_share < 0.1);
    ck_assert(full->dram_gbs > 2800 && full->dram_gbs < 3350);
    ck_assert(full->power_w > 100 && full->power_w < 700 && full->memory_mib == 1024);
    ck_assert_double_eq(full->spread, 0);
}
END_TEST

TEST(sizes_batches_and_clocks_can_be_chosen)
{
    shell_expect(0, ON_H100 "--kernel coulomb --sms 4,100 --batch 1,8 --mhz 990,1980 -o a.xml");
    const gp_profile *profile = load("a.xml");
    ck_assert_int_eq(profile->point_count, 8);
    assert_near(profile->points[2].throughput, 2 * profile->points[0].throughput, 0.01);
    ck_assert_double_gt(profile->points[7].latency_ms, 4 * profile->points[3].latency_ms);

    shell_expect(0, ON_H100 "--kernel coulomb --mechanism green -o b.xml");
    ck_assert(load("b.xml")->point_count == 15 && load("b.xml")->mechanism == GP_GREEN);
    shell_expect(0, ON_H100 "--kernel coulomb --quick -o c.xml");
    ck_assert_int_eq(load("c.xml")->point_count, 12);
}
END_TEST

TEST_LOOP(bad_usage_names_its_cause_and_keeps_the_old_file, 10)
{
    static const char *const cases[][2] = {
        {ON_H100 "--kernel sgem", "sgemm"},
        {ON_H100 "--kernel sgemm --sms 133", "1 to 132"},
        {ON_H100 "--kernel sgemm --percent 50", "--sms"},
        {ON_H100 "--kernel sgemm --batch 0", "--batch"},
        {ON_H100, "give one of"},
        {ON_H100 "-- true", "sim cannot"},
        {"gpuplan profile --backend sim --kernel sgemm", "--device"},
        {ON_CPU "--kernel sgemm --mhz 1000", "--backend sim"},
        {ON_CPU "--pattern 'speed (.*)' -- echo hello", "its last words: hello"},
        {ON_CPU "-- ./absent", "127"},
    };
    write_text("a.xml", "old");
    assert_contains(
        shell_expect(2, "gpuplan profile -o a.xml %s", cases[_i][0] + strlen("gpuplan profile")),
        cases[_i][1]);
    ck_assert_str_eq(read_text("a.xml"), "old");
}
END_TEST

TEST(probe_on_sim_finds_the_bandwidth_knee_and_keeps_the_clocks)
{
    json_t *device = shell_json("gpuplan probe --backend sim --device h100-sxm -o d.xml --json");
    ck_assert_str_eq(text_at(device, "backend"), "sim");
    ck_assert_double_eq(number_at(shell_json("gpuplan show d.xml --json"), "sms"), 132);
    double one = number_at(device, "bandwidth.0.gbs"), all = number_at(device, "bandwidth.11.gbs");
    ck_assert(all > 2800 && all < 3350 && all < 40 * one);
}
END_TEST

TEST(a_command_is_given_each_set_of_cores_and_batch)
{
    write_text("my job",
               "echo speed $(($(nproc) * 100 + GPUPLAN_BATCH))\n[ $GPUPLAN_BATCH -lt 9 ]\n");
    shell_expect(0,
                 "mkdir out && " ON_CPU "-o out/a.xml --batch 1,4,9 --pattern 'speed ([0-9]+)' -- "
                 "sh 'my job'");
    const gp_profile *profile = load("out/a.xml");
    for (const gp_point *point = profile->points; point < profile->points + profile->point_count;
         point++)
        ck_assert_double_eq(point->throughput,
                            point->batch == 9 ? 0 : point->size[GP_UNIT_SMS] * 100 + point->batch);
    ck_assert(profile->program.repeats && profile->points->memory_mib > 0);
    ck_assert_str_eq(profile->program.command, "sh 'my job'");

    write_text("out/w.xml", "<workload version='1'><gpu device='cpu.xml'/>"
                            "<job name='a' profile='a.xml'/></workload>");
    json_t *result = shell_json("cd out && gpuplan probe --backend cpu -o cpu.xml >log && gpuplan "
                                "plan w.xml -o p.xml >log && gpuplan run p.xml --backend cpu "
                                "--seconds 0.05 --json");
    assert_near(number_at(result, "jobs.0.measured"), number_at(result, "jobs.0.predicted"), 0.01);
}
END_TEST

TEST(a_timed_command_has_a_latency_for_each_batch)
{
    shell_expect(0, ON_CPU "-o a.xml --batch 3 --procs 2 -- sleep 0.02");
    const gp_point *point = load("a.xml")->points;
    ck_assert_double_ge(point->latency_ms, 20);
    assert_near(point->throughput, 1000.0 * 3 * 2 / point->latency_ms, 1e-6);
    ck_assert_int_ge(point->samples, 3);
}
END_TEST

/* A curve that takes long enough to be saved, and whose meter breaks after some points. */
typedef struct {
    gp_meter meter;
    int calls, most_calls;
    double speed;
} fragile_meter;

static bool measure_fragile(gp_ctx *ctx, gp_meter *meter, gp_point *point)
{
    fragile_meter *self = (fragile_meter *)meter;
    if (++self->calls == self->most_calls)
        shell_expect(0, "sleep 0.3");
    point->throughput = self->speed * sqrt(point->size[GP_UNIT_SMS]);
    return self->calls <= self->most_calls || gp_fail(ctx, GP_SYSTEM_FAILED, "broken");
}

TEST_LOOP(an_interrupted_sweep_resumes_unless_the_job_has_changed, 3)
{
    gp_sweep sweep = {.most_sizes = 12, .checkpoint = "a.partial"};
    assert_ok(gp_idset_parse(test_ctx, "1-132", &sweep.sizes));
    const gp_profile blank = {.name = "a", .program.kernel = "a", .mechanism = GP_PIN};
    gp_profile profile = blank;
    fragile_meter meter = {{.measure = measure_fragile}, 0, 7, 10};
    assert_fails(gp_sweep_run(test_ctx, &sweep, &meter.meter, &profile), GP_SYSTEM_FAILED,
                 "broken");

    profile = blank;
    meter = (fragile_meter){{.measure = measure_fragile}, 0, 99, _i == 1 ? 20 : 10};
    profile.program.size = _i == 2;
    assert_ok(gp_sweep_run(test_ctx, &sweep, &meter.meter, &profile));
    ck_assert_int_eq(meter.calls, _i == 0 ? 1 + 12 - 7 : 12);
    ck_assert_int_eq(profile.point_count, 12);
    assert_near(profile.points->throughput, meter.speed, 1e-9);
}
END_TEST

TEST(a_quick_profile_steps_where_the_full_one_does)
{
    shell_expect(0, ON_H100 "--kernel sgemm --quick -o quick.xml && " ON_H100
                            "--kernel sgemm -o full.xml");
    const gp_profile *full = load("full.xml");
    const gp_curve *quick = gp_curve_new(test_ctx, load("quick.xml"), NULL);
    for (const gp_point *point = full->points; point < full->points + full->point_count; point++) {
        gp_prediction between;
        gp_query query = {.size = point->size[GP_UNIT_SMS], .batch = 1, .procs = 1};
        ck_assert(gp_curve_at(quick, query, &between));
        assert_near(between.throughput, point->throughput, 0.002);
    }
}
END_TEST

/* Size 2 is disturbed once, and size 4 is always slow. */
static bool measure_dipping(gp_ctx *ctx, gp_meter *meter, gp_point *point)
{
    (void)ctx;
    int sms = point->size[GP_UNIT_SMS];
    bool disturbed = sms == 2 && ((fragile_meter *)meter)->calls++ == 0;
    point->throughput = disturbed || sms == 4 ? 1 : 10 * sms;
    point->spread = 0.01;
    return true;
}

TEST(a_dip_is_measured_again_and_kept_only_if_it_stays)
{
    gp_sweep sweep = {.sizes = {(int[]){1, 2, 3, 4, 5}, 5}};
    gp_profile profile = {.name = "a"};
    fragile_meter meter = {.meter.measure = measure_dipping};
    assert_ok(gp_sweep_run(test_ctx, &sweep, &meter.meter, &profile));
    ck_assert_int_eq(profile.point_count, 5);
    ck_assert(profile.points[1].throughput == 20 && profile.points[3].throughput == 1);
}
END_TEST
