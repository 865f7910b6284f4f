/* A column that bears on a limit is read or refused, and rows must agree with each other. */
#include "src/format/table/load_trace.h"
#include "tests/support/support.h"

#define TWO_ON_L4 "plan --device l4 a=t.csv b=t.csv"
#define QUICK_ON_L4 "plan --device l4 t.csv --max-service-ms 10"
#define BARE_LATENCY "Batch Size,Latency,Throughput\n1,1.60,160\n16,2.00,2048\n64,3.20,5120\n"
#define MIG_NAMES                                                                                  \
    "model_name,mig_profile,batch_size,throughput\nnet,1g.10gb,8,90\nnet,3g.40gb,8,270\n"          \
    "net,7g.80gb,8,350\n"
#define TWO_PASSES                                                                                 \
    "pass,sms,throughput\nforward,8,400\nforward,16,800\nbackward,8,80\nbackward,16,160\n"

static const struct {
    const char *table, *command;
    int status;
    const char *said;
} cases[] = {
    {"sms,throughput,GPU Memory (MiB)\n8,400,20000\n16,800,20000\n", TWO_ON_L4, 3, "memory"},
    {"sms,throughput,peak_vram_gb\n8,400,19.5\n16,800,19.5\n", TWO_ON_L4, 3, "memory"},
    {"sms,throughput,Memory\n8,400,19.5 GiB\n16,800,20000MiB\n", TWO_ON_L4, 3, "memory"},
    {"sms,throughput,avg mem MB,max mem MB\n8,400,900,20000\n", TWO_ON_L4, 3, "memory"},
    {"sms,throughput,Memory\n8,400,20\n", TWO_ON_L4, 2, "\"Memory\" has no unit"},
    {"sms,throughput,Memory\n8,400,20\n", TWO_ON_L4 " --columns memory_gb=Memory", 3, "memory"},
    {"sms,throughput,Memory\n8,400,20 GB\n16,800,20\n", TWO_ON_L4, 2,
     "t.csv:3: Memory: 20 has no unit"},
    {"sms,throughput,Host memory (GB)\n8,400,20\n", TWO_ON_L4, 2, "ignore=Host memory (GB)"},
    {"sms,throughput,Host memory (GB)\n8,400,20\n",
     TWO_ON_L4 " --columns 'ignore=Host memory (GB)'", 0, "optimal"},
    {"sms,throughput,weights mem GB,peak cache mem GB\n8,400,9,9\n", TWO_ON_L4, 2,
     "several columns"},
    {"sms,throughput\n8,400\n", TWO_ON_L4 " --columns memory_gb=20", 3, "memory"},

    {"percent,throughput,Avg latency (ms),bs\n25,400,80,32\n50,800,40,32\n100,1000,32,32\n",
     QUICK_ON_L4, 3, "max-service-ms"},
    {"MPS %,QPS,Step time (s)\n100,1000,0.032\n", QUICK_ON_L4, 3, "max-service-ms"},
    {"percent,throughput,time_ms\n100,1000,32\n", QUICK_ON_L4, 3, "max-service-ms"},
    {"percent,throughput,p95_us\n100,1000,32000\n", QUICK_ON_L4, 3, "max-service-ms"},
    {"percent,throughput,forward_ms\n100,1000,32\n", QUICK_ON_L4, 2, "latency_ms=forward_ms"},
    {"percent,throughput,mean_ms,p99_ms\n100,1000,1,32\n",
     "plan --device l4 t.csv --rate 10 --p99-ms 20", 3, "p99"},
    {"percent,throughput,mean_ms,p99_ms\n100,1000,1,32\n", QUICK_ON_L4, 0, "optimal"},
    {BARE_LATENCY, "plan --device a100-sxm-40gb t.csv --columns percent=100 --max-service-ms 100",
     2, "\"Latency\" has no unit"},
    {"Batch Size,Latency,tokens/s\n1,1.60,160\n16,2.00,2048\n",
     "plan --device l4 t.csv --columns percent=100,latency_s=Latency --max-service-ms 100", 3,
     "max-service-ms"},
    {"percent,throughput,Clock\n100,1000,1.2\n", QUICK_ON_L4, 2, "\"Clock\" has no unit"},

    {BARE_LATENCY, "import t.csv --columns percent=100,latency_s=Latency", 2,
     "\"Latency\" gives 1600 ms, but \"Throughput\" (160 a second) at a \"Batch Size\" of 1 gives "
     "6.25 ms"},
    {BARE_LATENCY, "import t.csv --columns percent=100,latency_ms=Latency", 2, "check their units"},
    {"sms,throughput,latency_ms\n8,100,0.01\n", "import t.csv", 2, "at a batch of 1 gives 10 ms"},
    {"sms,batch,throughput,latency_ms\n2,1,100,10\n4,1,200,5\n8,1,400,250\n", "import t.csv", 2,
     "t.csv:4: "},
    {"device,throughput,latency_ms\nh100-sxm,7.68,3650\n", "import t.csv", 0,
     "latency-ms=\"3650\""},
    {"sms,offered_qps,throughput\n8,50,49.9\n16,50,50\n", "import t.csv", 2, "never saturated"},
    {"sms,offered_qps,throughput\n8,500,49.9\n16,500,90\n", "import t.csv", 0, "throughput=\"90\""},

    {TWO_PASSES, "import t.csv", 2, "the column \"pass\" (forward, backward)"},
    {TWO_PASSES, "import t.csv --where pass=backward", 0, "throughput=\"160\""},
    {TWO_PASSES, "import t.csv --columns run=pass", 0, "throughput=\"480\""},
    {"pass,sms,throughput\n1,8,400\n2,8,80\n", "import t.csv", 2, "the column \"pass\""},
    {"config_id,sms,throughput\n1,8,400\n1,16,800\n2,8,330\n2,16,660\n", "import t.csv", 2,
     "\"config_id\""},
    {"engine,sms,throughput\ntrt,8,400\nonnx,8,380\ntorch,8,80\n", "import t.csv", 2, "\"engine\""},
    {"mode,sms,throughput\ninfer,8,400\ninfer,16,800\ntrain,32,320\ntrain,64,640\n", "import t.csv",
     2, "\"mode\""},
    {"sms,throughput\n8,400\n8,80\n", "import t.csv", 2,
     "t.csv:2: this row's setting recurs at line 3"},
    {"job_id,sms,throughput\n88101,16,985.6\n88105,132,4979.0\n88107,16,852.9\n88111,132,4744."
     "0\n88113,16,916.0\n88117,132,5565.0\n",
     "import t.csv", 0, "throughput=\"916\""},
    {"node,sms,throughput\ngpu-a,8,400\ngpu-b,8,330\ngpu-a,16,700\ngpu-b,16,800\n", "import t.csv",
     0, "throughput=\"365\""},
    {"ticket,sms,throughput\n71,8,400\n72,8,330\n73,8,390\n", "import t.csv", 0,
     "throughput=\"390\""},
    {"status,sms,throughput\nOOM,2,0\nOOM,4,0\nok,8,400\nok,16,700\n", "import t.csv", 0,
     "throughput=\"700\""},

    {"sms,throughput,hidden\n8,400,512\n16,800,512\n32,300,2048\n64,600,2048\n", "import t.csv", 2,
     "\"hidden\" (512, 2048)"},
    {"sms,throughput,hidden\n8,40,2048\n16,80,2048\n32,1600,512\n64,3000,512\n", "import t.csv", 2,
     "\"hidden\""},
    {"sms,throughput,net\n8,400,a\n16,800,a\n32,300,b\n", "import t.csv", 2, "\"net\""},
    {"sms,throughput,waves\n8,400,2\n10,410,2\n16,800,1\n20,790,1\n", "import t.csv", 0,
     "throughput=\"790\""},
    {"sms,throughput,status\n8,400,ok\n16,9000,FAILED\n32,1200,ok\n", "import t.csv", 0,
     "sms=\"16\" throughput=\"0\""},
    {"sms,latency_ms,success\n8,0.01,False\n16,4,True\n", "import t.csv", 0,
     "sms=\"8\" throughput=\"0\""},
    {"sms,throughput,error,status\n8,400,3.5,finished\n", "import t.csv", 0, "throughput=\"400\""},
    {"sms,latency_ms,p99_ms\n8,400,40\n", "import t.csv", 2, "\"p99_ms\" gives 40 ms, far below"},
    {"sms,batch,it/s,s/it\n8,32,10,0.1\n", "import t.csv", 0,
     "throughput=\"320\" latency-ms=\"100\""},
    {"sms,batch,steps_per_second\n8,32,10\n", "import t.csv", 0, "throughput=\"320\""},
    {"sms,batch,batches/s\n8,32,10\n", "import t.csv --columns throughput=batches/s", 0,
     "throughput=\"320\""},
    {"sms,ns/day\n8,86.4\n", "import t.csv", 2, "throughput=ns/day"},
    {"sms,throughput,duration_s\n8,400,2\n16,800,2\n", "import t.csv", 0, "throughput=\"800\"/>"},
    {"sms,throughput,Runtime memory (MB)\n8,400,20000\n", TWO_ON_L4, 3, "memory"},

    {MIG_NAMES, "import t.csv --model net", 0,
     "<point slices=\"3\" batch=\"8\" throughput=\"270\""},
    {MIG_NAMES, "plan --device a100-sxm-80gb t.csv --model net --rate 200", 0, "optimal"},
    {MIG_NAMES, "plan --device a100-sxm-40gb t.csv", 2, "smaller 1g.5gb"},
    {MIG_NAMES "net,1g.20gb,8,95\n", "import t.csv", 0,
     "slices=\"1\" batch=\"8\" throughput=\"90\"/>"},
    {"partition,fps\nMIG 2g.20gb,90\nnvidia.com/mig-3g.40gb,130\n", "import t.csv", 0,
     "slices=\"3\""},
    {"mig,fps\n1c.3g.20gb,90\n", "import t.csv", 2, "1c.3g.20gb"},
    {"sms,latency_s\n2,OOM\n4,cublas error\n8,0.5\n", "import t.csv", 0,
     "sms=\"4\" throughput=\"0\""},
    {"SM count,Speed (fps),Latency,Memory\n-,,s,GB\n8,4,0.25,2\n", "import t.csv", 0,
     "latency-ms=\"250\" memory-mib=\"2048\""},
    {"sms,latency_ms\n,s\n8,4\n", "import t.csv", 2, "t.csv:2: latency_ms: the unit s"},
    {"Mig instance,Batch size,Workload Number,Throughput\n1,1,1,80\n1,1,2,55\n", "import t.csv", 0,
     "procs=\"2\" throughput=\"110\""},
    {"```csv\nsms,throughput\n8,4\n```\n", "import t.csv", 0, "throughput=\"4\""},
    {"sms,throughput,GPU Memory Usage (MB)\n8,4,900\n", "import t.csv", 0, "memory-mib=\"900\""},
    {"percent,throughput,Time (s)\n100,1000,0.032\n", QUICK_ON_L4, 2, "latency_ms=Time (s)"},
    {"percent,throughput,duration_s\n100,1000,60\n", QUICK_ON_L4, 0, "optimal"},
    {"sms,bs,throughput\n8,1,100\n8,4,300\n", "import t.csv --where batch=4", 0,
     "throughput=\"300\""},
    {"sms,Throughput (infer/sec)\n8,100\n8,102\n8,110\n", "import t.csv", 0, "throughput=\"102\""},
    {"Latency, throughput and memory\nSM count,milliseconds\n8,4\n", "import t.csv", 0,
     "throughput=\"250\""}};

TEST_LOOP(a_table_is_read_or_refused, GP_LENGTH(cases))
{
    write_text("t.csv", "%s", cases[_i].table);
    assert_contains(shell_expect(cases[_i].status, "gpuplan %s", cases[_i].command),
                    cases[_i].said);
}

TEST(ignored_columns_are_named)
{
    static const char *const commands[] = {"import t.csv", TWO_ON_L4, "show t.csv",
                                           "predict t.csv --sms 8"};
    write_text("t.csv", "sms,Avg latency (ms),latency_std,accuracy\n8,4,0.1,0.76\n");
    for (int i = 0; i < GP_LENGTH(commands); i++) {
        shell_result result = shell("gpuplan %s", commands[i]);
        ck_assert_int_eq(result.status, 0);
        assert_contains(result.err, "t.csv: read \"Avg latency (ms)\" as latency_ms\n");
        const char *ignored =
            strstr(result.err, "ignored the columns \"latency_std\", \"accuracy\"\n");
        ck_assert(ignored && !strstr(ignored + 1, "ignored"));
    }
}

TEST(a_load_trace_is_read_in_its_own_units)
{
    gp_load_trace trace;
    write_text("load.csv", "Time (ms),Request rate (per minute)\n0,600\n1500,120\n");
    assert_ok(gp_load_trace_read(test_ctx, "load.csv", 0, &trace));
    assert_near(trace.steps[1].time_s, 1.5, 1e-12);
    assert_near(trace.steps[1].rate, 2, 1e-12);
    write_text("load.csv", "time,rate\n0,600\n");
    assert_fails(gp_load_trace_read(test_ctx, "load.csv", 0, &trace), GP_BAD_INPUT, "has no unit");
}

TEST(coruns_are_read_in_their_own_units)
{
    write_text("solo.csv",
               "model,percent,batch,latency_ms,dram_pct\na,50,1,2,40\na,50,8,9,60\nb,50,1,4,30\n");
    write_text("t.csv", "model_a,model_b,percent_a,percent_b,batch_a,latency_ms_a,latency_ms_b\n"
                        "a,b,50,50,8,10,5\na,b,50,50,1,2.25,4.5\nb,b,50,50,1,4.25,4.25\n");
    const char *expected = shell_expect(0, "gpuplan calibrate solo.csv t.csv --device v100-sxm2");
    write_text("t.csv",
               "Model A,Model B,MPS %% A,MPS %% B,bs_a,Latency A (s),avg_latency_us_b\n"
               "a,b,50,50,8,0.01,5000\na,b,50,50,1,0.00225,4500\nb,b,50,50,1,0.00425,4250\n");
    ck_assert_str_eq(expected,
                     shell_expect(0, "gpuplan calibrate solo.csv t.csv --device v100-sxm2"));
}

TEST(coruns_name_their_ignored_columns_and_count_whole_batches)
{
    write_text("solo.csv",
               "model,percent,batch,it/s,dram_pct,top1\na,50,8,100,60,76\nb,50,2,250,30,71\n");
    write_text("t.csv", "model_a,model_b,percent_a,percent_b,throughput_a,throughput_b\n"
                        "a,b,50,50,720,480\na,a,50,50,680,680\nb,b,50,50,490,490\n");
    shell_result expected = shell("gpuplan calibrate solo.csv t.csv --device v100-sxm2");
    write_text("t.csv", "model_a,model_b,percent_a,percent_b,it/s a,it/s b,driver\n"
                        "a,b,50,50,90,240,580\na,a,50,50,85,85,580\nb,b,50,50,245,245,580\n");
    shell_result result = shell("gpuplan calibrate solo.csv t.csv --device v100-sxm2");
    ck_assert_int_eq(result.status, 0);
    ck_assert_str_eq(result.out, expected.out);
    assert_contains(result.err, "solo.csv: ignored the column \"top1\"");
    assert_contains(result.err, "t.csv: ignored the column \"driver\"");
}
