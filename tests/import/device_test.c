#include "src/format/catalogue.h"
#include "tests/support/support.h"

/* Imports, then reads back what was written. */
static const gp_device *import(const char *arguments)
{
    shell_expect(0, "gpuplan import %s -o device.xml", arguments);
    const gp_device *device = gp_device_load(test_ctx, NULL, "device.xml", NULL);
    assert_ok(device);
    return device;
}

static const char *sample(const char *name)
{
    return gp_format(test_ctx, "'%s/%s'", shared_path("samples"), name);
}

static const struct {
    const char *file, *name;
    int sms, mhz, memory_mib, mig_profiles;
} samples[] = {
    {"nvidia-smi/nvidia-qx-a100.xml", "a100-sxm-40gb", 108, 1410, 40960 - 518, 6},
    {"nvidia-smi/nvidia-qx-b200.xml", "b200", 148, 1965, 183359 - 728, 6},
    {"nvidia-smi/nvidia-qx-h100.xml", "h100-sxm", 132, 1980, 81559 - 480, 6},
    {"nvidia-smi/nvidia-qx-t4.xml", "t4", 40, 1590, 15360 - 448, 0},
    {"nvidia-smi/telegraf-a100-sxm4-v12.xml", "a100-sxm-80gb", 108, 1410, 81920 - 869, 6},
    {"device-query/A100SXMx4.txt", "a100-sxm-80gb", 108, 1410, 81158, 6},
    {"device-query/H100SXMx8.txt", "h100-sxm", 132, 1980, 81106, 6},
    {"device-query/L4.txt", "l4", 58, 2040, 22478, 0},
    {"mig-tables/h100-sxm-2gpu.lgip.txt", "h100-sxm", 132, 1980, 81559 - 480, 6}};

TEST_LOOP(real_captures_give_their_device, GP_LENGTH(samples))
{
    const gp_device *device = import(sample(samples[_i].file));
    ck_assert_str_eq(device->name, samples[_i].name);
    ck_assert_int_eq(device->sm_count, samples[_i].sms);
    assert_near(gp_device_mean_mhz(device), samples[_i].mhz, 1e-9);
    assert_near(device->memory_mib - device->reserved_mib, samples[_i].memory_mib, 1e-9);
    ck_assert_int_eq(device->mig_profile_count, samples[_i].mig_profiles);
}

TEST(real_captures_of_one_machine_combine_in_any_order)
{
    const char *files[] = {
        sample("nvidia-smi/nvidia-qx-h100.xml"), sample("device-query/H100SXMx8.txt"),
        sample("mig-tables/h100-sxm-2gpu.lgip.txt"), sample("mig-tables/h100.lgipp.txt")};
    const gp_device *device =
        import(gp_format(test_ctx, "%s %s %s %s", files[0], files[1], files[2], files[3]));
    ck_assert(device->memory_mib == 81559 && device->reserved_mib == 480);
    assert_near(device->dram_gbs, 3352, 1e-9);
    const gp_mig_profile *profile = gp_device_mig_profile(device, "1g.20gb");
    ck_assert(profile->sms == 26 && profile->slots == 2 && profile->starts.count == 4);
    shell_expect(0, "gpuplan import %s %s %s %s | cmp - device.xml", files[3], files[2], files[1],
                 files[0]);
    assert_contains(shell_expect(2, "gpuplan import %s", files[3]), "nvidia-smi mig -lgip");
}

TEST(a_real_manifest_is_named_for_what_it_is)
{
    assert_contains(shell_expect(2, "gpuplan import %s", sample("k8s-dra/gpu-test5.yaml")),
                    "Kubernetes manifest");
}

static const char *smi_gpu(const char *product, const char *pci_id)
{
    return gp_format(
        test_ctx,
        "<gpu>\n<product_name>%s</product_name><pci><pci_device_id>%s</pci_device_id></pci>\n"
        "<fb_memory_usage><total>16000 MiB</total></fb_memory_usage>\n"
        "<power_readings><power_limit>65.00 W</power_limit></power_readings>\n"
        "<max_clocks><sm_clock>1500 MHz</sm_clock></max_clocks>\n"
        "<supported_clocks>N/A</supported_clocks></gpu>\n",
        product, pci_id);
}

static void write_smi(const char *first_gpu, const char *second_gpu)
{
    write_text("smi.xml",
               "<!DOCTYPE nvidia_smi_log SYSTEM \"nvsmi_device_v11.dtd\">\n"
               "<nvidia_smi_log><attached_gpus>8</attached_gpus>\n%s%s</nvidia_smi_log>\n",
               first_gpu, second_gpu);
}

static void write_device_query(const char *product)
{
    write_text(
        "query.txt",
        "Device 0: \"%s\"\r\n"
        "  CUDA Capability Major/Minor version number:    8.6\r\n"
        "  Total amount of global memory:                 15900 MBytes (16672358400 bytes)\r\n"
        "  (010) Multiprocessors, ( 64) CUDA Cores/MP:     640 CUDA Cores\r\n"
        "  GPU Max Clock rate:                            1500 MHz (1.50 GHz)\r\n"
        "  Memory Clock rate:                             7000 Mhz\r\n"
        "  Memory Bus Width:                              256-bit\r\n",
        product);
}

TEST(an_unheard_of_model_name_resolves_by_pci_id)
{
    write_smi(smi_gpu("Vendor Edition 9000", "1EB810DE"), "");
    const gp_device *device = import("smi.xml");
    ck_assert_str_eq(device->name, "t4");
    ck_assert_str_eq(device->product, "Vendor Edition 9000");
    ck_assert_int_eq(device->sm_count, 40);
    ck_assert(device->tdp_w == 65 && device->memory_mib == 16000 && device->reserved_mib == 0);
    assert_near(gp_device_mean_mhz(device), 1500, 1e-9);
}

TEST(an_unknown_gpu_asks_for_the_capture_that_completes_it)
{
    write_smi(smi_gpu("NVIDIA Z1", "FFFF10DE"), "");
    const char *message = shell_expect(2, "gpuplan import smi.xml -o device.xml");
    assert_contains(message, "smi.xml:3: NVIDIA Z1 (PCI id 0xFFFF10DE)");
    assert_contains(message, "deviceQuery");
    ck_assert_int_eq(import("smi.xml --sms 12")->sm_count, 12);

    write_device_query("Z1");
    const gp_device *device = import("smi.xml query.txt");
    ck_assert_str_eq(device->name, "z1");
    ck_assert(device->sm_count == 10 && device->memory_mib == 15900 && device->dram_gbs == 448);
}

TEST(unlike_gpus_are_never_blended)
{
    write_smi(smi_gpu("Tesla T4", "1EB810DE"), smi_gpu("NVIDIA L4", "27B810DE"));
    assert_contains(shell_expect(2, "gpuplan import smi.xml"), "smi.xml:9: GPU 1 (NVIDIA L4)");
    ck_assert_int_eq(import("smi.xml --gpu 1")->sm_count, 58);
    assert_contains(shell_expect(2, "gpuplan import smi.xml --gpu 2"), "not listed");
    write_device_query("Z1");
    assert_contains(shell_expect(2, "gpuplan import smi.xml query.txt --gpu 0"), "another kind");
    assert_contains(shell_expect(2, "gpuplan import query.txt --device t4"), "has 40");
}

static const char listing[] =
    "| GPU   Name             ID    Instances   Memory     P2P    SM    DEC   ENC  |\n"
    "|                              Free/Total   GiB              CE    JPEG  OFA  |\n"
    "|   0  MIG 1g.24gb       19     0/7        23.00      No     18     1     0   |\n"
    "|                                                             2     1     0   |\n"
    "|   0  MIG 1g.24gb+me    20     0/1        23.00      No     18     1     0   |\n"
    "|   0  MIG 3g.95gb        9     1/2        92.50      No     72     3     0   |\n";

TEST(a_listing_overrides_the_catalogue_and_exports_use_its_names)
{
    write_text("lgip.txt", "%s", listing);
    const gp_device *device = import("lgip.txt --device b200");
    ck_assert_int_eq(device->mig_profile_count, 2);
    const gp_mig_profile *half = gp_device_mig_profile(device, "3g.95gb");
    ck_assert(half->sms == 72 && half->max_instances == 2 && half->slots == 4);
    assert_near(half->memory_mib, 92.5 * 1024, 1e-9);

    write_text("job.csv", "slices,throughput\n3,100\n");
    write_text("work.xml", "<workload version='1'><gpu device='device.xml'/><job name='a' "
                           "profile='job.csv'/></workload>");
    shell_expect(0, "gpuplan plan work.xml -o plan.xml");
    assert_contains(shell_expect(0, "gpuplan export plan.xml --to mig-parted"), "\"3g.95gb\": 1");
    assert_contains(shell_expect(0, "gpuplan export plan.xml --to slurm"), "--gres=gpu:3g.95gb:1");
    assert_contains(shell_expect(0, "gpuplan export plan.xml --to k8s"), "nvidia.com/mig-3g.95gb");
}

TEST(a_listing_of_an_unknown_gpu_names_what_it_lacks)
{
    write_text("lgip.txt", "%s", listing);
    write_text("lgipp.txt", "GPU  0 Profile ID 19 Placements: {0,1,2}:1\n\033[1mGPU  0 "
                            "Profile\xc2\xa0ID  9 Placement : {4}:4\033[0m\n");
    assert_contains(shell_expect(2, "gpuplan import lgip.txt"), "-lgipp");
    assert_contains(shell_expect(2, "gpuplan import lgip.txt lgipp.txt"), "--device");
    shell_expect(0, "cat lgip.txt lgipp.txt >both.txt");
    ck_assert_int_eq(
        gp_device_mig_profile(import("both.txt --device b200"), "3g.95gb")->starts.ids[0], 4);
    ck_assert_int_eq(
        gp_device_mig_profile(import("lgipp.txt --device h100-sxm"), "1g.10gb")->starts.count, 3);
}

TEST(damaged_captures_name_the_line)
{
    write_text("lgip.txt", "%s|   0  MIG 7g.189gb       0     1/1        18", listing);
    assert_contains(shell_expect(2, "gpuplan import lgip.txt --device b200"), "lgip.txt:7:");
    write_device_query("Z1");
    assert_contains(shell_expect(2, "head -n 3 query.txt >cut.txt; gpuplan import cut.txt"),
                    "cut short");
    assert_contains(
        shell_expect(2, "sed 's/1500 MHz/1.5 GHz/' query.txt >unit.txt; gpuplan import unit.txt"),
        "unit.txt:5:");
    write_smi(smi_gpu("Tesla T4", "1EB810DE"), "");
    assert_contains(shell_expect(2, "sed 's/16000/-1/' smi.xml >bad.xml; gpuplan import bad.xml"),
                    "bad.xml:5: <total>");
    assert_contains(shell_expect(2, "gpuplan import smi.xml -o smi.xml"), "is an input");
    assert_contains(shell_expect(2, "gpuplan import smi.xml --percent 5"), "does not apply");
}

TEST(memory_that_nvidia_smi_may_not_read_comes_from_the_catalogue)
{
    write_smi(smi_gpu("Tesla T4", "1EB810DE"), "");
    shell_expect(0, "sed -i 's|16000 MiB</total>|Insufficient Permissions</total><reserved>400 "
                    "MiB</reserved>|' smi.xml");
    ck_assert(import("smi.xml")->memory_mib == 15360);
    assert_contains(shell("gpuplan import smi.xml").err, "memory");
}

TEST(a_prompt_pasted_above_the_xml_is_named)
{
    write_smi(smi_gpu("Tesla T4", "1EB810DE"), "");
    shell_expect(0, "sed -i '1i $ nvidia-smi -q -x' smi.xml");
    assert_contains(shell_expect(2, "gpuplan import smi.xml"), "smi.xml:1: other text");
}

TEST(memory_is_the_total_and_its_reserved_part_as_in_the_catalogue)
{
    const char *smi = gp_format(test_ctx, "'%s'", source_path("tests/samples/nvidia-smi.xml"));
    ck_assert(import(smi)->reserved_mib == 400);
    ck_assert(number_at(shell_json("gpuplan show device.xml --json"), "memory_mib") ==
              number_at(shell_json("gpuplan show t4 --json"), "memory_mib"));
    write_device_query("Tesla T4");
    shell_expect(0, "sed -i 's/15900/14900/; s/(010)/(040)/' query.txt");
    const gp_device *device = import(gp_format(test_ctx, "query.txt %s", smi));
    ck_assert(device->memory_mib == 15360 && device->reserved_mib == 460);
}
