#include "src/format/table/heading.h"
#include "tests/support/support.h"

/* The heading, gpuplan's own for it, and the scale; NAN for no unit. */
static const struct {
    const char *text, *own;
    double scale;
} plain[] = {{"GPU Memory (MiB)", "memory_mib", 1},
             {"peak_mem_gb", "memory_mib", 1024},
             {"memory.used [MiB]", "memory_mib", 1},
             {"maxGpuMemoryBytes", "memory_mib", 1.0 / (1 << 20)},
             {"VRAM GiB", "memory_mib", 1024},
             {"HBM used (GB)", "memory_mib", 1024},
             {"gpumemorymb", "memory_mib", 1},
             {"Runtime memory (MB)", "memory_mib", 1},
             {"H100 memory (GB)", "memory_mib", 1024},
             {"T4 Memory", "memory_mib", NAN},
             {"latency_h100_ms", "latency_ms", 1},
             {"Memory utilization (MB)", "memory_mib", 1},
             {"Memory", "memory_mib", NAN},
             {"Memory / GB", "memory_mib", 1024},
             {"Avg latency / s", "latency_ms", 1000},
             {"Throughput (kreq/s)", "throughput", 1000},
             {"Throughput (1/s)", "throughput", 1},
             {"Throughput (rpm)", "throughput", 1.0 / 60},
             {"resnet18 latency (ms)", "latency_ms", 1},
             {"latency p99.9 (ms)", "p99_ms", 1},
             {"Avg latency (ms)", "latency_ms", 1},
             {"ResNet latency [\xc2\xb5s]", "latency_ms", 1e-3},
             {"median_step_s", "latency_ms", 1000},
             {"batch time (sec)", "latency_ms", 1000},
             {"ms/step", "latency_ms", 1},
             {"s/it", "latency_ms", 1000},
             {"p50_ms", "latency_ms", 1},
             {"LATENCY_NS", "latency_ms", 1e-6},
             {"Latency", "latency_ms", NAN},
             {"Latency (ms or s)", "latency_ms", NAN},
             {"p99 Latency (ms)", "p99_ms", 1},
             {"99th percentile latency, s", "p99_ms", 1000},
             {"latency 95% (us)", "p99_ms", 1e-3},
             {"p99", "p99_ms", NAN},
             {"Throughput (infer/sec)", "throughput", 1},
             {"QPS", "throughput", 1},
             {"images per minute", "throughput", 1.0 / 60},
             {"req/min", "throughput", 1.0 / 60},
             {"tok_s", "throughput", 1},
             {"Throughput (k img/s)", "throughput", 1000},
             {"samples/sec/gpu", "throughput", 1},
             {"Throughput (GB/s)", "throughput", 1},
             {"bs", "batch", 1},
             {"BatchSize", "batch", 1},
             {"train_batch_size", "batch", 1},
             {"Power (mW)", "power_w", 1e-3},
             {"avg_watts", "power_w", 1},
             {"power above idle (W)", "power_w", 1},
             {"power.draw [W]", "board_power_w", 1},
             {"board_w", "board_power_w", 1},
             {"SM clock (GHz)", "mhz", 1000},
             {"clocks.current.sm [MHz]", "mhz", 1},
             {"freq_khz", "mhz", 1e-3},
             {"SM count", "sms", 1},
             {"numSMs", "sms", 1},
             {"MPS %", "percent", 1},
             {"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "percent", 1},
             {"Percent (%)", "percent", 1},
             {"mig_profile", "slices", 1},
             {"num_processes", "procs", 1},
             {"DRAM (%)", "dram_pct", 1},
             {"Memory throughput (MB/s)", "dram_gbs", 1e-3},
             {"DRAM bandwidth [TB/s]", "dram_gbs", 1000},
             {"L2 %", "l2_pct", 1},
             {"Time (ms)", "time_s", 1e-3},
             {"wall clock (s)", "time_s", 1},
             {"Request Rate", "rate", 1},
             {"offered_qps", "rate", 1},
             {"Rate (per hour)", "rate", 1.0 / 3600}};

TEST(a_heading_gives_its_quantity_and_unit)
{
    for (int i = 0; i < GP_LENGTH(plain); i++) {
        gp_heading heading = gp_heading_read(plain[i].text);
        ck_assert_msg(!heading.doubtful &&
                          !strcmp(gp_quantity_names[heading.quantity], plain[i].own),
                      "%s is %s%s", plain[i].text, heading.doubtful ? "a doubtful " : "",
                      gp_quantity_names[heading.quantity]);
        ck_assert_msg(isnan(plain[i].scale) ? isnan(heading.scale)
                                            : fabs(heading.scale / plain[i].scale - 1) < 1e-12,
                      "%s has a scale of %g", plain[i].text, heading.scale);
    }
}

TEST(a_heading_that_may_mean_something_else_is_doubtful)
{
    static const char *const doubtful[] = {"CPU memory (MB)",
                                           "memory.total [MiB]",
                                           "Memory (%)",
                                           "weights_gb",
                                           "memory clock (MHz)",
                                           "max clock (MHz)",
                                           "power limit (W)",
                                           "idle power (W)",
                                           "latency_std_ms",
                                           "min latency (ms)",
                                           "latency SLO (ms)",
                                           "latency per image (ms)",
                                           "p25 latency (ms)",
                                           "ttft_ms",
                                           "prefill_ms",
                                           "throughput per watt",
                                           "throughput_bs8",
                                           "Max Batch Size",
                                           "batching",
                                           "Memory (100 MB)",
                                           "Latency [10^-3 s]",
                                           "Memory (Gbit)",
                                           "mtok/s",
                                           "batches/s",
                                           "overclocked",
                                           "KV cache memory (GiB)",
                                           "memory overhead (MB)",
                                           "memory saved (GB)",
                                           "mem_util",
                                           "first token latency (ms)",
                                           "D2H latency (ms)",
                                           "latency IQR (ms)",
                                           "throughput gain",
                                           "fan rpm",
                                           "ns/day",
                                           "wall power (W)",
                                           "node power (W)",
                                           "batch loss",
                                           "request frequency (Hz)"};
    for (int i = 0; i < GP_LENGTH(doubtful); i++)
        ck_assert_msg(gp_heading_read(doubtful[i]).doubtful, "%s", doubtful[i]);
}

TEST(other_headings_name_no_quantity)
{
    static const char *const others[] = {
        "model",           "gpus",         "seq_len",   "num tokens",    "steps",
        "learning_rate",   "GPU util (%)", "GPU %",     "SM efficiency", "process name",
        "L2 hit rate (%)", "errors/s",     "warmup_ms", "params_b",      "w",
        "job_id",          "status",       "temp_c",    "items"};
    for (int i = 0; i < GP_LENGTH(others); i++)
        ck_assert_msg(!gp_heading_read(others[i]).quantity, "%s is %s", others[i],
                      gp_quantity_names[gp_heading_read(others[i]).quantity]);
}
