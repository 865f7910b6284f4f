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
    assert_contains(shell_expect(0, "gpuplan export plan.xml --to slurm"), "--gres=gpu:3g.:1");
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

TEST(a_query_gives_its_device_and_keeps_the_reserve)
{
    const gp_device *device =
        import(gp_format(test_ctx, "'%s'", source_path("tests/samples/query-gpu.csv")));
    ck_assert_str_eq(device->name, "h200-sxm");
    ck_assert(device->sm_count == 132 && device->mig_profile_count == 6);
    ck_assert(device->memory_mib == 143771 && device->reserved_mib == 615);
}

static const struct {
    const char *text, *name;
    int usable_mib, mhz, tdp_w;
} queries[] = {
    {"name, memory.total [MiB], clocks.max.sm [MHz], power.limit [W]\nTesla T4, 15360, 1500, "
     "60.00\n",
     "t4", 15360 - 448, 1500, 60},
    {"$ nvidia-smi --query-gpu=index,name,memory.total,memory.reserved --format=csv\r\n"
     "index, name, memory.total [MiB], memory.reserved [MiB]\r\n"
     "0, NVIDIA L4, 23034 MiB, 500 MiB\r\n1, NVIDIA L4, 23034 MiB, 520 MiB\r\n",
     "l4", 23034 - 520, 2040, 72},
    {"pci.device_id;compute_cap;power.limit [W]\n0x223710DE;8,6;250,5\n", "a10g", 23028 - 512, 1710,
     250},
    {"name, memory.total [MiB], power.limit [W]\nNVIDIA A40, 49140 MiB, [N/A]\n", "a40",
     49140 - 665, 1740, 300},
    {"name, memory.total [MiB]\nA100-SXM4-40GB, 40536 MiB\n", "a100-sxm-40gb", 40960 - 518, 1410,
     400},
    {"name, pci.device_id\nNVIDIA GH200 120GB, 0x234210DE\n", "gh200-120gb", 96768, 1980, 0},
    {"$ nvidia-smi --query-gpu=name --format=csv\nname\nNVIDIA L40\n", "l40", 45457, 2490, 300},
    {"\033[1mname\033[0m, memory.total [MiB]\nTesla\xc2\xa0T4, \033[32m15360 MiB\033[0m\n", "t4",
     15360 - 448, 1590, 70},
    {"name, driver_version\nNVIDIA H20, 570.172.08\n", "h20", 97285, 1980, 500},
    {"GPU 0: NVIDIA H100 NVL (UUID: GPU-1)\r\n  MIG 1g.12gb Device 0: (UUID: MIG-2)\r\n",
     "h100-nvl", 95830 - 594, 1785, 310},
    {"me@node:~$ nvidia-smi -L\nGPU 0: Tesla V100-SXM2-32GB (UUID: GPU-1)\n", "v100-sxm2-32gb",
     32768 - 274, 1530, 300},
};

TEST_LOOP(queries_and_lists_as_people_run_them, GP_LENGTH(queries))
{
    write_text("capture", "%s", queries[_i].text);
    const gp_device *device = import("capture");
    ck_assert_str_eq(device->name, queries[_i].name);
    assert_near(device->memory_mib - device->reserved_mib, queries[_i].usable_mib, 1e-9);
    assert_near(gp_device_mean_mhz(device), queries[_i].mhz, 1e-9);
    ck_assert_int_eq((int)device->tdp_w, queries[_i].tdp_w);
}

static const struct {
    const char *text, *options, *advice;
} incomplete[] = {
    {"GPU 0: NVIDIA Z1 (UUID: GPU-1)\n", "", "deviceQuery"},
    {"GPU 0: Tesla T4 (UUID: GPU-1)\nGPU 1: NVIDIA L4 (UUID: GPU-2)\n", "", "--gpu N"},
    {"PU: Tesla T4 (UUID: GPU-1)\n", "", "capture:1: this is not a whole line"},
    {"index, name, memory.total [MiB]\n0, Tesla T4, 15360\n0, NVIDIA L4, 23034\n", "",
     "another kind"},
    {"memory.total [MiB]\n15360 MiB\n", "", "add name,pci.device_id"},
    {"name, memory.total [MiB]\nTesla T4, 15 GiB\n", "", "not a number of MiB"},
    {"name, pci.device_id\nTesla T4, 00:1E.0\n", "", "not a PCI id"},
    {"name, memory.total [MiB]\n", "", "no GPU is listed"},
    {"name, memory.total [MiB], clocks.max.sm [MHz]\nZ1, 9000, 1000\n", "--sms 10",
     "memory.reserved"},
    {"0, NVIDIA H200, 143771 MiB\n", "", "without noheader"},
};

TEST_LOOP(a_query_or_list_that_is_not_enough_says_what_to_supply, GP_LENGTH(incomplete))
{
    write_text("capture", "%s", incomplete[_i].text);
    assert_contains(shell_expect(2, "gpuplan import capture %s", incomplete[_i].options),
                    incomplete[_i].advice);
}

TEST(a_query_in_a_loop_is_one_machine)
{
    shell_expect(0, "(echo 'timestamp, index, name, memory.total [MiB]'; "
                    "seq -f '%%g, 0, Tesla T4, 15360 MiB' 5000) >loop.csv");
    ck_assert_str_eq(import("loop.csv")->name, "t4");
}

TEST(a_profile_that_notes_its_card_is_still_a_profile)
{
    write_text("job.csv", "percent,throughput,pci.device_id\n50,10,0x1EB810DE\n");
    ck_assert_str_eq(text_at(shell_json("gpuplan import job.csv --json"), "kind"), "profile");
}

TEST(a_listing_gives_each_profile_its_suffixes)
{
    write_text("lgip.txt",
               "%s|   0  MIG 3g.95gb+gfx 35 1/2 92.50 No 72 3 0 |\n"
               "|   0  MIG 3g.95gb-me 66 1/2 92.50 No 72 0 0 |\n",
               listing);
    const gp_device *device = import("lgip.txt --device b200");
    ck_assert_str_eq(gp_device_mig_profile(device, "1g.24gb")->suffixes, "+me");
    ck_assert_str_eq(gp_device_mig_profile(device, "3g.95gb")->suffixes, "+gfx -me");
}

TEST(an_imported_card_keeps_the_mps_limits_of_its_generation)
{
    write_text("list.txt", "GPU 0: Tesla P100-SXM2-16GB (UUID: GPU-1)\n");
    ck_assert(!gp_mps_has_percentages(import("list.txt")));
    write_smi(smi_gpu("NVIDIA Z1", "FFFF10DE"), "");
    const gp_device *device = import("smi.xml --sms 12");
    ck_assert(gp_mps_clients(device, NULL) == 48 && gp_mps_min_sms(device) == 2);
}

TEST(every_catalogue_entry_is_found_by_its_pci_id_and_product)
{
    gp_texts names;
    assert_ok(gp_catalogue_names(test_ctx, &names));
    for (int i = 0; i < names.count; i++) {
        const gp_device *entry = gp_device_load(test_ctx, NULL, names.items[i], NULL);
        write_text("query.csv", "name, pci.device_id\n%s, %.10s\n",
                   entry->product ? entry->product : "[N/A]", entry->pci_ids);
        ck_assert_str_eq(import("query.csv")->name, names.items[i]);
        for (int p = 0; p < entry->mig_profile_count; p++) {
            const gp_mig_profile *mig = &entry->mig_profiles[p];
            ck_assert_msg(mig->memory_mib > 0 &&
                              mig->max_instances * mig->memory_mib <= entry->memory_mib &&
                              mig->max_instances * mig->sms <= entry->sm_count,
                          "%s of %s", mig->name, entry->name);
        }
    }
}
