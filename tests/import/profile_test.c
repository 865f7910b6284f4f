#include "src/format/load.h"
#include "tests/support/support.h"

static const gp_profile *import(const char *arguments)
{
    shell_expect(0, "gpuplan import %s -o profile.xml", arguments);
    const gp_profile *profile =
        gp_profile_load(test_ctx, &(gp_profile_source){.path = "profile.xml"});
    assert_ok(profile);
    return profile;
}

static const gp_point *point_at(const gp_profile *profile, int size, int batch, int procs)
{
    for (const gp_point *point = profile->points; point < profile->points + profile->point_count;
         point++)
        if (point->size[profile->unit] == size && point->batch == batch && point->procs == procs)
            return point;
    ck_abort_msg("no point has size %d, batch %d and %d processes", size, batch, procs);
    return NULL;
}

/* Each is read as a job's profile= would, and by import. */
static const struct {
    const char *path, *model, *where, *columns;
    int size, batch, procs;
    double throughput, latency_ms;
} published[] = {
    {"data/a100-inference/bert.csv", NULL, NULL, NULL, 1, 1, 3, 3 * 39.917, 25},
    {"data/a100-inference/bert.csv", NULL, NULL, "slices=Mig instance,latency_ms=Latency", 1, 1, 3,
     3 * 39.917, 25},
    {"data/a100-training/steps.csv", "bert", NULL, NULL, 3, 4, 1, 4 / 0.1267, 126.7},
    {"data/a100-training/steps.csv", "bert", NULL, "slices=gpcs", 3, 4, 1, 4 / 0.1267, 126.7},
    {"data/a100-training/steps.csv", "bert", NULL, "latency_ms=mean_step_s", 3, 4, 1, 4 / 0.1268,
     126.8},
    {"data/a100-llm/llama.csv", "llama-13b", "gpus=8,seq_len=64", "latency_ms=decode_ms", 100, 1, 1,
     1000 / 16.253, 16.253},
    {"data/a100-clocks/gpt.csv", NULL, "mhz=1410", NULL, 4, 1, 1, 0.195444, 5117.77},
    {"data/three-gpus/throughput.csv", "ResNet-18 (batch size 32)", "device=k80", NULL, 100, 1, 1,
     7.17582, NAN},
    {"data/a100-clocks/diffusion_256_256.csv", NULL, "mhz=210", NULL, 3, 1, 1, 0.103159, 9696.83},
    {"data/h100-kernels/rms_norm_results.csv", NULL, "num tokens=1", NULL, 8, 1, 1, 1000 / 0.116224,
     0.116224},
    {"data/v100-pairs/solo.csv", "mobilenet_batch16-train", NULL, NULL, 20, 1, 1, 329.11, NAN},
    {"data/v100-corun/solo.csv", "alexnet", NULL, NULL, 40, 1, 1, 765, 1.3722678},
    {"samples/triton/docs-inception.csv", NULL, NULL, "percent=100", 100, 1, 1, 87.2, 14.443},
    {"samples/triton/add_sub-verbose.csv", NULL, NULL, "slices=2", 2, 1, 1, 5868.79, 0.305},
    {"samples/triton/single-model-metrics-model-inference.csv", NULL,
     "Model Config Path=add_sub_config_1", "percent=100", 100, 2, 1, 12528.9, 0.6},
    {"samples/triton/multi-model-metrics-model-inference.csv", "vgg19_libtorch",
     "Model Config Path=vgg19_libtorch_config_7", "percent=100", 100, 4, 1, 299.8, 27.1},
    {"samples/ncu/nsightful-copy_blocked.csv", NULL, NULL, NULL, 40, 1, 1, 1000 / 21.058944,
     21.058944}};

static const char *option(const char *name, const char *value)
{
    return value ? gp_format(test_ctx, "--%s '%s'", name, value) : "";
}

TEST_LOOP(published_tables_give_their_figures, GP_LENGTH(published))
{
    gp_profile_source source = {.path = shared_path(published[_i].path),
                                .model = published[_i].model,
                                .where = published[_i].where,
                                .columns = published[_i].columns};
    const gp_profile *both[] = {
        gp_profile_load(test_ctx, &source),
        import(gp_format(test_ctx, "'%s' %s %s %s", source.path, option("model", source.model),
                         option("where", source.where), option("columns", source.columns)))};
    for (int i = 0; i < GP_LENGTH(both); i++) {
        assert_ok(both[i]);
        const gp_point *point =
            point_at(both[i], published[_i].size, published[_i].batch, published[_i].procs);
        assert_near(point->throughput, published[_i].throughput, 1e-6);
        if (!isnan(published[_i].latency_ms))
            assert_near(point->latency_ms, published[_i].latency_ms, 1e-6);
    }
}

static const char *const incomplete[][2] = {
    {"data/a100-llm/llama.csv", "latency_ms=prefill_ms or latency_ms=decode_ms"},
    {"data/a100-training/steps.csv", "--model"},
    {"data/a100-inference/scenarios.csv", "no measured throughput"},
    {"data/v100-corun/corun.csv", "gpuplan calibrate"},
    {"samples/triton/docs-inception.csv", "--sms, --percent or --slices"},
    {"samples/triton/single-model-metrics-model-gpu.csv", "metrics-model-inference.csv"},
    {"samples/triton/single-model-metrics-model-inference.csv", "Model Config Path"},
    {"samples/triton/multi-model-metrics-model-inference.csv", "--model"}};

TEST_LOOP(published_tables_name_what_they_lack, GP_LENGTH(incomplete))
{
    assert_contains(shell_expect(2, "gpuplan import '%s'", shared_path(incomplete[_i][0])),
                    incomplete[_i][1]);
}

TEST(a_table_needs_a_size_unless_it_lists_devices)
{
    write_text("t.csv", "batch,time (us)\n4,2000\n8,-1\n");
    assert_contains(shell_expect(2, "gpuplan import t.csv --columns 'latency_ms=time (us)'"),
                    "t.csv:1: the table needs a size column");
    const gp_profile *profile = import("t.csv --columns 'latency_ms=time (us)' --sms 8");
    assert_near(point_at(profile, 8, 4, 1)->throughput, 2000, 1e-9);
    ck_assert(point_at(profile, 8, 8, 1)->throughput == 0);
    assert_contains(shell_expect(2, "gpuplan import t.csv --batch 2"), "its own batch column");

    write_text("d.csv", "device,throughput\nv100,5\nt4,2\n");
    profile = import("d.csv --device v100-sxm2");
    ck_assert(profile->whole_gpu && profile->points[0].throughput == 5);
    assert_contains(shell_expect(2, "gpuplan import d.csv --device l4"), "no row");
}

#define PERF_COLUMNS                                                                               \
    "Inferences/Second,Client Send,Network+Server Send/Recv,Server Queue,Server Compute,Client "   \
    "Recv,p50 latency\n"

TEST(a_load_sweep_gives_its_knee_and_its_batch)
{
    write_text("half.csv",
               "Concurrency," PERF_COLUMNS "1,640,100,2400,0,10000,0,12500\n"
               "2,795,100,2400,7600,10050,0,20000\n64,800,100,2400,627400,10100,0,640000\n");
    const gp_profile *profile = import("half.csv --percent 50");
    ck_assert_int_eq(profile->point_count, 1);
    assert_near(point_at(profile, 50, 8, 1)->throughput, 795, 1e-9);
    assert_near(profile->points[0].latency_ms, 12.5, 1e-9);

    /* Here the server merges four requests at the higher rate. */
    write_text("whole.csv", "Request Rate," PERF_COLUMNS
                            "100,100,0,0,0,2000,0,2000\n1000,1000,0,0,0,4000,0,4000\n");
    profile = import("half.csv whole.csv --percent 50,100");
    ck_assert_int_eq(profile->point_count, 3);
    assert_near(point_at(profile, 100, 4, 1)->throughput, 1000, 1e-9);
    assert_near(point_at(profile, 100, 1, 1)->throughput, 500, 1e-9);
    assert_contains(shell_expect(2, "gpuplan import half.csv half.csv --percent 50"),
                    "same setting");
    assert_contains(shell_expect(2, "gpuplan import half.csv --percent 50,60"), "2 values");
    assert_contains(shell_expect(2, "gpuplan import half.csv --percent 101"), "--percent");
}

TEST(model_analyzer_memory_comes_from_its_second_file)
{
    write_text("inference.csv",
               "Model,Batch,Concurrency,Model Config Path,Throughput (infer/sec),p99 Latency (ms)\n"
               "net,4,1,net_0,400,10.5\nnet,4,2,net_0,500,17\nnet,4,1,net_1,90,50\n");
    write_text("gpu.csv",
               "Model,GPU UUID,Batch,Concurrency,Model Config Path,GPU Memory Usage (MB)\n"
               "net,GPU-0,4,2,net_0,2097.152\nnet,GPU-0,4,1,net_1,9000\n");
    const gp_profile *profile =
        import("gpu.csv inference.csv --slices 3 --where 'model config path=net_0'");
    ck_assert_str_eq(profile->name, "net");
    const gp_point *point = point_at(profile, 3, 4, 1);
    ck_assert(point->throughput == 500 && point->latency_ms == 17);
    assert_near(point->memory_mib, 2000, 1e-9);
}

/* One kernel that computes and one that streams, as three versions and locales print them. */
static const char *const nsight_runs[] = {
    "==PROF== Connected to process 7\nresult: 1, 2\n"
    "\"ID\",\"Kernel Name\",\"CC\",\"Metric Name\",\"Metric Unit\",\"Metric Value\"\n"
    "0,\"gemm(float*, int)\",8.0,Duration,nsecond,\"2,000,000\"\n0,\"gemm(float*, int)\",8.0,SM "
    "[%],%,90\n"
    "0,\"gemm(float*, int)\",8.0,SOL DRAM,%,0.00\n0,\"gemm(float*, int)\",8.0,Grid "
    "Size,,\"1,200\"\n"
    "1,copy,8.0,Duration,msecond,1.00\n1,copy,8.0,SM [%],%,2\n1,copy,8.0,SOL DRAM,%,92\n==PROF== "
    "Disconnected\n",
    "ID,Kernel Name,CC,Grid "
    "Size,gpu__time_duration.sum,sm__throughput.avg.pct_of_peak_sustained_elapsed,"
    "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed,launch__grid_size\n,,,,us,%,%,\n"
    "0,gemm,8.0,\"(1200, 1, 1)\",\"2.000\",\"90,00\",0,\"1.200\"\n1,copy,8.0,\"(9, 9, "
    "9)\",\"1.000\",\"2,00\",92,n/a\n",
    "ID,Function Name,Demangled Name,Duration [ms],Compute Throughput [%],Memory Throughput "
    "[%],launch__grid_size\n"
    "0,gemm,gemm(),2,90,0,1200\n1,copy,copy(),1,2,92,\n"};

TEST_LOOP(one_nsight_run_gives_a_curve_labelled_an_estimate, GP_LENGTH(nsight_runs))
{
    write_text("ncu.csv", "%s", nsight_runs[_i]);
    assert_contains(shell_expect(2, "gpuplan import ncu.csv"), "--device or --sms");
    const gp_profile *profile = import("ncu.csv --device t4");
    ck_assert(profile->provenance.origin == GP_ORIGIN_ESTIMATED && profile->point_count == 40);
    assert_near(point_at(profile, 40, 1, 1)->latency_ms, 3, 1e-9);

    const gp_point *computing = point_at(import("ncu.csv --sms 40 --model gemm"), 20, 1, 1);
    assert_near(computing->latency_ms, 4, 1e-9);
    ck_assert(computing->clock_share == 1);
    const gp_point *streaming = point_at(import("ncu.csv --sms 40 --model copy"), 20, 1, 1);
    ck_assert(streaming->latency_ms > 1 && streaming->latency_ms < 1.25 &&
              streaming->clock_share < 0.2);
    assert_contains(shell_expect(2, "gpuplan import ncu.csv --model relu"), "copy");
}

#define SUMMARY                                                                                    \
    "Process ID,Kernel Name,Invocations,Section Name,Metric Name,Metric "                          \
    "Unit,Minimum,Maximum,Average\n"

TEST(an_nsight_summary_counts_each_kernel_as_often_as_it_ran)
{
    const char *timed =
        SUMMARY "1,k,2,SOL,Duration,ns,3000,5000,4000\n1,k,2,Launch,# SMs,SM,132,132,132\n";
    write_text("ncu.csv", "%s", timed);
    assert_contains(shell_expect(2, "gpuplan import ncu.csv"), "--section SpeedOfLight");
    write_text("ncu.csv",
               "%s1,j,5,SOL,Duration,us,1,1,1\n1,j,5,SOL,SM,%%,80,80,80\n1,j,5,SOL,DRAM "
               "Throughput,%%,0,0,0\n"
               "1,k,2,SOL,SM,%%,90,90,90\n1,k,2,SOL,DRAM Throughput,%%,0,0,0\n",
               timed);
    assert_near(point_at(import("ncu.csv"), 132, 1, 1)->latency_ms, 0.013, 1e-9);
}

TEST(an_nsight_run_without_the_needed_section_says_which)
{
    write_text("ncu.csv",
               "ID,Kernel Name,Metric Name,Metric Unit,Metric Value\n0,k,Duration,us,5\n");
    assert_contains(shell_expect(2, "gpuplan import ncu.csv --sms 4"),
                    "ncu.csv:2: this launch has no \"Compute (SM) Throughput\"");
}

TEST(a_column_that_matters_at_only_some_settings_still_tells_experiments_apart)
{
    shell_expect(
        0,
        "(echo sms,length,cards,throughput; for n in $(seq 12); do for cards in 1 2; do "
        "echo $n,128,$cards,$((100 * cards)); echo $n,512,$cards,$(((n > 9 ? 60 : 98) * cards)); "
        "done; done) >t.csv");
    const char *both = shell_expect(2, "gpuplan import t.csv");
    assert_contains(both, "\"length\"");
    assert_contains(both, "\"cards\"");
    assert_contains(shell_expect(2, "gpuplan import t.csv --where cards=1"),
                    "columns=\"run=length\"");
    assert_near(
        point_at(import("t.csv --where cards=1 --columns run=length"), 12, 1, 1)->throughput, 80,
        1e-9);
    assert_contains(
        shell_expect(
            2, "gpuplan import '%s' --model llama-7b --where gpus=2 --columns latency_ms=decode_ms",
            shared_path("data/a100-llm/llama.csv")),
        "\"seq_len\"");
}

static const char *const plain_tables[] = {
    "sms,batch,throughput,Run #\n8,4,400,1\n8,4,410,2\n8,4,90,3\n",
    "sms,batch,throughput,trial_no\n8,4,400,1\n8,4,410,2\n8,4,90,3\n",
    "sms,batch,throughput,on\n8,4,400,2026-03-01\n8,4,410,2026-03-02\n8,4,90,2026-03-03\n",
    "sms,batch,throughput,runId\n8,4,400,1\n8,4,410,2\n8,4,90,3\n",
    "sms,batch,throughput,Run No.,random_seed\n8,4,400,1,7\n8,4,410,2,8\n8,4,90,3,9\n",
    "sms,batch,throughput,measured_at,temp_c\n8,4,400,9:01,60\n8,4,410,9:02,61\n8,4,90,9:03,83\n",
    "sms,batch,throughput,precision\n4,4,200,fp16\n8,4,400,\n",
    "sms,batch,throughput\n4,4,200\n# after lunch, with the fan on\n8,4,400\n",
    "sms,batch_size,latency_ms\n8,4,10\n",
    "sms,batch,latency_ms\n8,4,8\n8,4,12\n",
    "SMs,Batch Size,Latency (ms)\n8,4,10\n8,2,6\n",
    "sms,batch,throughput,latency_ms,memory_mib,power_w\n4,4,-1,-1,-1,OOM\n8,4,400,10,900,50\n"};

TEST_LOOP(tables_as_people_label_them_give_the_same_point, GP_LENGTH(plain_tables))
{
    write_text("t.csv", "%s", plain_tables[_i]);
    assert_near(point_at(import("t.csv"), 8, 4, 1)->throughput, 400, 1e-9);
}

static const struct {
    const char *column, *rows; /* of sms, that column and throughput */
    bool merges;
} labelled_rows[] = {
    {"seq_len", "8,128,100\n8,256,99\n", false},
    {"precision", "8,fp16,100\n16,fp32,120\n", false},
    {"build", "1,new,106\n1,old,100\n2,new,232\n2,old,200\n", false},
    {"build", "1,new,106\n1,old,100\n2,new,230\n2,old,200\n", true},
    {"build", "1,new,200\n2,old,200\n3,new,600\n4,old,400\n5,new,1000\n6,old,600\n", false},
    {"quantization", "8,,100\n8,int8,180\n", false},
    {"seq_len", "8,128,100\n16,128.0,190\n", true},
    {"build",
     "1,new,106\n1,old,100\n2,new,192\n2,old,200\n3,new,319\n3,old,300\n4,new,407\n4,old,400\n",
     true},
    {"build", "1,new,101\n1,old,100\n2,new,202\n2,old,200\n3,new,303\n3,old,300\n", true},
    {"build", "1,new,100\n2,old,200\n3,new,290\n4,old,370\n5,new,440\n6,old,500\n", false},
    {"host", "1,a,106\n1,b,100\n2,a,212\n2,b,200\n3,a,318\n3,b,300\n", true},
    {"limit", "1,compute,100\n2,compute,200\n3,memory,240\n4,memory,245\n", false},
    {"waves", "1,4,100\n2,4,200\n3,2,240\n4,2,245\n", true}};

TEST_LOOP(close_or_disjoint_experiments_are_told_from_repeats, GP_LENGTH(labelled_rows))
{
    write_text("t.csv", "sms,%s,throughput\n%s", labelled_rows[_i].column, labelled_rows[_i].rows);
    if (labelled_rows[_i].merges)
        import("t.csv");
    else
        assert_contains(shell_expect(2, "gpuplan import t.csv"),
                        gp_format(test_ctx, "the column \"%s\"", labelled_rows[_i].column));
}

TEST(experiments_that_differ_only_in_latency_are_not_merged)
{
    write_text(
        "t.csv",
        "sms,clients,throughput,latency_ms\n4,8,100,80\n4,32,101,317\n8,8,200,40\n8,32,199,161\n");
    assert_contains(shell_expect(2, "gpuplan import t.csv"), "the column \"clients\"");
}

TEST(a_misspelt_rename_is_not_ignored)
{
    write_text("t.csv", "sms,n,mem,latency_ms\n8,4,900,10\n");
    assert_contains(shell_expect(2, "gpuplan import t.csv --columns bacth=n"), "mean batch?");
    assert_contains(shell_expect(2, "gpuplan import t.csv --columns memory=mem"), "memory_mib=mem");
    import("t.csv --columns seed=n,memory_mib=mem");
}

TEST(a_latency_too_small_to_divide_by_is_refused)
{
    write_text("t.csv", "sms,latency_ms\n8,1e-320\n");
    assert_contains(shell_expect(2, "gpuplan import t.csv"), "t.csv:2: the latency is below");
}

static const struct {
    const char *first, *second; /* the device cells of two rows */
    int status;
    const char *said;
} device_cells[] = {{"NVIDIA V100", "NVIDIA V100", 0, "optimal"},
                    {"V100-SXM2-16GB", "V100-SXM2-16GB", 0, "optimal"},
                    {"", "", 0, "optimal"},
                    {"v100", "", 2, "t.csv:3: device: it is blank"},
                    {"NVIDIA V10", "NVIDIA V10", 2, "such as v100-sxm2"}};

TEST_LOOP(no_row_is_lost_in_silence_over_its_device, GP_LENGTH(device_cells))
{
    write_text("t.csv", "device,sms,throughput\n%s,1,5\n%s,80,300\n", device_cells[_i].first,
               device_cells[_i].second);
    write_text("w.xml", "<workload version='1'><gpu device='v100-sxm2'/><job name='a' "
                        "profile='t.csv'/></workload>");
    assert_contains(shell_expect(device_cells[_i].status, "gpuplan plan w.xml"),
                    device_cells[_i].said);
}

TEST(a_load_sweep_of_two_precisions_is_not_taken_for_its_best)
{
    write_text("t.csv", "precision,Concurrency," PERF_COLUMNS
                        "fp16,1,900,0,0,0,1100,0,1100\nfp32,1,400,0,0,0,2500,0,2500\n");
    assert_contains(shell_expect(2, "gpuplan import t.csv --percent 50"), "\"precision\"");
}
