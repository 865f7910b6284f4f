/* Each of the checker's findings. A sed script edits a good plan and its inputs, whose hashes are
 * then brought up to date. */
#include "tests/support/support.h"

typedef struct {
    const char *script, *finding;
} edit;

static void expect_finding(const char *workload, edit change)
{
    write_text("die.xml",
               "<device version='1' sms='4' boost-mhz='1000' memory-mib='900' idle-power-w='10' "
               "mps-min-sms='1' product='Die' uuid='GPU-1' pci-ids='0x1' settable='global'>"
               "<step mhz='500'/><step mhz='1000'/>"
               "<mig-profile name='1g' slices='1' sms='1' slots='1' starts='0-2' "
               "memory-mib='200' max-instances='3'/>"
               "<mig-profile name='2g' slices='2' sms='2' slots='2' starts='0,2' "
               "memory-mib='400'/></device>");
    write_text("steep.csv", "sms,throughput\n1,10\n2,20\n3,30\n4,40\n");
    write_text("flat.csv", "sms,throughput,power_w\n1,80,0\n2,90,0\n3,95,0\n4,100,0\n");
    write_text("served.csv", "sms,batch,procs,throughput,memory_mib,power_w\n"
                             "1,2,2,50,90,20\n4,2,2,200,90,80\n1,1,1,10,90,20\n4,1,1,40,90,80\n");
    write_text("w.xml", "<workload version='1' %s</workload>", workload);
    shell_expect(0, "gpuplan plan w.xml -o plan.xml && gpuplan check plan.xml");
    write_text("edit.sed", "%s\n", change.script);
    shell_expect(0, "sed -i -f edit.sed plan.xml w.xml die.xml && for input in w.xml die.xml; do "
                    "sed -i \"/$input/s/sha256=.*/sha256='$(sha256sum $input | cut -c-64)'\\/>/\" "
                    "plan.xml; done");
    assert_contains(shell_expect(1, "gpuplan check plan.xml"), change.finding);
    shell_expect(0, "gpuplan show plan.xml && gpuplan show plan.xml -o plan.html");
}

static const edit of_pinned_jobs[] = {
    {"s/sm-ids=\"3\"/sm-ids=\"2\"/", "overlap on SM 2"},
    {"s/sm-ids=\"3\"/sm-ids=\"7\"/", "has no SM 7"},
    {"s/sms=\"3\" sm-ids=\"0-2\"/sms=\"2\" sm-ids=\"0-1\"/", "below its min-share"},
    {"s/sm-ids=\"0-2\"/sm-ids=\"0-1\"/", "sm-ids lists 2"},
    {"s/throughput=\"30\"/throughput=\"30.00001\"/",
     "throughput is 30.00001, but the model gives 30"},
    {"s/share=\"0.8\"/share=\"0.81\"/", "share is 0.81"},
    {"s/mhz=\"1000\"/mhz=\"1001\"/", "mhz is 1001"},
    {"s/value=\"1.55\"/value=\"1.5501\"/", "value is 1.5501"},
    {"s/bound=\"[^\"]*\"/bound=\"1.5\"/", "the bound of 1.5 is wrong"},
    {"s/bound=\"[^\"]*\"/bound=\"2\"/", "the status is optimal"},
    {"s/objective=\"throughput\"/objective=\"fairness\"/", "the workload's is throughput"},
    {"s/mechanism=\"pin\"/mechanism=\"green\"/", "under pin"},
    {"s/index=\"0\"/index=\"1\"/", "no GPU with index 1"},
    {"/job=\"flat\"/d", "\"flat\" has no partition"},
    {"/job=\"flat\"/p", "a job with no rate gets one"},
    {"s/job=\"flat\"/job=\"other\"/", "no such job"},
    {"s/batch=\"1\"/batch=\"2\"/", "with batch 2"},
    {"s/procs=\"1\"/procs=\"1\" rate=\"1\"/", "the job has none"},
    {"s|</gpu>|<clock sm-ids=\"0-3\" mhz=\"500\"/>&|", "lowered only for energy or a power cap"},
    {"s|</gpu>|<clock sm-ids=\"0-3\" mhz=\"500\"/>&|; s/'die.xml'/& power-cap-w='99'/",
     "a cap needs figures for power"},
    {"s|</gpu>|<clock sm-ids=\"0\" mhz=\"500\"/>&|", "can only be set to one clock"},
    {"s/<workload /&margin='0.3' /", "after its margin is below its min-share"},
    {"s/status=\"optimal\"/status=\"feasible\"/", "the status is feasible"},
    {"s/sm-ids=\"3\"/& mig-start=\"0\"/", "cannot give a partition a mig-start"},
    {"s/job=\"flat\"/& queue=\"shared\"/", "queue should be per-process"},
    {"s/product=\"Die\"/product=\"T4\"/", "product is \"T4\""},
    {"s/uuid=\"GPU-1\"/uuid=\"GPU-2\"/", "uuid is \"GPU-2\""},
    {"s/pci-ids=\"0x1\"/pci-ids=\"0x2\"/", "pci-ids is \"0x2\""},
    {"s/cost=\"1\"/cost=\"2\"/", "cost is 2"},
    {"s|<gpu index|<gpu index=\"1\" device=\"die\" mechanism=\"pin\"/>&|; s/'die.xml'/& count='2'/",
     "out of order"},
    {"s|</gpu>|<clock sm-ids=\"0-3\" mhz=\"501\"/>&|", "not one of the device's steps"},
    {"s|</gpu>|<clock sm-ids=\"0-3\" mhz=\"500\"/><clock sm-ids=\"2\" mhz=\"500\"/>&|",
     "the clock of SM 2 is set twice"},
    {"s|</gpu>|<clock sm-ids=\"0-3\" mhz=\"500\"/>&|; s/'global'/'none'/", "cannot be set"},
    {"s|</gpu>|<clock sm-ids=\"9\" mhz=\"500\"/>&|", "a clock is set for SM 9"},
};

TEST_LOOP(pinned_jobs, GP_LENGTH(of_pinned_jobs))
{
    expect_finding("><gpu device='die.xml'/><job name='steep' profile='steep.csv' min-share='0.6'/>"
                   "<job name='flat' profile='flat.csv'/>",
                   of_pinned_jobs[_i]);
}

static const edit of_a_service[] = {
    {"s/max-procs='2'/max-procs='1'/", "more than its max-procs of 1"},
    {"s/max-procs='2'/& batch='1'/", "the job fixes it at 1"},
    {"s/max-procs='2'/& max-service-ms='10'/", "above its max-service-ms of 10"},
    {"s/p99-ms='900'/p99-ms='21'/", "above its p99-ms of 21"},
    {"s/rate='120'/rate='121'/", "sum to 120, not to its rate of 121"},
    {"s/rate='120'/rate='119'/", "sum to 120, not to its rate of 119"},
    {"s/rate=\\(.\\)120/rate=\\1220/", "above the partition's throughput"},
    {"s/mechanism='mps'/& margin='0.3'/", "after its margin"},
    {"s/power-cap-w='100'/power-cap-w='60'/", "above its power cap of 60"},
    {"s/memory-mib='900'/memory-mib='100'/", "need 180 MiB, and it has 100"},
    {"s/percent=\"25\"/percent=\"26\"/", "together they take 101 percent"},
    {"s/mps-min-sms='1'/& mps-clients='2'/", "has 3 MPS clients, and die takes at most 2"},
    {"s/mps-min-sms='1'/mps-min-sms='2'/",
     "each process gets 1 SM, and an MPS client on die needs 2"},
    {"s/mps-min-sms='1'/& capability='6.0'/", "has no percentages, which need Volta"},
    {"s/sms=\"1\" percent/sms=\"2\" percent/", "sms is 2, but its size has 1"},
    {"s/percent=\"25\"/& sm-ids=\"0\"/", "cannot give a partition its sm-ids"},
};

TEST_LOOP(a_service_under_mps, GP_LENGTH(of_a_service))
{
    expect_finding("mechanism='mps'><gpu device='die.xml' power-cap-w='100'/>"
                   "<job name='served' profile='served.csv' rate='120' p99-ms='900' max-procs='2'/>"
                   "<job name='flat' profile='flat.csv'/>",
                   of_a_service[_i]);
}

#define PLACE(job, where) "/job=\"" job "\"/s/mig-profile=.*batch/" where " batch/;"
#define SHARE(percent) "mig-profile=\"2g\" mig-start=\"0\" percent=\"" percent "\""

static const edit of_instances[] = {
    {PLACE("a", "mig-profile=\"1g\" mig-start=\"3\""), "cannot start at slot 3"},
    {"s/mig-start=\"[0-9]\"/mig-start=\"0\"/", "overlap on GPU 0"},
    {PLACE("a", "mig-profile=\"3g\" mig-start=\"0\""), "not one that mig allows"},
    {"s/max-instances='3'/max-instances='1'/", "more than 1 1g instances"},
    {"s/memory-mib='150'/memory-mib='450'/", "its instance needs 450 MiB"},
    {PLACE("a", SHARE("50")) PLACE("b", SHARE("50")), "does not set share-instances"},
    {PLACE("a", SHARE("50")) PLACE("b", SHARE("60")), "together they take 110 percent"},
    {PLACE("a", SHARE("50")) PLACE("b", SHARE("50")) "s/name='2g'/& mps-clients='1'/",
     "its instance has 2 MPS clients, and 2g takes at most 1"},
};

TEST_LOOP(mig_instances, GP_LENGTH(of_instances))
{
    expect_finding("mechanism='mig'><gpu device='die.xml'/>"
                   "<job name='a' profile='flat.csv' memory-mib='150'/>"
                   "<job name='b' profile='flat.csv'/><job name='c' profile='flat.csv'/>",
                   of_instances[_i]);
}

static const edit of_a_pipeline[] = {
    {"s/max-service-ms='200'/max-service-ms='20'/", "above its max-service-ms of 20"},
    {"s/<stage job=\"flat\"/<stage job=\"steep\"/", "with its stages in order"},
    {"/<stage job=\"flat\"/s/slots=\"[0-9]*\"/slots=\"99\"/", "stage flat: slots is 99"},
    {"/<pipeline name=\"/,/<.pipeline>/d", "0 <pipeline> elements, but should have 1"},
};

TEST_LOOP(a_pipeline, GP_LENGTH(of_a_pipeline))
{
    expect_finding("><gpu device='die.xml'/><job name='steep' profile='steep.csv'/>"
                   "<job name='flat' profile='flat.csv'/>"
                   "<pipeline name='p' rate='5' max-service-ms='200'><stage job='flat'/>"
                   "<stage job='steep'/></pipeline>",
                   of_a_pipeline[_i]);
}
