/* Open-loop load. Requests arrive as a seeded random stream whether or not the job keeps up, and
 * each is timed from the moment at which it was due. Each goes at random to one of the job's
 * queues: one for each process, or one that they share. Processes count from 0. */
#ifndef GP_EXECUTOR_SERVICE_H
#define GP_EXECUTOR_SERVICE_H

#include "models/core/gauge.h"
#include "models/core/workload.h"
#include "src/executor/link.h"
#include "src/format/table/load_trace.h"

/* One job's figures over one window. Those that do not apply are 0. */
typedef struct {
    double throughput;       /* work done per second */
    double capacity;         /* the same, while it had work */
    double offered, waiting; /* per second by its trace, and left in its queue */
    double latency_ms;       /* the mean time of a batch */
    double p99_ms;           /* requests that still wait count at their age so far */
    double through_p99_ms;   /* of a linked stage: since its items entered the pipeline */
} gp_service_progress;

/* The requests that one process has taken. */
typedef struct {
    gp_item *items;
    int count;
    double taken_at;
} gp_batch;

typedef struct gp_service gp_service;

gp_service *gp_service_new(gp_ctx *ctx, gp_load_trace trace, int procs, gp_queueing queueing,
                           unsigned seed);
/* With a link in, its work comes from there and not from its trace. With one out, it takes no more
 * than that has room for. */
void gp_service_link(gp_service *service, gp_links links);
/* Empties the queues, and plays the trace from its start at `now`. */
void gp_service_restart(gp_service *service, double now);
/* When the process's next request is due; INFINITY if none ever is, or if that
 * rests with another stage. */
double gp_service_next(const gp_service *service, int process);
/* Fills the batch with all that waits for the process, up to `most`. False if nothing does. */
bool gp_service_take(gp_service *service, int process, double now, int most, gp_batch *batch);
void gp_service_finish(gp_service *service, gp_batch *batch, double finished_at);
/* The gauge counts requests that take longer than this as late. */
void gp_service_set_deadline(gp_service *service, double seconds);
/* Totals since the restart. It costs time only for what has arrived since the last call. */
gp_gauge gp_service_gauge(gp_service *service, double now);
/* Ends the window and begins the next. `open` are the batches of its processes. */
gp_service_progress gp_service_read(gp_service *service, double now, const gp_batch *open);

#endif
