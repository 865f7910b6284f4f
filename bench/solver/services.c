/* ParvaGPU's six scenarios, under its own rule and with p99 truly held.
 * Usage: services [REQUESTS [SEED]] */
#include "bench/support/harness.h"
#include "bench/support/serving.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    int replicas, misses;
    double worst; /* p99 over its limit */
} witness;

static const char *folder;
static int requests = 1000000;
static uint64_t seed = 1;

static json_t *plan(const serving_service *services, int count, bool p99, double *seconds)
{
    const char *workload = bench_temporary("workload.xml"), *output = bench_temporary("plan.json");
    const char *stored = bench_temporary("plan.xml");
    const char *argv[] = {bench_gpuplan(), "plan", workload, "-o", stored, NULL};
    const char *export[] = {bench_gpuplan(), "export", stored, "--to", "json", "-o", output, NULL};
    bench_require(serving_write_workload(workload, folder, services, count, p99));
    bench_run run = bench_process(argv, NULL, 3);
    *seconds = run.cpu_seconds;
    bool made = run.status == 0 && bench_process(export, NULL, 1).status == 0;
    json_t *json = made ? json_load_file(output, 0, NULL) : NULL;
    bench_require(json || gp_fail(bench_ctx, GP_SYSTEM_FAILED, "gpuplan made no plan"));
    return json;
}

static double number(json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static void simulate_replica(json_t *partition, const serving_service *services, witness *seen)
{
    static serving_table table;
    const char *job = json_string_value(json_object_get(partition, "job"));
    const char *profile = json_string_value(json_object_get(partition, "mig_profile"));
    const serving_service *service = &services[strtol(job + 1, NULL, 10)];
    bench_require(serving_read_table(folder, service->model, &table));
    int batch = (int)fmax(1, number(partition, "batch")),
        procs = (int)fmax(1, number(partition, "procs"));
    serving_replica replica = {table.at[profile[0] - '0'][procs], batch, procs};
    double ratio = serving_p99_ms(&replica, number(partition, "rate"), requests,
                                  1000 * seed + seen->replicas++) /
                   service->limit_ms;
    seen->misses += !(ratio <= 1);
    seen->worst = fmax(seen->worst, ratio);
}

static void simulate_plan(json_t *json, const serving_service *services, witness *seen)
{
    json_t *gpus = json_object_get(json, "gpus");
    for (size_t g = 0; g < json_array_size(gpus); g++) {
        json_t *partitions = json_object_get(json_array_get(gpus, g), "partitions");
        for (size_t i = 0; i < json_array_size(partitions); i++)
            simulate_replica(json_array_get(partitions, i), services, seen);
    }
}

int main(int argc, char **argv)
{
    static const int minimum[] = {2, 3, 5, 7, 12, 16}, parvagpu[] = {2, 3, 5, 7, 13, 17};
    serving_service all[SERVING_ROWS];
    folder = bench_data("data/a100-inference");
    requests = argc > 1 ? (int)strtol(argv[1], NULL, 10) : requests;
    seed = argc > 2 ? strtoull(argv[2], NULL, 10) : seed;
    bench_require(serving_read_scenarios(folder, all));

    witness seen = {0};
    double total = 0, slowest = 0;
    int unproven = 0;
    puts("scenario  ParvaGPU  under its rule    CPU s  with p99 held    CPU s");
    for (int scenario = 1, first = 0, count; scenario <= SERVING_SCENARIOS;
         scenario++, first += count) {
        for (count = 0; first + count < SERVING_ROWS && all[first + count].scenario == scenario;)
            count++;
        double ruled_s, held_s;
        json_t *ruled = plan(all + first, count, false, &ruled_s),
               *held = plan(all + first, count, true, &held_s);
        printf("S%d %15d %15.0f %8.3f %14.0f %8.3f\n", scenario, parvagpu[scenario - 1],
               number(ruled, "value"), ruled_s, number(held, "value"), held_s);
        unproven += number(ruled, "value") != minimum[scenario - 1] ||
                    number(ruled, "bound") != minimum[scenario - 1];
        total += number(held, "value");
        slowest = fmax(slowest, held_s);
        simulate_plan(held, all + first, &seen);
        json_decref(ruled);
        json_decref(held);
    }
    printf("simulated %d replicas, %d requests each; the worst p99 is %.3f of its limit\n",
           seen.replicas, requests, seen.worst);
    bench_at_most("scenarios not at their proven minimum under ParvaGPU's rule", unproven, 0);
    bench_at_most("GPUs in all with p99 held", total, 46);
    bench_at_most("replicas that miss p99 (simulated)", seen.misses, 0);
    bench_at_most("CPU seconds for the slowest scenario with p99-ms", slowest, 1);
    return bench_finish();
}
