#include "src/executor/service.h"

#include "models/core/number.h"

#include <stdlib.h>

/* Latencies are counted in bins 0.5% wide, from a microsecond to a day. */
#define SHORTEST_SECONDS 1e-6
#define BIN_GROWTH 0.005
#define BIN_COUNT 5100
/* A longer queue is counted from the trace, so that an absurd rate costs no time. */
#define MOST_DRAWN_WAITING 1000000
#define MOST_DRAWN_ARRIVALS 10000

/* A queue is never stored: it is the part of this stream that is already due. Each queue has a
 * stream of its own, with the variation of its random part of the traffic. */
typedef struct {
    unsigned short random[3];
    double part; /* of the trace's rate */
    int step;
    double due; /* on the trace's clock */
} arrival_stream;

typedef struct {
    arrival_stream head; /* the first request that has not been taken */
    arrival_stream tail; /* the first that the gauge has not counted */
} request_queue;

typedef struct {
    double opened;
    double served, batches, busy_seconds;
    double bins[BIN_COUNT], through_bins[BIN_COUNT];
} window;

struct gp_service {
    gp_load_trace trace;
    int procs;
    unsigned seed;
    double origin;
    request_queue *queues;
    int queue_count;
    unsigned short random[3]; /* for the items that it passes on */
    gp_links links;
    window current;
    double deadline;
    gp_gauge gauge;
};

static void draw_next(gp_load_trace trace, arrival_stream *stream)
{
    double cv = gp_part_cv(trace.steps[stream->step].cv, stream->part);
    double work = gp_draw_gap(stream->random, cv ? cv * cv : 1);
    for (;; stream->step++) {
        double rate = stream->part * trace.steps[stream->step].rate;
        double wait = rate > 0 ? work / rate : INFINITY;
        if (stream->step + 1 == trace.count ||
            stream->due + wait < trace.steps[stream->step + 1].time_s) {
            stream->due += wait;
            return;
        }
        double end = trace.steps[stream->step + 1].time_s;
        work -= rate * (end - stream->due);
        stream->due = end;
    }
}

gp_service *gp_service_new(gp_ctx *ctx, gp_load_trace trace, int procs, gp_queueing queueing,
                           unsigned seed)
{
    gp_service *service = GP_NEW(ctx, gp_service, 1);
    if (!service)
        return NULL;
    service->trace = trace;
    service->procs = procs;
    service->seed = seed;
    service->deadline = INFINITY;
    service->queue_count = queueing == GP_QUEUE_SHARED ? 1 : procs;
    if (!(service->queues = GP_NEW(ctx, request_queue, service->queue_count)))
        return NULL;
    for (int i = 0; i < service->queue_count; i++)
        service->queues[i].head.due = service->queues[i].tail.due = INFINITY;
    return service;
}

void gp_service_link(gp_service *service, gp_links links)
{
    service->links = links;
}

/* Neighbouring seeds would give this generator related streams, so they are scrambled. */
static uint64_t seed_next(uint64_t state, unsigned short random[3])
{
    for (int i = 0; i < 3; i++)
        random[i] = (unsigned short)(state >> 16 * (i + 1));
    return gp_hash_mix(state, 1);
}

void gp_service_restart(gp_service *service, double now)
{
    uint64_t state = (service->seed + 1ull) * 0x9e3779b97f4a7c15u;
    service->origin = now;
    service->current = (window){.opened = now};
    for (int i = 0; i < service->queue_count; i++) {
        request_queue *queue = &service->queues[i];
        queue->head = (arrival_stream){.part = 1.0 / service->queue_count};
        state = seed_next(state, queue->head.random);
        draw_next(service->trace, &queue->head);
        queue->tail = queue->head;
    }
    seed_next(state, service->random);
    if (service->links.out)
        gp_link_empty(service->links.out);
    service->gauge = (gp_gauge){.has_queue = true};
}

void gp_service_set_deadline(gp_service *service, double seconds)
{
    service->deadline = seconds;
}

/* Moves the stream past `elapsed`, and counts the requests on the way. */
static double count_arrivals(gp_load_trace trace, arrival_stream *stream, double elapsed)
{
    int drawn = 0;
    for (; stream->due <= elapsed && drawn < MOST_DRAWN_ARRIVALS; drawn++)
        draw_next(trace, stream);
    if (stream->due > elapsed)
        return drawn;
    double rest = floor(stream->part * gp_load_trace_offered(trace, stream->due, elapsed));
    stream->due = elapsed;
    while (stream->step + 1 < trace.count && trace.steps[stream->step + 1].time_s <= elapsed)
        stream->step++;
    /* At such a rate the next arrival may be too near to move the clock past `elapsed`. */
    draw_next(trace, stream);
    return drawn + 1 + rest;
}

gp_gauge gp_service_gauge(gp_service *service, double now)
{
    gp_gauge *gauge = &service->gauge;
    if (service->links.in)
        gauge->arrived = service->links.in->pushed;
    for (int i = 0; !service->links.in && i < service->queue_count; i++)
        gauge->arrived +=
            count_arrivals(service->trace, &service->queues[i].tail, now - service->origin);
    gauge->idle = gauge->arrived <= gauge->done;
    return *gauge;
}

/* The position in the link of the queue's first item; past the last if it has none. */
static int first_linked(const gp_service *service, int queue)
{
    const gp_link *in = service->links.in;
    int position = 0;
    while (position < in->count &&
           (int)(gp_link_at(in, position)->draw * service->queue_count) != queue)
        position++;
    return position;
}

double gp_service_next(const gp_service *service, int process)
{
    const gp_link *in = service->links.in, *out = service->links.out;
    int queue = process % service->queue_count;
    if (out && !out->free_slots)
        return INFINITY;
    if (!in)
        return service->origin + service->queues[queue].head.due;
    int position = first_linked(service, queue);
    return position < in->count ? gp_link_at(in, position)->due : INFINITY;
}

static gp_item take_item(gp_service *service, int process)
{
    double due = gp_service_next(service, process);
    int queue = process % service->queue_count;
    if (service->links.out)
        service->links.out->free_slots--;
    if (service->links.in)
        return gp_link_remove(service->links.in, first_linked(service, queue));
    draw_next(service->trace, &service->queues[queue].head);
    return (gp_item){.entered = due, .due = due};
}

bool gp_service_take(gp_service *service, int process, double now, int most, gp_batch *batch)
{
    batch->count = 0;
    batch->taken_at = now;
    while (batch->count < most && gp_service_next(service, process) <= now)
        batch->items[batch->count++] = take_item(service, process);
    return batch->count > 0;
}

static void count_latency(double *bins, double seconds, double requests)
{
    double bin = log(fmax(seconds, SHORTEST_SECONDS) / SHORTEST_SECONDS) / BIN_GROWTH;
    bins[gp_min((int)bin, BIN_COUNT - 1)] += requests;
}

static void count_item(window *current, gp_item item, double now)
{
    count_latency(current->bins, now - item.due, 1);
    count_latency(current->through_bins, now - item.entered, 1);
}

static void pass_on(gp_service *service, gp_item item, double finished_at)
{
    count_item(&service->current, item, finished_at);
    if (service->links.in)
        service->links.in->free_slots++;
    if (service->links.out)
        gp_link_push(service->links.out,
                     (gp_item){item.entered, finished_at, erand48(service->random)});
}

void gp_service_finish(gp_service *service, gp_batch *batch, double finished_at)
{
    window *current = &service->current;
    if (batch->taken_at >= service->origin) {
        for (int i = 0; i < batch->count; i++) {
            pass_on(service, batch->items[i], finished_at);
            service->gauge.late += finished_at - batch->items[i].due > service->deadline;
        }
        service->gauge.done += batch->count;
        service->gauge.batches++;
        service->gauge.busy_seconds += finished_at - batch->taken_at;
        current->served += batch->count;
        current->batches++;
        current->busy_seconds += finished_at - batch->taken_at;
    }
    batch->count = 0;
}

static double count_waiting_in(gp_service *service, arrival_stream stream, double elapsed)
{
    int waiting = 0, most = MOST_DRAWN_WAITING / service->queue_count;
    for (; stream.due <= elapsed && waiting < most; waiting++) {
        count_latency(service->current.bins, elapsed - stream.due, 1);
        draw_next(service->trace, &stream);
    }
    if (stream.due > elapsed)
        return waiting;
    double rest = floor(stream.part * gp_load_trace_offered(service->trace, stream.due, elapsed));
    count_latency(service->current.bins, elapsed - stream.due, rest);
    return waiting + rest;
}

static double count_waiting(gp_service *service, double now)
{
    const gp_link *in = service->links.in;
    for (int i = 0; in && i < in->count; i++)
        count_item(&service->current, *gp_link_at(in, i), now);
    if (in)
        return in->count;
    double waiting = 0;
    for (int i = 0; i < service->queue_count; i++)
        waiting += count_waiting_in(service, service->queues[i].head, now - service->origin);
    return waiting;
}

static double p99_seconds(const double *bins)
{
    double requests = 0, seen = 0;
    for (int bin = 0; bin < BIN_COUNT; bin++)
        requests += bins[bin];
    for (int bin = 0; bin < BIN_COUNT && requests > 0; bin++)
        if ((seen += bins[bin]) >= 0.99 * requests)
            return SHORTEST_SECONDS * exp((bin + 0.5) * BIN_GROWTH);
    return 0;
}

gp_service_progress gp_service_read(gp_service *service, double now, const gp_batch *open)
{
    window *current = &service->current;
    double seconds = now - current->opened;
    double offered = gp_load_trace_offered(service->trace, current->opened - service->origin,
                                           now - service->origin);
    gp_service_progress reading = {.throughput = current->served / seconds,
                                   .offered = offered / seconds,
                                   .waiting = count_waiting(service, now)};
    for (const gp_batch *batch = open; batch < open + service->procs; batch++)
        for (int i = 0; i < batch->count && batch->taken_at >= service->origin; i++)
            count_item(current, batch->items[i], now);
    reading.p99_ms = 1000 * p99_seconds(current->bins);
    if (service->links.in)
        reading.through_p99_ms = 1000 * p99_seconds(current->through_bins);
    if (current->busy_seconds > 0) {
        reading.capacity = current->served * service->procs / current->busy_seconds;
        reading.latency_ms = 1000 * current->busy_seconds / current->batches;
    }
    *current = (window){.opened = now};
    return reading;
}
