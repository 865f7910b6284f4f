#include "tests/support/support.h"

#define MPS_GPU(index)                                                                             \
    "<gpu index='" #index "' device='l4' mechanism='mps' sms='58' memory-mib='23000'>"
#define MIG_GPU(index) "<gpu index='" #index "' device='a30' mechanism='mig' sms='56'>"
#define SHARES(a, b)                                                                               \
    "<partition job='a' percent='" #a "'/><partition job='b' percent='" #b "'/></gpu>"

static void write_plan(const char *gpus)
{
    write_text(
        "plan.xml",
        "<plan version='1' status='feasible' objective='cost' value='1' bound='1'>\n%s</plan>",
        gpus);
}

static const char *export(int status, const char *arguments)
{
    return shell_expect(status, "gpuplan export plan.xml --to %s", arguments);
}

/* Stand-ins that log their arguments. The MPS daemon is up while the file `daemon` exists. */
static void install_stand_ins(void)
{
    write_text("nvidia-smi",
               "#!/bin/sh\n[ \"$1\" = -L ] && exec cat listing\necho \"$*\" >>calls\n");
    write_text(
        "nvidia-cuda-mps-control",
        "#!/bin/sh\n[ \"$1\" = -d ] && echo \"$CUDA_VISIBLE_DEVICES\" >>daemon\n[ -e daemon ]\n");
    write_text("mkdir", "#!/bin/sh\n");
    write_text("sbatch", "#!/bin/sh\nprintf '%%s|' \"$@\" >>calls\n");
    shell_expect(0, "chmod +x nvidia-smi nvidia-cuda-mps-control mkdir sbatch");
}

#define SCRIPT "PATH=$PWD:$PATH sh script.sh "

TEST(unequal_shares_are_refused_by_the_device_plugin_and_go_to_dra)
{
    write_plan(MPS_GPU(0) SHARES(30, 70));
    const char *refusal = export(2, "k8s-device-plugin");
    assert_contains(refusal, "divides a GPU equally");
    assert_contains(refusal, "mps (per-process settings)");
    assert_contains(refusal, "k8s-dra");
    const char *manifest = export(0, "k8s");
    assert_contains(manifest, "kind: ResourceClaim");
    assert_contains(manifest, "value: \"30\"");
    assert_contains(manifest, "value: \"70\"");

    write_plan(MPS_GPU(0) SHARES(50, 50));
    assert_contains(export(0, "k8s"), "replicas: 2");
    assert_contains(export(0, "k8s"), "nvidia.com/gpu.shared: 1");
    write_plan(MPS_GPU(0) "<partition job='big' percent='50' memory-mib='15000'/></gpu>");
    assert_contains(export(2, "k8s-device-plugin"), "divides memory equally");
}

TEST(three_processes_are_charged_three_times_and_limited_one_by_one)
{
    write_text("job.csv", "percent,procs,throughput,memory_mib\n60,3,100,1000\n");
    write_text(
        "gpu.xml",
        "<device version='1' sms='10' boost-mhz='1000' memory-mib='8000' process-mib='200'/>");
    write_text("work.xml", "<workload version='1'><gpu device='gpu.xml'/><job name='a' "
                           "profile='job.csv' max-procs='3'/></workload>");
    shell_expect(0, "gpuplan plan work.xml -o plan.xml");
    ck_assert(number_at(shell_json("gpuplan export plan.xml --to json"),
                        "gpus.0.partitions.0.memory_mib") == 3600);
    assert_contains(export(0, "mps"), "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT='0=1200MB'");
    assert_contains(export(0, "slurm"), "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT='0=1200MB'");
    assert_contains(export(0, "k8s-dra"), "\"0=1200MB\"");
    /* HAMi's limit is the container's. */
    assert_contains(export(0, "hami"), "nvidia.com/gpumem: 3600");
}

TEST(hami_warns_that_predictions_do_not_carry_over)
{
    write_plan(MPS_GPU(0) SHARES(10, 90));
    shell_result result = shell("gpuplan export plan.xml --to hami");
    ck_assert_int_eq(result.status, 0);
    assert_contains(result.err, "SM curves and p99 predictions do not carry over");
    assert_contains(result.out, "# Warning: HAMi");
    assert_contains(result.out, "nvidia.com/gpucores: 90");
    assert_contains(result.out, "nvidia.com/gpumem-percentage: 10");
}

TEST(the_mps_script_runs_a_job_only_under_a_daemon)
{
    install_stand_ins();
    write_plan(MPS_GPU(0) SHARES(30, 70) MPS_GPU(3) SHARES(45, 55));
    export(0, "mps -o script.sh");
    assert_contains(shell_expect(2, SCRIPT "run a 1 env"), "no MPS daemon");
    shell_expect(0, SCRIPT "start");
    const char *environment = shell_expect(0, SCRIPT "run a 1 env");
    assert_contains(environment, "CUDA_VISIBLE_DEVICES=3\n");
    assert_contains(environment, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=45\n");
    assert_contains(shell_expect(2, SCRIPT "run a 2 env"), "no replica 2");

    assert_contains(export(2, "mps --gpus-per-node 2"), "--node");
    assert_contains(export(0, "mps --gpus-per-node 2 --nodes x,y --node y"),
                    "CUDA_VISIBLE_DEVICES=1\n");
}

static void write_green_plan(const char *device, int sms, int memory_mib)
{
    write_plan(gp_format(
        test_ctx,
        "<gpu index='0' device='%s' mechanism='green'>"
        "<partition job='a' sms='16'/><partition job='b' sms='%d' memory-mib='%d'/></gpu>",
        device, sms, memory_mib));
}

TEST_LOOP(the_mps_script_runs_a_green_plan_in_static_partitions, 2)
{
    /* Both replies to sm_partition add have been reported. */
    write_text("nvidia-cuda-mps-control",
               "#!/bin/sh\n[ $# = 0 ] || { echo \"$*\" >daemon; exit; }\n[ -f daemon ] || exit 1\n"
               "read -r verb _ gpu chunks\ncase $verb:$chunks in\nquit:) rm daemon ;;\n"
               "sm_partition:?) echo \"%s\" ;;\nsm_partition:*) echo Failed to fulfill ;;\nesac\n",
               _i ? "$gpu/id$chunks" : "Partition $gpu/id$chunks created");
    write_text("nvidia-smi", "#!/bin/sh\ncase $3 in *uuid) echo GPU-$2 ;; *) echo 9.0 ;; esac\n");
    shell_expect(0, "chmod +x nvidia-smi nvidia-cuda-mps-control");
    static const char script[] = "PATH=$PWD:$PATH CUDA_MPS_PIPE_DIRECTORY=. sh script.sh";
    write_green_plan("h100-sxm", 40, 1000);
    export(0, "mps -o script.sh");
    assert_contains(shell_expect(2, "%s run b 0 env", script), "no MPS daemon");
    ck_assert_str_eq(shell_expect(0, "%s start && cat daemon", script), "-d -S\n");
    assert_contains(shell_expect(0, "%s run b 0 env", script), "CUDA_MPS_SM_PARTITION=GPU-0/id5\n");
    shell_expect(0, "%s stop && ! ls gpuplan-partition-*", script);

    write_green_plan("h100-sxm", 96, 1000);
    export(0, "mps -o script.sh");
    assert_contains(shell_expect(2, "%s start", script), "96 SMs on GPU 0: Failed to fulfill");
    write_green_plan("own-card", 20, 1000);
    export(0, "mps -o script.sh");
    assert_contains(shell_expect(2, "%s start", script), "no multiple of 8");
    shell_expect(0, "! ls daemon gpuplan-partition-*");
}
END_TEST

TEST(a_green_plan_that_static_partitions_cannot_hold_is_refused)
{
    write_green_plan("a100-sxm-80gb", 18, 1000);
    assert_contains(export(2, "mps"), "chunks of 4 SMs, and job \"b\" has 18");
    write_green_plan("t4", 16, 1000);
    assert_contains(export(2, "mps"), "Ampere or later");
    write_green_plan("a100-sxm-80gb", 16, 81900);
    assert_contains(export(2, "mps"), "with a process for each job");
}
END_TEST

static const char mig_gpus[] =
    MIG_GPU(0) "<partition job='a' mig-profile='4g.24gb' mig-start='0'/></gpu>" MIG_GPU(
        1) "<partition job='a' replica='1' mig-profile='1g.6gb' mig-start='3' procs='2'/>"
           "<partition job='b' mig-profile='2g.12gb' mig-start='0'/>"
           "<partition job='c' mig-profile='1g.6gb' mig-start='2'/></gpu>";

TEST(the_mig_script_places_instances_and_finds_them_again)
{
    install_stand_ins();
    write_text("listing",
               "GPU 0: A30 (UUID: GPU-0)\n  MIG 1g.6gb  Device 0: (UUID: MIG-other)\n"
               "GPU 1: A30 (UUID: GPU-1)\n  MIG 2g.12gb Device 0: (UUID: MIG-b)\n"
               "  MIG 1g.6gb  Device 1: (UUID: MIG-c)\n  MIG 1g.6gb  Device 2: (UUID: MIG-a)\n");
    write_plan(mig_gpus);
    export(0, "mig -o script.sh");
    shell_expect(0, SCRIPT "create && " SCRIPT "start");
    assert_contains(read_text("calls"),
                    "-i 1 -mig 1\nmig -i 1 -cgi 2g.12gb:0 -C\nmig -i 1 -cgi 1g.6gb:2 -C\n");
    ck_assert_str_eq(read_text("daemon"), "MIG-a\n");
    assert_contains(shell_expect(0, SCRIPT "run c 0 env"), "CUDA_VISIBLE_DEVICES=MIG-c\n");
    assert_contains(shell_expect(2, SCRIPT "run a 0 env"), "lacks a 4g.24gb");
}

TEST(mig_plans_are_counted_for_each_node)
{
    write_plan(mig_gpus);
    assert_contains(
        export(0, "mig-parted --name prod"),
        "  prod:\n  - devices: [0]\n    mig-enabled: true\n    mig-devices:\n      \"4g.24gb\": 1\n"
        "  - devices: [1]\n    mig-enabled: true\n    mig-devices:\n      \"2g.12gb\": 1\n      "
        "\"1g.6gb\": 2\n");
    assert_contains(export(0, "mig-parted --gpus-per-node 1"), "gpuplan-node1:\n  - devices: [0]");
    assert_contains(export(0, "slurm-gres"), "Gres=gpu:4g.:1,gpu:2g.:1,gpu:1g.:2\n");
    assert_contains(export(2, "slurm --gpus-per-node 1 --nodes x"), "the plan needs 2");
    assert_contains(export(2, "slurm --nodes 'x;y'"), "not a host name");
    write_plan(MIG_GPU(12) "<partition job='a' mig-profile='4g.24gb' mig-start='0'/></gpu>");
    assert_contains(export(0, "mig-parted 2>&1"), "all 13 GPUs are taken to be in one node");
}

TEST(an_instance_shared_by_mps_is_one_instance)
{
    write_plan(
        MIG_GPU(0) "<partition job='a' mig-profile='2g.12gb' mig-start='0' percent='40'/>"
                   "<partition job='b' mig-profile='2g.12gb' mig-start='0' percent='60'/></gpu>");
    assert_contains(export(0, "mig-parted"), "\"2g.12gb\": 1");
    assert_contains(export(0, "k8s"), "kind: MigDeviceConfig");
    assert_contains(export(2, "slurm"), "--to mig-parted, mig (nvidia-smi commands), k8s-dra");
}

TEST(unlike_gpus_are_kept_apart)
{
    write_plan("<gpu index='0' device='t4' product='Tesla \"T4\"' mechanism='mps'><partition "
               "job='a' percent='100'/></gpu>"
               "<gpu index='1' device='l4' product='L4' mechanism='mps'><partition job='b' "
               "percent='100'/></gpu>");
    assert_contains(export(0, "k8s"), "productName == \"Tesla \\\"T4\\\"\"");
    assert_contains(export(0, "slurm"), "--gres=gpu:l4_gpu1:1");
    assert_contains(export(2, "hami"), "GPU types");
    assert_contains(export(0, "k8s --gpus-per-node 1 --nodes x,y"), "nvidia.com/gpu: 1");
}

TEST(a_job_name_stays_text)
{
    static const char name[] = "=1+$(touch hit) `touch hit` '\"*\ntouch hit #";
    install_stand_ins();
    write_plan(MPS_GPU(0) "<partition job='=1+$(touch hit) `touch hit` &apos;\"*&#10;touch hit #' "
                          "percent='30'/></gpu>");
    write_text("name", "%s", name);
    export(0, "mps -o script.sh");
    assert_contains(shell_expect(0, SCRIPT "start && " SCRIPT "run \"$(cat name)\" 0 env"),
                    "PERCENTAGE=30");
    export(0, "slurm -o script.sh");
    shell_expect(0, SCRIPT "true && ! test -e hit");
    assert_contains(read_text("calls"), name);
    assert_contains(export(0, "csv"), ",\"'=1+");
    assert_contains(export(0, "k8s"), "\n          touch hit #\n");
    ck_assert_str_eq(
        text_at(shell_json("gpuplan export plan.xml --to json"), "gpus.0.partitions.0.job"), name);
    write_plan(MIG_GPU(0) "<partition job='a' mig-profile='1g;reboot' mig-start='0'/></gpu>");
    assert_contains(export(2, "mig"), "plan.xml:2: a MIG partition needs");
}

static void write_division(const char *mechanism, int prefill_sms, int decode_sms, int batch)
{
    write_plan(gp_format(test_ctx,
                         "<gpu index='0' device='a100' sms='108' mechanism='%s'><partition "
                         "job='llama-decode' sms='%d' batch='%d'/>"
                         "<partition job='llama-prefill' sms='%d'/></gpu>",
                         mechanism, decode_sms, batch, prefill_sms));
}

TEST(sglang_takes_a_row_from_each_plan)
{
    write_division("green", 58, 50, 32);
    shell_expect(0, "mv plan.xml large.xml");
    write_division("green", 88, 20, 8);
    ck_assert_str_eq(shell_expect(0, "gpuplan export large.xml plan.xml --to sglang"),
                     "sm_group_num: 4\nmanual_divisions:\n- [88, 20, 1]\n- [58, 50, 9]\n");
    assert_contains(export(0, "sglang --prefill llama-decode --decode llama-prefill"),
                    "[20, 88, 1]");
    assert_contains(export(2, "sglang --prefill other"), "--prefill and --decode");
    assert_contains(export(2, "sglang plan.xml"), "two of the plans");
    assert_contains(export(2, "csv plan.xml"), "more than one plan");
    write_division("pin", 87, 21, 8);
    assert_contains(export(2, "sglang"), "mechanism=\"green\"");
    write_division("pin", 88, 20, 8);
    assert_contains(export(0, "sglang 2>&1"),
                    "--enable-pdmux --pdmux-config-path FILE --chunked-prefill-size -1 "
                    "--disable-overlap-schedule --prefill-max-requests 1 --max-running-requests 8");
}

static const char *const process_targets[] = {
    "mig-parted", "mig", "slurm", "slurm-gres", "k8s", "k8s-device-plugin", "k8s-dra", "hami"};

TEST_LOOP(a_refusal_names_targets_that_work, GP_LENGTH(process_targets))
{
    write_division("green", 88, 20, 8);
    write_text("kept", "before");
    assert_contains(export(2, gp_format(test_ctx, "%s -o kept", process_targets[_i])),
                    "Export it --to mps (per-process settings), sglang, json or csv");
    ck_assert_str_eq(read_text("kept"), "before");
}

TEST(clocks_are_locked_only_for_a_whole_gpu)
{
    write_plan(MPS_GPU(0) "<clock sm-ids='0-57' mhz='1200'/>" SHARES(30, 70) MPS_GPU(1)
                   SHARES(30, 70));
    assert_contains(
        export(0, "clocks"),
        "nvidia-smi -i 0 --lock-gpu-clocks=1200,1200\nnvidia-smi -i 1 --reset-gpu-clocks\n");
    assert_contains(text_at(shell_json("gpuplan export plan.xml --to mps --json"), "notes.0"),
                    "--to clocks");
    write_plan(MPS_GPU(0) "<clock sm-ids='0-7' mhz='1200'/>" SHARES(30, 70));
    assert_contains(export(2, "clocks"), "one clock for a whole GPU");
}

TEST(csv_has_a_header_and_a_row_for_each_partition)
{
    write_plan(mig_gpus);
    ck_assert_str_eq(export(0, "csv | cut -d, -f1,4,5,9,10"),
                     "gpu,job,replica,mig_profile,mig_start\n0,a,0,4g.24gb,0\n1,a,1,1g.6gb,3\n1,b,"
                     "0,2g.12gb,0\n1,c,0,1g.6gb,2\n");
}

TEST(a_plan_that_promises_a_card_twice_is_not_deployed)
{
    write_plan(MPS_GPU(0) SHARES(40, 70));
    assert_contains(export(2, "mps"),
                    "plan.xml:2: job \"b\" overlaps others on GPU 0: together they take 110");
    write_plan(MIG_GPU(0) "<partition job='a' mig-profile='1g.6gb' mig-start='0'/>"
                          "<partition job='b' mig-profile='2g.12gb' mig-start='0'/></gpu>");
    assert_contains(export(2, "mig-parted"), "the instances of jobs \"a\" and \"b\" overlap");
}

static const struct {
    const char *device, *first, *second;
    int start, status;
} neighbours[] = {{"a100-sxm-80gb", "3g.40gb", "1g.10gb", 3, 2},
                  {"a100-sxm-80gb", "3g.40gb", "1g.10gb", 4, 0},
                  {"a100-sxm-40gb", "1g.10gb", "1g.5gb", 1, 2},
                  {"a100-sxm-80gb", "1g.10gb", "1g.10gb", 1, 0},
                  {"own", "2g.4gb", "1g.2gb", 0, 2}};

TEST_LOOP(instances_that_overlap_from_other_starts_are_not_deployed, GP_LENGTH(neighbours))
{
    write_plan(gp_format(test_ctx,
                         "<gpu index='0' device='%s' mechanism='mig'>"
                         "<partition job='b' mig-profile='%s' mig-start='%d' percent='50'/>"
                         "<partition job='a' mig-profile='%s' mig-start='0' percent='50'/></gpu>",
                         neighbours[_i].device, neighbours[_i].second, neighbours[_i].start,
                         neighbours[_i].first));
    assert_contains(export(neighbours[_i].status, "mig"),
                    !neighbours[_i].status ? "-cgi"
                    : neighbours[_i].start ? "plan.xml:2: on GPU 0, the "
                                           : "plan.xml:2: the instances of jobs");
}
