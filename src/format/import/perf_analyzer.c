/* Triton's perf_analyzer. Its times are microseconds, though no header says so. */
#include "models/core/number.h"
#include "src/format/import/triton.h"
#include "src/format/io/notes.h"
#include "src/format/table/experiments.h"
#include "src/format/xml/shared_fields.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#define RATE_COLUMN "Inferences/Second"
#define COMPUTE_COLUMNS                                                                            \
    "Server Compute", "Server Compute Input", "Server Compute Infer", "Server Compute Output"
#define OVERHEAD_COLUMNS                                                                           \
    "Client Send", "Network+Server Send/Recv", "Server Cache Hit", "Server Cache Miss",            \
        "Client Recv"

/* A request that finds the server this seldom busy waits only for the dynamic batcher's delay. */
#define SELDOM_BUSY 0.1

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

/* Means for one request, which sum to the client's mean latency. */
typedef struct {
    double compute_ms, queue_ms, request_ms;
    bool from_server; /* otherwise the client's median stands for the compute time too */
} request_times;

static bool read_times(gp_reading *reading, int row, request_times *times)
{
    static const char *const compute[] = {COMPUTE_COLUMNS, NULL};
    static const char *const overheads[] = {OVERHEAD_COLUMNS, NULL};
    static const char *const queue[] = {"Server Queue", NULL}, *const median[] = {"p50 latency",
                                                                                  NULL};
    double overhead_ms, median_ms;
    if (!sum_ms(reading, row, compute, &times->compute_ms) ||
        !sum_ms(reading, row, queue, &times->queue_ms) ||
        !sum_ms(reading, row, overheads, &overhead_ms) || !sum_ms(reading, row, median, &median_ms))
        return false;
    times->request_ms = times->compute_ms + times->queue_ms + overhead_ms;
    times->from_server = times->compute_ms > 0;
    if (!times->from_server)
        *times = (request_times){.compute_ms = median_ms, .request_ms = median_ms};
    return true;
}

/* The file lacks -b. By Little's law, it is the inferences in flight over the requests in flight.
 * The lightest load tells it best. */
static bool derive_request_batch(gp_reading *reading)
{
    double lightest = INFINITY;
    double batch = 1;
    for (int row = 0; row < reading->table.row_count; row++) {
        double throughput, concurrency, rate;
        request_times times;
        if (!gp_triton_figure(reading, row, RATE_COLUMN, &throughput) ||
            !gp_triton_figure(reading, row, "Concurrency", &concurrency) ||
            !gp_triton_figure(reading, row, "Request Rate", &rate) ||
            !read_times(reading, row, &times))
            return false;
        double load = concurrency > 0 ? concurrency : rate;
        if (load > 0 && load < lightest) {
            lightest = load;
            batch = throughput / load * (concurrency > 0 ? times.request_ms / 1000 : 1);
        }
    }
    reading->given.batch = (int)fmin(fmax(1, round(batch)), GP_LARGEST_BATCH);
    return true;
}

/* The largest figure in "GPU-UUID:FIGURE;GPU-UUID:FIGURE;", or NAN. */
static double largest_of_gpus(const gp_table *table, int row, const char *name)
{
    double largest = NAN;
    const char *colon = gp_table_cell(table, row, gp_table_column(table, name));
    for (; (colon = strchr(colon, ':')); colon++) {
        char text[32];
        double figure;
        snprintf(text, sizeof text, "%.*s", (int)strcspn(colon + 1, ";"), colon + 1);
        if (gp_parse_real(text, &figure) && figure > 0 && figure < 1e15)
            largest = fmax(largest, figure);
    }
    return largest;
}

static bool read_perf_row(gp_reading *reading, int row, gp_load_level *level)
{
    const gp_table *table = &reading->table;
    gp_point *point = &level->point;
    request_times times;
    double p99_us;
    if (!gp_triton_figure(reading, row, RATE_COLUMN, &point->throughput) ||
        !gp_triton_figure(reading, row, "p99 latency", &p99_us) ||
        !read_times(reading, row, &times))
        return false;
    /* A server that merges requests, or runs several at once, is working on a larger batch. The
     * quarter allows for the gaps between its batches. */
    double in_service = point->throughput * times.compute_ms / 1000 / point->batch;
    double at_once = fmax(1, floor(in_service + 0.25));
    point->batch = (int)fmin(point->batch * at_once, GP_LARGEST_BATCH);
    level->busy = times.from_server ? in_service / at_once : NAN;

    /* Waiting behind other requests is the queue model's to predict. */
    bool alone = level->concurrency == 1 || (level->rate && level->busy < SELDOM_BUSY);
    double behind_others_ms = alone ? 0 : times.queue_ms;
    point->latency_ms = times.request_ms - behind_others_ms;
    if (p99_us / 1000 - behind_others_ms > point->latency_ms)
        point->p99_ms = p99_us / 1000 - behind_others_ms;
    point->memory_mib = fmax(
        point->memory_mib, largest_of_gpus(table, row, "Max GPU Memory Usage") / GP_BYTES_PER_MIB);
    point->board_power_w =
        fmax(point->board_power_w, largest_of_gpus(table, row, "Avg GPU Power Usage"));
    return true;
}

static bool pick_perf_rows(gp_reading *reading)
{
    static const char *const own[] = {"Concurrency",
                                      "Request Rate",
                                      RATE_COLUMN,
                                      COMPUTE_COLUMNS,
                                      OVERHEAD_COLUMNS,
                                      "Server Queue",
                                      "p50 latency",
                                      "p90 latency",
                                      "p95 latency",
                                      "p99 latency",
                                      "Avg latency",
                                      "request/response",
                                      "response wait",
                                      "Response Throughput",
                                      "Avg GPU Utilization",
                                      "Avg GPU Power Usage",
                                      "Max GPU Memory Usage",
                                      "Total GPU Memory",
                                      NULL};
    gp_table *table = &reading->table;
    if (!gp_apply_columns(reading) || (gp_model_column(table) >= 0 && !gp_pick_model(reading)) ||
        !gp_pick_where(reading))
        return false;
    gp_reserve_columns(reading, own);
    /* --percentile adds a column for any other. */
    for (int i = 0; i < table->header.count; i++)
        if (fnmatch("p[0-9]* latency", table->header.cells[i], FNM_CASEFOLD) == 0)
            table->headings[i].use = GP_COLUMN_SET_ASIDE;
    return true;
}

static bool read_perf_analyzer(gp_ctx *ctx, gp_reading *reading, gp_profile *profile)
{
    gp_point_columns columns;
    if (!gp_choose_point_columns(reading, &columns))
        return false;
    bool derived =
        !reading->given.batch && gp_table_quantity(&reading->table, GP_QUANTITY_BATCH) < 0;
    profile->provenance.method = "perf_analyzer: each batch's throughput at the knee of the load "
                                 "sweep, and the client's latency less queueing";
    return (!derived || derive_request_batch(reading)) &&
           gp_triton_points(ctx, reading, &columns, read_perf_row, profile) &&
           (!derived ||
            gp_note(ctx, reading->request->notes,
                    "%s: by its throughput and latency, a request held a batch of %d; "
                    "%s overrides that",
                    reading->table.path, reading->given.batch,
                    reading->request->from_options ? "--batch" : "columns=\"batch=N\""));
}

static const char *const perf_marks[] = {RATE_COLUMN, NULL};
static const char *const perf_times[] = {"Client Send", "Client Recv", "Server Compute",
                                         "p50 latency", NULL};

const gp_dialect gp_perf_analyzer_dialect = {.marks = perf_marks,
                                             .also = perf_times,
                                             .columns = perf_marks,
                                             .pick = pick_perf_rows,
                                             .read = read_perf_analyzer};
