/* What tests/schedulers/slurm and balancers, which need root, do not reach. */
#include "tests/support/support.h"

#define GPU(index, rest) "<gpu index='" #index "' device='l4' mechanism='mps' sms='58' " rest ">"
#define MIG(index) "<gpu index='" #index "' device='a100-sxm-80gb' mechanism='mig' sms='108'>"
#define SHARES(a, b)                                                                               \
    "<partition job='a' percent='" #a "'/><partition job='b' percent='" #b "'/></gpu>"
#define HALF_OF_PAIR "<partition job='big' percent='100' gpus='2' replica='3' rate='5'/></gpu>"

static void write_plan(const char *gpus)
{
    write_text("plan.xml",
               "<plan version='1' status='feasible' objective='cost' value='1' bound='1'>%s</plan>",
               gpus);
}

static const char *export(int status, const char *arguments)
{
    return shell_expect(status, "gpuplan export plan.xml --to %s", arguments);
}

TEST(each_shared_gpu_has_a_type_of_its_own)
{
    write_plan(GPU(0, "") SHARES(30, 70) GPU(1, "") SHARES(45, 55));
    assert_contains(export(0, "slurm"), "--gres=mps:l4_gpu1:55 --cpus-per-task=1 --mem=2048M");
    assert_contains(export(0, "slurm-gres"),
                    "\nName=mps Type=l4_gpu1 File=/dev/nvidia1 Count=100 Flags=all_sharing\n");
    assert_contains(export(2, "slurm --gpus-per-node 1"), "--nodes");
    assert_contains(export(0, "slurm --gpus-per-node 1 --nodes x,y"),
                    "--nodelist=y --gres=mps:l4:55");
}

TEST(each_node_has_its_own_mechanism_and_a_replica_its_cards)
{
    write_plan("<gpu index='0' device='a30' mechanism='mig' node='m' per-node='1'>"
               "<partition job='a' mig-profile='4g.24gb' mig-start='0'/></gpu>" /* and a pair */
               GPU(2, "node='w' per-node='4' index-in-node='1'") HALF_OF_PAIR   /* of whole cards */
                   GPU(3, "node='w' per-node='4' index-in-node='2'") HALF_OF_PAIR);
    assert_contains(export(0, "slurm-gres"), "\nNodeName=m AutoDetect=nvml\n"
                                             "NodeName=w Name=gpu Type=l4 File=/dev/nvidia[0-3]\n");
    ck_assert_str_eq(export(0, "slurm | grep ^sbatch | cut -d' ' -f2-4"),
                     "--job-name=a --nodelist=m --gres=gpu:4g.:1\n"
                     "--job-name=big --nodelist=w --gres=gpu:l4:2\n");
    export(0, "mps --node w -o script.sh");
    assert_contains(shell_expect(0, "sh script.sh run big 3 env"), "CUDA_VISIBLE_DEVICES=1,2\n");
    ck_assert_str_eq(export(0, "haproxy | grep ' weight '"),
                     "    server replica3-0 w:20000 weight 256 check\n");
    assert_contains(export(0, "csv"), ",w\n");
}

TEST(an_instance_keeps_its_size_only_where_that_tells_two_apart)
{
    write_plan(MIG(0) "<partition job='a' mig-profile='1g.10gb' mig-start='0'/>"
                      "<partition job='b' mig-profile='1g.20gb' mig-start='2'/>"
                      "<partition job='c' mig-profile='3g.40gb' mig-start='4'/></gpu>");
    assert_contains(export(0, "slurm-gres"), "Gres=gpu:1g.10gb:1,gpu:1g.20gb:1,gpu:3g.:1\n");
}

TEST(instances_are_refused_where_a_job_could_meet_another_clock)
{
    write_plan(MIG(0) "<clock sm-ids='0-107' mhz='900'/>"
                      "<partition job='a' mig-profile='7g.80gb' mig-start='0'/></gpu>" /* faster: */
               MIG(1) "<partition job='b' mig-profile='7g.80gb' mig-start='0'/></gpu>");
    assert_contains(export(2, "slurm"), "different clocks");
}

TEST(weights_are_whole_and_overload_no_queue)
{
    write_plan(GPU(0, "") "<partition job='My API' percent='30' rate='100'/>"
                          "<partition job='My API' percent='70' rate='400' procs='2'/></gpu>");
    assert_contains(export(0, "haproxy"),
                    "backend gpuplan-my-api\n    balance roundrobin\n"
                    "    server replica0-0 127.0.0.1:20000 weight 128 check\n"
                    "    server replica1-0 127.0.0.1:20001 weight 256 check\n"
                    "    server replica1-1 127.0.0.1:20002 weight 256 check\n");
    write_plan(GPU(0, "") "<partition job='a' percent='5' rate='1'/>"
                          "<partition job='a' percent='95' rate='1000'/></gpu>");
    assert_contains(export(0, "haproxy 2>&1"), "more than its rate");
    assert_contains(export(0, "nginx"), "20000 weight=10;");
}

TEST(a_balancer_needs_rates_hosts_and_distinct_names)
{
    write_plan(GPU(0, "") SHARES(30, 70));
    assert_contains(export(2, "nginx"), "no job has a rate");
    write_plan(GPU(0, "") "<partition job='a_b' percent='100' rate='1'/></gpu>" /* and */
               GPU(1, "") "<partition job='A.B' percent='100' rate='1'/></gpu>");
    assert_contains(export(2, "nginx"), "would both be the host a-b");
    assert_contains(export(2, "haproxy --gpus-per-node 1"), "--nodes");
}
