/* The work that is offered to a job over time. */
#ifndef GP_FORMAT_TABLE_LOAD_TRACE_H
#define GP_FORMAT_TABLE_LOAD_TRACE_H

#include "models/traffic/traffic.h"

typedef struct {
    gp_rate_step *steps; /* by ascending time, from 0; the last never ends */
    int count;
} gp_load_trace;

/* Reads any file of traffic that has one series. `first_rate` holds before its earliest row. */
bool gp_load_trace_read(gp_ctx *ctx, const char *path, double first_rate, gp_load_trace *trace);
/* What a run offers the job: its load, or else its traffic from the start, or else its rate. */
bool gp_load_trace_of(gp_ctx *ctx, const gp_job *job, gp_load_trace *trace);
bool gp_load_trace_steady(gp_ctx *ctx, double rate, gp_load_trace *trace);
/* The random part of a job's trace that goes to one of its replicas. */
bool gp_load_trace_scale(gp_ctx *ctx, gp_load_trace trace, double factor, gp_load_trace *scaled);

/* The work that is offered between two times. */
double gp_load_trace_offered(gp_load_trace trace, double from, double to);
/* How much of what is offered in the first `seconds` a server of this speed gets done in them. */
double gp_load_trace_served(gp_load_trace trace, double seconds, double capacity);

#endif
