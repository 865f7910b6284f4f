/* Live re-partitioning against the fixed plan, and shared SMs against a spatial plan, on any back
 * end and through the command. Usage: live_runs cuda|cpu|sim [SECONDS] */
#include "bench/support/harness.h"
#include "src/format/load.h"
#include "src/format/xml/documents.h"
#include "src/format/xml/run_xml.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SKIPPED = 77 };

static const char *backend;

static bool succeeds(const char *const *argv)
{
    return bench_process(argv, NULL, 1).status == 0;
}

/* The simulator needs a device, and the others refuse one. */
static const char *device_option(void)
{
    return strcmp(backend, "sim") == 0 ? "--device=h100-sxm" : NULL;
}

static void write_file(const char *name, const char *text)
{
    bench_require(text && gp_file_write(bench_ctx, bench_temporary(name), text, strlen(text)));
}

static const gp_profile *profile(const char *kernel)
{
    const char *path = bench_temporary(kernel);
    bench_require(
        succeeds((const char *[]){bench_gpuplan(), "profile", "--kernel", kernel, "--points=8",
                                  "-o", path, "--backend", backend, device_option(), NULL}) ||
        gp_fail(bench_ctx, GP_SYSTEM_FAILED, "%s could not be profiled", kernel));
    const gp_profile *made = gp_profile_load(bench_ctx, &(gp_profile_source){.path = path});
    bench_require(made);
    return made;
}

/* The measured sum of shares. `option` may be NULL. */
static double plan_and_run(const char *attributes, const char *jobs, double seconds,
                           const char *option)
{
    const char *plan = bench_temporary("plan.xml"), *kept = bench_temporary("run.xml");
    write_file("workload.xml",
               gp_format(bench_ctx,
                         "<workload version='1' %s><gpu device='device.xml'/>%s</workload>",
                         attributes, jobs));
    gp_file file;
    gp_run run = {0};
    bench_require((succeeds((const char *[]){bench_gpuplan(), "plan",
                                             bench_temporary("workload.xml"), "-o", plan, NULL}) &&
                   succeeds((const char *[]){bench_gpuplan(), "run", plan, "--backend", backend,
                                             "-o", kept, "--seconds",
                                             gp_format(bench_ctx, "%g", seconds), option, NULL})) ||
                  gp_fail(bench_ctx, GP_SYSTEM_FAILED, "this did not plan and run: %s", jobs));
    bench_require(gp_file_read(bench_ctx, kept, &file) &&
                  gp_xml_read(bench_ctx, &file, &gp_run_element, &run));
    double total = 0;
    for (int j = 0; j < run.job_count; j++)
        total += run.jobs[j].measured_share;
    return total;
}

/* Two queues are busy in turn, each with most of what the whole device can do. */
static void measure_adapting(double seconds)
{
    const gp_profile *curve = profile("sgemm");
    double rate = 0.8 * curve->points[curve->point_count - 1].throughput;
    for (int job = 0; job < 2; job++)
        write_file(job ? "b.csv" : "a.csv", gp_format(bench_ctx, "time_s,rate\n0,%g\n%g,%g\n",
                                                      job ? 0 : rate, seconds / 2, job ? rate : 0));
    const char *jobs =
        "<job name='a' profile='sgemm' load='a.csv'/><job name='b' profile='sgemm' load='b.csv'/>";
    double fixed = plan_and_run("objective='fairness'", jobs, seconds, NULL);
    double live = plan_and_run("objective='fairness'", jobs, seconds, "--adapt");
    printf("Sum of shares on %s: %.3f under the fixed plan, %.3f with --adapt.\n", backend, fixed,
           live);
    bench_at_least("--adapt over the fixed plan", live / fixed, 1);
}

static void measure_sharing(double seconds)
{
    if (!profile("nbody")->block.threads || !profile("stencil")->block.threads) {
        printf("The %s back end's SMs cannot be shared.\n", backend);
        return;
    }
    const char *jobs = "<job name='a' profile='nbody'/><job name='b' profile='stencil'/>";
    double apart = plan_and_run("", jobs, seconds, NULL);
    double shared = plan_and_run("share-sms='true'", jobs, seconds, NULL);
    printf("Sum of shares on %s: %.3f on SMs apart, %.3f with share-sms.\n", backend, apart,
           shared);
    bench_at_least("shared SMs over the spatial plan", shared / apart, 1);
}

int main(int argc, char **argv)
{
    backend = argc > 1 ? argv[1] : "sim";
    double seconds = argc > 2 ? strtod(argv[2], NULL) : 6;
    if (!succeeds((const char *[]){bench_gpuplan(), "probe", "-o", bench_temporary("device.xml"),
                                   "--backend", backend, device_option(), NULL})) {
        printf("Skipped: the %s back end cannot run here.\n", backend);
        return SKIPPED;
    }
    measure_adapting(seconds);
    measure_sharing(seconds);
    return bench_finish();
}
