/* ParvaGPU's published tables and scenarios, and a simulation of one replica. This shares no code
 * with gpuplan, not even a reader, so that it can be a witness against it. */
#ifndef GP_BENCH_SUPPORT_SERVING_H
#define GP_BENCH_SUPPORT_SERVING_H

#include <stdbool.h>
#include <stdint.h>

enum {
    SERVING_SLICES = 7,
    SERVING_BATCH = 256,
    SERVING_PROCS = 3,
    SERVING_SCENARIOS = 6,
    SERVING_ROWS = 61,
    SERVING_SIZES = 5,
    SERVING_LAYOUTS = 12
};

/* An A100's sizes in slices, and its layouts as counts of each. Every other is part of one. */
extern const int serving_sizes[SERVING_SIZES], serving_layouts[SERVING_LAYOUTS][SERVING_SIZES];

/* 0 where a setting did not run or was not measured. */
typedef struct {
    double throughput; /* all processes together */
    double latency_ms;
} serving_point;

typedef struct {
    serving_point at[SERVING_SLICES + 1][SERVING_PROCS + 1][SERVING_BATCH + 1];
} serving_table;

typedef struct {
    int scenario; /* from 1 */
    char model[32];
    double rate, limit_ms;
} serving_service;

bool serving_read_table(const char *folder, const char *model, serving_table *table);
bool serving_read_scenarios(const char *folder, serving_service services[SERVING_ROWS]);

/* ParvaGPU's rule: a batch takes less than 0.45 times the limit in whole milliseconds. */
double serving_batch_limit_ms(const serving_service *service);

/* Among the settings of this many slices whose batch is within the limit; 0 if there is none. */
double serving_best_capacity(const serving_table *table, int size, double limit_ms);

/* Job i is named "s<i>". Without `p99`, it is held to ParvaGPU's rule. */
bool serving_write_workload(const char *path, const char *folder, const serving_service *services,
                            int count, bool p99);

/* Uniform in (0, 1). */
double serving_random(uint64_t *state);

typedef struct {
    const serving_point *by_batch; /* the table's row for its slices and processes */
    int batch, procs;
    bool shared_queue; /* otherwise each request is sent to a process at random */
} serving_replica;

typedef struct {
    double busy, latency; /* in seconds */
} serving_cost;
serving_cost serving_batch_cost(const serving_replica *replica, int batch);

/* Of `requests` Poisson arrivals. A batch takes a process for as long as the throughput implies,
 * and is answered no sooner than the table's latency. */
double serving_p99_ms(const serving_replica *replica, double rate, int requests, uint64_t seed);

#endif
