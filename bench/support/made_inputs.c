#include "bench/support/made_inputs.h"

#include "bench/support/harness.h"
#include "models/core/number.h"

#include <stdio.h>

enum { MODELS = 7 };

static void close_file(FILE **file)
{
    bench_require(fclose(*file) == 0 || gp_fail(bench_ctx, GP_SYSTEM_FAILED, "cannot write: %m"));
}

static FILE *create(const char *path, const char *start)
{
    FILE *file = path ? fopen(path, "w") : NULL;
    bench_require(file || gp_fail(bench_ctx, GP_SYSTEM_FAILED, "cannot write an input: %m"));
    fputs(start, file);
    return file;
}

#define CLOSED_AT_END __attribute__((cleanup(close_file)))

/* Evenly scattered from `low` to `high`. */
static double scattered(int number, double low, double high)
{
    return low + (high - low) * fmod(0.61803398875 * (number + 1), 1);
}

/* On this part of a card. Larger batches and later models keep more of it busy. */
static double throughput(int model, int batch, double part)
{
    double work = batch * (1.0 + model), busy = part * work / (work + 12 * part);
    return 4000 * busy / (1 + model);
}

static void write_models(const char *unit, int whole, int step, bool contend)
{
    FILE *file CLOSED_AT_END = create("models.csv", "");
    fprintf(file, "model,%s,batch,throughput,dram_pct,power_w\n", unit);
    for (int model = 0; model < MODELS; model++)
        for (int batch = 1; batch <= 16; batch *= 2)
            for (int size = 1; size <= whole; size += size < step ? step - 1 : step) {
                double speed = throughput(model, batch, (double)size / whole);
                double busy = speed * (1 + model) / 4000;
                if (whole != 7 || size < 5 || size == 7)
                    fprintf(file, contend ? "m%d,%d,%d,%.6g,%.4g,%.4g\n" : "m%d,%d,%d,%.6g,,\n",
                            model, size, batch, speed, busy * scattered(model, 10, 80), 500 * busy);
            }
}

/* Gives a job's limits. */
typedef void limit_writer(FILE *file, int job, int jobs);

static void write_workload(const char *path, const char *gpus, int jobs, limit_writer *limits)
{
    FILE *file CLOSED_AT_END = create(path, "<workload version='1'>");
    fputs(gpus, file);
    for (int job = 0; job < jobs; job++) {
        fprintf(file, "\n<job name='j%d' profile='models.csv' model='m%d' ", job, job % MODELS);
        limits(file, job, jobs);
        fputs("/>", file);
    }
    fputs("</workload>\n", file);
}

static void write_plan(const char *gpus, int jobs, limit_writer *limits)
{
    write_workload("workload.xml", gpus, jobs, limits);
    bench_command("plan workload.xml -o plan.xml", 1);
}

static void rate(FILE *file, int job, int jobs)
{
    (void)jobs;
    fprintf(file, "rate='%.4g'", throughput(job % MODELS, 16, 1) * scattered(job, 0.05, 0.9));
}

static void rate_and_p99(FILE *file, int job, int jobs)
{
    rate(file, job, jobs);
    fprintf(file, " p99-ms='%.4g'", scattered(job * 7, 40, 200));
}

static void floor_on_share(FILE *file, int job, int jobs)
{
    fprintf(file, "weight='%.3g' min-share='%.3g'", scattered(job, 0.7, 1.5), 0.3 / jobs);
}

static void p99_for_half(FILE *file, int job, int jobs)
{
    if (job % 2 == 0)
        fprintf(file, "rate='%.4g' p99-ms='%.4g'", throughput(job % MODELS, 16, 1) * 0.3 / jobs,
                scattered(job, 20, 40) * jobs);
}

static void kernel(FILE *file, int job, int jobs)
{
    (void)job, (void)jobs;
    fputs("kernel='reduce' size='1'", file);
}

#define MANY_A100S "<gpu device='a100-sxm-80gb' count='100000'/>"

void bench_write_fleet(int services)
{
    write_models("slices", 7, 1, false);
    write_plan(MANY_A100S, services, rate);
}

void bench_write_queued_fleet(int services)
{
    write_models("slices", 7, 1, false);
    write_plan(MANY_A100S, services, rate_and_p99);
}

void bench_write_card(int jobs)
{
    write_models("percent", 100, 10, true);
    write_plan("<gpu device='h100-sxm'/>", jobs, floor_on_share);
}

void bench_write_capped_card(int jobs)
{
    write_models("percent", 100, 10, true);
    write_plan("<gpu device='h100-sxm' power-cap-w='350'/>", jobs, floor_on_share);
}

void bench_write_die(int jobs)
{
    write_models("sms", 132, 12, false);
    bench_command("vary h100-sxm --seed 3 -o die.xml", 1);
    write_plan("<gpu device='die.xml'/>", jobs, floor_on_share);
}

void bench_write_queued_card(int jobs)
{
    write_models("percent", 100, 10, true);
    write_plan("<gpu device='h100-sxm'/>", jobs, p99_for_half);
}

void bench_write_pool(int jobs)
{
    write_models("slices", 7, 1, false);
    const char *gpus = gp_format(bench_ctx,
                                 "<gpu device='a100-sxm-80gb' count='%d' cost='3'/>"
                                 "<gpu device='a100-pcie-40gb' count='%d' cost='2'/>",
                                 jobs, jobs);
    bench_require(gpus);
    write_plan(gpus, jobs, rate);
}

void bench_write_kernel_jobs(int jobs)
{
    write_models("sms", 132, 12, false);
    write_plan("<gpu device='h100-sxm'/>", jobs, kernel);
}

static void write_stand_in(void)
{
    FILE *file CLOSED_AT_END = create("device.xml", "<device version='1' name='stand-in-gpu' ");
    fputs("sms='80' boost-mhz='1500' green-min-sms='2' green-step-sms='2'/>", file);
}

void bench_write_application(int jobs)
{
    write_stand_in();
    write_models("sms", 80, 8, false);
    write_plan("<gpu device='device.xml'/>", jobs, floor_on_share);
    bench_command(
        "plan --device device.xml --mechanism green j0=models.csv --model j0=m0 -o green.xml", 1);
    bench_write_ptx(jobs);
    bench_command("pin kernels.ptx -o pinned.ptx", 1);
}

void bench_write_workloads(int count)
{
    write_models("sms", 132, 12, false);
    for (int i = 0; i < count; i++)
        write_workload(gp_format(bench_ctx, "w%d.xml", i), "<gpu device='h100-sxm'/>", 2 + i % 5,
                       floor_on_share);
}

void bench_write_table(int rows)
{
    FILE *file CLOSED_AT_END = create("table.csv", "sms,batch,throughput\n");
    for (int row = 0; row < rows; row++) {
        int sms = 4 + 4 * (row % 33), batch = 1 + row / 33;
        fprintf(file, "%d,%d,%.6g\n", sms, batch, throughput(0, batch, sms / 132.0));
    }
}

void bench_write_log(int requests)
{
    bench_write_queued_fleet(2);
    FILE *file CLOSED_AT_END = create("log.csv", "job,time_s,latency_ms\n");
    for (int i = 0; i < requests; i++)
        fprintf(file, "j%d,%.6f,%.3f\n", i % 2, i * 0.01, scattered(i, 1, 30));
}

static double solo_ms(int model, int percent)
{
    return 4000 / throughput(model, 4, percent / 100.0);
}

void bench_write_coruns(int rows)
{
    FILE *solo CLOSED_AT_END = create("solo.csv", "model,percent,latency_ms,dram_pct\n");
    for (int model = 0; model < MODELS; model++)
        for (int percent = 10; percent <= 100; percent += 10)
            fprintf(solo, "m%d,%d,%.6g,%.4g\n", model, percent, solo_ms(model, percent),
                    percent * scattered(model, 0.1, 0.8));
    FILE *pairs CLOSED_AT_END =
        create("corun.csv", "model_a,model_b,percent_a,percent_b,latency_ms_a,latency_ms_b\n");
    for (int row = 0; row < rows; row++) {
        int a = row % MODELS, b = row / MODELS % MODELS, percent = (int)scattered(row, 10, 90);
        fprintf(pairs, "m%d,m%d,%d,%d,%.6g,%.6g\n", a, b, percent, 100 - percent,
                solo_ms(a, percent) * scattered(3 * row, 1.02, 1.2),
                solo_ms(b, 100 - percent) * scattered(5 * row, 1.02, 1.2));
    }
}

void bench_write_device(int sms)
{
    bench_command(gp_format(bench_ctx, "vary h100-sxm --sms %d -o device.xml", sms), 1);
}

void bench_write_graph(int tasks)
{
    FILE *file CLOSED_AT_END = create("graph.dot", "digraph {\n");
    for (int task = 0; task < tasks; task++) {
        fprintf(file, "t%d [seconds=%.3g];\n", task, scattered(task, 1e-4, 2e-3));
        for (int input = 1; input <= 2 && task > 0; input++)
            fprintf(file, "t%d -> t%d;\n", (int)scattered(task * input, task / 2.0, task - 0.5),
                    task);
    }
    fputs("}\n", file);
}

void bench_write_ptx(int kernels)
{
    FILE *file CLOSED_AT_END =
        create("kernels.ptx", ".version 8.0\n.target sm_90\n.address_size 64\n");
    for (int i = 0; i < kernels; i++) {
        fprintf(file, ".visible .entry k%d() {\n.reg .b32 block, sum;\n", i);
        for (int line = 0; line < 100; line++)
            fputs("mov.u32 block, %ctaid.x;\nadd.u32 sum, sum, block;\n", file);
        fputs("bar.sync 0;\nret;\n}\n", file);
    }
}

void bench_write_split(int devices)
{
    FILE *file CLOSED_AT_END =
        create("split.xml", "<split version='1' load='1e7' link='shared'>\n");
    for (int i = 0; i < devices; i++)
        fprintf(file,
                "<device name='d%d' compute-rate='%.3g' transfer-rate='%.3g' startup-s='%.2g'/>\n",
                i, scattered(i, 1e5, 8e6), scattered(3 * i, 1e7, 4e7), scattered(5 * i, 0.01, 0.1));
    fputs("</split>\n", file);
}
