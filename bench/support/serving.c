#include "bench/support/serving.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const int serving_sizes[SERVING_SIZES] = {1, 2, 3, 4, 7};
const int serving_layouts[SERVING_LAYOUTS][SERVING_SIZES] = {
    {0, 0, 0, 0, 1}, {0, 0, 1, 1, 0}, {1, 1, 0, 1, 0}, {3, 0, 0, 1, 0},
    {0, 0, 2, 0, 0}, {0, 2, 1, 0, 0}, {2, 1, 1, 0, 0}, {4, 0, 1, 0, 0},
    {1, 3, 0, 0, 0}, {3, 2, 0, 0, 0}, {5, 1, 0, 0, 0}, {7, 0, 0, 0, 0}};

static FILE *open_past_header(const char *folder, const char *name)
{
    char text[4096];
    snprintf(text, sizeof text, "%s/%s.csv", folder, name);
    FILE *file = fopen(text, "r");
    if (file && !fgets(text, sizeof text, file)) {
        fclose(file);
        return NULL;
    }
    return file;
}

bool serving_read_table(const char *folder, const char *model, serving_table *table)
{
    FILE *file = open_past_header(folder, model);
    if (!file)
        return false;
    memset(table, 0, sizeof *table);
    int slices, batch, procs;
    double each, seconds;
    while (fscanf(file, "%d,%d,%d,%lf,%lf", &slices, &batch, &procs, &each, &seconds) == 5)
        if (slices <= SERVING_SLICES && batch <= SERVING_BATCH && procs <= SERVING_PROCS)
            table->at[slices][procs][batch] = (serving_point){each * procs, 1000 * seconds};
    return fclose(file) == 0;
}

bool serving_read_scenarios(const char *folder, serving_service services[SERVING_ROWS])
{
    FILE *file = open_past_header(folder, "scenarios");
    if (!file)
        return false;
    serving_service *row = services;
    while (row < services + SERVING_ROWS && fscanf(file, " S%d,%31[^,],%lf,%lf", &row->scenario,
                                                   row->model, &row->rate, &row->limit_ms) == 4)
        row++;
    return fclose(file) == 0 && row == services + SERVING_ROWS;
}

double serving_batch_limit_ms(const serving_service *service)
{
    return 0.45 * floor(service->limit_ms) - 0.001;
}

double serving_best_capacity(const serving_table *table, int size, double limit_ms)
{
    double best = 0;
    for (int procs = 1; procs <= SERVING_PROCS; procs++)
        for (int batch = 1; batch <= SERVING_BATCH; batch++)
            if (table->at[size][procs][batch].latency_ms <= limit_ms)
                best = fmax(best, table->at[size][procs][batch].throughput);
    return best;
}

bool serving_write_workload(const char *path, const char *folder, const serving_service *services,
                            int count, bool p99)
{
    FILE *file = fopen(path, "w");
    if (!file)
        return false;
    fputs("<workload version=\"1\">\n<gpu device=\"a100-sxm-80gb\" count=\"100000\"/>\n", file);
    for (int i = 0; i < count; i++)
        fprintf(file,
                "<job name=\"s%d\" profile=\"%s/%s.csv\" rate=\"%.9g\" %s=\"%.9g\" "
                "max-procs=\"%d\"/>\n",
                i, folder, services[i].model, services[i].rate, p99 ? "p99-ms" : "max-service-ms",
                p99 ? services[i].limit_ms : serving_batch_limit_ms(&services[i]), SERVING_PROCS);
    fputs("</workload>\n", file);
    return fclose(file) == 0;
}

/* Steele, Lea and Flood's SplitMix64. */
double serving_random(uint64_t *state)
{
    uint64_t bits = *state += 0x9E3779B97F4A7C15u;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBu;
    return ((double)((bits ^ (bits >> 31)) >> 12) + 0.5) / 0x1p52;
}

static serving_cost measured_cost(const serving_replica *replica, int batch)
{
    double busy = batch * replica->procs / replica->by_batch[batch].throughput;
    return (serving_cost){busy, fmax(busy, replica->by_batch[batch].latency_ms / 1000)};
}

serving_cost serving_batch_cost(const serving_replica *replica, int batch)
{
    int below = batch, above = batch;
    while (below > 0 && !replica->by_batch[below].throughput)
        below--;
    while (!replica->by_batch[above].throughput)
        above++;
    serving_cost longer = measured_cost(replica, above);
    if (!below || below == above)
        return longer;
    serving_cost shorter = measured_cost(replica, below);
    double part = (double)(batch - below) / (above - below);
    return (serving_cost){shorter.busy + part * (longer.busy - shorter.busy),
                          shorter.latency + part * (longer.latency - shorter.latency)};
}

/* The least value that 99% of them do not exceed, to a millionth, by bisection. */
static double ninety_ninth(const double *values, int count)
{
    double low = 0, high = 0;
    for (int i = 0; i < count; i++)
        high = values[i] > high ? values[i] : high;
    while (high - low > 1e-6 * high) {
        double middle = (low + high) / 2;
        int above = 0;
        for (int i = 0; i < count; i++)
            above += values[i] > middle;
        *(above > count / 100 ? &low : &high) = middle;
    }
    return high;
}

/* The arrival times of the requests that have joined one queue. */
typedef struct {
    double *times;
    int arrived, served;
} waiting_line;

/* Steps from event to event: the next arrival, or the next process to finish. */
static void play(const serving_replica *replica, double rate, int requests, uint64_t seed,
                 waiting_line *lines, double *latencies)
{
    serving_cost costs[SERVING_BATCH + 1] = {0};
    double busy_until[SERVING_PROCS] = {0};
    for (int size = 1; size <= replica->batch; size++)
        costs[size] = serving_batch_cost(replica, size);
    double now = 0, next_arrival = -log(serving_random(&seed)) / rate;
    for (int arrived = 0, served = 0; served < requests;) {
        double next = arrived < requests ? next_arrival : INFINITY;
        for (int p = 0; p < replica->procs; p++)
            if (busy_until[p] > now && busy_until[p] < next)
                next = busy_until[p];
        now = next;
        if (arrived < requests && now == next_arrival) {
            int chosen = replica->shared_queue ? 0 : (int)(replica->procs * serving_random(&seed));
            lines[chosen].times[lines[chosen].arrived++] = now;
            arrived++;
            next_arrival -= log(serving_random(&seed)) / rate;
        }
        for (int p = 0; p < replica->procs; p++) {
            waiting_line *line = &lines[replica->shared_queue ? 0 : p];
            int waiting = line->arrived - line->served;
            if (busy_until[p] > now || !waiting)
                continue;
            int size = waiting < replica->batch ? waiting : replica->batch;
            busy_until[p] = now + costs[size].busy;
            for (int i = 0; i < size; i++)
                latencies[served++] = now + costs[size].latency - line->times[line->served++];
        }
    }
}

double serving_p99_ms(const serving_replica *replica, double rate, int requests, uint64_t seed)
{
    double *latencies = calloc((size_t)requests * (SERVING_PROCS + 1), sizeof *latencies);
    if (!latencies)
        return NAN;
    waiting_line lines[SERVING_PROCS];
    for (int p = 0; p < SERVING_PROCS; p++)
        lines[p] = (waiting_line){.times = latencies + (size_t)requests * (p + 1)};
    play(replica, rate, requests, seed, lines, latencies);
    double p99_ms = 1000 * ninety_ninth(latencies, requests);
    free(latencies);
    return p99_ms;
}
