/* Triton's perf_analyzer. Its times are microseconds, though no header says so. */
#include "src/format/experiments.h"
#include "src/format/import/triton.h"
#include "src/format/notes.h"
#include "src/format/shared_fields.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define RATE_COLUMN "Inferences/Second"
#define LARGEST_BATCH 1e6

static bool sum_ms(gp_reading *reading, int row, const char *const *names, double *ms)
{
    *ms = 0;
    for (; *names; names++) {
        double microseconds;
        if (!gp_triton_figure(reading, row, *names, &microseconds))
            return false;
        *ms += isnan(microseconds) ? 0 : microseconds / 1000;
    }
    return true;
}

/* A server that reports no statistics leaves only the client's median. */
static bool read_times(gp_reading *reading, int row, double *service_ms, double *request_ms)
{
    static const char *const service[] = {"Server Compute", "Server Compute Input",
                                          "Server Compute Infer", "Server Compute Output", NULL};
    static const char *const waiting[] = {"Client Send", "Network+Server Send/Recv", "Server Queue",
                                          "Client Recv", NULL};
    double median;
    if (!sum_ms(reading, row, service, service_ms) || !sum_ms(reading, row, waiting, request_ms) ||
        !gp_triton_figure(reading, row, "p50 latency", &median))
        return false;
    *request_ms += *service_ms;
    if (!*service_ms)
        *service_ms = *request_ms = median / 1000;
    return true;
}

/* The file lacks -b. By Little's law, it is the inferences in flight over the requests in flight.
 * The lightest load tells it best. */
static bool derive_request_batch(gp_reading *reading)
{
    double lightest = INFINITY;
    double batch = 1;
    for (int row = 0; row < reading->table.row_count; row++) {
        double throughput, concurrency, rate, service_ms, request_ms;
        if (!gp_triton_figure(reading, row, RATE_COLUMN, &throughput) ||
            !gp_triton_figure(reading, row, "Concurrency", &concurrency) ||
            !gp_triton_figure(reading, row, "Request Rate", &rate) ||
            !read_times(reading, row, &service_ms, &request_ms))
            return false;
        double load = concurrency > 0 ? concurrency : rate;
        if (load > 0 && load < lightest) {
            lightest = load;
            batch = throughput / load * (concurrency > 0 ? request_ms / 1000 : 1);
        }
    }
    reading->given.batch = (int)fmin(fmax(1, round(batch)), LARGEST_BATCH);
    return true;
}

/* The largest figure in "GPU-UUID:BYTES;GPU-UUID:BYTES;". */
static double largest_memory_mib(const char *cell)
{
    double bytes = 0;
    for (const char *colon = cell; (colon = strchr(colon, ':')); colon++)
        bytes = fmax(bytes, (double)strtoll(colon + 1, NULL, 10));
    return bytes ? bytes / GP_BYTES_PER_MIB : NAN;
}

static bool read_perf_row(gp_reading *reading, int row, gp_point *point)
{
    const gp_table *table = &reading->table;
    double request_ms;
    if (!gp_triton_figure(reading, row, RATE_COLUMN, &point->throughput) ||
        !read_times(reading, row, &point->latency_ms, &request_ms))
        return false;
    /* A server that merges requests, or runs several at once, is working on a larger batch. */
    double at_once = floor(point->throughput * point->latency_ms / 1000 / point->batch + 0.25);
    point->batch = (int)fmin(point->batch * fmax(1, at_once), LARGEST_BATCH);
    point->memory_mib =
        fmax(point->memory_mib, largest_memory_mib(gp_table_cell(
                                    table, row, gp_table_column(table, "Max GPU Memory Usage"))));
    return true;
}

static bool pick_perf_rows(gp_reading *reading)
{
    /* Scripts that sweep -b add this column. */
    bool has_batch = gp_table_column(&reading->table, "Batch Size") >= 0;
    return (!has_batch || gp_rename_column(reading, "batch", "Batch Size")) &&
           gp_apply_columns(reading) &&
           (gp_table_column(&reading->table, "model") < 0 || gp_pick_model(reading)) &&
           gp_pick_where(reading);
}

static bool read_perf_analyzer(gp_ctx *ctx, gp_reading *reading, gp_profile *profile)
{
    bool derived = !reading->given.batch && gp_table_column(&reading->table, "batch") < 0;
    profile->provenance.method = "perf_analyzer: the throughput at the knee of the load sweep, and "
                                 "the server's compute time there";
    return gp_check_one_subject(reading->scratch, &reading->table, gp_advice_dashes(reading)) &&
           (!derived || derive_request_batch(reading)) &&
           gp_triton_points(ctx, reading, read_perf_row, profile) &&
           (!derived || gp_note(ctx, reading->request->notes,
                                "%s: by its throughput and latency, a request held a batch of %d; "
                                "--batch overrides that",
                                reading->table.path, reading->given.batch));
}

static const char *const perf_marks[] = {RATE_COLUMN, NULL};

const gp_dialect gp_perf_analyzer_dialect = {.marks = perf_marks,
                                             .columns = perf_marks,

                                             .pick = pick_perf_rows,
                                             .read = read_perf_analyzer};
