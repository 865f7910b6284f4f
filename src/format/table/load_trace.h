/* The work that is offered to a job over time. */
#ifndef GP_FORMAT_TABLE_LOAD_TRACE_H
#define GP_FORMAT_TABLE_LOAD_TRACE_H

#include "models/core/context.h"

/* The rate that holds from `time_s` on. */
typedef struct {
    double time_s, rate;
    int line;
} gp_load_step;

typedef struct {
    gp_load_step *steps; /* by ascending time, from 0 */
    int count;
} gp_load_trace;

/* Reads a table of time_s and rate, in any order. `first_rate` holds before its earliest row. */
bool gp_load_trace_read(gp_ctx *ctx, const char *path, double first_rate, gp_load_trace *trace);
bool gp_load_trace_steady(gp_ctx *ctx, double rate, gp_load_trace *trace);
/* A copy with every rate multiplied, for one of a job's replicas. */
bool gp_load_trace_scale(gp_ctx *ctx, gp_load_trace trace, double factor, gp_load_trace *scaled);

/* The work that is offered between two times. */
double gp_load_trace_offered(gp_load_trace trace, double from, double to);
/* How much of what is offered in the first `seconds` a server of this speed gets done in them. */
double gp_load_trace_served(gp_load_trace trace, double seconds, double capacity);

#endif
