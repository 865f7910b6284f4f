/* A file just past each stated limit must be refused within a second and 256 MiB. */
#include "bench/support/harness.h"
#include "src/format/io/file.h"

#include <math.h>
#include <string.h>

/* The file is `head`, then `count` times `piece` with its number in place of @. */
typedef struct {
    const char *limit, *command, *head, *piece;
    int count;
    const char *refusal;
} excess;

#define PLAN "<plan version='1' status='feasible' objective='cost' value='1' bound='1'>\n"
#define GPU "<gpu index='@' device='d' mechanism='pin'>"
#define SCHEDULE "<schedule version='1' graph='g' device='d' status='ran' makespan='1'>\n"
#define TASKS "{\"workflow\":{\"specification\":{\"tasks\":["
#define PTX ".version 8.0\n.target sm_80\n.address_size 64\n.entry k()\n"
#define WIDE "                                                                "

static const excess cases[] = {
    {"file size", "show", "sms,throughput\n", WIDE "\n", 1100000, "64 MiB"},
    {"XML elements", "show", PLAN, GPU "<partition job='a'/></gpu>\n", 250001, "more elements"},
    {"XML attributes", "show", "<device ", "a@='' ", 3000000, "more attributes"},
    {"XML depth", "show", "<device version='1'>", "<sm id='0' fmax-mhz='1'>", 400000, "no element"},
    {"XML ids", "show", PLAN, GPU "<partition job='a' sm-ids='0-65535'/></gpu>\n", 9999,
     "more ids"},
    {"SMs", "show", "<device version='1'>", "<sm id='@' fmax-mhz='1'/>\n", 400000, "4096"},
    {"jobs", "plan", "<workload version='1'>", "<job name='@' profile='p'/>\n", 100001, "100000"},
    {"points", "show", "<profile version='1'>", "<point sms='1' batch='1@' throughput='1'/>\n",
     200001, "200000"},
    {"scheduled tasks", "show", SCHEDULE, "<task name='@' sm='0' start='0' end='1'/>\n", 4000002,
     "more elements"},
    {"another tool's XML", "import", "<nvidia_smi_log>", "<a/>", 1100000, "4 MiB"},
    {"its depth", "import", "<nvidia_smi_log>", "<a>", 1000000, "depth"},
    {"table rows", "show", "sms,throughput\n", "1,@\n", 2000001, "2000000 rows"},
    {"table cells", "show", "sms,throughput\n", ",,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,\n", 1900000,
     "cells"},
    {"table columns", "show", "sms,throughput", ",c@", 7000000, "more columns"},
    {"rows of a profile", "show", "sms,batch,throughput,latency_ms\n",
     "1,1@,123.456789,1.2345678\n", 1999999, "200000"},
    {"GPUs in a capture", "import", "Free/Total\n",
     "GPU 1 Profile ID 1 Placement : {0}:1\nGPU 2 Profile ID 1 Placement : {0}:1\n", 800000,
     "1024 GPUs"},
    {"YAML size", "import", "mig-configs:\n", "# @\n", 200000, "1 MiB"},
    {"YAML depth", "import", "mig-configs: ", "[", 1000000, "nested deeper"},
    {"DOT tasks", "graph", "digraph {\n", "t@\n", 2000001, "more tasks"},
    {"DOT edges", "graph", "digraph {\n", "a@ -> b\n", 6000001, "more edges"},
    {"DOT edges of groups", "graph", "digraph {\n",
     "{a b c d e f g h i j k l m} -> {n o p q r s t u v w x y z}\n", 40000, "more edges"},
    {"DOT depth", "graph", "digraph ", "{", 1000000, "nest"},
    {"JSON tasks", "graph", TASKS, "{\"id\":\"@\"},\n", 2000001, "more tasks"},
    {"JSON edges", "graph", TASKS "{\"parents\":[", "\"a\",", 6000001, "more edges"},
    {"JSON depth", "graph", "{\"a\":", "[", 1000000, "nest"},
    {"XML graph", "graph", "<graph version='1'>", "<task name='@' seconds='1'/>\n", 2000001,
     "more elements"},
    {"PTX tokens", "pin", PTX "{\n", "ret;\n", 3000001, "tokens"},
    {"PTX depth", "pin", PTX, "{", 1000000, "nest"}};

/* A child's peak memory starts from its parent's, so the file is never held here. */
static void write_excess(const char *path, const excess *of)
{
    FILE *stream = fopen(path, "w");
    bench_require(stream || gp_fail(bench_ctx, GP_SYSTEM_FAILED, "cannot write %s", path));
    int before = (int)strcspn(of->piece, "@");
    fputs(of->head, stream);
    for (int i = 0; i < of->count; i++) {
        if (of->piece[before])
            fprintf(stream, "%.*s%d%s", before, of->piece, i, of->piece + before + 1);
        else
            fputs(of->piece, stream);
    }
    fclose(stream);
}

static bench_run refuse(const excess *of)
{
    const char *input = bench_temporary("input.ptx"), *log = bench_temporary("log");
    write_excess(input, of);
    const char *argv[] = {bench_gpuplan(), of->command, input, NULL, NULL};
    if (strcmp(of->command, "graph") == 0)
        argv[3] = "--device=t4";
    bench_run run = bench_process(argv, log, 3);
    gp_file said;
    bench_require(gp_file_read(bench_ctx, log, &said) &&
                  ((run.status == GP_BAD_INPUT && strstr(said.bytes, of->refusal)) ||
                   gp_fail(bench_ctx, GP_CHECK_FAILED, "%s: %s", of->limit, said.bytes)));
    return run;
}

int main(void)
{
    double slowest = 0, largest = 0;
    printf("%-22s %8s %8s %8s\n", "past the limit of", "seconds", "CPU s", "MiB");
    for (const excess *of = cases; of < cases + GP_LENGTH(cases); of++) {
        bench_run run = refuse(of);
        printf("%-22s %8.2f %8.2f %8.0f\n", of->limit, run.seconds, run.cpu_seconds, run.peak_mib);
        slowest = fmax(slowest, run.seconds);
        largest = fmax(largest, run.peak_mib);
    }
    bench_at_most("seconds to the slowest refusal", slowest, 1);
    bench_at_most("MiB of the largest", largest, 256);
    return bench_finish();
}
