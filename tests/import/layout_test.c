#include "tests/support/support.h"

static void write_config(const char *entries)
{
    write_text("config.yaml",
               "version: v1\nmig-configs:\n"
               "  idle:\n  - {devices: all, mig-enabled: false}\n"
               "  wanted:\n%s",
               entries);
}

static const char *check(int status, const char *instances)
{
    write_config(gp_format(test_ctx, "  - {devices: all, mig-enabled: true, mig-devices: {%s}}\n",
                           instances));
    return shell_expect(status,
                        "gpuplan import config.yaml --config wanted --device a100-sxm-80gb");
}

TEST(a_layout_is_checked_with_no_gpu)
{
    const char *plan = check(0, "3g.40gb: 1, 2g.20gb: 2");
    assert_contains(plan, "mig-profile=\"3g.40gb\" mig-start=\"4\"");
    assert_contains(check(1, "3g.40gb: 2, 1g.10gb: 1"),
                    "config.yaml:6: config \"wanted\" does not fit");
    assert_contains(check(1, "1g.10gb: 1000"), "only 8 slots");
    assert_contains(check(1, "1g.5gb: 1"), "it has no 1g.5gb; an instance can be 1g.10gb");
    assert_contains(check(0, "1g.10gb+me: 1, 1g.10gb: 6"), "1g.10gb+me");
    assert_contains(check(1, "1g.10gb+me: 2"), "media engines");
}

static const struct {
    const char *device, *instances;
    int gpu_instances; /* 0 if it does not fit */
    const char *cause;
} variants[] = {
    {"a100-sxm-40gb", "1g.5gb+me: 1", 1},
    {"a100-sxm-40gb", "3g.20gb+me: 1", 0, "its 3g.20gb does not come with +me"},
    {"h100-sxm", "1g.20gb+me: 1", 0, "does not come with +me"},
    {"h100-sxm", "1g.10gb+gfx: 1", 0, "does not come with +gfx"},
    {"h100-sxm", "1g.10gb+me.all: 1", 0, "does not come with +me.all"},
    {"a30", "2g.12gb+me: 1, 1g.6gb: 2", 3},
    {"a30", "2g.12gb+me: 1, 1g.6gb+me: 1", 0, "media engines"},
    {"rtx-pro-6000", "1g.24gb+gfx: 2, 2g.48gb-me: 1", 3},
    {"rtx-pro-6000", "2g.48gb+me: 1", 0, "does not come with +me"},
    {"rtx-pro-6000", "1g.24gb+me.all: 1, 1g.24gb-me: 3", 4},
    {"rtx-pro-6000", "1g.24gb+me.all: 1, 1g.24gb: 1", 0, "must be -me"},
    {"a100-sxm-40gb", "1c.3g.20gb: 4", 2},
    {"a100-sxm-40gb", "1c.3g.20gb: 2, 2c.3g.20gb: 2", 2},
    {"a100-sxm-40gb", "1c.3g.20gb: 1, 3g.20gb: 1", 2},
    {"a100-sxm-40gb", "3c.3g.20gb: 1, 2c.4g.20gb: 2", 2},
    {"a100-sxm-40gb", "4c.7g.40gb: 1, 3c.7g.40gb: 1", 1},
    {"a100-sxm-40gb", "1c.3g.20gb: 7", 0, "at most 2 of 3g.20gb"},
    {"a100-sxm-40gb", "2c.3g.20gb: 3", 0, "at most 2 of 3g.20gb"},
    {"a100-sxm-40gb", "3c.4g.20gb: 1", 0, "no compute instance of 3 slices"},
    {"a100-sxm-40gb", "4c.3g.20gb: 1", 0, "no compute instance of 4 slices"},
    {"a100-sxm-40gb", "0c.3g.20gb: 1", 0, "no compute instance of 0 slices"},
};

TEST_LOOP(suffixes_and_compute_instances_are_those_of_the_card, GP_LENGTH(variants))
{
    write_config(gp_format(test_ctx, "  - {devices: all, mig-enabled: true, mig-devices: {%s}}\n",
                           variants[_i].instances));
    const char *command = gp_format(
        test_ctx, "gpuplan import config.yaml --config wanted --device %s", variants[_i].device);
    if (variants[_i].cause)
        assert_contains(shell_expect(1, "%s", command), variants[_i].cause);
    else
        ck_assert_int_eq(
            json_array_size(json_at(shell_json("%s --json", command), "plan.gpus.0.partitions")),
            variants[_i].gpu_instances);
}

TEST(three_compute_instances_are_one_gpu_instance)
{
    const char *command = gp_format(test_ctx, "gpuplan import '%s' --device a100-sxm-40gb --config",
                                    source_path("tests/samples/mig-suffixes.yaml"));
    shell_expect(1, "%s media-on-a-large-profile", command);
    json_t *partitions =
        json_at(shell_json("%s compute-instances --json", command), "plan.gpus.0.partitions");
    ck_assert_int_eq(json_array_size(partitions), 1);
    ck_assert_str_eq(text_at(partitions, "0.mig_profile"), "3g.20gb");
}

TEST(a_device_file_may_state_its_compute_instances)
{
    write_text("die.xml",
               "<device version='1' sms='8' boost-mhz='1000'><mig-profile name='4g.8gb' "
               "slices='4' sms='8' slots='4' starts='0' compute-slices='3-4'/></device>");
    write_config("  - {devices: all, mig-enabled: true, mig-devices: {3c.4g.8gb: 1}}\n");
    shell_expect(0, "gpuplan import config.yaml --config wanted --device die.xml");
    shell_expect(
        1,
        "sed -i s/3c/2c/ config.yaml; gpuplan import config.yaml --config wanted --device die.xml");
    assert_contains(shell_expect(2, "sed -i s/3-4/5/ die.xml; gpuplan show die.xml"),
                    "from 1 to 4");
}

static const char *const wrappers[] = {
    "gpu-operator:\n  migManager:\n    config:\n      data:\n        config.yaml: |\n          "
    "%s\n",
    "migManager: {config: {data: {config.yaml: %s}}}\n",
    "kind: List\nitems:\n- metadata:\n    annotations:\n"
    "      last: '{\"apiVersion\":\"v1\",\"data\":\"mig-configs: stale\"}'\n"
    "  data:\n    config.yaml: |-\n      %s\n",
    "kind: Namespace\n---\nspec:\n  values: |\n    %s\n",
};

TEST_LOOP(a_config_is_found_at_any_depth, GP_LENGTH(wrappers))
{
    const char *config = "{version: v1, mig-configs: {c: [{devices: all, mig-enabled: true, "
                         "mig-devices: {3g.40gb: 2}}]}}";
    const char *place = strstr(wrappers[_i], "%s");
    write_text("values.yaml", "%.*s%s%s", (int)(place - wrappers[_i]), wrappers[_i], config,
               place + 2);
    assert_contains(shell_expect(0, "gpuplan import values.yaml --device h100-sxm"), "3g.40gb");
}

TEST(helm_values_give_their_config_or_say_where_it_is)
{
    const char *values = source_path("tests/samples/helm-values.yaml");
    json_t *result = shell_json("gpuplan import '%s' --device h100-sxm --json", values);
    ck_assert_int_eq(json_array_size(json_at(result, "plan.gpus.0.partitions")), 7);
    assert_contains(shell_expect(2, "gpuplan import '%s'", values), "give --device");
    assert_contains(
        shell_expect(2, "sed 's/: 7/: x/' '%s' >bad.yaml; gpuplan import bad.yaml", values),
        "bad.yaml:13:");
    write_text("values.yaml", "migManager:\n  config:\n    name: custom\n");
    assert_contains(shell_expect(2, "gpuplan import values.yaml"), "import the ConfigMap");
}

TEST(the_default_config_fits_every_card_that_it_names)
{
    const char *config = shared_path("samples/mig-parted/config-default.yaml");
    ck_assert_str_eq(
        shell_expect(0,
                     "for id in $(grep -o '0x[0-9A-F]*10DE' '%s' | sort -u); do "
                     "printf 'pci.device_id\\n%%s\\n' $id >card.csv; "
                     "gpuplan import '%s' card.csv --config all-balanced >layout.xml && echo $id; "
                     "done | wc -l",
                     config, config),
        "27\n");
    /* Each config that has no filter is for some card. */
    ck_assert_str_eq(
        shell_expect(
            0,
            "cards='a100-sxm-40gb h100-sxm a30 rtx-pro-6000 h100-nvl gh200 gh200-144gb "
            "h200-sxm b200 gb200 b300 gb300'; "
            "for name in $(sed -n 's/^  \\(all-[0-9].*\\):$/\\1/p' '%s'); do for card in $cards; "
            "do "
            "gpuplan import '%s' --config $name --device $card >layout.xml 2>&1 && continue 2; "
            "done; echo $name; done",
            config, config),
        /* The names on pre-production GB200s. */
        "all-3g.95gb\nall-4g.95gb\nall-7g.189gb\n");
}

TEST(a_missing_config_name_lists_those_that_exist)
{
    check(0, "");
    assert_contains(shell_expect(2, "gpuplan import config.yaml --device a30 --config typo"),
                    "idle or wanted");
    assert_contains(shell_expect(2, "gpuplan import config.yaml --device a30"), "idle or wanted");
    assert_contains(shell_expect(2, "gpuplan import config.yaml --config idle"), "--device");
}

TEST(filters_and_later_entries_decide_each_gpu)
{
    write_config("  - {device-filter: '0x20B710DE', devices: all, mig-enabled: true, mig-devices: "
                 "{4g.24gb: 1}}\n"
                 "  - {device-filter: ['0x20b210de'], devices: all, mig-enabled: yes, mig-devices: "
                 "{7g.80gb: 1}}\n"
                 "  - {device-filter: '0x20B210DE', devices: [1, 9], mig-enabled: false}\n");
    json_t *result = shell_json(
        "gpuplan import config.yaml --config wanted --device a100-sxm-80gb --gpus 3 --json");
    ck_assert_int_eq(json_array_size(json_at(result, "plan.gpus")), 2);
    ck_assert(number_at(result, "plan.gpus.1.index") == 2);
    ck_assert_str_eq(text_at(result, "plan.gpus.1.partitions.0.mig_profile"), "7g.80gb");
    assert_contains(shell_expect(1, "gpuplan import config.yaml --config wanted --device h100-sxm"),
                    "no device-filter");
}

TEST(a_layout_survives_export_and_a_config_map)
{
    write_text("first.xml", "%s", check(0, "4g.40gb: 1, 1g.10gb: 3"));
    shell_expect(0, "gpuplan export first.xml --to mig-parted >out.yaml");
    shell_expect(0, "{ printf 'kind: Namespace\\n---\\nkind: ConfigMap\\ndata:\\n  config.yaml: "
                    "|\\n'; sed 's/^/    /' out.yaml; } >map.yaml");
    shell_expect(0, "gpuplan import map.yaml --device a100-sxm-80gb -o second.xml");
    shell_expect(0, "gpuplan export second.xml --to mig-parted | cmp - out.yaml");
    assert_contains(shell_expect(1, "gpuplan import map.yaml --device a30"), "map.yaml:9:");
    ck_assert(!strstr(shell_expect(0, "gpuplan export first.xml --to slurm"), "sbatch"));
}

static const char *const faults[][2] = {
    {"  - {devices: all, mig-enable: true}\n", "no field \"mig-enable\""},
    {"  - {devices: all}\n", "needs devices and mig-enabled"},
    {"  - {devices: all, mig-enabled: true}\n", "needs mig-devices"},
    {"  - {devices: all, mig-enabled: maybe}\n", "true or false"},
    {"  - {devices: 0, mig-enabled: false}\n", "a list such as"},
    {"  - {devices: [-1], mig-enabled: false}\n", "not a GPU's index"},
    {"  - {devices: all, mig-enabled: false, mig-devices: {1g.6gb: 1}}\n", "mig-enabled is false"},
    {"  - {devices: all, mig-enabled: true, mig-devices: {1g.6gb: 1.5}}\n", "not a count"},
    {"  - {devices: all, mig-enabled: true, mig-devices: {1g.6gb: 1, 1g.6gb: 2}}\n", "twice"},
    {"  - {devices: ]\n", "bad YAML"},
    {"  - [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]\n",
     "nested deeper"}};

TEST_LOOP(bad_yaml_names_the_line_and_cause, GP_LENGTH(faults))
{
    write_config(faults[_i][0]);
    const char *message =
        shell_expect(2, "gpuplan import config.yaml --config wanted --device a30");
    assert_contains(message, "config.yaml:6: ");
    assert_contains(message, faults[_i][1]);
}

TEST(real_configs_fit_the_devices_that_they_are_for)
{
    const char *folder = shared_path("samples/mig-parted");
    json_t *custom = shell_json(
        "gpuplan import '%s/config.yaml' --config custom-config --device a100-sxm-40gb --json",
        folder);
    ck_assert(number_at(custom, "plan.gpus.0.index") == 4);
    ck_assert_int_eq(json_array_size(json_at(custom, "plan.gpus.0.partitions")), 7);
    shell_expect(
        0,
        "for device in a30 a100-sxm-40gb a100-pcie-80gb h100-sxm h100-pcie h200-sxm b200; do "
        "gpuplan import '%s/config-default.yaml' --config all-balanced --device $device || exit; "
        "done",
        folder);
}

TEST(a_plan_from_a_layout_keeps_its_instances)
{
    write_text("layout.xml", "%s", check(0, "3g.40gb: 2"));
    write_text("job.csv", "slices,throughput\n1,10\n3,30\n4,40\n");
    write_text("work.xml", "<workload version='1'><gpu device='a100-sxm-80gb' count='2'/>"
                           "<job name='a' profile='job.csv' rate='25'/>"
                           "<job name='b' profile='job.csv' rate='25'/></workload>");
    shell_expect(0,
                 "gpuplan plan work.xml --from layout.xml -o plan.xml && gpuplan check plan.xml");
    assert_contains(shell_expect(0, "gpuplan export plan.xml --to mig-parted"), "\"3g.40gb\": 2");
}
