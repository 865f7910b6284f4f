#include "src/format/catalogue.h"
#include "src/format/load.h"
#include "src/format/xml/documents.h"
#include "tests/support/support.h"

#define DEVICE(attributes, body) "<device version=\"1\" " attributes ">\n" body "</device>\n"
#define SM "<sm id=\"0\" fmax-mhz=\"1500\"/>\n"

static gp_device *device_from(const char *text)
{
    write_text("d.xml", "%s", text);
    return gp_device_load(test_ctx, NULL, "d.xml", NULL);
}

static const char *const bad_devices[][2] = {
    {"", "d.xml:1: the file is empty"},
    {"<device version=\"1\">\n<sm id=\"0\" fmax", "d.xml:2: broken or incomplete XML"},
    {"<device version=\"1\">\n" SM, "broken or incomplete XML"},
    {"<device version=\"2\" novelty=\"x\"/>", "d.xml:1: format version 2 is newer"},
    {"<device/>", "needs version=\"1\""},
    {"<plan version=\"1\"/>", "this is a <plan> file, where a <device> is needed"},
    {DEVICE("", ""), "the device has no SMs"},
    {DEVICE("clockng=\"global\"", SM), "no attribute \"clockng\"; did you mean clocking?"},
    {DEVICE("clocking=\"each\"", SM), "must be global, per-gpc or per-sm"},
    {DEVICE("clocking=\"per-gpc\"", SM), "d.xml:2: SM 0 has no gpc"},
    {DEVICE("", "<smm/>"), "d.xml:2: <device> has no element \"smm\"; did you mean sm?"},
    {DEVICE("", "<sm id=\"0\"/>"), "<sm> needs the attribute fmax-mhz"},
    {DEVICE("", "<sm id=\"0\" fmax-mhz=\"NaN\"/>"), "fmax-mhz: \"NaN\" is not a finite number"},
    {DEVICE("", "<sm id=\"0\" fmax-mhz=\"1e999\"/>"), "not a finite number"},
    {DEVICE("", "<sm id=\"0\" fmax-mhz=\"-5\"/>"), "must be above 0"},
    {DEVICE("", "<sm id=\"0\" fmax-mhz=\"1,5\"/>"), "write a decimal point"},
    {DEVICE("", "<sm id=\"0.5\" fmax-mhz=\"9\"/>"), "not a whole number"},
    {DEVICE("", "<sm id=\"99999999999\" fmax-mhz=\"9\"/>"), "must be at most 65535"},
    {DEVICE("", SM SM), "d.xml:3: SM id 0 is listed twice"},
    {DEVICE("", SM "1500"), "stray text"},
    {DEVICE("", SM "<limits/><limits/>"), "at most 1 <limits>"},
    {DEVICE("xmlns=\"urn:x\"", SM), "no XML namespace"},
    {DEVICE("name=\"&secret;\"", SM), "broken or incomplete XML"},
    {"<!DOCTYPE device [<!ENTITY e SYSTEM \"secret\">]>" DEVICE("name=\"&e;\"", SM), "DTD"},
    {"<!DOCTYPE device SYSTEM \"secret\">" DEVICE("", SM), "DTD"},
};

TEST_LOOP(bad_xml_names_its_file_line_and_cause, GP_LENGTH(bad_devices))
{
    assert_fails(device_from(bad_devices[_i][0]), GP_BAD_INPUT, bad_devices[_i][1]);
}

TEST(input_past_a_limit_is_refused)
{
    shell_expect(
        0, "{ echo '<device version=\"1\">'; seq 0 5000 | sed 's|.*|<sm id=\"&\" "
           "fmax-mhz=\"9\"/>|'; } >many.xml;"
           "{ echo '<device version=\"1\"'; seq 2000 | sed 's|.*|a&=\"\"|'; echo '/>'; } >wide.xml;"
           "truncate -s 65M huge.xml");
    assert_fails(gp_device_load(test_ctx, NULL, "many.xml", NULL), GP_BAD_INPUT,
                 "at most 4096 <sm>");
    assert_fails(gp_device_load(test_ctx, NULL, "wide.xml", NULL), GP_BAD_INPUT,
                 "more attributes than the limit");
    assert_fails(gp_device_load(test_ctx, NULL, "huge.xml", NULL), GP_BAD_INPUT, "limit of 64 MiB");
}

TEST(another_tools_dtd_is_named_but_never_loaded)
{
    write_text("trap.dtd", "<!ENTITY e \"loaded\">");
    const char *named = "<!DOCTYPE log SYSTEM \"trap.dtd\">\n<log>plain</log>";
    const char *used = "<!DOCTYPE log SYSTEM \"trap.dtd\">\n<log>&e;</log>";
    const char *declared = "<!DOCTYPE log [<!ENTITY e SYSTEM \"trap.dtd\">]><log>&e;</log>";
    assert_ok(gp_xml_parse(test_ctx, &(gp_file){"x", named, strlen(named)}));
    assert_fails(gp_xml_parse(test_ctx, &(gp_file){"x", used, strlen(used)}), GP_BAD_INPUT,
                 "'e' not defined");
    assert_fails(gp_xml_parse(test_ctx, &(gp_file){"x", declared, strlen(declared)}), GP_BAD_INPUT,
                 "DTD");
}

static const char *const savings[] = {"printf '\\357\\273\\277'; cat", "sed 's/$/\\r/'",
                                      "iconv -f UTF-8 -t UTF-16",
                                      "sed 's/\"1500\"/\" 1.5e3 \"/; s/per-sm/Per-SM/'"};

TEST_LOOP(xml_reads_alike_however_it_was_saved, GP_LENGTH(savings))
{
    write_text("clean.xml",
               DEVICE("name=\"é &amp; 語\" clocking=\"per-sm\"", "<!-- a note -->" SM));
    shell_expect(0, "{ %s; } <clean.xml >saved.xml", savings[_i]);
    const gp_device *device = gp_device_load(test_ctx, NULL, "saved.xml", NULL);
    assert_ok(device);
    ck_assert_str_eq(device->name, "é & 語");
    ck_assert_int_eq(device->clocking, GP_CLOCK_PER_SM);
    ck_assert_double_eq(device->sms[0].fmax_mhz, 1500);
}

TEST(every_catalogue_device_survives_a_round_trip_and_fits_the_schema)
{
    gp_texts names;
    assert_ok(gp_catalogue_names(test_ctx, &names));
    ck_assert_int_ge(names.count, 6);
    shell_expect(0, "gpuplan schema device >device.xsd");
    for (int i = 0; i < names.count; i++) {
        const gp_device *device = gp_device_load(test_ctx, NULL, names.items[i], NULL);
        assert_ok(device && gp_xml_write(test_ctx, "once.xml", &gp_device_element, device));
        ck_assert_str_eq(device->name, names.items[i]);
        device = gp_device_load(test_ctx, NULL, "once.xml", NULL);
        assert_ok(device && gp_xml_write(test_ctx, "twice.xml", &gp_device_element, device));
        shell_expect(0, "cmp once.xml twice.xml && xmllint --noout --schema device.xsd once.xml");
    }
    write_text("bad.xml", DEVICE("clockng=\"global\"", SM));
    shell_expect(3, "xmllint --noout --schema device.xsd bad.xml");
}

TEST(a_clock_group_runs_at_its_slowest_sm)
{
    const gp_device *device = device_from(DEVICE(
        "clocking=\"per-gpc\"", "<sm id=\"9\" gpc=\"1\" fmax-mhz=\"1800\"/><sm id=\"2\" gpc=\"0\" "
                                "fmax-mhz=\"1600\"/><sm id=\"4\" gpc=\"1\" fmax-mhz=\"1700\"/>"));
    assert_ok(device);
    const double *mhz = gp_device_top_clocks(test_ctx, device);
    ck_assert(mhz[0] == 1600 && mhz[1] == 1700 && mhz[2] == 1700);
    ck_assert_int_eq(gp_device_sm_index(device, 9), 2);
    ck_assert_int_eq(gp_device_sm_index(device, 3), -1);
}

static const char *const bad_workloads[][3] = {
    {"", "<job name=\"a\" profile=\"s.csv\"/>\n<job name=\"a\" profile=\"s.csv\"/>",
     "w.xml:3: two jobs are named \"a\""},
    {"", "<job name=\"a\"/>", "w.xml:2: job \"a\": it needs a profile"},
    {"", "<job name=\"a\" profile=\"gone.csv\"/>", "cannot read gone.csv"},
    {"", "<job name=\"a\" profile=\"s.csv\" min-shar=\"1\"/>", "did you mean min-share?"},
    {"", "<job name=\"a\" profile=\"s.csv\" p99-ms=\"5\"/>", "p99-ms needs a rate"},
    {"", "<job name=\"a\" profile=\"s.csv\" max-procs=\"2\"/>", "needs mps or mig"},
    {"", "<job name=\"a\" profile=\"s.csv\"/><job name=\"b\" profile=\"p.csv\"/>",
     "state the workload's mechanism"},
    {"objective=\"cost\"", "<job name=\"a\" profile=\"s.csv\"/>", "needs a rate or a min-share"},
    {"", "<job name=\"a\"><profile device=\"l4\" path=\"s.csv\"/></job>", "no profile for any"},
    {"", "", "at least one <gpu> and one <job>"},
};

TEST_LOOP(a_contradictory_workload_is_refused, GP_LENGTH(bad_workloads))
{
    write_text("s.csv", "sms,throughput\n1,1\n");
    write_text("p.csv", "percent,throughput\n10,1\n");
    write_text("w.xml", "<workload version=\"1\" %s><gpu device=\"t4\"/>\n%s</workload>",
               bad_workloads[_i][0], bad_workloads[_i][1]);
    assert_fails(gp_workload_load(test_ctx, "w.xml"), GP_BAD_INPUT, bad_workloads[_i][2]);
}

TEST(a_job_runs_only_on_the_types_that_it_has_profiles_for)
{
    shell_expect(0, "mkdir 'a b'");
    write_text("a b/one.csv", "percent,throughput\n100,5\n");
    write_text("a b/each.csv", "device,throughput\nv100,7\nk80,2\n");
    write_text("a b/w.xml",
               "<workload version=\"1\"><gpu device=\"t4\"/><gpu device=\"v100-sxm2\"/>"
               "<job name=\"listed\" rate=\"1\"><profile device=\"t4\" path=\"one.csv\"/></job>"
               "<job name=\"table\" rate=\"1\" profile=\"each.csv\"/></workload>");
    const gp_workload *workload = gp_workload_load(test_ctx, "a b/w.xml");
    assert_ok(workload);
    ck_assert(workload->objective == GP_COST && workload->types->mechanism == GP_MPS);
    ck_assert(workload->jobs[0].profiles[0] && !workload->jobs[0].profiles[1]);
    ck_assert(!workload->jobs[1].profiles[0]);
    ck_assert_double_eq(workload->jobs[1].profiles[1]->points[0].throughput, 7);
}

TEST(any_text_survives_being_written)
{
    gp_device device = {.name = "<a & \"b\">\t語\r\n&amp;", .uniform_sms = 1, .boost_mhz = 1};
    assert_ok(gp_xml_write(test_ctx, "d.xml", &gp_device_element, &device));
    const gp_device *read = gp_device_load(test_ctx, NULL, "d.xml", NULL);
    assert_ok(read);
    ck_assert_str_eq(read->name, device.name);
    device.name = "bell\a";
    assert_fails(gp_xml_write(test_ctx, "d.xml", &gp_device_element, &device), GP_BAD_INPUT,
                 "control character");
}

TEST(a_list_with_no_elements_can_be_walked)
{
    write_text("p.xml",
               "<plan version='1' status='optimal' objective='cost' value='0' bound='0'/>");
    const gp_plan *plan = gp_plan_load(test_ctx, "p.xml");
    assert_ok(plan);
    ck_assert(plan->gpus && plan->gpu_count == 0);
}

static const struct {
    int gpus, name_bytes;
    const char *sm_ids;
    bool fits;
} large_plans[] = {
    {1000, 1, "0-3999", true}, {1001, 1, "0-3999", false}, {2300, 30000, "0", false}};

TEST_LOOP(a_plan_is_written_only_if_it_can_be_read_again, GP_LENGTH(large_plans))
{
    gp_partition part =
        gp_blank_partition(gp_format(test_ctx, "%0*d", large_plans[_i].name_bytes, 0));
    assert_ok(gp_idset_parse(test_ctx, large_plans[_i].sm_ids, &part.sm_ids));
    part.sms = part.sm_ids.count;
    gp_plan plan = {.objective = GP_COST, .gpu_count = large_plans[_i].gpus};
    assert_ok(plan.gpus = GP_NEW(test_ctx, gp_plan_gpu, plan.gpu_count));
    for (int i = 0; i < plan.gpu_count; i++)
        plan.gpus[i] = (gp_plan_gpu){.index = i,
                                     .device = "d",
                                     .mechanism = GP_PIN,
                                     .partitions = &part,
                                     .partition_count = 1};
    if (large_plans[_i].fits)
        assert_ok(gp_plan_write(test_ctx, "p.xml", &plan) && gp_plan_load(test_ctx, "p.xml"));
    else
        assert_fails(gp_plan_write(test_ctx, "p.xml", &plan), GP_BAD_INPUT, "in parts");
}
