/* Load tests give the throughput, batch and latency that the server had. */
#include "src/format/load.h"
#include "tests/support/support.h"

#define ANALYZER                                                                                   \
    "Model,Batch,Concurrency,Model Config Path,Instance Group,Max Batch Size,Satisfies "           \
    "Constraints,Throughput (infer/sec),p99 Latency (ms)\n"
#define DYNAMIC_BATCHING                                                                           \
    ANALYZER "m,1,1,m_config_7,1:GPU,32,Yes,200.0,5.2\n"                                           \
             "m,1,8,m_config_7,1:GPU,32,Yes,900.0,9.5\n"                                           \
             "m,1,32,m_config_7,1:GPU,32,Yes,1600.0,21.0\n"                                        \
             "m,1,64,m_config_7,1:GPU,32,Yes,1610.0,41.0\n"
#define ENSEMBLE                                                                                   \
    ANALYZER "pipe,1,4,\"pipe_config_1: pre_config_0, "                                            \
             "net_config_1\",\"1:GPU,2:GPU\",\"0,0\",Yes,900.0,5.0\n"                              \
             "pipe,1,4,\"pipe_config_0: pre_config_0, "                                            \
             "net_config_0\",\"1:CPU,1:GPU\",\"0,0\",Yes,500.0,9.0\n"
#define TIMES                                                                                      \
    ",Inferences/Second,Client Send,Network+Server Send/Recv,Server Queue,Server Compute Input,"   \
    "Server Compute Infer,Server Compute Output,Client Recv,p50 latency,p99 latency\n"
#define UNSATURATED                                                                                \
    "Request Rate" TIMES                                                                           \
    "20,20.0,20,150,10,10,900,10,5,1100,1200\n40,40.0,20,150,10,10,900,10,5,1100,1200\n"

/* The last point of each. */
static const struct {
    const char *table, *where;
    int points, batch;
    double throughput, latency_ms, p99_ms;
} sweeps[] = {
    {DYNAMIC_BATCHING, NULL, 3, 32, 1600, 21, 21},
    {ANALYZER "m,4,1,c,2:GPU,8,Yes,400,10\nm,4,16,c,2:GPU,8,Yes,1000,65\n", NULL, 2, 16, 1000, 65,
     65},
    {ANALYZER "m,1,1,c,1:GPU,0,Yes,190,5.5\nm,1,8,c,1:GPU,0,Yes,200,41\n", NULL, 1, 1, 200, 5.5,
     5.5},
    {"Model,Batch,Concurrency,Model Config Path,Max Batch Size,Dynamic Batching,Throughput "
     "(infer/sec),"
     "Avg Latency (ms),p99 Latency "
     "(ms)\nm,2,1,c,64,Disabled,380,5,7\nm,2,8,c,64,Disabled,400,40,44\n",
     NULL, 1, 2, 400, 5, 7},
    {"Model,Batch,Request Rate,Model Config Path,Max Batch Size,Throughput (infer/sec),p99 Latency "
     "(ms)\n"
     "m,1,16,c,8,16,4\nm,1,32,c,8,32,4\n",
     NULL, 1, 1, 250, 4, 4},
    {ENSEMBLE, "Model Config Path=pipe_config_1: pre_config_0, net_config_1", 1, 2, 900, 5, 5},
    {ENSEMBLE, "Model Config Path=\"pipe_config_1: pre_config_0, net_config_1\",Batch=1", 1, 2, 900,
     5, 5},
    {ENSEMBLE, "Model Config Path=pipe_config_0", 1, 1, 500, 9, 9},
    {UNSATURATED, NULL, 1, 1, 1000 / 1.105, 1.105, 1.2},
    {UNSATURATED "2000,1050,20,150,900000,10,930,10,5,901000,990000\n", NULL, 1, 1, 1050, 1.105,
     1.2},
    /* The batcher holds a lone request for 5 ms. */
    {"Concurrency" TIMES "1,125,100,900,5000,0,2000,0,0,8000,8500\n", NULL, 1, 1, 125, 8, 8.5},
    {"Concurrency" TIMES
     "1,200,100,2900,0,0,2000,0,0,5000,5500\n32,3200,100,2900,2000,0,5000,0,0,10000,12000\n",
     NULL, 2, 16, 3200, 8, 10}};

TEST_LOOP(a_sweep_gives_the_servers_own_figures, GP_LENGTH(sweeps))
{
    write_text("t.csv", "%s", sweeps[_i].table);
    const gp_profile *profile =
        gp_profile_load(test_ctx, &(gp_profile_source){"t.csv", .where = sweeps[_i].where,
                                                       .columns = "percent=100"});
    assert_ok(profile);
    ck_assert_int_eq(profile->point_count, sweeps[_i].points);
    const gp_point *point = &profile->points[profile->point_count - 1];
    ck_assert_int_eq(point->batch, sweeps[_i].batch);
    ck_assert_int_eq(point->procs, 1);
    assert_near(point->throughput, sweeps[_i].throughput, 1e-9);
    assert_near(point->latency_ms, sweeps[_i].latency_ms, 1e-9);
    assert_near(point->p99_ms, sweeps[_i].p99_ms, 1e-9);
}

static const char *const refused[][2] = {
    {ANALYZER "net,1,2,net_config_default,1:CPU,0,Yes,700.0,3.5\n",
     "t.csv:2: Instance Group: the model ran on a CPU"},
    {ANALYZER "net,1,2,c,1:GPU + 2:CPU,0,Yes,700.0,3.5\n", "partly on a CPU"},
    {ANALYZER "net,1,2,\"c: a, b\",\"1:CPU,2/CPU\",\"0,0\",Yes,700.0,3.5\n", "ran on a CPU"},
    {ENSEMBLE, "\"pipe_config_1: pre_config_0, net_config_1\", "},
    {"Concurrency" TIMES
     "1,100,0,9000,0,0,1000,0,0,10000,11000\n2,200,0,9000,0,0,1000,0,0,10000,11000\n",
     "never saturated"},
    {"engine,Concurrency" TIMES
     "trt,1,900,0,0,0,0,1100,0,0,1100,1200\nonnx,1,400,0,0,0,0,2500,0,0,2500,2600\n",
     "\"engine\""}};

TEST_LOOP(a_sweep_that_is_no_profile_says_why, GP_LENGTH(refused))
{
    write_text("t.csv", "%s", refused[_i][0]);
    assert_contains(shell_expect(2, "gpuplan import t.csv --percent 100"), refused[_i][1]);
}

TEST(a_merged_batchs_throughput_comes_with_its_latency)
{
    write_text("t.csv", DYNAMIC_BATCHING);
    shell_expect(
        3,
        "gpuplan plan --device a100-sxm-80gb t.csv --columns percent=100 --rate 1400 --p99-ms 13");
    shell_expect(
        0,
        "gpuplan plan --device a100-sxm-80gb t.csv --columns percent=100 --rate 1400 --p99-ms 90");
}

TEST(an_offered_rate_is_not_taken_for_the_capacity)
{
    write_text("t.csv", UNSATURATED);
    json_t *plan = shell_json(
        "gpuplan plan --device t4 --count 40 t.csv --columns percent=100 --rate 1000 --json");
    ck_assert_double_eq(number_at(plan, "value"), 2);
    shell_result imported = shell("gpuplan import t.csv --percent 100");
    assert_contains(imported.out, "origin=\"estimated\"");
    assert_contains(imported.err, "never saturated");
}

TEST(a_model_that_ran_on_two_gpus_is_no_profile_of_one)
{
    write_text("t.csv", DYNAMIC_BATCHING);
    const char *header = "Model,GPU UUID,Model Config Path,GPU Memory Usage (MB),GPU Utilization "
                         "(%),GPU Power Usage (W)";
    write_text("gpu.csv", "%s\nm,GPU-0,m_config_7,900,95,210\nm,GPU-1,m_config_7,3,0,50\n", header);
    assert_contains(shell_expect(0, "gpuplan import t.csv gpu.csv --percent 100"),
                    "board-power-w=\"210\"");
    write_text("gpu.csv", "%s\nm,GPU-0,m_config_7,900,95,210\nm,GPU-1,m_config_7,900,94,205\n",
               header);
    assert_contains(shell_expect(2, "gpuplan import t.csv gpu.csv --percent 100"), "several GPUs");
}
